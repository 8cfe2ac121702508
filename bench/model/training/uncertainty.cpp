// How far a predicted step can be trusted. docs/training-accuracy.md gives the runs behind the margins.

#include <algorithm>
#include <cmath>

#include "model/training/conventions.hpp"
#include "model/training/prediction.hpp"

namespace busgauge::model {
namespace {

// Of compute time. The kernels' rates were measured on Hopper; other chips get them by their datasheets.
double compute_uncertainty(const Job& job, const GpuSpec& gpu) {
  if (job.compute && !job.is_model_parallel()) return 0.02;  // how the axes divide it is modelled
  return gpu.architecture == Architecture::hopper && gpu.module ? 0.08 : 0.15;
}

}  // namespace

std::vector<Unvalidated> unvalidated_parts(const Job& job, const NodeSpec& spec) {
  std::vector<Unvalidated> parts;
  const auto add = [&](Unvalidated part, bool used) {
    if (used) parts.push_back(part);
  };
  const int tensor = job.tensor_ranks();
  const int neighbours = std::min(std::max(tensor * job.context, job.expert), spec.gpus_per_node);
  add(Unvalidated::offload, job.offload.any());
  add(Unvalidated::fp4_gemms, job.gemm_type == GemmType::fp4);
  add(Unvalidated::eight_bit_weights, job.lora.frozen_bits == 8);
  add(Unvalidated::secondary_shard, job.zero.secondary_shard > 1);
  add(Unvalidated::sequential_pipeline,
      job.pipeline > 1 && job.pipeline_schedule == PipelineSchedule::sequential);
  add(Unvalidated::expert_parallelism, job.expert > 1);
  add(Unvalidated::tensor_across_nodes, tensor > std::max(spec.gpus_per_node, spec.nvlink.domain));
  add(Unvalidated::axes_without_nvlink, neighbours > spec.nvlink.domain);
  add(Unvalidated::unsloth, job.framework == Framework::unsloth && !job.compute);
  add(Unvalidated::tiled_mlp, job.tiled_mlp && !job.compute);
  add(Unvalidated::preference_loss, job.objective != Objective::sft && !job.compute);
  add(Unvalidated::linear_attention, job.model.has(Mixer::delta_rule) && !job.compute);
  add(Unvalidated::state_space_layers,
      (job.model.has(Mixer::mamba) || job.model.has(Mixer::mamba2)) && !job.compute);
  add(Unvalidated::short_convolutions, job.model.has(Mixer::short_convolution) && !job.compute);
  add(Unvalidated::streams, job.model.streams > 1 && !job.compute);
  add(Unvalidated::outside_framework, !framework_offers(job));
  return parts;
}

void add_model_errors(StepTimes& times, const Job& job, const NodeSpec& spec) {
  const double uncertainty = compute_uncertainty(job, spec.gpu);
  times.compute_margin = times.compute * uncertainty;
  // The launch time is one slow host's, so the low end has none.
  times.low = std::min(times.low, times.step) - times.compute_margin - times.launch_wait * (1 - uncertainty);
  times.high = std::max(times.high, times.step) + times.compute_margin;

  constexpr double trainer_share = 0.08;
  if (!job.compute) times.trainer_margin = times.compute * trainer_share;
  times.high += times.trainer_margin;

  // Ranks that wait for each other many times in a step lose whatever any of their hosts loses.
  constexpr double slow_end_in_a_node = 1.1;
  constexpr double slow_end_across_nodes = 1.3;
  if (job.is_model_parallel())
    times.high *= job.gpus > spec.gpus_per_node ? slow_end_across_nodes : slow_end_in_a_node;

  constexpr double unvalidated_fast_end = 1.15;
  constexpr double unvalidated_slow_end = 1.3;
  constexpr double weight_of_activation_offload = 0.1;  // these copies are a small part of any step
  double variance = 0;
  for (const Unvalidated part : unvalidated_parts(job, spec))
    variance += part == Unvalidated::offload && !job.offload.optimizer ? weight_of_activation_offload : 1;
  const double parts = std::sqrt(variance);
  times.low /= std::pow(unvalidated_fast_end, parts);
  times.high *= std::pow(unvalidated_slow_end, parts);
}

}  // namespace busgauge::model
