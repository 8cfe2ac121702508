#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "cluster/mesh.hpp"
#include "core/collectives.hpp"
#include "core/findings.hpp"
#include "model/training/model_shape.hpp"

namespace busgauge::model {

// How the data-parallel axis is sharded. `tp` makes it a tensor axis, unless the job has one.
BUSGAUGE_ENUM(Strategy, ddp, fsdp2, fsdp1, hsdp, zero1, zero2, zero3, tp)

enum class Framework {
  torch,
  transformers,
  axolotl,
  trl,
  llama_factory,
  unsloth,
  torchtitan,
  megatron,
  torchtune
};
constexpr auto names_of(Framework) {
  return name_list("torch", "transformers", "axolotl", "trl", "llama-factory", "unsloth", "torchtitan",
                   "megatron", "torchtune");
}

BUSGAUGE_ENUM(ContextKind, ring, ulysses)

// With several virtual stages, 1F1B is interleaved. `sequential` is the plain split of `device_map`.
enum class PipelineSchedule { one_f_one_b, sequential };
constexpr auto names_of(PipelineSchedule) { return name_list("1f1b", "sequential"); }

// Of the layers' GEMMs.
BUSGAUGE_ENUM(GemmType, bf16, fp8, fp4)

// Whether the loss holds all of a micro-batch's logits at once. `narrow` holds them all, but in 16 bits, and
// widens a chunk at a time.
BUSGAUGE_ENUM(Logits, whole, chunked, narrow)

// `momentum` keeps one moment, as SGD with momentum, Lion and Muon do. The state of `adafactor` is too small
// to count, like that of plain SGD and of the optimizers that project gradients to a low rank.
enum class Optimizer { adamw, adamw_8bit, adamw_4bit, adamw_bf16, momentum, adafactor, none };
constexpr auto names_of(Optimizer) {
  return name_list("adamw", "adamw-8bit", "adamw-4bit", "adamw-bf16", "momentum", "adafactor", "none");
}

// `dpo` runs a chosen and a rejected sequence for each example, and both again through a frozen reference.
// `orpo` needs no reference, like SimPO, CPO and DPO whose reference was run beforehand. `kto` trains on one
// sequence, and runs a second without gradients and both through the reference.
BUSGAUGE_ENUM(Objective, sft, dpo, orpo, kto)

// `fused` is what torch.compile or Liger gives; `fused_loss` fuses only the cross entropy, and `fused_layers`
// all but that.
enum class Kernels { eager, fused_loss, fused_layers, fused };
constexpr auto names_of(Kernels) { return name_list("eager", "fused-loss", "fused-layers", "fused"); }

// `sdpa` is what a current PyTorch picks, which on Hopper is cuDNN's. Then come FlashAttention's versions.
// `unfused` stores the scores.
BUSGAUGE_ENUM(AttentionKernel, sdpa, flash3, flash2, flash1, unfused)

// What backward computes again. `layers` stops at a layer's last saved tensor and `reentrant` runs all of
// it. `alternate` checkpoints every second layer; `ops` keeps attention and every second matrix GEMM.
BUSGAUGE_ENUM(Recompute, off, layers, reentrant, alternate, ops)

struct Lora {
  Count rank = 0;                    // 0: full fine-tuning
  std::vector<std::string> targets;  // empty: every linear layer but the output head
  int frozen_bits = 0;               // of a weight of the frozen matrices, if they are quantized
  bool dropout = false;
  bool dora = false;
  bool experts = false;           // the routed experts get adapters too, as with peft's target_parameters
  bool quantized_experts = true;  // frozen_bits holds for the routed experts too
};

// Which parts are trained. Unset, a part is trained in full fine-tuning and frozen beside adapters.
struct TrainedParts {
  std::optional<bool> embedding;
  std::optional<bool> head;
  std::optional<bool> encoders;      // of images and audio
  std::optional<Count> last_layers;  // only these are trained or get adapters
};

// What is kept in host memory.
struct Offload {
  bool optimizer = false;  // with the gradients; the CPU updates the weights
  bool parameters = false;
  bool activations = false;
  std::optional<Bandwidth> link;         // as measured between one GPU and the host
  std::optional<Bandwidth> pageable;     // as measured into memory that is newly allocated and not pinned
  std::optional<double> optimizer_rate;  // as measured: parameters that one rank updates per second

  bool any() const { return optimizer || parameters || activations; }
};

// DeepSpeed's settings, in elements. What is unset takes the framework's value.
struct ZeroSettings {
  static constexpr Count automatic = -1;  // "auto": transformers works it out from the hidden size
  std::optional<Count> reduce_bucket;
  std::optional<Count> prefetch_bucket;
  std::optional<Count> persistence_threshold;
  std::optional<Count> max_live;
  std::optional<Count> max_reuse_distance;
  std::optional<bool> overlap;
  int secondary_shard = 1;  // hpZ's partition size
};

// Of one micro-batch of the whole model on one GPU. Backward includes what checkpointing repeats.
struct MeasuredCompute {
  Seconds forward{};
  Seconds backward{};

