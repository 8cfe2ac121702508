#pragma once

// Measurements as a table with at least collective, ranks, bytes and time_us. docs/formats.md lists the rest.

#include <optional>
#include <string>
#include <string_view>

#include "formats/measurement_files.hpp"

namespace busgauge {

// Empty if the text has no such header.
std::optional<Run> parse_measurement_csv(std::string_view text, const std::string& label,
                                         const ReaderOptions& options);

}  // namespace busgauge
