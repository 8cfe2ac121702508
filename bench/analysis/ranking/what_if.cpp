#include "analysis/ranking/what_if.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "analysis/ranking/job_changes.hpp"
#include "cluster/nccl_settings.hpp"
#include "core/error.hpp"
#include "model/training/conventions.hpp"

namespace busgauge::analysis {
namespace {

constexpr double least_speedup_shown = 1.02;
constexpr int most_growth_to_fit = 64;

struct HardwareChange {
  Statement change;
  NodeSpec spec;
};

std::vector<HardwareChange> hardware_changes(const NodeSpec& spec, int gpus) {
  std::vector<HardwareChange> changes;
  const auto change = [&](Statement what) -> NodeSpec& {
    return changes.emplace_back(HardwareChange{std::move(what), spec}).spec;
  };
  int bridge = std::min(spec.gpu.largest_bridge, spec.gpus_per_node);
  while (bridge > 1 && spec.gpus_per_node % bridge != 0) bridge /= 2;
  if (bridge > spec.nvlink.domain && spec.nvlink.domain < gpus) {
    change({Code::nvlink_bridges, {{"gpus", bridge}}}).nvlink = {NvlinkKind::bridge, bridge,
                                                                 spec.gpu.nvlinks};
  }
  if (spec.pcie.p2p != P2pMode::on &&
      cluster::is_advisable(cluster::p2p_through_cpu, cluster::machine_traits_of(spec))) {
    change({Code::p2p_everywhere, {{"setting", cluster::p2p_through_cpu.statement()}}}).pcie.p2p =
        P2pMode::on;
  }
  if (!spec.network || gpus <= spec.gpus_per_node) return changes;
  const Network& network = *spec.network;
  const auto change_network = [&](Statement what) -> Network& {
    return change(std::move(what)).network.emplace(network);
  };
  const auto sold = std::ranges::lower_bound(nic_rates_gbps, 2 * network.gbps);
  const double faster = sold == nic_rates_gbps.end() ? 2 * network.gbps : *sold;
  change_network({Code::faster_nics, {{"gbps", faster}}}).gbps = faster;
  if (2 * network.nics_per_node <= spec.gpus_per_node) {
    change_network({Code::more_nics, {{"nics", 2 * network.nics_per_node}}}).nics_per_node *= 2;
  }
  if (network.fabric == LinkLayer::ethernet) {
    change_network({Code::roce_for_tcp}) = {LinkLayer::roce, network.nics_per_node, network.gbps,
                                            spec.gpu.gpudirect};
  }
  return changes;
}

// The change that `flags` ask for, as it turned out.
WhatIf evaluated(const AddedFlags& flags, const RankedJob& before, const RankedJob& after,
                 std::vector<Statement> to_training) {
  const model::Prediction& prediction = after.prediction;
  WhatIf what_if{.change = {Code::job_flags, {{"flags", command_words(flags)}}},
                 .tokens_per_s = after.speed(),
                 .filled = prediction.filled,
                 .side_effects = std::move(to_training)};
  what_if.unvalidated = !prediction.unvalidated.empty();
  if (!what_if.side_effects.empty()) what_if.kind = ChangeKind::training;
  if (before.speed() > 0) what_if.speedup = after.speed() / before.speed();
  if (prediction.host_bytes > before.prediction.host_bytes)
    what_if.side_effects.push_back({Code::host_memory_needed, {{"needed_gb", prediction.host_bytes / 1e9}}});
  return what_if;
}

class SpeedAdvice {
 public:
  SpeedAdvice(const RankedJob& ranked, const model::JobRequest& request)
      : ranked_(ranked),
        request_(request),
        pinned_(pinned_to(ranked.prediction.job, request)),
        tuned_(pinned_) {}

  std::vector<WhatIf> find() {
    add_settings();
    if (ranked_.cluster->modelled && ranked_.cluster->kind == RunKind::gpu_interconnect) add_hardware();
    return std::move(what_ifs_);
  }

 private:
  // Empty if it is no faster than `speed`, or makes the job a tight fit.
  std::optional<WhatIf> helping(const model::JobRequest& changed, double speed) const {
    const std::optional<RankedJob> after = best_job_on(*ranked_.cluster, changed);
    if (!after || after->speed() < speed * least_speedup_shown ||
        !model::framework_offers(after->prediction.job) ||
        after->prediction.filled > std::max(tight_fit_share, ranked_.prediction.filled))
      return std::nullopt;
    return evaluated(flags_between(pinned_, changed), ranked_, *after,
                     changes_to_training(pinned_.common, after->prediction.job, true));
  }

