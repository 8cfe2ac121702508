#pragma once

#include <string>

#include "core/descriptor.hpp"
#include "core/nccl_log.hpp"

namespace busgauge {

// Has NCCL log its set-up into memory, and passes on as much as the user's NCCL_DEBUG asked for. Make it
// before NCCL is first called. With the user's own NCCL_DEBUG_FILE it does nothing, and transports stay
// unknown.
class NcclLogTap {
 public:
  NcclLogTap();

  // The transports that were connected since the last call.
  std::string drain();

 private:
  Descriptor log_;
  std::string wanted_level_;
  std::string partial_line_;
  TransportReader reader_;
};

}  // namespace busgauge
