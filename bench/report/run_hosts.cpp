#include "report/run_hosts.hpp"

#include <unordered_set>

namespace busgauge {

std::vector<std::string> hosts_of(std::span<const Run> runs) {
  std::vector<std::string> hosts;
  std::unordered_set<std::string_view> seen;
  const auto add_hosts = [&](const auto& items) {
    for (const auto& item : items) {
      if (seen.insert(item.host).second) hosts.push_back(item.host);
    }
  };
  for (const Run& run : runs) {
    add_hosts(run.ranks);
    add_hosts(run.topology.nodes);
    add_hosts(run.counters);
  }
  return hosts;
}

}  // namespace busgauge
