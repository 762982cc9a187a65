#include <copse/ops.h>

#include "ops/recording/literals.h"

namespace copse {

using namespace detail;

namespace {

Expr reduced(Expr losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean ? mean(losses) : sum(losses);
}

Expr error_of(const Argument& x, Expr target) {
  if (x.beside(target).shape().size() != x.shape().size()) {
    x.fail("x has shape {}, but the target has shape {} in sample {}", x.shape(), target.shape(),
           x.sample());
  }
  return Expr(x) - reshape(target, x.shape());
}

void require_same_shape(const Argument& x, Expr target) {
  if (x.beside(target).shape() != x.shape()) {
    x.fail("x has shape {}, but the target has shape {} in sample {}", x.shape(), target.shape(),
           x.sample());
  }
}

void check_class_weights(const Argument& x, std::optional<Expr> weight) {
  const Index classes = x.shape()[-1];
  if (weight && x.beside(*weight).shape() != Shape{classes}) {
    x.fail("there are {} classes, but the weight has shape {}", classes, weight->shape());
  }
}

/// Throws unless `x` is a vector of reals with a place for `label`.
void check_label(const Argument& x, Index label) {
  x.require_real();
  if (x.rank() != 1) x.fail("one label takes a vector, but got shape {}", x.shape());
  if (label < 0 || label >= x.size()) {
    x.fail("label {} is outside logits of shape {} in sample {}", label, x.shape(), x.sample());
  }
}

[[gnu::noinline]] Expr cross_entropy_in_general(Expr logits, Index label) {
  const Argument x(logits, "cross_entropy");
  check_label(x, label);
  const RunDims dims{1, narrow(x.size())};
  const std::array data{narrow(label)};
  if (!is_fixed(x.type)) return record(Op::cross_entropy, {x}, {{}, x.dtype()}, dims, data);
  const Interned interned =
      x.recorder.intern({Op::cross_entropy, KeyScheme::by_types, x.type}, [&] {
        return Signature{.op = Op::cross_entropy,
                         .type = x.recorder.intern(Shape{}, x.dtype()),
                         .attributes = {.dims = dims, .operand_dtype = x.dtype()}};
      });
  return x.recorder.append(interned, std::array{x.node}, data);
}

}  // namespace

Expr cross_entropy(Expr logits, Index label) {
  Expr result;
  const bool is_done =
      Recorder::is_recent(logits) && label >= 0 && label < Recorder::typed_shape(logits).size() &&
      Recorder::try_by_types(Op::cross_entropy, result, std::array{narrow(label)}, logits);
  return is_done ? result : cross_entropy_in_general(logits, label);
}

Expr cross_entropy(Expr logits, Expr target, std::optional<Expr> weight, Reduction reduction,
                   Index ignore_index) {
  const Composite op(logits, "cross_entropy",
                     std::tie(logits, target, weight, reduction, ignore_index));
  if (op.is_plain_vector() && !weight && ignore_index < 0) {
    const auto fused = [&](Index label) { return cross_entropy(logits, label); };
    if (const auto loss = record_with_literal(op.beside(target), op.size(), fused)) return *loss;
  }
  if (!is_floating(op.beside(target).dtype())) {
    return nll_loss(log_softmax(logits), target, weight, reduction, ignore_index);
  }
  require_same_shape(op, target);
  if (op.rank() < 1 || op.rank() > 2) op.fail("takes shape [N, C] or [C], but got {}", op.shape());
  check_class_weights(op, weight);
  const Expr terms = log_softmax(logits) * (weight ? target * *weight : target);
  return reduced(-sum(terms, -1), reduction);
}

template <class>
Expr nll_loss(Expr x, Index label) {
  const Composite op(x, "nll_loss", std::tie(x, label));
  check_label(op, label);
  return -select(x, 0, label);
}
template Expr nll_loss(Expr, Index);

Expr nll_loss(Expr x, Expr target, std::optional<Expr> weight, Reduction reduction,
              Index ignore_index) {
  const Composite op(x, "nll_loss", std::tie(x, target, weight, reduction, ignore_index));
  op.require_real();
  op.beside(target).require_dtype(DType::int64, "the target");
  const Shape shape = op.shape();
  if (shape.rank() < 1 || shape.rank() > 2 ||
      target.shape() != Shape(shape.extents().first(shape.rank() - 1))) {
    op.fail("takes shapes [N, C] and [N], or [C] and [], but got {} and {} in sample {}", shape,
            target.shape(), op.sample());
  }
  check_class_weights(op, weight);
  const Expr ignored = eq(target, ignore_index);
  const Expr classes = where(ignored, 0, target);
  const Expr picked = squeeze(gather(x, -1, unsqueeze(classes, -1)), -1);
  const Expr scale = weight ? reshape(index_select(*weight, 0, classes), target.shape())
                            : x.graph().full(target.shape(), 1, op.dtype());
  const Expr losses = where(ignored, 0, -picked * scale);
  if (reduction != Reduction::mean) return reduced(losses, reduction);
  return sum(losses) / sum(where(ignored, 0, scale));
}

Expr soft_nll_loss(Expr x, Expr y) {
  const Composite op(x, "soft_nll_loss", std::tie(x, y));
  const Expr terms = x * y;
  return -sum(terms, terms.shape().rank() == 1 ? 0 : 1, true);
}

template <class>
Expr kl_div(Expr x, Expr target, Reduction reduction, bool log_target) {
  const Composite op(x, "kl_div", std::tie(x, target, reduction, log_target));
  op.require_real();
  require_same_shape(op, target);
  if (log_target) return reduced(exp(target) * (target - x), reduction);
  const Expr absent = eq(target, 0);
  return reduced(target * (log(where(absent, 1, target)) - x), reduction);
}
template Expr kl_div(Expr, Expr, Reduction, bool);

Expr mse_loss(Expr x, Expr target, Reduction reduction) {
  const Composite op(x, "mse_loss", std::tie(x, target, reduction));
  const Expr error = error_of(op, target);
  return reduced(error * error, reduction);
}

Expr l1_loss(Expr x, Expr target, Reduction reduction) {
  const Composite op(x, "l1_loss", std::tie(x, target, reduction));
  return reduced(abs(error_of(op, target)), reduction);
}

Expr smooth_l1_loss(Expr x, Expr target, Reduction reduction, double beta) {
  const Composite op(x, "smooth_l1_loss", std::tie(x, target, reduction, beta));
  if (!(beta >= 0)) op.fail("beta {} is not zero or more", beta);
  const Expr distance = abs(error_of(op, target));
  if (beta == 0) return reduced(distance, reduction);
  const Expr near = where(distance < beta, distance, beta);
  return reduced(near * near / (2 * beta) + (distance - near), reduction);
}

Expr binary_cross_entropy_with_logits(Expr x, Expr target, std::optional<Expr> pos_weight,
                                      Reduction reduction) {
  const Composite op(x, "binary_cross_entropy_with_logits",
                     std::tie(x, target, pos_weight, reduction));
  op.require_real();
  require_same_shape(op, target);
  const Expr truth = to(target, op.dtype());
  const Expr positive = pos_weight ? expand_as(op.beside(*pos_weight), x) * truth : truth;
  const Expr excess = log1p(exp(-abs(x)));
  return reduced((1 - truth) * (excess + maximum(x, 0)) + positive * (excess - minimum(x, 0)),
                 reduction);
}

}  // namespace copse
