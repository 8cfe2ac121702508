#pragma once

#include <string>

#include "core/error.hpp"

namespace busgauge::test {

// The message of the InputError that `action` throws.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

}  // namespace busgauge::test
