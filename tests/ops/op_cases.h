#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/support/numbers.h"

namespace copse {

/// What an op's case may use. Everything differs from sample to sample but the layer, which maps 19
/// elements to 53.
struct OpArguments {
  Graph& graph;
  std::vector<Expr> x;
  Index sample;
  const Linear& layer;

  float constant() const { return 1.1F + 0.1F * static_cast<float>(sample); }
};

struct OpCase {
  std::string name;
  std::vector<Shape> operands;
  std::function<Expr(const OpArguments&)> record;
  bool positive = false;  ///< Whether the operands must be. They always keep away from zero.
};

/// Every op, declared once and checked in every way. Sizes straddle the widths of vectors.
inline std::vector<OpCase> op_cases() {
  using A = const OpArguments&;
  const Shape v{19};
  const Traced<2> cell([](Expr a, Expr b) { return tanh(a) * b + 1; });
  return {
      {"input", {v}, [=](A a) { return a.x[0] * a.graph.input(random_tensor(v, a.sample)); }},
      {"parameter", {{53}}, [](A a) { return a.x[0] * a.graph.parameter(a.layer.bias); }},
      {"lookup", {v}, [](A a) { return a.x[0] * a.graph.lookup(a.layer.weight, a.sample / 2); }},
      {"full", {v}, [=](A a) { return a.x[0] * a.graph.full(v, a.constant()); }},
      {"add", {v, v}, [](A a) { return a.x[0] + a.x[1]; }},
      {"subtract", {v, v}, [](A a) { return a.x[0] - a.x[1]; }},
      {"multiply", {{3, 7}, {3, 7}}, [](A a) { return a.x[0] * a.x[1]; }},
      {"square", {v}, [](A a) { return a.x[0] * a.x[0]; }},
      {"divide", {v, v}, [](A a) { return a.x[0] / a.x[1]; }},
      {"negate", {v}, [](A a) { return -a.x[0]; }},
      {"add a constant", {v}, [](A a) { return a.x[0] + a.constant(); }},
      {"subtract from a constant", {v}, [](A a) { return a.constant() - a.x[0]; }},
      {"divide a constant", {v}, [](A a) { return a.constant() / a.x[0]; }},
      {"scalar on the left", {{}, v}, [](A a) { return a.x[0] * a.x[1]; }},
      {"scalar on the right", {v, {}}, [](A a) { return a.x[0] / a.x[1]; }},
      {"tanh", {v}, [](A a) { return tanh(a.x[0]); }},
      {"sigmoid", {{3}}, [](A a) { return sigmoid(a.x[0]); }},
      {"relu", {{33}}, [](A a) { return relu(a.x[0]); }},
      {"exp", {{16}}, [](A a) { return exp(a.x[0]); }},
      {"log", {v}, [](A a) { return log(a.x[0]); }, true},
      {"cat", {v, {}, {4}}, [](A a) { return cat(a.x); }},
      {"cat of matrices",
       {{2, 3}, {1, 3}},
       [](A a) {
         return cat({a.x[0], a.x[1], a.x[0]});
       }},
      {"slice", {v}, [](A a) { return tanh(slice(a.x[0], 2, 11)); }},
      {"overlapping slices", {v}, [](A a) { return slice(a.x[0], 0, 9) * slice(a.x[0], 4, 13); }},
      {"split", {{6, 2}}, [](A a) { return split<3>(a.x[0])[2] * split<3>(a.x[0])[0]; }},
      {"reshape",
       {{12}, {4}},
       [](A a) {
         return matmul(reshape(a.x[0], {3, 4}), a.x[1]);
       }},
      {"sum of a list",
       {v, v, v, v, v},
       [](A a) { return sum(std::span(a.x).first(1 + a.sample)); }},
      {"mean", {v, v, v, v, v}, [](A a) { return mean(std::span(a.x).first(1 + a.sample)); }},
      {"sum of elements", {{5, 7}}, [](A a) { return sum(a.x[0]); }},
      {"dropout", {v}, [](A a) { return dropout(a.x[0], a.constant() - 1); }},
      {"softmax", {v}, [](A a) { return softmax(a.x[0]); }},
      {"cross_entropy", {{5}}, [](A a) { return cross_entropy(a.x[0], a.sample); }},
      {"linear", {v}, [](A a) { return a.layer(a.x[0]); }},
      {"linear without bias", {v}, [](A a) { return linear(a.x[0], a.layer.weight); }},
      {"linear of parts", {{7}, {12}}, [](A a) { return a.layer(cat(a.x)); }},
      {"matrix by matrix", {{3, 4}, {4, 18}}, [](A a) { return matmul(a.x[0], a.x[1]); }},
      {"matrix by vector", {{9, 4}, {4}}, [](A a) { return matmul(a.x[0], a.x[1]); }},
      {"vector by matrix", {{4}, {4, 9}}, [](A a) { return matmul(a.x[0], a.x[1]); }},
      {"vector by vector", {v, v}, [](A a) { return matmul(a.x[0], a.x[1]); }},
      {"traced cell", {v, v}, [=](A a) { return cell(a.x[0], a.x[1]); }},
  };
}

}  // namespace copse
