// Compiles only if bench/gpu/nvml_api.hpp agrees with NVIDIA's header:
//   g++ -std=c++20 -fsyntax-only -Ibench -isystem /usr/local/cuda/include tools/nvml_check.cpp

#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "gpu/nvml_api.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifndef nvmlGpuFabricInfo_v2
#error "This nvml.h is older than some of the calls that busgauge makes where the driver has them."
#endif

namespace busgauge::gpu::nvml {

// Whether our type may be passed where theirs is declared.
template <class Ours, class Theirs>
constexpr bool stands_for = std::is_same_v<Ours, Theirs>;
template <class Theirs>
requires std::is_enum_v<Theirs>
constexpr bool stands_for<unsigned, Theirs> = sizeof(Theirs) == sizeof(unsigned);
template <class Ours, class Theirs>
constexpr bool stands_for<Ours*, Theirs*> = stands_for<Ours, Theirs>;
template <>
constexpr bool stands_for<Status, nvmlReturn_t> = sizeof(Status) == sizeof(nvmlReturn_t);
template <>
constexpr bool stands_for<OpaqueDevice, std::remove_pointer_t<nvmlDevice_t>> = true;
template <>
constexpr bool stands_for<OpaqueEventSet, std::remove_pointer_t<nvmlEventSet_t>> = true;

#define BUSGAUGE_SAME_FIELD(Ours, ours, Theirs, theirs) \
  (offsetof(Ours, ours) == offsetof(Theirs, theirs) && sizeof(Ours::ours) == sizeof(Theirs::theirs))
#define BUSGAUGE_SAME_STRUCT(Ours, ours, Theirs, theirs)                    \
  template <>                                                               \
  constexpr bool stands_for<Ours, Theirs> =                                 \
      sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs) && \
      BUSGAUGE_SAME_FIELD(Ours, ours, Theirs, theirs)
BUSGAUGE_SAME_STRUCT(PciInfo, bus_id, nvmlPciInfo_t, busId);
BUSGAUGE_SAME_STRUCT(EventData, data, nvmlEventData_t, eventData);
BUSGAUGE_SAME_STRUCT(Memory, total, nvmlMemory_t, total);
BUSGAUGE_SAME_STRUCT(Process, pid, nvmlProcessInfo_t, pid);
BUSGAUGE_SAME_STRUCT(Fabric, state, nvmlGpuFabricInfo_v2_t, state);
static_assert(BUSGAUGE_SAME_FIELD(Fabric, status, nvmlGpuFabricInfo_v2_t, status));
BUSGAUGE_SAME_STRUCT(FieldValue, value, nvmlFieldValue_t, value);
static_assert(BUSGAUGE_SAME_FIELD(FieldValue, link, nvmlFieldValue_t, scopeId));
static_assert(BUSGAUGE_SAME_FIELD(FieldValue, status, nvmlFieldValue_t, nvmlReturn));
static_assert(BUSGAUGE_SAME_FIELD(Fabric, cluster, nvmlGpuFabricInfo_v2_t, clusterUuid));
static_assert(BUSGAUGE_SAME_FIELD(Fabric, clique, nvmlGpuFabricInfo_v2_t, cliqueId));
static_assert(BUSGAUGE_SAME_FIELD(Fabric, health, nvmlGpuFabricInfo_v2_t, healthMask));
static_assert(Fabric{}.version == nvmlGpuFabricInfo_v2);
// Later versions of this structure go through the same call, told apart by their first member.
template <>
constexpr bool stands_for<Fabric*, nvmlGpuFabricInfoV_t*> = stands_for<Fabric, nvmlGpuFabricInfo_v2_t>;

template <class... Ours, class Result, class... Theirs>
constexpr bool callable_as(Function<Status(Ours...)>, std::type_identity<Result(Theirs...)>) {
  return stands_for<Status, Result> && (stands_for<Ours, Theirs> && ...);
}

#define BUSGAUGE_NVML_CHECK(ours, theirs, parameters) \
  static_assert(callable_as(ours, std::type_identity<decltype(theirs)>{}), #theirs);
BUSGAUGE_NVML_FUNCTIONS(BUSGAUGE_NVML_CHECK)

static_assert(Status::success == Status{NVML_SUCCESS});
static_assert(Status::invalid_argument == Status{NVML_ERROR_INVALID_ARGUMENT});
static_assert(Status::not_supported == Status{NVML_ERROR_NOT_SUPPORTED});
static_assert(Status::not_loaded == Status{NVML_ERROR_LIBRARY_NOT_FOUND});
static_assert(text_size >= NVML_DEVICE_NAME_V2_BUFFER_SIZE && text_size >= NVML_DEVICE_UUID_V2_BUFFER_SIZE &&
              text_size >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
static_assert(most_links >= NVML_NVLINK_MAX_LINKS);
static_assert(link_error_kinds == NVML_NVLINK_ERROR_COUNT);
static_assert(link_recovery_kind == NVML_NVLINK_ERROR_DL_RECOVERY);
static_assert(link_state_field == NVML_FI_DEV_NVLINK_GET_STATE);
static_assert(degraded_bandwidth_shift == NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW);
#ifdef NVML_NVLINK_STATE_SLEEP  // headers that know Blackwell
static_assert(link_asleep == NVML_NVLINK_STATE_SLEEP);
static_assert(route_unhealthy_shift == NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY);
static_assert(link_recovery_field == NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS);
static_assert(link_error_fields.front() == NVML_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS &&
              link_error_fields.back() == NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS);
#endif
static_assert(enabled == NVML_FEATURE_ENABLED);
static_assert(enabled == NVML_DEVICE_MIG_ENABLE);
static_assert(remote_switch == NVML_NVLINK_DEVICE_TYPE_SWITCH);
static_assert(fabric_not_started == NVML_GPU_FABRIC_STATE_NOT_STARTED);
static_assert(fabric_in_progress == NVML_GPU_FABRIC_STATE_IN_PROGRESS);
static_assert(fabric_completed == NVML_GPU_FABRIC_STATE_COMPLETED);
static_assert(xid_event == nvmlEventTypeXidCriticalError);
static_assert(sm_clock == NVML_CLOCK_SM);
static_assert(die_sensor == NVML_TEMPERATURE_GPU);
static_assert(throttled_by_power_cap == nvmlClocksThrottleReasonSwPowerCap);
static_assert(throttled_by_hardware == nvmlClocksThrottleReasonHwSlowdown);
static_assert(throttled_by_heat ==
              (nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown));
static_assert(throttled_by_power_brake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

}  // namespace busgauge::gpu::nvml
