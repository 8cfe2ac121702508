// The files of TRL's command line, as of TRL 1.21, and those that hold only transformers' TrainingArguments.

#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

// `trl sft` and `trl dpo` take the same kind of file, and only some keys tell them apart.
void read_trl_objective(TrainerSettings& settings, const Section& file) {
  const YamlValue* loss = file.find("loss_type");
  const YamlValue* unpaired = file.find({"desirable_weight", "undesirable_weight"});
  const YamlValue* paired = file.find({"beta", "precompute_ref_log_probs"});
  if (loss != nullptr && !is_one_of(loss, {"nll", "chunked_nll", "dft"})) paired = loss;
  if (is_one_of(loss, {"grpo", "dapo", "bnpo", "dr_grpo"})) refuse_setting(*loss);
  std::string_view objective = "sft";
  if (unpaired != nullptr || is_one_of(loss, {"kto", "apo_zero_unpaired"})) {
    objective = "kto";
  } else if (paired != nullptr) {
    objective = file.flag("precompute_ref_log_probs") || is_one_of(loss, {"simpo"}) ? "orpo" : "dpo";
  }
  settings.set("objective", objective, &file.value());
  settings.note("objective", Code::objective_assumed, Severity::note, {{"objective", objective}});
}

void read_trl_adapters(TrainerSettings& settings, const Section& file) {
  const bool adapters = file.flag("use_peft");
  const AdapterKeys keys{file.find("lora_r"),
                         file.find("lora_dropout"),
                         file.enabled("use_dora"),
                         file.enabled("lora_target_modules"),
                         file.enabled("lora_target_parameters"),
                         file.enabled("lora_modules_to_save")};
  if (adapters) read_adapters(settings, file, keys, {.rank = 16, .dropout = true});
  set_quantized(settings, file.enabled("load_in_8bit"), 8, adapters);
  set_quantized(settings, file.enabled("load_in_4bit"), 4, adapters);
}

// It loads the model in fp32 unless told otherwise, and computes under bf16 autocast.
void read_trl_precision(TrainerSettings& settings, const Section& file) {
  const YamlValue* type = file.find({"dtype", "torch_dtype"});
  if (const YamlValue* passed = file.section("model_init_kwargs").find({"dtype", "torch_dtype"}))
    type = passed;
  settings.by_default("load-dtype", "fp32", file);
  read_type_name(settings, "load-dtype", type);
  const bool wide = type == nullptr || is_one_of(type, {"float32"});
  if (!file.flag("bf16", true) && !file.flag("fp16") && wide)
    settings.set("param-dtype", "fp32", file.find("bf16"));
}

void read_trainer_checkpointing(TrainerSettings& settings, const Section& file) {
  const YamlValue* reentrant = file.section("gradient_checkpointing_kwargs").find("use_reentrant");
  if (const YamlValue* newer = file.section("activation_checkpointing_kwargs").find("use_reentrant"))
    reentrant = newer;
  if (const YamlValue* on = file.find({"activation_checkpointing", "gradient_checkpointing"}))
    set_checkpointing(settings, *on, on->boolean(), checkpoint_kind(reentrant));
}

}  // namespace

void read_trl_config(TrainerSettings& settings, const Section& file) {
  settings.set("framework", "trl", &file.value());
  read_model_name(settings, file, file.find("model_name_or_path"));
  read_trl_objective(settings, file);
  if (const YamlValue* launcher = file.enabled("accelerate_config"))
    read_accelerate_config(settings, settings.open_named(file, *launcher));
  settings.copy("gpus", file.find("num_processes"));
  read_training_arguments(settings, file);
  read_trl_adapters(settings, file);
  read_trl_precision(settings, file);
  settings.by_default("checkpointing", "on", file);
  read_trainer_checkpointing(settings, file);
  settings.offload("activations", file.enabled("activation_offloading"));
  // Its own loss never holds all the logits.
  const YamlValue own_loss{.where = file.path() + ": its trainer's default"};
  set_kernels(settings, {.layers = file.enabled({"use_liger_kernel", "use_liger", "torch_compile"}),
                         .linear_loss = &own_loss});

  const YamlValue* attention = file.find("attn_implementation");
  const bool by_sample = attention != nullptr && read_attention_name(settings, attention, attention->text());
  const YamlValue* packing = file.enabled("packing");
  const bool wrapped = is_one_of(file.find("packing_strategy"), {"wrapped"});
  read_sequences(settings, file,
                 {.length = file.find({"max_length", "max_seq_length"}),
                  .usual_length = 1024,
                  .packing = by_sample && !wrapped ? packing : nullptr,
                  .full = packing != nullptr});
  file.account("trl");
}

// The script that loads the model decides the rest.
void read_transformers_config(TrainerSettings& settings, const Section& file) {
  settings.set("framework", "transformers", &file.value(), Firmness::implied);
  read_training_arguments(settings, file);
  read_trainer_checkpointing(settings, file);
  if (!file.flag("bf16", true) && !file.flag("fp16")) settings.set("param-dtype", "fp32", file.find("bf16"));
  const YamlValue* liger = file.enabled("use_liger_kernel");
  const YamlValue* compiled = file.enabled("torch_compile");
  set_kernels(settings, {liger != nullptr ? liger : compiled, compiled, liger});
  file.account("transformers");
}

}  // namespace busgauge::formats
