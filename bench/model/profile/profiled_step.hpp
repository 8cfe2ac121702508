#pragma once

// A profiled job's step, as it ran and on other systems.

#include <optional>
#include <string>
#include <vector>

#include "model/cluster.hpp"
#include "model/profile/task_graph.hpp"
#include "model/training/prediction.hpp"

namespace busgauge::model {

// The calls of one collective, size and group in a step.
struct ProfiledCollective {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;
  int group = 0;
  int calls = 0;
  Seconds time{};  // of one, on average
};

struct ProfiledTimes {
  StepTimes times;
  CommunicationTimes communication;  // each transfer on its own
  std::vector<ProfiledCollective> collectives;
};

struct ProfilePrediction : ProfiledTimes {
  Basis basis = Basis::measured;  // of the collectives' times
  Basis compute_basis = Basis::measured;
  std::string limited_by;
};

struct ProfiledStraggler {
  int rank = 0;
  Seconds wait{};  // how much longer the others spend in a step's collectives, on average
};

class ProfiledStep {
 public:
  // Takes the step of median length. Throws InputError if the traces are not of one job.
  explicit ProfiledStep(std::vector<Trace> traces);

  // Of the rank that waits least for the others, which is the one that sets the pace.
  const Trace& trace() const { return traces_[paced_by_]; }
  std::size_t ranks_traced() const { return traces_.size(); }
  Seconds recorded_length() const { return step().end - step().start; }
  const std::optional<ProfiledStraggler>& straggler() const { return straggler_; }
  // NCCL's kernels that keep their recorded time on any system: sends, receives, and those without
  // annotations.
  Seconds unpriced_time() const;

  // The graph with the recorded times, less those of waiting for other ranks where their traces show it.
  ProfiledTimes as_recorded() const;

  // Further GPUs are further replicas. Throws InputError if the job cannot have that many, or the cluster has
  // too few or cannot price a collective.
  ProfilePrediction predict(const ClusterModel& cluster, int gpus) const;

 private:
  const TracedStep& step() const { return trace().steps[step_]; }
  void remove_waits_for_ranks();
  std::vector<Stream> streams_for(int gpus) const;
  ProfiledTimes play(const std::vector<TaskCost>& costs) const;

  std::vector<Trace> traces_;
  std::size_t step_ = 0;
  std::size_t paced_by_ = 0;
  std::optional<ProfiledStraggler> straggler_;
  TracedGraph graph_;
};

}  // namespace busgauge::model
