#include "analysis/regression/comparison.hpp"

#include <algorithm>

#include "analysis/regression/band_trials.hpp"
#include "analysis/regression/shape.hpp"
#include "analysis/regression/verdict.hpp"

namespace busgauge {
std::string BandResult::subject() const {
  return groups == 1 ? track->group->name : fmt::format("{} ({} groups)", tier_label(*track->group), groups);
}

bool Comparison::is_whole() const {
  return run->complete &&
         std::ranges::none_of(tracks, [this](const Track& track) { return run_sweeps(track).empty(); });
}

std::span<const Sweep> Comparison::baseline_sweeps(const Track& track) const {
  return {track.sweeps.begin(), std::ranges::lower_bound(track.sweeps, baselines.size(), {}, &Sweep::run)};
}

std::span<const Sweep> Comparison::run_sweeps(const Track& track) const {
  return std::span(track.sweeps).subspan(baseline_sweeps(track).size());
}

std::size_t Comparison::fewest_baselines() const {
  return groups.empty() ? 0 : std::ranges::min(groups, {}, &BandResult::baselines).baselines;
}

ExitStatus Comparison::exit_status(bool strict) const {
  if (!run->complete) return ExitStatus::unfinished;
  return has_fault(findings) || (strict && verdict == Judgement::unclear) ? ExitStatus::fault
                                                                          : ExitStatus::fine;
}

Comparison compare_runs(const Run& run, std::span<const Run> baselines, double threshold) {
  Comparison comparison;
  comparison.run = &run;
  comparison.threshold = threshold;
  comparison.baselines = sound_runs(baselines, comparison.findings);
  if (comparison.baselines.empty()) {
    if (baselines.empty()) throw InputError("a comparison needs at least one baseline");
    throw InputError("no baseline is fit for use: {} was {}", comparison.findings[0].subject,
                     comparison.findings[0].message);
  }
  sort_by_time(comparison.baselines);
  // A run that died at its start has not yet recorded its shape.
  if (run.complete || !run.points.empty()) {
    for (const Run* baseline : comparison.baselines) require_same_launch(*baseline, run);
  }

  std::vector<const Run*> runs = comparison.baselines;
  runs.push_back(&run);
  comparison.tracks = line_up(runs);
  if (run.complete) {
    require_common_tracks(comparison.tracks, runs);
    for (const Track& track : comparison.tracks) {
      if (!comparison.run_sweeps(track).empty()) require_same_sizes(track, runs);
    }
  }
  judge_bands(comparison);
  comparison.differences = differences(comparison.baselines, run);
  reach_verdict(comparison);
  return comparison;
}

}  // namespace busgauge
