#include "analysis/grading/acceptance.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "analysis/health/checks.hpp"
#include "analysis/health/link_rules.hpp"
#include "analysis/stragglers/stragglers.hpp"
#include "cluster/catalog.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

// A host's parts against the system's. Speed alone would not tell: an H100 moves data as an H200 does.
class Inventory {
 public:
  Inventory(const Run& run, const ClusterTopology& system)
      : spec_(system.spec.value()), nodes_(system.node_count()), discovered_(was_discovered(run)) {}

  std::array<std::optional<Finding>, 4> of(const Node& node) {
    return {gpu_model(node), gpu_count(node), nvlink_domain(node), network(node)};
  }

 private:
  static Finding mismatch(Code code, std::string part, std::vector<Field> evidence) {
    return {code, Severity::fault, Subject::of_part(std::move(part)), std::move(evidence)};
  }

  bool is_wanted_gpu(const std::string& name) {
    const auto [known, is_new] = wanted_names_.try_emplace(name);
    if (is_new) {
      // A system file describes a GPU that the catalog lacks by changing one that it has.
      const auto gpu = cluster::gpu_from_driver_name(name);
      // More B200 than a board holds, on one NVSwitch, are sold only as a rack of GB200.
      const bool as_a_rack =
          gpu && gpu->name == "g" + spec_.gpu.name && spec_.nvlink.whole_domain() > spec_.gpu.board_gpus;
      known->second = gpu ? gpu->name == spec_.gpu.name || as_a_rack
                          : cluster::catalog_gpu(spec_.gpu.name).title != spec_.gpu.title;
    }
    return known->second;
  }

  std::optional<Finding> gpu_model(const Node& node) {
    for (const Gpu& gpu : node.gpus) {
      if (!gpu.name.empty() && !is_wanted_gpu(gpu.name))
        return mismatch(Code::gpu_model_not_as_quoted, "GPU",
                        {{"found", gpu.name}, {"quoted", spec_.gpu.title}});
    }
    return std::nullopt;
  }

  std::optional<Finding> gpu_count(const Node& node) const {
    if (!discovered_ || std::ssize(node.gpus) >= spec_.gpus_per_node) return std::nullopt;
    return mismatch(Code::fewer_gpus_than_quoted, "GPU",
                    {{"found", node.gpus.size()}, {"quoted", spec_.gpus_per_node}});
  }

  std::optional<Finding> nvlink_domain(const Node& node) const {
    if (!discovered_ || !node.nvlinks_known || std::ssize(node.gpus) != spec_.gpus_per_node)
      return std::nullopt;
    const auto sets = connected_sets(node, all_gpus(node), PathKind::nvlink);
    const auto smallest = std::ssize(*std::ranges::min_element(sets, {}, &GpuSet::size));
    if (smallest >= spec_.nvlink.domain) return std::nullopt;
    return mismatch(Code::nvlink_domain_below_quote, "NVLink",
                    {{"found", smallest}, {"isolated", smallest == 1}, {"quoted", spec_.nvlink.domain}});
  }

  // By the sum of the ports' rates, since one adapter may show as several.
  std::optional<Finding> network(const Node& node) const {
    if (!spec_.network || nodes_ == 1 || node.nics.empty() || !discovered_) return std::nullopt;
    const Network& wanted = *spec_.network;
    const bool any_rdma = spec_.is_assumed(SpecKey::network_fabric);
    double gbps = 0;
    for (const Nic& nic : node.nics) {
      const bool of_fabric = wanted.fabric == LinkLayer::ethernet || nic.link_layer == wanted.fabric ||
                             (any_rdma && is_rdma(nic.link_layer));
      if (!of_fabric || nic.active == false) continue;
      if (!nic.rate) return std::nullopt;
      gbps += nic.rate->gbps();
    }
    const bool rate_is_given =
        !spec_.is_assumed(SpecKey::network_gbps) && !spec_.is_assumed(SpecKey::network_nics_per_node);
    if (rate_is_given ? std::round(gbps) >= std::round(wanted.nics_per_node * wanted.gbps)
                      : gbps > 0 || any_rdma)
      return std::nullopt;
    return mismatch(Code::network_below_quote, "network",
                    {{"found_gbps", gbps},
                     {"fabric", any_rdma ? Value() : Value(fabric_name(wanted.fabric))},
                     {"nics", wanted.nics_per_node},
                     {"gbps", wanted.gbps}});
  }

