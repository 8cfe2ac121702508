#pragma once

// busgauge under the name of an nccl-tests program.

#include <optional>

#include "core/error.hpp"

namespace busgauge::cli {

// Empty, having done nothing, unless the program was started as all_reduce_perf or the like.
std::optional<ExitStatus> stand_in_for_nccl_tests(int argc, char** argv);

}  // namespace busgauge::cli
