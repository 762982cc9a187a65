#include "runtime/ir/verify.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include "runtime/ir/views.h"
#include "runtime/support/flat_map.h"

namespace copse::detail {
namespace {

void verify_operand(const Code& code, ValueId id, const Operand& operand) {
  const bool takes_lists = info(code[id].op).form == Form::list;
  verify_that((operand.kind == Operand::Kind::lists) == takes_lists, id,
              "has the wrong kind of operand");
  const auto verify_row = [&](std::uint32_t row) {
    code.for_refs(operand, row, [&](Ref ref) {
      verify_that(ref.value < id, id, "reads a value that is not earlier");
      const Instruction& source = code[ref.value];
      // The code does not know how many of these there are.
      if (source.op == Op::input || source.op == Op::stored) return;
      verify_that(!has_trait(source.op, kAccumulates), id,
                  "reads an instruction that yields nothing");
      verify_that(ref.row < source.rows, id, "reads beyond its operand's rows");
      verify_that(code.offset(ref) + code.width(operand.widths(), row) <= code.floats(ref.value),
                  id, "reads beyond its operand's columns");
    });
  };
  // If all rows read alike, the last one reaches furthest.
  const bool alike = operand.first.value != kNone && operand.starts == kNone;
  for (auto row = alike ? code[id].rows - 1 : 0; row < code[id].rows; ++row) verify_row(row);
}

/// Whether the widths of a row's operands are those that the instruction's kernel will read.
bool widths_fit(const Code& code, ValueId id, std::uint32_t row) {
  const Instruction& instruction = code[id];
  const auto operands = code.operands(id);
  const Attributes& attributes = instruction.attributes;
  const auto floats = [&](const Operand& operand) { return code.width(operand.widths(), row); };
  const auto total_width = [&](std::span<const Operand> parts) {
    std::size_t width = 0;
    for (const Operand& part : parts) width += floats(part);
    return width;
  };
  // Elements per row.
  const std::size_t out = floats(code.whole(id)) / floats_per_element(attributes.dtype);
  const auto in = [&](std::size_t i) -> std::size_t {
    return floats(operands[i]) / floats_per_element(attributes.operand_dtype);
  };
  const auto times = [](std::size_t first, auto... rest) { return (first * ... * rest); };
  const Dims dims = code.dims(instruction, row);
  const RunDims runs = dims.runs();
  const AxisDims axis = dims.axis();
  const ProductDims product = dims.product();

  switch (kernel_kind(instruction.op)) {
    case KernelKind::copy:
    case KernelKind::list_sum:
    case KernelKind::list_max:
    case KernelKind::accumulate:
      return total_width(operands) == floats(code.whole(id));
    case KernelKind::convert:
    case KernelKind::map:
      return in(0) == out && floats(operands.back()) == floats(operands[0]);
    case KernelKind::where:
      return in(0) == out && in(1) == out && floats(operands[2]) == out;
    case KernelKind::gather:
      return in(0) == times(axis.outer, axis.extent, axis.inner) &&
             out == times(axis.outer, axis.picked, axis.inner);
    case KernelKind::scatter:
      return in(0) == times(axis.outer, axis.picked, axis.inner) &&
             out == times(axis.outer, axis.extent, axis.inner);
    case KernelKind::expand:
      return in(0) == runs.count && out == times(runs.count, runs.length);
    case KernelKind::runs:
      return in(0) == times(runs.count, runs.length);
    case KernelKind::cell:
      return attributes.cell->width == instruction.width &&
             std::ranges::equal(operands, attributes.cell->operand_widths, {}, &Operand::width);
    case KernelKind::matmul:
      return in(0) == times(product.count, product.m, product.k) &&
             in(1) == times(product.count, product.k, product.n) &&
             out == times(product.count, product.m, product.n);
    case KernelKind::linear: {
      const LinearView linear(code, id);
      return total_width(linear.inputs) == linear.depth &&
             (linear.bias == nullptr || linear.bias->width == instruction.width);
    }
    case KernelKind::outer_product: {
      const OuterProductView outer(code, id);
      return outer.left.width == product.n && total_width(outer.right) == product.k;
    }
    // These have no operand, or their widths follow from data or from the user's shape rule.
    case KernelKind::none:
    case KernelKind::fill:
    case KernelKind::dropout_mask:
    case KernelKind::take_strided:
    case KernelKind::add_strided:
    case KernelKind::custom:
      break;
  }
  return true;
}

void verify_instruction(const Code& code, ValueId id) {
  const Instruction& instruction = code[id];
  const Op op = instruction.op;
  verify_that(!has_trait(op, kTapeOnly), id, "has an op that merging should have replaced");
  verify_that(info(op).operands == OpInfo::kAny || info(op).operands == instruction.operand_count,
              id, "has the wrong number of operands");
  verify_that(has_trait(op, kParameter) == (instruction.parameter != kNone), id,
              "lacks its parameter, or has one that it cannot use");
  verify_that(!instruction.has_bias || is_linear(op), id,
              "has a bias, but is no product by a weight");
  verify_that(!has_trait(op, kReal) || is_floating(instruction.attributes.operand_dtype), id,
              "takes real numbers, but is given others");
  verify_that(instruction.after == kNone || instruction.after < id, id,
              "waits for a value that is not earlier");
  if (is_view(op)) return;
  verify_that(instruction.rows > 0, id, "has no rows");
  verify_that(
      code.data(id).empty() || instruction.first_word + code.data(id).size() <= code.mark().words,
      id, "lacks its data");
  for (const Operand& operand : code.operands(id)) verify_operand(code, id, operand);
  for (std::uint32_t row = 0; row < (instruction.is_ragged() ? instruction.rows : 1); ++row) {
    verify_that(widths_fit(code, id, row), id, "has operands whose widths do not fit it");
  }
}

/// A value that a plan computes, and where it is read.
struct PlannedValue {
  Placement placement;
  StepId writer;
  std::size_t end;          ///< Of its memory.
  std::size_t position;     ///< Among the plan's placements.
  std::size_t last_reader;  ///< Likewise, of the last instruction that reads it.
  /// Twice the number of products before it in the plan, plus one if it is one itself.
  std::size_t products;
  std::vector<StepId> readers;  ///< Only for a temporary.
};

class PlannedValues {
 public:
  PlannedValues(const Code& code, const Plan& plan) : code_(code) {
    values_.reserve(plan.placements.size());
    positions_.reserve(plan.placements.size());
    for (const StepId step : plan.steps.ids()) {
      for (const Placement& placement : plan.placements_of(plan.steps[step])) add(placement, step);
    }
  }

