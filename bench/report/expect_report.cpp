#include "cluster/healthy_topology.hpp"
#include "report/reports.hpp"
#include "report/wording/wording.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace busgauge::report {
namespace {

// "gpu 0,4 (across sockets)"
std::string group_label(const model::ExpectedGroup& group) {
  if (group.whole_cluster) return "world";
  std::string label = "gpu " + format_ranges(group.shape.local_gpus);
  if (group.shape.nodes > 1) label += fmt::format(" of {} nodes", group.shape.nodes);
  return group.scope == Scope::pcie ? fmt::format("{} ({})", label, format_tier(group.tier)) : label;
}

std::string sharing_sentence(const model::ExpectedCurve& curve) {
  if (curve.group.shape.groups_per_node == 1) return "";
  const std::string at_once =
      fmt::format(". The figures are for one of {} groups that run at once on each node",
                  curve.group.shape.groups_per_node);
  if (!curve.groups_per_link) return at_once + '.';
  if (curve.groups_per_link == 1) return at_once + ", on links of their own.";
  return fmt::format("{}, and {} of them share each {}.", at_once, *curve.groups_per_link,
                     curve.group.shape.nodes > 1 ? "NIC" : "link");
}

Bandwidth expected_busbw(const model::ExpectedCurve& curve, Bytes bytes, Seconds time) {
  return bus_bandwidth(curve.collective, bytes, curve.group.shape.ranks(), time);
}

std::string expected_range_text(const model::ExpectedCurve& curve, Bytes bytes,
                                const model::Estimate& estimate) {
  return fmt::format("{} to {}", gbs_cell(expected_busbw(curve, bytes, estimate.high)),
                     gbs_cell(expected_busbw(curve, bytes, estimate.low)));
}

Json expected_point_json(const model::ClusterModel& cluster, const model::ExpectedCurve& curve, Bytes bytes,
                         const model::Estimate& estimate) {
  Json point = Json::object();
  point["system"] = cluster.name();
  point["collective"] = curve.collective;
  point["scope"] = curve.group.scope;
  point["group"] = group_label(curve.group);
  point["ranks"] = curve.group.shape.ranks();
  point["bytes"] = bytes;
  point["time_us"] = to_us(estimate.time);
  point["time_us_low"] = to_us(estimate.low);
  point["time_us_high"] = to_us(estimate.high);
  point["busbw_gbs"] = expected_busbw(curve, bytes, estimate.time).gbs();
  point["limited_by"] = text_or_null(estimate.limited_by);
  point["algorithm"] = text_or_null(estimate.algorithm);
  point["protocol"] = text_or_null(estimate.protocol);
  point["basis"] = estimate.basis;
  point["caveat"] = text_or_null(caveat_of(cluster.kind));
  point["tier"] = text_or_null(format_tier(curve.group.tier));
  point["groups_per_node"] = curve.group.shape.groups_per_node;
  point["groups_per_link"] = curve.groups_per_link;
  return point;
}

Json expectations_json(const std::vector<model::Expectation>& expectations) {
  Json systems = Json::array();
  Json points = Json::array();
  std::vector<Finding> findings;
  for (const model::Expectation& expectation : expectations) {
    const model::ClusterModel& cluster = expectation.cluster;
    systems.push_back(
        {{"name", cluster.name()},
         {"hardware",
          text_or_null(cluster.modelled ? message_of(cluster::hardware_of(cluster.topology)) : "")},
         {"gpus", cluster.gpus()},
         {"price", cluster.price ? Json(cluster.price->amount) : Json()},
         {"assumed", messages_of(cluster.topology.assumptions)},
         {"caveat", text_or_null(caveat_of(cluster.kind))}});
    for (const model::ExpectedCurve& curve : expectation.curves) {
      for (const auto& [bytes, estimate] : curve.points)
        points.push_back(expected_point_json(cluster, curve, bytes, estimate));
    }
    for (const Finding& finding : expectation.advice) {
      if (std::ranges::find(findings, finding) == findings.end()) findings.push_back(finding);
    }
  }
  return {{"systems", std::move(systems)}, {"points", std::move(points)}, {"findings", worded(findings)}};
}

Table expected_curve_table(const model::ExpectedCurve& curve) {
  Table table{.columns = {{"size"},
                          {"time"},
                          {"bus GB/s"},
                          {"range"},
                          {"basis", Align::left},
                          {"algorithm", Align::left},
                          {"limited by", Align::left}}};
  for (const auto& [bytes, estimate] : curve.points) {
    table.rows.push_back({format_bytes(bytes), format_seconds(estimate.time),
                          gbs_cell(expected_busbw(curve, bytes, estimate.time)),
                          expected_range_text(curve, bytes, estimate), std::string(name_of(estimate.basis)),
                          std::string(estimate.algorithm), std::string(estimate.limited_by)});
  }
  return table;
}

Series expected_series(const model::ClusterModel& cluster, const model::ExpectedCurve& curve) {
  Series series{.name = fmt::format("{}, {}", cluster.name(), group_label(curve.group))};
  for (const auto& [bytes, estimate] : curve.points) {
    series.x.push_back(static_cast<double>(bytes));
    series.y.push_back(expected_busbw(curve, bytes, estimate.time).gbs());
    series.low.push_back(expected_busbw(curve, bytes, estimate.high).gbs());
    series.high.push_back(expected_busbw(curve, bytes, estimate.low).gbs());
    series.dashed = series.dashed || estimate.basis != Basis::measured;
  }
  return series;
}

void add_expected_charts(Document& document, const std::vector<model::Expectation>& expectations) {
  std::map<Collective, std::vector<Series>> by_collective;
  for (const model::Expectation& expectation : expectations) {
    for (const model::ExpectedCurve& curve : expectation.curves) {
      by_collective[curve.collective].push_back(expected_series(expectation.cluster, curve));
    }
  }
  for (auto& [collective, series] : by_collective) {
    document.add(LineChart{.title = std::string(name_of(collective)),
                           .x = {"message size", Scale::bytes},
                           .y = {"bus bandwidth, GB/s", Scale::logarithmic},
                           .series = std::move(series)});
  }
}

// Each curve at its largest size, with the systems of one tier and collective on adjacent rows.
Table expected_tiers_table(const std::vector<model::Expectation>& expectations) {
  std::multimap<std::pair<Scope, Collective>, std::vector<std::string>> rows;
  for (const model::Expectation& expectation : expectations) {
    for (const model::ExpectedCurve& curve : expectation.curves) {
      const auto& [bytes, estimate] = curve.points.back();
      rows.insert(
          {{curve.group.scope, curve.collective},
           {std::string(name_of(curve.group.scope)), std::string(name_of(curve.collective)),
            expectation.cluster.name(), group_label(curve.group), std::to_string(curve.group.shape.ranks()),
            format_bytes(bytes), gbs_cell(expected_busbw(curve, bytes, estimate.time)),
            expected_range_text(curve, bytes, estimate), std::string(name_of(estimate.basis))}});
    }
  }
  Table table{.columns = {{"scope", Align::left},
                          {"collective", Align::left},
                          {"system", Align::left},
                          {"group", Align::left},
                          {"ranks"},
                          {"size"},
                          {"bus GB/s"},
                          {"range"},
                          {"basis", Align::left}}};
  for (auto& [tier, row] : rows) table.rows.push_back(std::move(row));
  return table;
}

void add_expected_system(Document& document, const model::Expectation& expectation) {
  const model::ClusterModel& cluster = expectation.cluster;
  document.add(Heading{cluster.name()});
  Facts facts{{{"hardware", cluster.modelled ? message_of(cluster::hardware_of(cluster.topology))
                                             : "known only by its measurements"}}};
  if (!cluster.topology.assumptions.empty())
    facts.rows.emplace_back("assumed",
                            fmt::format("{}", fmt::join(messages_of(cluster.topology.assumptions), "; ")));
  document.add(facts);
  if (expectation.curves.empty())
    document.add(Paragraph{"It has no group of two or more ranks in these scopes."});
  for (const model::ExpectedCurve& curve : expectation.curves) {
    const std::string which =
        curve.group.whole_cluster
            ? ""
            : fmt::format(": {}, scope {}", group_label(curve.group), curve.group.scope);
    document.add(Paragraph{fmt::format("{} on {} ranks{}{}", curve.collective, curve.group.shape.ranks(),
                                       which, sharing_sentence(curve))});
    document.add(expected_curve_table(curve));
  }
  if (!expectation.advice.empty()) document.add(FindingList{worded(expectation.advice)});
}

Document expectations_document(const std::vector<model::Expectation>& expectations) {
  Document document{.title = "Expected collective times"};
  for (const model::Expectation& expectation : expectations) {
    const model::ClusterModel& cluster = expectation.cluster;
    if (cluster.kind != RunKind::gpu_interconnect)
      document.add(Paragraph{fmt::format("{}: {}", cluster.name(), caveat_of(cluster.kind))});
  }
  if (expectations.size() > 1) {
    document.add(Heading{"Side by side"});
    document.add(expected_tiers_table(expectations));
  }
  add_expected_charts(document, expectations);
  for (const model::Expectation& expectation : expectations) add_expected_system(document, expectation);
  return document;
}

}  // namespace

Report expect_report(const std::vector<model::Expectation>& expectations) {
  return {.document = [&] { return expectations_document(expectations); },
          .json = [&] { return expectations_json(expectations); },
          .rows = "points"};
}

}  // namespace busgauge::report
