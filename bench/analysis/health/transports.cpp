#include "analysis/health/transports.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/health/checks.hpp"
#include "cluster/catalog.hpp"
#include "cluster/nccl_settings.hpp"
#include "cluster/placement.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

struct HostTransports {
  const Node& node;
  const GpuSet& gpus;
  Transports used;
};

void check_sockets(const HostTransports& host, const Environment& settings, Observations& seen) {
  std::vector<const Nic*> ports;
  for (const Nic& nic : host.node.nics) {
    if (is_rdma(nic.link_layer) && nic.active == true) ports.push_back(&nic);
  }
  if (!host.used.has(Transport::sockets) || ports.empty()) return;
  const bool efa = ports.front()->link_layer == LinkLayer::efa;
  auto setting = cluster::setting_with(settings, {cluster::SettingEffect::sockets_only});
  if (!setting && !efa) setting = cluster::setting_with(settings, {cluster::SettingEffect::verbs_off});
  // A user who has asked for sockets may want to measure them.
  seen.add(Code::sockets_beside_rdma, setting ? Severity::warning : Severity::fault,
           Subject::of_device(host.node.host, setting ? setting->name : "RDMA"),
           {{"ports", mapped(ports, &Nic::name)},
            {"efa", efa},
            {"name", setting ? setting->name : ""},
            {"setting", setting ? setting->statement() : Value()}});
}

// Some connections of a healthy host are staged, such as those to a far NIC, so only a host without any other
// counts.
void check_staging(const HostTransports& host, const Environment& settings, Observations& seen) {
  if (!host.used.wholly_staged() || cluster::setting_with(settings, {cluster::SettingEffect::gpudirect_off}))
    return;
  const std::optional<GpuSpec> model = cluster::gpu_from_driver_name(host.node.gpus.front().name);
  const auto expected = [&](int gpu) {
    const std::vector<int> nics = nearest_nics(host.node, gpu);
    return !nics.empty() && is_rdma(host.node.nics[nics[0]].link_layer) &&
           expects_gpudirect(host.node, *model, host.node.gpus[gpu].to_nics[nics[0]].kind);
  };
  if (model && std::ranges::any_of(host.gpus, expected))
    seen.add(Code::gpudirect_unused, Severity::fault, Subject::of_device(host.node.host, "GPUDirect"),
             {{"flat_tree", hides_pcie_tree(host.node)}});
}

// Separate x86 servers have been seen to report one cluster UUID, and their owners rightly turn MNNVL off.
void check_mnnvl(const HostTransports& host, const Environment& settings, Observations& seen) {
  if (!host.used.has_network() || host.used.has(Transport::mnnvl)) return;
  const auto setting =
      cluster::setting_with(settings, {cluster::SettingEffect::mnnvl_off, cluster::SettingEffect::p2p_off});
  if (!setting) {
    seen.add(Code::mnnvl_unused, Severity::fault, Subject::of_device(host.node.host, "NVLink"));
  } else if (host.node.cpu_vendor == CpuVendor::arm) {
    seen.add(Code::mnnvl_switched_off, Severity::warning, Subject::of_setting(setting->name),
             {{"setting", setting->statement()}});
  }
}

}  // namespace

std::vector<Finding> transport_findings(const Run& run, std::span<const Transports> used) {
  const cluster::Placement placement(run.topology, run.ranks);
  if (!run.on_interconnect() || placement.hosts().size() < 2) return {};
  std::vector<HostTransports> hosts;
  std::map<std::string_view, int> hosts_in_clique;
  Transports of_job;
  for (const cluster::PlacedHost& host : placement.hosts()) {
    if (host.node == nullptr) continue;
    hosts.push_back({*host.node, host.gpus});
    for (const int rank : host.ranks) hosts.back().used.add(used[rank]);
    of_job.add(hosts.back().used);
    ++hosts_in_clique[host.node->gpus[host.gpus.front()].nvlink_clique];
  }
  // A user may divide a rack into cliques of their own, and then Node::nvlink_clique tells.
  const bool off = cluster::setting_with(run.settings, {cluster::SettingEffect::mnnvl_off}).has_value();
  Observations seen;
  for (const HostTransports& host : hosts) {
    check_sockets(host, run.settings, seen);
    check_staging(host, run.settings, seen);
    const std::string& clique = host.node.gpus[host.gpus.front()].nvlink_clique;
    if (off ? !clique.empty() && hosts_in_clique[clique] > 1 : !host.node.nvlink_clique.empty())
      check_mnnvl(host, run.settings, seen);
  }
  if (of_job.has(Transport::mnnvl) && !of_job.has_network() && hosts_in_clique.size() == 1 &&
      std::ranges::any_of(hosts.front().node.nics, is_rdma, &Nic::link_layer))
    seen.add(Code::nics_not_measured, Severity::note, Subject::of_part("network"));
  return merge_across_hosts(seen.findings, placement.hosts().size());
}

}  // namespace busgauge::analysis
