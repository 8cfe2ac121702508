#pragma once

// The test beds of tests/testbed, and the faults that tests stage on them.

#include <gtest/gtest.h>

#include <string>

namespace busgauge::test {

// Why the test bed cannot run here; empty if it can.
std::string why_no_vcluster();
std::string why_no_softroce();

// Values for VCLUSTER_SETUP. Both spare the launcher's own connections.
std::string inbound_firewall_on(int node);
std::string mtu_black_hole_at(int node);

}  // namespace busgauge::test

#define BUSGAUGE_NEED_VCLUSTER() \
  if (const std::string why = ::busgauge::test::why_no_vcluster(); !why.empty()) GTEST_SKIP() << why
#define BUSGAUGE_NEED_SOFTROCE() \
  if (const std::string why = ::busgauge::test::why_no_softroce(); !why.empty()) GTEST_SKIP() << why
