#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> measuring_templates() {
  static const std::vector<Template> templates{
      {Code::sizes_do_not_fit,
       "Sizes from {bytes} up were left out: the rank with least free memory has room for buffers of "
       "{room}."},
      {Code::size_too_slow,
       "{collective} from {bytes} up was left out for {group}: one operation would take about {time}.",
       "Name the sizes with --sizes to measure them all the same."},
      {Code::operation_refused, "{operation} from {bytes} up was left out for {group}. {reason}"},
      {Code::type_unsupported,
       "The fp8 types were left out, because they need NCCL 2.24 and a Hopper GPU (sm_90), or later, on "
       "every rank."},
      {Code::scope_empty,
       "The scope {scope} was not measured: it needs [{nvlink?}two ranks on GPUs that NVLink "
       "joins|{pcie?}two ranks on GPUs of one host that only PCIe joins|{node?}two ranks on one "
       "host|{switch?}two hosts under one switch and a host under another, as SLURM_TOPOLOGY_ADDR or "
       "BUSGAUGE_LOCATION names them|{rail?}ranks on two hosts that NVLink does not join|two ranks]."},
      {Code::one_rank,
       "One rank cannot run a collective, so only its GPU's link to the host was measured. Launch one rank "
       "for each GPU, on two GPUs or more.",
       "mpirun -np 2 busgauge run"},
      {Code::wrong_data,
       "Wrong data on rank {rank} ({host}) after {collective} of {bytes} ({type}) in {group}[, at "
       "{time:coarse} into the run]: {elements}",
       "busgauge doctor"},
      {Code::wrong_copy,
       "Wrong data after a {direction} copy by {engine} on rank {rank} (GPU {gpu}[ to {peer}]): {elements}",
       "[{peer?}export NCCL_P2P_DISABLE=1  # until the IOMMU and ACS are set right]"},
      {Code::wrong_elements,
       "{count} wrong; the first is at byte offset {offset}, expected {expected}, actual {actual}"},
      {Code::element_bits, "{bits}[{poisoned?} (never written)| ({value:.9g})]"},
      {Code::rank_failed, "Rank {rank}: {reason}", "busgauge doctor"},
      {Code::result_not_saved, "This report could not be saved in the result file: {reason}"},

      {Code::data_check_failed, "The data check failed.", "busgauge doctor"},
  };
  return templates;
}

}  // namespace busgauge::report
