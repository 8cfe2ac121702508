#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/document.hpp"

namespace busgauge {

// A table's titles, then its rows, each cell escaped and padded to the width of its column.
std::vector<std::vector<std::string>> padded_cells(const Table& table,
                                                   std::string (*escape)(std::string_view));

}  // namespace busgauge
