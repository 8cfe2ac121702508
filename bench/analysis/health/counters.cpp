#include "analysis/health/counters.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/health/link_rules.hpp"
#include "analysis/health/tcp_loss.hpp"
#include "analysis/verdict/verdict.hpp"
#include "cluster/placement.hpp"
#include "core/counter_kinds.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

// Null for a counter that this version does not know.
const CounterKind* kind_of_counter(const Counter& counter) {
  const auto kind = std::ranges::find(counter_kinds, counter.name, &CounterKind::name);
  return kind == counter_kinds.end() ? nullptr : &*kind;
}

// The first rule that each device breaks.
std::vector<Finding> link_findings(const ClusterTopology& topology) {
  std::vector<Finding> findings;
  for (DeviceLinks& device : device_links(topology)) {
    // Some boards run all of their slots narrow by design, and a run's own figures show what that costs.
    if (device.found.width >= device.peers.width && device.virtual_machine == false)
      device.virtual_machine.reset();
    for (const auto rule : link_rules) {
      std::optional<Finding> finding = rule(device);
      if (!finding) continue;
      findings.push_back(*std::move(finding));
      break;
    }
  }
  return findings;
}

// One for each device. Congestion notices alone mean that congestion control works.
std::vector<Finding> error_counter_findings(const Run& run) {
  std::map<Subject, std::pair<Code, std::vector<Statement>>> by_device;
  for (const Counter& counter : run.counters) {
    const CounterKind* const kind = kind_of_counter(counter);
    if (kind == nullptr || kind->meaning == CounterMeaning::traffic ||
        kind->meaning == CounterMeaning::congestion || counter.rise() <= kind->tolerated)
      continue;
    auto& [code, rises] = by_device[Subject::of_device(counter.host, counter.device)];
    if (rises.empty())
      code = kind->meaning == CounterMeaning::gpu_link ? Code::gpu_link_errors : Code::packet_loss;
    if (kind->meaning == CounterMeaning::bad_link) code = Code::port_link_errors;
    rises.push_back({Code::counter_rise, {{"counter", counter.name}, {"rise", counter.rise()}}});
  }
  std::vector<Finding> findings;
  for (const auto& [subject, errors] : by_device)
    findings.push_back({errors.first, Severity::warning, subject, {{"rises", errors.second}}});
  return findings;
}

struct HostTraffic {
  bool counted = false;  // its ports have traffic counters
  double rdma_bytes = 0;
  double measured_bytes = 0;  // about the least that its ranks must have moved
  std::string busiest_port;
  double busiest_bytes = 0;

  // Storage and other jobs raise the counters too, so a rise alone proves nothing.
  bool used_rdma() const { return rdma_bytes > 0 && rdma_bytes >= measured_bytes / 4; }
};

// By host. Ranks of one host talk through its memory, unless the run has no other host.
std::vector<HostTraffic> traffic_by_host(const Run& run, const cluster::Placement& placement) {
  std::vector<HostTraffic> hosts(placement.hosts().size());
  std::map<std::string_view, HostTraffic*> by_name;
  for (std::size_t host = 0; host < hosts.size(); ++host)
    by_name[placement.hosts()[host].name] = &hosts[host];
  for (const Counter& counter : run.counters) {
    const CounterKind* const kind = kind_of_counter(counter);
    if (kind == nullptr || kind->meaning != CounterMeaning::traffic || !by_name.contains(counter.host))
      continue;
    HostTraffic& host = *by_name[counter.host];
    const double bytes = static_cast<double>(counter.rise()) * static_cast<double>(kind->bytes);
    host.counted = true;
    host.rdma_bytes += bytes;
    if (bytes > host.busiest_bytes)
      std::tie(host.busiest_bytes, host.busiest_port) = std::tie(bytes, counter.device);
  }
  std::vector<double> group_bytes(run.groups.size());
  for (const Point& point : run.points) {
    // Where NCCL has named the way that the data took, the counters need not tell.
    const Transports& named = point.selection.transport;
    if (run.backend != Backend::nccl || named.empty() || named.has(Transport::plugin))
      group_bytes[point.group] += static_cast<double>(point.bytes) * point.time.samples;
  }
  for (std::size_t group = 0; group < run.groups.size(); ++group) {
    if (hosts.size() > 1 && !placement.needs_network(run.groups[group])) continue;
    std::set<int> touched;
    for (const int rank : run.groups[group].members) touched.insert(placement.host_index_of(rank));
    for (const int host : touched) hosts[host].measured_bytes += group_bytes[group];
  }
  return hosts;
}

