#pragma once

// Lasting changes in one sequence of levels.
// They are found by seeded binary segmentation and kept by a t-test.

#include <span>
#include <vector>

namespace busgauge::analysis {

struct Shift {
  std::size_t first = 0;  // the first value at the new level; of a drift, the first beyond the threshold
  double size = 0;        // of a drift, in all
  double margin = 0;      // half its 95% interval
  bool drift = false;
};

struct Segmentation {
  std::vector<Shift> shifts;
  std::vector<std::size_t> outliers;
  std::vector<double> fitted;  // the level that each value would have without noise
  double deviation = 0;        // of the noise
};

// `false_alarm_chance` is that of any shift in a sequence without one. Smaller shifts than `least_size` are
// not reported.
Segmentation find_shifts(std::span<const double> levels, double least_size, double false_alarm_chance);

}  // namespace busgauge::analysis
