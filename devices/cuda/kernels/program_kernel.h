#pragma once

// The kernel for everything but products: it interprets a step's program.

#include <cstring>

#include "devices/cuda/kernels/chain.h"
#include "devices/cuda/kernels/reductions.h"
#include "devices/cuda/kernels/rounding.h"
#include "runtime/ir/dropout_mask.h"
#include "runtime/ir/strides.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cuda {

/// Runs all the tasks of a program on one block's share of the rows. `kLean` is as for `is_lean`.
template <class Block, bool kLean>
class Interpreter {
 public:
  COPSE_PORTABLE Interpreter(const Block& block, const Program& program)
      : block_(block), program_(program), tile_(block, program), reductions_(tile_) {}

  COPSE_PORTABLE void run() const {
    const auto* tasks = reinterpret_cast<const Task*>(&program_ + 1);
    auto* staged = reinterpret_cast<Task*>(block_.shared);
    const U task_count = program_.task_count;
    for (U first = 0; first < task_count; first += Program::kStagedTasks) {
      // A barrier, before the tasks are overwritten.
      if (first > 0) block_.each([](U /*thread*/) {});
      const U count = std::min(task_count - first, +Program::kStagedTasks);
      stage(tasks + first, count, staged);
      for (U i = 0; i < count; i += std::max<U>(staged[i].chain_length, 1)) {
        staged[i].chain_length > 0 ? run_chain(tile_, staged[i]) : run(staged[i]);
      }
    }
  }

 private:
  using U = std::uint32_t;

  /// Copies tasks to shared memory in bulk, which saves a trip to global memory for each.
  COPSE_PORTABLE void stage(const Task* tasks, U count, Task* staged) const {
    struct __attribute__((may_alias, aligned(alignof(Task)))) Piece {
      std::uint64_t low, high;
    };
    block_.each([&](U thread) {
      for (U i = thread; i < count * U{sizeof(Task) / sizeof(Piece)}; i += block_.threads) {
        reinterpret_cast<Piece*>(staged)[i] = reinterpret_cast<const Piece*>(tasks)[i];
      }
    });
    constexpr U kRows = 4;  // A task's operands and its result.
    block_.each([&](U thread) {
      for (U i = thread; i < count * kRows; i += block_.threads) {
        Task& task = staged[i / kRows];
        tile_.resolve(i % kRows == task.in.size() ? task.out : task.in[i % kRows]);
      }
    });
  }

  COPSE_PORTABLE void run(const Task& task) const {
    if (kLean && !is_lean(task.computation.kind)) return;  // Lets the compiler drop those cases.
    const auto typed = [&](const auto& body) { with_type(task.operand_dtype, body); };
    switch (task.computation.kind) {
      case KernelKind::copy:
        return task.delivers ? deliver(task) : copy(task);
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
        return typed([&](auto zero) { reductions_.template add_up<decltype(zero)>(task); });
      case KernelKind::list_max:
        return typed([&](auto zero) { reductions_.template find_largest<decltype(zero)>(task); });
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
        return typed([&](auto zero) { reductions_.template compute_runs<decltype(zero)>(task); });
      case KernelKind::matmul:
        return typed([&](auto zero) { multiply<decltype(zero)>(task); });
      // Lowering makes other tasks or other commands of these.
      case KernelKind::none:
      case KernelKind::cell:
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
  COPSE_PORTABLE Dims dims(const Task& task, U r) const { return tile_.size(task, r).dims; }

  /// Sets each element to `value(row, element)`.
  template <class T, class Value>
  COPSE_PORTABLE void set_each(const Task& task, const Value& value) const {
    tile_.template set_each<T>(task, value);
  }

  /// Writes element `i` of a row of a copy's result.
  COPSE_PORTABLE static void put(const Task& task, Address row, U i, float value) {
    if (task.rounds) {
      at<std::uint16_t>(row)[i] = bfloat16_bits(value);
    } else {
      at<float>(row)[i] = value;
    }
  }

  COPSE_PORTABLE void copy(const Task& task) const {
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      const auto* x = in<float>(task, 0, r);
      const Address y = advance(tile_.address(task.out, r), tile_.size(task, r).column);
      for (U i = first; i < end; i += step) put(task, y, i, x[i]);
    });
  }