std::span<const Nic> nics_of_rank(const Run& run, int rank) {
  const auto node = static_cast<std::size_t>(run.ranks[rank].node);
  return node < run.topology.nodes.size() ? std::span(run.topology.nodes[node].nics) : std::span<const Nic>();
}

// Empty where it cannot be told.
Transports host_transport(const Run& run, const cluster::Placement& placement,
                          std::span<const HostTraffic> traffic, const Group& group) {
  if (run.backend == Backend::tcp) return {Transport::sockets};
  const bool between_hosts = placement.spans_hosts(group);
  if (!between_hosts && !(traffic.size() == 1 && traffic[0].used_rdma())) return {Transport::host_memory};
  Transports used;
  for (const int rank : group.members) {
    const HostTraffic& host = traffic[placement.host_index_of(rank)];
    const std::span<const Nic> nics = nics_of_rank(run, rank);
    const auto port = std::ranges::find(nics, host.busiest_port, &Nic::name);
    const LinkLayer layer = port != nics.end() ? port->link_layer : LinkLayer::unknown;
    if (!host.counted && std::ranges::any_of(nics, is_rdma, &Nic::link_layer)) return {};
    used.add({!host.used_rdma()                ? Transport::sockets
              : layer == LinkLayer::roce       ? Transport::roce
              : layer == LinkLayer::infiniband ? Transport::infiniband
                                               : Transport::rdma});
  }
  return used;
}

void add_idle_port_finding(const Run& run, std::vector<Finding>& findings) {
  const cluster::Placement placement(run.topology, run.ranks);
  if (placement.hosts().size() < 2 || run.backend == Backend::tcp || run.shared_gpu) return;
  const std::vector<HostTraffic> traffic = traffic_by_host(run, placement);
  std::vector<std::string> idle;
  for (std::size_t index = 0; index < traffic.size(); ++index) {
    const cluster::PlacedHost& host = placement.hosts()[index];
    const bool port_up = std::ranges::any_of(nics_of_rank(run, host.ranks[0]),
                                             [](const Nic& nic) { return nic.active.value_or(false); });
    if (port_up && traffic[index].counted && traffic[index].measured_bytes > 0 && !traffic[index].used_rdma())
      idle.push_back(host.name);
  }
  if (idle.empty()) return;
  findings.push_back(
      {Code::rdma_ports_idle,
       Severity::warning,
       idle.size() == 1 ? Subject::of_host(idle[0]) : Subject::of_part("RDMA"),
       {{"idle", idle.size()},
        {"hosts", traffic.size()},
        {"first", HostName{idle[0]}},
        {"efa", std::ranges::count(nics_of_rank(run, 0), LinkLayer::efa, &Nic::link_layer) > 0},
        {"nccl", run.backend == Backend::nccl}}});
}

}  // namespace

std::vector<Counter> gpu_counters(const Node& node, std::span<const GpuStatus> statuses) {
  std::map<std::string_view, const GpuStatus*> distinct;  // ranks may share a GPU
  for (const GpuStatus& status : statuses) distinct.emplace(status.bus_id, &status);
  std::vector<Counter> counters;
  for (const auto& [bus_id, status] : distinct) {
    const auto gpu = std::ranges::find(node.gpus, bus_id, &Gpu::bus_id);
    const auto index = static_cast<int>(gpu - node.gpus.begin());
    const std::string device = gpu != node.gpus.end() ? fmt::format("gpu {}", gpu->number.value_or(index))
                                                      : fmt::format("gpu {}", bus_id);
    for (const auto& [kind, value] : {std::pair(pcie_replay_counter, status->pcie_replays),
                                      std::pair(nvlink_error_counter, status->nvlink_errors),
                                      std::pair(nvlink_recovery_counter, status->nvlink_recoveries)}) {
      if (value) counters.push_back({node.host, device, std::string(kind.name), *value, *value});
    }
  }
  return counters;
}

