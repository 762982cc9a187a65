#pragma once

// What the examples of the docs assume. Each is included as "PAGE/HEADING_N.cpp".

#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <sstream>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

#include "tests/support/files.h"

namespace docs {

using copse::Expr;
using copse::Index;

/// Runs an example in an empty folder, and keeps what it prints.
class Example {
 public:
  Example() {
    std::filesystem::current_path(folder_ / "");
    for (Redirection& each : streams_) each.own = each.stream->rdbuf(printed_.rdbuf());
  }
  Example(const Example&) = delete;
  Example& operator=(const Example&) = delete;
  ~Example() {
    restore_streams();
    std::error_code ignored;
    std::filesystem::current_path(home_, ignored);
  }

  /// Call it before any check, since doctest prints to the same streams.
  std::string finish() {
    restore_streams();
    return printed_.str();
  }

 private:
  struct Redirection {
    std::ostream* stream;
    std::streambuf* own = nullptr;
  };

  void restore_streams() {
    for (const Redirection& each : streams_) each.stream->rdbuf(each.own);
  }

  copse::TempDir folder_;
  std::filesystem::path home_ = std::filesystem::current_path();
  std::ostringstream printed_;
  std::array<Redirection, 3> streams_{{{&std::cout}, {&std::cerr}, {&std::clog}}};
};

inline bool has(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

/// Stands for the reader's own model. It learns whether a number is odd.
struct Parity {
  Expr encode(copse::Graph& graph, Index number) const { return embed(graph, number); }
  Expr logits(copse::Graph& graph, Index number) const { return classify(encode(graph, number)); }
  Expr loss(copse::Graph& graph, Index number) const {
    return cross_entropy(logits(graph, number), number % 2);
  }
  float mean_loss(copse::Executor& executor, std::span<const Index> numbers) const {
    copse::Graph graph(executor);
    return mean_loss(graph, numbers).item();
  }
  Expr mean_loss(copse::Graph& graph, std::span<const Index> numbers) const {
    std::vector<Expr> losses;
    for (const Index number : numbers) losses.push_back(loss(graph, number));
    return mean(losses);
  }

  copse::ParameterSet parameters;
  copse::Embedding embed{parameters, "embed", 8, 16, copse::init::normal(1)};
  copse::Linear classify{parameters, "classify", 16, 2};
};

}  // namespace docs
