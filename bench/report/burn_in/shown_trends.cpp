#include "report/burn_in/shown_trends.hpp"

#include <tuple>

#include "analysis/burn_in/burn_in.hpp"

namespace busgauge::report {

double ShownTrend::worst_of(const PeriodSummary& summary) const {
  if (is_count(quantity.metric)) return summary.sum;
  return lower_is_worse(quantity.metric) ? summary.low : summary.high;
}

std::vector<ShownTrend> shown_trends(const Run& run, const BurnIn& burn_in) {
  const std::vector<std::string> hosts = analysis::host_names(run);
  const auto name_of_subject = [&](Metric metric, std::size_t subject) {
    if (is_of_groups(metric)) return run.groups[subject].name;
    return metric == Metric::counter ? hosts[subject] : analysis::gpu_of_rank(run, subject).label();
  };

  std::map<std::tuple<Metric, Scope, std::string, Quantity>, ShownTrend> joined;
  for (const auto& [quantity, trends] : burn_in.trends) {
    const Metric metric = quantity.metric;
    if (metric == Metric::best_busbw_gbs || metric == Metric::best_cpu_share) continue;
    for (const auto& [subject, trend] : trends) {
      const Group* const group = is_of_groups(metric) ? &run.groups[subject] : nullptr;
      const std::string tier = group != nullptr ? group->tier_name() : "";
      const auto [entry, is_new] =
          joined.try_emplace({metric, group != nullptr ? group->scope : Scope::world, tier, quantity},
                             ShownTrend{quantity, tier});
      ShownTrend& shown = entry->second;
      PeriodSummary whole = trend.front();
      for (const PeriodSummary& summary : trend) {
        if (&summary != &trend.front()) whole.join(summary);
        const auto [period, added] = shown.periods.try_emplace(summary.period, summary);
        if (!added) period->second.join(summary);
      }
      const double worst = shown.worst_of(whole);
      if (!is_new && (lower_is_worse(metric) ? worst >= shown.worst : worst <= shown.worst)) continue;
      shown.worst = worst;
      shown.worst_subject = name_of_subject(metric, subject);
    }
  }
  std::vector<ShownTrend> shown;
  for (auto& [key, trend] : joined) shown.push_back(std::move(trend));
  return shown;
}

}  // namespace busgauge::report
