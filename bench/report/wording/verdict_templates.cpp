#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

// The verdict's line takes the first sentence of a message, so that must stand alone.
std::span<const Template> verdict_templates() {
  static const std::vector<Template> templates{
      // Faults
      {Code::below_minimum,
       "{collective} on {group} reaches {measured} at {size}, below the minimum of {minimum}[ (the slowest "
       "of {groups} such groups)][ in {file}].[ These hosts are below it even among their own GPUs: "
       "{faulty_hosts:some}.][{rising?} The bandwidth is still rising at that size, so larger sizes may "
       "reach the minimum.]"},
      {Code::gpus_off_nvlink,
       "[On {host}, ]NVLink joins [{all?}no two of the GPUs|GPU {gpus:ranges} to no other], though "
       "[{module?}every "
       "{model} is built with it|the other {linked} are one domain]. Collectives with [{all?}them|it] run at "
       "PCIe's speed.",
       "nvidia-smi nvlink --status; systemctl status nvidia-fabricmanager"},
      {Code::slow_host_in_logs,
       "{host} is slow with {partners:some}, which are fast with other hosts. It reaches at best "
       "{shortfall}.",
       "Check its links' speed and errors (ibstat), its cables and switch ports, and its NICs' PCIe links."},
      {Code::slow_pair_in_logs,
       "This pair is slow: it reaches {shortfall}. [No other log shows that {suspects:and} can be fast|Both "
       "hosts are fast with others, so suspect the path between them].",
       "[{suspects?}Pair each with two hosts that are fast, or launch|Launch] `busgauge run` on all hosts."},
      {Code::csv_run_failed,
       "The run that this table was exported from had the verdict 'fail'. A CSV does not keep the findings.",
       "Show the result file or log itself."},

      // Why there is no pass
      {Code::job_unfinished, "The job did not finish."},
      {Code::nothing_measured, "No collective between two ranks was measured."},
      {Code::data_unchecked, "The data was not checked, so fast but wrong results would look the same.",
       "[{csv?}Add a column 'check' (passed or failed), or nccl-tests' '#wrong'.|Run nccl-tests with -c 1.]"},
      {Code::minimum_untested,
       "No {collective} was measured on the scope {scope}, so its minimum of {minimum} is untested.",
       "busgauge run --scopes {scope} --collectives {collective}"},
      {Code::sweep_too_short,
       "{collective} on {group} ends at {size}, too early to tell healthy links from slow ones; sizes up to "
       "{needed} are needed. It reaches {measured} there.",
       "Measure again up to {needed}: --sizes in busgauge run, or -e in nccl-tests."},
      {Code::speed_varies,
       "{collective} on {group} reaches {measured}, but healthy machines differ too much on such links to "
       "judge that; set your own limit with --min-busbw. From {mark} up it would pass without one."},
      {Code::slow_but_undecided,
       "No fault was found, but the bandwidth is low; `busgauge run` can judge it."},
      {Code::warnings_stand, "[{strict?}There are warnings, and --strict allows none|See the warnings]."},
      {Code::folder_not_read,
       "The subfolder {folder} holds measurements that were not read[, like {others:some}].",
       "Name the subfolders too, or move them away."},
      {Code::network_rate_implied,
       "{collective} across {nodes} hosts reaches {measured} at {size}[{rising?} and is still rising]. That "
       "amounts to {gbps:.0f} Gb/s of NICs per node[, or {tree_gbps:.0f} Gb/s if NCCL chose a tree].[ Nodes "
       "of "
       "{gpus} {gpu} usually have {nics} x {nic_gbps:g} Gb/s and reach about {usual} "
       "(modelled).][{no_fabric?} "
       "Likely cause: NCCL is not using the fast fabric, but TCP or a single NIC, for want of a network "
       "plugin, "
       "library or device.]",
       "[{no_fabric?}export NCCL_DEBUG=INFO  # look for 'Using network'; then describe|Describe] the network "
       "with "
       "--system for a verdict."},
      {Code::bandwidth_collapse,
       "{collective} on {group} climbs to {peak} at {peak_size}, then collapses from {first} on, to "
       "{measured} "
       "at {size}. Likely cause: [{cause}|something else used the link].",
       "[{cause:fix}|busgauge doctor]"},
      {Code::likely_fabric_congested,
       "packet loss or congestion in the fabric, since only large messages are slow",
       "busgauge doctor  # reads the ports' error counters; on RoCE check PFC and ECN on NICs and switches"},

      // Details of checks
      {Code::against_minimum, "{collective} on {group} reaches {measured}; the minimum is {minimum}."},
      {Code::against_pass_mark, "{collective} on {group} reaches {measured}; the pass mark is {mark}."},
      {Code::no_minimum_given, "None was given with --min-busbw."},
      {Code::no_system_given, "No quote was given with --system."},
      {Code::not_in_the_file, "The measurements do not show this."},
      {Code::no_peers, "There were no identical groups to compare."},
  };
  return templates;
}

}  // namespace busgauge::report
