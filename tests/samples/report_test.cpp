// The profiler's files, as their readers take them.

#include <set>
#include <sstream>

#include <copse/copse.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

const std::string markup = R"(</script><b/id="x">&amp;\n")";

/// Runs a program of the system, or reports the test as skipped if it is not there.
std::optional<Outcome> run_tool(const std::string& command,
                                const std::filesystem::path& directory) {
  Outcome outcome = Process("/usr/bin/env", command, directory).finish();
  if (outcome.status != 127) return outcome;
  std::cout << "SKIPPED: cannot run " << command.substr(0, command.find(' ')) << '\n';
  return std::nullopt;
}

std::optional<Outcome> browse(const std::filesystem::path& page) {
  return run_tool(
      "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --enable-logging=stderr "
      "--dump-dom 'file://" +
          page.string() + "'",
      page.parent_path());
}

/// The markup of a page once its script has run, less that script and its data.
std::optional<std::string> render(const std::filesystem::path& page) {
  const std::optional<Outcome> outcome = browse(page);
  if (!outcome) return std::nullopt;
  REQUIRE_MESSAGE(outcome->status == 0, outcome->err);
  CHECK_MESSAGE(!contains(outcome->err, "CONSOLE"), outcome->err);
  return outcome->out.substr(outcome->out.rfind("</script>"));
}

std::string grouped(Index number) {
  std::string text = std::to_string(number);
  for (Index place = std::ssize(text) - 3; place > 0; place -= 3) text.insert(place, ",");
  return text;
}

/// Of a model that puts `markup` and a stray byte in every place that a user can name.
Profile profile_with_odd_names(int graphs = 1) {
  Executor executor({.profiling = Profiling::trace});
  std::vector<Parameter> weights;
  for (int i = 0; i < 8; ++i) weights.emplace_back(markup + "\xFF\x1B", Tensor({8, 8}));
  for (int i = 0; i < graphs; ++i) {
    Graph graph(executor);
    const Scope scope(graph, markup + std::string(300, 'x') + std::to_string(i));
    std::vector<Expr> results;
    for (const Parameter& weight : weights) {
      const Expr x = graph.zeros({8});
      annotate(x, "<b id=\"x\">\xFF");
      results.push_back(linear(linear(x, weight), weight));
    }
    graph.infer(results);
  }
  return executor.profile();
}

TEST_CASE_FIXTURE(Project, "the report renders without errors, and shows the JSON's figures") {
  const Json report =
      json("profile --data train.txt --repeat 1 --mode train --compare --html report.html" + tiny);
  CHECK(report["comparison"].size() == 4 * 3);
  const std::optional<std::string> page = render(path("report.html"));
  if (!page) return;
  const Json& traced = report["traced"];
  for (const std::string& figure :
       {"<b>" + grouped(traced["kernels"]) + "</b>",
        "kernels for " + grouped(traced["recorded_ops"]) + " recorded",
        "<b>" + grouped(traced["matmul_kernels"]) + "</b>",
        "lower bound of " + grouped(traced["matmul_lower_bound"]),
        "<b>" + std::to_string(std::lround(100 * traced["efficiency"].get<double>())) + "%</b>",
        "<td>steps</td><td>" + grouped(traced["forward"]["kernels"]) + "</td><td>" +
            grouped(traced["backward"]["kernels"]),
        traced["findings"].at(0)["suggestion"].get<std::string>()}) {
    CHECK_MESSAGE(contains(*page, figure), figure);
  }
  for (const char* part : {"id=\"time\"", "id=\"timeline\"", "id=\"depths\"", "id=\"trees\"",
                           "id=\"sweep\"", "<circle", ">w1<", "<td>classifier</td>"}) {
    CHECK_MESSAGE(contains(*page, part), part);
  }
  CHECK(!contains(*page, "NaN"));
}

TEST_CASE_FIXTURE(Project,
                  "a profile is compared with one that was saved, in text and on the page") {
  const std::string command = "profile --data train.txt --repeat 1" + tiny;
  write("before.json", run(command + " --policy none --json").out);
  CHECK(contains(run(command + " --before before.json --html report.html").out,
                 "gone        Policy::none"));
  fails(command + " --before train.txt", "train.txt: it is not the output of 'profile --json'");
  fails(command + " --before absent.json", "absent.json: cannot read it");
  const std::optional<std::string> page = render(path("report.html"));
  if (!page) return;
  const Index steps = Json::parse(read("before.json"))["traced"]["kernels"];
  CHECK(contains(*page, "<td>steps</td><td>" + grouped(steps)));
  CHECK(contains(*page, "<b>Gone. </b>Policy::none"));
  CHECK(!contains(*page, "NaN"));
}

