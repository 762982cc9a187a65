#include "scheduler/batching/merge.h"

#include <algorithm>

#include "runtime/ir/long_sums.h"
#include "runtime/tape/cell.h"

namespace copse::detail {

struct MergeArrays {
  std::vector<Operand> operands;  ///< Of the instruction being made.
  IdVector<CellOpId, Operand> cell_values;
  std::vector<std::uint32_t> words;
  std::vector<NodeId> nodes;
};

namespace {

class Merger {
 public:
  Merger(const Tape& tape, const Buckets& buckets, const PassOptions& options, Code& code,
         BucketValues& values, MergeArrays& scratch)
      : tape_(tape),
        buckets_(buckets),
        fusion_(options.fusion),
        code_(code),
        values_(values),
        scratch_(scratch) {}

  void run(const Schedule& schedule) {
    values_.results.resize(buckets_.end_id().index());
    values_.parameters.resize(tape_.parameters.size());
    // A loop may run over several rounds. This lets its backward pass keep to the window too.
    if (schedule.windowed) code_.begin_phase();
    constexpr Time kNever = UINT64_MAX;
    Time end_of_phase = kNever;
    for (const BucketId id : schedule.order) {
      const Bucket& bucket = buckets_[id];
      if (bucket.time > end_of_phase) {
        code_.begin_phase();
        end_of_phase = kNever;
      }
      if (bucket.ends_phase) end_of_phase = bucket.time;
      values_.results[id] = merge(id);
    }
  }

 private:
  using ListedRows = std::span<const Buckets::ListedRow>;

  Ref place(Slot slot) const { return values_.place(code_, slot); }

  Operand merge(BucketId id) {
    const Bucket& bucket = buckets_[id];
    const Signature& signature = tape_.signatures[bucket.signature];
    const std::uint32_t width = tape_.types.width(signature.type);
    switch (bucket.kind) {
      case Bucket::Kind::source:
        return source(signature.op, signature.parameter, width);
      case Bucket::Kind::slice: {
        const Operand slice = values_.results[bucket.front.bucket].columns(signature.offset, width);
        return signature.is_cell_output ? part_of_cat(slice) : slice;
      }
      case Bucket::Kind::computed:
        break;
    }
    return emit_bucket(bucket, signature,
                       {.op = signature.op,
                        .rows = bucket.rows,
                        .width = width,
                        .parameter = signature.parameter,
                        .attributes = signature.attributes,
                        .origin = {.bucket = id, .beyond_bound = bucket.beyond_bound}});
  }

  /// All inputs, a parameter or a table, as rows of which a node's data picks one.
  Operand source(Op op, ParameterId parameter, std::uint32_t width) {
    const auto view = [&](ValueId& id, std::size_t rows, std::uint32_t stride) -> Operand {
      if (id == kNone) {
        const bool trains = parameter != kNone && !tape_.parameters[parameter].frozen;
        id = code_.append({.op = op,
                           .rows = narrow(rows),
                           .width = stride,
                           .parameter = parameter,
                           .attributes = {.flow = trains ? Flow::always : Flow::never}},
                          {});
      }
      return {Operand::Kind::view, width, {id, 0, 0}};
    };
    // An input may start at any float, so the inputs are seen as rows that are one float apart.
    if (op == Op::input) return view(values_.inputs, 0, 1);
    auto& [whole, table] = values_.parameters[parameter];
    if (op == Op::lookup) return view(table, tape_.parameters[parameter].state->rows, width);
    return view(whole, 1, width);
  }

  Operand emit_bucket(const Bucket& bucket, const Signature& signature, Instruction&& instruction) {
    const ListedRows listed = buckets_.listed_rows(bucket);
    if (bucket.lists_nodes) instruction.origin.first_node = add_nodes(listed);
    if (signature.op == Op::lookup) return emit_lookups(instruction, listed);
    if (bucket.data_words > 0) instruction.first_word = add_data(listed, bucket.data_words);
    if (info(signature.op).form == Form::list) {
      return code_.emit(instruction, {list_terms(listed, instruction.width)});
    }

    operands_.clear();
    for (const NodeId operand : tape_.nodes.operands(bucket.first_node)) {
      const std::uint32_t width = tape_.types.width(tape_.nodes[operand].type);
      operands_.push_back(stack_operand(bucket, operands_.size(), width));
    }
    if (signature.op == Op::call) return emit_call(instruction, signature);
    return emit_op(instruction, signature.offset, signature.bias);
  }

  std::uint32_t add_nodes(ListedRows rows) {
    scratch_.nodes.clear();
    for (const auto& row : rows) scratch_.nodes.push_back(row.node);
    return code_.add_nodes(scratch_.nodes);
  }