  COPSE_PORTABLE void deliver(const Task& task) const {
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      const auto* x = in<float>(task, 0, r);
      for (U k = data_of(task, r)[0], last = data_of(task, r)[1]; k < last; ++k) {
        const Delivery delivery = at<const Delivery>(task.in[1].base)[k];
        for (U i = first; i < std::min(end, delivery.width); i += step) {
          put(task, task.out.base + delivery.to, i, x[delivery.column + i]);
        }
      }
    });
  }

  /// With no data, it fills with zeros.
  COPSE_PORTABLE void fill(const Task& task) const {
    set_each<float>(task, [&](U r, U i) {
      float value = 0;
      if (task.data != 0) std::memcpy(&value, data_of(task, r) + i % 2, sizeof value);
      return value;
    });
  }

  COPSE_PORTABLE void draw_mask(const Task& task) const {
    set_each<float>(task, [&](U r, U i) {
      const auto mask = MaskDraws(data_of(task, r)).block(i / MaskDraws::kBlock);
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
    set_each<T>(task, [&](U r, U i) { return in<T>(task, 0, r)[i / dims(task, r).runs().length]; });
  }

  /// A function of one operand is given it twice, and one with data takes that as its second.
  template <class T>
  COPSE_PORTABLE void map(const Task& task) const {
    const ElementFunction function = task.computation.element;
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      const T* a = in<T>(task, 0, r);
      const T* b = task.data == 0 ? in<T>(task, 1, r) : data_of<T>(task, r);
      const U b_mask = task.data == 0 ? UINT32_MAX : 0;
      auto* y = out<float>(task, r);
      for (U i = first; i < end; i += step) {
        if (kLean && !is_lean(function)) continue;  // Lets the compiler drop those cases.
        const T result = apply(function, a[i], b[i & b_mask]);
        if (std::is_same_v<T, float> || task.dtype == DType::boolean) {
          y[i] = static_cast<float>(result);
        } else {
          elements<T>(y)[i] = result;
        }
      }
    });
  }

  template <class T>
  COPSE_PORTABLE void take_strided(const Task& task) const {
    set_each<T>(task,
                [&](U r, U i) { return in<T>(task, 0, r)[data_of<Strides>(task, r)->reach(i)]; });
  }

  /// The result is zero already. An item is an element that the walk reaches.
  template <class T>
  COPSE_PORTABLE void add_strided(const Task& task) const {
    const auto fold = [&](const ThreadPlace& place) {
      const auto& strides = *data_of<Strides>(task, place.row);
      const U visits = place.item < strides.reached() ? strides.visits() : 0;
      Sum<T> sum;
      for (U visit = place.lane; visit < visits; visit += place.lanes) {
        sum.add({in<T>(task, 0, place.row)[strides.position(place.item, visit)]});
      }
      return sum;
    };
    tile_.template reduce<Sum<T>>(task, fold, [&](const ThreadPlace& place, const Sum<T>& sum) {
      const auto& strides = *data_of<Strides>(task, place.row);
      if (place.lane != 0 || place.item >= strides.reached()) return;
      out<T>(task, place.row)[strides.reach(strides.position(place.item, 0))] = sum.value();
    });
  }

  /// The index for element `picked` of the result. One outside its axis is reported, and gives
  /// `kNone`.
  COPSE_PORTABLE U index_of(const Task& task, U r, U picked) const {
    const RowSize& size = tile_.size(task, r);
    const AxisDims axis = size.dims.axis();
    const Index index =
        in<Index>(task, 1, r)[size.shared_indices ? picked / axis.inner % axis.picked : picked];
    if (index >= 0 && index < axis.extent) return static_cast<U>(index);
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
    set_each<T>(task, [&](U r, U i) {
      const U index = index_of(task, r, i);
      if (index == kNone) return T{};
      const AxisDims axis = dims(task, r).axis();
      const U line = i / axis.inner / axis.picked * axis.extent + index;
      return in<T>(task, 0, r)[line * axis.inner + i % axis.inner];
    });
  }

  /// The result is zero already. An item is a line along the axis, and each of its lanes owns some
  /// of the line's elements, so every sum takes its terms in order.
  template <class T, class Total = T>
  COPSE_PORTABLE void scatter(const Task& task) const {
    tile_.for_lanes(task, [&](const ThreadPlace& place) {
      const AxisDims axis = dims(task, place.row).axis();
      const U outer = place.item / axis.inner;
      const U inner = place.item % axis.inner;
      for (U j = 0; j < axis.picked; ++j) {
        const U picked = (outer * axis.picked + j) * axis.inner + inner;
        const U index = index_of(task, place.row, picked);
        if (index == kNone || (index & (place.lanes - 1)) != place.lane) continue;
        Total& total =
            out<Total>(task, place.row)[(outer * axis.extent + index) * axis.inner + inner];
        total = apply(ElementFunction::add, total, Total{in<T>(task, 0, place.row)[picked]});
      }
    });
  }

  /// For what cuBLAS does not take: integers, sums of no terms, and many small products of
  /// different sizes.
  template <class T>
  COPSE_PORTABLE void multiply(const Task& task) const {
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      const ProductDims size = dims(task, r).product();
      const auto steps = task.orders.steps(size);
      const MatrixOrder::Steps a = steps[0], b = steps[1], y = steps[2];
      for (U item = first; item < end; item += step) {
        const U matrix = item / size.n / size.m, i = item / size.n % size.m, j = item % size.n;
        const T* left = in<T>(task, 0, r) + matrix * a.matrix + i * a.row;
        const T* right = in<T>(task, 1, r) + matrix * b.matrix + j * b.column;
        Sum<T> sum;
        for (U k = 0; k < size.k; ++k) {
          sum.add({apply(ElementFunction::multiply, left[k * a.column], right[k * b.row])});
        }
        out<T>(task, r)[matrix * y.matrix + i * y.row + j] = sum.value();
      }
    });
  }

  // Copies, since an object that points into itself cannot stay in registers.
  Block block_;
  const Program& program_;
  BlockTile<Block, kLean> tile_;
  Reductions<Block, kLean> reductions_;
};

}  // namespace copse::detail::cuda
