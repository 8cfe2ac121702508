#include "core/topology_json.hpp"

#include "core/error.hpp"

namespace busgauge {

// Writes the listed members but those that equal a new value's; reads those that are present.
#define BUSGAUGE_PUT_KNOWN(member) \
  if (value.member != blank.member) json[#member] = value.member;
#define BUSGAUGE_GET_KNOWN(member) \
  if (const auto found = json.find(#member); found != json.end()) found->get_to(value.member);
#define BUSGAUGE_SPARSE_JSON(Type, ...)                                         \
  void to_json(Json& json, const Type& value) {                                 \
    const Type blank;                                                           \
    json = Json::object();                                                      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(BUSGAUGE_PUT_KNOWN, __VA_ARGS__))  \
  }                                                                             \
  void from_json(const Json& json, Type& value) /* NOLINT */ {                  \
    if (!json.is_object()) throw InputError("expected an object for a " #Type); \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(BUSGAUGE_GET_KNOWN, __VA_ARGS__))  \
  }

// A GPU's paths are one string, as in a row of `nvidia-smi topo -m`: "X NV6 SYS".
void to_json(Json& json, const std::vector<Path>& paths) {
  std::string row;
  for (const Path path : paths) row.append(row.empty() ? "" : " ").append(format_path(path));
  json = std::move(row);
}

void from_json(const Json& json, std::vector<Path>& paths) {
  paths.clear();
  for (const std::string_view cell : words(json.get_ref<const std::string&>())) {
    const std::optional<Path> path = parse_path(cell);
    if (!path) throw InputError("'{}' is not a path between two devices", cell);
    paths.push_back(*path);
  }
}

BUSGAUGE_SPARSE_JSON(PcieLink, generation, width, max_generation, max_width, copy_rate)
BUSGAUGE_SPARSE_JSON(Gid, index, address, type)
BUSGAUGE_SPARSE_JSON(Gpu, name, uuid, bus_id, numa_node, memory, pcie, nvlinks, nvswitch, to_gpus, to_nics,
                     pcie_switch, number, nvlink_clique)
BUSGAUGE_SPARSE_JSON(Nic, name, interface, bus_id, numa_node, pcie, link_layer, active, rate, mtu, gids,
                     excluded)
BUSGAUGE_SPARSE_JSON(Node, host, cpu_vendor, gpus, nics, devices_known, nvlinks_known, virtual_machine,
                     topology_file, switches, nvlink_clique)
BUSGAUGE_SPARSE_JSON(ClusterTopology, nodes, given_in)
BUSGAUGE_SPARSE_JSON(Rank, host, node, local)
BUSGAUGE_SPARSE_JSON(GpuStatus, bus_id, pcie, pcie_replays, nvlink_errors, nvlink_recoveries,
                     compute_processes, throttle_reasons, mig, fabric)

}  // namespace busgauge
