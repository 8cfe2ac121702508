#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "analysis/grading/acceptance.hpp"
#include "analysis/health/counters.hpp"
#include "analysis/health/diagnosis.hpp"
#include "analysis/health/nccl_choice.hpp"
#include "report/reports.hpp"
#include "report/wording/wording.hpp"
#include "support/made_up_runs.hpp"
#include "support/process.hpp"

namespace busgauge {
namespace {

// Two GPUs on PCIe and two RoCE rails a host, one process for each GPU.
analysis::JobFacts healthy_facts(std::size_t hosts) {
  analysis::JobFacts job{.backend = Backend::nccl, .nccl_version = 22809};
  for (std::size_t number = 0; number < hosts; ++number) {
    analysis::HostFacts host{.node = {.host = fmt::format("node{}", number), .cpu_vendor = CpuVendor::intel},
                             .peer_memory_module = true,
                             .cpus = 64};
    host.name_address = fmt::format("10.0.0.{}", number + 1);
    host.interfaces = {{"lo", "127.0.0.1", "127.0.0.0/8", true, true, 65536},
                       {"eth0", host.name_address, "10.0.0.0/24", true, false, 1500},
                       {"docker0", "172.17.0.1", "172.17.0.0/16", true, false, 1500}};
    for (const int i : {0, 1}) {
      const std::string address = fmt::format("10.{}.0.{}", i + 1, number + 1);
      const std::string interface = fmt::format("rail{}", i);
      const std::string bus_id = fmt::format("0000:{}1:00.0", i);
      const std::string uuid = fmt::format("GPU-{}-{}", number, i);
      host.interfaces.push_back({interface, address, fmt::format("10.{}.0.0/24", i + 1), true, false, 9000});
      host.node.nics.push_back({.name = fmt::format("mlx5_{}", i),
                                .interface = interface,
                                .bus_id = fmt::format("0000:{}2:00.0", i),
                                .pcie = {5, 16, 5, 16},
                                .link_layer = LinkLayer::roce,
                                .active = true,
                                .mtu = 9000,
                                .gids = {{0, "fe80::1", "IB/RoCE v1"},
                                         {1, "fe80::1", "RoCE v2"},
                                         {2, "::ffff:" + address, "IB/RoCE v1"},
                                         {3, "::ffff:" + address, "RoCE v2"}}});
      host.node.gpus.push_back({.name = "NVIDIA H200 NVL",
                                .uuid = uuid,
                                .bus_id = bus_id,
                                .numa_node = i,
                                .pcie = {5, 16, 5, 16},
                                .nvlinks = 0,
                                .to_gpus = {{PathKind::sys}, {PathKind::sys}},
                                .to_nics = {{PathKind::pix}, {PathKind::pix}}});
      host.statuses.push_back({.bus_id = bus_id, .throttle_reasons = std::vector{ThrottleReason::power_cap}});
      host.iommu[bus_id] = {std::to_string(i), "identity"};
      job.processes.push_back({.host = number,
                               .boot_id = host.node.host,
                               .devices = {{"NVIDIA H200 NVL", uuid, i, 139 * gib, 140 * gib, 90}},
                               .verbs = {true, {"mlx5_0", "mlx5_1"}, true},
                               .shared_memory = analysis::FolderSpace{"/dev/shm", 8 * gib, 1},
                               .folders = {{"/data", 8 * gib, 2}},
                               .cpu = {32, 64, {0, 1}}});
      job.peer_copies.push_back({number, i, 1 - i});
    }
    job.hosts.push_back(std::move(host));
  }
  return job;
}

analysis::Diagnosis diagnose_facts(const analysis::JobFacts& job) {
  analysis::Diagnosis diagnosis;
  for (const analysis::DoctorStage stage : all_values<analysis::DoctorStage>()) diagnosis.check(stage, job);
  return diagnosis;
}

void set_on_all_ranks(analysis::JobFacts& job, const std::string& name, const std::string& value) {
  for (analysis::ProcessFacts& process : job.processes) process.settings[name] = value;
}

void fit_gpus(analysis::JobFacts& job, const std::string& name, int capability, int nvlinks = 0) {
  for (analysis::ProcessFacts& process : job.processes) {
    process.devices[0].name = name;
    process.devices[0].compute_capability = capability;
    Gpu& gpu = job.hosts[process.host].node.gpus[static_cast<std::size_t>(process.devices[0].index)];
    gpu.name = name;
    gpu.nvlinks = nvlinks;
    if (nvlinks > 0) gpu.to_gpus = {{PathKind::nvlink, nvlinks}, {PathKind::nvlink, nvlinks}};
  }
}

void unplug_spare_port(analysis::JobFacts& job, std::size_t host) {
  job.hosts[host].node.nics[1].active = false;
  job.hosts[host].node.nics[1].gids.resize(2);
  job.hosts[host].interfaces.pop_back();
}

struct FactsCase {
  const char* name;
  std::size_t hosts;
  void (*change)(analysis::JobFacts&);
  const char* findings;   // "severity subject", joined by "; "
  const char* text = "";  // somewhere in their messages and fixes
};

// clang-format off
const FactsCase facts_cases[] = {
    {"healthy", 3, [](analysis::JobFacts&) {}, ""},
    {"healthy alone", 1, [](analysis::JobFacts&) {}, ""},
    {"bridge everywhere", 3, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_SOCKET_IFNAME", "docker"); }, "fault docker0", "NCCL_SOCKET_IFNAME='=eth0'"},
    {"bridge inside one host", 1, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_SOCKET_IFNAME", "docker"); }, ""},
    {"containers on one network", 2, [](analysis::JobFacts& j) { j.hosts[1].interfaces = j.hosts[0].interfaces; j.hosts[0].network_stack = j.hosts[1].network_stack = "net:[1]"; }, ""},
    {"loopback", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_SOCKET_IFNAME", "lo"); }, "fault lo"},
    {"VPN comes first", 3, [](analysis::JobFacts& j) { j.hosts[1].interfaces[0] = {"tailscale0", "100.64.0.1", "100.64.0.1/32"}; }, "warning node1", "tailscale0"},
    {"VPN that failed", 3, [](analysis::JobFacts& j) { j.hosts[1].interfaces[0] = {"tailscale0", "100.64.0.1", "100.64.0.1/32"}; j.working_interfaces = analysis::common_interfaces(j).at(0); }, "fault node1", "works both ways over eth0"},
    {"no such interface", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_SOCKET_IFNAME", "=eth"); }, "fault NCCL_SOCKET_IFNAME"},
    {"name at 127.x", 2, [](analysis::JobFacts& j) { j.hosts[1].name_address = "127.0.1.1"; }, "warning node1", "GLOO_SOCKET_IFNAME=eth0"},
    {"one host id", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_HOSTID", "x"); }, "fault NCCL_HOSTID"},
    {"one name on two machines", 1, [](analysis::JobFacts& j) { j.processes[1].boot_id = "other"; }, "warning node0", "boot ids"},
    {"interface MTU", 3, [](analysis::JobFacts& j) { j.hosts[2].interfaces[1].mtu = 1400; }, "warning node2", "eth0 mtu 1500"},
    {"RoCE MTU", 3, [](analysis::JobFacts& j) { j.hosts[2].node.nics[1].mtu = 1500; }, "warning node2", "takes the smaller"},
    {"same RDMA MTU", 3, [](analysis::JobFacts& j) { j.hosts[2].node.nics[1].mtu = 4200; }, ""},
    {"separate rails of one host", 1, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].mtu = 1500; }, ""},
    {"right GID", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_GID_INDEX", "3"); }, ""},
    {"empty GID", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_GID_INDEX", "7"); }, "fault NCCL_IB_GID_INDEX", "empty"},
    {"link-local GID", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_GID_INDEX", "1"); }, "fault NCCL_IB_GID_INDEX", "link-local"},
    {"v1 GID", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_GID_INDEX", "2"); }, "fault NCCL_IB_GID_INDEX", "v1"},
    {"GID of another kind", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_GID_INDEX", "3"); j.hosts[1].node.nics[0].gids[3].address = "fd00::2"; }, "fault NCCL_IB_GID_INDEX", "node1"},
    {"no address", 1, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].gids.resize(2); }, "note mlx5_1", "dev rail1"},
    {"no address between hosts", 3, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].gids.resize(2); }, "note node0"},
    {"no address, and traffic failed", 3, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].gids.resize(2); j.traffic_failed = true; }, "fault node0"},
    {"no address on a far port", 3, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].gids.resize(2); j.traffic_failed = true; for (Gpu& g : j.hosts[0].node.gpus) g.to_nics[1] = {PathKind::sys}; }, "note node0"},
    {"unaddressed ib0", 3, [](analysis::JobFacts& j) { j.hosts[1].interfaces.push_back({"ib0", "fe80::1%4", "fe80::/64"}); }, "warning node1", "link-local"},
    {"unaddressed ib0 that failed", 3, [](analysis::JobFacts& j) { j.hosts[1].interfaces.push_back({"ib0", "fe80::1%4", "fe80::/64"}); j.working_interfaces = analysis::common_interfaces(j).at(0); }, "fault node1", "'=eth0'"},
    {"a container's veth beside sockets", 2, [](analysis::JobFacts& j) { for (analysis::HostFacts& h : j.hosts) h.node.nics.clear(); j.hosts[1].interfaces.push_back({"veth9", "fe80::1%7", "fe80::/64"}); }, "warning node1", "veth9"},
    {"a cloud's topology file", 1, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_TOPO_FILE", "/t.xml"); j.hosts[0].node.topology_file = "/t.xml"; j.hosts[0].node.virtual_machine = true; }, ""},
    {"a missing topology file", 1, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_TOPO_FILE", "/t.xml"); j.hosts[0].node.virtual_machine = true; }, "warning NCCL_TOPO_FILE", "ls -l /t.xml"},
    {"a setting from a file", 1, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_ALGO", "Ring"); j.processes[0].setting_files = {{"NCCL_ALGO", "/etc/nccl.conf"}}; }, "warning NCCL_ALGO", "set in /etc/nccl.conf.\nRemove its line"},
    {"IMEX channels", 3, [](analysis::JobFacts& j) { for (analysis::HostFacts& h : j.hosts) h.node.nvlink_clique = "a"; for (analysis::ProcessFacts& p : j.processes) p.imex_channel = p.host == 2 ? 1 : 0; }, "fault node2", "channel is 1"},
    {"fresh Xid", 1, [](analysis::JobFacts& j) { j.hosts[0].xids = std::vector{LoggedXid{{74, "0000:11:00.0"}, Seconds(60)}}; }, "fault gpu 1", "Xid 74"},
    {"Xid of this morning", 1, [](analysis::JobFacts& j) { j.hosts[0].xids = std::vector{LoggedXid{{74, "0000:11:00.0"}, Seconds(9000)}}; }, "warning gpu 1"},
    {"Xid of last week", 1, [](analysis::JobFacts& j) { j.hosts[0].xids = std::vector{LoggedXid{{74, "0000:11:00.0"}, Seconds(600000)}}; }, ""},
    {"dma-buf in the driver alone", 1, [](analysis::JobFacts& j) { j.hosts[0].peer_memory_module = false; for (analysis::ProcessFacts& p : j.processes) { p.devices[0].dma_buf = true; p.verbs.dma_buf = false; } }, "warning nvidia-peermem", "libibverbs has no dma-buf"},
    {"no address, left out", 1, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].gids.resize(2); set_on_all_ranks(j, "NCCL_IB_HCA", "^mlx5_1"); }, ""},
    {"port down", 1, [](analysis::JobFacts& j) { j.hosts[0].node.nics[1].active = false; }, "fault mlx5_1", "set rail1 up"},
    {"spare port", 2, [](analysis::JobFacts& j) { unplug_spare_port(j, 0); unplug_spare_port(j, 1); }, ""},
    {"port down unlike its peers", 3, [](analysis::JobFacts& j) { unplug_spare_port(j, 1); }, "fault node1", "mlx5_1"},
    {"fewer NICs", 3, [](analysis::JobFacts& j) { j.hosts[1].node.nics.pop_back(); }, "warning node1", "1 RoCE"},
    {"one host on sockets", 3, [](analysis::JobFacts& j) { j.hosts[0].node.nics.clear(); }, "fault node0"},
    {"RDMA off", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_DISABLE", "1"); }, "warning NCCL_IB_DISABLE"},
    {"no such port", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_IB_HCA", "mlx5_0:2"); }, "fault NCCL_IB_HCA", "'=mlx5_0,mlx5_1'"},
    {"no verbs library", 2, [](analysis::JobFacts& j) { for (analysis::ProcessFacts& p : j.processes) p.verbs = {}; }, "fault libibverbs.so.1"},
    {"devices not passed in", 1, [](analysis::JobFacts& j) { j.processes[0].verbs.opened.clear(); }, "warning /dev/infiniband"},
    {"memlock", 2, [](analysis::JobFacts& j) { j.processes[3].memlock_limit = 8 * mib; j.processes[3].verbs.registers = false; }, "fault node1", "8 MiB"},
    {"memlock of a privileged rank", 1, [](analysis::JobFacts& j) { j.processes[0].memlock_limit = 64 * kib; }, "note memlock"},
    {"few open files", 1, [](analysis::JobFacts& j) { j.processes[0].open_files_limit = 1024; }, "warning nofile"},
    {"no GPUDirect", 2, [](analysis::JobFacts& j) { j.hosts[1].peer_memory_module = false; }, "fault node1", "modprobe nvidia-peermem"},
    {"dma-buf", 1, [](analysis::JobFacts& j) { j.hosts[0].peer_memory_module = false; for (analysis::ProcessFacts& p : j.processes) p.devices[0].dma_buf = true; }, ""},
    {"NIC too far for GPUDirect", 2, [](analysis::JobFacts& j) { j.hosts[1].peer_memory_module = false; for (Gpu& g : j.hosts[1].node.gpus) g.to_nics = {{PathKind::phb}, {PathKind::sys}}; }, ""},
    {"Docker's /dev/shm", 1, [](analysis::JobFacts& j) { j.processes[0].shared_memory = analysis::FolderSpace{"/dev/shm", 64 * mib, 1}; }, "warning /dev/shm", "--shm-size"},
    {"two /dev/shm", 1, [](analysis::JobFacts& j) { j.processes[0].shared_memory = analysis::FolderSpace{"/dev/shm", gib, 9}; }, "warning /dev/shm", "--ipc=host"},
    {"full disk", 1, [](analysis::JobFacts& j) { j.processes[0].folders = {{"/my data", 0}}; }, "fault /my data", "df -h '/my data'"},
    {"one core", 1, [](analysis::JobFacts& j) { j.processes[0].cpu = {1, 2, {0}}; }, "warning --bind-to"},
    {"far socket", 1, [](analysis::JobFacts& j) { j.processes[1].cpu = {16, 32, {0}}; }, "warning --bind-to", "gpu 1"},
    {"CPU quota", 1, [](analysis::JobFacts& j) { j.processes[1].cpu.quota = 0.5; }, "warning cpu.max"},
    {"ACS hint", 1, [](analysis::JobFacts& j) { for (Gpu& g : j.hosts[0].node.gpus) g.pcie_switch = 0; }, "note ACS", "ACSCtl"},
    {"IOMMU", 1, [](analysis::JobFacts& j) { j.hosts[0].iommu.begin()->second.type = "DMA-FQ"; }, "warning iommu", "iommu=pt"},
    {"IOMMU beside NVLink", 1, [](analysis::JobFacts& j) { fit_gpus(j, "NVIDIA H200 NVL", 90, 18); j.hosts[0].iommu.begin()->second.type = "DMA"; }, ""},
    {"LL128 admitted", 1, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_PROTO", "^LL"); }, "warning NCCL_PROTO"},
    {"LL128 kept out", 1, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_PROTO", "^LL128"); }, ""},
    {"narrow link", 1, [](analysis::JobFacts& j) { j.hosts[0].node.gpus[1].pcie.width = 8; }, "fault gpu 1", "x8 of x16"},
    {"slow GPU link", 1, [](analysis::JobFacts& j) { j.hosts[0].node.gpus[1].pcie.generation = 3; }, "warning gpu 1", "Gen3 of Gen5"},
    {"slow NIC link", 2, [](analysis::JobFacts& j) { j.hosts[1].node.nics[0].pcie.generation = 3; }, "fault node1", "Gen3 of Gen5"},
    {"narrow slot", 1, [](analysis::JobFacts& j) { j.hosts[0].node.gpus[1].pcie = {5, 8, 5, 8}; }, "warning gpu 1", "peers have Gen5 x16"},
    {"narrow slots throughout", 1, [](analysis::JobFacts& j) { for (Gpu& g : j.hosts[0].node.gpus) g.pcie = {5, 8, 5, 8}; }, ""},
    {"slow port", 2, [](analysis::JobFacts& j) { j.hosts[0].node.nics[0].rate = Bandwidth::from_gbps(400); j.hosts[1].node.nics[0].rate = Bandwidth::from_gbps(100); }, "warning node1", "100 Gb/s"},
    {"cabled on different ports", 2, [](analysis::JobFacts& j) { unplug_spare_port(j, 0); unplug_spare_port(j, 1); std::swap(j.hosts[1].node.nics[0].name, j.hosts[1].node.nics[1].name); }, ""},
    {"made-up link", 1, [](analysis::JobFacts& j) { j.hosts[0].node.virtual_machine = true; j.hosts[0].node.gpus[1].pcie.width = 1; }, "note gpu 1"},
    {"missing NVLink", 1, [](analysis::JobFacts& j) { fit_gpus(j, "NVIDIA H200 NVL", 90, 18); j.hosts[0].node.gpus[1].nvlinks = 12; }, "fault gpu 1", "peers have 18"},
    {"missing bridge", 1, [](analysis::JobFacts& j) { fit_gpus(j, "NVIDIA A100 80GB PCIe", 80, 8); }, "warning gpu 0; warning gpu 1", "this kind of GPU has 12"},
    {"Fabric Manager", 1, [](analysis::JobFacts& j) { j.hosts[0].statuses[0].fabric = FabricState::in_progress; }, "fault nvidia-fabricmanager"},
    {"leftover", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_P2P_DISABLE", "1"); }, "warning NCCL_P2P_DISABLE", "unset"},
    {"advisable setting", 2, [](analysis::JobFacts& j) { set_on_all_ranks(j, "NCCL_P2P_LEVEL", "SYS"); }, ""},
    {"two ranks on a GPU", 1, [](analysis::JobFacts& j) { j.processes[1].devices = j.processes[0].devices; }, "fault gpu 0", "ranks 0-1"},
    {"sharing allowed", 1, [](analysis::JobFacts& j) { j.share_gpu = true; j.processes[1].devices = j.processes[0].devices; }, "note gpu 0"},
    {"held memory", 1, [](analysis::JobFacts& j) { j.processes[1].devices[0].free_memory = 9 * gib; j.hosts[0].statuses[1].compute_processes = std::vector{4242}; }, "fault gpu 1", "4242"},
    {"hot GPU", 1, [](analysis::JobFacts& j) { j.hosts[0].statuses[0].throttle_reasons = std::vector{ThrottleReason::thermal}; }, "warning gpu 0", "thermal"},
    {"RTX PRO 6000 on EPYC", 1, [](analysis::JobFacts& j) { fit_gpus(j, "NVIDIA RTX PRO 6000 Blackwell Server Edition", 120); j.hosts[0].node.cpu_vendor = CpuVendor::amd; }, "note NCCL_MIN_NCHANNELS"},
    {"patched GeForce", 1, [](analysis::JobFacts& j) { fit_gpus(j, "NVIDIA GeForce RTX 5090", 120); j.nccl_version = 22501; }, "warning libnccl; warning P2P"},
};
// clang-format on

TEST(Checks, NameExactlyWhatWasBroken) {
  for (const FactsCase& each : facts_cases) {
    analysis::JobFacts job = healthy_facts(each.hosts);
    each.change(job);
    std::vector<std::string> named;
    std::string text;
    for (const report::WordedFinding& finding : report::worded(diagnose_facts(job).findings)) {
      named.push_back(fmt::format("{} {}", finding.severity, finding.subject));
      text += finding.message + "\n" + finding.fix + "\n";
      EXPECT_TRUE(finding.severity == Severity::note || !finding.fix.empty()) << each.name;
    }
    EXPECT_EQ(fmt::format("{}", fmt::join(named, "; ")), each.findings) << each.name << "\n" << text;
    EXPECT_THAT(text, testing::HasSubstr(each.text)) << each.name;
  }
}

TEST(Checks, EveryCauseHasOneRowAndACommand) {
  const analysis::Diagnosis diagnosis;
  const Json answer = report::doctor_report(diagnosis).json();
  std::set<std::string> titles;
  for (const Json& cause : answer.at("causes")) {
    titles.insert(cause.at("cause").get<std::string>());
    EXPECT_NE(cause.at("by_hand"), "");
  }
  EXPECT_EQ(titles.size(), enum_names<analysis::Cause>.size());
}

TEST(LinkRules, GiveOneCodeAndOneFixInEveryCommand) {
  analysis::JobFacts job = healthy_facts(1);
  job.hosts[0].node.gpus[1].pcie.width = 8;
  const busgauge::Run run{.topology = {.nodes = {job.hosts[0].node}}};
  const report::WordedFinding of_doctor = report::worded(diagnose_facts(job).findings).at(0);
  EXPECT_EQ(of_doctor.code, Code::pcie_link_degraded);
  const ClusterTopology quote =
      test::system_of("gpu: h200-nvl, gpus_per_node: 2, nvlink: {kind: none}, pcie: {lanes: 16}");
  for (const auto& findings : {analysis::counter_findings(run), analysis::inventory_findings(run, quote)}) {
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings[0].code, of_doctor.code);
    EXPECT_EQ(report::worded(findings)[0].fix, of_doctor.fix);
  }
  EXPECT_EQ(analysis::counter_findings(run).at(0).severity, Severity::warning);
  EXPECT_EQ(analysis::inventory_findings(run, quote).at(0).severity, Severity::fault);
}

TEST(Checks, WhatCannotBeReadIsUnknownNotClear) {
  analysis::JobFacts job = healthy_facts(1);
  EXPECT_EQ(diagnose_facts(job).of(analysis::Cause::pcie_downtrained).state, analysis::CauseState::clear);
  EXPECT_EQ(diagnose_facts(job).of(analysis::Cause::acs).state, analysis::CauseState::unknown);
  job.hosts[0].node.gpus[0].pcie = {};
  EXPECT_EQ(diagnose_facts(job).of(analysis::Cause::pcie_downtrained).state, analysis::CauseState::unknown);
  job.backend = Backend::mpi;
  EXPECT_EQ(diagnose_facts(job).of(analysis::Cause::iommu).state, analysis::CauseState::not_applicable);
}

TEST(Checks, AFailureOfTrafficTurnsASuspectIntoAFault) {
  analysis::JobFacts job = healthy_facts(3);
  job.hosts[0].node.nics[1].gids.resize(2);
  analysis::Diagnosis diagnosis = diagnose_facts(job);
  diagnosis.check_after_failure(job);
  ASSERT_EQ(diagnosis.findings.size(), 1U);
  EXPECT_EQ(diagnosis.findings[0].severity, Severity::fault);
  EXPECT_EQ(diagnosis.of(analysis::Cause::gid).state, analysis::CauseState::found);
}

TEST(Checks, OnlyErrorCountersShowThatALinkIsSound) {
  const ClusterTopology topology{.nodes = {healthy_facts(1).hosts[0].node}};
  const auto with = [&](const char* name) {
    return analysis::has_all_error_counters(
        topology, std::vector<Counter>{{"node0", "mlx5_0", name}, {"node0", "mlx5_1", name}});
  };
  EXPECT_FALSE(with("tx_bytes"));
  EXPECT_TRUE(with("to_retransmits"));
}

TEST(Checks, AFlawOfEveryHostIsOneFinding) {
  analysis::JobFacts job = healthy_facts(200);
  for (analysis::HostFacts& host : job.hosts) host.peer_memory_module = false;
  const std::vector<Finding> findings = diagnose_facts(job).findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(report::worded(findings)[0].subject, "nvidia-peermem");
  EXPECT_THAT(report::worded(findings)[0].message, testing::EndsWith("node6 and 193 more."));
}

TEST(Checks, InterfacesGoByNcclsOrder) {
  const auto chosen = [](const std::vector<std::string>& names, const std::string& setting) {
    analysis::HostFacts host;
    for (const std::string& name : names) host.interfaces.push_back({name, "10.0.0.1"});
    return analysis::nccl_interfaces(host, {.settings = {{"NCCL_SOCKET_IFNAME", setting}}}).at(0)->name;
  };
  EXPECT_EQ(chosen({"lo", "eth0", "ib0"}, ""), "ib0");
  EXPECT_EQ(chosen({"lo", "docker0", "br-1a", "eth0"}, ""), "br-1a");
  EXPECT_EQ(chosen({"lo", "virbr0", "docker0"}, ""), "docker0");
  EXPECT_EQ(chosen({"virbr0", "lo"}, ""), "lo");
  EXPECT_EQ(chosen({"eth10", "eth1"}, "eth1"), "eth10");
  EXPECT_EQ(chosen({"eth10", "eth1"}, "=eth1"), "eth1");
  EXPECT_EQ(chosen({"lo", "eth1", "eth10"}, "^=lo,eth1"), "eth10");
}

TEST(Checks, NamesInFixesStayText) {
  const std::string name = "a'b $(echo c) `d` \"e\";*";
  const test::Scratch scratch;
  const Finding finding{
      Code::other_interface_works, Severity::note, {}, {{"instead", analysis::use_interfaces({{name}})}}};
  EXPECT_EQ(
      scratch
          .shell(report::wording_of(finding).fix + "; printf %s \"$GLOO_SOCKET_IFNAME$NCCL_SOCKET_IFNAME\"")
          .out,
      name + "=" + name);
}

}  // namespace
}  // namespace busgauge
