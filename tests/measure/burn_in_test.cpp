#include "analysis/burn_in/burn_in.hpp"

#include <gmock/gmock.h>
#include <malloc.h>

#include "analysis/health/tcp_loss.hpp"
#include "measure/tcp_counters.hpp"
#include "report/burn_in/burn_in.hpp"
#include "report/render/renderers.hpp"
#include "support/process.hpp"
#include "support/refusal.hpp"
#include "support/simulated_burn_in.hpp"

namespace busgauge::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> burn_in_digest(std::span<const Finding> findings) {
  return mapped(findings, [](const Finding& finding) {
    EXPECT_THAT(report::wording_of(finding).message, testing::Not(HasSubstr("(unknown)")));
    return fmt::format("{} {} {}", finding.severity, finding.code, finding.subject.label());
  });
}

std::vector<std::string> burn_in_digest(const Run& run) {
  return burn_in_digest(analysis::burn_in_findings(run));
}

TEST(BurnIn, CyclesThroughTiersAndCollectivesAndAHealthyOneRaisesNothing) {
  SimulatedBurnIn job(hgx_server, 4);
  const busgauge::Run& run = job.run(90s);
  EXPECT_THAT(run.stalls, IsEmpty());
  EXPECT_THAT(burn_in_digest(run), IsEmpty());
  EXPECT_NEAR(run.burn_in.value().elapsed.count(), 90, 1);
  for (const Scope scope : {Scope::nvlink, Scope::rail, Scope::world}) {
    for (const Collective collective : main_collectives)
      EXPECT_GT((job.time_spent[{scope, collective}].count()), 2) << name_of(scope) << name_of(collective);
  }
}

TEST(BurnIn, NamesTheHostThatStallsWhateverItsRhythm) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    SimulatedBurnIn job(one_gpu_server, 4, {}, seed);
    job.stalls = [&](const Group& group) { return job.has_host(group, 2); };
    job.stall_period = Seconds(1.5 + 0.25 * seed);
    // The pairs are brought in even where the user left them out.
    const busgauge::Run& run = job.run(25s, seed % 2 == 0 ? std::vector<Scope>() : std::vector{Scope::world});
    EXPECT_THAT(burn_in_digest(run), ElementsAre("fault host_stalls node2")) << seed;
    EXPECT_GE(std::ssize(run.stalls), job.stalls_staged - 1) << seed;
    const Json stall = report::burn_in_json(run)["stalls"].back();
    EXPECT_EQ(stall["hosts"], Json::array({"node2"}));
    EXPECT_NEAR(stall["duration_s"].get<double>(), 0.4, 0.01);
  }
}

TEST(BurnIn, GoesOnALittleToNameTheHost) {
  SimulatedBurnIn job(one_gpu_server, 4);
  job.stalls = [&](const Group& group) { return job.has_host(group, 2); };
  job.stall_period = 2s;
  const busgauge::Run& run = job.run(6.5s, {Scope::world});
  EXPECT_THAT(burn_in_digest(run), ElementsAre("fault host_stalls node2"));
  EXPECT_LT(run.burn_in.value().elapsed, 15s);
}

TEST(BurnIn, NamesEachOfTwoStallingHostsAmongMany) {
  SimulatedBurnIn job(one_gpu_server, 32);
  job.stalls = [&](const Group& group) { return job.has_host(group, job.stalls_staged % 2 == 0 ? 5 : 20); };
  EXPECT_THAT(burn_in_digest(job.run(90s)),
              ElementsAre("fault host_stalls node5", "fault host_stalls node20"));
}

TEST(BurnIn, BlamesNoHostForStallsAllOverTheFabricOrOnOnePath) {
  SimulatedBurnIn everywhere(one_gpu_server, 8);
  std::mt19937 random;
  everywhere.stalls = [&](const Group&) { return random() % 4 == 0; };
  everywhere.stall_period = 1s;
  EXPECT_THAT(burn_in_digest(everywhere.run(3min)), ElementsAre("fault collectives_stall fabric"));

  SimulatedBurnIn one_path(one_gpu_server, 4);
  one_path.stalls = [](const Group& group) { return group.name == "node0 + node1"; };
  EXPECT_THAT(burn_in_digest(one_path.run(2min)), ElementsAre("fault collectives_stall node0 + node1"));
}

