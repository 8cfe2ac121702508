#include "formats/quoted_values.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "cluster/catalog.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/csv/sheet.hpp"

namespace busgauge::formats {
namespace {

// "$", "1,200" and "k".
struct QuotedParts {
  std::string_view before;
  std::string_view number;
  std::string_view after;
};

QuotedParts parts_of_quoted(std::string_view text) {
  const std::size_t first = std::min(text.find_first_of("0123456789"), text.size());
  const std::size_t end = std::min(text.find_first_not_of("0123456789., '", first), text.size());
  return {trim(text.substr(0, first)), trim(text.substr(first, end - first)), trim(text.substr(end))};
}

// Unless the number shows otherwise, a comma separates thousands.
std::optional<double> separated_number(std::string_view number) {
  return whole_number<double>(plain_decimal(number, '.', ""));
}

bool is_plain_number(const YamlValue& value) { return whole_number<double>(trim(value.text())).has_value(); }

std::optional<std::string> currency_named(std::string_view text) {
  constexpr auto signs = name_list("$", "us$", "usd", "€", "euro", "eur", "£", "gb£", "gbp");
  constexpr auto codes = name_list("USD", "EUR", "GBP");
  if (const auto sign = find_name(text, signs)) return std::string(codes[*sign / 3]);
  const bool is_code =
      text.size() == 3 && std::ranges::all_of(text, [](unsigned char c) { return std::isupper(c) != 0; });
  const bool is_sign = find_name(text, name_list("", "¥", "₹", "₩", "a$", "c$", "s$", "r$")).has_value();
  return is_code || is_sign ? std::optional(std::string(text)) : std::nullopt;
}

// Removes "k" or "million" from the start of the text.
double take_price_factor(std::string_view& text) {
  constexpr auto factors = std::to_array<QuotedUnit>({{"k", 1e3}, {"m", 1e6}, {"million", 1e6}});
  const auto letters = static_cast<std::size_t>(
      std::ranges::find_if(text, [](unsigned char c) { return std::isalpha(c) == 0; }) - text.begin());
  const auto factor = std::ranges::find(factors, lower_case(text.substr(0, letters)), &QuotedUnit::name);
  if (factor == factors.end()) return 1;
  text = trim(text.substr(letters));
  return factor->factor;
}

}  // namespace

double quoted_figure(const YamlValue& value, std::initializer_list<QuotedUnit> units) {
  if (is_plain_number(value)) return value.positive();
  const QuotedParts parts = parts_of_quoted(value.text());
  const auto number = separated_number(parts.number);
  const auto is_given = [&](const QuotedUnit& unit) {
    return lower_case(unit.name) == lower_case(parts.after);
  };
  const QuotedUnit* unit = parts.after.empty() ? units.begin() : std::ranges::find_if(units, is_given);
  if (!number || !parts.before.empty() || unit == units.end()) {
    throw InputError("{}: '{:.40}' is not a number of {}", value.where, value.text(), units.begin()->name);
  }
  return *number * unit->factor;
}

int quoted_count(const YamlValue& value, int least, int most,
                 std::initializer_list<std::string_view> affixes) {
  const QuotedParts parts = parts_of_quoted(value.text());
  YamlValue bare = value;
  if ((parts.before.empty() || parts.after.empty()) &&
      find_name(parts.before.empty() ? parts.after : parts.before, affixes)) {
    bare.scalar = parts.number;
  }
  return static_cast<int>(bare.integer(least, most));
}

model::Price quoted_price(const YamlValue& value) {
  QuotedParts parts = parts_of_quoted(value.text());
  const double factor = take_price_factor(parts.after);
  if (!decimal_mark_shown(parts.number) && contains(parts.number, factor == 1 ? "." : ",")) {
    throw InputError(
        "{}: '{:.40}' can be read as thousands or as a fraction; leave out the separator, or give two "
        "decimals",
        value.where, value.text());
  }
  if (is_plain_number(value)) return {value.positive(), ""};
  const auto amount = separated_number(parts.number);
  // "$620,000 CAD": the code says which dollars.
  const auto currency = currency_named(parts.after.empty() ? parts.before : parts.after);
  if (!amount || !currency || !currency_named(parts.before)) {
    throw InputError("{}: '{:.40}' is not a price such as 620000, $620,000 or 620k EUR", value.where,
                     value.text());
  }
  return {*amount * factor, *currency};
}

model::Price quoted_price_per(YamlValue value, std::span<const std::string_view> units) {
  const std::string text = lower_case(value.text());
  for (const std::string_view per : {"/", " per "}) {
    const std::size_t at = text.find(per);
    if (at == std::string::npos) continue;
    if (!find_name(trim(std::string_view(text).substr(at + per.size())), units)) {
      throw InputError("{}: '{:.40}' must be the whole price per {}", value.where, value.text(),
                       units.back());
    }
    value.scalar.resize(at);
    break;
  }
  return quoted_price(value);
}

std::optional<std::size_t> quoted_meaning(const YamlValue& value,
                                          std::span<const std::string_view> meanings) {
  std::set<std::size_t> found;
  for (const std::string& word : cluster::product_words(value.text())) {
    const auto meaning = std::ranges::find_if(
        meanings, [&](std::string_view listed) { return find_name(word, words(listed)).has_value(); });
    if (meaning != meanings.end()) {
      found.insert(static_cast<std::size_t>(meaning - meanings.begin()));
    } else if (find_name(word, name_list("no", "non", "not", "without"))) {
      return std::nullopt;
    }
  }
  return found.size() == 1 ? std::optional(*found.begin()) : std::nullopt;
}

}  // namespace busgauge::formats
