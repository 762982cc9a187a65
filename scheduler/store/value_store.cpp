#include <copse/ops/autograd.h>
#include <copse/value_store.h>

#include "ops/recording/record.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"
#include "scheduler/store/store.h"
#include "scheduler/workspace.h"

namespace copse {

using namespace detail;

namespace {

StoreClient& client_of(Recorder& recorder, const Store& store, const char* op) {
  // NOLINTNEXTLINE(*-static-cast-downcast): nothing else evaluates a tape.
  auto& workspace = static_cast<Workspace&>(recorder.evaluator("use a store"));
  if (&workspace.executor() != &store.executor()) {
    fail(op, "the store and the graph belong to different executors");
  }
  return workspace.stores();
}

}  // namespace

ValueStore::ValueStore(Executor& executor, std::size_t capacity)
    : state_(std::make_shared<Store>(state_of(executor), capacity)) {}

std::optional<Expr> ValueStore::find(Graph& graph, Key key) {
  return client_of(Recorder::of(graph), *state_, "find").find(state_, key);
}

Expr ValueStore::keep(Key key, Expr value) {
  Recorder& recorder = Recorder::of(value, "keep");
  StoreClient& client = client_of(recorder, *state_, "keep");
  const Expr copy = detach(detail::Composite(value, "keep"));
  client.keep(state_, key, recorder.node(value, "keep"), recorder.node(copy, "keep"));
  return copy;
}

void ValueStore::clear() { state_->clear(); }

StoreStats ValueStore::stats() const { return state_->stats(); }

}  // namespace copse
