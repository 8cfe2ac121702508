#include <gmock/gmock.h>

#include <map>

#include "analysis/ranking/purchase.hpp"
#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"
#include "formats/system_file.hpp"
#include "formats/training/load_model.hpp"
#include "model/training/prediction.hpp"
#include "report/wording/wording.hpp"

namespace busgauge {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

model::ClusterModel cluster_from(std::string_view yaml) {
  const formats::SystemFile system = formats::parse_system_file(yaml, "system");
  model::ClusterModel cluster = model::modelled_cluster(system.topology);
  cluster.price = system.price;
  return cluster;
}

// Every collective runs at one bus bandwidth, with no latency.
class FlatLinks : public model::CollectiveCost {
 public:
  explicit FlatLinks(double gbs) : rate_(Bandwidth::from_gbs(gbs)) {}

  model::CostCurve curve(Collective collective, const cluster::GroupShape& shape) const override {
    return [this, factor = bus_factor(collective, shape.ranks())](Bytes bytes) {
      const Seconds time = rate_.time_for(factor * static_cast<double>(bytes));
      return model::Estimate{time, time, time, Basis::measured, "flat"};
    };
  }

 private:
  Bandwidth rate_;
};

model::ClusterModel flat_cluster(double gbs) {
  return {.topology = cluster::rebuilt({}, {.gpus_per_node = 8}, 1),
          .cost = std::make_shared<FlatLinks>(gbs),
          .overlap = OverlapSlowdown{}};
}

model::Job job_of(const std::string& model, model::Strategy strategy, int gpus, model::Count lora_rank = 0) {
  return {.model = formats::load_model(model), .strategy = strategy, .gpus = gpus, .lora = {lora_rank}};
}

model::StepTimes times_of(const model::Job& job, const model::ClusterModel& cluster) {
  return model::predict_step(job, cluster).times.value_or(model::StepTimes{});
}

TEST(ModelCatalog, HasThePublishedParameterCounts) {
  const std::vector<std::pair<std::string, model::Count>> counts{
      {"llama-3.2-1b", 1'235'814'400},
      {"llama-3.1-8b", 8'030'261'248},
      {"llama-3.3-70b", 70'553'706'496},
      {"llama-3.1-405b", 405'853'388'800},
      {"qwen3-8b", 8'190'735'360},
      {"qwen3-32b", 32'762'123'264},
      {"qwen3-30b-a3b", 30'532'122'624},
      {"qwen3.5-122b-a10b", 122'562'817'776},
      {"mixtral-8x7b", 46'702'792'704},
      {"google/gemma-3-27b-it", 27'432'406'640},
      {"gpt-oss-20b", 20'914'757'184},
      {"gpt-oss-120b", 116'829'156'672},
      {"GPT-2", 124'439'808},
      {"gpt2-large", 774'030'080},
      {"qwen2.5-7b", 7'615'616'512},
      {"Qwen/Qwen2.5-72B-Instruct", 72'706'203'648},
      {"Qwen/Qwen2.5-0.5B", 494'032'768},
      {"qwen2.5-3b", 3'085'938'688},
      {"qwen2.5-14b", 14'770'033'664},
      {"qwen2.5-32b", 32'763'876'352},
      {"qwen3-4b", 4'022'468'096},
      {"Qwen/Qwen3-30B-A3B-Instruct-2507", 30'532'122'624},
      {"gemma-2-2b", 2'614'341'888},
      {"gemma-2-9b", 9'241'705'984},
      {"gemma-3-1b", 999'885'952},
      {"mpt-125m", 125'311'488},
      {"mpt-350m", 355'985'408},
      {"mpt-760m", 760'470'528},
      {"mpt-1b", 1'315'950'592},
      {"mpt-3b", 2'651'837'440},
      {"mpt-7b", 6'658'859'008},
      {"mpt-13b", 12'853'954'560},
      {"mpt-30b", 29'975'214'080},
      {"mpt-70b", 64'862'437'376}};
  for (const auto& [name, count] : counts)
    EXPECT_EQ(model::count_parameters(formats::load_model(name)), count) << name;
}

TEST(ModelCatalog, ScalesALlamaToABareSizeAndSaysSo) {
  for (const char* size : {"100M", "0.5b", "7B", "13B", "34B", "175B", "1T", "10T"}) {
    const model::ModelShape shape = formats::load_model(size);
    EXPECT_NEAR(static_cast<double>(model::count_parameters(shape)) / formats::parse_quantity(size, ""), 1,
                0.002)
        << size;
    EXPECT_THAT(report::messages_of(shape.assumptions), ElementsAre(HasSubstr("scaled")));
    EXPECT_GT(shape.intermediate, shape.hidden) << size;
  }
}

TEST(PublishedArithmetic, ModelStates) {
  const auto gigabytes = [](const model::Job& job) {
    return model::predict_step(job, flat_cluster(64)).memory.states / 1e9;
  };
  model::Job qlora = job_of("llama-3.3-70b", model::Strategy::ddp, 4, 16);
  EXPECT_NEAR(gigabytes(qlora), 144.4, 0.05);
  qlora.lora.frozen_bits = 4;
  EXPECT_NEAR(gigabytes(qlora), 42.8, 0.05);
  EXPECT_NEAR(gigabytes(job_of("llama-3.3-70b", model::Strategy::ddp, 4)), 1128.8, 0.1);
  EXPECT_NEAR(gigabytes(job_of("llama-3.3-70b", model::Strategy::fsdp2, 4, 16)), 36.1, 0.05);
  EXPECT_NEAR(gigabytes(job_of("qwen3-32b", model::Strategy::fsdp2, 8)), 65.5, 0.05);
  model::Job small_state = job_of("llama-3.3-70b", model::Strategy::fsdp2, 8);
  small_state.optimizer = model::Optimizer::adamw_8bit;
  EXPECT_NEAR(gigabytes(small_state), 88.2, 0.05);

  constexpr double billions = 8.030261248;
  EXPECT_NEAR(gigabytes(job_of("llama-3.1-8b", model::Strategy::zero1, 8)), billions * (4 + 12.0 / 8), 1e-6);
  EXPECT_NEAR(gigabytes(job_of("llama-3.1-8b", model::Strategy::zero2, 8)), billions * (2 + 14.0 / 8), 1e-6);
  EXPECT_NEAR(gigabytes(job_of("llama-3.1-8b", model::Strategy::zero3, 8)), billions * 16 / 8, 1e-6);
}

TEST(PublishedArithmetic, TrafficOfLlama70bLora) {
  const model::Prediction ddp =
      model::predict_step(job_of("llama-3.3-70b", model::Strategy::ddp, 4, 16), flat_cluster(64));
  EXPECT_DOUBLE_EQ(ddp.received_bytes, 1.5 * 828'375'040);
  EXPECT_NEAR(ddp.communication.gradient_sync.count(), 0.0194, 1e-4);
  EXPECT_FALSE(ddp.times || ddp.fits);

  model::Job sharded = job_of("llama-3.3-70b", model::Strategy::fsdp2, 4, 16);
  EXPECT_NEAR(model::predict_step(sharded, flat_cluster(64)).received_bytes, 209.4e9, 0.1e9);
  sharded.framework = model::Framework::axolotl;
  const model::Prediction regathered = model::predict_step(sharded, flat_cluster(64));
  EXPECT_NEAR(regathered.received_bytes, 212.6e9, 0.1e9);
  EXPECT_NEAR(regathered.communication.gather.count(), 3.32, 0.01);
}

TEST(StepSimulation, OverlapSlowsBothStreamsOnlyWhileBothRun) {
  const model::Stage stage{{{.duration = Seconds(1)},
                            {.stream = 1, .after = 0, .purpose = model::Purpose::gradient_sync},
                            {.purpose = model::Purpose::backward, .duration = Seconds(2)},
                            {.after = 1, .purpose = model::Purpose::backward, .duration = Seconds(1)}}};
  const std::vector<model::TaskCost> costs{
      {{Seconds(1)}}, {{Seconds(4)}, {1.5, 2}}, {{Seconds(2)}}, {{Seconds(1)}}};
  // The 2 s of compute take 3 s, in which the collective does 1.5 s of its 4 s.
  const model::StageRun run = model::simulate(stage, costs);
  EXPECT_DOUBLE_EQ(run.spans[2].end.count(), 4);
  EXPECT_DOUBLE_EQ(run.spans[3].start.count(), 6.5);
  EXPECT_DOUBLE_EQ(run.length.count(), 7.5);
  EXPECT_DOUBLE_EQ(run.lost.gradient_sync.count(), 3.5);
}

TEST(StepSimulation, PlaysAnyNumberOfStreamsAndSharesOnlyCommonLinks) {
  model::Stage stage;
  std::vector<model::TaskCost> costs;
  for (int stream = 1; stream <= 12; ++stream) {  // three on each of four links
    stage.tasks.push_back({.stream = stream, .purpose = model::Purpose::gather});
    costs.push_back({.estimate = {Seconds(stream)}, .links = 1U << (stream % 4)});
  }
  EXPECT_DOUBLE_EQ(model::simulate(stage, costs).length.count(), 4 + 8 + 12);
  stage.tasks[0].after = 1;
  EXPECT_THROW(model::simulate(stage, costs), InputError);
}

TEST(StepSimulation, EveryScheduleIsSoundAndBoundedByItsStreams) {
  model::Job job = job_of("0.2B", model::Strategy::ddp, 4);
  job.model.layers.resize(3);
  job.compute = model::MeasuredCompute{Seconds(0.01), Seconds(0.03)};
  job.grad_accum = 3;
  for (const model::Strategy strategy : all_values<model::Strategy>()) {
    for (int variant = 0; variant < 24; ++variant) {
      SCOPED_TRACE(fmt::format("{}, variant {}", strategy, variant));
      job.strategy = strategy;
      job.framework = static_cast<model::Framework>(variant % 3);
      job.lora = {variant / 3 % 2 == 0 ? 0 : 8, {}, variant / 3 == 3 ? 4 : 0};
      job.recompute = variant / 6 % 2 == 0 ? model::Recompute::off : model::Recompute::layers;
      job.reshard = variant < 12;
      const model::Prediction prediction = model::predict_step(job, flat_cluster(20));
      const model::StepTimes times = prediction.times.value_or(model::StepTimes{});
      Seconds scheduled{};
      for (const model::Stage& stage : prediction.schedule.stages) {
        for (int i = 0; i < std::ssize(stage.tasks); ++i) {
          const model::Task& task = stage.tasks[i];
          scheduled += task.duration * stage.repeats;
          ASSERT_TRUE(task.after == model::no_task ||
                      (task.after < i && stage.tasks[task.after].stream != task.stream));
          ASSERT_EQ(task.computes(), task.bytes == 0);
        }
      }
      EXPECT_NEAR(scheduled.count(), times.compute.count(), 1e-9);
      if (strategy != model::Strategy::tp) {
        EXPECT_NEAR(times.compute.count(), 0.12, 1e-9);
      }
      if (strategy == model::Strategy::hsdp) continue;  // its two kinds of collective run at once
      EXPECT_NEAR(times.step.count(), (times.compute + times.exposed.total()).count(), 1e-9);
      EXPECT_GE(times.step.count(), prediction.communication.total().count() - 1e-9);
    }
  }
}

TEST(StepSimulation, UsesTheSlowdownThatReplayMeasured) {
  model::Job job = job_of("llama-3.2-1b", model::Strategy::fsdp2, 4);
  job.compute = model::MeasuredCompute{Seconds(0.1), Seconds(0.2)};
  model::ClusterModel cluster = flat_cluster(50);
  const Seconds undisturbed = times_of(job, cluster).step;
  cluster.overlap = OverlapSlowdown{1.5, 1};
  EXPECT_GT(times_of(job, cluster).step, undisturbed * 1.05);
}

// How often each size in parameters is gathered or reduced in a step.
std::map<Bytes, int> unit_sizes(const model::Job& job, Collective collective) {
  const model::Prediction prediction = model::predict_step(job, flat_cluster(64));
  std::map<Bytes, int> sizes;
  for (const model::Task& task : prediction.schedule.stages.front().tasks) {
    if (!task.computes() && task.collective == collective) ++sizes[task.bytes / 2];
  }
  return sizes;
}

TEST(FsdpWrappedBySize, MakesUnitsFromTheLeavesUpAndGathersThemAgainInACheckpoint) {
  constexpr Bytes hidden = 8192;
  constexpr Bytes attention = (hidden + 1) * (hidden + 2048) + hidden * hidden;
  constexpr Bytes matrix = hidden * 29568;
  constexpr Bytes table = hidden * 152064;
  constexpr Bytes norms = 161 * hidden;
  using Sizes = std::map<Bytes, int>;
  model::Job job = job_of("qwen2.5-72b", model::Strategy::fsdp1, 8);
  job.wrap_min_params = 100'000'000;
  EXPECT_EQ(unit_sizes(job, Collective::reduce_scatter),
            (Sizes{{norms, 1}, {attention, 80}, {matrix, 240}, {table, 2}}));
  EXPECT_EQ(unit_sizes(job, Collective::all_gather),
            (Sizes{{norms, 1}, {attention, 160}, {matrix, 480}, {table, 4}}));
  job.recompute = model::Recompute::layers;  // down_proj's backward has begun, so it stays
  EXPECT_EQ(unit_sizes(job, Collective::all_gather),
            (Sizes{{norms, 1}, {attention, 240}, {matrix, 640}, {table, 4}}));

  // At 7B only the MLP is large enough, and every layer's attention is held whole at once.
  job.model = formats::load_model("qwen2.5-7b");
  EXPECT_EQ(unit_sizes(job, Collective::reduce_scatter).at(Bytes{3} * 3584 * 18944), 28);
  job.wrap_min_params = 10'000'000'000;
  const double as_one_unit = model::predict_step(job, flat_cluster(64)).memory.peak;
  job.wrap_min_params.reset();
  EXPECT_GT(as_one_unit, model::predict_step(job, flat_cluster(64)).memory.peak + 15e9);
}

TEST(KernelLaunches, HideBehindTensorParallelAllReducesAndAreNoPartOfTheLowEnd) {
  const model::Job job = job_of("llama-3.1-8b", model::Strategy::tp, 8, 16);
  model::ClusterModel cluster = flat_cluster(1e6);
  cluster.topology.spec->gpu = cluster::catalog_gpu("h100-sxm");
  const model::StepTimes instant = times_of(job, cluster);
  EXPECT_GT(instant.launch_wait, instant.step / 3);
  EXPECT_LT(instant.low, instant.step - instant.launch_wait);
  EXPECT_GT(instant.low.count(), 0);
  cluster.cost = std::make_shared<FlatLinks>(200);
  const model::StepTimes linked = times_of(job, cluster);
  EXPECT_GT(linked.exposed.activation_sync, instant.step / 20);
  EXPECT_NEAR(linked.step / instant.step, 1, 0.005);
}

TEST(HsdpOnPcie, GainsNoMoreThanTwiceFromASecondNode) {
  const model::ClusterModel cluster =
      cluster_from("{gpu: h200-nvl, gpus_per_node: 8, nodes: 2, network: {nics_per_node: 8, gbps: 400}}");
  model::Job job = job_of("llama-3.1-8b", model::Strategy::hsdp, 8);
  job.shard_size = 2;
  const double one_node = times_of(job, cluster).tokens_per_s;
  job.gpus = 16;
  EXPECT_LT(times_of(job, cluster).tokens_per_s, 2 * one_node);
}

TEST(HsdpOnPcie, ShardsMostWhenNothingFits) {
  const model::Job job = job_of("llama-3.1-405b", model::Strategy::hsdp, 8);
  EXPECT_EQ(model::predict_step(job, cluster_from("{gpu: h100-nvl, gpus_per_node: 8, nvlink: bridge}"))
                .job.shard_size,
            4);
}

TEST(RankSets, HsdpShardsWithinNodesAndReplicatesAcrossThem) {
  model::Job job = job_of("gpt2", model::Strategy::hsdp, 16);
  job.shard_size = 4;
  const model::ClusterModel cluster = cluster_from("{gpu: h100-sxm, nodes: 2}");
  EXPECT_EQ(cluster::shape_of(job.mesh().axis(cluster::MeshGroup::shard), 8),
            (cluster::GroupShape{1, {0, 1, 2, 3}, 2}));
  EXPECT_EQ(cluster::shape_of(job.mesh().axis(cluster::MeshGroup::replicate), 8),
            (cluster::GroupShape{2, {0, 4}, 4}));
  job.shard_size = 3;
  EXPECT_THROW(model::predict_step(job, cluster), InputError);
}

model::JobRequest lora_request() {
  const auto strategies = all_values<model::Strategy>();
  return {.common = {.lora = {16}, .recompute = model::Recompute::layers},
          .models = {formats::load_model("llama-3.3-70b")},
          .strategies = {strategies.begin(), strategies.end()}};
}

TEST(PurchaseRanking, ShardsInsideBridgesAndPutsWhatDoesNotFitLast) {
  const analysis::Purchase purchase = analysis::rank_for_purchase(
      lora_request(), {cluster_from("{gpu: l40s, gpus_per_node: 8}"),
                       cluster_from("{gpu: h100-nvl, gpus_per_node: 8, nvlink: {kind: bridge, domain: 2}}")});
  const analysis::RankedJob& best = purchase.ranking.front();
  EXPECT_EQ(best.system, 1U);
  EXPECT_EQ(best.prediction.job.shard_size, 2);
  EXPECT_EQ(purchase.ranking.back().prediction.fits, false);
  EXPECT_TRUE(std::ranges::is_partitioned(
      purchase.ranking, [](const analysis::RankedJob& ranked) { return ranked.prediction.fits == true; }));
  EXPECT_FALSE(analysis::too_close_to_call(best, purchase.ranking[purchase.bests[1].rank]));
}

TEST(PurchaseRanking, SuggestsABridgeAndCannotSeparateEqualSystems) {
  const model::ClusterModel plain = cluster_from("{gpu: h200-nvl, gpus_per_node: 4}");
  model::JobRequest request = lora_request();
  request.strategies = {model::Strategy::fsdp2};
  const analysis::Purchase purchase = analysis::rank_for_purchase(request, {plain, plain});
  EXPECT_THAT(report::worded(purchase.findings),
              Contains(Field(&report::WordedFinding::message, HasSubstr("Too close to call"))));
  const auto words = [](const analysis::WhatIf& what_if) { return report::message_of(what_if.change); };
  EXPECT_THAT(purchase.bests[0].what_ifs, Contains(testing::ResultOf(words, "NVLink bridges of 4")));
}

TEST(PurchaseRanking, ComparesNoPricesAcrossCurrencies) {
  model::JobRequest request = lora_request();
  request.strategies = {model::Strategy::fsdp2};
  const model::ClusterModel dollars = cluster_from("{gpu: b200, price: $500}");
  EXPECT_EQ(analysis::rank_for_purchase(request, {dollars, cluster_from("{gpu: b200, price: 500 USD}")})
                .ranking[0]
                .cluster->price.value()
                .amount,
            500);
  const analysis::Purchase mixed =
      analysis::rank_for_purchase(request, {dollars, cluster_from("{gpu: b200, price: 500 EUR}")});
  EXPECT_FALSE(mixed.ranking[0].tokens_per_s_per_price());
  EXPECT_THAT(report::worded(mixed.findings),
              Contains(Field(&report::WordedFinding::message, HasSubstr("EUR and USD"))));
}

TEST(PurchaseRanking, AddsNodesOnlyOverAKnownNetwork) {
  model::JobRequest request = lora_request();
  request.gpus = {16};
  EXPECT_THROW(analysis::rank_for_purchase(request, {cluster_from("{gpu: h100-sxm}")}), InputError);
  const analysis::Purchase purchase = analysis::rank_for_purchase(
      request, {cluster_from("{gpu: h100-sxm, price: 10, network: {gbps: 400}}")});
  EXPECT_EQ(purchase.ranking.front().cluster->price.value().amount, 20);
  EXPECT_THAT(report::worded(purchase.findings),
              Contains(Field(&report::WordedFinding::message, HasSubstr("more nodes"))));
  EXPECT_THAT(report::worded(purchase.findings),
              Contains(Field(&report::WordedFinding::message, HasSubstr("tp cannot divide"))));
}

}  // namespace
}  // namespace busgauge
