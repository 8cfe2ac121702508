#include <algorithm>
#include <filesystem>

#include "analysis/regression/usable_runs.hpp"
#include "cli/inputs.hpp"
#include "cli/job_options.hpp"
#include "core/lists.hpp"
#include "report/reports.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::cli {
namespace {

// The run, then its baselines, without the run: a wildcard over a folder must not hide a regression in the
// noise that it adds. What else a folder holds is passed over, but a file that is named must be a run.
DistinctRuns read_run_and_baselines(const Arguments& arguments) {
  std::vector<std::string> named = arguments.many("FILE");
  if (std::error_code unreadable; std::filesystem::is_directory(named.front(), unreadable)) {
    throw InputError("{} is a folder; compare judges one run, and 'busgauge history' a folder of them",
                     named.front());
  }
  append(named, arguments.many("--baseline"));
  report::HostAliases aliases = arguments.host_aliases();
  DistinctRuns read = read_distinct_runs(named, arguments, aliases);
  const auto refuse = [&](const Finding& file) {
    throw InputError("{}", aliases.hidden(report::wording_of(file).message));
  };
  for (const Finding& file : read.unreadable) {
    if (std::ranges::count(named, file.subject.name) > 0) refuse(file);
  }
  if (read.runs.size() == 1 && !read.unreadable.empty()) refuse(read.unreadable.front());
  analysis::sort_oldest_first(std::span(read.runs).subspan(1));
  return {{aliases.hidden(std::move(read.runs)), aliases.hidden(std::move(read.unreadable))},
          read.first_named_again};
}

std::optional<model::JobRequest> job_to_price(const Arguments& arguments) {
  if (has_job(arguments)) return read_job_request(arguments);
  for (const Option& option : job_options()) {
    if (arguments.has(option.name))
      throw InputError("{} describes a job, so it needs --model or --config", option.name);
  }
  return std::nullopt;
}

ExitStatus run_compare(const Arguments& arguments) try {
  const double threshold = read_threshold(arguments);
  const std::optional<model::JobRequest> job = job_to_price(arguments);
  const DistinctRuns read = read_run_and_baselines(arguments);
  std::span<const Run> baselines = std::span(read.runs).subspan(1);
  // A folder of nights may hold nothing sound but tonight's.
  if (std::ranges::none_of(baselines, analysis::is_sound) && read.first_named_again) baselines = {};
  const analysis::Comparison comparison =
      analysis::compare_runs(read.runs.front(), baselines, threshold, read.unreadable);
  std::optional<analysis::StepCost> cost;
  if (job && comparison.is_whole()) cost = analysis::step_cost(comparison, *job);
  const ExitStatus status = comparison.exit_status(arguments.has("--strict"));
  arguments.print(report::compare_report(comparison, cost), status);
  return status;
} catch (const analysis::ShapeMismatch& mismatch) {
  throw InputError(
      "{}: {}. If the change is meant, start new baselines by marking the run with 'busgauge accept'",
      mismatch.what(), report::message_of(mismatch.difference));
}

Command describe_compare() {
  std::vector<Option> options = with_reader_options(under_heading(
      "Comparison",
      {{"FILE", "", "The run to judge: a result file, an nccl-tests log or a CSV", Arity::one, true},
       {"--baseline", "FILE", "Earlier runs, or folders of them; five or more are best", Arity::many, true},
       {"--strict", "", "Also exit 1 if noise leaves the verdict 'unclear'", Arity::flag},
       threshold_option()}));
  for (Option option : job_options()) {
    const bool listed = option.name == "--model" || option.name == "--config";
    option.group = listed ? "Cost per training step (with any job flags of `busgauge predict --help`)" : "";
    options.push_back(std::move(option));
  }
  return {"compare", "Judge a run against its baselines; exit 1 on a regression", options, run_compare};
}

const CommandEntry compare_entry(8, describe_compare);

}  // namespace
}  // namespace busgauge::cli
