#pragma once

// Between busgauge and its GPU worker. A request is [call, arguments...] and its reply [status, value or
// message], each one packet of CBOR behind its length. The worker speaks first, with the GPUs that it sees.

#include <functional>
#include <optional>

#include "core/device.hpp"
#include "core/json.hpp"
#include "core/topology_json.hpp"

namespace busgauge {

inline constexpr int worker_socket = 3;  // the descriptor that the worker inherits

enum class WorkerCall {
  open,
  describe,
  survey_host,
  read_sensors,
  reserve,
  unique_id,
  connect,
  disconnect,
  time,
  copy,
  play
};
// `working` is no reply: the worker may send it at any time, to say that NCCL is getting further.
enum class WorkerStatus { done, refused, failed, peer_failed, working };

// False if the other side has gone.
bool send_packet(int socket, const Json& packet);

// Nothing if the other side has gone.
std::optional<Json> receive_packet(int socket);

// The worker's side of any request but WorkerCall::open, which makes the device.
Json answer_request(Device& device, const Json& request);

// The packet that carries the value of `work`, or what it threw.
Json reply_to(const std::function<Json()>& work);

BUSGAUGE_JSON(Operation, collective, type, reduction, in_place, graph, registration, root)
inline void to_json(Json& json, const Transports& transports) { json = transports.format(); }
inline void from_json(const Json& json, Transports& transports) {
  transports = Transports::parse(json.get<std::string>());
}
BUSGAUGE_JSON(NcclSelection, algorithm, protocol, channels, transport)
BUSGAUGE_JSON(DeviceInfo, name, uuid, bus_id, free_memory, total_memory, compute_capability, host_memory,
              dma_buf, fp8, cpus, versions)
BUSGAUGE_JSON(Membership, communicator, rank, members, unique_ids)
BUSGAUGE_JSON(UnevenTraffic, spread, matrix)
BUSGAUGE_JSON(TimedLoop, iterations, aggregated, blocking, graph_launches)
BUSGAUGE_JSON(Batch, communicator, operation, bytes, operations, sample, trace, warm_up, gemm, traffic, loop)
BUSGAUGE_JSON(WrongData, elements, offset, expected, actual)
BUSGAUGE_JSON(BatchResult, time, wrong, selection, iterations)
BUSGAUGE_JSON(CopyRequest, direction, engine, peer_bus_id, bytes, samples)
BUSGAUGE_JSON(CopyResult, times, wrong, under_load)
BUSGAUGE_JSON(StreamTask, stream, after, compute, transfer)
BUSGAUGE_JSON(NvlinkEnd, nvswitch, bus_id)
BUSGAUGE_JSON(HostGpus, gpus, statuses, nvlink_ends)
BUSGAUGE_JSON(GpuSensors, sm_clock_mhz, temperature_c, power_w, throttled, xids)
BUSGAUGE_JSON(Counter, host, device, name, before, after)

}  // namespace busgauge
