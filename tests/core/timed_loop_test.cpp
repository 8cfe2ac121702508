#include "core/timed_loop.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace busgauge {
namespace {

TEST(TimedLoop, WaitsAndLinesUpAsEachModeAsks) {
  const std::vector<std::pair<TimedLoop, std::string>> cases{
      {{3}, "bw012w"},
      {{3, 1, Blocking::all_ranks}, "bw0wbw1wbw2w"},
      {{3, 1, Blocking::own_rank}, "bw0w1w2w"},
      {{3, 2, Blocking::all_ranks}, "bw012w"},
      {{3, 2, Blocking::untimed_barrier}, "bw0wbw1wbw2w"},
      {{3, 1, Blocking::none, 2}, "bw01w"}};
  for (const auto& [loop, expected] : cases) {
    std::string calls;
    run_loop(loop, {.launch = [&](int iteration) { calls += std::to_string(iteration); },
                    .wait = [&] { calls += 'w'; },
                    .barrier = [&] { calls += 'b'; }});
    EXPECT_EQ(calls, expected);
  }
}

TEST(TimedLoop, OneStalledLaunchShowsInTheMeanAndBarriersDoNot) {
  const auto sleep_ms = [](int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  };
  const BatchResult result =
      run_loop({2, 5, Blocking::untimed_barrier}, {.launch = [&](int i) { sleep_ms(i == 1 ? 10 : 0); },
                                                   .wait = [] {},
                                                   .barrier = [&] { sleep_ms(300); }});
  EXPECT_GE(result.time.count(), 0.010 / 10);
  EXPECT_LT(result.time.count(), 0.300 / 10);
}

}  // namespace
}  // namespace busgauge
