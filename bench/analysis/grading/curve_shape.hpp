#pragma once

// What a curve's own points say about its end, without a model.

#include <optional>
#include <span>

#include "core/measurements.hpp"

namespace busgauge::analysis {

// Bytes of the message per second, which is bus bandwidth but for a constant of the curve.
inline Bandwidth algorithm_bandwidth(const Point& point) {
  return {static_cast<double>(point.bytes), point.time.median};
}

// The share of bandwidth that each doubling of the size added, over the last `doublings` or as many more as
// the steps between sizes make it. Empty for a curve that does not reach so far back.
std::optional<double> gain_per_doubling(const Curve& curve, int doublings = 1);

// Whether the last doubling of the size gained so much that larger sizes are likely to be faster.
inline bool is_still_rising(const Curve& curve) { return gain_per_doubling(curve).value_or(0) > 0.1; }

// A curve that rose and then stayed far below its peak at every larger size.
struct Collapse {
  const Point* peak = nullptr;
  const Point* first_slow = nullptr;
};
std::optional<Collapse> collapse_of(const Curve& curve);

// NCCL's changes of protocol cost healthy machines up to a third of their bandwidth.
inline constexpr double cliff_depth = 1.7;

}  // namespace busgauge::analysis