TEST(BurnIn, APausedProcessIsNoFaultOfALink) {
  SimulatedBurnIn job(one_gpu_server, 4);
  job.stalls = [](const Group&) { return true; };
  job.paused_host = 1;
  const busgauge::Run& run = job.run(25s);
  EXPECT_THAT(burn_in_digest(run), ElementsAre("warning host_paused node1"));
  EXPECT_EQ(report::burn_in_json(run)["stalls"].at(0)["cause"], "paused");
}

TEST(BurnIn, OnSharedCoresAStarvedProcessIsToldFromALink) {
  for (const bool starved : {false, true}) {
    SimulatedBurnIn job(one_gpu_server, 4);
    job.stalls = [&](const Group& group) { return job.has_host(group, 2); };
    job.cpu_wait_share = [](Seconds) { return 0.7; };
    if (starved) job.starved_host = 2;
    EXPECT_THAT(burn_in_digest(job.run(25s)),
                ElementsAre(starved ? "warning host_paused node2" : "fault host_stalls node2"));
  }
}

TEST(BurnIn, AProcessThatIsHeldUpBetweenTwoBatchesIsNoFaultOfALink) {
  for (const bool starved : {false, true}) {
    SimulatedBurnIn job(one_gpu_server, 4);
    job.stalls = [](const Group&) { return true; };
    job.held_between_batches = true;
    (starved ? job.starved_host : job.paused_host) = 1;
    EXPECT_THAT(burn_in_digest(job.run(25s)), ElementsAre("warning host_paused node1")) << starved;
  }
}

TEST(BurnIn, OneShortStallWarnsAndOneLongOneFails) {
  for (const auto& [length, severity] :
       {std::pair(0.3, Severity::warning), std::pair(5.0, Severity::fault)}) {
    SimulatedBurnIn job(hgx_server, 1);
    job.stalls = [&](const Group&) { return job.stalls_staged == 0; };
    job.stall_period = 20s;
    job.stall_length = Seconds(length);
    EXPECT_THAT(burn_in_digest(job.run(30s)), ElementsAre(fmt::format("{} host_stalls node0", severity)));
  }
}

TEST(BurnIn, StallsOnHostMemoryFailOnlyBetweenHosts) {
  for (const int hosts : {1, 4}) {
    SimulatedBurnIn job(hosts == 1 ? hgx_server : one_gpu_server, hosts);
    job.stalls = [&](const Group& group) { return job.has_host(group, 0); };
    busgauge::Run run = job.run(25s);
    ASSERT_THAT(burn_in_digest(run), ElementsAre("fault host_stalls node0"));
    run.backend = Backend::mpi;
    ASSERT_THAT(burn_in_digest(run),
                ElementsAre(hosts == 1 ? "warning host_stalls node0" : "fault host_stalls node0"));
    EXPECT_THAT(report::wording_of(analysis::stall_findings(run).at(0)).fix,
                HasSubstr(hosts == 1 ? "other load on node0" : "dmesg -T | grep -iE 'link|xid'  # on node0"));
  }
}

TEST(BurnIn, NamesTheHostWhoseBandwidthFellAndStayedLow) {
  SimulatedBurnIn job(one_gpu_server, 6);
  job.speed = [&](const Group& group, Seconds now) { return now > 40s && job.has_host(group, 3) ? 0.6 : 1; };
  EXPECT_THAT(burn_in_digest(job.run(60s)), ElementsAre("fault bandwidth_fell node3"));

  SimulatedBurnIn dip(one_gpu_server, 6);
  dip.speed = [](const Group&, Seconds now) { return now > 40s && now < 42s ? 0.6 : 1; };
  EXPECT_THAT(burn_in_digest(dip.run(60s)), IsEmpty());
}

TEST(BurnIn, BandwidthThatFellForWantOfCpuIsNoFault) {
  SimulatedBurnIn job(one_gpu_server, 4);
  job.speed = [](const Group&, Seconds now) { return now > 30s ? 0.5 : 1; };
  job.cpu_wait_share = [](Seconds now) { return now > 30s ? 0.5 : 0; };
  EXPECT_THAT(burn_in_digest(job.run(60s)), IsEmpty());
}

