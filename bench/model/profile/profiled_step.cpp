#include "model/profile/profiled_step.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "cluster/catalog.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"

namespace busgauge::model {
namespace {

// The worst error of a replay that was checked on steady links.
constexpr double replay_margin = 0.06;
// The profiler slows the CPU: a step that was bound by launches ran in as little as 0.73 of its traced time.
constexpr double least_unprofiled_cpu_time = 0.7;

// The same call in every rank's trace: its group's name and size, and its place among the group's calls.
// Older versions of PyTorch give no names.
using CallInGroup = std::tuple<std::string_view, int, int>;

template <class Visit>
void for_each_traced_call(const Trace& trace, const TracedStep& step, Visit visit) {
  std::vector<int> made(trace.groups.size());
  for (std::size_t index = 0; index < step.operations.size(); ++index) {
    const GpuOperation& operation = step.operations[index];
    if (!operation.collective || operation.collective->collective == Collective::sendrecv) continue;
    const int group = operation.collective->group;
    visit(CallInGroup(trace.groups[group].name, trace.groups[group].ranks.size, made[group]++),
          operation.end - operation.start, index);
  }
}

std::vector<TaskCost> recorded_costs(const Stage& stage) {
  return mapped(stage.tasks, [](const Task& task) {
    const double least = task.stream == traced_cpu_stream ? least_unprofiled_cpu_time : 1;
    return TaskCost{{task.duration, task.duration * least, task.duration}};
  });
}

// A pipeline's sends and receives mostly wait for another stage, which one rank's graph does not hold.
bool is_repriced(const Task& task) { return task.is_collective() && task.collective != Collective::sendrecv; }

void check_one_job(const std::vector<Trace>& traces) {
  std::set<int> ranks;
  for (const Trace& trace : traces) {
    if (trace.world_size != traces.front().world_size || trace.steps.size() != traces.front().steps.size())
      throw InputError("{} and {} are not of one run: their ranks or steps differ in number",
                       traces.front().path, trace.path);
    if (!ranks.insert(trace.rank).second)
      throw InputError("{} is a second trace of rank {}; give one run's traces", trace.path, trace.rank);
  }
}

}  // namespace

ProfiledStep::ProfiledStep(std::vector<Trace> traces) : traces_(std::move(traces)) {
  check_one_job(traces_);
  const std::vector<TracedStep>& steps = traces_.front().steps;
  std::vector<int> by_length = first_numbers(steps.size());
  std::ranges::stable_sort(by_length, {}, [&](int index) { return steps[index].end - steps[index].start; });
  step_ = by_length[(by_length.size() - 1) / 2];
  remove_waits_for_ranks();
}

// A kernel's time includes waiting for the last rank, so the shortest among the ranks is the transfer's.
void ProfiledStep::remove_waits_for_ranks() {
  static constexpr double least_straggling = 0.03;  // of the step
  std::map<CallInGroup, Seconds> shortest;
  for (const Trace& each : traces_) {
    for_each_traced_call(each, each.steps[step_], [&](const CallInGroup& call, Seconds time, std::size_t) {
      Seconds& least = shortest.try_emplace(call, time).first->second;
      least = std::min(least, time);
    });
  }
  const std::vector<Seconds> waits = mapped(traces_, [&](const Trace& each) {
    Seconds waited{};
    for_each_traced_call(each, each.steps[step_], [&](const CallInGroup& call, Seconds time, std::size_t) {
      waited += time - shortest.at(call);
    });
    return waited;
  });
  paced_by_ = std::ranges::min_element(waits) - waits.begin();
  Seconds others{};
  for (const Seconds waited : waits)
    others += (waited - waits[paced_by_]) / std::max<std::size_t>(1, waits.size() - 1);
  if (others > least_straggling * recorded_length()) straggler_ = {trace().rank, others};

  graph_ = rebuild_task_graph(trace(), step());
  for_each_traced_call(trace(), step(), [&](const CallInGroup& call, Seconds, std::size_t operation) {
    graph_.stage.tasks[graph_.operation_tasks[operation]].duration = shortest.at(call);
  });
}

Seconds ProfiledStep::unpriced_time() const {
  Seconds time{};
  for (std::size_t index = 0; index < step().operations.size(); ++index) {
    const Task& task = graph_.stage.tasks[graph_.operation_tasks[index]];
    if (step().operations[index].of_nccl && !is_repriced(task)) time += task.duration;
  }
  return time;
}

ProfiledTimes ProfiledStep::play(const std::vector<TaskCost>& costs) const {
  const Stage& stage = graph_.stage;
  const StageRun run = simulate(stage, costs);
  if (run.length <= Seconds{}) throw InputError("the traced step takes no time");
  std::vector<TaskCost> without_cpu = costs;
  for (std::size_t index = 0; index < costs.size(); ++index) {
    if (stage.tasks[index].stream == traced_cpu_stream) without_cpu[index] = {};
  }
  ProfiledTimes played{.times = {.step = run.length,
                                 .low = simulate(stage, costs, &Estimate::low).length * (1 - replay_margin),
                                 .high = simulate(stage, costs, &Estimate::high).length * (1 + replay_margin),
                                 .launch_wait = run.length - simulate(stage, without_cpu).length,
                                 .exposed = run.lost}};
  const int first_group_stream = static_cast<int>(graph_.streams.size() - trace().groups.size());
  std::map<std::tuple<int, Collective, Bytes>, ProfiledCollective> kinds;
  for (std::size_t index = 0; index < costs.size(); ++index) {
    const Task& task = stage.tasks[index];
    const Seconds time = costs[index].estimate.time;
    if (task.computes()) played.times.compute += time;
    if (!task.is_collective()) continue;
    played.communication.add(task.purpose, time);
    const int group = task.stream - first_group_stream;
    ProfiledCollective& kind = kinds
                                   .try_emplace({group, task.collective, task.bytes},
                                                ProfiledCollective{task.collective, task.bytes, group})
                                   .first->second;
    kind.time += (time - kind.time) / ++kind.calls;
  }
  for (const auto& [key, kind] : kinds) played.collectives.push_back(kind);
  for (const auto kind : {&CommunicationTimes::gradient_sync, &CommunicationTimes::gather,
                          &CommunicationTimes::activation_sync})
    played.times.exposed.*kind = std::min(played.times.exposed.*kind, played.communication.*kind);
  return played;
}

ProfiledTimes ProfiledStep::as_recorded() const { return play(recorded_costs(graph_.stage)); }

// The outermost data-parallel axis grows, and the axes outside it move apart.
std::vector<Stream> ProfiledStep::streams_for(int gpus) const {
  std::vector<Stream> streams = graph_.streams;
  const int world = trace().world_size;
  if (gpus == world) return streams;
  const std::vector<bool> model_parallel = model_parallel_groups(trace(), step());
  const std::span groups = std::span(streams).last(model_parallel.size());
  const auto span_of = [](const Stream& stream) {
    return std::int64_t{stream.ranks.size} * stream.ranks.stride;
  };
  // The default group may span more than the data-parallel one, and carry only the loss.
  std::int64_t grown = 0;
  for (const ProfiledCollective& kind : as_recorded().collectives) {
    if (!model_parallel[kind.group] && kind.bytes >= mib)
      grown = std::max(grown, span_of(groups[kind.group]));
  }
  if (grown == 0)
    throw InputError("the job has no data-parallel axis, so it can be priced only on its own {} GPUs", world);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const std::int64_t span = span_of(groups[group]);
    if (span < grown || (span == grown && model_parallel[group])) continue;
    cluster::MeshAxis& axis = groups[group].ranks;
    int& scaled = axis.stride >= grown ? axis.stride : axis.size;
    const std::int64_t total = std::int64_t{scaled} * gpus;
    if (total % world != 0)
      throw InputError("{} GPUs do not make whole replicas of a job of {}", gpus, world);
    scaled = static_cast<int>(total / world);
  }
  return streams;
}

