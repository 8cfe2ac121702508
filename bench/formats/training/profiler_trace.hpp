#pragma once

// The Chrome trace that PyTorch's profiler exports. The fields are those of Kineto's output_json.cpp.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/findings.hpp"
#include "model/profile/trace.hpp"

namespace busgauge::formats {

struct ReadTraces {
  std::vector<model::Trace> traces;
  std::vector<Finding> unreadable;  // a warning for each other file
};

// Files, or folders of them. Throws InputError if none can be used, with how to record a trace where one
// lacks NCCL's annotations or a whole step.
ReadTraces read_profiler_traces(std::span<const std::string> paths);

model::Trace parse_profiler_trace(std::string_view text, const std::string& label);

}  // namespace busgauge::formats
