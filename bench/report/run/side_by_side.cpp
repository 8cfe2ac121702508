// Several runs of any shape, tier by tier.

#include <algorithm>
#include <filesystem>
#include <limits>

#include "report/run/sections.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_runs_abreast = 4;
constexpr std::size_t most_rows_compared = 100;
constexpr std::size_t most_comparison_charts = 6;

// The data type does not change what a link carries, so runs that differ in it still share a line.
struct ComparedLine {
  std::string tier;
  Collective collective = Collective::all_reduce;
  std::vector<const ShownCurve*> curves;  // for each run its slowest of the largest groups, or none
};

std::vector<ComparedLine> compared_lines(std::span<const GradedRun> runs) {
  std::map<std::tuple<Scope, std::string, Collective>, ComparedLine> lines;
  for (std::size_t column = 0; column < runs.size(); ++column) {
    for (const ShownTier& tier : runs[column].tiers) {
      if (tier.like->retest) continue;
      for (const auto& [operation, curves] : tier.curves) {
        ComparedLine& line = lines[{tier.like->scope, format_tier(tier.like->tier), operation.collective}];
        if (line.curves.empty())
          line = {tier_title(*tier.like), operation.collective, std::vector<const ShownCurve*>(runs.size())};
        const auto order = [&](const ShownCurve& curve) {
          return std::tuple(!curve.wrong_data, -runs[column].run.groups[curve.group].size(),
                            curve.bandwidth.gbs());
        };
        const ShownCurve*& chosen = line.curves[column];
        if (chosen == nullptr || order(curves.front()) < order(*chosen)) chosen = &curves.front();
      }
    }
  }
  std::vector<ComparedLine> ordered;
  ordered.reserve(lines.size());
  for (auto& [key, line] : lines) ordered.push_back(std::move(line));
  return ordered;
}

// Bandwidth grows with size, so runs are compared at the largest size that all of them reached.
Bytes common_size(const ComparedLine& line) {
  Bytes common = std::numeric_limits<Bytes>::max();
  for (const ShownCurve* curve : line.curves) {
    if (curve != nullptr) common = std::min(common, curve->largest().bytes);
  }
  return common;
}

std::string compared_bandwidth(const GradedRun& graded, const ShownCurve& curve, Bytes size) {
  static constexpr double same_size = 1.01;  // rank counts round sizes differently
  if (curve.wrong_data) return "wrong data";
  const auto distance = [&](const Point* point) {
    return static_cast<double>(std::max(point->bytes, size)) /
           static_cast<double>(std::min(point->bytes, size));
  };
  const Point* const point = *std::ranges::min_element(curve.points, {}, distance);
  const analysis::TierGrade* const grade = graded.grade_of(curve);
  return fmt::format("{} ({} ranks{}{})", gbs_cell(graded.run.bus_bandwidth_of(*point)),
                     graded.run.groups[curve.group].size(),
                     distance(point) > same_size ? ", at " + format_bytes(point->bytes) : "",
                     grade != nullptr && grade->grade == analysis::Grade::below ? ", below model" : "");
}

std::string compared_latency(const ShownCurve& curve) {
  const auto latency = latency_of(curve);
  return latency
             ? fmt::format("{} at {}", format_seconds(*latency), format_bytes(curve.points.front()->bytes))
             : "";
}

void add_compared_files(Document& document, std::span<const GradedRun> runs) {
  Table table{.columns = {{"", Align::left},
                          {"File", Align::left},
                          {"Ranks", Align::left},
                          {"NCCL", Align::left},
                          {"Caveat", Align::left}}};
  for (const GradedRun& graded : runs) {
    const Run& run = graded.run;
    const auto nccl = run.versions.find("nccl");
    std::string caveat = run.backend != Backend::nccl ? "host memory" : run.shared_gpu ? "shared GPU" : "";
    if (!run.complete) caveat += caveat.empty() ? "incomplete" : ", incomplete";
    table.rows.push_back({table.rows.size() < most_runs_compared ? run_letter(table.rows.size()) : "",
                          run.label, ranks_summary(run), nccl == run.versions.end() ? "" : nccl->second,
                          caveat});
  }
  add_trimmed_table(document, std::move(table), most_runs_compared);
}

void add_compared_charts(Document& document, std::span<const GradedRun> runs,
                         std::span<const ComparedLine> lines) {
  for (const ComparedLine& line : lines.first(std::min(lines.size(), most_comparison_charts))) {
    LineChart chart{fmt::format("{}: {}", line.tier, line.collective), {"Size", Scale::bytes}, {"bus GB/s"}};
    for (std::size_t column = 0; column < runs.size(); ++column) {
      if (line.curves[column] == nullptr) continue;
      const Run& run = runs[column].run;
      const std::string name =
          run_letter(column) + ": " + std::filesystem::path(run.label).filename().string();
      Series series = bandwidth_series(run, *line.curves[column], name);
      if (!series.x.empty()) chart.series.push_back(std::move(series));
    }
    if (!chart.series.empty()) document.add(std::move(chart));
  }
}

template <class Cell>
void add_compared_tables(Document& document, std::span<const ComparedLine> lines, std::size_t runs,
                         std::string heading, bool with_size, Cell cell) {
  for (std::size_t first = 0; first < runs; first += most_runs_abreast) {
    const std::size_t end = std::min(first + most_runs_abreast, runs);
    Table table{.columns = {{"Tier", Align::left}, {"Collective", Align::left}, {"Size"}}};
    for (std::size_t column = first; column < end; ++column) table.columns.push_back({run_letter(column)});
    for (const ComparedLine& line : lines) {
      const Bytes size = common_size(line);
      std::vector<std::string> row{line.tier, std::string(name_of(line.collective)),
                                   with_size ? format_bytes(size) : ""};
      bool filled = false;
      for (std::size_t column = first; column < end; ++column) {
        row.push_back(line.curves[column] == nullptr ? "" : cell(column, *line.curves[column], size));
        filled = filled || !row.back().empty();
      }
      if (filled) table.rows.push_back(std::move(row));
    }
    if (!table.rows.empty() && !heading.empty()) document.add(Heading{std::exchange(heading, {})});
    add_trimmed_table(document, std::move(table), most_rows_compared);
  }
}

}  // namespace

void add_side_by_side(Document& document, std::span<const GradedRun> runs) {
  add_compared_files(document, runs);
  runs = runs.first(std::min(runs.size(), most_runs_compared));
  const std::vector<ComparedLine> lines = compared_lines(runs);
  add_compared_tables(document, lines, runs.size(), "Measured bus GB/s of each tier's slowest group", true,
                      [&](std::size_t column, const ShownCurve& curve, Bytes size) {
                        return compared_bandwidth(runs[column], curve, size);
                      });
  add_compared_charts(document, runs, lines);
  add_compared_tables(document, lines, runs.size(), "Measured latency", false,
                      [](std::size_t /*column*/, const ShownCurve& curve, Bytes /*size*/) {
                        return compared_latency(curve);
                      });
}

}  // namespace busgauge::report
