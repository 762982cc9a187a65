#include "scheduler/autodiff/differentiate.h"

#include <algorithm>

#include "ops/gradients/rules.h"
#include "runtime/ir/views.h"
#include "scheduler/autodiff/cell_gradients.h"
#include "scheduler/autodiff/gradient_terms.h"
#include "scheduler/autodiff/use_capture.h"

namespace copse::detail {

struct DifferentiateArrays {
  /// A product by a trainable weight. It has the operands of the outer product that it adds to the
  /// weight's gradient, in the order of `OuterProductView`.
  struct WeightTerm {
    ParameterId weight;
    Origin origin;
    ProductDims dims;
    std::uint32_t rows;
    std::uint32_t first_operand, operand_count;
  };

  Activity activity;
  GradientTerms terms;
  CellGradients cells;
  std::vector<std::uint32_t> active_rows;
  std::vector<Operand> active_operands;
  std::vector<Operand> operands;
  std::vector<WeightTerm> weight_terms;
  std::vector<Operand> weight_operands;
  std::vector<std::uint32_t> cuts;
  std::vector<Index> ids;
  FlatMap<std::uint64_t, ValueId> last_accumulation;  ///< By parameter.
};

namespace {

class Differentiator {
 public:
  Differentiator(Code& code, const DifferentiateOptions& options, BackwardPass& backward,
                 DifferentiateArrays& scratch)
      : code_(code), options_(options), backward_(backward), scratch_(scratch) {}

  void run(Ref loss, DType dtype) {
    activity_.find(code_, loss.value);
    if (options_.capture != nullptr) options_.capture->begin(activity_.reached());
    terms_.reset(code_, activity_);
    scratch_.cells.reset(code_, activity_, terms_, options_.library);
    scratch_.weight_terms.clear();
    scratch_.weight_operands.clear();
    recycle(scratch_.last_accumulation);
    backward_.accumulations.clear();
    backward_.watched.clear();

    terms_.add(loss, floats_per_element(dtype), emit_seed(dtype));
    std::uint32_t phase = code_[loss.value].phase;
    for (const ValueId id : activity_.reached()) {
      if (std::exchange(phase, code_[id].phase) != code_[id].phase) code_.begin_phase();
      if (terms_.has_any(id)) differentiate(id);
    }
    emit_weight_gradients();
    if (!options_.completes_gradients) return;
    for (const auto& [parameter, last] : scratch_.last_accumulation) {
      code_.mark_completes_gradient(last);
    }
  }

 private:
  using WeightTerm = DifferentiateArrays::WeightTerm;

  /// The gradient of the loss itself, which is 1.
  Ref emit_seed(DType dtype) {
    // If the forward pass may refuse a value, no gradient may be added until it has all run.
    bool may_refuse = false;
    for (const ValueId id : IdRange<ValueId>{options_.first_unrun, code_.end_id()}) {
      may_refuse |= has_trait(code_[id].op, kRefuses);
    }
    if (may_refuse) code_.begin_phase();
    const Instruction one{.op = Op::full,
                          .rows = 1,
                          .width = floats_per_element(dtype),
                          .first_word = code_.add_data(fill_pattern(1, dtype)),
                          .attributes = {.dtype = dtype}};
    return code_.emit(one, {}).first;
  }

  void differentiate(ValueId id) {
    const auto rows = terms_.live_rows(id);
    Primal primal{.instruction = code_[id], .result = code_.whole(id)};
    if (is_view(primal.instruction.op)) {
      const Operand gradient = terms_.total(id, {});
      return emit_accumulation({.op = Op::accumulate,
                                .rows = narrow(rows.size()),
                                .width = gradient.width,
                                .first_word = code_.add_data(rows),
                                .parameter = primal.instruction.parameter},
                               {&gradient, 1});
    }

    // A copy, since appending moves the code's own operands.
    operands_.assign(code_.operands(id).begin(), code_.operands(id).end());
    primal.operands = operands_;
    // The rows that the loss does not depend on are left out. To give them a gradient of zero would
    // not do: an infinity in such a row would then turn the weights' gradients into NaN.
    if (rows.size() < primal.instruction.rows) primal.keep_rows(code_, operands_, rows);
    if (primal.instruction.op == Op::cell) {
      if (options_.capture != nullptr) options_.capture->note(primal);
      return scratch_.cells.pass_to_operands(id, primal);
    }
    primal.upstream = terms_.total(id, primal.instruction.origin).with(primal.result.widths());
    if (primal.instruction.op == Op::watch) {
      backward_.watched.push_back(code_.append(primal.instruction, {&primal.upstream, 1}));
    }
    if (is_linear(primal.instruction.op) && primal.instruction.attributes.flow == Flow::always) {
      note_weight_term(primal);
    }
    if (options_.capture != nullptr) options_.capture->note(primal);
    pass_to_operands(primal);
  }

