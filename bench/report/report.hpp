#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"
#include "report/document.hpp"

namespace busgauge::report {

BUSGAUGE_ENUM(Format, table, json, csv, markdown, html, junit, prometheus, hostlist)

using RowSink = std::function<void(Json)>;
using TextSink = std::function<void(std::string_view)>;

// A command's answer. Only the form that the format needs is built, so the functions may
// refer to data that outlives the call to render().
struct Report {
  std::function<Document()> document;
  std::function<Json()> json;  // one object
  std::string rows;            // the key of the array of objects in it that becomes the CSV

  // The members that tell one row from another, which label its metrics. When empty: text, flags, `bytes`,
  // `ranks` and the like.
  std::vector<std::string> row_labels;
  // For more rows than fit in memory: hands over each in turn, and `json` then leaves them out.
  std::function<void(const RowSink&)> each_row;
  // Members of the JSON that every row of the CSV repeats, so that the table does not lose them.
  std::vector<std::string> on_every_row;
};

struct RenderOptions {
  Format format = Format::table;

  std::string command;  // names the metrics and the JUnit suite
  bool colour = false;
  bool rejected = false;  // the command will not exit with 0, which the JSON need not say
};

// JUnit needs `findings` in the JSON, metrics need findings or numbers, and a host list needs `hosts` with
// verdicts: otherwise throws InputError. The text is written in pieces, as they are made.
void render(const Report& report, const RenderOptions& options, const TextSink& write);

}  // namespace busgauge::report
