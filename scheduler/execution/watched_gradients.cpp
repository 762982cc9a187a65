#include "scheduler/execution/watched_gradients.h"

#include "runtime/tensors/half.h"

namespace copse::detail {
namespace {

Tensor added(const Tensor& a, const Tensor& b) {
  std::vector<double> total = a.to_vector<double>();
  const std::vector<double> terms = b.to_vector<double>();
  for (std::size_t i = 0; i < total.size(); ++i) total[i] += terms[i];
  return Tensor(a.shape(), std::move(total)).to(a.dtype());
}

}  // namespace

void WatchedGradients::read(Recorder& recorder, const Code& code, std::span<const ValueId> values,
                            DeviceContext& context) {
  for (const ValueId id : values) {
    for (std::uint32_t row = 0; row < code[id].rows; ++row) {
      const WatcherId watcher(code.data(id)[row]);
      const NodeId node = recorder.watchers()[watcher].node;
      by_watcher_[watcher] = tensor_from_graph(recorder.tape().type_of(node), [&](auto bytes) {
        context.read(code, {id, row, 0}, bytes);
      });
    }
  }
}

// Rows that an op leaves out, as an empty `index_select` does with all, are not differentiated. So
// the tape is searched, if some watcher has no gradient.
void WatchedGradients::add_zeros(Recorder& recorder, NodeId loss) {
  const Tape& tape = recorder.tape();
  if (by_watcher_.size() == recorder.watchers().size()) return;
  // Each open node, and whether some path to it passes an op that may leave rows out.
  for (std::map<NodeId, bool, std::greater<>> open{{loss, false}}; !open.empty();) {
    const auto [node, behind_rows] = *open.begin();
    open.erase(open.begin());
    const Signature& signature = tape.signature_of(node);
    if (signature.attributes.flow == Flow::never || !is_floating(dtype_of(signature.type))) {
      continue;
    }
    if (signature.op == Op::watch && behind_rows) {
      const WatcherId watcher(tape.nodes.data(node));
      if (!by_watcher_.contains(watcher)) by_watcher_[watcher] = Tensor::zeros(tape.type_of(node));
    }
    for (const NodeId operand : tape.nodes.operands(node)) {
      open[operand] |= behind_rows || !signature.is_uniform();
    }
  }
}

void WatchedGradients::deliver(Watchers& watchers) {
  // Copies, since a hook may record more watchers or clear them all.
  std::vector<std::pair<decltype(Watcher::hook), Tensor>> calls;
  for (auto& [id, gradient] : by_watcher_) {
    Watcher& watcher = watchers[id];
    if (watcher.hook) {
      calls.emplace_back(watcher.hook, std::move(gradient));
    } else {
      watcher.gradient =
          watcher.gradient ? added(*watcher.gradient, gradient) : std::move(gradient);
    }
  }
  for (const auto& [hook, gradient] : calls) hook(gradient);
}

}  // namespace copse::detail
