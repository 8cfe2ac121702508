#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/measurements.hpp"
#include "core/units.hpp"

namespace busgauge::measure {

// One line on standard error: redrawn on a terminal, repeated now and then in a log.
class ProgressLine {
 public:
  explicit ProgressLine(bool shown);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // `left` is empty while nothing that was measured supports an estimate.
  void update(std::string_view activity, std::optional<Seconds> left);

 private:
  bool shown_;
  bool terminal_;
  std::chrono::steady_clock::time_point printed_{};
};

// What the groups of a round are, for someone who does not know the scopes: "2 pairs of hosts".
std::string describe_round(std::span<const Group> groups);

}  // namespace busgauge::measure
