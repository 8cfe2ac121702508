#pragma once

#include <string>
#include <vector>

#include "core/json.hpp"

namespace busgauge {

// One address of a network interface.
struct InterfaceAddress {
  std::string interface;
  std::string address;  // numeric, IPv4 or IPv6
  std::string subnet;   // "10.0.0.0/24"
  bool running = true;  // up, with a carrier
  bool loopback = false;
};
BUSGAUGE_JSON(InterfaceAddress, interface, address, subnet, running, loopback)

// This host's addresses in the kernel's order, IPv4 first, without IPv6's link-local ones.
std::vector<InterfaceAddress> interface_addresses();

}  // namespace busgauge
