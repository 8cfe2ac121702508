// Which offer to take, and what could change that.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/ranking/purchase.hpp"

namespace busgauge::analysis {
namespace {

// All that a choice goes by, so that it can be made again with other figures.
struct Bid {
  const model::ClusterModel* cluster = nullptr;
  double speed = 0;  // 0: the job does not fit, or its time is unknown
  std::optional<Seconds> run;

  void set_speed(double tokens_per_s, const Terms& terms) {
    if (terms.tokens && tokens_per_s > 0)
      run = speed > 0 ? run.value() * (speed / tokens_per_s) : Seconds(*terms.tokens / tokens_per_s);
    speed = tokens_per_s;
  }
  bool is_late(const Terms& terms) const { return terms.deadline && run && *run > *terms.deadline; }
  bool will_do(const Terms& terms) const { return speed > 0 && !is_late(terms); }
  bool can_buy(const Terms& terms) const {
    return cluster->price && (!terms.budget || cluster->price->amount <= terms.budget->amount);
  }
  bool can_rent(const Terms& terms) const {
    return cluster->price_per_hour &&
           (!terms.budget || !run || run_costs(*cluster, *run, terms).rented <= terms.budget->amount);
  }
};

double break_even_of(const Bid& bought, const Bid& rented, const Terms& terms) {
  return break_even_hours(*bought.cluster, *rented.cluster, rented.speed / bought.speed, terms);
}

Choice choose_among(const std::vector<Bid>& bids, const Terms& terms) {
  // Of equals, the faster.
  const auto least = [&](auto allowed, auto measure) {
    std::optional<std::size_t> best;
    const auto key = [&](std::size_t i) { return std::pair(measure(bids[i]), -bids[i].speed); };
    for (std::size_t i = 0; i < bids.size(); ++i) {
      if (bids[i].will_do(terms) && allowed(bids[i]) && (!best || key(i) < key(*best))) best = i;
    }
    return best;
  };
  const auto no_measure = [](const Bid&) { return 0.0; };
  const auto unpriced = [](const Bid& bid) { return !bid.cluster->price && !bid.cluster->price_per_hour; };
  if (!terms.budget && least(unpriced, no_measure))
    return {least([](const Bid&) { return true; }, no_measure)};

  Choice choice{
      .to_buy = least([&](const Bid& bid) { return bid.can_buy(terms); },
                      [&](const Bid& bid) { return terms.deadline ? bid.cluster->price->amount : 0; }),
      .to_rent = least([&](const Bid& bid) { return bid.can_rent(terms); },
                       [](const Bid& bid) { return bid.cluster->price_per_hour->amount / bid.speed; })};
  bool rents = choice.to_rent.has_value();
  if (choice.to_buy && choice.to_rent) {
    const double hours = break_even_of(bids[*choice.to_buy], bids[*choice.to_rent], terms);
    rents = std::isinf(hours) || (terms.hours && *terms.hours < hours);
  }
  choice.pick = rents ? choice.to_rent : choice.to_buy;
  choice.merit = rents ? Merit::lowest_rent : (terms.deadline ? Merit::lowest_price : Merit::fastest);
  return choice;
}

struct OtherValue {
  Statement value;
  NodeSpec spec;
};

// For each value that the quote leaves out and that the job's traffic depends on, another that is often sold.
std::vector<OtherValue> other_values_of(const NodeSpec& spec, int gpus) {
  std::vector<OtherValue> others;
  const auto add = [&](bool possible, SpecKey key, const Value& shown, auto set) {
    if (!possible || !spec.is_assumed(key)) return;
    set(others.emplace_back(OtherValue{{Code::assumed_value, {{"key", key}, {"value", shown}}}, spec}).spec);
  };
  const Pcie& pcie = spec.pcie;
  const bool on_pcie = !spec.gpu.module && std::min(gpus, spec.gpus_per_node) > spec.nvlink.domain;
  const bool even = spec.gpus_per_node % 2 == 0;
  const int bridge = std::min(spec.gpu.largest_bridge, spec.gpus_per_node);
  add(on_pcie && spec.nvlink.kind == NvlinkKind::none && bridge > 1 && spec.gpus_per_node % bridge == 0,
      SpecKey::nvlink_kind, NvlinkKind::bridge, [&](NodeSpec& other) {
        other.nvlink = {NvlinkKind::bridge, bridge, spec.gpu.nvlinks};
      });
  add(!spec.gpu.module && spec.nvlink.domain > 2 && even, SpecKey::nvlink_domain, 2,
      [](NodeSpec& other) { other.nvlink.domain = 2; });
  add(on_pcie && even, SpecKey::pcie_sockets, 3 - std::min(pcie.sockets, 2),
      [&](NodeSpec& other) { other.pcie.sockets = 3 - std::min(pcie.sockets, 2); });
  add(on_pcie && even, SpecKey::pcie_gpus_per_switch, pcie.gpus_per_switch > 0 ? 0 : 2,
      [&](NodeSpec& other) { other.pcie.gpus_per_switch = pcie.gpus_per_switch > 0 ? 0 : 2; });
  add(on_pcie && pcie.cpu == CpuVendor::amd, SpecKey::pcie_cpu, CpuVendor::intel,
      [](NodeSpec& other) { other.pcie.cpu = CpuVendor::intel; });
  add(on_pcie && pcie.generation > 3, SpecKey::pcie_generation, pcie.generation - 1,
      [](NodeSpec& other) { --other.pcie.generation; });
  add(on_pcie && pcie.lanes == 16, SpecKey::pcie_lanes, 8, [](NodeSpec& other) { other.pcie.lanes = 8; });
  if (!spec.network || gpus <= spec.gpus_per_node) return others;
  const Network& network = *spec.network;
  add(true, SpecKey::network_gbps, network.gbps / 2, [](NodeSpec& other) { other.network->gbps /= 2; });
  const int nics = network.nics_per_node > 1 ? 1 : spec.gpus_per_node;
  add(nics != network.nics_per_node, SpecKey::network_nics_per_node, nics,
      [&](NodeSpec& other) { other.network->nics_per_node = nics; });
  add(true, SpecKey::network_fabric, fabric_name(LinkLayer::ethernet), [&](NodeSpec& other) {
    other.network->fabric = LinkLayer::ethernet;
    other.network->gpudirect = false;
  });
  return others;
}

class Recommender {
 public:
  Recommender(QuoteComparison& comparison, const Purchase& purchase, const Repricer& reprice)
      : comparison_(comparison), purchase_(purchase), terms_(purchase.terms), reprice_(reprice) {
    for (std::size_t offer = 0; offer < comparison.offers.size(); ++offer)
      bids_.push_back(
          {job_of(offer).cluster.get(), job_of(offer).speed(), job_of(offer).run_length(terms_.tokens)});
  }

