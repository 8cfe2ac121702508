#pragma once

// The words of `nvidia-smi topo -m` after it has been through terminals, chats and editors.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology.hpp"

namespace busgauge {

// Without colour codes and table rules. Cells that a terminal fused ("NIC8NIC9", "NODEPXB") come apart.
std::vector<std::string> smi_words(std::string_view line);

// 3 from "GPU3" with the prefix "gpu".
std::optional<int> smi_device_number(std::string_view word, std::string_view prefix);

std::optional<Path> smi_cell(std::string_view word);

}  // namespace busgauge
