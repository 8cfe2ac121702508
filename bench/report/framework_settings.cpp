// A job's layout in the words of its framework, to paste there.

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "model/training/conventions.hpp"
#include "report/predict_report.hpp"

namespace busgauge::report {
namespace {

using model::Framework;
using model::Job;
using model::Recompute;
using model::Strategy;

class SettingLines {
 public:
  template <class... Args>
  void add(bool wanted, fmt::format_string<Args...> format, Args&&... args) {
    if (wanted) lines_.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  std::string joined(std::string_view separator) const {
    return fmt::format("{}", fmt::join(lines_, separator));
  }

 private:
  std::vector<std::string> lines_;
};

int zero_stage(const Job& job) {
  return job.strategy == Strategy::zero1 ? 1 : (job.strategy == Strategy::zero2 ? 2 : 3);
}

bool has_fsdp(const Job& job) { return job.is_fsdp() && (job.data_ranks() > 1 || job.offload.parameters); }

std::string megatron_arguments(const Job& job) {
  const bool ulysses = model::context_kind_of(job) == model::ContextKind::ulysses;
  const bool uneven =
      job.model.layers.size() % (static_cast<std::size_t>(job.pipeline) * job.virtual_stages) != 0;
  SettingLines lines;
  lines.add(true,
            "--tensor-model-parallel-size {} --pipeline-model-parallel-size {} --context-parallel-size {}",
            job.tensor_ranks(), job.pipeline, job.context);
  lines.add(
      job.expert > 1,
      "--expert-model-parallel-size {} --expert-tensor-parallel-size 1 --moe-token-dispatcher-type alltoall",
      job.expert);
  lines.add(job.virtual_stages > 1, "--num-virtual-stages-per-pipeline-rank {}", job.virtual_stages);
  lines.add(uneven, "--account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split");
  lines.add(job.context > 1, "--cp-comm-type {}", ulysses ? "a2a" : "p2p");
  lines.add(model::is_sequence_parallel(job), "--sequence-parallel{}",
            job.tensor_overlap ? " --tp-comm-overlap" : "");
  lines.add(job.is_zero(), "--use-distributed-optimizer{}",
            job.gradient_overlap ? " --overlap-param-gather" : "");
  lines.add(has_fsdp(job), "--use-torch-fsdp2");
  lines.add(job.gradient_overlap, "--overlap-grad-reduce");
  lines.add(job.recompute != Recompute::off,
            "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1");
  lines.add(job.offload.optimizer, "--optimizer-cpu-offload");
  lines.add(job.gemm_type == model::GemmType::fp8, "--fp8-format hybrid");
  lines.add(true, "--seq-length {} --micro-batch-size {} --global-batch-size {}", job.seq_len,
            job.micro_batch, job.micro_batch * job.grad_accum * job.replicas());
  return lines.joined(" \\\n");
}

// torchtitan counts the context axis apart from the shards, and its batches in tokens.
std::string torchtitan_arguments(const Job& job) {
  const int shard = std::max(1, job.shards() / job.context);
  SettingLines lines;
  lines.add(true,
            "--parallelism.data_parallel_replicate_degree {} --parallelism.data_parallel_shard_degree {}",
            job.replicas() / shard, shard);
  lines.add(job.tensor_ranks() > 1, "--parallelism.tensor_parallel_degree {}", job.tensor_ranks());
  lines.add(job.context > 1, "--parallelism.context_parallel_degree {}", job.context);
  lines.add(job.expert > 1, "--parallelism.expert_parallel_degree {}", job.expert);
  lines.add(job.pipeline > 1,
            "--parallelism.pipeline_parallel_degree {} --parallelism.num_pp_microbatches {}", job.pipeline,
            job.grad_accum);
  lines.add(
      job.virtual_stages > 1,
      "--parallelism.pipeline_parallel_schedule Interleaved1F1B "
      "--parallelism.pipeline_parallel_layers_per_stage {}",
      divide_up(job.model.layers.size() + 2, static_cast<std::size_t>(job.pipeline) * job.virtual_stages));
  lines.add(!job.reshard, "--parallelism.fsdp_reshard_after_forward never");
  lines.add(model::fuses_layers(job), "--compile.enable{}",
            job.tensor_overlap ? " --compile.enable_async_tensor_parallel" : "");
  lines.add(job.offload.parameters, "--training.enable_cpu_offload");
  lines.add(true, "--training.max_context_length {} --training.num_tokens_per_microbatch_per_dp_rank {}",
            job.seq_len, job.micro_batch * job.seq_len);
  lines.add(true, "--training.num_tokens_per_train_step {:.0f}", job.tokens_per_step());
  lines.add(
      true, "activation-checkpoint:{}",
      job.recompute == Recompute::off ? "none" : (job.recompute == Recompute::ops ? "selective" : "full"));
  return lines.joined(" \\\n");
}

void add_accelerate_file(SettingLines& lines, const Job& job) {
  const auto device = [](bool offloaded) { return offloaded ? "cpu" : "none"; };
  const bool deepspeed = job.is_zero();
  lines.add(true, "# accelerate's file\ndistributed_type: {}\nnum_processes: {}",
            deepspeed ? "DEEPSPEED" : (has_fsdp(job) ? "FSDP" : (job.gpus > 1 ? "MULTI_GPU" : "'NO'")),
            job.gpus);
  lines.add(deepspeed,
            "deepspeed_config: {{zero_stage: {}, offload_optimizer_device: {}, offload_param_device: {}}}",
            zero_stage(job), device(job.offload.optimizer), device(job.offload.parameters));
  const bool first = job.strategy == Strategy::fsdp1;
  lines.add(has_fsdp(job),
            "fsdp_config:\n  fsdp_version: {}\n  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP\n"
            "  fsdp_reshard_after_forward: {}\n  fsdp_offload_params: {}",
            first ? 1 : 2,
            first ? (job.reshard ? "FULL_SHARD" : "SHARD_GRAD_OP") : (job.reshard ? "true" : "false"),
            job.offload.parameters);
  if (!job.is_model_parallel() && job.strategy != Strategy::hsdp) return;
  const int shard = deepspeed ? 1 : std::max(1, job.shards() / job.context);
  lines.add(true,
            "parallelism_config:\n  parallelism_config_dp_replicate_size: {}\n  "
            "parallelism_config_dp_shard_size: {}\n"
            "  parallelism_config_tp_size: {}\n  parallelism_config_{}_size: {}",
            job.replicas() / shard, shard, job.tensor_ranks(), deepspeed ? "sp" : "cp", job.context);
}

std::string trainer_settings(const Job& job) {
  const bool checkpointed = job.recompute != Recompute::off;
  const bool factory = job.framework == Framework::llama_factory;
  SettingLines lines;
  if (!factory || has_fsdp(job)) add_accelerate_file(lines, job);
  lines.add(true,
            "# The trainer's arguments\nper_device_train_batch_size: {}\ngradient_accumulation_steps: {}",
            job.micro_batch, job.grad_accum);
  lines.add(job.framework != Framework::transformers, "{}: {}", factory ? "cutoff_len" : "max_length",
            job.seq_len);
  lines.add(!factory, "gradient_checkpointing: {}", checkpointed);
  lines.add(factory, "disable_gradient_checkpointing: {}", !checkpointed);
  lines.add(factory && job.is_zero(), "deepspeed: {}",
            job.strategy == Strategy::zero1
                ? std::string("{zero_optimization: {stage: 1}}")
                : fmt::format("examples/deepspeed/ds_z{}{}_config.json", zero_stage(job),
                              job.offload.optimizer ? "_offload" : ""));
  return lines.joined("\n");
}

std::string axolotl_settings(const Job& job) {
  const int shard = std::max(1, job.shards() / (job.context * job.expert));
  SettingLines lines;
  lines.add(
      true,
      "sequence_len: {}\nmicro_batch_size: {}\ngradient_accumulation_steps: {}\ngradient_checkpointing: {}",
      job.seq_len, job.micro_batch, job.grad_accum, job.recompute != Recompute::off);
  lines.add(job.offload.activations, "activation_offloading: true");
  lines.add(job.is_zero(), "deepspeed:\n  zero_optimization: {{stage: {}{}{}}}", zero_stage(job),
            job.offload.optimizer ? ", offload_optimizer: {device: cpu}" : "",
            job.offload.parameters ? ", offload_param: {device: cpu}" : "");
  lines.add(
      has_fsdp(job),
      "fsdp_version: {}\nfsdp_config: {{auto_wrap_policy: TRANSFORMER_BASED_WRAP, reshard_after_forward: {}, "
      "offload_params: {}}}",
      job.strategy == Strategy::fsdp1 ? 1 : 2, job.reshard, job.offload.parameters);
  lines.add(has_fsdp(job) && (job.is_model_parallel() || job.strategy == Strategy::hsdp),
            "dp_replicate_size: {}\ndp_shard_size: {}", job.data_ranks() / job.shards(), shard);
  lines.add(job.expert > 1,
            "plugins: [axolotl.integrations.expert_parallel.ExpertParallelPlugin]\nexpert_parallel_size: {}",
            job.expert);
  lines.add(job.tensor_ranks() > 1, "tensor_parallel_size: {}", job.tensor_ranks());
  lines.add(job.context > 1, "context_parallel_size: {}", job.context);
  return lines.joined("\n");
}

std::string torchtune_settings(const Job& job) {
  const int shard = std::max(1, job.shards() / job.context);
  SettingLines lines;
  lines.add(true, "batch_size={} gradient_accumulation_steps={} tokenizer.max_seq_len={}", job.micro_batch,
            job.grad_accum, job.seq_len);
  lines.add(true, "enable_activation_checkpointing={} enable_activation_offloading={}",
            job.recompute != Recompute::off, job.offload.activations);
  lines.add(has_fsdp(job), "fsdp_reshard_after_forward={} fsdp_cpu_offload={}", job.reshard,
            job.offload.parameters);
  lines.add(job.strategy == Strategy::hsdp, "data_parallel_replicate_dim={} data_parallel_shard_dim={}",
            job.replicas() / shard, shard);
  lines.add(job.tensor_ranks() > 1, "tensor_parallel_dim={}", job.tensor_ranks());
  lines.add(job.context > 1, "context_parallel_dim={}", job.context);
  return lines.joined(" \\\n");
}

std::string torch_settings(const Job& job) {
  const cluster::DeviceMesh mesh = job.mesh();
  SettingLines lines;
  lines.add(
      true,
      R"(mesh = init_device_mesh("cuda", ({}, {}, {}, {}), mesh_dim_names=("pp", "replicate", "shard", "tp")))",
      mesh.pipeline, mesh.replicate, mesh.shard, mesh.tensor);
  lines.add(job.is_zero(), R"(zero_optimization = {{"stage": {}}})", zero_stage(job));
  lines.add(job.context > 1, "cp_size = {}  # neighbours on the data-parallel axes", job.context);
  lines.add(job.expert > 1, "ep_size = {}  # neighbouring ranks", job.expert);
  lines.add(true, "seq_len, micro_batch_size, micro_batches = {}, {}, {}", job.seq_len, job.micro_batch,
            job.grad_accum);
  return lines.joined("\n");
}

}  // namespace

std::string framework_settings(const model::Job& job) {
  if (job.framework == Framework::megatron) return megatron_arguments(job);
  if (job.framework == Framework::torchtitan) return torchtitan_arguments(job);
  if (job.framework == Framework::axolotl) return axolotl_settings(job);
  if (job.framework == Framework::torchtune) return torchtune_settings(job);
  return job.framework == Framework::torch ? torch_settings(job) : trainer_settings(job);
}

}  // namespace busgauge::report
