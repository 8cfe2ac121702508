#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> burn_in_templates() {
  static const std::vector<Template> templates{
      {Code::host_stalls,
       "Collectives stalled because of {host} [{several?}{count} times, for {total} in all and {longest} at "
       "most, first|once, for {total},] at {first:coarse} into the run. [{no_link?}They crossed no link, so "
       "other work on that host is the likely cause|Its processes kept running, so look at its links and "
       "GPUs].",
       "[{no_link?}Look for other load on {host}.|sudo dmesg -T \\| grep -iE 'link\\|xid'  # on {host}; then "
       "check its cables and switch ports]"},
      {Code::collectives_stall,
       "Collectives stalled [{several?}{count} times, for {total} in all and {longest} at most, first|once, "
       "for {total},] at {first:coarse} into the run[ (in {groups:some})]. No one host explains that.",
       "A longer --duration on three hosts or more gathers more evidence. Check the switches' logs at the "
       "times of the stalls."},
      {Code::host_paused,
       "[A process on {host} was|The processes of all hosts were] not running [{several?}{count} times, for "
       "{total} in all and {longest} at most, first|once, for {total},] at {first:coarse} into the run, and "
       "the "
       "collectives waited. The links are not the cause.",
       "[Look for other load, a CPU quota, swapping or a paused virtual machine on {host}.]"},
      {Code::bandwidth_fell,
       "The bandwidth of {group} fell to {share} of its best at {time:coarse} into the run: {operation} ran "
       "at {high} for a while, and at only {low} for another.[ The same happened in {others:#more group}.]",
       "Compare that time with the temperatures and counters of the burn-in, and with other jobs on the "
       "fabric."},
      {Code::throttled_in_burn_in,
       "{subject} was throttled ({reasons}) for {total}, first at {first:coarse} into the run. Every "
       "collective waits for the slowest GPU.",
       "nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER  # on {host}; check its cooling and power supplies"},
      {Code::xids_not_watched,
       "Xid errors were not watched on {gpus:#GPU}, whose driver does not report them through NVML.",
       "sudo dmesg -T | grep Xid"},
      {Code::no_burn_in, "That needs a burn-in: busgauge run --duration 30m."},
      {Code::burn_in_detail, "A burn-in of {elapsed:coarse}, with {stalls:#stall}."},
      {Code::long_tail,
       "[{percentile?}The 95th percentile of {samples} samples|One of {samples} samples] of {collective} of "
       "{bytes} took {time}, {ratio:.0f} times the median of {median}.[ Such slow samples occur in "
       "{others:#more measurement}.] The tables give medians, which hide this, but a training step would "
       "wait for it.",
       "busgauge run --duration 10m  # records each stall with its time and hosts"},
      {Code::tcp_retransmits,
       "TCP lost and retransmitted {segments} segments during the run. {sender} lost {share:.2f} of those "
       "that it sent[{one_sender?}, and the other hosts lost hardly any].[ Nearly all the missing segments "
       "were on their way to {receiver}.] These counters include the hosts' other traffic.",
       "ip -s link; ethtool -S INTERFACE | grep -iE 'drop|err|discard'  # also on the switch's ports"},
  };
  return templates;
}

}  // namespace busgauge::report
