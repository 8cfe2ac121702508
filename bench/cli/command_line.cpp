#include "cli/command.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "core/names.hpp"
#include "core/text.hpp"

namespace busgauge::cli {
namespace {

// A word processor turns "--" into a dash. "-" is standard input, and "-1" a value.
bool is_typed_as_option(std::string_view word) {
  return (word.size() > 1 && word[0] == '-' && !is_ascii_digit(word[1])) || word.starts_with("\u2013") ||
         word.starts_with("\u2014");
}

std::string_view without_dashes(std::string_view option) {
  return {std::ranges::find_if(option, is_ascii_alphanumeric), option.end()};
}

std::string advice_for_command(const std::string& word, std::span<const Command> commands) {
  std::error_code no_file;
  if (word.ends_with("_perf"))
    return "nccl-tests' programs are files of their own, in libexec/busgauge/nccl-tests";
  if (find_name(without_dashes(word), name_list("v", "version"))) return "did you mean '--version'?";
  if (std::filesystem::is_regular_file(word, no_file)) return fmt::format("did you mean 'show {}'?", word);
  std::vector<std::string_view> names;
  for (const Command& command : commands) names.emplace_back(command.name);
  if (const auto meant = close_name(without_dashes(word), names))
    return fmt::format("did you mean '{}'?", *meant);
  return is_typed_as_option(word) ? "options go after the command" : "see 'busgauge --help'";
}

std::string advice_for_option(std::string_view typed, const Command& command) {
  typed = without_dashes(typed);
  if (find_name(typed, enum_names<report::Format>)) return fmt::format("did you mean '--format {}'?", typed);
  std::vector<std::string_view> names{"help"};
  for (const Option& option : command.options) {
    if (is_typed_as_option(option.name)) names.push_back(without_dashes(option.name));
  }
  const auto meant = close_name(typed, names);
  return meant ? fmt::format("did you mean '--{}'?", *meant)
               : fmt::format("see 'busgauge {} --help'", command.name);
}

const Command& command_named(const std::string& word, std::span<const Command> commands) {
  const auto command = std::ranges::find(commands, word, &Command::name);
  if (command == commands.end())
    throw InputError("unknown command '{}'; {}", word, advice_for_command(word, commands));
  return *command;
}

// An unknown option, one without its value, or one that is given twice and takes a single value.
void refuse_mistaken_options(const Command& command, std::span<const std::string> words) {
  std::set<std::string> given;
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    if (!is_typed_as_option(*word)) continue;
    const std::string name = word->substr(0, word->find('='));
    const auto option = std::ranges::find(command.options, name, &Option::name);
    if (option == command.options.end())
      throw InputError("unknown option '{}'; {}", name, advice_for_option(name, command));
    const bool joined = name.size() < word->size();
    if (option->arity == Arity::flag) {
      if (joined && !word->ends_with("=true")) throw InputError("{} takes no value", name);
      continue;
    }
    if (joined ? word->size() == name.size() + 1 : ++word == words.end() || word->starts_with("--"))
      throw InputError("{} needs a value\n  {} {}  {}", name, name, option->value, option->help);
    if (option->arity == Arity::one && !given.insert(name).second)
      throw InputError("{} is given twice\n  {} {}  {}", name, name, option->value, option->help);
  }
}

// "busgauge compare FILE --baseline FILE... [OPTIONS]".
std::string usage_of(const Command& command) {
  std::string usage = "busgauge " + command.name;
  for (const Option& option : command.options) {
    if (!option.required && is_typed_as_option(option.name)) continue;
    const std::string shown = fmt::format("{}{}{}{}", option.name, option.value.empty() ? "" : " ",
                                          option.value, option.arity == Arity::many ? "..." : "");
    usage += option.required ? " " + shown : " [" + shown + "]";
  }
  return usage + " [OPTIONS]";
}

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

// Only the help marks what is required. The library would otherwise take the last of several baselines for
// the run that was left out, and judge that.
void declare_command(CLI::App& app, const Command& command, bool for_help) {
  CLI::App* parser = app.add_subcommand(command.name, command.summary);
  if (for_help) parser->footer(help_footer(command.name));
  parser->allow_extras();  // refused later, with the usage
  for (const Option& option : command.options) {
    if (option.arity == Arity::flag) {
      parser->add_flag(option.name)->description(option.help)->group(option.group);
      continue;
    }
    CLI::Option* declared = parser->add_option(option.name)
                                ->description(option.help)
                                ->type_name(option.value)
                                ->group(option.group);
    declared->required(option.required && for_help);
    if (option.arity == Arity::many) declared->expected(1, -1)->allow_extra_args()->take_all();
  }
}

void refuse_extras(const CLI::App& app, const Command& command) {
  for (const std::string& extra : app.remaining(true)) {
    if (extra != "--") throw InputError("unexpected argument '{}'; usage: {}", extra, usage_of(command));
  }
}

Arguments collect_arguments(const CLI::App& parser, const Command& command) {
  Arguments::Values values;
  for (const Option& option : command.options) {
    const CLI::Option* given = parser.get_option(option.name);
    if (given->count() > 0) {
      values[option.name] = given->results();
    } else if (option.required) {
      throw InputError("{} needs {}; usage: {}", command.name, option.name, usage_of(command));
    }
  }
  return {command.name, std::move(values)};
}

// False if the words ask for the help or the version, which is then printed.
bool parse_command_words(CLI::App& app, const std::vector<std::string>& words) {
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
    return true;
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return false;
  } catch (const CLI::ParseError& error) {
    throw InputError("{}", error.what());
  }
}

}  // namespace

ExitStatus run_command_line(int argc, char** argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const bool for_help = std::ranges::any_of(words, asks_for_help);

  CLI::App app("Measures GPU collectives on each tier of a cluster and prices a training step.", "busgauge");
  app.set_version_flag("--version", "busgauge " BUSGAUGE_VERSION);
  app.require_subcommand(0, 1)->allow_extras();
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) {
    // Declaring every command's options would be a third of the work of a quick command.
    if (std::ranges::count(words, command.name) > 0) {
      declare_command(app, command, for_help);
    } else {
      app.add_subcommand(command.name, command.summary);
    }
  }
  if (words.empty()) throw InputError("a command is needed\n\n{}", app.help());
  if ((asks_for_help(words[0]) || words[0] == "--version") && !parse_command_words(app, words))
    return ExitStatus::fine;

  const Command& command = command_named(words[0], commands);
  if (for_help) {
    words = {command.name, "--help"};
  } else {
    refuse_mistaken_options(command, words);
  }
  if (!parse_command_words(app, words)) return ExitStatus::fine;
  refuse_extras(app, command);
  const Arguments arguments = collect_arguments(*app.get_subcommand(command.name), command);
  arguments.render_options();  // a misspelt format must not surface only after a long measurement
  return command.action(arguments);
}

}  // namespace busgauge::cli
