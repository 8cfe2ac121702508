#include <algorithm>

#include "model/collective/link_rates.hpp"

namespace busgauge::model {
namespace {

constexpr Latencies network_hops{{5.0, 8.5, 14.0}};
constexpr double nic_pcie_payload = 0.8;  // a Gen5 x16 slot just fills a 400 Gb/s NIC
constexpr double roce_payload = 0.985;    // over InfiniBand's: Ethernet, IP and UDP add 60 bytes to 4,096
constexpr int most_rings = 32;
constexpr int peers_per_channel = 8;  // NCCL gives each peer two channels while they last, and then one

// These have too few published curves to fit, so each is set from single machines or products.
constexpr double integrated_nic_payload = 0.72;  // of its PCIe link: 22 to 24 GB/s on three sets of DGX Spark
constexpr double tcp_payload = 0.93;             // 1.16 GB/s on 10 Gb/s
constexpr double tcpx_payload = 0.75;            // Google's example for A3 High
constexpr double tcp_gbs_per_nic = 4.7;          // 4.5 to 5.1 GB/s on AWS p3dn
constexpr double tcp_hop_us = 90;
constexpr double tcp_spread = 2.5;  // of that ceiling, which depends on the CPU

Bandwidth nic_rate(const Network& network, const CostConstants& constants) {
  const Bandwidth line = Bandwidth::from_gbps(network.gbps);
  switch (network.fabric) {
    case LinkLayer::ethernet:
      return std::min(line * tcp_payload, Bandwidth::from_gbs(tcp_gbs_per_nic));
    case LinkLayer::tcpx:
      return line * tcpx_payload;
    case LinkLayer::slingshot:
    case LinkLayer::tcpxo:
      return line * constants.plugin_efficiency;
    case LinkLayer::roce:
      return line * constants.rdma_efficiency * roce_payload;
    case LinkLayer::infiniband:
    case LinkLayer::efa:
    case LinkLayer::unknown:
      break;
  }
  return line * constants.rdma_efficiency;
}

// Between one GPU and its NICs.
Bandwidth feed_rate(const LinkInputs& in, const Network& network) {
  if (in.spec.gpu.integrated) return in.slot_rate() * integrated_nic_payload;
  if (has_direct_nics(in.spec, network)) return in.slot_rate() * nic_pcie_payload;
  if (network.gpudirect) return in.slot_rate() * in.constants.root_complex_share;
  return in.staged_rate() * in.constants.staging_share;
}

Latencies network_hop(const Network& network, const CostConstants& constants) {
  Latencies hop = network_hops * constants.network_delay;
  const LinkLayer fabric = network.fabric;
  for (double& us : hop.us) {
    if (fabric == LinkLayer::efa || fabric == LinkLayer::tcpxo) us += constants.software_hop_us;
    if (fabric == LinkLayer::ethernet || fabric == LinkLayer::tcpx) us += tcp_hop_us;
  }
  // LL's buffers are in host memory anyway.
  if (!network.gpudirect) hop.us.back() += constants.software_hop_us;
  return hop;
}

double network_spread(const LinkInputs& in, const Network& network) {
  const CostConstants& constants = in.constants;
  if (network.fabric == LinkLayer::ethernet)
    return std::max(constants.rdma_spread, tcp_spread * nic_rate(network, constants).gbs() / tcp_gbs_per_nic);
  if (has_direct_nics(in.spec, network) || in.spec.gpu.integrated) return constants.rdma_spread;
  return network.gpudirect ? constants.p2p_spread : constants.host_memory_spread;
}

// Ranks are taken to follow the leaves, so that a ring leaves each once. Groups whose hosts interleave share
// the uplinks. Flows that hash onto one uplink can collide, which only the range allows for.
void limit_by_uplinks(const LinkInputs& in, const Network& network, Bandwidth host_rate, Link& link) {
  if (network.oversubscription <= 1 || network.nodes_per_leaf == 0) return;
  const int hosts = divide_up(network.nodes_per_leaf, in.shape.node_stride);
  if (in.shape.nodes <= hosts) return;
  const Bandwidth uplinks = host_rate * hosts / network.oversubscription;
  link.rate = std::min(link.rate, uplinks);
  link.pair_rate = std::min(link.pair_rate, uplinks);
  link.cuts[1] = {hosts * in.layout.gpus, uplinks};
  link.shortfall = std::min(network.oversubscription, 2.0);
}

}  // namespace

bool has_direct_nics(const NodeSpec& spec, const Network& network) {
  return network.gpudirect && (spec.pcie.gpus_per_switch > 0 || spec.gpu.grace);
}

Link network_link_of(const LinkInputs& inputs, const Network& network, int hosts_per_node) {
  const CostConstants& constants = inputs.constants;
  const int gpus = inputs.layout.gpus;
  const int groups = inputs.shape.groups_per_node;
  const Bandwidth nic = nic_rate(network, constants);
  const Bandwidth feed = feed_rate(inputs, network);

  // A GPU uses its nearest NICs, and every ring leaves a host through one GPU and one NIC.
  const int own_nics = divide_up(network.nics_per_node, inputs.spec.gpus_per_node);
  const double nics = std::min<double>(own_nics * gpus, 1.0 * network.nics_per_node / groups);
  const double feeds = std::min<double>(gpus, std::max(nics, 1.0 / groups));
  const Bandwidth host_rate = std::min(nic * nics, feed * feeds);
  // Every ring crosses the last rack too, which may have fewer hosts.
  const int hosts = (inputs.shape.nodes - 1) % hosts_per_node + 1;
  const double rings = std::clamp<double>(nics * hosts, 1, most_rings);
  const Bandwidth channel = Bandwidth::from_gbs(constants.channel_gbs);
  const int peer_channels = inputs.shape.ranks() > peers_per_channel * rings ? 1 : 2;
  const int channels_per_ring = inputs.spec.gpu.architecture >= Architecture::hopper ? 2 : 1;

  const bool tcp = network.fabric == LinkLayer::ethernet;
  Link link{
      .kind = tcp ? LinkKind::tcp : (network.gpudirect ? LinkKind::rdma : LinkKind::staged_rdma),
      .rate = host_rate * hosts,
      .pair_rate = std::min({host_rate, nic * own_nics, feed, channel * peer_channels * own_nics}),
      .datasheet = std::min(Bandwidth::from_gbps(network.gbps) * nics, inputs.slot_rate() * feeds) * hosts,
      .cuts = {Cut{gpus * hosts, host_rate * hosts}},
      .tree_rate = channel * rings * channels_per_ring / 2,
      .shared_by = std::min(divide_up(groups * gpus, network.nics_per_node), groups),
      .ll_share = constants.network_ll_share,
      .hop = network_hop(network, constants),
      .fill = (network_hops * constants.network_delay)[Protocol::simple],
      .spread = network_spread(inputs, network)};
  limit_by_uplinks(inputs, network, host_rate, link);
  return link;
}

}  // namespace busgauge::model
