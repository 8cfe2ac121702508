#include "core/burn_in.hpp"

#include <algorithm>

namespace busgauge {
namespace {

void add_to_trend(Trend& trend, const PeriodSummary& summary) {
  if (trend.empty() || trend.back().period < summary.period) return trend.push_back(summary);
  trend.back().join(summary);
}

void halve_periods(Trend& trend) {
  Trend halved;
  for (PeriodSummary summary : trend) {
    summary.period /= 2;
    add_to_trend(halved, summary);
  }
  trend.assign(halved.begin(), halved.end());
}

}  // namespace

void PeriodSummary::join(const PeriodSummary& other) {
  readings += other.readings;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  sum += other.sum;
}

std::string Quantity::name() const {
  return std::visit([](const auto& value) { return fmt::to_string(value); }, which);
}

double total_of(const Trend& trend) {
  double total = 0;
  for (const PeriodSummary& summary : trend) total += summary.sum;
  return total;
}

void BurnIn::add(const Readings& readings) {
  const Seconds since_start = std::max(readings.time - start, Seconds(0));
  elapsed = std::max(elapsed, since_start);
  for (; elapsed >= period * most_periods; period *= 2) {
    for (auto& [quantity, by_subject] : trends) {
      for (auto& [subject, trend] : by_subject) halve_periods(trend);
    }
  }
  const int index = static_cast<int>(since_start / period);
  std::map<std::size_t, Trend>* by_subject = nullptr;
  for (std::size_t i = 0; i < readings.values.size(); ++i) {
    const std::optional<double>& value = readings.values[i];
    if (!value || (*value == 0 && is_count(readings.quantity.metric))) continue;
    if (by_subject == nullptr) by_subject = &trends[readings.quantity];
    const auto narrowed = static_cast<float>(*value);
    add_to_trend((*by_subject)[readings.first + i], {index, 1, narrowed, narrowed, *value});
  }
}

void add_stall(std::vector<Stall>& stalls, const Stall& stall) {
  constexpr Seconds widest_gap{0.1};  // the usual time of a batch lies between the two
  if (!stalls.empty()) {
    Stall& last = stalls.back();
    if (last.cause == stall.cause && last.hosts == stall.hosts &&
        stall.start < last.start + last.duration + widest_gap) {
      last.duration += stall.duration;
      return;
    }
  }
  stalls.push_back(stall);
}

}  // namespace busgauge
