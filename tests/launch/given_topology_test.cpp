#include <gmock/gmock.h>

#include "support/planned_groups.hpp"

namespace busgauge::test {
namespace {

TEST(GivenTopology, FormsTheDomainsAndIsKeptInTheResult) {
  const Scratch scratch;
  const Outcome outcome = run_on_two_domains(scratch, "--backend mpi");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(measured_groups(outcome.json()), groups_of_two_domains());
  const Json recorded = scratch.shell("busgauge topo result.jsonl --format json").json();
  EXPECT_EQ(recorded["nodes"].at(0)["nvlink_domains"], Json::parse("[[0,1,2,3],[4,5,6,7]]"));
  EXPECT_THAT(recorded["source"].get<std::string>(), testing::HasSubstr("two-bridged-domains.txt"));
}

}  // namespace
}  // namespace busgauge::test
