// For each tier: every group on its own, the slowest group size by size, and the selections that it took.

#include <algorithm>
#include <set>

#include "analysis/grading/wire_rate.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "report/run/sections.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_summary_rows = 100;

std::string spread_cell(const Timing& time) {
  if (!time.interval) return "";
  return fmt::format("{:.1f}%", 100 * ((time.interval->high - time.interval->low) / 2 / time.median));
}

std::string group_count_cell(const ShownTier& tier, std::size_t groups) {
  if (tier.like->concurrent) return groups > 1 ? fmt::format("{} concurrent", groups) : "concurrent";
  return groups > 1 ? fmt::format("{} alone", groups) : "";
}

std::vector<std::string> summary_row(const ShownTier& tier, const std::vector<ShownCurve>& curves) {
  const ShownCurve& slowest = curves.front();
  const Point& largest = slowest.largest();
  const auto latency = latency_of(slowest);
  return {tier_title(*tier.like),
          std::to_string(tier.like->size()),
          group_count_cell(tier, curves.size()),
          operation_label(largest.operation),
          format_bytes(largest.bytes),
          slowest.wrong_data ? "wrong data" : gbs_cell(slowest.bandwidth),
          slowest.wrong_data ? "" : spread_cell(largest.time),
          curves.size() > 1 && !curves.back().wrong_data ? gbs_cell(curves.back().bandwidth) : "",
          latency ? format_seconds(*latency) : "",
          largest.selection.transport.format()};
}

constexpr std::size_t most_tiers_detailed = 12;
constexpr std::size_t most_groups_listed = 16;
constexpr std::size_t most_sizes_listed = 48;
constexpr std::size_t most_selections_listed = 24;
constexpr std::size_t most_operations_abreast = 4;
constexpr std::size_t most_operations_detailed = 8;

using CurvesAbreast = std::span<const std::vector<ShownCurve>* const>;

// Slowest first, by the first operation that a group ran.
void add_group_table(Document& document, const Run& run, CurvesAbreast operations) {
  Table table{.columns = {{"Group", Align::left}}};
  std::map<std::size_t, std::size_t> rows;
  for (std::size_t column = 0; column < operations.size(); ++column) {
    table.columns.push_back({operation_label(operations[column]->front().largest().operation) + " GB/s"});
    const Bytes usual_size = operations[column]->back().largest().bytes;
    for (const ShownCurve& curve : *operations[column]) {
      const auto [row, is_new] = rows.try_emplace(curve.group, table.rows.size());
      if (is_new) table.rows.emplace_back(1 + operations.size()).front() = run.groups[curve.group].name;
      std::string& cell = table.rows[row->second][1 + column];
      cell = curve.wrong_data ? "wrong data" : gbs_cell(curve.bandwidth);
      if (curve.largest().bytes != usual_size) cell += " at " + format_bytes(curve.largest().bytes);
    }
  }
  add_trimmed_table(document, std::move(table), most_groups_listed);
}

// all_gather on 3 ranks runs 1008 bytes when asked for 1024, and belongs on the same line.
const Point* point_for_request(const Run& run, const ShownCurve& curve, Bytes requested) {
  const Operation& operation = curve.largest().operation;
  const Bytes rounded =
      shape_of(operation.collective, operation.type, requested, run.groups[curve.group].size()).bytes;
  for (const Bytes bytes : {requested, rounded}) {
    const auto found = std::ranges::lower_bound(curve.points, bytes, {}, &Point::bytes);
    if (found != curve.points.end() && (*found)->bytes == bytes) return *found;
  }
  return nullptr;
}

std::vector<Bytes> requested_sizes(const Run& run, CurvesAbreast operations) {
  std::map<Bytes, std::vector<const Point*>, std::greater<>> by_size;
  for (const auto* curves : operations) {
    for (const Point* point : curves->front().points) by_size[point->bytes].push_back(point);
  }
  std::set<const Point*> placed;
  std::vector<Bytes> sizes;
  for (const auto& [bytes, points] : by_size) {
    if (std::ranges::all_of(points, [&](const Point* point) { return placed.contains(point); })) continue;
    sizes.push_back(bytes);
    for (const auto* curves : operations) placed.insert(point_for_request(run, curves->front(), bytes));
  }
  std::ranges::reverse(sizes);
  return sizes;
}

std::vector<std::string> size_cells(const Run& run, const Point* point) {
  if (point == nullptr) return {"", "", ""};
  if (point->check == DataCheck::failed) return {"wrong data", "", ""};
  const auto wire = analysis::wire_rate(run, *point);
  return {format_seconds(point->time.median), format_bandwidth(run.bus_bandwidth_of(*point)),
          wire ? format_bandwidth(*wire) : ""};
}

