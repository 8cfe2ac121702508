#include "measure/backends/worker.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "measure/backends/pip_nccl.hpp"
#include "measure/sysfs.hpp"

namespace busgauge::measure {
namespace {

// Time to close a CUDA context in good order, which a GPU under MPS needs.
constexpr Seconds worker_exit_limit{3};

std::vector<std::string> environment_with(const Environment& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!changes.contains(std::string(text.substr(0, text.find('='))))) entries.emplace_back(text);
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool readable_within(int socket, Seconds limit) {
  pollfd watched{socket, POLLIN, 0};
  int ready = 0;
  do {
    ready = ::poll(&watched, 1, static_cast<int>(limit.count() * 1e3));
  } while (ready < 0 && errno == EINTR);
  return ready != 0;
}

}  // namespace

bool machine_has_gpu() {
  if (std::error_code absent; std::filesystem::exists("/dev/nvidiactl", absent)) return true;
  const std::filesystem::path devices = "/sys/bus/pci/devices";
  return std::ranges::any_of(sysfs_entries(devices), [&](const std::string& device) {
    return sysfs_text(devices / device / "vendor") == "0x10de" &&
           sysfs_text(devices / device / "class").starts_with("0x03");
  });
}

Worker::Worker(const std::string& nccl_library, const Environment& environment,
               std::optional<Seconds> deadline)
    : deadline_(deadline), pip_nccl_(nccl_library.empty() ? find_pip_nccl() : std::nullopt) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw RunError("cannot make a socket for the GPU worker: {}", std::strerror(errno));
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);

  std::vector<std::string> arguments{
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("busgauge-gpu"), BUSGAUGE_VERSION,
      pip_nccl_ ? pip_nccl_->library.string() : nccl_library};
  std::vector<std::string> variables = environment_with(environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), worker_socket);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);  // standard output is for results
  const int error = ::posix_spawn(&pid_, arguments[0].c_str(), &actions, nullptr,
                                  pointers_to(arguments).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError(
        "cannot start the GPU worker {}: {}. Install busgauge's tarball or wheel, or build it where CUDA and "
        "NCCL are installed, or measure host memory with --backend mpi",
        arguments[0], std::strerror(error));
  }
}

Worker::~Worker() {
  dismiss();
  const auto give_up = std::chrono::steady_clock::now() + worker_exit_limit;
  while (pid_ > 0 && ::waitpid(pid_, nullptr, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > give_up) {
      ::kill(pid_, SIGKILL);  // not waited for: a wedged driver can keep even a killed process
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

std::string Worker::reap() {
  int status = 0;
  if (pid_ <= 0 || ::waitpid(std::exchange(pid_, -1), &status, 0) < 0) return "has ended";
  return WIFSIGNALED(status) ? fmt::format("died: {}", ::strsignal(WTERMSIG(status)))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

bool Worker::speaks_in_time() const {
  if (!deadline_) return true;
  for (Seconds left = *deadline_; left > Seconds(0);) {
    if (readable_within(socket_.get(), left)) return true;
    left = progress_.since_any ? *deadline_ - progress_.since_any() : Seconds(0);
  }
  return false;
}

Json Worker::await_packet() {
  if (!speaks_in_time()) {
    siginfo_t change{};
    ::waitid(P_PID, pid_, &change, WSTOPPED | WNOHANG | WNOWAIT);
    ::kill(pid_, SIGKILL);
    dismiss();
    if (change.si_pid != 0) throw RunError("the GPU worker was stopped by a signal");
    throw WorkerTimeout("the GPU worker did not answer within {}", format_seconds(*deadline_));
  }
  std::optional<Json> reply = receive_packet(socket_.get());
  if (!reply) {
    dismiss();
    throw RunError("the GPU worker {}", reap());
  }
  return *std::move(reply);
}

Json Worker::await_reply() {
  Json reply = await_packet();
  for (; reply.at(0).get<WorkerStatus>() == WorkerStatus::working; reply = await_packet()) {
    if (progress_.note) progress_.note();
  }
  Json& value = reply.at(1);
  switch (reply.at(0).get<WorkerStatus>()) {
    case WorkerStatus::done:
    case WorkerStatus::working:
      break;
    case WorkerStatus::refused:
      throw InputError("{}", value.get<std::string>());
    case WorkerStatus::failed:
      throw RunError("{}", value.get<std::string>());
    case WorkerStatus::peer_failed:
      throw PeerError("{}", value.get<std::string>());
  }
  return std::move(value);
}

template <class... Arguments>
Json Worker::call(WorkerCall name, const Arguments&... arguments) {
  if (!socket_) throw RunError("the GPU worker has ended");
  send_packet(socket_.get(),
              Json::array({Json(name), Json(arguments)...}));  // a dead worker shows in the reply
  return await_reply();
}

const std::vector<std::string>& Worker::visible_gpus() {
  if (!visible_gpus_) visible_gpus_ = await_reply().get<std::vector<std::string>>();
  return *visible_gpus_;
}

void Worker::open(int gpu, const SharingSettings& sharing) {
  visible_gpus();
  call(WorkerCall::open, gpu, sharing.over_p2p, sharing.over_tcp);
}

DeviceInfo Worker::describe() {
  DeviceInfo device = call(WorkerCall::describe);
  if (pip_nccl_) device.versions["nccl_from"] = pip_nccl_->owner();
  return device;
}

HostGpus Worker::survey_host() {
  try {
    visible_gpus();
  } catch (const InputError&) {
    visible_gpus_.emplace();  // the driver can list GPUs that CUDA or NCCL cannot use
  }
  return call(WorkerCall::survey_host);
}

GpuSensors Worker::read_sensors() { return call(WorkerCall::read_sensors); }
void Worker::reserve(Bytes bytes) { call(WorkerCall::reserve, bytes); }
std::string Worker::unique_id(bool leader) { return call(WorkerCall::unique_id, leader); }
void Worker::connect(const Membership& membership) { call(WorkerCall::connect, membership); }
void Worker::disconnect(CommunicatorId communicator) { call(WorkerCall::disconnect, communicator); }
BatchResult Worker::time(const Batch& batch) { return call(WorkerCall::time, batch); }
CopyResult Worker::copy(const CopyRequest& request) { return call(WorkerCall::copy, request); }

std::vector<Seconds> Worker::play(const std::vector<StreamTask>& tasks, CommunicatorId world) {
  return call(WorkerCall::play, tasks, world);
}

}  // namespace busgauge::measure
