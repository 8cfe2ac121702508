#include "analysis/regression/history.hpp"

#include <algorithm>
#include <chrono>
#include <map>

#include "analysis/regression/comparison.hpp"
#include "analysis/regression/usable_runs.hpp"

namespace busgauge::analysis {
namespace {

// Of any change being reported in a history without one; shared out among the trends.
constexpr double false_history_change_chance = 0.01;

// A band that went unmeasured for longer belongs to a cluster or a sweep of the past.
constexpr std::chrono::days longest_unmeasured(30);

// The last run against the others, as `compare` judges it.
Comparison latest_against_reference(std::span<const Run* const> runs, std::vector<Track> tracks,
                                    double threshold) {
  for (Track& track : tracks)
    drop_before_acceptance(track.sweeps, [&](const Sweep& sweep) { return runs[sweep.run]; });
  Comparison comparison;
  comparison.run = runs.back();
  comparison.baselines.assign(runs.begin(), runs.end() - 1);
  comparison.threshold = threshold;
  comparison.tracks = std::move(tracks);
  judge_bands(comparison);
  return comparison;
}

// `latest` has the same tracks, in the same order.
std::vector<Trend> trends_of(std::span<const Run* const> runs, std::span<const Track> tracks,
                             const Comparison& latest) {
  const double threshold = latest.threshold;
  std::map<std::pair<std::ptrdiff_t, std::size_t>, const BandResult*> judged;
  for (const BandResult& result : latest.groups)
    judged[{result.track - latest.tracks.data(), result.band}] = &result;
  std::vector<Trend> trends;
  for (const Track& track : tracks) {
    // Sizes that a changed sweep brought in, or dropped, count for as long as they were measured.
    const std::vector<Bytes> sizes = usual_sizes(track.sweeps);
    for (BandLevels& band : band_levels(track, sizes, steadiest_statistic(track))) {
      const auto result = judged.find({&track - tracks.data(), band.band});
      const auto reference = result == judged.end()
                                 ? std::nullopt
                                 : std::optional(band.levels.back() - result->second->effect.change);
      trends.push_back({.run = runs[track.sweeps.back().run],
                        .group = track.group,
                        .operation = track.operation,
                        .band = std::move(band),
                        .reference = reference});
    }
  }
  for (Trend& trend : trends) {
    // Many runs show a small change of latency reliably, except where a host's scheduler sets it.
    const bool erratic = trend.band.sizes.low < least_large_message && !trend.run->on_interconnect();
    trend.least_change = std::log1p(erratic ? small_message_threshold(*trend.run, threshold) : threshold);
    trend.segmentation = find_shifts(trend.band.levels, trend.least_change,
                                     false_history_change_chance / static_cast<double>(trends.size()));
  }
  return trends;
}

// A shift as one trend saw it.
struct ShiftDetection {
  std::size_t trend = 0;
  Shift shift;
  std::size_t run = 0;
  double signal_to_noise = 0;  // the size over the noise, squared