  std::uint32_t add_data(ListedRows rows, std::size_t words_per_row) {
    scratch_.words.clear();
    for (const auto& row : rows) {
      for (const Slot word : row.arguments().last(words_per_row)) {
        scratch_.words.push_back(word.row);
      }
    }
    return code_.add_data(scratch_.words);
  }

  /// The operand that gives each row of a bucket its node's operand number `index`.
  Operand stack_operand(const Bucket& bucket, std::size_t index, std::uint32_t width) {
    const Slot start = index == 0 ? bucket.front : bucket.back;
    if (bucket.rows == bucket.regular_rows &&
        values_.results[start.bucket].kind == Operand::Kind::view) {
      return {Operand::Kind::view, width, place(start)};
    }
    const std::span<Ref> refs = code_.new_refs(bucket.rows);
    Ref* next = refs.data();
    for (std::uint32_t row = 0; row < bucket.regular_rows; ++row) {
      *next++ = place({start.bucket, start.row + row});
    }
    for (const auto& row : buckets_.listed_rows(bucket)) *next++ = place(row.arguments()[index]);
    return code_.rows_operand(refs, width);
  }

  Operand list_terms(ListedRows rows, std::uint32_t width) {
    std::vector<std::uint32_t>& starts = scratch_.words;
    starts.clear();
    std::uint32_t count = 0;
    for (const auto& row : rows) starts.push_back(std::exchange(count, count + row.argument_count));
    const std::span<Ref> terms = code_.new_refs(count);
    Ref* next = terms.data();
    for (const auto& row : rows) {
      for (const Slot term : row.arguments()) *next++ = place(term);
    }
    return code_.lists_operand(terms, starts, width);
  }

  /// Lookups whose uses are observed become copies, so that each has a gradient of its own.
  Operand emit_lookups(Instruction instruction, ListedRows rows) {
    const ParameterId parameter = std::exchange(instruction.parameter, kNone);
    const Operand table = source(Op::lookup, parameter, instruction.width);
    const Operand picked = code_.gather(rows.size(), instruction.width, [&](std::uint32_t i) {
      return code_.ref(table, rows[i].arguments().front().row);
    });
    instruction.op = Op::copy;
    return code_.emit(instruction, {picked});
  }

  /// Its operands are in `operands_`.
  Operand emit_op(Instruction& instruction, std::uint32_t offset, ParameterId bias) {
    if (is_linear(instruction.op)) return emit_linear(instruction, operands_[0], bias);
    if (instruction.op == Op::slice || instruction.op == Op::copy) {
      instruction.op = Op::copy;
      return code_.emit(instruction, {operands_[0].columns(offset, instruction.width)});
    }
    return code_.whole(code_.append(instruction, operands_));
  }

  Operand emit_linear(Instruction instruction, Operand input, ParameterId bias) {
    operands_.clear();
    if (!fusion_ || instruction.op != Op::linear || !take_cat_parts(input, instruction.rows)) {
      operands_.push_back(input);
    }
    Flow& flow = instruction.attributes.flow;
    if (flow != Flow::never && !tape_.parameters[instruction.parameter].frozen) flow = Flow::always;
    std::optional<Operand> added;
    if (bias != kNone) {
      added = source(Op::parameter, bias, instruction.width);
      added->kind = Operand::Kind::repeat;
    }
    return code_.whole(LinearView::append(code_, instruction, operands_, added));
  }

  // A product can read its input in parts. So if every row of `input` is a concatenation, all cut
  // at the same places, this puts their parts in `operands_` and returns true. The concatenations
  // then run only if something else reads them. Those of earlier rounds stay whole, since their
  // parts may be gone or out of date.
  bool take_cat_parts(const Operand& input, std::uint32_t rows) {
    const auto is_new_cat = [&](ValueId id) {
      return id >= first_of_round_ && code_[id].op == Op::cat &&
             code_[id].attributes.flow != Flow::never;
    };
    const ValueId first_cat = code_.ref(input, 0).value;
    if (!is_new_cat(first_cat) || code_[first_cat].width != input.width) return false;
    const auto parts = code_.operands(first_cat);
    if (code_.aligned(input, rows)) {
      operands_.assign(parts.begin(), parts.end());
      return true;
    }
    for (std::uint32_t row = 1; row < rows; ++row) {
      const ValueId value = code_.ref(input, row).value;
      if (!is_new_cat(value) ||
          !std::ranges::equal(code_.operands(value), parts, {}, &Operand::width, &Operand::width)) {
        return false;
      }
    }
    for (std::size_t part = 0; part < parts.size(); ++part) {
      operands_.push_back(code_.gather(rows, parts[part].width, [&](std::uint32_t row) {
        const Ref joined = code_.ref(input, row);
        return code_.ref(code_.operands(joined.value)[part], joined.row);
      }));
    }
    return true;
  }

