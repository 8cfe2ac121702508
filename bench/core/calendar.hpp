#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace busgauge {

// "2026-04-01T00:20:10Z".
std::string format_utc(std::chrono::sys_seconds time);

// From the above, or from "2026-04-01 00:20:10", which is taken as UTC.
std::optional<std::chrono::sys_seconds> parse_utc(std::string_view text);

}  // namespace busgauge
