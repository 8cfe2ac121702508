// The axes of the mesh, offload, the frameworks' conventions, and the search among them.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/ranking/purchase.hpp"
#include "core/error.hpp"
#include "formats/system_file.hpp"
#include "formats/training/load_model.hpp"
#include "model/training/conventions.hpp"
#include "model/training/pipeline.hpp"
#include "support/process.hpp"

namespace busgauge {
namespace {

using model::Job;
using model::Strategy;

model::ClusterModel system_of(std::string_view yaml) {
  return model::modelled_cluster(formats::parse_system_file(yaml, "system").topology);
}

const model::ClusterModel& two_h100_nodes() {
  static const model::ClusterModel cluster = system_of("{gpu: h100-sxm, nodes: 2}");
  return cluster;
}

Job layout_of_model(const std::string& name, Strategy strategy, int gpus) {
  return {.model = formats::load_model(name), .strategy = strategy, .gpus = gpus};
}

model::Prediction on_h100(const Job& job) { return model::predict_step(job, two_h100_nodes()); }

double bytes_sent(const model::Prediction& prediction, cluster::MeshGroup group, Collective collective) {
  double total = 0;
  for (const model::Stage& stage : prediction.schedule.stages) {
    for (const model::Task& task : stage.tasks) {
      if (task.is_collective() && task.collective == collective &&
          prediction.schedule.streams[task.stream].group == group)
        total += static_cast<double>(task.bytes) * stage.repeats;
    }
  }
  return total;
}

TEST(TensorAxis, DividesTheEmbeddingAndTheHeadAndCombinesWithShards) {
  Job job = layout_of_model("llama-3.2-1b", Strategy::fsdp2, 16);
  job.tensor = 8;
  EXPECT_NEAR(on_h100(job).memory.states / (1.2358e9 * 16 / 16), 1, 0.001);
  const double replicated = on_h100(job).memory.activations;
  job.sequence_parallel = true;
  EXPECT_LT(on_h100(job).memory.activations, 0.8 * replicated);
}

TEST(ExpertAxis, KeepsEachExpertOnceAndReducesItOnlyAmongItsCopies) {
  Job job = layout_of_model("mixtral-8x7b", Strategy::ddp, 16);
  job.expert = 8;
  constexpr double experts = 32.0 * 8 * 3 * 4096 * 14336;
  const model::Prediction prediction = on_h100(job);
  const double dense = static_cast<double>(prediction.parameters) - experts;
  EXPECT_DOUBLE_EQ(prediction.memory.states, 16 * (dense + experts / 8));
  EXPECT_EQ(bytes_sent(prediction, cluster::MeshGroup::replicate, Collective::all_reduce), 2 * dense);
  EXPECT_EQ(bytes_sent(prediction, cluster::MeshGroup::expert_replicate, Collective::all_reduce),
            2 * experts / 8);
}

TEST(SecondaryShard, KeepsBackwardsGathersInsideTheNode) {
  Job job = layout_of_model("llama-3.1-8b", Strategy::zero3, 16);
  const model::Prediction plain = on_h100(job);
  job.zero.secondary_shard = 8;
  const model::Prediction hpz = on_h100(job);
  const double inside = bytes_sent(hpz, cluster::MeshGroup::secondary_shard, Collective::all_gather);
  EXPECT_GT(inside, 12e9);
  EXPECT_EQ(inside + bytes_sent(hpz, cluster::MeshGroup::shard, Collective::all_gather),
            bytes_sent(plain, cluster::MeshGroup::shard, Collective::all_gather));
  EXPECT_NEAR(hpz.memory.states - plain.memory.states, 2 * 8.03e9 / 8, 1e6);
}

TEST(Megatron, ReducesFp32GradientsInOneBufferAfterBackward) {
  Job job = layout_of_model("llama-3.2-1b", Strategy::ddp, 8);
  job.framework = model::Framework::megatron;
  job.reduce_type = DataType::fp32;
  job.micro_batch = 8;
  const model::Prediction blocking = on_h100(job);
  const auto parameters = static_cast<double>(blocking.parameters);
  EXPECT_EQ(bytes_sent(blocking, cluster::MeshGroup::replicate, Collective::all_reduce), 4 * parameters);
  EXPECT_DOUBLE_EQ(blocking.memory.states, 18 * parameters);
  EXPECT_NEAR(blocking.times->exposed.gradient_sync / blocking.communication.gradient_sync, 1, 1e-6);
  job.gradient_overlap = true;
  EXPECT_LT(on_h100(job).times->step, blocking.times->step);
  job.strategy = Strategy::zero1;
  EXPECT_DOUBLE_EQ(on_h100(job).memory.states, (6 + 12.0 / 8) * parameters);
  EXPECT_EQ(bytes_sent(on_h100(job), cluster::MeshGroup::shard, Collective::reduce_scatter), 4 * parameters);
}

TEST(Pipeline, RunsItsPassesInTheRecordedOrder) {
  std::ifstream file(test::source_folder() / "tests/data/training/meshes.txt");
  Job job{.pipeline = 4};
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("# The second rank's passes")) continue;
    std::string passes = ":";
    for (const model::PipelinePass& pass : model::pipeline_passes(job, 1, 8))
      passes += fmt::format(" {}{}", pass.forward ? 'F' : 'B', pass.chunk);
    EXPECT_THAT(line, testing::EndsWith(passes));
    ++job.virtual_stages;
  }
  EXPECT_EQ(job.virtual_stages, 3);
}

