#pragma once

#include <string>
#include <string_view>

#include "report/report.hpp"

namespace busgauge::test {

inline std::string report_text(const report::Report& report, const report::RenderOptions& options) {
  std::string text;
  report::render(report, options, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace busgauge::test
