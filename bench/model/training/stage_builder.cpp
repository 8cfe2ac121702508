#include "model/training/stage_builder.hpp"

#include <algorithm>
#include <utility>

namespace busgauge {

void StageBuilder::compute(Purpose purpose, Seconds duration) {
  if (duration == Seconds{}) return;
  std::vector<Task>& tasks = stage_.tasks;
  if (last_is_open_ && awaited_ == no_task && tasks[last_compute_].purpose == purpose) {
    tasks[last_compute_].duration += duration;
    return;
  }
  last_compute_ = static_cast<int>(tasks.size());
  last_is_open_ = true;
  tasks.push_back({.after = std::exchange(awaited_, no_task), .purpose = purpose, .duration = duration});
}

// Compute waits on one stream only, and that runs in order: the latest task stands for the earlier ones.
void StageBuilder::wait_for(int task) {
  if (task > latest_awaited_) awaited_ = latest_awaited_ = task;
}

int StageBuilder::mark() {
  if (awaited_ != no_task) {
    const Purpose purpose = stage_.tasks[awaited_].purpose;
    last_compute_ = static_cast<int>(stage_.tasks.size());
    stage_.tasks.push_back({.after = std::exchange(awaited_, no_task), .purpose = purpose});
  }
  last_is_open_ = false;
  return last_compute_;
}

int StageBuilder::issue(Purpose purpose, Collective collective, DataType type, Bytes bytes, int after,
                        int stream) {
  stage_.tasks.push_back({stream, after, purpose, {}, collective, type, bytes});
  return static_cast<int>(stage_.tasks.size()) - 1;
}

void StageBuilder::forward(const ModuleBlock& block) {
  Seconds total{};
  for (const Module& module : block.modules) total += module.cost.forward;
  compute(Purpose::forward, total);
}

void StageBuilder::recompute(const ModuleBlock& block) {
  Seconds total{};
  for (const Module& module : block.modules) total += module.cost.recompute;
  compute(Purpose::backward, total);
}

Stage StageBuilder::finish() { return std::move(stage_); }

Stage unsynchronised_stage(const Workload& workload) {
  StageBuilder builder;
  run_replicated(builder, workload, [](const Tensor&) {});
  return builder.finish();
}

}  // namespace busgauge
