// Options that are each tested on their own elsewhere, drawn together with every op.

#include <cstdlib>
#include <functional>
#include <map>
#include <random>

#include "tests/ops/hypotenuse.h"
#include "tests/ops/op_trial.h"
#include "tests/support/errors.h"

namespace copse {
namespace {

/// A few samples, each of which applies some of the fixtures' ops. They do so plainly or in traced
/// cells, to inputs that learn or not, and some of them go wrong.
class RandomProgram {
 public:
  /// What was recorded for one sample. It has no outputs if recording threw.
  struct Recorded {
    std::vector<Expr> outputs, leaves;
  };

  RandomProgram(unsigned seed, const std::vector<OpCase>& cases) : seed_(seed) {
    std::mt19937 random(seed);
    for (const OpCase*& op : ops_) op = &cases[random() % cases.size()];
    ops_[0] = &cases[seed % cases.size()];
  }

  std::uint32_t size() const { return 1 + seed_ % 7; }

  Recorded record(Graph& graph, std::uint32_t id) try {
    std::mt19937 random(seed_ * 16 + id);
    Recorded sample;
    for (auto count = 1 + random() % 3; count > 0; --count) {
      const Expr y = apply(graph, *ops_[random() % ops_.size()], random, sample.leaves);
      sample.outputs.push_back(vary(y, random));
    }
    if (seed_ % 16 == 0) sample.outputs.push_back(keep_threads_busy(graph, sample.outputs[0]));
    return sample;
  } catch (const Error&) {
    return {};
  }

 private:
  using Cell = Traced<3, 2>;
  static constexpr Index kWide = 256;

  /// A scalar that cannot be computed.
  static Expr refused(Graph& graph) { return pick(graph.full({2}, 1), graph.indices({2})); }
  static Expr pick(Expr x, Expr index) { return sum(index_select(x, 0, index)); }

  Expr apply(Graph& graph, const OpCase& op, std::mt19937& random, std::vector<Expr>& leaves) {
    const std::size_t variant = random() % kSamples;
    const OpCase::Sample& sample = op.samples[variant];
    std::vector<Expr> inputs;
    for (const Tensor& input : sample.inputs) {
      const bool learns = sample.learns[inputs.size()] && random() % 3 != 0;
      inputs.push_back(learns ? graph.parameter(input) : graph.constant(input));
      if (learns) leaves.push_back(inputs.back());
    }
    if (random() % 2 == 0 && !inputs.empty() && inputs.size() <= 2) {
      const Expr second = inputs.size() == 2 ? inputs[1] : refused(graph);
      const Expr index = graph.indices({random() % 16 == 0 ? 2 : 1});
      const bool takes_both = random() % 2 == 0;
      try {
        const auto [y, picked] = cell(op, variant)(inputs[0], second, index);
        return takes_both ? y + picked : y;
      } catch (const Error& error) {  // Some ops read values, or draw random numbers.
        const std::string message = error.what();
        REQUIRE_MESSAGE(message.starts_with("traced cell: its function must not"), message);
      }
    }
    return to(record_op(op, variant, inputs), DType::float64);
  }

  /// The op, and beside it an element at an index that may be bad.
  const Cell& cell(const OpCase& op, std::size_t variant) {
    const auto body = [&op, variant](Expr a, Expr b, Expr index) {
      const std::array inputs{a, b};
      const Expr y = record_op(op, variant, {inputs.data(), op.samples[variant].inputs.size()});
      return std::array{to(y, DType::float64),
                        to(pick(a.graph().full({2}, 1), index), DType::float64)};
    };
    return cells_.try_emplace({&op, variant}, body).first->second;
  }

  static Expr vary(Expr y, std::mt19937& random) {
    Graph& graph = y.graph();
    const Expr zero = graph.constant(Tensor::zeros({y.shape(), y.dtype()}));
    switch (random() % 24) {
      case 0:
        return y + refused(graph);
      case 1:
        return y + log(zero);
      case 2:
        return sqrt(y * 0);  // Its gradient is not finite.
      case 3:
      case 4:
      case 5:
        return sqrt(y * y + 1) + sqrt(zero * zero + 0);
      case 6:
      case 7:
      case 8:
        return hypotenuse(y, zero + 1) + hypotenuse(zero + 0, zero + 0);
      case 9:
      case 10:
        return pow(zero - 1, zero + 2) * pow(y + 0, zero + 2) + pow(zero + 2, tanh(y));
      case 11:
      case 12:
        return assign(refused(graph), y);
      default:
        return y;
    }
  }

  Expr keep_threads_busy(Graph& graph, Expr y) const {
    const Expr x = graph.constant(random_tensor({kWide, kWide}, seed_));
    return to(mean(tanh(matmul(x, x * tanh(to(sum(detach(y)), DType::float32))))), DType::float64);
  }

  unsigned seed_;
  std::array<const OpCase*, 3> ops_{};
  std::map<std::pair<const OpCase*, std::size_t>, Cell> cells_;
};

bool passes(const std::function<void()>& step) try {
  step();
  return true;
} catch (const Error&) {
  return false;
}

/// Some samples of a program on one graph.
struct Recording {
  using Samples = std::vector<std::uint32_t>;

