// busgauge-gpu: drives one GPU for the busgauge process that started it.

#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <mutex>

#include "core/process_limits.hpp"
#include "core/worker_protocol.hpp"
#include "gpu/gpu_device.hpp"
#include "gpu/nvml.hpp"

namespace busgauge::gpu {
namespace {

class WorkerServer {
 public:
  Json greet(std::string_view caller_version, const std::string& nccl_path) {
    if (caller_version != BUSGAUGE_VERSION) {
      throw InputError("busgauge is version {} but its GPU worker is " BUSGAUGE_VERSION, caller_version);
    }
    Json gpus = visible_gpu_uuids();
    nccl_.emplace(nccl_path);
    return gpus;
  }

  Json serve(const Json& request) {
    const auto call = request.at(0).get<WorkerCall>();
    if (call == WorkerCall::survey_host) return survey_host_gpus();  // needs no open GPU
    if (call != WorkerCall::open) return answer_request(*device_, request);
    open(request.at(1), request.at(nccl_.value().lets_ranks_share_gpu() ? 2 : 3));
    return {};
  }

  void reply_with(const std::function<Json()>& work) {
    const Json reply = reply_to(work);
    // A user who asked for NCCL's log wants its last warning most.
    if (reply.at(0).get<WorkerStatus>() != WorkerStatus::done) log_.drain();
    send(reply);
  }

 private:
  void send(const Json& packet) {
    const std::scoped_lock lock(socket_mutex_);
    send_packet(worker_socket, packet);
  }

  void open(int ordinal, const Environment& environment) {
    for (const auto& [name, value] : environment) ::setenv(name.c_str(), value.c_str(), 1);
    ::unsetenv("NCCL_COMM_ID");  // it would send every group to one address
    // nccl-tests turns this on, and the numbers must compare.
    ::setenv("NCCL_NVLINK_UTIL_CENTRIC_SCHED_ENABLE", "1", 0);
    device_ = open_gpu(nccl_.value(), log_, ordinal);
  }

  std::mutex socket_mutex_;
  NcclLogTap log_{[this] { send(Json::array({WorkerStatus::working})); }};
  std::optional<NcclLibrary> nccl_;
  std::unique_ptr<Device> device_;
};

}  // namespace
}  // namespace busgauge::gpu

int main(int argc, char** argv) {
  using namespace busgauge;
  if (argc != 3) {
    std::fputs("busgauge-gpu is started by busgauge, not by hand\n", stderr);
    return static_cast<int>(ExitStatus::bad_input);
  }
  // Ctrl-C reaches the whole process group, and is for busgauge to answer. Its end is the worker's end.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  allow_all_cpus();

  gpu::WorkerServer server;
  server.reply_with([&] { return server.greet(argv[1], argv[2]); });
  while (const auto request = receive_packet(worker_socket)) {
    server.reply_with([&] { return server.serve(*request); });
  }
  // The driver frees everything at once; taking NCCL down is slow, and hangs if a peer has gone.
  std::_Exit(0);
}
