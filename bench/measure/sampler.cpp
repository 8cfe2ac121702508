#include "measure/sampler.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "core/batch_layout.hpp"

namespace busgauge::measure {
namespace {

// Beyond this ratio of sizes, the smaller one's time says too little about the larger one's.
constexpr double widest_trusted_step = 4;

// One operation at one size, which all groups run at once.
struct SizeTrial {
  struct Series {
    Point point;  // bytes 0: too small for this group
    std::vector<Seconds> samples;
  };
  Batch batch;
  std::vector<Series> groups;
  Seconds slowest{};  // of one operation, in the latest sample
  Seconds cost{};     // of the latest sample
  int taken = 0;
  int allowed = 0;
  bool precise = false;

  int left() const { return precise ? 0 : std::max(allowed - taken, 0); }
};

class RoundSampler {
 public:
  RoundSampler(std::span<const Group> groups, Bytes buffer, const SamplingPolicy& policy,
               const SamplerHooks& hooks)
      : groups_(groups), buffer_(buffer), policy_(policy), hooks_(hooks), accused_(groups.size()) {}

  // Takes the first sample of each size, from small to large, so that each tells what the next will cost.
  void take_first_samples(const Operation& operation, std::span<const Bytes> sizes) {
    const std::size_t first = trials_.size();
    for (const Bytes bytes : sizes) {
      SizeTrial trial = make_trial(operation, bytes);
      if (std::ranges::all_of(trial.groups, [](const auto& series) { return series.point.bytes == 0; }))
        continue;
      const SizeTrial* smaller = trials_.size() > first ? &trials_.back() : nullptr;
      if (smaller != nullptr) {
        const auto same_bytes = [](const auto& a, const auto& b) { return a.point.bytes == b.point.bytes; };
        if (std::ranges::equal(trial.groups, smaller->groups, same_bytes)) continue;
        const double step = static_cast<double>(bytes) / static_cast<double>(smaller->batch.bytes);
        if (step <= widest_trusted_step) trial.slowest = smaller->slowest * step;
        if (policy_.longest_operation && trial.slowest > *policy_.longest_operation) return report_cut(trial);
      }
      try {
        take_first_sample(trial, smaller);
      } catch (const InputError& refusal) {
        if (!policy_.skips_refused) throw;
        return report_refusal(trial, refusal);
      }
      trials_.push_back(std::move(trial));
    }
  }

  void take_passes() {
    std::vector<Seconds> costs;
    costs.reserve(trials_.size());
    for (const SizeTrial& trial : trials_) costs.push_back(trial.cost);
    const std::vector<int> counts = share_budget(policy_, costs);
    int passes = 0;
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      trials_[i].allowed = counts[i];
      passes = std::max(passes, trials_[i].allowed - 1);
    }

    std::vector<int> order(trials_.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937 shuffler;  // seeded alike on every rank
    for (int pass = 0; pass < passes; ++pass) {
      std::ranges::shuffle(order, shuffler);
      for (const int i : order) {
        SizeTrial& trial = trials_[i];
        if (trial.left() > 0 && is_due(pass, passes, trial.allowed - 1, i)) keep(trial, run(trial));
      }
      Seconds left{};
      for (const SizeTrial& trial : trials_) left += trial.cost * trial.left();
      hooks_.progress(left);
    }
  }

 private:
  SizeTrial make_trial(const Operation& operation, Bytes bytes) const {
    SizeTrial trial{.batch = {.operation = operation, .bytes = bytes}};
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const BufferShape shape = shape_of(operation.collective, operation.type, bytes, groups_[group].size());
      trial.groups.push_back(
          {{.operation = operation, .group = group, .bytes = shape.bytes, .check = DataCheck::passed}});
    }
    return trial;
  }

  // P2P has no proxy thread to wake, so there an operation that fills a batch needs no warm-up.
  BatchRules batch_rules(const SizeTrial& trial) const {
    const auto only_p2p = [](const SizeTrial::Series& series) {
      return series.point.selection.transport == Transports{Transport::p2p};
    };
    BatchRules rules = policy_.batch;
    if (std::ranges::all_of(trial.groups, only_p2p)) rules.longest_warmed = rules.length;
    return rules;
  }

