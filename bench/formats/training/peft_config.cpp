// peft's settings for LoRA, which each trainer has under names of its own.

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

constexpr std::size_t most_pattern_choices = 4096;
constexpr std::size_t longest_pattern = 2000;

// The alternatives of a regular expression up to its next unmatched ")", with its groups multiplied out:
// "(q|v)_proj" gives q_proj and v_proj. All other syntax stays as text.
std::vector<std::string> pattern_choices(std::string_view& rest, const YamlValue& origin) {
  std::vector<std::string> choices;
  std::vector<std::string> current{""};
  while (!rest.empty() && rest.front() != ')') {
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == '|') {
      append(choices, std::exchange(current, {""}));
    } else if (next == '(') {
      if (rest.starts_with("?:")) rest.remove_prefix(2);
      const std::vector<std::string> group = pattern_choices(rest, origin);
      rest.remove_prefix(std::min<std::size_t>(rest.size(), rest.starts_with(")?") ? 2 : 1));
      if (choices.size() + current.size() * group.size() > most_pattern_choices)
        throw InputError("{}: this pattern has too many choices; list the modules, as in [q_proj, v_proj]",
                         origin.where);
      for (const std::string& start : std::exchange(current, {})) {
        for (const std::string& end : group) current.push_back(start + end);
      }
    } else if (next != '\\' && next != '^' && next != '$') {
      for (std::string& start : current) start += next;
    }
  }
  append(choices, current);
  return choices;
}

bool is_encoder_path(std::string_view path) {
  return std::ranges::any_of(name_list("vision", "visual", "audio", "projector"),
                             [&](std::string_view part) { return contains(path, part); });
}

bool picks_layers(std::string_view path) {
  std::string_view layer = rest_after(path, "layers.");
  if (layer.starts_with("[0-9]")) return false;
  if (layer.starts_with('[')) layer.remove_prefix(1);
  return !layer.empty() && is_ascii_digit(layer.front());
}

// peft takes a lone string as a regular expression over modules' paths. Only the last names are kept, and
// stand for those modules in every layer.
void read_lora_targets(TrainerSettings& settings, const YamlValue& targets) {
  const bool is_pattern = targets.scalar.find_first_of("(|*") != std::string::npos;
  if (targets.scalar.size() > longest_pattern)
    throw InputError("{}: longer than {} characters; list the modules", targets.where, longest_pattern);
  std::string_view pattern = targets.scalar;
  std::vector<std::string> names;
  bool exact = true;
  bool all = false;
  for (const std::string& path : is_pattern ? pattern_choices(pattern, targets) : items_of(&targets)) {
    const std::string name = path.substr(path.find_last_of(".*") + 1);
    const bool encoder = is_encoder_path(path);
    const bool is_name = !name.empty() && name.front() != '_' && std::ranges::all_of(name, [](char c) {
      return is_ascii_alphanumeric(c) || c == '_';
    });
    const bool every_linear = find_name(name, name_list("all", "all-linear")).has_value();
    exact = exact && !encoder && !picks_layers(path) && (is_name || every_linear);
    if (encoder) continue;
    all = all || every_linear || !is_name || (is_pattern && name == "proj");
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  if (names.empty()) refuse_setting(targets);
  const std::string listed = all ? "all-linear" : fmt::format("{}", fmt::join(names, ","));
  if (exact) {
    settings.set("lora-targets", listed, &targets);
  } else {
    settings.approximate("lora-targets", listed, &targets);
  }
}

}  // namespace

void read_trained_modules(TrainerSettings& settings, const Section& file, const YamlValue* modules) {
  bool others = false;
  for (const std::string& name : items_of(modules)) {
    if (contains(name, "embed") || name.ends_with("wte")) {
      settings.set("train-embedding", "on", modules);
    } else if (contains(name, "lm_head")) {
      settings.set("train-head", "on", modules);
    } else {
      others = true;
    }
  }
  if (others) file.not_modelled(modules);
}

void read_adapters(TrainerSettings& settings, const Section& file, const AdapterKeys& keys,
                   const AdapterDefaults& usual) {
  settings.by_default("lora-rank", std::to_string(usual.rank), file);
  settings.copy("lora-rank", keys.rank);
  if (keys.dropout == nullptr && usual.dropout) settings.by_default("lora-dropout", "on", file);
  if (!is_one_of(keys.dropout, {"0"})) settings.set("lora-dropout", "on", keys.dropout);
  settings.set("dora", "on", keys.dora);
  settings.set("lora-experts", "on", keys.target_parameters);
  read_trained_modules(settings, file, keys.saved_modules);
  if (keys.targets != nullptr) {
    read_lora_targets(settings, *keys.targets);
  } else if (!usual.all_linear) {
    settings.by_default("lora-targets", "q_proj,v_proj", file);
  }
}

void set_quantized(TrainerSettings& settings, const YamlValue* origin, std::int64_t bits, bool adapters) {
  if (origin == nullptr) return;
  if (!adapters)
    throw InputError("{}: {}-bit weights cannot be trained, and the file asks for no adapters", origin->where,
                     bits);
  if (bits == 4) {
    settings.set("qlora", "on", origin);
  } else if (bits == 8) {
    settings.set("frozen-dtype", "int8", origin);
  } else {
    settings.approximate("frozen-dtype", bits < 4 ? "nf4" : "int8", origin);
  }
}

}  // namespace busgauge::formats
