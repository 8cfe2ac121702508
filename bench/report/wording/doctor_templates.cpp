#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> doctor_templates() {
  static const std::vector<Template> templates{
      // Stages that failed
      {Code::stage_failed,
       "{symptom}[ {in_vain:spaces}][ When tried in pairs, only [rank {rank} on ]{culprit} failed with both "
       "of its partners.][{out_of_time?} The time for trying workarounds ran out; a longer --timeout tries "
       "more.]",
       "[{on_gpus?}export NCCL_DEBUG=INFO  # run again, and read that rank's first warning; see also sudo "
       "dmesg]"},
      {Code::stage_failed_once,
       "{symptom}[ {in_vain:spaces}] A second try in fresh processes passed with no change, so the fault "
       "comes and goes.",
       "export NCCL_DEBUG=INFO  # run again, and read that rank's first warning; see also sudo dmesg"},
      {Code::stage_needs_workaround,
       "{symptom}[ {in_vain:spaces}] With {workaround} the [{start_up?}start-up|collectives] passed.",
       "{workaround:fix}"},
      {Code::step_failed,
       "In {step}[ (communicator: {communicator})]: [rank {rank} on {host}: ]{error}[ ({ranks} ranks failed "
       "in all)]."},
      {Code::wrong_data_in_collective_stage, "{wrong}."},
      {Code::wrong_data_in_copy_stage, "{wrong} ({count} of {copies} copies were wrong)."},
      {Code::rank_failed_in_doctor, "Rank {rank}: {error}"},
      {Code::gpus_unusable, "{symptom}", "nvidia-smi  # then look for NVRM lines in sudo dmesg"},
      {Code::gpus_await_fabric_manager, "{symptom}", "sudo systemctl restart nvidia-fabricmanager"},
      {Code::mpi_picks_other_interface,
       "MPI did not start within {limit}, though TCP works. Open MPI picks its own interfaces and "
       "transports.",
       "mpirun --mca pml ob1 --mca btl self,vader,tcp --mca btl_tcp_if_include {network} ..."},
      {Code::other_interface_works, "TCP works both ways over another interface, {interface}.",
       "{instead:fix}"},
      {Code::network_slow,
       "The network is slow: all_reduce moved {measured:bits} between the hosts, where [{interface} runs at "
       "{rate:bits}|gigabit Ethernet would carry {expected:bits}].",
       "ethtool {interface:quoted}; tc qdisc show dev {interface:quoted}  # check the speed, cable and "
       "shaping"},

      // Settings that were tried
      {Code::workaround_p2p_off, "P2P off",
       "export NCCL_P2P_DISABLE=1  # until ACS is off and the kernel has iommu=pt"},
      {Code::workaround_shared_memory_off, "shared memory off",
       "export NCCL_SHM_DISABLE=1  # until /dev/shm is larger"},
      {Code::workaround_nvls_off, "NVLS off",
       "export NCCL_NVLS_ENABLE=0  # until Fabric Manager is restarted and the GPUs are reset"},
      {Code::workaround_rdma_off, "RDMA off",
       "export NCCL_NET=Socket  # slow; until the RDMA fabric is repaired"},
      {Code::workaround_mnnvl_off, "NVLink between hosts off",
       "export NCCL_MNNVL_ENABLE=0  # slower; until nvidia-imex-ctl -N shows every host connected"},
      {Code::workaround_failed, "With {workaround} it failed too."},
      {Code::workaround_still_needed,
       "Keep {subject}: the fault that it works around is still there. {symptom}"},
      {Code::setting_is_faster,
       "{setting} is {gain} times as fast: {tuned} against {usual} for an all_reduce of {size}, measured "
       "with the data checked.",
       "{setting:fix}"},
      {Code::setting_is_no_faster,
       "{setting} is not clearly faster: {tuned} against {usual} for an all_reduce of {size}, measured with "
       "the data checked."},
      {Code::setting_breaks_job, "Do not set {setting} here. {symptom}", "unset {subject}"},

      // What each stage did
      {Code::agreement_stage_detail, "NCCL {version}"},
      {Code::tcp_stage_detail, "{interface}[: {passed} of {calls} test connections passed at full MTU]"},
      {Code::rdma_stage_detail, "{ports:some}"},
      {Code::peer_copy_stage_detail, "{copies} copies checked, {pairs} ordered pairs of GPUs"},
      {Code::collective_stage_detail, "all_reduce up to {size}, data checked"},
      {Code::bandwidth_stage_detail, "bus bandwidth {rate} at {size}[ over {transport}]"},
      {Code::stage_needs_two_ranks, "one rank; launch several with mpirun or srun"},

      // Why a cause was not checked
      {Code::unchecked_not_reached, "the doctor stopped before it"},
      {Code::unchecked_no_gpu, "no GPU in use"},
      {Code::unchecked_no_rdma, "no RDMA device"},
      {Code::unchecked_one_rank, "it needs two ranks"},
      {Code::unchecked_one_process, "it needs two processes"},
      {Code::unchecked_no_interface, "no network interface to test"},
      {Code::unchecked_no_counters, "no error counters"},
      {Code::unchecked_some_counters, "a port or NVLink has no known error counter"},
      {Code::unchecked_kernel_log, "this user may not read the kernel's log"},
      {Code::unchecked_no_clique, "NVLink joins no two hosts"},
      {Code::unchecked_no_peer_access, "no two GPUs have peer access"},
      {Code::unchecked_cores, "sysfs does not list the cores"},
      {Code::unchecked_acs, "only root can read the ACS register"},
      {Code::unchecked_iommu, "the kernel does not give the IOMMU's mode"},
      {Code::unchecked_nvlinks, "the driver does not list the NVLinks"},
      {Code::unchecked_fabric_state, "the driver does not give the fabric's state"},
      {Code::unchecked_gpu_link, "a GPU's link state is unreadable"},
      {Code::unchecked_nic_link, "a NIC's link state is unreadable"},
      {Code::unchecked_gids, "a port's GID table is unreadable"},
  };
  return templates;
}

}  // namespace busgauge::report
