#include <map>

#include <doctest/doctest.h>

#include "scheduler/store/store_index.h"
#include "tests/support/errors.h"
#include "tests/support/terms.h"

namespace copse {
namespace {

constexpr std::size_t kRoomy = std::size_t{64} << 20U;

}  // namespace

TEST_CASE("a store gives the bits of computing again, at any capacity and under any policy") {
  const TermNet net(120);
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    const std::vector<Tensor> expected = net.states(executor);
    for (const std::size_t capacity :
         {std::size_t{0}, std::size_t{900}, std::size_t{5000}, kRoomy}) {
      ValueStore store(executor, capacity);
      for (Index id = 0; id < 120; id += 1 + id % 7) {
        Graph graph(executor);
        INFO("term ", id, " at a capacity of ", capacity);
        REQUIRE(same_bits(net.fold(graph, store, id).value(), expected[id]));
        REQUIRE(store.stats().bytes <= capacity);
      }
      CHECK((store.stats().evictions == 0) == (capacity == kRoomy));
    }
  }
}

TEST_CASE("a fold enters no subtree that it finds, and keeping takes no round of its own") {
  const TermNet net(200);  // As a tree, the last term has billions of nodes.
  Executor executor;
  ValueStore store(executor, kRoomy);
  Graph first(executor), second(executor);
  net.fold(first, store, 199).value();
  const StoreStats before = store.stats();
  CHECK(executor.profile().evaluations == 1);
  CHECK(before.values == before.misses);
  CHECK(before.values > 50);

  net.fold(second, store, 199).value();
  CHECK(second.size() == 1);
  CHECK(executor.profile().kernels > 0);
  executor.reset_profile();
  net.fold(second, store, net.terms[199].operands[0]->id).value();
  CHECK(executor.profile().kernels == 0);  // It is read in place.
  CHECK(store.stats().hits == before.hits + 2);
  CHECK(store.stats().misses == before.misses);
}

TEST_CASE("stored values of any shape and dtype serve every form of op") {
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    ValueStore store(executor, kRoomy);
    CHECK(same_bits(read_in_many_ways(executor, &store), read_in_many_ways(executor, nullptr)));
  }
}

TEST_CASE("what is computed is kept at once, a later value wins, and equal finds are repeats") {
  Executor executor;
  ValueStore store(executor, kRoomy);
  Graph graph(executor), other(executor);
  const Expr x = graph.input({1, 2}) * 2;
  x.value();
  store.keep(7, x);
  const Expr early = found(store, other, 7);
  store.keep(7, x + 1);
  CHECK(found(store, other, 7).to_vector() == std::vector<float>{2, 4});
  CHECK(found(store, graph, 7).to_vector() == std::vector<float>{3, 5});
  CHECK(early.to_vector() == std::vector<float>{2, 4});

  executor.reset_profile();
  CHECK((-found(store, other, 7) + -found(store, other, 7)).to_vector() ==
        std::vector<float>{-6, -10});
  CHECK(executor.profile().repeated_ops == 1);
  store.clear();
  CHECK(!store.find(graph, 7));
  CHECK(early.to_vector() == std::vector<float>{2, 4});
}

