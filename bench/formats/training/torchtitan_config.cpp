// torchtitan's TOML files, up to version 0.2, and the JSON that --debug.save_config_file writes since.

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/text.hpp"
#include "formats/training/config_map.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

constexpr std::int64_t most_titan_tokens = std::int64_t{1} << 40;

std::int64_t titan_count(const YamlValue* value, std::int64_t otherwise) {
  const std::int64_t count = value != nullptr ? value->integer(-1, most_titan_tokens) : 0;
  return count > 0 ? count : otherwise;
}

void read_titan_model(TrainerSettings& settings, const Section& file) {
  const Section model = file.section(file.has_any({"model_spec"}) ? "model_spec" : "model");
  const YamlValue* name = model.find("name");
  const YamlValue* flavor = model.find("flavor");
  if (name != nullptr && flavor != nullptr) {
    const std::string own = fmt::format("{}-{}", name->text(), flavor->text());
    const std::optional<YamlValue> usual = table_entry("torchtitan", "models", own);
    settings.set("model", usual ? usual->text() : own, flavor);
  } else if (const YamlValue* assets = file.find("hf_assets_path")) {
    // The newest versions write out every layer, and name the model only by the folder of its tokenizer.
    settings.approximate("model", std::filesystem::path(assets->text()).filename().string(), assets);
  }
  const YamlValue* converters = model.enabled("converters");
  for (const std::string& converter : items_of(converters)) {
    if (contains(converter, "float8") || contains(converter, "mx")) {
      settings.set("gemm-dtype", "fp8", converters);
    } else {
      file.not_modelled(converters);
    }
  }
}

void read_titan_batch(TrainerSettings& settings, const Section& file, bool pipelined) {
  const Section training = file.section("training");
  const Section parallelism = file.section("parallelism");
  const YamlValue* length = training.find({"seq_len", "max_context_length"});
  if (length == nullptr) length = file.section("model").find("max_context_length");
  read_sequences(settings, file, {.length = length, .usual_length = 2048, .full = true});
  const std::int64_t tokens = titan_count(length, 2048);

  const YamlValue* by_tokens = training.find("num_tokens_per_microbatch_per_dp_rank");
  const YamlValue* local = training.find({"local_batch_size", "batch_size"});
  const YamlValue* of_pipeline = parallelism.find("pipeline_parallel_microbatch_size");
  const YamlValue* in_pipeline = parallelism.find("num_pp_microbatches");
  const YamlValue* origin = local != nullptr ? local : &file.value();
  if (by_tokens != nullptr) {
    const std::int64_t at_once = titan_count(by_tokens, tokens);
    if (at_once < tokens) settings.copy("seq-len", by_tokens);
    settings.set("micro-batch", std::to_string(divide_up(at_once, tokens)), by_tokens);
    if (pipelined) settings.copy("grad-accum", in_pipeline);
  } else {
    const std::int64_t batch = titan_count(local, 8);
    const std::int64_t micro = pipelined ? titan_count(of_pipeline, 1) : batch;
    settings.set("micro-batch", std::to_string(micro), origin);
    if (pipelined)
      settings.set("grad-accum", std::to_string(divide_up(batch, micro)), origin, Firmness::implied);
  }
  for (const auto& [key, unit] :
       {std::pair{"global_batch_size", std::int64_t{1}}, {"num_tokens_per_train_step", tokens}}) {
    const YamlValue* global = training.find(key);
    if (titan_count(global, 0) > 0)
      settings.set("global-batch", std::to_string(divide_up(titan_count(global, 0), unit)), global);
  }
}

// Returns whether it has a pipeline.
bool read_titan_parallelism(TrainerSettings& settings, const Section& file) {
  const Section keys = file.section("parallelism");
  const MeshSizes sizes{keys.axis("data_parallel_replicate_degree"), keys.axis("data_parallel_shard_degree"),
                        keys.axis("tensor_parallel_degree"), keys.axis("context_parallel_degree"),
                        keys.axis("pipeline_parallel_degree")};
  const YamlValue* shards = keys.find("data_parallel_shard_degree");
  const bool replicated = is_one_of(shards, {"1"}) && sizes.context == nullptr;
  settings.by_default("strategy", "fsdp2", file);
  read_mesh_sizes(settings, sizes, !replicated);
  if (is_one_of(shards, {"1"})) {
    if (replicated) settings.set("strategy", "ddp", shards);
    const double gpus = 1.0 * axis_size(sizes.replicate) * axis_size(sizes.tensor) *
                        axis_size(sizes.context) * axis_size(sizes.pipeline);
    settings.set("gpus", fmt::format("{:.0f}", gpus), shards);
  }
  settings.copy("ep", keys.axis("expert_parallel_degree"));
  settings.copy_switch("sequence-parallel", keys.find("enable_sequence_parallel"));
  for (const Section& place : {keys, file.section("compile")})
    settings.set("tp-overlap", "on", place.enabled("enable_async_tensor_parallel"));
  if (const YamlValue* reshard = keys.find("fsdp_reshard_after_forward"); is_one_of(reshard, {"never"}))
    settings.set("no-reshard", "on", reshard);
  settings.set("sync-each-batch", "off", keys.enabled("fsdp_defer_gradient_reduction"));
  settings.offload("parameters", keys.enabled("fsdp_enable_cpu_offloading"));
  settings.offload("parameters", file.section("training").enabled("enable_cpu_offload"));

  // Every schedule but these two gives a rank two stages.
  const YamlValue* schedule = keys.find("pipeline_parallel_schedule");
  if (sizes.pipeline == nullptr) return false;
  if (!is_one_of(schedule, {"1F1B", "GPipe"})) settings.set("virtual-stages", "2", schedule);
  if (!is_one_of(schedule, {"1F1B", "Interleaved1F1B"}))
    settings.approximate("pp-schedule", "1f1b", schedule);
  return true;
}

