#include "cluster/groups.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <bit>

#include "core/error.hpp"
#include "measure/plan.hpp"
#include "report/wording/wording.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A line for each round: "pcie one switch: 0-1 2-3".
std::vector<std::string> rounds_in_words(const busgauge::Run& run, const std::vector<Scope>& scopes = {}) {
  std::vector<std::string> lines;
  for (const cluster::Round& round :
       cluster::plan_groups(cluster::Placement(run.topology, run.ranks), scopes)) {
    const Group& first = round.groups.front();
    lines.push_back(
        fmt::format("{}{}{}{}:", round.coverage == cluster::SizeCoverage::single_size ? "single " : "",
                    first.scope, first.tier == Tier{} ? "" : " ", format_tier(first.tier)));
    for (const Group& group : round.groups) lines.back() += " " + format_ranges(group.members);
  }
  return lines;
}

TEST(Scopes, EachServerGetsEachOfItsTiersOnce) {
  EXPECT_THAT(
      rounds_in_words(run_on(nvl_server, 1)),
      ElementsAre("nvlink: 0-3 4-7", "pcie across domains, across sockets: 0,4 1,5 2,6 3,7", "world: 0-7"));
  EXPECT_THAT(rounds_in_words(run_on(bridged_server, 1)),
              ElementsAre("nvlink: 0-1 2-3 4-5 6-7", "pcie across domains, one socket: 0,2 4,6 1,3 5,7",
                          "pcie across domains, across sockets: 0,2,4,6 1,3,5,7", "world: 0-7"));
  EXPECT_THAT(rounds_in_words(run_on(switched_server, 1)),
              ElementsAre("pcie one switch: 0-1 2-3 4-5 6-7", "pcie one socket: 0-3 4-7",
                          "pcie across sockets: 0,4 1,5 2,6 3,7", "world: 0-7"));
  EXPECT_THAT(rounds_in_words(run_on(workstation, 1)),
              ElementsAre("world: 0-3", "single pairs one socket: 0-1 2-3"));
  EXPECT_THAT(rounds_in_words(run_on(hgx_server, 1)),
              ElementsAre("world: 0-7", "single pairs NV6: 0-1 2-3 4-5 6-7"));
  EXPECT_THAT(rounds_in_words(run_on(one_gpu_server, 2)), ElementsAre("world: 0-1"));
  EXPECT_THAT(rounds_in_words(run_on(one_gpu_server, 1)), ElementsAre());
  EXPECT_THAT(rounds_in_words(run_on(hgx_server, 2)),
              ElementsAre("nvlink: 0-7 8-15", "rail: 0,8 1,9 2,10 3,11 4,12 5,13 6,14 7,15", "world: 0-15"));
}

TEST(Scopes, GpusThatShareANicSendOnePairThroughIt) {
  EXPECT_THAT(rounds_in_words(run_on(nvl_server, 3)),
              testing::Contains("single pairs between hosts: 0,8 4,12"));
}

TEST(Scopes, FollowTheGpusThatTheRanksHave) {
  busgauge::Run run = run_on(nvl_server, 1);
  run.ranks = {{"node0", 0, 5}, {"node0", 0, 0}, {"node0", 0, 4}, {"node0", 0, 1}};
  EXPECT_EQ(rounds_in_words(run).front(), "nvlink: 1,3 0,2");
  EXPECT_EQ(cluster::plan_groups(cluster::Placement(run.topology, run.ranks)).front().groups.back().name,
            "node0 gpu 4-5");
}

TEST(Scopes, ClaimNoTierThatIsNotKnown) {
  busgauge::Run sharing = run_on(nvl_server, 1);
  for (Rank& rank : sharing.ranks) rank.local = 0;
  EXPECT_THAT(rounds_in_words(sharing), ElementsAre("world: 0-7"));

  busgauge::Run hinted = run_on(switched_server, 1);
  hinted.topology.nodes[0].nvlinks_known = false;
  EXPECT_THAT(rounds_in_words(hinted), ElementsAre("world: 0-7", "single pairs one host: 0-1 2-3 4-5 6-7"));
}

TEST(Scopes, ChosenOnesAreMeasuredEvenIfTheyRepeatAndExplainedIfEmpty) {
  const busgauge::Run run = run_on(workstation, 1);
  EXPECT_THAT(rounds_in_words(run, {Scope::node, Scope::pcie}),
              ElementsAre("pcie one socket: 0-3", "node: 0-3"));
  EXPECT_THAT(
      rounds_in_words(run, {Scope::pairs}),
      ElementsAre("pairs one socket: 0-1 2-3", "pairs one socket: 0,2 1,3", "pairs one socket: 0,3 1-2"));
  EXPECT_THAT(
      [&] {
        measure::rounds_of({.scopes = {Scope::nvlink}}, cluster::Placement(run.topology, run.ranks),
                           report::wording_of);
      },
      ThrowsMessage<InputError>(HasSubstr("NVLink joins")));
  const std::vector scopes{Scope::rail, Scope::world};
  EXPECT_THAT(
      report::worded(measure::empty_scope_notes(
          cluster::plan_groups(cluster::Placement(run.topology, run.ranks), scopes), scopes)),
      ElementsAre(testing::Field(&report::WordedFinding::message, HasSubstr("rail was not measured"))));
}

