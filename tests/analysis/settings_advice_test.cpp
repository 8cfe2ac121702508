// No command may advise against a setting that another advises for the same machine. The advice is read from
// the words that users see.

#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "analysis/grading/grade.hpp"
#include "analysis/health/workarounds.hpp"
#include "analysis/ranking/purchase.hpp"
#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/lists.hpp"
#include "formats/training/load_model.hpp"
#include "model/expectation.hpp"
#include "report/wording/wording.hpp"
#include "support/made_up_runs.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge::test {
namespace {

std::vector<ClusterTopology> machines_to_advise() {
  std::vector<ClusterTopology> machines{system_of("gpu: h100-sxm, gpus_per_node: 1, nodes: 2")};
  for (const cluster::CatalogFile& file : cluster::catalog_files()) {
    if (file.folder == "servers")
      machines.push_back(formats::parse_system_file(file.text, std::string(file.name)).topology);
  }
  for (const char* gpu : {"l40s", "rtx-5090", "h100-nvl, nvlink: {kind: bridge, domain: 2}"}) {
    for (const char* pcie : {"cpu: amd, gpus_per_switch: 0", "cpu: intel, gpus_per_switch: 2"}) {
      for (const char* size : {"2", "4, nodes: 2, network: {fabric: roce, nics_per_node: 2, gbps: 200}"})
        machines.push_back(
            system_of(fmt::format("gpu: {}, pcie: {{{}}}, gpus_per_node: {}", gpu, pcie, size)));
    }
  }
  return machines;
}

// One host of the system, as the doctor would find it.
analysis::JobFacts facts_of_machine(const NodeSpec& system, const Environment& settings,
                                    const std::string& iommu) {
  const int gpus = system.gpus_per_node;
  analysis::HostFacts host{
      .node = node_of_shape({gpus, system.nvlink.domain, std::max(system.pcie.gpus_per_switch, 1),
                             system.pcie.gpus_per_socket(gpus), system.network ? gpus : 0},
                            "node0")};
  analysis::JobFacts job{.processes = {{.settings = settings}}, .backend = Backend::nccl};
  for (const int index : all_gpus(host.node)) {
    Gpu& gpu = host.node.gpus[index];
    gpu.name = (system.gpu.name.starts_with("rtx-5") ? "NVIDIA GeForce " : "NVIDIA ") + system.gpu.title;
    host.iommu[gpu.bus_id] = {"1", iommu};
    if (index > 0) job.peer_copies.push_back({0, 0, index});
  }
  job.hosts = {host};
  return job;
}

std::string advice_text(std::span<const Finding> findings) {
  std::string text;
  for (const report::WordedFinding& finding : report::worded(findings))
    text += finding.message + '\n' + finding.fix + '\n';
  return text;
}

// From the doctor, and from grading runs of many speeds that each have a cliff.
std::string advice_on_runs(const ClusterTopology& system, const Environment& settings,
                           const std::string& iommu) {
  const analysis::JobFacts job = facts_of_machine(*system.spec, settings, iommu);
  analysis::Diagnosis diagnosis;
  for (const analysis::DoctorStage stage : all_values<analysis::DoctorStage>()) diagnosis.check(stage, job);
  std::string text = advice_text(diagnosis.findings);
  for (const cluster::NcclSetting& tuning : analysis::plan_tunings(job, 2))
    text += "export " + report::message_of(tuning.statement()) + '\n';
  for (const double bus_gbs : {1, 3, 5, 8, 13, 20, 30, 45, 70, 120, 200}) {
    busgauge::Run run = run_on_nodes(system.node_count(), system.spec->gpus_per_node);
    add_flat_curve(run, first_numbers(system.gpu_count()), bus_gbs);
    run.points[2].time.median *= 3;
    run.settings = settings;
    text += advice_text(analysis::grade(run, system).findings);
  }
  return text;
}

// From `expect` and `predict`, which read no settings.
std::string advice_on_purchase(const ClusterTopology& system) {
  const model::ClusterModel cluster = model::modelled_cluster(system);
  std::string text = advice_text(model::expect_on(cluster, model::groups_of_scope(cluster, Scope::world),
                                                  std::array{Collective::all_reduce}, std::array{gib})
                                     .advice);
  const model::JobRequest request{.models = {formats::load_model("gpt2")},
                                  .strategies = {model::Strategy::ddp}};
  for (const analysis::WhatIf& what_if :
       analysis::what_would_help(analysis::rank_for_purchase(request, {cluster}).ranking.at(0), request))
    text += report::message_of(what_if.change) + '\n';
  return text;
}

// Those that are exported, or named in brackets as a what-if does.
std::set<std::pair<std::string, std::string>> settings_advised(const std::string& text) {
  static const std::regex advised(R"((?:export (?:\S+=\S+ )??|\()(NCCL_\w+)=(\w+))");
  std::set<std::pair<std::string, std::string>> settings;
  for (std::sregex_iterator match(text.begin(), text.end(), advised); match != std::sregex_iterator();
       ++match)
    settings.emplace(match->str(1), match->str(2));
  return settings;
}

TEST(SettingAdvice, WhatOneCommandAdvisesNoneAdvisesAgainst) {
  std::set<std::string> tried;
  for (const ClusterTopology& system : machines_to_advise()) {
    const std::string purchase = advice_on_purchase(system);
    const auto p2p_under = [&](const Environment& settings) {
      return cluster::as_configured(*system.spec, settings, {}).pcie.p2p;
    };
    for (const char* iommu : {"identity", "DMA"}) {
      for (const auto& [name, value] : settings_advised(purchase + advice_on_runs(system, {}, iommu))) {
        SCOPED_TRACE(fmt::format("{}={} on {}, IOMMU {}", name, value,
                                 report::message_of(cluster::hardware_of(system)), iommu));
        tried.insert(fmt::format("{}={}", name, value));
        const std::string then = advice_on_runs(system, {{name, value}}, iommu);
        EXPECT_THAT(then + purchase, testing::Not(testing::ContainsRegex(
                                         fmt::format("(unset|(try|again) without) [^.;\n]*{}", name))));
        if (p2p_under({{name, value}}) == p2p_under({})) continue;
        for (const auto& other : settings_advised(then))
          EXPECT_THAT(p2p_under({other}), testing::AnyOf(p2p_under({}), p2p_under({{name, value}})))
              << other.first << " undoes it";
      }
    }
  }
  EXPECT_THAT(tried, testing::IsSupersetOf({"NCCL_P2P_LEVEL=SYS", "NCCL_P2P_LEVEL=NVL", "NCCL_P2P_DISABLE=1",
                                            "NCCL_PROTO=Simple", "NCCL_NET=IB", "NCCL_NET_GDR_LEVEL=PHB",
                                            "NCCL_MIN_NCHANNELS=8"}));
}

TEST(SettingAdvice, DependsOnTheMachine) {
  const cluster::NcclSetting p2p_off{"NCCL_P2P_DISABLE", "1"};
  EXPECT_EQ(cluster::judge_setting(p2p_off, cluster::machine_traits_of(spec_of("gpu: h100-sxm"))),
            cluster::SettingAdvice::harmful);
  EXPECT_FALSE(
      cluster::is_advisable(cluster::p2p_through_cpu, cluster::machine_traits_of(spec_of("gpu: h100-sxm"))));
  EXPECT_FALSE(cluster::is_advisable(cluster::p2p_through_cpu,
                                     cluster::machine_traits_of(spec_of("gpu: rtx-5090, gpus_per_node: 4"))));

  cluster::MachineTraits pcie_server = cluster::machine_traits_of(node_of_shape(workstation, "node0"));
  EXPECT_TRUE(cluster::is_advisable(cluster::p2p_through_cpu, pcie_server));
  EXPECT_EQ(cluster::judge_setting(p2p_off, pcie_server), cluster::SettingAdvice::neutral);
  pcie_server.p2p_in_doubt = false;
  EXPECT_EQ(cluster::judge_setting(p2p_off, pcie_server), cluster::SettingAdvice::leftover);
  pcie_server.p2p_in_doubt = true;
  EXPECT_TRUE(cluster::is_advisable(p2p_off, pcie_server));
  EXPECT_FALSE(cluster::is_advisable(cluster::p2p_through_cpu, pcie_server));
}

}  // namespace
}  // namespace busgauge::test
