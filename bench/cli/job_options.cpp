// Decides each value of a job, among the flags, the trainer's files and the defaults, and what is left to
// search.

#include "cli/job_options.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cli/job_flags.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"
#include "formats/training/trainer_config.hpp"
#include "model/training/conventions.hpp"

namespace busgauge::cli {
namespace {

std::string option_name(std::string_view flag) { return fmt::format("--{}", flag); }

std::vector<JobFlag> all_job_flags() {
  std::vector<JobFlag> flags;
  for (const JobFlagGroup& group : job_flag_groups()) append(flags, group.flags);
  return flags;
}

struct FrameworkDefault {
  model::Framework framework;
  std::string_view flag;
  std::string_view value;
};

// Where a framework's default is not the flag's. What has no flag is in model/training/conventions.hpp.
constexpr auto framework_defaults = std::to_array<FrameworkDefault>({
    // bitsandbytes quantizes only nn.Linear, and transformers 5 keeps the experts in plain tensors.
    {model::Framework::transformers, "quantize-experts", "off"},
    {model::Framework::axolotl, "quantize-experts", "off"},
    {model::Framework::trl, "quantize-experts", "off"},
    {model::Framework::llama_factory, "quantize-experts", "off"},
    {model::Framework::trl, "checkpointing", "on"},
    {model::Framework::trl, "kernels", "fused-loss"},
    {model::Framework::llama_factory, "checkpointing", "on"},
    {model::Framework::unsloth, "checkpointing", "on"},
    {model::Framework::unsloth, "kernels", "fused"},
    {model::Framework::unsloth, "offload", "activations"},
    {model::Framework::torchtitan, "reduce-dtype", "fp32"},
    {model::Framework::megatron, "reduce-dtype", "fp32"},
    {model::Framework::megatron, "kernels", "fused"},
});

// A flag, and another that says part of the same thing. A file's value of the second gives way to the first.
constexpr auto overlapping_flags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"global-batch", "grad-accum"},
    {"grad-accum", "global-batch"},
    {"kernels", "logits"},
    {"checkpointing", "recompute"},
    {"qlora", "frozen-dtype"},
    {"param-dtype", "load-dtype"},
});

class GivenSettings {
 public:
  explicit GivenSettings(const Arguments& arguments)
      : arguments_(arguments), files_(formats::read_trainer_configs(arguments.many("--config"))) {
    if (is_flag("grad-accum") && is_flag("global-batch"))
      throw InputError("give --grad-accum or --global-batch, not both");
    for (const auto& [flag, other] : overlapping_flags) {
      if (is_flag(flag)) files_.settings.erase(std::string(other));
    }
    const formats::FileSetting* steps = from_file("grad-accum");
    if (steps != nullptr && from_file("global-batch") != nullptr)
      files_.settings.erase(steps->firmness == formats::Firmness::stated ? "global-batch" : "grad-accum");
  }

  const std::vector<Finding>& findings() const { return files_.findings; }

  bool is_flag(std::string_view name) const { return arguments_.has(option_name(name)); }

  // Null if a flag replaces it.
  const formats::FileSetting* from_file(std::string_view name) const {
    const auto found = files_.settings.find(name);
    return found != files_.settings.end() && !is_flag(name) ? &found->second : nullptr;
  }

  bool has(std::string_view name) const { return is_flag(name) || from_file(name) != nullptr; }

  // Whether somebody chose the value, and did not leave it to the trainer.
  bool is_chosen(std::string_view name) const {
    return is_flag(name) || (has(name) && from_file(name)->firmness != formats::Firmness::by_default);
  }

  std::optional<model::Setting> find(const JobFlag& flag) const {
    if (const formats::FileSetting* stated = from_file(flag.name)) return stated->setting;
    if (!is_flag(flag.name)) return std::nullopt;
    const std::string values = fmt::format("{}", fmt::join(arguments_.many(option_name(flag.name)), ","));
    return model::Setting{std::string(flag.name), flag.value.empty() ? "on" : values, "flag"};
  }

