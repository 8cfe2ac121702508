#include "analysis/verdict/run_verdict.hpp"

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "analysis/health/diagnosis.hpp"
#include "cluster/placement.hpp"
#include "model/collective/algorithms.hpp"
#include "support/made_up_runs.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge::test {
namespace {

using analysis::Verdict;

analysis::Conclusion conclusion_on(const busgauge::Run& run,
                                   const analysis::Requirements& requirements = {}) {
  const analysis::Grading grading = analysis::grade(run, requirements.system);
  const analysis::Grading* const gradings = &grading;
  return analysis::conclude({&run, 1}, {&gradings, 1}, requirements);
}

std::vector<Verdict> host_verdicts(const analysis::Conclusion& conclusion) {
  return mapped(conclusion.hosts, &analysis::HostVerdict::verdict);
}

// An all_reduce of `members` at `speed` times what the model gives `system`, from 1 MiB on.
void add_modelled_curve(busgauge::Run& run, const ClusterTopology& system, Scope scope,
                        std::vector<int> members, double speed, Bytes largest = 16 * gib) {
  const NodeSpec& spec = system.spec.value();
  const auto curve =
      model::modelled_curve(spec, Collective::all_reduce,
                            cluster::packed_shape(static_cast<int>(members.size()), spec.gpus_per_node));
  run.groups.push_back({.scope = scope, .name = "group", .members = std::move(members)});
  for (Bytes bytes = mib; bytes <= largest; bytes *= 2) {
    run.points.push_back({default_operation(Collective::all_reduce),
                          run.groups.size() - 1,
                          bytes,
                          {.median = curve(bytes).time / speed},
                          DataCheck::passed});
  }
}

Verdict verdict_at(const std::string& keys, double speed, Bytes largest = 16 * gib) {
  const ClusterTopology system = system_of(keys);
  busgauge::Run run = run_on_nodes(system.node_count(), system.spec.value().gpus_per_node);
  add_modelled_curve(run, system, Scope::world, first_numbers(system.gpu_count()), speed, largest);
  return conclusion_on(run, {.system = system}).verdict;
}

TEST(PassMarks, TellHealthyLinksFromSlowOnesWhereverTheSweepEnds) {
  for (const char* keys :
       {"gpu: a100-sxm", "gpu: b200", "gpu: h100-sxm, nodes: 2", "gpu: h200-sxm, nodes: 64",
        "gpu: h100-nvl, gpus_per_node: 2, nvlink: bridge", "gpu: gb10, nodes: 2"}) {
    SCOPED_TRACE(keys);
    EXPECT_EQ(verdict_at(keys, 0.9), Verdict::pass);
    EXPECT_EQ(verdict_at(keys, 0.8), Verdict::fail);
    EXPECT_EQ(verdict_at(keys, 1, mib), Verdict::not_judged);
    for (Bytes largest = mib; largest <= 16 * gib; largest *= 2) {
      EXPECT_NE(verdict_at(keys, 1, largest), Verdict::fail) << largest;
      EXPECT_NE(verdict_at(keys, 0.7, largest), Verdict::pass) << largest;
    }
  }
}

TEST(PassMarks, OnPcieOnlyTheBestPassesAndOnlyTheHopelessFails) {
  const std::string keys = "gpu: rtx-pro-6000, gpus_per_node: 4, pcie: {p2p: on}";
  EXPECT_EQ(verdict_at(keys, 1), Verdict::pass);
  EXPECT_EQ(verdict_at(keys, 0.5), Verdict::not_judged);
  EXPECT_EQ(verdict_at(keys, 0.05), Verdict::fail);
}

busgauge::Run run_of_hgx_hosts(int hosts) {
  busgauge::Run run = run_on(hgx_server, hosts);
  run.complete = true;
  return run;
}

TEST(HostVerdicts, AHostFailsForItsOwnLinksButNotForTheFabric) {
  const ClusterTopology system = system_of("gpu: h200-sxm, nodes: 2");
  const auto hosts_with = [&](double second_host, double world) {
    busgauge::Run run = run_of_hgx_hosts(2);
    add_modelled_curve(run, system, Scope::nvlink, first_numbers(8), 1);
    add_modelled_curve(run, system, Scope::nvlink, {8, 9, 10, 11, 12, 13, 14, 15}, second_host);
    add_modelled_curve(run, system, Scope::world, first_numbers(16), world);
    return host_verdicts(conclusion_on(run, {.system = system}));
  };
  EXPECT_THAT(hosts_with(1, 1), testing::Each(Verdict::pass));
  EXPECT_THAT(hosts_with(0.6, 1), testing::ElementsAre(Verdict::pass, Verdict::fail));
  EXPECT_THAT(hosts_with(1, 0.6), testing::Each(Verdict::not_judged));
}

TEST(HostVerdicts, ModulesWithEveryNvlinkDownFailWithoutAQuote) {
  busgauge::Run run = run_of_hgx_hosts(1);
  run.topology.nodes[0] =
      node_wired_by("NVIDIA H100 80GB HBM3", 8, [](int, int) { return Path{PathKind::node}; });
  run.topology.nodes[0].host = run.ranks[0].host;
  add_flat_curve(run, first_numbers(8), 22);
  const analysis::Conclusion conclusion = conclusion_on(run);
  EXPECT_EQ(conclusion.exit_status(), ExitStatus::fault);
  EXPECT_THAT(host_verdicts(conclusion), testing::ElementsAre(Verdict::fail));
  EXPECT_THAT(mapped(conclusion.findings, &Finding::code),
              testing::IsSupersetOf({Code::gpus_off_nvlink, Code::below_expectation}));
}

TEST(HostVerdicts, PeersThatAgreePassHostsButNotTheCluster) {
  busgauge::Run run = run_of_hgx_hosts(4);
  run.backend = Backend::mpi;
  ClusterSimulator({}, 1).measure_all(run);
  for (Point& point : run.points) point.check = DataCheck::passed;
  const analysis::Conclusion conclusion = conclusion_on(run);
  EXPECT_EQ(conclusion.verdict, Verdict::not_judged);
  EXPECT_EQ(conclusion.exit_status(), ExitStatus::fine);
  EXPECT_THAT(host_verdicts(conclusion), testing::Each(Verdict::pass));
  EXPECT_EQ(conclusion_on(run, {.minimums = {{.rate = Bandwidth::from_gbs(0.1)}}}).verdict, Verdict::pass);
  EXPECT_EQ(conclusion_on(run, {.minimums = {{.rate = Bandwidth::from_gbs(1e4)}}}).verdict, Verdict::fail);
}

TEST(HostVerdicts, AMinimumForNodesNamesTheHostsBelowIt) {
  const ClusterTopology system = system_of("gpu: h200-sxm");
  busgauge::Run run = run_of_hgx_hosts(2);
  add_modelled_curve(run, system, Scope::nvlink, first_numbers(8), 0.92);
  add_modelled_curve(run, system, Scope::nvlink, {8, 9, 10, 11, 12, 13, 14, 15}, 1);
  const MinimumBusbw minimum{.scope = Scope::node, .rate = run.bus_bandwidth_of(run.points.back()) * 0.96};
  EXPECT_THAT(host_verdicts(conclusion_on(run, {.minimums = {minimum}})),
              testing::ElementsAre(Verdict::fail, Verdict::pass));
}

TEST(Minimums, PassNoHostThatNothingHasJudged) {
  busgauge::Run run = run_of_hgx_hosts(2);
  run.backend = Backend::mpi;
  const ClusterTopology system = system_of("gpu: h200-sxm");
  const MinimumBusbw minimum{.scope = Scope::node, .rate = Bandwidth::from_gbs(100)};
  add_modelled_curve(run, system, Scope::node, first_numbers(8), 1);
  add_modelled_curve(run, system, Scope::pairs, {0, 8}, 0.01);
  EXPECT_EQ(conclusion_on(run, {.minimums = {minimum}}).verdict, Verdict::not_judged);
}

TEST(Minimums, HoldAHostThatWasMeasuredAtOneSizeAgainstTheSweptOnes) {
  const ClusterTopology system = system_of("gpu: h200-sxm");
  const auto verdict_with = [&](double speed) {
    busgauge::Run run = run_of_hgx_hosts(2);
    add_modelled_curve(run, system, Scope::node, first_numbers(8), 1);
    const MinimumBusbw minimum{.scope = Scope::node, .rate = run.bus_bandwidth_of(run.points.back()) * 0.96};
    add_modelled_curve(run, system, Scope::node, {8, 9, 10, 11, 12, 13, 14, 15}, speed, 256 * mib);
    std::erase_if(run.points, [](const Point& point) { return point.group == 1 && point.bytes < 256 * mib; });
    return conclusion_on(run, {.minimums = {minimum}}).verdict;
  };
  EXPECT_EQ(verdict_with(1), Verdict::pass);
  EXPECT_EQ(verdict_with(0.92), Verdict::fail);
}

TEST(Coverage, MoreHostsDoNotMakeUpForFewerGpusOnEach) {
  busgauge::Run run = run_on_nodes(4, 4);
  add_modelled_curve(run, system_of("gpu: h200-sxm, nodes: 4, gpus_per_node: 4"), Scope::world,
                     first_numbers(16), 1);
  const analysis::Conclusion conclusion =
      conclusion_on(run, {.system = system_of("gpu: h200-sxm, nodes: 2")});
  EXPECT_THAT(mapped(conclusion.findings, &Finding::code), testing::Contains(Code::system_partly_tested));
}

TEST(PassMarks, OneFastStorageNicDoesNotStandForTheFabric) {
  busgauge::Run run = run_of_hgx_hosts(2);
  for (Node& node : run.topology.nodes) {
    const Nic compute = node.nics.front();
    node.nics.push_back(
        {.name = "storage", .link_layer = compute.link_layer, .rate = compute.rate.value() * 2});
  }
  add_modelled_curve(run, system_of("gpu: h200-sxm, nodes: 2"), Scope::world, first_numbers(16), 0.3);
  EXPECT_EQ(conclusion_on(run).verdict, Verdict::fail);
}

TEST(HostVerdicts, AHarmlessDipHidesNoCollapse) {
  const ClusterTopology system = system_of("gpu: h200-sxm");
  busgauge::Run run = run_of_hgx_hosts(2);
  add_modelled_curve(run, system, Scope::node, first_numbers(8), 1);
  add_modelled_curve(run, system, Scope::node, {8, 9, 10, 11, 12, 13, 14, 15}, 1);
  run.points[1].time.median *= 4;
  run.points.back().time.median *= 2;
  EXPECT_NE(conclusion_on(run).verdict, Verdict::pass);
}

TEST(HostVerdicts, EveryHostWithALostLinkFailsThoughTheFileRecordsNoFault) {
  busgauge::Run run = run_of_hgx_hosts(40);
  for (Node& node : run.topology.nodes) {
    for (Gpu& gpu : node.gpus) gpu.nvlinks = 18;
  }
  for (std::size_t i = 0; i < 20; ++i) run.topology.nodes[i].gpus[i % 8].nvlinks = 1;
  EXPECT_EQ(std::ranges::count(host_verdicts(conclusion_on(run)), Verdict::fail), 20);
}

TEST(HostVerdicts, StrictWithholdsThePassForAWarning) {
  busgauge::Run run = run_of_hgx_hosts(1);
  add_modelled_curve(run, system_of("gpu: h200-sxm"), Scope::world, first_numbers(8), 1);
  EXPECT_EQ(conclusion_on(run, {.strict = true}).exit_status(), ExitStatus::fine);
  run.findings.push_back({Code::packet_loss, Severity::warning, Subject::of_host("node0")});
  EXPECT_EQ(conclusion_on(run).verdict, Verdict::pass);
  EXPECT_EQ(conclusion_on(run, {.strict = true}).exit_status(), ExitStatus::fault);
}

TEST(DoctorVerdict, OneRankProvesNothingAndAFaultFailsItsHost) {
  EXPECT_EQ(analysis::conclude({.hosts = {"a"}, .ranks = 1}).verdict, Verdict::not_judged);
  analysis::Diagnosis diagnosis{.hosts = {"a", "b"}, .ranks = 2};
  EXPECT_EQ(analysis::conclude(diagnosis).verdict, Verdict::pass);
  diagnosis.findings = {{Code::port_down, Severity::fault, Subject::of_device("b", "mlx5_0")}};
  EXPECT_THAT(host_verdicts(analysis::conclude(diagnosis)),
              testing::ElementsAre(Verdict::pass, Verdict::fail));
  diagnosis.finished = false;
  EXPECT_THAT(host_verdicts(analysis::conclude(diagnosis)),
              testing::ElementsAre(Verdict::not_judged, Verdict::fail));
  EXPECT_EQ(analysis::conclude(diagnosis).exit_status(), ExitStatus::unfinished);
}

}  // namespace
}  // namespace busgauge::test