TEST(BurnIn, ReportsAndDrawsThrottlingAndXidsButAcceptsThePowerCap) {
  SimulatedBurnIn job(hgx_server, 2);
  job.hardware = [](Seconds now) {
    measure::HardwareState state{
        std::vector<GpuSensors>(16, {1980, 60, 690, {Seconds(0.5)}, std::vector<int>()})};
    if (now > 20s) state.sensors[11] = {900, 91, 400, {Seconds(0), Seconds(0.5)}};
    if (now > 29s) state.sensors[2].xids = {74};
    return state;
  };
  const busgauge::Run& run = job.run(30s);
  EXPECT_THAT(burn_in_digest(run),
              ElementsAre("fault throttled_in_burn_in node1 gpu 3", "fault gpu_xid node0 gpu 2"));
  report::Document document;
  report::add_burn_in(document, run);
  EXPECT_THAT(report::render_table(document),
              testing::ContainsRegex("SM clock +(█)+(▄)+ +[0-9]+ MHz +900 MHz +node1 gpu 3"));
  EXPECT_THAT(report::render_html(document),
              testing::AllOf(HasSubstr("<svg"), HasSubstr("Seconds into the run")));
}

// Every GPU is at its power cap, every error counter of every host rises, and there is a stall every 3 s.
void make_eventful(
    SimulatedBurnIn& job, const std::function<void(Seconds)>& observe = [](Seconds) {}) {
  job.between_batches = 6.7s;  // fewer batches to simulate, and as many readings
  job.hardware = [&job, observe, stalled = Seconds(0)](Seconds now) mutable {
    const Run& run = job.recorder.run();
    for (; stalled < now; stalled += 3s)
      job.recorder.add_stall({stalled, Seconds(1.0 / 3), {}, {}, 0, {0, 1}});
    measure::HardwareState state{std::vector<GpuSensors>(run.ranks.size(), {1755, 78, 699, {Seconds(57.3)}})};
    const auto count = static_cast<std::uint64_t>(now.count() * 12345);
    for (const Node& node : run.topology.nodes) {
      for (const char* name :
           {"np_cnp_sent", "rp_cnp_handled", "packet_seq_err", "out_of_sequence", "TcpRetransSegs"})
        state.counters.push_back({node.host, "mlx5_0", name, count, count});
    }
    observe(now);
    return state;
  };
}

TEST(BurnIn, ADayOn1024GpusGivesAFileUnder100MB) {
  const Scratch scratch;
  SimulatedBurnIn job(hgx_server, 128, scratch.path() / "day.jsonl");
  int readings = 0;
  make_eventful(job, [&](Seconds) { ++readings; });
  job.run(24h);
  EXPECT_GT(readings, 1300);
  const Bytes size = std::filesystem::file_size(scratch.path() / "day.jsonl");
  RecordProperty("bytes", std::to_string(size));
  EXPECT_LT(size, 100e6);

  const busgauge::Run read = formats::parse_result_file(scratch.read("day.jsonl"), "day.jsonl");
  EXPECT_GE(read.stalls.size(), 28800U);
  EXPECT_EQ(read.burn_in.value().trends.at({Metric::temperature_c, ""}).size(), 1024U);
}

TEST(BurnIn, ItsMemoryDoesNotGrowWithItsLength) {
  SimulatedBurnIn job({.gpus = 2, .per_domain = 2, .per_nic = 1}, 4);
  std::array<std::size_t, 2> peaks{};  // in the first day, and in the next four
  make_eventful(job, [&](Seconds now) {
    std::size_t& peak = peaks[now < 24h ? 0 : 1];
    peak = std::max(peak, ::mallinfo2().uordblks + ::mallinfo2().hblkhd);
  });
  job.run(5 * 24h);
  EXPECT_GT(peaks[1], 0U);
  EXPECT_LT(peaks[1], peaks[0] + 32 * kib);
}

