#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <copse/expr.h>
#include <copse/parameter.h>

namespace copse {

class Executor;

namespace detail {
class LentGraph;
}

/// Records the operations of any number of samples. Nothing runs until a value is needed; then
/// everything that it depends on runs as one batch.
///
/// A graph belongs to one thread at a time. Making one per batch is as cheap as clearing one,
/// because the executor keeps the memory of both.
class Graph {
 public:
  /// The executor must outlive it.
  explicit Graph(Executor& executor);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// A float32 constant. The values are copied, so the caller's buffer is free on return.
  Expr input(std::span<const float> values, const Shape& shape);
  Expr input(std::span<const float> values) { return input(values, {values.size()}); }
  Expr input(std::initializer_list<float> values) {
    return input(std::span(values.begin(), values.size()));
  }
  /// A constant of any dtype.
  Expr constant(const Tensor& tensor);
  /// A vector of int64, as the indexing ops take.
  Expr indices(std::span<const Index> values);
  Expr indices(std::initializer_list<Index> values) {
    return indices(std::span(values.begin(), values.size()));
  }
  /// A scalar of int64, such as a word's id or a label for a traced cell.
  Expr index(Index value);
  /// A constant with `value` in every element.
  Expr full(const Shape& shape, Scalar value, DType dtype = DType::float32);
  Expr zeros(const Shape& shape, DType dtype = DType::float32) { return full(shape, 0, dtype); }

  /// A whole parameter as a value.
  Expr parameter(const Parameter& parameter);
  /// A leaf of any floating dtype whose gradient lasts as long as the graph. See `Expr::grad`.
  Expr parameter(const Tensor& value);
  /// One row of `table`, without its first axis. Its gradient is sparse.
  Expr lookup(const Parameter& table, Index row);
  /// Any number of its rows, as one value. A braced list of one id means the function above.
  template <class = void>
  Expr lookup(const Parameter& table, std::span<const Index> rows);
  template <std::size_t Count>
  requires(Count > 1) Expr lookup(const Parameter& table, const Index (&rows)[Count]) {
    return lookup(table, std::span<const Index>(rows));
  }
  /// A row for each element of an int64 value, whose axes come first. The ids may be computed: they
  /// are not read while recording, and a bad one throws when the lookup runs.
  template <class = void>
  Expr lookup(const Parameter& table, Expr rows);

  /// Attributes what is recorded from now on to the sample `id`, which errors name and which keys
  /// random numbers. Batching does not need it. Until the first call, the sample is 0.
  void begin_sample(std::uint32_t id);
  /// Keys random numbers by `step` until the graph is cleared. Otherwise each graph that draws any
  /// takes the executor's next step, counting from 0.
  void set_random_step(std::uint32_t step);

  /// Runs all that `outputs` need as one batch. Intermediate results stay, for later reads and for
  /// `Expr::backward`.
  void evaluate(std::span<const Expr> outputs, CallSite site = {});
  /// Like `evaluate`, but reuses the memory of intermediate results, which are computed again if
  /// needed later. Returns the outputs' values.
  std::vector<Tensor> infer(std::span<const Expr> outputs, CallSite site = {});
  /// Like `infer`, writing the outputs' float32 elements end to end into `values`, which must
  /// have exactly their total size.
  void infer(std::span<const Expr> outputs, std::span<float> values, CallSite site = {});
  /// The steps that `evaluate(outputs)` would run, as text.
  std::string explain(std::span<const Expr> outputs);

  /// The number of recorded operations.
  Index size() const;
  /// Forgets everything recorded, and makes all handles stale. It throws in a function that the
  /// library has called to record on this graph.
  void clear();
  /// Lets go of all that the calling sample has recorded, so that a long one takes flat memory. Its
  /// handles go stale, and those of other samples stay. It may wait, as a read does. Outside
  /// `for_each_sample` and a request it lets go of everything. See docs/guides/search.md.
  void release();

 private:
  friend class detail::Recorder;
  friend class detail::LentGraph;

  explicit Graph(std::shared_ptr<detail::Recorder> recorder);

  std::shared_ptr<detail::Recorder> recorder_;
};

}  // namespace copse
