// From the nodes that were found to the spec that they were built to.

#include "cluster/healthy_topology.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "cluster/catalog.hpp"

namespace busgauge::cluster {
namespace {

constexpr int most_sockets_assumed = 2;  // NUMA nodes beyond these are parts of a socket

// For each GPU, the first GPU that shares a part of the node with it.
template <class Shares>
std::vector<int> first_sharers(const Node& node, Shares shares) {
  std::vector<int> first(node.gpus.size());
  for (int gpu = 0; gpu < std::ssize(first); ++gpu) {
    int other = 0;
    while (other < gpu && !shares(gpu, other)) ++other;
    first[gpu] = other < gpu ? first[other] : gpu;
  }
  return first;
}

std::vector<int> domain_sharers(const Node& node) {
  return first_sharers(node, [&](int a, int b) { return path_between(node, a, b).kind == PathKind::nvlink; });
}

std::vector<int> switch_sharers(const Node& node) {
  return first_sharers(node, [&](int a, int b) {
    const PathKind kind = path_between(node, a, b).kind;
    const auto& pcie_switch = node.gpus[a].pcie_switch;
    return kind == PathKind::pix || kind == PathKind::pxb ||
           (pcie_switch && pcie_switch == node.gpus[b].pcie_switch);
  });
}

std::vector<int> numa_sharers(const Node& node) {
  return first_sharers(node, [&](int a, int b) {
    const PathKind kind = path_between(node, a, b).kind;
    const auto& numa_node = node.gpus[a].numa_node;
    // NVLink crosses sockets and hides that it does.
    if (kind == PathKind::nvlink && numa_node && node.gpus[b].numa_node)
      return numa_node == node.gpus[b].numa_node;
    return kind < PathKind::sys;
  });
}

// The smallest part stands for all, so that an uneven node is not expected to do what only some of it can.
int smallest_part(const std::vector<int>& first) {
  std::map<int, int> sizes;
  for (const int part : first) ++sizes[part];
  return std::ranges::min_element(sizes, {}, [](const auto& entry) { return entry.second; })->second;
}

template <class Member>
void discover(NodeSpec& spec, SpecKey key, Member& member,
              const std::type_identity_t<std::optional<Member>>& value) {
  spec.set(key, member, value, Source::discovered);
}

void discover_nvlink(const Node& node, NodeSpec& spec) {
  if (!node.nvlinks_known) return;
  const int domain = smallest_part(domain_sharers(node));
  // Modules are built with NVLink, so one without it shows a fault and not the design.
  if (domain == 1 && spec.gpu.module) return;
  discover(spec, SpecKey::nvlink_kind, spec.nvlink.kind, NvlinkKind::none);
  if (domain == 1) return;
  int links_to_all = 0;
  int most_to_a_peer = 0;
  for (const Path& path : node.gpus.front().to_gpus) {
    links_to_all += path.nvlinks;
    most_to_a_peer = std::max(most_to_a_peer, path.nvlinks);
  }
  // Through a switch, every peer shows all the links.
  const bool switched =
      spec.gpu.module && node.gpus.front().nvswitch.value_or(most_to_a_peer >= spec.gpu.nvlinks ||
                                                             domain > spec.gpu.largest_bridge);
  spec.nvlink.kind = switched ? NvlinkKind::nvswitch : NvlinkKind::bridge;
  discover(spec, SpecKey::nvlink_domain, spec.nvlink.domain, domain);
  const int links = switched ? spec.gpu.nvlinks : links_to_all;
  if (links > 0) discover(spec, SpecKey::nvlink_links, spec.nvlink.links, std::min(links, spec.gpu.nvlinks));
}

void discover_pcie_tree(const Node& node, NodeSpec& spec) {
  const auto numa = numa_sharers(node);
  const auto numa_nodes = static_cast<int>(std::set(numa.begin(), numa.end()).size());
  if (numa_nodes <= most_sockets_assumed || spec.gpu.grace)
    discover(spec, SpecKey::pcie_sockets, spec.pcie.sockets, numa_nodes);
  const int per_switch = smallest_part(switch_sharers(node));
  // NVLink hides the PCIe path between the GPUs that it joins.
  const bool hidden = !nvlink_domains(node).empty() && !node.gpus.front().pcie_switch;
  if (per_switch > 1 || !hidden)
    discover(spec, SpecKey::pcie_gpus_per_switch, spec.pcie.gpus_per_switch, per_switch > 1 ? per_switch : 0);
}

void discover_network(const Node& node, NodeSpec& spec) {
  std::vector<int> usable;
  for (int nic = 0; nic < std::ssize(node.nics); ++nic) {
    if (node.nics[nic].rate > Bandwidth{} && node.nics[nic].active.value_or(true)) usable.push_back(nic);
  }
  if (spec.gpu.integrated) spec.network.emplace();  // a DGX Spark's NIC is built in
  if (usable.empty()) return;
  // The kind of NIC that carries most in all is for collectives; the rest are for storage and management.
  // Where a file does not give a NIC's link layer, it may well have RDMA.
  const auto kind_of = [&](int nic) {
    return std::pair(node.nics[nic].link_layer != LinkLayer::ethernet,
                     node.nics[nic].rate.value_or(Bandwidth{}));
  };
  const auto worth = [&](int nic) {
    const auto [rdma, rate] = kind_of(nic);
    const auto alike = rdma ? std::ranges::count(usable, kind_of(nic), kind_of) : 1;
    return std::tuple(rdma, rate * static_cast<double>(alike), rate, is_rdma(node.nics[nic].link_layer));
  };
  const int best = *std::ranges::max_element(usable, {}, worth);
  std::erase_if(usable, [&](int nic) { return kind_of(nic) != kind_of(best); });
  // So are those that share no switch with a GPU, where others do.
  const auto is_far = [&](int nic) {
    return std::ranges::none_of(node.gpus, [&](const Gpu& gpu) {
      return nic < std::ssize(gpu.to_nics) && gpu.to_nics[nic].kind <= PathKind::pxb;
    });
  };
  if (!std::ranges::all_of(usable, is_far)) std::erase_if(usable, is_far);
  const Nic& nic = node.nics[std::ranges::count(usable, best) > 0 ? best : usable.front()];
  Network& network = spec.network.emplace();
  discover(spec, SpecKey::network_gbps, network.gbps, nic.rate.value_or(Bandwidth{}).gbps());
  // NCCL sends TCP over one interface, and a DGX Spark shows each port as two devices.
  const int count = static_cast<int>(usable.size());
  discover(spec, SpecKey::network_nics_per_node, network.nics_per_node,
           nic.link_layer == LinkLayer::ethernet ? 1 : (spec.gpu.integrated ? (count + 1) / 2 : count));
  if (nic.link_layer != LinkLayer::unknown)
    discover(spec, SpecKey::network_fabric, network.fabric, nic.link_layer);
  PathKind nearest = PathKind::unknown;
  for (const Gpu& each : node.gpus) {
    for (const int index : usable) {
      if (index < std::ssize(each.to_nics)) nearest = std::min(nearest, each.to_nics[index].kind);
    }
  }
  // A switch that holds one GPU shows only in the path to its NIC.
  if (nearest <= PathKind::pxb && spec.pcie.gpus_per_switch == 0 &&
      !spec.is_assumed(SpecKey::pcie_gpus_per_switch))
    spec.pcie.gpus_per_switch = 1;
  if (nearest != PathKind::unknown)
    discover(spec, SpecKey::network_gpudirect, network.gpudirect, expects_gpudirect(node, spec.gpu, nearest));
}

// The largest clique stands for all, so that a host which has dropped out of its own does not set the mark.
void discover_nvlink_across_hosts(const ClusterTopology& found, NodeSpec& spec) {
  std::map<std::string_view, int> hosts_of;
  int most = 0;
  for (const Node& node : found.nodes) {
    if (!node.nvlink_clique.empty()) most = std::max(most, hosts_of[node.nvlink_clique] += node.count);
  }
  if (most < 2) return;
  discover(spec, SpecKey::nvlink_kind, spec.nvlink.kind, NvlinkKind::nvswitch);
  discover(spec, SpecKey::nvlink_domain, spec.nvlink.domain, most * spec.gpus_per_node);
}

NodeSpec spec_shown_by(const Node& node, const GpuSpec& gpu) {
  NodeSpec spec{.gpu = gpu};
  discover(spec, SpecKey::gpus_per_node, spec.gpus_per_node, static_cast<int>(node.gpus.size()));
  // The slot's best, not its present state: a link that trained down is a fault to find, not the design.
  // A GPU on Grace has one lane, which only manages it.
  const PcieLink slot = gpu.grace ? PcieLink{} : node.gpus.front().pcie;
  if (slot.max_generation > 0)
    discover(spec, SpecKey::pcie_generation, spec.pcie.generation, slot.max_generation);
  if (slot.max_width > 0) discover(spec, SpecKey::pcie_lanes, spec.pcie.lanes, slot.max_width);
  if (node.cpu_vendor != CpuVendor::unknown)
    discover(spec, SpecKey::pcie_cpu, spec.pcie.cpu, node.cpu_vendor);
  if (node.gpus.size() > 1 && has_paths(node)) {
    discover_nvlink(node, spec);
    discover_pcie_tree(node, spec);
  }
  discover_network(node, spec);
  return spec;
}

}  // namespace

std::optional<GpuSpec> gpu_of(const ClusterTopology& topology) {
  if (topology.nodes.empty() || topology.nodes.front().gpus.empty()) return std::nullopt;
  return gpu_from_driver_name(topology.nodes.front().gpus.front().name);
}

std::vector<int> spec_numbers_of(const Node& node) {
  const auto numa = numa_sharers(node);
  const auto domains = domain_sharers(node);
  const auto switches = switch_sharers(node);
  GpuSet order = all_gpus(node);
  std::ranges::stable_sort(order, {}, [&](int gpu) {
    const int leader = domains[gpu];
    return std::tuple(numa[leader], switches[leader], leader, switches[gpu]);
  });
  std::vector<int> numbers(order.size());
  for (int number = 0; number < std::ssize(order); ++number) numbers[order[number]] = number;
  return numbers;
}

std::optional<ClusterTopology> healthy_topology(const ClusterTopology& found,
                                                const std::optional<GpuSpec>& gpu) {
  const auto model = gpu ? gpu : gpu_of(found);
  if (!model || found.nodes.empty() || found.nodes.front().gpus.empty()) return std::nullopt;
  struct Kind {
    NodeSpec spec;
    int nodes = 0;
  };
  std::map<std::tuple<int, Nvlink, Pcie, std::optional<Network>>, Kind> kinds;
  for (const Node& node : found.nodes) {
    if (node.gpus.empty() || has_paths(node) != has_paths(found)) continue;
    const NodeSpec spec = spec_shown_by(node, *model);
    kinds.try_emplace({spec.gpus_per_node, spec.nvlink, spec.pcie, spec.network}, Kind{spec})
        .first->second.nodes += node.count;
  }
  // A host that has lost a GPU, a link or a NIC must not set the yardstick for the others.
  const auto merit = [](const auto& kind) {
    const auto& [spec, nodes] = kind.second;
    const Network network = spec.network.value_or(Network{});
    return std::tuple(spec.gpus_per_node, nodes, spec.nvlink.domain, spec.nvlink.links,
                      network.nics_per_node * network.gbps, spec.pcie.generation, spec.pcie.lanes);
  };
  NodeSpec spec = std::ranges::max_element(kinds, {}, merit)->second.spec;
  discover_nvlink_across_hosts(found, spec);
  return build_topology(std::move(spec), found.node_count());
}

}  // namespace busgauge::cluster
