#pragma once

// Numbers as a spreadsheet displays them, in any country.

#include <optional>
#include <string>
#include <string_view>

namespace busgauge {

// The decimal mark, '.' or ',', that a cell proves. "1,5" and "1.234,5" do; "1,234" and "12" do not.
std::optional<char> decimal_mark_shown(std::string_view cell);

// The cell with a decimal point and no digit groups. Throws InputError if it reads two ways and no mark is
// known. Text that is no number comes back as it is, for the caller's parser to refuse.
std::string plain_decimal(std::string_view cell, std::optional<char> decimal_mark, std::string_view what);

// The same for a column of whole numbers, where three digits after a mark can only be a group.
std::string plain_whole_number(std::string_view cell);

}  // namespace busgauge
