#pragma once

// The kernel for everything but products: it interprets a step's program.

#include <cstring>

#include "devices/cuda/kernels/block_tile.h"
#include "devices/cuda/kernels/partials.h"
#include "runtime/ir/dropout_mask.h"
#include "runtime/ir/strides.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cuda {

/// Runs all the tasks of a program on one block's share of the rows. `kLean` is as for `is_lean`.
template <class Block, bool kLean>
class Interpreter {
 public:
  COPSE_PORTABLE Interpreter(const Block& block, const Program& program)
      : block_(block), program_(program), tile_(block, program) {}

  COPSE_PORTABLE void run() const {
    // Tasks are copied to shared memory in bulk, which saves a trip to global memory for each.
    struct alignas(Task) Piece {
      std::uint64_t low, high;
    };
    const auto* tasks = reinterpret_cast<const Task*>(&program_ + 1);
    const std::uint32_t task_count = program_.task_count;
    for (std::uint32_t first = 0; first < task_count; first += Program::kStagedTasks) {
      const std::uint32_t count = std::min(task_count - first, +Program::kStagedTasks);
      block_.each([&](std::uint32_t thread) {
        for (auto i = thread; i < count * sizeof(Task) / sizeof(Piece); i += block_.threads) {
          std::memcpy(reinterpret_cast<Piece*>(block_.shared) + i,
                      reinterpret_cast<const Piece*>(tasks + first) + i, sizeof(Piece));
        }
      });
      for (U i = 0; i < count; ++i) run(reinterpret_cast<const Task*>(block_.shared)[i]);
      block_.each([](std::uint32_t /*thread*/) {});  // A barrier, before the tasks are overwritten.
    }
  }

 private:
  using U = std::uint32_t;

  COPSE_PORTABLE void run(const Task& task) const {
    if (kLean && !is_lean(task.computation.kind)) return;  // Lets the compiler drop those cases.
    const auto typed = [&](const auto& body) { with_type(task.operand_dtype, body); };
    switch (task.computation.kind) {
      case KernelKind::copy:
        return set_each<float>(task, [&](U r, U i) { return in<float>(task, 0, r)[i]; });
      case KernelKind::fill:
        return fill(task);
      case KernelKind::dropout_mask:
        return draw_mask(task);
      case KernelKind::convert:
        return typed([&](auto zero) { convert_each<decltype(zero)>(task); });
      case KernelKind::where:
        return typed([&](auto zero) { where<decltype(zero)>(task); });
      case KernelKind::map:
        return typed([&](auto zero) { map<decltype(zero)>(task); });
      case KernelKind::list_sum:
        return typed([&](auto zero) { add_up<decltype(zero)>(task); });
      case KernelKind::list_max:
        return typed([&](auto zero) { find_largest<decltype(zero)>(task); });
      case KernelKind::take_strided:
        return typed([&](auto zero) { take_strided<decltype(zero)>(task); });
      case KernelKind::add_strided:
        return typed([&](auto zero) { add_strided<decltype(zero)>(task); });
      case KernelKind::gather:
        return typed([&](auto zero) { gather<decltype(zero)>(task); });
      case KernelKind::scatter:
        if (task.dtype != task.operand_dtype) return scatter<float, double>(task);
        return typed([&](auto zero) { scatter<decltype(zero)>(task); });
      case KernelKind::expand:
        return typed([&](auto zero) { expand<decltype(zero)>(task); });
      case KernelKind::runs:
        return typed([&](auto zero) { compute_runs<decltype(zero)>(task); });
      case KernelKind::matmul:
        return typed([&](auto zero) { multiply<decltype(zero)>(task); });
      // Lowering makes other tasks or other commands of these.
      case KernelKind::none:
      case KernelKind::linear:
      case KernelKind::outer_product:
      case KernelKind::accumulate:
      case KernelKind::custom:
        return;
    }
  }

  template <class Visit>
  COPSE_PORTABLE static void with_type(DType dtype, const Visit& visit) {
    if constexpr (!kLean) {
      if (dtype == DType::float64) return visit(double{});
      if (dtype == DType::int64) return visit(Index{});
    }
    visit(float{});
  }

  template <class T>
  COPSE_PORTABLE const T* in(const Task& task, U operand, U r) const {
    return tile_.template row<T>(task.in[operand], r);
  }
  template <class T>
  COPSE_PORTABLE T* out(const Task& task, U r) const {
    return tile_.template row<T>(task.out, r);
  }
  template <class Data = U>
  COPSE_PORTABLE static const Data& data(const Task& task, U r) {
    return at<const Data>(task.data)[r];
  }

