// accelerate's file, and its sections for FSDP and parallelism, which the trainers take over.

#include <utility>

#include "core/text.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

// FSDP1 names a sharding strategy, by word or by number. FSDP2 says true or false.
void read_resharding(TrainerSettings& settings, const YamlValue& origin, std::string_view name) {
  const auto is = [&](auto... names) { return find_name(name, name_list(names...)).has_value(); };
  if (is("no_shard", "3")) {
    settings.set("strategy", "ddp", &origin);
    return;
  }
  const bool keeps = is("shard_grad_op", "2", "false", "hybrid_shard_zero2", "_hybrid_shard_zero2", "5");
  const bool hybrid = is("hybrid_shard", "4", "hybrid_shard_zero2", "_hybrid_shard_zero2", "5");
  if (!keeps && !hybrid && !is("full_shard", "1", "true")) refuse_setting(origin);
  settings.set("no-reshard", keeps ? "on" : "off", &origin);
  if (!hybrid) return;
  settings.set("strategy", "hsdp", &origin);
  settings.set("shard-size", "node", &origin);
}

void read_wrap_policy(TrainerSettings& settings, const Section& fsdp, int version) {
  const YamlValue* policy = fsdp.find("auto_wrap_policy");
  const YamlValue* size = fsdp.enabled("min_num_params");
  if (is_one_of(policy, {"transformer_based_wrap"}) || (policy == nullptr && size == nullptr)) return;
  if (version != 1 || (policy != nullptr && !is_one_of(policy, {"size_based_wrap"})))
    refuse_setting(policy != nullptr ? *policy : *size);
  settings.copy("wrap-min-params", &fsdp.require("min_num_params"));
}

void read_mixed_precision(TrainerSettings& settings, const YamlValue& precision) {
  constexpr auto names = name_list("bf16", "fp16", "no", "false", "fp8");
  const std::string_view name = names[precision.choice(names)];
  if (name == "fp8") settings.set("gemm-dtype", name, &precision);
  if (name == "fp16") settings.set("param-dtype", name, &precision, Firmness::implied);
  if (name == "no" || name == "false") {
    const YamlValue origin{.where = precision.where + " leaves it to your script; assumed"};
    settings.set("param-dtype", "bf16", &origin, Firmness::by_default);
  }
}

void read_accelerate_deepspeed(TrainerSettings& settings, const Section& deepspeed) {
  read_offload_device(settings, deepspeed.enabled("offload_optimizer_device"), "optimizer");
  read_offload_device(settings, deepspeed.enabled("offload_param_device"), "parameters");
  // The Trainer replaces it with its own argument.
  if (const YamlValue* steps = deepspeed.find("gradient_accumulation_steps");
      steps != nullptr && !is_one_of(steps, {"auto"}))
    settings.set("grad-accum", steps->bare_text(), steps, Firmness::implied);
  deepspeed.find("zero_stage");
  if (!read_deepspeed_key(settings, deepspeed, "deepspeed_config_file"))
    read_zero_stage(settings, deepspeed, deepspeed.require("zero_stage"));
}

}  // namespace

int read_fsdp_config(TrainerSettings& settings, const Section& fsdp, const YamlValue& origin, int version) {
  const YamlValue* stated = fsdp.find("version");
  if (stated != nullptr) version = stated->count(2);
  settings.set("strategy", version == 2 ? "fsdp2" : "fsdp1", stated != nullptr ? stated : &origin);
  settings.offload("parameters", fsdp.enabled({"offload_params", "cpu_offload"}));
  for (const std::string_view key : {"reshard_after_forward", "sharding_strategy"}) {
    if (const YamlValue* value = fsdp.find(key)) read_resharding(settings, *value, value->text());
  }
  read_wrap_policy(settings, fsdp, version);
  if (const YamlValue* prefetch = fsdp.find({"backward_prefetch", "backward_prefetch_policy"})) {
    const bool early = prefetch->choice(name_list("backward_pre", "backward_post", "no_prefetch")) == 0;
    settings.set("backward-prefetch", early ? "on" : "off", prefetch);
  }
  if (const YamlValue* checkpoints = fsdp.enabled("activation_checkpointing"))
    set_checkpointing(settings, *checkpoints, true, "layers");
  fsdp.account("fsdp");
  return version;
}

