#include "bench/growth_axes.h"

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <copse/copse.h>

namespace bench {
namespace {

using copse::Expr;
using copse::Index;

/// What the programs share. Each public member is one of them.
class Programs {
 public:
  Programs(copse::Executor& executor, Ending ending, Index size)
      : executor_(executor), ending_(ending), size_(size) {}

  void depth() {
    Expr h = item(0);
    for (Index i = 0; i < size_; ++i) h = tanh(cell_(h));
    end(h);
  }

  /// The inputs' product is one large value with many readers. The decoder then reuses its memory.
  void depth_in_two_stages() {
    Expr h = item(0);
    for (Index i = 0; i < size_; ++i) h = tanh(cell_(h) + layer_(item(i)));
    end(mean(each([&](Index /*i*/) { return h = tanh(decoder_(h)); })));
  }

  void depth_in_a_window() {
    const auto goes_on = [&](Index i, Expr /*h*/) { return i < size_; };
    const auto step = [&](Index i, Expr h) { return tanh(cell_(h) + item(i)); };
    end(while_loop(goes_on, step, item(0), {.parallel_iterations = 4}));
  }

  void children() {
    const std::vector<Expr> all = each([&](Index i) { return layer_(item(i)); });
    end(sum(all) + attention(item(0), all, all) + mean(stack(all), 0) + sum(cat(all)));
  }

  void rows() {
    std::vector<Index> neighbours(size_);
    for (Index i = 0; i < size_; ++i) neighbours[i] = i * 7 % size_;
    const Expr x = matrix(), ends = graph_.indices(neighbours);
    end(softmax(cell_(segment_sum(index_select(x, 0, ends), 0, ends, size_)), 0) * x);
  }

  void rows_picked_one_by_one() {
    const Expr x = matrix();
    end(sum(each([&](Index i) { return tanh(select(x, 0, i)); })));
  }

  void overlapping_slices() {
    const Expr x = graph_.input(std::vector<float>(size_ + 3, 1)) * sum(layer_(item(0)));
    end(sum(each([&](Index i) { return tanh(slice(x, 0, i, i + 3)); })));
  }

  void samples() {
    end(sum(each([&](Index i) { return tanh(cell_(tanh(layer_(item(i))))); })));
  }

  void waiting_samples() {
    std::vector<Expr> results(size_);
    for_each_sample(graph_, size_, [&](Index i) {
      const Expr h = layer_(item(i));
      results[i] = sum(h).item() > 0 ? cell_(h) : h;
    });
    end(sum(results));
  }

  /// With `Ending::backward`, these are backward passes in one graph.
  void rounds() {
    Expr h = item(0);
    for (Index i = 0; i < size_; ++i) end(h = tanh(cell_(with_grad(h))));
  }

  void rounds_with_new_slices() {
    const Expr x = graph_.input(std::vector<float>(size_ + kWidth, 1));
    for (Index i = 0; i < size_; ++i) end(cell_(layer_(cell_(slice(x, 0, i, i + kWidth)))));
  }

  void rounds_with_new_weights() {
    for (Index i = 0; i < size_; ++i) {
      end(cell_(item(i)));
      cell_.weight.assign(cell_.weight.value());
    }
  }

  /// The profiler looks for needless work on a parameter of this size.
  void backward_passes_over_a_table() {
    const copse::Embedding table(parameters_, "table", (1 << 16) / kWidth, kWidth);
    const Expr all = tanh(graph_.parameter(table.weight));
    for (Index i = 0; i < size_; ++i) sum(tanh(cell_(item(i) + select(all, 0, 0)))).backward();
    end(layer_(item(0)));
  }

  void rounds_recorded_beforehand() {
    const copse::BatchNorm norm(parameters_, "norm", kWidth);
    const auto sample = [&](Index i) {
      return norm(layer_(copse::stack({item(i), item(-i)})), true);
    };
    for (const Expr result : each(sample)) end(result);
  }

