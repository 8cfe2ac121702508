#include "analysis/regression/comparison.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/regression/shape.hpp"
#include "analysis/regression/verdict.hpp"

namespace busgauge {
namespace {

// Bands with the trials that will judge them, side by side.
class BandTrials {
 public:
  void add(const BandResult& result, Trial trial) {
    const auto family = std::pair(tier_label(*result.track->group), result.band);
    trial.family = families_.try_emplace(family, families_.size()).first->second;
    results_.push_back(result);
    trials_.push_back(std::move(trial));
  }

  // A slowdown of a whole tier can be too small to show in any one group, and still be plain in their mean.
  BandTrials tier_means() const {
    std::map<std::tuple<std::size_t, Operation, std::size_t>, std::vector<std::size_t>> tiers;
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      tiers[{trials_[i].family, results_[i].track->operation, trials_[i].baselines.size()}].push_back(i);
    }
    BandTrials means;
    for (const auto& [key, members] : tiers) {
      if (members.size() < 2) continue;
      BandResult result = results_[members.front()];
      result.groups = members.size();
      means.add(result, mean_trial(members));
    }
    return means;
  }

  std::vector<BandResult> judged(double threshold) const {
    std::vector<BandResult> results = results_;
    const std::vector<Effect> effects = judge_trials(trials_, threshold);
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i].baselines = trials_[i].baselines.size();
      results[i].time = time_at_level(trials_[i].run);
      results[i].effect = effects[i];
    }
    return results;
  }

 private:
  Trial mean_trial(std::span<const std::size_t> members) const {
    const auto count = static_cast<double>(members.size());
    Trial sum{.baselines = std::vector<double>(trials_[members.front()].baselines.size())};
    for (const std::size_t member : members) {
      const Trial& trial = trials_[member];
      for (std::size_t i = 0; i < sum.baselines.size(); ++i) sum.baselines[i] += trial.baselines[i] / count;
      sum.run += trial.run / count;
      sum.scatter += trial.scatter / count;
    }
    return sum;
  }

  std::vector<BandResult> results_;
  std::vector<Trial> trials_;
  std::map<std::pair<std::string, std::size_t>, std::size_t> families_;
};

// How much one launch's times jump from size to size, once the baselines' curve is taken out.
double scatter_of(const Comparison& comparison, const Track& track, std::span<const Bytes> sizes,
                  Statistic statistic) {
  const std::span<const Sweep> baselines = comparison.baseline_sweeps(track);
  std::vector<double> residuals;
  for (const Bytes bytes : sizes) {
    residuals.push_back(log_time(*track.sweeps.back().at(bytes), statistic) -
                        mean(log_times(baselines, bytes, statistic)));
  }
  return successive_deviation(residuals) / std::sqrt(1 + 1 / static_cast<double>(baselines.size()));
}

void add_track_trials(BandTrials& trials, const Comparison& comparison, const Track& track,
                      Statistic statistic) {
  std::vector<Bytes> sizes = usual_sizes(comparison.baseline_sweeps(track));
  std::erase_if(sizes, [&](Bytes bytes) { return track.sweeps.back().at(bytes) == nullptr; });
  // One band has too few sizes to show scatter, and small messages scatter more than large ones.
  const auto large = std::ranges::lower_bound(sizes, mib);
  const double small_scatter = scatter_of(comparison, track, {sizes.begin(), large}, statistic);
  const double large_scatter = scatter_of(comparison, track, {large, sizes.end()}, statistic);
  for (const BandLevels& band : band_levels(track, sizes, statistic)) {
    const auto own = band.levels.end() - std::ranges::count(band.runs, comparison.baselines.size());
    trials.add({.track = &track, .band = band.band, .sizes = band.sizes, .statistic = statistic},
               {.baselines = {band.levels.begin(), own},
                .run = mean({own, band.levels.end()}),
                .scatter = band.sizes.low < mib ? small_scatter : large_scatter});
  }
}

void judge_bands(Comparison& comparison, std::span<const Run* const> runs) {
  BandTrials steadiest;
  BandTrials medians;
  for (const Track& track : comparison.tracks) {
    if (comparison.baseline_sweeps(track).empty() || comparison.run_sweeps(track).empty()) continue;
    if (comparison.run->complete) require_same_sizes(track, runs);
    const Statistic statistic = steadiest_statistic(track);
    add_track_trials(steadiest, comparison, track, statistic);
    if (statistic == Statistic::best) add_track_trials(medians, comparison, track, Statistic::median);
  }
  comparison.groups = steadiest.judged(comparison.threshold);
  comparison.tiers = steadiest.tier_means().judged(comparison.threshold);

  // Stalls and retransmissions can spare the best sample. Medians are noisier, so only a large change counts.
  constexpr double least_median_change = 0.5;
  std::map<std::pair<const Track*, std::size_t>, BandResult*> by_band;
  for (BandResult& result : comparison.groups) by_band[{result.track, result.band}] = &result;
  for (const BandResult& result : medians.judged(std::max(comparison.threshold, least_median_change))) {
    BandResult& best = *by_band.at({result.track, result.band});
    if (result.effect.judgement == Judgement::regressed && best.effect.judgement != Judgement::regressed) {
      best = result;
    }
  }
}

}  // namespace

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
  if (run.complete) require_common_tracks(comparison.tracks, runs);
  judge_bands(comparison, runs);
  comparison.differences = differences(comparison.baselines, run);
  reach_verdict(comparison);
  return comparison;
}

}  // namespace busgauge
