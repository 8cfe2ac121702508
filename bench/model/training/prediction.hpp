#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/statistics.hpp"
#include "model/cluster.hpp"
#include "model/training/job.hpp"
#include "model/training/schedule.hpp"
#include "model/training/simulation.hpp"
#include "model/training/task_pricer.hpp"
#include "model/training/workload.hpp"

namespace busgauge::model {

struct StepTimes {
  Seconds step{};
  Seconds low{};
  Seconds high{};
  Seconds compute{};           // with the GPU to itself, the optimizer included
  Seconds compute_margin{};    // the part of the range, on each side, that is the compute model's
  Seconds trainer_margin{};    // the part of its slow end that allows for data loading and logging
  Seconds launch_wait{};       // the most that a faster host could take off the step
  Seconds bubble{};            // waiting for the pipeline's other stages
  CommunicationTimes exposed;  // by how much each makes the step longer than its compute
  double tokens_per_s = 0;
  double scaling_efficiency = 0;  // against GPUs that never communicate

  double tokens_per_s_at(Seconds other_step) const { return tokens_per_s * (step / other_step); }
};

// Parts of the model that too few measured steps confirm.
enum class Unvalidated {
  offload,
  fp4_gemms,
  eight_bit_weights,
  secondary_shard,
  sequential_pipeline,
  expert_parallelism,
  tensor_across_nodes,
  axes_without_nvlink,
  unsloth,
  tiled_mlp,
  preference_loss,
  linear_attention,
  state_space_layers,
  short_convolutions,
  streams,
  outside_framework
};
constexpr auto names_of(Unvalidated) {
  return name_list("offload", "fp4 GEMMs", "8-bit weights", "hpZ", "the sequential pipeline",
                   "expert parallelism", "tensor parallelism across nodes",
                   "model parallelism without NVLink", "Unsloth's kernels", "the tiled MLP",
                   "the loss of preference training", "linear attention",
                   "state-space layers with mamba_ssm's kernels", "short convolutions", "AltUp",
                   "a layout that the framework does not offer");
}

std::vector<Unvalidated> unvalidated_parts(const Job& job, const NodeSpec& spec);

// Widens the range, which so far holds only that of the collectives, by the model's own errors.
void add_model_errors(StepTimes& times, const Job& job, const NodeSpec& spec);

// The memory that a job needs, and whether the system has it.
struct MemoryNeeds {
  MemoryUse memory;                 // of the GPU that needs most
  std::vector<double> stage_peaks;  // by rank of the pipeline
  double host_bytes = 0;            // offloaded, on the node that has most
  double filled = 0;                // the share of that GPU's memory that it needs; 0 if the GPU is unknown
  std::optional<bool> fits;         // the GPUs, and the host where its memory is known
};

// One optimizer step. Times and traffic are those of the GPU with the most work.
struct Prediction : MemoryNeeds {
  Job job;  // with the shard size that was picked
  std::string system;
  Count parameters = 0;  // adapters included
  Count trainable_parameters = 0;
  Schedule schedule;
  CommunicationTimes communication;  // each transfer on its own
  double received_bytes = 0;         // by one GPU, on a ring
  Basis basis = Basis::measured;     // of the collectives' times
  std::string limited_by;            // the link behind most of that time
  std::optional<StepTimes> times;    // unknown without a GPU or a measured compute time
  std::vector<Unvalidated> unvalidated;

  // Orders the predictions for one model: those that fit first, then the faster.
  bool better_than(const Prediction& other) const;
};

// What is known of a job before its schedule is written, at a small part of that cost.
struct Outline {
  Job job;
  MemoryNeeds needs;
  Workload busiest;                     // of the pipeline's rank with the most work
  double updated_bytes = 0;             // by that rank's optimizer
  std::vector<MeasuredCompute> chunks;  // the passes of each, with their stalls
  Seconds least_step{};                 // the step takes no less
};

// Predicts jobs of one number of GPUs on one cluster, and remembers the costs of their collectives. Its
// functions throw InputError if a job cannot be laid out on the cluster, or nothing known prices its
// collectives.
class StepPredictor {
 public:
  StepPredictor(const ClusterModel& cluster, int gpus) : cluster_(cluster), pricer_(cluster, gpus) {}

  // Under hsdp, the job must have its shard size.
  Outline outline(Job job);
  // Only the likely time, for a search.
  Seconds step_time(const Outline& outline);
  Prediction predict(const Outline& outline);

  // The shard sizes between 1 and the job's data-parallel GPUs whose groups keep to whole nodes or lie in
  // one.
  std::vector<int> hsdp_shard_sizes(const Job& job) const;

 private:
  Schedule schedule_of(const Outline& outline) const;
  Seconds bubble_of(const Outline& outline);

  const ClusterModel& cluster_;
  TaskPricer pricer_;
};

Prediction predict_step(const Job& job, const ClusterModel& cluster);

// When each task of the prediction's last micro-batch runs.
std::vector<TaskSpan> last_micro_batch(const Prediction& prediction, const ClusterModel& cluster);

// One optimizer step as it really ran, and as it was predicted before it ran.
struct ReplayedStep {
  Prediction prediction;  // its times are known
  Timing measured;
  bool compute_assumed = false;  // neither the GPU nor --compute gave the compute time

  // What was played as compute of its modelled length, since every rank plays the same schedule and none
  // offloads.
  Seconds modelled_waits() const { return prediction.times->bubble + prediction.times->exposed.offload; }
};

}  // namespace busgauge::model