  const PlannedValue& at(ValueId id) const { return values_[positions_.at(id.index())]; }

  /// Calls `visit(reader, its planned value, read, the source's)` for each read within the plan.
  template <class Visit>
  void for_reads(const Visit& visit) const {
    for (const PlannedValue& reader : values_) {
      for (const Read& read : code_.reads(reader.placement.value)) {
        const auto source = positions_.find(read.value.index());
        if (source == positions_.end()) continue;
        visit(reader.placement.value, reader, read, values_[source->second]);
      }
    }
  }

 private:
  void add(const Placement& placement, StepId step) {
    const ValueId id = placement.value;
    const std::size_t position = values_.size();
    const std::size_t size = is_within_step(placement.storage) ? code_[id].width : code_.floats(id);
    verify_that(positions_.try_emplace(id.index(), position).second, id, "is computed twice");
    const std::size_t own = is_linear(code_[id].op) ? 1 : 0;
    values_.push_back(
        {placement, step, placement.offset + size, position, position, products_ + own});
    products_ += 2 * own;
    for (const Read& read : code_.reads(id)) {
      const auto source = positions_.find(read.value.index());
      if (source == positions_.end()) continue;
      PlannedValue& value = values_[source->second];
      value.last_reader = position;
      if (value.placement.storage == Storage::temporary) value.readers.push_back(step);
    }
  }

  const Code& code_;
  std::size_t products_ = 0;
  std::vector<PlannedValue> values_;
  FlatMap<std::uint64_t, std::size_t> positions_;
};

/// The values that were last written to each part of one kind of memory.
class Occupants {
 public:
  /// Gives `value` its memory, and calls `visit` with each value that it replaces there.
  template <class Visit>
  void overwrite(const PlannedValue& value, const Visit& visit) {
    const std::size_t begin = value.placement.offset;
    if (begin == value.end) return;
    const auto last = cut_at(value.end);
    const auto first = cut_at(begin);
    for (auto part = first; part != last; ++part) {
      if (part->second != nullptr) visit(*part->second);
    }
    from_offset_.erase(std::next(first), last);
    first->second = &value;
  }

 private:
  using Map = std::map<std::size_t, const PlannedValue*>;

  Map::iterator cut_at(std::size_t offset) {
    return from_offset_.try_emplace(offset, std::prev(from_offset_.upper_bound(offset))->second)
        .first;
  }

