#include "report/render/text_grid.hpp"

#include <algorithm>

#include "report/render/printable.hpp"

namespace busgauge {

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
    for (const auto& row : grid) width = std::max(width, character_count(row[column]));
    width = std::min(width, widest_column);
    for (auto& row : grid) {
      std::string& cell = row[column];
      const std::size_t padding = width - std::min(width, character_count(cell));
      cell.insert(table.columns[column].align == Align::right ? 0 : cell.size(), padding, ' ');
    }
  }
  return grid;
}

}  // namespace busgauge
