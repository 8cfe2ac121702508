#include "report/render/svg.hpp"

#include <fmt/format.h>

#include "report/render/charts.hpp"
#include "report/render/printable.hpp"

namespace busgauge {

void Svg::line(Pixel from, Pixel to, std::string_view style) {
  shapes_ += fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, from.x, from.y,
                         to.x, to.y);
}

void Svg::rectangle(Pixel corner, Pixel size, std::string_view style, std::string_view tip, double opacity) {
  shapes_ += fmt::format(
      R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" opacity="{:.2f}"><title>{}</title></rect>)",
      style, corner.x, corner.y, size.x, size.y, opacity, html_text(tip));
}

void Svg::dot(Pixel centre, std::string_view style, std::string_view tip) {
  shapes_ += fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="2.6"><title>{}</title></circle>)",
                         style, centre.x, centre.y, html_text(tip));
}

void Svg::path(const std::vector<Pixel>& points, std::string_view style) {
  if (points.size() < 2) return;
  shapes_ += fmt::format(R"(<polyline class="{}" points=")", style);
  for (const Pixel point : points) shapes_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  shapes_ += R"("/>)";
}

void Svg::text(Pixel at, std::string_view words, std::string_view style, int turn) {
  const std::string rotation =
      turn == 0 ? "" : fmt::format(R"svg( transform="rotate({} {:.1f} {:.1f})")svg", turn, at.x, at.y);
  shapes_ += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" dy=".35em"{}>{}</text>)", style, at.x,
                         at.y, rotation, html_text(words));
}

std::string Svg::finish(Pixel size, std::string_view title) const {
  return fmt::format(
      R"(<svg viewBox="0 0 {0:.0f} {1:.0f}" style="max-width:{0:.0f}px" role="img" aria-label="{2}">{3}</svg>)",
      size.x, size.y, html_text(title), shapes_);
}

void draw_x_ticks(Svg& svg, const Ruler& ruler, int most, double top, double bottom) {
  for (const Ruler::Tick& tick : ruler.ticks(most)) {
    svg.line({tick.pixel, top}, {tick.pixel, bottom}, "grid");
    svg.text({tick.pixel, bottom + 13}, tick.label, "middle");
  }
}

std::string shortened_label(std::string_view label) {
  constexpr std::size_t longest_label = 60;
  if (label.size() <= longest_label) return std::string(label);
  // Labels tend to differ at their ends, so the middle goes.
  return fmt::format("{}…{}", label.substr(0, longest_label / 2),
                     label.substr(label.size() - longest_label / 2));
}

double label_width(std::string_view label) {
  constexpr double pixels_per_character = 7;
  return pixels_per_character * static_cast<double>(character_count(shortened_label(label)));
}

std::string series_class(std::size_t index) {
  constexpr std::size_t colours = 8;
  return fmt::format("s{}", index % colours);
}

std::string legend_entry(std::string_view name, std::string_view style) {
  return fmt::format(R"(<span><i class="{}"></i>{}</span>)", style, html_text(name));
}

std::string_view tone_class(Tone tone) {
  static constexpr auto classes = name_list("neutral", "good", "doubtful", "bad");
  return classes[static_cast<std::size_t>(tone)];
}

}  // namespace busgauge
