#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "core/names.hpp"

namespace busgauge {

enum class Severity { fault, warning, note };
constexpr auto names_of(Severity) { return name_list("fault", "warning", "note"); }

struct Finding {
  Severity severity = Severity::note;
  std::string subject;  // the host, device or setting at fault, and nothing else
  std::string message;  // what was seen, with the evidence
  std::string fix;      // a line to paste where there is one; may be empty

  bool operator==(const Finding&) const = default;
};

inline bool has_fault(std::span<const Finding> findings) {
  return std::ranges::any_of(findings,
                             [](const Finding& finding) { return finding.severity == Severity::fault; });
}

}  // namespace busgauge
