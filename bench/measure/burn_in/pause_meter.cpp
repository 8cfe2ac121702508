#include "measure/burn_in/pause_meter.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <utility>

#include "measure/sysfs.hpp"
#include "runtime/process_status.hpp"

namespace busgauge::measure {
namespace {

// Longer than a time slice, so that ranks which merely take turns on a core are not held.
constexpr std::chrono::milliseconds pause_tick{10};

}  // namespace

bool PauseMeter::Task::is_held() {
  timespec now{};
  if (::clock_gettime(cpu_clock, &now) != 0) return false;
  const auto used = std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  if (std::exchange(cpu_time, used) != used) return false;
  const std::string line = sysfs_text(stat);  // "ID (NAME) STATE ..."
  const std::size_t name_end = line.rfind(") ");
  return name_end != std::string::npos && line[name_end + 2] != 'S';
}

PauseMeter::PauseMeter() {
  if (Task own{fmt::format("/proc/self/task/{}/stat", ::syscall(SYS_gettid))};
      ::pthread_getcpuclockid(::pthread_self(), &own.cpu_clock) == 0)
    tasks_.push_back(own);
  for (const runtime::ChildProcess& child : runtime::child_processes()) {
    if (Task worker{fmt::format("/proc/{}/stat", child.id)};
        ::clock_getcpuclockid(child.id, &worker.cpu_clock) == 0)
      tasks_.push_back(worker);
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void PauseMeter::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stopping_.wait_for(lock, stop, pause_tick, [&] { return stop.stop_requested(); })) {
    lock.unlock();
    bool held = false;
    for (Task& task : tasks_) held = task.is_held() || held;
    lock.lock();
    advance(held);
  }
}

// What stops the whole process stops the watching thread too, which then finds that it is late.
void PauseMeter::advance(bool held) {
  const Clock::time_point now = Clock::now();
  const Seconds passed = now - std::exchange(looked_, now);
  if (held || passed > 3 * pause_tick) paused_ += passed;
}

Seconds PauseMeter::take() {
  const std::scoped_lock lock(mutex_);
  advance(false);
  return std::exchange(paused_, {});
}

Seconds PauseMeter::take_cpu_wait() {
  const std::string line = sysfs_text("/proc/thread-self/schedstat");  // "RAN WAITED SLICES"
  const std::vector<std::string_view> figures = words(line);
  if (figures.size() < 2) return {};
  const std::chrono::nanoseconds waited(whole_number<std::int64_t>(figures[1]).value_or(0));
  return waited - std::exchange(cpu_wait_, waited);
}

}  // namespace busgauge::measure
