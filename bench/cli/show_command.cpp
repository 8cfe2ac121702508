#include "cli/load_system.hpp"
#include "cli/reader_options.hpp"
#include "report/run_report.hpp"

namespace busgauge {
namespace {

ExitStatus show_measurements(const Arguments& arguments) {
  std::optional<System> system;
  if (const auto name = arguments.one("--system")) system = load_hardware(*name);
  const std::vector<Run> runs = read_all(expand_folders(arguments.many("FILE")), reader_options(arguments));
  arguments.print(run_report(runs, system ? &*system : nullptr));
  return exit_status_of(runs);
}

Command describe_show() {
  return {
      "show", "Show measurements, graded; several files side by side",
      with_reader_options({
          {"FILE", "", "Result files, nccl-tests logs or JSON, CSV, or folders of them", Arity::many, true},
          {"--system", "SYSTEM", "Grade against this hardware instead of what the files record"},
      }),
      show_measurements};
}

const CommandEntry show_entry(5, describe_show);

}  // namespace
}  // namespace busgauge
