#include "measure/burn_in/readings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "analysis/burn_in/burn_in.hpp"
#include "analysis/health/counters.hpp"
#include "core/counter_kinds.hpp"

namespace busgauge::measure {
namespace {

bool counts_no_error(std::string_view counter) {
  const auto kind = std::ranges::find(counter_kinds, counter, &CounterKind::name);
  return counter == tcp_sent_counter || counter == tcp_needless_retransmit_counter ||
         (kind != counter_kinds.end() && kind->meaning == CounterMeaning::traffic);
}

}  // namespace

double rounded_reading(double value) {
  constexpr int decimals_of_one = 3;
  if (!std::isnormal(value)) return 0;
  const double scale = std::pow(10.0, std::max(decimals_of_one - std::floor(std::log10(value)), 0.0));
  return std::round(value * scale) / scale;
}

std::vector<Readings> hardware_readings(const Run& run, Seconds time, const HardwareState& before,
                                        const HardwareState& now) {
  const auto hosts = static_cast<std::size_t>(analysis::host_count(run));
  std::map<Quantity, std::vector<std::optional<double>>> table;
  const auto add = [&](const Quantity& quantity, std::size_t subject, double value) {
    std::vector<std::optional<double>>& values = table[quantity];
    values.resize(quantity.metric == Metric::counter ? hosts : now.sensors.size(),
                  is_count(quantity.metric) ? std::optional(0.0) : std::nullopt);
    values[subject] = values[subject].value_or(0) + value;
  };

  for (std::size_t rank = 0; rank < now.sensors.size(); ++rank) {
    const GpuSensors& gpu = now.sensors[rank];
    if (gpu.sm_clock_mhz) add({Metric::sm_clock_mhz, ""}, rank, std::round(*gpu.sm_clock_mhz));
    if (gpu.temperature_c) add({Metric::temperature_c, ""}, rank, *gpu.temperature_c);
    if (gpu.power_w) add({Metric::power_w, ""}, rank, std::round(*gpu.power_w));
    for (const ThrottleReason reason : all_values<ThrottleReason>()) {
      const double tenths = std::round(gpu.throttled[static_cast<std::size_t>(reason)].count() * 10);
      if (tenths > 0) add({Metric::throttled_s, reason}, rank, tenths / 10);
    }
    for (const int xid : gpu.xids.value_or(std::vector<int>())) add({Metric::xid, xid}, rank, 1);
  }

  std::map<std::string_view, int> host_numbers;
  for (const Rank& rank : run.ranks) host_numbers[rank.host] = rank.node;
  for (const Counter& counter : analysis::counter_changes(before.counters, now.counters)) {
    const auto host = host_numbers.find(counter.host);
    if (counter.rise() == 0 || counts_no_error(counter.name) || host == host_numbers.end()) continue;
    add({Metric::counter, counter.name}, host->second, static_cast<double>(counter.rise()));
  }

  std::vector<Readings> readings;
  for (auto& [quantity, values] : table) readings.push_back({time, quantity, 0, std::move(values)});
  return readings;
}

}  // namespace busgauge::measure
