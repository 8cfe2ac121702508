#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace busgauge {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// The pieces between separators, trimmed. Empty pieces are kept, so that "1,,2" can be refused.
std::vector<std::string_view> split(std::string_view text, char separator);

// The runs of characters between white space.
std::vector<std::string_view> words(std::string_view text);

// Sorted numbers as "0-3,6".
std::string format_ranges(const std::vector<int>& numbers);

}  // namespace busgauge
