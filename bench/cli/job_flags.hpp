#pragma once

// The flags that describe a training job, and how each is parsed.

#include <span>
#include <string>
#include <string_view>

#include "model/training/job.hpp"

namespace busgauge::cli {

struct FlagValue {
  std::string_view text;   // "on" for a flag without a value
  std::string where;       // starts an error message
  bool from_flag = false;  // not from a file or a default
};

struct JobFlag {
  std::string_view name;       // without its dashes
  std::string_view value;      // as in Option; "LIST" may be given several times
  std::string_view otherwise;  // empty: unset
  std::string_view help;
  void (*apply)(model::JobRequest&, const FlagValue&);
  bool (*applies)(const model::JobRequest&) = nullptr;  // null: to every job
};

struct JobFlagGroup {
  std::string_view heading;
  std::span<const JobFlag> flags;
};

// In the order in which to apply them: each flag may depend on those before it.
std::span<const JobFlagGroup> job_flag_groups();

}  // namespace busgauge::cli
