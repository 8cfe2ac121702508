#include "cli/predict_profile.hpp"

#include <algorithm>

#include "cli/inputs.hpp"
#include "cli/job_options.hpp"
#include "core/lists.hpp"
#include "formats/training/profiler_trace.hpp"
#include "report/profile_report.hpp"

namespace busgauge::cli {

ExitStatus predict_from_profile(const Arguments& arguments) {
  std::vector<std::string> of_models = mapped(job_options(), &Option::name);
  append(of_models, std::vector<std::string>{"--tokens", "--trace"});
  for (const std::string& flag : of_models) {
    if (flag != "--gpus" && arguments.has(flag))
      throw InputError("{} does not go with --profile, which takes the job as it was recorded", flag);
  }
  std::vector<int> gpus;
  if (const auto list = arguments.one("--gpus")) {
    for (const std::string_view item : split(*list, ',')) gpus.push_back(parse_count(item, "--gpus"));
    if (!arguments.has("--system")) throw InputError("--gpus needs a --system to put them in");
  }
  formats::ReadTraces read = formats::read_profiler_traces(arguments.many("--profile"));
  const model::ProfiledStep step(std::move(read.traces));
  report::HostAliases aliases = arguments.host_aliases();
  const std::vector<model::ClusterModel> clusters =
      arguments.has("--system")
          ? load_systems(arguments.many("--system"), aliases,
                         gpus.empty() ? step.trace().world_size : std::ranges::max(gpus))
          : std::vector<model::ClusterModel>();
  analysis::ProfileRanking ranked = analysis::rank_profile(step, clusters, sorted_distinct(gpus));
  append(ranked.findings, read.unreadable);
  arguments.print(report::profile_report(step, ranked));
  return ExitStatus::fine;
}

}  // namespace busgauge::cli
