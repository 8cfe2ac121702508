#include "analysis/ranking/money.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <set>

#include "core/error.hpp"

namespace busgauge::analysis {
namespace {

constexpr double watts_per_kw = 1000;

double power_cost_per_hour(const model::ClusterModel& cluster, const Terms& terms) {
  return terms.power_price ? cluster.power_w.value_or(0) / watts_per_kw * terms.power_price->amount : 0;
}

using PricePair = std::initializer_list<std::optional<model::Price>*>;

void add_currencies(std::set<std::string>& currencies, PricePair prices) {
  for (const std::optional<model::Price>* price : prices) {
    if (*price && !(*price)->currency.empty()) currencies.insert((*price)->currency);
  }
}

// True if one of them had none.
bool give_currency(const std::string& currency, PricePair prices) {
  bool lacked = false;
  for (std::optional<model::Price>* price : prices) {
    if (!*price) continue;
    lacked = lacked || (*price)->currency != currency;
    (*price)->currency = currency;
  }
  return lacked;
}

void note_missing_figures(const std::vector<model::ClusterModel>& clusters, const Terms& terms,
                          std::vector<Finding>& findings) {
  const bool against_rent = std::ranges::any_of(
      clusters, [](const model::ClusterModel& cluster) { return cluster.price_per_hour.has_value(); });
  bool owning_counts = false;
  for (const model::ClusterModel& cluster : clusters) {
    const Subject system = Subject::of_system(cluster.name());
    if (terms.budget && !cluster.price && !cluster.price_per_hour)
      findings.push_back({Code::price_missing, Severity::warning, system});
    if (!cluster.price || !(against_rent || terms.hours || terms.power_price)) continue;
    owning_counts = true;
    if (terms.power_price && !cluster.power_w)
      findings.push_back({Code::power_left_out, Severity::note, system, {{"priced", true}}});
  }
  if (owning_counts && !terms.power_price)
    findings.push_back({Code::power_left_out, Severity::note, Subject::of_setting("--power-price")});
}

}  // namespace

std::optional<double> RunCosts::lowest() const {
  if (rented && bought) return std::min(*rented, *bought);
  return rented ? rented : bought;
}

RunCosts run_costs(const model::ClusterModel& cluster, Seconds run, const Terms& terms) {
  const double hours = run / std::chrono::hours(1);
  RunCosts costs;
  if (cluster.price_per_hour) costs.rented = hours * cluster.price_per_hour->amount;
  if (cluster.power_w) costs.kwh = hours * *cluster.power_w / watts_per_kw;
  if (cluster.price && terms.hours) {
    // A run that outlasts the hours of use still pays for the system only once.
    costs.bought = cluster.price->amount * std::min(1.0, hours / *terms.hours) +
                   hours * power_cost_per_hour(cluster, terms);
  }
  return costs;
}

double break_even_hours(const model::ClusterModel& bought, const model::ClusterModel& rented,
                        double rented_speedup, const Terms& terms) {
  const double saved =
      rented.price_per_hour.value().amount / rented_speedup - power_cost_per_hour(bought, terms);
  return saved > 0 ? bought.price.value().amount / saved : std::numeric_limits<double>::infinity();
}

void settle_prices(std::vector<model::ClusterModel>& clusters, Terms& terms, std::vector<Finding>& findings) {
  std::set<std::string> currencies;
  for (model::ClusterModel& cluster : clusters)
    add_currencies(currencies, {&cluster.price, &cluster.price_per_hour});
  add_currencies(currencies, {&terms.budget, &terms.power_price});
  if (currencies.size() > 1) {
    if (terms.budget || terms.power_price)
      throw InputError("the prices are in {}; convert them to one currency", fmt::join(currencies, " and "));
    for (model::ClusterModel& cluster : clusters) cluster.price = cluster.price_per_hour = std::nullopt;
    findings.push_back({Code::currencies_differ,
                        Severity::warning,
                        Subject::of_setting("price"),
                        {{"currencies", currencies}}});
    return;
  }
  const auto is_priced = [](const model::ClusterModel& cluster) {
    return cluster.price || cluster.price_per_hour;
  };
  if (terms.budget && std::ranges::none_of(clusters, is_priced))
    throw InputError("--budget needs prices: give price or price_per_hour in a system file");
  const std::string currency = currencies.empty() ? "" : *currencies.begin();
  const auto note_assumed = [&](Severity severity, const Subject& subject) {
    findings.push_back({Code::currency_assumed, severity, subject, {{"currency", currency}}});
  };
  if (give_currency(currency, {&terms.budget})) note_assumed(Severity::note, Subject::of_setting("--budget"));
  if (give_currency(currency, {&terms.power_price}))
    note_assumed(Severity::note, Subject::of_setting("--power-price"));
  for (model::ClusterModel& cluster : clusters) {
    if (give_currency(currency, {&cluster.price, &cluster.price_per_hour}))
      note_assumed(Severity::warning, Subject::of_system(cluster.name()));
  }
  note_missing_figures(clusters, terms, findings);
}

std::string currency_of(const model::ClusterModel& cluster) {
  return cluster.price.value_or(cluster.price_per_hour.value_or(model::Price{})).currency;
}

}  // namespace busgauge::analysis
