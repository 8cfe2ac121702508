#pragma once

// The slow-part finder: compares each group with its twins, and names the fewest parts that explain the slow.

#include <vector>

#include "analysis/scopes.hpp"
#include "core/measurements.hpp"

namespace busgauge {

// Spot waves that would confirm or clear the present suspects. Append their groups and points to the run and
// call again, until nothing is returned; that takes a bounded number of calls.
std::vector<Wave> plan_retests(const Run& run);

// Faults for parts that retests confirmed; warnings for what is slow but unconfirmed or cannot be placed.
std::vector<Finding> find_slow_parts(const Run& run);

}  // namespace busgauge
