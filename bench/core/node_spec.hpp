#pragma once

// What a healthy node has, as a quote gives it: how many of each part, and the link that joins it to the
// next. GPUs are numbered so that those which share a socket, a PCIe switch or an NVLink domain are
// consecutive.

#include <array>
#include <optional>
#include <string>

#include "core/names.hpp"
#include "core/units.hpp"

namespace busgauge {

BUSGAUGE_ENUM(Architecture, volta, turing, ampere, ada, hopper, blackwell)

// `bridge`: direct links, split among the peers of a domain. `nvswitch`: any pair gets all links.
enum class NvlinkKind { none, bridge, nvswitch };
constexpr auto names_of(NvlinkKind) { return name_list("none", "bridge", "switch"); }

// The most PCIe cards that bridges can join, whatever their model.
inline constexpr int most_bridged_cards = 4;

struct GpuSpec {
  std::string name;   // in the catalog: "h200-nvl"; empty if the GPU is unknown
  std::string title;  // "H200 NVL"
  Architecture architecture = Architecture::hopper;
  double memory_gb = 0;  // as the datasheet prints it
  Bytes memory = 0;      // what the driver offers
  Bandwidth memory_bandwidth;
  double bf16_tflops = 0;  // dense, accumulating in fp32
  int pcie_generation = 0;
  int pcie_lanes = 0;
  int nvlinks = 0;
  Bandwidth nvlink_rate;   // of one link
  int largest_bridge = 0;  // GPUs that direct links can join; 0: the card takes no bridge
  bool module = false;     // SXM: sold on a board with NVLink and PCIe switches
  int board_gpus = 8;      // modules on the usual board
  int rack_gpus = 0;       // that NVLink switches usually join across hosts; 0: it ends at the board
  bool grace = false;      // a superchip: NVLink C2C joins it to its own Grace CPU
  bool p2p = true;         // the stock driver allows peer access over PCIe
  bool gpudirect = true;
  bool integrated = false;  // shares the CPU's memory; its PCIe link is then the NIC's
};

struct Nvlink {
  NvlinkKind kind = NvlinkKind::none;
  int domain = 1;  // consecutive GPUs of one node that NVLink joins
  int links = 0;   // in use on each GPU
  int nodes = 1;   // consecutive nodes whose GPUs the switches join: 18 in an NVL72 rack

  // A system file's `nvlink.domain`.
  int whole_domain() const { return domain * nodes; }

  auto operator<=>(const Nvlink&) const = default;
};

BUSGAUGE_ENUM(CpuVendor, amd, intel, arm, unknown)

// `nccl_default`: P2P below a PCIe switch only. `on`: everywhere, as with NCCL_P2P_LEVEL=SYS.
enum class P2pMode { nccl_default, on, off };
constexpr auto names_of(P2pMode) { return name_list("default", "on", "off"); }

struct Pcie {
  int generation = 0;
  int lanes = 0;
  int sockets = 1;  // that hold GPUs; consecutive GPUs share one
  CpuVendor cpu = CpuVendor::unknown;
  int gpus_per_switch = 0;  // 0: each GPU has its own root port
  P2pMode p2p = P2pMode::nccl_default;
  double memory_gbs = 0;    // of one socket's host memory; 0: not stated
  int numa_per_socket = 0;  // AMD's NPS, Intel's SNC; 0: not stated

  int gpus_per_socket(int gpus_per_node) const { return divide_up(gpus_per_node, sockets); }
  auto operator<=>(const Pcie&) const = default;
};

// `tcpx` and `tcpxo` are Google's GPUDirect-TCPX and GPUDirect-TCPXO.
BUSGAUGE_ENUM(LinkLayer, roce, infiniband, efa, ethernet, slingshot, tcpx, tcpxo, unknown)

// In a system file, Ethernet without RDMA is "tcp".
inline constexpr auto fabric_names =
    name_list("roce", "infiniband", "efa", "tcp", "slingshot", "tcpx", "tcpxo");
constexpr std::string_view fabric_name(LinkLayer layer) {
  return fabric_names.at(static_cast<std::size_t>(layer));
}

struct Network {
  LinkLayer fabric = LinkLayer::roce;
  int nics_per_node = 1;
  double gbps = 0;  // of one NIC
  bool gpudirect = true;
  int nodes_per_leaf = 0;       // consecutive nodes under one leaf switch; 0: not stated
  double oversubscription = 1;  // a leaf's rate towards its nodes, over that of its uplinks

  auto operator<=>(const Network&) const = default;
};

// The values that a description may leave out, named as in a system file.
enum class SpecKey {
  gpus_per_node,
  nodes,
  nvlink_kind,
  nvlink_domain,
  nvlink_links,
  pcie_generation,
  pcie_lanes,
  pcie_sockets,
  pcie_cpu,
  pcie_gpus_per_switch,
  pcie_p2p,
  network_fabric,
  network_nics_per_node,
  network_gbps,
  network_gpudirect,
  network_nodes_per_leaf
};
constexpr auto names_of(SpecKey) {
  return name_list("gpus_per_node", "nodes", "nvlink.kind", "nvlink.domain", "nvlink.links",
                   "pcie.generation", "pcie.lanes", "pcie.sockets", "pcie.cpu", "pcie.gpus_per_switch",
                   "pcie.p2p", "network.fabric", "network.nics_per_node", "network.gbps", "network.gpudirect",
                   "network.nodes_per_leaf");
}

BUSGAUGE_ENUM(Source, assumed, discovered, given)

inline constexpr int most_gpus_per_node = 576;

struct NodeSpec {
  GpuSpec gpu;
  int gpus_per_node = 1;
  Nvlink nvlink;
  Pcie pcie;
  std::optional<Network> network;  // empty: unknown, and nothing across nodes can be modelled
  std::array<Source, enum_names<SpecKey>.size()> sources{};

  Source source_of(SpecKey key) const { return sources[static_cast<std::size_t>(key)]; }
  bool is_assumed(SpecKey key) const { return source_of(key) == Source::assumed; }

  // Sets one of the members above, if there is a value for it.
  template <class Member>
  void set(SpecKey key, Member& member, const std::type_identity_t<std::optional<Member>>& value,
           Source source) {
    if (!value) return;
    member = *value;
    sources[static_cast<std::size_t>(key)] = source;
  }
};

}  // namespace busgauge
