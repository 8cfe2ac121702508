#pragma once

// What a stand-in is asked to do, by nccl-tests' flags and variables.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/run_session.hpp"
#include "report/nccl_tests_table.hpp"

namespace busgauge::cli {

// The values go by each flag's short name ("-b"); busgauge's own, by their long one. Throws InputError for a
// flag that is unknown, or whose value asks for what busgauge does not do.
Arguments parse_nccl_tests_flags(int argc, char** argv);

std::string nccl_tests_usage(const std::string& program);

struct StandInRequest {
  report::NcclTestsJob job;
  RunRequest run;  // its plan has the operations, out of place
  bool every_root = false;
  std::function<std::uint64_t(int process)> colour;  // the processes of one colour form a group
  std::optional<std::string> json_path;
};

// Throws InputError.
StandInRequest read_stand_in_request(Collective collective, const Arguments& flags);

}  // namespace busgauge::cli
