#include <algorithm>

#include "cli/inputs.hpp"
#include "cli/job_options.hpp"
#include "cli/predict_profile.hpp"
#include "core/lists.hpp"
#include "formats/training/load_model.hpp"
#include "report/predict_report.hpp"

namespace busgauge::cli {
namespace {

ExitStatus run_predict(const Arguments& arguments) {
  if (arguments.has("--profile")) return predict_from_profile(arguments);
  if (!arguments.has("--system")) throw InputError("predict needs --system, or a --profile to report on");
  report::PredictAnswer answer{.request = read_job_request(arguments), .trace = arguments.has("--trace")};
  if (const auto tokens = arguments.one("--tokens"))
    answer.tokens = formats::parse_quantity(*tokens, "--tokens");
  const std::vector<int>& gpus = answer.request.gpus;
  report::HostAliases aliases = arguments.host_aliases();
  answer.clusters = load_systems(arguments.many("--system"), aliases,
                                 gpus.empty() ? std::nullopt : std::optional(std::ranges::max(gpus)));
  aliases.hide(answer.request.findings);
  answer.purchase = analysis::rank_for_purchase(answer.request, answer.clusters);
  aliases.hide(answer.request.settings);
  arguments.print(report::predict_report(answer));
  return ExitStatus::fine;
}

Command describe_predict() {
  std::vector<Option> options{
      {"--system", "SYSTEM", "A catalog name, a system file, or measurements; several are ranked",
       Arity::many},
      {"--profile", "TRACE", "Take the job from PyTorch profiler traces, of one rank or of all",
       Arity::many}};
  append(options, job_options());
  options.push_back({"--tokens", "N", "Also give the length of a run of this many tokens, such as 2B"});
  options.push_back({"--trace", "", "List the step's collectives in issue order", Arity::flag});
  return {"predict", "Price a training step, and rank systems and strategies for it", options, run_predict};
}

const CommandEntry predict_entry(7, describe_predict);

}  // namespace
}  // namespace busgauge::cli
