#include "scheduler/batching/merge.h"

#include <algorithm>

#include "runtime/ir/long_sums.h"
#include "runtime/ir/views.h"
#include "runtime/tape/cell.h"
#include "scheduler/batching/sized_operands.h"

namespace copse::detail {

struct MergeArrays {
  std::vector<Operand> operands;  ///< Of the instruction being made.
  IdVector<CellOpId, Operand> cell_values;
  std::vector<std::uint32_t> words;
  std::vector<NodeId> nodes;
  FlatArray<const Unit*> members;         ///< Of all the round's buckets, one bucket after another.
  FlatArray<const Unit**> first_members;  ///< Where each of those buckets starts in that.
  SizedArrays sized;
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
    scratch_.sized.sorted.clear();
    recycle(scratch_.sized.sorted_by_list);
    list_members();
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
  // A counting sort. Following each bucket's own list would wait for memory at every member.
  void list_members() {
    const IdRange<BucketId> round = buckets_.of_round();
    scratch_.members.clear();
    scratch_.first_members.clear();
    const Unit** next = scratch_.members.extend(buckets_.member_count());
    const Unit*** const firsts = scratch_.first_members.extend(round.last - round.first);
    for (const BucketId id : round) {
      firsts[id - round.first] = std::exchange(next, next + buckets_[id].size);
    }
    buckets_.for_members([=](Slot slot, const Unit* unit) {
      firsts[slot.bucket - round.first][slot.member] = unit;
    });
  }

  /// Of the bucket being merged.
  Members members() const { return members_; }
  /// For a member that is one row.
  Ref place(Slot slot) const { return code_.ref(values_.results[slot.bucket].rows, slot.member); }
  Ref place(NodeId node) const { return place(buckets_.slot(node)); }
  Operand source(Op op, ParameterId parameter, std::uint32_t width) {
    return values_.source(tape_, code_, op, parameter, width);
  }

  BucketValues::Result merge(BucketId id) {
    const Bucket& bucket = buckets_[id];
    const Signature& signature = tape_.signatures[bucket.signature];
    const std::uint32_t width = tape_.types.width(signature.type);
    switch (bucket.kind) {
      case Bucket::Kind::source:
        return {source(signature.op, signature.parameter, width)};
      case Bucket::Kind::slice: {
        const auto& [whole, first_rows] = values_.results[bucket.front.bucket];
        const Operand slice = whole.columns(signature.offset, width);
        return {signature.is_cell_output ? part_of_cat(slice) : slice, first_rows};
      }
      case Bucket::Kind::computed:
      case Bucket::Kind::output:  // Its cell gives it its result.
        break;
    }
    members_ = {scratch_.first_members[id - buckets_.of_round().first], bucket.size};
    Instruction instruction{.op = signature.op,
                            .rows = bucket.size,
                            .width = width,
                            .parameter = signature.parameter,
                            .attributes = signature.attributes,
                            .origin = {.bucket = id, .beyond_bound = bucket.beyond_bound}};
    if (bucket.has_cells()) return {emit_cells(bucket, instruction)};
    if (signature.is_uniform()) return {emit_bucket(bucket, signature, instruction)};
    SizedOperands sized(tape_, buckets_, code_, values_, scratch_.sized, id, members());
    return {emit_sized(bucket, signature, instruction, sized),
            batching_of(signature.type) == Batching::rows ? sized.add_first_rows() : kNone};
  }

  Operand emit_cells(const Bucket& bucket, Instruction& instruction) {
    const CompiledCell& program = buckets_.program(bucket);
    instruction.op = Op::cell;
    instruction.width = program.width;
    instruction.attributes = {.flow = program.flow, .cell = &program};
    if (bucket.data_words > 0) add_row_data(bucket, instruction);
    operands_.clear();
    for (const CompiledCell::Source& source : program.sources) {
      const std::uint32_t width = program.operand_widths[source.index];
      operands_.push_back(stack_operand(bucket, source.index, width).columns(source.column, width));
    }
    const Operand all = code_.whole(code_.append(instruction, operands_));
    BucketId output = instruction.origin.bucket;
    for (const CompiledCell::Part& part : program.parts) {
      values_.results[++output] = {all.columns(part.column, part.width)};
    }
    return all;
  }

