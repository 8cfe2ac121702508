// The default format: plain text in aligned columns. Lines are not wrapped, so that they can be searched
// and pasted, except in the columns that ask for it.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "core/lists.hpp"
#include "core/text.hpp"
#include "report/render/renderers.hpp"

namespace busgauge::report {
namespace {

std::string one_printable_line(std::string_view text) { return printable(text); }

std::string hanging_lines(std::string_view text, std::string_view indent) {
  std::string lines;
  for (const char c : printable(trim(text), LineBreaks::kept)) {
    lines += c;
    if (c == '\n') lines += indent;
  }
  return lines + '\n';
}

std::string underlined(std::string_view text, char mark) {
  const std::string line = printable(text);
  return line + '\n' + std::string(character_count(line), mark) + '\n';
}

std::string terminal_line(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) line.append(cell).append("  ");
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

// Breaks at spaces, and rather after a comma or before a flag. A word is never broken.
std::vector<std::string> wrapped_cell(const std::string& text, std::size_t width) {
  std::vector<std::string> lines;
  std::string_view rest = text;
  while (character_count(rest) > width) {
    std::size_t at = std::string_view::npos;
    for (const std::string_view mark : {"; ", " (", ", ", " --", " "}) {
      const std::size_t space = mark.find(' ');
      const std::size_t found = width > space ? rest.rfind(mark, width - space) : std::string_view::npos;
      if (found == std::string_view::npos || (mark != " " && found < width / 3)) continue;
      at = found + space;
      break;
    }
    if (at == std::string_view::npos) at = rest.find(' ');
    if (at == std::string_view::npos) break;
    lines.emplace_back(rest.substr(0, at));
    rest.remove_prefix(at + 1);
  }
  lines.emplace_back(rest);
  return lines;
}

// Narrows the titles and then the widest of the columns that may wrap, until the table suits a terminal.
std::vector<std::size_t> fitting_widths(const Table& table) {
  constexpr std::size_t terminal_width = 120;
  constexpr std::size_t most_title_lines = 3;
  constexpr std::size_t narrowest_wrapped = 14;
  std::vector<std::size_t> of_cells(table.columns.size());
  for (const auto& row : table.rows) {
    for (std::size_t i = 0; row.size() > 1 && i < std::min(row.size(), of_cells.size()); ++i)
      of_cells[i] = std::max(of_cells[i], character_count(row[i]));
  }
  std::vector<std::size_t> widths = of_cells;
  const auto too_wide = [&] {
    return std::accumulate(widths.begin(), widths.end(), 2 * widths.size()) > terminal_width + 2;
  };
  for (std::size_t i = 0; i < widths.size(); ++i)
    widths[i] = std::max(widths[i], character_count(table.columns[i].title));
  for (std::size_t lines = 2; lines <= most_title_lines && too_wide(); ++lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max<std::size_t>(of_cells[i], 1);
      const auto title = [&] { return wrapped_cell(table.columns[i].title, widths[i]); };
      while (title().size() > lines || std::ranges::max(mapped(title(), character_count)) > widths[i])
        ++widths[i];
    }
  }
  const std::vector<int> columns = first_numbers(widths.size());
  while (too_wide()) {
    const int widest =
        std::ranges::max(columns, {}, [&](int i) { return table.columns[i].wraps ? widths[i] : 0; });
    if (widths[widest] <= narrowest_wrapped) break;
    --widths[widest];
  }
  return widths;
}

// With a row for each line, and the titles among the rows.
Table wrapped_table(const Table& table) {
  const std::vector<std::size_t> widths = fitting_widths(table);
  Table wrapped{table.columns};
  for (Column& column : wrapped.columns) column.title.clear();
  const auto add = [&](const std::vector<std::string>& cells, bool to_bottom) {
    std::vector<std::vector<std::string>> lines;
    for (std::size_t i = 0; i < std::min(cells.size(), widths.size()); ++i)
      lines.push_back(wrapped_cell(cells[i], widths[i]));
    const std::size_t height = std::ranges::max(mapped(lines, [](const auto& cell) { return cell.size(); }));
    for (auto& cell : lines) cell.insert(to_bottom ? cell.begin() : cell.end(), height - cell.size(), "");
    for (std::size_t line = 0; line < height; ++line)
      wrapped.rows.push_back(mapped(lines, [&](const auto& cell) { return cell[line]; }));
  };
  add(mapped(table.columns, &Column::title), true);
  for (const auto& row : table.rows) {
    if (row.size() > 1) {
      add(row, false);
    } else {
      wrapped.rows.push_back(row);
    }
  }
  return wrapped;
}

struct TerminalBlock {
  std::string operator()(const Heading& heading) const { return underlined(heading.text, '-'); }
  std::string operator()(const Paragraph& paragraph) const { return hanging_lines(paragraph.text, ""); }

  std::string operator()(const Verbatim& verbatim) const {
    const std::string text = printable(verbatim.text, LineBreaks::kept);
    return text.ends_with('\n') ? text : text + '\n';
  }

  std::string operator()(const Facts& facts) const {
    Table table{.columns = {{"", Align::left}, {"", Align::left}}};
    for (const auto& [name, value] : facts.rows) table.rows.push_back({name, value});
    return lines_from(table, 1);
  }

  std::string operator()(const Table& table) const {
    if (table.rows.empty()) return "";
    return std::ranges::any_of(table.columns, &Column::wraps) ? lines_from(wrapped_table(table), 1)
                                                              : lines_from(table, 0);
  }

  std::string operator()(const FindingList& list) const {
    constexpr std::string_view indent = "         ";
    std::string text;
    for (const WordedFinding& finding : list.findings) {
      text += fmt::format("{:<{}}", name_of(finding.severity), indent.size());
      if (!finding.subject.empty()) text += printable(finding.subject) + ": ";
      text += hanging_lines(finding.message, indent);
      if (!finding.fix.empty()) text += fmt::format("{}fix: {}", indent, hanging_lines(finding.fix, indent));
    }
    return text;
  }

  std::string operator()(const HeatMap& map) const {
    const Verbatim grid = heat_map_text(map);
    return grid.text.empty() ? "" : (*this)(grid);
  }

  template <class Picture>
  std::string operator()(const Picture& /*only_in_html*/) const {
    return {};
  }

  static std::string lines_from(const Table& table, std::size_t first_row) {
    const auto grid = padded_cells(table, one_printable_line);
    std::string text;
    for (std::size_t row = first_row; row < grid.size(); ++row) text += terminal_line(grid[row]);
    return text;
  }
};

std::string closing_line(const Verdict& verdict, bool colour) {
  // Bold, in the order of Tone: plain, green, yellow and red.
  static constexpr auto styles = name_list("1", "1;32", "1;33", "1;31");
  const std::string line = printable(verdict.text);
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", styles.at(static_cast<std::size_t>(verdict.tone)), line)
                : line;
}

}  // namespace

std::string render_table(const Document& document, bool colour) {
  std::string text = underlined(document.title, '=');
  const std::optional<Verdict>& verdict = document.verdict;
  if (verdict && !verdict->comes_last) text += hanging_lines(verdict->text, "");
  bool after_heading = false;
  for (const Block& block : document.blocks) {
    const std::string shown = std::visit(TerminalBlock{}, block);
    if (shown.empty()) continue;
    text.append(after_heading ? "" : "\n").append(shown);
    after_heading = std::holds_alternative<Heading>(block);
  }
  if (verdict && verdict->comes_last) text += '\n' + closing_line(*verdict, colour) + '\n';
  return text;
}

}  // namespace busgauge::report
