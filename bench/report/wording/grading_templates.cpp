#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> grading_templates() {
  constexpr std::string_view slow_curve =
      "{collective} on {group} reaches {measured} at {size}[, {healthy_share} of what healthy hardware "
      "does|{below?}, which is less than expected|].[ The pass mark is {mark}.] As it was configured, this "
      "hardware should reach {low} to {high} (modelled)[, and about {best} with the best settings].[ This is "
      "the worst of {curves} such results.][ These hosts are slow even among their own GPUs: "
      "{faulty_hosts:some}.] [{faults?}The other faults may explain it; if not, the likely cause is "
      "this|Likely cause]: {cause}.[ Otherwise: {otherwise}.][ Also try without {settings}.]";
  static const std::vector<Template> templates{
      // Against the model
      {Code::below_expectation, slow_curve, "{cause:fix}"},
      {Code::faster_path_unused, slow_curve, "{cause:fix}"},
      {Code::settings_may_limit,
       "{collective} on {group} is within the range of healthy hardware, but reaches only {share} of the "
       "usual figure (modelled), and the run had settings that can cost bandwidth. Measure again without "
       "{settings}."},
      {Code::faster_than_hardware,
       "{collective} on {group} reaches {measured}, far above the {best} that this hardware should be able "
       "to reach, so its pass marks cannot be trusted.",
       "Check that --system describes the machine that was measured."},
      {Code::bandwidth_cliff,
       "{collective} on {group} has a cliff [from {first} to {last}|at {first}]: it takes up to {depth:.1f} "
       "times as long there as the sizes around it suggest. Likely cause: NCCL picks a poor protocol or "
       "algorithm there[ ({algorithm}[, {protocol}])], or something else used the link.",
       "export NCCL_PROTO=Simple  # measure again; then compare with busgauge run --try NCCL_ALGO=Ring,Tree"},
      {Code::not_graded_unknown_hardware,
       "The hardware is unknown, so there is no pass mark; give --system or --min-busbw."},
      {Code::not_graded_more_gpus, "The run has {gpus} GPUs on a node, but {system} has {described}."},
      {Code::not_graded_unknown_network,
       "The network is unknown, or a group spans nodes unevenly, so there is no pass mark; give --system or "
       "--min-busbw."},
      {Code::not_graded_no_interconnect,
       "Only GPU interconnects have built-in pass marks; set your own with --min-busbw."},

      // Likely causes
      {Code::likely_p2p_unused,
       "NCCL copies this traffic through host memory, as it does by default when a CPU lies between the GPUs",
       "[{setting:fix}  # then run `busgauge doctor`: P2P hangs or corrupts data on some boards|nvidia-smi "
       "topo -p2p r]"},
      {Code::likely_p2p_switched_off, "{setting} turns P2P off, so NCCL stages this traffic in host memory",
       "busgauge doctor  # tells whether this board needs the setting"},
      {Code::likely_nvlink_switched_off, "a setting turns P2P off, and NVLink with it", "unset {name}"},
      {Code::likely_nvlink_unused,
       "the speed is PCIe's: NVLink is down or turned off, or these GPUs are not in one domain",
       "nvidia-smi nvlink --status; nvidia-smi topo -m; unset NCCL_P2P_DISABLE"},
      {Code::likely_nvlink_degraded,
       "some links are down or a bridge is badly seated, Fabric Manager is unhealthy, or another job shares "
       "the GPUs",
       "nvidia-smi nvlink --status; busgauge doctor"},
      {Code::likely_staging_slow,
       "a PCIe slot runs at a lower width or speed than it should, or host memory cannot keep up with this "
       "many GPUs copying through it",
       "nvidia-smi --query-gpu=pcie.link.gen.current,pcie.link.width.current --format=csv  # under load"},
      {Code::likely_p2p_slow,
       "PCIe ACS or the IOMMU sends traffic between GPUs through the CPU, a PCIe link runs below its full "
       "speed, or NCCL uses too few channels",
       "sudo lspci -vvv | grep -E 'ACSCtl|LnkSta'; export NCCL_MIN_NCHANNELS=8  # and boot with iommu=pt"},
      {Code::likely_rdma_unused,
       "the traffic goes over TCP sockets, not RDMA: a missing library, device or plugin, or NCCL_IB_DISABLE",
       "[{efa?}export NCCL_NET=Libfabric  # needs aws-ofi-nccl, and|unset NCCL_IB_DISABLE; export "
       "NCCL_NET=IB  #] turns a silent fallback into an error"},
      {Code::likely_gpudirect_unused, "GPUDirect RDMA is off, so the NICs go through host memory",
       "sudo modprobe nvidia-peermem; export NCCL_NET_GDR_LEVEL=PHB"},
      {Code::likely_one_nic_used, "only one of the node's NICs carries traffic",
       "ibstat  # NCCL_IB_HCA, if it is set, must list every NIC of the compute fabric"},
      {Code::likely_sockets_slow, "NCCL took a slower interface, or one core limits the sockets",
       "export NCCL_SOCKET_NTHREADS=4 NCCL_NSOCKS_PERTHREAD=4  # and name the interface in "
       "NCCL_SOCKET_IFNAME"},
      {Code::likely_spark_device_unused,
       "a DGX Spark's port is two RDMA devices and only one is in use, or the NIC is stuck at a reduced "
       "speed",
       "ibdev2netdev  # list both devices of the port in NCCL_IB_HCA"},
      {Code::likely_rdma_slow,
       "ACS or the IOMMU redirects GPUDirect traffic, NICs are unused or far from their GPUs, or the fabric "
       "is congested",
       "sudo lspci -vvv | grep ACSCtl; busgauge doctor  # boot with iommu=pt; on RoCE try "
       "NCCL_IB_QPS_PER_CONNECTION=4"},

      // Against the quote
      {Code::gpu_model_not_as_quoted,
       "Not as described: [{faulty_hosts:some}|a host] [{several?}show|shows] the {found}, where {system} "
       "has the "
       "{quoted}.",
       "nvidia-smi -L"},
      {Code::fewer_gpus_than_quoted,
       "Not as described: [{faulty_hosts:some}|a host] [{several?}show|shows] {found:#GPU}, where {system} "
       "has "
       "{quoted}.",
       "nvidia-smi -L"},
      {Code::nvlink_domain_below_quote,
       "Not as described: [{faulty_hosts:some}|a host] [{several?}show|shows] [{isolated?}a GPU that NVLink "
       "joins "
       "to no other|an NVLink domain of {found}], where {system} has domains of {quoted}.",
       "nvidia-smi topo -m"},
      {Code::network_below_quote,
       "Not as described: [{faulty_hosts:some}|a host] [{several?}show|shows] {found_gbps:g} Gb/s of "
       "[{fabric}|RDMA] ports up, where {system} has {nics} x {gbps:g} Gb/s.",
       "ibstat"},
      {Code::system_untested,
       "The links of {system} are untested, because no measurement here could be held against them."},
      {Code::system_partly_tested,
       "{system} has {gpus} GPUs, but no collective that could be judged used more than {tested}, so the "
       "system as a whole is untested.",
       "Start one rank for each GPU of every host."},
      {Code::gpus_not_measured, "Only {ranks} of the {gpus} GPUs of these hosts were measured.",
       "Start one rank for each GPU of every host."},
  };
  return templates;
}

}  // namespace busgauge::report
