#pragma once

// The cluster as a hierarchy: network switches, nodes, sockets, PCIe switches, and GPUs and NICs. Each part
// names the parts above it. NVLink domains divide the GPUs a second time, and may span nodes. An empty
// optional or string means unknown, never healthy.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "core/node_spec.hpp"
#include "core/units.hpp"

namespace busgauge {

// Near to far, as `nvidia-smi topo -m` names them.
enum class PathKind { self, nvlink, pix, pxb, phb, node, sys, unknown };
constexpr auto names_of(PathKind) {
  return name_list("X", "NV", "PIX", "PXB", "PHB", "NODE", "SYS", "unknown");
}

struct Path {
  PathKind kind = PathKind::unknown;
  int nvlinks = 0;

  auto operator<=>(const Path&) const = default;
};

struct PcieLink {
  std::optional<int> generation;  // under load
  std::optional<int> width;
  std::optional<int> max_generation;
  std::optional<int> max_width;
  std::optional<Bandwidth> copy_rate;  // the fastest that was measured from the host to a GPU

  bool operator==(const PcieLink&) const = default;
};

struct Gpu {
  std::string name;  // as the driver gives it
  std::string uuid;
  std::string bus_id;
  std::optional<int> numa_node;
  std::optional<Bytes> memory;
  PcieLink pcie;
  std::optional<int> nvlinks;      // that are up
  std::optional<bool> nvswitch;    // they lead to switches, not straight to other GPUs
  std::vector<Path> to_gpus;       // by index in Node::gpus
  std::vector<Path> to_nics;       // by index in Node::nics
  std::optional<int> pcie_switch;  // GPUs under one switch have one number, even where NVLink hides the path
  std::optional<int> number;       // on its host, where a file lists only some GPUs; else its index
  std::string nvlink_clique;  // the driver's cluster UUID and clique id, with a dot between; may be empty

  bool operator==(const Gpu&) const = default;
};

struct Gid {
  int index = 0;
  std::string address;
  std::string type;  // "RoCE v2"

  bool operator==(const Gid&) const = default;
};

// One RDMA port, or a plain network interface.
struct Nic {
  std::string name;  // "mlx5_0"; "mlx4_0:2" for a device's second port; "eth0"
  std::string interface;
  std::string bus_id;
  std::optional<int> numa_node;
  PcieLink pcie;
  LinkLayer link_layer = LinkLayer::unknown;
  std::optional<bool> active;
  std::optional<Bandwidth> rate;
  std::optional<int> mtu;  // of the interface
  std::vector<Gid> gids;
  bool excluded = false;  // by NCCL_IB_HCA

  bool operator==(const Nic&) const = default;
};

struct Node {
  std::string host;
  CpuVendor cpu_vendor = CpuVendor::unknown;
  std::vector<Gpu> gpus;
  std::vector<Nic> nics;
  bool devices_known = true;  // false: the source does not tell GPUs and NICs from other devices
  bool nvlinks_known = true;  // false: the paths are those over PCIe, and there may be NVLinks too
  std::optional<bool> virtual_machine;
  std::string topology_file;  // NCCL's XML that gave the PCIe paths, in place of sysfs

  std::vector<std::string> switches;  // the network switches above it, from the top of the fabric down
  std::string
      nvlink_clique;  // NVLink joins the GPUs of all nodes that have the same; empty: it ends at this node
  int count = 1;      // identical nodes that this one stands for

  bool operator==(const Node&) const = default;
};

struct ClusterTopology {
  std::vector<Node> nodes;
  std::string given_in;  // the file that replaced discovery; empty when discovered

  // A topology that can be modelled has these too. Its nodes are then healthy ones, built to the spec.
  std::string name;
  std::optional<NodeSpec> spec;
  std::vector<Statement> assumptions;  // what the description left out, or gave in a doubtful way

  int node_count() const;
  int gpu_count() const;  // by the spec
};

// Where one rank of a run sits.
struct Rank {
  std::string host;
  int node = 0;   // hosts are numbered in order of their first rank
  int local = 0;  // its GPU's index on that host; its position there on a host backend

