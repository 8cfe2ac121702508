#include "model/training/job.hpp"

#include <iterator>
#include <utility>

#include "core/error.hpp"
#include "model/training/conventions.hpp"

namespace busgauge::model {
namespace {

void check_data_axis(const Job& job) {
  const std::int64_t others = std::int64_t{job.tensor_ranks()} * job.context * job.pipeline;
  if (job.gpus % others != 0) {
    throw InputError("tp {} x cp {} x pp {} is {}, which does not divide {} GPUs", job.tensor_ranks(),
                     job.context, job.pipeline, others, job.gpus);
  }
  for (const int size : {job.shard_size.value_or(whole_node), job.zero.secondary_shard}) {
    if (size != whole_node && job.data_ranks() % size != 0)
      throw InputError("a shard size of {} does not divide {} data-parallel GPUs", size, job.data_ranks());
  }
  if (job.offload.parameters && !job.shards_weights())
    throw InputError(
        "offloading parameters needs fsdp2, fsdp1, hsdp or zero3, which gather them for each use");
}

void check_attention_axes(const Job& job) {
  const ModelShape& model = job.model;
  const int tensor = job.tensor_ranks();
  if (model.heads % tensor != 0 || model.kv_heads % tensor != 0) {
    throw InputError("tp cannot divide {}'s {} key and value heads among {} GPUs", model.name, model.kv_heads,
                     tensor);
  }
  if (job.context > job.seq_len)
    throw InputError("cp cannot divide {} tokens among {} GPUs", job.seq_len, job.context);
  if (context_kind_of(job) == ContextKind::ulysses && model.heads / tensor % job.context != 0) {
    throw InputError("Ulysses cannot divide {}'s {} attention heads among tp {} x cp {} GPUs", model.name,
                     model.heads, tensor, job.context);
  }
}

// transformers divides none of these mixers, and Megatron's way is not modelled.
void check_mixer_axes(const Job& job) {
  const ModelShape& model = job.model;
  if (!model.has(Trait::linear_attention) || model.has(Mixer::delta_rule)) return;
  const Mixer mixer = model.linear_attention.mixer;
  if (job.tensor_ranks() > 1) throw InputError("tp is not modelled for {}'s {} layers", model.name, mixer);
  if (job.context == 1) return;
  if (mixer != Mixer::mamba2) throw InputError("cp is not modelled for {}'s {} layers", model.name, mixer);
  if (job.framework != Framework::axolotl)
    throw InputError("cp is modelled for {}'s {} layers only with --framework axolotl", model.name, mixer);
}

void check_expert_axis(const Job& job) {
  if (job.expert == 1) return;
  const Count experts = job.model.experts.count;
  if (experts == 0) throw InputError("ep needs a mixture of experts, and {} has none", job.model.name);
  if (experts % job.expert != 0)
    throw InputError("ep cannot divide {}'s {} experts among {} GPUs", job.model.name, experts, job.expert);
  const bool sharded = job.shards() > 1;
  const int ranks = job.tensor_ranks() * (sharded ? job.shards() : job.data_ranks());
  if (ranks % job.expert != 0) {
    throw InputError("ep {} does not divide the {} GPUs that it reuses, those of one {}", job.expert, ranks,
                     sharded ? "sharded copy of a stage" : "pipeline stage");
  }
  if (job.strategy == Strategy::zero3) throw InputError("DeepSpeed has no expert parallelism under zero3");
}

void check_pipeline_axis(const Job& job) {
  if (job.pipeline == 1) {
    if (job.virtual_stages > 1) throw InputError("virtual stages need a pipeline: give --pp");
    return;
  }
  if (job.strategy == Strategy::zero2 || job.strategy == Strategy::zero3) {
    throw InputError("a pipeline accumulates whole gradients, which {} does not keep; use zero1 or fsdp2",
                     job.strategy);
  }
  // The embedding and the head can each be a stage.
  if (std::int64_t{job.pipeline} * job.virtual_stages > std::ssize(job.model.layers) + 2) {
    throw InputError("pp {} x {} virtual stages needs more than {}'s {} layers", job.pipeline,
                     job.virtual_stages, job.model.name, job.model.layers.size());
  }
  if (job.virtual_stages == 1) return;
  if (job.pipeline_schedule == PipelineSchedule::sequential)
    throw InputError("only the 1f1b schedule has virtual stages");
  if (job.grad_accum % job.pipeline != 0) {
    throw InputError(
        "an interleaved pipeline needs a multiple of its {} ranks as micro-batches in a step, not {}",
        job.pipeline, job.grad_accum);
  }
}

}  // namespace

void check_mesh(const Job& job) {
  check_data_axis(job);
  check_mixer_axes(job);
  check_attention_axes(job);
  check_expert_axis(job);
  check_pipeline_axis(job);
}

bool framework_offers(const Job& job) {
  const bool tensor = job.tensor_ranks() > 1;
  const bool pipelined = job.pipeline > 1 && job.pipeline_schedule != PipelineSchedule::sequential;
  const bool ring = context_kind_of(job) == ContextKind::ring;
  const bool fsdp2 = job.strategy == Strategy::fsdp2 || job.strategy == Strategy::hsdp;
  const bool alone = job.gpus == 1;
  // The frameworks always shard along the context axis.
  if (job.strategy == Strategy::hsdp && job.shard_size.value_or(whole_node) % job.context != 0) return false;
  if (job.strategy == Strategy::fsdp1 && job.is_model_parallel()) return false;
  const bool axolotl = job.framework == Framework::axolotl;
  if (axolotl && job.strategy == Strategy::fsdp1) return false;  // it has dropped it
  const bool plugin_divides_experts =
      axolotl && fsdp2 && !tensor && job.shards() % (job.context * job.expert) == 0;
  if (uses_accelerate(job) && (pipelined || (job.expert > 1 && !plugin_divides_experts))) return false;
  switch (job.framework) {
    case Framework::megatron:
      return alone || has_megatron_buffers(job) ||
             (job.strategy == Strategy::fsdp2 && !job.is_model_parallel());
    case Framework::torchtitan:
      return alone ||
             (ring &&
              (fsdp2 || job.strategy == Strategy::tp ||
               (job.strategy == Strategy::ddp && (job.data_ranks() == 1 || !job.is_model_parallel()))));
    case Framework::unsloth:
      return alone || (job.strategy == Strategy::ddp && !tensor && job.context == 1);
    case Framework::llama_factory:
      return !tensor && job.context == 1;
    case Framework::torchtune:
      return alone || (ring && !pipelined && job.expert == 1 && (fsdp2 || job.strategy == Strategy::tp));
    case Framework::torch:
      if (job.is_zero()) return job.context == 1 || !ring;
      return ring;
    case Framework::transformers:
    case Framework::axolotl:
    case Framework::trl:
      break;
  }
  // accelerate combines its own axes only with FSDP2, and DeepSpeed's only with Ulysses.
  if (job.is_zero()) return !tensor && (job.context == 1 || ring == axolotl);
  return (job.context == 1 || (fsdp2 && ring)) && (!tensor || fsdp2 || job.data_ranks() == 1);
}

std::vector<Job> JobRequest::questions() const {
  std::vector<Job> jobs;
  for (const ModelShape& model : models) {
    for (const Count seq_len : seq_lens.empty() ? std::vector{common.seq_len} : seq_lens) {
      Job& job = jobs.emplace_back(common);
      job.model = model;
      job.seq_len = seq_len;
      if (job.lora.rank == 0 || model.packed_bits == 0) continue;
      job.lora.frozen_bits = model.packed_bits;
      job.lora.quantized_experts = true;
      std::erase(job.model.assumptions, Statement{Code::weights_unpacked, {}});
    }
  }
  return jobs;
}

Job JobRequest::completed(Job job) const {
  if (job.strategy != Strategy::hsdp) job.shard_size.reset();
  if (job.strategy != Strategy::zero3) job.zero.secondary_shard = 1;
  if (job.load_type == DataType::fp32 && keeps_loaded_type(job)) job.param_type = DataType::fp32;
  check_data_axis(job);
  if (global_batch) {
    const Count at_once = job.micro_batch * job.replicas();
    if (*global_batch % at_once != 0) {
      throw InputError("a global batch of {} is no multiple of the {} sequences that {} GPUs take at once",
                       *global_batch, at_once, job.gpus);
    }
    job.grad_accum = static_cast<int>(*global_batch / at_once);
  }
  return job;
}

Job JobRequest::only_job(int system_gpus) const {
  std::vector<Job> jobs = questions();
  if (jobs.size() != 1 || strategies.size() != 1 || gpus.size() > 1 || micro_batches.size() > 1) {
    throw InputError(
        "this command takes one job: give one --model, one --strategy, and no list of --gpus, --seq-len or "
        "--micro-batch");
  }
  jobs.front().strategy = strategies.front();
  jobs.front().gpus = gpus.empty() ? system_gpus : gpus.front();
  return completed(std::move(jobs.front()));
}

}  // namespace busgauge::model
