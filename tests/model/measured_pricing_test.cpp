#include <gmock/gmock.h>

#include "core/error.hpp"
#include "model/collective/algorithms.hpp"
#include "model/collective/measured_curve.hpp"
#include "model/expectation.hpp"
#include "support/made_up_runs.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

model::CostCurve priced(const std::vector<busgauge::Run>& runs, const cluster::GroupShape& shape,
                        Collective collective = Collective::all_reduce,
                        const std::optional<ClusterTopology>& hardware = {}) {
  return model::measured_cluster("lab", runs, hardware).cost->curve(collective, shape);
}

TEST(MeasuredPricing, InterpolatesLogLogAndLabelsWhatItExtrapolates) {
  busgauge::Run run = run_on_nodes(1, 2);
  add_flat_curve(run, {0, 1}, 10);
  run.points.resize(2);
  run.points[0].time.median = from_us(100);
  run.points[1].time.median = from_us(225);
  const model::CostCurve curve = priced({run}, {1, {0, 1}});
  const std::vector<std::tuple<Bytes, double, Basis>> cases{{mib, 100, Basis::measured},
                                                            {2 * mib, 150, Basis::measured},
                                                            {4 * mib, 225, Basis::measured},
                                                            {8 * mib, 450, Basis::extrapolated},
                                                            {mib / 4, 68.75, Basis::extrapolated}};
  for (const auto& [bytes, time_us, basis] : cases) {
    EXPECT_NEAR(to_us(curve(bytes).time), time_us, 1e-6) << bytes;
    EXPECT_EQ(curve(bytes).basis, basis) << bytes;
  }
}

TEST(MeasuredPricing, UsesTheSlowestGroupThatLiesAlike) {
  busgauge::Run run = run_on_nodes(1, 8);
  run.topology.nodes = {bridged_h200_node()};
  add_flat_curve(run, {0, 1, 2, 3}, 300);
  add_flat_curve(run, {4, 5, 6, 7}, 200);
  add_flat_curve(run, {0, 1, 4, 5}, 20);
  const auto bus = [&](const std::vector<int>& gpus) {
    return large_bus_gbs(priced({run}, {1, gpus}), Collective::all_reduce, 4);
  };
  EXPECT_NEAR(bus({0, 1, 2, 3}), 200, 1);
  EXPECT_NEAR(bus({2, 3, 6, 7}), 20, 0.1);
  EXPECT_EQ(priced({run}, {1, {0, 1, 2, 3}, 2})(gib).basis, Basis::measured);
  EXPECT_EQ(priced({run}, {1, first_numbers(8)})(gib).basis, Basis::extrapolated);
  EXPECT_EQ(model::measured_cluster("lab", std::vector{run}, {}).spec().nvlink.domain, 4);
}

TEST(MeasuredPricing, CarriesARingToOtherCountsButNotToOtherLinks) {
  busgauge::Run run;
  add_flat_curve(run, first_numbers(8), 40);
  const model::CostCurve gather = priced({run}, {1, first_numbers(4)}, Collective::all_gather);
  EXPECT_NEAR(large_bus_gbs(gather, Collective::all_gather, 4), 40, 0.1);
  EXPECT_EQ(gather(64 * mib).basis, Basis::extrapolated);
  EXPECT_THAT(
      [&] {
        priced({run}, {2, first_numbers(8)});
      },
      testing::ThrowsMessage<InputError>(HasSubstr("16 ranks on 2 nodes")));
  EXPECT_THROW(priced({run}, {1, first_numbers(8)}, Collective::all_to_all), InputError);
}

TEST(MeasuredPricing, OneMeasuredNodePredictsSixteen) {
  const ClusterTopology system =
      system_of("gpu: rtx-pro-6000, gpus_per_node: 8, nodes: 16, network: {nics_per_node: 4, gbps: 400}");
  for (const double measured_gbs : {9.0, 35.0}) {
    busgauge::Run run = run_on_nodes(1, 8);
    add_flat_curve(run, first_numbers(8), measured_gbs);
    const model::CostCurve curve = priced({run}, {16, first_numbers(8)}, Collective::all_reduce, system);
    EXPECT_NEAR(large_bus_gbs(curve, Collective::all_reduce, 128, 4 * gib), measured_gbs,
                0.06 * measured_gbs);
    EXPECT_EQ(curve(gib).basis, Basis::modelled);
    EXPECT_EQ(priced({run}, {1, first_numbers(8)}, Collective::all_reduce, system)(gib).basis,
              Basis::measured);
  }
}

