#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> regression_templates() {
  static const std::vector<Template> templates{
      {Code::size_range, "{first}[ to {last}]"},
      {Code::time_change, "{change:+.1f} in time[ ({low:+.1f} to {high:+.1f}, allowing for noise)]"},
      {Code::band_on_group, "{operation} of {sizes} on [{tier} ({groups} groups)|{group}]"},
      {Code::large_sizes_of_tier, "the mean of all collectives of {sizes} on {tier}"},
      {Code::operations_on_groups, "{operations:some}[ on {groups} groups]"},

      {Code::slower_than_baselines,
       "This run is slower than its baselines in {band}: {change}.[ In all, {bands} ranges of sizes are "
       "slower.][ That has been so for {runs} runs in a row.]",
       "Repair the cause. If this speed is to stay, run: busgauge accept {run:quoted}"},
      {Code::maybe_slower_than_baselines,
       "This run may be slower than its baselines in {band}: {change}.[ In all, {bands} ranges of sizes may "
       "be slower.]",
       "Run again, or give more baselines."},
      {Code::faster_than_baselines,
       "This run is faster than its baselines in {band}: {change}.[ In all, {bands} ranges of sizes are "
       "faster.]",
       "Keep this run among the baselines. After three such runs in a row, later runs are held to this "
       "speed."},
      {Code::one_size_slower,
       "{operation} of {size} takes {ratio:.1f} times as long as in the baselines on {group}, in every "
       "sample.[ In all, {groups} groups have such a slow size.]"},
      {Code::one_size_maybe_slower,
       "{operation} of {size} takes {ratio:.1f} times as long as in the baselines on {group}.[ In all, "
       "{groups} groups have such a slow size.]",
       "Run again, to see whether it repeats."},
      {Code::too_noisy_to_compare, "These runs are too noisy to rule out a change of {change}.",
       "Give more baselines, measure larger sizes, or measure while the machine is idle."},
      {Code::run_accepted, "This run was accepted, so it is the reference that later runs are held to."},
      {Code::run_wrong_data, "A collective returned wrong data."},
      {Code::run_incomplete, "The run is incomplete, so it cannot pass.",
       "Launch 'busgauge doctor' in the same way as the run, to find why it stopped."},
      {Code::groups_missing, "The baselines have measurements that are missing from this run: {where}.",
       "Run with the baselines' --collectives and --scopes. If the change is meant, mark this run with "
       "'busgauge accept'."},
      {Code::rare_groups_missing,
       "A few baselines have measurements that are missing from this run: {where}."},
      {Code::groups_without_baseline,
       "These measurements were not judged, because no baseline has them: {where}."},
      {Code::sweep_cut_short,
       "This run stops at {last_size}, which is {sizes_lost:#size} short of the baselines, in {where}.",
       "[{too_many?}Run with the baselines' --sizes and a longer --budget.]"},

      {Code::own_baseline,
       "There is no earlier run to compare this one with, so no regression can be found yet.",
       "Keep this run, and give it to --baseline when you judge the next one."},
      {Code::single_baseline,
       "With only one baseline, it is unknown how much runs of this cluster vary. They are assumed to vary "
       "by {assumed:.1f}, or by more where times scatter from size to size.",
       "Give five baselines or more."},
      {Code::later_baselines, "This run is older than {later} of its {baselines:#baseline}."},
      {Code::reference_raised,
       "The cluster became faster and stayed so. In {affected} of {bands:#range} of sizes, this run is held "
       "to that higher speed.",
       "To see when, run 'busgauge history' on the baselines."},
      {Code::baselines_before_acceptance,
       "The comparison leaves out {runs:#run} from before the accepted run {accepted}."},
      {Code::wrong_data_run_left_out, "This run is left out, because it has wrong data."},
      {Code::incomplete_run_left_out, "This run is left out, because it did not finish."},
      {Code::other_shapes_left_out,
       "The comparison leaves out {runs:#run} with other ranks, hosts, sizes or backend: {difference}."},
      {Code::other_benchmarks_left_out,
       "The comparison leaves out {runs:#run} of other collectives or groups: {difference}."},

      {Code::shapes_differ, "{run} has {run_has}, but {baseline} has {baseline_has}"},
      {Code::shape_ranks, "{ranks} ranks[ on {hosts:#host}]"},
      {Code::shape_backend, "the {backend} backend[{shared_gpu?} on a shared GPU]"},
      {Code::shape_sweep,
       "[{count} sizes from|the size] {sizes}[ of {operation} on {group}]"
       "[; only one of them has {unshared_size}]"},
      {Code::shape_operations, "[{operations} on {groups}|no measurements]"},
      {Code::shape_group, "{scope} ({ranks} ranks)"},

      {Code::lasting_slowdown, "The runs have been [{drift?}drifting ]slower {extent}",
       "[{fails?}Repair the cause. If this speed is to stay, mark a slow run with 'busgauge accept'.]"},
      {Code::lasting_speedup, "The runs have been [{drift?}drifting ]faster {extent}"},
      {Code::change_since_run,
       "since [launch {launch} of ]{run}, most clearly in {band}: {change}.[ It shows in {bands} ranges of "
       "sizes[, on {groups} groups].][{no_longer_measured?} That is no longer measured.][{accepted?} The "
       "change was accepted.][{undone?} The change has since been undone.]"},
      {Code::latest_run_wrong_data, "The latest run has wrong data.", "busgauge doctor"},
      {Code::latest_run_slow,
       "This run is slower than the earlier ones in {band}: {change}.[ That has been so for {runs} runs in a "
       "row.]",
       "Repair the cause. If this speed is to stay, run: busgauge accept {run:quoted}"},
  };
  return templates;
}

}  // namespace busgauge::report
