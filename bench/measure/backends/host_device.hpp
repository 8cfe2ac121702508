#pragma once

#include <memory>

#include "measure/backends/host_transport.hpp"

namespace busgauge {

// Times and checks collectives on host memory. Compute tasks are waited out, not computed.
std::unique_ptr<Device> make_host_device(std::unique_ptr<HostTransport> transport);

}  // namespace busgauge
