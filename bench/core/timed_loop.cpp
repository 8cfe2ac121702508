#include "core/timed_loop.hpp"

#include <chrono>
#include <cstdint>

namespace busgauge {

BatchResult run_loop(const TimedLoop& loop, const LoopSteps& steps) {
  using Clock = std::chrono::steady_clock;
  // nccl-tests' barrier is MPI's, and costs a microsecond or so on one host. This one costs as much as a
  // small collective, so the clock never runs through it.
  const auto line_up = [&] {
    steps.barrier();
    steps.wait();
    return Clock::now();
  };
  // In nccl-tests, the waits of -z 1 and -z 2 fall inside the NCCL group, where nothing has been launched
  // yet.
  const bool waits =
      loop.blocking == Blocking::untimed_barrier || (loop.blocking != Blocking::none && loop.aggregated == 1);
  const bool lines_up = waits && loop.blocking != Blocking::own_rank;
  const int launches = loop.graph_launches > 0 ? loop.graph_launches : loop.iterations;

  BatchResult result;
  auto start = line_up();
  for (int launch = 0; launch < launches; ++launch) {
    steps.launch(launch);
    const bool last = launch + 1 == launches;
    if (waits || last) steps.wait();
    if (!lines_up && !last) continue;
    const Seconds took = Clock::now() - start;
    result.time += took;
    if (lines_up && loop.blocking == Blocking::all_ranks) result.iterations.push_back(took);
    if (!last) start = line_up();
  }
  result.time /= static_cast<double>(loop.operations());
  return result;
}

int slice_in_loop(const Batch& batch, int iteration, int part) {
  return static_cast<int>((std::int64_t{iteration} * batch.loop.value().aggregated + part) %
                          batch.operations);
}

bool leaves_known_output(const Batch& batch) {
  if (!batch.loop) return true;
  const Operation& operation = batch.operation;
  // A slice is used more than once, so a reduction in place reduces its own results.
  if (operation.in_place && traits_of(operation.collective).reduces) return false;
  // The operations of an NCCL group run at once. They must not share a slice, or have steps that need an
  // order.
  const int together = batch.loop->aggregated;
  return together == 1 || (together <= batch.operations && operation.collective != Collective::hypercube);
}

}  // namespace busgauge
