#pragma once

#include <string>
#include <string_view>

namespace busgauge {

// The text as one word of a shell command; unchanged where that is safe.
std::string shell_quote(std::string_view text);

// "export NAME=value", quoted.
std::string export_line(std::string_view name, std::string_view value);

}  // namespace busgauge
