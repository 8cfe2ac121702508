#pragma once

// When ZeRO-3 gathers and frees parameters, once DeepSpeed has recorded the order in which modules run.

#include <vector>

#include "model/training/conventions.hpp"
#include "model/training/stage_builder.hpp"

namespace busgauge {

// One run of one module: forward, again for a checkpoint, or backward.
struct ModuleVisit {
  const Module* module = nullptr;
  std::size_t weights = 0;  // index of the parameters that it needs
  Purpose purpose = Purpose::forward;
  Seconds duration{};
  bool makes_gradients = false;
};

class Zero3Gatherer {
 public:
  Zero3Gatherer(StageBuilder& builder, const Job& job, const Workload& workload);

  const std::vector<ModuleVisit>& visits() const { return visits_; }

  // Gathers what the visit lacks, and prefetches for later ones.
  void enter(std::size_t step);
  // Frees its parameters unless they are needed again soon.
  void leave(std::size_t step);

 private:
  // One module's tensors, without those that stay gathered.
  struct Weights {
    Count elements = 0;
    int gather = no_task;          // no_task: not on the GPU
    std::size_t wanted_until = 0;  // the last visit for which the prefetcher has passed them
  };

  void list_visits(const Workload& workload);
  void measure_reuse();
  void gather(const std::vector<std::size_t>& missing);

  StageBuilder& builder_;
  const Job& job_;
  ZeroLimits limits_;
  std::vector<Weights> weights_;
  std::vector<ModuleVisit> visits_;
  std::vector<bool> reused_soon_;  // for each visit
  std::size_t prefetched_to_ = 0;
  Count live_ = 0;
};

}  // namespace busgauge
