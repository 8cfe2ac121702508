#include "cli/job_flags.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "cli/inputs.hpp"
#include "core/error.hpp"
#include "formats/training/load_model.hpp"
#include "model/training/conventions.hpp"
#include "model/training/modules.hpp"

namespace busgauge::cli {
namespace {

constexpr int most_sequences = 1 << 16;
constexpr int longest_sequence = 1 << 24;
constexpr int longest_axis = 1 << 16;
constexpr int highest_lora_rank = 1 << 14;
constexpr double most_flag_elements = 1e15;
constexpr double largest_bucket_mb = 1e9;
constexpr double shortest_pass_s = 1e-9;
constexpr double longest_pass_s = 1e6;

template <NamedEnum Enum>
Enum flag_name(const FlagValue& value) {
  return located(value.where, [&] { return parse_name<Enum>(value.text, "value"); });
}

bool flag_is_on(const FlagValue& value) {
  return located(value.where, [&] { return require_name(value.text, name_list("off", "on"), "value"); }) == 1;
}

DataType flag_type(const FlagValue& value) {
  constexpr auto names = name_list("bf16", "bfloat16", "fp16", "float16", "fp32", "float32");
  constexpr std::array types{DataType::bf16, DataType::fp16, DataType::fp32};
  return types[located(value.where, [&] { return require_name(value.text, names, "type"); }) / 2];
}

double flag_number(const FlagValue& value, std::string_view text, double least, double most) {
  const double number = parse_positive(text, value.where);
  if (number < least || number > most) {
    throw InputError("{}: {} is not from {} to {}", value.where, number, least, most);
  }
  return number;
}

// DeepSpeed's files write these as 5e8.
model::Count flag_elements(const FlagValue& value) {
  if (value.text == "0" || value.text == "0.0") return 0;
  return std::llround(flag_number(value, value.text, 1, most_flag_elements));
}

model::Count flag_elements_or_auto(const FlagValue& value) {
  return lower_case(value.text) == "auto" ? model::ZeroSettings::automatic : flag_elements(value);
}

void set_models(model::JobRequest& request, const FlagValue& value) {
  for (const std::string_view item : paths_or_names(value.text)) {
    model::ModelShape model = located(value.where, [&] { return formats::load_model(std::string(item)); });
    if (std::ranges::find(request.models, model.name, &model::ModelShape::name) != request.models.end())
      model.name = item;
    request.models.push_back(std::move(model));
  }
}

void set_gpus(model::JobRequest& request, const FlagValue& value) {
  if (lower_case(value.text) == "all") return;
  for (const std::string_view item : split(value.text, ',')) {
    const int gpus = parse_count(item, value.where);
    if (std::ranges::find(request.gpus, gpus) == request.gpus.end()) request.gpus.push_back(gpus);
  }
}

// "32k" is 32,768.
std::vector<model::Count> flag_counts(const FlagValue& value, int most) {
  constexpr int thousand = 1024;
  std::vector<model::Count> counts;
  for (std::string_view item : split(value.text, ',')) {
    const int unit = item.ends_with('k') || item.ends_with('K')   ? thousand
                     : item.ends_with('m') || item.ends_with('M') ? thousand * thousand
                                                                  : 1;
    if (unit > 1) item.remove_suffix(1);
    const model::Count count = model::Count{unit} * parse_count(item, value.where, most);
    if (count > most) throw InputError("{}: {} is above {}", value.where, count, most);
    if (std::ranges::find(counts, count) == counts.end()) counts.push_back(count);
  }
  if (counts.empty()) throw InputError("{} needs a number", value.where);
  return counts;
}

model::Count flag_count(const FlagValue& value, int most) {
  const std::vector<model::Count> counts = flag_counts(value, most);
  if (counts.size() > 1) throw InputError("{} takes one number", value.where);
  return counts.front();
}

template <int model::Job::*Axis>
void set_axis(model::JobRequest& request, const FlagValue& value) {
  request.common.*Axis = parse_count(value.text, value.where, longest_axis);
}

void set_strategies(model::JobRequest& request, const FlagValue& value) {
  request.strategies =
      located(value.where, [&] { return parse_names<model::Strategy>(value.text, "strategy"); });
  if (lower_case(value.text) == "all") request.searched.emplace();
}

// Whoever offloads the weights also updates them on the CPU.
void set_offload(model::JobRequest& request, const FlagValue& value) {
  constexpr auto names = name_list("optimizer", "parameters", "activations", "none");
  model::Offload& offload = request.common.offload;
  for (const std::string_view item : split(value.text, ',')) {
    const std::string_view name =
        names[located(value.where, [&] { return require_name(item, names, "value"); })];
    offload.parameters = offload.parameters || name == "parameters";
    offload.optimizer = offload.optimizer || offload.parameters || name == "optimizer";
    offload.activations = offload.activations || name == "activations";
  }
}

bool offloads(const model::JobRequest& request) { return request.common.offload.any(); }

bool has_adapters(const model::JobRequest& request) { return request.common.lora.rank > 0; }

bool may_quantize_experts(const model::JobRequest& request) {
  return request.common.lora.frozen_bits > 0 &&
         std::ranges::any_of(request.models,
                             [](const model::ModelShape& shape) { return shape.experts.count > 0; });
}

// A file's adapter settings give way to --lora-rank 0; a flag without a rank is a slip.
model::Lora& adapters_for(model::JobRequest& request, const FlagValue& value) {
  if (!has_adapters(request) && value.from_flag) throw InputError("{} needs --lora-rank", value.where);
  return request.common.lora;
}

bool has_module(const model::ModelShape& shape, std::string_view name) {
  return std::ranges::any_of(shape.layers, [&](const model::LayerKind& kind) {
    return std::ranges::any_of(model::layer_modules(shape, kind, 1), [&](const model::Module& module) {
      const bool of_mixture = shape.has(model::Trait::adapted_experts) && kind.sparse &&
                              find_name(name, name_list("gate", "gate_proj", "up_proj", "down_proj",
                                                        "gate_up_proj", "w1", "w2", "w3"));
      return of_mixture ||
             (model::is_adaptable_matrix(module, shape) && model::target_name(module, shape) == name);
    });
  });
}

// peft skips the names that a model lacks, as long as one is left. On the command line such a name is a slip.
void set_lora_targets(model::JobRequest& request, const FlagValue& value) {
  model::Lora& lora = adapters_for(request, value);
  if (find_name(value.text, name_list("all", "all-linear"))) return;
  std::vector<ForeignText> unmatched;
  for (const std::string_view item : split(value.text, ',')) {
    const auto has_it = [&](const model::ModelShape& shape) { return has_module(shape, item); };
    if (value.from_flag || std::ranges::all_of(request.models, has_it)) {
      lora.targets.emplace_back(item);
    } else {
      unmatched.push_back({std::string(item)});
    }
  }
  if (unmatched.empty() || !has_adapters(request)) return;
  if (lora.targets.empty())
    throw InputError("{}: the model has none of the modules {:.200}; give --lora-targets", value.where,
                     value.text);
  request.findings.push_back({Code::lora_targets_unmatched,
                              Severity::note,
                              Subject::of_setting("--lora-targets"),
                              {{"targets", unmatched}}});
}

void set_frozen_weights(model::JobRequest& request, const FlagValue& value) {
  constexpr auto names = name_list("int8", "fp8", "nf4", "fp4");
  const std::size_t index = located(value.where, [&] { return require_name(value.text, names, "type"); });
  adapters_for(request, value).frozen_bits = index < 2 ? 8 : 4;
}

void set_checkpointing(model::JobRequest& request, const FlagValue& value) {
  if (flag_is_on(value)) request.common.recompute = model::usual_checkpoint(request.common.framework);
}

void set_compute(model::JobRequest& request, const FlagValue& value) {
  const std::vector<std::string_view> passes = split(value.text, ',');
  if (passes.size() != 2)
    throw InputError("{}: expected FORWARD_S,BACKWARD_S, such as 0.2,0.45", value.where);
  if (request.models.size() > 1)
    throw InputError("{} is the time of one model, but --model lists several", value.where);
  request.common.compute = {Seconds(flag_number(value, passes[0], shortest_pass_s, longest_pass_s)),
                            Seconds(flag_number(value, passes[1], shortest_pass_s, longest_pass_s))};
}

template <model::Strategy... Wanted>
bool uses_strategy(const model::JobRequest& request) {
  return std::ranges::any_of(request.strategies,
                             [](model::Strategy strategy) { return ((strategy == Wanted) || ...); });
}

bool uses_megatron(const model::JobRequest& request) { return model::is_megatron(request.common); }

// A search may add any axis.
template <int model::Job::*Axis>
bool may_have_axis(const model::JobRequest& request) {
  return request.common.*Axis > 1 || request.searched;
}

bool may_have_tensor_axis(const model::JobRequest& request) {
  return request.common.tensor > 1 || uses_strategy<model::Strategy::tp>(request);
}

constexpr auto uses_ddp = uses_strategy<model::Strategy::ddp>;
constexpr auto uses_fsdp =
    uses_strategy<model::Strategy::fsdp2, model::Strategy::fsdp1, model::Strategy::hsdp>;
constexpr auto uses_zero =
    uses_strategy<model::Strategy::zero1, model::Strategy::zero2, model::Strategy::zero3>;
constexpr auto uses_zero3 = uses_strategy<model::Strategy::zero3>;

using FlagIn = const FlagValue&;
using FlagOut = model::JobRequest&;

constexpr auto basic_job_flags = std::to_array<JobFlag>({
    {"model", "LIST", "", "A catalog name, a config.json, or a size such as 7B", set_models},
    {"strategy", "LIST", "all",
     "ddp, fsdp2, fsdp1, hsdp, zero1, zero2, zero3 or tp; all also searches the axes, micro-batch and "
     "recomputation that are not given",
     set_strategies},
    {"gpus", "LIST", "all", "How many of the system's GPUs the job uses", set_gpus},
    {"framework", "NAME", "torch",
     "torch, transformers, axolotl, trl, llama-factory, unsloth, torchtune, torchtitan or megatron",
     [](FlagOut r, FlagIn v) { r.common.framework = flag_name<model::Framework>(v); }},
    {"objective", "NAME", "", "sft, the default; dpo; kto; or orpo, for pairs without a reference model",
     [](FlagOut r, FlagIn v) { r.common.objective = flag_name<model::Objective>(v); }},
    {"micro-batch", "LIST", "1", "Sequences that a GPU takes at once",
     [](FlagOut r, FlagIn v) {
       r.micro_batches = flag_counts(v, most_sequences);
       r.common.micro_batch = r.micro_batches.front();
     }},
    {"seq-len", "LIST", "2048", "Tokens in a sequence; 32k is 32,768",
     [](FlagOut r, FlagIn v) {
       r.seq_lens = flag_counts(v, longest_sequence);
       r.common.seq_len = r.seq_lens.front();
     }},
    {"sample-len", "N", "",
     "Sequences are packed from samples of this mean length, and attention stays within each",
     [](FlagOut r, FlagIn v) { r.common.sample_len = flag_count(v, longest_sequence); }},
    {"global-batch", "N", "", "Sequences in a step on all GPUs, in place of --grad-accum",
     [](FlagOut r, FlagIn v) { r.global_batch = parse_count(v.text, v.where); }},
    {"grad-accum", "N", "1", "A replica's micro-batches in a step",
     [](FlagOut r, FlagIn v) { r.common.grad_accum = parse_count(v.text, v.where, most_sequences); },
     [](const model::JobRequest& r) { return !r.global_batch; }},
});

constexpr auto layout_job_flags = std::to_array<JobFlag>({
    {"shard-size", "N", "best", "GPUs that share one copy under hsdp; or node",
     [](FlagOut r, FlagIn v) {
       if (v.text != "best")
         r.common.shard_size = v.text == "node" ? model::whole_node : parse_count(v.text, v.where);
     },
     uses_strategy<model::Strategy::hsdp>},
    {"tp", "N", "", "GPUs that divide each layer's matrices", set_axis<&model::Job::tensor>},
    {"sequence-parallel", "", "", "They also divide the tokens between the matrices",
     [](FlagOut r, FlagIn v) { r.common.sequence_parallel = flag_is_on(v); }, may_have_tensor_axis},
    {"tp-overlap", "", "", "Sequence parallelism whose collectives run beside the GEMMs",
     [](FlagOut r, FlagIn v) { r.common.tensor_overlap = flag_is_on(v); }, may_have_tensor_axis},
    {"cp", "N", "", "GPUs that divide each sequence", set_axis<&model::Job::context>},
    {"cp-kind", "NAME", "", "ring or ulysses; the default is ulysses under DeepSpeed, else ring",
     [](FlagOut r, FlagIn v) { r.common.context_kind = flag_name<model::ContextKind>(v); },
     may_have_axis<&model::Job::context>},
    {"ep", "N", "", "GPUs that divide the experts; they are reused from the other axes",
     set_axis<&model::Job::expert>},
    {"pp", "N", "", "GPUs that divide the layers", set_axis<&model::Job::pipeline>},
    {"virtual-stages", "N", "", "Chunks of layers on each of them, interleaved",
     set_axis<&model::Job::virtual_stages>},
    {"pp-schedule", "NAME", "", "1f1b, or sequential as with device_map",
     [](FlagOut r, FlagIn v) { r.common.pipeline_schedule = flag_name<model::PipelineSchedule>(v); },
     may_have_axis<&model::Job::pipeline>},
});

constexpr auto adapter_job_flags = std::to_array<JobFlag>({
    {"lora-rank", "R", "0", "Train LoRA adapters of this rank; 0 is full fine-tuning",
     [](FlagOut r, FlagIn v) { r.common.lora.rank = parse_integer(v.text, v.where, 0, highest_lora_rank); }},
    {"lora-targets", "LIST", "all-linear", "Modules that get adapters, such as q_proj,v_proj",
     set_lora_targets, has_adapters},
    {"qlora", "", "off", "Keep the frozen matrices in 4 bits",
     [](FlagOut r, FlagIn v) { adapters_for(r, v).frozen_bits = flag_is_on(v) ? 4 : 0; }, has_adapters},
    {"frozen-dtype", "TYPE", "", "Keep the frozen matrices in int8, fp8, nf4 or fp4", set_frozen_weights,
     has_adapters},
    {"quantize-experts", "on|off", "", "The routed experts are quantized with the other frozen matrices",
     [](FlagOut r, FlagIn v) { r.common.lora.quantized_experts = flag_is_on(v); }, may_quantize_experts},
    {"lora-dropout", "", "", "The adapters' inputs pass a dropout",
     [](FlagOut r, FlagIn v) { adapters_for(r, v).dropout = has_adapters(r); }, has_adapters},
    {"dora", "", "", "The adapters are DoRA's",
     [](FlagOut r, FlagIn v) { adapters_for(r, v).dora = has_adapters(r); }, has_adapters},
    {"lora-experts", "", "", "The routed experts get adapters too",
     [](FlagOut r, FlagIn v) { adapters_for(r, v).experts = has_adapters(r); }, has_adapters},
    {"train-embedding", "on|off", "", "The embedding is trained; by default, unless there are adapters",
     [](FlagOut r, FlagIn v) { r.common.trained.embedding = flag_is_on(v); }},
    {"train-head", "on|off", "", "The output head is trained; by default, unless there are adapters",
     [](FlagOut r, FlagIn v) { r.common.trained.head = flag_is_on(v); }},
    {"train-encoders", "on|off", "",
     "Image and audio encoders are trained; by default, unless there are adapters",
     [](FlagOut r, FlagIn v) { r.common.trained.encoders = flag_is_on(v); }},
    {"train-layers", "N", "", "Only the last N layers are trained, or get adapters",
     [](FlagOut r, FlagIn v) { r.common.trained.last_layers = parse_count(v.text, v.where); }},
});

constexpr auto memory_job_flags = std::to_array<JobFlag>({
    {"checkpointing", "", "off", "Compute each layer's forward again in backward", set_checkpointing},
    {"recompute", "NAME", "", "Checkpoint in another way: layers, reentrant, alternate or ops",
     [](FlagOut r, FlagIn v) { r.common.recompute = flag_name<model::Recompute>(v); }},
    {"offload", "LIST", "", "Keep optimizer, parameters or activations in host memory; or none", set_offload},
    {"host-link", "GB/S", "", "The measured rate of copies between a GPU and its host",
     [](FlagOut r, FlagIn v) {
       r.common.offload.link = Bandwidth::from_gbs(flag_number(v, v.text, 1e-2, 1e4));
     },
     offloads},
    {"host-pageable", "GB/S", "",
     "The same into new memory that is not pinned, which FSDP uses to accumulate gradients",
     [](FlagOut r, FlagIn v) {
       r.common.offload.pageable = Bandwidth::from_gbs(flag_number(v, v.text, 1e-2, 1e4));
     },
     offloads},
    {"host-optimizer", "N", "", "Parameters that a rank's CPU optimizer updates per second, such as 1.5e9",
     [](FlagOut r, FlagIn v) { r.common.offload.optimizer_rate = flag_number(v, v.text, 1e4, 1e13); },
     offloads},
    {"param-dtype", "TYPE", "bf16", "bf16, fp16 or fp32",
     [](FlagOut r, FlagIn v) { r.common.param_type = flag_type(v); }},
    {"load-dtype", "TYPE", "",
     "The type in which the trainer loads the model; DDP keeps it, and FSDP and ZeRO send --param-dtype",
     [](FlagOut r, FlagIn v) { r.common.load_type = flag_type(v); }},
    {"reduce-dtype", "TYPE", "bf16", "Of the gradients under FSDP, ZeRO and Megatron; follows --param-dtype",
     [](FlagOut r, FlagIn v) { r.common.reduce_type = flag_type(v); },
     [](const model::JobRequest& r) { return uses_fsdp(r) || uses_zero(r) || uses_megatron(r); }},
    {"gemm-dtype", "TYPE", "", "Of the layers' GEMMs: bf16, fp8 or fp4",
     [](FlagOut r, FlagIn v) { r.common.gemm_type = flag_name<model::GemmType>(v); }},
    {"master-weights", "on|off", "", "Keep an fp32 copy of the trained weights",
     [](FlagOut r, FlagIn v) { r.common.master_weights = flag_is_on(v); }},
    {"optimizer", "NAME", "adamw", "adamw, adamw-8bit, adamw-4bit, adamw-bf16, momentum, adafactor or none",
     [](FlagOut r, FlagIn v) { r.common.optimizer = flag_name<model::Optimizer>(v); }},
    {"optimizer-in-backward", "", "", "Each gradient is applied and freed as soon as it is made",
     [](FlagOut r, FlagIn v) { r.common.optimizer_in_backward = flag_is_on(v); }},
    {"kernels", "NAME", "eager", "eager, fused-loss, fused-layers, or fused for both, as by Liger",
     [](FlagOut r, FlagIn v) { r.common.kernels = flag_name<model::Kernels>(v); }},
    {"logits", "NAME", "",
     "whole, chunked, or narrow for whole in 16 bits; the default is chunked with a fused loss",
     [](FlagOut r, FlagIn v) { r.common.logits = flag_name<model::Logits>(v); }},
    {"tiled-mlp", "", "", "The MLP runs on a few tokens at a time",
     [](FlagOut r, FlagIn v) { r.common.tiled_mlp = flag_is_on(v); }},
    {"attention", "NAME", "sdpa", "sdpa, flash3, flash2, flash1 or unfused",
     [](FlagOut r, FlagIn v) { r.common.attention = flag_name<model::AttentionKernel>(v); }},
    {"compute", "FORWARD_S,BACKWARD_S", "", "One micro-batch's measured time, in place of the model's",
     set_compute},
});

constexpr auto sync_job_flags = std::to_array<JobFlag>({
    {"bucket-mb", "N", "", "DDP's bucket_cap_mb",
     [](FlagOut r, FlagIn v) {
       r.common.bucket = static_cast<Bytes>(flag_number(v, v.text, 1.0 / mib, largest_bucket_mb) * mib);
     },
     uses_ddp},
    {"grad-overlap", "on|off", "", "Megatron's overlap-grad-reduce and overlap-param-gather",
     [](FlagOut r, FlagIn v) { r.common.gradient_overlap = flag_is_on(v); }, uses_megatron},
    {"find-unused", "on|off", "", "DDP's find_unused_parameters",
     [](FlagOut r, FlagIn v) { r.common.find_unused = flag_is_on(v); }, uses_ddp},
    {"no-reshard", "", "off", "FSDP keeps parameters gathered between forward and backward",
     [](FlagOut r, FlagIn v) { r.common.reshard = !flag_is_on(v); }, uses_fsdp},
    {"backward-prefetch", "on|off", "", "FSDP1 gathers the next unit during backward",
     [](FlagOut r, FlagIn v) { r.common.backward_prefetch = flag_is_on(v); },
     uses_strategy<model::Strategy::fsdp1>},
    {"wrap-min-params", "N", "", "FSDP1 wraps modules of at least this many parameters, not layers",
     [](FlagOut r, FlagIn v) {
       r.common.wrap_min_params = std::llround(flag_number(v, v.text, 1, most_flag_elements));
     },
     [](const model::JobRequest& r) { return uses_strategy<model::Strategy::fsdp1>(r) && !has_adapters(r); }},
    {"sync-each-batch", "on|off", "", "DDP or FSDP reduces gradients after every micro-batch",
     [](FlagOut r, FlagIn v) { r.common.sync_each_batch = flag_is_on(v); },
     [](const model::JobRequest& r) { return uses_ddp(r) || uses_fsdp(r); }},
    {"zero-overlap", "on|off", "", "DeepSpeed's overlap_comm",
     [](FlagOut r, FlagIn v) { r.common.zero.overlap = flag_is_on(v); }, uses_zero},
    {"zero-reduce-bucket", "N", "", "DeepSpeed's reduce_bucket_size, in elements, or auto",
     [](FlagOut r, FlagIn v) { r.common.zero.reduce_bucket = flag_elements_or_auto(v); }, uses_zero},
    {"zero-prefetch-bucket", "N", "", "Its stage3_prefetch_bucket_size, or auto",
     [](FlagOut r, FlagIn v) { r.common.zero.prefetch_bucket = flag_elements_or_auto(v); }, uses_zero3},
    {"zero-persistence", "N", "", "Its stage3_param_persistence_threshold, or auto",
     [](FlagOut r, FlagIn v) { r.common.zero.persistence_threshold = flag_elements_or_auto(v); }, uses_zero3},
    {"zero-hpz", "N", "", "Its zero_hpz_partition_size",
     [](FlagOut r, FlagIn v) { r.common.zero.secondary_shard = parse_count(v.text, v.where); }, uses_zero3},
    {"zero-max-live", "N", "", "Its stage3_max_live_parameters",
     [](FlagOut r, FlagIn v) { r.common.zero.max_live = flag_elements(v); }, uses_zero3},
    {"zero-max-reuse", "N", "", "Its stage3_max_reuse_distance",
     [](FlagOut r, FlagIn v) { r.common.zero.max_reuse_distance = flag_elements(v); }, uses_zero3},
});

constexpr auto job_flag_group_table = std::to_array<JobFlagGroup>({
    {"The job", basic_job_flags},
    {"Layout", layout_job_flags},
    {"Adapters and frozen parts", adapter_job_flags},
    {"Memory, precision and kernels", memory_job_flags},
    {"Settings of DDP, FSDP, DeepSpeed and Megatron", sync_job_flags},
});

}  // namespace

std::span<const JobFlagGroup> job_flag_groups() { return job_flag_group_table; }

}  // namespace busgauge::cli