  Recording(Executor& executor, RandomProgram& program, const Samples& ids, bool wait = false)
      : graph(executor), samples(program.size()) {
    graph.set_random_step(0);
    const auto record = [&](Index id) {
      if (std::ranges::count(ids, id) > 0) {
        samples[id] = program.record(graph, static_cast<std::uint32_t>(id));
      }
    };
    if (wait) for_each_sample(graph, program.size(), record);
    for (std::uint32_t id = 0; id < program.size() && !wait; ++id) {
      graph.begin_sample(id);
      record(id);
    }
  }

  std::vector<Expr> outputs(const Samples& ids) const {
    std::vector<Expr> all;
    for (const auto id : ids) std::ranges::copy(samples[id].outputs, std::back_inserter(all));
    return all;
  }
  void backward(const Samples& ids) const {
    std::vector<Expr> terms = outputs(ids);
    for (Expr& term : terms) term = sum(term);
    if (!terms.empty()) sum(terms).backward();
  }
  std::vector<Tensor> take_gradients(const Samples& ids) const {
    std::vector<Tensor> gradients;
    for (const auto id : ids) {
      for (const Expr leaf : samples[id].leaves) {
        gradients.push_back(leaf.grad().value_or(Tensor::zeros({leaf.shape(), leaf.dtype()})));
        leaf.zero_grad();
      }
    }
    return gradients;
  }

  Graph graph;
  std::vector<RandomProgram::Recorded> samples;
};

/// What each sample gives on its own, one kernel per op. Each list of samples is within the last.
struct Alone {
  Alone(RandomProgram& program, bool check_finite) {
    Executor executor({.threads = 1, .policy = Policy::none, .check_finite = check_finite});
    for (std::uint32_t id = 0; id < program.size(); ++id) {
      all.push_back(id);
      Recording one(executor, program, {id});
      if (one.outputs({id}).empty()) continue;
      recorded.push_back(id);
      const auto keep = [](std::vector<Tensor>& list, const std::vector<Tensor>& more) {
        list.insert(list.end(), more.begin(), more.end());
      };
      if (!passes([&] { keep(values, values_of(one.outputs({id}))); })) continue;
      computed.push_back(id);
      if (!passes([&] { one.backward({id}); })) continue;
      differentiated.push_back(id);
      keep(gradients, one.take_gradients({id}));
    }
  }

  Recording::Samples all, recorded, computed, differentiated;
  std::vector<Tensor> values, gradients;
};

ExecutorOptions draw_options(unsigned seed) {
  std::mt19937 random(~seed);
  constexpr std::array kLevels{Profiling::off, Profiling::counters, Profiling::trace};
  return {.threads = static_cast<int>(1 + random() % 8),
          .policy = kPolicies[random() % 3],
          .fusion = random() % 4 != 0,
          .dedup = random() % 4 != 0,
          .sample_stack_bytes = std::size_t{1} << (15 + random() % 9),
          .check_finite = random() % 2 == 0,
          .profiling = kLevels[random() % kLevels.size()]};
}

void check_memory_limit(ExecutorOptions options, RandomProgram& program, const Alone& alone) {
  const auto train = [&](Executor& executor) {
    const Recording batch(executor, program, alone.differentiated);
    batch.backward(alone.differentiated);
    return batch.take_gradients(alone.differentiated);
  };
  Executor unlimited(options);
  const std::vector<Tensor> gradients = train(unlimited);
  options.memory_limit = unlimited.profile().peak_bytes;
  if (options.memory_limit == 0) return;
  Executor enough(options);
  REQUIRE(same_bits(train(enough), gradients));
  --options.memory_limit;
  Executor too_little(options);
  CHECK_FAILS(train(too_little), "but the limit is");
}

}  // namespace

// For a longer run, set COPSE_RANDOM_GRAPHS.
TEST_CASE("random graphs of every op pass or fail as they do alone, whatever the options") {
  const std::vector<OpCase> cases = in_both_precisions();
  const char* wanted = std::getenv("COPSE_RANDOM_GRAPHS");
  const auto count = wanted == nullptr ? 2 * cases.size() : std::stoul(wanted);
  std::size_t failed_forward = 0, failed_backward = 0;
  for (unsigned seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    RandomProgram program(seed, cases);
    const ExecutorOptions options = draw_options(seed);
    const Alone alone(program, options.check_finite);
    failed_forward += alone.recorded.size() - alone.computed.size();
    failed_backward += alone.computed.size() - alone.differentiated.size();

    Executor executor(options);
    Recording batch(executor, program, alone.all, seed % 2 == 0);
    REQUIRE(batch.outputs(alone.all).size() == batch.outputs(alone.recorded).size());
    REQUIRE(passes([&] { batch.graph.infer(batch.outputs(alone.all)); }) ==
            (alone.computed == alone.recorded));
    REQUIRE(same_bits(values_of(batch.outputs(alone.computed)), alone.values));
    REQUIRE(passes([&] { batch.backward(alone.computed); }) ==
            (alone.differentiated == alone.computed));
    batch.take_gradients(alone.all);
    batch.backward(alone.differentiated);
    check_agree(batch.take_gradients(alone.differentiated), alone.gradients, DType::float32);
    if (options.profiling != Profiling::off) check_memory_limit(options, program, alone);
  }
  CHECK(failed_forward > count / 10);
  CHECK(failed_backward > count / 50);
}

}  // namespace copse
