#include "gpu/nvml.hpp"

#include <fmt/ranges.h>

#include <cstring>
#include <span>
#include <vector>

#include "core/handles.hpp"
#include "core/topology.hpp"
#include "gpu/nvml_api.hpp"

namespace busgauge::gpu {
namespace nvml {
namespace {

template <class Signature, class... Arguments>
Status call_in(const std::optional<SharedLibrary>& library, Function<Signature> function,
               Arguments... arguments) {
  Signature* const found = library ? library->find<Signature>(function.symbol) : nullptr;
  return found != nullptr ? found(arguments...) : Status::not_loaded;
}

const std::optional<SharedLibrary>& library() {
  static const std::optional<SharedLibrary> started = [] {
    const auto loaded = SharedLibrary::if_present("libnvidia-ml.so.1");
    return call_in(loaded, init) == Status::success ? loaded : std::nullopt;
  }();
  return started;
}

// For the calls whose last parameter receives the answer.
template <class Value, class Signature, class... Arguments>
std::optional<Value> ask(Function<Signature> function, Arguments... arguments) {
  Value value{};
  if (call_in(library(), function, arguments..., &value) != Status::success) return std::nullopt;
  return value;
}

template <std::size_t size>
std::string text_in(const std::array<char, size>& buffer) {
  return {buffer.data(), ::strnlen(buffer.data(), size)};
}

template <class Signature, class... Arguments>
std::string ask_text(Function<Signature> function, Arguments... arguments) {
  std::array<char, text_size> buffer{};
  return call_in(library(), function, arguments..., buffer.data(), text_size) == Status::success
             ? text_in(buffer)
             : "";
}

std::string bus_id_in(const std::optional<PciInfo>& info) {
  return info ? canonical_bus_id(text_in(info->bus_id)) : "";
}

// A GPU that has fallen off the bus keeps its place, with a null handle about which nothing is known.
std::vector<Device> devices() {
  std::vector<Device> handles(ask<unsigned>(device_count).value_or(0));
  for (unsigned index = 0; index < handles.size(); ++index)
    handles[index] = ask<Device>(device_by_index, index).value_or(nullptr);
  return handles;
}

// Of those that the GPU has, over all the links. One call, since each costs a trip to the GPU's firmware.
std::optional<std::uint64_t> sum_of_fields(Device device, std::span<const unsigned> fields,
                                           std::span<const unsigned> links) {
  std::vector<FieldValue> values;
  for (const unsigned link : links) {
    for (const unsigned field : fields) values.push_back({.field = field, .link = link});
  }
  if (values.empty() || call_in(library(), field_values, device, static_cast<int>(values.size()),
                                values.data()) != Status::success)
    return std::nullopt;
  std::optional<std::uint64_t> sum;
  for (const FieldValue& each : values) {
    if (each.status == Status::success) sum = sum.value_or(0) + each.value;
  }
  return sum;
}

struct Links {
  std::vector<unsigned> up;
};

std::optional<Links> links_of(Device device) {
  if (device == nullptr) return std::nullopt;
  Links links;
  for (unsigned link = 0; link < most_links; ++link) {
    unsigned state = 0;
    const Status status = call_in(library(), link_state, device, link, &state);
    if (status == Status::not_supported || status == Status::invalid_argument) continue;  // no such link
    if (status != Status::success) return std::nullopt;
    // An idle link may sleep, and traffic wakes it.
    if (state == enabled || sum_of_fields(device, {&link_state_field, 1}, {&link, 1}) == link_asleep) {
      links.up.push_back(link);
    }
  }
  return links;
}

std::optional<std::vector<NvlinkEnd>> link_ends_of(Device device) {
  const std::optional<Links> links = links_of(device);
  if (!links) return std::nullopt;
  std::vector<NvlinkEnd> ends;
  for (const unsigned link : links->up) {
    const auto type = ask<unsigned>(link_remote_type, device, link);
    const auto remote = ask<PciInfo>(link_remote_pci, device, link);
    // A guest cannot see its host's switches, so an end without an address is one.
    ends.push_back({.nvswitch = type == remote_switch || !remote, .bus_id = bus_id_in(remote)});
  }
  return ends;
}

void read_link_errors(Device device, const Links& links, GpuStatus& status) {
  for (const unsigned link : links.up) {
    for (unsigned kind = 0; kind < link_error_kinds; ++kind) {
      auto& sum = kind == link_recovery_kind ? status.nvlink_recoveries : status.nvlink_errors;
      if (const auto count = ask<unsigned long long>(link_errors, device, link, kind))
        sum = sum.value_or(0) + *count;
    }
  }
  // Going by the recoveries, since the old call may still answer for a kind of error that tells little.
  if (status.nvlink_recoveries) return;
  status.nvlink_recoveries = sum_of_fields(device, {&link_recovery_field, 1}, links.up);
  if (const auto errors = sum_of_fields(device, link_error_fields, links.up)) status.nvlink_errors = errors;
}

std::optional<std::vector<int>> processes_on(Device device) {
  std::array<Process, 256> processes{};
  unsigned count = processes.size();
  if (call_in(library(), compute_processes, device, &count, processes.data()) != Status::success)
    return std::nullopt;
  std::vector<int> ids(count);
  for (unsigned index = 0; index < count; ++index) ids[index] = static_cast<int>(processes[index].pid);
  return ids;
}

std::optional<std::vector<ThrottleReason>> throttles_of(Device device) {
  const auto mask = ask<unsigned long long>(throttle_reasons, device);
  if (!mask) return std::nullopt;
  std::vector<ThrottleReason> reasons;
  if ((*mask & throttled_by_power_cap) != 0) reasons.push_back(ThrottleReason::power_cap);
  if ((*mask & throttled_by_heat) != 0) reasons.push_back(ThrottleReason::thermal);
  if ((*mask & throttled_by_power_brake) != 0) reasons.push_back(ThrottleReason::power_brake);
  if ((*mask & throttled_by_hardware) != 0) reasons.push_back(ThrottleReason::hardware);
  return reasons;
}

std::optional<FabricState> fabric_state_of(Device device) {
  const std::optional<Fabric> info = ask<Fabric>(fabric, device);
  if (!info) return std::nullopt;
  if (info->state == fabric_not_started) return FabricState::not_started;
  if (info->state == fabric_in_progress) return FabricState::in_progress;
  if (info->state != fabric_completed) return std::nullopt;
  if (info->status != Status::success) return FabricState::failed;
  const auto reports = [&](unsigned shift) { return (info->health >> shift & 3U) == 1; };
  return reports(degraded_bandwidth_shift) || reports(route_unhealthy_shift) ? FabricState::degraded
                                                                             : FabricState::ready;
}

// By NCCL's rule: a cluster UUID of zeros means that NVLink ends at this host.
std::string clique_of(Device device) {
  const std::optional<Fabric> info = ask<Fabric>(fabric, device);
  if (!info || info->state != fabric_completed || info->cluster == Fabric{}.cluster) return "";
  return fmt::format("{:02x}.{}", fmt::join(info->cluster, ""), info->clique);
}

PcieLink pcie_limits_of(Device device) {
  return {.max_generation = ask<unsigned>(pcie_max_generation, device),
          .max_width = ask<unsigned>(pcie_max_width, device)};
}

GpuStatus status_of(Device device) {
  GpuStatus status{.bus_id = bus_id_in(ask<PciInfo>(pci_info, device)), .pcie = pcie_limits_of(device)};
  status.pcie.generation = ask<unsigned>(pcie_generation, device);
  status.pcie.width = ask<unsigned>(pcie_width, device);
  status.pcie_replays = ask<unsigned>(pcie_replays, device);
  if (const std::optional<Links> links = links_of(device)) {
    read_link_errors(device, *links, status);
  }
  status.compute_processes = processes_on(device);
  status.throttle_reasons = throttles_of(device);
  status.fabric = fabric_state_of(device);
  if (unsigned mode = 0; ask<unsigned>(mig_mode, device, &mode)) status.mig = mode == enabled;
  return status;
}

}  // namespace
}  // namespace nvml

HostGpus survey_host_gpus() {
  HostGpus host;
  for (const nvml::Device device : nvml::devices()) {
    Gpu gpu{.name = nvml::ask_text(nvml::name, device),
            .uuid = nvml::ask_text(nvml::uuid, device),
            .bus_id = nvml::bus_id_in(nvml::ask<nvml::PciInfo>(nvml::pci_info, device)),
            .pcie = nvml::pcie_limits_of(device),
            .nvlink_clique = nvml::clique_of(device)};
    if (const auto memory = nvml::ask<nvml::Memory>(nvml::memory, device)) gpu.memory = memory->total;
    host.gpus.push_back(std::move(gpu));
    host.statuses.push_back(nvml::status_of(device));
    host.nvlink_ends.push_back(nvml::link_ends_of(device));
  }
  wire_over_nvlink(host.gpus, host.nvlink_ends);
  return host;
}

GpuStatus query_gpu_status(const std::string& bus_id) {
  const auto device = nvml::ask<nvml::Device>(nvml::device_by_bus_id, bus_id.c_str());
  return device ? nvml::status_of(*device) : GpuStatus{.bus_id = canonical_bus_id(bus_id)};
}

SensorReader::SensorReader(const std::string& bus_id)
    : device_(nvml::ask<nvml::Device>(nvml::device_by_bus_id, bus_id.c_str()).value_or(nullptr)) {
  const auto events = device_ != nullptr ? nvml::ask<nvml::EventSet>(nvml::create_event_set) : std::nullopt;
  if (!events) return;
  xid_events_.reset(*events,
                    [](nvml::EventSet set) { nvml::call_in(nvml::library(), nvml::free_event_set, set); });
  if (nvml::call_in(nvml::library(), nvml::register_events, device_, nvml::xid_event, *events) !=
      nvml::Status::success)
    xid_events_.reset();
}

SensorReader::Sample SensorReader::read() const {
  constexpr std::size_t most_xids = 64;  // a broken GPU may report without end
  if (device_ == nullptr) return {};
  Sample sample{.sm_clock_mhz = nvml::ask<unsigned>(nvml::clock_mhz, device_, nvml::sm_clock),
                .temperature_c = nvml::ask<unsigned>(nvml::temperature, device_, nvml::die_sensor),
                .power_mw = nvml::ask<unsigned>(nvml::power_mw, device_),
                .throttle_reasons = nvml::throttles_of(device_).value_or(std::vector<ThrottleReason>())};
  if (!xid_events_) return sample;
  std::vector<int>& xids = sample.xids.emplace();
  nvml::EventData event{};
  while (xids.size() < most_xids && nvml::call_in(nvml::library(), nvml::wait_for_event, xid_events_.get(),
                                                  &event, 0U) == nvml::Status::success)
    xids.push_back(static_cast<int>(event.data));
  return sample;
}

std::string query_driver_version() { return nvml::ask_text(nvml::driver_version); }

}  // namespace busgauge::gpu
