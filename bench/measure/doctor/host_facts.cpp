#include "measure/doctor/host_facts.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <memory>
#include <set>
#include <span>

#include "core/handles.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "core/topology_json.hpp"
#include "formats/nccl_tests/launch.hpp"
#include "measure/agreement.hpp"
#include "measure/kernel_log.hpp"
#include "measure/survey.hpp"
#include "measure/sysfs.hpp"
#include "runtime/endpoint.hpp"

namespace busgauge::measure {

namespace {

std::vector<NetInterface> read_net_interfaces(const std::filesystem::path& root) {
  std::vector<NetInterface> interfaces = runtime::interface_addresses();
  for (NetInterface& each : interfaces) {
    const std::filesystem::path folder = root / "sys/class/net" / each.name;
    each.mtu = sysfs_number(folder / "mtu");
    const int megabits = sysfs_number(folder / "speed").value_or(0);
    if (megabits > 0 && !pci_device_of(folder).empty()) each.rate = Bandwidth::from_gbps(megabits / 1e3);
  }
  return interfaces;
}

std::string address_in_hosts_file(const std::filesystem::path& file, const std::string& host) {
  std::ifstream lines(file);
  const std::string wanted = lower_case(host);
  for (std::string line; std::getline(lines, line);) {
    const std::string entry = lower_case(line.substr(0, line.find('#')));
    const std::vector<std::string_view> fields = words(entry);
    if (std::ranges::count(fields, wanted) > 0) return std::string(fields.front());
  }
  return "";
}

// Nothing for a folder that cannot be written anyway.
std::optional<analysis::FolderSpace> space_of(const std::filesystem::path& folder) {
  struct statvfs space {};
  struct stat status {};
  if (::statvfs(folder.c_str(), &space) != 0 || ::stat(folder.c_str(), &status) != 0) return std::nullopt;
  if ((space.f_flag & ST_RDONLY) != 0) return std::nullopt;
  const bool unlimited = space.f_blocks == 0;
  const bool out_of_inodes = space.f_files > 0 && space.f_favail == 0;
  return analysis::FolderSpace{folder,
                               unlimited       ? ~Bytes{0}
                               : out_of_inodes ? 0
                                               : Bytes{space.f_bavail} * space.f_frsize,
                               status.st_dev};
}

analysis::CpuFacts read_cpu_facts(const std::filesystem::path& root) {
  analysis::CpuFacts facts;
  std::set<std::string> cores;
  std::set<int> numa_nodes;
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    ++facts.threads;
    const std::filesystem::path folder = root / fmt::format("sys/devices/system/cpu/cpu{}", cpu);
    cores.insert(sysfs_text(folder / "topology/thread_siblings_list"));
    for (const std::string& entry : sysfs_entries(folder)) {
      if (entry.starts_with("node")) numa_nodes.insert(whole_number<int>(entry.substr(4)).value_or(0));
    }
  }
  cores.erase("");
  facts.cores = static_cast<int>(cores.size());
  facts.numa_nodes.assign(numa_nodes.begin(), numa_nodes.end());

