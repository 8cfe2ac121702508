#pragma once

// The table of a job's settings. A trainer's config file sets them under the same names as the flags.

#include <span>
#include <string>
#include <string_view>

#include "model/training/job_request.hpp"

namespace busgauge {

struct FlagValue {
  std::string_view text;  // "on" for a flag without a value
  std::string where;      // starts an error message
};

struct JobFlag {
  std::string_view name;       // without its dashes
  std::string_view value;      // as in Option; "LIST" may be given several times
  std::string_view otherwise;  // empty: unset
  std::string_view help;
  void (*apply)(JobRequest&, const FlagValue&);
  bool (*applies)(const JobRequest&) = nullptr;  // null: to every job
};

// In the order in which to apply them: each may depend on those before it.
std::span<const JobFlag> job_flags();

}  // namespace busgauge
