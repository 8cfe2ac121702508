#pragma once

// What the scripted workers of tests/fake_gpu and tests/fake_server share.

#include <sys/prctl.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "core/worker_protocol.hpp"

namespace busgauge::test {

// A device that moves no data, so it needs no buffers.
class ScriptedDevice : public Device {
 public:
  // Takes one of the visible GPUs.
  virtual void open(int ordinal) = 0;

  void reserve(Bytes /*bytes*/) override {}
  std::string unique_id(bool /*leader*/) override { return ""; }
  void disconnect(CommunicatorId /*communicator*/) override {}
};

// Answers busgauge as busgauge-gpu would, until busgauge goes.
inline void serve_as_worker(ScriptedDevice& device, const std::vector<std::string>& visible_uuids) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // so that one that hangs does not outlive its test
  send_packet(worker_socket, Json::array({WorkerStatus::done, visible_uuids}));
  while (const std::optional<Json> request = receive_packet(worker_socket)) {
    const auto answer = [&] {
      if (request->at(0).get<WorkerCall>() != WorkerCall::open) return answer_request(device, *request);
      device.open(request->at(1));
      return Json();
    };
    send_packet(worker_socket, reply_to(answer));
  }
}

}  // namespace busgauge::test
