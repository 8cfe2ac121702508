#pragma once

// What all readers of measurements require of a point, and the order in which they deliver points.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/measurements.hpp"

namespace busgauge::formats {

inline constexpr int most_ranks_in_a_file = 1 << 20;

// The ranks of all groups together. A short file could otherwise ask for gigabytes of member lists.
inline constexpr std::size_t most_members_in_a_file = std::size_t{1} << 25;

// From a nanosecond to eleven days; false for NaN.
constexpr bool is_plausible_time(double microseconds) { return microseconds >= 1e-3 && microseconds <= 1e12; }

// In GB/s. A slow row prints 0.00.
constexpr bool is_plausible_bandwidth(double gbs) { return gbs >= 0 && gbs <= 1e12; }

// As much of a file's text as a finding quotes.
inline ForeignText excerpt(std::string_view text) { return {std::string(text.substr(0, 40))}; }

// In lower case, without '_', '-' and ' '.
std::string without_separators(std::string_view name);

// Also knows "AllReduce", "alltoall" and "all_reduce_perf".
std::optional<Collective> find_collective(std::string_view name);

// Also knows nccl-tests' names, old ones included.
std::optional<DataType> find_data_type(std::string_view name);

// The same, but these throw InputError with the nearest match.
Collective parse_collective(std::string_view name);
DataType parse_data_type(std::string_view name);

// A list with commas. "all" stands for those that the model prices, which run on any number of ranks.
std::vector<Collective> parse_collectives(std::string_view list);

// Orders by group, operation and size, and leaves the last point of each.
void order_points(std::vector<Point>& points);

// Rows of a file as points. Rows of one group, operation and size are that point's samples, and only their
// times are kept, so a table of millions of samples stays small.
class SampledPoints {
 public:
  // New points go to the end of `points`, in the order of their first rows.
  explicit SampledPoints(std::vector<Point>& points) : points_(points) {}

  void add(const Point& row);

  // The rows that were not the first of their point.
  std::size_t repeats() const { return repeats_; }

  // Until this is called, a point of several rows has the time of its first.
  void summarize_samples();

 private:
  std::vector<Point>& points_;
  std::map<std::tuple<std::size_t, Operation, Bytes>, std::size_t> places_;
  std::map<std::size_t, std::vector<Seconds>> samples_;  // by place, of points with several
  std::size_t repeats_ = 0;
};

}  // namespace busgauge::formats
