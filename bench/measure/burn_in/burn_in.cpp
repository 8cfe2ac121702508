#include "measure/burn_in/burn_in.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/lists.hpp"
#include "core/worker_protocol.hpp"
#include "measure/burn_in/stall_watch.hpp"
#include "measure/tcp_counters.hpp"

namespace busgauge::measure {
namespace {

// Making a communicator takes seconds on a large job, and keeping one takes GPU memory. The rounds beyond
// these connect for each visit.
constexpr std::size_t most_rounds_kept_open = 8;

class DeviceJob final : public BurnInJob {
 public:
  DeviceJob(RunContext& context, std::span<const BurnInRound> rounds) : context_(context), rounds_(rounds) {}

  bool select(std::size_t round, std::size_t first_group) override {
    const std::size_t previous = std::exchange(round_, round);
    first_group_ = first_group;
    if (round != previous && open_.size() > most_rounds_kept_open)
      context_.device_set.disconnect(open_.extract(previous).mapped());
    if (open_.contains(round)) return false;
    context_.session.enter({.name = "connecting", .communicator = rounds_[round].groups.front().tier_name()});
    open_[round] = context_.device_set.connect(rounds_[round].groups);
    return true;
  }

  TimedBatch time(const Batch& batch) override {
    const CommunicatorSet& communicators = open_.at(round_);
    const Group* own = communicators.group_of(context_.device_set.first_rank());
    context_.session.enter(
        {.name = "burning in",
         .communicator = own != nullptr ? own->name : "",
         .collective = fmt::format("{} of {}", batch.operation.collective, format_bytes(batch.bytes))});
    return context_.stall_watch->time(communicators, first_group_, batch);
  }

  HardwareState read_hardware() override {
    context_.session.enter({.name = "reading sensors and counters"});
    HardwareState state{.counters = read_run_counters(context_.device_set, context_.recorder.run().topology)};
    if (context_.device_set.backend() != Backend::nccl) return state;
    state.sensors =
        mapped(context_.device_set.ask([](Device& device, int) { return Json(device.read_sensors()); }),
               [](const Json& answer) { return answer.get<GpuSensors>(); });
    if (!std::exchange(sensors_read_, true)) note_unwatched_gpus(state.sensors);
    return state;
  }

  Seconds resume(Seconds left) override {
    context_.progress.update(fmt::format("burning in {}, {} so far", describe_round(rounds_[round_].groups),
                                         counted(context_.recorder.run().stalls.size(), "stall")),
                             left);
    return context_.stall_watch->resume();
  }

 private:
  void note_unwatched_gpus(std::span<const GpuSensors> sensors) {
    const auto count = std::ranges::count_if(sensors, [](const GpuSensors& gpu) { return !gpu.xids; });
    const Finding note{
        Code::xids_not_watched, Severity::note, Subject::of_part("burn-in"), {{"gpus", count}}};
    if (count > 0) context_.recorder.add_findings(std::span(&note, 1));
  }

  RunContext& context_;
  std::span<const BurnInRound> rounds_;
  std::map<std::size_t, CommunicatorSet> open_;  // by round; they end with the workers
  std::size_t round_ = 0;
  std::size_t first_group_ = 0;
  bool sensors_read_ = false;
};

}  // namespace

std::vector<BurnInRound> burn_in_rounds(std::vector<cluster::Round> planned, const SizedPlan& sized,
                                        const cluster::Placement& placement) {
  const auto with_work = [&](cluster::Round& round, bool search_only) {
    const Cases& cases =
        (round.coverage == cluster::SizeCoverage::sweep ? sized.sweep : sized.single_size).cases;
    return BurnInRound{std::move(round.groups), cases.operations, cases.sizes.back(), search_only};
  };
  std::vector<BurnInRound> rounds;
  for (cluster::Round& round : planned) rounds.push_back(with_work(round, false));
  if (std::ranges::any_of(rounds, &BurnInRound::pairs_hosts)) return rounds;
  for (cluster::Round& round : cluster::plan_groups(placement)) {
    if (BurnInRound pairs = with_work(round, true); pairs.pairs_hosts()) rounds.push_back(std::move(pairs));
  }
  return rounds;
}

void run_burn_in(RunContext& context, const BurnInPlan& plan, const SizedPlan& sized,
                 std::vector<cluster::Round> planned) {
  const Run& run = context.recorder.run();
  const std::vector<BurnInRound> rounds =
      burn_in_rounds(std::move(planned), sized, cluster::Placement(run.topology, run.ranks));
  DeviceJob job(context, rounds);
  cycle_rounds(plan, rounds, sized.buffer, job, context.recorder);
}

}  // namespace busgauge::measure
