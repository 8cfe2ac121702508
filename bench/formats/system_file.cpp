#include "formats/system_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/json.hpp"
#include "model/catalog.hpp"
#include "model/system_draft.hpp"

namespace busgauge {
namespace {

constexpr auto system_keys =
    name_list("name", "gpu", "gpus_per_node", "nodes", "price", "nvlink", "pcie", "network", "measurements");
constexpr int most_gpus_in_a_node = 576;
constexpr int most_gpus_in_a_system = 1 << 20;

std::optional<int> system_count(const YamlValue& map, std::string_view key, int least, int most) {
  const YamlValue* value = map.find(key);
  return value != nullptr ? std::optional(static_cast<int>(value->integer(least, most))) : std::nullopt;
}

// The bounds are far outside any product; they catch a figure in the wrong unit.
std::optional<double> system_figure(const YamlValue& map, std::string_view key, double least, double most) {
  const YamlValue* value = map.find(key);
  if (value == nullptr) return std::nullopt;
  const double figure = value->positive();
  if (figure < least || figure > most) {
    throw InputError("{}: {:g} is not between {:g} and {:g}", value->where, figure, least, most);
  }
  return figure;
}

template <NamedEnum Enum>
std::optional<Enum> system_choice(const YamlValue& map, std::string_view key) {
  const YamlValue* value = map.find(key);
  return value != nullptr ? std::optional(value->name<Enum>()) : std::nullopt;
}

GpuSpec read_catalog_gpu(const YamlValue& value) {
  // Variants are named by their memory, and the usual one may be too: "a100-sxm-80gb".
  const std::string& name = value.text();
  if (const auto dash = name.rfind('-');
      dash != std::string::npos && find_in_catalog("gpus", name.substr(0, dash))) {
    GpuSpec usual = catalog_gpu(name.substr(0, dash));
    if (lower_case(name.substr(dash + 1)) == fmt::format("{:g}gb", usual.memory_gb)) return usual;
  }
  const auto names = catalog_names("gpus");
  return catalog_gpu(names[value.choice(names)]);
}

GpuSpec read_system_gpu(const YamlValue& value) {
  if (value.kind != YamlValue::Kind::map) return read_catalog_gpu(value);
  value.allow_only(name_list("like", "memory_gb", "memory_gbs", "bf16_tflops"));
  GpuSpec gpu = read_catalog_gpu(value.require("like"));
  if (const auto gigabytes = system_figure(value, "memory_gb", 1, 1e4)) {
    gpu.memory = static_cast<Bytes>(static_cast<double>(gpu.memory) * (*gigabytes / gpu.memory_gb));
    gpu.memory_gb = *gigabytes;
  }
  if (const auto rate = system_figure(value, "memory_gbs", 10, 1e6))
    gpu.memory_bandwidth = Bandwidth::from_gbs(*rate);
  gpu.bf16_tflops = system_figure(value, "bf16_tflops", 1, 1e6).value_or(gpu.bf16_tflops);
  if (value.children.size() > 1) gpu.title += " (changed)";
  return gpu;
}

void read_system_nvlink(const YamlValue& map, SystemDraft& draft) {
  if (map.kind == YamlValue::Kind::scalar) {
    draft.nvlink_kind = map.name<NvlinkKind>();
    return;
  }
  map.allow_only(name_list("kind", "domain", "links"));
  draft.nvlink_kind = system_choice<NvlinkKind>(map, "kind");
  draft.nvlink_domain = system_count(map, "domain", 1, most_gpus_in_a_node);
  draft.nvlinks = system_count(map, "links", 1, std::max(draft.gpu.nvlinks, 1));
}

void check_system_nvlink(const YamlValue& map, const SystemDraft& draft, const System& system) {
  const GpuSpec& gpu = system.gpu;
  const Nvlink& nvlink = system.nvlink;
  const bool wanted = draft.nvlink_kind ? *draft.nvlink_kind != NvlinkKind::none : draft.nvlink_domain > 1;
  if (wanted && gpu.nvlinks == 0) throw InputError("{}: the {} has no NVLink", map.where, gpu.title);
  if (nvlink.kind == NvlinkKind::nvswitch && !gpu.module) {
    throw InputError("{}: the {} is a card, which takes a bridge and no switch", map.where, gpu.title);
  }
  if (nvlink.kind == NvlinkKind::bridge && nvlink.domain > gpu.largest_bridge) {
    throw InputError("{}: direct links join at most {} of the {}, not {}", map.where,
                     std::max(gpu.largest_bridge, 1), gpu.title, nvlink.domain);
  }
  // A virtual machine may see only a part of a switch's domain, but a bridge is all there.
  if (nvlink.kind == NvlinkKind::bridge && nvlink.domain > system.gpus_per_node) {
    throw InputError("{}: a domain of {} is larger than the node's {} GPUs", map.where, nvlink.domain,
                     system.gpus_per_node);
  }
}

void read_system_pcie(const YamlValue& map, SystemDraft& draft) {
  map.allow_only(name_list("generation", "lanes", "sockets", "cpu", "gpus_per_switch", "p2p"));
  draft.generation = system_count(map, "generation", 1, 7);
  if (const YamlValue* lanes = map.find("lanes")) {
    draft.lanes = 1 << lanes->choice(name_list("1", "2", "4", "8", "16"));
  }
  draft.sockets = system_count(map, "sockets", 1, most_gpus_in_a_node);
  draft.cpu = system_choice<CpuVendor>(map, "cpu");
  if (draft.cpu == CpuVendor::unknown) draft.cpu.reset();
  draft.gpus_per_switch = system_count(map, "gpus_per_switch", 0, most_gpus_in_a_node);
  if (const YamlValue* p2p = map.find("p2p")) {
    // YAML 1.1 libraries rewrite `on` and `off` as booleans.
    const auto boolean = find_name(p2p->text(), name_list("true", "false"));
    draft.p2p = boolean ? (*boolean == 0 ? P2pMode::on : P2pMode::off) : p2p->name<P2pMode>();
  }
}

NetworkDraft read_system_network(const YamlValue& map) {
  map.allow_only(name_list("fabric", "nics_per_node", "gbps", "gpudirect"));
  const YamlValue* gpudirect = map.find("gpudirect");
  return {.fabric = system_choice<Fabric>(map, "fabric"),
          .nics_per_node = system_count(map, "nics_per_node", 1, most_gpus_in_a_node),
          .gbps = system_figure(map, "gbps", 0.01, 1e4),
          .gpudirect = gpudirect != nullptr ? std::optional(gpudirect->boolean()) : std::nullopt};
}

std::vector<std::string> read_system_measurements(const YamlValue& value) {
  if (value.kind != YamlValue::Kind::list) return {value.text()};
  std::vector<std::string> paths;
  paths.reserve(value.children.size());
  for (const YamlValue& path : value.children) paths.push_back(path.text());
  return paths;
}

std::string system_gpu_text(const GpuSpec& gpu) {
  if (gpu.title == catalog_gpu(gpu.name).title) return gpu.name;
  return fmt::format("{{like: {}, memory_gb: {:g}, memory_gbs: {:g}, bf16_tflops: {:g}}}", gpu.name,
                     gpu.memory_gb, gpu.memory_bandwidth.gbs(), gpu.bf16_tflops);
}

}  // namespace

System system_from_yaml(const YamlValue& root) {
  root.allow_only(system_keys);
  SystemDraft draft{.gpu = read_system_gpu(root.require("gpu"))};
  draft.gpus_per_node = system_count(root, "gpus_per_node", 1, most_gpus_in_a_node);
  draft.nodes = system_count(root, "nodes", 1, most_gpus_in_a_system);
  const YamlValue* nvlink = root.find("nvlink");
  if (nvlink != nullptr) read_system_nvlink(*nvlink, draft);
  if (const YamlValue* pcie = root.find("pcie")) read_system_pcie(*pcie, draft);
  if (draft.nodes > 1) draft.network.emplace();
  if (const YamlValue* network = root.find("network")) draft.network = read_system_network(*network);

  System system = complete_system(draft);
  if (system.gpus() > most_gpus_in_a_system) {
    throw InputError("{}: more than {} GPUs", root.require("nodes").where, most_gpus_in_a_system);
  }
  if (nvlink != nullptr) check_system_nvlink(*nvlink, draft, system);
  if (system.nvlink.domain > system.gpus_per_node) {
    system.nvlink.domain = system.gpus_per_node;
    system.assumed.push_back(
        fmt::format("nvlink.domain: {} (NVLink between nodes is not modelled)", system.gpus_per_node));
  }
  if (const YamlValue* name = root.find("name")) system.name = name->text();
  system.price = system_figure(root, "price", 1e-3, 1e15);
  if (const YamlValue* paths = root.find("measurements"))
    system.measurements = read_system_measurements(*paths);
  return system;
}

System parse_system_file(std::string_view text, const std::string& source) {
  const YamlValue root = parse_yaml(text, source);
  System system = system_from_yaml(root);
  if (root.find("name") == nullptr) system.name = std::filesystem::path(source).stem();
  return system;
}

bool looks_like_system_file(std::string_view text) {
  for (std::string_view line : split(text, '\n')) {
    line.remove_prefix(std::min(line.find_first_not_of("{\"' "), line.size()));
    if (line.empty() || line.starts_with('#') || line.starts_with("---")) continue;
    const auto colon = line.find(':');
    const std::string_view key = line.substr(0, std::min(colon, line.find_first_of("\"'")));
    return colon != std::string_view::npos && find_name(key, system_keys);
  }
  return false;
}

std::string system_file_text(const System& system) {
  // A JSON string is a YAML string, whatever it holds.
  std::string text =
      fmt::format("name: {}\ngpu: {}\ngpus_per_node: {}\nnodes: {}\n", json_text(Json(system.name)),
                  system_gpu_text(system.gpu), system.gpus_per_node, system.nodes);
  if (system.price) text += fmt::format("price: {}\n", *system.price);
  if (const Nvlink& nvlink = system.nvlink; nvlink.kind != NvlinkKind::none) {
    text += fmt::format("nvlink: {{kind: {}, domain: {}, links: {}}}\n", nvlink.kind, nvlink.domain,
                        nvlink.links);
  } else if (system.gpu.nvlinks > 0) {
    text += "nvlink: none\n";
  }
  const Pcie& pcie = system.pcie;
  text +=
      fmt::format("pcie: {{generation: {}, lanes: {}, sockets: {}, cpu: {}, gpus_per_switch: {}, p2p: {}}}\n",
                  pcie.generation, pcie.lanes, pcie.sockets, pcie.cpu, pcie.gpus_per_switch, pcie.p2p);
  if (const auto& network = system.network) {
    text += fmt::format("network: {{fabric: {}, nics_per_node: {}, gbps: {:g}, gpudirect: {}}}\n",
                        network->fabric, network->nics_per_node, network->gbps, network->gpudirect);
  }
  if (!system.measurements.empty())
    text += fmt::format("measurements: {}\n", json_text(Json(system.measurements)));
  if (!system.assumed.empty())
    text += fmt::format("# Assumed, so check: {}\n", fmt::join(system.assumed, "; "));
  return text;
}

}  // namespace busgauge
