#include <algorithm>

#include <copse/vocabulary.h>

#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/report.h"
#include "samples/tree_lstm/cli/tree_source.h"

namespace tree_lstm {

void inspect(const Options& options) {
  TreeSource source(options.data, options.input);
  InspectReport report;
  copse::Vocabulary words;
  copse::Vocabulary labels;
  while (const std::optional<copse::Tree> tree = source.next()) {
    ++report.trees;
    report.nodes += tree->size();
    report.max_depth = std::max(report.max_depth, tree->depth());
    report.binary = report.binary && tree->is_binary();
    for (Index node = 0; node < tree->size(); ++node) {
      const Index children = std::ssize(tree->children(node));
      if (children == 0) ++report.leaves;
      report.max_children = std::max(report.max_children, children);
      const auto& [word, label] = (*tree)[node];
      if (!word.empty()) words.add(word);
      if (!label.empty()) labels.add(label);
    }
  }
  report.skipped = source.skipped();
  report.distinct_words = words.size();
  report.distinct_labels = labels.size();
  print_report(report, options.json);
}

}  // namespace tree_lstm
