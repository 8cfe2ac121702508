// LLaMA-Factory has two formats: its arguments beside transformers', and those of its own trainer, "v1".

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

constexpr int largest_factory_count = 1 << 16;

[[noreturn]] void refuse_factory_command(const YamlValue& key) {
  throw InputError("{}: this file is for inference or for an export, and describes no training", key.where);
}

bool needs_reference(const YamlValue* loss) { return !is_one_of(loss, {"orpo", "simpo"}); }

void read_factory_stage(TrainerSettings& settings, const Section& file) {
  const YamlValue* other_command = file.enabled({"export_dir", "infer_backend", "do_predict"});
  if (!file.flag("do_train") && other_command != nullptr) refuse_factory_command(*other_command);
  const YamlValue* stage = file.find("stage");
  const YamlValue* loss = file.find("pref_loss");
  if (is_one_of(stage, {"dpo"})) {
    settings.set("objective", needs_reference(loss) ? "dpo" : "orpo", stage);
  } else if (is_one_of(stage, {"kto"})) {
    settings.set("objective", "kto", stage);
  } else if (is_one_of(stage, {"rm"})) {
    settings.approximate("objective", "orpo", stage);
  } else if (stage != nullptr && !is_one_of(stage, {"sft", "pt"})) {
    refuse_setting(*stage);
  }
}

// Only the last layers are trained.
void read_factory_freeze(TrainerSettings& settings, const Section& keys, const YamlValue& origin) {
  const YamlValue* layers = keys.find("freeze_trainable_layers");
  if (layers != nullptr && layers->integer(-largest_factory_count, largest_factory_count) < 0)
    refuse_setting(*layers);
  settings.by_default("train-layers", "2", keys);
  settings.copy("train-layers", layers);
  for (const std::string_view part : {"train-embedding", "train-head", "train-encoders"})
    settings.set(part, "off", &origin);
  read_trained_modules(settings, keys, keys.enabled("freeze_extra_modules"));
}

// Returns whether it trains adapters.
bool read_factory_method(TrainerSettings& settings, const Section& file) {
  const YamlValue* method = file.find("finetuning_type");
  const AdapterKeys keys{.rank = file.find("lora_rank"),
                         .dropout = file.find("lora_dropout"),
                         .dora = file.enabled("use_dora"),
                         .targets = file.enabled({"lora_target", "oft_target"}),
                         .saved_modules = file.enabled("additional_target")};
  const bool frozen_encoders = file.flag("freeze_vision_tower", true);
  if (is_one_of(method, {"full"})) {
    settings.set("train-encoders", frozen_encoders ? "off" : "on", method);
    return false;
  }
  if (!frozen_encoders) file.not_modelled(file.find("freeze_vision_tower"));
  if (is_one_of(method, {"freeze"})) {
    read_factory_freeze(settings, file, *method);
    return false;
  }
  if (method != nullptr && !is_one_of(method, {"lora", "oft"})) refuse_setting(*method);
  read_adapters(settings, file, keys, {.rank = 8, .all_linear = true});
  if (is_one_of(method, {"oft"})) {
    // A block of b features has b (b - 1) / 2 parameters, about as many as LoRA of rank b / 4.
    const YamlValue* block = file.enabled("oft_block_size");
    const int size = block != nullptr ? block->count(largest_factory_count) : 32;
    settings.approximate("lora-rank", std::to_string(std::max(1, size / 4)), method);
  }
  return true;
}

// Trained weights are cast to fp32 unless pure_bf16 is set. Frozen ones keep the checkpoint's 16 bits.
void read_factory_precision(TrainerSettings& settings, const Section& file) {
  const YamlValue* method = file.find("finetuning_type");
  const bool autocast = file.enabled({"bf16", "fp16"}) != nullptr;
  settings.set("gemm-dtype", "fp8", file.enabled("fp8"));
  if (const YamlValue* pure = file.enabled("pure_bf16")) {
    settings.set("load-dtype", "bf16", pure);
  } else if (is_one_of(method, {"full"})) {
    settings.set("load-dtype", "fp32", method);
    if (!autocast) settings.set("param-dtype", "fp32", method, Firmness::by_default);
  }
}

void read_factory_optimizer(TrainerSettings& settings, const Section& file) {
  for (const std::string_view key : {"use_galore", "use_apollo", "use_adam_mini", "use_muon"})
    read_optimizer_name(settings, file.enabled(key), key);
  settings.set("optimizer-in-backward", "on", file.enabled({"galore_layerwise", "apollo_layerwise"}));
}