  // A step hidden in noise is placed less exactly.
  bool could_be_at(std::size_t other) const {
    // Each run by which it is misplaced costs signal_to_noise in squared error, give or take twice its root.
    constexpr double deviations = 3;
    const auto distance = static_cast<double>(std::max(run, other) - std::min(run, other));
    return distance < regression_policy.lasting_runs + 4 * deviations * deviations / signal_to_noise;
  }
};

std::vector<ShiftDetection> detections_of(std::span<const Trend> trends) {
  std::vector<ShiftDetection> detections;
  for (std::size_t i = 0; i < trends.size(); ++i) {
    for (const Shift& shift : trends[i].segmentation.shifts) {
      detections.push_back({i, shift, trends[i].band.runs[shift.first],
                            std::pow(shift.size / trends[i].segmentation.deviation, 2)});
    }
  }
  std::ranges::stable_sort(detections, std::greater{}, [](const ShiftDetection& detection) {
    return std::abs(detection.shift.size) / detection.shift.margin;
  });
  return detections;
}

// Each event's detections, the surest first.
std::vector<std::vector<ShiftDetection>> group_into_events(std::span<const ShiftDetection> detections) {
  std::vector<std::vector<ShiftDetection>> events;
  for (const ShiftDetection& detection : detections) {
    const auto same = std::ranges::find_if(events, [&](const std::vector<ShiftDetection>& event) {
      const ShiftDetection& lead = event.front();
      return (lead.shift.size > 0) == (detection.shift.size > 0) &&
             lead.shift.drift == detection.shift.drift &&
             (lead.shift.drift || (lead.trend != detection.trend && detection.could_be_at(lead.run)));
    });
    (same == events.end() ? events.emplace_back() : *same).push_back(detection);
  }
  return events;
}

// The run that the detections name, the sharper ones counting for more.
std::size_t agreed_run(std::span<const ShiftDetection> event) {
  if (event.front().shift.drift) return event.front().run;
  std::map<std::size_t, double> votes;
  for (const ShiftDetection& detection : event) votes[detection.run] += detection.signal_to_noise;
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

// A change is undone once the level has come back, even if it has left again since: that is another change.
// What remains must be under half of it, and too small to count by itself.
bool was_undone(const Trend& trend, const Shift& shift) {
  const std::vector<double>& fitted = trend.segmentation.fitted;
  const double sign = std::copysign(1.0, shift.size);
  const double origin =
      shift.drift ? fitted[shift.first] - sign * trend.least_change : fitted[shift.first - 1];
  const double least = shift.drift ? trend.least_change / 2
                                   : std::min(std::abs(shift.size) / 2, trend.least_change + shift.margin);
  // A slope goes on after a repair, so a drift goes by where it stands now.
  const auto since = shift.drift ? std::span(fitted).last(1) : std::span(fitted).subspan(shift.first);
  return std::ranges::any_of(since, [&](double level) { return sign * (level - origin) < least; });
}

ChangeState state_of(const History& history, const Trend& trend, const Shift& shift) {
  if (was_undone(trend, shift)) return ChangeState::undone;
  const auto is_accepted = [&](std::size_t run) { return history.runs[run]->accepted; };
  if (std::ranges::any_of(std::span(trend.band.runs).subspan(shift.first), is_accepted))
    return ChangeState::accepted;
  // File names cannot tell this: they may put one collective's logs before another's.
  const auto last_measured = history.runs[trend.band.runs.back()]->started;
  const auto newest = history.runs.back()->started;
  const bool retired = last_measured && newest && *newest - *last_measured > longest_unmeasured;
  return retired ? ChangeState::no_longer_measured : ChangeState::in_effect;
}

LastingChange lasting_change(const History& history, std::span<const ShiftDetection> event) {
  LastingChange change{
      .first_run = agreed_run(event), .shift = event.front().shift, .state = ChangeState::undone};
  for (const ShiftDetection& detection : event) {
    change.trends.push_back(detection.trend);
    change.state =
        std::min(change.state, state_of(history, history.trends[detection.trend], detection.shift));
  }
  // Other kinds of run may share the folder, so the runs on either side come from the trend.
  const std::vector<std::size_t>& runs = history.trends[change.trends.front()].band.runs;
  const auto [first, end] = std::equal_range(runs.begin(), runs.end(), change.first_run);
  if (end - first > 1 && runs[change.shift.first] == change.first_run) {
    change.launch = change.shift.first - static_cast<std::size_t>(first - runs.begin()) + 1;
  }
  const auto after = std::clamp(first, runs.begin() + 1, runs.end() - 1);
  const std::size_t before = change.shift.drift ? runs.front() : *(after - 1);
  change.differences =
      differences({&history.runs[before], 1}, *history.runs[change.shift.drift ? runs.back() : *after]);
  return change;
}

std::vector<OutlierRun> outlier_runs(std::span<const Trend> trends) {
  std::map<std::size_t, OutlierRun> worst;
  for (std::size_t i = 0; i < trends.size(); ++i) {
    const Trend& trend = trends[i];
    for (const std::size_t position : trend.segmentation.outliers) {
      const OutlierRun outlier{trend.band.runs[position], i,
                               trend.band.levels[position] - trend.segmentation.fitted[position]};
      if (outlier.excess > 0 && outlier.excess > worst[outlier.run].excess) worst[outlier.run] = outlier;
    }
  }
  std::vector<OutlierRun> found;
  found.reserve(worst.size());
  for (const auto& [run, outlier] : worst) found.push_back(outlier);
  return found;
}

Finding finding_of_change(const History& history, const LastingChange& change) {
  GroupsOfRuns groups;
  for (const std::size_t trend : change.trends)
    groups.emplace(history.trends[trend].group, history.trends[trend].run);
  const Shift& shift = change.shift;
  const Statement extent{
      Code::change_since_run,
      {{"launch", change.launch > 0 ? Value(change.launch) : Value()},
       {"run", ForeignText{history.runs[change.first_run]->label}},
       {"band", history.trends[change.trends.front()].where()},
       {"change", time_change(shift.size, {{shift.size - shift.margin, shift.size + shift.margin}})},
       {"bands", if_several(change.trends.size())},
       {"groups", if_several(groups.size())},
       {"no_longer_measured", change.state == ChangeState::no_longer_measured},
       {"accepted", change.state == ChangeState::accepted},
       {"undone", change.state == ChangeState::undone}}};
  return {change.direction() == Direction::slower ? Code::lasting_slowdown : Code::lasting_speedup,
          change.is_fault() ? Severity::fault : Severity::note,
          covering_subject(groups),
          {{"drift", shift.drift}, {"extent", extent}, {"fails", change.is_fault()}}};
}

// Trouble on an earlier night is past; in the latest run it stands.
void report_latest_run(History& history, const Run& latest, const Comparison& comparison) {
  const Subject file = Subject::of_file(latest.label);
  if (!latest.complete) history.latest_trouble = RunTrouble::incomplete;
  if (latest.has_wrong_data()) {
    history.latest_trouble = RunTrouble::wrong_data;
    history.findings.push_back({Code::latest_run_wrong_data, Severity::fault, file});
  }
  // A lasting slowdown has been reported already.
  const BandResult* band = comparison.clearest();
  if (band == nullptr || band->effect.judgement != Judgement::regressed || has_fault(history.findings))
    return;
  if (comparison.run == &latest) history.latest_trouble = RunTrouble::slow;
  history.findings.push_back({Code::latest_run_slow,
                              Severity::fault,
                              Subject::of_file(comparison.run->label),
                              {{"band", band->where()},
                               {"change", time_change(band->effect.change, band->effect.interval)},
                               {"runs", if_several(band->effect.slow_runs)},
                               {"run", ForeignText{comparison.run->label}}}});
}

}  // namespace

History trace_history(std::span<const Run> runs, double threshold, std::vector<Finding> findings) {
  History history{.findings = std::move(findings)};
  history.runs = sound_runs(runs, history.findings);
  const std::vector<Track> tracks = align_runs(history.runs);
  const Comparison latest = latest_against_reference(history.runs, tracks, threshold);
  history.trends = trends_of(history.runs, tracks, latest);
  for (const auto& event : group_into_events(detections_of(history.trends))) {
    history.changes.push_back(lasting_change(history, event));
  }
  std::ranges::stable_sort(history.changes, {}, &LastingChange::first_run);
  history.outliers = outlier_runs(history.trends);
  for (const LastingChange& change : history.changes)
    history.findings.push_back(finding_of_change(history, change));
  report_latest_run(history, runs.back(), latest);
  std::ranges::stable_sort(history.findings, {}, &Finding::severity);
  return history;
}

}  // namespace busgauge::analysis
