#include "core/host_memory.hpp"

#include <algorithm>
#include <fstream>

namespace busgauge {

Bytes available_host_memory() {
  std::ifstream meminfo("/proc/meminfo");
  std::string word;
  while (meminfo >> word && word != "MemAvailable:") {
  }
  Bytes available = 0;
  meminfo >> available;
  available *= kib;

  // A limit may sit on any cgroup above this one: Slurm puts it on the job.
  std::string own;
  std::getline(std::ifstream("/proc/self/cgroup"), own);
  for (own = own.starts_with("0::") ? own.substr(3) : "/"; !own.empty(); own.resize(own.rfind('/'))) {
    Bytes limit = 0;
    if (std::ifstream("/sys/fs/cgroup" + own + "/memory.max") >> limit)
      available = std::min(available, limit);
  }
  return available;
}

}  // namespace busgauge
