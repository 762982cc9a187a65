#include <cmath>

#include <fmt/format.h>

#include "scheduler/profile/json.h"
#include "scheduler/profile/trace_log.h"

namespace copse {
namespace {

using detail::kNone;
using detail::Snapshot;

/// Graphviz reads escapes and entities in a label, and warns of bytes that are not UTF-8.
std::string quoted(const std::string& text) {
  std::string result = "\"";
  const std::string valid = detail::OrderedJson::parse(detail::dump(text));
  for (const char c : valid) {
    if (c == '"' || c == '\\') result += '\\';
    if (c == '&') {
      result += "&amp;";
    } else if (c == '\n') {
      result += "\\n";
    } else {
      result += static_cast<unsigned char>(c) < ' ' ? '?' : c;
    }
  }
  return result + '"';
}

/// Hues a golden angle apart, so that neighbours differ.
std::string colour(detail::BucketId bucket) {
  return bucket == kNone ? "white"
                         : fmt::format("{:.3f} 0.35 1", std::fmod(bucket.index() * 0.381966, 1));
}

std::string draw(const std::string& name, const std::string& title,
                 const std::vector<Snapshot::Node>& nodes, bool by_step) {
  std::string text = fmt::format("  subgraph cluster_{} {{\n    label={};\n", name, quoted(title));
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Snapshot::Node& node = nodes[i];
    if (by_step && (i == 0 || nodes[i - 1].step != node.step)) {
      text += fmt::format("    subgraph cluster_step{0} {{\n    label=\"step {0}\";\n",
                          node.step.index());
    }
    text += fmt::format("    {}{} [label={}, fillcolor=\"{}\"];\n", name, i, quoted(node.text),
                        colour(node.bucket));
    if (by_step && (i + 1 == nodes.size() || nodes[i + 1].step != node.step)) text += "    }\n";
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::uint32_t input : nodes[i].inputs) {
      text += fmt::format("    {0}{1} -> {0}{2};\n", name, input, i);
    }
  }
  return text + "  }\n";
}

}  // namespace

std::string to_dot(const Profile& profile) {
  const std::optional<Snapshot>& snapshot = detail::trace_of(profile, "to_dot").snapshot;
  std::string text =
      "strict digraph copse {\n  graph [fontname=Helvetica, color=gray, newrank=true];\n"
      "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica];\n";
  if (snapshot) {
    text += draw("recorded",
                 fmt::format("Recorded: {} of {} nodes, without slices. A colour is a bucket.",
                             snapshot->recorded.size(), snapshot->node_count),
                 snapshot->recorded, false);
    text += draw("rewritten",
                 fmt::format("Rewritten: {} of {} batched ops.", snapshot->rewritten.size(),
                             snapshot->instruction_count),
                 snapshot->rewritten, true);
  }
  return text + "}\n";
}

}  // namespace copse
