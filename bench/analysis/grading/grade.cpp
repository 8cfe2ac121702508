#include "analysis/grading/grade.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/grading/curve_shape.hpp"
#include "analysis/grading/likely_causes.hpp"
#include "analysis/grading/pass_mark.hpp"
#include "analysis/grading/unknown_network.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/lists.hpp"
#include "model/collective/algorithms.hpp"
#include "model/collective/measured_curve.hpp"

namespace busgauge::analysis {
namespace {

constexpr Bytes smallest_graded_size = mib;   // the model is validated from here up
constexpr double run_to_run_slack = 0.95;     // of the range's slow end
constexpr double gain_worth_a_note = 1.25;    // of the best path over the configured one
constexpr double gain_worth_a_warning = 2.5;  // of the best path over the measurement
constexpr double implausible_excess = 1.5;    // over the best that the hardware should give
constexpr double share_worth_a_note = 0.9;    // of the estimate, where a setting may be the reason

// The model of one collective on one placement.
struct TierModel {
  Configuration configured;
  model::ModelledCurve expected;
  model::ModelledCurve described;  // whatever the run's settings and transport
  model::ModelledCurve best;
  model::ModelledCurve slowest;  // of the sound designs that the description allows
  bool one_mark = false;         // sound machines of this design are all about equally fast
};

// The worst of the curves that are slow for one reason.
struct SlowCurve {
  const TierModel* model = nullptr;
  TierGrade tier;
  bool slower_path = false;  // the configured path, not the hardware's state, is what costs
  bool collapsed = false;
  int curves = 0;
  std::set<std::string> hosts;  // that fail on their own
};

// NVLink and GPUDirect RDMA reach nearly their links' rate on every sound machine. What crosses a CPU's PCIe
// root or its memory, or TCP, depends on the platform.
bool platforms_differ(const NodeSpec& hardware, const cluster::GroupShape& shape) {
  const model::Links links = model::links_of(hardware, shape, model::fitted_constants());
  if (links.pcie) return true;
  if (!links.network || links.network->kind == model::LinkKind::rdma || hardware.gpu.integrated) return false;
  // Staging in host memory costs nothing that matters while the NIC is the slower part.
  return links.network->kind == model::LinkKind::tcp ||
         links.network->rate < links.network->datasheet * pass_share;
}

// The model is fitted to these. Other types and reductions may run on slower kernels, or without NVLS.
bool has_published_curves(const Operation& operation) {
  const bool usual_type = operation.type == DataType::fp32 || operation.type == DataType::bf16 ||
                          operation.type == DataType::fp16;
  return is_main_collective(operation.collective) &&
         (operation.reduction == Reduction::none || (operation.reduction == Reduction::sum && usual_type));
}

// The slower design that a run without a quote may also be of. A log does not tell two modules on a switch
// from two of a board of four without one, nor hosts of one NVLink rack from hosts of several.
std::optional<NodeSpec> slower_alternative(NodeSpec hardware, const cluster::GroupShape& shape) {
  constexpr int switchless_board = 4;
  if (hardware.nvlink.kind != NvlinkKind::nvswitch || !hardware.is_assumed(SpecKey::nvlink_domain) ||
      hardware.source_of(SpecKey::gpus_per_node) != Source::discovered)
    return std::nullopt;
  if (hardware.nvlink.nodes > 1 && shape.nodes > 1) {
    if (!hardware.network) {
      hardware.network.emplace();
      hardware.network = cluster::build_topology(hardware, shape.nodes).spec.value().network;
    }
    hardware.nvlink.nodes = 1;
    return hardware;
  }
  if (hardware.gpus_per_node >= switchless_board || hardware.gpus_per_node == 1 ||
      hardware.gpu.largest_bridge < switchless_board)
    return std::nullopt;
  hardware.gpus_per_node = hardware.nvlink.domain = switchless_board;
  hardware.nvlink.kind = NvlinkKind::bridge;
  return hardware;
}

class RunGrader {
 public:
  RunGrader(const Run& run, const NodeSpec& hardware, std::optional<bool> p2p_in_doubt,
            const model::CostConstants& constants)
      : run_(&run),
        hardware_(&hardware),
        constants_(&constants),
        machine_(cluster::machine_traits_of(hardware)) {
    machine_.p2p_in_doubt = p2p_in_doubt;
    const cluster::Placement placement(run.topology, run.ranks);
    shapes_.reserve(run.groups.size());
    for (const Group& group : run.groups)
      shapes_.push_back(group.size() > 1 ? placement.shape_of(group, hardware.gpus_per_node)
                                         : cluster::GroupShape{});
  }

