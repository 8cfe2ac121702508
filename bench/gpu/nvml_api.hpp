#pragma once

// Our declarations of the few NVML calls that we make, since some toolkits come without nvml.h.
// tools/nvml_check.cpp compares them with the real header.

#include <array>

namespace busgauge::gpu::nvml {

struct OpaqueDevice;
using Device = OpaqueDevice*;

enum class Status : unsigned { success = 0, invalid_argument = 2, not_supported = 3, not_loaded = 12 };

struct PciInfo {
  std::array<char, 16> short_bus_id;
  std::array<unsigned, 5> numbers;
  std::array<char, 32> bus_id;
};

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct Process {
  unsigned pid;
  unsigned long long memory;
  std::array<unsigned, 2> instances;
};

struct Fabric {
  unsigned version = sizeof(Fabric) | 2U << 24;
  std::array<unsigned char, 16> cluster{};
  Status status{};
  unsigned clique = 0;
  unsigned char state = 0;
  unsigned health = 0;
};

struct FieldValue {
  unsigned field = 0;
  unsigned link = 0;
  std::array<long long, 2> times{};
  unsigned type = 0;
  Status status = Status::not_supported;
  unsigned long long value = 0;  // a union, whose narrower members leave the rest at zero
};

struct OpaqueEventSet;
using EventSet = OpaqueEventSet*;

struct EventData {
  Device device;
  unsigned long long type;
  unsigned long long data;  // an Xid's number
  std::array<unsigned, 2> instances;
};

inline constexpr unsigned long long xid_event = 0x08;
inline constexpr unsigned sm_clock = 1;
inline constexpr unsigned die_sensor = 0;

inline constexpr unsigned text_size = 96;
inline constexpr unsigned most_links = 36;
inline constexpr unsigned link_error_kinds = 5;
inline constexpr unsigned link_recovery_kind = 1;
inline constexpr unsigned enabled = 1;
inline constexpr unsigned remote_switch = 2;

inline constexpr unsigned char fabric_not_started = 1;
inline constexpr unsigned char fabric_in_progress = 2;
inline constexpr unsigned char fabric_completed = 3;

// Of the fabric's health mask. Each has two bits, and 1 means yes.
inline constexpr unsigned degraded_bandwidth_shift = 0;
inline constexpr unsigned route_unhealthy_shift = 4;

inline constexpr unsigned link_state_field = 165;
inline constexpr unsigned link_asleep = 2;
// From Blackwell on, in place of the error counters' own call: packets that were malformed, overran a buffer,
// arrived with errors or a bad header, or were discarded, and errors that passed the threshold or the FEC.
inline constexpr std::array link_error_fields{206U, 207U, 208U, 210U, 211U, 212U, 219U};
inline constexpr unsigned link_recovery_field = 215;

inline constexpr unsigned long long throttled_by_power_cap = 0x04;
inline constexpr unsigned long long throttled_by_hardware = 0x08;
inline constexpr unsigned long long throttled_by_heat = 0x20 | 0x40;
inline constexpr unsigned long long throttled_by_power_brake = 0x80;

template <class Signature>
struct Function {
  const char* symbol;
};

// Our name, the library's, and the parameters. The throttle call has a newer name, which older drivers lack.
#define BUSGAUGE_NVML_FUNCTIONS(X)                                                                   \
  X(init, nvmlInit_v2, ())                                                                           \
  X(driver_version, nvmlSystemGetDriverVersion, (char*, unsigned))                                   \
  X(device_count, nvmlDeviceGetCount_v2, (unsigned*))                                                \
  X(device_by_index, nvmlDeviceGetHandleByIndex_v2, (unsigned, Device*))                             \
  X(device_by_bus_id, nvmlDeviceGetHandleByPciBusId_v2, (const char*, Device*))                      \
  X(name, nvmlDeviceGetName, (Device, char*, unsigned))                                              \
  X(uuid, nvmlDeviceGetUUID, (Device, char*, unsigned))                                              \
  X(pci_info, nvmlDeviceGetPciInfo_v3, (Device, PciInfo*))                                           \
  X(memory, nvmlDeviceGetMemoryInfo, (Device, Memory*))                                              \
  X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, (Device, unsigned*))                       \
  X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, (Device, unsigned*))                                 \
  X(pcie_max_generation, nvmlDeviceGetMaxPcieLinkGeneration, (Device, unsigned*))                    \
  X(pcie_max_width, nvmlDeviceGetMaxPcieLinkWidth, (Device, unsigned*))                              \
  X(pcie_replays, nvmlDeviceGetPcieReplayCounter, (Device, unsigned*))                               \
  X(link_state, nvmlDeviceGetNvLinkState, (Device, unsigned, unsigned*))                             \
  X(link_remote_type, nvmlDeviceGetNvLinkRemoteDeviceType, (Device, unsigned, unsigned*))            \
  X(link_remote_pci, nvmlDeviceGetNvLinkRemotePciInfo_v2, (Device, unsigned, PciInfo*))              \
  X(link_errors, nvmlDeviceGetNvLinkErrorCounter, (Device, unsigned, unsigned, unsigned long long*)) \
  X(compute_processes, nvmlDeviceGetComputeRunningProcesses_v3, (Device, unsigned*, Process*))       \
  X(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, (Device, unsigned long long*))      \
  X(clock_mhz, nvmlDeviceGetClockInfo, (Device, unsigned, unsigned*))                                \
  X(temperature, nvmlDeviceGetTemperature, (Device, unsigned, unsigned*))                            \
  X(power_mw, nvmlDeviceGetPowerUsage, (Device, unsigned*))                                          \
  X(create_event_set, nvmlEventSetCreate, (EventSet*))                                               \
  X(free_event_set, nvmlEventSetFree, (EventSet))                                                    \
  X(register_events, nvmlDeviceRegisterEvents, (Device, unsigned long long, EventSet))               \
  X(wait_for_event, nvmlEventSetWait_v2, (EventSet, EventData*, unsigned))                           \
  X(mig_mode, nvmlDeviceGetMigMode, (Device, unsigned*, unsigned*))                                  \
  X(field_values, nvmlDeviceGetFieldValues, (Device, int, FieldValue*))                              \
  X(fabric, nvmlDeviceGetGpuFabricInfoV, (Device, Fabric*))

#define BUSGAUGE_NVML_DECLARE(ours, theirs, parameters) \
  inline constexpr Function<Status parameters> ours{#theirs}; /* NOLINT(bugprone-macro-parentheses) */
BUSGAUGE_NVML_FUNCTIONS(BUSGAUGE_NVML_DECLARE)

}  // namespace busgauge::gpu::nvml
