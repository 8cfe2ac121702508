#pragma once

#include "core/error.hpp"

namespace busgauge {

// Parses busgauge's own command line and runs the command that it names.
ExitStatus run_command_line(int argc, char** argv);

}  // namespace busgauge
