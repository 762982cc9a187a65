#include "scheduler/pipeline.h"

#include <copse/copse.h>

#include "runtime/tape/recorder.h"
#include "scheduler/batching/inspect.h"
#include "tests/support/files.h"
#include "tests/support/hand_built.h"

namespace copse::detail {
namespace {

/// All the passes, without an executor.
struct Pipeline {
  /// Returns what each pass made, as text.
  std::map<Pass, std::string> run(const Tape& tape, const Goal& goal) {
    std::map<Pass, std::string> texts;
    plan_round(tape, goal, {}, graph, round, scratch, [&](Pass pass) {
      verify_after(pass, tape, goal, graph, round);
      texts[pass] = print_after(pass, tape, graph, round);
    });
    return texts;
  }

  MergedGraph graph;
  Round round;
  PassScratch scratch;
};

/// The text of the first fenced block under a heading of the architecture page.
std::string block_under(const std::string& heading) {
  const std::string page = read_file(COPSE_SOURCE_DIR "/docs/internals/architecture.md");
  const std::size_t section = page.find("# " + heading + '\n');
  REQUIRE_MESSAGE(section != std::string::npos, "there is no heading ", heading);
  const std::size_t first = page.find('\n', page.find("```", section)) + 1;
  return page.substr(first, page.find("```", first) - first);
}

}  // namespace

TEST_CASE("the architecture page shows what the passes really make of its example") {
  Executor executor;
  Graph graph(executor);
  const Parameter words("E", Tensor(Shape{4, 2})), cell("W", Tensor(Shape{4, 4})),
      classes("V", Tensor(Shape{3, 2}));

  const auto leaf = [&](Index word) { return graph.lookup(words, word); };
  const auto join = [&](Expr left, Expr right) {
    const auto [gate, value] = split<2>(linear(cat({left, right}), cell));
    return sigmoid(gate) * value;
  };
  const Expr a = leaf(0), b = leaf(1), c = leaf(2), d = leaf(3);
  const Expr first = cross_entropy(linear(join(join(a, b), c), classes), 2);  // ((a b) c)
  const Expr second = cross_entropy(linear(join(d, b), classes), 0);          // (d b)
  const Expr loss = sum({first, second});

  std::istringstream shown(block_under("Two trees through the passes"));
  const std::string source = read_file(COPSE_SOURCE_DIR "/tests/scheduler/pipeline_test.cpp");
  int lines = 0;
  for (std::string line; std::getline(shown, line); ++lines) {
    CHECK_MESSAGE(source.find(line) != std::string::npos, "this test lacks: ", line);
  }
  CHECK(lines >= 9);

  const Tape& tape = Recorder::of(graph).tape();
  const NodeId output(loss.id());
  const auto texts = Pipeline().run(tape, {.outputs = {&output, 1}, .backward = true});
  CHECK(block_under("Record") == print_tape(tape));
  const std::map<Pass, std::string> headings{{Pass::select, "Select"},
                                             {Pass::bucket, "Bucket"},
                                             {Pass::merge, "Merge"},
                                             {Pass::differentiate, "Differentiate"},
                                             {Pass::prune, "Prune"},
                                             {Pass::fuse, "Fuse"},
                                             {Pass::plan_memory, "Plan memory"},
                                             {Pass::link, "Link"}};
  REQUIRE(texts.size() == headings.size());
  for (const auto& [pass, text] : texts) CHECK(block_under(headings.at(pass)) == text);
}

TEST_CASE("a round that is rolled back after any pass leaves no trace") {
  HandTape hand;
  const ParameterId w = hand.weight("W");
  const std::array first{hand.linear(w, hand.input())};
  const std::array second{hand.op(Op::add, {first[0], hand.linear(w, hand.lookup(w, 1))})};
  const auto after_first_round = [&](Pipeline& pipeline) {
    pipeline.run(hand.tape, {first});
    pipeline.graph.states.resize(pipeline.graph.code.size(), ValueState::stored);
  };
  Pipeline undisturbed;
  after_first_round(undisturbed);
  const auto expected = undisturbed.run(hand.tape, {second});

  for (const auto& failing : expected) {
    Pipeline pipeline;
    after_first_round(pipeline);
    const MergedGraph::Mark mark = pipeline.graph.mark();
    const auto fail_after = [&](Pass pass) {
      if (pass == failing.first) throw std::bad_alloc();
    };
    CHECK_THROWS_AS(plan_round(hand.tape, {second}, {}, pipeline.graph, pipeline.round,
                               pipeline.scratch, fail_after),
                    std::bad_alloc);
    pipeline.graph.roll_back(mark, pipeline.round.selection.nodes);
    CHECK(pipeline.graph.has_value(hand.tape, first[0]));
    CHECK_FALSE(pipeline.graph.buckets.placed(second[0]));
    CHECK(pipeline.run(hand.tape, {second}) == expected);
  }
}

}  // namespace copse::detail
