#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/grading/wire_rate.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/units.hpp"
#include "report/burn_in/burn_in.hpp"
#include "report/run/sections.hpp"
#include "report/verdict_report.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

// As many digits as the result file keeps, so that `run` and a later `show` print the same times.
double seven_digits(double value) {
  static constexpr int decimals_of_one = 6;
  if (!std::isnormal(value)) return value;
  const double scale = std::pow(10.0, decimals_of_one - std::floor(std::log10(value)));
  return scale >= 1 ? std::round(value * scale) / scale : std::round(value);
}

double printed_us(Seconds time) { return seven_digits(to_us(time)); }

// Appends members without the search for an equal key that operator[] makes: a run may have a million points.
class PointMembers {
 public:
  PointMembers() { members().reserve(usual_count); }

  template <class Value>
  void add(const char* key, Value&& value) {
    members().Container::emplace_back(key, std::forward<Value>(value));
  }

  Json take() && { return std::move(object_); }

 private:
  static constexpr std::size_t usual_count = 13;
  Json::object_t& members() { return object_.get_ref<Json::object_t&>(); }
  Json object_ = Json::object();
};

void add_unusual_operation(PointMembers& row, const Operation& operation) {
  if (operation.in_place) row.add("in_place", true);
  if (operation.graph) row.add("graph", true);
  if (operation.registration != Registration::none) row.add("registration", operation.registration);
  if (operation.root != 0) row.add("root", operation.root);
}

void add_sample_members(PointMembers& row, const Timing& time) {
  if (time.samples == 0) return;
  row.add("samples", time.samples);
  row.add("time_us_mean", printed_us(time.mean));
  row.add("time_us_best", printed_us(time.best));
  row.add("time_us_p95", printed_us(time.tail));
  if (time.worst) row.add("time_us_worst", printed_us(*time.worst));
  if (!time.interval) return;
  row.add("time_us_low", printed_us(time.interval->low));
  row.add("time_us_high", printed_us(time.interval->high));
}

void add_selection_members(PointMembers& row, const Run& run, const Point& point) {
  const NcclSelection& selection = point.selection;
  if (!selection.algorithm.empty()) row.add("algorithm", selection.algorithm);
  if (!selection.protocol.empty()) row.add("protocol", selection.protocol);
  if (selection.channels > 0) row.add("channels", selection.channels);
  if (!selection.transport.empty()) row.add("transport", selection.transport.format());
  if (const auto wire = analysis::wire_rate(run, point)) row.add("wire_gbs", seven_digits(wire->gbs()));
}

Json shown_point_json(const GradedRun& graded, const Point& point, std::size_t nodes, bool name_file) {
  const Run& run = graded.run;
  const Group& group = run.group_of(point);
  const double time_us = printed_us(point.time.median);
  PointMembers row;
  if (name_file) row.add("file", run.label);
  row.add("collective", point.operation.collective);
  row.add("scope", group.scope);
  row.add("group", group.name);
  row.add("ranks", group.size());
  row.add("bytes", point.bytes);
  row.add("time_us", time_us);
  row.add("busbw_gbs",
          seven_digits(
              bus_bandwidth(point.operation.collective, point.bytes, group.size(), from_us(time_us)).gbs()));
  row.add("type", point.operation.type);
  row.add("reduction", point.operation.reduction);
  row.add("concurrent", group.concurrent);
  row.add("check", point.check);
  if (nodes > 0) row.add("nodes", nodes);
  if (group.tier != Tier{}) row.add("tier", format_tier(group.tier));
  if (group.retest) row.add("retest", true);
  add_unusual_operation(row, point.operation);
  add_sample_members(row, point.time);
  add_selection_members(row, run, point);
  if (const model::Estimate* const expected = graded.expected(point)) {
    row.add("expected_us", printed_us(expected->time));
    row.add("expected_us_low", printed_us(expected->low));
    row.add("expected_us_high", printed_us(expected->high));
  }
  // On every row, so that the caveats survive in a CSV.
  if (run.backend != Backend::nccl) row.add("backend", run.backend);
  if (run.shared_gpu) row.add("shared_gpu", true);
  if (!run.complete) row.add("complete", false);
  return std::move(row).take();
}

