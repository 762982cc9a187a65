#pragma once

// The tasks whose items are reductions: of a list's terms, or of a run's elements.

#include "devices/cuda/kernels/block_tile.h"
#include "devices/cuda/kernels/partials.h"

namespace copse::detail::cuda {

template <class Block, bool kLean>
class Reductions {
 public:
  COPSE_PORTABLE explicit Reductions(const BlockTile<Block, kLean>& tile) : tile_(tile) {}

  template <class T>
  COPSE_PORTABLE void compute_runs(const Task& task) const {
    if (kLean && !is_lean(task.computation.run)) return;  // Lets the compiler drop those cases.
    constexpr bool kIsReal = std::floating_point<T>;
    switch (task.computation.run) {
      case RunFunction::sum:
        return add_up<T>(task);
      case RunFunction::max:
      case RunFunction::argmax:
        return find_largest<T>(task);
      case RunFunction::topk:
        return find_top<T>(task);
      case RunFunction::softmax:
      case RunFunction::attention_softmax:
      case RunFunction::log_softmax:
      case RunFunction::cross_entropy:
      case RunFunction::cross_entropy_gradient:
        if constexpr (kIsReal) normalise<T>(task);
        return;
      case RunFunction::softmax_gradient:
        if constexpr (kIsReal) softmax_gradient<T>(task);
        return;
      case RunFunction::layer_norm:
      case RunFunction::layer_norm_gradient:
        if constexpr (kIsReal) standardise<T>(task);
        return;
    }
  }

  template <class T>
  COPSE_PORTABLE void add_up(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      Sum<T> sum;
      for_terms<T>(task, place, [&](U /*position*/, T term) { sum.add({term}); });
      return sum;
    };
    if (task.lane_bits == 0) {
      return tile_.template set_each<T>(task, [&](U r, U i) { return fold({r, i, 0, 1}).value(); });
    }
    tile_.template reduce<Sum<T>>(task, fold, [&](const ThreadPlace& place, const Sum<T>& sum) {
      if (place.lane == 0) *out<T>(task, place, 1) = sum.value();
    });
  }

