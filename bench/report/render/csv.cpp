// One line for each object of the answer's main array; its members are the columns.

#include <csv.h>

#include <algorithm>

#include "core/error.hpp"
#include "report/render/printable.hpp"
#include "report/render/renderers.hpp"

namespace busgauge {
namespace {

// A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first (OWASP, "CSV
// Injection").
bool looks_like_formula(std::string_view text) { return trim(text).find_first_of("=+-@") == 0; }

std::string csv_text_field(std::string_view raw) {
  std::string text = printable(raw);
  if (looks_like_formula(text)) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(quoted.data(), quoted.size(), text.data(), text.size());
  return quoted;
}

std::string csv_field(const Json& value) {
  if (value.is_string()) return csv_text_field(value.get_ref<const std::string&>());
  const std::string text = json_text(value);
  if (text == "null") return {};
  return value.is_structured() ? csv_text_field(text) : text;
}

void add_flat_members(const Json& object, const std::string& prefix, Json& flat) {
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (member->is_object()) {
      add_flat_members(*member, prefix + member.key() + '_', flat);
    } else {
      flat[prefix + member.key()] = *member;
    }
  }
}

}  // namespace

Json flat_members(const Json& object) {
  Json flat = Json::object();
  add_flat_members(object, "", flat);
  return flat;
}

std::string render_csv(const Json& answer, const std::string& rows) {
  if (!answer.contains(rows)) throw InputError("--format csv: this command's answer has no rows");
  std::vector<std::string> titles;
  // A healthy machine has no findings, and its file still needs a header.
  if (rows == "findings") titles = {"severity", "subject", "message", "fix"};

  std::vector<std::vector<std::string>> lines(1);
  for (const Json& row : answer[rows]) {
    const Json flat = flat_members(row);
    std::vector<std::string>& fields = lines.emplace_back();
    for (auto member = flat.begin(); member != flat.end(); ++member) {
      const auto column = static_cast<std::size_t>(std::ranges::find(titles, member.key()) - titles.begin());
      if (column == titles.size()) titles.push_back(member.key());
      fields.resize(titles.size());
      fields[column] = csv_field(*member);
    }
  }
  for (const std::string& title : titles) lines[0].push_back(csv_text_field(title));

  std::string text;
  for (const auto& fields : lines) {
    for (std::size_t column = 0; column < titles.size(); ++column) {
      if (column < fields.size()) text += fields[column];
      text += column + 1 < titles.size() ? ',' : '\n';
    }
  }
  return text;
}

}  // namespace busgauge
