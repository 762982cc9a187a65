#include "scheduler/store/store_client.h"

#include <algorithm>

namespace copse::detail {

// Each call gets a node of its own, which no other sample can release. Equal ones merge as repeats.
std::optional<Expr> StoreClient::find(const std::shared_ptr<Store>& store, Store::Key key) {
  Account& account = account_for(store);
  notice_changes();
  const NodeId recent = recent_node(account, key);
  if (is_pending(recent)) {
    store->count_hit();
    const Node& copy = tape_.nodes[recent];
    return recorder_.append_sized({copy.signature, copy.type}, tape_.nodes.type(recent).extent,
                                  std::array{tape_.nodes.operands(recent).front()});
  }

  std::optional<Store::Found> found = store->find(key, account.dependencies);
  if (!found) return std::nullopt;
  if (recent != kNone) {
    const std::uint32_t place = tape_.nodes.data(recent);
    if (tape_.stored[place].address == found->value.address) {
      return record_stored(account, *found->type, place);
    }
  }
  const Expr value =
      record_stored(account, *found->type, recorder_.add_stored(std::move(found->value)));
  account.nodes[key] = tape_.nodes.end_id() - 1;
  return value;
}

Expr StoreClient::record_stored(Account& account, const Store::Type& type, std::uint32_t place) {
  if (account.type != &type) {
    const ValueType own = recorder_.intern(type.tensor.shape, type.tensor.dtype, type.batching);
    account.signature = recorder_.intern({Op::stored, own.id}, [&] {
      return Signature{.op = Op::stored, .type = own.id, .attributes = {.name = "find"}};
    });
    account.extent = own.extent;
    account.type = &type;
  }
  return recorder_.append_sized(account.signature, account.extent, {}, std::array{place});
}

void StoreClient::keep(const std::shared_ptr<Store>& store, Store::Key key, NodeId value,
                       NodeId copy) {
  Account& account = account_for(store);
  if (is_old(value)) return;
  note_dependencies(value);
  if (notice_changes()) return;
  if (is_in_graph_memory(value) && !is_pending(recent_node(account, key))) {
    return offer(*store, std::array{Pending{key, value}});
  }
  account.pending.push_back({key, copy});
  account.nodes[key] = copy;
}

std::span<const NodeId> StoreClient::with_pending(std::span<const NodeId> outputs) {
  if (accounts_.empty()) return outputs;
  // All at once, so that their waits for memory overlap.
  for (; prefetched_ < tape_.stored.size(); ++prefetched_) {
    context_.prefetch(tape_.stored[prefetched_].address);
  }
  nodes_.assign(outputs.begin(), outputs.end());
  for (const Account& account : accounts_) {
    for (const Pending& each : account.pending) nodes_.push_back(each.node);
  }
  return nodes_;
}

void StoreClient::hand_over() {
  notice_changes();
  for (const Account& account : accounts_) {
    if (!account.pending.empty()) offer(*account.store, account.pending);
  }
  drop_pending();
}

void StoreClient::drop_pending() {
  for (Account& account : accounts_) {
    account.pending.clear();
    if (!account.nodes.empty()) recycle(account.nodes);
  }
}

void StoreClient::reset() {
  drop_pending();
  for (Account& account : accounts_) {
    account.type = nullptr;
    if (!tape_.stored.empty()) continue;  // What was found before the cut may still be used.
    account.store = nullptr;
    account.dependencies = nullptr;
  }
  forget_dependencies();
  visited_.clear();
  prefetched_ = tape_.stored.size();
  end_of_old_ = std::min(end_of_old_, tape_.nodes.end_id());
  is_from_old_.clear();
}

StoreClient::Account& StoreClient::account_for(const std::shared_ptr<Store>& store) {
  for (Account& account : accounts_) {
    if (account.store == nullptr) {
      account.store = store;
      account.clears = store->clears();
    }
    if (account.store == store) return account;
  }
  return accounts_.emplace_back(Account{store, store->clears()});
}

NodeId StoreClient::recent_node(const Account& account, Store::Key key) {
  const auto found = account.nodes.find(key);
  return found == account.nodes.end() ? kNone : found->second;
}

bool StoreClient::is_in_graph_memory(NodeId node) const {
  if (!graph_.has_value(tape_, node)) return false;
  bool has_view = false;
  graph_.for_places(tape_, node, [&](Ref start, std::uint32_t /*floats*/) {
    has_view = has_view || is_view(graph_.code[start.value].op);
  });
  return !has_view;
}

// Only a value's ancestors count, so a store of a frozen model outlasts the training of another.
void StoreClient::note_dependencies(NodeId value) try {
  if (dependencies_.size() == tape_.parameters.size()) return;
  is_dependency_.resize(tape_.parameters.size());
  visited_.resize(tape_.nodes.size());
  const auto note = [&](ParameterId id) {
    if (id == kNone || is_dependency_[id]) return;
    dependencies_.push_back(id);
    is_dependency_[id] = true;
  };
  const auto visit = [&](NodeId node) {
    if (!visited_[node]) nodes_.push_back(node);
    visited_[node] = true;
  };
  nodes_.clear();
  for (visit(value); !nodes_.empty();) {
    const NodeId node = nodes_.back();
    nodes_.pop_back();
    const Signature& signature = tape_.signature_of(node);
    note(signature.parameter);
    note(signature.bias);
    std::ranges::for_each(signature.cell_parameters, note);
    std::ranges::for_each(tape_.nodes.operands(node), visit);
  }
} catch (...) {
  visited_.clear();  // Some count as visited though their ancestors were not.
  throw;
}

bool StoreClient::notice_changes() {
  const auto is_stale = [&](ParameterId id) { return tape_.parameters[id].stale(); };
  const auto has_changed = [](const Account& account) {
    return (account.store != nullptr && account.store->clears() != account.clears) ||
           (account.dependencies != nullptr && any_stale(*account.dependencies));
  };
  if (std::ranges::none_of(dependencies_, is_stale) &&
      std::ranges::none_of(accounts_, has_changed)) {
    return false;
  }
  end_of_old_ = tape_.nodes.end_id();
  is_from_old_.clear();
  drop_pending();
  forget_dependencies();
  for (Account& account : accounts_) {
    if (account.store != nullptr) account.clears = account.store->clears();
    account.dependencies = nullptr;
  }
  return true;
}

void StoreClient::forget_dependencies() {
  for (const ParameterId id : dependencies_) is_dependency_[id] = false;
  dependencies_.clear();
}

bool StoreClient::is_old(NodeId node) {
  if (end_of_old_ == NodeId(0)) return false;
  const auto is_known_old = [&](NodeId id) -> bool {
    if (id >= end_of_old_) return is_from_old_[id - end_of_old_];
    const Op op = tape_.signature_of(id).op;
    return op != Op::input && op != Op::full;
  };
  for (NodeId next = end_of_old_ + narrow(is_from_old_.size()); next <= node; ++next) {
    is_from_old_.push_back(std::ranges::any_of(tape_.nodes.operands(next), is_known_old));
  }
  return is_known_old(node);
}

void StoreClient::offer(Store& store, std::span<const Pending> values) {
  parameters_.clear();
  for (const ParameterId id : dependencies_) parameters_.push_back(&tape_.parameters[id]);
  for (const Account& account : accounts_) {
    if (account.dependencies == nullptr) continue;
    for (const BoundParameter& each : *account.dependencies) parameters_.push_back(&each);
  }
  offers_.clear();
  pieces_.clear();
  for (const auto& [key, node] : values) {
    const std::size_t first = pieces_.size();
    graph_.for_places(tape_, node, [&](Ref start, std::uint32_t floats) {
      pieces_.push_back({context_.address_of(graph_.code, start), floats});
    });
    // A value that was rows is found in one piece, as an input of its shape would be.
    const Batching batching = is_fixed(tape_.nodes[node].type) ? Batching::fixed : Batching::ragged;
    offers_.push_back({key, {tape_.type_of(node), batching}, pieces_.size() - first});
  }
  store.keep(offers_, pieces_, parameters_);
}

}  // namespace copse::detail