  template <class T>
  COPSE_PORTABLE void find_largest(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      Largest<T> largest;
      for_terms<T>(task, place, [&](U position, T term) { largest.add({term, position}); });
      return largest;
    };
    tile_.template reduce<Largest<T>>(task, fold,
                                      [&](const ThreadPlace& place, const Largest<T>& largest) {
                                        if (place.lane != 0) return;
                                        if (task.computation.run == RunFunction::argmax) {
                                          *out<Index>(task, place, 1) = largest.position;
                                        } else {
                                          *out<T>(task, place, 1) = largest.value;
                                        }
                                      });
  }

 private:
  using U = std::uint32_t;

  COPSE_PORTABLE RunDims dims(const Task& task, const ThreadPlace& place) const {
    return tile_.size(task, place.row).dims.runs();
  }
  /// An item's run in one of the operands.
  template <class T>
  COPSE_PORTABLE const T* run(const Task& task, const ThreadPlace& place, U operand = 0) const {
    return tile_.template row<T>(task.in[operand], place.row) +
           std::size_t{place.item} * dims(task, place).length;
  }
  /// Where an item's result goes, if each has `count` elements of that.
  template <class T>
  COPSE_PORTABLE T* out(const Task& task, const ThreadPlace& place, U count) const {
    return tile_.template row<T>(task.out, place.row) + std::size_t{place.item} * count;
  }

  /// Calls `visit(position, term)` for a lane's share of a list, or of a run.
  template <class T, class Visit>
  COPSE_PORTABLE void for_terms(const Task& task, const ThreadPlace& place,
                                const Visit& visit) const {
    if (task.computation.kind != KernelKind::runs) {
      const auto* terms = at<const Address>(task.in[0].base);
      const U* starts = data_of(task, place.row);
      for (U i = starts[0] + place.lane, end = starts[1]; i < end; i += place.lanes) {
        visit(i, at<const T>(terms[i])[place.item]);
      }
    } else {
      const T* x = run<T>(task, place);
      for (U i = place.lane, end = dims(task, place).length; i < end; i += place.lanes) {
        visit(i, x[i]);
      }
    }
  }
  /// Sets a lane's share of a run of the result to `value(position, the operand's element)`.
  template <class T, class Value>
  COPSE_PORTABLE void set_run(const Task& task, const ThreadPlace& place,
                              const Value& value) const {
    T* y = out<T>(task, place, dims(task, place).length);
    for_terms<T>(task, place, [&](U i, T x) { y[i] = static_cast<T>(value(i, x)); });
  }

  /// Each turn finds the largest of the elements that the last turn's winner beats.
  template <class T>
  COPSE_PORTABLE void find_top(const Task& task) const {
    for (U turn = 0; turn < task.size.dims.runs().kept; ++turn) {
      const auto fold = [&](const ThreadPlace& place) {
        const U kept = dims(task, place).kept;
        Largest<T> last, largest;
        if (turn >= kept) return largest;
        if (turn > 0) {
          last.position = static_cast<U>(out<Index>(task, place, kept)[turn - 1]);
          last.value = run<T>(task, place)[last.position];
        }
        for_terms<T>(task, place, [&](U position, T term) {
          if (turn == 0 || last.beats({term, position})) largest.add({term, position});
        });
        return largest;
      };
      tile_.template reduce<Largest<T>>(task, fold,
                                        [&](const ThreadPlace& place, const Largest<T>& largest) {
                                          const U kept = dims(task, place).kept;
                                          if (place.lane == 0 && turn < kept) {
                                            out<Index>(task, place, kept)[turn] = largest.position;
                                          }
                                        });
    }
  }

  template <class T>
  COPSE_PORTABLE void normalise(const Task& task) const {
    const RunFunction function = task.computation.run;
    const bool attends = !kLean && function == RunFunction::attention_softmax;
    const auto logit = [&](const ThreadPlace& place, U i, T x) {
      const bool hidden = attends && i >= visible_scores(*data_of(task, place.row), place.item,
                                                         dims(task, place).length);
      return hidden ? Normaliser<T>::kLeast : x;
    };
    const auto fold = [&](const ThreadPlace& place) {
      Normaliser<T> own;
      for_terms<T>(task, place,
                   [&](U i, T x) { own.largest = std::fmax(own.largest, logit(place, i, x)); });
      for_terms<T>(task, place, [&](U i, T x) { own.total += own.weight(logit(place, i, x)); });
      return own;
    };
    const auto finish = [&](const ThreadPlace& place, const Normaliser<T>& all) {
      if (function == RunFunction::cross_entropy) {
        const T labelled = run<T>(task, place)[*data_of(task, place.row)];
        if (place.lane == 0) *out<T>(task, place, 1) = -all.log_probability(labelled);
        return;
      }
      set_run<T>(task, place, [&](U i, T x) -> T {
        if (function == RunFunction::log_softmax) return all.log_probability(x);
        const T share = attends && all.total == 0 ? 0 : all.probability(logit(place, i, x));
        if (function != RunFunction::cross_entropy_gradient) return share;
        return *run<T>(task, place, 1) * (share - (i == *data_of(task, place.row) ? 1 : 0));
      });
    };
    tile_.template reduce<Normaliser<T>>(task, fold, finish);
  }

  template <class T>
  COPSE_PORTABLE void softmax_gradient(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      Sum<T> sum;
      for_terms<T>(task, place, [&](U i, T y) { sum.add({y * run<T>(task, place, 1)[i]}); });
      return sum;
    };
    tile_.template reduce<Sum<T>>(task, fold, [&](const ThreadPlace& place, const Sum<T>& sum) {
      set_run<T>(task, place,
                 [&](U i, T y) { return y * (run<T>(task, place, 1)[i] - sum.value()); });
    });
  }

  /// A layer norm, or its gradient.
  template <class T>
  COPSE_PORTABLE void standardise(const Task& task) const {
    const bool is_gradient = task.computation.run == RunFunction::layer_norm_gradient;
    const auto shifted = [&](const ThreadPlace& place, T x) {
      return static_cast<double>(x) - *run<T>(task, place);
    };
    const auto fold = [&](const ThreadPlace& place) {
      Moments sums;
      for_terms<T>(task, place, [&](U i, T term) {
        const double x = shifted(place, term), dy = is_gradient ? run<T>(task, place, 1)[i] : 0;
        sums.add({x, x * x, dy, x * dy});
      });
      return sums;
    };
    const auto finish = [&](const ThreadPlace& place, const Moments& sums) {
      const double count = dims(task, place).length, mean = sums.x / count;
      const double variance = std::fmax(sums.xx / count - mean * mean, 0.0);
      const double scale = 1 / std::sqrt(variance + *data_of<T>(task, place.row));
      const double slope = (sums.xdy - mean * sums.dy) * scale / count;
      set_run<T>(task, place, [&](U i, T x) {
        const double y = (shifted(place, x) - mean) * scale;
        if (is_gradient) return (run<T>(task, place, 1)[i] - sums.dy / count - y * slope) * scale;
        return task.operand_count > 1 ? y * run<T>(task, place, 1)[i] + run<T>(task, place, 2)[i]
                                      : y;
      });
    };
    tile_.template reduce<Moments>(task, fold, finish);
  }

  BlockTile<Block, kLean> tile_;
};

}  // namespace copse::detail::cuda
