// One HTML file that needs nothing else: no script, font or image.

#include <fmt/format.h>

#include <algorithm>

#include "report/render/page_style.hpp"
#include "report/render/renderers.hpp"
#include "report/render/svg.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t longest_unscrolled_table = 40;

std::string html_element(std::string_view tag, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attributes, html_text(text, LineBreaks::kept));
}

std::string diagram_box(const Diagram& diagram) {
  std::string html = fmt::format(R"(<div class="box {}{}">{})", tone_class(diagram.tone),
                                 diagram.parts.empty() ? " leaf" : "", html_element("b", diagram.label));
  if (!diagram.detail.empty()) html += html_element("small", diagram.detail);
  if (!diagram.parts.empty()) {
    html += R"(<div class="parts">)";
    for (const Diagram& part : diagram.parts) html += diagram_box(part);
    html += "</div>";
  }
  return html + "</div>";
}

struct HtmlBlock {
  std::string operator()(const Heading& heading) const { return html_element("h2", heading.text); }
  std::string operator()(const Paragraph& paragraph) const { return html_element("p", paragraph.text); }

  std::string operator()(const Verbatim& verbatim) const {
    return verbatim.text_only ? "" : html_element("pre", verbatim.text);
  }

  std::string operator()(const Facts& facts) const {
    std::string html;
    for (const auto& [name, value] : facts.rows) html += html_element("dt", name) + html_element("dd", value);
    return html.empty() ? "" : "<dl>" + html + "</dl>";
  }

  std::string operator()(const Table& table) const {
    if (table.rows.empty()) return {};
    const bool some_wrap = std::ranges::any_of(table.columns, &Column::wraps);
    const auto cell = [&](std::string_view tag, std::size_t column, std::string_view text) {
      if (table.columns[column].align == Align::right) return html_element(tag, text);
      return html_element(
          tag, text, some_wrap && !table.columns[column].wraps ? R"( class="l whole")" : R"( class="l")");
    };
    std::string html = fmt::format(R"(<div class="table{}" tabindex="0"><table><thead><tr>)",
                                   table.rows.size() > longest_unscrolled_table ? " long" : "");
    for (std::size_t i = 0; i < table.columns.size(); ++i) html += cell("th", i, table.columns[i].title);
    html += "</tr></thead><tbody>\n";
    for (const auto& row : table.rows) {
      if (table.is_title(row)) {
        html += fmt::format(R"(<tr><td class="l" colspan="{}">{}</td></tr>)", table.columns.size(),
                            html_element("b", row[0]));
        continue;
      }
      html += "<tr>";
      for (std::size_t i = 0; i < table.columns.size(); ++i) {
        html += cell("td", i, i < row.size() ? std::string_view(row[i]) : "");
      }
      html += "</tr>\n";
    }
    return html + "</tbody></table></div>";
  }

  std::string operator()(const FindingList& list) const {
    std::string html;
    for (const WordedFinding& finding : list.findings) {
      html += fmt::format(R"(<li class="{0}"><span class="badge">{0}</span><div>{1} {2}{3}</div></li>)",
                          finding.severity, html_element("b", finding.subject),
                          html_element("span", finding.message),
                          finding.fix.empty() ? "" : html_element("code", finding.fix));
    }
    return html.empty() ? "" : R"(<ul class="findings">)" + html + "</ul>";
  }

  std::string operator()(const Diagram& diagram) const {
    return R"(<div class="diagram">)" + diagram_box(diagram) + "</div>";
  }

  template <class Chart>
  std::string operator()(const Chart& chart) const {
    const std::string drawing = draw_chart(chart);
    if (drawing.empty()) return {};
    return fmt::format(R"(<figure{}>{}{}</figure>)",
                       std::is_same_v<Chart, LineChart> ? R"( class="half")" : "",
                       html_element("figcaption", chart.title), drawing);
  }
};

}  // namespace

std::string render_html(const Document& document) {
  // The policy keeps the page inert and offline even if a mistake in escaping ever let markup through.
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body><main>
<h1>{0}</h1>
)",
                                 html_text(document.title), page_style);
  if (document.verdict) {
    html += html_element("p", document.verdict->text,
                         fmt::format(R"( class="verdict {}")", tone_class(document.verdict->tone)));
  }
  for (const Block& block : document.blocks) html.append("\n").append(std::visit(HtmlBlock{}, block));
  return html + "\n<footer>busgauge " BUSGAUGE_VERSION "</footer>\n</main></body>\n</html>\n";
}

}  // namespace busgauge::report