  void run() {
    const Choice& choice = comparison_.choice = choose_among(bids_, terms_);
    for (std::size_t i = 0; i < bids_.size(); ++i) {
      const Bid& bid = bids_[i];
      Offer& offer = comparison_.offers[i];
      if (bid.speed == 0) continue;
      offer.late = bid.is_late(terms_);
      offer.over_budget = (bid.cluster->price || bid.cluster->price_per_hour) && !bid.can_buy(terms_) &&
                          !bid.can_rent(terms_);
      if (bid.cluster->price && choice.to_rent)
        offer.break_even_hours = break_even_of(bid, bids_[*choice.to_rent], terms_);
    }
    if (!choice.pick) return;
    const std::optional<Doubt> close_call = find_margin(*choice.pick);
    std::optional<Doubt>& doubt = comparison_.doubt;
    if (job_of(*choice.pick).prediction.filled > tight_fit_share)
      doubt = Doubt{Doubt::Kind::memory, pick_if(*choice.pick, 0), *choice.pick};
    if (close_call) doubt = close_call;
    if (!doubt) doubt = doubt_from_settings();
    if (!doubt && (bids_.size() > 1 || comparison_.margin)) doubt = doubt_from_assumptions();
  }

 private:
  const RankedJob& job_of(std::size_t offer) const {
    return purchase_.ranking[comparison_.offers[offer].rank];
  }

