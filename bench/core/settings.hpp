#pragma once

// Which environment variables a result may record. Results are sent to vendors and kept for years.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace busgauge {

// Values by the name of their variable, whether a process, a file of NCCL's or a log gave them.
using Environment = std::map<std::string, std::string>;

// True for the variables of the communication libraries, but for those that are known not to.
bool may_affect_speed(std::string_view name);

// Whether to record one of those: its name is a known one, or its value is too small to be a secret.
bool is_speed_setting(std::string_view name, std::string_view value);

// Those among "NAME=value" entries.
Environment speed_settings(std::span<const std::string_view> environment);

// Those in this process's environment.
Environment own_speed_settings();

// Nothing for a variable that is unset or blank.
std::optional<std::string> environment_variable(const std::string& name);

}  // namespace busgauge