void read_factory_kernels(TrainerSettings& settings, const Section& file) {
  const YamlValue* stage = file.find("stage");
  const YamlValue* fused = file.enabled({"enable_liger_kernel", "use_liger_kernel", "use_unsloth"});
  const YamlValue* compiled = file.enabled("torch_compile");
  const YamlValue* any = fused != nullptr ? fused : compiled;
  // The other stages need the logits, and make their own loss of them.
  const bool own_loss = stage != nullptr && !is_one_of(stage, {"sft", "pt"});
  set_kernels(settings, own_loss ? FusedKernels{.layers = any} : FusedKernels{any, any, fused});
  settings.offload("activations", file.enabled({"use_unsloth_gc", "use_unsloth"}));

  // It checkpoints unless told not to, and replaces the Trainer's way of doing so with its own.
  const YamlValue* disabled = file.find("disable_gradient_checkpointing");
  const YamlValue* asked = file.enabled({"gradient_checkpointing", "activation_checkpointing"});
  const bool on = asked != nullptr || disabled == nullptr || !disabled->boolean();
  const YamlValue* reentrant = file.find("use_reentrant_gc");
  const YamlValue* passed = file.section("gradient_checkpointing_kwargs").find("use_reentrant");
  settings.by_default("checkpointing", "on", file);
  for (const YamlValue* origin : {disabled, asked, reentrant}) {
    if (origin != nullptr)
      set_checkpointing(settings, *origin, on,
                        checkpoint_kind(asked != nullptr && passed != nullptr ? passed : reentrant));
  }
}

// With USE_MCA or USE_MEGATRON_BRIDGE in the environment, Megatron trains. Only its keys show that.
bool read_factory_megatron(TrainerSettings& settings, const Section& file) {
  const YamlValue* origin =
      file.find({"tensor_model_parallel_size", "pipeline_model_parallel_size", "expert_model_parallel_size"});
  if (origin == nullptr) return false;
  settings.set("framework", "megatron", origin);
  settings.set("strategy", file.flag("use_distributed_optimizer", true) ? "zero1" : "ddp", origin);
  for (const auto& [flag, key] : {std::pair{"tp", "tensor_model_parallel_size"},
                                  {"pp", "pipeline_model_parallel_size"},
                                  {"ep", "expert_model_parallel_size"},
                                  {"cp", "context_parallel_size"},
                                  {"virtual-stages", "virtual_pipeline_model_parallel_size"}})
    settings.copy(flag, file.axis(key));
  settings.copy_switch("sequence-parallel", file.find("sequence_parallel"));
  settings.copy_switch("grad-overlap", file.find({"overlap_grad_reduce", "overlap_param_gather"}));
  const YamlValue* recompute = file.enabled("recompute_granularity");
  // Selective recomputation repeats only attention, which flash attention does anyway.
  set_checkpointing(settings, recompute != nullptr ? *recompute : *origin, is_one_of(recompute, {"full"}));
  return true;
}

void read_factory_v1_adapters(TrainerSettings& settings, const Section& file) {
  const Section peft = file.section("peft_config");
  if (const YamlValue* exported = peft.enabled("export_dir")) refuse_factory_command(*exported);
  const YamlValue* method = peft.exists() ? &peft.require("name") : nullptr;
  const bool adapters = is_one_of(method, {"lora"});
  if (adapters) {
    read_adapters(settings, file,
                  {.rank = peft.find("r"),
                   .dropout = peft.find("lora_dropout"),
                   .dora = peft.enabled("use_dora"),
                   .targets = peft.enabled("target_modules"),
                   .saved_modules = peft.enabled("modules_to_save")},
                  {.rank = 8, .dropout = true, .all_linear = true});
  } else if (is_one_of(method, {"freeze"})) {
    read_factory_freeze(settings, peft, *method);
  } else if (method != nullptr) {
    refuse_setting(*method);
  } else {
    settings.by_default("load-dtype", "fp32", file);
  }
  const Section quantization = file.section("quant_config");
  if (!quantization.exists()) return;
  const YamlValue* bits = quantization.find("quantization_bit");
  set_quantized(settings, &quantization.value(), bits != nullptr ? bits->count(8) : 4, adapters);
}

