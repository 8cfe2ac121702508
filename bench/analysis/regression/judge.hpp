#pragma once

// The statistical test behind `compare`, on plain numbers. docs/track-regressions.md gives the method.

#include <cmath>
#include <span>
#include <vector>

#include "core/names.hpp"
#include "core/statistics.hpp"

namespace busgauge {

// In order of precedence: a run takes the greatest of its bands'.
enum class Judgement { same, improved, unclear, regressed };
constexpr auto names_of(Judgement) { return name_list("same", "improved", "unclear", "regressed"); }

// The least slowdown that a single baseline can show, whatever the scatter.
inline constexpr double single_baseline_allowance = 0.10;

// The smallest change in time that counts, unless the user gives another.
inline constexpr double default_threshold = 0.04;

// One band of one group. All figures are logarithms of times.
struct Trial {
  std::vector<double> baselines;
  double run = 0;
  double scatter = 0;
  std::size_t family = 0;  // trials of one family are expected to be about equally noisy; counted from 0
};

struct Effect {
  double change = 0;          // the run's level less the baselines' mean
  Interval<double> interval;  // holds for all the trials at once
  double likely_most = 0;     // the upper 95% limit for this trial alone
  Judgement judgement = Judgement::same;

  // Above 1, the interval leaves out zero.
  double sureness() const { return std::abs(change) / (interval.high - change); }
};

// `threshold` is a fraction of the time. The chance of any false alarm is shared out among the trials.
std::vector<Effect> judge_trials(std::span<const Trial> trials, double threshold);

}  // namespace busgauge