  // Each alone. Then the best of those that train the same, with the best on top of it for as long as one
  // helps.
  void add_settings() {
    std::optional<WhatIf> best;
    for (int round = 0;; ++round) {
      const double to_beat = best ? best->tokens_per_s : ranked_.speed();
      bool improved = false;
      for (const model::JobRequest& changed : speed_changes(model::JobRequest(tuned_), request_)) {
        const std::optional<WhatIf> what_if = helping(changed, to_beat);
        if (!what_if) continue;
        if (round == 0) what_ifs_.push_back(*what_if);
        if (what_if->kind != ChangeKind::setting || (best && what_if->tokens_per_s <= best->tokens_per_s))
          continue;
        best = what_if;
        tuned_ = changed;
        tuned_.common.strategy = changed.strategies.front();
        improved = true;
      }
      if (improved) continue;
      if (round > 1) what_ifs_.push_back(best.value());
      return;
    }
  }

  // New links may favour another placement, if the request allows HSDP.
  double speed_with(const NodeSpec& spec, const model::JobRequest& job) const {
    const model::ClusterModel cluster = rebuilt_with(spec, *ranked_.cluster);
    const std::optional<RankedJob> same = best_job_on(cluster, job);
    const double speed = same ? same->speed() : 0;
    if (std::ranges::count(request_.strategies, model::Strategy::hsdp) == 0) return speed;
    model::JobRequest hybrid = job;
    hybrid.strategies = {model::Strategy::hsdp};
    hybrid.common.shard_size = request_.common.shard_size;
    const std::optional<RankedJob> other = best_job_on(cluster, hybrid);
    return other && model::framework_offers(other->prediction.job) ? std::max(speed, other->speed()) : speed;
  }

  // Model against model, so that a gap between model and measurement is not taken for a gain.
  void add_hardware() {
    const NodeSpec& spec = ranked_.cluster->spec();
    const std::vector<HardwareChange> changes = hardware_changes(spec, ranked_.prediction.job.gpus);
    const double before = changes.empty() ? 0 : speed_with(spec, pinned_);
    if (before == 0) return;
    std::optional<double> tuned;
    for (const HardwareChange& changed : changes) {
      const double after = speed_with(changed.spec, pinned_);
      if (after < before * least_speedup_shown) continue;
      const bool free = changed.change.code == Code::p2p_everywhere;
      WhatIf what_if{changed.change, after / before, free ? ChangeKind::setting : ChangeKind::hardware,
                     ranked_.speed() * after / before, ranked_.prediction.filled};
      what_if.unvalidated = !ranked_.prediction.unvalidated.empty();
      // Nobody should pay for what the settings give.
      if (!free && !flags_between(pinned_, tuned_).empty()) {
        if (!tuned) tuned = speed_with(spec, tuned_);
        what_if.speedup_after_settings = speed_with(changed.spec, tuned_) / *tuned;
        if (*what_if.speedup_after_settings < least_speedup_shown) continue;
      }
      what_ifs_.push_back(std::move(what_if));
    }
  }

  const RankedJob& ranked_;
  const model::JobRequest& request_;
  model::JobRequest pinned_;
  model::JobRequest tuned_;  // with the settings that help
  std::vector<WhatIf> what_ifs_;
};

class FitAdvice {
 public:
  FitAdvice(const RankedJob& ranked, const model::JobRequest& request, const ReadJob& read_job)
      : ranked_(ranked), read_job_(read_job), asked_(narrowed_to(ranked.prediction.job, request)) {}

  std::vector<WhatIf> find() {
    const auto all = all_values<MemorySaver>();
    std::vector<MemorySaver> on_gpu;
    for (const MemorySaver saver : all) {
      if (saver != MemorySaver::offload_activations && saver != MemorySaver::offload_states)
        on_gpu.push_back(saver);
    }
    add_fewest(on_gpu);
    add_fewest({all.begin(), all.end()});
    bool adapters_fit = false;
    for (const MemorySaver saver : all) {
      if (saver == MemorySaver::four_bits && adapters_fit) continue;
      adapters_fit = add(with({saver}), *ranked_.cluster);
    }
    add_more_gpus();
    return std::move(what_ifs_);
  }