  void pass_to_operands(const Primal& primal) {
    if (primal.instruction.op == Op::lookup_computed) return pass_to_tables(primal);
    GradientRules rules(code_, primal);
    for (std::size_t i = 0; i < primal.operands.size(); ++i) {
      const Operand& operand = primal.operands[i];
      if (operand.kind == Operand::Kind::lists) {
        pass_to_terms(primal, rules.gradient_of(i));
      } else if (shows_each_row(primal.instruction)) {
        pass_to_active_rows(primal, i);
      } else if (activity_.has_active_row(code_, operand, primal.instruction.rows)) {
        terms_.add(operand, primal.instruction.rows, rules.gradient_of(i));
      }
    }
  }

  void pass_to_terms(const Primal& primal, const Operand& gradient) {
    const Operand& lists = primal.operands.front();
    const bool per_term = primal.instruction.op != Op::sum;
    std::uint32_t position = 0;
    code_.with_refs(gradient, [&](const auto gradient_of) {
      for (std::uint32_t row = 0; row < primal.instruction.rows; ++row) {
        const std::uint32_t width = code_.width(lists.widths(), row);
        for (const Ref& term : code_.list(lists, row)) {
          terms_.add(term, width, gradient_of(per_term ? position++ : row));
        }
      }
    });
  }

  /// Gives each row of a table that was looked up its part of the gradient.
  void pass_to_tables(const Primal& primal) {
    for (std::uint32_t row = 0; row < primal.instruction.rows; ++row) {
      const ValueId table = code_.ref(primal.operands[0], row).value;
      if (!code_[table].needs_gradient) continue;
      const std::uint32_t width = code_[table].width;
      scratch_.ids.resize(code_.dims(primal.instruction, row).axis().picked);
      options_.read_indices(code_.ref(primal.operands[1], row), scratch_.ids);
      Ref gradient = code_.ref(primal.upstream, row);
      for (const Index id : scratch_.ids) {
        terms_.add({table, narrow(id), 0}, width, gradient);
        gradient = code_.advance(gradient, width);
      }
    }
  }

  /// An operand's gradient is usually computed for all rows, and dropped where the operand is not
  /// active. That will not do if a user's function gets the rows, or `check_finite` reads them.
  bool shows_each_row(const Instruction& instruction) const {
    return instruction.op == Op::custom || options_.checked;
  }

  void pass_to_active_rows(Primal primal, std::size_t operand) {
    std::vector<std::uint32_t>& rows = scratch_.active_rows;
    rows.clear();
    for (std::uint32_t row = 0; row < primal.instruction.rows; ++row) {
      if (activity_.is_active(code_, primal.operands[operand], row)) rows.push_back(row);
    }
    if (rows.empty()) return;
    if (rows.size() < primal.instruction.rows) {
      std::vector<Operand>& operands = scratch_.active_operands;
      operands.assign(primal.operands.begin(), primal.operands.end());
      primal.keep_rows(code_, operands, rows);
      primal.upstream = code_.take_rows(primal.upstream, rows);
    }
    terms_.add(primal.operands[operand], primal.instruction.rows,
               GradientRules(code_, primal).gradient_of(operand));
  }

  void note_weight_term(const Primal& primal) {
    const Instruction& instruction = primal.instruction;
    const LinearView linear(instruction, primal.operands);
    ProductDims dims = instruction.attributes.dims.product();
    std::vector<Operand>& operands = scratch_.weight_operands;
    const std::uint32_t first = narrow(operands.size());
    operands.push_back(primal.upstream);
    operands.insert(operands.end(), linear.inputs.begin(), linear.inputs.end());
    if (linear.transposed) {  // Its input, which is never in parts, runs along the weight's rows.
      std::swap(dims.k, dims.n);
      std::swap(operands[first], operands.back());
    }
    scratch_.weight_terms.push_back({linear.weight, instruction.origin, dims, instruction.rows,
                                     first, narrow(operands.size() - first)});
  }