  // Null where the model cannot speak: one rank, uneven nodes, a network that nobody described, or a
  // collective that it lacks.
  const TierModel* model_of(const Point& point) {
    const cluster::GroupShape& shape = shapes_[point.group];
    const bool needs_network = shape.nodes > divide_up(hardware_->nvlink.nodes, shape.node_stride);
    if (shape.ranks() != run_->group_of(point).size() || (needs_network && !hardware_->network))
      return nullptr;
    const Collective collective = point.operation.collective;
    if (!is_modelled(collective)) return nullptr;
    auto key = std::tuple(collective, shape, point.selection.transport);
    auto found = models_.find(key);
    if (found == models_.end()) {
      const auto curve_on = [&](const NodeSpec& spec) {
        return model::ModelledCurve(collective, model::links_of(spec, shape, *constants_), *constants_);
      };
      NodeSpec configured = cluster::as_configured(*hardware_, run_->settings, point.selection.transport);
      // Without NVLink between its hosts, a rack falls back on a network that nobody described.
      if (shape.nodes > 1 && !configured.network) configured.nvlink = hardware_->nvlink;
      const std::optional<NodeSpec> alternative = slower_alternative(*hardware_, shape);
      NodeSpec slowest = alternative.value_or(*hardware_);
      slowest.pcie.p2p = P2pMode::off;  // which some boards need
      TierModel model{{configured, &run_->settings, machine_, !point.selection.transport.empty()},
                      curve_on(configured),
                      curve_on(*hardware_),
                      curve_on(cluster::at_its_best(*hardware_)),
                      curve_on(slowest),
                      !alternative && !platforms_differ(*hardware_, shape)};
      found = models_.emplace(std::move(key), std::move(model)).first;
    }
    return &found->second;
  }

  std::optional<TierGrade> judge(const Curve& series) {
    const TierModel* model = model_of(series.largest());
    if (model == nullptr) return std::nullopt;
    // Pairs at a single size are there to be compared with each other.
    const bool spot_check = run_->groups[series.group].scope == Scope::pairs && series.points.size() == 1;
    const bool one_mark = model->one_mark && !spot_check && has_published_curves(series.largest().operation);
    // The mark is the hardware's, so a setting that turns a link off excuses nothing.
    const CurveVerdict judged = judge_curve(series, model->best, one_mark ? nullptr : &model->slowest);
    const TierGrade tier = grade_of(judged, *model);
    if (tier.bytes < smallest_graded_size) return tier;
    note_if_slow(tier, *model, series);
    if (tier.measured > std::max(tier.best, tier.range.high) * implausible_excess) implausible_ = tier;
    if (tier.share() < (weakest_ ? weakest_->share() : share_worth_a_note) && tier.grade != Grade::below)
      weakest_ = tier;
    return tier;
  }

  // One for each scope and link, however many groups and collectives share it.
  std::vector<Finding> findings() const {
    std::vector<Finding> all;
    all.reserve(slow_curves_.size());
    for (const auto& [key, slow] : slow_curves_) all.push_back(finding_of(slow));
    if (const auto limiting = cluster::limiting_settings(run_->settings, machine_);
        weakest_ && !limiting.empty()) {
      all.push_back(
          about(*weakest_, {Code::settings_may_limit,
                            Severity::note,
                            Subject::of_setting(limiting.front().name),
                            {{"share", Share{weakest_->share()}}, {"settings", settings_to_drop()}}}));
    }
    if (implausible_)
      all.push_back(about(*implausible_, {Code::faster_than_hardware,
                                          Severity::warning,
                                          Subject::of_part("--system"),
                                          {{"best", implausible_->best}}}));
    return all;
  }

 private:
  // The finding, with the evidence of the curve that it is about.
  Finding about(const TierGrade& tier, Finding finding) const {
    finding.evidence.insert(finding.evidence.end(), {{"collective", tier.collective},
                                                     {"group", GroupName{run_->groups[tier.group].name}},
                                                     {"measured", tier.measured},
                                                     {"size", ByteCount{tier.bytes}}});
    return finding;
  }

  std::vector<Statement> settings_to_drop() const {
    std::vector<Statement> statements;
    for (const cluster::NcclSetting& setting : cluster::limiting_settings(run_->settings, machine_))
      statements.push_back(setting.statement());
    return statements;
  }

