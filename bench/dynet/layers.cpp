#include "bench/dynet/layers.h"

#include <utility>

#include <dynet/param-init.h>

namespace bench::dynet_peer {

const Weight* Weights::add(const Matrix& value) {
  const dynet::Dim shape = value.columns == 1 ? dynet::Dim(std::vector<long>{value.rows})
                                              : std::vector<long>{value.rows, value.columns};
  const dynet::ParameterInitFromVector initializer(value.column_major);
  weights_.push_back({collection_.add_parameters(shape, initializer)});
  return &weights_.back();
}

std::vector<const Weight*> Weights::add_gates(const Matrix& value, int gates) {
  const int height = settings_.gates == Settings::Gates::split ? value.rows / gates : value.rows;
  std::vector<const Weight*> parts;
  for (int first = 0; first < value.rows; first += height) {
    parts.push_back(add(take_rows(value, first, height)));
  }
  return parts;
}

dynet::LookupParameter Weights::add_table(const std::string& name, int rows,
                                          const dynet::Dim& row) {
  const std::size_t width = row[0];
  auto values = initial_weights(name + ".weight", std::int64_t{rows} * row.size(), row[0]);
  if (row.nd == 2) {  // DyNet stores columns.
    for (std::size_t first = 0; first < values.size(); first += row.size()) {
      for (std::size_t r = 0; r < width; ++r) {
        for (std::size_t c = 0; c < r; ++c) {
          std::swap(values[first + r * width + c], values[first + c * width + r]);
        }
      }
    }
  }
  return collection_.add_lookup_parameters(rows, row, dynet::ParameterInitFromVector(values));
}

void Weights::bind(dynet::ComputationGraph& graph) {
  for (Weight& weight : weights_) weight.node = dynet::parameter(graph, weight.parameter);
}

void Classifier::add(const Expression& state, int label) {
  terms_.push_back(once_ ? state : pickneglogsoftmax(layer_(state)[0], label));
  labels_.push_back(label);
}

Expression Classifier::take_loss() {
  const Expression loss =
      once_ ? sum_batches(pickneglogsoftmax(layer_(concatenate_to_batch(terms_))[0], labels_))
            : sum(terms_);
  terms_.clear();
  labels_.clear();
  return loss;
}

}  // namespace bench::dynet_peer