TEST_CASE("eviction spares what is found, and a graph keeps what it has found") {
  Executor executor;
  ValueStore store(executor, 40'000);
  const auto keep = [&](Index key) {
    Graph graph(executor);
    store.keep(key, graph.full({50}, key)).value();
  };
  keep(0);
  keep(1);
  Graph holder(executor);
  const Expr held = found(store, holder, 1);
  for (Index key = 2; key < 1000; ++key) {
    keep(key);
    Graph graph(executor);
    REQUIRE(found(store, graph, 0).value() == Tensor(Shape{50}));
    REQUIRE(store.stats().bytes <= 40'000);
  }
  Graph graph(executor);
  CHECK(!store.find(graph, 1));
  CHECK(sum(held).item() == 50);
  CHECK(store.stats().values > 100);
  CHECK(store.stats().values + store.stats().evictions == 1000);
  store.keep(0, graph.full({20'000}, 1)).value();
  CHECK(!store.find(graph, 0));
}

TEST_CASE("a store never returns what was computed with older weights") {
  Executor executor;
  Parameter weight("weight", Tensor({1, 1}, {2})), head("head", Tensor({1, 1}, {1}));
  const auto change = [](Parameter& which) { which.assign(Tensor({1, 1}, {5})); };
  ValueStore store(executor, kRoomy), derived(executor, kRoomy);
  Graph graph(executor), later(executor);
  const Expr y = linear(graph.input({1}), weight);
  linear(store.keep(1, y), head).value();

  SUBCASE("the weights that it depends on empty it, and no others") {
    change(head);
    CHECK(found(store, later, 1).item() == 2);
    change(weight);
    CHECK(!store.find(later, 1));
    CHECK(store.stats().invalidations == 1);
  }
  SUBCASE("an old value is not kept, nor what is computed from one") {
    const Expr old = found(store, later, 1);
    change(weight);
    store.keep(2, y);
    store.keep(3, y + 1);
    CHECK(!store.find(graph, 3));
    (y + 2).value();
    store.keep(4, old + 1).value();
    CHECK(store.stats().values == 0);
  }
  SUBCASE("a graph that outlives a change keeps what it computes afresh") {
    const Expr x = graph.input({1});
    for (int turn = 0; turn < 3; ++turn) {
      weight.assign(Tensor({1, 1}, {static_cast<float>(turn)}));
      CHECK(!store.find(graph, 1));
      store.keep(2, linear(x, weight) + y);
      store.keep(1, linear(x, weight)).value();
      CHECK(found(store, later, 1).item<Index>() == turn);
      CHECK(store.stats().values == 1);
    }
  }
  SUBCASE("clearing drops what is about to be kept, and what is computed from what was found") {
    const Expr old = found(store, later, 1);
    store.keep(2, y + 1);
    store.clear();
    (y + 2).value();
    store.keep(3, old + 1).value();
    CHECK(store.stats().values == 0);
  }
  SUBCASE("a value that comes from another store has that one's weights") {
    derived.keep(1, found(store, later, 1) + 1).value();
    CHECK(derived.stats().values == 1);
    change(weight);
    CHECK(derived.stats().values == 0);
  }
  SUBCASE("a traced cell's weights count") {
    const Traced<1> cell([&](Expr x) { return linear(x, head); });
    derived.keep(1, cell(later.input({1}))).value();
    change(head);
    CHECK(!derived.find(graph, 1));
  }
}

TEST_CASE("no gradient flows through a store, whether it hits or misses") {
  const TermNet net(30);
  Executor executor;
  ValueStore store(executor, kRoomy);
  const Parameter head("head", random_tensor({1, net.width}, 1));
  for (int pass = 0; pass < 2; ++pass) {
    Graph graph(executor);
    const Expr state = net.fold(graph, store, 29);
    CHECK(!state.requires_grad());
    linear(state, head).backward();
    CHECK(net.layer.weight.grad() == Tensor(net.layer.weight.shape()));
    CHECK(error(head.grad(), reshape(state * (pass + 1), {1, net.width}).value()) < 1e-6);
  }
  CHECK(store.stats().values > 0);
}

TEST_CASE("a store refuses misuse, and a kept value that fails spoils no later round") {
  Executor executor, another;
  ValueStore store(executor, kRoomy);
  Graph graph(executor), foreign(another);
  CHECK_FAILS(store.find(foreign, 1),
              "find: the store and the graph belong to different executors");
  CHECK_FAILS(store.keep(1, foreign.input({1})),
              "keep: the store and the graph belong to different");
  CHECK_FAILS(store.keep(1, Expr()), "keep: got an empty Expr");
  const Traced<1> cell([&](Expr x) { return store.keep(1, x); });
  CHECK_FAILS(cell(graph.input({1})), "its function must not use a store");

  const Expr x = graph.input({1, 2}) + 1;
  store.keep(2, index_select(x, 0, graph.indices({5})));
  CHECK_FAILS(x.value(), "index_select");
  CHECK(x.to_vector() == std::vector<float>{2, 3});
  CHECK(!store.find(graph, 2));
}

TEST_CASE("the store's index acts as a map, for scattered keys and for runs of them") {
  detail::StoreIndex index;
  std::map<std::uint64_t, std::pair<std::uint64_t, bool>> expected;
  std::mt19937_64 random(1);
  std::uint64_t next = UINT64_MAX - 20'000, offset = 0;  // The keys wrap around.
  const auto assign = [&](std::uint64_t key) {
    index.assign(key, {.offset = (offset += 4) & 0x7FFFFU, .exists = true}, 4);
    expected[key] = {offset & 0x7FFFFU, false};
  };
  for (int step = 0; step < 40'000; ++step) {
    if (step % 100 == 0) {
      next += random() % 3 - 1;
      for (auto length = random() % 500; length > 0; --length) assign(next++);
    }
    const std::uint64_t key = step % 2 == 0 ? next - random() % 3000 : random() % 700 << 50U;
    const auto action = random() % 8;
    const detail::StorePlace place = index.find(key, action == 0);
    REQUIRE(static_cast<bool>(place.exists) == expected.contains(key));
    if (place.exists) {
      REQUIRE(expected[key] == std::pair<std::uint64_t, bool>(+place.offset, place.was_found));
      expected[key].second |= action == 0;
    }
    if (action == 1) assign(key);
    if (action == 2) {
      index.erase(key);
      expected.erase(key);
    }
    REQUIRE(index.size() == expected.size());
  }
}

}  // namespace copse
