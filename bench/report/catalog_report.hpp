#pragma once

#include <string_view>

#include "report/report.hpp"

namespace busgauge {

// Every server, GPU and model; `only` may be one of the folders "servers", "gpus" and "models".
Report catalog_report(std::string_view only);

// One entry's file, to copy and change. Throws InputError with the nearest name.
Report catalog_entry_report(std::string_view name);

}  // namespace busgauge