 private:
  const Arguments& arguments_;
  formats::TrainerJob files_;
};

model::Setting default_setting(const JobFlag& flag, const model::Job& job, const GivenSettings& given) {
  const std::string name(flag.name);
  const std::string origin = fmt::format("{}'s default", job.framework);
  const bool follows_weights = name == "reduce-dtype" && given.has("param-dtype");
  for (const FrameworkDefault& preset : framework_defaults) {
    if (preset.framework == job.framework && preset.flag == name &&
        (!follows_weights || job.param_type == DataType::bf16))
      return {name, std::string(preset.value), origin};
  }
  if (name == "kernels" && model::fuses_adapters_by_default(job)) return {name, "fused-layers", origin};
  if (follows_weights) return {name, std::string(name_of(job.param_type)), "as param-dtype"};
  return {name, std::string(flag.otherwise), "default"};
}

// A measured time holds for one micro-batch and one kind of recomputation, so it ends the search.
void choose_what_to_search(model::JobRequest& request, const GivenSettings& given) {
  if (!request.searched || request.common.compute) return;
  const auto open = [&](std::string_view name) { return !given.is_chosen(name); };
  request.searched = {open("tp"),
                      open("cp"),
                      open("ep"),
                      open("pp"),
                      open("virtual-stages"),
                      open("micro-batch"),
                      open("recompute") && open("checkpointing")};
  for (model::Setting& setting : request.settings) {
    if ((setting.name == "micro-batch" && request.searched->micro_batch) ||
        (setting.name == "checkpointing" && request.searched->recompute))
      setting = {setting.name, "best", "searched"};
  }
}

}  // namespace

std::vector<Option> job_options() {
  std::vector<Option> options{{"--config", "FILE",
                               "A file of axolotl, LLaMA-Factory, TRL, torchtune, torchtitan, accelerate or "
                               "DeepSpeed; repeatable; flags win",
                               Arity::many, false, std::string(job_flag_groups().front().heading)}};
  for (const JobFlagGroup& group : job_flag_groups()) {
    for (const JobFlag& flag : group.flags) {
      const Arity arity =
          flag.value.empty() ? Arity::flag : (flag.value == "LIST" ? Arity::many : Arity::one);
      const bool shows_default = !flag.value.empty() && !flag.otherwise.empty();
      options.push_back({option_name(flag.name), std::string(flag.value),
                         shows_default ? fmt::format("{} (default: {})", flag.help, flag.otherwise)
                                       : std::string(flag.help),
                         arity, false, std::string(group.heading)});
    }
  }
  return options;
}

bool has_job(const Arguments& arguments) { return arguments.has("--model") || arguments.has("--config"); }

model::JobRequest read_job_request(const Arguments& arguments, const std::vector<model::ModelShape>& loaded) {
  const GivenSettings given(arguments);
  if (!given.has("model")) {
    throw InputError("the job needs --model: a catalog name, a config.json or a size such as 7B");
  }
  model::JobRequest request{.models = loaded, .findings = given.findings()};
  for (const JobFlag& flag : all_job_flags()) {
    if (flag.name == "model" && !loaded.empty()) continue;
    const bool applies = flag.applies == nullptr || flag.applies(request);
    model::Setting setting = given.find(flag).value_or(default_setting(flag, request.common, given));
    if (!given.has(flag.name) && (setting.value.empty() || !applies)) continue;
    const formats::FileSetting* in_file = given.from_file(flag.name);
    flag.apply(request, {setting.value, in_file != nullptr ? setting.origin : option_name(flag.name),
                         given.is_flag(flag.name)});
    if (in_file != nullptr && in_file->note && applies) request.findings.push_back(*in_file->note);
    setting.applies = applies;
    request.settings.push_back(std::move(setting));
  }
  choose_what_to_search(request, given);
  return request;
}

}  // namespace busgauge::cli
