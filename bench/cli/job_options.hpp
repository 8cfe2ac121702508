#pragma once

// The JOB flags of predict, replay and compare.

#include <vector>

#include "cli/command.hpp"
#include "model/training/job.hpp"

namespace busgauge::cli {

std::vector<Option> job_options();

// True if the arguments name a job, by --model or --config.
bool has_job(const Arguments& arguments);

// Reads the flags and the files that they name. Flags win over files.
// `loaded` are the models of an earlier reading, which need not be fetched again.
model::JobRequest read_job_request(const Arguments& arguments,
                                   const std::vector<model::ModelShape>& loaded = {});

}  // namespace busgauge::cli