  Seconds total() const { return forward + backward; }
};

// As a shard size: all of a node's GPUs.
inline constexpr int whole_node = 0;

// One way to train one model. What is unset takes the framework's value.
struct Job {
  ModelShape model;
  Strategy strategy = Strategy::ddp;
  int gpus = 1;
  std::optional<int> shard_size;  // of hsdp; unset: predict_step() picks the best
  int tensor = 1;
  int context = 1;
  int expert = 1;
  int pipeline = 1;
  int virtual_stages = 1;  // chunks of layers on each rank of the pipeline
  PipelineSchedule pipeline_schedule = PipelineSchedule::one_f_one_b;
  std::optional<ContextKind> context_kind;
  std::optional<bool> sequence_parallel;
  bool tensor_overlap = false;  // sequence parallelism's collectives run beside the GEMMs
  Offload offload;
  Lora lora;
  TrainedParts trained;
  Objective objective = Objective::sft;
  Count micro_batch = 1;  // examples, which may be pairs of sequences
  Count seq_len = 2048;
  std::optional<Count> sample_len;  // the mean of the samples packed into a sequence; attention stays in each
  int grad_accum = 1;
  Recompute recompute = Recompute::off;
  DataType param_type = DataType::bf16;
  DataType reduce_type = DataType::bf16;
  std::optional<DataType> load_type;  // of the weights, before FSDP or DeepSpeed casts them
  Optimizer optimizer = Optimizer::adamw;
  bool optimizer_in_backward = false;  // each gradient is applied and freed as soon as it is made
  Framework framework = Framework::torch;
  Kernels kernels = Kernels::eager;
  AttentionKernel attention = AttentionKernel::sdpa;
  GemmType gemm_type = GemmType::bf16;
  std::optional<Logits> logits;
  bool tiled_mlp = false;                 // the MLP runs on a few tokens at a time, and again in backward
  std::optional<bool> master_weights;     // an fp32 copy of trained 16-bit weights
  bool gradient_overlap = false;          // Megatron's
  std::optional<Bytes> bucket;            // DDP
  std::optional<bool> find_unused;        // DDP
  bool reshard = true;                    // FSDP
  std::optional<bool> backward_prefetch;  // FSDP1
  std::optional<Count> wrap_min_params;   // FSDP1
  std::optional<bool> sync_each_batch;    // reduce gradients after every micro-batch
  ZeroSettings zero;
  std::optional<MeasuredCompute> compute;

  bool is_fsdp() const {
    return strategy == Strategy::fsdp2 || strategy == Strategy::fsdp1 || strategy == Strategy::hsdp;
  }
  bool is_zero() const {
    return strategy == Strategy::zero1 || strategy == Strategy::zero2 || strategy == Strategy::zero3;
  }
  bool shards_weights() const { return is_fsdp() || strategy == Strategy::zero3; }
  int tensor_ranks() const {
    return strategy == Strategy::tp && tensor == 1 ? std::max(1, gpus / (context * pipeline)) : tensor;
  }
  // Whether any axis divides the work of a micro-batch.
  bool is_model_parallel() const { return tensor_ranks() * context * expert * pipeline > 1; }
  // The GPUs that hold the same weights, or shards of them.
  int data_ranks() const { return gpus / (tensor_ranks() * pipeline); }
  // The groups of GPUs that read different sequences.
  int replicas() const { return data_ranks() / context; }
  // The GPUs that divide one copy of the model's states among them.
  int shards() const {
    if (!is_fsdp() && !is_zero()) return 1;
    return strategy == Strategy::hsdp ? shard_size.value_or(data_ranks()) : data_ranks();
  }
  cluster::DeviceMesh mesh() const {
    return {data_ranks() / shards(), shards(), tensor_ranks(), pipeline, context,
            zero.secondary_shard,    expert};
  }
  // That a micro-batch trains on.
  Count sequences() const {
    return micro_batch * (objective == Objective::dpo || objective == Objective::orpo ? 2 : 1);
  }
  // How often a micro-batch's tokens also pass through the model without gradients.
  int reference_passes() const {
    return objective == Objective::kto ? 3 : objective == Objective::dpo ? 1 : 0;
  }
  bool trains_embedding() const { return trained.embedding.value_or(lora.rank == 0); }
  // Of a micro-batch on one GPU.
  Count local_tokens() const { return sequences() * divide_up(seq_len, context); }
  double tokens_per_step() const {
    return static_cast<double>(sequences() * seq_len) * grad_accum * replicas();
  }
};

// Throws InputError with the rule that the job's mesh breaks.
void check_mesh(const Job& job);

// One value of a job, under its flag's name.
struct Setting {
  std::string name;
  std::string value;
  std::string origin;   // "flag", "default" or "train.yml:12: lora_r"
  bool applies = true;  // false: it was given, and has no effect on this job
};

// What `--strategy all` chooses because it was not given.
struct Searched {
  bool tensor = false;
  bool context = false;
  bool expert = false;
  bool pipeline = false;
  bool virtual_stages = false;
  bool micro_batch = false;
  bool recompute = false;
};

// The jobs that a command line asks for: each model and batch under each strategy on each number of GPUs.
struct JobRequest {
  Job common;
  std::vector<ModelShape> models;
  std::vector<Strategy> strategies;
  std::vector<int> gpus;             // empty: all of the system's
  std::vector<Count> seq_lens;       // empty: that of `common`
  std::vector<Count> micro_batches;  // likewise
  std::optional<Searched> searched;
  std::optional<Count> global_batch;  // sequences a step, from which the accumulation follows
  std::vector<Setting> settings;      // every value, with where it came from
  std::vector<Finding> findings;      // what the trainer's files ask for and is not modelled, or was assumed

  // `common` for each model and sequence length. Only jobs of one of these can be ranked against each other.
  std::vector<Job> questions() const;

  // With the accumulation that the global batch asks for. Throws InputError for an impossible mesh, or if the
  // GPUs cannot share the batch evenly.
  Job completed(Job job) const;

  // For a command that takes one job. Throws InputError if the request lists several.
  Job only_job(int system_gpus) const;
};

inline bool same_question(const Job& one, const Job& other) {
  return one.model.name == other.model.name && one.seq_len == other.seq_len;
}

}  // namespace busgauge::model
