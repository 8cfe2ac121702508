#pragma once

// What a command shows to people, whatever the format. All text is plain: renderers escape it.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "report/wording/wording.hpp"

namespace busgauge::report {

enum class Tone { neutral, good, doubtful, bad };

struct Verdict {
  Tone tone = Tone::neutral;
  std::string text;
  bool comes_last = false;  // on a terminal, where the last line is the one in view
};

struct Heading {
  std::string text;
};

struct Paragraph {
  std::string text;
};

// Kept as typed, in a fixed-width font: a command, a file, a picture drawn in characters.
struct Verbatim {
  std::string text;
  bool text_only = false;  // left out of HTML, which has a Diagram in its place
};

struct Facts {
  std::vector<std::pair<std::string, std::string>> rows;
};

enum class Align { left, right };

struct Column {
  std::string title;
  Align align = Align::right;
  bool wraps = false;  // on a terminal that the table would overflow; the table's titles then wrap too
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;

  // A row of one cell, among several columns, is the title of the rows below it.
  bool is_title(const std::vector<std::string>& row) const { return row.size() == 1 && columns.size() > 1; }
};

struct FindingList {
  std::vector<WordedFinding> findings;
};

struct HeatMap {
  struct Cell {
    std::size_t row = 0;
    std::size_t column = 0;
    double value = 0;
  };
  std::string title;
  std::string unit;
  std::vector<std::string> labels;  // of rows and columns alike
  std::vector<Cell> cells;          // a missing cell was not measured
};

// The blocks below appear in HTML only, so they must not carry a fact that no other block has.

enum class Scale { linear, logarithmic, bytes, date };  // bytes: logarithmic; date: seconds since 1970

struct Axis {
  std::string title;
  Scale scale = Scale::linear;
};

struct Series {
  std::string name;
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> low;  // with `high`, a shaded range; both may be empty
  std::vector<double> high;
  bool dashed = false;  // for what is modelled
};

struct LineChart {
  struct Marker {
    double x = 0;
    std::string label;
  };
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::vector<Marker> markers;
};

struct BarChart {
  struct Bar {
    std::string label;
    double value = 0;
    std::optional<double> low;
    std::optional<double> high;
    Tone tone = Tone::neutral;
  };
  std::string title;
  std::string unit;
  std::vector<Bar> bars;
};

struct Timeline {
  struct Span {
    double start_s = 0;
    double end_s = 0;
    std::string kind;  // spans of one kind share a colour
  };
  struct Lane {
    std::string name;
    std::vector<Span> spans;
  };
  std::string title;
  std::vector<Lane> lanes;
};

// Boxes in boxes: a node holds sockets, which hold NVLink domains or switches, which hold devices.
struct Diagram {
  std::string label;
  std::string detail;
  Tone tone = Tone::neutral;
  std::vector<Diagram> parts;
};

using Block = std::variant<Heading, Paragraph, Verbatim, Facts, Table, FindingList, LineChart, BarChart,
                           HeatMap, Timeline, Diagram>;

struct Document {
  std::string title;
  std::optional<Verdict> verdict;
  std::vector<Block> blocks;

  void add(Block block) { blocks.push_back(std::move(block)); }
};

// As many as a person will read, so the worst must come first.
inline void add_finding_list(Document& document, std::span<const Finding> findings) {
  constexpr std::size_t most_shown = 40;
  const auto shown = findings.first(std::min(findings.size(), most_shown));
  if (!shown.empty()) document.add(FindingList{worded(shown)});
  if (shown.size() < findings.size()) {
    document.add(
        Paragraph{std::to_string(findings.size() - shown.size()) + " more; --format json has them all."});
  }
}

// For a column of GB/s. A rate that would be mostly zeros there brings its own unit: "8.02 kB/s".
std::string gbs_cell(Bandwidth rate);

// Keeping tables short, however large the input is.

// Removes the columns in which every row has `cell`, and returns their titles.
std::vector<std::string> drop_columns_of(Table& table, std::string_view cell);

// Leaves out columns without a value, and rows beyond `most_rows`, which it counts in a closing line.
void add_trimmed_table(Document& document, Table table, std::size_t most_rows);

// At most `most` of the items, evenly spread, with the first and the last.
template <class Item>
std::vector<Item> thinned(const std::vector<Item>& items, std::size_t most) {
  if (items.size() <= most) return items;
  std::vector<Item> kept;
  kept.reserve(most);
  for (std::size_t i = 0; i < most; ++i) kept.push_back(items[i * (items.size() - 1) / (most - 1)]);
  return kept;
}

}  // namespace busgauge::report
