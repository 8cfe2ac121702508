#include <fmt/ranges.h>

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

// "AdamW" from "torch.optim.AdamW".
std::string_view last_of_dotted(std::string_view name) { return name.substr(name.rfind('.') + 1); }

// "qwen2_5" gives "qwen2.5", and "1_5b_instruct" "1.5b-instruct".
std::string with_points(std::string_view name) {
  std::string text(name);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool between_digits =
        i > 0 && i + 1 < text.size() && is_ascii_digit(text[i - 1]) && is_ascii_digit(text[i + 1]);
    if (text[i] == '_') text[i] = between_digits ? '.' : '-';
  }
  return text;
}

// torchtune.models.qwen2_5.qlora_qwen2_5_1_5b_instruct
struct ModelBuilder {
  explicit ModelBuilder(std::string_view component) {
    std::string_view function = last_of_dotted(component);
    family = last_of_dotted(component.substr(0, component.rfind('.')));
    quantized = function.starts_with("qlora_");
    adapters = quantized || function.starts_with("lora_");
    if (adapters) function = rest_after(function, "_");
    const std::size_t size_at = function.starts_with(family) ? family.size() : 0;
    model = with_points(function.substr(0, size_at)) + with_points(function.substr(size_at));
  }

  std::string_view family;
  std::string model;
  bool adapters = false;
  bool quantized = false;
};

void read_tune_model(TrainerSettings& settings, const Section& file, const YamlValue& component,
                     const ModelBuilder& builder) {
  const std::optional<YamlValue> usual = table_entry("torchtune", "models", builder.model);
  settings.set("model", usual ? usual->text() : builder.model, &component);
  const YamlValue* folder = file.section("checkpointer").find("checkpoint_dir");
  std::error_code unreadable;
  if (folder != nullptr &&
      std::filesystem::exists(std::filesystem::path(folder->text()) / "config.json", unreadable))
    settings.set("model", folder->text(), folder);
}

void read_tune_adapters(TrainerSettings& settings, const Section& model, const YamlValue& component,
                        const ModelBuilder& builder) {
  const YamlValue* decoder = model.find("decoder_trainable");
  if (is_one_of(decoder, {"frozen", "false"})) refuse_setting(*decoder);
  if (const YamlValue* encoder = model.find("encoder_trainable"))
    settings.set("train-encoders", is_one_of(encoder, {"true", "full"}) ? "on" : "off", encoder);
  if (!builder.adapters) return;
  read_adapters(settings, model,
                {model.find("lora_rank"), model.find("lora_dropout"), model.enabled("use_dora")},
                {.rank = 8, .all_linear = true});
  set_quantized(settings, builder.quantized ? &component : model.enabled("quantize_base"), 4, true);

  const YamlValue& attention = model.require("lora_attn_modules");
  std::vector<std::string> targets = items_of(&attention);
  if (const YamlValue* mlp = model.enabled("apply_lora_to_mlp")) {
    targets.insert(targets.end(), {"gate_proj", "up_proj", "down_proj"});
    if (builder.family == "llama4") settings.set("lora-experts", "on", mlp);
  }
  // transformers fuses the matrices of Phi that torchtune keeps apart.
  const bool fused = builder.family.starts_with("phi");
  std::set<std::string_view> names;
  for (const std::string_view target : targets) {
    if (target == "output_proj") {
      names.insert("o_proj");
    } else if (fused && target != "down_proj") {
      names.insert(target == "gate_proj" || target == "up_proj" ? "gate_up_proj" : "qkv_proj");
    } else {
      names.insert(target);
    }
  }
  settings.set("lora-targets", fmt::format("{}", fmt::join(names, ",")), &attention);
}

void read_tune_loss(TrainerSettings& settings, const Section& file) {
  const YamlValue* loss = file.section("loss").find("_component_");
  const std::string_view name = loss != nullptr ? last_of_dotted(loss->text()) : "";
  const bool paired = name == "DPOLoss" || name == "RSOLoss";
  if (paired) settings.set("objective", "dpo", loss);
  if (contains(name, "PPO") || contains(name, "GRPO")) refuse_setting(*loss);
  // These two work in chunks, but backward keeps every chunk's logits: in fp32 too, unless they are compiled.
  const bool in_chunks = name == "LinearCrossEntropyLoss" || name == "CEWithChunkedOutputLoss";
  if (!paired && !in_chunks && name != "CrossEntropyLoss") file.not_modelled(loss);
  const YamlValue* compile = file.peek("compile");
  const bool by_part = compile != nullptr && compile->kind == YamlValue::Kind::map;
  const auto compiled = [&](std::string_view part) {
    return by_part ? (file.section("compile").flag(part, true) ? compile : nullptr) : file.enabled("compile");
  };
  const YamlValue* compiled_loss = compiled("loss");
  set_kernels(settings,
              {.layers = compiled("model"), .loss = in_chunks ? loss : (paired ? nullptr : compiled_loss)});
  if (in_chunks) settings.set("logits", "narrow", compiled_loss);
}

