#include "analysis/verdict/run_verdict.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "analysis/burn_in/burn_in.hpp"
#include "analysis/grading/acceptance.hpp"
#include "analysis/health/counters.hpp"
#include "analysis/stragglers/logged_pairs.hpp"
#include "analysis/stragglers/peer_comparison.hpp"
#include "analysis/stragglers/stragglers.hpp"
#include "analysis/verdict/minimums.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

// Warnings that a part of the evidence is missing or cannot be trusted.
bool withholds_pass(Code code) {
  return code == Code::minimum_untested || code == Code::system_untested ||
         code == Code::system_partly_tested || code == Code::faster_than_hardware ||
         code == Code::bandwidth_collapse || code == Code::log_launch_left_out ||
         code == Code::folder_not_read;
}

// A CSV tells how many nodes a group spans, but not which.
std::set<std::string> named_hosts_of(const Run& run, const Group& group) {
  return run.origin == Origin::csv ? std::set<std::string>{} : run.hosts_of(group);
}

// Of several results of one check, a failure counts first, then a pass.
void add_check(std::vector<Check>& checks, Check check) {
  const auto same = std::ranges::find_if(
      checks, [&](const Check& other) { return other.kind == check.kind && other.tier == check.tier; });
  if (same == checks.end()) {
    checks.push_back(std::move(check));
  } else if (same->verdict != Verdict::fail && check.verdict != Verdict::not_judged) {
    *same = std::move(check);
  }
}

// Hundreds of logs of one cluster would each say what their figure amounts to. The lowest says enough.
void keep_lowest_network_rate(std::vector<Finding>& findings) {
  const auto is_rate = [](const Finding& finding) {
    return finding.code == Code::network_rate_implied &&
           evidence_named<Bandwidth>(finding.evidence, "measured") != nullptr;
  };
  const auto order = [](const Finding& finding) {
    return std::pair(finding.severity, *evidence_named<Bandwidth>(finding.evidence, "measured"));
  };
  const auto rates = std::stable_partition(findings.begin(), findings.end(), std::not_fn(is_rate));
  if (rates == findings.end()) return;
  std::iter_swap(rates, std::ranges::min_element(rates, findings.end(), {}, order));
  findings.erase(rates + 1, findings.end());
}

Check unchecked(CheckKind kind, Code reason) { return {.kind = kind, .detail = Statement{reason}}; }
Check checked(CheckKind kind, bool failed) { return {kind, failed ? Verdict::fail : Verdict::pass}; }

class RunJudge {
 public:
  RunJudge(std::span<const Run> runs, const Requirements& requirements)
      : runs_(runs),
        requirements_(requirements),
        conclusion_{
            .finished = std::ranges::all_of(runs, &Run::complete),
            .pass_required = requirements.strict || requirements.system || !requirements.minimums.empty()} {}

