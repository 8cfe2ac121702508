#include "measure/survey.hpp"

#include <map>

#include "analysis/health/counters.hpp"
#include "analysis/health/transports.hpp"
#include "cluster/switch_tree.hpp"
#include "core/lists.hpp"
#include "core/settings.hpp"
#include "core/worker_protocol.hpp"
#include "measure/agreement.hpp"
#include "measure/discovery.hpp"

namespace busgauge::measure {
namespace {

// Host by host. Its first rank looks, and then each rank whose GPU that one missed: Slurm's --gpus-per-task,
// or a container, hides the other ranks' GPUs even from NVML.
std::vector<HostGpus> survey_gpus(DeviceSet& device_set, const std::function<HostGpus(Device&)>& look) {
  const auto hosts = device_set.ranks_by_host();
  std::vector<std::vector<HostGpus>> views(hosts.size());
  const auto ask = [&](const std::map<int, std::size_t>& host_of_rank) {
    if (host_of_rank.empty()) return;
    const std::vector<Json> answers = device_set.ask(
        [&](Device& device, int rank) { return host_of_rank.contains(rank) ? Json(look(device)) : Json(); });
    for (const auto& [rank, host] : host_of_rank) views[host].push_back(answers[rank].get<HostGpus>());
  };
  std::map<int, std::size_t> firsts;
  for (std::size_t host = 0; host < hosts.size(); ++host) firsts[hosts[host].front()] = host;
  ask(firsts);
  std::map<int, std::size_t> missed;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const int rank : std::span(hosts[host]).subspan(1)) {
      const std::string& bus_id = device_set.ranks()[rank].device.bus_id;
      if (!bus_id.empty() &&
          std::ranges::count(views[host].front().statuses, bus_id, &GpuStatus::bus_id) == 0)
        missed[rank] = host;
    }
  }
  ask(missed);
  return mapped(views, join_gpu_views);
}

// A rank's GPU is missing from its host's list when NVML is absent.
int place_gpu(Node& node, const DeviceInfo& device) {
  const auto found = std::ranges::find(node.gpus, device.bus_id, &Gpu::bus_id);
  const int index = static_cast<int>(found - node.gpus.begin());
  if (found == node.gpus.end()) {
    node.gpus.push_back(
        {.name = device.name, .uuid = device.uuid, .bus_id = device.bus_id, .memory = device.total_memory});
  }
  return index;
}

// An HGX board reports a clique too.
void drop_cliques_of_one_host(std::vector<Node>& nodes) {
  std::map<std::string, int> hosts;
  for (const Node& node : nodes) ++hosts[node.nvlink_clique];
  for (Node& node : nodes) {
    if (hosts[node.nvlink_clique] == 1) node.nvlink_clique.clear();
  }
}

cluster::DeclaredLocation own_location() {
  if (const auto address = environment_variable("BUSGAUGE_LOCATION")) return {.address = *address};
  return {.address = environment_variable("SLURM_TOPOLOGY_ADDR").value_or(""),
          .pattern = environment_variable("SLURM_TOPOLOGY_ADDR_PATTERN").value_or(""),
          .from_slurm = true};
}

}  // namespace

void describe_setup(DeviceSet& device_set, Run& run) {
  run.backend = device_set.backend();
  run.shared_gpu = !device_set.ranks_sharing_gpus().empty();
  run.versions = device_set.ranks().front().device.versions;
  run.versions["busgauge"] = BUSGAUGE_VERSION;
  run.settings.merge(effective_settings());
  if (run.backend == Backend::nccl) run.settings["worker_cpus"] = device_set.ranks().front().device.cpus;

  const auto hosts = device_set.ranks_by_host();
  std::vector<HostGpus> seen = survey_gpus(device_set, [](Device& device) { return device.survey_host(); });
  std::vector<Node> listed(hosts.size());
  run.ranks.resize(device_set.ranks().size());
  for (int node = 0; node < std::ssize(hosts); ++node) {
    listed[node] = {.host = device_set.ranks()[hosts[node].front()].host, .gpus = std::move(seen[node].gpus)};
    for (int position = 0; position < std::ssize(hosts[node]); ++position) {
      const int rank = hosts[node][position];
      const int local =
          run.backend == Backend::nccl ? place_gpu(listed[node], device_set.ranks()[rank].device) : position;
      run.ranks[rank] = {listed[node].host, node, local};
    }
  }
  // Each host goes by its own settings, and by those that this set of workers was given.
  Environment settings = effective_settings();
  for (const auto& [name, value] : device_set.options().environment) settings[name] = value;
  run.topology.nodes = ask_each_host<Node>(device_set, [&](std::size_t node) {
    return discover_node(listed[node].host, listed[node].gpus, "/", settings);
  });
  drop_cliques_of_one_host(run.topology.nodes);
  cluster::locate_nodes(run.topology.nodes,
                        ask_each_host<cluster::DeclaredLocation>(
                            device_set, [](std::size_t /*node*/) { return own_location(); }));
}

std::vector<Finding> transport_findings(const DeviceSet& device_set, const Run& run) {
  return analysis::transport_findings(run, mapped(device_set.ranks(), &RankDevice::transports));
}

std::vector<HostGpus> read_gpu_statuses(DeviceSet& device_set) {
  return survey_gpus(device_set,
                     [](Device& device) { return HostGpus{.statuses = device.survey_host().statuses}; });
}

std::vector<Counter> read_counters(DeviceSet& device_set, const ClusterTopology& topology) {
  const std::vector<HostGpus> gpus = read_gpu_statuses(device_set);
  const auto ports = ask_each_host<std::vector<Counter>>(
      device_set, [&](std::size_t node) { return read_rdma_counters(topology.nodes[node].host); });
  std::vector<Counter> counters;
  for (std::size_t node = 0; node < ports.size(); ++node) {
    append(counters, analysis::gpu_counters(topology.nodes[node], gpus[node].statuses));
    append(counters, ports[node]);
  }
  return counters;
}

}  // namespace busgauge::measure
