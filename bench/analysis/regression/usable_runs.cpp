#include "analysis/regression/usable_runs.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "analysis/regression/bands.hpp"

namespace busgauge::analysis {
namespace {

Statement shapes_differ(const Run& run, const Statement& run_has, const Run& baseline,
                        const Statement& baseline_has) {
  return {Code::shapes_differ,
          {{"run", ForeignText{run.label}},
           {"run_has", run_has},
           {"baseline", ForeignText{baseline.label}},
           {"baseline_has", baseline_has}}};
}

// Each of these is empty where the file does not say.

std::optional<Statement> rank_shape(const Run& run) {
  if (run.rank_count() == 0) return std::nullopt;
  return Statement{Code::shape_ranks, {{"ranks", run.rank_count()}}};
}

std::optional<Statement> host_shape(const Run& run) {
  if (run.ranks.empty()) return std::nullopt;
  const int hosts = std::ranges::max(run.ranks, {}, &Rank::node).node + 1;
  return Statement{Code::shape_ranks, {{"ranks", run.ranks.size()}, {"hosts", hosts}}};
}

std::optional<Statement> backend_shape(const Run& run) {
  return Statement{Code::shape_backend, {{"backend", run.backend}, {"shared_gpu", run.shared_gpu}}};
}

Statement operations_shape(const Run& run) {
  std::set<Operation> operations;
  std::set<std::pair<std::string_view, int>> kinds_of_group;
  for (const Point& point : run.points) operations.insert(point.operation);
  for (const Group& group : run.groups) kinds_of_group.emplace(name_of(group.scope), group.size());
  std::vector<std::string> names;
  std::ranges::transform(operations, std::back_inserter(names), operation_label);
  std::vector<Statement> groups;
  groups.reserve(kinds_of_group.size());
  for (const auto& [scope, ranks] : kinds_of_group)
    groups.push_back({Code::shape_group, {{"scope", scope}, {"ranks", ranks}}});
  return {Code::shape_operations, {{"operations", names}, {"groups", groups}}};
}

Statement sweep_shape(const Sweep& sweep, std::vector<Field> evidence) {
  evidence.push_back({"count", if_several(sweep.points.size())});
  evidence.push_back({"sizes", size_range({sweep.points.front().bytes, sweep.points.back().bytes})});
  return {Code::shape_sweep, std::move(evidence)};
}

// A point of `sweep` that `other` skipped, although it went on to larger sizes.
const Point* skipped_point(const Sweep& sweep, const Sweep& other) {
  const auto found = std::ranges::find_if(sweep.points, [&](const Point& point) {
    return point.bytes < other.points.back().bytes && other.at(point.bytes) == nullptr;
  });
  return found == sweep.points.end() ? nullptr : &*found;
}

// Sizes must agree up to the largest that both reach: memory or a time budget may cut a sweep short.
std::optional<Statement> sizes_difference(const Track& track, const Run& baseline, const Run& run) {
  const Sweep& last = track.sweeps.back();
  for (const Sweep& sweep : track.sweeps) {
    if (sweep.run == last.run) break;
    const Point* odd = skipped_point(sweep, last);
    if (odd == nullptr) odd = skipped_point(last, sweep);
    if (odd == nullptr) continue;
    const Statement now = sweep_shape(
        last, {{"operation", operation_label(track.operation)}, {"group", GroupName{track.group->name}}});
    return shapes_differ(run, now, baseline, sweep_shape(sweep, {{"unshared_size", ByteCount{odd->bytes}}}));
  }
  return std::nullopt;
}

struct ShapeDifference {
  std::optional<Statement> how;
  bool unrelated = false;  // another benchmark on the same kind of launch
};

ShapeDifference shape_difference(const Run& baseline, const Run& run) {
  for (const auto shape : {rank_shape, host_shape, backend_shape}) {
    const auto before = shape(baseline);
    const auto now = shape(run);
    if (before && now && before != now) return {shapes_differ(run, *now, baseline, *before)};
  }
  if (!run.complete) return {};
  const std::vector<Track> shared = shared_tracks(baseline, run);
  if (shared.empty())
    return {shapes_differ(run, operations_shape(run), baseline, operations_shape(baseline)), true};
  for (const Track& track : shared) {
    if (auto difference = sizes_difference(track, baseline, run)) return {std::move(difference)};
  }
  return {};
}

}  // namespace

void sort_oldest_first(std::span<Run> runs) {
  std::ranges::stable_sort(
      runs, [](const Run& a, const Run& b) { return strverscmp(a.label.c_str(), b.label.c_str()) < 0; });
  std::vector<Run*> places;
  std::vector<Run> timed;
  for (Run& run : runs) {
    if (!run.started) continue;
    places.push_back(&run);
    timed.push_back(std::move(run));
  }
  std::ranges::stable_sort(timed, {}, &Run::started);
  for (std::size_t i = 0; i < timed.size(); ++i) *places[i] = std::move(timed[i]);
}

std::vector<const Run*> sound_runs(std::span<const Run> runs, std::vector<Finding>& findings) {
  std::vector<const Run*> sound;
  for (const Run& run : runs) {
    if (run.has_wrong_data()) {
      findings.push_back({Code::wrong_data_run_left_out, Severity::warning, Subject::of_file(run.label)});
    } else if (!run.complete) {
      findings.push_back({Code::incomplete_run_left_out, Severity::warning, Subject::of_file(run.label)});
    } else {
      sound.push_back(&run);
    }
  }
  if (!sound.empty()) return sound;
  throw InputError("no run is usable: {} {}", runs.back().label,
                   runs.back().has_wrong_data() ? "has wrong data" : "did not finish");
}

void keep_same_shape(std::vector<const Run*>& baselines, const Run& run, std::vector<Finding>& findings) {
  struct Related {
    const Run* baseline;
    std::optional<Statement> difference;
  };
  std::vector<Related> related;
  std::vector<Statement> unrelated;
  for (const Run* baseline : baselines) {
    ShapeDifference difference = shape_difference(*baseline, run);
    if (difference.unrelated && difference.how) {
      unrelated.push_back(std::move(*difference.how));
    } else {
      related.push_back({baseline, std::move(difference.how)});
    }
  }
  const std::size_t superseded = drop_before_acceptance(related, &Related::baseline);

  std::vector<const Run*> same;
  std::vector<Statement> other;
  std::size_t others_first = 0;
  for (const auto& [baseline, difference] : related) {
    if (difference) {
      other.push_back(*difference);
    } else {
      if (same.empty()) others_first = other.size();
      same.push_back(baseline);
    }
  }
  if (same.empty()) throw ShapeMismatch((other.empty() ? unrelated : other).back());
  // Another shape that came first was the cluster's, unless it was a lone trial.
  const bool accepted_other = others_first > 0 && related.front().baseline->accepted;
  if (others_first > 1 || others_first >= same.size() || accepted_other) throw ShapeMismatch(other.front());
  if (superseded > 0) {
    findings.push_back({Code::baselines_before_acceptance,
                        Severity::note,
                        Subject::of_setting("--baseline"),
                        {{"runs", superseded}, {"accepted", ForeignText{same.front()->label}}}});
  }
  const auto report = [&](Code code, Severity severity, const std::vector<Statement>& left_out) {
    if (left_out.empty()) return;
    findings.push_back({code,
                        severity,
                        Subject::of_setting("--baseline"),
                        {{"runs", left_out.size()}, {"difference", left_out.back()}}});
  };
  report(Code::other_shapes_left_out, Severity::warning, other);
  report(Code::other_benchmarks_left_out, Severity::note, unrelated);
  baselines = std::move(same);
}

}  // namespace busgauge::analysis
