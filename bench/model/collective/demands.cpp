#include "model/collective/demands.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace busgauge::model {
namespace {

// From NCCL's graph/tuning.cc and enqueue.cc.
constexpr double nvls_start = 25 / 6.6;  // over that of LL
constexpr double most_nvls_heads = 32;
constexpr double pat_efficiency = 0.75;
constexpr double pat_us_per_rank = 2.8;
constexpr double nvlink_p2p_channels = 32;  // which together could fill the links twice
constexpr double most_bytes_per_p2p_channel = 16 * mib;

constexpr double exchange_chunks = 4;  // the pipeline of a send fills with one of these

// `traffic` bytes cross the link for each byte of the message.
LinkLoad load_on(const Link& link, double traffic, Bandwidth rate, double hops) {
  return {.link = &link,
          .transfer = rate.time_for(traffic).count(),
          .on_the_wire = link.datasheet.time_for(traffic).count(),
          .hops = hops};
}

class Demands {
 public:
  Demands(const Links& links, const CostConstants& constants)
      : links_(links), constants_(constants), gpus_(links.layout.gpus), ranks_(links.ranks) {}

  Demand ring(Collective collective, Protocol protocol) const {
    const int passes = traits_of(collective).ring_passes;
    const double traffic = bus_factor(collective, links_.ranks);
    const double steps = passes * (ranks_ - 1);
    Demand demand = on_each_link("ring", protocol, [&](const Link& link, LinkLevel level) {
      const int hops = level == LinkLevel::network ? links_.nodes - 1 : links_.nodes * hops_in_a_node(level);
      LinkLoad load = load_on(link, traffic, rate_in(protocol, link), std::max(passes, 1) * hops);
      if (protocol == Protocol::simple) load.filling = load.transfer / std::max(steps, 1.0);
      if (level == LinkLevel::pcie && passes > 0)
        load.transfer += Bandwidth::from_gbs(constants_.drain_gbs).time_for(1 / ranks_).count();
      if (level == LinkLevel::nvlink && passes == 1) load.transfer *= 1 + constants_.own_chunk_cost / steps;
      if (level == LinkLevel::nvlink && links_.network && !links_.pcie) {
        // Each GPU sends one of the rings to its NIC instead.
        for (double* time : {&load.transfer, &load.on_the_wire}) *time *= 1 - 1 / gpus_;
      }
      return load;
    });
    if (links_.network && protocol != Protocol::ll)
      demand.floor = links_.network->hop[protocol] * constants_.ring_stall * steps;
    return demand;
  }

  // A chain inside each node and two binary trees between nodes; the data goes up and comes down. A link
  // between two parts carries it once each way, where a ring would carry it nearly twice. With more parts,
  // twice.
  Demand tree(Protocol protocol) const {
    Demand demand = on_each_link("tree", protocol, [&](const Link& link, LinkLevel level) {
      const Bandwidth rate = rate_in(protocol, link);
      if (level == LinkLevel::network) {
        LinkLoad load = between_nodes(link, rate);
        if (link.tree_rate) load.transfer = std::max(load.transfer, link.tree_rate->time_for(1).count());
        return load;
      }
      const int domains = links_.layout.domains;
      // A lone GPU's PCIe link also feeds the NIC.
      const bool once = level == LinkLevel::nvlink ? gpus_ / domains <= 2
                                                   : domains <= 2 && (links_.nvlink || !links_.network);
      const double twice = level == LinkLevel::nvlink ? 2 * (1 - 1 / gpus_) : 2;
      return load_on(link, once ? 1 : twice, rate * constants_.tree_efficiency, 2 * hops_in_a_node(level));
    });
    demand.fills_as_a_tree = protocol != Protocol::ll;
    return demand;
  }

  // Each GPU sends the message to the switch once, and its reduced share once more.
  Demand nvls(Bandwidth rate) const {
    Demand demand = on_each_link(
        links_.network ? "NVLS tree" : "NVLS", Protocol::simple, [&](const Link& link, LinkLevel level) {
          if (level == LinkLevel::network) return between_nodes(link, link.rate);
          LinkLoad load = load_on(link, 1 + 1 / gpus_, rate, 0);
          // Up to the switch and down, with a chunk for each GPU that reduces.
          load.filling = load.transfer / 2 * std::clamp(gpus_, 8.0, most_nvls_heads) / 8;
          if (links_.nodes > 2) load.transfer /= constants_.tree_efficiency;
          return load;
        });
    demand.start = links_.start[Protocol::ll] * nvls_start;
    demand.fills_as_a_tree = links_.network.has_value();
    return demand;
  }

  // Parallel aggregated trees: a logarithmic number of steps, for one GPU per node.
  Demand pat() const {
    Demand demand = on_each_link("PAT", Protocol::simple, [&](const Link& link, LinkLevel) {
      LinkLoad load = load_on(link, 1 - 1 / ranks_, link.rate * pat_efficiency, std::ceil(std::log2(ranks_)));
      load.filling = load.transfer;
      return load;
    });
    demand.start += from_us(pat_us_per_rank * ranks_);
    return demand;
  }

