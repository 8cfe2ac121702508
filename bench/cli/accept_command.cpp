#include <filesystem>

#include "cli/inputs.hpp"
#include "formats/acceptance_file.hpp"
#include "report/document.hpp"

namespace busgauge::cli {
namespace {

ExitStatus run_accept(const Arguments& arguments) {
  const std::vector<std::string> named = arguments.many("FILE");
  const std::string& file = named.front();
  if (std::error_code unreadable; !std::filesystem::is_regular_file(file, unreadable))
    throw InputError("{} is not a file; name the run whose speed later runs should be held to", file);
  report::HostAliases aliases = arguments.host_aliases();
  const std::vector<Run> runs = read_runs(named, aliases, reader_options(arguments));
  if (runs.empty()) throw InputError("{} is the mark of an accepted run; name the run itself", file);
  const Run& run = runs.front();
  if (run.has_wrong_data()) throw InputError("{} has wrong data, so it cannot be accepted", run.label);
  if (!run.complete) throw InputError("{} did not finish, so it cannot be accepted", run.label);

  const std::string mark =
      aliases.hidden(formats::write_acceptance(file, run, arguments.one("--reason").value_or("")).string());
  const auto document = [&] {
    report::Document page{.title = "busgauge accept"};
    page.add(
        report::Paragraph{fmt::format("Later runs are now held to the speed of {}, and earlier ones no "
                                      "longer count. To undo this, delete {}.",
                                      run.label, mark)});
    return page;
  };
  arguments.print({.document = document, .json = [&] { return Json{{"run", run.label}, {"mark", mark}}; }});
  return ExitStatus::fine;
}

Command describe_accept() {
  return {"accept", "Make a run the new baseline, so that compare and history stop failing for it",
          with_reader_options({{"FILE", "", "The run, in the folder of baselines", Arity::one, true},
                               {"--reason", "TEXT", "Why it is accepted; this is kept in FILE.accepted"}}),
          run_accept};
}

const CommandEntry accept_entry(10, describe_accept);

}  // namespace
}  // namespace busgauge::cli