  /// Sets each element to `value(row, element)`.
  template <class T, class Value>
  COPSE_PORTABLE void set_each(const Task& task, const Value& value) const {
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      T* y = out<T>(task, r);
      for (U i = first; i < end; i += step) y[i] = value(r, i);
    });
  }

  /// With no data, it fills with zeros.
  COPSE_PORTABLE void fill(const Task& task) const {
    set_each<float>(task, [&](U r, U i) {
      float value = 0;
      if (task.data != 0) std::memcpy(&value, &data(task, 2 * r + i % 2), sizeof value);
      return value;
    });
  }

  COPSE_PORTABLE void draw_mask(const Task& task) const {
    set_each<float>(task, [&](U r, U i) {
      const auto mask = MaskDraws(data<MaskWords>(task, r).data()).block(i / MaskDraws::kBlock);
      // An array that is indexed at run time would have to leave the registers.
      return (i & 2U) == 0 ? ((i & 1U) == 0 ? mask[0] : mask[1])
                           : ((i & 1U) == 0 ? mask[2] : mask[3]);
    });
  }

  template <class T>
  COPSE_PORTABLE void convert_each(const Task& task) const {
    with_type(task.dtype, [&](auto zero) {
      using Out = decltype(zero);
      set_each<Out>(task, [&](U r, U i) { return convert<Out>(in<T>(task, 0, r)[i], task.dtype); });
    });
  }

  template <class T>
  COPSE_PORTABLE void where(const Task& task) const {
    set_each<T>(task,
                [&](U r, U i) { return in<T>(task, in<float>(task, 2, r)[i] != 0 ? 0 : 1, r)[i]; });
  }

  template <class T>
  COPSE_PORTABLE void expand(const Task& task) const {
    set_each<T>(task, [&](U r, U i) { return in<T>(task, 0, r)[i / task.dims.runs().length]; });
  }

  /// A function of one operand is given it twice.
  template <class T>
  COPSE_PORTABLE void map(const Task& task) const {
    const ElementFunction function = task.computation.element;
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      const T* a = in<T>(task, 0, r);
      const T* b = in<T>(task, 1, r);
      auto* y = out<float>(task, r);
      for (U i = first; i < end; i += step) {
        if (kLean && !is_lean(function)) continue;  // Lets the compiler drop those cases.
        const T result = apply(function, a[i], b[i]);
        if (std::is_same_v<T, float> || task.dtype == DType::boolean) {
          y[i] = static_cast<float>(result);
        } else {
          elements<T>(y)[i] = result;
        }
      }
    });
  }

  template <class T>
  COPSE_PORTABLE void compute_runs(const Task& task) const {
    switch (task.computation.run) {
      case RunFunction::sum:
        return add_up<T>(task);
      case RunFunction::max:
      case RunFunction::argmax:
        return find_largest<T>(task);
      case RunFunction::softmax:
      case RunFunction::log_softmax:
      case RunFunction::cross_entropy:
      case RunFunction::cross_entropy_gradient:
        if constexpr (std::floating_point<T>) normalise<T>(task);
        return;
    }
  }

  /// Calls `visit(position, term)` for a lane's share of a list, or of a run.
  template <class T, class Visit>
  COPSE_PORTABLE void for_terms(const Task& task, const ThreadPlace& place,
                                const Visit& visit) const {
    if (task.computation.kind != KernelKind::runs) {
      const auto* terms = at<const Address>(task.in[0].base);
      const U end = data(task, place.row + 1);
      for (U i = data(task, place.row) + place.lane; i < end; i += place.lanes) {
        visit(i, at<const T>(terms[i])[place.item]);
      }
    } else {
      const T* run = in<T>(task, 0, place.row) + std::size_t{place.item} * task.dims.runs().length;
      for (U i = place.lane, end = task.dims.runs().length; i < end; i += place.lanes) {
        visit(i, run[i]);
      }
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
      return set_each<T>(task, [&](U r, U i) { return fold({r, i, 0, 1}).value(); });
    }
    tile_.template reduce<Sum<T>>(task, fold, [&](const ThreadPlace& place, const Sum<T>& sum) {
      if (place.lane == 0) out<T>(task, place.row)[place.item] = sum.value();
    });
  }

  template <class T>
  COPSE_PORTABLE void find_largest(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      Largest<T> largest;
      for_terms<T>(task, place, [&](U position, T term) { largest.add({term, position}); });
      return largest;
    };
    tile_.template reduce<Largest<T>>(
        task, fold, [&](const ThreadPlace& place, const Largest<T>& largest) {
          if (place.lane != 0) return;
          if (task.computation.run == RunFunction::argmax) {
            out<Index>(task, place.row)[place.item] = largest.position;
          } else {
            out<T>(task, place.row)[place.item] = largest.value;
          }
        });
  }

  template <class T>
  COPSE_PORTABLE void normalise(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      Normaliser<T> own;
      for_terms<T>(task, place, [&](U /*i*/, T x) { own.largest = std::fmax(own.largest, x); });
      for_terms<T>(task, place, [&](U /*i*/, T x) { own.total += own.weight(x); });
      return own;
    };
    const auto finish = [&](const ThreadPlace& place, const Normaliser<T>& all) {
      const U r = place.row;
      T* y = out<T>(task, r) + std::size_t{place.item} * task.dims.runs().length;
      if (task.computation.run == RunFunction::cross_entropy) {
        if (place.lane == 0) *y = -all.log_probability(in<T>(task, 0, r)[data(task, r)]);
        return;
      }
      for_terms<T>(task, place, [&](U i, T x) {
        T result = task.computation.run == RunFunction::log_softmax ? all.log_probability(x)
                                                                    : all.probability(x);
        if (task.computation.run == RunFunction::cross_entropy_gradient) {
          result = *in<T>(task, 1, r) * (result - (i == data(task, r) ? 1 : 0));
        }
        y[i] = result;
      });
    };
    tile_.template reduce<Normaliser<T>>(task, fold, finish);
  }

  template <class T>
  COPSE_PORTABLE void take_strided(const Task& task) const {
    set_each<T>(task, [&](U r, U i) { return in<T>(task, 0, r)[data<Strides>(task, r).reach(i)]; });
  }

  /// The result is zero already. An item is an element that the walk reaches.
  template <class T>
  COPSE_PORTABLE void add_strided(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      const auto& strides = data<Strides>(task, place.row);
      const U visits = place.item < strides.reached() ? strides.visits() : 0;
      Sum<T> sum;
      for (U visit = place.lane; visit < visits; visit += place.lanes) {
        sum.add({in<T>(task, 0, place.row)[strides.position(place.item, visit)]});
      }
      return sum;
    };
    tile_.template reduce<Sum<T>>(task, fold, [&](const ThreadPlace& place, const Sum<T>& sum) {
      const auto& strides = data<Strides>(task, place.row);
      if (place.lane != 0 || place.item >= strides.reached()) return;
      out<T>(task, place.row)[strides.reach(strides.position(place.item, 0))] = sum.value();
    });
  }

  /// The index for element `picked` of the result. One outside its axis is reported, and gives
  /// `kNone`.
  COPSE_PORTABLE U index_of(const Task& task, U r, U picked) const {
    const AxisDims dims = task.dims.axis();
    const Index index =
        in<Index>(task, 1, r)[task.shared_indices ? picked / dims.inner % dims.picked : picked];
    if (index >= 0 && index < dims.extent) return static_cast<U>(index);
    IndexError& error = *at<IndexError>(program_.error);
    if (block_.claim(error.claimed)) {
      error.value = task.value;
      error.row = r;
      error.index = index;
    }
    return kNone;
  }

  template <class T>
  COPSE_PORTABLE void gather(const Task& task) const {
    const AxisDims dims = task.dims.axis();
    set_each<T>(task, [&](U r, U i) {
      const U index = index_of(task, r, i);
      if (index == kNone) return T{};
      return in<T>(
          task, 0,
          r)[(i / dims.inner / dims.picked * dims.extent + index) * dims.inner + i % dims.inner];
    });
  }

  /// The result is zero already. An item is a line along the axis, and each of its lanes owns some
  /// of the line's elements, so every sum takes its terms in order.
  template <class T, class Total = T>
  COPSE_PORTABLE void scatter(const Task& task) const {
    const AxisDims dims = task.dims.axis();
    tile_.for_lanes(task, [&](const ThreadPlace& place) {
      const U outer = place.item / dims.inner;
      const U inner = place.item % dims.inner;
      for (U j = 0; j < dims.picked; ++j) {
        const U picked = (outer * dims.picked + j) * dims.inner + inner;
        const U index = index_of(task, place.row, picked);
        if (index == kNone || (index & (place.lanes - 1)) != place.lane) continue;
        Total& total =
            out<Total>(task, place.row)[(outer * dims.extent + index) * dims.inner + inner];
        total = apply(ElementFunction::add, total, Total{in<T>(task, 0, place.row)[picked]});
      }
    });
  }

  /// For what cuBLAS does not take: integers, and sums of no terms.
  template <class T>
  COPSE_PORTABLE void multiply(const Task& task) const {
    const ProductDims dims = task.dims.product();
    set_each<T>(task, [&](U r, U i) {
      const T* left = in<T>(task, 0, r) + i / dims.n * dims.k;
      const T* right = in<T>(task, 1, r) + i / dims.n / dims.m * dims.k * dims.n + i % dims.n;
      Sum<T> sum;
      for (U j = 0; j < dims.k; ++j) {
        sum.add({apply(ElementFunction::multiply, left[j], right[j * dims.n])});
      }
      return sum.value();
    });
  }

  const Block& block_;
  const Program& program_;
  BlockTile<Block> tile_;
};

}  // namespace copse::detail::cuda
