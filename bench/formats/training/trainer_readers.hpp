#pragma once

// What the readers of trainers' files share.

#include <deque>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "formats/training/trainer_config.hpp"
#include "formats/training/trainer_keys.hpp"

namespace busgauge::formats {

// Collects what the files say. Values are text for the job's flags, so nothing reads them back. Wherever the
// origin is a pointer, null means that the file does not say it, and nothing is set.
class TrainerSettings {
 public:
  // With `deepspeed_given`, the user has passed DeepSpeed's file, so the one that a file names is not read.
  explicit TrainerSettings(bool deepspeed_given) : deepspeed_given_(deepspeed_given) {}

  bool deepspeed_given() const { return deepspeed_given_; }

  Section open(const std::string& path, YamlValue root);
  // The file that a value in `parent` names: from here, from a folder above `parent`, or among those that a
  // trainer ships.
  Section open_named(const Section& parent, const YamlValue& name);

  void set(std::string_view name, std::string_view value, const YamlValue* origin,
           Firmness firmness = Firmness::stated);
  // What the trainer of that file does unless it is told otherwise.
  void by_default(std::string_view name, std::string_view value, const Section& file);
  // The nearest that the job's flags can say. The report names it.
  void approximate(std::string_view name, std::string_view value, const YamlValue* origin);
  // These leave "auto" to other files.
  void copy(std::string_view name, const YamlValue* value);
  void copy_switch(std::string_view name, const YamlValue* value);
  // Adds to what is offloaded.
  void offload(std::string_view part, const YamlValue* origin);

  // For the report, as long as the flag keeps the value that was set last.
  void note(std::string_view name, Code code, Severity severity, std::vector<Field> evidence);

  TrainerJob finish();

 private:
  bool deepspeed_given_;
  std::deque<TrainerFile> files_;
  std::set<std::string_view> offloaded_;
  TrainerJob job_;
};

// One for each format.
void read_axolotl_config(TrainerSettings& settings, const Section& file);
void read_llama_factory_config(TrainerSettings& settings, const Section& file);
void read_llama_factory_v1_config(TrainerSettings& settings, const Section& file);
void read_trl_config(TrainerSettings& settings, const Section& file);
void read_transformers_config(TrainerSettings& settings, const Section& file);
void read_torchtune_config(TrainerSettings& settings, const Section& file);
void read_torchtitan_config(TrainerSettings& settings, const Section& file);
void read_accelerate_config(TrainerSettings& settings, const Section& file);
void read_deepspeed_config(TrainerSettings& settings, const Section& file);

// DeepSpeed's settings under `key`, or in the file that it names. False if there are none.
bool read_deepspeed_key(TrainerSettings& settings, const Section& parent, std::string_view key);
// For a key that says where `part` is offloaded to. Only host memory is modelled.
void read_offload_device(TrainerSettings& settings, const YamlValue* device, std::string_view part);
// The ZeRO stage, and DeepSpeed's defaults for what `zero` leaves out.
void read_zero_stage(TrainerSettings& settings, const Section& zero, const YamlValue& stage);

// accelerate's fsdp_config, in which `version` holds unless it names one. Returns the version.
int read_fsdp_config(TrainerSettings& settings, const Section& fsdp, const YamlValue& origin, int version);
// `fsdp` and `fsdp_config` as transformers has them. Returns the version, or 0 without FSDP.
int read_fsdp_arguments(TrainerSettings& settings, const Section& file, const YamlValue* version);

// The axes of a mesh whose product is the number of GPUs. Null is 1, except that `shard` may then be the
// rest.
struct MeshSizes {
  const YamlValue* replicate = nullptr;
  const YamlValue* shard = nullptr;
  const YamlValue* tensor = nullptr;
  const YamlValue* context = nullptr;
  const YamlValue* pipeline = nullptr;
  const YamlValue* expert = nullptr;  // as a factor of its own, over which the other weights are sharded too
};
// `fsdp`: the weights are sharded by FSDP2, also where `shard` is null.
void read_mesh_sizes(TrainerSettings& settings, const MeshSizes& sizes, bool fsdp);
// accelerate's parallelism_config.
void read_parallelism_config(TrainerSettings& settings, const Section& parent);

// transformers' TrainingArguments, but for precision and kernels, which the trainers combine with their own
// keys.
void read_training_arguments(TrainerSettings& settings, const Section& file);
// Those of them that axolotl passes on under the same names.
void read_ddp_arguments(TrainerSettings& settings, const Section& file);
// `kind` is the value of --recompute, or empty for the framework's.
void set_checkpointing(TrainerSettings& settings, const YamlValue& origin, bool on,
                       std::string_view kind = "");
// The mode and option of torchtitan and torchtune: "full", or "selective" with "op" or a number of layers.
void read_selective_checkpointing(TrainerSettings& settings, const YamlValue& mode, const YamlValue* option);
// The value of --recompute that use_reentrant asks for; empty if it is absent.
std::string_view checkpoint_kind(const YamlValue* use_reentrant);

void read_model_name(TrainerSettings& settings, const Section& file, const YamlValue* name);
void read_optimizer_name(TrainerSettings& settings, const YamlValue* origin, std::string_view name);
// Returns whether the kernel skips the work between packed samples, and does not merely mask it.
bool read_attention_name(TrainerSettings& settings, const YamlValue* origin, std::string_view name);
// For a value such as "bfloat16" or "fp32".
void read_type_name(TrainerSettings& settings, std::string_view flag, const YamlValue* type);

struct FusedKernels {
  const YamlValue* layers = nullptr;
  const YamlValue* loss = nullptr;         // the cross entropy alone, which still gets all the logits
  const YamlValue* linear_loss = nullptr;  // with the output head, a few tokens at a time
};
void set_kernels(TrainerSettings& settings, const FusedKernels& kernels,
                 Firmness firmness = Firmness::stated);

struct SequenceKeys {
  const YamlValue* length = nullptr;
  int usual_length = 0;
  const YamlValue* packing = nullptr;  // with attention that stays within each sample
  bool full = false;                   // sequences are padded or packed to `length`
  int shortest_sample = 0;
};
void read_sequences(TrainerSettings& settings, const Section& file, const SequenceKeys& keys);

// peft's LoraConfig.
struct AdapterKeys {
  const YamlValue* rank = nullptr;
  const YamlValue* dropout = nullptr;
  const YamlValue* dora = nullptr;
  const YamlValue* targets = nullptr;
  const YamlValue* target_parameters = nullptr;
  const YamlValue* saved_modules = nullptr;
};
struct AdapterDefaults {
  int rank = 0;
  bool dropout = false;
  bool all_linear = false;  // else peft's choice
};
void read_adapters(TrainerSettings& settings, const Section& file, const AdapterKeys& keys,
                   const AdapterDefaults& usual);
// Modules outside the layers that are trained whole.
void read_trained_modules(TrainerSettings& settings, const Section& file, const YamlValue* modules);
// Of the frozen weights. Throws InputError if there are no adapters to train.
void set_quantized(TrainerSettings& settings, const YamlValue* origin, std::int64_t bits, bool adapters);

}  // namespace busgauge::formats
