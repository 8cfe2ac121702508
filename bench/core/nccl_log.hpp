#pragma once

#include <set>
#include <string>
#include <string_view>

namespace busgauge {

// Reads which transports NCCL connected from its INFO log, which is the only place where it says.
class TransportReader {
 public:
  // The words of Route::transport for the connections that these lines announce.
  std::set<std::string> read(std::string_view log);

 private:
  std::string rdma_kind_ = "rdma";  // until the log has listed the devices
};

// Route::transport for both of two routes.
std::string merge_transports(std::string_view one, std::string_view other);

}  // namespace busgauge