void each_shown_point(const RowSink& take, const GradedRun& graded, bool name_file) {
  const Run& run = graded.run;
  std::vector<std::size_t> nodes;
  nodes.reserve(run.groups.size());
  for (const Group& group : run.groups) nodes.push_back(run.hosts_of(group).size());
  for (const ShownTier& tier : graded.tiers) {
    std::vector<const ShownCurve*> curves;
    for (const auto& [operation, peers] : tier.curves) {
      for (const ShownCurve& curve : peers) curves.push_back(&curve);
    }
    std::ranges::stable_sort(curves, {}, &ShownCurve::group);
    for (const ShownCurve* curve : curves) {
      for (const Point* point : curve->points) {
        take(shown_point_json(graded, *point, nodes[curve->group], name_file));
      }
    }
  }
}

template <class Item, class Describe>
Json json_list_of(const std::vector<Item>& items, Describe describe) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

void add_run_members(Json& json, const GradedRun& graded) {
  const Run& run = graded.run;
  json.update(
      {{"file", text_or_null(run.label)},
       {"origin", run.origin},
       {"backend", run.backend},
       {"shared_gpu", run.shared_gpu},
       {"started", run.started ? Json(format_utc(*run.started)) : Json()},
       {"duration_s", run.duration},
       {"versions", run.versions},
       {"settings", run.settings},
       {"topology_given_in", text_or_null(run.topology.given_in)},
       {"graded_as",
        graded.grading.system ? Json(message_of(cluster::hardware_of(*graded.grading.system))) : Json()}});
  json["overlap"] =
      run.overlap ? Json{{"compute", run.overlap->compute}, {"communication", run.overlap->communication}}
                  : Json();
  json.update(burn_in_json(run));
  json["groups"] = json_list_of(run.groups, [&](const Group& group) {
    return Json{{"group", group.name},
                {"scope", group.scope},
                {"tier", text_or_null(format_tier(group.tier))},
                {"concurrent", group.concurrent},
                {"retest", group.retest},
                {"groups_per_node", group.groups_per_node},
                {"members", group.members},
                {"hosts", run.hosts_of(group)}};
  });
  json["grades"] = json_list_of(graded.grading.tiers, [&](const analysis::TierGrade& grade) {
    const Group& group = run.groups[grade.group];
    return Json{{"scope", group.scope},
                {"group", group.name},
                {"collective", grade.collective},
                {"bytes", grade.bytes},
                {"grade", grade.grade},
                {"verdict", grade.verdict},
                {"pass_mark_gbs", grade.pass_mark},
                {"bytes_needed", grade.size_needed > 0 ? Json(grade.size_needed) : Json()},
                {"busbw_gbs", grade.measured},
                {"expected_gbs", grade.expected},
                {"expected_gbs_low", grade.range.low},
                {"expected_gbs_high", grade.range.high},
                {"best_path_gbs", grade.best},
                {"limited_by", grade.limited_by}};
  });
  json["probes"] = json_list_of(run.probes, [](const LinkProbe& probe) {
    const double time_us = printed_us(probe.time.median);
    return Json{{"direction", probe.direction},
                {"engine", probe.engine},
                {"rank", probe.rank},
                {"peer", probe.peer},
                {"bytes", probe.bytes},
                {"time_us", time_us},
                {"gbs", seven_digits(Bandwidth(static_cast<double>(probe.bytes), from_us(time_us)).gbs())},
                {"check", probe.check}};
  });
  json["counters"] = json_list_of(run.counters, [](const Counter& counter) {
    return Json{{"host", counter.host},
                {"device", counter.device},
                {"name", counter.name},
                {"before", counter.before},
                {"after", counter.after}};
  });
}

}  // namespace

Json runs_json(std::span<const GradedRun> runs, const analysis::Conclusion& conclusion) {
  const auto caveat = [](const GradedRun& graded) { return caveat_of(graded.run.kind()); };
  const auto with_caveat =
      std::ranges::find_if(runs, [&](const GradedRun& graded) { return !caveat(graded).empty(); });
  Json json = conclusion_json(conclusion);
  json["caveat"] = with_caveat == runs.end() ? Json() : Json(caveat(*with_caveat));
  if (runs.size() == 1) {
    add_run_members(json, runs[0]);
    return json;
  }
  for (const GradedRun& graded : runs) {
    Json own{{"complete", graded.run.complete}, {"caveat", text_or_null(caveat(graded))}};
    add_run_members(own, graded);
    json["runs"].push_back(std::move(own));
  }
  return json;
}

void each_point_json(std::span<const GradedRun> runs, const RowSink& take) {
  for (const GradedRun& graded : runs) each_shown_point(take, graded, runs.size() > 1);
}

}  // namespace busgauge::report
