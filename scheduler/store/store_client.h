#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/tape/recorder.h"
#include "scheduler/merged_graph.h"
#include "scheduler/store/store.h"

namespace copse::detail {

/// One graph's dealings with stores: it records what is found, and hands over what is to be kept
/// once a round has computed it.
///
/// When it notices that a weight has changed or a store has been cleared, all that the graph has
/// recorded so far becomes *old*. So does whatever is then computed from that, other than from
/// constants, and nothing old is kept.
class StoreClient {
 public:
  StoreClient(Recorder& recorder, const MergedGraph& graph, const DeviceContext& context)
      : recorder_(recorder), graph_(graph), context_(context) {}

  std::optional<Expr> find(const std::shared_ptr<Store>& store, Store::Key key);
  /// `copy` is `value` cut off from gradients.
  void keep(const std::shared_ptr<Store>& store, Store::Key key, NodeId value, NodeId copy);

  /// `outputs`, followed by the nodes that are to be kept. Valid until the next call, which
  /// comes just before a round.
  std::span<const NodeId> with_pending(std::span<const NodeId> outputs);
  // Call one of these two after the round that was given those.
  void hand_over();
  void drop_pending();
  /// Forgets what it knows of the tape, which has been cut back or cleared.
  void reset();

 private:
  struct Pending {
    Store::Key key;
    NodeId node;
  };
  struct Account {
    std::shared_ptr<Store> store;
    std::uint64_t clears = 0;  ///< See `Store::clears`.
    std::vector<Pending> pending;
    /// Since the last round: the `Op::stored` or the pending copy that each key last stood for.
    FlatMap<Store::Key, NodeId> nodes;
    /// Those of the values that were found, if any.
    std::shared_ptr<const Dependencies> dependencies;
    // The type of the latest, in the store and on this tape.
    const Store::Type* type = nullptr;
    Interned signature;
    std::uint32_t extent = 0;
  };

  Account& account_for(const std::shared_ptr<Store>& store);
  /// `kNone` if there is none.
  static NodeId recent_node(const Account& account, Store::Key key);
  bool is_pending(NodeId recent) const {
    return recent != kNone && tape_.signature_of(recent).op != Op::stored;
  }
  bool is_in_graph_memory(NodeId node) const;
  Expr record_stored(Account& account, const Store::Type& type, std::uint32_t place);
  void note_dependencies(NodeId value);
  /// Returns whether there were any.
  bool notice_changes();
  void forget_dependencies();
  bool is_old(NodeId node);
  void offer(Store& store, std::span<const Pending> values);

  Recorder& recorder_;
  const Tape& tape_ = recorder_.tape();
  const MergedGraph& graph_;
  const DeviceContext& context_;
  std::vector<Account> accounts_;  // Those with no store are spare, and come last.
  std::size_t prefetched_ = 0;     // How many of the tape's stored values.

  // The parameters on this tape that kept values depend on, and the nodes searched for them.
  IdVector<ParameterId, bool> is_dependency_;
  std::vector<ParameterId> dependencies_;
  IdVector<NodeId, bool> visited_;

  NodeId end_of_old_{0};
  std::vector<bool> is_from_old_;  // For the nodes from there on, as far as anyone has asked.

  std::vector<NodeId> nodes_;
  std::vector<Store::Offer> offers_;
  std::vector<Store::Piece> pieces_;
  std::vector<const BoundParameter*> parameters_;
};

}  // namespace copse::detail
