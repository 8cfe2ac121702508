#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> triage_templates() {
  constexpr std::string_view run_doctor = "busgauge doctor  # launched as the job is";
  static const std::vector<Template> templates{
      // Parts of the findings below.
      {Code::unnamed_host, "a host that the logs do not name"},
      {Code::unnamed_rank, "A process"},
      {Code::collective_call, "[{name} of {elements} [{type} ]elements|{name}|a call]"},
      {Code::call_on_ranks, "{ranks}: {call}"},

      // Who waits for whom
      {Code::collective_not_issued,
       "{ranks} never reached [collective {number} of group {communicator} ({call})|the call that the others "
       "wait in], and waited for no other rank. {waiting} waited.",
       "py-spy dump --native --pid [{pid}|PID]  # on its host, while it hangs; look for data loading, a "
       "checkpoint, or a branch "
       "that "
       "only some ranks take"},
      {Code::collective_mismatch,
       "The ranks of group {communicator} made different calls as collective {number}. {others:semicolons}.[ "
       "{usual:semicolons}.| Neither side is a majority.][{by_pattern?} The latter is what earlier steps or "
       "the "
       "other groups called.]",
       "export TORCH_DISTRIBUTED_DEBUG=DETAIL  # stops at the first such call; give every rank the same "
       "calls, "
       "shapes and number of batches"},
      {Code::ranks_deadlocked,
       "[{ranks} alone entered collective {number} of group {communicator} ({call}), while the others went "
       "elsewhere.|The ranks wait for each other in a circle: they issued their calls in different orders.]",
       "Issue the calls of all groups in the same order on every rank."},
      {Code::collective_stalled,
       "{waiting} waited in collective {number} of group {communicator} ({call}).[{some_absent?} {ranks} "
       "showed "
       "no wait, but the evidence does not tell which of them held up the others.|{all_entered?} Every "
       "member "
       "had issued it, so a GPU, a link or the network stalled.]",
       "[{all_entered?}busgauge doctor  # launched as the job is; and look for Xid lines in sudo dmesg]"},
      {Code::ranks_wait_for,
       "{waiting} waited in collective {number} of group {communicator} ({call}).[{some_absent?} {ranks} had "
       "not "
       "reached it.]"},
      {Code::calls_lag,
       "{ranks} launched [{count}|fewer] collectives on communicator {communicator}, where others launched "
       "{most}.[{still?} The counts did not move between two answers of ncclras.| A running job shows that "
       "too.]",
       "[{still?}py-spy dump --native --pid PID  # shows what it does instead|ncclras -f json; sleep 30; "
       "ncclras "
       "-f json  # counts that stand still mean a hang]"},
      {Code::collective_timeout, "{ranks} timed out in a collective, waiting for other ranks."},
      {Code::peer_closed_connection,
       "{ranks} lost the connection to a peer. That peer failed first, and its log has the cause.",
       "Collect the logs of every host, and run triage on them together."},
      {Code::store_lost, "{ranks} lost the connection to the store, which rank 0's host serves."},
      {Code::dump_requested, "{ranks} heard that another rank had failed."},
      {Code::watchdog_stuck,
       "{ranks} had a stuck watchdog: a CUDA call or a thread that holds the GIL blocked it.",
       "py-spy dump --native --pid PID  # dumps the stacks while it hangs"},
      {Code::nccl_error_unexplained,
       "{ranks} got an error from NCCL that is not known here, or only stands for another. NCCL's first "
       "warning "
       "names the cause.",
       "export NCCL_DEBUG=WARN  # and run the job again"},
      {Code::message_truncated,
       "{ranks} received a message of another size than expected. Ranks disagree on a collective's size or "
       "on "
       "NCCL_ALGO and NCCL_PROTO, and the receiver need not be the one that is wrong.",
       "export TORCH_DISTRIBUTED_DEBUG=DETAIL  # stops at the first call that differs"},
      {Code::ranks_debug_mismatch, "{ranks} found that the ranks' calls or models differ.",
       "Give every rank the same model, and the same calls in the same order."},

      // Start-up
      {Code::communicator_incomplete,
       "All {size} ranks started communicator {communicator}, and none completed it.[ Before it, "
       "{earlier:#communicator} came up.] They could not reach each other, or NCCL's set-up hung.",
       run_doctor},
      {Code::unique_id_missing,
       "{ranks} waited in vain for the ncclUniqueId of their group's rank 0, which had failed or was still "
       "busy, "
       "as with preprocessing.",
       "Read rank 0's log. For long work on one rank, raise the timeout of init_process_group."},
      {Code::rendezvous_incomplete,
       "{ranks} timed out waiting for the others at the store[; {joined} had joined]. Some never started, or "
       "cannot reach MASTER_ADDR.",
       "Check that every host starts, with the same MASTER_ADDR, MASTER_PORT and WORLD_SIZE."},
      {Code::port_in_use,
       "On {host}, the rendezvous port[ {port}] is in use: another job, or what is left of an earlier one, "
       "holds it.",
       "torchrun --master-port 29501 ...  # or export MASTER_PORT; ss -ltnp shows who holds it"},
      {Code::silent_after_p2p,
       "The log stops where NCCL connects GPUs by P2P. If the job hangs there, ACS or the IOMMU is the usual "
       "cause: P2P is advertised, but its traffic is lost.",
       "{workaround:fix}"},
      {Code::nccl_symbol_missing,
       "On {host}, an older NCCL library shadows the one that PyTorch was built with[: it lacks {symbol}].",
       "ldconfig -p | grep nccl; echo \"$LD_LIBRARY_PATH $LD_PRELOAD\"  # remove the older one"},
      {Code::driver_too_old, "On {host}, the NVIDIA driver is too old for the program's CUDA version.",
       "nvidia-smi  # upgrade the driver, or install a build for the CUDA version that it shows"},
      {Code::gpu_not_present, "{ranks} asked for a GPU that the host does not show.",
       "nvidia-smi -L; echo \"$CUDA_VISIBLE_DEVICES\"  # start one rank for each visible GPU"},
      {Code::imex_not_working, "On {host}, NVLink between hosts is present, but IMEX is not set up.",
       "nvidia-imex-ctl -N  # meanwhile export NCCL_MNNVL_ENABLE=0"},

      // One rank's failure
      {Code::rank_killed,
       "[{ranks_known?}{ranks}|On {host}, a process] was killed by SIGKILL, most often because the host ran "
       "out "
       "of memory.",
       "sudo dmesg -T | grep -i 'killed process'  # if so, add RAM, or load less: fewer workers, smaller "
       "shards"},
      {Code::gpu_out_of_memory, "{ranks} ran out of GPU memory.",
       "Use a smaller batch, and leave headroom for NCCL's buffers; nvidia-smi shows what else holds "
       "memory."},
      {Code::cuda_kernel_fault,
       "{ranks} had a fault in a CUDA kernel, such as an illegal memory access or an index out of range. A "
       "later "
       "call reports it, often NCCL's watchdog.",
       "export CUDA_LAUNCH_BLOCKING=1  # for one run: the stack then shows the kernel"},
      {Code::gpu_hardware_error, "On {host}, a GPU had a hardware error or has fallen off the bus.",
       "sudo dmesg -T | grep Xid  # check its power and cooling, then reseat, reset or replace it"},
      {Code::nvlink_peer_error,
       "{ranks} had an error over NVLink. The link or the GPU at its other end may be at fault.",
       "sudo dmesg -T | grep Xid; nvidia-smi nvlink -e"},

      // RDMA
      {Code::rdma_retries_exceeded,
       "On {host}, [{device}|an RDMA port] ran out of retries (status 12)[ towards {remote_gid}| towards "
       "{peer}], "
       "so packets are lost on that path, or the peer had died. At start-up the RoCE GID is the usual cause, "
       "and "
       "later a link that flaps or a lossy fabric.",
       "unset NCCL_IB_GID_INDEX; busgauge doctor  # on both hosts; it tests each port and reads its error "
       "counters"},
      {Code::rdma_transfer_failed,
       "On {host}, an RDMA transfer[ on {device}][ with {peer}] failed. The first such error in the job has "
       "the cause.",
       run_doctor},
      {Code::rails_unreachable,
       "On {host}, [{device}|an RDMA port] timed out connecting[ to {remote_gid}]: the rails cannot reach "
       "each other.",
       "export NCCL_CROSS_NIC=0  # or route between the rails"},

      // What else is known
      {Code::later_failures, "{ranks} failed only afterwards, as a result."},
      {Code::culprit_unknown,
       "The evidence names no rank. Give the logs of every host[{no_dumps?}, and Flight Recorder's dumps, "
       "which "
       "are in ~/.cache/torch by default][{no_starts?}. These settings would record more next time].",
       "[{no_starts?}export [{no_info?}NCCL_DEBUG=INFO ][{no_dumps?}TORCH_FR_BUFFER_SIZE=2000 "
       "TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1 ]TORCH_NCCL_ENABLE_TIMING=1]"},
      {Code::nccl_started_well,
       "NCCL started well: {communicators:#communicator} came up[{ended?} and ended in order.|, and no call "
       "failed or timed out. If the job seems stuck, it is busy elsewhere, as with loading or compiling.]",
       "[{ended?}|py-spy dump --pid PID  # shows what a rank is doing]"},
      {Code::no_failure_in_logs,
       "Nothing here tells of a failure. If the job hangs, these settings would record where.",
       "export NCCL_DEBUG=INFO TORCH_FR_BUFFER_SIZE=2000 TORCH_NCCL_TRACE_BUFFER_SIZE=2000"},
      {Code::file_cut_off,
       "[{empty?}This dump is empty: its rank was stopped while writing it.|This log is cut off in the "
       "middle of a "
       "line. What it has is used.]"},
  };
  return templates;
}

