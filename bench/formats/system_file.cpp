#include "formats/system_file.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "cluster/catalog.hpp"
#include "cluster/cpu_platform.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "formats/minimum_busbw.hpp"
#include "formats/quoted_values.hpp"

namespace busgauge::formats {
namespace {

constexpr auto system_keys =
    name_list("name", "gpu", "gpus_per_node", "nodes", "price", "host_memory_gb", "nvlink", "pcie", "network",
              "measurements", "min_busbw", "price_per_hour", "power_w");

constexpr int most_gpus_per_system = 1 << 20;
constexpr double fastest_nic_gbps = 800;
constexpr double sparse_tflops_ratio = 1.9;

std::optional<int> system_count(const YamlValue& map, std::string_view key, int least, int most,
                                std::initializer_list<std::string_view> affixes = {"x"}) {
  const YamlValue* value = map.find(key);
  return value != nullptr ? std::optional(quoted_count(*value, least, most, affixes)) : std::nullopt;
}

// The bounds are far outside any product; they catch a figure in the wrong unit.
double bounded_figure(const YamlValue& value, double figure, double least, double most) {
  if (figure < least || figure > most) {
    throw InputError("{}: {:g} is not between {:g} and {:g}", value.where, figure, least, most);
  }
  return figure;
}

std::optional<double> system_figure(const YamlValue& map, std::string_view key, double least, double most,
                                    std::initializer_list<QuotedUnit> units) {
  const YamlValue* value = map.find(key);
  if (value == nullptr) return std::nullopt;
  return bounded_figure(*value, quoted_figure(*value, units), least, most);
}

template <class Member>
void give(NodeSpec& spec, SpecKey key, Member& member,
          const std::type_identity_t<std::optional<Member>>& value) {
  spec.set(key, member, value, Source::given);
}

// `meanings` has the words for each enumerator, in their order.
template <NamedEnum Enum>
Enum system_choice(const YamlValue& value, std::span<const std::string_view> meanings) {
  const auto index = quoted_meaning(value, meanings);
  return index ? static_cast<Enum>(*index) : value.name<Enum>();
}

GpuSpec read_catalog_gpu(const YamlValue& value) {
  const std::string& name = value.text();
  return located(value.where, [&] { return cluster::gpu_from_quoted_name(name); });
}

GpuSpec read_system_gpu(const YamlValue& value) {
  if (value.kind != YamlValue::Kind::map) return read_catalog_gpu(value);
  value.allow_only(name_list("like", "memory_gb", "memory_gbs", "bf16_tflops"));
  GpuSpec gpu = read_catalog_gpu(value.require("like"));
  if (const auto gigabytes = system_figure(value, "memory_gb", 1, 1e4, {{"GB"}, {"GiB"}, {"G"}})) {
    gpu.memory = static_cast<Bytes>(static_cast<double>(gpu.memory) * (*gigabytes / gpu.memory_gb));
    gpu.memory_gb = *gigabytes;
  }
  if (const auto rate = system_figure(value, "memory_gbs", 10, 1e6, {{"GB/s"}, {"GBps"}, {"TB/s", 1e3}}))
    gpu.memory_bandwidth = Bandwidth::from_gbs(*rate);
  gpu.bf16_tflops =
      system_figure(value, "bf16_tflops", 1, 1e6, {{"TFLOP/s"}, {"TFLOPS"}, {"teraFLOPS"}, {"PFLOPS", 1e3}})
          .value_or(gpu.bf16_tflops);
  if (value.children.size() > 1) gpu.title += " (changed)";
  return gpu;
}

// "yes" is a bridge on a card, and on a module the usual board.
std::optional<NvlinkKind> read_nvlink_kind(const YamlValue& value, const GpuSpec& gpu) {
  if (find_name(value.text(), name_list("true", "yes", "on"))) {
    return gpu.module ? std::nullopt : std::optional(NvlinkKind::bridge);
  }
  // A number would be the domain, which has its own key.
  if (value.text().find_first_of("0123456789") != std::string::npos) {
    throw InputError("{}: '{:.40}' is not a kind of NVLink; write it as {{kind: bridge, domain: 4}}",
                     value.where, value.text());
  }
  return system_choice<NvlinkKind>(
      value, name_list("none no false off", "bridge bridges bridged", "switch nvswitch"));
}

void read_system_nvlink(const YamlValue& map, NodeSpec& spec) {
  if (map.kind == YamlValue::Kind::scalar) {
    give(spec, SpecKey::nvlink_kind, spec.nvlink.kind, read_nvlink_kind(map, spec.gpu));
    return;
  }
  map.allow_only(name_list("kind", "domain", "links"));
  if (const YamlValue* kind = map.find("kind"))
    give(spec, SpecKey::nvlink_kind, spec.nvlink.kind, read_nvlink_kind(*kind, spec.gpu));
  give(spec, SpecKey::nvlink_domain, spec.nvlink.domain,
       system_count(map, "domain", 1, most_gpus_per_node, {"-way", "way", "gpus"}));
  give(spec, SpecKey::nvlink_links, spec.nvlink.links,
       system_count(map, "links", 1, std::max(spec.gpu.nvlinks, 1)));
}

void check_system_nvlink(const YamlValue& map, const NodeSpec& given, const NodeSpec& system) {
  const GpuSpec& gpu = system.gpu;
  const Nvlink& nvlink = system.nvlink;
  const bool wanted = given.is_assumed(SpecKey::nvlink_kind) ? given.nvlink.domain > 1
                                                             : given.nvlink.kind != NvlinkKind::none;
  if (wanted && gpu.nvlinks == 0) throw InputError("{}: the {} has no NVLink", map.where, gpu.title);
  if (nvlink.kind == NvlinkKind::nvswitch && !gpu.module) {
    throw InputError("{}: the {} is a card, which takes a bridge and no switch", map.where, gpu.title);
  }
  if (nvlink.kind == NvlinkKind::bridge && nvlink.domain > gpu.largest_bridge) {
    throw InputError("{}: direct links join at most {} of the {}, not {}", map.where,
                     std::max(gpu.largest_bridge, 1), gpu.title, nvlink.domain);
  }
  if (nvlink.kind == NvlinkKind::nvswitch && given.nvlink.domain > system.gpus_per_node &&
      given.nvlink.domain % system.gpus_per_node != 0) {
    throw InputError("{}: a domain of {} is not a whole number of nodes of {} GPUs", map.where,
                     given.nvlink.domain, system.gpus_per_node);
  }
  if (nvlink.kind == NvlinkKind::bridge && nvlink.domain > system.gpus_per_node) {
    throw InputError("{}: a domain of {} is larger than the node's {} GPUs", map.where, nvlink.domain,
                     system.gpus_per_node);
  }
}

void read_system_pcie(const YamlValue& map, NodeSpec& spec) {
  map.allow_only(name_list("generation", "lanes", "sockets", "cpu", "gpus_per_switch", "p2p", "memory_gbs",
                           "numa_per_socket"));
  give(spec, SpecKey::pcie_generation, spec.pcie.generation,
       system_count(map, "generation", 1, 7, {"gen", "pcie", "pcie gen"}));
  give(spec, SpecKey::pcie_lanes, spec.pcie.lanes, system_count(map, "lanes", 1, 16, {"x", "×", "lanes"}));
  if (spec.pcie.lanes > 0 && !std::has_single_bit(static_cast<unsigned>(spec.pcie.lanes))) {
    throw InputError("{}: a slot has 1, 2, 4, 8 or 16 lanes", map.require("lanes").where);
  }
  give(spec, SpecKey::pcie_sockets, spec.pcie.sockets, system_count(map, "sockets", 1, most_gpus_per_node));
  if (const YamlValue* cpu = map.find("cpu")) {
    const auto vendor =
        system_choice<CpuVendor>(*cpu, name_list("amd epyc threadripper ryzen", "intel xeon", "arm grace"));
    if (vendor != CpuVendor::unknown) give(spec, SpecKey::pcie_cpu, spec.pcie.cpu, vendor);
    if (const auto platform = cluster::cpu_platform(cpu->text())) {
      spec.pcie.memory_gbs = platform->memory_gbs;
      // A slot is no faster than the CPU that feeds it; a switch may be, so a stated generation wins.
      if (map.find("generation") == nullptr && platform->pcie_generation < spec.gpu.pcie_generation)
        give(spec, SpecKey::pcie_generation, spec.pcie.generation, platform->pcie_generation);
    }
  }
  spec.pcie.memory_gbs =
      system_figure(map, "memory_gbs", 5, 1e4, {{"GB/s"}, {"GBps"}}).value_or(spec.pcie.memory_gbs);
  spec.pcie.numa_per_socket = system_count(map, "numa_per_socket", 1, 16, {"nps", "snc"}).value_or(0);
  give(spec, SpecKey::pcie_gpus_per_switch, spec.pcie.gpus_per_switch,
       system_count(map, "gpus_per_switch", 0, most_gpus_per_node));
  if (const YamlValue* p2p = map.find("p2p")) {
    // YAML 1.1 libraries rewrite `on` and `off` as booleans.
    const auto boolean = find_name(p2p->text(), name_list("true", "false"));
    give(spec, SpecKey::pcie_p2p, spec.pcie.p2p,
         boolean ? (*boolean == 0 ? P2pMode::on : P2pMode::off) : p2p->name<P2pMode>());
  }
}

LinkLayer read_system_fabric(const YamlValue& value, bool rate_given) {
  constexpr auto meanings =
      name_list("roce rocev2", "infiniband ib edr hdr ndr xdr", "efa", "tcp", "slingshot", "tcpx", "tcpxo");
  if (!quoted_meaning(value, meanings) && quoted_meaning(value, name_list("ethernet eth"))) {
    throw InputError("{}: Ethernet is 'roce' if the NICs and switches do RDMA, and 'tcp' if not; say which",
                     value.where);
  }
  const auto index = quoted_meaning(value, meanings);
  const auto fabric = static_cast<LinkLayer>(index ? *index : value.choice(fabric_names));
  // A longer name, such as "HDR InfiniBand", may state a rate that is not the usual one.
  if (!rate_given && !find_name(value.text(), name_list("roce", "rocev2", "roce v2", "infiniband", "ib",
                                                        "efa", "tcp", "slingshot", "tcpx", "tcpxo"))) {
    throw InputError("{}: with '{:.40}', give one NIC's rate as 'gbps'", value.where, value.text());
  }
  return fabric;
}

// "3", or "3:1" as a quote has it.
double read_oversubscription(const YamlValue& value) {
  return bounded_figure(value, quoted_figure(value, {{":1"}, {"to 1"}}), 1, 1e3);
}

void read_system_network(const YamlValue& map, NodeSpec& spec) {
  map.allow_only(
      name_list("fabric", "nics_per_node", "gbps", "gpudirect", "nodes_per_leaf", "oversubscription"));
  // Quotes often print GB/s for Gb/s, so neither reading is safe.
  const YamlValue* rate = map.find("gbps");
  if (rate != nullptr && (rate->text().ends_with("GB/s") || rate->text().ends_with("GBps"))) {
    throw InputError("{}: '{:.40}' is in bytes; give gigabits, as in 400 Gb/s", rate->where, rate->text());
  }
  Network& network = spec.network.emplace();
  give(spec, SpecKey::network_nics_per_node, network.nics_per_node,
       system_count(map, "nics_per_node", 1, most_gpus_per_node));
  give(spec, SpecKey::network_gbps, network.gbps,
       system_figure(map, "gbps", 0.01, 1e4,
                     {{"Gb/s"}, {"Gbps"}, {"Gbit/s"}, {"Gbit"}, {"GbE"}, {"Gb"}, {"G"}}));
  if (const YamlValue* fabric = map.find("fabric"))
    give(spec, SpecKey::network_fabric, network.fabric, read_system_fabric(*fabric, rate != nullptr));
  if (const YamlValue* gpudirect = map.find("gpudirect"))
    give(spec, SpecKey::network_gpudirect, network.gpudirect, gpudirect->boolean());
  give(spec, SpecKey::network_nodes_per_leaf, network.nodes_per_leaf,
       system_count(map, "nodes_per_leaf", 1, most_gpus_per_system));
  if (const YamlValue* ratio = map.find("oversubscription"))
    network.oversubscription = read_oversubscription(*ratio);
}

// Figures that quotes often give in another sense than the file's.
void note_doubtful_figures(const NodeSpec& spec, std::vector<Statement>& assumptions) {
  if (spec.gpu.bf16_tflops >= sparse_tflops_ratio * cluster::catalog_gpu(spec.gpu.name).bf16_tflops)
    assumptions.push_back({Code::assumed_dense_rate, {{"tflops", spec.gpu.bf16_tflops}}});
  if (spec.network && spec.network->gbps > fastest_nic_gbps)
    assumptions.push_back({Code::assumed_nic_rate, {{"gbps", spec.network->gbps}}});
}

std::vector<std::string> read_system_measurements(const YamlValue& value) {
  if (value.kind != YamlValue::Kind::list) return {value.text()};
  std::vector<std::string> paths;
  paths.reserve(value.children.size());
  for (const YamlValue& path : value.children) paths.push_back(path.text());
  return paths;
}

std::string system_gpu_text(const GpuSpec& gpu) {
  if (gpu.title == cluster::catalog_gpu(gpu.name).title) return gpu.name;
  return fmt::format("{{like: {}, memory_gb: {:g}, memory_gbs: {:g}, bf16_tflops: {:g}}}", gpu.name,
                     gpu.memory_gb, gpu.memory_bandwidth.gbs(), gpu.bf16_tflops);
}

}  // namespace

SystemFile system_from_yaml(const YamlValue& root) {
  root.allow_only(system_keys);
  NodeSpec given{.gpu = read_system_gpu(root.require("gpu"))};
  give(given, SpecKey::gpus_per_node, given.gpus_per_node,
       system_count(root, "gpus_per_node", 1, most_gpus_per_node));
  const std::optional<int> nodes = system_count(root, "nodes", 1, most_gpus_per_system);
  const YamlValue* nvlink = root.find("nvlink");
  if (nvlink != nullptr) read_system_nvlink(*nvlink, given);
  if (const YamlValue* pcie = root.find("pcie")) read_system_pcie(*pcie, given);
  if (nodes > 1) given.network.emplace();
  if (const YamlValue* network = root.find("network")) read_system_network(*network, given);

  SystemFile system{cluster::build_topology(given, nodes)};
  ClusterTopology& topology = system.topology;
  const NodeSpec& spec = topology.spec.value();
  if (topology.gpu_count() > most_gpus_per_system)
    throw InputError("{}: more than {} GPUs", root.require("nodes").where, most_gpus_per_system);
  if (nvlink != nullptr) check_system_nvlink(*nvlink, given, spec);

  if (const YamlValue* name = root.find("name")) topology.name = name->text();
  note_doubtful_figures(spec, topology.assumptions);
  if (const auto gigabytes =
          system_figure(root, "host_memory_gb", 1, 1e6, {{"GB"}, {"GiB"}, {"G"}, {"TB", 1e3}}))
    system.host_memory = *gigabytes * 1e9;
  if (const YamlValue* price = root.find("price")) {
    system.price = quoted_price(*price);
    bounded_figure(*price, system.price->amount, 1e-3, 1e15);
  }
  if (const YamlValue* rent = root.find("price_per_hour")) {
    system.price_per_hour = quoted_price_per(*rent, name_list("h", "hr", "hour"));
    bounded_figure(*rent, system.price_per_hour->amount, 1e-3, 1e12);
  }
  system.power_w = system_figure(root, "power_w", 20, 1e10, {{"W"}, {"watts"}, {"kW", 1e3}});
  if (const YamlValue* paths = root.find("measurements"))
    system.measurements = read_system_measurements(*paths);
  if (const YamlValue* minimums = root.find("min_busbw")) system.minimums = minimums_from_yaml(*minimums);
  return system;
}

SystemFile parse_system_file(std::string_view text, const std::string& source) {
  const YamlValue root = parse_yaml(text, source);
  SystemFile system = system_from_yaml(root);
  if (root.find("name") == nullptr) system.topology.name = std::filesystem::path(source).stem();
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

std::string system_file_text(const SystemFile& file) {
  const NodeSpec& system = file.topology.spec.value();
  // A JSON string is a YAML string, whatever it holds.
  std::string text =
      fmt::format("name: {}\ngpu: {}\ngpus_per_node: {}\nnodes: {}\n", json_text(Json(file.topology.name)),
                  system_gpu_text(system.gpu), system.gpus_per_node, file.topology.node_count());
  if (file.host_memory) text += fmt::format("host_memory_gb: {:g}\n", *file.host_memory / 1e9);
  if (file.price) text += fmt::format("price: {}{:.2f}\n", file.price->currency, file.price->amount);
  if (const auto& rent = file.price_per_hour)
    text += fmt::format("price_per_hour: {}{:.4f}\n", rent->currency, rent->amount);
  if (file.power_w) text += fmt::format("power_w: {:.0f}\n", *file.power_w);
  if (const Nvlink& nvlink = system.nvlink; nvlink.kind != NvlinkKind::none) {
    text += fmt::format("nvlink: {{kind: {}, domain: {}, links: {}}}\n", nvlink.kind, nvlink.whole_domain(),
                        nvlink.links);
  } else if (system.gpu.nvlinks > 0) {
    text += "nvlink: none\n";
  }
  const Pcie& pcie = system.pcie;
  text += fmt::format("pcie: {{generation: {}, lanes: {}, sockets: {}, cpu: {}, gpus_per_switch: {}, p2p: {}",
                      pcie.generation, pcie.lanes, pcie.sockets, pcie.cpu, pcie.gpus_per_switch, pcie.p2p);
  if (pcie.memory_gbs > 0) text += fmt::format(", memory_gbs: {:g}", pcie.memory_gbs);
  if (pcie.numa_per_socket > 0) text += fmt::format(", numa_per_socket: {}", pcie.numa_per_socket);
  text += "}\n";
  if (const auto& network = system.network) {
    text +=
        fmt::format("network: {{fabric: {}, nics_per_node: {}, gbps: {:g}, gpudirect: {}",
                    fabric_name(network->fabric), network->nics_per_node, network->gbps, network->gpudirect);
    if (network->nodes_per_leaf > 0) {
      text += fmt::format(", nodes_per_leaf: {}, oversubscription: {:g}", network->nodes_per_leaf,
                          network->oversubscription);
    }
    text += "}\n";
  }
  if (!file.measurements.empty())
    text += fmt::format("measurements: {}\n", json_text(Json(file.measurements)));

  return text;
}

}  // namespace busgauge::formats
