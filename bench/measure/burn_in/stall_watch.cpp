#include "measure/burn_in/stall_watch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

namespace busgauge::measure {

double StallWatch::time_of_process_0() const {
  return device_set_.control().process() == 0 ? recorder_.elapsed().count() : 0;
}

// The time is read once all have arrived, since some may have had more of the other work.
Seconds StallWatch::resume() {
  std::array now{0.0};
  device_set_.control().maximum(now);
  pause_meter_.take();
  pause_meter_.take_cpu_wait();
  // A pause that is dropped after the clock was read would lengthen the next batch and be blamed on a link.
  device_set_.control().maximum(now);
  now[0] = time_of_process_0();
  device_set_.control().maximum(now);
  return last_end_ = Seconds(now[0]);
}

TimedBatch StallWatch::time(const CommunicatorSet& communicators, std::size_t first_group,
                            const Batch& batch) {
  TimedBatch timed{.sample = device_set_.time(communicators, batch)};

  // One reduction: each group's shortest wait, negated, each host's longest pause, each host's longest wait
  // for a core, and the time.
  const std::size_t groups = communicators.groups.size();
  std::vector<double> figures(groups, -HUGE_VAL);
  figures.resize(groups + 2 * hosts_);
  for (const auto& [rank, group] : communicators.group_of_own_rank)
    figures[group] =
        std::max(figures[group], -timed.sample.own_waits[rank - device_set_.first_rank()].count());
  const int host = recorder_.run().ranks[device_set_.first_rank()].node;
  figures[groups + host] = pause_meter_.take().count();
  figures[groups + hosts_ + host] = pause_meter_.take_cpu_wait().count();
  figures.push_back(time_of_process_0());
  device_set_.control().maximum(figures);

  for (const double wait : std::span(figures).first(groups)) timed.waits.emplace_back(-wait);
  for (const double pause : std::span(figures).subspan(groups, hosts_)) timed.pauses.emplace_back(pause);
  for (const double wait : std::span(figures).subspan(groups + hosts_, hosts_))
    timed.cpu_waits.emplace_back(wait);
  timed.end = Seconds(figures.back());
  timed.length = timed.end - std::exchange(last_end_, timed.end);
  if (const auto stall = detector_.observe(recorder_.run(), first_group, batch, timed))
    recorder_.add_stall(*stall);
  return timed;
}

}  // namespace busgauge::measure