void read_factory_v1_strategy(TrainerSettings& settings, const Section& file) {
  const Section distributed = file.section("dist_config");
  const YamlValue* name = distributed.exists() ? &distributed.require("name") : nullptr;
  settings.by_default("strategy", "ddp", file);
  const YamlValue* context = file.axis("cp_size");
  if (const YamlValue* inside = distributed.axis("cp_size")) context = inside;
  settings.set("cp-kind", "ulysses", context);
  const bool fsdp = is_one_of(name, {"fsdp2", "fsdpturbo"});
  if (fsdp) {
    settings.set("strategy", "fsdp2", name);
    settings.set("reduce-dtype", "fp32", name);
    settings.set("no-reshard", distributed.flag("reshard_after_forward", true) ? "off" : "on",
                 distributed.find("reshard_after_forward"));
    settings.offload("parameters", distributed.enabled("offload_params"));
    settings.copy("ep", distributed.axis("ep_size"));
    // Its shards include the context axis.
    const YamlValue* replicate = file.axis("mp_replicate_size");
    read_mesh_sizes(settings, {.replicate = replicate, .shard = file.axis("mp_shard_size")}, true);
  } else if (is_one_of(name, {"deepspeed"})) {
    if (!read_deepspeed_key(settings, distributed, "config_file")) distributed.require("config_file");
    settings.copy("cp", context);
    return;
  } else if (name != nullptr) {
    refuse_setting(*name);
  }
  settings.copy("cp", context);
  // Its own loop never defers the reduction.
  settings.by_default("sync-each-batch", "on", file);
  if (!fsdp) settings.by_default("find-unused", "off", file);
}

}  // namespace

void read_llama_factory_config(TrainerSettings& settings, const Section& file) {
  settings.set("framework", "llama-factory", &file.value());
  read_factory_stage(settings, file);
  read_model_name(settings, file, file.find("model_name_or_path"));
  read_training_arguments(settings, file);
  const bool adapters = read_factory_method(settings, file);
  if (const YamlValue* bits = file.enabled("quantization_bit"))
    set_quantized(settings, bits, bits->count(8), adapters);
  read_factory_precision(settings, file);
  read_factory_optimizer(settings, file);
  if (!read_factory_megatron(settings, file)) read_factory_kernels(settings, file);

  // Plain packing lets attention cross the samples.
  const YamlValue* attention = file.find("flash_attn");
  const bool by_sample = attention != nullptr && read_attention_name(settings, attention, attention->text());
  const YamlValue* neat = file.enabled({"neat_packing", "use_packed_sequences"});
  read_sequences(settings, file,
                 {.length = file.find("cutoff_len"),
                  .usual_length = 2048,
                  .packing = by_sample ? neat : nullptr,
                  .full = file.flag("packing", is_one_of(file.find("stage"), {"pt"})) || neat != nullptr});
  file.account("llama_factory");
}

void read_llama_factory_v1_config(TrainerSettings& settings, const Section& file) {
  settings.set("framework", "llama-factory", &file.value());
  read_model_name(settings, file, file.find("model"));
  read_factory_v1_adapters(settings, file);
  // The command chooses the trainer, and only its keys show which.
  if (const YamlValue* preference = file.find({"pref_loss", "pref_beta"}))
    settings.set("objective", needs_reference(preference) ? "dpo" : "orpo", preference);
  if (is_one_of(file.peek("model_class"), {"llm"})) file.find("model_class");
  settings.by_default("micro-batch", "1", file);
  settings.copy("micro-batch", file.find("micro_batch_size"));
  settings.copy("global-batch", file.find("global_batch_size"));
  read_sequences(settings, file, {.length = file.find("cutoff_len"), .usual_length = 2048});
  if (const YamlValue* attention = file.find("flash_attn"))
    read_attention_name(settings, attention, attention->text());
  if (!file.flag("bf16", true)) settings.set("param-dtype", "fp32", file.find("bf16"));
  const YamlValue* checkpointing = file.find("enable_activation_checkpointing");
  set_checkpointing(settings, checkpointing != nullptr ? *checkpointing : file.value(),
                    checkpointing == nullptr || checkpointing->boolean(), "layers");
  if (const YamlValue* optimizer = file.section("optim_config").find("name"))
    read_optimizer_name(settings, optimizer, optimizer->text());
  // The trainer makes its loss from whole logits, whatever Liger offers.
  const Section kernels = file.section("kernel_config");
  if (is_one_of(kernels.peek("name"), {"liger_kernel"}))
    set_kernels(settings, {.layers = kernels.find("name")});
  read_factory_v1_strategy(settings, file);
  file.account("llama_factory_v1");
}

}  // namespace busgauge::formats
