#include <sstream>

#include "python/bindings/module.h"

namespace copse::python {
namespace {

/// A member that holds a user's name, or a part of one.
template <class Struct>
auto text_of(std::string Struct::*member) {
  return [member](const Struct& self) { return to_text(self.*member); };
}

void bind_parts(nb::module_& module) {
  nb::class_<PartProfile>(module, "PartProfile", "One op as it was written, or one scope.")
      .def_prop_ro("name", text_of(&PartProfile::name))
      .def_ro("nodes", &PartProfile::nodes)
      .def_ro("buckets", &PartProfile::buckets)
      .def_ro("alone_unmatched", &PartProfile::alone_unmatched)
      .def_ro("alone_out_of_step", &PartProfile::alone_out_of_step)
      .def_ro("flops", &PartProfile::flops)
      .def_ro("seconds", &PartProfile::seconds);
  nb::class_<PassProfile>(module, "PassProfile",
                          "The figures of the forward passes, the backward passes, or both.")
      .def_ro("kernels", &PassProfile::kernels)
      .def_ro("rows", &PassProfile::rows)
      .def_ro("rows_histogram", &PassProfile::rows_histogram)
      .def_ro("matmul_kernels", &PassProfile::matmul_kernels)
      .def_ro("matmul_lower_bound", &PassProfile::matmul_lower_bound)
      .def_ro("flops", &PassProfile::flops)
      .def_ro("gathers", &PassProfile::gathers)
      .def_ro("bytes_gathered", &PassProfile::bytes_gathered)
      .def_ro("bytes_copied", &PassProfile::bytes_copied)
      .def_ro("peak_bytes", &PassProfile::peak_bytes)
      .def_ro("kernel_seconds", &PassProfile::kernel_seconds)
      .def_ro("critical_path_seconds", &PassProfile::critical_path_seconds)
      .def_ro("utilisation", &PassProfile::utilisation)
      .def_ro("ops", &PassProfile::ops)
      .def_ro("scopes", &PassProfile::scopes);
  nb::class_<TimeShares>(module, "TimeShares", "Where the whole time went. The shares add up to 1.")
      .def_ro("necessary", &TimeShares::necessary)
      .def_ro("recording", &TimeShares::recording)
      .def_ro("planning", &TimeShares::planning)
      .def_ro("small_steps", &TimeShares::small_steps)
      .def_ro("idle_threads", &TimeShares::idle_threads)
      .def_ro("data_movement", &TimeShares::data_movement)
      .def_ro("needless", &TimeShares::needless)
      .def_ro("updates", &TimeShares::updates)
      .def_ro("unexplained", &TimeShares::unexplained);
  nb::enum_<TimeBound>(module, "TimeBound", "What takes the most time.")
      .value("arithmetic", TimeBound::arithmetic)
      .value("memory", TimeBound::memory)
      .value("front_end", TimeBound::front_end)
      .value("parallelism", TimeBound::parallelism);

  nb::class_<Finding> finding(module, "Finding",
                              "A reason why a run took longer than its necessary work.");
  nb::enum_<Finding::Cause>(finding, "Cause", "The kind of a finding.")
      .value("shapes", Finding::Cause::shapes)
      .value("weights", Finding::Cause::weights)
      .value("reads", Finding::Cause::reads)
      .value("window", Finding::Cause::window)
      .value("policy", Finding::Cause::policy)
      .value("serial", Finding::Cause::serial)
      .value("overhead", Finding::Cause::overhead)
      .value("cells", Finding::Cause::cells)
      .value("table", Finding::Cause::table)
      .value("recomputed", Finding::Cause::recomputed)
      .value("kept", Finding::Cause::kept)
      .value("repeats", Finding::Cause::repeats);
  finding.def_ro("cause", &Finding::cause)
      .def_ro("cost", &Finding::cost)
      .def_ro("suggestion", &Finding::suggestion)
      .def_ro("speedup", &Finding::speedup)
      .def_prop_ro("place", text_of(&Finding::place))
      .def_prop_ro("explanation", text_of(&Finding::explanation));
}

nb::str report_of(const Profile& profile) {
  std::ostringstream text;
  text << profile;
  return to_text(text.str());
}

}  // namespace

void bind_profile(nb::module_& module) {
  bind_parts(module);
  using P = const Profile&;
  nb::class_<Profile, PassProfile> profile(
      module, "Profile",
      "How much of a run's time was necessary, and what to change. It prints as a report, and a "
      "notebook shows it as a page.");
  nb::class_<Profile::Seconds>(profile, "Seconds", "The time by the clock.")
      .def_ro("record", &Profile::Seconds::record)
      .def_ro("plan", &Profile::Seconds::plan)
      .def_ro("execute", &Profile::Seconds::execute)
      .def("total", &Profile::Seconds::total, "The sum of the three.");
  profile.def_ro("efficiency", &Profile::efficiency)
      .def_ro("shares", &Profile::shares)
      .def_ro("bound", &Profile::bound)
      .def_ro("findings", &Profile::findings)
      .def_ro("evaluations", &Profile::evaluations)
      .def_ro("recorded_ops", &Profile::recorded_ops)
      .def_ro("repeated_ops", &Profile::repeated_ops)
      .def_ro("recomputed_ops", &Profile::recomputed_ops)
      .def_ro("launches", &Profile::launches)
      .def_ro("uploads", &Profile::uploads)
      .def_ro("host_kernels", &Profile::host_kernels)
      .def_ro("product_kernel", &Profile::product_kernel)
      .def_ro("share_of_peak", &Profile::share_of_peak)
      .def_ro("parallelism", &Profile::parallelism)
      .def_ro("threads_used", &Profile::threads_used)
      .def_ro("seconds", &Profile::seconds)
      .def_ro("estimated_seconds", &Profile::estimated_seconds)
      .def_ro("forward", &Profile::forward)
      .def_ro("backward", &Profile::backward)
      .def("__repr__", report_of)
      .def("_repr_html_", [](P self) {
        // A frame keeps the page's styles and script apart from the notebook's.
        return nb::
            str(R"(<iframe sandbox="allow-scripts" srcdoc="{}" style="width: 100%; height: 640px; border: 0"></iframe>)")
                .format(nb::module_::import_("html").attr("escape")(to_html(self)));
      });

  module.def(
      "to_json", [](P given) { return to_json(given); }, "profile"_a,
      "A profile as one JSON object.");
  module.def("profile_from_json", profile_from_json, "json"_a, "Reads what `to_json` wrote.");
  module.def(
      "compare_profiles",
      [](P before, P after) { return to_text(compare_profiles(before, after)); }, "before"_a,
      "after"_a, "What a change did, as a report.");
  module.def(
      "to_html",
      [](P given, const std::string& title, const std::optional<Profile>& before) {
        return to_html(given, {.title = title, .before = before});
      },
      "profile"_a, nb::kw_only(), "title"_a = ReportOptions().title, "before"_a = nb::none(),
      "A page that needs no other file. With `before`, it compares the two.");
  module.def("to_chrome_trace", to_chrome_trace, "profile"_a,
             "A timeline for Perfetto. It needs Profiling.trace.");
  module.def("to_dot", to_dot, "profile"_a,
             "The graph before and after batching, for Graphviz. It needs Profiling.trace.");
}

}  // namespace copse::python
