#pragma once

#include "analysis/ranking/money.hpp"
#include "cli/command.hpp"

namespace busgauge::cli {

// `predict --profile`
ExitStatus predict_from_profile(const Arguments& arguments, const analysis::Terms& terms);

}  // namespace busgauge::cli
