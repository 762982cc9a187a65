#include "scheduler/execution/checks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/ir/custom_kernel.h"
#include "runtime/support/fail.h"
#include "scheduler/execution/read_value.h"

namespace copse::detail {

namespace {

class FiniteCheck {
 public:
  FiniteCheck(const Executable& executable, DeviceContext& context)
      : code_(executable.code), bindings_(executable.bindings), context_(context) {}

  /// What is wrong with a row of a value, or null.
  const char* fault(ValueId id, std::uint32_t row, bool forward) const {
    const Instruction& instruction = code_[id];
    bool nan = false, plus = false, minus = false;
    for_elements({id, row, 0}, code_.width(instruction.widths(), row), instruction.attributes.dtype,
                 [&](std::size_t /*position*/, double x) {
                   nan |= std::isnan(x);
                   (x > 0 ? plus : minus) |= std::isinf(x);
                 });
    if (nan) return "NaN";
    // An infinite constant is taken to be meant, as in `clamp(x, 0, INFINITY)`. So is a mask of
    // minus infinity, wherever it is passed on.
    if (instruction.op == Op::full) return nullptr;
    const bool bad = plus || (minus && !(forward && passes_on_infinity(id, row)));
    return bad ? "an infinity" : nullptr;
  }

 private:
  /// Calls `visit(position, element)` for some floats' worth of elements.
  template <class Visit>
  void for_elements(Ref from, std::uint32_t floats, DType dtype, const Visit& visit) const {
    if (!is_floating(dtype)) return;
    with_element(dtype, [&]<class T>(T) {
      std::array<T, 1024> block;
      for (std::size_t done = 0, count = floats / floats_per_element(dtype); done < count;) {
        const std::span part(block.data(), std::min(count - done, block.size()));
        read_value(code_, bindings_, context_, from, std::as_writable_bytes(part));
        for (const T x : part) visit(done++, static_cast<double>(x));
        from.column += narrow(part.size_bytes() / sizeof(float));
      }
    });
  }

  /// Whether each infinity in a row comes from one in an operand. If the op goes element by
  /// element, that must be at the same position.
  bool passes_on_infinity(ValueId id, std::uint32_t row) const {
    const Instruction& instruction = code_[id];
    const Attributes& attributes = instruction.attributes;
    const Form form = info(instruction.op).form;
    const bool by_element = form == Form::elementwise || form == Form::list;
    const std::uint32_t width = code_.width(instruction.widths(), row);
    // A number that the op was given counts as an operand at every position.
    bool is_infinite = false;
    if (has_trait(instruction.op, kNumber)) {
      with_element(attributes.dtype, [&]<class T>(T) {
        is_infinite = std::isinf(number_in<T>(code_.data(id, row).data()));
      });
    }
    std::vector<bool> given(by_element ? width : 1, is_infinite);
    const auto operands = code_.operands(id);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      // Indices and conditions are read as the result's dtype too, in which they are all finite.
      DType dtype = instruction.op == Op::convert ? attributes.operand_dtype : attributes.dtype;
      if (instruction.op == Op::custom) dtype = attributes.custom->input_dtype(i);
      code_.for_refs(operands[i], row, [&](Ref ref) {
        for_elements(ref, code_.width(operands[i].widths(), row), dtype,
                     [&](std::size_t position, double x) {
                       if (std::isinf(x)) given[by_element ? position : 0] = true;
                     });
      });
    }
    bool all = true;
    for_elements({id, row, 0}, width, attributes.dtype, [&](std::size_t position, double x) {
      all = all && (!std::isinf(x) || given[by_element ? position : 0]);
    });
    return all;
  }

  const Code& code_;
  const Bindings& bindings_;
  DeviceContext& context_;
};

[[noreturn]] void report_non_finite(const Tape& tape, const Code& code, Ref where, bool forward,
                                    const char* found) {
  const Instruction& instruction = code[where.value];
  if (code.nodes(instruction).empty()) {
    fail("backward", "{} gradient adds up to {}",
         instruction.origin.bucket == kNone ? "a parameter's" : "a value's", found);
  }
  const NodeId node = code.nodes(instruction)[where.row];
  const Signature& signature = tape.signature_of(node);
  fail(forward ? name_of(signature.op == Op::call ? instruction.op : signature.op,
                         instruction.attributes)
               : name_of(signature.op, signature.attributes),
       "its {} holds {} in sample {}", forward ? "result" : "gradient", found,
       tape.provenance.sample_of(node));
}

}  // namespace

void check_unchanged(const Bindings& bindings, const Instruction& instruction) {
  if (instruction.parameter == kNone) return;
  const BoundParameter& bound = bindings.parameters[instruction.parameter];
  if (bound.stale()) {
    fail(has_trait(instruction.op, kDerived) ? "backward" : info(instruction.op).name,
         "parameter '{}' has changed since this was recorded; evaluate before the update, or "
         "record it again",
         bound.state->name);
  }
}

void check_unchanged(const Executable& executable) {
  const auto& [code, plan, bindings] = executable;
  for (const Placement& placement : plan.placements) {
    for (const Read& read : code.reads(placement.value)) {
      if (is_view(code[read.value].op)) check_unchanged(bindings, code[read.value]);
    }
    check_unchanged(bindings, code[placement.value]);
  }
}

void check_finite(const Tape& tape, const Executable& executable, ValueId first_gradient,
                  DeviceContext& context) {
  const FiniteCheck check(executable, context);
  for (const auto& [id, storage, offset] : executable.plan.placements) {
    if (storage == Storage::none) continue;
    const bool forward = id < first_gradient;
    for (std::uint32_t row = 0; row < executable.code[id].rows; ++row) {
      if (const char* found = check.fault(id, row, forward)) {
        report_non_finite(tape, executable.code, {id, row, 0}, forward, found);
      }
    }
  }
}

void report_refusal(const RowRefused& refusal, const Tape& tape, const Code& code,
                    const Buckets& buckets) {
  const Instruction& instruction = code[refusal.value];
  const Slot slot{instruction.origin.bucket, refusal.row};
  NodeId node = buckets[slot.bucket].first_node;
  while (buckets.slot(node) != slot) ++node;
  fail(name_of(instruction.op, instruction.attributes), "{} in sample {}", refusal.what(),
       tape.provenance.sample_of(node));
}

}  // namespace copse::detail
