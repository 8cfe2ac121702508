#include "measure/sampler.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "core/lists.hpp"
#include "core/nccl_log.hpp"
#include "measure/plan.hpp"
#include "measure/replay.hpp"
#include "report/wording/wording.hpp"

namespace busgauge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Two ranks on a link of 20 us and 3 GB/s, whose clock is the sum of what was run.
struct SimulatedLink {
  double noise = 0;
  double drift_per_second = 0;
  Bytes refused_from = ~Bytes{0};
  Seconds clock{};
  std::map<Bytes, Point> points;
  std::vector<Finding> findings;
  std::set<std::string> connected;
  std::mt19937 random{1};
  Transports transport;
  std::map<Bytes, int> operations_run;

  static Seconds truth(Bytes bytes) {
    return from_us(20) + Bandwidth::from_gbs(3).time_for(static_cast<double>(bytes));
  }

  void sample(Collective collective, std::string_view sizes, const measure::SamplingPolicy& policy = {}) {
    const auto time = [&](const Batch& batch, Seconds) {
      if (batch.bytes >= refused_from) throw InputError("no algorithm is available");
      measure::GroupSample group{.time = truth(batch.bytes) *
                                         (1 + noise * std::normal_distribution()(random)) *
                                         (1 + drift_per_second * clock.count())};
      const std::string algorithm = batch.bytes < 256 * mib ? "TREE" : "RING";
      if (connected.insert(algorithm).second) group.time += Seconds(0.3) / batch.operations;
      if (batch.trace) group.selection = {.algorithm = algorithm, .transport = transport};
      operations_run[batch.bytes] += batch.operations;
      clock += group.time * batch.operations;
      return measure::RoundSample{{group}, group.time * batch.operations};
    };
    const std::vector<Group> groups{{.name = "world", .members = {0, 1}}};
    measure::sample_round(
        groups, {{default_operation(collective)}, parse_sizes(sizes, "sizes")}, gib, policy,
        {time, [&](std::span<const Point> changed) { points[changed[0].bytes] = changed[0]; },
         [&](const Finding& finding) { findings.push_back(finding); }, [](Seconds) {}});
  }
};

TEST(Sampler, ASteadyLinkStopsEarlyAndNoSampleHoldsAConnection) {
  SimulatedLink link;
  link.sample(Collective::all_reduce, "8:1G", {.budget = Seconds(60)});
  ASSERT_EQ(link.points.size(), 28);
  for (const auto& [bytes, point] : link.points)
    EXPECT_NEAR(point.time.tail / SimulatedLink::truth(bytes), 1, 1e-9);
  EXPECT_EQ(link.points[gib].time.samples, 2);
  EXPECT_EQ(link.points[gib].selection.algorithm, "RING");
  EXPECT_TRUE(link.points[8].time.interval);
  EXPECT_LT(link.clock, Seconds(4));
}

TEST(Sampler, ANoisyLinkKeepsToItsBudgetAndDriftReachesAllSizesAlike) {
  SimulatedLink link{.noise = 0.05, .drift_per_second = 0.1};
  link.sample(Collective::all_reduce, "8:32M", {.budget = Seconds(1)});
  EXPECT_LT(link.clock, Seconds(1.6));
  const double middle = link.points[8].time.median / SimulatedLink::truth(8);
  for (const auto& [bytes, point] : link.points) {
    EXPECT_NEAR(point.time.median / SimulatedLink::truth(bytes), middle, 0.06) << bytes;
  }
}

measure::SamplingPolicy gpu_policy(const measure::Plan& plan = {}) {
  return measure::size_plan(plan, Backend::nccl, gib).sweep.policy;
}