 private:
  ChangedRequest with(const std::vector<MemorySaver>& savers) const {
    return saving_memory(asked_, savers, read_job_);
  }

  // Many sets of savers come to the same flags.
  bool fits(const ChangedRequest& changed, const model::ClusterModel& cluster) {
    const auto [known, added] = tried_.emplace(changed.flags, false);
    if (added && !changed.flags.empty()) known->second = fits_on(cluster, changed.request);
    return known->second;
  }

  bool add(const ChangedRequest& change, const model::ClusterModel& cluster) {
    if (!fits(change, cluster)) return false;
    const auto& [flags, changed] = change;
    if (!listed_.insert(flags).second) return true;
    const std::optional<RankedJob> after = best_job_on(cluster, changed);
    if (!after || after->speed() == 0 || !model::framework_offers(after->prediction.job)) return false;
    const bool batch_searched = asked_.searched && asked_.searched->micro_batch;
    // What differs between the strategies that were asked for is no effect of this change.
    model::Job before = ranked_.prediction.job;
    if (changed.strategies == asked_.strategies) before.strategy = after->prediction.job.strategy;
    WhatIf& what_if = what_ifs_.emplace_back(evaluated(
        flags, ranked_, *after, changes_to_training(before, after->prediction.job, !batch_searched)));
    if (changed.gpus.front() > ranked_.cluster->gpus()) {
      what_if.change = {Code::more_gpus, {{"gpus", changed.gpus.front()}}};
      what_if.kind = ChangeKind::hardware;
    }
    return true;
  }

  // The gentlest savers up to the first with which the job fits, less those that it then does not need.
  void add_fewest(const std::vector<MemorySaver>& savers) {
    std::vector<MemorySaver> used;
    for (const MemorySaver saver : savers) {
      used.push_back(saver);
      if (!fits(with(used), *ranked_.cluster)) continue;
      for (auto i = std::ssize(used) - 2; i >= 0; --i) {
        std::vector<MemorySaver> fewer = used;
        fewer.erase(fewer.begin() + i);
        if (fits(with(fewer), *ranked_.cluster)) used = std::move(fewer);
      }
      add(with(used), *ranked_.cluster);
      return;
    }
  }

  void add_more_gpus() {
    model::JobRequest larger = asked_;
    const int given = asked_.gpus.front();
    for (int growth = 2; growth <= most_growth_to_fit && given <= most_job_gpus / growth; growth *= 2) {
      larger.gpus = {given * growth};
      if (add({flags_between(asked_, larger), larger}, sized_for(given * growth, *ranked_.cluster))) return;
    }
  }

  const RankedJob& ranked_;
  const ReadJob& read_job_;
  model::JobRequest asked_;
  std::map<AddedFlags, bool> tried_;
  std::set<AddedFlags> listed_;
  std::vector<WhatIf> what_ifs_;
};

}  // namespace

std::vector<WhatIf> what_would_help(const RankedJob& ranked, const model::JobRequest& request,
                                    const ReadJob& read_job) {
  if (!ranked.prediction.times) return {};
  std::vector<WhatIf> what_ifs = ranked.prediction.fits == false ? FitAdvice(ranked, request, read_job).find()
                                                                 : SpeedAdvice(ranked, request).find();
  std::ranges::stable_sort(what_ifs, {},
                           [](const WhatIf& each) { return std::pair(each.kind, -each.tokens_per_s); });
  return what_ifs;
}

std::vector<ScalingPoint> scaling_curve(const RankedJob& ranked, const model::JobRequest& request) {
  const model::Prediction& whole = ranked.prediction;
  if (!whole.times) return {};
  std::vector<ScalingPoint> curve;
  const auto add = [&](const model::Prediction& prediction) {
    if (prediction.times)
      curve.push_back({prediction.job.gpus, *prediction.times, prediction.fits.value_or(true)});
  };
  for (int gpus = 1; gpus < whole.job.gpus; gpus *= 2) {
    try {
      model::Job job = whole.job;
      job.gpus = gpus;
      if (job.shard_size) job.shard_size = std::clamp(job.data_ranks(), 1, *job.shard_size);
      add(model::predict_step(request.completed(job), *ranked.cluster));
    } catch (const InputError&) {
      continue;
    }
  }
  add(whole);
  return curve;
}

}  // namespace busgauge::analysis