  /// They have no elements, so that their number is all that grows.
  void shapes() {
    const Expr x = sum(layer_(item(0)));
    end(sum(each([&](Index i) { return sum(tanh(expand(x, {0, i}))); })));
  }

  void parameters() {
    const Expr total = sum(each([&](Index i) {
      return copse::Linear(parameters_, std::to_string(i), kWidth, kWidth)(item(i));
    }));
    copse::Optimizer optimizer(executor_, parameters_, copse::Adam{});
    for (const copse::Parameter& parameter : parameters_) optimizer.exclude_from_decay(parameter);
    end(total);
    optimizer.step();
  }

  void growing_vector() {
    Expr all = item(0);
    for (Index i = 0; i * i < size_; ++i) all = tanh(cat(all, layer_(slice(all, 0, 0, kWidth))));
    end(all);
  }

  void growing_matrix() {
    std::vector<Expr> past{item(0)};
    for (Index i = 0; i * i < size_; ++i) past.push_back(attention(cell_(past.back()), past, past));
    end(past.back());
  }

 private:
  static constexpr Index kWidth = 8;

  Expr item(Index i) { return graph_.input(std::vector(kWidth, std::sin(static_cast<float>(i)))); }
  Expr matrix() {
    return layer_(graph_.input(std::vector<float>(size_ * kWidth, 1), {size_, kWidth}));
  }
  template <class Record>
  std::vector<Expr> each(const Record& record) const {
    std::vector<Expr> values(size_);
    for (Index i = 0; i < size_; ++i) values[i] = record(i);
    return values;
  }
  void end(Expr result) {
    const Expr loss = sum(result);
    if (ending_ == Ending::backward) return loss.backward();
    if (ending_ == Ending::evaluate) return graph_.evaluate({&loss, 1});
    graph_.infer({&loss, 1});
  }

  copse::Executor& executor_;
  Ending ending_;
  Index size_;
  copse::ParameterSet parameters_;
  copse::Linear layer_{parameters_, "layer", kWidth, kWidth};
  copse::Linear cell_{parameters_, "cell", kWidth, kWidth};
  copse::Linear decoder_{parameters_, "decoder", kWidth, kWidth};
  copse::Graph graph_{executor_};
};

template <void (Programs::*Program)()>
void run(copse::Executor& executor, Ending ending, Index size) {
  Programs programs(executor, ending, size);
  (programs.*Program)();
}

}  // namespace

std::span<const GrowthAxis> growth_axes() {
  static constexpr std::array<GrowthAxis, 18> kAxes{{
      {"depth", 10'000, run<&Programs::depth>},
      {"depth in two stages", 5'000, run<&Programs::depth_in_two_stages>},
      {"depth in a window", 10'000, run<&Programs::depth_in_a_window>},
      {"children", 50'000, run<&Programs::children>},
      {"rows", 100'000, run<&Programs::rows>},
      {"rows picked one by one", 50'000, run<&Programs::rows_picked_one_by_one>},
      {"overlapping slices", 10'000, run<&Programs::overlapping_slices>},
      {"samples", 50'000, run<&Programs::samples>},
      {"waiting samples", 5'000, run<&Programs::waiting_samples>},
      {"rounds", 5'000, run<&Programs::rounds>},
      {"rounds with new slices", 5'000, run<&Programs::rounds_with_new_slices>},
      {"rounds with new weights", 5'000, run<&Programs::rounds_with_new_weights>},
      {"backward passes over a table", 500, run<&Programs::backward_passes_over_a_table>},
      {"rounds recorded beforehand", 2'000, run<&Programs::rounds_recorded_beforehand>},
      {"shapes", 10'000, run<&Programs::shapes>},
      {"parameters", 5'000, run<&Programs::parameters>},
      {"growing vector", 1'000'000, run<&Programs::growing_vector>},
      {"growing matrix", 400'000, run<&Programs::growing_matrix>},
  }};
  return kAxes;
}

}  // namespace bench