  // The narrowest cut sets the time: all ranks behind it send to all that are not.
  Demand all_to_all() const {
    return exchange([&](const Link& link, LinkLevel level) {
      const bool network = level == LinkLevel::network;
      const double reached =
          level == LinkLevel::nvlink ? std::ceil(gpus_ / links_.layout.domains) : (network ? ranks_ : gpus_);
      const double efficiency = network ? constants_.network_exchange_efficiency
                                        : (level == LinkLevel::nvlink ? constants_.exchange_efficiency : 1);
      LinkLoad load{.link = &link};
      for (const Cut& cut : link.cuts) {
        if (cut.ranks == 0) continue;
        // A GPU's own PCIe link also carries what leaves the node.
        const bool own = &cut == link.cuts.data();
        const double traffic =
            cut.ranks * ((own && level == LinkLevel::pcie ? ranks_ : reached) - cut.ranks) / ranks_;
        load.transfer = std::max(load.transfer, (cut.rate * efficiency).time_for(traffic).count());
        if (own) load.on_the_wire = link.datasheet.time_for(traffic).count();
      }
      load.hops = network ? constants_.peer_delay * (ranks_ - gpus_) : 0;
      return load;
    });
  }

  // Each rank sends to the next. Within an NVLink domain NCCL divides its channels among all peers, and adds
  // more only once each has a full share.
  Demand sendrecv() const {
    Demand demand = exchange([](const Link& link, LinkLevel) { return load_on(link, 1, link.pair_rate, 0); });
    if (links_.nvlink && !links_.network) {
      const Bandwidth channel = links_.nvlink->rate * 2 / nvlink_p2p_channels;
      demand.floor = channel.time_for(most_bytes_per_p2p_channel);
      demand.floor_per_byte =
          (channel * std::max(std::floor(nvlink_p2p_channels / ranks_), 1.0)).time_for(1).count();
    }
    return demand;
  }

 private:
  template <class LoadOf>
  Demand on_each_link(std::string_view algorithm, Protocol protocol, LoadOf load_of) const {
    Demand demand{.algorithm = algorithm, .protocol = protocol, .start = links_.start[protocol]};
    std::ranges::transform(links_.by_level(), demand.loads.begin(), [&](const Link* link) {
      return link != nullptr ? load_of(*link, level_of(link->kind)) : LinkLoad{};
    });
    return demand;
  }

  // All sends start at once, so only one step of the outermost link is waited for.
  template <class LoadOf>
  Demand exchange(LoadOf load_of) const {
    Demand demand = on_each_link("send and receive", Protocol::simple, load_of);
    auto& [nvlink, pcie, network] = demand.loads;
    demand.start = links_.start[Protocol::ll];
    if (links_.network || links_.pcie) (links_.network ? network : pcie).hops += 1;
    nvlink.filling = nvlink.transfer / exchange_chunks;
    pcie.filling = pcie.transfer;
    network.filling = network.transfer;
    return demand;
  }

  Bandwidth rate_in(Protocol protocol, const Link& link) const {
    if (protocol == Protocol::simple) return link.rate;
    return link.rate * (protocol == Protocol::ll ? link.ll_share : constants_.ll128_share);
  }

  int hops_in_a_node(LinkLevel level) const {
    const NodeLayout& layout = links_.layout;
    return level == LinkLevel::pcie ? layout.domains - 1 : layout.gpus - layout.domains;
  }

  LinkLoad between_nodes(const Link& link, Bandwidth rate) const {
    const double hops = 2 * std::floor(std::log2(links_.nodes));
    return links_.nodes == 2 ? load_on(link, 1, rate, hops)
                             : load_on(link, 2, rate * constants_.tree_efficiency, hops);
  }

  const Links& links_;
  const CostConstants& constants_;
  double gpus_;  // of a node
  double ranks_;
};

}  // namespace

std::vector<Demand> demands_of(Collective collective, const Links& links, const CostConstants& constants) {
  if (!is_modelled(collective))
    throw InputError("the model does not price {}; it can only be measured", collective);
  const Demands demands(links, constants);
  if (collective == Collective::all_to_all) return {demands.all_to_all()};
  if (collective == Collective::sendrecv) return {demands.sendrecv()};
  const bool all_reduce = collective == Collective::all_reduce;
  const bool has_parts = links.network ? links.ranks > 2 : links.nvlink && links.pcie;
  std::vector<Demand> offered;
  for (const Protocol protocol : all_values<Protocol>()) {
    if (protocol == Protocol::ll128 && !links.ll128) continue;
    offered.push_back(demands.ring(collective, protocol));
    if (all_reduce && has_parts) offered.push_back(demands.tree(protocol));
  }
  if (all_reduce && links.nvls_rate) offered.push_back(demands.nvls(*links.nvls_rate));
  if (traits_of(collective).ring_passes == 1 && links.layout.gpus == 1 && links.ranks > 2)
    offered.push_back(demands.pat());
  return offered;
}

}  // namespace busgauge::model
