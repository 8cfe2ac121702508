#include "model/training/prediction.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/error.hpp"
#include "model/training/pipeline.hpp"
#include "model/training/walk.hpp"

namespace busgauge::model {
namespace {

using LinkTimes = std::map<std::string_view, Seconds>;

void add_transfers(Prediction& prediction, const Stage& stage, const std::vector<TaskCost>& costs,
                   LinkTimes& links) {
  for (std::size_t i = 0; i < costs.size(); ++i) {
    const Task& task = stage.tasks[i];
    if (task.computes()) continue;
    const Estimate& estimate = costs[i].estimate;
    prediction.communication.add(task.purpose, estimate.time * stage.repeats);
    if (!task.is_collective()) continue;
    const int ranks = prediction.schedule.streams[task.stream].ranks.size;
    prediction.received_bytes +=
        static_cast<double>(task.bytes) * bus_factor(task.collective, ranks) * stage.repeats;
    prediction.basis = std::max(prediction.basis, estimate.basis);
    links[estimate.limited_by] += estimate.time * stage.repeats;
  }
}

constexpr std::array transfer_kinds{&CommunicationTimes::gradient_sync, &CommunicationTimes::gather,
                                    &CommunicationTimes::activation_sync, &CommunicationTimes::offload};

void add_stage(StepTimes& times, const Stage& stage, const std::vector<TaskCost>& costs) {
  const StageRun run = simulate(stage, costs);
  times.step += run.length * stage.repeats;
  times.low += simulate(stage, costs, &Estimate::low).length * stage.repeats;
  times.high += simulate(stage, costs, &Estimate::high).length * stage.repeats;
  for (const auto kind : transfer_kinds) times.exposed.*kind += run.lost.*kind * stage.repeats;
}

void finish_times(StepTimes& times, const Prediction& prediction, const ClusterModel& cluster,
                  const Outline& outline) {
  const Job& job = prediction.job;
  const Seconds update = gpu_update_time(job, outline.busiest, outline.updated_bytes);
  Seconds passes = outline.busiest.pass_times().total();
  times.compute = passes * job.grad_accum + update;
  const Seconds beyond_links = std::max(Seconds{}, times.step - prediction.communication.total());
  times.launch_wait = std::min(outline.busiest.launch_wait() * job.grad_accum, beyond_links);
  add_model_errors(times, job, cluster.spec());
  // The bubble is made of the other stages' passes, so it has their range.
  const double with_bubble = 1 + times.bubble / times.step;
  for (Seconds* const time :
       {&times.step, &times.low, &times.high, &times.compute_margin, &times.trainer_margin})
    *time *= with_bubble;
  // Copies and slowdown count as exposed, up to the transfers' own time.
  for (const auto kind : transfer_kinds)
    times.exposed.*kind = std::min(times.exposed.*kind, prediction.communication.*kind);
  times.tokens_per_s = job.tokens_per_step() / times.step.count();
  passes /= slowest_gpu_factor(job);
  if (job.is_model_parallel()) {
    passes = (job.compute ? *job.compute : undivided_pass_times(job, cluster.gpu())).total() *
             job.replicas() / job.gpus;
  }
  times.scaling_efficiency = (passes * job.grad_accum + update) / times.step;
}

void check_hardware(const Job& job, const GpuSpec& gpu) {
  const Architecture oldest = job.gemm_type == GemmType::fp4 ? Architecture::blackwell : Architecture::ada;
  if (job.gemm_type != GemmType::bf16 && gpu.architecture < oldest)
    throw InputError("the {} has no tensor cores for {}", gpu.title, job.gemm_type);
  if (job.offload.any() && gpu.integrated)
    throw InputError("the {} shares its memory with the CPU, so offload frees none", gpu.title);
}

bool keeps_to_nodes(int ranks, int on_each_node) {
  return ranks % on_each_node == 0 || on_each_node % ranks == 0;
}

std::vector<MeasuredCompute> chunk_times(const Workload& workload) {
  std::vector<MeasuredCompute> chunks;
  std::size_t position = 0;
  for (const std::size_t end : workload.chunk_ends()) {
    MeasuredCompute& chunk = chunks.emplace_back();
    for (; position < end; ++position) {
      chunk.forward += workload[position].compute.forward + workload[position].stalls.forward;
      chunk.backward += workload[position].compute.backward + workload[position].stalls.backward;
    }
  }
  return chunks;
}

// While no size fits, the one that comes closest.
bool is_better_shard_size(const Prediction& one, const Prediction& other) {
  const bool none_fits = one.fits == false && other.fits == false;
  return none_fits ? one.memory.peak < other.memory.peak : one.better_than(other);
}

Prediction predict_best_shard_size(Job job, StepPredictor& predictor) {
  std::optional<Prediction> best;
  std::string obstacle = fmt::format("{} GPUs cannot form several groups of several", job.data_ranks());
  for (const int size : predictor.hsdp_shard_sizes(job)) {
    job.shard_size = size;
    try {
      Prediction candidate = predictor.predict(predictor.outline(job));
      if (!best || is_better_shard_size(candidate, *best)) best = std::move(candidate);
    } catch (const InputError& error) {  // measurements may cover some sizes and not others
      obstacle = error.what();
    }
  }
  if (!best) throw InputError("hsdp has no shard size: {}", obstacle);
  return std::move(*best);
}

}  // namespace

bool Prediction::better_than(const Prediction& other) const {
  const auto merit = [](const Prediction& prediction) {
    // Without a step time, less communication for each token is better.
    const double speed = prediction.times
                             ? prediction.times->tokens_per_s
                             : -prediction.communication.total().count() / prediction.job.tokens_per_step();
    return std::pair(prediction.fits.value_or(true), speed);
  };
  return merit(*this) > merit(other);
}

Outline StepPredictor::outline(Job job) {
  const int on_each_node = pricer_.ranks_per_node();
  if (job.shard_size == whole_node)
    job.shard_size = std::clamp(on_each_node / job.tensor, 1, std::max(1, job.data_ranks()));
  check_mesh(job);
  if (job.shard_size && job.shards() < job.data_ranks() &&
      !keeps_to_nodes(job.shards() * job.tensor, on_each_node))
    throw InputError("a shard size of {} neither divides nor fills nodes of {} GPUs", job.shards(),
                     on_each_node);
  const std::optional<GpuSpec> gpu = cluster_.gpu();
  if (gpu) check_hardware(job, *gpu);

  const cluster::DeviceMesh mesh = job.mesh();
  const Workload whole(job, gpu, [&](const Exchange& exchange) {
    return pricer_.collective(mesh.axis(exchange.group), exchange.collective, exchange.bytes).estimate.time;
  });
  Outline outline{.busiest = whole, .chunks = chunk_times(whole)};
  MemoryNeeds& needs = outline.needs;
  Seconds most_work{};
  Seconds upstream{};  // the passes that reach a rank and return from it
  for (int rank = 0; rank < job.pipeline; ++rank) {
    Workload stage = whole.on_stage(rank, job.pipeline);
    const MemoryUse use = memory_use(job, stage, micro_batches_in_flight(job, rank));
    needs.stage_peaks.push_back(use.peak);
    if (use.peak > needs.memory.peak) needs.memory = use;
    needs.host_bytes = std::max(needs.host_bytes, use.host * on_each_node);
    Seconds work{};
    for (std::size_t chunk = rank; chunk < outline.chunks.size(); chunk += job.pipeline)
      work += outline.chunks[chunk].total();
    outline.least_step = std::max(outline.least_step, upstream + work * job.grad_accum);
    upstream += outline.chunks[rank].total();
    if (work < most_work) continue;
    most_work = work;
    outline.busiest = std::move(stage);
    outline.updated_bytes = use.updated;
  }
  if (gpu) {
    needs.filled = needed_memory(needs.memory) / static_cast<double>(gpu->memory);
    needs.fits = needs.filled <= 1;
  }
  if (cluster_.host_memory && needs.host_bytes > *cluster_.host_memory) needs.fits = false;
  outline.job = std::move(job);
  return outline;
}

Schedule StepPredictor::schedule_of(const Outline& outline) const {
  return write_schedule(outline.job, outline.busiest,
                        host_rates(outline.job, cluster_.spec(), pricer_.ranks_per_node()),
                        outline.updated_bytes);
}

Seconds StepPredictor::bubble_of(const Outline& outline) {
  const Job& job = outline.job;
  if (job.pipeline == 1) return {};
  const TaskCost& send = pricer_.collective(job.mesh().axis(cluster::MeshGroup::pipeline),
                                            Collective::sendrecv, pipeline_send_bytes(job));
  return pipeline_bubble(job, outline.chunks, send.estimate.time);
}

Seconds StepPredictor::step_time(const Outline& outline) {
  const Schedule schedule = schedule_of(outline);
  Seconds step = bubble_of(outline);
  for (const Stage& stage : schedule.stages)
    step += simulate(stage, pricer_.price(stage, schedule.streams)).length * stage.repeats;
  return step;
}

Prediction StepPredictor::predict(const Outline& outline) {
  Prediction prediction{outline.needs,
                        outline.job,
                        cluster_.name(),
                        outline.busiest.parameters(),
                        outline.busiest.trainable_parameters(),
                        schedule_of(outline)};
  prediction.unvalidated = unvalidated_parts(outline.job, cluster_.spec());
  if (cluster_.gpu() || outline.job.compute) prediction.times = StepTimes{.bubble = bubble_of(outline)};
  LinkTimes links;
  for (const Stage& stage : prediction.schedule.stages) {
    const std::vector<TaskCost> costs = pricer_.price(stage, prediction.schedule.streams);
    add_transfers(prediction, stage, costs, links);
    if (prediction.times) add_stage(*prediction.times, stage, costs);
  }
  if (!links.empty())
    prediction.limited_by = std::ranges::max_element(links, {}, &LinkTimes::value_type::second)->first;
  if (prediction.times) finish_times(*prediction.times, prediction, cluster_, outline);
  return prediction;
}

std::vector<int> StepPredictor::hsdp_shard_sizes(const Job& job) const {
  std::vector<int> sizes;
  for (int size = 2; size <= job.data_ranks() / 2; ++size) {
    if (job.data_ranks() % size == 0 && keeps_to_nodes(size * job.tensor, pricer_.ranks_per_node()))
      sizes.push_back(size);
  }
  return sizes;
}

Prediction predict_step(const Job& job, const ClusterModel& cluster) {
  StepPredictor predictor(cluster, job.gpus);
  if (job.strategy == Strategy::hsdp && !job.shard_size) return predict_best_shard_size(job, predictor);
  return predictor.predict(predictor.outline(job));
}

std::vector<TaskSpan> last_micro_batch(const Prediction& prediction, const ClusterModel& cluster) {
  const std::vector<Stage>& stages = prediction.schedule.stages;
  const Stage& stage = stages[stages.size() - (prediction.job.optimizer == Optimizer::none ? 1 : 2)];
  return simulate(stage, TaskPricer(cluster, prediction.job.gpus).price(stage, prediction.schedule.streams))
      .spans;
}

}  // namespace busgauge::model
