#pragma once

#include "core/topology.hpp"
#include "report/document.hpp"

namespace busgauge {

// GPUs, the paths between them, NICs and GIDs. A column that is unknown throughout becomes a line of text.
void add_node_tables(Document& document, const Node& node);

}  // namespace busgauge
