#pragma once

#include <optional>
#include <vector>

#include "devices/cuda/lowering/locator.h"

namespace copse::detail::cuda {

/// A stream's memory for what lasts only one step, such as the packed input of a product. Each step
/// uses it from its start.
struct StagingBuffer {
  /// The room that an array takes, so that the next one starts on a cache line.
  static constexpr std::size_t padded(std::size_t floats) {
    return round_up(floats, kFloatsPerLine);
  }
  Address take(std::size_t floats) {
    return advance(base, std::exchange(used, used + padded(floats)));
  }

  Address base = 0;
  std::size_t used = 0;
};

/// Collects the tasks of one launch, and shapes its grid.
class ProgramBuilder {
 public:
  ProgramBuilder(Locator& locator, Upload& upload, StagingBuffer& staging)
      : locator_(locator), upload_(upload), staging_(staging) {}

  void begin(std::uint32_t rows);
  void add_copy(Rows to, Rows from, std::uint32_t floats, Factors written_as = {});
  void add_zeros(Rows to, std::uint32_t floats);
  /// Adds `terms` to the rows of a product that the instructions then read. Call it first.
  void add_bias(Rows sums, Rows terms, std::uint32_t floats);
  /// Delivers parts of rows that the instructions have written. See `Task::delivers`.
  void add_deliveries(Rows from, Address starts, Address list, Address room, std::uint32_t widest,
                      Factors written_as);
  /// Adds a step's instructions.
  void add_step(const Code& code, std::span<const Placement> placements, std::size_t scratch_width);

  /// Puts the program in the upload. There is no launch if it has nothing to do.
  std::optional<Launch> finish(std::size_t scratch_width, Address error);

 private:
  /// `task.size` is filled in but for its items.
  void add(Task task, std::size_t items, std::size_t lanes = 1);
  /// Adds a task for an instruction's rows, each of which has `size_of(row)`.
  template <class SizeOf>
  void add_sized(Task task, const Instruction& instruction, const SizeOf& size_of,
                 std::size_t lanes = 1);
  /// Likewise, with an item for each element of `dtype` that the instruction's result has room for.
  void add_elements(const Task& task, const Code& code, ValueId id, DType dtype,
                    std::size_t lanes = 1);

  void add_instruction(const Code& code, ValueId id);
  void add_cell(const Code& code, ValueId id);
  void note_scratch(std::uint32_t width);
  void add_copies(const Code& code, ValueId id);
  Task describe(const Code& code, ValueId id);
  void add_runs(const Code& code, ValueId id);
  void add_list(const Code& code, ValueId id);
  void add_strided_sums(const Code& code, ValueId id);
  void add_scatter(const Code& code, ValueId id);
  void start_from_zero(Rows sums, const Code& code, ValueId id, std::uint32_t widening = 1);
  std::size_t threads_per_row() const;
  void share_items(Program& program, std::uint32_t threads) const;

  Locator& locator_;
  Upload& upload_;
  StagingBuffer& staging_;
  std::uint32_t rows_ = 0;
  bool rows_whole_ = false;       // Whether one block must have all the items of a row.
  std::size_t added_biases_ = 0;  // They are the first tasks.
  std::size_t scratch_width_ = 0;
  std::optional<std::uint32_t> scratch_value_width_;
  bool mixes_scratch_ = false;  // Whether the values in scratch have different widths.
  std::vector<Task> tasks_;
  std::vector<std::uint32_t> starts_;
  std::vector<RowSize> sizes_;
};

}  // namespace copse::detail::cuda