// Narayanan et al. 2021 derive (p - 1) / v micro-batches for stages of equal length.
TEST(Pipeline, IdlesAsLongAsItsScheduleImplies) {
  for (const int chunks : {1, 2, 4}) {
    for (const int micro_batches : {4, 8, 400}) {
      const Job job{.pipeline = 4, .virtual_stages = chunks, .grad_accum = micro_batches};
      const std::vector times(4 * chunks,
                              model::MeasuredCompute{Seconds(1.0 / chunks), Seconds(2.0 / chunks)});
      EXPECT_NEAR(model::pipeline_bubble(job, times, {}).count(), 3 * 3.0 / chunks, 1e-9);
    }
  }
  const Job split{.pipeline = 4, .pipeline_schedule = model::PipelineSchedule::sequential, .grad_accum = 5};
  const std::vector times(4, model::MeasuredCompute{Seconds(1), Seconds(2)});
  EXPECT_DOUBLE_EQ(model::pipeline_bubble(split, times, {}).count(), 3 * 3 * 5);
}

TEST(Pipeline, HoldsMoreMicroBatchesOnEarlierStagesAndPricesUnevenOnes) {
  Job job = layout_of_model("llama-2-7b", Strategy::ddp, 4);
  job.pipeline = 4;
  job.grad_accum = 16;
  const std::vector<double> peaks = on_h100(job).stage_peaks;
  ASSERT_EQ(peaks.size(), 4U);
  EXPECT_TRUE(std::ranges::is_sorted(peaks, std::greater()));
  EXPECT_EQ(on_h100(job).memory.peak, peaks.front());
  job.gpus = job.pipeline = 3;
  EXPECT_THAT(model::split_into_chunks(job), testing::ElementsAre(12, 23, 34));
  EXPECT_GT(on_h100(job).times->bubble.count(), 0);
}

TEST(Offload, MovesStatesToTheHostAndPaysForTheLinkAndTheCpu) {
  Job job = layout_of_model("llama-3.2-1b", Strategy::ddp, 1);
  const model::Prediction plain = on_h100(job);
  const auto parameters = static_cast<double>(plain.parameters);
  job.offload = {.optimizer = true, .link = Bandwidth::from_gbs(1), .optimizer_rate = parameters / 5};
  const model::Prediction offloaded = on_h100(job);
  EXPECT_DOUBLE_EQ(offloaded.memory.states, 4 * parameters);
  EXPECT_DOUBLE_EQ(offloaded.host_bytes, 16 * parameters);
  EXPECT_NEAR(offloaded.times->step.count(), 5 + (4 + 2) * parameters / 1e9, 0.1);
  EXPECT_THAT(offloaded.unvalidated, testing::ElementsAre(model::Unvalidated::offload));
  EXPECT_GT(offloaded.times->high / offloaded.times->step, 1.1 * (plain.times->high / plain.times->step));

  model::ClusterModel small_host = two_h100_nodes();
  small_host.host_memory = 15 * parameters;
  EXPECT_EQ(model::predict_step(job, small_host).fits, false);
}

TEST(Offload, SharesPcieWithCollectivesButNotNvlink) {
  const auto gathers_beside_copies = [](const model::ClusterModel& cluster) {
    Job job = layout_of_model("llama-3.1-8b", Strategy::fsdp2, 2);
    job.offload = {.optimizer = true, .parameters = true};
    model::ClusterModel undisturbed = cluster;
    undisturbed.overlap = OverlapSlowdown{};
    const model::Prediction prediction = model::predict_step(job, undisturbed);
    Seconds total{};
    for (const model::TaskSpan& span : model::last_micro_batch(prediction, undisturbed)) {
      if (span.purpose == model::Purpose::gather && span.stream != model::compute_stream)
        total += span.end - span.start;
    }
    return total / prediction.communication.gather;
  };
  EXPECT_NEAR(gathers_beside_copies(two_h100_nodes()), 1, 1e-6);
  EXPECT_GT(gathers_beside_copies(system_of("{gpu: l40s, gpus_per_node: 2}")), 1.05);
}

