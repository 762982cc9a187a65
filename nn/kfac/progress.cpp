#include "nn/kfac/progress.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "nn/named_tensors.h"
#include "runtime/support/fail.h"

namespace copse::detail::kfac {
namespace {

constexpr const char* kWhere = "kfac";

Tensor as_vector(Doubles numbers) {
  const Shape shape{numbers.size()};
  return {shape, std::move(numbers)};
}

std::string average_key(const Weight& weight, const Factor& factor) {
  return weight.name() + "." + factor.name + ".average";
}

std::string bias_key(const Weight& weight, const ParameterState& bias) {
  return weight.name() + ".joins." + bias.name;
}

/// An empty tensor, saved as a boolean flag: the presence of its key means true.
Tensor mark() { return Tensor::zeros({{0}, DType::int64}); }

/// Reads tensors by name, checking their types. `finish` throws if any tensor was left unread.
class Reader {
 public:
  explicit Reader(const TensorMap& tensors) : tensors_(tensors) {}

  bool has(const std::string& name) const { return tensors_.contains(name); }
  template <class Number>
  std::span<const Number> take(const std::string& name, const Shape& shape) {
    const TensorType& type = taken_[name] = {shape, kDTypeOf<Number>};
    if (!has(name)) fail(kWhere, "'{}' {} is missing", name, shape);
    const Tensor& tensor = tensors_.at(name);
    if (tensor.type() != type) check_names_and_types({{name, tensor}}, {{name, type}}, kWhere);
    const auto values = tensor.values<Number>();
    if (!std::ranges::all_of(values, [](Number x) { return std::isfinite(x); })) {
      fail(kWhere, "'{}' is not finite", name);
    }
    return values;
  }
  bool take_mark(const std::string& name) {
    if (has(name)) take<Index>(name, {0});
    return has(name);
  }
  void finish() const { check_names_and_types(tensors_, taken_, kWhere); }

 private:
  const TensorMap& tensors_;
  TensorTypes taken_;
};

void read_layout(Reader& reader, Weight& weight, const Weights& weights,
                 const KfacOptions& options) {
  const std::string key = weight.name() + ".layout";
  const auto layout = reader.take<Index>(key, {3});
  const Index kind = layout[0];
  weight.uses = layout[1];
  weight.samples = layout[2];
  if (kind < 0 || kind > static_cast<Index>(UseKind::lookup) || weight.samples < 1) {
    fail(kWhere, "'{}' is not a layout", key);
  }
  const auto bias = std::ranges::find_if(weights, [&](const Weight& other) {
    return kind == static_cast<Index>(UseKind::product) &&
           other.parameter->shape == Shape{weight.parameter->rows} &&
           reader.take_mark(bias_key(weight, *other.parameter));
  });
  weight.make_block(static_cast<UseKind>(kind),
                    bias == weights.end() ? nullptr : bias->parameter.get(), options);
}

/// A copy of `weights` whose blocks and inverses are replaced by the saved ones.
Weights read_blocks(Reader& reader, const Weights& weights, const KfacOptions& options) {
  Weights read;
  for (const Weight& old : weights) {
    Weight& weight = read.emplace_back(Weight{old.parameter, old.gates, old.owner, old.log});
    weight.partial = reader.take_mark(weight.name() + ".partial");
    if (!weight.is_matrix() || !reader.has(weight.name() + ".layout")) continue;
    read_layout(reader, weight, weights, options);
    if (const std::string key = weight.name() + ".inverses"; reader.has(key)) {
      weight.block->read_inverses(reader.take<double>(key, {weight.block->inverses_size()}), 0);
    }
  }
  return read;
}

std::deque<Inversion> read_pending(Reader& reader, const TensorMap& tensors,
                                   const Weights& weights) {
  std::map<Index, Inversion::Results> by_step;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].block) continue;
    const std::string prefix = weights[i].name() + ".inverses.";
    for (auto next = tensors.lower_bound(prefix);
         next != tensors.end() && next->first.starts_with(prefix); ++next) {
      const auto& [key, tensor] = *next;
      Index due = 0;
      const char* end = key.data() + key.size();
      if (std::from_chars(key.data() + prefix.size(), end, due).ptr != end) continue;
      const auto flat =
          reader.take<double>(key, {tensor.size() == 0 ? 0 : weights[i].block->inverses_size()});
      by_step[due][i].assign(flat.begin(), flat.end());
    }
  }
  std::deque<Inversion> pending;
  for (auto& [due, results] : by_step) pending.emplace_back(due, std::move(results));
  return pending;
}

}  // namespace

