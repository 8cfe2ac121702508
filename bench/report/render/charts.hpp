#pragma once

// Inline SVG, with its legend. A chart with nothing to draw gives an empty string.

#include <string>
#include <string_view>

#include "report/document.hpp"

namespace busgauge {

std::string draw_chart(const LineChart& chart);
std::string draw_chart(const BarChart& chart);
std::string draw_chart(const HeatMap& map);
std::string draw_chart(const Timeline& timeline);

std::string_view tone_class(Tone tone);

}  // namespace busgauge