  TierGrade grade_of(const CurveVerdict& judged, const TierModel& model) const {
    const Point& point = *judged.point;
    const auto bus = [&](Seconds time) {
      return bus_bandwidth(point.operation.collective, point.bytes, run_->group_of(point).size(), time);
    };
    const model::Estimate expected = model.expected(point.bytes);
    TierGrade tier{.group = point.group,
                   .collective = point.operation.collective,
                   .bytes = point.bytes,
                   .measured = bus(point.time.median),
                   .expected = bus(expected.time),
                   .range = {bus(expected.high), bus(expected.low)},
                   .best = bus(std::min(model.best(point.bytes).time, expected.time)),
                   .limited_by = expected.limited_by,
                   .verdict = judged.verdict,
                   .pass_mark = bus(judged.pass_mark),
                   .size_needed = judged.size_needed};
    if (tier.measured > tier.range.high) tier.grade = Grade::above;
    // A slower path lowers the range, but must not excuse less than the hardware gives without any setting.
    const bool costly_path =
        on_slower_path(tier) && (tier.best / tier.measured >= gain_worth_a_warning ||
                                 tier.measured < bus(model.described(point.bytes).high) * run_to_run_slack);
    const bool under_range = tier.measured < tier.range.low * run_to_run_slack || costly_path;
    if (tier.verdict == Verdict::fail || (tier.verdict == Verdict::not_judged && under_range))
      tier.grade = Grade::below;
    return tier;
  }

  static bool on_slower_path(const TierGrade& tier) {
    return tier.best / std::max(tier.expected, tier.measured) >= gain_worth_a_note;
  }

  void note_if_slow(const TierGrade& tier, const TierModel& model, const Curve& series) {
    const bool slower_path = on_slower_path(tier);
    if (tier.grade != Grade::below && !slower_path) return;
    const Group& group = run_->groups[tier.group];
    const bool fails = tier.verdict == Verdict::fail;
    SlowCurve& kept = slow_curves_[{!fails, tier.grade, group.scope, tier.limited_by}];
    ++kept.curves;
    const bool across_hosts = shapes_[tier.group].nodes > 1;
    // Draining a host mends no setting.
    if (fails && !across_hosts && !slower_path && run_->origin != Origin::csv && !run_->ranks.empty() &&
        settings_to_drop().empty())
      kept.hosts.insert(run_->ranks[group.members.front()].host);
    if (kept.model != nullptr && tier.measured / tier.best >= kept.tier.measured / kept.tier.best) return;
    kept.model = &model;
    kept.tier = tier;
    kept.slower_path = slower_path;
    kept.collapsed = across_hosts && collapse_of(series);
  }

  Finding finding_of(const SlowCurve& slow) const {
    const TierGrade& tier = slow.tier;
    const TierModel& model = *slow.model;
    const Group& group = run_->groups[tier.group];
    const Seconds time =
        tier.measured.time_for(static_cast<double>(tier.bytes) * bus_factor(tier.collective, group.size()));
    const LikelyCause likely =
        slow.collapsed ? fabric_congested()
        : slow.slower_path
            ? cause_of_slower_path(model.configured, model.expected.limit(), model.best.limit())
            : cause_of_shortfall(model.configured, tier.collective, shapes_[tier.group], tier.bytes, time);
    const bool below = tier.grade == Grade::below;
    const bool fails = tier.verdict == Verdict::fail;
    return about(
        tier, {below ? Code::below_expectation : Code::faster_path_unused,
               fails ? Severity::fault : (below ? Severity::warning : Severity::note),
               likely.subject,
               {{"below", below},
                {"healthy_share", fails ? Share{tier.measured / tier.best} : Value()},
                {"mark", fails && model.one_mark ? tier.pass_mark : Value()},
                {"faulty_hosts", mapped(slow.hosts, [](const std::string& host) { return HostName{host}; })},
                {"low", tier.range.low},
                {"high", tier.range.high},
                {"best", slow.slower_path ? tier.best : Value()},
                {"curves", slow.curves > 1 ? slow.curves : Value()},
                {"faults", has_fault(run_->findings)},
                {"cause", likely.cause},
                {"otherwise", likely.otherwise},
                {"settings", below ? settings_to_drop() : Value()}}});
  }

