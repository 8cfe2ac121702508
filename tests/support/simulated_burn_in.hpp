#pragma once

// A burn-in on a cluster that exists only as numbers, with a clock of its own.

#include <functional>
#include <random>
#include <utility>

#include "core/lists.hpp"
#include "measure/burn_in/burn_in.hpp"
#include "report/wording/wording.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge::test {

class SimulatedBurnIn final : public measure::BurnInJob {
 public:
  SimulatedBurnIn(const ServerShape& shape, int hosts, const std::filesystem::path& file = {},
                  unsigned seed = 1)
      : recorder({file}, report::wording_of), hosts_(hosts), random_(seed) {
    recorder.set_setup(run_on(shape, hosts));
    recorder.create_file();
  }

  // Every `stall_period`, the groups for which `stalls` is true wait for `stall_length`.
  std::function<bool(const Group&)> stalls = [](const Group&) { return false; };
  Seconds stall_period{3};
  Seconds stall_length{0.4};
  std::optional<int> paused_host;     // whose process is not running during those stalls
  std::optional<int> starved_host;    // or gets a core only now and then
  bool held_between_batches = false;  // so that either reports it with the batch before the long one
  std::function<double(const Group&, Seconds now)> speed = [](const Group&, Seconds) { return 1.0; };
  std::function<measure::HardwareState(Seconds now)> hardware = [](Seconds) {
    return measure::HardwareState();
  };
  std::function<double(Seconds now)> cpu_wait_share = [](Seconds) { return 0.0; };
  Seconds between_batches{1e-3};

  measure::Recorder recorder;
  int stalls_staged = 0;
  std::map<std::pair<Scope, Collective>, Seconds> time_spent;

  const Run& run(Seconds duration, const std::vector<Scope>& scopes = {}) {
    const std::vector<Collective> collectives(main_collectives.begin(), main_collectives.end());
    const measure::SizedPlan sized =
        measure::size_plan({.operations = mapped(collectives, default_operation)}, Backend::nccl, 16 * gib);
    const cluster::Placement placement(recorder.run().topology, recorder.run().ranks);
    rounds_ = measure::burn_in_rounds(cluster::plan_groups(placement, scopes), sized, placement);
    next_stall_ = stall_period * std::uniform_real_distribution(0.1, 1.0)(random_);
    measure::cycle_rounds({duration}, rounds_, sized.buffer, *this, recorder);
    recorder.finish();
    return recorder.run();
  }

  bool has_host(const Group& group, int host) const {
    return std::ranges::any_of(group.members,
                               [&](int rank) { return recorder.run().ranks[rank].node == host; });
  }

 private:
  bool select(std::size_t round, std::size_t first_group) override {
    round_ = round;
    first_group_ = first_group;
    return false;
  }

  measure::TimedBatch time(const Batch& batch) override {
    const bool stall_is_due = now_ >= next_stall_;
    if (stall_is_due) next_stall_ += stall_period;
    measure::TimedBatch timed{.pauses = std::vector<Seconds>(hosts_)};
    const std::vector<Group>& groups = rounds_[round_].groups;
    timed.sample.groups.resize(groups.size());
    bool stalled = false;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const double gbs = 45 * speed(groups[i], now_) * std::uniform_real_distribution(0.95, 1.0)(random_);
      const bool waits = stall_is_due && stalls(groups[i]);
      timed.waits.push_back(
          Bandwidth::from_gbs(gbs).time_for(static_cast<double>(batch.bytes) * batch.operations *
                                            bus_factor(batch.operation.collective, groups[i].size())) +
          (waits ? stall_length : Seconds(0)));
      timed.sample.groups[i].time = timed.waits.back() / batch.operations;
      stalled = stalled || waits;
    }
    stalls_staged += stalled ? 1 : 0;
    timed.length = std::ranges::max(timed.waits) + between_batches;
    timed.cpu_waits.assign(hosts_, timed.length * cpu_wait_share(now_));
    const bool reports = held_between_batches ? now_ + timed.length >= next_stall_ : stalled;
    if (reports && paused_host) timed.pauses[*paused_host] = stall_length;
    if (stalled && starved_host) timed.cpu_waits[*starved_host] -= stall_length * cpu_wait_share(now_);
    if (reports && starved_host) timed.cpu_waits[*starved_host] += stall_length;
    timed.end = now_ += timed.length;
    time_spent[{groups[0].scope, batch.operation.collective}] += timed.length;
    if (const auto stall = detector_.observe(recorder.run(), first_group_, batch, timed))
      recorder.add_stall(*stall);
    return timed;
  }

  measure::HardwareState read_hardware() override { return hardware(now_); }
  Seconds resume(Seconds /*left*/) override { return now_; }

  int hosts_;
  std::mt19937 random_;
  std::vector<measure::BurnInRound> rounds_;
  measure::StallDetector detector_;
  std::size_t round_ = 0;
  std::size_t first_group_ = 0;
  Seconds now_{};
  Seconds next_stall_{};
};

}  // namespace busgauge::test