  void emit_weight_gradients() {
    std::vector<WeightTerm>& all = scratch_.weight_terms;
    std::ranges::sort(all, {}, [](const WeightTerm& term) {
      return pack_words(term.weight.index(), term.first_operand);
    });
    for (auto first = all.begin(); first != all.end();) {
      const auto last =
          std::ranges::upper_bound(first, all.end(), first->weight, {}, &WeightTerm::weight);
      emit_weight_gradient({std::exchange(first, last), last});
    }
  }

  // One outer product over the rows of all the terms. They may have cut their inputs into different
  // parts, so it has a cut wherever any of them has.
  void emit_weight_gradient(std::span<const WeightTerm> terms) {
    const WeightTerm& first = terms.front();
    Instruction outer{.op = Op::accumulate_outer,
                      .rows = 0,
                      .width = 0,
                      .parameter = first.weight,
                      .attributes = {.dims = first.dims},
                      .origin = {.bucket = first.origin.bucket, .cell_op = first.origin.cell_op}};
    std::vector<std::uint32_t>& cuts = scratch_.cuts;
    cuts.assign(1, 0);
    for (const WeightTerm& term : terms) {
      outer.rows += term.rows;
      std::uint32_t column = 0;
      for (const Operand& operand : operands_of(term)) {
        column += operand.width;
        const auto place = std::ranges::lower_bound(cuts, column);
        if (place == cuts.end() || *place != column) cuts.insert(place, column);
      }
    }
    operands_.clear();
    for (std::size_t i = 1; i < cuts.size(); ++i) {
      operands_.push_back(stack_columns(terms, outer.rows, cuts[i - 1], cuts[i]));
    }
    if (first.dims.k > 0 && first.dims.n > 0) emit_accumulation(outer, operands_);
  }

  std::span<const Operand> operands_of(const WeightTerm& term) const {
    return std::span(scratch_.weight_operands).subspan(term.first_operand, term.operand_count);
  }

  /// Some columns of all the terms' `rows`. Columns count across a term's operands, side by side.
  Operand stack_columns(std::span<const WeightTerm> terms, std::uint32_t rows, std::uint32_t begin,
                        std::uint32_t end) {
    const auto columns_of = [&](const WeightTerm& term) {
      const Operand* operand = operands_of(term).data();
      std::uint32_t column = begin;
      while (column >= operand->width) column -= operand++->width;
      return operand->columns(column, end - begin);
    };
    if (terms.size() == 1) return columns_of(terms.front());
    const std::span<Ref> refs = code_.new_refs(rows);
    Ref* next = refs.data();
    for (const WeightTerm& term : terms) {
      code_.with_refs(columns_of(term), [&, count = term.rows](const auto ref_of) {
        for (std::uint32_t row = 0; row < count; ++row) *next++ = ref_of(row);
      });
    }
    return code_.rows_operand(refs, end - begin);
  }

  /// Those of one parameter are chained, so that they never race and always add in the same order.
  void emit_accumulation(Instruction instruction, std::span<const Operand> operands) {
    ValueId& last =
        scratch_.last_accumulation.try_emplace(instruction.parameter.index(), kNone).first.value();
    instruction.after = std::exchange(last, code_.end_id());
    backward_.accumulations.push_back(code_.append(instruction, operands));
  }

  Code& code_;
  const DifferentiateOptions& options_;
  BackwardPass& backward_;
  DifferentiateArrays& scratch_;
  Activity& activity_ = scratch_.activity;
  GradientTerms& terms_ = scratch_.terms;
  std::vector<Operand>& operands_ = scratch_.operands;
};

}  // namespace

void differentiate(Code& code, Ref loss, DType dtype, const DifferentiateOptions& options,
                   BackwardPass& backward, DifferentiateScratch& scratch) {
  Differentiator(code, options, backward, scratch.get()).run(loss, dtype);
}

}  // namespace copse::detail
