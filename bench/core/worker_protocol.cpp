#include "core/worker_protocol.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace busgauge {
namespace {

template <class Transfer>
bool transfer_whole(std::uint8_t* data, std::size_t size, Transfer transfer) {
  while (size > 0) {
    const ssize_t moved = transfer(data, size);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    data += moved;
    size -= moved;
  }
  return true;
}

}  // namespace

#define BUSGAUGE_DEFINE_JSON(Type, ...)                                             \
  void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {                \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))        \
  }                                                                                 \
  void from_json(const Json& nlohmann_json_j, Type& nlohmann_json_t) /* NOLINT */ { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__))      \
  }
BUSGAUGE_DEFINE_JSON(Operation, collective, type, reduction, in_place, graph, registration, root)
BUSGAUGE_DEFINE_JSON(Route, algorithm, protocol, channels, transport)
BUSGAUGE_DEFINE_JSON(DeviceInfo, name, uuid, bus_id, free_memory, total_memory, compute_capability,
                     host_memory, dma_buf, fp8, cpus, versions)
BUSGAUGE_DEFINE_JSON(Membership, communicator, rank, members, invitations)
BUSGAUGE_DEFINE_JSON(Batch, communicator, operation, bytes, operations, sample, trace, lead_in)
BUSGAUGE_DEFINE_JSON(WrongData, elements, offset, expected, actual)
BUSGAUGE_DEFINE_JSON(BatchResult, time, wrong, route)
BUSGAUGE_DEFINE_JSON(CopyRequest, direction, engine, peer_bus_id, bytes, samples)
BUSGAUGE_DEFINE_JSON(CopyResult, times, wrong, under_load)
BUSGAUGE_DEFINE_JSON(StreamTask, stream, after, compute, transfer)
BUSGAUGE_DEFINE_JSON(HostGpus, gpus, statuses)
BUSGAUGE_DEFINE_JSON(Counter, host, device, name, before, after)

bool send_packet(int socket, const Json& packet) {
  std::vector<std::uint8_t> bytes(sizeof(std::size_t));
  Json::to_cbor(packet, bytes);
  const std::size_t size = bytes.size() - sizeof(std::size_t);
  std::memcpy(bytes.data(), &size, sizeof size);
  return transfer_whole(bytes.data(), bytes.size(), [&](const void* data, std::size_t left) {
    return ::send(socket, data, left, MSG_NOSIGNAL);
  });
}

std::optional<Json> receive_packet(int socket) {
  const auto receive = [&](void* data, std::size_t left) { return ::recv(socket, data, left, 0); };
  std::size_t size = 0;
  if (!transfer_whole(reinterpret_cast<std::uint8_t*>(&size), sizeof size, receive)) return std::nullopt;
  std::vector<std::uint8_t> bytes(size);
  if (!transfer_whole(bytes.data(), size, receive)) return std::nullopt;
  return Json::from_cbor(bytes);
}

}  // namespace busgauge