void add_size_table(Document& document, const Run& run, CurvesAbreast operations) {
  const std::vector<Bytes> sizes = requested_sizes(run, operations);
  Table table{.columns = {{"Size"}}};
  for (const auto* curves : operations) {
    table.columns.insert(
        table.columns.end(),
        {{operation_label(curves->front().largest().operation)}, {"bus bandwidth"}, {"on the wire"}});
  }
  for (const Bytes bytes : thinned(sizes, most_sizes_listed)) {
    std::vector<std::string>& row = table.rows.emplace_back(1, format_bytes(bytes));
    for (const auto* curves : operations) {
      append(row, size_cells(run, point_for_request(run, curves->front(), bytes)));
    }
  }
  add_trimmed_table(document, std::move(table), most_sizes_listed);
  if (sizes.size() > most_sizes_listed) {
    document.add(Paragraph{
        fmt::format("{} of {} sizes; --format csv has them all.", most_sizes_listed, sizes.size())});
  }
}

// One line for each stretch of sizes with the same algorithm, protocol and transport.
void add_selection_table(Document& document, const ShownTier& tier) {
  Table table{.columns = {{"Route of", Align::left},
                          {"From"},
                          {"To"},
                          {"Algorithm", Align::left},
                          {"Protocol", Align::left},
                          {"Most channels"},
                          {"Transport", Align::left}}};
  for (const auto& [operation, curves] : tier.curves) {
    const std::vector<const Point*>& points = curves.front().points;
    for (auto next = points.begin(); next != points.end();) {
      const Point& first = **next;
      int channels = 0;
      for (; next != points.end() && (*next)->selection.algorithm == first.selection.algorithm &&
             (*next)->selection.protocol == first.selection.protocol &&
             (*next)->selection.transport == first.selection.transport;
           ++next) {
        channels = std::max(channels, (*next)->selection.channels);
      }
      if (first.selection.algorithm.empty()) continue;
      table.rows.push_back({operation_label(operation), format_bytes(first.bytes),
                            format_bytes(next[-1]->bytes), first.selection.algorithm,
                            first.selection.protocol, channels > 0 ? std::to_string(channels) : "",
                            first.selection.transport.format()});
    }
  }
  add_trimmed_table(document, std::move(table), most_selections_listed);
}

void add_tier(Document& document, const GradedRun& graded, const ShownTier& tier) {
  std::vector<const std::vector<ShownCurve>*> operations;
  for (const auto& [operation, curves] : tier.curves) {
    if (operations.size() < most_operations_detailed) operations.push_back(&curves);
  }
  const bool swept =
      std::ranges::any_of(operations, [](const auto* curves) { return curves->front().points.size() > 1; });
  const std::string which = tier.groups > 1 ? counted(tier.groups, "group") : tier.like->name;
  const std::string title = tier_title(*tier.like);
  document.add(Heading{fmt::format("{}: {}{} ranks{}", title,
                                   which == title ? "" : which + (tier.groups > 1 ? " of " : ", "),
                                   tier.like->size(), tier.like->concurrent ? ", run at once" : "")});
  if (swept) add_curve_charts(document, graded, tier);
  for (std::size_t first = 0; first < operations.size(); first += most_operations_abreast) {
    const auto abreast = CurvesAbreast(operations)
                             .subspan(first, std::min(most_operations_abreast, operations.size() - first));
    if (tier.groups > 1) add_group_table(document, graded.run, abreast);
    if (tier.groups > 1 && swept) document.add(Paragraph{"Each collective on its slowest group:"});
    if (tier.groups == 1 || swept) add_size_table(document, graded.run, abreast);
  }
  if (const std::size_t more = tier.curves.size() - operations.size(); more > 0) {
    document.add(Paragraph{fmt::format("{} more; --format csv has them all.", counted(more, "operation"))});
  }
  add_selection_table(document, tier);
}

}  // namespace

void add_tier_summary(Document& document, const GradedRun& graded) {
  if (graded.tiers.empty()) return;
  Table table{.columns = {{"Tier", Align::left},
                          {"Ranks"},
                          {"Groups"},
                          {"Collective", Align::left},
                          {"Size"},
                          {"Bus GB/s"},
                          {"+/-"},
                          {"Fastest group"},
                          {"Latency"},
                          {"Transport", Align::left}}};
  for (const ShownTier& tier : graded.tiers) {
    for (const auto& [operation, curves] : tier.curves) table.rows.push_back(summary_row(tier, curves));
  }
  const bool peers = std::ranges::any_of(graded.tiers, [](const ShownTier& tier) { return tier.groups > 1; });
  document.add(Heading{peers ? "Measured, by tier (its slowest group)" : "Measured, by tier"});
  add_trimmed_table(document, std::move(table), most_summary_rows);
}

void add_tier_details(Document& document, const GradedRun& graded) {
  const std::size_t shown = std::min(graded.tiers.size(), most_tiers_detailed);
  for (const ShownTier& tier : std::span(graded.tiers).first(shown)) add_tier(document, graded, tier);
  if (const std::size_t more = graded.tiers.size() - shown; more > 0) {
    document.add(Paragraph{fmt::format("{} more; --format csv has them all.", counted(more, "tier"))});
  }
}

}  // namespace busgauge::report
