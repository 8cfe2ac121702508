#include "report/document.hpp"

#include <fmt/format.h>

namespace busgauge::report {

std::string gbs_cell(Bandwidth rate) {
  constexpr Bandwidth least_bare_figure = Bandwidth::from_gbs(0.01);
  return rate < least_bare_figure ? format_bandwidth(rate) : format_figure(rate.gbs());
}

std::vector<std::string> drop_columns_of(Table& table, std::string_view cell) {
  std::vector<std::string> titles;
  for (auto column = std::ssize(table.columns) - 1; column >= 0; --column) {
    if (std::ranges::any_of(table.rows, [&](const auto& row) { return row[column] != cell; })) continue;
    titles.insert(titles.begin(), table.columns[column].title);
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
  }
  return titles;
}

void add_trimmed_table(Document& document, Table table, std::size_t most_rows) {
  const std::size_t left_out = table.rows.size() - std::min(table.rows.size(), most_rows);
  table.rows.resize(table.rows.size() - left_out);
  drop_columns_of(table, "");
  if (!table.rows.empty()) document.add(std::move(table));
  if (left_out > 0) document.add(Paragraph{fmt::format("{} more; --format json has them all.", left_out)});
}

}  // namespace busgauge::report
