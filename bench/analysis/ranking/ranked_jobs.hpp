#pragma once

// The jobs of a request on one system. Advice and limits are evaluated here too, so that they hold when they
// are given back to the command.

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "model/profile/profiled_step.hpp"
#include "model/training/job.hpp"
#include "model/training/prediction.hpp"

namespace busgauge::analysis {

// From this share of a GPU's memory on, the model's error may decide whether a job fits.
inline constexpr double tight_fit = 0.92;
inline constexpr int most_job_gpus = 1 << 20;
// As they are sold.
inline constexpr auto nic_rates_gbps = std::to_array<double>({1, 10, 25, 50, 100, 200, 400, 800});

// What stands in for the model and the batch of a job that is known from its profile.
struct ProfiledWork {
  double speedup = 1;  // in throughput over the recorded job, with the same batch on each replica
  std::optional<double> tokens_per_step;
  std::vector<model::ProfiledCollective> collectives;
};

struct RankedJob {
  model::Prediction prediction;
  std::size_t system = 0;                              // which of those given
  std::shared_ptr<const model::ClusterModel> cluster;  // that one, with more nodes if the job needs them
  std::optional<ProfiledWork> profiled;                // the prediction's job then has only its GPUs

  // For the whole system's price, however many of its GPUs the job uses.
  std::optional<double> tokens_per_s_per_price() const;
  // In tokens per second; 0 if the job does not fit or its time is unknown. A profiled job without tokens has
  // its speedup.
  double speed() const;
  // In whole steps.
  std::optional<Seconds> run_length(std::optional<double> tokens) const;
  // Jobs that fit come first, by speed, and then those that come closest to fitting.
  bool preferred_to(const RankedJob& other) const;
};

struct SystemJobs {
  std::vector<RankedJob> jobs;
  std::vector<Finding> left_out;
  std::string first_obstacle;  // empty if nothing was left out
};

SystemJobs jobs_on(const model::ClusterModel& cluster, const model::JobRequest& request);

// Of a request for one model and sequence length. Empty if no job can be laid out. With `to_beat`, it is
// quicker, and is the best only if it has that many tokens per second.
std::optional<RankedJob> best_job_on(const model::ClusterModel& cluster, const model::JobRequest& request,
                                     double to_beat = 0);

// Whether some layout fills no more than that share of a GPU. Much quicker than finding the best.
bool fits_on(const model::ClusterModel& cluster, const model::JobRequest& request, double most_filled = 1);

// The request for only that job's model, sequence length and number of GPUs.
model::JobRequest narrowed_to(const model::Job& job, model::JobRequest request);
// The request for exactly that job.
model::JobRequest pinned_to(const model::Job& job, const model::JobRequest& request);

// What the system's argument stands for beside --gpus: a bare GPU's usual servers, or else itself.
model::ClusterModel sized_for(int gpus, const model::ClusterModel& cluster);
// More nodes of the same kind, at the same price and power each. Throws InputError if it has no network.
model::ClusterModel grown_to(int gpus, model::ClusterModel cluster);
// The same system with other nodes, all of it modelled.
model::ClusterModel rebuilt_with(const NodeSpec& spec, model::ClusterModel cluster);

void note_once(std::vector<Finding>& findings, Finding finding);

}  // namespace busgauge::analysis
