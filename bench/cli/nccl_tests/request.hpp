#pragma once

// nccl-tests' flags and variables as a request to `run`.

#include "cli/run_session.hpp"
#include "report/nccl_tests_table.hpp"

namespace busgauge {

NcclTestsJob read_nccl_tests_job(const std::string& program, Collective collective, const Arguments& flags);

RunRequest request_for(const NcclTestsJob& job, const Arguments& flags);

}  // namespace busgauge
