#include <algorithm>

#include "report/render/printable.hpp"
#include "report/topology/node_diagram.hpp"

namespace busgauge {
namespace {

constexpr std::size_t picture_columns = 108;

struct CharacterBlock {
  std::vector<std::string> lines;
  std::size_t width = 0;

  void add_line(std::string line) {
    width = std::max(width, character_count(line));
    lines.push_back(std::move(line));
  }

  void add_beside(const CharacterBlock& block) {
    const std::size_t start = width == 0 ? 0 : width + 1;
    lines.resize(std::max(lines.size(), block.lines.size()));
    for (std::size_t row = 0; row < block.lines.size(); ++row)
      lines[row].append(start - character_count(lines[row]), ' ').append(block.lines[row]);
    width = start + block.width;
  }
};

CharacterBlock draw_box(const Diagram& box, std::size_t columns);

// Side by side, in as many rows as they need.
CharacterBlock draw_parts(const Diagram& box, std::size_t columns) {
  std::vector<CharacterBlock> rows;
  for (const Diagram& part : box.parts) {
    const CharacterBlock drawn = draw_box(part, columns);
    if (rows.empty() || rows.back().width + 1 + drawn.width > columns) rows.emplace_back();
    rows.back().add_beside(drawn);
  }
  CharacterBlock all;
  for (CharacterBlock& row : rows) {
    for (std::string& line : row.lines) all.add_line(std::move(line));
  }
  return all;
}

CharacterBlock draw_box(const Diagram& box, std::size_t columns) {
  constexpr std::size_t frame = 4;
  CharacterBlock inside = draw_parts(box, columns - frame);
  std::string title;
  if (box.parts.empty()) {
    inside.add_line(box.label);
    if (!box.detail.empty()) inside.add_line(box.detail);
  } else {
    title = fmt::format(" {}{}{} ", box.label, box.detail.empty() ? "" : ": ", box.detail);
  }
  const std::size_t width = std::max(inside.width, character_count(title));
  const auto rule = [](std::size_t length) {
    std::string line;
    while (length-- > 0) line += "─";
    return line;
  };
  CharacterBlock drawn;
  drawn.add_line(fmt::format("┌─{}{}─┐", title, rule(width - character_count(title))));
  for (const std::string& line : inside.lines)
    drawn.add_line(fmt::format("│ {}{} │", line, std::string(width - character_count(line), ' ')));
  drawn.add_line(fmt::format("└─{}─┘", rule(width)));
  return drawn;
}

}  // namespace

std::string draw_boxes(const Diagram& diagram) {
  std::string picture;
  for (const std::string& line : draw_parts(diagram, picture_columns).lines)
    picture.append(line).append("\n");
  return picture;
}

}  // namespace busgauge