TEST(BurnIn, ItsFileReadsBackTheSameAndAtAnyLength) {
  const Scratch scratch;
  SimulatedBurnIn job(one_gpu_server, 4, scratch.path() / "run.jsonl");
  job.stalls = [&](const Group& group) { return job.has_host(group, 2); };
  const Json written = report::burn_in_json(job.run(100s));
  const std::string text = scratch.read("run.jsonl");
  EXPECT_EQ(report::burn_in_json(formats::parse_result_file(text, "run.jsonl")), written);

  const busgauge::Run half = formats::parse_result_file(text.substr(0, text.size() / 2), "run.jsonl");
  EXPECT_FALSE(half.complete);
  EXPECT_THAT(burn_in_digest(analysis::sample_findings(half)), ElementsAre("fault host_stalls node2"));

  const auto refusal = [&](const std::string& record) {
    return refusal_of(
        [&] { formats::parse_result_file(text + "{\"record\":" + record + "}\n", "run.jsonl"); });
  };
  const std::string stall = R"("stall","start_s":999,"duration_s":1,"cause":"paused","collective":"reduce",)";
  EXPECT_THAT(refusal(stall + R"("hosts":[4])"), HasSubstr("host 4, which is not listed"));
  EXPECT_THAT(refusal(stall + R"("hosts":[],"group":99)"), HasSubstr("group 99 is not defined"));
  const std::string readings = R"("readings","time_s":1,"metric":"power_w",)";
  EXPECT_THAT(refusal(readings + R"("first":4,"values":[1])"), HasSubstr("rank 4, which is not listed"));
  EXPECT_THAT(refusal(readings + R"("values":[-1])"), HasSubstr("not a possible reading"));
  EXPECT_THAT(refusal(R"("readings","time_s":1,"metric":"xid","name":"7x","values":[1])"),
              HasSubstr("'7x' is not the number of an Xid"));
}

TEST(BurnIn, StoredXidsAndThrottleReasonsAreJudgedAlsoIfALaterVersionAddedThem) {
  const Scratch scratch;
  SimulatedBurnIn job(one_gpu_server, 4, scratch.path() / "run.jsonl");
  job.run(10s);
  const std::string text =
      scratch.read("run.jsonl") +
      R"({"record":"readings","time_s":1,"metric":"throttled_s","name":"power cap","values":[9]}
{"record":"readings","time_s":1,"metric":"throttled_s","name":"thermal","first":1,"values":[9]}
{"record":"readings","time_s":1,"metric":"throttled_s","name":"a new reason","first":2,"values":[9]}
{"record":"readings","time_s":1,"metric":"xid","name":"79","first":3,"values":[1]}
)";
  const std::vector<Finding> findings =
      analysis::burn_in_findings(formats::parse_result_file(text, "run.jsonl"));
  EXPECT_THAT(mapped(findings, [](const Finding& finding) { return report::wording_of(finding).message; }),
              ElementsAre(HasSubstr("node1 gpu 0 was throttled (thermal)"),
                          HasSubstr("node2 gpu 0 was throttled (a new reason)"), HasSubstr("Xid 79")));
}

TEST(TcpLoss, ReadsTheKernelsCountersByName) {
  const Scratch root;
  std::filesystem::create_directories(root.path() / "proc/net");
  root.write("proc/net/snmp", "Udp: OutSegs\nUdp: 1\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 5000 70\n");
  root.write("proc/net/netstat", "TcpExt: TCPOFOQueue TCPTimeouts\nTcpExt: 9 3\n");
  EXPECT_THAT(
      mapped(measure::read_tcp_counters("a", root.path()),
             [](const Counter& counter) { return fmt::format("{}={}", counter.name, counter.after); }),
      ElementsAre("TcpOutSegs=5000", "TcpRetransSegs=70", "TcpExtTCPOFOQueue=9"));
}

TEST(TcpLoss, NamesTheEndThatTheCountersSingleOut) {
  // For each host: retransmitted, needlessly so, and received behind a gap.
  const auto digest = [](const std::vector<std::array<std::uint64_t, 3>>& hosts) {
    busgauge::Run run;
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      const std::string host = fmt::format("node{}", i);
      run.counters.push_back({host, "tcp", "TcpOutSegs", 0, 100000});
      run.counters.push_back({host, "tcp", "TcpRetransSegs", 0, hosts[i][0]});
      run.counters.push_back({host, "tcp", "TcpExtTCPDSACKRecvSegs", 0, hosts[i][1]});
      run.counters.push_back({host, "tcp", "TcpExtTCPOFOQueue", 0, hosts[i][2]});
    }
    return burn_in_digest(analysis::tcp_loss_findings(run));
  };
  EXPECT_THAT(digest({{500, 0, 0}, {400, 0, 5}, {3, 0, 900}}), ElementsAre("warning tcp_retransmits node2"));
  EXPECT_THAT(digest({{900, 0, 0}, {4, 0, 500}, {3, 0, 400}}), ElementsAre("warning tcp_retransmits node0"));
  EXPECT_THAT(digest({{900, 0, 0}, {0, 0, 500}}), ElementsAre("warning tcp_retransmits network"));
  EXPECT_THAT(digest({{900, 890, 0}, {20, 0, 10}}), IsEmpty());
}

}  // namespace
}  // namespace busgauge::test
