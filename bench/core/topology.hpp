#pragma once

// How GPUs and NICs are wired inside each node. An empty optional or string means unknown, never healthy.

#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"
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

  bool operator==(const Path&) const = default;
};

struct PcieLink {
  std::optional<int> generation;  // under load
  std::optional<int> width;
  std::optional<int> max_generation;
  std::optional<int> max_width;
};

struct Gpu {
  std::string name;  // as the driver gives it
  std::string uuid;
  std::string bus_id;
  std::optional<int> numa_node;
  std::optional<Bytes> memory;
  PcieLink pcie;
  std::vector<Path> to_gpus;  // by index in Node::gpus
  std::vector<Path> to_nics;  // by index in Node::nics
};

enum class LinkLayer { roce, infiniband, efa, ethernet, unknown };
constexpr auto names_of(LinkLayer) { return name_list("roce", "infiniband", "efa", "ethernet", "unknown"); }

struct Gid {
  int index = 0;
  std::string address;
  std::string type;  // "RoCE v2"
};

// One RDMA port, or a plain network interface.
struct Nic {
  std::string name;
  std::string interface;
  std::string bus_id;
  std::optional<int> numa_node;
  PcieLink pcie;
  LinkLayer link_layer = LinkLayer::unknown;
  std::optional<bool> active;
  std::optional<Bandwidth> rate;
  std::optional<int> mtu;
  std::vector<Gid> gids;
};

struct Node {
  std::string host;
  std::string cpu_vendor;  // "amd", "intel", "arm"
  std::vector<Gpu> gpus;
  std::vector<Nic> nics;
};

struct Topology {
  std::vector<Node> nodes;
  std::string given_in;  // the file that replaced discovery; empty when discovered
};

// Where one rank of a run sits.
struct Rank {
  std::string host;
  int node = 0;   // hosts are numbered in order of their first rank
  int local = 0;  // its GPU's index on that host; its position there on a host backend
};

}  // namespace busgauge