  /// For a bucket whose members differ in size.
  [[gnu::noinline]] Operand emit_sized(const Bucket& bucket, const Signature& signature,
                                       Instruction& instruction, SizedOperands& sized) {
    const Op op = signature.op;
    const bool is_list =
        info(op).form == Form::list || op == Op::segment_sum || op == Op::segment_max;
    if (signature.ragged && !is_list && !has_trait(op, kRearranges)) {
      return emit_ragged(bucket, instruction, sized);
    }
    instruction.rows = sized.row_count();
    if (bucket.lists_nodes) instruction.origin.first_node = sized.add_row_nodes();
    if (has_trait(op, kRearranges)) return emit_rearranged(bucket, signature, instruction, sized);
    if (is_list) {
      const Operand lists = sized.lists();
      if (instruction.rows == 0) return sized.nothing();
      instruction.op = op == Op::sum || op == Op::segment_sum ? Op::sum : Op::largest;
      instruction.attributes.name = nullptr;
      instruction.set_widths(lists.widths());
      return code_.emit(instruction, {lists});
    }
    if (instruction.rows == 0) return sized.nothing();
    add_row_data(bucket, instruction);
    operands_.clear();
    for (std::size_t i = 0; i < tape_.nodes.operands(bucket.first_node).size(); ++i) {
      operands_.push_back(sized.rows(i));
    }
    return emit_op(instruction, signature.offset, signature.bias);
  }

  /// An instruction with one row for each member, of that member's own size.
  Operand emit_ragged(const Bucket& bucket, Instruction& instruction, SizedOperands& sized) {
    const std::size_t own_words = info(instruction.op).data_words;
    const std::size_t dims_words = has_dims(instruction.op) ? Dims::kWords : 0;
    if (bucket.lists_nodes) instruction.origin.first_node = add_nodes();
    instruction.set_widths(sized.whole_widths());
    instruction.first_word = add_data(members(), 0, own_words);
    if (dims_words > 0) instruction.first_dims = add_data(members(), own_words, dims_words);
    operands_.clear();
    for (std::size_t i = 0; i < tape_.nodes.operands(bucket.first_node).size(); ++i) {
      operands_.push_back(sized.wholes(i, bucket.lists_nodes));
    }
    if (instruction.op == Op::lookup_computed) read_as_tables(operands_[0], instruction.rows);
    const Operand results = code_.whole(code_.append(instruction, operands_));
    const TypeId type = tape_.signatures[bucket.signature].type;
    return batching_of(type) == Batching::rows ? sized.rows_in(results) : results;
  }

  /// Has an operand that reads whole parameters read them as tables, whose gradients are sparse.
  void read_as_tables(Operand& parameters, std::uint32_t rows) {
    const Operand given = parameters;
    parameters = code_.gather(rows, given.widths(), [&](std::uint32_t row) {
      return source(Op::lookup, code_[code_.ref(given, row).value].parameter, 0).first;
    });
  }

  Operand emit_rearranged(const Bucket& bucket, const Signature& signature,
                          Instruction& instruction, SizedOperands& sized) {
    Operand rows =
        signature.op == Op::reshape ? sized.wholes(0, bucket.lists_nodes) : sized.rearranged();
    if (batching_of(signature.type) == Batching::rows && signature.op == Op::reshape) {
      rows = sized.rows_in(rows);
    } else if (is_fixed(signature.type)) {
      rows = rows.with(instruction.width);
    }
    if (instruction.rows == 0 || signature.host_known || !needs_copy(bucket, instruction, rows)) {
      return rows;
    }
    instruction.set_widths(rows.widths());
    return emit_copy(instruction, rows);
  }

  /// Whether a bucket that only rearranges `rows` must still have a value of its own.
  bool needs_copy(const Bucket& bucket, const Instruction& instruction, const Operand& rows) const {
    if (!fusion_ || bucket.lists_nodes) return true;
    // A gradient would pass through a mere view, and a view of a parameter goes stale with it.
    const bool cuts_gradient = instruction.attributes.flow == Flow::never;
    const auto forbids_view = [&](Ref ref) {
      const Instruction& source = code_[ref.value];
      return (cuts_gradient && source.needs_gradient) ||
             (bucket.is_output && is_view(source.op) && source.parameter != kNone);
    };
    if (!cuts_gradient && !bucket.is_output) return false;
    return rows.kind == Operand::Kind::gather
               ? std::ranges::any_of(code_.listed_refs(rows, instruction.rows), forbids_view)
               : forbids_view(rows.first);
  }

  /// Gives each row its member's data.
  void add_row_data(const Bucket& bucket, Instruction& instruction) {
    const auto data = [&](const Unit* member) {
      return std::span(member->arguments + member->operand_count, bucket.data_words);
    };
    instruction.shares_data = std::ranges::all_of(members(), [&](const Unit* member) {
      return std::ranges::equal(data(member), data(members().front()));
    });
    if (instruction.shares_data) {
      instruction.first_word = add_data(members().first(1), 0, bucket.data_words);
      return;
    }
    scratch_.words.clear();
    for (const Unit* member : members()) {
      for (std::uint32_t row = 0; row < tape_.rows_of(member->node); ++row) {
        for (const NodeId word : data(member)) scratch_.words.push_back(word.index());
      }
    }
    instruction.first_word = code_.add_data(scratch_.words);
  }

