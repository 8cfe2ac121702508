#pragma once

#include <functional>

#include "core/device.hpp"

namespace busgauge {

// Times and checks plain copies from or to the current device. CopyResult::under_load is left to the caller,
// which gets `while_busy` called once as copies are in flight.
CopyResult copy_over_link(const CopyRequest& request, const std::function<void()>& while_busy);

}  // namespace busgauge
