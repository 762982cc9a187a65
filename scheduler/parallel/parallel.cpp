#include <algorithm>
#include <bit>
#include <exception>
#include <utility>

#include <copse/ops.h>
#include <copse/parallel.h>

#include "runtime/support/access.h"
#include "runtime/support/fail.h"
#include "runtime/support/work_board.h"
#include "runtime/tape/lent_graph.h"
#include "scheduler/control/waiting_sample.h"
#include "scheduler/parallel/groups.h"
#include "scheduler/workspace.h"

namespace copse {
namespace detail {
namespace {

/// Some samples of a batch, and the graph that they are recorded on.
struct SampleGroup : Workspace::Group {
  /// Calls `sample` for each of them, as `for_each_sample` does.
  void record(const std::function<void(Graph&, Index)>& sample) const {
    Recorder& recorder = workspace->recorder();
    team->run_alone([&] {
      record_samples(recorder, samples.first, samples.last,
                     [&](Index i) { sample(recorder.graph(), i); });
    });
  }

  /// The node of what sample `i` has returned to the call `name`.
  NodeId node_of(Expr result, const char* name, Index i) const {
    if (!Recorder::is_live(result) || &result.graph() != &workspace->recorder().graph()) {
      fail(name, "sample {} returned an Expr that is empty, or not from the graph it was given", i);
    }
    return NodeId(result.id());
  }

  SampleRange samples;
  std::shared_ptr<Workspace> workspace;
  std::optional<LentGraph> graph;
  std::exception_ptr error;

  // In training, between the two halves of its backward pass.
  Expr loss;
  std::optional<Workspace::Transaction> backward;
};

/// One call's groups. As a job it has one item, with a tile for each group.
class ParallelBatch final : WorkBoard::Job {
 public:
  /// `choose_count` is given the most groups that there may be, and returns how many there are.
  ParallelBatch(ExecutorState& executor, const char* name, Index count,
                const ParallelOptions& options, const std::function<Index(Index)>& choose_count)
      : team_(executor.team()) {
    check(name, count, options);
    if (count == 0) return;
    const auto ranges =
        cut_into_groups(count, choose_count(most_groups(executor, count, options)), options.sizes);
    const std::uint32_t step =
        options.random_step ? *options.random_step : executor.next_random_step();
    groups_ = std::vector<SampleGroup>(ranges.size());
    // Workspaces are lent from a stack. Taking them in the reverse of the order in which they go
    // back gives a group the one that its thread had last time.
    for (std::size_t i = groups_.size(); i-- > 0;) {
      SampleGroup& group = groups_[i];
      group.samples = ranges[i];
      group.workspace = executor.lend_workspace();
      group.team = is_shared() ? &nested_team_ : &team_;
      group.workspace->join(group);
      group.graph.emplace(std::shared_ptr<Recorder>(group.workspace, &group.workspace->recorder()));
      group.workspace->recorder().pin_random_step(step);
    }
  }

  std::span<SampleGroup> groups() { return groups_; }

  void call_due_hooks() {
    for (const SampleGroup& group : groups_) {
      for (const auto& hook : group.due_hooks) hook();
    }
  }

  /// Calls `work` for each group, on the team's threads, and throws the first group's error. A
  /// thread that has no group left helps with the plans of the others.
  void for_groups(const std::function<void(SampleGroup&)>& work) {
    if (!is_shared()) {
      std::ranges::for_each(groups_, work);
      return;
    }
    work_ = &work;
    WorkBoard().run(*this, 1, team_, std::min(team_.size(), groups_.size()));
    for (const SampleGroup& group : groups_) {
      if (group.error) std::rethrow_exception(group.error);
    }
  }

 private:
  bool is_shared() const { return groups_.size() > 1 && team_.size() > 1; }

  static void check(const char* name, Index count, const ParallelOptions& options) {
    if (count < 0 || count > kNone) fail(name, "{} is not a number of samples", count);
    if (options.samples_per_group < 0) {
      fail(name, "samples_per_group is {}, but must not be negative", options.samples_per_group);
    }
    const std::span<const Index> sizes = options.sizes;
    if (!sizes.empty() && std::ssize(sizes) != count) {
      fail(name, "there are {} samples, but {} sizes", count, sizes.size());
    }
    for (const Index& size : sizes) {
      if (size < 0) fail(name, "sample {} has the size {}", &size - sizes.data(), size);
    }
  }

