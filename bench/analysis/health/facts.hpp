#pragma once

// What the doctor knows of a job. An empty optional or string means unknown, never healthy.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/health/link_rules.hpp"
#include "cluster/nccl_settings.hpp"
#include "core/measurements.hpp"
#include "core/topology.hpp"
#include "core/xid.hpp"

namespace busgauge::analysis {

struct IommuGroup {
  std::string number;
  std::string type;  // "identity" is pass-through; "DMA" and "DMA-FQ" translate

  bool translates() const { return type.starts_with("DMA"); }
};

// Gathered once per host.
struct HostFacts {
  Node node;
  std::vector<GpuStatus> statuses;          // before the job used the GPUs
  std::vector<NetInterface> interfaces;     // in the kernel's order
  std::string name_address;                 // of the host's own name in /etc/hosts
  std::map<std::string, IommuGroup> iommu;  // of GPUs, by bus id
  std::string network_stack;                // alike for containers that use their machine's network
  bool peer_memory_module = false;
  int cpus = 0;  // online
  std::optional<std::vector<LoggedXid>> xids;

  // An empty Gpu for an index that the node does not list.
  const Gpu& gpu(int index) const;
  cluster::MachineTraits traits() const;
  // A device, file or limit of this host, as the subject of a finding.
  Subject part(std::string name) const { return Subject::of_device(node.host, std::move(name)); }
  Subject gpu_part(int index) const { return part(fmt::format("gpu {}", index)); }
};

// A GPU as CUDA shows it to the process that drives it.
struct DeviceFacts {
  std::string name;
  std::string uuid;
  int index = 0;  // in Node::gpus
  Bytes free_memory = 0;
  Bytes total_memory = 0;
  int compute_capability = 0;  // 120 is 12.0
  bool integrated = false;
  bool dma_buf = false;
};

// What libibverbs lets a process do.
struct VerbsFacts {
  bool library_loads = false;
  std::vector<std::string> opened;  // RDMA devices
  std::optional<bool> registers;    // a buffer of trial_registration bytes
  std::optional<bool> dma_buf;      // the library and the kernel can register one
};

// More than the 8 MiB that many systems let a process lock, and about two of NCCL's connection buffers.
inline constexpr Bytes trial_registration = 16 * mib;

struct FolderSpace {
  std::string path;
  Bytes free = 0;
  std::uint64_t file_system = 0;
};

struct CpuFacts {
  int cores = 0;  // physical, among those that the process may use
  int threads = 0;
  std::vector<int> numa_nodes;
  std::optional<double> quota;  // of its cgroup, in cores
};

struct ProcessFacts {
  std::size_t host = 0;  // index into JobFacts::hosts
  std::string boot_id;
  Environment settings;                              // as NCCL will see them
  std::map<std::string, std::string> setting_files;  // of those that one of NCCL's files sets
  std::vector<DeviceFacts> devices;                  // none on a host backend
  VerbsFacts verbs;
  std::optional<Bytes> memlock_limit;             // empty: unlimited
  std::optional<std::uint64_t> open_files_limit;  // the hard one, to which NCCL raises its own
  std::optional<FolderSpace> shared_memory;
  std::vector<FolderSpace> folders;  // that jobs write to
  CpuFacts cpu;
  std::optional<int> imex_channel;  // the lowest that it may open, which is the one that CUDA takes

  // Empty if it is not set.
  std::string setting(const std::string& name) const {
    const auto found = settings.find(name);
    return found == settings.end() ? std::string() : found->second;
  }
  bool has_capability(int capability) const {
    return std::ranges::count(devices, capability, &DeviceFacts::compute_capability) > 0;
  }
};

// Two GPUs between which a direct copy was made.
struct PeerCopy {
  std::size_t host = 0;
  int from = 0;  // indices into Node::gpus
  int to = 0;
};

struct JobFacts {
  std::vector<HostFacts> hosts;  // in order of their first process
  std::vector<ProcessFacts> processes;
  Backend backend = Backend::mpi;
  bool gpus_unusable = false;  // the job was meant for GPUs, and fell back to a host backend
  bool traffic_failed = false;
  bool share_gpu = false;
  int nccl_version = 0;  // 22809 is 2.28.9
  std::vector<PeerCopy> peer_copies;
  // When TCP fails on NCCL's choice: an interface of each host over which it was seen to work.
  std::vector<NetInterface> working_interfaces;

  const HostFacts& host_of(const ProcessFacts& process) const { return hosts[process.host]; }
  HostName host_name(const ProcessFacts& process) const { return {host_of(process).node.host}; }
  // Refers to the hosts.
  std::vector<DeviceLinks> links() const;
  bool several_hosts() const { return hosts.size() > 1; }
  bool nvlink_across_hosts() const {
    return std::ranges::any_of(hosts, [](const HostFacts& host) { return !host.node.nvlink_clique.empty(); });
  }
  bool share_network(std::size_t one, std::size_t other) const {
    return one == other ||
           (!hosts[one].network_stack.empty() && hosts[one].network_stack == hosts[other].network_stack);
  }
};

// Nodes, statuses and devices are left out: every process has them already.
BUSGAUGE_JSON(IommuGroup, number, type)
BUSGAUGE_JSON(HostFacts, interfaces, name_address, iommu, network_stack, peer_memory_module, cpus, xids)
BUSGAUGE_JSON(VerbsFacts, library_loads, opened, registers, dma_buf)
BUSGAUGE_JSON(FolderSpace, path, free, file_system)
BUSGAUGE_JSON(CpuFacts, cores, threads, numa_nodes, quota)
BUSGAUGE_JSON(ProcessFacts, boot_id, settings, setting_files, verbs, memlock_limit, open_files_limit,
              shared_memory, folders, cpu, imex_channel)

}  // namespace busgauge::analysis
