// Written against release 1.1. It must compile and pass as it is.

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

namespace release_1_1 {
namespace {

using copse::DType;
using copse::Expr;
using copse::Index;
using copse::Shape;
using copse::Tensor;

static_assert(COPSE_VERSION >= 10100);

void check_values(Expr x, const std::vector<double>& expected) {
  const std::vector<double> values = x.value().to_vector<double>();
  REQUIRE(values.size() == expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    CHECK(values[i] == doctest::Approx(expected[i]).epsilon(1e-4));
  }
}

struct Session {
  copse::Executor executor{{.threads = 1}};
  copse::Graph graph{executor};
};

TEST_CASE_FIXTURE(Session, "1.1: elementwise ops, losses and lists") {
  const Expr x = graph.input({4, 1}), y = graph.input({0, 3});
  check_values(rsqrt(x), {0.5, 1});
  check_values(elu(y - 1), {std::expm1(-1.0), 2});
  check_values(elu(y - 1, 2), {2 * std::expm1(-1.0), 2});
  check_values(cosine_similarity(x, y), {1 / std::sqrt(17.0)});
  check_values(cosine_similarity(x, x, 0, 1e-6), {1});
  check_values(nll_loss(x, 1), {-1});
  check_values(cross_entropy(graph.zeros({2}), graph.input({0.25F, 0.75F})), {std::log(2.0)});
  check_values(kl_div(graph.zeros({2}), x), {2 * std::log(4.0)});
  check_values(kl_div(graph.zeros({2}), log(x), copse::Reduction::sum, true), {4 * std::log(4.0)});
  check_values(to(to(x + 0.001, DType::bfloat16), DType::float32), {4, 1});

  const std::vector<Expr> list{x, y};
  check_values(copse::max(list), {4, 3});
  check_values(copse::max({x, y}), {4, 3});
  check_values(copse::softmax(list)[0] + copse::softmax({x, y})[1], {1, 1});
  check_values(sum(graph, list, {2}), {4, 4});
  check_values(sum(graph, {}, {2}), {0, 0});
}

TEST_CASE_FIXTURE(Session, "1.1: segments, the largest elements and parts") {
  const Expr x = graph.input({1, 3, 5}), ids = graph.indices({0, 0, 2});
  check_values(segment_mean(x, 0, ids, 3), {2, 0, 5});
  check_values(segment_max(x, 0, ids, 3), {3, 0, 5});
  check_values(segment_softmax(x * 0, 0, ids, 3), {0.5, 0.5, 1});
  const copse::TopK largest = topk(x, 2);
  check_values(largest.values, {5, 3});
  check_values(topk(x, 2, 0).indices, {2, 1});

  const Expr matrix = graph.constant(Tensor({2, 2}, {1, 2, 3, 4}));
  std::array<Expr, 2> rows;
  split(matrix, rows, 0);
  check_values(rows[1], {3, 4});
  check_values(copse::split<2>(matrix, 1)[1], {2, 4});
}

TEST_CASE_FIXTURE(Session, "1.1: lookups by several ids, and by computed ones") {
  copse::ParameterSet parameters;
  const copse::Embedding embed(parameters, "embed", 3, 1);
  parameters.load({{"embed.weight", Tensor({3, 1}, {10, 11, 12})}});
  const std::vector<Index> ids{2, 0};
  for (const Expr rows : {graph.lookup(embed.weight, ids), graph.lookup(embed.weight, {2, 0}),
                          graph.lookup(embed.weight, graph.indices(ids)), embed(graph, ids),
                          embed(graph, {2, 0}), embed(graph, graph.indices(ids))}) {
    CHECK(rows.shape() == Shape{2, 1});
    check_values(rows, {12, 10});
  }
  check_values(embed(graph, graph.index(1)), {11});
}

TEST_CASE_FIXTURE(Session, "1.1: attention") {
  const Expr zeros = graph.zeros({2, 2}), values = graph.constant(Tensor({2, 2}, {1, 2, 3, 4}));
  check_values(scaled_dot_product_attention(zeros, zeros, values), {2, 3, 2, 3});
  const copse::AttentionOptions options{
      .heads = 2, .mask = zeros, .causal = true, .scale = 1, .dropout = 0};
  check_values(scaled_dot_product_attention(zeros, zeros, values, options), {1, 2, 2, 3});

  const std::vector<Expr> list{graph.input({1, 2}), graph.input({3, 4})};
  check_values(attention(graph.zeros({2}), list, list), {2, 3});
  check_values(attention(list[0], list, list, 0), {2, 3});
}

TEST_CASE_FIXTURE(Session, "1.1: linear and normalising layers") {
  copse::ParameterSet parameters;
  const copse::Linear plain(parameters, "plain", 2, 1, copse::LinearOptions{.bias = false});
  parameters.group("plain.").load({{"plain.weight", Tensor({1, 2}, {1, 2})}});
  const Expr rows = graph.constant(Tensor({2, 2}, {1, 3, 5, 11}));
  check_values(plain(rows), {7, 27});

  const copse::LayerNorm layer_norm(parameters, "layer", {2}, 1e-9);
  check_values(layer_norm(rows), {-1, 1, -1, 1});
  CHECK((layer_norm.weight.name() == "layer.weight" && layer_norm.bias.name() == "layer.bias"));

  const copse::BatchNorm batch_norm(parameters, "batch", 2,
                                    copse::BatchNormOptions{.epsilon = 1e-9, .momentum = 0.5});
  check_values(batch_norm(rows, false), {1, 3, 5, 11});
  const std::vector<Expr> parts{select(rows, 0, 0), select(rows, 0, 1)};
  check_values(batch_norm(parts, true)[1], {1, 1});
  CHECK(batch_norm.running_mean.value() == Tensor({2}, {1.5F, 3.5F}));
  CHECK(batch_norm.running_var.value().shape() == batch_norm.weight.shape());
  CHECK(parameters["batch.num_batches_tracked"].value().item() == 1);
  CHECK(batch_norm.bias.requires_grad());
}

TEST_CASE_FIXTURE(Session, "1.1: layers over a sequence") {
  copse::ParameterSet parameters;
  const Expr x = sin(graph.constant(Tensor({3, 2}, {1, 2, 3, 4, 5, 6})));
  const copse::RecurrentOptions options{.layers = 2, .bidirectional = true, .dropout = 0.5};
  const copse::Lstm lstm(parameters, "lstm", 2, 5, options);
  const copse::Lstm::Result result = lstm(x);
  CHECK(lstm(x, result.last, true).outputs.value().shape() == Shape{3, 10});
  CHECK(result.last.c.shape() == Shape{4, 5});
  const copse::Gru gru(parameters, "gru", 2, 5);
  const copse::Gru::Result first = gru(x);
  check_values(first.last, select(first.outputs, 0, 2).value().to_vector<double>());
  CHECK(gru(x, first.last, false).outputs.shape() == Shape{3, 5});

  const copse::MultiheadAttention heads(parameters, "heads", 2, 2, 0.5);
  const copse::AttentionCall call{
      .visible = x.graph().zeros({3, 3}), .causal = true, .training = false};
  check_values(heads(x, call), heads(x, x, x, {.causal = true}).value().to_vector<double>());
  const copse::TransformerEncoderLayer encoder(
      parameters, "encoder", 2, 1, 4,
      copse::TransformerOptions{
          .activation = copse::gelu, .norm_first = false, .dropout = 0.5, .epsilon = 1e-6});
  check_values(sum(encoder(x, call), 1), {0, 0, 0});

  for (const char* name : {"lstm.bias_hh_l1_reverse", "gru.weight_ih_l0", "heads.in_proj_weight",
                           "encoder.self_attn.out_proj.bias", "encoder.norm2.weight"}) {
    CHECK(parameters[name].name() == name);
  }
}

}  // namespace
}  // namespace release_1_1
