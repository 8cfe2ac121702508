#pragma once

// Numbers in text that a machine wrote, where a missing one means "unknown" and is no error.

#include <charconv>
#include <optional>
#include <string_view>

namespace busgauge {

// The number that starts the text: 4 from "4: ACTIVE".
template <class Number>
std::optional<Number> leading_number(std::string_view text) {
  Number value{};
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc{} ? std::optional(value) : std::nullopt;
}

// The number that is the whole text.
template <class Number>
std::optional<Number> whole_number(std::string_view text) {
  Number value{};
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace busgauge
