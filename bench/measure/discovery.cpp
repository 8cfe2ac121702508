#include "measure/discovery.hpp"

#include <algorithm>
#include <map>

#include "analysis/health/nccl_choice.hpp"
#include "core/counter_kinds.hpp"
#include "core/error.hpp"
#include "formats/topology_file.hpp"
#include "measure/sysfs.hpp"

namespace busgauge::measure {
namespace {

struct RdmaPortFolder {
  std::string name;
  std::filesystem::path device;
  std::filesystem::path port;
};

std::vector<RdmaPortFolder> rdma_port_folders(const std::filesystem::path& root) {
  std::vector<RdmaPortFolder> ports;
  const std::filesystem::path devices = root / "sys/class/infiniband";
  for (const std::string& device : sysfs_entries(devices)) {
    for (const std::string& port : sysfs_entries(devices / device / "ports")) {
      ports.push_back({port == "1" ? device : fmt::format("{}:{}", device, port), devices / device,
                       devices / device / "ports" / port});
    }
  }
  return ports;
}

LinkLayer link_layer_of(const RdmaPortFolder& folder) {
  constexpr std::string_view amazon = "0x1d0f";
  const std::string layer = sysfs_text(folder.port / "link_layer");
  if (layer == "InfiniBand") return LinkLayer::infiniband;
  if (layer == "Ethernet" && !sysfs_text(folder.device / "node_type").ends_with("RNIC"))
    return LinkLayer::roce;
  return sysfs_text(folder.device / "device/vendor") == amazon ? LinkLayer::efa : LinkLayer::unknown;
}

// A table has up to 1,024 entries, filled from the start; addresses that were removed leave short gaps.
std::vector<Gid> read_gid_table(const std::filesystem::path& port) {
  constexpr int longest_gap = 16;
  std::vector<Gid> gids;
  for (int index = 0, last = 0; index - last <= longest_gap; ++index) {
    const std::string entry = std::to_string(index);
    std::string address = sysfs_text(port / "gids" / entry);
    if (address.empty() || address.ends_with("0000:0000:0000:0000")) continue;
    gids.push_back({index, std::move(address), sysfs_text(port / "gid_attrs/types" / entry)});
    last = index;
  }
  return gids;
}

std::string interface_of(const RdmaPortFolder& folder, const std::vector<Gid>& gids) {
  for (const Gid& gid : gids) {
    std::string name = sysfs_text(folder.port / "gid_attrs/ndevs" / std::to_string(gid.index));
    if (!name.empty()) return name;
  }
  const std::vector<std::string> names = sysfs_entries(folder.device / "device/net");
  return names.size() == 1 ? names.front() : sysfs_text(folder.device / "parent");
}

Nic read_rdma_nic(const RdmaPortFolder& folder) {
  constexpr int active_state = 4;
  Nic nic{.name = folder.name,
          .bus_id = pci_device_of(folder.device),
          .link_layer = link_layer_of(folder),
          .gids = read_gid_table(folder.port)};
  nic.interface = interface_of(folder, nic.gids);
  if (const auto state = sysfs_number(folder.port / "state")) nic.active = *state == active_state;
  if (const auto gbps = sysfs_number<double>(folder.port / "rate"); gbps && *gbps > 0)
    nic.rate = Bandwidth::from_gbps(*gbps);
  return nic;
}

std::vector<Nic> read_plain_nics(const std::filesystem::path& interfaces) {
  std::vector<Nic> nics;
  for (const std::string& name : sysfs_entries(interfaces)) {
    const std::filesystem::path folder = interfaces / name;
    std::error_code missing;
    if (!std::filesystem::exists(folder / "device", missing)) continue;
    Nic nic{
        .name = name, .interface = name, .bus_id = pci_device_of(folder), .link_layer = LinkLayer::ethernet};
    if (const std::string state = sysfs_text(folder / "operstate"); !state.empty() && state != "unknown")
      nic.active = state == "up";
    if (const auto mbps = sysfs_number(folder / "speed"); mbps && *mbps > 0)
      nic.rate = Bandwidth::from_gbps(*mbps / 1e3);
    nics.push_back(std::move(nic));
  }
  return nics;
}

// x86 has a CPU flag for it. On Arm only the firmware tells, and clouds put their name on bare metal too.
bool is_virtual_machine(const std::filesystem::path& root) {
  if (contains(sysfs_text(root / "proc/cpuinfo"), " hypervisor")) return true;
  const std::string maker = sysfs_text(root / "sys/class/dmi/id/sys_vendor") + ' ' +
                            sysfs_text(root / "sys/class/dmi/id/product_name") + ' ' +
                            sysfs_text(root / "sys/firmware/devicetree/base/compatible");
  constexpr auto hypervisors =
      name_list("QEMU", "KVM", "VMware", "Xen", "OpenStack", "Cloud Hypervisor", "dummy-virt",
                "Virtual Machine", "Google Compute Engine", "Amazon EC2");
  return !contains(maker, ".metal") &&
         std::ranges::any_of(hypervisors, [&](std::string_view name) { return contains(maker, name); });
}

// Null if the file does not list the device.
template <class Part>
const Part* listed_as(const std::vector<Part>& listed, const Part& part) {
  const auto found = std::ranges::find(listed, part.bus_id, &Part::bus_id);
  return part.bus_id.empty() || found == listed.end() ? nullptr : &*found;
}

// NCCL takes the places of the devices that the file lists from there, and those of the others from sysfs.
void rewire_as(const Node& given, Node& node) {
  for (Gpu& gpu : node.gpus) {
    const Gpu* const listed = listed_as(given.gpus, gpu);
    if (listed == nullptr) continue;
    gpu.pcie_switch = listed->pcie_switch;
    if (listed->numa_node) gpu.numa_node = listed->numa_node;
    for (std::size_t other = 0; other < node.gpus.size(); ++other) {
      const Gpu* const peer = listed_as(given.gpus, node.gpus[other]);
      const Path path = peer != nullptr ? listed->to_gpus[peer - given.gpus.data()] : Path{};
      const bool over_pcie = path.kind > PathKind::nvlink && path.kind != PathKind::unknown;
      if (over_pcie && gpu.to_gpus[other].kind > PathKind::nvlink) gpu.to_gpus[other] = path;
    }
    for (std::size_t nic = 0; nic < node.nics.size(); ++nic) {
      if (const Nic* const port = listed_as(given.nics, node.nics[nic]))
        gpu.to_nics[nic] = listed->to_nics[port - given.nics.data()];
    }
  }
}

// Like NCCL, goes on without a file that it cannot read.
void apply_topology_file(const std::filesystem::path& file, Node& node) {
  try {
    rewire_as(formats::read_topology(file).nodes.front(), node);
    node.topology_file = file;
  } catch (const InputError&) {
    node.topology_file.clear();
  }
}

// The clique as NCCL takes it. A GPU that has lost the fabric has none, so any other's counts.
std::string clique_under(const Environment& settings, const Node& node) {
  const auto member =
      std::ranges::find_if(node.gpus, [](const Gpu& gpu) { return !gpu.nvlink_clique.empty(); });
  if (member == node.gpus.end() || cluster::setting_with(settings, {cluster::SettingEffect::mnnvl_off}))
    return "";
  const std::string& clique = member->nvlink_clique;
  const auto chosen = settings.find("NCCL_MNNVL_CLIQUE_ID");
  if (chosen == settings.end() || chosen->second.starts_with('-')) return clique;
  return clique.substr(0, clique.find('.') + 1) + chosen->second;
}

}  // namespace

std::vector<Nic> discover_nics(const std::filesystem::path& root) {
  const std::filesystem::path interfaces = root / "sys/class/net";
  std::vector<Nic> nics;
  for (const RdmaPortFolder& folder : rdma_port_folders(root)) nics.push_back(read_rdma_nic(folder));
  if (nics.empty()) nics = read_plain_nics(interfaces);
  for (Nic& nic : nics) {
    nic.pcie = read_pcie_link(root, nic.bus_id);
    if (!nic.interface.empty()) nic.mtu = sysfs_number(interfaces / nic.interface / "mtu");
  }
  return nics;
}

HostGpus join_gpu_views(std::span<const HostGpus> views) {
  if (views.size() == 1) return views.front();
  std::map<std::string_view, std::pair<const HostGpus*, std::size_t>> places;
  for (const HostGpus& view : views) {
    for (std::size_t index = 0; index < view.statuses.size(); ++index)
      places.try_emplace(view.statuses[index].bus_id, &view, index);
  }
  places.erase("");  // a driver may count the GPUs that it hides
  HostGpus joined;
  for (const auto& [bus_id, place] : places) {
    const auto& [view, index] = place;
    joined.statuses.push_back(view->statuses[index]);
    if (view->gpus.empty()) continue;
    joined.gpus.emplace_back(view->gpus[index]).to_gpus.clear();
    joined.nvlink_ends.push_back(view->nvlink_ends[index]);
  }
  wire_over_nvlink(joined.gpus, joined.nvlink_ends);
  return joined;
}

Node discover_node(std::string host, std::vector<Gpu> gpus, const std::filesystem::path& root,
                   const Environment& settings) {
  Node node{.host = std::move(host),
            .cpu_vendor = cpu_vendor_in(sysfs_text(root / "proc/cpuinfo")),
            .gpus = std::move(gpus),
            .nics = discover_nics(root),
            .virtual_machine = is_virtual_machine(root)};
  node.nvlinks_known = std::ranges::all_of(node.gpus, [](const Gpu& gpu) { return gpu.nvlinks.has_value(); });
  std::vector<PciPlace> gpu_places;
  std::vector<PciPlace> nic_places;
  for (Gpu& gpu : node.gpus) {
    gpu_places.push_back(read_pci_place(root, gpu.bus_id));
    lower_limits(gpu.pcie,
                 read_pcie_link(root, gpu.bus_id));  // NVML may give the card's limits, not its slot's
  }
  for (const Nic& nic : node.nics) nic_places.push_back(read_pci_place(root, nic.bus_id));
  wire_over_pcie(node, gpu_places, nic_places);

  const auto file = settings.find("NCCL_TOPO_FILE");
  apply_topology_file(file != settings.end() ? std::filesystem::path(file->second)
                                             : root / "var/run/nvidia-topologyd/virtualTopology.xml",
                      node);
  if (const auto list = settings.find("NCCL_IB_HCA"); list != settings.end()) {
    for (Nic& nic : node.nics)
      nic.excluded = analysis::is_verbs_port(nic) && !analysis::hca_list_admits(list->second, nic);
  }
  node.nvlink_clique = clique_under(settings, node);
  return node;
}

std::vector<Counter> read_rdma_counters(const std::string& host, const std::filesystem::path& root) {
  std::vector<Counter> counters;
  for (const RdmaPortFolder& folder : rdma_port_folders(root)) {
    for (const CounterKind& kind : counter_kinds) {
      if (kind.folder.empty()) continue;
      if (const auto value = sysfs_number<std::uint64_t>(folder.port / kind.folder / kind.name))
        counters.push_back({host, folder.name, std::string(kind.name), *value, *value});
    }
  }
  return counters;
}

}  // namespace busgauge::measure
