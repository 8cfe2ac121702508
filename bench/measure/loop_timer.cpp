#include "measure/loop_timer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/batch_layout.hpp"
#include "core/lists.hpp"
#include "core/statistics.hpp"
#include "measure/survey.hpp"
#include "measure/tcp_counters.hpp"

namespace busgauge::measure {
namespace {

// Sweeps may repeat for ever, so a point rests on this many of the latest.
constexpr std::size_t most_cycles_kept = 1000;

}  // namespace

LoopTimer::LoopTimer(RunContext& context, LoopMethod method, const std::vector<Group>& groups, Bytes buffer)
    : context_(context),
      method_(std::move(method)),
      buffer_(slice_bytes(buffer)),
      counters_before_(read_run_counters(context.device_set, context.recorder.run().topology)),
      records_points_(std::ranges::min(groups, {}, &Group::size).size() > 1) {
  context.session.enter({.name = "allocating buffers"});
  context.device_set.reserve(buffer_);
  communicators_ = connect_groups(context, groups);
  own_wrong_.resize(communicators_.group_of_own_rank.size());
  if (records_points_) context.recorder.add_groups(groups);
}

Bytes LoopTimer::bytes_on(const Group& group, const Operation& operation, Bytes requested) const {
  return shape_of(operation.collective, operation.type, requested, group.size(), method_.traffic).bytes;
}

Bytes LoopTimer::largest_bytes(const Operation& operation, Bytes requested) const {
  return std::ranges::max(mapped(communicators_.groups,
                                 [&](const Group& group) { return bytes_on(group, operation, requested); }));
}

RoundSample LoopTimer::run(Batch batch, Seconds expected) {
  batch.sample = ++batches_;
  batch.traffic = method_.traffic;
  enter_batch(context_, communicators_, batch, expected);
  RoundSample sample = context_.device_set.time(communicators_, batch);
  for (std::size_t slot = 0; slot < own_wrong_.size(); ++slot) {
    if (const auto& wrong = sample.own_results[slot].wrong; wrong && own_wrong_[slot] == 0)
      own_wrong_[slot] = wrong->elements;
  }
  for (const GroupSample& group : sample.groups) {
    // The rows say which sizes failed; one example is enough.
    if (group.wrong_data && !std::exchange(reported_wrong_data_, true))
      context_.recorder.add_findings({&*group.wrong_data, 1});
  }
  return sample;
}

// It is checked, makes NCCL connect, shows what NCCL chose, and tells the watchdog how long a loop may take.
RoundSample LoopTimer::run_one(Operation operation, Bytes bytes) {
  constexpr double widest_step = 16;  // a small operation's time says little of a far larger one's
  operation.graph = false;
  const double step = static_cast<double>(bytes) / static_cast<double>(latest_bytes_);
  RoundSample sample = run({.operation = operation, .bytes = bytes, .trace = true},
                           latest_time_ * std::min(step, widest_step));
  latest_bytes_ = bytes;
  latest_time_ = std::ranges::max(sample.groups, {}, &GroupSample::time).time;
  return sample;
}

// As in nccl-tests, operations take the buffer's slices in turn, so that few find their data in a cache.
RoundSample LoopTimer::run_many(const Operation& operation, Bytes bytes, const TimedLoop& loop) {
  const Bytes slices = std::min(buffer_ / slice_bytes(largest_bytes(operation, bytes)),
                                static_cast<Bytes>(loop.iterations) * loop.aggregated);
  const int most = std::numeric_limits<int>::max();
  return run({.operation = operation,
              .bytes = bytes,
              .operations = static_cast<int>(std::min<Bytes>(slices, most)),
              .loop = loop},
             latest_time_ * static_cast<double>(loop.operations() + 1));
}

void LoopTimer::warm_up(const Operation& operation, Bytes bytes, int operations) {
  if (operations == 0 || largest_bytes(operation, bytes) == 0) return;
  run_one(operation, bytes);
  // A loop runs one more than its iterations.
  if (operations > 1) run_many(operation, bytes, {.iterations = std::max(operations - 2, 1)});
}

Seconds LoopTimer::time_of(std::span<const int> ranks, std::span<const Seconds> times) const {
  std::vector<double> threads(ranks.size() / method_.ranks_per_thread);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    double& thread = threads[i / method_.ranks_per_thread];
    thread = std::max(thread, times[ranks[i]].count());
  }
  if (method_.rank_time == RankTime::first) return Seconds(threads.front());
  if (method_.rank_time == RankTime::mean) return Seconds(mean(threads));
  return Seconds(method_.rank_time == RankTime::fastest ? std::ranges::min(threads)
                                                        : std::ranges::max(threads));
}

LoopFigures LoopTimer::time(const Operation& operation, Bytes bytes) {
  if (largest_bytes(operation, bytes) == 0) {
    context_.session.enter({.name = "measuring"});
    return {};
  }
  RoundSample traced = run_one(operation, bytes);
  for (int check = 1; check < method_.checks; ++check) traced = run_one(operation, bytes);
  const RoundSample sample = run_many(operation, bytes, method_.loop);

  std::vector<std::pair<Seconds, std::uint64_t>> own;
  for (std::size_t slot = 0; slot < own_wrong_.size(); ++slot)
    own.emplace_back(sample.own_results[slot].time, std::exchange(own_wrong_[slot], 0));
  runtime::ControlGroup& control = context_.session.control();
  if (method_.loop.blocking == Blocking::all_ranks && method_.loop.aggregated == 1) {
    // Each iteration lasts until its slowest rank has ended it.
    std::vector<double> slowest(method_.loop.iterations);
    for (const BatchResult& result : sample.own_results) {
      for (std::size_t i = 0; i < result.iterations.size(); ++i)
        slowest.at(i) = std::max(slowest.at(i), result.iterations[i].count());
    }
    control.maximum(slowest);
    for (auto& rank : own) rank.first = Seconds(mean(slowest));
  }

  LoopFigures figures;
  std::vector<Seconds> times;
  std::vector<bool> failed;
  for (const auto& of_process : runtime::exchange(control, own)) {
    for (const auto& [rank_time, wrong] : of_process) {
      times.push_back(rank_time);
      failed.push_back(wrong > 0);
      figures.wrong_elements += wrong;
    }
  }
  figures.wrong_ranks = static_cast<int>(std::count(failed.begin(), failed.end(), true));
  figures.time = time_of(first_numbers(times.size()), times);

  for (std::size_t index = 0; records_points_ && index < communicators_.groups.size(); ++index) {
    const Group& group = communicators_.groups[index];
    const bool wrong = std::ranges::any_of(group.members, [&](int rank) { return failed[rank]; });
    record({.operation = operation,
            .group = index,
            .bytes = bytes_on(group, operation, bytes),
            .check = wrong ? DataCheck::failed : DataCheck::passed,
            .selection = traced.groups[index].selection},
           time_of(group.members, times));
  }
  return figures;
}

void LoopTimer::record(Point point, Seconds time) {
  if (point.bytes == 0) return;
  Series& series = series_[point.identity()];
  if (series.samples.size() == most_cycles_kept) series.samples.erase(series.samples.begin());
  series.samples.push_back(time);
  series.failed = series.failed || point.check == DataCheck::failed;
  if (series.failed) point.check = DataCheck::failed;
  point.time = summarize(series.samples);
  context_.recorder.update_points({&point, 1});
}

void LoopTimer::conclude() {
  context_.session.enter({.name = "reading counters"});
  context_.recorder.add_findings(transport_findings(context_.device_set, context_.recorder.run()));
  record_conclusions(context_, counters_before_);
}

}  // namespace busgauge::measure
