#include "cluster/nccl_settings.hpp"

#include <algorithm>
#include <array>

#include "cluster/catalog.hpp"
#include "core/text.hpp"

namespace busgauge::cluster {
namespace {

// NCCL_PROTO takes "a,b", "^a" and "a;allreduce:b".
bool admits_ll128(std::string_view protocols) {
  const std::string text = lower_case(protocols);
  return std::ranges::any_of(split(text, ';'), [](std::string_view rule) {
    return !rule.empty() && contains(rule, "ll128") != contains(rule, "^");
  });
}

struct SettingRule {
  std::string_view name;
  std::string_view values;  // with commas between them; empty stands for any value but 0
  SettingEffect effect = SettingEffect::none;
  std::optional<Code> consequence{};  // to tell a user who has left it set
  bool (*only_if)(std::string_view value) = nullptr;
};

// The first row that fits a setting counts. One without a row has no known effect.
constexpr auto setting_rules = std::to_array<SettingRule>({
    {"NCCL_P2P_DISABLE", "1", SettingEffect::p2p_off, Code::effect_no_p2p},
    {"NCCL_P2P_LEVEL", "LOC,0", SettingEffect::p2p_off, Code::effect_no_p2p},
    {"NCCL_P2P_LEVEL", "NVL", SettingEffect::pcie_p2p_off, Code::effect_p2p_level},
    {"NCCL_P2P_LEVEL", "SYS,4,5", SettingEffect::p2p_everywhere},
    {"NCCL_P2P_LEVEL", "", SettingEffect::debugging, Code::effect_p2p_level},
    {"NCCL_SHM_DISABLE", "", SettingEffect::debugging, Code::effect_no_shared_memory},
    {"NCCL_ALGO", "", SettingEffect::debugging, Code::effect_forced_algorithm},
    {"NCCL_TOPO_FILE", "", SettingEffect::replaced_topology, Code::effect_replaced_topology},
    {"NCCL_MNNVL_ENABLE", "0", SettingEffect::mnnvl_off},
    {"NCCL_COMM_ID", "", SettingEffect::debugging, Code::effect_one_bootstrap_port},
    {"CUDA_LAUNCH_BLOCKING", "", SettingEffect::debugging, Code::effect_blocking_launches},
    {"NCCL_NET", "Socket", SettingEffect::sockets_only},
    {"NCCL_IB_DISABLE", "", SettingEffect::verbs_off},
    {"NCCL_NET_GDR_LEVEL", "LOC,0", SettingEffect::gpudirect_off},
    {"NCCL_PROTO", "Simple"},  // the fastest protocol for large messages
    {.name = "NCCL_PROTO", .effect = SettingEffect::unchecked_ll128, .only_if = admits_ll128},
    {"NCCL_PROTO", "", SettingEffect::limits_bandwidth},
    {"NCCL_MAX_NCHANNELS", "", SettingEffect::limits_bandwidth},
    {"NCCL_MAX_CTAS", "", SettingEffect::limits_bandwidth},
    {"NCCL_BUFFSIZE", "", SettingEffect::limits_bandwidth},
    {"NCCL_NTHREADS", "", SettingEffect::limits_bandwidth},
    {"NCCL_GRAPH_FILE", "", SettingEffect::limits_bandwidth},
    {"NCCL_NVLS_ENABLE", "0", SettingEffect::limits_bandwidth},
    {"NCCL_PXN_DISABLE", "1", SettingEffect::limits_bandwidth},
    {"NCCL_IB_SPLIT_DATA_ON_QPS", "1", SettingEffect::limits_bandwidth},
});

// What names a host's own files, devices, addresses or place, or tunes only its own threads. Plugins name
// their settings alike.
constexpr auto per_host_endings = name_list("_FILE", "_PATH", "_DIR", "IFNAME", "_DEV", "_ADDR", "_BINDINGS");
constexpr auto per_host_settings =
    name_list("NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_RANGE", "NCCL_IB_PKEY",
              "NCCL_NET_FORCE_MERGE", "NCCL_HOSTID", "NCCL_MNNVL_CLIQUE_ID", "NCCL_MNNVL_UUID",
              "NCCL_IGNORE_CPU_AFFINITY", "NCCL_PROXY_CPUSET", "NCCL_TESTS_DEVICE");

SettingRule rule_for(std::string_view name, std::string_view value) {
  const auto found = std::ranges::find_if(setting_rules, [&](const SettingRule& rule) {
    if (rule.name != name || value.empty() || value == varying_value) return false;
    if (rule.only_if != nullptr) return rule.only_if(value);
    return rule.values.empty() ? value != "0" : find_name(value, split(rule.values, ',')).has_value();
  });
  return found == setting_rules.end() ? SettingRule{} : *found;
}

// Some boards need P2P off, so only a command that can rule that out may call the setting left over.
SettingAdvice judge_pcie_p2p_off(const MachineTraits& machine) {
  if (!machine.pcie_peers) return SettingAdvice::leftover;
  if (machine.p2p_in_doubt == true) return SettingAdvice::advisable;
  return machine.p2p_in_doubt == false && machine.driver_allows_p2p ? SettingAdvice::leftover
                                                                    : SettingAdvice::neutral;
}

}  // namespace

Statement NcclSetting::statement() const {
  return {Code::setting_value, {{"name", name}, {"value", ForeignText{value}}}};
}

MachineTraits machine_traits_of(const NodeSpec& system) {
  const bool pcie_peers = system.nvlink.domain < system.gpus_per_node;
  return {.nvlink = system.nvlink.domain > 1,
          .pcie_peers = pcie_peers,
          .cpu_between_gpus = pcie_peers && system.pcie.gpus_per_switch < system.gpus_per_node,
          .driver_allows_p2p = system.gpu.p2p,
          .rdma = system.network && system.network->fabric != LinkLayer::ethernet,
          .efa = system.network && system.network->fabric == LinkLayer::efa};
}

MachineTraits machine_traits_of(const Node& node) {
  const auto parts = [&](PathKind farthest) { return connected_sets(node, all_gpus(node), farthest).size(); };
  const std::string model = node.gpus.empty() ? "" : node.gpus.front().name;
  const std::optional<GpuSpec> spec = gpu_from_driver_name(model);
  return {.nvlink = parts(PathKind::nvlink) < node.gpus.size(),
          .pcie_peers = parts(PathKind::nvlink) > 1,
          .cpu_between_gpus = parts(PathKind::pxb) > 1,
          .driver_allows_p2p = spec ? spec->p2p : !is_geforce(model),
          .rdma = std::ranges::any_of(node.nics, is_rdma, &Nic::link_layer),
          .efa = std::ranges::count(node.nics, LinkLayer::efa, &Nic::link_layer) > 0,
          .virtual_machine = node.virtual_machine};
}

SettingAdvice judge_setting(const NcclSetting& setting, const MachineTraits& machine) {
  switch (rule_for(setting.name, setting.value).effect) {
    case SettingEffect::p2p_everywhere:
      return machine.cpu_between_gpus && machine.driver_allows_p2p && machine.p2p_in_doubt != true
                 ? SettingAdvice::advisable
                 : SettingAdvice::neutral;
    case SettingEffect::pcie_p2p_off:
      return machine.pcie_peers ? judge_pcie_p2p_off(machine) : SettingAdvice::neutral;
    case SettingEffect::p2p_off:
      return machine.nvlink ? SettingAdvice::harmful : judge_pcie_p2p_off(machine);
    case SettingEffect::gpudirect_off:
    case SettingEffect::verbs_off:
    case SettingEffect::sockets_only:
      return machine.rdma ? SettingAdvice::harmful : SettingAdvice::neutral;
    case SettingEffect::unchecked_ll128:
      return machine.pcie_peers ? SettingAdvice::harmful : SettingAdvice::limiting;
    case SettingEffect::limits_bandwidth:
      return SettingAdvice::limiting;
    case SettingEffect::debugging:
      return SettingAdvice::leftover;
    case SettingEffect::replaced_topology:  // clouds supply the file, since a guest cannot see the PCIe tree
      return machine.virtual_machine == false ? SettingAdvice::leftover : SettingAdvice::neutral;
    case SettingEffect::mnnvl_off:  // judged by the transports that NCCL then uses
    case SettingEffect::none:
      break;
  }
  return SettingAdvice::neutral;
}

std::vector<NcclSetting> limiting_settings(const Environment& settings, const MachineTraits& machine) {
  std::vector<NcclSetting> limiting;
  for (const auto& [name, value] : settings) {
    if (judge_setting({name, value}, machine) >= SettingAdvice::limiting) limiting.push_back({name, value});
  }
  return limiting;
}

std::vector<Finding> leftover_findings(const Environment& settings, const MachineTraits& machine) {
  std::vector<Finding> findings;
  for (const NcclSetting& setting : limiting_settings(settings, machine)) {
    if (const auto consequence = rule_for(setting.name, setting.value).consequence) {
      findings.push_back({Code::leftover_setting,
                          Severity::warning,
                          Subject::of_setting(setting.name),
                          {{"setting", setting.statement()}, {"effect", Statement{*consequence}}}});
    }
  }
  return findings;
}

std::optional<NcclSetting> setting_with(const Environment& settings,
                                        std::initializer_list<SettingEffect> effects) {
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(effects, rule_for(name, value).effect) > 0) return NcclSetting{name, value};
  }
  return std::nullopt;
}