  // NCCL connects each algorithm when it is first used, inside the call, so a first use is never a sample.
  void take_first_sample(SizeTrial& trial, const SizeTrial* smaller) {
    const Seconds expected = trial.slowest;
    trial.batch.trace = true;
    const RoundSample first = run(trial);
    trial.batch.trace = false;
    bool same_selection = smaller != nullptr;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      trial.groups[group].point.selection = first.groups[group].selection;
      // An NCCL that names its transport but not its algorithm may have changed to another unseen.
      const NcclSelection& selection = first.groups[group].selection;
      same_selection = same_selection && smaller->groups[group].point.selection == selection &&
                       selection.algorithm.empty() == selection.transport.empty();
    }
    const BatchRules rules = batch_rules(trial);
    const bool costly = std::min(expected, trial.slowest) > rules.longest_warmed;
    if (costly && same_selection) return keep(trial, first);

    // The first operation may have connected, and it paid for its launch alone, so the batch grows in steps.
    const auto fitting = [&] {
      return batch_length_for(trial.slowest, buffer_ / slice_bytes(trial.batch.bytes), rules);
    };
    while (true) {
      const BatchLength length = fitting();
      trial.batch.operations = length.timed + length.warm_up;
      trial.batch.warm_up = length.warm_up;
      const RoundSample sample = run(trial);
      if (2 * fitting().timed <= 3 * length.timed) return keep(trial, sample);
    }
  }

  RoundSample run(SizeTrial& trial) {
    trial.batch.sample = ++batches_;
    RoundSample sample = hooks_.time(trial.batch, trial.slowest * trial.batch.operations);
    trial.slowest = std::ranges::max(sample.groups, {}, &GroupSample::time).time;
    trial.cost = sample.elapsed;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const auto& wrong_data = sample.groups[group].wrong_data;
      if (!wrong_data) continue;
      trial.groups[group].point.check = DataCheck::failed;
      // The points say which sizes failed; one example for each group and collective is enough.
      if (accused_[group].insert(trial.batch.operation.collective).second) hooks_.report(*wrong_data);
    }
    return sample;
  }

  void keep(SizeTrial& trial, const RoundSample& sample) {
    ++trial.taken;
    trial.precise = true;
    std::vector<Point> changed;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      auto& [point, samples] = trial.groups[group];
      if (point.bytes == 0) continue;
      samples.push_back(sample.groups[group].time);
      point.time = summarize(samples);
      changed.push_back(point);
      const int timed = trial.batch.timed();
      trial.precise = trial.precise && (is_precise(policy_, samples, timed) ||
                                        (policy_.stops_at_launch_noise && is_reproducible(policy_, samples)));
    }
    hooks_.record(changed);
  }

  void report_cut(const SizeTrial& trial) const {
    hooks_.report({Code::size_too_slow,
                   Severity::note,
                   Subject::of_setting("--sizes"),
                   {{"collective", trial.batch.operation.collective},
                    {"bytes", ByteCount{trial.batch.bytes}},
                    {"group", GroupName{groups_.front().name}},
                    {"time", trial.slowest}}});
  }

  void report_refusal(const SizeTrial& trial, const InputError& refusal) const {
    hooks_.report({Code::operation_refused,
                   Severity::warning,
                   Subject::of_setting("--try"),
                   {{"operation", operation_label(trial.batch.operation)},
                    {"bytes", ByteCount{trial.batch.bytes}},
                    {"group", GroupName{groups_.front().name}},
                    {"reason", ForeignText{refusal.what()}}}});
  }

  std::span<const Group> groups_;
  Bytes buffer_;
  const SamplingPolicy& policy_;
  const SamplerHooks& hooks_;
  std::vector<SizeTrial> trials_;
  std::vector<std::set<Collective>> accused_;
  std::uint64_t batches_ = 0;
};

}  // namespace

void sample_round(std::span<const Group> groups, const Cases& sweep, Bytes buffer,
                  const SamplingPolicy& policy, const SamplerHooks& hooks) {
  RoundSampler sampler(groups, buffer, policy, hooks);
  for (const Operation& operation : sweep.operations) sampler.take_first_samples(operation, sweep.sizes);
  sampler.take_passes();
}

}  // namespace busgauge::measure
