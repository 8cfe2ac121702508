#pragma once

#include <optional>

#include "core/measurements.hpp"

namespace busgauge::analysis {

// What the busiest link carried, where the point's algorithm (Tree, NVLS) makes bus bandwidth overstate that.
// Empty where bus bandwidth is the wire's rate already, or the algorithm is unknown.
std::optional<Bandwidth> wire_rate(const Run& run, const Point& point);

}  // namespace busgauge::analysis
