#include "analysis/regression/verdict.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace busgauge {
namespace {

// `same` promises that each tier has a band sharp enough to rule out a slowdown of this much.
constexpr double largest_hidden_slowdown = 0.25;

// A single size that takes this many times as long as in any baseline is worth a look.
constexpr double cliff_ratio = 2;

using BandResults = std::vector<const BandResult*>;

BandResults bands_judged(std::span<const BandResult> results, Judgement judgement) {
  BandResults found;
  for (const BandResult& result : results) {
    if (result.effect.judgement == judgement) found.push_back(&result);
  }
  return found;
}

// The one host that two or more groups all contain, if there is exactly one.
std::optional<std::string> common_host(const Run& run, const BandResults& results) {
  std::set<const Group*> groups;
  for (const BandResult* result : results) groups.insert(result->track->group);
  if (groups.size() < 2 || run.ranks.empty() || run.ranks.front().node == run.ranks.back().node) return {};
  std::map<std::string_view, std::size_t> groups_with;
  for (const Group* group : groups) {
    std::set<std::string_view> hosts;
    for (const int member : group->members) hosts.insert(run.ranks.at(static_cast<std::size_t>(member)).host);
    for (const std::string_view host : hosts) ++groups_with[host];
  }
  std::erase_if(groups_with, [&](const auto& entry) { return entry.second < groups.size(); });
  return groups_with.size() == 1 ? std::optional<std::string>(groups_with.begin()->first) : std::nullopt;
}

// The evidence of the band whose change is surest.
std::string evidence_of(const BandResults& results, std::string_view state) {
  const BandResult& surest =
      *std::ranges::max(results, {}, [](const BandResult* result) { return result->effect.sureness(); });
  const Effect& effect = surest.effect;
  return fmt::format("{} of {} on {} {}: {} in time ({} to {}){}", operation_label(surest.track->operation),
                     sizes_label(surest.sizes), surest.subject(), state, change_label(effect.change),
                     change_label(effect.interval.low), change_label(effect.interval.high),
                     results.size() > 1 ? fmt::format("; {} bands in all", results.size()) : "");
}

// By the narrowest subject that covers them: a host, else a tier that changed as a whole, else a group.
std::map<std::string, BandResults> by_subject(const Comparison& comparison, Judgement judgement) {
  const BandResults groups = bands_judged(comparison.groups, judgement);
  if (const auto host = common_host(*comparison.run, groups)) return {{*host, groups}};

  std::map<std::string, std::set<const Group*>> all_groups;
  std::map<std::string, std::set<const Group*>> changed_groups;
  for (const BandResult& result : comparison.groups) {
    const std::string tier = tier_label(*result.track->group);
    all_groups[tier].insert(result.track->group);
    if (result.effect.judgement == judgement) changed_groups[tier].insert(result.track->group);
  }
  std::map<std::string, BandResults> subjects;
  for (const BandResult* result : bands_judged(comparison.tiers, judgement)) {
    const std::string tier = tier_label(*result->track->group);
    const std::size_t changed = changed_groups[tier].size();
    if (changed == 0 || 2 * changed > all_groups[tier].size()) subjects[tier].push_back(result);
  }
  const auto whole_tiers = subjects;
  for (const BandResult* result : groups) {
    const Group& group = *result->track->group;
    if (!whole_tiers.contains(tier_label(group))) subjects[group.name].push_back(result);
  }
  return subjects;
}

Judgement report_changes(Comparison& comparison) {
  struct Wording {
    Judgement judgement;
    Severity severity;
    const char* state;
    const char* fix;
  };
  static constexpr std::array<Wording, 3> wordings{
      {{Judgement::regressed, Severity::fault, "is slower", ""},
       {Judgement::unclear, Severity::warning, "may be slower", "run again, or add baselines"},
       {Judgement::improved, Severity::note, "is faster", ""}}};
  Judgement worst = Judgement::same;
  for (const Wording& wording : wordings) {
    if (wording.judgement == Judgement::unclear && worst == Judgement::regressed) continue;
    for (const auto& [subject, results] : by_subject(comparison, wording.judgement)) {
      comparison.findings.push_back(
          {wording.severity, subject, evidence_of(results, wording.state), wording.fix});
      worst = std::max(worst, wording.judgement);
    }
  }
  return worst;
}

// A test that finds nothing is no evidence of sameness if it could not have found anything.
Judgement check_sharpness(Comparison& comparison) {
  std::map<std::string, double> least_bounds;
  for (const auto* results : {&comparison.groups, &comparison.tiers}) {
    for (const BandResult& result : *results) {
      double& least = least_bounds.try_emplace(tier_label(*result.track->group), HUGE_VAL).first->second;
      least = std::min(least, result.effect.likely_most);
    }
  }
  const double limit = std::log1p(std::max(largest_hidden_slowdown, comparison.threshold));
  std::erase_if(least_bounds, [&](const auto& entry) { return entry.second <= limit; });
  for (const auto& [tier, bound] : least_bounds) {
    comparison.findings.push_back(
        {Severity::warning, tier,
         fmt::format("too noisy to rule out a change of {} in time", change_label(bound)),
         "add baselines, measure larger sizes, or use a quieter machine"});
  }
  return least_bounds.empty() ? Judgement::same : Judgement::unclear;
}

// A band passes over one odd size, which is usually a hiccup but may be a moved switch of algorithm.
Judgement check_cliffs(Comparison& comparison) {
  for (const Track& track : comparison.tracks) {
    if (comparison.run_sweeps(track).empty()) continue;
    const Statistic statistic = steadiest_statistic(track);
    for (const Point& point : track.sweeps.back().points) {
      const std::vector<double> before = log_times(comparison.baseline_sweeps(track), point.bytes, statistic);
      if (before.empty()) continue;
      const auto [fastest, slowest] = std::ranges::minmax(before);
      const double excess = log_time(point, statistic) - slowest;
      const double least = std::max(std::log(cliff_ratio), std::log1p(comparison.threshold));
      if (excess < least + 2 * (slowest - fastest)) continue;
      comparison.findings.push_back(
          {Severity::warning, track.group->name,
           fmt::format("{} of {} takes {:.1f} times as long as in the slowest baseline",
                       operation_label(track.operation), format_bytes(point.bytes), std::exp(excess)),
           "run again: a hiccup will not repeat"});
      return Judgement::unclear;
    }
  }
  return Judgement::same;
}

void explain_noise(Comparison& comparison) {
  const auto bands_with = [&](bool Effect::*flag) {
    return std::ranges::count_if(comparison.groups,
                                 [flag](const BandResult& result) { return result.effect.*flag; });
  };
  if (comparison.verdict == Judgement::unclear && bands_with(&Effect::disturbed) > 0) {
    comparison.findings.push_back(
        {Severity::warning, comparison.run->label,
         "its samples are far less steady than the baselines', as when other work shares the machine",
         "run again on an idle machine"});
  }
  if (const auto count = bands_with(&Effect::left_out_baseline); count > 0) {
    comparison.findings.push_back(
        {Severity::note, "--baseline",
         fmt::format("in {} of {} bands, a baseline far slower than the rest was left out", count,
                     comparison.groups.size()),
         "'busgauge history' on the baselines names outliers"});
  }
  if (comparison.fewest_baselines() == 1) {
    comparison.findings.push_back(
        {Severity::note, "--baseline",
         fmt::format("one baseline cannot show launch-to-launch noise, so an allowance stands in for it: "
                     "{:.0f}%, or more where times scatter from size to size",
                     100 * single_baseline_allowance),
         "give five baselines or more"});
  }
}

}  // namespace

void reach_verdict(Comparison& comparison) {
  Judgement& verdict = comparison.verdict;
  for (const auto check : {check_soundness, check_coverage, report_changes}) {
    verdict = std::max(verdict, check(comparison));
  }
  for (const auto check : {check_sharpness, check_cliffs}) {
    if (verdict < Judgement::unclear) verdict = std::max(verdict, check(comparison));
  }
  explain_noise(comparison);
  std::ranges::stable_sort(comparison.findings, {}, &Finding::severity);
}

}  // namespace busgauge