TEST(MeasuredPricing, DoesNotBlameASlowNetworkOnTheNode) {
  const ClusterTopology system = system_of("gpu: h100-sxm, nodes: 2");
  busgauge::Run run = run_on_nodes(2, 8);
  add_flat_curve(run, first_numbers(16), 60);
  const cluster::GroupShape node{1, first_numbers(8)};
  EXPECT_EQ(priced({run}, node, Collective::all_reduce, system)(gib).time,
            model::modelled_curve(*system.spec, Collective::all_reduce, node)(gib).time);
  const model::CostCurve four_nodes = priced({run}, {4, first_numbers(8)}, Collective::all_reduce, system);
  EXPECT_LT(large_bus_gbs(four_nodes, Collective::all_reduce, 32), 62);
  EXPECT_EQ(four_nodes(gib).basis, Basis::extrapolated);
}

// A cluster whose network has 60% of its rate and three times its latency.
TEST(MeasuredPricing, ANodeAndAPairPredictALargerCluster) {
  const ClusterTopology system = system_of("gpu: a100-sxm, nodes: 32");
  model::Calibration truth;
  truth[model::LinkKind::rdma] = model::LinkCorrection{.rate = 0.6, .delay = 3};
  const auto true_curve = [&](int nodes) {
    return model::modelled_curve(system.spec.value(), Collective::all_reduce, {nodes, first_numbers(8)},
                                 truth);
  };
  std::vector<busgauge::Run> runs;
  for (const int nodes : {1, 2}) {
    busgauge::Run& run = runs.emplace_back(run_on_nodes(nodes, 8));
    add_flat_curve(run, first_numbers(8 * nodes), 1);
    for (Point& point : run.points) point.time.median = true_curve(nodes)(point.bytes).time;
  }
  const model::CostCurve curve = priced(runs, {32, first_numbers(8)}, Collective::all_reduce, system);
  for (const Bytes bytes : {mib, 64 * mib, 8 * gib})
    EXPECT_NEAR(curve(bytes).time / true_curve(32)(bytes).time, 1, 0.1) << bytes;
}

TEST(MeasuredPricing, APairOrALinkProbeNarrowsAPcieServer) {
  const ClusterTopology system = system_of("gpu: rtx-5090, gpus_per_node: 4, pcie: {cpu: intel}");
  const cluster::GroupShape all{1, first_numbers(4)};
  const model::Estimate modelled =
      model::modelled_curve(system.spec.value(), Collective::all_reduce, all)(gib);
  busgauge::Run pair = run_on_nodes(1, 2);
  add_flat_curve(pair, {0, 1}, 6);
  busgauge::Run probe = run_on_nodes(1, 4);
  probe.probes.push_back(
      {.bytes = gib, .time = {.median = Bandwidth::from_gbs(12).time_for(1.0 * gib)}});  // an x4 slot
  for (const busgauge::Run& run : {pair, probe}) {
    const model::Estimate estimate = priced({run}, all, Collective::all_reduce, system)(gib);
    EXPECT_GT(estimate.time, 2.5 * modelled.time);
    EXPECT_LT(estimate.high / estimate.low, 0.6 * modelled.high / modelled.low);
  }
}

TEST(MeasuredPricing, MarksHostNumbersAndRefusesWrongDataAndMixtures) {
  busgauge::Run gpu = run_on_nodes(1, 8);
  gpu.topology.nodes = {bridged_h200_node()};
  add_flat_curve(gpu, {0, 1}, 5);
  busgauge::Run host = gpu;
  host.backend = Backend::mpi;
  EXPECT_EQ(model::measured_cluster("lab", std::vector{host}, {}).kind, RunKind::host_memory);
  EXPECT_FALSE(model::measured_cluster("lab", std::vector{host}, {}).modelled);
  EXPECT_THROW(model::measured_cluster("lab", std::vector{gpu, host}, {}), InputError);
  EXPECT_THROW(model::measured_cluster("lab", std::vector{run_on_nodes(1, 2)}, {}), InputError);
  gpu.points.back().check = DataCheck::failed;
  EXPECT_THROW(model::measured_cluster("lab", std::vector{gpu}, {}), InputError);
}

}  // namespace
}  // namespace busgauge::test