  Conclusion judge(std::span<const Grading* const> gradings) && {
    check_data();
    for (const Run& run : runs_) add_findings(run, run.findings);
    if (requirements_.system) allow_quoted_oversubscription(conclusion_.findings, *requirements_.system);
    check_logged_pairs();
    for (const Run& run : runs_) check_parts(run);
    check_minimums();
    int tested = 0;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      check_speed(runs_[i], *gradings[i]);
      check_peers(runs_[i]);
      check_link_health(runs_[i]);
      check_burn_in(runs_[i]);
      add_findings(runs_[i], idle_gpu_findings(runs_[i]));
      add_findings(runs_[i], sample_findings(runs_[i]));
      if (requirements_.system)
        tested = std::max(tested, gpus_tested(runs_[i], *gradings[i], *requirements_.system));
    }
    if (const auto gap =
            requirements_.system ? coverage_finding(tested, *requirements_.system) : std::nullopt)
      conclusion_.findings.push_back(*gap);
    keep_lowest_network_rate(conclusion_.findings);
    std::ranges::stable_sort(conclusion_.checks, {}, &Check::kind);
    return decide();
  }

 private:
  // The launches of one set of ranks, which may be in several files.
  struct WholeJob {
    bool passed = false;
    bool met_minimum = false;
    bool under_mark = false;  // a main collective is, though it could not be failed
    std::optional<Statement> doubt;
  };

  // Whether a host's own links, and those to other hosts, were measured and met a yardstick.
  using HostLinks = std::map<bool, bool>;

  void add_findings(const Run& run, std::span<const Finding> findings) {
    for (Finding finding : findings) {
      if (runs_.size() > 1 && !finding.subject.label().starts_with(run.label))
        finding.evidence.push_back({"from_file", ForeignText{run.label}});
      conclusion_.findings.push_back(std::move(finding));
    }
  }

  void note_hosts(const Run& run, const Group& group, bool met) {
    const std::set<std::string> hosts = named_hosts_of(run, group);
    // Ranks without a GPU each share no link inside their host.
    if (hosts.size() == 1 && !met && !run.on_interconnect()) return;
    for (const std::string& host : hosts) host_links_[host][hosts.size() > 1] |= met;
  }

  WholeJob& whole_job_of(const Run& run) {
    std::set<std::string> hosts;
    for (const Rank& rank : run.ranks) hosts.insert(rank.host);
    return whole_jobs_[{run.rank_count(), std::move(hosts)}];
  }

  static int widest_of(const Run& run) {
    return run.groups.empty() ? 0 : std::ranges::max_element(run.groups, {}, &Group::size)->size();
  }

  void check_data() {
    Check check = checked(CheckKind::data, std::ranges::any_of(runs_, &Run::has_wrong_data));
    for (const Run& run : runs_) {
      if (run_has_fault(run) && !has_fault(run.findings))
        conclusion_.findings.push_back(
            {Code::data_check_failed, Severity::fault, Subject::of_file(run.label)});
      const auto is_unchecked = [](const Curve& curve) {
        return std::ranges::all_of(curve.points,
                                   [](const Point* point) { return point->check == DataCheck::unchecked; });
      };
      if (data_doubt_ || std::ranges::none_of(curves_of(run), is_unchecked)) continue;
      const Finding finding{Code::data_unchecked,
                            Severity::warning,
                            Subject::of_file(run.label),
                            {{"csv", run.origin == Origin::csv}}};
      data_doubt_ = finding.statement();
      if (conclusion_.pass_required) conclusion_.findings.push_back(finding);
    }
    if (std::ranges::all_of(runs_, [](const Run& run) { return run.points.empty(); }))
      data_doubt_ = Statement{Code::nothing_measured};
    if (data_doubt_ && check.verdict == Verdict::pass)
      check = {.kind = CheckKind::data, .detail = data_doubt_};
    conclusion_.checks.push_back(std::move(check));
  }

  void check_parts(const Run& run) {
    add_findings(run, nvlink_findings(run));
    const std::optional<ClusterTopology>& system = requirements_.system;
    const std::vector<Finding> findings = system ? inventory_findings(run, *system) : std::vector<Finding>{};
    add_findings(run, findings);
    for (const CheckKind kind : {CheckKind::gpu_model, CheckKind::parts}) {
      const bool model = kind == CheckKind::gpu_model;
      const bool shown =
          run.on_interconnect() && !run.topology.nodes.empty() && (model || was_discovered(run));
      const bool failed = std::ranges::any_of(findings, [&](const Finding& finding) {
        return finding.severity == Severity::fault &&
               (finding.code == Code::gpu_model_not_as_quoted) == model;
      });
      add_check(conclusion_.checks,
                system && (shown || failed)
                    ? checked(kind, failed)
                    : unchecked(kind, system ? Code::not_in_the_file : Code::no_system_given));
    }
  }

  void check_minimums() {
    if (requirements_.minimums.empty())
      conclusion_.checks.push_back(unchecked(CheckKind::minimum, Code::no_minimum_given));
    for (const MinimumBusbw& minimum : requirements_.minimums) {
      MinimumResult result = hold_against(minimum, runs_);
      conclusion_.checks.push_back(std::move(result.check));
      if (result.finding) conclusion_.findings.push_back(*std::move(result.finding));
      for (const auto& [run, group] : result.met_by) {
        note_hosts(*run, *group, true);
        if (group->size() == widest_of(*run)) whole_job_of(*run).met_minimum = true;
      }
    }
  }

  void check_speed(const Run& run, const Grading& grading) {
    add_findings(run, grading.findings);
    WholeJob& whole = whole_job_of(run);
    const int widest = widest_of(run);
    for (const TierGrade& tier : grading.tiers) {
      const Group& group = run.groups[tier.group];
      if (group.retest) continue;
      const bool passed = tier.verdict == Verdict::pass;
      const Statement detail = statement_of(tier, group);
      add_check(conclusion_.checks, {CheckKind::speed, tier.verdict, group.tier_name(), detail});
      if (passed) note_hosts(run, group, true);
      if (group.size() < widest) continue;
      const bool under_mark =
          !passed && is_main_collective(tier.collective) && tier.measured < tier.pass_mark;
      if (tier.verdict == Verdict::not_judged && (!whole.doubt || (under_mark && !whole.under_mark)))
        whole.doubt = detail;
      whole.passed = whole.passed || passed;
      whole.under_mark = whole.under_mark || under_mark;
    }
    const Statement why_not =
        run.points.empty() || !grading.not_graded ? Statement{Code::nothing_measured} : *grading.not_graded;
    for (const Group& group : run.groups) {
      note_hosts(run, group, false);
      if (!group.retest && group.tier.uplink_level == 0)
        add_check(conclusion_.checks, {CheckKind::speed, Verdict::not_judged, group.tier_name(), why_not});
    }
    if (!whole.doubt) whole.doubt = why_not;
  }

  void check_logged_pairs() {
    const LoggedPairs pairs = compare_logged_pairs(runs_);
    append(conclusion_.findings, pairs.findings);
    for (const std::string& host : pairs.cleared) host_links_[host][true] = true;
    if (!pairs.cleared.empty())
      add_check(conclusion_.checks, checked(CheckKind::peers, !pairs.findings.empty()));
  }

  // The run has searched for stragglers itself, with retests, and its findings hold what came of that.
  void check_peers(const Run& run) {
    add_check(conclusion_.checks, unchecked(CheckKind::peers, Code::no_peers));
    if (run.origin != Origin::busgauge) return;
    const PeerComparison comparison(run, {});
    const bool faulted = has_fault(run.findings) && has_fault(conclusion_.findings);
    for (const GroupSpan span : {GroupSpan::inside, GroupSpan::network}) {
      for (const auto& readings : {comparison.first_pass(span), comparison.retests(span)}) {
        for (const GroupRate* reading : readings) {
          if (reading->pace == Pace::unjudged) continue;
          add_check(conclusion_.checks, checked(CheckKind::peers, reading->slow() && faulted));
          if (reading->normal()) note_hosts(run, *reading->group, true);
        }
      }
    }
  }

  // The file may be older than a rule that it breaks.
  void add_unrecorded_faults(const Run& run, std::vector<Finding> findings) {
    std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::fault; });
    if (!has_fault(run.findings)) add_findings(run, findings);
  }

  void check_link_health(const Run& run) {
    const std::vector<Finding> findings = counter_findings(run);
    add_unrecorded_faults(run, findings);
    const bool warned = std::ranges::count(findings, Severity::warning, &Finding::severity) > 0;
    add_check(conclusion_.checks,
              has_fault(findings) || (!warned && !run.counters.empty())
                  ? checked(CheckKind::link_health, has_fault(findings))
                  : unchecked(CheckKind::link_health, warned ? Code::warnings_stand : Code::not_in_the_file));
  }

  void check_burn_in(const Run& run) {
    if (!run.burn_in) return add_check(conclusion_.checks, unchecked(CheckKind::burn_in, Code::no_burn_in));
    const std::vector<Finding> findings = burn_in_findings(run);
    if (run.complete) add_unrecorded_faults(run, findings);
    Check check = checked(CheckKind::burn_in, has_fault(findings));
    if (!run.complete && check.verdict == Verdict::pass) check.verdict = Verdict::not_judged;
    check.detail =
        Statement{Code::burn_in_detail, {{"elapsed", run.burn_in->elapsed}, {"stalls", run.stalls.size()}}};
    add_check(conclusion_.checks, std::move(check));
  }

  // Hosts that are all slow agree with each other, so peers alone pass nothing. The widest group must have
  // met a mark or a minimum, unless the user's minimums say what else matters and leave out no host.
  std::optional<Statement> speed_doubt() const {
    const bool by_minimums = !requirements_.minimums.empty() && !requirements_.system;
    const auto is_left_out = [&](const std::string& host) {
      const auto links = host_links_.find(host);
      return links != host_links_.end() &&
             std::ranges::none_of(links->second, &HostLinks::value_type::second);
    };
    for (const auto& [ranks, whole] : whole_jobs_) {
      if (by_minimums ? std::ranges::any_of(ranks.second, is_left_out)
                      : !whole.met_minimum && (!whole.passed || whole.under_mark))
        return whole.doubt;
    }
    return std::nullopt;
  }

  std::optional<Statement> doubt_of_warnings() const {
    const std::vector<Finding>& findings = conclusion_.findings;
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::warning && withholds_pass(finding.code)) return finding.statement();
    }
    return std::nullopt;
  }

  Conclusion decide() {
    std::vector<Finding>& findings = conclusion_.findings;
    std::optional<Statement> doubt = doubt_of_warnings();
    if (!doubt) doubt = data_doubt_;
    const std::optional<Statement> of_speed = speed_doubt();
    const bool warned = std::ranges::count(findings, Severity::warning, &Finding::severity) > 0;
    if (!doubt && !of_speed && warned && requirements_.strict)
      doubt = Statement{Code::warnings_stand, {{"strict", true}}};
    if (of_speed && of_speed->code == Code::sweep_too_short)
      findings.push_back(
          {Code::sweep_too_short, Severity::warning, Subject::of_setting("--sizes"), of_speed->evidence});
    // A missing yardstick says more than unchecked data, and a warning more than either.
    conclusion_.doubt = doubt && (!of_speed || doubt != data_doubt_) ? doubt : of_speed;

    std::vector<std::string> names;
    std::set<std::string> seen;
    for (const Run& run : runs_) {
      for (const Rank& rank : run.ranks) {
        if (run.origin != Origin::csv && !rank.host.empty() && seen.insert(rank.host).second)
          names.push_back(rank.host);
      }
    }
    std::set<std::string> sound;
    for (const auto& [host, links] : host_links_) {
      const auto met = [](const auto& entry) { return entry.second; };
      const bool enough = !of_speed || (!conclusion_.pass_required && std::ranges::all_of(links, met));
      if (!doubt && enough) sound.insert(host);
    }
    conclusion_.decide(names, sound);
    return std::move(conclusion_);
  }

  std::span<const Run> runs_;
  const Requirements& requirements_;
  Conclusion conclusion_;
  std::optional<Statement> data_doubt_;
  std::map<std::pair<std::size_t, std::set<std::string>>, WholeJob> whole_jobs_;
  std::map<std::string, HostLinks> host_links_;
};

}  // namespace

Conclusion conclude(std::span<const Run> runs, std::span<const Grading* const> gradings,
                    const Requirements& requirements) {
  return RunJudge(runs, requirements).judge(gradings);
}

}  // namespace busgauge::analysis
