#pragma once

#include <optional>

#include <copse/expr.h>

namespace copse {

/// `none` keeps a loss per element or per row, and the others give a scalar.
enum class Reduction { none, mean, sum };

/// `-log(softmax(logits)[label])` of a vector as a scalar, computed stably in one kernel.
Expr cross_entropy(Expr logits, Index label);
/// `nll_loss` of the `log_softmax` of `logits`. A floating `target` has their shape, and holds the
/// probabilities of the classes.
Expr cross_entropy(Expr logits, Expr target, std::optional<Expr> weight = {},
                   Reduction reduction = Reduction::mean, Index ignore_index = -100);
/// `-x[label]`, for a vector of log-probabilities.
template <class = void>
Expr nll_loss(Expr x, Index label);
/// `-weight[target[n]] * x[n, target[n]]`, for log-probabilities `[N, C]` and int64 classes `[N]`,
/// or `[C]` and `[]`. Ignored rows give 0, and the mean divides by the weights of the others.
Expr nll_loss(Expr x, Expr target, std::optional<Expr> weight = {},
              Reduction reduction = Reduction::mean, Index ignore_index = -100);
/// `-sum(x * y)` over axis 1, or over a vector's only one. That axis is kept. It takes no softmax,
/// logarithm or mean.
Expr soft_nll_loss(Expr x, Expr y);
/// `target * (log(target) - x)`, for log-probabilities `x` and probabilities of the same shape, or
/// their logarithms. As in PyTorch the mean is over all elements: the divergence itself is the sum.
template <class = void>
Expr kl_div(Expr x, Expr target, Reduction reduction = Reduction::mean, bool log_target = false);

/// In these three, `target` is reshaped to `x`, and never broadcast.
Expr mse_loss(Expr x, Expr target, Reduction reduction = Reduction::mean);
Expr l1_loss(Expr x, Expr target, Reduction reduction = Reduction::mean);
/// Quadratic within `beta` of the target, and linear beyond.
Expr smooth_l1_loss(Expr x, Expr target, Reduction reduction = Reduction::mean, double beta = 1);

/// `target` has the shape of `x`. `pos_weight` scales the positive term, and broadcasts to it.
Expr binary_cross_entropy_with_logits(Expr x, Expr target, std::optional<Expr> pos_weight = {},
                                      Reduction reduction = Reduction::mean);

}  // namespace copse