  const Run* run_;
  const NodeSpec* hardware_;
  const model::CostConstants* constants_;
  cluster::MachineTraits machine_;
  std::vector<cluster::GroupShape> shapes_;
  std::map<std::tuple<Collective, cluster::GroupShape, Transports>, TierModel> models_;
  std::map<std::tuple<bool, Grade, Scope, std::string_view>, SlowCurve> slow_curves_;
  std::optional<TierGrade> implausible_;
  std::optional<TierGrade> weakest_;  // of those within their range
};

std::optional<Statement> why_not_gradable(const Run& run, const std::optional<ClusterTopology>& system) {
  if (!system) return Statement{Code::not_graded_unknown_hardware};
  const int gpus = cluster::Placement(run.topology, run.ranks).gpus_per_node();
  if (gpus <= system->spec->gpus_per_node) return std::nullopt;
  return Statement{
      Code::not_graded_more_gpus,
      {{"gpus", gpus}, {"system", ForeignText{system->name}}, {"described", system->spec->gpus_per_node}}};
}

void grade_against(const Run& run, std::span<const Curve> all_series, RunGrader grader, Grading& grading) {
  const auto model_key = [](const Point& point) {
    return std::tie(point.group, point.operation.collective, point.selection.transport);
  };
  const TierModel* model = nullptr;
  for (std::size_t i = 0; i < run.points.size(); ++i) {
    const Point& point = run.points[i];
    if (i == 0 || model_key(point) != model_key(run.points[i - 1])) model = grader.model_of(point);
    if (model != nullptr) grading.expected[i] = model->expected(point.bytes);
  }
  for (const Curve& series : all_series) {
    if (const auto tier = grader.judge(series)) grading.tiers.push_back(*tier);
  }
  grading.findings = grader.findings();
  const bool gaps = std::ranges::any_of(
      all_series, [&](const Curve& series) { return grader.model_of(*series.points.back()) == nullptr; });
  if (gaps) grading.not_graded = Statement{Code::not_graded_unknown_network};
}

}  // namespace

Grading grade(const Run& run, const std::optional<ClusterTopology>& system, std::optional<bool> p2p_in_doubt,
              const model::CostConstants& constants) {
  Grading grading{.expected = std::vector<std::optional<model::Estimate>>(run.points.size())};
  if (!run.on_interconnect()) {
    grading.not_graded = Statement{Code::not_graded_no_interconnect};
    return grading;
  }
  std::vector<Curve> series = model::plain_curves(run);
  // Such pairs share uplinks that may be full by design, so the search for slow switches judges them.
  std::erase_if(series, [&](const Curve& curve) {
    const Tier& tier = run.groups[curve.group].tier;
    return tier.uplink_level > 0 || tier.survey;
  });
  std::erase_if(series, [](const Curve& curve) { return !is_modelled(curve.collective()); });
  // A log that lists only some of its ranks names their GPU, but not how many a node has.
  auto hardware = system || run.ranks.empty() ? system : cluster::healthy_topology(run.topology);
  grading.not_graded = why_not_gradable(run, hardware);
  if (hardware && !grading.not_graded) {
    grade_against(run, series, RunGrader(run, *hardware->spec, p2p_in_doubt, constants), grading);
    if (std::ranges::any_of(grading.expected, [](const auto& estimate) { return estimate.has_value(); }))
      grading.system = hardware;
  }
  if (const auto implied = !grading.not_graded || (hardware && hardware->spec->network)
                               ? std::nullopt
                               : unknown_network_finding(run, series))
    grading.findings.push_back(*implied);
  // Another protocol will not mend a curve that is slow at every size.
  const bool slow = std::ranges::any_of(grading.findings, [](const Finding& finding) {
    return finding.severity == Severity::fault ||
           (finding.code == Code::network_rate_implied && finding.severity == Severity::warning);
  });
  for (Finding& cliff : find_cliffs(run, series)) {
    if (!slow || cliff.code != Code::bandwidth_cliff) grading.findings.push_back(std::move(cliff));
  }
  return grading;
}

Statement statement_of(const TierGrade& tier, const Group& group) {
  const Code why_not = tier.size_needed > 0 ? Code::sweep_too_short : Code::speed_varies;
  return {tier.verdict == Verdict::not_judged ? why_not : Code::against_pass_mark,
          {{"collective", tier.collective},
           {"group", GroupName{group.name}},
           {"measured", tier.measured},
           {"size", ByteCount{tier.bytes}},
           {"mark", tier.pass_mark},
           {"needed", ByteCount{tier.size_needed}}}};
}

}  // namespace busgauge::analysis
