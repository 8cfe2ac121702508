// As of axolotl 0.21.

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

constexpr int largest_axolotl_count = 1 << 24;

// A plugin's keys mean nothing unless it is listed.
const YamlValue* axolotl_plugin(const Section& file, std::string_view name) {
  const YamlValue* plugins = file.find("plugins");
  if (plugins == nullptr) return nullptr;
  const auto found = std::ranges::find_if(
      plugins->children, [&](const YamlValue& plugin) { return plugin.text().ends_with(name); });
  return found != plugins->children.end() ? &*found : nullptr;
}

void name_other_plugins(const Section& file) {
  constexpr auto known = name_list("CutCrossEntropyPlugin", "LigerPlugin", "ExpertParallelPlugin",
                                   "ContextParallelPlugin", "SwanLabPlugin", "LMEvalPlugin");
  const YamlValue* plugins = file.enabled("plugins");
  if (plugins == nullptr) return;
  if (plugins->kind != YamlValue::Kind::list) throw InputError("{}: expected a list", plugins->where);
  for (const YamlValue& plugin : plugins->children) {
    const std::string_view name = std::string_view(plugin.text()).substr(plugin.text().rfind('.') + 1);
    if (name == "SpectrumPlugin") refuse_setting(plugin);  // it freezes modules by a scan of the weights
    if (!find_name(name, known)) file.not_modelled(&plugin);
  }
}

void read_axolotl_objective(TrainerSettings& settings, const Section& file) {
  // A reward model trains on pairs too, with a head of one output.
  settings.approximate("objective", "orpo", file.enabled("reward_model"));
  const YamlValue* method = file.enabled("rl");
  const bool precomputed = file.flag("precompute_ref_log_probs");
  if (method == nullptr) return;
  if (is_one_of(method, {"dpo", "ipo"})) {
    settings.set("objective", precomputed ? "orpo" : "dpo", method);
  } else if (is_one_of(method, {"orpo", "simpo", "kto"})) {
    settings.set("objective", is_one_of(method, {"kto"}) ? "kto" : "orpo", method);
  } else {
    refuse_setting(*method);
  }
}

void read_axolotl_precision(TrainerSettings& settings, const Section& file) {
  const YamlValue* bf16 = file.find("bf16");
  const YamlValue* fp16 = file.enabled({"fp16", "float16"});
  const bool automatic = bf16 == nullptr || is_one_of(bf16, {"auto"});
  settings.set("gemm-dtype", "fp8", file.enabled("fp8"));
  if (file.flag("bfloat16") || (automatic ? fp16 == nullptr : bf16->boolean())) return;
  const bool halved = fp16 != nullptr || file.flag("load_in_8bit");
  settings.set("param-dtype", halved ? "fp16" : "fp32", fp16 != nullptr ? fp16 : bf16);
}

// Patterns of the parameters that are trained. They are understood if they take all of the text model's
// layers.
void read_unfrozen_parameters(TrainerSettings& settings, const YamlValue& patterns) {
  bool layers = false;
  bool embedding = false;
  bool head = false;
  bool encoders = false;
  for (std::string pattern : items_of(&patterns)) {
    std::erase_if(pattern, [](char c) { return contains("^$\\*+", {&c, 1}); });
    while (pattern.ends_with('.')) pattern.pop_back();
    const bool text_model = pattern.ends_with("language_model") || pattern.ends_with("language_model.model");
    layers = layers || text_model || pattern.ends_with("layers");
    embedding = embedding || text_model || contains(pattern, "embed_tokens");
    head = head || contains(pattern, "lm_head");
    encoders = encoders || contains(pattern, "vis");
  }
  if (!layers) refuse_setting(patterns);
  for (const auto& [flag, trained] :
       {std::pair{"train-embedding", embedding}, {"train-head", head}, {"train-encoders", encoders}})
    settings.set(flag, trained ? "on" : "off", &patterns);
}