  const NodeSpec& spec_;
  int nodes_;
  bool discovered_;
  std::map<std::string, bool> wanted_names_;
};

// One finding for all hosts that differ from the system in the same way.
std::vector<Finding> part_findings(const Run& run, const ClusterTopology& system, const ForeignText& name) {
  Inventory inventory(run, system);
  std::vector<Finding> findings;
  std::vector<std::vector<HostName>> hosts_with;  // for each finding
  for (const Node& node : run.topology.nodes) {
    for (const std::optional<Finding>& finding : inventory.of(node)) {
      if (!finding) continue;
      const std::size_t index = std::ranges::find(findings, *finding) - findings.begin();
      if (index == findings.size()) findings.push_back(*finding);
      hosts_with.resize(findings.size());
      if (!node.host.empty()) hosts_with[index].push_back({node.host});
    }
  }
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const std::vector<HostName>& hosts = hosts_with[index];
    Finding& finding = findings[index];
    if (hosts.size() == 1 && run.topology.nodes.size() > 1)
      finding.subject = Subject::of_host(hosts[0].value);
    finding.evidence.insert(finding.evidence.end(),
                            {{"faulty_hosts", hosts}, {"several", hosts.size() > 1}, {"system", name}});
  }
  std::ranges::stable_sort(findings, {}, &Finding::code);
  return findings;
}

// The run has held the links against their own limits and their peers already. This adds the quote.
std::vector<Finding> quoted_link_findings(const Run& run, const ClusterTopology& system,
                                          const ForeignText& name) {
  // A GPU that saves power may still be at this speed when a brief copy reads its link.
  constexpr int fastest_idle_generation = 2;
  const NodeSpec& spec = system.spec.value();
  LinkState quoted;
  if (!spec.is_assumed(SpecKey::pcie_generation)) quoted.generation = spec.pcie.generation;
  if (!spec.is_assumed(SpecKey::pcie_lanes)) quoted.width = spec.pcie.lanes;
  if (was_discovered(run)) quoted.nvlinks = spec.nvlink.links;
  std::vector<Finding> findings;
  for (DeviceLinks& device : device_links(run.topology)) {
    if (device.gpu == nullptr || spec.gpu.integrated) continue;
    LinkState& found = device.found;
    if (found.generation <= fastest_idle_generation) found.generation = device.maximum.generation;
    if (!found.width) found.width = device.maximum.width;
    if (found.nvlinks == 0) found.nvlinks.reset();  // that shows as a smaller domain
    device.maximum = device.peers = {};
    device.quoted = quoted;
    device.quote = name.value;
    for (auto [part, finding] :
         {std::pair("NVLink", nvlink_rule(device)), std::pair("PCIe", pcie_rule(device))}) {
      if (!finding) continue;
      finding->severity = Severity::fault;
      findings.emplace_back(*std::move(finding)).subject.name = part;
    }
  }
  return merge_across_hosts(findings, run.topology.nodes.size());
}