ProfilePrediction ProfiledStep::predict(const ClusterModel& cluster, int gpus) const {
  static constexpr double compute_margin = 0.2;  // no measured step confirms the scaling to another GPU
  if (gpus > cluster.gpus())
    throw InputError("{} has {} GPUs, and the job needs {}", cluster.name(), cluster.gpus(), gpus);
  const std::vector<Stream> streams = streams_for(gpus);
  const std::optional<GpuSpec> own = cluster::gpu_from_driver_name(trace().gpu);
  const std::optional<GpuSpec> other = cluster.gpu();
  if (!own && other && cluster.modelled)
    throw InputError("the trace's GPU, '{}', is not in the catalog, so its compute cannot be scaled to {}",
                     trace().gpu, other->title);
  const bool scaled = own && other && own->name != other->name;

  TaskPricer pricer(cluster, gpus);
  std::vector<TaskCost> costs = recorded_costs(graph_.stage);
  std::map<std::string_view, Seconds> links;
  Basis basis = Basis::measured;
  for (std::size_t index = 0; index < step().operations.size(); ++index) {
    const GpuOperation& operation = step().operations[index];
    const Task& task = graph_.stage.tasks[graph_.operation_tasks[index]];
    TaskCost& cost = costs[graph_.operation_tasks[index]];
    if (is_repriced(task)) {
      const cluster::MeshAxis ranks = streams[task.stream].ranks;
      cost = ranks.size > 1 ? pricer.collective(ranks, task.collective, task.bytes)
                            : TaskCost{{.basis = Basis::measured}};
      cost.slowdown = {};  // the recorded kernels already ran beside collectives
      basis = std::max(basis, cost.estimate.basis);
      links[cost.estimate.limited_by] += cost.estimate.time;
    } else if (scaled && !operation.of_nccl) {
      const Seconds time =
          task.duration * (operation.on_tensor_cores ? own->bf16_tflops / other->bf16_tflops
                                                     : own->memory_bandwidth / other->memory_bandwidth);
      cost.estimate = {time, time * (1 - compute_margin), time * (1 + compute_margin)};
    }
  }
  const auto busiest = std::ranges::max_element(links, {}, [](const auto& link) { return link.second; });
  return {play(costs), basis, scaled ? Basis::modelled : Basis::measured,
          std::string(busiest == links.end() ? "" : busiest->first)};
}

}  // namespace busgauge::model