  static Index most_groups(ExecutorState& executor, Index count, const ParallelOptions& options) {
    constexpr Index kOnCpu = 12, kOnGpu = 64;
    const Index usual = executor.options().device == DeviceKind::cpu ? kOnCpu : kOnGpu;
    const Index least = options.samples_per_group > 0 ? options.samples_per_group : usual;
    return std::clamp<Index>(count / least, 1, WorkBoard::kMostTiles);
  }

  void begin(WorkBoard::Worker& worker) override { worker.post(0, groups_.size()); }
  void run(std::uint32_t /*item*/, Tile tile, WorkBoard::Worker& /*worker*/) override {
    SampleGroup& group = groups_[tile.index];
    try {
      (*work_)(group);
    } catch (...) {
      group.error = std::current_exception();
    }
  }

  ThreadTeam& team_;
  ThreadTeam nested_team_ = team_.nested();
  std::vector<SampleGroup> groups_;
  const std::function<void(SampleGroup&)>* work_ = nullptr;
};

}  // namespace
}  // namespace detail

// A sample's values are the same in any group, so there is one group for each thread.
std::vector<std::vector<Tensor>> parallel_infer(
    Executor& executor, Index count, const std::function<std::vector<Expr>(Graph&, Index)>& sample,
    const ParallelOptions& options, CallSite site) {
  using namespace detail;
  constexpr const char* kName = "parallel_infer";
  if (!sample) fail(kName, "the sample's function is empty");
  ParallelBatch batch(*state_of(executor), kName, count, options, [&](Index most) {
    return std::min<Index>(most, executor.options().threads);
  });
  std::vector<std::vector<Tensor>> values(count);
  batch.for_groups([&](SampleGroup& group) {
    Recorder& recorder = group.workspace->recorder();
    std::vector<NodeId> outputs;
    std::vector<Index> owners;
    group.record([&](Graph& graph, Index i) {
      for (const Expr output : sample(graph, i)) {
        outputs.push_back(group.node_of(output, kName, i));
        owners.push_back(i);
      }
    });
    recorder.note_read(site);
    recorder.evaluate(outputs, Keep::outputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      values[owners[k]].push_back(recorder.read(outputs[k]));
    }
    group.workspace->end_loan();  // On this thread, or the caller would empty them all in turn.
  });
  batch.call_due_hooks();
  return values;
}

// The groups run their backward passes side by side, up to what would add to a parameter's
// gradient. Those last steps then run group after group, each shared among all the threads.
double parallel_backward(Executor& executor, Index count,
                         const std::function<Expr(Graph&, Index)>& loss,
                         const ParallelOptions& options, CallSite site) {
  using namespace detail;
  constexpr const char* kName = "parallel_backward";
  if (!loss) fail(kName, "the sample's function is empty");
  // A power of two is shared evenly among the commonest numbers of threads.
  ParallelBatch batch(*state_of(executor), kName, count, options, [](Index most) {
    return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(most)));
  });
  const std::span<SampleGroup> groups = batch.groups();
  batch.for_groups([&](SampleGroup& group) {
    Recorder& recorder = group.workspace->recorder();
    std::vector<Expr> losses(group.samples.last - group.samples.first);
    group.record([&](Graph& graph, Index i) {
      Expr own = loss(graph, i);
      const Shape shape = recorder.tape().shape_of(group.node_of(own, kName, i));
      if (shape.size() != 1) {
        fail(kName, "needs a loss with one element, but sample {} has shape {}", i, shape);
      }
      if (own.dtype() != DType::float32) own = to(own, DType::float32);
      losses[i - group.samples.first] = shape.rank() == 0 ? own : reshape(own, {});
    });
    group.loss = sum(losses);
    recorder.note_read({ValueRead::Kind::backward, site});
    const Accumulation deferral =
        &group == &groups.back() ? Accumulation::deferred_last : Accumulation::deferred;
    group.backward.emplace(group.workspace->begin_backward(NodeId(group.loss.id()), deferral));
  });
  double total = 0;
  for (SampleGroup& group : groups) {
    group.workspace->end_backward(NodeId(group.loss.id()), std::move(group.backward.value()));
    total += group.loss.value()[0];
  }
  batch.call_due_hooks();
  return total;
}

}  // namespace copse
