#include "cli/predict_profile.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "analysis/ranking/profile_ranking.hpp"
#include "cli/inputs.hpp"
#include "cli/job_options.hpp"
#include "core/lists.hpp"
#include "formats/training/load_model.hpp"
#include "formats/training/profiler_trace.hpp"
#include "report/profile_report.hpp"

namespace busgauge::cli {
namespace {

analysis::ProfileRequest read_profile_request(const Arguments& arguments, const analysis::Terms& terms) {
  std::vector<std::string> of_models = mapped(job_options(), &Option::name);
  append(of_models, std::vector<std::string>{"--trace", "--solve", "--scaling"});
  for (const std::string& flag : of_models) {
    if (flag != "--gpus" && arguments.has(flag))
      throw InputError("{} does not go with --profile, which takes the job as it was recorded", flag);
  }
  for (const char* const flag : {"--gpus", "--step-tokens", "--budget", "--hours", "--power-price"}) {
    if (arguments.has(flag) && !arguments.has("--system"))
      throw InputError("{} needs a --system to price the job on", flag);
  }
  analysis::ProfileRequest request{.terms = terms};
  if (const auto list = arguments.one("--gpus")) {
    for (const std::string_view item : split(*list, ','))
      request.gpus.push_back(parse_count(item, "--gpus", analysis::most_job_gpus));
    request.gpus = sorted_distinct(request.gpus);
  }
  if (const auto tokens = arguments.one("--step-tokens"))
    request.step_tokens = formats::parse_quantity(*tokens, "--step-tokens");
  if (terms.tokens && !request.step_tokens)
    throw InputError("--tokens needs --step-tokens, since a trace does not say how many tokens its step had");
  return request;
}

}  // namespace

ExitStatus predict_from_profile(const Arguments& arguments, const analysis::Terms& terms) {
  const analysis::ProfileRequest request = read_profile_request(arguments, terms);
  formats::ReadTraces read = formats::read_profiler_traces(arguments.many("--profile"));
  const model::ProfiledStep step(std::move(read.traces));
  report::HostAliases aliases = arguments.host_aliases();
  report::PredictAnswer answer;
  answer.request.gpus = request.gpus;
  if (arguments.has("--system")) {
    answer.clusters = load_systems(arguments.many("--system"), aliases,
                                   request.gpus.empty() ? step.trace().world_size : request.gpus.back());
  }
  answer.purchase = analysis::rank_profile(step, answer.clusters, request);
  append(answer.purchase.findings, read.unreadable);
  arguments.print(report::profile_report(step, answer));
  return ExitStatus::fine;
}

}  // namespace busgauge::cli
