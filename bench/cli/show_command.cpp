#include "cli/inputs.hpp"
#include "cli/requirements.hpp"
#include "core/lists.hpp"
#include "report/run_report.hpp"

namespace busgauge::cli {
namespace {

ExitStatus show_measurements(const Arguments& arguments) try {
  report::HostAliases aliases = arguments.host_aliases();
  const std::vector<Run> runs = read_runs(arguments.many("FILE"), aliases, reader_options(arguments));
  const auto [report, status] = report::judged_run_report(runs, read_requirements(arguments, aliases));
  arguments.print(report);
  return status;
} catch (const formats::UnfinishedLaunch& launch) {
  throw RunError("{}", launch.what());
}

Command describe_show() {
  std::vector<Option> options{
      {"FILE", "", "Result files, nccl-tests logs or JSON, CSV, or folders of them", Arity::many, true}};
  append(options, requirement_options());
  return {"show", "Judge saved results or nccl-tests logs, and show several side by side",
          with_reader_options(std::move(options)), show_measurements};
}

const CommandEntry show_entry(5, describe_show);

}  // namespace
}  // namespace busgauge::cli