void note_loaded_links(Node& node, std::span<const GpuStatus> statuses) {
  for (const GpuStatus& status : statuses) {
    const auto gpu = std::ranges::find(node.gpus, status.bus_id, &Gpu::bus_id);
    if (gpu == node.gpus.end()) continue;
    gpu->pcie.generation = std::max(gpu->pcie.generation, status.pcie.generation);
    gpu->pcie.width = std::max(gpu->pcie.width, status.pcie.width);
    gpu->pcie.copy_rate = std::max(gpu->pcie.copy_rate, status.pcie.copy_rate);
  }
}

std::vector<Counter> counter_changes(std::span<const Counter> before, std::span<const Counter> after) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Key, std::uint64_t> earlier;
  for (const Counter& counter : before)
    earlier[{counter.host, counter.device, counter.name}] = counter.before;
  std::vector<Counter> changes;
  for (const Counter& counter : after) {
    const auto start = earlier.find({counter.host, counter.device, counter.name});
    const CounterKind* const kind = kind_of_counter(counter);
    const bool rdma_error = kind != nullptr && kind->meaning != CounterMeaning::traffic &&
                            kind->meaning != CounterMeaning::gpu_link;
    if (start == earlier.end() || (rdma_error && counter.after == 0)) continue;
    changes.push_back(counter);
    changes.back().before = start->second;
  }
  return changes;
}

bool has_all_error_counters(const ClusterTopology& topology, std::span<const Counter> counters) {
  std::set<Subject> watched;
  for (const Counter& counter : counters) {
    const CounterKind* const kind = kind_of_counter(counter);
    if (kind != nullptr && kind->meaning > CounterMeaning::congestion &&
        kind->name != pcie_replay_counter.name)
      watched.insert(Subject::of_device(counter.host, counter.device));
  }
  return std::ranges::all_of(device_links(topology), [&](const DeviceLinks& device) {
    const bool linked = device.port != nullptr ? device.port->active == true : device.found.nvlinks > 0;
    return !linked || watched.contains(device.subject);
  });
}

std::vector<Point> points_with_host_transports(const Run& run) {
  if (run.backend == Backend::nccl || run.ranks.empty()) return {};
  const cluster::Placement placement(run.topology, run.ranks);
  const std::vector<HostTraffic> traffic = traffic_by_host(run, placement);
  std::vector<Transports> by_group;
  for (const Group& group : run.groups) by_group.push_back(host_transport(run, placement, traffic, group));
  std::vector<Point> points = run.points;
  for (Point& point : points) point.selection.transport = by_group[point.group];
  return points;
}

std::vector<Finding> counter_findings(const Run& run) {
  constexpr std::size_t most_devices_listed = 16;
  std::vector<Finding> findings = link_findings(run.topology);
  append(findings, error_counter_findings(run));
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  if (const std::size_t count = findings.size(); count > most_devices_listed) {
    const Severity worst = findings[most_devices_listed].severity;
    std::vector<std::string> hosts;
    for (std::size_t i = most_devices_listed; i < count && findings[i].severity == worst; ++i)
      append(hosts, hosts_concerned(findings[i]));
    const auto named =
        mapped(sorted_distinct(std::move(hosts)), [](const std::string& host) { return HostName{host}; });
    findings.resize(most_devices_listed);
    findings.push_back({Code::more_degraded_devices,
                        worst,
                        Subject::of_part("links"),
                        {{"count", count - most_devices_listed}, {"faulty_hosts", named}}});
  }
  add_idle_port_finding(run, findings);
  append(findings, tcp_loss_findings(run));
  return findings;
}

}  // namespace busgauge::analysis
