#pragma once

#include <string>

#include "core/descriptor.hpp"
#include "core/nccl_log.hpp"

namespace busgauge {

// Has NCCL log its set-up into memory, and passes warnings on if NCCL_DEBUG asked for them. Make it before
// NCCL is first called. A user's own INFO log or NCCL_DEBUG_FILE is left alone, so that it shows a hang as it
// happens; transports then stay unknown.
class NcclLogTap {
 public:
  NcclLogTap();

  // The transports that were connected since the last call.
  std::string drain();

 private:
  Descriptor log_;
  bool wants_warnings_ = false;
  std::string partial_line_;
  TransportReader reader_;
};

}  // namespace busgauge
