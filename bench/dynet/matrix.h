#pragma once

#include <string>
#include <vector>

#include "bench/initial_weights.h"

namespace bench::dynet_peer {

/// A weight on its way into DyNet, to be cut up or joined as a cell wants it. DyNet stores columns.
struct Matrix {
  int rows = 0;
  int columns = 0;
  std::vector<float> column_major;

  float at(int row, int column) const { return column_major[column * rows + row]; }
};

template <class Element>
Matrix tabulate(int rows, int columns, const Element& element) {
  Matrix matrix{rows, columns};
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) matrix.column_major.push_back(element(row, column));
  }
  return matrix;
}

inline Matrix initial_weight(const std::string& layer, int outputs, int inputs) {
  const auto values = initial_weights(layer + ".weight", outputs * inputs, inputs);
  return tabulate(outputs, inputs, [&](int r, int c) { return values[r * inputs + c]; });
}

inline Matrix initial_bias(const std::string& layer, int outputs) {
  return {outputs, 1, initial_weights(layer + ".bias", outputs, outputs)};
}

inline Matrix take_rows(const Matrix& matrix, int first, int count) {
  return tabulate(count, matrix.columns, [&](int r, int c) { return matrix.at(first + r, c); });
}

inline Matrix take_columns(const Matrix& matrix, int first, int count) {
  return tabulate(matrix.rows, count, [&](int r, int c) { return matrix.at(r, first + c); });
}

inline Matrix above(const Matrix& top, const Matrix& bottom) {
  return tabulate(top.rows + bottom.rows, top.columns, [&](int r, int c) {
    return r < top.rows ? top.at(r, c) : bottom.at(r - top.rows, c);
  });
}

inline Matrix beside(const Matrix& left, const Matrix& right) {
  return tabulate(left.rows, left.columns + right.columns, [&](int r, int c) {
    return c < left.columns ? left.at(r, c) : right.at(r, c - left.columns);
  });
}

}  // namespace bench::dynet_peer
