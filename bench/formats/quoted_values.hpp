#pragma once

// Values as a person copies them from a vendor's quote: with units, separators and a currency.
// All throw InputError, starting with the value's place.

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "formats/yaml_reader.hpp"
#include "model/cluster.hpp"

namespace busgauge::formats {

struct QuotedUnit {
  std::string_view name;
  double factor = 1;
};

// "4800", "4,800 GB/s", "4.8 TB/s". A bare number is in the first unit.
double quoted_figure(const YamlValue& value, std::initializer_list<QuotedUnit> units);

// A whole number, perhaps with one of `affixes` on either side: "Gen5", "x16", "4-way".
int quoted_count(const YamlValue& value, int least, int most,
                 std::initializer_list<std::string_view> affixes);

// "620000", "$620,000", "620.000,00 EUR", "1.2M". Refuses "620.000", which has two readings.
model::Price quoted_price(const YamlValue& value);

// Likewise, and one of `units` may follow: "$12.50/h", "0.25 EUR per kWh".
model::Price quoted_price_per(YamlValue value, std::span<const std::string_view> units);

// Which of `meanings` the value has: each lists the words that stand for it, as "intel xeon" does for
// "2x Xeon 8480+". Empty if it has none of them, several, or a negation.
std::optional<std::size_t> quoted_meaning(const YamlValue& value, std::span<const std::string_view> meanings);

}  // namespace busgauge::formats
