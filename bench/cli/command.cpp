#include "cli/command.hpp"

#include <unistd.h>

#include "core/lists.hpp"
#include "core/settings.hpp"
#include "report/render/renderers.hpp"

namespace busgauge::cli {
namespace {

std::multimap<int, Command (*)()>& command_registry() {
  static std::multimap<int, Command (*)()> registry;
  return registry;
}

}  // namespace

std::vector<Option> under_heading(const std::string& heading, std::vector<Option> options) {
  for (Option& option : options) {
    if (option.group == Option().group) option.group = heading;
  }
  return options;
}

std::optional<std::string> Arguments::one(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return found->second.back();
}

std::vector<std::string> Arguments::many(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

report::RenderOptions Arguments::render_options() const {
  return {.format = parse_name<report::Format>(one("--format").value_or("table"), "format"),
          .command = command_,
          .colour = ::isatty(STDOUT_FILENO) == 1 && environment_variable("NO_COLOR").value_or("").empty() &&
                    environment_variable("TERM") != "dumb"};
}

void Arguments::print(const report::Report& report, ExitStatus status) const {
  report::RenderOptions options = render_options();
  options.rejected = status != ExitStatus::fine;
  report::render(report, options,
                 [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); });
  flush_standard_output();
}

CommandEntry::CommandEntry(int position, Command (*describe)()) {
  command_registry().emplace(position, describe);
}

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  for (const auto& [position, describe] : command_registry()) {
    Command& command = commands.emplace_back(describe());
    append(command.options,
           under_heading("Output",
                         {{"--format", "NAME",
                           "table (the default), json, csv, markdown, html, junit, prometheus or hostlist"},
                          {"--hide-hosts", "", "Replace the names of hosts, so that the report can be shared",
                           Arity::flag}}));
  }
  return commands;
}

void print_message(std::string_view text) {
  std::fputs((report::printable(text, report::LineBreaks::kept) + '\n').c_str(), stderr);
}

}  // namespace busgauge::cli
