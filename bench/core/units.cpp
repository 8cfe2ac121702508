#include "core/units.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/names.hpp"
#include "core/text.hpp"

namespace busgauge {
namespace {

constexpr std::size_t longest_number_shown = 40;

std::optional<Bytes> size_suffix_factor(std::string_view suffix) {
  static constexpr auto suffixes =
      name_list("", "b", "byte", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib", "t", "tb", "tib");
  const auto index = find_name(suffix, suffixes);
  if (!index) return std::nullopt;
  return Bytes{1} << (10 * (*index / 3));
}

}  // namespace

double parse_positive(std::string_view text, std::string_view what) {
  const double value = whole_number<double>(trim(text)).value_or(0);
  if (!std::isfinite(value) || value <= 0) {
    throw InputError("{}: '{}' is not a number above zero", what, text.substr(0, longest_number_shown));
  }
  return value;
}

std::int64_t parse_integer(std::string_view text, std::string_view what, std::int64_t least,
                           std::int64_t most) {
  const auto value = whole_number<std::int64_t>(trim(text));
  if (!value || *value < least || *value > most) {
    throw InputError("{}: '{}' is not a whole number from {} to {}", what,
                     text.substr(0, longest_number_shown), least, most);
  }
  return *value;
}

std::vector<int> parse_ranges(std::string_view text, std::string_view what, int most) {
  std::vector<int> numbers;
  for (const std::string_view item : split(text, ',')) {
    const auto dash = item.find('-', 1);
    const auto first = parse_integer(item.substr(0, dash), what, 0, most);
    const auto last =
        dash == std::string_view::npos ? first : parse_integer(item.substr(dash + 1), what, first, most);
    if (std::ssize(numbers) + last - first > most) throw InputError("{}: more than {} numbers", what, most);
    for (auto number = first; number <= last; ++number) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

Bytes parse_bytes(std::string_view text, std::string_view what) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto factor = size_suffix_factor({end, text.end()});
  const double bytes = factor ? number * static_cast<double>(*factor) : 0;
  if (error != std::errc() || !(bytes >= 1 && bytes <= static_cast<double>(largest_size))) {
    throw InputError("{}: '{}' is not a size from 1 byte to {}, such as 4096, 64K or 1G", what,
                     text.substr(0, longest_number_shown), format_bytes(largest_size));
  }
  return static_cast<Bytes>(bytes);
}

std::vector<Bytes> parse_sizes(std::string_view text, std::string_view what) {
  std::vector<Bytes> sizes;
  for (const std::string_view item : split(text, ',')) {
    const auto parts = split(item, ':');
    if (parts.size() > 3)
      throw InputError("{}: '{}' is not SIZE, FIRST:LAST or FIRST:LAST:FACTOR", what, item);
    const Bytes first = parse_bytes(parts[0], what);
    const Bytes last = parts.size() > 1 ? parse_bytes(parts[1], what) : first;
    const auto factor = static_cast<Bytes>(parts.size() > 2 ? parse_integer(parts[2], what, 2, 1024) : 2);
    if (last < first) throw InputError("{}: the range '{}' runs backwards", what, item);
    for (Bytes size = first; size <= last; size *= factor) sizes.push_back(size);
  }
  return sorted_distinct(std::move(sizes));
}

Seconds parse_duration(std::string_view text, std::string_view what) {
  static constexpr auto suffixes = name_list("", "s", "m", "min", "h", "d");
  static constexpr std::array<double, suffixes.size()> factors{1, 1, 60, 60, 3600, 86400};
  constexpr Seconds longest = std::chrono::days(365);
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto suffix = find_name(trim({end, text.end()}), suffixes);
  const Seconds time(suffix ? number * factors[*suffix] : 0);
  if (error != std::errc() || !(time > Seconds(0) && time <= longest)) {
    throw InputError("{}: '{}' is not a time above zero and up to a year, such as 90s, 30m, 8h or 2d", what,
                     text.substr(0, longest_number_shown));
  }
  return time;
}

std::string format_duration(Seconds time) {
  const auto seconds = std::llround(time.count());
  if (seconds < 60) return fmt::format("{} s", seconds);
  const bool hours = seconds >= 3600;
  const auto count = hours ? seconds / 60 : seconds;
  const std::string rest = count % 60 == 0 ? "" : fmt::format(" {} {}", count % 60, hours ? "min" : "s");
  return fmt::format("{} {}{}", count / 60, hours ? "h" : "min", rest);
}

std::string format_figure(double value) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value);
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(std::abs(value)))), 0, 9);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_bytes(Bytes bytes) {
  static constexpr auto units = name_list("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB");
  std::size_t power = 0;
  while (power + 1 < units.size() && (bytes >> (10 * (power + 1))) > 0) ++power;
  const Bytes unit = Bytes{1} << (10 * power);
  if (bytes % unit == 0) return fmt::format("{} {}", bytes / unit, units[power]);
  return fmt::format("{} {}", format_figure(static_cast<double>(bytes) / static_cast<double>(unit)),
                     units[power]);
}

std::string format_seconds(Seconds time) {
  const double magnitude = std::abs(time.count());
  if (magnitude >= 1 || magnitude == 0) return format_figure(time.count()) + " s";
  if (magnitude >= 1e-3) return format_figure(time.count() * 1e3) + " ms";
  return format_figure(to_us(time)) + " us";
}

std::string format_bandwidth(Bandwidth rate) {
  const double magnitude = std::abs(rate.gbs());
  if (magnitude >= 1 || magnitude == 0) return format_figure(rate.gbs()) + " GB/s";
  if (magnitude >= 1e-3) return format_figure(rate.gbs() * 1e3) + " MB/s";
  return format_figure(rate.gbs() * 1e6) + " kB/s";
}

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
