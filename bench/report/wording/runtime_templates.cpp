#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> runtime_templates() {
  constexpr std::string_view share_token =
      "Give every rank the same BUSGAUGE_TOKEN, and each job a MASTER_PORT of its own.";
  constexpr std::string_view check_master =
      "Check that rank 0 has started there, and that no firewall closes MASTER_PORT.";
  constexpr std::string_view check_link = "ip -brief link  # on the console of {host}";
  constexpr std::string_view check_firewall =
      "sudo nft list ruleset  # on {host}; allow every TCP port between the job's hosts";
  static const std::vector<Template> templates{
      // Parts of the findings below.
      {Code::ranks_on_hosts, "Rank[{several?}s] {ranks:ranges}[ on {host_count} hosts| on {hosts:and}]"},
      {Code::job_phase, "phase '{name}'[, communicator '{communicator}'][, collective '{collective}']"},
      {Code::ranks_stalled, "{ranks} stalled in {phase}."},
      {Code::tcp_route,
       "[{inbound?}to {suspect} from {peers:some}|{outbound?}from {suspect} to {peers:some}|"
       "between {suspect} and {peers:some}] (address {address})"},

      // The bootstrap.
      {Code::launcher_hides_missing_rank,
       "Not every rank has started, and the launcher does not say which is missing.",
       "Start hostname in place of busgauge, and see which host stays silent."},
      {Code::pmix_fence_failed, "PMIx_Fence failed: {error}"},
      {Code::launcher_store_failed, "Rank {rank} could not use the launcher's key-value store: {error}.",
       "Give every rank MASTER_ADDR, a free port in BUSGAUGE_PORT and the same BUSGAUGE_TOKEN. torchrun "
       "before "
       "PyTorch 2.2 needs the last two."},
      {Code::master_silent,
       "Rank 0 did not answer rank {rank} on {client} at {master} port {port} during start-up.",
       check_master},
      {Code::master_unresolved,
       "Rank 0 did not answer rank {rank} on {client} at {master} port {port} during start-up: the name does "
       "not resolve.",
       check_master},
      {Code::master_refused_token,
       "Rank 0 at {master} port {port} refused the token of rank {rank} on {client}.", share_token},
      {Code::world_size_differs, "Rank {rank} on {client} has WORLD_SIZE={size}, but rank 0 has {expected}.",
       "Give every rank the same WORLD_SIZE."},
      {Code::rank_duplicated, "Two processes have RANK={rank}, on {hosts:and}.",
       "Number the ranks from 0 to WORLD_SIZE - 1."},

      // What a process declares about itself.
      {Code::rank_threw, "Rank {rank}: {error}"},
      {Code::mpi_call_failed, "MPI failed on rank {rank}: {error}"},
      {Code::mpi_aborted, "MPI failed on rank {rank}: Open MPI gave up; its message is on standard error"},
      {Code::shutdown_hung, "MPI or its launcher did not shut down. The results are complete and valid."},

      // What a status poll shows.
      {Code::rank_never_joined, "{ranks} never joined the job; the others waited in {phase}.",
       "See what runs there before busgauge does: a wrapper script, a slow mount, an image being pulled."},
      {Code::rank_has_wrong_token,
       "{ranks} tried to join with another token (BUSGAUGE_TOKEN) and was refused.", share_token},
      {Code::rank_exited, "{ranks} ended in {phase}: it was killed, crashed, or printed an error of its own.",
       "sudo dmesg -T | grep -iE 'killed process|segfault|xid'  # on {host}"},
      {Code::rank_stopped,
       "{ranks} stopped answering in {phase}. The host still acknowledges packets, so the process is "
       "stopped, frozen or starved of CPU.",
       "Look on {host} for a debugger, a suspended job or heavy swapping."},
      {Code::rank_unreachable,
       "{ranks} cannot be reached, in {phase}: the host or its link is down, or a firewall drops its "
       "packets.",
       check_link},
      {Code::host_cut_off, "{ranks} lost contact with every other host in {phase}[: {links_down} went down].",
       check_link},
      {Code::worker_process_stopped, "{ranks} has a stopped worker ({program}, process {pid}) in {phase}.",
       "Look on {host} for a debugger or whatever else sent SIGSTOP."},
      {Code::job_interrupted, "{ranks} got {subject} in {phase}, so the job was interrupted."},
      {Code::rank_made_no_progress,
       "{ranks} made no progress for {timeout} in {phase}[{others_ahead?}; the others are ahead, waiting].",
       "busgauge doctor  # launched the same way; or raise --timeout"},
      {Code::culprits_left_out, "{count} more findings of this kind are left out."},

      // What probes show.
      {Code::tcp_no_route, "There is no route {route}.[{one_peer?} Either end may be at fault.][ {stall}]",
       "ip route get {address}  # on {client}"},
      {Code::tcp_refused,
       "TCP connections {route} are refused: a firewall rejects them, or the address leads to another "
       "machine."
       "[{one_peer?} Either end may be at fault.][ {stall}]",
       check_firewall},
      {Code::tcp_no_answer,
       "TCP connections {route} get no answer, as when a firewall drops them."
       "[{one_peer?} Either end may be at fault.][ {stall}]",
       check_firewall},
      {Code::tcp_large_packets_lost,
       "Small packets pass {route}, but full ones of {mtu} bytes are lost: a switch port or an interface on "
       "the way has a smaller MTU.[{one_peer?} Either end may be at fault.][ {stall}]",
       "ping -M do -s {payload} {address}  # on {client}; set one MTU on hosts and switch ports until it "
       "passes"},
  };
  return templates;
}

}  // namespace busgauge::report
