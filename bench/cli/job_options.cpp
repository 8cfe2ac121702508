#include "cli/job_options.hpp"

#include <fmt/ranges.h>

#include <map>

#include "cli/job_flags.hpp"
#include "formats/training/trainer_config.hpp"

namespace busgauge {
namespace {

constexpr std::string_view from_flag = "flag";

std::string option_name(const JobFlag& flag) { return fmt::format("--{}", flag.name); }

// Files first, then flags.
std::map<std::string, Setting, std::less<>> given_settings(const Arguments& arguments) {
  std::map<std::string, Setting, std::less<>> given;
  for (Setting& setting : read_trainer_configs(arguments.many("--config"))) {
    const std::string name = setting.name;
    given[name] = std::move(setting);
  }
  for (const JobFlag& flag : job_flags()) {
    const std::string option = option_name(flag);
    if (!arguments.has(option)) continue;
    const std::string value =
        flag.value.empty() ? "on" : fmt::format("{}", fmt::join(arguments.many(option), ","));
    given[std::string(flag.name)] = {std::string(flag.name), value, std::string(from_flag)};
  }
  if (!given.contains("reduce-dtype") && given.contains("param-dtype")) {
    given["reduce-dtype"] = {"reduce-dtype", given["param-dtype"].value, "as param-dtype"};
  }
  // These two say the same thing. A flag wins, and otherwise the accumulation.
  const auto is_flag = [&](std::string_view name) { return given.find(name)->second.origin == from_flag; };
  if (given.contains("grad-accum") && given.contains("global-batch")) {
    if (is_flag("grad-accum") && is_flag("global-batch")) {
      throw InputError("give --grad-accum or --global-batch, not both");
    }
    given.erase(is_flag("global-batch") ? "grad-accum" : "global-batch");
  }
  return given;
}

}  // namespace

std::vector<Option> job_options() {
  std::vector<Option> options;
  for (const JobFlag& flag : job_flags()) {
    const Arity arity = flag.value.empty() ? Arity::flag : (flag.value == "LIST" ? Arity::many : Arity::one);
    const bool shows_default = !flag.value.empty() && !flag.otherwise.empty();
    options.push_back(
        {option_name(flag), std::string(flag.value),
         shows_default ? fmt::format("{} (default: {})", flag.help, flag.otherwise) : std::string(flag.help),
         arity});
  }
  options.push_back(
      {"--config", "FILE", "An axolotl, accelerate or DeepSpeed file; repeatable; flags win", Arity::many});
  return options;
}

bool has_job(const Arguments& arguments) { return arguments.has("--model") || arguments.has("--config"); }

JobRequest read_job_request(const Arguments& arguments) {
  const auto given = given_settings(arguments);
  if (!given.contains("model")) {
    throw InputError("the job needs --model: a catalog name, a config.json or a size such as 7B");
  }
  JobRequest request;
  for (const JobFlag& flag : job_flags()) {
    const auto found = given.find(flag.name);
    const bool applies = flag.applies == nullptr || flag.applies(request);
    if (found == given.end()) {
      if (flag.otherwise.empty() || !applies) continue;
      flag.apply(request, {flag.otherwise, option_name(flag)});
      request.settings.push_back({std::string(flag.name), std::string(flag.otherwise), "default"});
      continue;
    }
    Setting& setting = request.settings.emplace_back(found->second);
    flag.apply(request, {setting.value, setting.origin == from_flag ? option_name(flag) : setting.origin});
    if (!applies) setting.origin += " (no effect on this job)";
  }
  return request;
}

}  // namespace busgauge