void read_tune_memory(TrainerSettings& settings, const Section& file) {
  const YamlValue* checkpointing = file.find("enable_activation_checkpointing");
  const YamlValue* mode = file.enabled("ac_mode");
  const YamlValue* option = file.find("ac_option");
  if (checkpointing != nullptr) set_checkpointing(settings, *checkpointing, checkpointing->boolean());
  if (mode != nullptr && !file.flag("enable_activation_checkpointing"))
    read_selective_checkpointing(settings, *mode, option);
  settings.offload("activations", file.enabled("enable_activation_offloading"));
  settings.set("optimizer-in-backward", "on", file.enabled("optimizer_in_bwd"));
  read_type_name(settings, "param-dtype", file.find("dtype"));
  const Section optimizer = file.section("optimizer");
  const YamlValue& component = optimizer.require("_component_");
  read_optimizer_name(settings, &component, last_of_dotted(component.text()));
  if (component.text().ends_with("CPUOffloadOptimizer")) settings.offload("optimizer", &component);
}

// The recipe is named on the command line. torchtune's own files show it in their names.
void read_tune_recipe(TrainerSettings& settings, const Section& file) {
  const std::string name = std::filesystem::path(file.path()).filename().string();
  const bool single = contains(name, "single_device") || contains(name, "low_memory");
  settings.by_default("strategy", single ? "ddp" : "fsdp2", file);
  if (single) settings.by_default("gpus", "1", file);
  settings.note(single ? "gpus" : "strategy", Code::recipe_assumed, Severity::note, {{"single", single}});
  settings.offload("parameters", file.enabled("fsdp_cpu_offload"));
  if (!file.flag("fsdp_reshard_after_forward", true))
    settings.set("no-reshard", "on", file.find("fsdp_reshard_after_forward"));
  read_mesh_sizes(settings,
                  {file.axis("data_parallel_replicate_dim"), file.axis("data_parallel_shard_dim"),
                   file.axis("tensor_parallel_dim"), file.axis("context_parallel_dim")},
                  true);
}

void read_tune_sequences(TrainerSettings& settings, const Section& file) {
  const YamlValue* datasets = file.peek("dataset");
  const YamlValue* packed = nullptr;
  if (datasets != nullptr && datasets->kind == YamlValue::Kind::list) {
    for (const YamlValue& dataset : file.require("dataset").children) {
      if (is_one_of(dataset.find("packed"), {"true"})) packed = dataset.find("packed");
    }
  } else {
    packed = file.section("dataset").enabled("packed");
  }
  const YamlValue* length = file.section("tokenizer").find("max_seq_len");
  constexpr int assumed_length = 2048;
  read_sequences(settings, file, {.length = length, .usual_length = assumed_length, .packing = packed});
  if (length == nullptr)
    settings.note("seq-len", Code::sequence_length_assumed, Severity::warning, {{"length", assumed_length}});
}

}  // namespace

void read_torchtune_config(TrainerSettings& settings, const Section& file) {
  if (!file.has_any({"optimizer"}))
    throw InputError("{}: this file has no optimizer, and describes no training", file.path());
  settings.set("framework", "torchtune", &file.value());
  read_tune_loss(settings, file);
  const Section model = file.section("model");
  const YamlValue& component = model.require("_component_");
  const ModelBuilder builder(component.text());
  read_tune_model(settings, file, component, builder);
  read_tune_adapters(settings, model, component, builder);
  settings.copy("micro-batch", file.find("batch_size"));
  settings.copy("grad-accum", file.find("gradient_accumulation_steps"));
  read_tune_sequences(settings, file);
  read_tune_memory(settings, file);
  read_tune_recipe(settings, file);
  file.account("torchtune");
}

}  // namespace busgauge::formats