  double quota = 0;
  double period = 0;
  if (std::ifstream(root / "sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    facts.quota = quota / period;
  return facts;
}

std::string read_boot_id(const std::filesystem::path& root) {
  return sysfs_text(root / "proc/sys/kernel/random/boot_id");
}

std::string read_network_stack(const std::filesystem::path& root) {
  std::error_code unknown;
  const std::string name = std::filesystem::read_symlink(root / "proc/self/ns/net", unknown);
  const std::string boot_id = read_boot_id(root);
  return unknown || boot_id.empty() ? "" : boot_id + name;
}

std::optional<int> lowest_imex_channel(const std::filesystem::path& root) {
  constexpr std::string_view prefix = "channel";
  const std::filesystem::path folder = root / "dev/nvidia-caps-imex-channels";
  for (const std::string& name : sysfs_entries(folder)) {
    if (name.starts_with(prefix) && ::access((folder / name).c_str(), R_OK) == 0)
      return whole_number<int>(name.substr(prefix.size()));
  }
  return std::nullopt;
}

// libibverbs is loaded at run time, as NCCL loads it, so that its absence is a fact and not a link error.
// Every handle used here is opaque.
using VerbsHandle = std::unique_ptr<void, int (*)(void*)>;

// `make` gives a handle or null, and `release` frees it.
template <class... Arguments>
VerbsHandle acquire_in(const SharedLibrary& verbs, const char* make, const char* release,
                       Arguments... arguments) {
  return {verbs.require<void*(Arguments...)>(make)(arguments...), verbs.require<int(void*)>(release)};
}

bool can_register_buffer(const SharedLibrary& verbs, void* context) {
  constexpr int local_write = 1;  // IBV_ACCESS_LOCAL_WRITE
  std::vector<std::byte> buffer(analysis::trial_registration);
  const VerbsHandle domain = acquire_in(verbs, "ibv_alloc_pd", "ibv_dealloc_pd", context);
  return domain && acquire_in(verbs, "ibv_reg_mr", "ibv_dereg_mr", domain.get(),
                              static_cast<void*>(buffer.data()), buffer.size(), local_write);
}

// As NCCL asks: a kernel that has the call objects to the descriptor, and any other to the call itself.
bool can_register_dma_buf(const SharedLibrary& verbs, void* context) {
  using Register = void*(void*, std::uint64_t, std::size_t, std::uint64_t, int, int);
  Register* const register_buffer = verbs.find<Register>("ibv_reg_dmabuf_mr");
  const VerbsHandle domain = acquire_in(verbs, "ibv_alloc_pd", "ibv_dealloc_pd", context);
  if (register_buffer == nullptr || !domain) return false;
  errno = 0;
  register_buffer(domain.get(), 0, 0, 0, -1, 0);
  return errno != EOPNOTSUPP && errno != EPROTONOSUPPORT;
}

// Opens each RDMA device, and registers a buffer with one.
analysis::VerbsFacts try_verbs() {
  const auto verbs = SharedLibrary::if_present("libibverbs.so.1");
  if (!verbs) return {};
  analysis::VerbsFacts facts{.library_loads = true};
  int count = 0;
  const std::unique_ptr<void*, void (*)(void**)> devices(
      verbs->require<void**(int*)>("ibv_get_device_list")(&count),
      verbs->require<void(void**)>("ibv_free_device_list"));
  for (void* device : std::span(devices.get(), devices ? static_cast<std::size_t>(count) : 0)) {
    const VerbsHandle context = acquire_in(*verbs, "ibv_open_device", "ibv_close_device", device);
    if (!context) continue;
    facts.opened.emplace_back(verbs->require<const char*(void*)>("ibv_get_device_name")(device));
    if (!facts.registers) facts.registers = can_register_buffer(*verbs, context.get());
    if (facts.dma_buf != true) facts.dma_buf = can_register_dma_buf(*verbs, context.get());
  }
  return facts;
}

analysis::ProcessFacts own_process_facts() {
  analysis::ProcessFacts facts = read_process_facts();
  facts.settings = effective_settings();
  facts.setting_files = files_of_settings();
  for (const char* name : {"NCCL_HOSTID", "NCCL_COMM_ID"}) {
    if (const auto value = environment_variable(name)) facts.settings[name] = *value;
  }
  return facts;
}

std::vector<analysis::HostFacts> gather_host_facts(DeviceSet& device_set, const Run& setup) {
  const std::vector<Node>& nodes = setup.topology.nodes;
  std::vector<analysis::HostFacts> hosts = ask_each_host<analysis::HostFacts>(
      device_set, [&](std::size_t node) { return read_host_facts(nodes[node]); });
  std::vector<HostGpus> gpus = read_gpu_statuses(device_set);
  for (std::size_t node = 0; node < hosts.size(); ++node) {
    hosts[node].node = nodes[node];
    hosts[node].statuses = std::move(gpus[node].statuses);
  }
  return hosts;
}

}  // namespace

analysis::HostFacts read_host_facts(const Node& node, const std::filesystem::path& root) {
  analysis::HostFacts facts{.node = node,
                            .interfaces = read_net_interfaces(root),
                            .name_address = address_in_hosts_file(root / "etc/hosts", node.host),
                            .network_stack = read_network_stack(root),
                            .cpus = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)),
                            .xids = read_logged_xids(root)};
  for (const char* module :
       {"module/nvidia_peermem", "kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc"}) {
    if (!sysfs_text(root / "sys" / module / "version").empty()) facts.peer_memory_module = true;
  }
  for (const Gpu& gpu : node.gpus) {
    const std::filesystem::path group = root / "sys/bus/pci/devices" / gpu.bus_id / "iommu_group";
    std::error_code no_iommu;
    const std::filesystem::path target = std::filesystem::canonical(group, no_iommu);
    if (!no_iommu) facts.iommu[gpu.bus_id] = {target.filename(), sysfs_text(group / "type")};
  }
  return facts;
}

analysis::ProcessFacts read_process_facts(const std::filesystem::path& root) {
  analysis::ProcessFacts facts{.boot_id = read_boot_id(root),
                               .shared_memory = space_of(root / "dev/shm"),
                               .cpu = read_cpu_facts(root),
                               .imex_channel = lowest_imex_channel(root)};
  if (!sysfs_entries(root / "sys/class/infiniband").empty()) facts.verbs = try_verbs();
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    facts.memlock_limit = limit.rlim_cur;
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0) facts.open_files_limit = limit.rlim_max;

  std::error_code removed;
  for (const std::filesystem::path& folder :
       {std::filesystem::current_path(removed),
        std::filesystem::path(environment_variable("TMPDIR").value_or("/tmp"))}) {
    const std::optional<analysis::FolderSpace> space = space_of(folder);
    if (space &&
        std::ranges::count(facts.folders, space->file_system, &analysis::FolderSpace::file_system) == 0)
      facts.folders.push_back(*space);
  }
  return facts;
}

analysis::JobFacts gather_job_facts(DeviceSet& device_set, const Run& setup) {
  analysis::JobFacts job{.hosts = gather_host_facts(device_set, setup),
                         .processes = runtime::exchange(device_set.control(), own_process_facts()),
                         .backend = device_set.backend(),
                         .nccl_version = formats::nccl_version_code(setup)};
  for (std::size_t rank = 0; rank < setup.ranks.size(); ++rank) {
    const DeviceInfo& device = device_set.ranks()[rank].device;
    analysis::ProcessFacts& process = job.processes[device_set.ranks()[rank].process];
    process.host = setup.ranks[rank].node;
    if (job.backend != Backend::nccl) continue;
    process.devices.push_back({device.name, device.uuid, setup.ranks[rank].local, device.free_memory,
                               device.total_memory, device.compute_capability, device.host_memory,
                               device.dma_buf});
  }
  return job;
}

}  // namespace busgauge::measure
