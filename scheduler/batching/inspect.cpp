#include "scheduler/batching/inspect.h"

#include <map>
#include <stdexcept>

#include <fmt/ranges.h>

#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// As in `linear(leaf.weight)`.
std::string print_signature(const Tape& tape, SignatureId id) {
  const Signature& signature = tape.signatures[id];
  const char* name = info(signature.op).name;
  if (signature.parameter == kNone) return name;
  return fmt::format("{}({})", name, tape.parameters[signature.parameter].state->name);
}

void require_of_node(bool condition, NodeId node, const char* fault) {
  if (!condition) throw std::logic_error(fmt::format("faulty IR: #{} {}", node, fault));
}

bool are_identical(const Tape& tape, const Buckets& buckets, const Unit& a, const Unit& b) {
  const auto slot = [&](NodeId node) { return buckets.slot(node); };
  bool same = !has_trait(tape.signature_of(a.node).op, kUnique) &&
              tape.nodes.type(a.node) == tape.nodes.type(b.node) &&
              std::ranges::equal(a.operands(), b.operands(), {}, slot, slot);
  for (std::size_t i = 0; i < buckets[buckets.owner(a.node)].data_words; ++i) {
    same = same && a.data(i) == b.data(i);
  }
  return same;
}

/// A node as in `#3`, and an instance of a cell by its outputs, as in `(#5 #7)`.
std::string print_unit(const LiveNodes& live, const Unit& unit) {
  if (!unit.is_cell()) return fmt::format("#{}", unit.node);
  std::vector<NodeId> outputs;
  live.for_outputs(unit, [&](NodeId node, std::uint32_t /*part*/) { outputs.push_back(node); });
  return fmt::format("(#{})", fmt::join(outputs, " #"));
}

}  // namespace

std::string print_tape(const Tape& tape) {
  std::string text;
  for (const NodeId node : tape.nodes.ids()) {
    const Signature& signature = tape.signature_of(node);
    std::vector<std::string> arguments;
    const auto add_parameter = [&](ParameterId id) {
      if (id != kNone) arguments.push_back(tape.parameters[id].state->name);
    };
    add_parameter(signature.parameter);
    for (const NodeId operand : tape.nodes.operands(node)) {
      arguments.push_back(fmt::format("#{}", operand));
    }
    add_parameter(signature.bias);
    if (signature.op == Op::slice) arguments.push_back(fmt::format("from {}", signature.offset));
    for (std::size_t i = 0; i < signature.data_words(); ++i) {
      arguments.push_back(std::to_string(tape.nodes.data(node, i)));
    }
    text += fmt::format("#{} = {}({})  {}\n", node, info(signature.op).name,
                        fmt::join(arguments, ", "), tape.shape_of(node));
  }
  return text;
}

std::string print_selection(const Tape& tape, const Selection& selection) {
  const ProductGraph& graph = selection.products;
  std::string text = "live:";
  selection.nodes.for_units(
      [&](const Unit& unit) { text += ' ' + print_unit(selection.nodes, unit); });
  text += '\n';
  std::vector products(graph.products().begin(), graph.products().end());
  std::ranges::sort(products, {},
                    [&](SignatureId id) { return std::pair(selection.products.rank(id), id); });
  for (const SignatureId id : products) {
    text += fmt::format("rank {}: {}{}\n", graph.rank(id), print_signature(tape, id),
                        graph.is_recurrent(id) ? ", recurrent" : "");
  }
  return text;
}

std::string print_buckets(const Tape& tape, const LiveNodes& live, const Buckets& buckets,
                          const Schedule& schedule) {
  std::map<BucketId, std::map<std::uint32_t, std::string>> rows;
  live.for_units([&](const Unit& unit) {
    std::string& nodes = rows[buckets.owner(unit.node)][buckets.slot(unit.node).member];
    nodes += (nodes.empty() ? ' ' : '=') + print_unit(live, unit);
  });
  std::string text;
  for (const BucketId id : schedule.order) {
    text += (buckets[id].has_cells() ? "cell" : print_signature(tape, buckets[id].signature)) + ':';
    for (const auto& [row, nodes] : rows[id]) text += nodes;
    text += '\n';
  }
  return text;
}

void verify_selection(std::span<const NodeId> outputs, const Buckets& earlier,
                      const LiveNodes& live) {
  const auto verify_needed = [&](NodeId node) {
    require_of_node(earlier.placed(node) || live.position(node) != kNone, node,
                    "is needed, but is not selected");
  };
  std::ranges::for_each(outputs, verify_needed);
  live.for_each([&](std::uint32_t i) {
    const NodeId node = live.node(i);
    require_of_node(!earlier.placed(node), node, "is selected a second time");
    for (const NodeId operand : live[i].operands()) {
      verify_needed(operand);
      require_of_node(operand < node && (earlier.placed(operand) || live.position(operand) < i),
                      node, "has an operand that is not earlier");
    }
  });
}

void verify_buckets(const Tape& tape, const LiveNodes& live, const Buckets& buckets,
                    const Schedule& schedule) {
  // By bucket of the round: its place in the order, and the first unit of each of its rows.
  const BucketId first = buckets.of_round().first;
  std::vector<std::uint32_t> places(buckets.end_id() - first, kNone);
  std::vector<std::vector<const Unit*>> rows(places.size());
  for (std::uint32_t i = 0; i < schedule.order.size(); ++i) {
    places.at(schedule.order[i] - first) = i;
  }

  live.for_each([&](std::uint32_t i) {
    const NodeId node = live.node(i);
    require_of_node(buckets.placed(node), node, "is in no bucket");
    const BucketId id = buckets.owner(node);
    const std::uint32_t row = buckets.slot(node).member;
    require_of_node(id >= first && places[id - first] != kNone, node,
                    "is in a bucket that is not scheduled");
    const Bucket& bucket = buckets[id];
    require_of_node(bucket.unit_kind == live[i].kind &&
                        (live[i].is_cell() || bucket.signature == live.signature(i)),
                    node, "is in a bucket of another signature");
    for (const NodeId operand : live[i].operands()) {
      const BucketId source = buckets.owner(operand);
      require_of_node(source < first || places.at(source - first) < places[id - first], node,
                      "is scheduled no later than its operand");
    }
    if (bucket.kind != Bucket::Kind::computed) return;
    require_of_node(row < bucket.size, node, "is beyond its bucket's rows");
    rows[id - first].resize(bucket.size);
    const Unit*& earliest = rows[id - first][row];
    require_of_node(earliest == nullptr || are_identical(tape, buckets, *earliest, live[i]), node,
                    "shares a row with a different node");
    if (earliest == nullptr) earliest = &live[i];
  });
}

}  // namespace copse::detail
