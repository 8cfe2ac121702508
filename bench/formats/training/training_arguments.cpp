// What the trainers take over from transformers: its TrainingArguments, and its names for optimizers and
// kernels.

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>

#include "core/text.hpp"
#include "formats/training/trainer_readers.hpp"

namespace busgauge::formats {
namespace {

// Instruction and chat data sets have means from about 200 tokens to a few thousand. The file cannot tell.
constexpr int usual_sample_length = 1024;
constexpr int longest_stated_length = 1 << 24;

// The first whose `part` is in a name holds.
struct NameRule {
  std::string_view part;
  std::string_view value;
  bool exact;
};

constexpr auto optimizer_rules = std::to_array<NameRule>({
    {"galore", "adafactor", false},
    {"apollo", "adafactor", false},
    {"lomo", "adafactor", false},
    {"sinkgd", "adafactor", false},
    {"adafactor", "adafactor", true},
    {"flash_adam", "adamw-8bit", false},
    {"adamw_torch_4bit", "adamw-4bit", true},
    {"adamw_4bit", "adamw-4bit", true},
    {"adamw4bit", "adamw-4bit", true},
    {"adamw_torch_8bit", "adamw-8bit", true},
    {"adamw_bnb_8bit", "adamw-8bit", true},
    {"adamw_8bit", "adamw-8bit", true},
    {"adamw8bit", "adamw-8bit", true},
    {"adam8bit", "adamw-8bit", true},
    {"fp8", "adamw-8bit", true},
    {"8bit", "adamw-8bit", false},
    {"anyprecision", "adamw-bf16", false},
    {"adam_mini", "momentum", false},
    {"lion", "momentum", true},
    {"rmsprop", "momentum", true},
    {"adagrad", "momentum", true},
    {"muon", "momentum", false},
    {"dion", "momentum", false},
    {"came", "momentum", false},
    {"sgd", "momentum", false},
    {"onebit", "adamw", false},
    {"grok", "adamw", false},
    {"adam", "adamw", true},
    {"", "adamw", false},
});

constexpr auto attention_rules = std::to_array<NameRule>({
    {"flash_attention_2", "flash2", true},
    {"fa2", "flash2", true},
    {"flash-attn2", "flash2", true},
    {"flash_attention_3", "flash3", true},
    {"fa3", "flash3", true},
    {"flash-attn3", "flash3", true},
    {"4", "flash3", false},
    {"sdp", "sdpa", true},
    {"auto", "sdpa", true},
    {"eager", "unfused", true},
    {"disabled", "unfused", true},
    {"", "flash2", false},
});

const NameRule& apply_name_rules(TrainerSettings& settings, std::string_view flag,
                                 std::span<const NameRule> rules, const YamlValue& origin,
                                 const std::string& name) {
  const NameRule& rule =
      *std::ranges::find_if(rules, [&](const NameRule& each) { return contains(name, each.part); });
  if (rule.exact) {
    settings.set(flag, rule.value, &origin);
  } else {
    settings.approximate(flag, rule.value, &origin);
  }
  return rule;
}

}  // namespace

void read_model_name(TrainerSettings& settings, const Section& file, const YamlValue* name) {
  if (name == nullptr) return;
  const std::filesystem::path beside = std::filesystem::path(file.path()).parent_path() / name->text();
  std::error_code unreadable;
  settings.set("model", std::filesystem::exists(beside, unreadable) ? beside.string() : name->text(), name);
}

void read_optimizer_name(TrainerSettings& settings, const YamlValue* origin, std::string_view name) {
  if (origin == nullptr) return;
  const std::string lower = lower_case(name);
  apply_name_rules(settings, "optimizer", optimizer_rules, *origin, lower);
  if (contains(lower, "layerwise") || contains(lower, "lomo"))
    settings.set("optimizer-in-backward", "on", origin);
  if (contains(lower, "paged"))
    settings.note("optimizer", Code::optimizer_paged, Severity::note, {{"key", ForeignText{origin->where}}});
}

bool read_attention_name(TrainerSettings& settings, const YamlValue* origin, std::string_view name) {
  return origin != nullptr &&
         apply_name_rules(settings, "attention", attention_rules, *origin, lower_case(name))
             .value.starts_with("flash");
}

void read_type_name(TrainerSettings& settings, std::string_view flag, const YamlValue* type) {
  if (type == nullptr) return;
  // "auto" takes the checkpoint's type, which has 16 bits for every current model.
  const std::string_view name = is_one_of(type, {"auto"}) ? "bf16" : type->bare_text();
  settings.set(flag, name.substr(name.rfind('.') + 1), type);
}

void set_kernels(TrainerSettings& settings, const FusedKernels& kernels, Firmness firmness) {
  const YamlValue* loss = kernels.linear_loss != nullptr ? kernels.linear_loss : kernels.loss;
  settings.set("kernels", "fused-loss", loss, firmness);
  settings.set("kernels", loss != nullptr ? "fused" : "fused-layers", kernels.layers, firmness);
  settings.set("logits", kernels.linear_loss != nullptr ? "chunked" : "whole", loss, firmness);
}

void read_sequences(TrainerSettings& settings, const Section& file, const SequenceKeys& keys) {
  settings.by_default("seq-len", std::to_string(keys.usual_length), file);
  settings.copy("seq-len", keys.length);
  const int length = keys.length != nullptr ? keys.length->count(longest_stated_length) : keys.usual_length;
  if (!keys.full && keys.packing == nullptr)
    settings.note("seq-len", Code::sequences_priced_full, Severity::note, {{"length", length}});
  if (keys.packing == nullptr) return;
  const int mean = std::max(usual_sample_length, keys.shortest_sample);
  settings.set("sample-len", std::to_string(mean), keys.packing);
  settings.note("sample-len", Code::sample_length_assumed, Severity::note, {{"length", mean}});
}

void set_checkpointing(TrainerSettings& settings, const YamlValue& origin, bool on, std::string_view kind) {
  // Each library has a switch of its own, and one that is on is enough.
  settings.set("checkpointing", on ? "on" : "off", &origin, on ? Firmness::stated : Firmness::implied);
  if (on && !kind.empty()) settings.set("recompute", kind, &origin);
}

std::string_view checkpoint_kind(const YamlValue* use_reentrant) {
  if (use_reentrant == nullptr) return "";
  return use_reentrant->boolean() ? "reentrant" : "layers";
}

void read_ddp_arguments(TrainerSettings& settings, const Section& file) {
  settings.by_default("strategy", "ddp", file);
  settings.copy("bucket-mb", file.find("ddp_bucket_cap_mb"));
  settings.copy_switch("find-unused", file.find("ddp_find_unused_parameters"));
  const YamlValue* accelerator = file.peek("accelerator_config");
  if (accelerator == nullptr) return;
  const bool named = accelerator->kind == YamlValue::Kind::scalar;
  const Section config = named ? settings.open_named(file, file.require("accelerator_config"))
                               : file.section("accelerator_config");
  settings.copy_switch("sync-each-batch",
                       config.section("gradient_accumulation_kwargs").find("sync_each_batch"));
  config.account("accelerator_config");
}

void read_training_arguments(TrainerSettings& settings, const Section& file) {
  settings.by_default("micro-batch", "8", file);
  settings.copy("micro-batch", file.find("per_device_train_batch_size"));
  settings.copy("grad-accum", file.find("gradient_accumulation_steps"));
  if (const YamlValue* optimizer = file.find("optim"))
    read_optimizer_name(settings, optimizer, optimizer->text());
  settings.set("param-dtype", "fp16", file.enabled("fp16"));
  read_ddp_arguments(settings, file);
  read_fsdp_arguments(settings, file, nullptr);
  read_deepspeed_key(settings, file, "deepspeed");
  read_parallelism_config(settings, file);
}

}  // namespace busgauge::formats
