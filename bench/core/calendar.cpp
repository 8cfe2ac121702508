#include "core/calendar.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

namespace busgauge {

std::string format_utc(std::chrono::sys_seconds time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time_t{time.time_since_epoch().count()}));
}

std::optional<std::chrono::sys_seconds> parse_utc(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, 'T', ' ');
  std::tm fields{};
  if (::strptime(spaced.c_str(), "%Y-%m-%d %H:%M:%S", &fields) == nullptr) return std::nullopt;
  return std::chrono::sys_seconds(std::chrono::seconds(::timegm(&fields)));
}

}  // namespace busgauge
