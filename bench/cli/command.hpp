#pragma once

// Commands are described as data, so that only one file pays for the command-line library.

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "report/hide_hosts.hpp"
#include "report/report.hpp"

namespace busgauge::cli {

enum class Arity { flag, one, many };

struct Option {
  std::string name;   // "--sizes", or "FILE" for a positional argument
  std::string value;  // shown in the help: "LIST"; empty for a flag
  std::string help;
  Arity arity = Arity::one;
  bool required = false;
  std::string group = "Options";  // its heading in the help; empty: it is not listed
};

// The same options, listed under this heading in the help unless they have one of their own.
std::vector<Option> under_heading(const std::string& heading, std::vector<Option> options);

// What the user typed, by Option::name.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;
  Arguments(std::string command, Values values) : command_(std::move(command)), values_(std::move(values)) {}

  bool has(std::string_view name) const { return values_.contains(name); }
  std::optional<std::string> one(std::string_view name) const;
  std::vector<std::string> many(std::string_view name) const;
  void set(const std::string& name, const std::string& value) { values_[name] = {value}; }

  // Writes the report to standard output, as --format asks. `status` is what the command will exit with.
  void print(const report::Report& report, ExitStatus status = ExitStatus::fine) const;
  report::RenderOptions render_options() const;
  // New ones, as --hide-hosts asks. A command passes its data through them before it makes its report.
  report::HostAliases host_aliases() const { return report::HostAliases(has("--hide-hosts")); }

 private:
  std::string command_;
  Values values_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;  // --format and --hide-hosts are added to every command
  std::function<ExitStatus(const Arguments&)> action;
};

// A command's file defines one of these at namespace scope. `position` orders the help.
struct CommandEntry {
  CommandEntry(int position, Command (*describe)());
};

std::vector<Command> all_commands();

// The end of a command's help: its examples and exit statuses.
std::string help_footer(std::string_view command);

// Throws RunError if anything that was printed is lost, as on a full disk.
inline void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw RunError("cannot write to standard output: {}", std::strerror(errno));
}

// Lines for standard error, as safe for a terminal as a report's. That they cannot be written is no error.
void print_message(std::string_view text);

// Parses busgauge's own command line and runs the command that it names.
ExitStatus run_command_line(int argc, char** argv);

}  // namespace busgauge::cli
