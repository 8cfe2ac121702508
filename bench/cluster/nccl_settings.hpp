#pragma once

// What NCCL's settings do, and on which machines they help or harm. Whatever advises for or against a setting
// asks here, so that no two commands contradict each other.

#include <optional>
#include <string>
#include <vector>

#include "core/measurements.hpp"
#include "core/node_spec.hpp"

namespace busgauge::cluster {

// Recorded for a setting that differs between the launches of one log.
inline constexpr std::string_view varying_value = "(varies)";

struct NcclSetting {
  std::string name;
  std::string value;

  // Its message is NAME=value, and its fix the line that exports it.
  Statement statement() const;
};

inline const NcclSetting p2p_through_cpu{"NCCL_P2P_LEVEL", "SYS"};

// What the advice on a setting depends on.
struct MachineTraits {
  bool nvlink = false;            // joins some of its GPUs
  bool pcie_peers = false;        // some GPUs reach each other only over PCIe
  bool cpu_between_gpus = false;  // and some of those only through a CPU
  bool driver_allows_p2p = true;  // over PCIe
  bool rdma = false;
  bool efa = false;  // which NCCL reaches through a plugin only
  std::optional<bool> virtual_machine;
  std::optional<bool> p2p_in_doubt;  // as behind a translating IOMMU; only the doctor can tell
};

MachineTraits machine_traits_of(const NodeSpec& system);
MachineTraits machine_traits_of(const Node& node);

enum class SettingEffect {
  none,
  p2p_everywhere,
  pcie_p2p_off,
  p2p_off,  // over NVLink too
  gpudirect_off,
  verbs_off,  // a network plugin still works
  mnnvl_off,
  replaced_topology,
  sockets_only,
  unchecked_ll128,
  limits_bandwidth,
  debugging,
};

enum class SettingAdvice {
  advisable,  // worth a try
  neutral,
  limiting,  // may cost bandwidth, so it is questioned when a run is slow
  leftover,  // meant for debugging or as a workaround, so it is always questioned
  harmful,   // turns off a path that the machine has, or endangers its data
};

SettingAdvice judge_setting(const NcclSetting& setting, const MachineTraits& machine);

inline bool is_advisable(const NcclSetting& setting, const MachineTraits& machine) {
  return judge_setting(setting, machine) == SettingAdvice::advisable;
}

// Those that the machine may be better off without: limiting, left over or harmful.
std::vector<NcclSetting> limiting_settings(const Environment& settings, const MachineTraits& machine);

// A warning for each that is left over or harmful, other than those that need facts of the job to explain.
std::vector<Finding> leftover_findings(const Environment& settings, const MachineTraits& machine);

// The first that has one of the effects.
std::optional<NcclSetting> setting_with(const Environment& settings,
                                        std::initializer_list<SettingEffect> effects);

// Turns P2P off over PCIe, and leaves it on over NVLink.
NcclSetting pcie_p2p_off(const MachineTraits& machine);

// Whether ranks must agree on a setting. Names of interfaces, devices and logs may differ from host to host.
bool must_agree(std::string_view name);

// The hardware as a run used it: by the transport that NCCL reported, else by the run's settings.
NodeSpec as_configured(NodeSpec hardware, const Environment& settings, const Transports& transport);

// With P2P wherever the driver allows it.
NodeSpec at_its_best(NodeSpec hardware);

}  // namespace busgauge::cluster