TEST(Sampler, OnGpusAPointStopsAtLaunchNoiseUnlessABudgetAsksForMore) {
  const auto samples_at = [](double noise, const measure::Plan& plan) {
    SimulatedLink link{.noise = noise};
    link.sample(Collective::all_reduce, "8:64K", gpu_policy(plan));
    EXPECT_NEAR(link.points[kib].time.median / SimulatedLink::truth(kib), 1, 2 * noise);
    return link.points[kib].time.samples;
  };
  EXPECT_EQ(samples_at(0.001, {}), 3);
  EXPECT_EQ(samples_at(0.1, {}), 10);
  EXPECT_EQ(samples_at(0.1, {.budget = Seconds(5)}), measure::most_samples);
}

TEST(Sampler, OnlyP2pGoesWithoutAWarmUpForAnOperationThatFillsABatch) {
  const auto untimed_over = [](Transport transport) {
    SimulatedLink link{.transport = {transport}};
    link.sample(Collective::all_reduce, "2M:8M", gpu_policy());
    return link.operations_run[8 * mib] - link.points[8 * mib].time.samples;
  };
  EXPECT_EQ(untimed_over(Transport::p2p), 0);
  EXPECT_EQ(untimed_over(Transport::sockets), 1 + 3);  // the trace, and one before each sample
}

TEST(SamplingRules, OneOutlierDoesNotProlongSamplingButScatterDoes) {
  const auto enough = [](const std::vector<double>& microseconds) {
    return measure::is_reproducible({}, mapped(microseconds, from_us));
  };
  EXPECT_TRUE(enough({100, 100.1, 100.2, 100, 100.1, 300}));
  EXPECT_FALSE(enough({100, 101, 102, 103, 104, 105}));
  EXPECT_TRUE(enough({7, 7.07, 7.14, 7.21, 7.28, 7.35}));
  EXPECT_TRUE(enough({3000, 3001, 3002}));
  EXPECT_FALSE(enough({3000, 3001}));
}

TEST(Sampler, LargeSizesDoNotStarveTheSmallOnes) {
  SimulatedLink link{.noise = 0.2};
  link.sample(Collective::all_reduce, "8:1G", {.budget = Seconds(2)});
  EXPECT_EQ(link.points[gib].time.samples, 3);
  EXPECT_GE(link.points[8].time.samples, 10);
}

TEST(Sampler, LeavesOutSizesThatCannotRunOrWouldTakeTooLong) {
  SimulatedLink link;
  link.sample(Collective::all_gather, "8:1G", {.longest_operation = Seconds(0.05)});
  EXPECT_EQ(link.points.begin()->first, 32);
  EXPECT_EQ(link.points.rbegin()->first, 128 * mib);
  EXPECT_THAT(report::worded(link.findings).at(0).message, HasSubstr("256 MiB"));
}

TEST(Sampler, ARefusalIsAnErrorUnlessSettingsAreBeingTried) {
  SimulatedLink link{.refused_from = mib};
  EXPECT_THROW(link.sample(Collective::all_gather, "1K,1M"), InputError);
  link.sample(Collective::all_gather, "1K,1M", {.skips_refused = true});
  ASSERT_EQ(link.points.size(), 1);
  EXPECT_GE(link.points[kib].time.samples, 3);
  EXPECT_THAT(report::worded(link.findings).at(0).message,
              HasSubstr("all_gather from 1 MiB up was left out for world. no algorithm"));
}

TEST(SamplingRules, TwoSamplesAreEnoughOnlyIfLongAndAgreeing) {
  const auto enough = [](double first_s, double second_s) {
    return measure::is_precise({}, std::array{Seconds(first_s), Seconds(second_s)}, 1);
  };
  EXPECT_TRUE(enough(0.100, 0.101));
  EXPECT_FALSE(enough(0.100, 0.103));
  EXPECT_FALSE(enough(0.010, 0.010));
}