  Operand emit_bucket(const Bucket& bucket, const Signature& signature, Instruction& instruction) {
    if (bucket.lists_nodes) instruction.origin.first_node = add_nodes();
    if (signature.op == Op::lookup) return emit_lookups(instruction);
    if (has_trait(signature.op, kNumber)) {
      add_row_data(bucket, instruction);
    } else if (bucket.data_words > 0) {
      instruction.first_word = add_data(members(), 0, bucket.data_words);
    }
    if (info(signature.op).form == Form::list) {
      return code_.emit(instruction, {list_terms(instruction.width)});
    }

    operands_.clear();
    for (const NodeId operand : tape_.nodes.operands(bucket.first_node)) {
      const std::uint32_t width = tape_.types.width(tape_.nodes[operand].type);
      operands_.push_back(stack_operand(bucket, operands_.size(), width));
    }
    if (signature.op == Op::call) return emit_call(instruction, signature);
    return emit_op(instruction, signature.offset, signature.bias);
  }

  std::uint32_t add_nodes() {
    scratch_.nodes.clear();
    for (const Unit* member : members()) scratch_.nodes.push_back(member->node);
    return code_.add_nodes(scratch_.nodes);
  }

  /// Stores `count` words of each member's data, from the word `first` on.
  std::uint32_t add_data(Members rows, std::size_t first, std::size_t count) {
    scratch_.words.resize(rows.size() * count);
    for (std::size_t word = 0; word < count; ++word) {
      for (std::size_t row = 0; row < rows.size(); ++row) {
        scratch_.words[row * count + word] = rows[row]->data(first + word);
      }
    }
    return code_.add_data(scratch_.words);
  }

  /// The operand that gives each row of a bucket its node's operand number `index`.
  Operand stack_operand(const Bucket& bucket, std::size_t index, std::uint32_t width) {
    if (bucket.is_regular) {
      const Slot start = index == 0 ? bucket.front : bucket.back;
      if (bucket.size == 1 || values_.results[start.bucket].rows.kind == Operand::Kind::view) {
        return {Operand::Kind::view, width, place(start)};
      }
      return code_.gather(bucket.size, width, [&](std::uint32_t row) {
        return place({start.bucket, start.member + row});
      });
    }
    const Members rows = members();
    if (rows.size() == 1) return {Operand::Kind::view, width, place(rows[0]->arguments[index])};
    // As `Code::gather` does, but this hot loop is shorter with no row number.
    const std::span<Ref> refs = code_.new_refs(rows.size());
    std::ranges::transform(rows, refs.begin(),
                           [&](const Unit* row) { return place(row->arguments[index]); });
    return code_.rows_operand(refs, width);
  }

  Operand list_terms(std::uint32_t width) {
    std::vector<std::uint32_t>& starts = scratch_.words;
    starts.clear();
    std::uint32_t count = 0;
    for (const Unit* row : members()) {
      starts.push_back(std::exchange(count, count + row->operand_count));
    }
    const std::span<Ref> terms = code_.new_refs(count);
    Ref* next = terms.data();
    for (const Unit* row : members()) {
      for (const NodeId term : row->operands()) *next++ = place(term);
    }
    return code_.lists_operand(terms, starts, width);
  }

  /// Lookups whose uses are observed become copies, so that each has a gradient of its own.
  Operand emit_lookups(Instruction instruction) {
    const Operand table = source(Op::lookup, instruction.parameter, instruction.width);
    const Operand picked = code_.gather(instruction.rows, instruction.width, [&](std::uint32_t i) {
      return code_.ref(table, members()[i]->data(0));
    });
    return emit_copy(instruction, picked);
  }

