#pragma once

#include <string>
#include <utility>

#include "core/findings.hpp"

namespace busgauge::formats {

// For a file that is passed over while the others are used.
inline Finding unreadable_file(const std::string& path, std::string cause) {
  return {Code::unreadable_file,
          Severity::warning,
          Subject::of_file(path),
          {{"cause", ForeignText{std::move(cause)}}}};
}

}  // namespace busgauge::formats
