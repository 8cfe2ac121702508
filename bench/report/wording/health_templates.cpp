#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> health_templates() {
  constexpr std::string_view unset_subject = "[{set_in?}Remove its line from that file.|unset {subject}]";
  static const std::vector<Template> templates{
      // Settings
      {Code::setting_value, "{name}={value}", "export {name}={value:quoted}"},
      {Code::leftover_setting, "{setting} {effect}. Remove it unless you set it on purpose.", unset_subject},
      {Code::effect_no_p2p, "sends all traffic between GPUs through host memory, even over NVLink"},
      {Code::effect_p2p_level, "overrides which GPUs talk directly"},
      {Code::effect_no_shared_memory, "makes GPUs of one host talk over the network wherever they lack P2P"},
      {Code::effect_forced_algorithm,
       "overrides NCCL's choice at every size, and fails collectives that lack the algorithm"},
      {Code::effect_replaced_topology, "replaces the topology that NCCL would find"},
      {Code::topology_file_unusable,
       "On {host}, NCCL_TOPO_FILE names {path}, which is missing or is not NCCL's topology XML. Without it "
       "NCCL may not use GPUDirect.",
       "ls -l {path:quoted}  # a container must mount the host's file"},
      {Code::effect_one_bootstrap_port, "makes every communicator start up on one port"},
      {Code::effect_blocking_launches, "serialises kernels, which can deadlock collectives"},
      {Code::ranks_differ,
       "{name} differs between ranks: it is {usual} on {agreeing} of the {ranks} ranks, but {dissenters}.",
       "[{setting?}[{set?}mpirun -x {name}={value:quoted} ...|unset {name}]|Start every rank with the same "
       "arguments, from the same installation.][{setting?}  # or give --may-differ {name}]"},
      {Code::value_or_unset, "[{set?}'[{value}]'|unset]"},
      {Code::value_on_rank, "{value} on rank {rank} ({host})"},

      // Hosts
      {Code::host_name_at_loopback,
       "On {host}, the host's own name resolves to {resolved}, not to {address}. NCCL does not mind, but "
       "launchers and PyTorch's Gloo will give other hosts an address that they cannot reach.",
       "export GLOO_SOCKET_IFNAME={interface:quoted}  # or correct the host's line in /etc/hosts"},
      {Code::host_name_shared,
       "On {host}, ranks report different boot ids: several machines have this name, and launchers take them "
       "for one.",
       "sudo hostnamectl set-hostname NEW-NAME"},
      {Code::host_id_shared,
       "{hosts:and} are different machines with NCCL_HOSTID={value}, so NCCL takes them for one.",
       "unset NCCL_HOSTID"},
      {Code::shared_memory_missing, "On {host}, /dev/shm is missing or read-only.",
       "sudo mount -t tmpfs tmpfs /dev/shm"},
      {Code::shared_memory_separate,
       "On {host}, ranks have separate /dev/shm mounts, so NCCL uses the network between their GPUs.",
       "docker run --ipc=host ..."},
      {Code::shared_memory_small,
       "On {host}, /dev/shm has {free} free, and NCCL may need {segment} for each peer and channel. Running "
       "out ends in a bus error.",
       "sudo mount -o remount,size=8g /dev/shm  # docker: --shm-size=8g or --ipc=host"},
      {Code::disk_full,
       "On {host}, the disk of {path} is [{nearly?}nearly ]full: {free} is free. A rank that cannot write "
       "dies, and the others wait for it.",
       "df -h {path:quoted} && df -i {path:quoted}  # then free some space"},
      {Code::rank_on_one_core,
       "On {host}, a rank is bound to one core, which NCCL's proxy thread would share with the program.",
       "mpirun --bind-to none ...  # srun: --cpus-per-task=4"},
      {Code::rank_on_far_numa_node,
       "On {host}, the rank of gpu {gpu} is bound to cores away from that GPU's NUMA node, {numa_node}.",
       "export NCCL_IGNORE_CPU_AFFINITY=1  # or mpirun --bind-to none"},
      {Code::cpu_quota_low,
       "On {host}, the container or cgroup may use only {cores} cores, and NCCL's proxy thread keeps one "
       "busy for each rank.",
       "docker run --cpus=8 ..."},

      // GPUs
      {Code::ranks_on_one_gpu,
       "On {host}, ranks {ranks:ranges} are on one GPU, gpu {gpu} ({uuid})[{refused?}. NCCL refuses them, "
       "and the other ranks wait|, as --share-gpu allows].",
       "[{refused?}nvidia-smi -L; echo \"$CUDA_VISIBLE_DEVICES\"  # start one rank for each visible GPU]"},
      {Code::gpu_memory_held,
       "On {host}, another process holds memory of gpu {gpu}: only {free} of {total} is free.[ The driver "
       "lists processes {processes}, this job's included.]",
       "nvidia-smi -i {gpu} --query-compute-apps=pid,name,used_memory --format=csv"},
      {Code::gpu_throttled,
       "On {host}, gpu {gpu} is throttled ({reasons}), and every collective waits for the slowest GPU.",
       "nvidia-smi -i {gpu} -q -d PERFORMANCE,TEMPERATURE,POWER"},
      {Code::gpu_in_mig_mode, "On {host}, gpu {gpu} is in MIG mode, which has no P2P or NVLink.",
       "sudo nvidia-smi -i {gpu} -mig 0"},
      {Code::acs_suspected,
       "On {host}, GPUs under one PCIe switch are in separate IOMMU groups, so ACS may be sending their "
       "traffic through the CPU.",
       "sudo lspci -vvv | grep ACSCtl  # SrcValid+ means on; turn it off on bare metal"},
      {Code::iommu_translates,
       "On {host}, the IOMMU translates for the GPU at {bus_id} (type {type}). P2P over PCIe is then still "
       "advertised, but can hang or lose data.",
       "[{precaution:fix}  # until the kernel is booted with iommu=pt|cat /proc/cmdline  # boot the kernel "
       "with iommu=pt]"},
      {Code::nvswitch_fabric_not_ready,
       "On {host}, the NVSwitch fabric of the GPU at {bus_id} is in the state '{state}'.",
       "sudo systemctl restart nvidia-fabricmanager  # its version must be the driver's"},
      {Code::imex_channel_missing,
       "On {host}, NVLink reaches other hosts, but this process has no IMEX channel in "
       "/dev/nvidia-caps-imex-channels, so NCCL cannot start.",
       "nvidia-imex-ctl -N  # create channel0 and pass it into containers; NCCL_MNNVL_ENABLE=0 uses the NICs "
       "instead"},
      {Code::imex_channels_differ,
       "On {host}, the lowest IMEX channel is {channel}, but on {other} it is {other_channel}, so their GPUs "
       "cannot share memory.",
       "ls -l /dev/nvidia-caps-imex-channels  # give the job the same channel on every host"},
      {Code::few_channels_on_amd,
       "{host} has GPUs of compute capability 12.0, such as the RTX PRO 6000, on several NUMA nodes of an "
       "AMD CPU. On such machines NCCL may use only two channels, which costs bandwidth.",
       "busgauge run --try NCCL_MIN_NCHANNELS=2,8"},
      {Code::ll128_over_pcie,
       "{setting} lets NCCL use its LL128 protocol without checking that it is safe, and LL128 can corrupt "
       "data between the PCIe-connected GPUs of {host}.",
       unset_subject},
      {Code::nccl_too_old_for_gpu,
       "On {host}, NCCL is older than 2.26, and 2.25 failed to launch its kernels on the {model}.",
       "pip install --upgrade nvidia-nccl-cu12  # or the system's libnccl2"},
      {Code::patched_geforce_driver,
       "On {host}, GeForce cards offer peer access over PCIe, which suggests a patched driver. Those can "
       "crash or corrupt data.",
       "[{precaution:fix}  # or|cat /proc/driver/nvidia/version  # to be safe,] install the stock driver"},

      // Links and their counters
      {Code::pcie_link_degraded,
       "[On {host}, the|The] PCIe link of {device}[ ({bus_id})] [is downtrained: it runs at x{width} of "
       "x{max_width}|is downtrained: it runs at Gen{generation} of Gen{max_generation}|runs at {link}, where "
       "[{system} has|its peers have] {yardstick}].[{maybe_made_up?} A virtual machine may make these "
       "figures up.]",
       "sudo lspci -vv [-s {bus_id?}{bus_id:quoted}|-d 10de:] | grep Lnk  # reseat the card; check the riser "
       "and bifurcation"},
      {Code::pcie_link, "[Gen{generation} x{width}|Gen{generation}|x{width}]"},
      {Code::nvlink_down,
       "[On {host}, gpu|GPU] {gpu}[ ({bus_id})] has {up} NVLinks up, where [its peers have {peers}|this kind "
       "of GPU has {maximum}|{system} has {quoted}].",
       "nvidia-smi nvlink --status -i {gpu}  # reseat every bridge, or reset the GPU"},
      {Code::port_down,
       "[On {host}, the|The] RDMA port {port} is down, though [{has_address?}it has an IP "
       "address|{up_on_most_hosts?}it is active on most hosts|{named?}NCCL_IB_HCA names it|it is active on "
       "another host].",
       "{repair:fix}"},
      {Code::port_repair, "{device}",
       "[sudo ip link set {interface?}{interface:quoted} up|ibstat {device:quoted}]  # then check the cable "
       "and the switch port"},
      {Code::port_slow,
       "[On {host}, the|The] RDMA port {port} came up at {gbps:g} Gb/s, but the same port of another host at "
       "{peers_gbps:g} Gb/s.",
       "Check its cable and the speed set on its switch port."},
      {Code::port_link_errors, "The network port counted link errors during the run: {rises}.",
       "Reseat or replace the cable and its transceivers."},
      {Code::gpu_link_errors, "The GPU's links counted errors during the run: {rises}.",
       "Reseat the card, its riser and its bridges."},
      {Code::packet_loss, "The port's counters show lost or delayed packets during the run: {rises}.",
       "Check PFC and ECN on the traffic class that NCCL_IB_TC selects."},
      {Code::counter_rise, "{counter} rose by {rise}"},
      {Code::more_degraded_devices,
       "{count} more devices have errors or degraded links; the result file has their counters and link "
       "states."},
      {Code::rdma_ports_idle,
       "On {idle} of {hosts} hosts, such as {first}, RDMA ports are up but did not carry this run's traffic. "
       "It went another way, most likely over TCP.",
       "[{nccl?}NCCL_NET=[{efa?}Libfabric|IB] turns the fallback into an error that names its cause.|With "
       "Open MPI: mpirun "
       "--mca pml ucx]"},

      // The transports that NCCL used
      {Code::sockets_beside_rdma,
       "On {host}, NCCL sent over TCP sockets[, as {setting} asks], though RDMA ports are up: {ports:some}.",
       "[unset {name}|{efa?}export NCCL_NET=Libfabric  # install aws-ofi-nccl, which NCCL needs for "
       "EFA|export NCCL_NET=IB  # turns the fallback into an error that names its cause]"},
      {Code::gpudirect_unused,
       "On {host}, no connection of NCCL's used GPUDirect RDMA, so all network traffic was staged in host "
       "memory.[{flat_tree?} This virtual machine hides the PCIe tree, which NCCL must then read from a "
       "file.]",
       "[{flat_tree?}export NCCL_TOPO_FILE=FILE  # the cloud's file for this machine type; and |]sudo "
       "modprobe nvidia-peermem"},
      {Code::mnnvl_unused,
       "On {host}, NVLink reaches other hosts of the job, but NCCL sent over the network only.",
       "nvidia-smi -q | grep -A4 Fabric  # every GPU must say Completed; NCCL needs NCCL_CUMEM_ENABLE=1"},
      {Code::mnnvl_switched_off,
       "{setting} keeps NCCL off the NVLinks between these hosts, so the figures across hosts are the NICs'.",
       "unset {subject}"},
      {Code::nics_not_measured, "NVLink joins all of these hosts, so no traffic crossed their NICs.",
       "export NCCL_MNNVL_ENABLE=0  # and measure again, to test the NICs"},

      // Network interfaces
      {Code::no_interface_up, "On {host}, no network interface is up, and NCCL needs one even inside a host.",
       "sudo ip link set lo up"},
      {Code::interface_setting_matches_none,
       "NCCL_SOCKET_IFNAME={value} matches no running interface with an address on {host}, so NCCL cannot "
       "start.",
       "{instead:fix}"},
      {Code::interface_is_private,
       "On {host}, NCCL may send over {interface} ({address}), which by its name is a container bridge or a "
       "VPN.",
       "{instead:fix}"},
      {Code::interface_unreachable,
       "On {host}, NCCL would start up on {interface} ({address}), where other hosts cannot reach it: "
       "{reason}.[ TCP works both ways over {working}.]",
       "{instead:fix}"},
      {Code::interface_link_local,
       "On {host}, NCCL would start up on {interface}, which has only a link-local IPv6 address. That works "
       "only while every host has it on one link and under one index.",
       "{instead:fix}"},
      {Code::link_local_interface_failed, "it has only a link-local address, and test connections failed"},
      {Code::interface_is_loopback, "it is the loopback interface"},
      {Code::interface_address_shared, "{other} has the same address, as with a container bridge"},
      {Code::private_interface_failed, "it is a container bridge or a VPN, and test connections failed"},
      {Code::interface_in_other_subnet, "{other} is not in its subnet, and test connections failed"},
      {Code::use_interfaces, "interface {interface}",
       "export NCCL_SOCKET_IFNAME={list:quoted}[{one_name?} GLOO_SOCKET_IFNAME={interface:quoted}]"},
      {Code::find_an_interface, "another interface",
       "ip -brief address  # find the interface that reaches the other hosts; containers need host "
       "networking"},
      {Code::interface_mtu_differs,
       "On {host}, {interface} has MTU {mtu} where others in {subnet} have {usual}.",
       "sudo ip link set {interface:quoted} mtu {usual}"},

      // RDMA
      {Code::port_sets_differ,
       "On {host}, NCCL would use {roce} RoCE and {infiniband} InfiniBand ports, but {usual_roce} RoCE and "
       "{usual_infiniband} InfiniBand ports on other hosts.",
       "rdma link show  # then list the same rails on every host in NCCL_IB_HCA"},
      {Code::wrong_gid_index,
       "NCCL_IB_GID_INDEX={value} selects {flaw} on {port} of {host}. The best entry there is {best_index}, "
       "{best}.",
       "[{set_in?}Remove its line from that file|unset NCCL_IB_GID_INDEX]  # NCCL 2.21 and later choose for "
       "each port"},
      {Code::gid_entry, "{type} {address}"},
      {Code::gid_empty, "an empty entry"},
      {Code::gid_link_local, "the link-local {gid}"},
      {Code::gid_not_routable, "{gid}, which no router passes"},
      {Code::gid_of_other_kind, "{gid}, but {other} on another port"},
      {Code::port_without_address,
       "On {host}, {port} is active, so NCCL may use it, but its interface {interface} has no IP address: "
       "it has only a link-local GID.",
       "sudo ip address add ADDRESS/PREFIX dev {interface:quoted}  # or leave the port out of NCCL_IB_HCA"},
      {Code::roce_mtu_differs,
       "On {host}, {port} has RDMA MTU {rdma_mtu} (MTU {mtu} on {interface}) against {peer_rdma_mtu} on "
       "{peer_port} of {peer_host}: NCCL takes the smaller, which costs bandwidth.",
       "sudo ip link set {interface:quoted} mtu {peer_mtu}"},
      {Code::no_port_active, "On {host}, no RDMA port is active, so NCCL falls back to TCP.", "{repair:fix}"},
      {Code::rdma_disabled,
       "{setting} keeps NCCL on TCP[{plugins_ignore_it?} unless a network plugin takes over], though {host} "
       "has active RDMA ports: {ports:some}.",
       unset_subject},
      {Code::port_setting_matches_none,
       "NCCL_IB_HCA={value} matches none of the active RDMA ports of {host}, so NCCL falls back to TCP.",
       "{instead:fix}"},
      {Code::verbs_library_missing,
       "On {host}, {port} is active but libibverbs.so.1 does not load, so NCCL falls back to TCP.",
       "sudo apt-get install libibverbs1 ibverbs-providers"},
      {Code::rdma_device_inaccessible,
       "On {host}, {device} is active but cannot be opened, so NCCL falls back to TCP. Its provider library "
       "or access to /dev/infiniband is missing.",
       "sudo apt-get install ibverbs-providers  # and start containers with --device=/dev/infiniband"},
      {Code::memlock_limit_low,
       "On {host}, the locked-memory limit (memlock) is {limit}[{failed?}, and registering {tried} for RDMA "
       "failed|{exempt?}. This process is privileged and exempt, but RDMA would fail for other users|, and "
       "NCCL locks about 9 MiB for each connection and channel].",
       "ulimit -l unlimited  # also in limits.conf and the launcher's systemd unit; docker: --ulimit "
       "memlock=-1"},
      {Code::open_files_limit_low,
       "On {host}, a process may open {limit} files at most, and NCCL holds some for each peer and channel.",
       "sudo prlimit --pid $$ --nofile=1048576  # also in limits.conf; docker: --ulimit nofile=1048576"},
      {Code::peer_memory_missing,
       "On {host}, GPUDirect RDMA is off: nvidia-peermem is not loaded and [{driver_has_dma_buf?}the kernel "
       "or libibverbs|the driver] has no dma-buf, so all "
       "RDMA traffic is staged through host memory.",
       "sudo modprobe nvidia-peermem"},
      {Code::spark_device_unused,
       "On {host}, {idle} [{down?}is down|{left_out?}is left out of NCCL_IB_HCA|cannot be opened]. A DGX "
       "Spark's port needs both of its devices, and {used} alone gives about half the rate.",
       "{instead:fix}  # both need an IP address"},

      // Stragglers
      {Code::slow_gpu,
       "GPU {gpu} of {host} is slow with all {partners} GPUs that it was paired with ({tier}), while those "
       "are fast with each other. In a retest, {group} ran at {shortfall}.",
       "Look at its links, clocks and other processes under load: nvidia-smi -q -i {gpu}; nvidia-smi nvlink "
       "-s -i {gpu}"},
      {Code::slow_bridge, "The NVLink between GPUs {gpus:and} of {host} runs at {shortfall} when retested.",
       "Compare `nvidia-smi nvlink -s -i {gpus:commas}` with a healthy pair, and reseat the bridge."},
      {Code::slow_group,
       "The {scope} group {group} is slow: in a retest it ran at {shortfall}. No single GPU or NVLink bridge "
       "in it explains that.",
       "Check what its GPUs share: the bridge, the PCIe switch and its uplink, or the socket's memory."},
      {Code::slow_host_gpus,
       "The GPUs of {host} are slower among themselves than those of other hosts, and no single GPU or link "
       "explains that. In a retest, {group} ran at {shortfall}.",
       "Compare its firmware settings, power limits, clocks and running processes with a healthy host's."},
      {Code::slow_network_link,
       "The network link of {subject} is slow with every partner, while those are fast with others. In a "
       "retest it reached {shortfall}.[ {direction}] Retested pairs: {retests}.[{leaf?} No other host of the "
       "job is under the switch {leaf}, so that switch or its uplink may be the cause.]",
       "Check the link's speed and errors (ethtool, ibstat), its cable and switch port, and the PCIe links "
       "of the NIC and its GPU."},
      {Code::slow_rail,
       "No pair on {subject} is as fast as those on other rails, also when retested: {from_host} {from_port} "
       "to {to_host} {to_port} runs at {shortfall}.[{two_hosts?} Two hosts cannot tell which end is at "
       "fault.]",
       "Check that rail's switch, its cables and the speed that its NICs negotiated (ibstat)."},
      {Code::slow_fabric_paths,
       "Some pairs of hosts are slow although each host is fast with other partners, so the fabric is the "
       "suspect, not a host. In a retest, one reached {shortfall}. Retested pairs: {retests}.",
       "Check the links between switches for errors and oversubscription, and how flows are spread over "
       "them."},
      {Code::fabric_slow_under_load,
       "No pair of hosts is slow (their median is {pairs}), yet {group} reaches only {peak} with its {ranks} "
       "ranks together, so the fabric is the suspect, not a host.",
       "Check the links between switches for oversubscription, and congestion control (PFC, ECN) under "
       "load."},
      {Code::pcie_collapses,
       "PCIe on {host} collapses under concurrent traffic: {group} reaches {alone} alone, but {groups} such "
       "groups at once reach only {together} together.",
       "busgauge run --try NCCL_P2P_DISABLE=0,1  # if 1 is faster, ask the board's vendor about its PCIe "
       "switch firmware"},
      {Code::straggler_unconfirmed,
       "{group} ran at {shortfall}. It may be slow, but its retests were missing or too noisy to confirm "
       "that.",
       "Run again while nothing else uses these hosts."},
      {Code::rate_beside_peers, "{rate} where its peers reach {peers} ({share})"},
      {Code::group_rate, "{group} at {rate}"},
      {Code::group_rates, "{listed}[ and {more} more]"},
  };
  return templates;
}

}  // namespace busgauge::report