  bool operator==(const Rank&) const = default;
};

using GpuSet = std::vector<int>;  // indices into Node::gpus, ascending

// Unknown for an index that the node does not have.
Path path_between(const Node& node, int gpu, int other);

// Splits `gpus` into the sets that paths no longer than `farthest` connect, ordered by their first GPU.
std::vector<GpuSet> connected_sets(const Node& node, const GpuSet& gpus, PathKind farthest);

// Splits `gpus` into the sets that have one key, in the same order.
std::vector<GpuSet> sets_by(const GpuSet& gpus, const std::function<int(int gpu)>& key_of);

// Splits `gpus` by NUMA node, or by their paths where that is unknown.
std::vector<GpuSet> socket_sets(const Node& node, const GpuSet& gpus);

GpuSet all_gpus(const Node& node);

// Whether the source says how the node's devices are connected. A log only names its GPUs.
bool has_paths(const Node& node);
// The same for the first node.
bool has_paths(const ClusterTopology& topology);

// The sets of two or more GPUs that NVLinks connect; not always full meshes.
std::vector<GpuSet> nvlink_domains(const Node& node);

// Indices of the NICs that NCCL would route the GPU through: of those that are up and not excluded, the
// fastest among those with the shortest known path.
std::vector<int> nearest_nics(const Node& node, int gpu);

// Whether a hypervisor shows the devices side by side, so that their paths say nothing of the real PCIe tree.
bool hides_pcie_tree(const Node& node);

// Whether NCCL should use GPUDirect between a GPU of this model and a NIC at that distance.
bool expects_gpudirect(const Node& node, const GpuSpec& model, PathKind to_nic);

// The distinct NUMA nodes that hold GPUs; empty if any GPU's is unknown.
std::vector<int> gpu_numa_nodes(const Node& node);

bool is_rdma(LinkLayer layer);

std::string format_pcie(std::optional<int> generation, std::optional<int> width);  // "Gen5 x16", "unknown"
std::string format_path(Path path);                                                // "NV12", "PIX"
std::optional<Path> parse_path(std::string_view text);

// "0000:1b:00.0", from NVML's "00000000:1B:00.0" too.
std::string canonical_bus_id(std::string_view bus_id);

// For Node::cpu_vendor, from /proc/cpuinfo or the attributes of a CPU in NCCL's XML.
CpuVendor cpu_vendor_in(std::string_view text);

// From sysfs' and NCCL's "16.0 GT/s PCIe".
std::optional<int> pcie_generation(std::string_view link_speed);

// Of a GPU on NVSwitches, which Fabric Manager must set up.
enum class FabricState { ready, not_started, in_progress, failed, degraded };
constexpr auto names_of(FabricState) {
  return name_list("ready", "not started", "in progress", "failed", "degraded");
}

enum class ThrottleReason { power_cap, thermal, power_brake, hardware };
constexpr auto names_of(ThrottleReason) {
  return name_list("power cap", "thermal", "power brake", "hardware");
}

// What the driver says of one GPU at one moment. An empty optional means unknown, never healthy.
struct GpuStatus {
  std::string bus_id;
  PcieLink pcie;  // an idle GPU drops to generation 1
  std::optional<std::uint64_t> pcie_replays;
  std::optional<std::uint64_t> nvlink_errors;
  std::optional<std::uint64_t> nvlink_recoveries;
  std::optional<std::vector<int>> compute_processes;  // process ids; may miss other containers'
  std::optional<std::vector<ThrottleReason>> throttle_reasons;
  std::optional<bool> mig;
  std::optional<FabricState> fabric;
};

// One address of a network interface.
struct NetInterface {
  std::string name;
  std::string address;  // numeric, IPv4 or IPv6; a link-local one ends in its interface's index: "fe80::1%4"
  std::string subnet;   // "10.0.0.0/24"
  bool running = true;  // up, with a carrier
  bool loopback = false;
  std::optional<int> mtu;
  std::optional<Bandwidth> rate;  // left out for virtual devices, which make theirs up

  bool ipv6() const { return address.find(':') != std::string::npos; }
  bool link_local() const { return address.starts_with("fe80:"); }
};
BUSGAUGE_JSON(NetInterface, name, address, subnet, running, loopback, mtu, rate)

// From where devices sit in the PCIe tree, and where their NVLinks lead, to the paths between them.
struct PciPlace {
  std::optional<int> numa_node;
  std::string root;                   // its root complex; empty if unknown
  std::vector<std::string> switches;  // those above it, from the root down
};

// Sets the devices' NUMA nodes and switches, and every path that is not an NVLink. A place for each device.
void wire_over_pcie(Node& node, std::span<const PciPlace> gpus, std::span<const PciPlace> nics);

// Where one of a GPU's working NVLinks leads.
struct NvlinkEnd {
  bool nvswitch = false;
  std::string bus_id;  // of the other GPU
};

// Sets the GPUs' link counts and their paths over NVLink. A list for each GPU; none where they are unknown.
void wire_over_nvlink(std::vector<Gpu>& gpus, std::span<const std::optional<std::vector<NvlinkEnd>>> links);

}  // namespace busgauge