TEST_CASE_FIXTURE(Project, "a page whose script fails is noticed") {
  write("broken.html", "<script>absent()</script>");
  if (const auto outcome = browse(path("broken.html"))) CHECK(contains(outcome->err, "CONSOLE"));
}

TEST_CASE_FIXTURE(Project, "users' names stay text in the page") {
  write("report.html", to_html(profile_with_odd_names(), {markup, {{markup, 1, 1, 1, 1}}}));
  const std::optional<std::string> page = render(path("report.html"));
  if (!page) return;
  CHECK(contains(*page, "<h1>&lt;/script&gt;&lt;b/id=\"x\"&gt;&amp;amp;\\n\"</h1>"));
  CHECK(contains(*page, "&lt;b id=\"x\"&gt;"));
  CHECK(!contains(*page, "<b id"));
}

TEST_CASE_FIXTURE(Project, "the report of an executor that ran and traced nothing renders") {
  write("report.html", to_html(Executor().profile(), {.before = Profile()}));
  if (const auto page = render(path("report.html"))) CHECK(contains(*page, "All the figures"));
}

TEST_CASE_FIXTURE(Project, "users' names stay text in JSON, DOT and a terminal's 100 columns") {
  const Profile profile = profile_with_odd_names();
  CHECK(Json::parse(to_json(profile))["scopes"][0]["name"].get<std::string>().starts_with(markup));
  std::stringstream text;
  text << profile;
  CHECK(contains(text.str(), "A different weight per sample"));
  CHECK(!contains(text.str(), "\x1B"));
  for (std::string line; std::getline(text, line);) CHECK(line.size() <= 100);

  write("graph.dot", to_dot(profile));
  const auto drawn = run_tool("dot -Tsvg graph.dot", path("."));
  if (!drawn) return;
  CHECK(drawn->status == 0);
  CHECK(drawn->err.empty());
  CHECK(contains(drawn->out, "&lt;/script&gt;&lt;b/id=&quot;x&quot;&gt;&amp;amp;\\n&quot;"));
}

TEST_CASE("a large run gives bounded files that say what they left out") {
  const Profile profile = profile_with_odd_names(3000);
  CHECK(profile.scopes.size() <= 1000);
  const std::string trace = to_chrome_trace(profile);
  const Json parsed = Json::parse(trace);
  CHECK(std::ssize(parsed["traceEvents"]) - 1 +
            parsed["otherData"]["events_left_out"].get<Index>() ==
        profile.kernels + 2 * profile.evaluations);
  CHECK(trace.size() < 4'000'000);
  CHECK(to_html(profile).size() < 4'000'000);
  CHECK(to_dot(profile).size() < 100'000);
}

TEST_CASE_FIXTURE(Project, "the trace has a named track per thread, in which no events overlap") {
  const Json report =
      json("profile --data train.txt --repeat 1 --mode train --trace trace.json --dot graph.dot");
  std::map<int, double> track_ends;
  std::set<std::string> kinds;
  const Json trace = Json::parse(read("trace.json"));
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] == "M") {
      CHECK(track_ends.emplace(event["tid"], 0).second);
      continue;
    }
    double& end = track_ends.at(event["tid"]);
    CHECK(event["ts"].get<double>() >= end - 1e-4);
    end = event["ts"].get<double>() + event["dur"].get<double>();
    kinds.insert(event["cat"].get<std::string>());
  }
  CHECK(kinds == std::set<std::string>{"record", "plan", "forward", "backward", "update"});
  CHECK(contains(read("graph.dot"), "Recorded: 80 of"));
  CHECK(contains(read("graph.dot"), "linear inner.weight"));
}

TEST_CASE_FIXTURE(Project,
                  "a report that cannot be written, or would replace the data, is refused") {
  const std::string trees = read("train.txt");
  fails("profile --data train.txt --html absent/report.html" + tiny, "absent/report.html");
  fails("profile --data train.txt --dot ./train.txt" + tiny, "would replace this input", 2);
  CHECK(read("train.txt") == trees);
}

}  // namespace
}  // namespace copse
