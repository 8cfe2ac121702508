#include "report/report.hpp"

namespace busgauge {

std::string render(const Report& report, const RenderOptions& /*options*/) {
  return json_text(report.json(), 2) + '\n';
}

}  // namespace busgauge