TEST(MedianInterval, NeedsSixSamplesAndUsesTheBinomialRanks) {
  std::vector<Seconds> samples;
  for (int i = 1; i <= 20; ++i) samples.emplace_back(i);
  EXPECT_FALSE(summarize(std::span(samples).first(5)).interval);
  EXPECT_EQ(summarize(std::span(samples).first(6)).interval, (Interval<Seconds>{Seconds(1), Seconds(6)}));
  EXPECT_EQ(summarize(samples).interval, (Interval<Seconds>{Seconds(6), Seconds(15)}));
}

TEST(Shapes, FollowNcclTests) {
  const BufferShape gathered = shape_of(Collective::all_gather, DataType::fp16, 1024, 3);
  EXPECT_EQ(gathered.count, 168);
  EXPECT_EQ(gathered.bytes, 1008);
  EXPECT_EQ(shape_of(Collective::reduce_scatter, DataType::fp32, 16, 2).count, 0);
  EXPECT_DOUBLE_EQ(bus_bandwidth(Collective::all_reduce, 1'000'000, 8, from_us(100)).gbs(), 17.5);
}

TEST(SizePlan, FitsThePoorestRankAndSaysWhatItLeftOut) {
  const measure::SizedPlan sized = measure::size_plan({}, Backend::nccl, 300 * mib);
  EXPECT_EQ(sized.sweep.cases.sizes.back(), 256 * mib);
  EXPECT_EQ(sized.buffer, 256 * mib);
  EXPECT_THAT(report::worded(sized.findings).at(0).message, HasSubstr("512 MiB"));
  EXPECT_THROW(measure::size_plan({.sizes = {gib}}, Backend::nccl, mib), InputError);
}

TEST(ChooseGpus, ByPositionOrTheOnlyOneThatSlurmShows) {
  EXPECT_THAT(measure::choose_gpus({}, 5, 1, 8), ElementsAre(5));
  EXPECT_THAT(measure::choose_gpus({}, 5, 1, 1), ElementsAre(0));
  EXPECT_THAT(measure::choose_gpus({}, 1, 4, 8), ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(measure::choose_gpus({.first_gpu = 2}, 1, 2, 8), ElementsAre(2, 3));
}

TEST(Agreement, NamesTheSettingAndTheMinority) {
  const measure::Fingerprint usual{{"NCCL_ALGO", "ring"}, {"--sizes", "8"}};
  const std::vector<measure::ProcessFingerprint> processes{
      {"a", usual}, {"b", {{"--sizes", "8"}}}, {"c", usual}};
  const auto findings = measure::find_disagreements(processes);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(report::worded(findings)[0].subject, "NCCL_ALGO");
  EXPECT_THAT(report::worded(findings)[0].message, HasSubstr("unset on rank 1 (b)"));
}

TEST(Transports, AreReadFromNcclsLog) {
  TransportReader reader;
  EXPECT_EQ(reader.read("h:1:1 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/RoCE [RO]; OOB eth0:10.0.0.1<0>\n"
                        "h:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n"
                        "h:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA\n"),
            (Transports{Transport::gpudirect, Transport::p2p, Transport::roce}));
  EXPECT_EQ(
      reader.read("Channel 00 : 1[1] -> 2[4] via SHM/direct/direct\n0[0] -> 1[0] [send] via NET/Socket/0"),
      (Transports{Transport::host_memory, Transport::sockets}));
}

TEST(ReplayProgram, StreamsMeetBetweenRepeats) {
  const model::Schedule schedule{
      .stages = {
          {.tasks = {{.duration = Seconds(1)}, {.stream = 1, .after = 0, .bytes = kib}}, .repeats = 2}}};
  const std::array communicators{CommunicatorId{0}, CommunicatorId{7}};
  const auto program = measure::program_of(schedule, communicators);
  ASSERT_EQ(program.size(), 4);
  EXPECT_THAT(program[2].after, ElementsAre(1));
  EXPECT_THAT(program[3].after, testing::Contains(2));
  EXPECT_EQ(program[3].transfer.value().communicator, CommunicatorId{7});
}

}  // namespace
}  // namespace busgauge
