// Each tier's weakest group against the model.

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "cluster/healthy_topology.hpp"
#include "report/run/sections.hpp"
#include "report/verdict_report.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_grade_rows = 100;

std::vector<std::string> grade_row(std::string file, const Group& group, const analysis::TierGrade& grade) {
  const bool better_path = grade.best > grade.expected;
  return {std::move(file), tier_title(group), std::string(name_of(grade.collective)),
          format_bytes(grade.bytes), gbs_cell(grade.measured), gbs_cell(grade.expected),
          fmt::format("{:.0f}%", 100 * grade.share()),
          fmt::format("{} to {}", gbs_cell(grade.range.low), gbs_cell(grade.range.high)),
          better_path ? gbs_cell(grade.best) : "", grade.size_needed > 0 ? "" : gbs_cell(grade.pass_mark),
          verdict_word(grade.verdict),
          grade.grade == analysis::Grade::expected ? "as expected" : std::string(name_of(grade.grade)),
          // Beside a slow result it would read as the cause, which the model's limit need not be.
          std::string(grade.grade == analysis::Grade::below ? "" : grade.limited_by)};
}

// The slowest group at the largest size need not have the worst grade, which rests on three sizes.
std::map<Collective, const analysis::TierGrade*> worst_grades(const GradedRun& graded,
                                                              const ShownTier& tier) {
  const auto order = [](const analysis::TierGrade* grade) {
    return std::tuple(grade->verdict != analysis::Verdict::fail, grade->grade, grade->share());
  };
  std::map<Collective, const analysis::TierGrade*> worst;
  for (const auto& [operation, curves] : tier.curves) {
    for (const ShownCurve& curve : curves) {
      const analysis::TierGrade* const grade = graded.grade_of(curve);
      if (grade == nullptr) continue;
      const analysis::TierGrade*& kept = worst[grade->collective];
      if (kept == nullptr || order(grade) < order(kept)) kept = grade;
    }
  }
  return worst;
}

std::string yardstick_sentence(const ClusterTopology& system) {
  const std::string assumed =
      system.assumptions.empty()
          ? ""
          : fmt::format(" Assumed: {}.", fmt::join(messages_of(system.assumptions), "; "));
  return fmt::format("Modelled as {}.{}", message_of(cluster::hardware_of(system)), assumed);
}

}  // namespace

void add_grades(Document& document, std::span<const GradedRun> runs) {
  Table table{.columns = {{"", Align::left},
                          {"Tier", Align::left},
                          {"Collective", Align::left},
                          {"Size"},
                          {"Measured"},
                          {"Modelled"},
                          {"Share"},
                          {"Range"},
                          {"Best settings"},
                          {"Pass mark"},
                          {"Verdict", Align::left},
                          {"Grade", Align::left},
                          {"Limited by", Align::left}}};
  std::set<std::string> remarks;
  for (std::size_t index = 0; index < std::min(runs.size(), most_runs_compared); ++index) {
    const GradedRun& graded = runs[index];
    const analysis::Grading& grading = graded.grading;
    for (const ShownTier& tier : graded.tiers) {
      for (const auto& [collective, grade] : worst_grades(graded, tier))
        table.rows.push_back(grade_row(runs.size() > 1 ? run_letter(index) : "", *tier.like, *grade));
    }
    if (grading.system && !grading.tiers.empty()) remarks.insert(yardstick_sentence(*grading.system));
  }
  if (!table.rows.empty()) document.add(Heading{"Against the model (bus GB/s)"});
  add_trimmed_table(document, std::move(table), most_grade_rows);
  for (const std::string& remark : remarks) document.add(Paragraph{remark});
}

}  // namespace busgauge::report