TEST(Scopes, DefaultGroupsAreDisjointInARoundAndNeverRepeat) {
  for (const ServerShape& shape :
       {hgx_server, nvl_server, bridged_server, switched_server, ServerShape{.gpus = 3}, one_gpu_server}) {
    for (const int hosts : {1, 2, 3, 5, 8, 33}) {
      const busgauge::Run run = run_on(shape, hosts);
      std::set<std::vector<int>> members;
      std::set<std::string> names;
      for (const cluster::Round& round : cluster::plan_groups(cluster::Placement(run.topology, run.ranks))) {
        std::set<int> busy;
        for (const Group& group : round.groups) {
          ASSERT_TRUE(members.insert(group.members).second && names.insert(group.name).second) << group.name;
          ASSERT_EQ(group.concurrent, round.groups.size() > 1);
          ASSERT_GE(group.size(), 2);
          for (const int rank : group.members) ASSERT_TRUE(busy.insert(rank).second) << group.name;
        }
      }
    }
  }
}

TEST(Scopes, HostPairsTakeLogarithmicRoundsAndReachEveryHostTwice) {
  for (const int hosts : {3, 4, 5, 6, 7, 31, 100, 1024}) {
    const busgauge::Run run = run_on(one_gpu_server, hosts);
    EXPECT_LE(rounds_in_words(run, {Scope::pairs}).size(), std::bit_width(static_cast<unsigned>(hosts)) + 2U);
    const std::vector<cluster::Round> rounds =
        cluster::plan_groups(cluster::Placement(run.topology, run.ranks));
    EXPECT_EQ(rounds.size(), 4U);
    std::vector<int> pairs(hosts);
    for (const cluster::Round& round : std::span(rounds).subspan(1)) {
      for (const Group& pair : round.groups) ++pairs[pair.members[0]], ++pairs[pair.members[1]];
    }
    EXPECT_GE(std::ranges::min(pairs), 2) << hosts;
  }
}

ClusterTopology given_nodes(const std::vector<std::string>& hosts, const ServerShape& shape) {
  ClusterTopology given{.given_in = "given.txt"};
  for (const std::string& host : hosts) given.nodes.push_back(node_of_shape(shape, host));
  return given;
}

TEST(GivenTopology, OfOneNodeDescribesEveryHostAndSeatsRanksThatShareAGpu) {
  busgauge::Run run{.shared_gpu = true, .ranks = {{"a", 0, 0}, {"a", 0, 0}, {"b", 1, 0}, {"b", 1, 0}}};
  cluster::apply_topology(run, given_nodes({""}, bridged_server));
  EXPECT_EQ(run.topology.given_in, "given.txt");
  EXPECT_EQ(run.topology.nodes.at(1).host, "b");
  EXPECT_THAT(rounds_in_words(run), ElementsAre("nvlink: 0-1 2-3", "rail: 0,2 1,3", "world: 0-3"));
}

TEST(GivenTopology, KeepsWhatTheDevicesAreAndWhichOnesTheRanksUse) {
  busgauge::Run run = run_on(switched_server, 1);
  run.topology.nodes[0].gpus[6].name = "found";
  run.ranks = {{"node0", 0, 6}, {"node0", 0, 7}};
  cluster::apply_topology(run, given_nodes({""}, bridged_server));
  EXPECT_EQ(run.ranks[0].local, 6);
  EXPECT_EQ(run.topology.nodes[0].gpus[6].name, "found");
  EXPECT_EQ(path_between(run.topology.nodes[0], 6, 7).kind, PathKind::nvlink);
}

TEST(GivenTopology, OfSeveralNodesGoesByHostName) {
  ClusterTopology given = given_nodes({"node1", "other", "node0"}, workstation);
  given.nodes[0].cpu_vendor = CpuVendor::arm;
  busgauge::Run run = run_on(workstation, 2);
  cluster::apply_topology(run, given);
  EXPECT_EQ(run.topology.nodes.at(1).cpu_vendor, CpuVendor::arm);
}

TEST(GivenTopology, IsRefusedWhereTheRanksDoNotFit) {
  const auto refusal = [](busgauge::Run run, const ClusterTopology& given, const char* cause) {
    EXPECT_THAT([&] { cluster::apply_topology(run, given); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  };
  refusal(run_on(nvl_server, 1), given_nodes({""}, workstation),
          "node0 has 8 ranks, and the file describes 4 GPUs");
  refusal(run_on(workstation, 3), given_nodes({"a", "b"}, workstation), "describes 2 nodes");
  refusal({.ranks = {{"a", 0, 0}, {"a", 0, 6}}}, given_nodes({""}, workstation), "uses GPU 6");
  refusal(run_on(workstation, 1), given_nodes({""}, {.gpus = 0}), "which of its devices are GPUs");
}

}  // namespace
}  // namespace busgauge::test
