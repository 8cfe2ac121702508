#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace busgauge {

enum class ExitStatus { fine = 0, fault = 1, bad_input = 2, unfinished = 3 };

// The user can correct this: a bad flag, file or launch. Ends the program with ExitStatus::bad_input.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The machine or a library failed. Ends the program with ExitStatus::unfinished.
class RunError : public std::runtime_error {
 public:
  template <class... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace busgauge