// Returns what turns on its LoRA kernels, if anything does.
const YamlValue* read_axolotl_adapter(TrainerSettings& settings, const Section& file) {
  const YamlValue* adapter = file.enabled("adapter");
  const bool all_linear = file.flag("lora_target_linear");
  const YamlValue* targets = file.enabled("lora_target_modules");
  const AdapterKeys keys{file.find("lora_r"),
                         file.find("lora_dropout"),
                         file.enabled("peft_use_dora"),
                         all_linear ? nullptr : targets,
                         file.enabled("lora_target_parameters"),
                         file.enabled("lora_modules_to_save")};
  const std::initializer_list<std::string_view> kernels{"lora_mlp_kernel", "lora_qkv_kernel", "lora_o_kernel",
                                                        "lora_embedding_kernel"};
  const bool kernels_stated = file.find(kernels) != nullptr;
  const YamlValue* nibbles = file.enabled({"load_in_4bit", "gptq"});
  if (nibbles == nullptr && is_one_of(adapter, {"qlora"})) nibbles = adapter;
  const YamlValue* bytes = file.enabled("load_in_8bit");
  set_quantized(settings, nibbles != nullptr ? nibbles : bytes, nibbles != nullptr ? 4 : 8,
                adapter != nullptr);
  settings.set("quantize-experts", "on", file.enabled({"quantize_moe_experts", "llama4_linearized_experts"}));
  const bool remote_code = file.flag("trust_remote_code");
  if (adapter == nullptr) return nullptr;

  if (!is_one_of(adapter, {"lora", "qlora"})) refuse_setting(*adapter);
  file.require("lora_r");
  read_adapters(settings, file, keys, {.all_linear = all_linear});
  if (kernels_stated) return file.enabled("lora_mlp_kernel");
  const bool by_itself = file.enabled("rl") == nullptr && (bytes == nullptr || nibbles != nullptr) &&
                         !remote_code && !is_one_of(file.peek("nvfp4_merge_aware"), {"true"});
  return by_itself ? adapter : nullptr;
}

void read_axolotl_checkpointing(TrainerSettings& settings, const Section& file) {
  const YamlValue* checkpointing = file.find("gradient_checkpointing");
  const YamlValue* offloading = file.enabled("activation_offloading");
  if (is_one_of(checkpointing, {"offload", "offload_disk", "unsloth"})) offloading = checkpointing;
  if (is_one_of(offloading, {"disk", "offload_disk"})) refuse_setting(*offloading);
  settings.offload("activations", offloading);

  std::string_view kind =
      checkpoint_kind(file.section("gradient_checkpointing_kwargs").find("use_reentrant"));
  if (kind.empty() && file.has_any({"unfrozen_parameters", "rl"})) kind = "layers";
  const YamlValue* origin = checkpointing != nullptr ? checkpointing : offloading;
  if (origin != nullptr)
    set_checkpointing(settings, *origin, offloading != nullptr || origin->boolean(), kind);
  settings.approximate("recompute", "ops", file.enabled("selective_checkpointing"));
}

void read_axolotl_kernels(TrainerSettings& settings, const Section& file, const YamlValue* lora_kernels) {
  FusedKernels kernels{.layers = lora_kernels,
                       .loss = file.enabled({"chunked_cross_entropy", "flash_attn_cross_entropy"})};
  const auto prefer = [](const YamlValue*& kept, const YamlValue* other) {
    kept = other != nullptr ? other : kept;
  };
  if (const YamlValue* compiled = file.enabled("torch_compile")) kernels.layers = kernels.loss = compiled;
  if (axolotl_plugin(file, "LigerPlugin") != nullptr) {
    prefer(kernels.layers, file.enabled({"liger_glu_activation", "liger_swiglu", "liger_rms_norm"}));
    // Small beside those, and priced with them.
    if (kernels.layers != nullptr) file.find({"liger_rope", "liger_layer_norm", "liger_rms_norm_gated"});
    prefer(kernels.loss, file.enabled("liger_cross_entropy"));
    kernels.linear_loss = file.enabled("liger_fused_linear_cross_entropy");
  }
  const YamlValue* cut = axolotl_plugin(file, "CutCrossEntropyPlugin");
  if (cut != nullptr && file.flag("cut_cross_entropy", true)) kernels.linear_loss = cut;
  settings.by_default("kernels", "eager", file);
  set_kernels(settings, kernels);
  settings.set("tiled-mlp", "on", file.enabled("tiled_mlp"));
}