NcclSetting pcie_p2p_off(const MachineTraits& machine) {
  return machine.nvlink ? NcclSetting{"NCCL_P2P_LEVEL", "NVL"} : NcclSetting{"NCCL_P2P_DISABLE", "1"};
}

bool must_agree(std::string_view name) {
  const auto ends_name = [&](std::string_view ending) { return name.ends_with(ending); };
  if (find_name(name, per_host_settings) || std::ranges::any_of(per_host_endings, ends_name)) return false;
  return name.starts_with("NCCL_") && !name.starts_with("NCCL_DEBUG");
}

NodeSpec as_configured(NodeSpec hardware, const Environment& settings, const Transports& transport) {
  const auto set = [&](SettingEffect effect) { return setting_with(settings, {effect}).has_value(); };
  if (set(SettingEffect::p2p_everywhere)) hardware = at_its_best(std::move(hardware));
  if (set(SettingEffect::pcie_p2p_off) || set(SettingEffect::p2p_off)) hardware.pcie.p2p = P2pMode::off;
  if (set(SettingEffect::p2p_off)) hardware.nvlink = {};
  if (transport.has(Transport::p2p)) hardware.pcie.p2p = P2pMode::on;
  if (transport.has(Transport::host_memory)) hardware.pcie.p2p = P2pMode::off;
  if (!hardware.network) return hardware;

  Network& network = *hardware.network;
  if (set(SettingEffect::gpudirect_off)) network.gpudirect = false;
  // A plugin may ignore NCCL_IB_DISABLE, so what NCCL reported comes first.
  if (transport.has_rdma()) {
    network.gpudirect = transport.has(Transport::gpudirect) && !transport.has(Transport::staged);
  } else if (set(SettingEffect::sockets_only) || transport.has(Transport::sockets) ||
             (set(SettingEffect::verbs_off) && network.fabric != LinkLayer::efa)) {
    network = {LinkLayer::ethernet, 1, network.gbps, false};
  } else if (transport.wholly_staged()) {
    network.gpudirect = false;
  }
  return hardware;
}

NodeSpec at_its_best(NodeSpec hardware) {
  if (hardware.gpu.p2p) hardware.pcie.p2p = P2pMode::on;
  return hardware;
}

}  // namespace busgauge::cluster
