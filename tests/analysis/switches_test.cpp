// The search for slow switches and uplinks, on simulated fabrics.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "cluster/switch_tree.hpp"
#include "formats/result_file.hpp"
#include "formats/system_file.hpp"
#include "report/hide_hosts.hpp"
#include "report/wording/wording.hpp"
#include "support/process.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge::test {
namespace {

using Said = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;

// Leaves of these sizes, `leaves_per_spine` under each spine. Their uplinks carry `hosts / oversubscription`.
struct FabricCase {
  std::vector<int> leaves;
  int leaves_per_spine = 1000;
  double oversubscription = 1;
  ServerShape shape = one_gpu_server;
  bool declared = true;
  bool shuffled = false;                  // the order of the hosts says nothing about their places
  std::map<std::string, double> uplinks;  // in place of the usual
  std::map<int, std::string> cabled_to;   // hosts that are not where they declare
  ClusterFaults faults;
};

busgauge::Run run_of_case(FabricCase given, unsigned seed) {
  SimulatedFabric& fabric = given.faults.fabric;
  std::map<std::string, std::vector<std::string>> path_of_leaf;
  for (int leaf = 0; leaf < std::ssize(given.leaves); ++leaf) {
    const std::string name = fmt::format("leaf{}", leaf);
    path_of_leaf[name] = {"core", fmt::format("spine{}", leaf / given.leaves_per_spine), name};
    fabric.paths.insert(fabric.paths.end(), given.leaves[leaf], path_of_leaf[name]);
    fabric.uplinks[name] = std::ranges::max(given.leaves) / given.oversubscription;
  }
  for (const auto& [name, links] : given.uplinks) fabric.uplinks[name] = links;
  if (given.shuffled) std::ranges::shuffle(fabric.paths, std::mt19937(seed));
  busgauge::Run run = run_on(given.shape, static_cast<int>(fabric.paths.size()));
  for (std::size_t host = 0; given.declared && host < fabric.paths.size(); ++host)
    run.topology.nodes[host].switches = fabric.paths[host];
  for (const auto& [host, leaf] : given.cabled_to) fabric.paths[host] = path_of_leaf.at(leaf);
  ClusterSimulator(given.faults, seed).measure_all(run);
  run.findings = analysis::find_stragglers(run);
  return run;
}

// "fault slow_uplink leaf1", sorted. Groups of hosts come with their number.
Said said_of(const busgauge::Run& run) {
  Said said;
  for (const report::WordedFinding& finding : report::worded(run.findings)) {
    EXPECT_THAT(finding.message + finding.fix, testing::Not(HasSubstr("(unknown)")));
    said.push_back(fmt::format("{} {} {}", finding.severity, finding.code, finding.subject));
    if (finding.code == Code::host_groups) said.back() += fmt::format(" {}", words(finding.message).at(3));
  }
  std::ranges::sort(said);
  return said;
}

// BUSGAUGE_SEEDS gives more runs of each case, and prints the counts.
void expect_said(const FabricCase& given, const Said& expected, int seeds = 5) {
  const char* const asked = std::getenv("BUSGAUGE_SEEDS");
  if (asked != nullptr) seeds = std::stoi(asked);
  int right = 0;
  Said wrong;
  for (int seed = 0; seed < seeds; ++seed) {
    const Said said = said_of(run_of_case(given, seed + (asked != nullptr ? 1000 : 0)));
    right += said == expected ? 1 : 0;
    if (said != expected) wrong = said;
  }
  if (asked != nullptr)
    fmt::print("{} of {}: {}{}\n", right, seeds, testing::PrintToString(expected),
               right < seeds ? ", not " + testing::PrintToString(wrong) : "");
  EXPECT_GE(right, seeds - seeds / 5)
      << "expected " << testing::PrintToString(expected) << ", got " << testing::PrintToString(wrong);
}

std::string first_message(const FabricCase& given) {
  return report::wording_of(run_of_case(given, 1).findings.at(0)).message;
}

std::vector<int> leaves_of(std::size_t count, int hosts) {
  std::vector<int> leaves(count, hosts);
  return leaves;
}

TEST(Switches, SoundFabricsRaiseNothing) {
  for (const std::vector<int>& leaves :
       {std::vector{2, 2}, {3, 1}, {1, 1, 1, 1}, {8, 8, 8}, {16, 5, 2, 1, 9, 16}}) {
    expect_said({.leaves = leaves}, {});
    expect_said({.leaves = leaves, .leaves_per_spine = 2, .shuffled = true}, {});
    expect_said({.leaves = leaves, .declared = false, .shuffled = true}, {});
  }
  expect_said({.leaves = {4, 4, 3}, .shape = hgx_server}, {});
}

TEST(Switches, ASlowUplinkIsNamedAndNoHost) {
  const Said leaf1{"fault slow_uplink leaf1"};
  expect_said({.leaves = {2, 2, 2}, .uplinks = {{"leaf1", 0.25}}}, leaf1);
  expect_said({.leaves = {8, 8, 8, 8}, .shuffled = true, .uplinks = {{"leaf1", 6}}}, leaf1);
  expect_said({.leaves = {16, 12, 2, 1, 9, 16}, .uplinks = {{"leaf1", 4}}}, leaf1);
  expect_said({.leaves = leaves_of(6, 4), .uplinks = {{"leaf1", 2}, {"leaf2", 1}}},
              {"fault slow_uplink leaf1", "fault slow_uplink leaf2"});
  expect_said({.leaves = leaves_of(5, 8), .oversubscription = 2, .uplinks = {{"leaf1", 2}}},
              {"fault slow_uplink leaf1", "warning uplinks_oversubscribed spine0"});
}

TEST(Switches, TwoSwitchesCannotTellWhoseUplinkIsSlow) {
  const Said both{"fault slow_uplink leaf0", "fault slow_uplink leaf1"};
  const FabricCase two{.leaves = {2, 2}, .shuffled = true, .uplinks = {{"leaf1", 0.25}}};
  expect_said(two, both);
  EXPECT_THAT(first_message(two), HasSubstr("cannot tell which of the two"));
  expect_said({.leaves = {3, 1}, .uplinks = {{"leaf1", 0.25}}}, both);
  expect_said({.leaves = {8, 8}, .uplinks = {{"leaf1", 1}}}, both);
}

TEST(Switches, UplinksThatAreAllAlikeAreOversubscribedOrTheirSpinesFault) {
  const FabricCase designed{.leaves = leaves_of(4, 12), .oversubscription = 3};
  expect_said(designed, {"warning uplinks_oversubscribed spine0"});
  EXPECT_THAT(first_message(designed), HasSubstr("about 3.0 to 1"));
  expect_said({.leaves = leaves_of(4, 2), .oversubscription = 4}, {"fault slow_uplinks spine0"});
}

TEST(Switches, OversubscriptionIsHeldAgainstAQuoteThatDescribesItsLeaves) {
  const busgauge::Run run = run_of_case({.leaves = leaves_of(3, 6), .oversubscription = 3}, 1);
  const auto faults_against = [&](const std::string& leaves) {
    const std::string quote =
        "{gpu: h200-sxm, gpus_per_node: 1, nodes: 18, network: {gbps: 400" + leaves + "}}";
    std::vector<Code> codes;
    for (const Finding& finding :
         analysis::quoted_uplink_findings(run, formats::parse_system_file(quote, "a").topology))
      codes.push_back(finding.code);
    return codes;
  };
  EXPECT_THAT(faults_against(", nodes_per_leaf: 6"), ElementsAre(Code::uplinks_below_quote));
  EXPECT_THAT(faults_against(", oversubscription: 2"), ElementsAre(Code::uplinks_below_quote));
  EXPECT_THAT(faults_against(", oversubscription: 3"), ElementsAre());
  EXPECT_THAT(faults_against(""), ElementsAre());
}

TEST(Switches, AQuoteMayAllowMoreOversubscriptionThanIsUsual) {
  const busgauge::Run run = run_of_case({.leaves = leaves_of(3, 12), .oversubscription = 6}, 1);
  for (const int quoted : {4, 6}) {
    const std::string quote = fmt::format(
        "{{gpu: h200-sxm, gpus_per_node: 1, nodes: 36, network: {{gbps: 400, oversubscription: {}}}}}",
        quoted);
    std::vector<Finding> findings = run.findings;
    analysis::allow_quoted_oversubscription(findings, formats::parse_system_file(quote, "a").topology);
    EXPECT_EQ(has_fault(findings), quoted < 6);
  }
}

TEST(Switches, ASlowRailOfOneUplinkIsFound) {
  const FabricCase given{.leaves = {4, 4, 4},
                         .shape = hgx_server,
                         .uplinks = {{"leaf2", 2}},
                         .faults = {.fabric = {.only_rail = 5}}};
  expect_said(given, {"fault slow_uplink leaf2"});
  EXPECT_THAT(first_message(given), HasSubstr("on rail 5,"));
}

TEST(Switches, ASwitchIsNamedWhereAllOfItsHostsAreSlow) {
  for (const std::vector<int>& leaves : {std::vector{2, 2}, {6, 6, 6}})
    expect_said({.leaves = leaves, .faults = {.fabric = {.port_speeds = {{"leaf1", 0.6}}}}},
                {"fault slow_switch leaf1"});
}

TEST(Switches, ASlowHostIsNotTakenForItsSwitch) {
  const std::string host = "fault slow_network_link node2";
  for (const std::vector<int>& leaves : {std::vector{2, 2}, {4, 4}, {1, 1, 1, 1}, {2, 1, 2}, {8, 8, 8}})
    expect_said({.leaves = leaves, .faults = {.nics = {2}}}, {host});
  expect_said({.leaves = {2, 2}, .oversubscription = 2, .faults = {.nics = {2}}},
              {host, "warning uplinks_oversubscribed spine0"});
  expect_said({.leaves = {4, 4, 4}, .uplinks = {{"leaf0", 0.5}}, .faults = {.nics = {2}}},
              {host, "fault slow_uplink leaf0"});
}

TEST(Switches, EachLevelIsJudgedApartAmongHundredsOfHosts) {
  const FabricCase sound{.leaves = leaves_of(24, 16), .leaves_per_spine = 6, .shuffled = true};
  expect_said(sound, {}, 1);
  FabricCase faulty = sound;
  faulty.uplinks = {{"leaf7", 12}, {"spine3", 48}};
  faulty.faults.nics = {200};
  expect_said(faulty,
              {"fault slow_network_link node200", "fault slow_uplink leaf7", "fault slow_uplink spine3"}, 1);
  faulty = sound;
  faulty.oversubscription = 2;
  faulty.uplinks = {{"spine1", 24}};
  expect_said(faulty, {"fault slow_uplink spine1", "warning uplinks_oversubscribed fabric"}, 1);
}

TEST(Switches, AHostThatIsCabledElsewhereIsNotCalledSlow) {
  const std::string misplaced = "warning host_cabled_elsewhere node1";
  const FabricCase behind{
      .leaves = leaves_of(8, 4), .uplinks = {{"leaf6", 0.5}}, .cabled_to = {{1, "leaf6"}}};
  expect_said(behind, {"fault slow_uplink leaf6", misplaced});
  EXPECT_THAT(first_message(behind),
              HasSubstr("declared under leaf0, but behaves as if it were cabled to leaf6"));
  expect_said({.leaves = leaves_of(4, 4), .uplinks = {{"leaf0", 0.5}}, .cabled_to = {{1, "leaf2"}}},
              {"fault slow_uplink leaf0", misplaced});
  expect_said({.leaves = leaves_of(3, 8), .oversubscription = 2, .cabled_to = {{1, "leaf2"}, {20, "leaf0"}}},
              {misplaced, "warning host_cabled_elsewhere node20", "warning uplinks_oversubscribed spine0"});
}

TEST(Switches, AMapThatIsAllWrongStillFails) {
  const Said said = said_of(run_of_case(
      {.leaves = {2, 2}, .uplinks = {{"leaf1", 0.25}}, .cabled_to = {{1, "leaf1"}, {2, "leaf0"}}}, 1));
  EXPECT_EQ(said.at(0), "fault host_groups fabric 2");
  EXPECT_THAT(Said(said.begin() + 1, said.end()),
              testing::Each(testing::StartsWith("warning host_cabled_elsewhere")));
}

TEST(Switches, PairsInsideAnNvlinkDomainSetNoStandardForUplinks) {
  busgauge::Run run = run_on(one_gpu_server, 12);
  for (int host = 0; host < 12; ++host) {
    run.topology.nodes[host].nvlink_clique = fmt::format("clique{}", host / 4);
    run.topology.nodes[host].switches = {fmt::format("block{}", host / 4)};
  }
  const auto over_nvlink = [](const Group& group) {
    return group.members.front() / 4 == group.members.back() / 4 ? 15 : 1;
  };
  ClusterSimulator({.nics = {6}, .other = over_nvlink}, 1).measure_all(run);
  run.findings = analysis::find_stragglers(run);
  EXPECT_THAT(said_of(run), ElementsAre("fault slow_network_link node6"));
}

TEST(HostGroups, AreFoundWithoutAMap) {
  const Said groups{"fault host_groups fabric 2"};
  const FabricCase small{.leaves = {3, 2}, .declared = false, .uplinks = {{"leaf1", 0.25}}};
  expect_said(small, groups);
  EXPECT_THAT(first_message(small), HasSubstr("2 groups of hosts: (node0, node1, node2); (node3, node4)."));
  expect_said({.leaves = {2, 2}, .declared = false, .shuffled = true, .uplinks = {{"leaf1", 0.25}}}, groups);
  expect_said({.leaves = {14, 2}, .declared = false, .shuffled = true, .uplinks = {{"leaf1", 0.5}}}, groups);
  expect_said({.leaves = {6, 6},
               .declared = false,
               .uplinks = {{"leaf1", 0.25}},
               .faults = {.nics = {2}, .slowdown = 0.5}},
              {"fault host_groups fabric 2", "fault slow_network_link node2"});
}

TEST(HostGroups, AreFoundAmongShuffledHostsAndUnderLoad) {
  const FabricCase cut_off{
      .leaves = leaves_of(8, 16), .oversubscription = 32, .declared = false, .shuffled = true};
  expect_said(cut_off, {"fault host_groups fabric 8"}, 1);
  const FabricCase designed{.leaves = leaves_of(6, 8), .oversubscription = 3, .declared = false};
  expect_said(designed, {"warning host_groups fabric 6"}, 1);
  expect_said({.leaves = leaves_of(4, 16), .oversubscription = 2, .declared = false},
              {"warning host_groups fabric 4"}, 1);
  expect_said({.leaves = {2, 2}, .oversubscription = 2, .declared = false}, {"warning host_groups fabric 2"});
}

TEST(SlowDirection, IsToldForASlowHostOrNic) {
  EXPECT_THAT(first_message({.leaves = {4}, .faults = {.senders = {2}}}), HasSubstr("Sending is slow"));
  EXPECT_THAT(first_message({.leaves = {4}, .faults = {.senders = {0}}}), HasSubstr("Sending is slow"));
  EXPECT_THAT(first_message({.leaves = {3, 3}, .faults = {.receivers = {5}}}),
              HasSubstr("Receiving is slow"));
  EXPECT_THAT(first_message({.leaves = {4}, .shape = hgx_server, .faults = {.receivers = {11}}}),
              testing::AllOf(HasSubstr("node1 mlx5_3"), HasSubstr("Receiving is slow")));
  EXPECT_THAT(first_message({.leaves = {4}, .faults = {.nics = {1}}}), HasSubstr("Both directions are slow"));
  const auto in_duplex = [](const Group& group) {
    return group.members[0] == 0 && !group.tier.one_way ? 0.6 : 1;
  };
  EXPECT_THAT(first_message({.leaves = {4}, .faults = {.other = in_duplex}}),
              HasSubstr("only with both at once"));
}

TEST(Switches, AResultFileKeepsTheirTestsAndHidesTheirNames) {
  const busgauge::Run run = run_of_case({.leaves = {4, 4, 4},
                                         .uplinks = {{"leaf1", 0.5}},
                                         .cabled_to = {{1, "leaf1"}},
                                         .faults = {.senders = {10}}},
                                        1);
  const Scratch scratch;
  formats::ResultWriter(scratch.path() / "result.jsonl", run, report::wording_of).finish(Seconds(1));
  std::vector<busgauge::Run> stored{formats::parse_result_file(scratch.read("result.jsonl"), "result.jsonl")};
  EXPECT_EQ(stored[0].groups, run.groups);
  EXPECT_EQ(said_of(stored[0]), said_of(run));
  report::HostAliases(true).hide(stored);
  formats::ResultWriter(scratch.path() / "hidden.jsonl", stored[0], report::wording_of).finish(Seconds(1));
  EXPECT_THAT(scratch.read("hidden.jsonl"), testing::Not(testing::ContainsRegex("leaf[0-9]|spine0")));
}

using SwitchPaths = std::vector<std::string>;

SwitchPaths located(const std::vector<std::string>& hosts,
                    const std::vector<cluster::DeclaredLocation>& locations) {
  std::vector<Node> nodes;
  for (const std::string& host : hosts) nodes.push_back({.host = host});
  cluster::locate_nodes(nodes, locations);
  SwitchPaths paths;
  for (const Node& node : nodes) paths.push_back(fmt::format("{}", fmt::join(node.switches, "/")));
  return paths;
}

TEST(Location, IsReadAsSlurmWritesIt) {
  const std::string tree = "switch.switch.node";
  EXPECT_THAT(
      located({"a", "b"}, {{"s[4-5].s0.gpu-1", tree, true}, {"s[4-5].s1.gpu-2.example.com", tree, true}}),
      ElementsAre("s[4-5]/s0", "s[4-5]/s1"));
  EXPECT_THAT(
      located({"a", "b", "c"}, {{"top.s0.a", tree, true}, {".s0.b", tree, true}, {"top..c", tree, true}}),
      ElementsAre("top/s0", "top/s0", "top"));
  EXPECT_THAT(
      located({"a", "b", "c"},
              {{"b1.a", "block.node", true}, {"b", "node", true}, {"t:0:1:2.c", "torus:x:y:z.node", true}}),
      ElementsAre("b1", "", ""));
  // mpirun has passed the first host's environment on.
  EXPECT_THAT(located({"a", "b"}, {{"top.s0.a", tree, true}, {"top.s0.a", tree, true}}),
              ElementsAre("top/s0", ""));
}

TEST(Location, MayLeaveOutTheHostOrGiveItsDomain) {
  EXPECT_THAT(located({"a", "b", "c"}, {{"pod.r0"}, {"pod.r0"}, {"pod.r1"}}),
              ElementsAre("pod/r0", "pod/r0", "pod/r1"));
  EXPECT_THAT(located({"a.example.com", "B", "c"}, {{"r0.a.example.com"}, {"r1.b.example.com"}, {""}}),
              ElementsAre("r0", "r1", ""));
}

TEST(Location, ThatSomeHostsLackIsNotUsed) {
  busgauge::Run run = run_on(one_gpu_server, 4);
  for (int host = 0; host < 3; ++host) run.topology.nodes[host].switches = {fmt::format("leaf{}", host / 2)};
  ClusterSimulator({}, 1).measure_all(run);
  run.findings = analysis::find_stragglers(run);
  EXPECT_THAT(said_of(run), ElementsAre("note location_missing fabric"));
}

TEST(SwitchTree, TellsSwitchesOfOneNameApartAndSkipsThoseWithOneChild) {
  busgauge::Run run = run_on(one_gpu_server, 4);
  run.topology.nodes[0].switches = {"dc", "pod0", "rack0"};
  run.topology.nodes[1].switches = {"dc", "pod1", "rack0"};
  run.topology.nodes[2].switches = {"dc", "pod1", "rack1"};
  run.topology.nodes[3].switches = {"dc", "pod0", "rack0"};
  const cluster::SwitchTree tree(cluster::Placement(run.topology, run.ranks));
  Said switches;
  for (const cluster::NetworkSwitch& each : tree.switches())
    switches.push_back(fmt::format("{} {}", each.name, each.level));
  EXPECT_THAT(switches, ElementsAre("dc.pod0.rack0 0", "dc.pod1.rack0 0", "rack1 0", "pod1 1", "dc 2"));
  EXPECT_EQ(tree.branches_of(2, 3), cluster::SwitchPair(3, 0));
}

}  // namespace
}  // namespace busgauge::test
