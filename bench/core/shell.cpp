#include "core/shell.hpp"

#include <fmt/format.h>

namespace busgauge {

std::string shell_quote(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  std::string quoted = "'";
  for (const char character : text) {
    if (character == '\'') quoted += "'\\'";
    quoted += character;
  }
  return quoted + "'";
}

std::string export_line(std::string_view name, std::string_view value) {
  return fmt::format("export {}={}", name, shell_quote(value));
}

}  // namespace busgauge
