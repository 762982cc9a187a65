#include <copse/ops.h>

#include "ops/record.h"

namespace copse {

using namespace detail;

namespace {

Expr record_sum(std::span<const Expr> terms, const char* op) {
  if (terms.empty()) fail(op, "needs at least one term, since an empty list has no shape");
  const Argument first(terms.front(), op);
  Tape& tape = first.tape;
  const auto nodes = tape.nodes_of(terms, op);
  for (const NodeId& node : nodes) {
    if (tape.nodes()[node].shape != first.shape_id) {
      fail(op, "term 0 has shape {}, but term {} has shape {}", first.shape(), &node - nodes.data(),
           tape.shape_of(node));
    }
  }
  return tape.append(intern_by_shape(tape, Op::sum, first.shape_id), narrow(nodes.size()), nodes);
}

void require_vector(const Argument& logits, const char* op) {
  if (logits.shape().rank() != 1) fail(op, "takes a vector, but got shape {}", logits.shape());
}

}  // namespace

Expr sum(std::span<const Expr> terms) { return record_sum(terms, "sum"); }

Expr mean(std::span<const Expr> terms) {
  return record_sum(terms, "mean") / static_cast<float>(terms.size());
}

Expr sum(Expr x) {
  const Argument whole(x, "sum");
  const Interned interned = whole.tape.intern({Op::reduce_sum, whole.shape_id}, [&] {
    return Signature{Op::reduce_sum, whole.tape.intern(Shape{})};
  });
  return whole.tape.append(interned, 1, std::array{whole.node});
}

Expr softmax(Expr logits) {
  const Argument x(logits, "softmax");
  const Interned interned = x.tape.intern({Op::softmax, x.shape_id}, [&] {
    require_vector(x, "softmax");
    return Signature{Op::softmax, x.shape_id};
  });
  return x.tape.append(interned, 1, std::array{x.node});
}

Expr cross_entropy(Expr logits, Index label) {
  const Argument x(logits, "cross_entropy");
  const Interned interned = x.tape.intern({Op::cross_entropy, x.shape_id}, [&] {
    require_vector(x, "cross_entropy");
    return Signature{Op::cross_entropy, x.tape.intern(Shape{})};
  });
  if (label < 0 || label >= x.tape.shape(x.shape_id).size()) {
    fail("cross_entropy", "label {} is outside logits of shape {}", label, x.shape());
  }
  return x.tape.append(interned, 1, std::array{x.node, narrow(label)});
}

}  // namespace copse