TEST(EveryLayout, SchedulesAllItsComputeAndTakesNoLessThanItsOutlineSays) {
  Job job = layout_of_model("qwen3-30b-a3b", Strategy::ddp, 16);
  job.model.layers.resize(6);
  job.grad_accum = 4;
  model::StepPredictor predictor(two_h100_nodes(), job.gpus);
  int priced = 0;
  for (int variant = 0; variant < 512; ++variant) {
    SCOPED_TRACE(variant);
    const auto bit = [&](int index) { return (variant >> index & 1) != 0; };
    job.strategy = static_cast<Strategy>(variant % 7);
    job.framework = static_cast<model::Framework>(variant / 7 % 8);
    job.shard_size = job.strategy == Strategy::hsdp ? std::optional(2) : std::nullopt;
    job.tensor = bit(0) ? 2 : 1;
    job.context = bit(1) ? 2 : 1;
    job.expert = bit(2) ? 2 : 1;
    job.pipeline = bit(3) ? 2 : 1;
    job.virtual_stages = bit(3) && bit(4) ? 2 : 1;
    job.lora.rank = bit(5) ? 8 : 0;
    job.recompute = bit(6) ? model::Recompute::layers : model::Recompute::off;
    job.offload = {bit(7), bit(7) && job.shards_weights(), bit(7)};
    job.tensor_overlap = bit(8);
    try {
      model::check_mesh(job);
    } catch (const InputError&) {
      continue;
    }
    ++priced;
    const model::Outline outline = predictor.outline(job);
    const model::Prediction prediction = predictor.predict(outline);
    const model::StepTimes& times = prediction.times.value();
    Seconds scheduled{};
    for (const model::Stage& stage : prediction.schedule.stages) {
      for (const model::Task& task : stage.tasks) {
        ASSERT_GE(task.duration.count(), 0);
        if (task.purpose <= model::Purpose::optimizer) scheduled += task.duration * stage.repeats;
      }
    }
    EXPECT_NEAR(scheduled / times.compute, 1, 1e-9);
    EXPECT_NEAR(predictor.step_time(outline) / times.step, 1, 1e-9);
    EXPECT_LE(outline.least_step, times.step * (1 + 1e-9));
    EXPECT_TRUE(Seconds{} < times.low && times.low < times.step && times.step < times.high);
  }
  EXPECT_GT(priced, 350);
}

model::JobRequest search_request(const std::string& name, model::Framework framework) {
  const auto strategies = all_values<Strategy>();
  return {.common = {.seq_len = 4096, .framework = framework},
          .models = {formats::load_model(name)},
          .strategies = {strategies.begin(), strategies.end()},
          .searched = model::Searched{true, true, true, true, true, true, true},
          .global_batch = 32};
}

TEST(LayoutSearch, FindsWhatTryingEveryLayoutFinds) {
  const model::ClusterModel cluster = system_of("{gpu: l40s, gpus_per_node: 4}");
  model::JobRequest request = search_request("llama-3.2-3b", model::Framework::megatron);
  request.searched->virtual_stages = false;
  const model::Prediction found = analysis::rank_for_purchase(request, {cluster}).ranking.front().prediction;
  Job job = request.questions().front();
  job.gpus = 4;
  job.sequence_parallel = true;
  double best = 0;
  for (int variant = 0; variant < 3 * 3 * 3 * 2 * 2 * 4; ++variant) {
    job.strategy = std::array{Strategy::ddp, Strategy::zero1, Strategy::fsdp2}[variant % 3];
    job.tensor = 1 << (variant / 3 % 3);
    job.pipeline = 1 << (variant / 9 % 3);
    job.context = 1 << (variant / 27 % 2);
    job.recompute = variant / 54 % 2 == 0 ? model::Recompute::off : model::Recompute::reentrant;
    job.micro_batch = 1 << (variant / 108);
    if (job.tensor * job.pipeline * job.context > job.gpus || !model::framework_offers(job)) continue;
    const model::Prediction tried = model::predict_step(request.completed(job), cluster);
    if (tried.filled <= analysis::tight_fit) best = std::max(best, tried.times->tokens_per_s);
  }
  EXPECT_EQ(found.fits, true);
  EXPECT_GT(found.times->tokens_per_s / best, 0.97);  // it gives up that much for a simpler layout
}

TEST(LayoutSearch, KeepsTheTensorAxisInsideABridgeAndToWhatTheFrameworkOffers) {
  const model::ClusterModel cluster =
      system_of("{gpu: h200-nvl, gpus_per_node: 8, nvlink: {kind: bridge, domain: 4}}");
  const Job megatron =
      analysis::rank_for_purchase(search_request("qwen3-32b", model::Framework::megatron), {cluster})
          .ranking.front()
          .prediction.job;
  EXPECT_TRUE(megatron.is_model_parallel());
  EXPECT_LE(megatron.tensor, 4);
  for (const analysis::RankedJob& ranked :
       analysis::rank_for_purchase(search_request("qwen3-32b", model::Framework::llama_factory), {cluster})
           .ranking) {
    EXPECT_FALSE(ranked.prediction.job.is_model_parallel());
    EXPECT_EQ(ranked.prediction.job.tokens_per_step(), 32 * 4096);
  }
}