// In JSON, only a policy's fields show its class.
void read_titan_checkpointing(TrainerSettings& settings, const Section& file) {
  const std::string_view key =
      ConfigMap(file.value()).mentions("activation_remat") ? "activation_remat" : "activation_checkpoint";
  const Section policy = file.section(key);
  if (const YamlValue* mode = policy.find("mode")) {
    read_selective_checkpointing(settings, *mode, policy.find("selective_ac_option"));
  } else if (!policy.exists()) {
    const bool switched_off = ConfigMap(file.value()).mentions(key);
    settings.by_default("checkpointing", switched_off ? "off" : "on", file);
    if (!switched_off) settings.by_default("recompute", "alternate", file);
  } else if (const YamlValue* budget = policy.enabled({"memory_budget", "save_regions"})) {
    set_checkpointing(settings, *budget, true);
    settings.approximate("recompute", "ops", budget);
  } else {
    const bool selective = policy.find("force_recompute_mm_shapes_by_fqns") != nullptr;
    set_checkpointing(settings, policy.value(), true, selective ? "ops" : "layers");
  }
}

void read_titan_kernels(TrainerSettings& settings, const Section& file) {
  const Section compile = file.section("compile");
  const YamlValue* on = compile.enabled("enable");
  if (const YamlValue* older = file.section("training").enabled("compile")) on = older;
  const YamlValue* components = compile.find("components");
  const std::vector<std::string> parts = items_of(components);
  const auto compiled = [&](std::string_view part) {
    return components == nullptr || std::ranges::find(parts, part) != parts.end() ? on : nullptr;
  };
  set_kernels(settings, {compiled("model"), compiled("loss"), file.section("loss").enabled("num_chunks")});
}

void read_titan_precision(TrainerSettings& settings, const Section& file) {
  const Section types = file.section(file.has_any({"precision"}) ? "precision" : "training");
  if (const YamlValue* stored = types.find("dtype"))
    settings.set("master-weights", is_one_of(stored, {"float32"}) ? "on" : "off", stored);
  read_type_name(settings, "param-dtype", types.find({"mixed_precision_param", "param_dtype"}));
  read_type_name(settings, "reduce-dtype", types.find({"mixed_precision_reduce", "reduce_dtype"}));
  const Section optimizer = file.section("optimizer");
  if (const YamlValue* name = optimizer.find("name")) read_optimizer_name(settings, name, name->text());
  const YamlValue* groups = optimizer.enabled("param_groups");
  if (const YamlValue* name = groups != nullptr && groups->kind == YamlValue::Kind::list
                                  ? groups->children.back().find("optimizer_name")
                                  : nullptr)
    read_optimizer_name(settings, name, name->text());  // the last group takes all that the others leave
  if (const YamlValue* kind = optimizer.find("implementation"); is_one_of(kind, {"fused_opt_states_bf16"}))
    settings.approximate("optimizer", "momentum", kind);  // two moments of two bytes
  settings.set("optimizer-in-backward", "on", optimizer.enabled("early_step_in_backward"));
}

}  // namespace

void read_selective_checkpointing(TrainerSettings& settings, const YamlValue& mode, const YamlValue* option) {
  constexpr auto modes = name_list("none", "full", "selective", "memory_budget");
  const std::string_view name = modes[mode.choice(modes)];
  set_checkpointing(settings, mode, name != "none");
  if (name == "memory_budget") settings.approximate("recompute", "ops", &mode);
  if (name != "selective" || is_one_of(option, {"1"})) return;
  if (option == nullptr || is_one_of(option, {"2", "op"})) {
    settings.set("recompute", is_one_of(option, {"op"}) ? "ops" : "alternate", &mode);
  } else {
    settings.approximate("recompute", "alternate", option);
  }
}

void read_torchtitan_config(TrainerSettings& settings, const Section& file) {
  settings.set("framework", "torchtitan", &file.value());
  read_titan_model(settings, file);
  read_titan_batch(settings, file, read_titan_parallelism(settings, file));
  read_titan_checkpointing(settings, file);
  read_titan_kernels(settings, file);
  read_titan_precision(settings, file);
  file.account("torchtitan");
}

}  // namespace busgauge::formats