TensorMap Progress::inverses() const {
  TensorMap tensors;
  for (const Weight& weight : weights) {
    if (weight.partial) tensors[weight.name() + ".partial"] = mark();
    if (!weight.block) continue;
    tensors[weight.name() + ".layout"] = Tensor(
        {3}, std::vector{static_cast<Index>(weight.block->kind()), weight.uses, weight.samples});
    if (const ParameterState* bias = weight.block->bias()) {
      tensors[bias_key(weight, *bias)] = mark();
    }
    if (weight.block->preconditioner() == nullptr) continue;
    Doubles flat(weight.block->inverses_size());
    weight.block->write_inverses(flat, 0);
    tensors[weight.name() + ".inverses"] = as_vector(std::move(flat));
  }
  return tensors;
}

TensorMap Progress::tensors(const Communicator& ranks) {
  TensorMap tensors = inverses();
  tensors["step"] = Tensor({}, std::vector{step});
  Inversion::Results own;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::optional<Block>& block = weights[i].block;
    if (block && !block->factors().front().average.empty()) block->append(&Factor::average, own[i]);
  }
  for (const auto& [i, averages] : gather_by_weight(own, ranks)) {
    std::span<const double> unread = averages;
    for (const Factor& factor : weights[i].block->factors()) {
      tensors[average_key(weights[i], factor)] =
          Tensor(factor.shape(), take_front(unread, factor.size()));
    }
  }
  for (Inversion& inversion : pending) {
    for (const auto& [i, flat] : inversion.results(ranks)) {
      tensors[fmt::format("{}.inverses.{}", weights[i].name(), inversion.due())] = as_vector(flat);
    }
  }
  return tensors;
}

void Progress::load_inverses(const TensorMap& tensors, const KfacOptions& options) {
  Reader reader(tensors);
  Weights read = read_blocks(reader, weights, options);
  reader.finish();
  for (std::size_t i = 0; i < read.size(); ++i) {
    const std::optional<Block>& old = weights[i].block;
    if (!old) continue;
    std::optional<Block>& block = read[i].block;
    if (!block || block->kind() != old->kind() || block->bias() != old->bias()) {
      fail(kWhere, "the inverses are not for the way in which '{}' is used", read[i].name());
    }
    for (std::size_t j = 0; j < old->factors().size(); ++j) {
      block->factors()[j].average = old->factors()[j].average;
    }
  }
  weights = std::move(read);
}

void Progress::load(const TensorMap& tensors, const KfacOptions& options, int rank) {
  Reader reader(tensors);
  const Index read_step = reader.take<Index>("step", {}).front();
  constexpr Index kMostSteps = Index{1} << 62U;
  if (read_step < 0 || read_step > kMostSteps) fail(kWhere, "{} is not a step", read_step);
  Weights read = read_blocks(reader, weights, options);
  for (Weight& weight : read) {
    if (!weight.block || !reader.has(average_key(weight, weight.block->factors()[0]))) continue;
    for (Factor& factor : weight.block->factors()) {
      const auto average = reader.take<double>(average_key(weight, factor), factor.shape());
      if (weight.owner == rank) factor.average.assign(average.begin(), average.end());
    }
  }
  std::deque<Inversion> read_inversions = read_pending(reader, tensors, read);
  reader.finish();
  *this = {std::move(read), read_step, std::move(read_inversions)};
}

}  // namespace copse::detail::kfac
