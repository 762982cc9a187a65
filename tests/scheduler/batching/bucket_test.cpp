#include "tests/scheduler/batching/batching.h"

namespace copse::detail {
namespace {

/// Two chains of `W`, of lengths 1 and 2, each of which ends in `V`.
struct Chains : HandBatch {
  ParameterId w = weight("W"), v = weight("V");
  std::vector<NodeId> ends{linear(v, linear(w, input())), linear(v, linear(w, linear(w, input())))};
};

/// Two samples of a cell that applies one op to both halves of a product.
struct TwoGates : HandBatch {
  NodeId sample() {
    const NodeId gates = linear(w, input());
    const NodeId first = op(Op::sigmoid, {half(gates, 0)});
    return op(Op::multiply, {first, op(Op::sigmoid, {half(gates, 2)})});
  }

  ParameterId w = weight("W");
  std::vector<NodeId> ends{sample(), sample()};
};

}  // namespace

TEST_CASE_FIXTURE(Chains, "the automatic policy has a product wait for all of its kind") {
  CHECK(bucket(ends) ==
        "input: #0 #3\n"
        "linear(W): #1 #4\n"
        "linear(W): #5\n"
        "linear(V): #2 #6\n");
}

TEST_CASE_FIXTURE(Chains, "the policy depth merges only at one depth, and notes what that costs") {
  CHECK(bucket(ends, {.policy = Policy::depth}) ==
        "input: #0 #3\n"
        "linear(W): #1 #4\n"
        "linear(V): #2\n"
        "linear(W): #5\n"
        "linear(V): #6\n");
  CHECK_FALSE(bool{buckets[schedule.order[3]].beyond_bound});
  CHECK(bool{buckets[schedule.order[4]].beyond_bound});
}

TEST_CASE_FIXTURE(Chains, "the policy agenda takes the shallower kind of ready node first") {
  CHECK(bucket(ends, {.policy = Policy::agenda}).ends_with("linear(W): #5\nlinear(V): #2 #6\n"));
}

TEST_CASE_FIXTURE(Chains, "the policy none gives each node a bucket") {
  bucket(ends, {.policy = Policy::none, .fusion = false, .dedup = false});
  CHECK(schedule.order.size() == tape.nodes.size());
}

TEST_CASE_FIXTURE(TwoGates, "the gates of a cell and their product are one unit") {
  CHECK(bucket(ends) == "input: #0 #7\nlinear(W): #1 #8\ncell: (#6) (#13)\n");
}

TEST_CASE_FIXTURE(TwoGates, "with fusion but no cells, each gate has a bucket of its own") {
  CHECK(bucket(ends, {.policy = Policy::depth})
            .ends_with("sigmoid: #3 #10\nsigmoid: #5 #12\nmul: #6 #13\n"));
}

TEST_CASE_FIXTURE(TwoGates, "without fusion, the gates of a cell share a bucket") {
  CHECK(bucket(ends, {.fusion = false}).ends_with("sigmoid: #3 #5 #10 #12\nmul: #6 #13\n"));
}

TEST_CASE("identical nodes share a row, unless that is turned off") {
  const auto run = [](bool dedup) {
    HandBatch hand;
    const ParameterId table = hand.weight("E");
    std::vector<NodeId> ends;
    for (const std::uint32_t row : {3, 1, 3}) {
      ends.push_back(hand.op(Op::tanh, {hand.lookup(table, row)}));
    }
    return hand.bucket(ends, {.dedup = dedup});
  };
  CHECK(run(true) == "lookup(E): #2 #0=#4\ntanh: #1=#5 #3\n");
  CHECK(run(false) == "lookup(E): #2 #0=#4\ntanh: #1 #3 #5\n");
}

TEST_CASE_FIXTURE(HandBatch, "an iteration waits for those that are a window before it") {
  std::vector<NodeId> ends;
  IterationId loop = kNone;
  for (Index number = 0; number < 4; ++number) {
    const IterationId id = tape.provenance.add_iteration({kNone, loop, number, 2});
    loop = tape.provenance.iteration(id).loop;
    tape.provenance.begin_region({.first_node = tape.nodes.end_id(), .iteration = id});
    ends.push_back(op(Op::tanh, {input()}));
  }
  CHECK(bucket(ends) == "input: #0 #2 #4 #6\ntanh: #1 #3\ntanh: #5 #7\n");
  CHECK(schedule.windowed);
  CHECK(bool{buckets[schedule.order[1]].ends_phase});
}

TEST_CASE_FIXTURE(Chains, "the verifier finds each fault of the buckets") {
  bucket(ends);
  const auto verify = [&] { verify_buckets(tape, selection.nodes, buckets, schedule); };
  Bucket& last = buckets[schedule.order.back()];
  SUBCASE("order") {
    std::swap(schedule.order[1], schedule.order[2]);
    CHECK_FAULT(verify(), "#5 is scheduled no later than its operand");
  }
  SUBCASE("left out") {
    schedule.order.pop_back();
    CHECK_FAULT(verify(), "#2 is in a bucket that is not scheduled");
  }
  SUBCASE("signature") {
    last.signature = tape.nodes[NodeId(1)].signature;
    CHECK_FAULT(verify(), "#2 is in a bucket of another signature");
  }
  SUBCASE("rows") {
    last.size = 1;
    CHECK_FAULT(verify(), "#6 is beyond its bucket's rows");
  }
  SUBCASE("no bucket") {
    buckets.truncate({BucketId(0), tape.nodes.end_id()}, selection.nodes);
    schedule.order.clear();
    CHECK_FAULT(verify(), "#0 is in no bucket");
  }
}

}  // namespace copse::detail
