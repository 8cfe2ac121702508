#include "report/report.hpp"

#include "report/render/hide_hosts.hpp"
#include "report/render/renderers.hpp"

namespace busgauge {

std::string render(const Report& report, const RenderOptions& options) {
  std::optional<HostHider> hider;
  if (options.hide_hosts) hider.emplace(report.hosts);
  const auto build = [&](const auto& make) {
    auto built = make();
    if (hider) hider->hide(built);
    return built;
  };
  switch (options.format) {
    case Format::table:
      return render_table(build(report.document));
    case Format::markdown:
      return render_markdown(build(report.document));
    case Format::html:
      return render_html(build(report.document));
    case Format::csv:
      return render_csv(build(report.json), report.rows);
    case Format::junit:
      return render_junit(build(report.json), build(report.document), options.command);
    case Format::prometheus:
      return render_prometheus(build(report.json), report, options.command);
    case Format::json:
      break;
  }
  return json_text(build(report.json), 2) + '\n';
}

}  // namespace busgauge