int read_fsdp_arguments(TrainerSettings& settings, const Section& file, const YamlValue* version) {
  const YamlValue* options = file.enabled("fsdp");
  const YamlValue* config = file.peek("fsdp_config");
  const bool named =
      config != nullptr && config->kind == YamlValue::Kind::scalar && file.enabled("fsdp_config") != nullptr;
  const Section fsdp =
      named ? settings.open_named(file, *config).with_prefix("fsdp_") : file.section("fsdp_config", "fsdp_");
  if (options == nullptr && (!fsdp.exists() || fsdp.value().children.empty())) return 0;
  // A list of options and a sharding strategy date from FSDP1. Without them, the second version is the
  // default.
  const bool listed = options != nullptr && !is_one_of(options, {"true"});
  const int usual = listed || fsdp.has_any({"sharding_strategy"}) ? 1 : 2;
  const YamlValue& origin = version != nullptr ? *version : (options != nullptr ? *options : fsdp.value());
  const int used = read_fsdp_config(settings, fsdp, origin, version != nullptr ? version->count(2) : usual);
  for (const std::string& item : items_of(listed ? options : nullptr)) {
    for (const std::string_view option : words(item)) {
      if (option == "offload") {
        settings.offload("parameters", options);
      } else if (option != "auto_wrap" && option != "full_shard") {
        read_resharding(settings, *options, option);
      }
    }
  }
  return used;
}

void read_mesh_sizes(TrainerSettings& settings, const MeshSizes& sizes, bool fsdp) {
  for (const auto& [flag, size] :
       {std::pair{"tp", sizes.tensor}, {"cp", sizes.context}, {"pp", sizes.pipeline}, {"ep", sizes.expert}})
    settings.copy(flag, size);
  const YamlValue* sharded = sizes.shard != nullptr ? sizes.shard : sizes.expert;
  if (sharded == nullptr) {
    // A shard's size is then what the other axes leave of the GPUs, which only the system says.
    if (fsdp) settings.approximate("strategy", "hsdp", sizes.replicate);
    return;
  }
  const double shards = 1.0 * axis_size(sizes.shard) * axis_size(sizes.context) * axis_size(sizes.expert);
  const double gpus =
      shards * axis_size(sizes.replicate) * axis_size(sizes.tensor) * axis_size(sizes.pipeline);
  settings.set("gpus", fmt::format("{:.0f}", gpus), sharded);
  if (!fsdp) return;
  settings.set("strategy", sizes.replicate != nullptr ? "hsdp" : "fsdp2", sharded);
  if (sizes.replicate != nullptr) settings.set("shard-size", fmt::format("{:.0f}", shards), sharded);
}

void read_parallelism_config(TrainerSettings& settings, const Section& parent) {
  const Section sizes = parent.section("parallelism_config", "parallelism_config_");
  const YamlValue* ulysses = sizes.axis("sp_size");
  const YamlValue* ring = sizes.axis("cp_size");
  const YamlValue* shard = sizes.axis("dp_shard_size");
  settings.set("cp-kind", "ring", ring);
  settings.set("cp-kind", "ulysses", ulysses);
  // Ulysses comes from DeepSpeed, which then does the sharding.
  read_mesh_sizes(
      settings,
      {sizes.axis("dp_replicate_size"), shard, sizes.axis("tp_size"), ulysses != nullptr ? ulysses : ring},
      shard != nullptr && ulysses == nullptr);
  sizes.account("parallelism_config");
}

void read_accelerate_config(TrainerSettings& settings, const Section& file) {
  const YamlValue& type = file.require("distributed_type");
  settings.set("framework", "transformers", &type, Firmness::implied);
  settings.copy("gpus", file.find("num_processes"));
  settings.copy("grad-accum", file.find("gradient_accumulation_steps"));
  if (const YamlValue* precision = file.find("mixed_precision")) read_mixed_precision(settings, *precision);
  const YamlValue* compiled = file.section("dynamo_config").enabled("dynamo_backend");
  set_kernels(settings, {.layers = compiled, .loss = compiled}, Firmness::implied);
  if (is_one_of(&type, {"fsdp"})) {
    read_fsdp_config(settings, file.section("fsdp_config", "fsdp_"), type, 1);
  } else if (is_one_of(&type, {"deepspeed"})) {
    read_accelerate_deepspeed(settings, file.section("deepspeed_config"));
  } else if (is_one_of(&type, {"multi_gpu", "no", "false"})) {
    settings.set("strategy", "ddp", &type, Firmness::implied);
    // accelerate then starts one process, whatever num_processes says.
    if (!is_one_of(&type, {"multi_gpu"})) settings.set("gpus", "1", &type);
  } else {
    refuse_setting(type);
  }
  read_parallelism_config(settings, file);
  file.account("accelerate");
}

}  // namespace busgauge::formats
