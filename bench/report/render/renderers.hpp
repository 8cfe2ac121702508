#pragma once

// One function a format. Each escapes all text for its own format.

#include <string>
#include <string_view>

#include "report/report.hpp"

namespace busgauge {

std::string render_table(const Document& document);
std::string render_markdown(const Document& document);
std::string render_html(const Document& document);
std::string render_csv(const Json& answer, const std::string& rows);
std::string render_junit(const Json& answer, const Document& document, std::string_view command);
std::string render_prometheus(const Json& answer, const Report& report, std::string_view command);

// One object's nested members on one level: {"a": {"b": 1}} becomes {"a_b": 1}.
Json flat_members(const Json& object);

}  // namespace busgauge