  Map from_offset_{{0, nullptr}};
};

/// For each step, whether a path leads from it to each other.
IdVector<StepId, IdVector<StepId, bool>> find_paths(const Plan& plan) {
  const std::size_t count = plan.steps.size();
  IdVector<StepId, IdVector<StepId, bool>> reaches(count, IdVector<StepId, bool>(count));
  for (const StepId from : plan.steps.ids()) {
    for (const StepId via : IdRange<StepId>{from, plan.steps.end_id()}) {
      if (via != from && !reaches[from][via]) continue;
      for (const StepId to : plan.successors_of(plan.steps[via])) reaches[from][to] = true;
    }
  }
  return reaches;
}

}  // namespace

void verify_that(bool condition, ValueId value, const char* fault) {
  if (condition) return;
  throw std::logic_error("faulty IR: %" + std::to_string(value.index()) + ' ' + fault);
}

void verify_code(const Code& code, ValueId first) {
  for (const ValueId id : IdRange<ValueId>{first, code.end_id()}) verify_instruction(code, id);
}

void verify_steps(const Code& code, const Plan& plan) {
  for (const Step& step : plan.steps) {
    const ValueId leader = plan.leader(step);
    for (const Placement& placement : plan.placements_of(step)) {
      const ValueId id = placement.value;
      verify_that(!is_view(code[id].op), id, "is in a step, but has nothing to run");
      verify_that(code[id].rows == step.rows, id, "has other rows than its step");
      const bool is_fused_product = is_linear(code[id].op) && step.kind == StepKind::program;
      verify_that(step_kind(code[id].op) == step.kind || (is_fused_product && step.flops > 0), id,
                  "is in the wrong kind of step");
      verify_that(code[id].phase == code[leader].phase, id, "is in a step of another phase");
      if (id == leader || step.kind == StepKind::program) continue;
      verify_that(step.kind == StepKind::linear, id, "shares a step that runs one instruction");
      const auto same = [&](const Operand& a, const Operand& b) {
        return code.same_rows(a, b, step.rows);
      };
      verify_that(
          std::ranges::equal(LinearView(code, id).inputs, LinearView(code, leader).inputs, same),
          id, "has another input than its step");
    }
  }
  PlannedValues(code, plan)
      .for_reads([&](ValueId id, const PlannedValue& reader, const Read& read,
                     const PlannedValue& source) {
        verify_that(source.position < reader.position, read.value, "is read before it is written");
        verify_that(source.writer != reader.writer || read.aligned, id,
                    "reads across rows within its step");
      });
}

void verify_memory(const Code& code, const Plan& plan) {
  const PlannedValues values(code, plan);
  values.for_reads([&](ValueId id, const PlannedValue& reader, const Read&,
                       const PlannedValue& source) {
    verify_that(source.writer == reader.writer || !is_within_step(source.placement.storage), id,
                "reads another step's scratch");
    verify_that(source.placement.storage != Storage::scratch || source.products == reader.products,
                id, "reads scratch across a product");
  });

  Occupants kept, temporaries;
  for (const Step& step : plan.steps) {
    Occupants scratch, strips;
    for (const Placement& placement : plan.placements_of(step)) {
      const ValueId id = placement.value;
      const PlannedValue& value = values.at(id);
      verify_that((placement.storage == Storage::none) == has_trait(code[id].op, kAccumulates), id,
                  "has no memory, or has some that it cannot use");
      const auto write = [&](Occupants& memory, std::size_t size, const auto& is_dead) {
        verify_that(value.end <= size, id, "lies beyond the plan's memory");
        memory.overwrite(value, [&](const PlannedValue& earlier) {
          verify_that(is_dead(earlier), id, "overwrites a value that is still in use");
        });
      };
      const auto was_read = [&](const PlannedValue& earlier) {
        return earlier.last_reader < value.position;
      };
      switch (placement.storage) {
        case Storage::none:
          break;
        case Storage::scratch:
          write(scratch, step.scratch_width, was_read);
          break;
        case Storage::strip:  // The ops between two products all run on a few rows at a time.
          write(strips, step.strip_width, [&](const PlannedValue& earlier) {
            return values.at(plan.placements[earlier.last_reader].value).products < value.products;
          });
          break;
        case Storage::temporary:  // A step runs all its instructions on some rows at a time.
          write(temporaries, plan.temporary_floats, [&](const PlannedValue& earlier) {
            return earlier.last_reader < step.first_placement;
          });
          break;
        case Storage::kept:
          write(kept, plan.kept_floats, [](const PlannedValue&) { return false; });
          break;
      }
    }
  }
}

void verify_edges(const Code& code, const Plan& plan) {
  IdVector<StepId, std::uint32_t> predecessors(plan.steps.size());
  for (const StepId id : plan.steps.ids()) {
    const ValueId leader = plan.leader(plan.steps[id]);
    verify_that(plan.steps[id].predecessor_count == predecessors[id], leader,
                "is in a step that miscounts its predecessors");
    for (const StepId next : plan.successors_of(plan.steps[id])) {
      verify_that(id < next && next < plan.steps.end_id(), leader, "has an edge to no later step");
      ++predecessors[next];
    }
  }

  const auto reaches = find_paths(plan);
  const PlannedValues values(code, plan);
  values.for_reads(
      [&](ValueId id, const PlannedValue& reader, const Read&, const PlannedValue& source) {
        verify_that(source.writer == reader.writer || reaches[source.writer][reader.writer], id,
                    "may run before its operand");
      });
  Occupants temporaries;
  for (const Placement& placement : plan.placements) {
    if (placement.storage != Storage::temporary) continue;
    const PlannedValue& value = values.at(placement.value);
    temporaries.overwrite(value, [&](const PlannedValue& earlier) {
      for (const StepId reader : earlier.readers) {
        verify_that(reaches[reader][value.writer], placement.value,
                    "may overwrite a value that is still in use");
      }
    });
  }
}

}  // namespace copse::detail
