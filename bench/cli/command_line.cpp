#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "cli/command.hpp"

namespace busgauge {
namespace {

void declare_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.summary);
  parser->allow_extras();  // refused later, with the nearest match
  for (const Option& option : command.options) {
    if (option.arity == Arity::flag) {
      parser->add_flag(option.name)->description(option.help)->disable_flag_override();
      continue;
    }
    CLI::Option* declared =
        parser->add_option(option.name)->description(option.help)->type_name(option.value);
    if (option.arity == Arity::many) declared->expected(1, -1)->allow_extra_args()->take_all();
  }
}

void refuse_extras(const CLI::App& parser, const std::vector<std::string_view>& known,
                   std::string_view what) {
  for (const std::string& extra : parser.remaining()) {
    if (extra == "--") continue;
    if (what == "option" && !extra.starts_with('-')) throw InputError("unexpected argument '{}'", extra);
    throw InputError("unknown {} '{}'; did you mean '{}'?", what, extra,
                     nearest_name(extra.substr(0, extra.find('=')), known));
  }
}

Arguments collect_arguments(const CLI::App& parser, const Command& command) {
  std::vector<std::string_view> known;
  for (const Option& option : command.options) known.emplace_back(option.name);
  refuse_extras(parser, known, "option");

  Arguments::Values values;
  for (const Option& option : command.options) {
    const CLI::Option* given = parser.get_option(option.name);
    if (given->count() > 0) {
      values[option.name] = given->results();
    } else if (option.required) {
      throw InputError("{} needs {}; see 'busgauge {} --help'", command.name, option.name, command.name);
    }
  }
  return {command.name, std::move(values)};
}

}  // namespace

ExitStatus run_command_line(int argc, char** argv) {
  CLI::App app("Measures GPU collectives on each tier of a cluster and prices a training step.", "busgauge");
  app.set_version_flag("--version", "busgauge " BUSGAUGE_VERSION);
  app.require_subcommand(0, 1)->allow_extras();
  const std::vector<Command> commands = all_commands();
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    declare_command(app, command);
    names.emplace_back(command.name);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return ExitStatus::fine;
  } catch (const CLI::ParseError& error) {
    throw InputError("{}", error.what());
  }
  refuse_extras(app, names, "command");

  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    const Arguments arguments = collect_arguments(*app.get_subcommand(command.name), command);
    arguments.render_options();  // a misspelt format must not surface only after a long measurement
    return command.action(arguments);
  }
  throw InputError("a command is needed\n\n{}", app.help());
}

}  // namespace busgauge