std::span<const Template> in_log_templates() {
  constexpr std::string_view check_route =
      "export NCCL_SOCKET_IFNAME==INTERFACE  # the one that reaches the other hosts; then check the firewall";
  static const std::vector<Template> templates{
      // The watchdog's
      {Code::rank_threw, "{ranks} failed first, with an exception: {error}",
       "Read its traceback, which ends at the quoted line."},
      {Code::rank_exited,
       "[{ranks} died first, of signal {signal}.|{ranks} exited first, with status {status} and no "
       "message.|The "
       "launcher saw processes fail, but their own output is not here.]",
       "[{signal?}sudo dmesg -T | grep -iE 'segfault\\|xid'; export PYTHONFAULTHANDLER=1  # prints the stack "
       "at a "
       "crash|Keep the standard error of every rank.]"},
      {Code::rank_stopped,
       "[{by_ras?}{ranks} stopped answering NCCL's RAS: the process is dead, stopped or cut off.|{ranks} "
       "went "
       "absent without a word, while the others waited[ in collective {number} of group {communicator} "
       "({call})]. "
       "{waiting} waited. The absent rank was busy elsewhere, frozen or gone[{unlogged?}, unless its files "
       "are "
       "only missing here].]",
       "Look at what that rank was doing: its own log, and py-spy dump --native --pid [{pid}|PID] while it "
       "hangs."},
      {Code::rank_made_no_progress,
       "{ranks} still shows collective {number} of group {communicator} ({call}) as unfinished, though its "
       "peers "
       "have finished later ones with it. Its GPU stopped answering, as after a CUDA error.",
       "sudo dmesg -T | grep Xid  # on its host; and look for a CUDA error in that rank's log"},
      {Code::host_cut_off,
       "{ranks} all went silent, so their host died, froze or lost its link. {waiting} waited[ in collective "
       "{number} of group {communicator} ({call})].",
       "journalctl -k -b -1; ip -brief link  # on that host"},
      {Code::rank_never_joined,
       "[{absent} never joined communicator {communicator}, which has {size} ranks|Of the {size} members of "
       "communicator {communicator}, number {absent_members:ranges} never joined]"
       "[{unlogged?}, or a log is missing here]. {waiting} started it and waited.[ Before it, "
       "{earlier:#communicator} came up.]",
       "py-spy dump --pid [{pid}|PID]  # on the absent rank; every rank must create and first use its groups "
       "in the "
       "same order"},
      {Code::job_interrupted, "The job was stopped from outside, by a signal or by its scheduler.",
       "Check the job's time limit, and who cancelled it."},
      {Code::tcp_no_route,
       "On {host}, there is no route to [{peer}|a peer]. NCCL chose the wrong interface, or a firewall "
       "rejects it.",
       check_route},
      {Code::tcp_refused,
       "On {host}, a connection to [{peer}|a peer] failed. NCCL chose the wrong interface, a firewall "
       "rejects it, "
       "or the peer had died.",
       check_route},
      {Code::tcp_no_answer,
       "On {host}, a connection to [{peer}|a peer] got no answer. NCCL chose the wrong interface, or a "
       "firewall drops it.",
       check_route},

      // The doctor's
      {Code::ranks_differ,
       "[{name} differs between ranks. {sides:semicolons}.|The ranks run different versions of NCCL.]"},
      {Code::host_name_at_loopback,
       "A host's name resolves to a loopback address, which Gloo then offered to its peers.",
       "export GLOO_SOCKET_IFNAME=INTERFACE  # or correct the host's line in /etc/hosts"},
      {Code::shared_memory_small,
       "[{signal?}{ranks} died of a bus error, most often because /dev/shm is too small.|On {host}, /dev/shm "
       "is too small: it ran out of space.]"},
      {Code::shared_memory_separate,
       "On {host}, a rank could not attach to another's shared memory: they have "
       "separate /dev/shm mounts, or the other had died."},
      {Code::disk_full,
       "On {host}, a disk is full. A rank that cannot write dies, and the others wait for it.",
       "df -h; df -i  # then free some space"},
      {Code::open_files_limit_low, "On {host}, a process reached its limit of open files."},
      {Code::memlock_limit_low,
       "On {host}, RDMA could not lock memory, most likely because of the limit (memlock)."},
      {Code::ranks_on_one_gpu,
       "Several ranks use one GPU, which NCCL refuses.[{ranks_known?} {ranks} reported it.]",
       "torch.cuda.set_device(int(os.environ\\[\"LOCAL_RANK\"\\]))  # and start one rank for each visible "
       "GPU"},
      {Code::gpu_memory_held, "On {host}, another process holds a GPU exclusively, or the GPU needs a reset.",
       "nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv"},
      {Code::gpus_await_fabric_manager,
       "On {host}, CUDA is not ready (error 802): Fabric Manager is absent, or its version is not the "
       "driver's."},
      {Code::nvswitch_fabric_not_ready,
       "On {host}, NVLink SHARP (NVLS) could not be set up, most often because of Fabric Manager's state.",
       "export NCCL_NVLS_ENABLE=0  # until Fabric Manager is restarted and the GPUs are reset"},
      {Code::nvlink_down, "On {host}, GPUs that NVLink joins have no P2P, so a link is down.",
       "nvidia-smi nvlink --status  # reseat every bridge, or reset the GPU"},
      {Code::nccl_too_old_for_gpu,
       "On {host}, NCCL or another library has no kernels for this GPU's architecture."},
      {Code::few_channels_on_amd,
       "On {host}, NCCL's graph search failed, so it may have settled for few channels."},
      {Code::acs_suspected,
       "On {host}, [{device}|a NIC] had a local protection error (status 4). ACS breaking GPUDirect is the "
       "usual "
       "cause, and NCCL_NET_GDR_LEVEL=0 confirms it."},
      {Code::peer_memory_missing,
       "[{unused?}On {host}, NCCL does not use GPUDirect RDMA, though it does on other hosts.|On {host}, GPU "
       "memory "
       "could not be registered for RDMA, so GPUDirect does not work.]"},
      {Code::spark_device_unused,
       "On {host}, NCCL uses {used} and not {idle}. A DGX Spark's port needs both of its devices for its "
       "full rate."},
      {Code::interface_setting_matches_none,
       "On {host}, NCCL_SOCKET_IFNAME[={value}] matches no running interface with an address, so NCCL cannot "
       "start.",
       "ip -brief address  # then set NCCL_SOCKET_IFNAME to the interface that reaches the other hosts"},
      {Code::port_sets_differ,
       "[On {host}, NCCL uses {ports:#RDMA port}, and on another host {most}.|The hosts do not use the same "
       "network: "
       "RDMA works on only some, or their ports differ.]"},
      {Code::port_down, "On {host}, the RDMA port[ {device}] went down: its link flaps, or the NIC failed.",
       "ibstat  # then check the cable and the switch port"},
      {Code::wrong_gid_index,
       "On {host}, [{device}|an RDMA port] could not connect[ to {remote_gid}]. A wrong GID is the usual "
       "cause[, and "
       "NCCL_IB_GID_INDEX is {value}]."},
      {Code::roce_mtu_differs,
       "On {host}, a peer refused a packet of [{device}|an RDMA port] (status 9). MTUs that differ are the "
       "usual cause.",
       "ibv_devinfo | grep active_mtu  # set one MTU on all hosts and switch ports"},
      {Code::no_port_active, "On {host}, NCCL found no active RDMA port, and used TCP.",
       "ibstat  # if the host has RDMA; containers need --device=/dev/infiniband"},
      {Code::verbs_library_missing, "On {host}, libibverbs did not load, so NCCL used TCP."},
      {Code::rdma_device_inaccessible, "On {host}, an RDMA device could not be opened, so NCCL used TCP."},
  };
  return templates;
}

}  // namespace busgauge::report