  /// Its operands are in `operands_`.
  Operand emit_op(Instruction& instruction, std::uint32_t offset, ParameterId bias) {
    if (is_linear(instruction.op)) return emit_linear(instruction, operands_[0], bias);
    if (instruction.op == Op::slice || instruction.op == Op::copy) {
      return emit_copy(instruction, operands_[0].columns(offset, instruction.width));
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
    const auto is_new_cat = [&](Ref ref) {
      const Instruction& source = code_[ref.value];
      return ref.value >= first_of_round_ && source.op == Op::cat && !source.is_ragged() &&
             ref.column == 0 && source.attributes.flow != Flow::never;
    };
    const ValueId first_cat = code_.ref(input, 0).value;
    if (!is_new_cat(code_.ref(input, 0)) || code_[first_cat].width != input.width) return false;
    const auto parts = code_.operands(first_cat);
    if (code_.aligned(input, rows)) {
      operands_.assign(parts.begin(), parts.end());
      return true;
    }
    for (std::uint32_t row = 1; row < rows; ++row) {
      const Ref joined = code_.ref(input, row);
      if (!is_new_cat(joined) || !std::ranges::equal(code_.operands(joined.value), parts, {},
                                                     &Operand::width, &Operand::width)) {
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
      Origin origin = call.origin;
      origin.cell_op =
          static_cast<std::uint16_t>(std::min<std::size_t>(values.size(), Origin::kNoCellOp));
      values.push_back(emit_cell_op({.op = op.signature.op,
                                     .rows = call.rows,
                                     .width = op.width(),
                                     .attributes = op.signature.attributes,
                                     .origin = origin},
                                    op, signature, call.first_word));
    }
    const Operand& result = values[cell.result];
    return call.attributes.flow == Flow::never ? emit_copy(call, result) : result;
  }

  /// The calls' data starts at `first_word`.
  Operand emit_cell_op(Instruction instruction, const CellOp& op, const Signature& call,
                       std::uint32_t first_word) {
    const auto on_tape = [&](ParameterId id) {
      return id == kNone ? id : call.cell_parameters[id];
    };
    const Signature& signature = op.signature;
    instruction.parameter = on_tape(signature.parameter);
    if (op.varies_by_call()) return emit_varying_op(instruction, op, call, first_word);
    if (is_view(signature.op)) {
      Operand view{Operand::Kind::repeat, instruction.width};
      if (signature.op == Op::slice) {
        view = operands_[0].columns(signature.offset, instruction.width);
      } else {
        view.first = code_.ref(source(signature.op, instruction.parameter, instruction.width),
                               op.data.empty() ? 0 : op.data[0]);
      }
      return signature.attributes.flow == Flow::never ? emit_copy(instruction, view) : view;
    }
    if (info(signature.op).form == Form::list) return emit_cell_list(instruction);
    code_.share_data(instruction, op.data);
    return emit_op(instruction, 0, on_tape(signature.bias));
  }

  /// An op of a traced cell that takes its data from each call.
  Operand emit_varying_op(Instruction instruction, const CellOp& op, const Signature& call,
                          std::uint32_t first_word) {
    std::vector<std::uint32_t>& words = scratch_.words;
    words.clear();
    for (std::uint32_t row = 0; row < instruction.rows; ++row, first_word += call.call_words) {
      call.cell->append_data(
          op, [&](std::uint32_t i) { return code_.word(first_word + i); }, words);
    }
    if (instruction.op != Op::lookup) {
      instruction.first_word = code_.add_data(words);
      return emit_op(instruction, 0, kNone);
    }
    const Operand table = source(Op::lookup, instruction.parameter, instruction.width);
    const Operand rows = code_.gather(instruction.rows, instruction.width,
                                      [&](std::uint32_t i) { return code_.ref(table, words[i]); });
    const bool needs_value = instruction.attributes.flow == Flow::never ||
                             tape_.parameters[instruction.parameter].has_observed_uses();
    return needs_value ? emit_copy(instruction, rows) : rows;
  }

  /// Its terms are in `operands_`. Every row has as many, so a short sum can become a chain of ops
  /// that fuse.
  Operand emit_cell_list(Instruction instruction) {
    if (operands_.size() > kLongestChain || instruction.op != Op::sum) {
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
    if (instruction.attributes.flow == Flow::never) total = emit_copy(instruction, total);
    instruction.op = Op::add;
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

  /// A copy in place of `instruction`. No gradient flows through it if that has `Flow::never`.
  Operand emit_copy(Instruction instruction, const Operand& value) {
    instruction.op = Op::copy;
    instruction.parameter = kNone;
    instruction.attributes.name = nullptr;
    return code_.emit(instruction, {value});
  }

  const Tape& tape_;
  const Buckets& buckets_;
  const bool fusion_;
  Code& code_;
  BucketValues& values_;
  MergeArrays& scratch_;
  std::vector<Operand>& operands_ = scratch_.operands;
  Members members_;
  const ValueId first_of_round_ = code_.end_id();
};

}  // namespace

void merge_buckets(const Tape& tape, const Buckets& buckets, const Schedule& schedule,
                   const PassOptions& options, Code& code, BucketValues& values,
                   MergeScratch& scratch) {
  Merger(tape, buckets, options, code, values, scratch.get()).run(schedule);
}

}  // namespace copse::detail
