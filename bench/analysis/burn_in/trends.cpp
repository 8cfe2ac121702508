#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include "analysis/burn_in/burn_in.hpp"
#include "core/lists.hpp"
#include "core/xid.hpp"

namespace busgauge::analysis {
namespace {

// A level counts once this many periods in a row hold it, so that a stall or a neighbour's burst sets none.
constexpr std::size_t periods_of_a_level = 3;
constexpr double fallen_below = 0.75;

// Of the CPU that a round got at best. With less, the hosts' other load may be what set the bandwidth.
constexpr double least_usual_cpu_share = 0.85;
// With less of a core than this, a rank waits a time slice for each message, and the scheduler sets the pace.
constexpr double least_cpu_share = 0.3;

constexpr double failing_throttled_share = 0.01;
constexpr Seconds least_failing_throttle{2};

struct Fall {
  std::size_t group = 0;
  std::string operation;
  double high_gbs = 0;
  double low_gbs = 0;
  int period = 0;  // from which it was low

  double share() const { return low_gbs / high_gbs; }
};

Trend without_starved_periods(const BurnIn& burn_in, const std::string& operation, std::size_t group,
                              Trend trend) {
  const auto rounds = burn_in.trends.find({Metric::best_cpu_share, operation});
  if (rounds == burn_in.trends.end() || rounds->second.begin()->first > group) return trend;
  const Trend& shares = std::prev(rounds->second.upper_bound(group))->second;
  const double least = std::max(
      least_cpu_share, least_usual_cpu_share * std::ranges::max(shares, {}, &PeriodSummary::mean).mean());
  std::erase_if(trend, [&](const PeriodSummary& summary) {
    const auto share = std::ranges::lower_bound(shares, summary.period, {}, &PeriodSummary::period);
    return share != shares.end() && share->mean() < least;
  });
  return trend;
}

// Between the highest level that the trend held and the lowest, in whichever order they came.
std::optional<Fall> fall_in(const Trend& trend) {
  const std::vector<double> means = mapped(trend, &PeriodSummary::mean);
  std::vector<double> ceilings;
  Fall fall;
  for (std::size_t first = 0; first + periods_of_a_level <= means.size(); ++first) {
    const auto [floor, ceiling] = std::ranges::minmax(std::span(means).subspan(first, periods_of_a_level));
    fall.high_gbs = std::max(fall.high_gbs, floor);
    ceilings.push_back(ceiling);
  }
  const auto low =
      std::ranges::find_if(ceilings, [&](double gbs) { return gbs < fall.high_gbs * fallen_below; });
  if (low == ceilings.end()) return std::nullopt;
  fall.low_gbs = std::ranges::min(ceilings);
  fall.period = trend[low - ceilings.begin()].period;
  return fall;
}

// Each group's worst, the deepest first. A visit's best batch is judged, which other load seldom lowers.
std::vector<Fall> falls_of(const BurnIn& burn_in) {
  std::map<std::size_t, Fall> by_group;
  for (const auto& [quantity, trends] : burn_in.trends) {
    if (quantity.metric != Metric::best_busbw_gbs) continue;
    for (const auto& [group, trend] : trends) {
      std::optional<Fall> fall = fall_in(without_starved_periods(burn_in, quantity.name(), group, trend));
      if (!fall || (by_group.contains(group) && by_group[group].share() <= fall->share())) continue;
      fall->group = group;
      fall->operation = quantity.name();
      by_group[group] = *fall;
    }
  }
  std::vector<Fall> falls = mapped(by_group, [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(falls, {}, &Fall::share);
  return falls;
}

void add_fall_findings(const Run& run, const BurnIn& burn_in, std::vector<Finding>& findings) {
  const std::vector<Fall> falls = falls_of(burn_in);
  const std::vector<HostNumbers> touched =
      mapped(falls, [&](const Fall& fall) { return hosts_of_group(run, fall.group); });
  const std::vector<std::string> names = host_names(run);
  const std::vector<HostNumbers> blamed = blame_hosts(touched, host_count(run));
  HostNumbers culprits;
  for (const HostNumbers& hosts : blamed) append(culprits, hosts);
  culprits = sorted_distinct(std::move(culprits));

  std::map<std::optional<int>, std::vector<std::size_t>> by_host;  // indices into `falls`
  for (std::size_t i = 0; i < falls.size(); ++i) {
    for (const int host : blamed[i]) by_host[host].push_back(i);
    if (std::ranges::find_first_of(touched[i], culprits) == touched[i].end())
      by_host[std::nullopt].push_back(i);
  }
  for (const auto& [host, indices] : by_host) {
    const Fall& worst = falls[indices.front()];
    const std::string& group = run.groups[worst.group].name;
    const bool on_links =
        std::ranges::any_of(indices, [&](std::size_t i) { return is_on_links(run, touched[i]); });
    findings.push_back({Code::bandwidth_fell,
                        on_links ? Severity::fault : Severity::note,
                        host                  ? Subject::of_host(names[*host])
                        : indices.size() == 1 ? Subject::of_group(group)
                                              : Subject::of_part("fabric"),
                        {{"group", GroupName{group}},
                         {"operation", ForeignText{worst.operation}},
                         {"high", Bandwidth::from_gbs(worst.high_gbs)},
                         {"low", Bandwidth::from_gbs(worst.low_gbs)},
                         {"share", Share{worst.share()}},
                         {"time", burn_in.time_of(worst.period)},
                         {"others", indices.size() > 1 ? Value(indices.size() - 1) : Value()}}});
  }
}

// A GPU at its power limit is working as designed. The other reasons overlap, so the longest stands for all.
void add_throttle_findings(const Run& run, const BurnIn& burn_in, std::vector<Finding>& findings) {
  struct Throttling {
    std::vector<ForeignText> reasons;
    Seconds longest{};
    Seconds first = Seconds::max();
  };
  std::map<Subject, Throttling> by_gpu;  // ranks may share one
  for (const auto& [quantity, trends] : burn_in.trends) {
    if (quantity.metric != Metric::throttled_s ||
        quantity == Quantity{Metric::throttled_s, ThrottleReason::power_cap})
      continue;
    for (const auto& [rank, trend] : trends) {
      Throttling& gpu = by_gpu[gpu_of_rank(run, rank)];
      if (gpu.reasons.empty() || gpu.reasons.back().value != quantity.name())
        gpu.reasons.push_back({quantity.name()});
      gpu.longest = std::max(gpu.longest, Seconds(total_of(trend)));
      gpu.first = std::min(gpu.first, burn_in.time_of(trend.front().period));
    }
  }
  const Seconds failing = std::max(least_failing_throttle, burn_in.elapsed * failing_throttled_share);
  for (const auto& [subject, gpu] : by_gpu) {
    findings.push_back({Code::throttled_in_burn_in,
                        gpu.longest >= failing ? Severity::fault : Severity::warning,
                        subject,
                        {{"reasons", gpu.reasons}, {"total", gpu.longest}, {"first", gpu.first}}});
  }
}

void add_xid_findings(const Run& run, const BurnIn& burn_in, std::vector<Finding>& findings) {
  constexpr double most_counted = 1e9;
  std::map<std::pair<Subject, int>, double> counts;
  for (const auto& [quantity, trends] : burn_in.trends) {
    if (quantity.metric != Metric::xid) continue;
    for (const auto& [rank, trend] : trends) {
      double& count = counts[{gpu_of_rank(run, rank), std::get<int>(quantity.which)}];
      count = std::clamp(total_of(trend), count, most_counted);
    }
  }
  for (const auto& [where, count] : counts) {
    findings.push_back(xid_finding({.number = where.second}, where.first, static_cast<std::size_t>(count)));
    // The program is ours, and its load is the same on the GPUs that had no error.
    findings.back().severity = std::min(findings.back().severity, Severity::warning);
  }
}

}  // namespace

std::vector<Finding> trend_findings(const Run& run) {
  std::vector<Finding> findings;
  if (!run.burn_in) return findings;
  for (const auto add : {add_fall_findings, add_throttle_findings, add_xid_findings})
    add(run, *run.burn_in, findings);
  return findings;
}

}  // namespace busgauge::analysis
