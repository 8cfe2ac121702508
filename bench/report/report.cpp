#include "report/report.hpp"

#include <algorithm>

#include "report/render/renderers.hpp"

namespace busgauge::report {

void render(const Report& report, const RenderOptions& options, const TextSink& write) {
  if (options.format == Format::table) return write(render_table(report.document(), options.colour));
  if (options.format == Format::markdown) return write(render_markdown(report.document()));
  if (options.format == Format::html) return write(render_html(report.document()));

  const Json answer = report.json();
  RowSource rows = report.each_row;
  if (!rows && answer.contains(report.rows)) {
    rows = [&](const RowSink& take) {
      std::for_each(answer[report.rows].begin(), answer[report.rows].end(), take);
    };
  }
  if (options.format == Format::csv) {
    Json repeated = Json::object();
    for (const std::string& key : report.on_every_row) repeated[key] = answer.at(key);
    return write_csv(report.rows, rows, repeated, write);
  }
  if (options.format == Format::hostlist) return write(render_hostlist(answer, options.command));
  if (options.format == Format::junit) return write(render_junit(answer, report.document(), options));
  if (options.format == Format::prometheus)
    return write_prometheus(answer, rows, report, options.command, write);
  if (report.each_row) return write_json(answer, report.rows, rows, write);
  write(json_text(answer, 2) + '\n');
}

}  // namespace busgauge::report
