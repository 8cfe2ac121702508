#include "formats/training/trainer_config.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "formats/training/config_map.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

using TrainerReader = void (*)(TrainerSettings&, const Section&);

// By keys that only one format has. Those that several share come last.
TrainerReader reader_of(const YamlValue& config) {
  const auto has = [&](std::initializer_list<std::string_view> keys) {
    return std::ranges::any_of(keys, [&](std::string_view key) { return config.find(key) != nullptr; });
  };
  const YamlValue* model = config.find("model");
  if (has({"zero_optimization", "train_micro_batch_size_per_gpu", "train_batch_size"}))
    return read_deepspeed_config;
  if (has({"distributed_type", "compute_environment"})) return read_accelerate_config;
  if (has({"base_model"})) return read_axolotl_config;
  if (has({"checkpointer"}) && !has({"parallelism"})) return read_torchtune_config;
  if (model != nullptr && model->kind == YamlValue::Kind::map && model->find("_component_") != nullptr)
    return read_torchtune_config;
  if (has({"parallelism", "training"})) return read_torchtitan_config;
  if (has({"model_class", "train_dataset", "peft_config", "dist_config"}) ||
      (model != nullptr && has({"cutoff_len", "micro_batch_size", "kernel_config", "quant_config"})))
    return read_llama_factory_v1_config;
  if (has({"stage", "finetuning_type", "cutoff_len", "template", "lora_rank", "lora_target", "dataset"}))
    return read_llama_factory_config;
  if (has({"model_name_or_path", "dataset_name", "use_peft", "max_length", "packing"}))
    return read_trl_config;
  if (has({"adapter", "micro_batch_size", "sequence_len", "datasets"})) return read_axolotl_config;
  if (has({"per_device_train_batch_size"})) return read_transformers_config;
  throw InputError(
      "{}: not an axolotl, LLaMA-Factory, TRL, torchtune, torchtitan, accelerate or DeepSpeed file: it names "
      "no model, distributed_type or zero_optimization. A model's config.json goes to --model",
      config.where);
}

YamlValue read_trainer_file(const std::string& path) {
  if (path.ends_with(".py")) {
    throw InputError(
        "{}: Python is not read. torchtitan writes its settings as JSON with --debug.save_config_file "
        "job.json",
        path);
  }
  return read_config_file(path);
}

// A file that a trainer ships has the place of the value that names it.
void place_at(YamlValue& value, const std::string& where) {
  value.where = where;
  for (YamlValue& child : value.children) place_at(child, where);
}

// Python's YAML reads 200_000 as a number.
void join_digit_groups(YamlValue& value) {
  if (value.scalar.find_first_not_of("0123456789_") == std::string::npos) std::erase(value.scalar, '_');
  for (YamlValue& child : value.children) join_digit_groups(child);
}

}  // namespace

Section TrainerSettings::open(const std::string& path, YamlValue root) {
  join_digit_groups(root);
  return Section(files_.emplace_back(TrainerFile{.path = path, .root = std::move(root)}));
}

Section TrainerSettings::open_named(const Section& parent, const YamlValue& name) {
  const std::filesystem::path named = name.text();
  std::vector<std::filesystem::path> places{named};
  std::error_code unreadable;
  // Examples name files from the root of their repository.
  for (auto folder = std::filesystem::absolute(parent.path(), unreadable).lexically_normal();
       folder.has_relative_path();) {
    folder = folder.parent_path();
    places.push_back(std::filesystem::path(parent.path()).is_absolute()
                         ? folder / named
                         : std::filesystem::proximate(folder / named, unreadable));
  }
  for (const std::filesystem::path& place : places) {
    if (std::filesystem::is_regular_file(place, unreadable))
      return open(place.string(), read_config_file(place.string()));
  }
  const std::string shipped_as = (named.parent_path().filename() / named.filename()).string();
  for (const std::string_view table : {"axolotl", "llama_factory", "trl"}) {
    std::optional<YamlValue> shipped = table_entry(table, "files", shipped_as);
    if (!shipped) continue;
    place_at(*shipped, name.where);
    return open(name.text(), std::move(*shipped));
  }
  throw InputError("{}: cannot find {:.200}; pass it with another --config", name.where, name.text());
}

void TrainerSettings::set(std::string_view name, std::string_view value, const YamlValue* origin,
                          Firmness firmness) {
  if (origin == nullptr) return;
  const FileSetting setting{{std::string(name), std::string(value), origin->where}, firmness, std::nullopt};
  const auto [entry, is_new] = job_.settings.emplace(name, setting);
  if (!is_new && entry->second.firmness <= firmness) entry->second = setting;
}

void TrainerSettings::by_default(std::string_view name, std::string_view value, const Section& file) {
  const YamlValue origin{.where = file.path() + ": its trainer's default"};
  set(name, value, &origin, Firmness::by_default);
}

void TrainerSettings::approximate(std::string_view name, std::string_view value, const YamlValue* origin) {
  if (origin == nullptr) return;
  set(name, value, origin);
  note(name, Code::key_priced_as, Severity::note,
       {{"key", ForeignText{origin->where}},
        {"value", ForeignText{origin->scalar.substr(0, 80)}},
        {"flag", name},
        {"as", ForeignText{std::string(value)}}});
}

void TrainerSettings::copy(std::string_view name, const YamlValue* value) {
  if (value != nullptr && !is_one_of(value, {"auto"})) set(name, value->bare_text(), value);
}

void TrainerSettings::copy_switch(std::string_view name, const YamlValue* value) {
  if (value != nullptr && !is_one_of(value, {"auto"})) set(name, value->boolean() ? "on" : "off", value);
}

void TrainerSettings::offload(std::string_view part, const YamlValue* origin) {
  if (origin == nullptr) return;
  offloaded_.insert(part);
  set("offload", fmt::format("{}", fmt::join(offloaded_, ",")), origin);
}

void TrainerSettings::note(std::string_view name, Code code, Severity severity, std::vector<Field> evidence) {
  job_.settings.at(std::string(name)).note =
      Finding{code, severity, Subject::of_setting(fmt::format("--{}", name)), std::move(evidence)};
}

TrainerJob TrainerSettings::finish() {
  for (const TrainerFile& file : files_) {
    for (const auto& [code, keys] :
         {std::pair{Code::keys_not_modelled, &file.not_modelled}, {Code::keys_unknown, &file.unknown}}) {
      if (keys->empty()) continue;
      job_.findings.push_back(
          {code,
           Severity::warning,
           Subject::of_file(file.path),
           {{"keys", mapped(*keys, [](const std::string& key) { return ForeignText{key}; })}}});
    }
  }
  return std::move(job_);
}

TrainerJob read_trainer_configs(const std::vector<std::string>& paths) {
  std::vector<YamlValue> configs = mapped(paths, read_trainer_file);
  const std::vector<TrainerReader> readers = mapped(configs, reader_of);
  TrainerSettings settings(std::ranges::find(readers, &read_deepspeed_config) != readers.end());
  for (std::size_t i = 0; i < paths.size(); ++i)
    readers[i](settings, settings.open(paths[i], std::move(configs[i])));
  return settings.finish();
}

}  // namespace busgauge::formats
