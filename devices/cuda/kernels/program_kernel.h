#pragma once

// The kernel for everything but products: it interprets a step's program.

#include <cstring>

#include "devices/cuda/kernels/block_tile.h"
#include "devices/cuda/kernels/partials.h"
#include "runtime/ir/dropout_mask.h"
#include "runtime/ir/strides.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cuda {

template <class Block, bool kLean>
class Interpreter {
 public:
  COPSE_PORTABLE Interpreter(const Block& block, const Program& program)
      : block_(block), program_(program), tile_(block, program) {}

  COPSE_PORTABLE void run() const {
    // Fetching each task only when its turn comes would add a trip to memory to every one.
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
      block_.each([](std::uint32_t /*thread*/) {});  // All have done with this stage.
    }
  }

 private:
  using U = std::uint32_t;

  COPSE_PORTABLE void run(const Task& task) const {
    if (task.op == Op::full) return fill(task);
    if (task.op == Op::dropout_mask) return draw_mask(task);
    with_type(task.operand_dtype, [&](auto zero) { run_typed<decltype(zero)>(task); });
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
  COPSE_PORTABLE void run_typed(const Task& task) const {
    if constexpr (!kLean) {
      if (task.op == Op::take_strided) return take_strided<T>(task);
      if (task.op == Op::add_strided) return add_strided<T>(task);
      if (task.op == Op::gather) return gather<T>(task);
      if (task.op == Op::scatter) return scatter<T>(task);
      if (task.op == Op::matmul) return multiply<T>(task);
    }
    switch (task.op) {
      case Op::sum:
      case Op::reduce_sum:
        return add_up<T>(task);
      case Op::largest:
      case Op::reduce_max:
      case Op::argmax:
        return find_largest<T>(task);
      case Op::softmax:
      case Op::log_softmax:
      case Op::cross_entropy:
      case Op::cross_entropy_gradient:
        if constexpr (std::floating_point<T>) normalise<T>(task);
        return;
      case Op::expand:
        return set_each<T>(task, [&](U r, U i) { return in<T>(task, 0, r)[i / task.dims.k]; });
      case Op::where:
        return set_each<T>(task, [&](U r, U i) {
          return in<T>(task, in<float>(task, 2, r)[i] != 0 ? 0 : 1, r)[i];
        });
      default:
        return with_type(task.dtype, [&](auto zero) { map<T, decltype(zero)>(task); });
    }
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

  /// An op with one operand has it twice.
  template <class T, class Out>
  COPSE_PORTABLE void map(const Task& task) const {
    const Op op = task.op;
    tile_.for_ranges(task, [&](U r, U first, U end, U step) {
      const T* a = in<T>(task, 0, r);
      const T* b = in<T>(task, 1, r);
      Out* y = out<Out>(task, r);
      for (U i = first; i < end; i += step) {
        if (op == Op::convert) {
          y[i] = convert<Out>(a[i], task.dtype);
        } else if constexpr (std::is_same_v<T, Out>) {
          if (!kLean || (op != Op::pow && op != Op::sin && op != Op::cos)) {
            y[i] = apply(op, a[i], b[i]);
          }
        } else {
          y[i] = static_cast<Out>(choose(op, a[i], b[i]));
        }
      }
    });
  }

  /// Calls `visit(position, term)` for a lane's share of a list, or of a run.
  template <class T, class Visit>
  COPSE_PORTABLE void for_terms(const Task& task, const Seat& seat, const Visit& visit) const {
    if (task.op == Op::sum || task.op == Op::largest) {
      const auto* terms = at<const Address>(task.in[0].base);
      const U end = data(task, seat.row + 1);
      for (U i = data(task, seat.row) + seat.lane; i < end; i += seat.lanes) {
        visit(i, at<const T>(terms[i])[seat.item]);
      }
    } else {
      const T* run = in<T>(task, 0, seat.row) + std::size_t{seat.item} * task.dims.k;
      for (U i = seat.lane, end = task.dims.k; i < end; i += seat.lanes) visit(i, run[i]);
    }
  }

  template <class T>
  COPSE_PORTABLE void add_up(const Task& task) const {
    const auto fold = [&](const Seat& seat) {
      Sum<T> sum;
      for_terms<T>(task, seat, [&](U /*position*/, T term) { sum.add({term}); });
      return sum;
    };
    if (task.lane_bits == 0) {
      return set_each<T>(task, [&](U r, U i) { return fold({r, i, 0, 1}).value(); });
    }
    tile_.template reduce<Sum<T>>(task, fold, [&](const Seat& seat, const Sum<T>& sum) {
      if (seat.lane == 0) out<T>(task, seat.row)[seat.item] = sum.value();
    });
  }

  template <class T>
  COPSE_PORTABLE void find_largest(const Task& task) const {
    const auto fold = [&](const Seat& seat) {
      Largest<T> largest;
      for_terms<T>(task, seat, [&](U position, T term) { largest.add({term, position}); });
      return largest;
    };
    tile_.template reduce<Largest<T>>(task, fold, [&](const Seat& seat, const Largest<T>& largest) {
      if (seat.lane != 0) return;
      if (task.op == Op::argmax) {
        out<Index>(task, seat.row)[seat.item] = largest.position;
      } else {
        out<T>(task, seat.row)[seat.item] = largest.value;
      }
    });
  }

  template <class T>
  COPSE_PORTABLE void normalise(const Task& task) const {
    const auto fold = [&](const Seat& seat) {
      Normaliser<T> own;
      for_terms<T>(task, seat, [&](U /*i*/, T x) { own.largest = std::fmax(own.largest, x); });
      for_terms<T>(task, seat, [&](U /*i*/, T x) { own.total += own.weight(x); });
      return own;
    };
    const auto finish = [&](const Seat& seat, const Normaliser<T>& all) {
      const U r = seat.row;
      T* y = out<T>(task, r) + std::size_t{seat.item} * task.dims.k;
      if (task.op == Op::cross_entropy) {
        if (seat.lane == 0) *y = -all.log_probability(in<T>(task, 0, r)[data(task, r)]);
        return;
      }
      for_terms<T>(task, seat, [&](U i, T x) {
        T result = task.op == Op::log_softmax ? all.log_probability(x) : all.probability(x);
        if (task.op == Op::cross_entropy_gradient) {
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
    const auto fold = [&](const Seat& seat) {
      const auto& strides = data<Strides>(task, seat.row);
      const U visits = seat.item < strides.reached() ? strides.visits() : 0;
      Sum<T> sum;
      for (U visit = seat.lane; visit < visits; visit += seat.lanes) {
        sum.add({in<T>(task, 0, seat.row)[strides.position(seat.item, visit)]});
      }
      return sum;
    };
    tile_.template reduce<Sum<T>>(task, fold, [&](const Seat& seat, const Sum<T>& sum) {
      const auto& strides = data<Strides>(task, seat.row);
      if (seat.lane != 0 || seat.item >= strides.reached()) return;
      out<T>(task, seat.row)[strides.reach(strides.position(seat.item, 0))] = sum.value();
    });
  }

  /// The index for element `picked` of the part. One outside its axis is reported, as `kNone`.
  COPSE_PORTABLE U index_of(const Task& task, U r, U picked) const {
    const Dims& dims = task.dims;
    const Index index =
        in<Index>(task, 1, r)[task.shared_indices ? picked / dims.n % dims.count : picked];
    if (index >= 0 && index < dims.k) return static_cast<U>(index);
    Refusal& refusal = *at<Refusal>(program_.refusal);
    if (block_.claim(refusal.claimed)) {
      refusal.value = task.value;
      refusal.row = r;
      refusal.index = index;
    }
    return kNone;
  }

  template <class T>
  COPSE_PORTABLE void gather(const Task& task) const {
    const Dims& dims = task.dims;
    set_each<T>(task, [&](U r, U i) {
      const U index = index_of(task, r, i);
      if (index == kNone) return T{};
      return in<T>(task, 0, r)[(i / dims.n / dims.count * dims.k + index) * dims.n + i % dims.n];
    });
  }

  /// The result is zero already. An item is a line along the axis, and each of its lanes owns some
  /// of the line's elements, so every sum takes its terms in order.
  template <class T>
  COPSE_PORTABLE void scatter(const Task& task) const {
    const Dims& dims = task.dims;
    tile_.for_seats(task, [&](const Seat& seat) {
      const U outer = seat.item / dims.n;
      const U inner = seat.item % dims.n;
      for (U j = 0; j < dims.count; ++j) {
        const U picked = (outer * dims.count + j) * dims.n + inner;
        const U index = index_of(task, seat.row, picked);
        if (index == kNone || (index & (seat.lanes - 1)) != seat.lane) continue;
        T& total = out<T>(task, seat.row)[(outer * dims.k + index) * dims.n + inner];
        total = apply(Op::add, total, in<T>(task, 0, seat.row)[picked]);
      }
    });
  }

  /// For what cuBLAS does not take: integers, and sums of no terms.
  template <class T>
  COPSE_PORTABLE void multiply(const Task& task) const {
    const Dims& dims = task.dims;
    set_each<T>(task, [&](U r, U i) {
      const T* left = in<T>(task, 0, r) + i / dims.n * dims.k;
      const T* right = in<T>(task, 1, r) + i / dims.n / dims.m * dims.k * dims.n + i % dims.n;
      Sum<T> sum;
      for (U j = 0; j < dims.k; ++j) sum.add({apply(Op::multiply, left[j], right[j * dims.n])});
      return sum.value();
    });
  }

  const Block& block_;
  const Program& program_;
  Tile<Block> tile_;
};

}  // namespace copse::detail::cuda
