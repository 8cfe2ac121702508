#pragma once

// A traced step as the simulator's task graph.

#include <vector>

#include "model/profile/trace.hpp"
#include "model/training/schedule.hpp"

namespace busgauge::model {

inline constexpr int traced_cpu_stream = 1;

struct TracedGraph {
  std::vector<Stream>
      streams;  // compute, the CPU, the other CUDA streams, then one for each of Trace::groups
  Stage stage;  // a collective's duration is the recorded one
  std::vector<int> operation_tasks;  // for each of the step's operations
};

// Whether each group carries activations, so that it cannot grow with the number of replicas.
std::vector<bool> model_parallel_groups(const Trace& trace, const TracedStep& step);

// A trace does not say which event a stream waits for. That is inferred from the order of the calls and from
// when operations really started.
TracedGraph rebuild_task_graph(const Trace& trace, const TracedStep& step);

}  // namespace busgauge::model