void read_axolotl_sequences(TrainerSettings& settings, const Section& file) {
  const YamlValue* older = file.enabled({"xformers_attention", "sage_attention", "flex_attention",
                                         "flash_attention", "sdp_attention", "eager_attention"});
  bool by_sample = false;
  if (const YamlValue* named = file.find("attn_implementation")) {
    by_sample = read_attention_name(settings, named, named->text());
  } else if (older != nullptr) {
    by_sample = read_attention_name(settings, older, older->key == "flash_attention" ? "fa2" : older->key);
  }
  by_sample = file.flag("sdpa_varlen") || by_sample;
  const YamlValue* packing = file.enabled("sample_packing");
  const YamlValue* shortest = file.enabled("min_sample_len");
  read_sequences(settings, file,
                 {.length = file.find("sequence_len"),
                  .usual_length = 512,
                  .packing = by_sample ? packing : nullptr,
                  .full = file.flag("pad_to_sequence_len") || packing != nullptr,
                  .shortest_sample = shortest != nullptr ? shortest->count(largest_axolotl_count) : 0});
}

// batch_size is that of one GPU.
void read_axolotl_batch(TrainerSettings& settings, const Section& file) {
  const YamlValue* micro = file.find("micro_batch_size");
  settings.by_default("micro-batch", "1", file);
  settings.copy("micro-batch", micro);
  if (const YamlValue* batch = file.find("batch_size")) {
    const int steps =
        batch->count(largest_axolotl_count) / (micro != nullptr ? micro->count(largest_axolotl_count) : 1);
    settings.set("grad-accum", std::to_string(std::max(1, steps)), batch);
  }
  settings.copy("grad-accum", file.find("gradient_accumulation_steps"));
}

void read_axolotl_strategy(TrainerSettings& settings, const Section& file) {
  read_ddp_arguments(settings, file);
  const int fsdp = read_fsdp_arguments(settings, file, file.find("fsdp_version"));
  if (fsdp == 1) settings.note("strategy", Code::fsdp1_dropped, Severity::warning, {});
  const bool deepspeed = read_deepspeed_key(settings, file, "deepspeed");
  const YamlValue* context = file.axis("context_parallel_size");
  for (const YamlValue* other :
       {file.axis("sequence_parallel_degree"), file.section("context_parallel").axis("size")})
    context = context != nullptr ? context : other;
  const MeshSizes sizes{.replicate = file.axis("dp_replicate_size"),
                        .shard = file.axis("dp_shard_size"),
                        .tensor = file.axis("tensor_parallel_size"),
                        .context = context,
                        .expert = file.axis("expert_parallel_size")};
  read_mesh_sizes(settings, sizes, !deepspeed && (fsdp == 2 || sizes.shard != nullptr));
  if (fsdp == 0 && !deepspeed && sizes.shard == nullptr && sizes.tensor != nullptr) {
    const double gpus = 1.0 * axis_size(sizes.replicate) * axis_size(sizes.tensor) * axis_size(context);
    settings.set("gpus", fmt::format("{:.0f}", gpus), sizes.tensor);
  }
  if (file.flag("use_ray")) settings.copy("gpus", file.find("ray_num_workers"));
}

}  // namespace

void read_axolotl_config(TrainerSettings& settings, const Section& file) {
  settings.set("framework", "axolotl", &file.value());
  read_axolotl_objective(settings, file);
  name_other_plugins(file);
  read_model_name(settings, file, file.find({"base_model_config", "base_model"}));
  read_axolotl_batch(settings, file);
  read_axolotl_sequences(settings, file);
  read_axolotl_precision(settings, file);
  settings.set("train-encoders", "off", file.enabled("freeze_mm_modules"));
  if (const YamlValue* patterns = file.enabled("unfrozen_parameters"))
    read_unfrozen_parameters(settings, *patterns);
  read_axolotl_kernels(settings, file, read_axolotl_adapter(settings, file));
  read_axolotl_checkpointing(settings, file);
  if (const YamlValue* optimizer = file.find("optimizer"))
    read_optimizer_name(settings, optimizer, optimizer->text());
  read_axolotl_strategy(settings, file);
  file.account("axolotl");
}

}  // namespace busgauge::formats
