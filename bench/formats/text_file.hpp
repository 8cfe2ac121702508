#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace busgauge {

// A user's file as text, without its byte-order mark. Throws InputError if it is unreadable, above the
// limit, or UTF-16.
std::string read_text_file(const std::filesystem::path& path, Bytes limit);

// Removes the first line from `text` and returns it, without its line feed.
inline std::string_view take_line(std::string_view& text) {
  const std::size_t end = text.find('\n');
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return line;
}

}  // namespace busgauge
