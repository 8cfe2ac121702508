#pragma once

// Between busgauge and its GPU worker. A request is [call, arguments...] and its reply [status, value or
// message], each one packet of CBOR behind its length. The worker speaks first, with the GPUs that it sees.

#include <optional>

#include "core/device.hpp"
#include "core/json.hpp"
#include "core/topology_json.hpp"

namespace busgauge {

inline constexpr int worker_socket = 3;  // the descriptor that the worker inherits

enum class WorkerCall { open, describe, survey_host, reserve, invite, connect, disconnect, time, copy, play };
enum class WorkerStatus { done, refused, failed, peer_failed };

// False if the other side has gone.
bool send_packet(int socket, const Json& packet);

// Nothing if the other side has gone.
std::optional<Json> receive_packet(int socket);

#define BUSGAUGE_DECLARE_JSON(Type)            \
  void to_json(Json& json, const Type& value); \
  void from_json(const Json& json, Type& value); /* NOLINT(bugprone-macro-parentheses) */
BUSGAUGE_DECLARE_JSON(Operation)
BUSGAUGE_DECLARE_JSON(Route)
BUSGAUGE_DECLARE_JSON(DeviceInfo)
BUSGAUGE_DECLARE_JSON(Membership)
BUSGAUGE_DECLARE_JSON(Batch)
BUSGAUGE_DECLARE_JSON(WrongData)
BUSGAUGE_DECLARE_JSON(BatchResult)
BUSGAUGE_DECLARE_JSON(CopyRequest)
BUSGAUGE_DECLARE_JSON(CopyResult)
BUSGAUGE_DECLARE_JSON(StreamTask)
BUSGAUGE_DECLARE_JSON(HostGpus)
BUSGAUGE_DECLARE_JSON(Counter)
#undef BUSGAUGE_DECLARE_JSON

}  // namespace busgauge