  std::optional<std::size_t> pick_if(std::size_t offer, double speed) const {
    std::vector<Bid> bids = bids_;
    bids[offer].set_speed(speed, terms_);
    return choose_among(bids, terms_).pick;
  }

  // Returns a doubt if the margin is within the prediction's uncertainty.
  std::optional<Doubt> find_margin(std::size_t pick) {
    constexpr double widest_margin = 100;
    constexpr double precision = 1.002;
    const auto pick_when_slower = [&](double factor) { return pick_if(pick, bids_[pick].speed / factor); };
    double holds = 1;
    double fails = widest_margin;
    if (pick_when_slower(fails) == pick) return std::nullopt;
    while (fails / holds > precision) {
      const double middle = std::sqrt(holds * fails);
      (pick_when_slower(middle) == pick ? holds : fails) = middle;
    }
    comparison_.margin = holds;
    const std::optional<std::size_t> instead = pick_when_slower(fails);
    Bid slowed = bids_[pick];
    slowed.set_speed(slowed.speed / fails, terms_);
    const model::StepTimes& times = job_of(pick).prediction.times.value();
    const bool overtaken = instead && !slowed.is_late(terms_);
    if (holds >= (overtaken ? unshared_uncertainty(job_of(pick), job_of(*instead)) : times.high / times.step))
      return std::nullopt;
    return Doubt{Doubt::Kind::close_call, instead, pick};
  }

  std::optional<Doubt> doubt_from_settings() const {
    std::vector<Bid> bids = bids_;
    std::vector<const WhatIf*> fixes(bids.size());
    for (std::size_t offer = 0; offer < bids.size(); ++offer) {
      const auto best = std::ranges::find(purchase_.bests, comparison_.offers[offer].rank, &SystemBest::rank);
      if (best == purchase_.bests.end() || best->what_ifs.empty() ||
          best->what_ifs.front().kind != ChangeKind::setting)
        continue;
      fixes[offer] = &best->what_ifs.front();
      bids[offer].set_speed(fixes[offer]->tokens_per_s, terms_);
    }
    const std::optional<std::size_t> pick = choose_among(bids, terms_).pick;
    if (!pick || pick == comparison_.choice.pick || fixes[*pick] == nullptr) return std::nullopt;
    return Doubt{Doubt::Kind::free_fix, pick, *pick, fixes[*pick]->change};
  }

  std::optional<Doubt> doubt_from_assumptions() const {
    for (std::size_t offer = 0; offer < bids_.size(); ++offer) {
      const model::ClusterModel& cluster = *bids_[offer].cluster;
      const model::Job& job = job_of(offer).prediction.job;
      if (bids_[offer].speed == 0 || !cluster.modelled || cluster.has_measurements) continue;
      for (const OtherValue& other : other_values_of(cluster.spec(), job.gpus)) {
        const model::ClusterModel changed = rebuilt_with(other.spec, cluster);
        const auto pick_with = [&](bool same_layout) {
          const std::optional<RankedJob> found = reprice_(changed, job, same_layout);
          return found ? pick_if(offer, found->speed()) : comparison_.choice.pick;
        };
        // The same layout is quick to try, but another may make up for the change.
        if (pick_with(true) == comparison_.choice.pick) continue;
        if (const auto pick = pick_with(false); pick != comparison_.choice.pick)
          return Doubt{Doubt::Kind::assumed_value, pick, offer, other.value};
      }
    }
    return std::nullopt;
  }

  QuoteComparison& comparison_;
  const Purchase& purchase_;
  const Terms& terms_;
  const Repricer& reprice_;
  std::vector<Bid> bids_;
};

}  // namespace

void recommend(QuoteComparison& comparison, const Purchase& purchase, const Repricer& reprice) {
  Recommender(comparison, purchase, reprice).run();
}

}  // namespace busgauge::analysis
