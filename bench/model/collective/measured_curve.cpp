#include "model/collective/measured_curve.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/lists.hpp"

namespace busgauge::model {
namespace {

// A size that was rounded down to whole chunks still stands for the size that was asked for.
constexpr double rounding_of_sizes = 1e-3;

auto distance_from_plain(const Operation& operation) {
  const bool sum = operation.reduction == Reduction::sum || operation.reduction == Reduction::none;
  return std::tuple(operation.registration, operation.graph, !sum, operation.in_place,
                    operation.type != DataType::bf16, operation.type != DataType::fp32,
                    operation.type != DataType::fp16, operation);
}

}  // namespace

std::vector<Curve> plain_curves(const Run& run) {
  std::vector<Curve> chosen;
  for (Curve& curve : curves_of(run)) {
    std::erase_if(curve.points, [](const Point* point) {
      return point->check == DataCheck::failed || point->bytes == 0 || point->time.median <= Seconds{};
    });
    if (curve.points.empty() || run.groups[curve.group].size() < 2) continue;
    if (chosen.empty() || chosen.back().group != curve.group ||
        chosen.back().collective() != curve.collective()) {
      chosen.push_back(std::move(curve));
    } else if (distance_from_plain(curve.largest().operation) <
               distance_from_plain(chosen.back().largest().operation)) {
      chosen.back() = std::move(curve);
    }
  }
  return chosen;
}

MeasuredCurve::MeasuredCurve(std::span<const Point* const> points) {
  for (const Point* point : points) {
    const Seconds time = point->time.median;
    const auto interval = point->time.interval.value_or(Interval<Seconds>{time, time});
    add({static_cast<double>(point->bytes), std::min(interval.low, time), time,
         std::max(interval.high, time)});
  }
}

void MeasuredCurve::add(const Knot& knot) {
  if (knots_.empty() || knots_.back().bytes != knot.bytes) {
    knots_.push_back(knot);
    return;
  }
  Knot& same = knots_.back();
  same = {knot.bytes, std::min(same.low, knot.low), std::max(same.time, knot.time),
          std::max(same.high, knot.high)};
}

MeasuredCurve MeasuredCurve::slowest_of(std::span<const MeasuredCurve> curves) {
  // Peers share their sizes, so they merge knot by knot before any is interpolated.
  std::map<std::vector<double>, std::vector<Knot>> by_sizes;
  std::vector<double> all_sizes;
  for (const MeasuredCurve& curve : curves) {
    std::vector<double> sizes;
    for (const Knot& knot : curve.knots_) sizes.push_back(knot.bytes);
    auto& knots = by_sizes[sizes];
    if (knots.empty()) append(all_sizes, sizes);
    append(knots, curve.knots_);
  }
  std::vector<MeasuredCurve> distinct;
  for (auto& [sizes, knots] : by_sizes) {
    std::ranges::sort(knots, {}, &Knot::bytes);
    distinct.push_back(MeasuredCurve());
    for (const Knot& knot : knots) distinct.back().add(knot);
  }

  MeasuredCurve slowest;
  for (const double bytes : sorted_distinct(std::move(all_sizes))) {
    for (const MeasuredCurve& curve : distinct) {
      const Estimate estimate = curve(bytes);
      if (estimate.basis == Basis::measured) slowest.add({bytes, estimate.low, estimate.time, estimate.high});
    }
  }
  return slowest;
}

// Past the last size the bandwidth holds. Before the first, the line through the first two goes on, since
// latency takes over there. The range spans what a fixed time, that line and a fixed bandwidth allow.
Estimate MeasuredCurve::beyond(const Knot& end, const Knot& neighbour, double bytes) const {
  const double ratio = bytes / end.bytes;
  const double slope = is_sweep() ? (neighbour.time / end.time - 1) / (neighbour.bytes / end.bytes - 1) : 1;
  const double on_the_line = 1 + std::clamp(slope, 0.0, 1.0) * (ratio - 1);
  const Basis basis = std::abs(ratio - 1) < rounding_of_sizes ? Basis::measured : Basis::extrapolated;
  if (ratio > 1)
    return {.time = end.time * ratio, .low = end.low * on_the_line, .high = end.high * ratio, .basis = basis};
  return {.time = end.time * on_the_line, .low = end.low * ratio, .high = end.high, .basis = basis};
}

Estimate MeasuredCurve::operator()(double bytes) const {
  const std::size_t inward = is_sweep() ? 1 : 0;
  if (bytes <= smallest()) return beyond(knots_.front(), knots_[inward], bytes);
  if (bytes >= largest()) return beyond(knots_.back(), knots_[knots_.size() - 1 - inward], bytes);
  const auto above = std::ranges::upper_bound(knots_, bytes, {}, &Knot::bytes);
  const Knot& below = above[-1];
  const double along = std::log(bytes / below.bytes) / std::log(above->bytes / below.bytes);
  const Seconds time = below.time * std::pow(above->time / below.time, along);
  return {.time = time,
          .low = time * std::lerp(below.low / below.time, above->low / above->time, along),
          .high = time * std::lerp(below.high / below.time, above->high / above->time, along),
          .basis = Basis::measured};
}

}  // namespace busgauge::model
