#include "model/collective/algorithms.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/collective/demands.hpp"

namespace busgauge::model {
namespace {

// Two limits of like size hold each other up, since the buffers between them are short: equal ones take 19%
// longer than either, and one of half the size adds 2%. This is the 4-norm.
double together(double first, double second) {
  if (first == 0 || second == 0) return first + second;
  return std::sqrt(std::sqrt(first * first * first * first + second * second * second * second));
}

// `doubt` is the power to which the spreads are raised: 0 for the likely time, and 1 for the slow end.
ModelledCurve::Terms terms_of(const Demand& demand, const CostConstants& constants, double doubt) {
  const bool across_nodes = demand.loads.back().link != nullptr;
  const double slack =
      std::pow(across_nodes ? constants.network_latency_spread : constants.latency_spread, doubt);
  ModelledCurve::Terms terms{.floor = demand.floor.count() * slack, .floor_per_byte = demand.floor_per_byte};
  double steps = 0;
  double on_the_wire = 0;
  for (const LinkLoad& load : demand.loads) {
    if (load.link == nullptr) continue;
    const Link& link = *load.link;
    const double spread = std::pow(link.spread, doubt) * (doubt > 0 ? link.shortfall : 1);
    steps += load.hops * link.hop[demand.protocol].count() * slack;
    terms.transfer = together(terms.transfer, load.transfer * spread);
    terms.fill = std::max(terms.fill, std::sqrt(link.fill.count() * slack * load.filling * spread));
    on_the_wire = std::max(on_the_wire, std::min(load.on_the_wire, load.transfer));
  }
  terms.transfer = std::max(terms.transfer, on_the_wire);
  if (demand.fills_as_a_tree) {
    terms.tree_fill = std::sqrt(constants.tree_fill * steps * terms.transfer);
    terms.most_tree_fill = constants.most_tree_fill * steps;
  }
  terms.latency = demand.start.count() * slack + steps;
  return terms;
}

}  // namespace

// Every allowed algorithm is kept, and the fastest is taken at each size. Copying the choice of NCCL's tuning
// table predicts the published curves no better, since they come from many versions and tuner plugins.
ModelledCurve::ModelledCurve(Collective collective, const Links& links, const CostConstants& constants) {
  if (links.ranks == 1) return;
  for (const Demand& demand : demands_of(collective, links, constants)) {
    const LinkLoad& busiest = *std::ranges::max_element(demand.loads, {}, &LinkLoad::transfer);
    algorithms_.push_back({.name = demand.algorithm,
                           .protocol = demand.protocol,
                           .limit = busiest.link->kind,
                           .low = terms_of(demand, constants, -constants.fast_end),
                           .likely = terms_of(demand, constants, 0),
                           .high = terms_of(demand, constants, 1)});
  }
}

Estimate ModelledCurve::operator()(Bytes bytes) const {
  if (algorithms_.empty()) return {.limited_by = "no link"};
  const auto size = static_cast<double>(bytes);
  const double root = std::sqrt(size);
  const auto time_of = [&](const Terms& terms) {
    const double floor = bytes > 0 ? std::min(terms.floor, terms.floor_per_byte * size) : 0;
    const double fill = std::max(terms.fill * root, std::min(terms.tree_fill * root, terms.most_tree_fill));
    return Seconds(together(terms.latency + fill + terms.transfer * size, floor));
  };
  constexpr Seconds never(std::numeric_limits<double>::infinity());
  Estimate best{.time = never, .low = never, .high = never};
  for (const Algorithm& algorithm : algorithms_) {
    best.low = std::min(best.low, time_of(algorithm.low));
    best.high = std::min(best.high, time_of(algorithm.high));
    if (const Seconds time = time_of(algorithm.likely); time < best.time) {
      best.time = time;
      best.limited_by = name_of(algorithm.limit);
      best.algorithm = algorithm.name;
      best.protocol = name_of(algorithm.protocol);
    }
  }
  return best;
}

LinkKind ModelledCurve::limit() const {
  if (algorithms_.empty()) return LinkKind::nvswitch;
  return std::ranges::min_element(algorithms_, {},
                                  [](const Algorithm& algorithm) { return algorithm.likely.transfer; })
      ->limit;
}

ModelledCurve modelled_curve(const NodeSpec& spec, Collective collective, const cluster::GroupShape& shape,
                             const Calibration& calibration) {
  return {collective, links_of(spec, shape, fitted_constants(), calibration), fitted_constants()};
}

}  // namespace busgauge::model
