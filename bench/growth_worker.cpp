#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

#include "bench/growth_axes.h"
#include "bench/worker.h"

namespace bench {
namespace {

const GrowthAxis& find_axis(const std::string& name) {
  const auto found = std::ranges::find(growth_axes(), name, &GrowthAxis::name);
  if (found == growth_axes().end()) throw std::invalid_argument("there is no axis '" + name + "'");
  return *found;
}

/// Each pass has a new executor, and so pays for all its memory.
nlohmann::json time_axis(const GrowthAxis& axis, Ending ending, copse::Index size) {
  const auto start = std::chrono::steady_clock::now();
  copse::Executor executor({.threads = 1});
  axis.run(executor, ending, size);
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  return {{"size", size}, {"seconds", {{"wall", wall.count()}}}};
}

int run(int argc, char** argv) {
  const std::map<std::string, Ending> endings{
      {"evaluate", Ending::evaluate}, {"infer", Ending::infer}, {"backward", Ending::backward}};
  std::string axis;
  Ending ending = Ending::evaluate;
  copse::Index scale = 1;
  CLI::App app{"Times a program that can be grown along one axis, one pass per line of input."};
  app.add_flag_callback(
      "--list",
      [] {
        for (const GrowthAxis& each : growth_axes()) std::cout << each.name << '\n';
        throw CLI::Success();
      },
      "Print the axes");
  app.add_option("--axis", axis, "What grows")->required();
  app.add_option("--mode", ending, "What ends a round")
      ->transform(CLI::CheckedTransformer(endings));
  app.add_option("--scale", scale, "A multiple of the axis's own size")->check(CLI::PositiveNumber);
  return serve_passes(app, argc, argv, [&]() -> Pass {
    return [&, &found = find_axis(axis)] { return time_axis(found, ending, scale * found.size); };
  });
}

}  // namespace
}  // namespace bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::run(argc, argv); }
