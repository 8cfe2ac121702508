#pragma once

// nccl-tests' command line, as text by flag.

#include <string>

#include "cli/command.hpp"

namespace busgauge {

// The values go by each flag's short name ("-b"); busgauge's own, by their long one. Throws InputError for a
// flag that is unknown, or whose value asks for what busgauge does not do.
Arguments parse_nccl_tests_flags(int argc, char** argv);

std::string nccl_tests_usage(const std::string& program);

}  // namespace busgauge
