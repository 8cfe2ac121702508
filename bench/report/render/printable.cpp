#include "report/render/renderers.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace busgauge::report {
namespace {

constexpr bool is_continuation_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

constexpr bool is_harmless_code_point(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool control = within(0x80, 0x9F);
  const bool reorders = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  const bool not_a_character = within(0xD800, 0xDFFF) || within(0xFFFE, 0xFFFF) || code > 0x10FFFF;
  return !control && !reorders && !not_a_character;
}

// The length of the multi-byte character that starts the text; 0 if it is malformed or harmful.
std::size_t harmless_sequence_length(std::string_view text) {
  static constexpr std::array<char32_t, 5> smallest_of_length{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length >= smallest_of_length.size() || length > text.size()) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation_byte(byte)) return 0;
    code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  return code >= smallest_of_length[length] && is_harmless_code_point(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text, LineBreaks breaks) {
  std::string clean;
  clean.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if ((c >= ' ' && c <= '~') || (c == '\n' && breaks == LineBreaks::kept)) {
      clean += c;
    } else if (c == '\t' || c == '\n' || c == '\r') {
      clean += ' ';
    } else if (const std::size_t length = harmless_sequence_length(text.substr(at)); length > 0) {
      clean += text.substr(at, length);
      at += length - 1;
    } else {
      clean += "\uFFFD";
      while (at + 1 < text.size() && is_continuation_byte(text[at + 1])) ++at;
    }
  }
  return clean;
}

std::string html_text(std::string_view text, LineBreaks breaks) {
  static constexpr std::string_view special = "&<>\"'";
  static constexpr std::array<std::string_view, 5> entities{"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string escaped;
  for (const char c : printable(text, breaks)) {
    const std::size_t index = special.find(c);
    escaped += index == std::string_view::npos ? std::string_view(&c, 1) : entities[index];
  }
  return escaped;
}

std::size_t character_count(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_continuation_byte));
}

std::vector<std::vector<std::string>> padded_cells(const Table& table,
                                                   std::string (*escape)(std::string_view)) {
  // One very long cell must not widen every other row.
  constexpr std::size_t widest_column = 100;
  std::vector grid(table.rows.size() + 1, std::vector<std::string>(table.columns.size()));
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    grid[0][column] = escape(table.columns[column].title);
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      if (column < table.rows[row].size()) grid[row + 1][column] = escape(table.rows[row][column]);
    }
    std::size_t width = 0;
    for (std::size_t row = 0; row < grid.size(); ++row) {
      if (row == 0 || !table.is_title(table.rows[row - 1]))
        width = std::max(width, character_count(grid[row][column]));
    }
    width = std::min(width, widest_column);
    for (auto& row : grid) {
      std::string& cell = row[column];
      const std::size_t padding = width - std::min(width, character_count(cell));
      cell.insert(table.columns[column].align == Align::right ? 0 : cell.size(), padding, ' ');
    }
  }
  return grid;
}

}  // namespace busgauge::report
