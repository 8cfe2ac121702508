#pragma once

#include <set>
#include <string>

#include "support/process.hpp"

namespace busgauge::test {

// Eight ranks on this machine, wired as in docs/examples/two-bridged-domains.txt, with these further flags.
inline Outcome run_on_two_domains(const Scratch& scratch, const std::string& flags) {
  return scratch.shell(
      "mpirun -np 8 busgauge run --collectives all_reduce --sizes 64K --budget 0.1 --out result.jsonl "
      "--format json --topology " +
      (source_folder() / "docs/examples/two-bridged-domains.txt").string() + " " + flags);
}

// "nvlink 0-3" for each group, without its host's name.
inline std::set<std::string> measured_groups(const Json& answer) {
  std::set<std::string> groups;
  for (const Json& point : answer["points"]) {
    const std::string name = point["group"];
    groups.insert(point["scope"].get<std::string>() + " " + name.substr(name.rfind(' ') + 1));
  }
  return groups;
}

inline std::set<std::string> groups_of_two_domains() {
  return {"nvlink 0-3", "nvlink 4-7", "pcie 0,4", "pcie 1,5", "pcie 2,6", "pcie 3,7", "world world"};
}

}  // namespace busgauge::test
