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

Json answer_request(Device& device, const Json& request) {
  switch (request.at(0).get<WorkerCall>()) {
    case WorkerCall::open:
      throw RunError("the device is open already");
    case WorkerCall::describe:
      return device.describe();
    case WorkerCall::survey_host:
      return device.survey_host();
    case WorkerCall::read_sensors:
      return device.read_sensors();
    case WorkerCall::reserve:
      device.reserve(request.at(1));
      break;
    case WorkerCall::unique_id:
      return device.unique_id(request.at(1));
    case WorkerCall::connect:
      device.connect(request.at(1));
      break;
    case WorkerCall::disconnect:
      device.disconnect(request.at(1));
      break;
    case WorkerCall::time:
      return device.time(request.at(1));
    case WorkerCall::copy:
      return device.copy(request.at(1));
    case WorkerCall::play:
      return device.play(request.at(1), request.at(2));
  }
  return {};
}

Json reply_to(const std::function<Json()>& work) {
  try {
    return Json::array({Json(WorkerStatus::done), work()});
  } catch (const InputError& error) {
    return Json::array({WorkerStatus::refused, error.what()});
  } catch (const PeerError& error) {
    return Json::array({WorkerStatus::peer_failed, error.what()});
  } catch (const std::exception& error) {
    return Json::array({WorkerStatus::failed, error.what()});
  }
}

}  // namespace busgauge