std::optional<Finding> gpus_off_nvlink(const Node& node, const std::optional<GpuSpec>& gpu) {
  if (node.gpus.size() < 2 || !node.nvlinks_known || !has_paths(node)) return std::nullopt;
  std::vector<int> alone;
  std::size_t largest = 0;
  for (const GpuSet& set : connected_sets(node, all_gpus(node), PathKind::nvlink)) {
    if (set.size() == 1) alone.push_back(node.gpus[set[0]].number.value_or(set[0]));
    largest = std::max(largest, set.size());
  }
  const std::optional<GpuSpec> model = gpu ? gpu : cluster::gpu_from_driver_name(node.gpus.front().name);
  const bool module = model && model->module && model->nvlinks > 0;
  // Beside bridged cards, another may have been left without a bridge.
  if (alone.empty() || (!module && largest <= most_bridged_cards)) return std::nullopt;
  return Finding{Code::gpus_off_nvlink,
                 Severity::warning,
                 node.host.empty() ? Subject::of_part("NVLink") : Subject::of_host(node.host),
                 {{"gpus", alone},
                  {"all", largest == 1},
                  {"linked", largest},
                  {"module", module},
                  {"model", model ? model->title : ""}}};
}

}  // namespace

bool was_discovered(const Run& run) {
  return run.origin == Origin::busgauge && run.topology.given_in.empty();
}

std::vector<Finding> nvlink_findings(const ClusterTopology& topology, const std::optional<GpuSpec>& gpu) {
  std::vector<Finding> findings;
  for (const Node& node : topology.nodes) {
    if (auto finding = gpus_off_nvlink(node, gpu)) findings.push_back(*std::move(finding));
  }
  return findings;
}

std::vector<Finding> nvlink_findings(const Run& run) {
  if (!run.on_interconnect() || !was_discovered(run)) return {};
  std::set<std::string> known;
  for (const Finding& finding : run.findings) {
    if (finding.code != Code::nvlink_down || finding.severity != Severity::fault) continue;
    for (std::string& host : hosts_concerned(finding)) known.insert(std::move(host));
  }
  std::vector<Finding> findings = nvlink_findings(run.topology);
  std::erase_if(findings, [&](const Finding& finding) { return known.contains(finding.subject.host); });
  for (Finding& finding : findings) finding.severity = Severity::fault;
  return findings;
}

std::vector<Finding> inventory_findings(const Run& run, const ClusterTopology& system) {
  if (!run.on_interconnect()) return {};
  const ForeignText name{system.name};
  std::vector<Finding> findings = part_findings(run, system, name);
  append(findings, quoted_link_findings(run, system, name));
  append(findings, quoted_uplink_findings(run, system));
  return findings;
}

int gpus_tested(const Run& run, const Grading& grading, const ClusterTopology& system) {
  int most = 0;
  for (const TierGrade& tier : grading.tiers) {
    const Group& group = run.groups[tier.group];
    // More hosts do not make up for fewer GPUs on each.
    std::set<int> nodes;
    for (const int rank : group.members)
      nodes.insert(rank < std::ssize(run.ranks) ? run.ranks[rank].node : 0);
    const int hosts = std::max(static_cast<int>(nodes.size()), system.node_count());
    most = std::max(most, static_cast<int>(std::int64_t{group.size()} * system.node_count() / hosts));
  }
  return most;
}

std::optional<Finding> coverage_finding(int tested, const ClusterTopology& system) {
  if (tested >= system.gpu_count()) return std::nullopt;
  return Finding{tested == 0 ? Code::system_untested : Code::system_partly_tested,
                 Severity::warning,
                 Subject::of_part("--system"),
                 {{"system", ForeignText{system.name}}, {"gpus", system.gpu_count()}, {"tested", tested}}};
}

std::vector<Finding> idle_gpu_findings(const Run& run) {
  std::size_t shown = 0;
  for (const Node& node : run.topology.nodes) shown += node.gpus.size();
  // A single rank has a note of its own.
  if (run.ranks.size() < 2 || run.ranks.size() >= shown || !run.on_interconnect()) return {};
  return {Finding{Code::gpus_not_measured,
                  Severity::note,
                  Subject::of_part("ranks"),
                  {{"ranks", run.ranks.size()}, {"gpus", shown}}}};
}

}  // namespace busgauge::analysis
