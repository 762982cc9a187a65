#pragma once

// The operations on one sample's values. Each checks its arguments, records a node and returns at
// once. Every one of them batches and is differentiable.

#include <array>
#include <initializer_list>
#include <span>

#include <copse/expr.h>
#include <copse/parameter.h>

namespace copse {

/// `weight x + bias`, for a weight of shape `[outputs, inputs]` and a vector `x`.
Expr linear(Expr x, const Parameter& weight);
Expr linear(Expr x, const Parameter& weight, const Parameter& bias);
/// The product of two values that may differ per sample. Each is a matrix or a vector.
Expr matmul(Expr a, Expr b);

/// Elementwise arithmetic. The shapes must be equal, or one of them a scalar's.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator-(Expr x);
Expr operator+(Expr a, float b);
Expr operator-(Expr a, float b);
Expr operator*(Expr a, float b);
Expr operator/(Expr a, float b);
Expr operator+(float a, Expr b);
Expr operator-(float a, Expr b);
Expr operator*(float a, Expr b);
Expr operator/(float a, Expr b);
inline Expr& operator+=(Expr& a, Expr b) { return a = a + b; }
inline Expr& operator-=(Expr& a, Expr b) { return a = a - b; }
inline Expr& operator*=(Expr& a, Expr b) { return a = a * b; }
inline Expr& operator/=(Expr& a, Expr b) { return a = a / b; }

Expr tanh(Expr x);
Expr sigmoid(Expr x);
Expr relu(Expr x);
Expr exp(Expr x);
Expr log(Expr x);

/// Joins values along their first axis. A scalar counts as a vector of one element.
Expr cat(std::span<const Expr> parts);
inline Expr cat(std::initializer_list<Expr> parts) {
  return cat(std::span(parts.begin(), parts.size()));
}
/// Positions `begin` up to `end` of the first axis.
Expr slice(Expr x, Index begin, Index end);
/// Cuts the first axis into as many equal parts as `parts` has room for.
void split(Expr x, std::span<Expr> parts);
/// As in `auto [i, o, u] = split<3>(gates);`.
template <std::size_t Count>
std::array<Expr, Count> split(Expr x) {
  std::array<Expr, Count> parts;
  split(x, parts);
  return parts;
}
Expr reshape(Expr x, const Shape& shape);

/// The elementwise sum of one or more values of one shape. Lists of all lengths batch together.
Expr sum(std::span<const Expr> terms);
inline Expr sum(std::initializer_list<Expr> terms) {
  return sum(std::span(terms.begin(), terms.size()));
}
Expr mean(std::span<const Expr> terms);
inline Expr mean(std::initializer_list<Expr> terms) {
  return mean(std::span(terms.begin(), terms.size()));
}
/// The sum of all elements, as a scalar.
Expr sum(Expr x);

/// Zeroes each element with probability `rate` and scales the others by `1 / (1 - rate)`. The mask
/// depends only on the executor's seed, the graph's random step, the sample, and how many masks
/// that sample drew before. A rate of 0, as for inference, returns `x`.
Expr dropout(Expr x, float rate);

/// The softmax of a vector.
Expr softmax(Expr logits);
/// `-log(softmax(logits)[label])` as a scalar, computed stably.
Expr cross_entropy(Expr logits, Index label);

}  // namespace copse
