#include "report/reports.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analysis/grading/acceptance.hpp"
#include "core/text.hpp"
#include "core/topology_json.hpp"
#include "report/topology/node_diagram.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_kinds_of_node_shown = 8;

// Indices of the nodes that are wired alike, in order of the first of each.
std::vector<std::vector<std::size_t>> kinds_of_node(const ClusterTopology& topology) {
  std::vector<std::vector<std::size_t>> kinds;
  std::map<std::string, std::size_t> by_shape;
  for (std::size_t index = 0; index < topology.nodes.size(); ++index) {
    Node shape = topology.nodes[index];
    shape.host.clear();
    shape.switches.clear();
    shape.nvlink_clique.clear();
    for (Gpu& gpu : shape.gpus) {
      gpu.uuid.clear();
      gpu.nvlink_clique.clear();
      gpu.pcie.copy_rate = {};
    }
    for (Nic& nic : shape.nics) nic.gids.clear();
    const auto [kind, is_new] = by_shape.try_emplace(json_text(shape), kinds.size());
    if (is_new) kinds.emplace_back();
    kinds[kind->second].push_back(index);
  }
  return kinds;
}

std::string title_of_kind(const ClusterTopology& topology, const std::vector<std::size_t>& kind) {
  const std::string& host = topology.nodes[kind.front()].host;
  const std::string name = !host.empty()               ? host
                           : topology.nodes.size() > 1 ? fmt::format("Node {}", kind.front())
                                                       : "One node";
  return kind.size() > 1 ? fmt::format("{} and {} more like it", name, kind.size() - 1) : name;
}

std::string summary_of_node(const Node& node) {
  if (!node.devices_known) return "the file does not say which of its PCI devices are GPUs and NICs";
  const auto some = [](std::size_t count, std::string_view noun) {
    return count == 0 ? fmt::format("no {}s", noun) : counted(count, noun);
  };
  std::string summary = some(node.gpus.size(), "GPU");
  if (node.gpus.size() > 1)
    summary +=
        ", " + (node.nvlinks_known ? some(nvlink_domains(node).size(), "NVLink domain") : "NVLink unknown");
  return fmt::format("{}, {}", summary, node.nics.empty() ? "no NICs listed" : some(node.nics.size(), "NIC"));
}

std::string visible_devices(const Node& node, const GpuSet& gpus) {
  return fmt::format("{}", fmt::join(gpu_numbers(node, gpus), ","));
}

// The sets worth keeping a job inside: NVLink domains, or else GPUs of one socket.
void add_visible_devices(Document& document, const Node& node) {
  std::vector<GpuSet> sets = nvlink_domains(node);
  const bool nvlink = !sets.empty();
  if (!nvlink) sets = socket_sets(node, all_gpus(node));
  if (!nvlink && sets.size() < 2) return;
  std::string lines;
  for (const GpuSet& set : sets) {
    if (set.size() > 1)
      lines +=
          fmt::format("CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={}\n", visible_devices(node, set));
  }
  if (lines.empty()) return;
  document.add(
      Paragraph{nvlink ? "To keep a job inside one NVLink domain:" : "To keep a job on one NUMA node:"});
  document.add(Verbatim{std::move(lines)});
}

void add_kinds_of_node(Document& document, const ClusterTopology& topology, bool details) {
  const auto kinds = kinds_of_node(topology);
  for (std::size_t index = 0; index < std::min(kinds.size(), most_kinds_of_node_shown); ++index) {
    const Node& node = topology.nodes[kinds[index].front()];
    if (node.gpus.empty() && !details) continue;
    document.add(
        Heading{fmt::format("{}: {}", title_of_kind(topology, kinds[index]), summary_of_node(node))});
    if (!node.gpus.empty()) {
      Diagram diagram = node_diagram(node);
      document.add(Verbatim{.text = draw_boxes(diagram), .text_only = true});
      document.add(std::move(diagram));
    }
    if (!details) continue;
    add_visible_devices(document, node);
    add_node_tables(document, node);
  }
  if (kinds.size() > most_kinds_of_node_shown)
    document.add(Paragraph{fmt::format(
        "{} more kinds of node are left out; `busgauge topo FILE --format json` lists every node.",
        kinds.size() - most_kinds_of_node_shown)});
}

Json node_answer(const Node& node) {
  const auto if_known = [](bool known, Json value) { return known ? std::move(value) : Json(); };
  Json domains = Json::array();
  Json visible = Json::array();
  for (const GpuSet& domain : nvlink_domains(node)) {
    domains.push_back(gpu_numbers(node, domain));
    visible.push_back(visible_devices(node, domain));
  }
  const std::size_t numa_nodes = gpu_numa_nodes(node).size();
  const bool domains_known = node.devices_known && node.nvlinks_known;
  Json answer = Json::object();
  answer["host"] = if_known(!node.host.empty(), node.host);
  answer["switches"] = if_known(!node.switches.empty(), node.switches);
  answer["gpus"] = if_known(node.devices_known, node.gpus.size());
  answer["nics"] = if_known(node.devices_known, node.nics.size());
  answer["nvlink_domains"] = if_known(domains_known, std::move(domains));
  answer["cuda_visible_devices"] = if_known(domains_known, std::move(visible));
  answer["numa_nodes_with_gpus"] =
      if_known(numa_nodes > 0 || (node.devices_known && node.gpus.empty()), numa_nodes);
  answer["cpu_vendor"] = if_known(node.cpu_vendor != CpuVendor::unknown, node.cpu_vendor);
  answer["gpu_details"] = node.gpus;
  answer["nic_details"] = node.nics;
  return answer;
}

}  // namespace

void add_topology_pictures(Document& document, const ClusterTopology& topology) {
  add_kinds_of_node(document, topology, false);
}

Report topology_report(const ClusterTopology& topology) {
  Report report{.rows = "nodes", .row_labels = {"host"}};
  report.document = [&topology] {
    Document document{.title = "Topology"};
    document.add(Paragraph{topology.given_in.empty() ? "Discovered on this machine."
                                                     : fmt::format("Read from {}.", topology.given_in)});
    add_finding_list(document, analysis::nvlink_findings(topology));
    add_kinds_of_node(document, topology, true);
    return document;
  };
  report.json = [&topology] {
    Json nodes = Json::array();
    for (const Node& node : topology.nodes) nodes.push_back(node_answer(node));
    Json answer = Json::object();
    answer["source"] = topology.given_in.empty() ? "discovery" : topology.given_in;
    answer["findings"] = worded(analysis::nvlink_findings(topology));
    answer["nodes"] = std::move(nodes);
    return answer;
  };

  return report;
}

}  // namespace busgauge::report
