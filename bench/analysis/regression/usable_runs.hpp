#pragma once

// Which runs may set a standard, and in what order they came.

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "core/measurements.hpp"

namespace busgauge::analysis {

// By recorded time, else by file name, with night9 before night10. A run without a time keeps the place
// that its name gives it.
void sort_oldest_first(std::span<Run> runs);

inline bool is_sound(const Run& run) { return run.complete && !run.has_wrong_data(); }

// Those that are sound, and a warning for each of the others. `runs` is not empty. Throws
// InputError if none is left.
std::vector<const Run*> sound_runs(std::span<const Run> runs, std::vector<Finding>& findings);

// An accepted run sets the level anew. Takes out the items, oldest first, from before the last such run, and
// returns how many.
template <class Item, class RunOf>
std::size_t drop_before_acceptance(std::vector<Item>& items, RunOf run_of) {
  const auto last = std::find_if(items.rbegin(), items.rend(),
                                 [&](const Item& item) { return std::invoke(run_of, item)->accepted; });
  if (last == items.rend()) return 0;
  const std::size_t before = items.size();
  items.erase(items.begin(), std::ranges::find(items, std::invoke(run_of, *last), run_of));
  return before - items.size();
}

class ShapeMismatch : public InputError {
 public:
  explicit ShapeMismatch(Statement how)
      : InputError("cannot compare runs that measured different things"), difference(std::move(how)) {}

  Statement difference;
};

// Takes out, with a finding, the baselines that measured nothing that the run did, those from before the last
// accepted one, and those with another backend, number of ranks or hosts, or sweep of sizes. Throws
// ShapeMismatch if the oldest that remain have another shape: a run that lost a host must not pass against
// its like, however many they become.
void keep_same_shape(std::vector<const Run*>& baselines, const Run& run, std::vector<Finding>& findings);

}  // namespace busgauge::analysis
