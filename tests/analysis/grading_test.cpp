#include "analysis/grading/grade.hpp"

#include <gmock/gmock.h>

#include "analysis/grading/wire_rate.hpp"
#include "report/wording/wording.hpp"
#include "support/made_up_runs.hpp"

namespace busgauge::test {
namespace {

TEST(Grading, JudgesATierAndNamesTheLikelyCause) {
  struct GradingCase {
    std::string system;
    double bus_gbs;
    analysis::Grade grade;
    std::string subject;  // of the only finding
    std::map<std::string, std::string> settings{};
    std::string transport{};
  };
  const std::string four = "gpu: rtx-pro-6000, gpus_per_node: 4";
  const std::string rail = "gpu: h100-sxm, gpus_per_node: 1, nodes: 2";
  const std::vector<GradingCase> cases{
      {four, 13, analysis::Grade::below, "NCCL_P2P_LEVEL"},
      {four, 27, analysis::Grade::expected, "NCCL_P2P_LEVEL"},
      {four, 40, analysis::Grade::expected, "", {{"NCCL_P2P_LEVEL", "SYS"}}},
      {four, 40, analysis::Grade::expected, "", {}, "p2p"},
      {four, 40, analysis::Grade::above, ""},
      {four + ", pcie: {p2p: on}", 5, analysis::Grade::below, "PCIe"},
      {"gpu: rtx-5090, gpus_per_node: 4", 24, analysis::Grade::expected, ""},
      {"gpu: h100-sxm", 450, analysis::Grade::expected, ""},
      {"gpu: h100-sxm", 250, analysis::Grade::below, "NVLink"},
      {"gpu: h100-sxm", 22, analysis::Grade::below, "NCCL_P2P_DISABLE", {{"NCCL_P2P_DISABLE", "1"}}},
      {rail, 47, analysis::Grade::expected, ""},
      {rail, 15, analysis::Grade::below, "NCCL_NET_GDR_LEVEL"},
      {rail, 3, analysis::Grade::below, "NCCL_NET"},
      {rail, 3, analysis::Grade::below, "NCCL_NET", {}, "sockets"},
      {rail, 15, analysis::Grade::below, "network", {}, "infiniband+gpudirect"},
      {"gpu: h100-sxm, gpus_per_node: 1, nodes: 2, network: {gbps: 200}",
       14,
       analysis::Grade::below,
       "NCCL_NET_GDR_LEVEL",
       {},
       "roce"},
      {rail,
       41.5,
       analysis::Grade::expected,
       "NCCL_IB_SPLIT_DATA_ON_QPS",
       {{"NCCL_IB_SPLIT_DATA_ON_QPS", "1"}}},
      {rail, 47, analysis::Grade::expected, "", {{"NCCL_IB_SPLIT_DATA_ON_QPS", "1"}}},
      {"gpu: gb10, nodes: 2", 11, analysis::Grade::below, "NCCL_IB_HCA"},
  };
  for (const GradingCase& each : cases) {
    SCOPED_TRACE(fmt::format("{} at {}", each.system, each.bus_gbs));
    const ClusterTopology system = system_of(each.system);
    busgauge::Run run = run_on_nodes(system.node_count(), system.spec->gpus_per_node);
    add_flat_curve(run, first_numbers(system.gpu_count()), each.bus_gbs);
    run.settings = each.settings;
    for (Point& point : run.points) point.selection.transport = Transports::parse(each.transport);
    const analysis::Grading grading = analysis::grade(run, system);
    ASSERT_EQ(grading.tiers.size(), 1);
    EXPECT_EQ(grading.tiers[0].grade, each.grade);
    EXPECT_EQ(grading.findings.size(), each.subject.empty() ? 0 : 1);
    for (const report::WordedFinding& finding : report::worded(grading.findings)) {
      EXPECT_EQ(finding.subject, each.subject);
      EXPECT_EQ(finding.severity == Severity::note, each.grade != analysis::Grade::below);
      EXPECT_EQ(finding.severity == Severity::fault, grading.tiers[0].verdict == analysis::Verdict::fail);
    }
  }
}

TEST(Grading, TakesHardwareFromTheTopologyAndWarnsOnceForPeers) {
  busgauge::Run run = run_on_nodes(2, 8);
  run.topology.nodes = {bridged_h200_node(), bridged_h200_node()};
  add_flat_curve(run, {0, 1, 2, 3}, 330);
  add_flat_curve(run, {4, 5, 6, 7}, 150);
  add_flat_curve(run, {8, 9, 10, 11}, 160);
  add_flat_curve(run, first_numbers(16), 1);
  const analysis::Grading grading = analysis::grade(run, {});
  EXPECT_EQ(grading.tiers.size(), 3) << "the network is unknown";
  EXPECT_FALSE(grading.expected.back());
  EXPECT_THAT(report::message_of(grading.not_graded.value()), testing::HasSubstr("network is unknown"));
  ASSERT_EQ(grading.findings.size(), 2);
  EXPECT_EQ(grading.findings[1].code, Code::network_rate_implied);
  EXPECT_THAT(report::worded(grading.findings)[0].message,
              testing::AllOf(testing::HasSubstr("group 1"), testing::HasSubstr("worst of 2")));

  EXPECT_THAT(
      report::message_of(analysis::grade(run, system_of("gpu: l40s, gpus_per_node: 4")).not_graded.value()),
      testing::HasSubstr("8 GPUs on a node"));
  run.shared_gpu = true;
  EXPECT_TRUE(analysis::grade(run, {}).tiers.empty());
}

TEST(Grading, FindsACliffWithoutAModel) {
  busgauge::Run run;
  add_flat_curve(run, {0, 1}, 20);
  EXPECT_TRUE(analysis::grade(run, {}).findings.empty());
  run.points[2].time.median *= 2.5;
  run.points[3].time.median *= 2.5;
  const analysis::Grading grading = analysis::grade(run, {});
  ASSERT_EQ(grading.findings.size(), 1);
  EXPECT_THAT(report::worded(grading.findings)[0].message, testing::HasSubstr("from 16 MiB to 64 MiB"));
  EXPECT_EQ(grading.findings[0].severity, Severity::warning);
  EXPECT_TRUE(grading.not_graded);

  run.points.resize(2);
  run.points[0].time.median = 2 * run.points[1].time.median;
  EXPECT_EQ(analysis::grade(run, {}).findings.at(0).severity, Severity::note)
      << "healthy clusters dip at 1 MiB";
}

TEST(Grading, GivesTheWireRateWhereBusBandwidthOverstatesIt) {
  const std::vector<std::tuple<int, const char*, double>> cases{{2, "TREE", 1},     {2, "NVLS_TREE", 1},
                                                                {1, "NVLS", 1.125}, {2, "RING", 0},
                                                                {4, "TREE", 0},     {1, "TREE", 0}};
  for (const auto& [nodes, algorithm, gigabytes] : cases) {
    busgauge::Run run = run_on_nodes(nodes, 8);
    add_flat_curve(run, first_numbers(nodes * 8), 1);
    const Point point{
        .bytes = 1'000'000'000, .time = {.median = Seconds(1)}, .selection = {.algorithm = algorithm}};
    EXPECT_DOUBLE_EQ(analysis::wire_rate(run, point).value_or(Bandwidth{}).gbs(), gigabytes)
        << algorithm << nodes;
  }
}

}  // namespace
}  // namespace busgauge::test
