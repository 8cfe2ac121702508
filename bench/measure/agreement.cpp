#include "measure/agreement.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "cluster/nccl_settings.hpp"
#include "core/settings.hpp"

namespace busgauge::measure {

BUSGAUGE_JSON(ProcessFingerprint, host, fingerprint)

namespace {

constexpr std::size_t most_dissenters_named = 4;

Statement value_statement(const std::optional<std::string>& value) {
  return {Code::value_or_unset, {{"set", value.has_value()}, {"value", ForeignText{value.value_or("")}}}};
}

// In the order in which NCCL reads them.
std::vector<std::string> configuration_files() {
  std::vector<std::string> files;
  if (const auto chosen = environment_variable("NCCL_CONF_FILE")) {
    files.push_back(*chosen);
  } else if (const auto home = environment_variable("HOME")) {
    files.push_back(*home + "/.nccl.conf");
  }
  files.emplace_back("/etc/nccl.conf");
  return files;
}

Environment settings_in_file(const std::string& path) {
  Environment settings;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::array entry{trim(line)};
    settings.merge(speed_settings(entry));  // keeps what is already set, as NCCL does
  }
  return settings;
}

}  // namespace

std::vector<Finding> find_disagreements(std::span<const ProcessFingerprint> processes) {
  std::set<std::string> names;
  for (const ProcessFingerprint& process : processes) {
    for (const auto& [name, value] : process.fingerprint) names.insert(name);
  }
  std::vector<Finding> findings;
  for (const std::string& name : names) {
    std::vector<std::optional<std::string>> values;
    std::map<std::optional<std::string>, int> votes;
    for (const ProcessFingerprint& process : processes) {
      const auto found = process.fingerprint.find(name);
      ++votes[values.emplace_back(found == process.fingerprint.end() ? std::nullopt
                                                                     : std::optional(found->second))];
    }
    if (votes.size() == 1) continue;

    // A tie goes to rank 0, which has the user's own shell.
    const auto usual = *std::ranges::max_element(values, {}, [&](const auto& value) { return votes[value]; });
    std::vector<Statement> dissenters;
    for (std::size_t i = 0; i < values.size() && dissenters.size() < most_dissenters_named; ++i) {
      if (values[i] == usual) continue;
      dissenters.push_back(
          {Code::value_on_rank,
           {{"value", value_statement(values[i])}, {"rank", i}, {"host", HostName{processes[i].host}}}});
    }
    const bool setting = name.starts_with("NCCL_");
    findings.push_back({Code::ranks_differ,
                        Severity::fault,
                        setting ? Subject::of_setting(name) : Subject::of_part(name),
                        {{"name", name},
                         {"usual", value_statement(usual)},
                         {"agreeing", votes[usual]},
                         {"ranks", processes.size()},
                         {"dissenters", dissenters},
                         {"setting", setting},
                         {"set", usual.has_value()},
                         {"value", ForeignText{usual.value_or("")}}}});
  }
  return findings;
}

Environment configured_settings() {
  Environment settings;
  for (const std::string& file : configuration_files()) settings.merge(settings_in_file(file));
  return settings;
}

std::map<std::string, std::string> files_of_settings() {
  std::map<std::string, std::string> files;
  for (const std::string& file : configuration_files()) {
    for (const auto& [name, value] : settings_in_file(file)) {
      if (!environment_variable(name)) files.emplace(name, file);
    }
  }
  return files;
}

Environment effective_settings() {
  Environment settings = own_speed_settings();
  settings.merge(configured_settings());
  return settings;
}

std::vector<Finding> check_agreement(DeviceSet& device_set, Fingerprint plan) {
  const RankDevice& self = device_set.ranks()[device_set.first_rank()];
  plan["busgauge version"] = BUSGAUGE_VERSION;
  for (const char* library : {"nccl", "mpi"}) {
    const auto version = self.device.versions.find(library);
    if (version != self.device.versions.end()) plan[fmt::format("{} version", library)] = version->second;
  }
  for (auto& [name, value] : effective_settings()) {
    if (cluster::must_agree(name) && std::ranges::count(device_set.options().may_differ, name) == 0)
      plan[name] = std::move(value);
  }
  return find_disagreements(
      runtime::exchange(device_set.control(), ProcessFingerprint{self.host, std::move(plan)}));
}

}  // namespace busgauge::measure
