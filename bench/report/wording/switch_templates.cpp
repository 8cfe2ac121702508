#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> switch_templates() {
  static const std::vector<Template> templates{
      {Code::slow_switch,
       "All {hosts} hosts under {subject} are slow[ on rail {rails:ranges}], also with each other, so the "
       "switch is the suspect, not a host. In a retest, one pair reached {shortfall}. Retested pairs: "
       "{retests}.",
       "Check the speed, errors and flow control of the switch's ports. If they are healthy, check what its "
       "hosts have in common."},
      {Code::slow_uplink,
       "[{other?}The path between {subject} and {other}|The uplink of {subject}] is slow[ on rail "
       "{rails:ranges}], also when retested. It carries {carried} for {pairs:#pair} of hosts, which is "
       "{share} of [{least?}the least that a healthy uplink carries|what the other uplinks would carry] "
       "({expected}).[{other?} These timings cannot tell which of the two uplinks is at fault.][ {only_host} "
       "is the only host of the job under {subject}, so its own link may be the cause.]",
       "Check that all of the switch's uplinks are up, at full speed and free of errors (iblinkinfo, or the "
       "switch's port counters)."},
      {Code::slow_uplinks,
       "All {switches} switches under {subject} are slow with each other[ on rail {rails:ranges}], also when "
       "retested. A path between two of them carries {carried} for {pairs:#pair} of hosts, which is {share} "
       "of [{least?}the least that a healthy uplink carries|what the other uplinks would carry] "
       "({expected}).",
       "Check the speed and errors of the links between those switches and the level above."},
      {Code::uplinks_oversubscribed,
       "The uplinks of level {level} (level 1 leaves the leaf switches) are oversubscribed about {ratio:.1f} "
       "to 1. With all hosts sending across them, a pair reaches {rate}, which is {share} of what it reaches "
       "without crossing them.",
       "Compare that with the design. Keep a job under one switch where it fits: sbatch --switches=1"},
      {Code::uplinks_below_quote,
       "Not as described: the leaf switches are oversubscribed about {ratio:.1f} to 1, where {system} has "
       "{quoted:g} to 1.",
       "Count the uplinks that are up on each leaf (iblinkinfo)."},
      {Code::uplink_unconfirmed,
       "The uplink of {subject} carried {carried}, which is {share} of [{least?}the least that a healthy "
       "uplink carries|what the other uplinks would carry] ({expected}). It may be slow, but its retests "
       "were missing or too noisy to confirm that.",
       "Run again while nothing else uses the fabric."},
      {Code::host_cabled_elsewhere,
       "{host} is declared under {declared}, but behaves as if it were cabled [to {actual}|elsewhere][ on "
       "rail "
       "{rails:ranges}]: it reaches {rate} with hosts of [{actual}|other switches], [while the other hosts "
       "of "
       "{declared} reach {others} with them|and {inside} with those of {declared}].",
       "Trace its cable (iblinkinfo, lldpctl), and correct the cabling, or Slurm's topology.conf or "
       "BUSGAUGE_LOCATION."},
      {Code::host_groups,
       "The timings show {count} groups of hosts[ on rail {rails:ranges}]: {groups:semicolons}[; and {more} "
       "more]. "
       "Pairs reach {inside} inside a group and {between} between groups ({share}), [{lone?}even when one "
       "pair "
       "runs alone|when all run at once], so the links between switches are the suspect, not a host.",
       "[{declared?}The declared switches do not match these groups: correct the cabling, or Slurm's "
       "topology.conf or BUSGAUGE_LOCATION.|To have the switch named, give each host its place: "
       "BUSGAUGE_LOCATION=spine.leaf0.$(hostname)]"},
      {Code::host_group, "({hosts:some})"},
      {Code::location_missing,
       "Switches were not tested, because these hosts do not say which switch they are under: {hosts:some}.",
       "Launch with srun, or set BUSGAUGE_LOCATION=spine.leaf0.$(hostname) on every host."},
      {Code::slow_sending, "Sending is slow: {sending} out, and {receiving} in."},
      {Code::slow_receiving, "Receiving is slow: {receiving} in, and {sending} out."},
      {Code::slow_both_ways, "Both directions are slow: {sending} out, and {receiving} in."},
      {Code::slow_in_duplex,
       "Each direction alone is fast ({sending} out, and {receiving} in), so it is slow only with both at "
       "once."},
  };
  return templates;
}

}  // namespace busgauge::report
