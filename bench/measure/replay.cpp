#include "measure/replay.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "cluster/healthy_topology.hpp"
#include "core/batch_layout.hpp"

namespace busgauge::measure {
namespace {

// Times programs of compute and collectives on every rank at once.
class ProgramPlayer {
 public:
  static constexpr Bytes overlap_bytes = 32 * mib;  // that measure_overlap() needs reserved

  ProgramPlayer(RunContext& context, CommunicatorId world) : context_(context), world_(world) {}

  // When the slowest rank ended all tasks, or only the one that is `watched`.
  Seconds play(const std::vector<StreamTask>& tasks, Seconds expected,
               std::optional<std::size_t> watched = {}) const;

  // How much compute and this operation slow each other.
  OverlapSlowdown measure_overlap(CommunicatorId communicator, const Operation& operation) const;

 private:
  double slowdown(const std::vector<StreamTask>& work, const std::vector<StreamTask>& load) const;

  RunContext& context_;
  CommunicatorId world_;
};

// Work of this length is timed alone, then under a load that outlasts it.
constexpr Seconds overlap_span{0.1};
constexpr int overlap_load_factor = 4;
constexpr int overlap_samples = 3;

Seconds ProgramPlayer::play(const std::vector<StreamTask>& tasks, Seconds expected,
                            std::optional<std::size_t> watched) const {
  context_.session.enter({.name = "replaying", .extra_allowance = expected * overlap_load_factor});
  const auto ends = context_.device_set.ask([&](Device& device, int) {
    const std::vector<Seconds> own = device.play(tasks, world_);
    if (own.size() != tasks.size())
      throw RunError("the device timed {} of {} tasks", own.size(), tasks.size());
    return Json((watched ? own[*watched] : std::ranges::max(own)).count());
  });
  return Seconds(std::ranges::max(ends).get<double>());
}

// How many times longer `work` takes beside `load`. The load is issued between the work's tasks, since a
// host thread that first queued all of one would start the other late.
double ProgramPlayer::slowdown(const std::vector<StreamTask>& work,
                               const std::vector<StreamTask>& load) const {
  std::vector<StreamTask> both;
  std::size_t last_of_work = 0;
  for (std::size_t i = 0; i < load.size() || i < work.size(); ++i) {
    if (i < load.size()) both.push_back(load[i]);
    if (i < work.size()) both.push_back(work[i]);
    if (i < work.size()) last_of_work = both.size() - 1;
  }
  std::vector<double> ratios;
  for (int sample = 0; sample < overlap_samples; ++sample) {
    const Seconds alone = play(work, overlap_span);
    ratios.push_back(play(both, overlap_span * overlap_load_factor, last_of_work) / alone);
  }
  return std::max(median(ratios), 1.0);
}

OverlapSlowdown ProgramPlayer::measure_overlap(CommunicatorId communicator,
                                               const Operation& operation) const {
  const StreamTask transfer{.stream = 1, .transfer = Batch{communicator, operation, overlap_bytes}};
  play({transfer, {.compute = overlap_span}}, overlap_span);  // connects, and calibrates the compute
  const Seconds one = play({transfer}, overlap_span);
  const auto count = static_cast<std::size_t>(std::ceil(overlap_span / one));
  const auto transfers = [&](int factor) { return std::vector(count * factor, transfer); };
  const auto compute = [&](int factor) { return std::vector(count * factor, StreamTask{.compute = one}); };
  return {.compute = slowdown(compute(1), transfers(overlap_load_factor)),
          .communication = slowdown(transfers(1), compute(overlap_load_factor))};
}

constexpr Seconds curve_budget{2};
constexpr double closest_sizes = 1.25;  // sizes nearer to each other than this ratio share a point

// Lets a schedule be drawn up before anything is measured.
class FreeCollectives final : public model::CollectiveCost {
  model::CostCurve curve(Collective /*collective*/, const cluster::GroupShape& /*shape*/) const override {
    return [](Bytes) { return model::Estimate{}; };
  }
};

Operation operation_of(const model::Task& task) {
  Operation operation = default_operation(task.collective);
  operation.type = task.type;
  return operation;
}

model::Schedule draft_schedule(const model::Job& job, const Run& run) {
  const int nodes = static_cast<int>(run.topology.nodes.size());
  for (int rank = 0; rank < job.gpus; ++rank) {
    if (job.gpus % nodes != 0 || run.ranks[rank].node != rank / (job.gpus / nodes)) {
      throw InputError(
          "replay needs as many ranks on each host, numbered host by host, as torchrun has them");
    }
  }
  const model::ClusterModel draft{
      cluster::rebuilt({.name = "this launch"}, {.gpus_per_node = job.gpus / nodes}, nodes),
      std::make_shared<FreeCollectives>()};
  if (job.strategy == model::Strategy::hsdp && !job.shard_size)
    throw InputError("replaying hsdp needs --shard-size");
  return model::predict_step(job, draft).schedule;
}

// The operations and sizes that one stream of the schedule issues.
Cases sweep_of(const model::Schedule& schedule, int stream) {
  std::set<Operation> operations;
  std::set<Bytes, std::greater<>> sizes;
  for (const model::Stage& stage : schedule.stages) {
    for (const model::Task& task : stage.tasks) {
      if (task.stream != stream || !task.is_collective()) continue;
      operations.insert(operation_of(task));
      sizes.insert(task.bytes);
    }
  }
  Cases sweep{.operations = {operations.begin(), operations.end()}};
  for (const Bytes bytes : sizes) {
    if (sweep.sizes.empty() ||
        static_cast<double>(bytes) * closest_sizes <= static_cast<double>(sweep.sizes.front())) {
      sweep.sizes.insert(sweep.sizes.begin(), bytes);
    }
  }
  return sweep;
}

}  // namespace

std::vector<StreamTask> program_of(const model::Schedule& schedule,
                                   std::span<const CommunicatorId> communicators) {
  std::vector<StreamTask> program;
  std::map<int, int> latest;  // each stream's last task
  for (const model::Stage& stage : schedule.stages) {
    for (int repeat = 0; repeat < stage.repeats; ++repeat) {
      const int first = static_cast<int>(program.size());
      const std::map<int, int> meeting = latest;
      for (const model::Task& task : stage.tasks) {
        // What offload would do keeps its place in the order, and takes no time.
        StreamTask& next = program.emplace_back(
            StreamTask{.stream = task.stream, .compute = task.computes() ? task.duration : Seconds{}});
        if (task.is_collective())
          next.transfer = {communicators[task.stream], operation_of(task), task.bytes};
        if (task.after != model::no_task) next.after.push_back(first + task.after);
        const bool opens_stream = !latest.contains(task.stream) || latest[task.stream] < first;
        for (const auto& [stream, last] : meeting) {
          if (opens_stream && stream != task.stream) next.after.push_back(last);
        }
        latest[task.stream] = static_cast<int>(program.size()) - 1;
      }
    }
  }
  return program;
}

model::ReplayedStep replay_job(RunContext& context, model::Job job, int steps) {
  const Run& run = context.recorder.run();
  const model::Schedule draft = draft_schedule(job, run);
  std::vector<Cases> sweeps;
  Bytes buffer = ProgramPlayer::overlap_bytes;
  for (int stream = 0; stream < std::ssize(draft.streams); ++stream) {
    if (!sweeps.emplace_back(sweep_of(draft, stream)).sizes.empty()) {
      buffer = std::max(buffer, slice_bytes(sweeps.back().sizes.back()));
    }
  }
  if (buffer > context.device_set.largest_buffer()) {
    throw InputError(
        "this job's largest collective is {}, and the rank with least free memory has room for {}",
        format_bytes(buffer), format_bytes(context.device_set.largest_buffer()));
  }
  context.device_set.reserve(buffer);

  const cluster::Placement placement(run.topology, run.ranks);
  std::vector<CommunicatorId> communicators(sweeps.size());
  std::optional<CommunicatorId> world;
  for (std::size_t set = 0; set < sweeps.size(); ++set) {
    if (sweeps[set].sizes.empty()) continue;
    context.session.enter({.name = "connecting"});
    const CommunicatorSet connected =
        context.device_set.connect(cluster::plan_groups(placement, draft.streams[set].ranks).groups);
    measure_round(context, connected, {sweeps[set], {.budget = curve_budget}}, buffer, {});
    communicators[set] = connected.id;
    if (connected.groups.size() == 1) world = connected.id;
  }
  if (!world)
    world =
        context.device_set.connect(cluster::plan_groups(placement, cluster::MeshAxis{job.gpus}).groups).id;
  const ProgramPlayer player(context, *world);
  const auto first = std::ranges::find_if(sweeps, [](const Cases& sweep) { return !sweep.sizes.empty(); });
  if (run.backend == Backend::nccl && first != sweeps.end()) {
    context.recorder.add_overlap(
        player.measure_overlap(communicators[first - sweeps.begin()], first->operations.front()));
  }

  Run measured = run;
  measured.complete = true;  // as far as pricing goes
  const model::ClusterModel cluster = model::measured_cluster("this launch", {&measured, 1}, std::nullopt);
  model::ReplayedStep replayed{.prediction = model::predict_step(job, cluster)};
  if (!replayed.prediction.times) {
    job.compute = model::undivided_pass_times(job, std::nullopt);
    replayed = {.prediction = model::predict_step(job, cluster), .compute_assumed = true};
  }

  model::Schedule schedule = replayed.prediction.schedule;
  if (replayed.modelled_waits() > Seconds{})
    schedule.stages.push_back({{{.duration = replayed.modelled_waits()}}});
  const std::vector<StreamTask> program = program_of(schedule, communicators);
  const Seconds expected = replayed.prediction.times.value().step;
  std::vector<Seconds> times;
  for (int step = 0; step <= steps; ++step) {
    context.progress.update("replaying the step", expected * (steps + 1 - step));
    times.push_back(player.play(program, expected));
  }
  replayed.measured = summarize(std::span(times).subspan(1));  // the first step warms up
  return replayed;
}

}  // namespace busgauge::measure
