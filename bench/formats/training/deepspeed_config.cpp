#include <utility>

#include "formats/training/trainer_readers.hpp"
#include "model/training/conventions.hpp"

namespace busgauge::formats {
namespace {

void read_zero_offload(TrainerSettings& settings, const Section& zero) {
  for (const auto& [key, part] :
       {std::pair{"offload_optimizer", "optimizer"}, {"offload_param", "parameters"}})
    read_offload_device(settings, zero.section(key).enabled("device"), part);
  read_offload_device(settings, zero.enabled("cpu_offload"), "optimizer");
  read_offload_device(settings, zero.enabled({"cpu_offload_params", "cpu_offload_param"}), "parameters");
}

void read_deepspeed_types(TrainerSettings& settings, const Section& file) {
  bool halved = false;
  const YamlValue* switched_off = nullptr;
  for (const std::string_view key : {"bf16", "bfloat16", "fp16", "torch_autocast"}) {
    const Section type = file.section(key);
    const YamlValue* on = type.enabled("enabled");
    halved = halved || (on != nullptr && key != "torch_autocast");
    if (type.exists()) switched_off = &type.value();
    if (key == "fp16" && is_one_of(on, {"true"})) settings.set("param-dtype", "fp16", on, Firmness::implied);
    settings.set("master-weights", "off",
                 type.enabled({"bf16_master_weights_and_grads", "fp16_master_weights_and_grads"}));
  }
  if (!halved) settings.set("param-dtype", "fp32", switched_off, Firmness::implied);
  settings.copy("reduce-dtype", file.find("communication_data_type"));
}

}  // namespace

void read_offload_device(TrainerSettings& settings, const YamlValue* device, std::string_view part) {
  if (device != nullptr && !is_one_of(device, {"cpu", "true", "yes", "on"})) refuse_setting(*device);
  settings.offload(part, device);
}

// What the file leaves out takes DeepSpeed's default, whichever trainer passes it on.
void read_zero_stage(TrainerSettings& settings, const Section& zero, const YamlValue& stage) {
  const std::int64_t number = stage.integer(0, 3);
  settings.set("strategy", number == 0 ? "ddp" : fmt::format("zero{}", number), &stage);
  const YamlValue left_out{.where = zero.value().where + ": DeepSpeed's default"};
  const auto size = [&](std::int64_t from_stage, std::string_view name, std::string_view key,
                        model::Count otherwise) {
    const YamlValue* value = zero.find(key);
    if (number >= from_stage) settings.set(name, std::to_string(otherwise), &left_out);
    if (value != nullptr) settings.set(name, value->bare_text(), value);
  };
  size(1, "zero-reduce-bucket", "reduce_bucket_size", model::deepspeed_defaults.reduce_bucket);
  size(3, "zero-prefetch-bucket", "prefetch_bucket_size", model::deepspeed_defaults.prefetch_bucket);
  size(3, "zero-persistence", "param_persistence_threshold", model::deepspeed_defaults.persistence_threshold);
  size(3, "zero-max-live", "max_live_parameters", model::deepspeed_defaults.max_live);
  size(3, "zero-max-reuse", "max_reuse_distance", model::deepspeed_defaults.max_reuse_distance);
  if (number > 0) settings.set("zero-overlap", number == 3 ? "on" : "off", &left_out);
  settings.copy_switch("zero-overlap", zero.find("overlap_comm"));
  settings.copy("zero-hpz", zero.enabled("zero_hpz_partition_size"));
  if (number > 0) read_zero_offload(settings, zero);
}

void read_deepspeed_config(TrainerSettings& settings, const Section& file) {
  settings.copy("cp", file.axis("sequence_parallel_size"));
  settings.copy("tp", file.section("tensor_parallel").axis("autotp_size"));
  read_offload_device(settings, file.section("activation_checkpointing").enabled("cpu_checkpointing"),
                      "activations");
  if (const YamlValue* type = file.section("optimizer").find("type"))
    read_optimizer_name(settings, type, type->text());
  settings.copy("micro-batch", file.find("train_micro_batch_size_per_gpu"));
  settings.copy("grad-accum", file.find("gradient_accumulation_steps"));
  settings.copy("global-batch", file.find("train_batch_size"));
  read_deepspeed_types(settings, file);
  const Section zero = file.section("zero_optimization", "stage3_");
  if (zero.exists()) {
    read_zero_stage(settings, zero, zero.require("stage"));
  } else {
    settings.set("strategy", "ddp", &file.value(), Firmness::implied);
  }
  zero.account("deepspeed_zero");
  file.account("deepspeed");
}

bool read_deepspeed_key(TrainerSettings& settings, const Section& parent, std::string_view key) {
  const YamlValue* value = parent.enabled(key);
  if (settings.deepspeed_given()) return true;
  if (value == nullptr) return false;
  const bool inside = value->kind == YamlValue::Kind::map;
  read_deepspeed_config(settings, inside ? parent.section(key) : settings.open_named(parent, *value));
  return true;
}

}  // namespace busgauge::formats
