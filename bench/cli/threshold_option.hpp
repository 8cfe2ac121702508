#pragma once

// The option that `compare` and `history` share.

#include "analysis/regression/judge.hpp"
#include "cli/command.hpp"

namespace busgauge {

inline Option threshold_option() {
  return {"--threshold", "PERCENT",
          fmt::format("The smallest change in time that counts (default {:g})", 100 * default_threshold)};
}

// As a fraction.
inline double read_threshold(const Arguments& arguments) {
  constexpr double largest_percent = 1000;
  std::optional<std::string> text = arguments.one("--threshold");
  if (!text) return default_threshold;
  if (text->ends_with('%')) text->pop_back();
  const double percent = parse_positive(*text, "--threshold");
  if (percent > largest_percent) throw InputError("--threshold: {} is above {}%", *text, largest_percent);
  return percent / 100;
}

}  // namespace busgauge
