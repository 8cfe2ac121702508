#include "formats/read_points.hpp"

#include <algorithm>

namespace busgauge::formats {

std::string without_separators(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return letters;
}

std::optional<Collective> find_collective(std::string_view name) {
  if (const auto index = find_name(name, enum_names<Collective>)) return static_cast<Collective>(*index);
  std::string letters = without_separators(name);
  if (letters.ends_with("perf")) letters.resize(letters.size() - std::string_view("perf").size());
  for (const Collective collective : all_values<Collective>()) {
    if (letters == without_separators(name_of(collective))) return collective;
  }
  return std::nullopt;
}

std::optional<DataType> find_data_type(std::string_view name) {
  static constexpr auto other_names = name_list("char", "int", "float16", "float32", "float64");
  static constexpr std::array other_types{DataType::int8, DataType::int32, DataType::fp16, DataType::fp32,
                                          DataType::fp64};
  if (const auto index = find_name(name, nccl_tests_type_names)) return static_cast<DataType>(*index);
  if (const auto index = find_name(name, enum_names<DataType>)) return static_cast<DataType>(*index);
  if (const auto index = find_name(name, other_names)) return other_types[*index];
  return std::nullopt;
}

Collective parse_collective(std::string_view name) {
  const auto known = find_collective(name);
  return known ? *known : parse_name<Collective>(name, "collective");
}

std::vector<Collective> parse_collectives(std::string_view list) {
  std::vector<Collective> collectives = parse_names(list, parse_collective);
  const std::vector<std::string_view> items = split(list, ',');
  std::erase_if(collectives, [&](Collective collective) {
    return !is_modelled(collective) &&
           std::ranges::count(items, std::optional(collective), find_collective) == 0;
  });
  return collectives;
}

DataType parse_data_type(std::string_view name) {
  const auto known = find_data_type(name);
  return known ? *known : parse_name<DataType>(name, "data type");
}

void order_points(std::vector<Point>& points) {
  if (!std::ranges::is_sorted(points, {}, &Point::identity))
    std::ranges::stable_sort(points, {}, &Point::identity);
  const auto same = [](const Point& one, const Point& other) { return one.identity() == other.identity(); };
  points.erase(points.begin(), std::unique(points.rbegin(), points.rend(), same).base());
}

void SampledPoints::add(const Point& row) {
  // The hint is right for a sweep.
  const std::size_t place = places_.try_emplace(places_.end(), row.identity(), points_.size())->second;
  if (place == points_.size()) return points_.push_back(row);
  Point& point = points_[place];
  std::vector<Seconds>& samples = samples_[place];
  if (samples.empty()) samples.push_back(point.time.median);
  samples.push_back(row.time.median);
  if (row.check != DataCheck::passed && point.check != DataCheck::failed) point.check = row.check;
  ++repeats_;
}

void SampledPoints::summarize_samples() {
  for (const auto& [place, samples] : samples_) points_[place].time = summarize(samples);
}

}  // namespace busgauge::formats
