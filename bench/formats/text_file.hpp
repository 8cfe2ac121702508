#pragma once

#include <filesystem>
#include <string>

#include "core/units.hpp"

namespace busgauge {

// A user's file as text, without its byte-order mark. Throws InputError if it is unreadable or above the
// limit.
std::string read_text_file(const std::filesystem::path& path, Bytes limit);

}  // namespace busgauge