TEST(Packing, ShortensAttentionOnlyWhereTheKernelSkipsOtherSamples) {
  Job job = layout_of_model("llama-3.1-8b", Strategy::fsdp2, 8);
  job.framework = model::Framework::axolotl;
  job.seq_len = 32768;
  job.attention = model::AttentionKernel::flash2;
  const Seconds whole = on_h100(job).times->compute;
  job.sample_len = 512;
  EXPECT_LT(on_h100(job).times->compute, 0.6 * whole);
  job.attention = model::AttentionKernel::sdpa;
  EXPECT_GT(on_h100(job).times->compute, whole);
}

TEST(Preference, DpoGathersAgainForItsReferenceAndKeepsACopyUnlessItHasAdapters) {
  Job orpo = layout_of_model("llama-3.2-1b", Strategy::fsdp2, 8);
  orpo.objective = model::Objective::orpo;
  Job dpo = orpo;
  dpo.objective = model::Objective::dpo;
  const auto gathered = [](const Job& job) {
    return bytes_sent(on_h100(job), cluster::MeshGroup::shard, Collective::all_gather);
  };
  constexpr double weight_bytes = 2 * 1.2358e9;
  EXPECT_EQ(dpo.tokens_per_step(), 8 * 2 * 2048);
  EXPECT_NEAR((gathered(dpo) - gathered(orpo)) / weight_bytes, 1, 0.001);
  EXPECT_NEAR((on_h100(dpo).memory.states - on_h100(orpo).memory.states) / (weight_bytes / 8), 1, 0.001);
  EXPECT_NEAR(on_h100(dpo).times->compute / on_h100(orpo).times->compute, 1.35, 0.1);
  dpo.lora.rank = orpo.lora.rank = 8;
  EXPECT_EQ(on_h100(dpo).memory.states, on_h100(orpo).memory.states);
}

TEST(TrainedParts, OnlyWhatIsTrainedIsReduced) {
  constexpr model::Count layer = 218'112'000;
  constexpr model::Count table = 525'336'576;
  constexpr model::Count adapters = 41'943'040;
  const auto expect_trained = [](const model::Lora& lora, const model::TrainedParts& parts,
                                 model::Count count) {
    Job job = layout_of_model("llama-3.1-8b", Strategy::ddp, 2);
    job.lora = lora;
    job.trained = parts;
    const model::Prediction prediction = on_h100(job);
    EXPECT_EQ(prediction.trainable_parameters, count);
    EXPECT_EQ(bytes_sent(prediction, cluster::MeshGroup::replicate, Collective::all_reduce),
              count * (lora.rank > 0 ? 4 : 2));
  };
  expect_trained({}, {.embedding = false, .head = false, .last_layers = 2}, 2 * layer);
  expect_trained({.rank = 16}, {.last_layers = 8}, adapters / 4);
  expect_trained({.rank = 16}, {.embedding = true, .head = true}, adapters + 2 * table);
  expect_trained({.rank = 16, .dora = true}, {}, 43'319'296);
}

TEST(TrainedParts, EveryStrategyTakesAnyOfThem) {
  for (const Strategy strategy : {Strategy::fsdp2, Strategy::fsdp1, Strategy::zero2, Strategy::zero3}) {
    for (const model::Count rank : {0, 8}) {
      Job job = layout_of_model("llama-3.2-1b", strategy, 4);
      job.lora.rank = rank;
      job.micro_batch = 8;
      const model::Prediction whole = on_h100(job);
      job.trained = {.embedding = false, .head = false, .last_layers = 3};
      EXPECT_LT(on_h100(job).times->step, 0.8 * whole.times->step);
      EXPECT_LT(on_h100(job).memory.activations, whole.memory.activations);
      job.trained = {.embedding = true, .head = true};
      EXPECT_GE(on_h100(job).received_bytes, whole.received_bytes);
    }
  }
}

TEST(TiledMlp, TradesTimeForMemory) {
  Job job = layout_of_model("llama-3.1-8b", Strategy::fsdp2, 8);
  job.seq_len = 131072;
  job.recompute = model::Recompute::layers;
  job.kernels = model::Kernels::fused_loss;
  const model::Prediction whole = on_h100(job);
  job.tiled_mlp = true;
  EXPECT_LT(on_h100(job).memory.peak, whole.memory.peak - 10e9);
  EXPECT_GT(on_h100(job).times->step, whole.times->step);
}

}  // namespace
}  // namespace busgauge
