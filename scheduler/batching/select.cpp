#include "scheduler/batching/select.h"

namespace copse::detail {

void select_nodes(const Tape& tape, std::span<const NodeId> outputs, const Buckets& earlier,
                  Selection& selection) {
  ProductGraph& products = selection.products;
  products.reset(tape.signatures);
  selection.nodes.find(
      tape.nodes, outputs, earlier.first_unseen_node(),
      [&](NodeId node) { return earlier.placed(node); },
      [&](SignatureId signature, ProductGraph::Set users) {
        return products.note(signature, users);
      });
  products.find_ranks();
}

}  // namespace copse::detail
