#include "analysis/regression/usable_runs.hpp"
#include "cli/inputs.hpp"
#include "report/reports.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::cli {
namespace {

ExitStatus run_history(const Arguments& arguments) {
  const double threshold = read_threshold(arguments);
  report::HostAliases aliases = arguments.host_aliases();
  DistinctRuns read = read_distinct_runs(arguments.many("FOLDER"), arguments, aliases);
  analysis::sort_oldest_first(read.runs);  // by their real names
  aliases.hide(read.runs);
  aliases.hide(read.unreadable);
  if (read.runs.empty())
    throw InputError("no run is usable: {}", report::wording_of(read.unreadable.front()).message);
  const analysis::History history = analysis::trace_history(read.runs, threshold, read.unreadable);
  arguments.print(report::history_report(history));
  return has_fault(history.findings) ? ExitStatus::fault : ExitStatus::fine;
}

Command describe_history() {
  return {"history", "Find when the runs in a folder became slower or faster",
          with_reader_options(
              {{"FOLDER", "", "Result files, nccl-tests logs or CSVs, one run each", Arity::many, true},
               threshold_option()}),
          run_history};
}

const CommandEntry history_entry(9, describe_history);

}  // namespace
}  // namespace busgauge::cli
