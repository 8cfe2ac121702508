#include "core/process_limits.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/text.hpp"

namespace busgauge {

std::string allowed_cpus() {
  cpu_set_t set{};
  if (::sched_getaffinity(0, sizeof set, &set) != 0) return {};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return format_ranges(cpus);
}

void allow_cpus(std::string_view list) {
  if (list.empty()) return;
  cpu_set_t set{};
  for (const int cpu : parse_ranges(list, "CPU list", 1 << 20)) CPU_SET(cpu, &set);
  // The kernel intersects the mask with the cpuset, and refuses if nothing is left.
  ::sched_setaffinity(0, sizeof set, &set);
}

void allow_all_cpus() { allow_cpus("0-" + std::to_string(CPU_SETSIZE - 1)); }

Bytes available_host_memory() {
  std::ifstream meminfo("/proc/meminfo");
  std::string word;
  while (meminfo >> word && word != "MemAvailable:") {
  }
  Bytes available = 0;
  meminfo >> available;
  available *= kib;

  // A limit may sit on any cgroup above this one: Slurm puts it on the job.
  const auto limit_by = [&](const std::string& root, std::string own, const std::string& file) {
    for (; own.starts_with('/'); own.resize(own.rfind('/'))) {
      if (Bytes limit = 0; std::ifstream(fmt::format("{}{}{}", root, own, file)) >> limit)
        available = std::min(available, limit);
    }
    if (Bytes limit = 0; std::ifstream(root + file) >> limit) available = std::min(available, limit);
  };
  std::ifstream cgroups("/proc/self/cgroup");
  for (std::string line; std::getline(cgroups, line);) {
    if (line.starts_with("0::")) limit_by("/sys/fs/cgroup", line.substr(3), "/memory.max");
    if (contains(line, ":memory:"))
      limit_by("/sys/fs/cgroup/memory", line.substr(line.find('/')), "/memory.limit_in_bytes");
  }
  return available;
}

}  // namespace busgauge
