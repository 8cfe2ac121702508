#pragma once

// The options of every command that reads measurements.

#include <vector>

#include "cli/command.hpp"
#include "formats/measurement_files.hpp"

namespace busgauge {

// `options` followed by --log-collective and --log-ranks.
std::vector<Option> with_reader_options(std::vector<Option> options);

ReaderOptions reader_options(const Arguments& arguments);

}  // namespace busgauge
