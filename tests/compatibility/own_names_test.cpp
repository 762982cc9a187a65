// A program for 1.0 may have written functions that the library has gained since. Lookup by
// argument finds both, and must choose the program's own.

#include <span>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

namespace own_names {
namespace {

using copse::Expr;
using copse::Index;

// Each gives back its first argument, which the library's never do.
Expr elu(Expr x) { return x; }
Expr rsqrt(Expr x) { return x; }
Expr kl_div(Expr x, Expr /*target*/) { return x; }
Expr cosine_similarity(Expr x, Expr /*y*/) { return x; }
Expr topk(Expr x, Index /*k*/) { return x; }
Expr segment_mean(Expr x, int /*dim*/, Expr /*index*/, Index /*size*/) { return x; }
Expr segment_max(Expr x, int /*dim*/, Expr /*index*/, Index /*size*/) { return x; }
Expr segment_softmax(Expr x, int /*dim*/, Expr /*index*/, Index /*size*/) { return x; }
Expr scaled_dot_product_attention(Expr x, Expr /*keys*/, Expr /*values*/) { return x; }
Expr max(std::span<const Expr> terms) { return terms.front(); }
Expr softmax(const std::vector<Expr>& terms) { return terms.front(); }

}  // namespace

TEST_CASE("a program's own functions are chosen over later ops of the same name") {
  copse::Executor executor;
  copse::Graph graph(executor);
  const Expr x = graph.input({1, 2}), ids = graph.indices({0, 0});
  const std::vector<Expr> list{x, x};
  for (const Expr y :
       {elu(x), rsqrt(x), kl_div(x, x), cosine_similarity(x, x), topk(x, 1),
        segment_mean(x, 0, ids, 1), segment_max(x, 0, ids, 1), segment_softmax(x, 0, ids, 1),
        scaled_dot_product_attention(x, x, x), max(list), softmax(list)}) {
    CHECK(y.id() == x.id());
  }
}

}  // namespace own_names
