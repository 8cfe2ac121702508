#pragma once

// What a system costs, bought or rented.

#include <optional>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "model/cluster.hpp"

namespace busgauge::analysis {

// What the buyer has said beside the job.
struct Terms {
  std::optional<double> tokens;  // of one run
  std::optional<Seconds> deadline;
  std::optional<model::Price> budget;
  std::optional<model::Price> power_price;  // of a kWh
  std::optional<double> hours;              // of use, over the life of a system that is bought
};

// For the whole system, however many of its GPUs the job uses.
struct RunCosts {
  std::optional<double> rented;
  std::optional<double> bought;  // the run's share of the price, and its power
  std::optional<double> kwh;

  std::optional<double> lowest() const;
};

RunCosts run_costs(const model::ClusterModel& cluster, Seconds run, const Terms& terms);

// The hours of use from which `bought` costs less than renting the same work on `rented`, which is
// `rented_speedup` times as fast. Infinite if its power alone costs more than that rent.
double break_even_hours(const model::ClusterModel& bought, const model::ClusterModel& rented,
                        double rented_speedup, const Terms& terms);

// Gives all prices one currency, and says what it assumed or left out. Systems in several currencies lose
// their prices. Throws InputError if the terms cannot be compared with the systems' prices.
void settle_prices(std::vector<model::ClusterModel>& clusters, Terms& terms, std::vector<Finding>& findings);

// Of settled prices; empty if none was named.
std::string currency_of(const model::ClusterModel& cluster);

}  // namespace busgauge::analysis