  /// Emits each op of the cell once, with as many rows as there are calls.
  Operand emit_call(const Instruction& call, const Signature& signature) {
    const Cell& cell = *signature.cell;
    auto& values = scratch_.cell_values;
    values.assign(operands_.begin(), operands_.end());
    for (const CellOp& op : std::span(cell.ops).subspan(operands_.size())) {
      operands_.clear();
      for (const CellOpId operand : op.operands) operands_.push_back(values[operand]);
      values.push_back(emit_cell_op({.op = op.op,
                                     .rows = call.rows,
                                     .width = op.width,
                                     .attributes = op.attributes,
                                     .origin = call.origin},
                                    op, signature));
    }
    const Operand& result = values[cell.result];
    return call.attributes.flow == Flow::never ? emit_detached(call, result) : result;
  }

  Operand emit_cell_op(Instruction instruction, const CellOp& op, const Signature& call) {
    const auto on_tape = [&](ParameterId id) {
      return id == kNone ? id : call.cell_parameters[id];
    };
    instruction.parameter = on_tape(op.parameter);
    if (is_view(op.op)) {
      Operand view{Operand::Kind::repeat, op.width};
      if (op.op == Op::slice) {
        view = operands_[0].columns(op.offset, op.width);
      } else {
        view.first = code_.ref(source(op.op, instruction.parameter, op.width),
                               op.data.empty() ? 0 : op.data[0]);
      }
      return op.attributes.flow == Flow::never ? emit_detached(instruction, view) : view;
    }
    if (info(op.op).form == Form::list) return emit_cell_list(instruction);
    instruction.first_word = code_.add_data(op.data, instruction.rows);
    return emit_op(instruction, 0, on_tape(op.bias));
  }

  /// Its terms are in `operands_`. Every row has as many, so a short list can become a chain of ops
  /// that fuse.
  Operand emit_cell_list(Instruction instruction) {
    if (operands_.size() > kLongestChain) {
      std::vector<std::uint32_t>& starts = scratch_.words;
      starts.clear();
      const std::span<Ref> terms = code_.new_refs(instruction.rows * operands_.size());
      Ref* next = terms.data();
      for (std::uint32_t row = 0; row < instruction.rows; ++row) {
        starts.push_back(narrow(next - terms.data()));
        for (const Operand& term : operands_) *next++ = code_.ref(term, row);
      }
      return code_.emit(instruction, {code_.lists_operand(terms, starts, instruction.width)});
    }
    Operand total = operands_[0];
    if (instruction.attributes.flow == Flow::never) total = emit_detached(instruction, total);
    instruction.op = pairwise_op(instruction.op);
    for (const Operand& term : std::span(operands_).subspan(1)) {
      total = code_.emit(instruction, {total, term});
    }
    return total;
  }

  // A cell's outputs are concatenated, and each is read back as a slice. This reads the part
  // itself. Through the concatenation, an unused output would get a gradient of zero, and that
  // could turn into NaN on its way back.
  Operand part_of_cat(const Operand& output) const {
    if (code_[output.first.value].op != Op::cat) return output;
    std::uint32_t column = 0;
    for (const Operand& part : code_.operands(output.first.value)) {
      if (column == output.first.column && part.width == output.width) return part;
      column += part.width;
    }
    return output;
  }

  /// A copy through which no gradient flows, since `instruction` has `Flow::never`.
  Operand emit_detached(Instruction instruction, const Operand& value) {
    instruction.op = Op::copy;
    instruction.parameter = kNone;
    return code_.emit(instruction, {value});
  }

  const Tape& tape_;
  const Buckets& buckets_;
  const bool fusion_;
  Code& code_;
  BucketValues& values_;
  MergeArrays& scratch_;
  std::vector<Operand>& operands_ = scratch_.operands;
  const ValueId first_of_round_ = code_.end_id();
};

}  // namespace

void BucketValues::truncate(ValueId first) {
  const auto forget = [&](ValueId& id) { id = id < first ? id : kNone; };
  forget(inputs);
  for (auto& [whole, table] : parameters) {
    forget(whole);
    forget(table);
  }
}

void merge_buckets(const Tape& tape, const Buckets& buckets, const Schedule& schedule,
                   const PassOptions& options, Code& code, BucketValues& values,
                   MergeScratch& scratch) {
  Merger(tape, buckets, options, code, values, scratch.get()).run(schedule);
}

}  // namespace copse::detail
