#include "analysis/regression/comparison.hpp"

#include <gmock/gmock.h>

#include <map>

#include "analysis/regression/usable_runs.hpp"
#include "core/lists.hpp"
#include "report/regression/parts.hpp"
#include "report/wording/wording.hpp"
#include "support/noisy_runs.hpp"

namespace busgauge {
namespace {

using test::NoisyLauncher;
using test::slowed_where;
using testing::HasSubstr;

bool is_large_point(const Point& point) { return point.bytes >= mib; }

// Like shaped links: steady where the wire sets the pace, and erratic where the scheduler does.
constexpr NoisyLauncher::Noise shaped_link_noise{.launch = 0.01, .point = 0.01, .small_sizes = 0.10};

TEST(Comparison, HoldsItsRatesAgainstFiveBaselines) {
  constexpr int trials = 500;
  NoisyLauncher launcher(shaped_link_noise);
  launcher.collectives = {main_collectives.begin(), main_collectives.end()};
  std::map<analysis::Judgement, int> unchanged;
  int caught = 0;
  int covered = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto baselines = launcher.nights(5);
    ++unchanged[analysis::compare_runs(launcher.launch(), baselines).verdict];
    const auto slow = slowed_where(launcher.launch(), 1 / 0.9, is_large_point);
    const analysis::Comparison comparison = analysis::compare_runs(slow, baselines);
    caught += comparison.verdict == analysis::Judgement::regressed ? 1 : 0;
    const auto interval = comparison.groups.back().effect.interval;
    covered += interval.low < -std::log(0.9) && -std::log(0.9) < interval.high ? 1 : 0;
  }
  EXPECT_LE(unchanged[analysis::Judgement::regressed], trials / 50);
  EXPECT_GE(unchanged[analysis::Judgement::same], trials * 45 / 50);
  EXPECT_GE(caught, trials * 19 / 20);
  EXPECT_GE(covered, trials * 99 / 100);
}

TEST(Comparison, NeitherManyGroupsNorFewBaselinesRaiseFalseAlarms) {
  constexpr int trials = 100;
  for (const auto& [hosts, count] : {std::pair{16, 5}, {2, 1}, {2, 2}, {2, 3}, {2, 20}}) {
    NoisyLauncher launcher({.launch = count == 1 ? 0.02 : 0.03, .point = 0.03});
    launcher.hosts = hosts;
    int alarms = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const auto baselines = launcher.nights(count);
      alarms += analysis::compare_runs(launcher.launch(), baselines).verdict == analysis::Judgement::regressed
                    ? 1
                    : 0;
    }
    // This is twice the assumed noise, which two or three baselines cannot show.
    EXPECT_LE(alarms, count == 2 || count == 3 ? trials / 20 : trials / 50)
        << hosts << " hosts, " << count << " baselines";
  }
}

struct ComparisonCase {
  const char* name;
  void (*change)(busgauge::Run&);
  analysis::Judgement verdict;
  ExitStatus status;
  const char* subject;  // of the first finding
  const char* message;
};

template <int Percent>
void slow_every_point(busgauge::Run& run) {
  for (Point& point : run.points) point.time.median *= 1 + Percent / 100.0;
}

template <class Chosen>
void slow_points(busgauge::Run& run, double factor, Chosen chosen) {
  run = slowed_where(run, factor, chosen);
}

const ComparisonCase comparison_cases[] = {
    {"below the threshold", slow_every_point<2>, analysis::Judgement::same, ExitStatus::fine, nullptr,
     nullptr},
    {"all faster", slow_every_point<-20>, analysis::Judgement::improved, ExitStatus::fine, "pairs", "faster"},
    {"all slower", slow_every_point<20>, analysis::Judgement::regressed, ExitStatus::fault, "pairs",
     "3 groups"},
    {"one host's groups",
     [](auto& run) { slow_points(run, 1.3, [](const Point& point) { return point.group != 1; }); },
     analysis::Judgement::regressed, ExitStatus::fault, "node2", "slower"},
    {"one group's latency",
     [](auto& run) {
       slow_points(run, 1.3, [](const Point& point) { return point.group == 3 && point.bytes < 64 * kib; });
     },
     analysis::Judgement::regressed, ExitStatus::fault, "node2 + node3", "8 B to 32 KiB"},
    {"one size", [](auto& run) { run.points[3].time.median *= 3; }, analysis::Judgement::unclear,
     ExitStatus::fine, "world", "512 B takes 3.0 times"},
    {"incomplete", [](auto& run) { run.complete = false; }, analysis::Judgement::unclear,
     ExitStatus::unfinished, "night6", "incomplete"},
    {"died at the start", [](auto& run) { run = {.label = "empty"}; }, analysis::Judgement::unclear,
     ExitStatus::unfinished, "empty", "incomplete"},
    {"wrong data", [](auto& run) { run.points[0].check = DataCheck::failed; }, analysis::Judgement::regressed,
     ExitStatus::fault, "night6", "wrong data"},
    {"a fault of its own",
     [](auto& run) {
       run.findings.push_back({Code::log_below_min_bw, Severity::fault, Subject::of_host("node1")});
     },
     analysis::Judgement::unclear, ExitStatus::fault, "node1", "fell short"},
    {"missing group",
     [](auto& run) { std::erase_if(run.points, [](auto& point) { return point.group == 2; }); },
     analysis::Judgement::unclear, ExitStatus::fault, "node1 + node2", "missing"},
    {"missing tier",
     [](auto& run) { std::erase_if(run.points, [](auto& point) { return point.group != 0; }); },
     analysis::Judgement::unclear, ExitStatus::fault, "pairs", "all_reduce on 3 groups"},
    {"largest size cut",
     [](auto& run) { std::erase_if(run.points, [](auto& point) { return point.bytes > 32 * mib; }); },
     analysis::Judgement::same, ExitStatus::fine, "world", "stops at 32 MiB"},
    {"large sizes missing", [](auto& run) { std::erase_if(run.points, is_large_point); },
     analysis::Judgement::unclear, ExitStatus::fault, "world", "stops at 512 KiB"},
    {"a slow retest",
     [](auto& run) {
       run.groups.push_back(run.groups[1]);
       run.groups.back().retest = true;
       run.points.push_back({.group = run.groups.size() - 1, .bytes = 8, .time = {Seconds(1)}});
     },
     analysis::Judgement::same, ExitStatus::fine, nullptr, nullptr},
};

TEST(Comparison, ReachesTheVerdictAndNamesTheCause) {
  for (const ComparisonCase& given : comparison_cases) {
    SCOPED_TRACE(given.name);
    NoisyLauncher launcher({.launch = 0.003, .point = 0.003});
    launcher.hosts = 4;
    const auto baselines = launcher.nights(5);
    auto run = launcher.launch();
    given.change(run);
    const analysis::Comparison comparison = analysis::compare_runs(run, baselines);
    EXPECT_EQ(name_of(comparison.verdict), name_of(given.verdict));
    EXPECT_EQ(comparison.exit_status(false), given.status);
    EXPECT_EQ(comparison.exit_status(true) == ExitStatus::fine, given.verdict < analysis::Judgement::unclear);
    ASSERT_EQ(comparison.findings.empty(), given.subject == nullptr);
    if (given.subject == nullptr) continue;
    EXPECT_EQ(report::worded(comparison.findings)[0].subject, given.subject);
    EXPECT_THAT(report::worded(comparison.findings)[0].message, HasSubstr(given.message));
  }
}

TEST(Comparison, AFaultThatWasAcceptedIsAWarningWhetherTypedOrStoredAsText) {
  const Finding typed{Code::log_below_min_bw, Severity::fault,
                      Subject::of_device("a-host-with-a-long-name", "gpu 3")};
  const auto stored = Json{
      {"severity", "fault"},
      {"subject", typed.subject.label()},
      {"message", "Slow."},
      {"fix", ""}}.get<Finding>();
  for (const auto& [before, now] : {std::pair(stored, typed), {typed, stored}}) {
    auto runs = NoisyLauncher({}).nights(3);
    runs[0].findings = {before};
    runs[2].findings = {now};
    EXPECT_EQ(analysis::compare_runs(runs[2], std::span(runs).first(2)).exit_status(false),
              ExitStatus::fault);
    runs[0].accepted = true;
    const analysis::Comparison comparison = analysis::compare_runs(runs[2], std::span(runs).first(2));
    EXPECT_EQ(comparison.exit_status(true), ExitStatus::fine);
    EXPECT_EQ(report::worded(comparison.findings).at(0).message,
              report::wording_of(now).message + " (already so in the accepted run)");
  }
}

TEST(Comparison, RefusesAnotherShapeByName) {
  const std::pair<void (*)(busgauge::Run&), const char*> shapes[] = {
      {[](auto& run) { run.backend = Backend::mpi; }, "the mpi backend"},
      {[](auto& run) { run.shared_gpu = true; }, "shared GPU"},
      {[](auto& run) { run.ranks.push_back(run.ranks[0]); }, "3 ranks"},
      {[](auto& run) { run.ranks[1].node = 0; }, "on 1 host,"},
      {[](auto& run) { run.points.erase(run.points.begin() + 2); }, "only one of them has 128 B"},
      {[](auto& run) { run.points = {run.points[0]}, run.points[0].operation.type = DataType::bf16; },
       "all_reduce bf16"},
  };
  NoisyLauncher launcher({});
  const auto baselines = launcher.nights(2);
  for (const auto& shape : shapes) {
    auto run = launcher.launch();
    shape.first(run);
    const auto said = [](const analysis::ShapeMismatch& mismatch) {
      return report::message_of(mismatch.difference);
    };
    EXPECT_THAT([&] { analysis::compare_runs(run, baselines); },
                testing::Throws<analysis::ShapeMismatch>(testing::ResultOf(said, HasSubstr(shape.second))));
  }
}

TEST(Comparison, LeavesOutBrokenBaselinesAndStatesTheAssumptionForOne) {
  NoisyLauncher launcher({});
  auto baselines = launcher.nights(3, [](int night) { return night == 0 ? 1.0 : 2.0; });
  baselines[1].complete = false;
  baselines[2].points[0].check = DataCheck::failed;
  const auto run = launcher.launch(1.11);
  const analysis::Comparison comparison = analysis::compare_runs(run, baselines);
  EXPECT_EQ(comparison.verdict, analysis::Judgement::regressed);
  EXPECT_EQ(comparison.baselines.size(), 1);
  EXPECT_THAT(report::worded(comparison.findings).back().message, HasSubstr("assumed to vary by 1.5%"));
  EXPECT_EQ(analysis::compare_runs(launcher.launch(1.06), baselines).verdict, analysis::Judgement::unclear);
  EXPECT_EQ(analysis::compare_runs(launcher.launch(1.03), baselines).verdict, analysis::Judgement::same);
  EXPECT_EQ(analysis::compare_runs(run, baselines, 0.2).verdict, analysis::Judgement::same);
  EXPECT_THROW(analysis::compare_runs(run, std::span(baselines).subspan(1)), InputError);
}

TEST(Comparison, DoesNotCallARunTheSameWhenNoiseWouldHideAnything) {
  NoisyLauncher launcher({});
  const auto baselines = launcher.nights(4, [](int night) { return night % 2 == 0 ? 1.0 : 1.22; });
  EXPECT_EQ(analysis::compare_runs(launcher.launch(1.2), baselines).verdict, analysis::Judgement::unclear);
}

TEST(Comparison, TrustsTheBestSampleUnlessMediansAreFarSlower) {
  NoisyLauncher launcher({.launch = 0.005});
  auto runs = launcher.nights(6);
  for (auto& run : runs) {
    for (Point& point : run.points) point.time.best = point.time.median;
  }
  const auto baselines = std::span(runs).first(5);
  EXPECT_EQ(analysis::compare_runs(slowed_where(runs[5], 1.25, is_large_point), baselines).verdict,
            analysis::Judgement::same);
  EXPECT_EQ(analysis::compare_runs(slowed_where(runs[5], 3, is_large_point), baselines).verdict,
            analysis::Judgement::regressed);
}

TEST(Comparison, OneBadBaselineDoesNotHideARegression) {
  NoisyLauncher launcher({.launch = 0.005, .point = 0.005});
  const auto baselines = launcher.nights(5, [](int night) { return night == 2 ? 1.5 : 1; });
  const auto run = launcher.launch(1.11);
  const analysis::Comparison comparison = analysis::compare_runs(run, baselines);
  EXPECT_EQ(comparison.verdict, analysis::Judgement::regressed);
  EXPECT_THAT(comparison.clearest()->reference_runs(), testing::ElementsAre(0, 1, 3, 4));
}

TEST(Comparison, TheReferenceRisesWithALastingGainAndNeverFalls) {
  struct Case {
    double (*baseline)(int night);  // of 15
    double run;
    analysis::Judgement verdict;
  };
  const Case cases[] = {
      {[](int night) { return night < 12 ? 1 : 1.3; }, 1.3, analysis::Judgement::regressed},
      {[](int night) { return night < 1 ? 1 : 1.3; }, 1.3, analysis::Judgement::regressed},
      {[](int night) { return night < 9 ? 1 : 1.3; }, 1.15, analysis::Judgement::regressed},
      {[](int night) { return night < 9 ? 1 : 1.3; }, 1, analysis::Judgement::same},
      {[](int night) { return night < 9 ? 1 : 0.7; }, 0.7, analysis::Judgement::same},
      {[](int night) { return night < 9 ? 1 : 0.7; }, 0.8, analysis::Judgement::regressed},
      {[](int night) { return night < 13 ? 1 : 0.7; }, 0.7, analysis::Judgement::improved},
      {[](int night) { return 1 + night * 0.01; }, 1.15, analysis::Judgement::regressed},
      {[](int night) { return night == 4 ? 0.6 : 1; }, 1, analysis::Judgement::same},
      {[](int night) { return night == 4 ? 0.6 : 1; }, 1.15, analysis::Judgement::regressed},
      {[](int night) { return night == 0 ? 1.5 : 1; }, 1.15, analysis::Judgement::regressed},
  };
  for (const Case& given : cases) {
    NoisyLauncher launcher({.launch = 0.005, .point = 0.005});
    const auto baselines = launcher.nights(15, given.baseline);
    EXPECT_EQ(name_of(analysis::compare_runs(launcher.launch(given.run), baselines).verdict),
              name_of(given.verdict))
        << &given - cases;
  }
}

TEST(Comparison, WhatARunLacksDoesNotPassByBecomingUsual) {
  NoisyLauncher launcher({});
  launcher.hosts = 4;
  launcher.collectives = {Collective::all_reduce, Collective::all_gather};
  auto baselines = launcher.nights(3);
  launcher.collectives = {Collective::all_reduce};
  append(baselines, launcher.nights(8));
  EXPECT_EQ(analysis::compare_runs(launcher.launch(), baselines).exit_status(false), ExitStatus::fault);
  launcher.hosts = 3;
  append(baselines, launcher.nights(20));
  const auto run = launcher.launch();
  EXPECT_THROW(analysis::compare_runs(run, baselines), analysis::ShapeMismatch);
  baselines[12].accepted = true;
  EXPECT_EQ(analysis::compare_runs(run, baselines).exit_status(true), ExitStatus::fine);
}

TEST(Comparison, LaunchesOfTwoSpeedsAtRandomRaiseFewAlarms) {
  constexpr int trials = 200;
  NoisyLauncher launcher({.launch = 0.005, .point = 0.005});
  launcher.sizes = {4 * mib};
  std::mt19937 random(1);
  const auto speed = [&](int) { return random() % 3 == 0 ? 0.85 : 1; };
  int alarms = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto baselines = launcher.nights(12, speed);
    alarms +=
        analysis::compare_runs(launcher.launch(speed(0)), baselines).verdict == analysis::Judgement::regressed
            ? 1
            : 0;
  }
  EXPECT_LE(alarms, trials / 50);
}

TEST(Comparison, NoiseInOneBandDoesNotExcuseAnyAmount) {
  NoisyLauncher launcher({});
  const auto in_band = [](const Point& point) { return point.bytes >= mib && point.bytes < 32 * mib; };
  auto baselines = launcher.nights(4);
  for (const std::size_t night : {0, 2}) baselines[night] = slowed_where(baselines[night], 1.4, in_band);
  EXPECT_EQ(analysis::compare_runs(slowed_where(launcher.launch(), 1.7, in_band), baselines).verdict,
            analysis::Judgement::regressed);
}

TEST(Comparison, OneSlowSizeCountsForMoreWhereNoHiccupExplainsIt) {
  const std::tuple<Bytes, double, int, analysis::Judgement> cases[] = {
      // size, slowdown, samples
      {8 * mib, 1.2, 0, analysis::Judgement::same},
      {256 * mib, 1.5, 0, analysis::Judgement::unclear},
      {8 * mib, 1.5, 3, analysis::Judgement::unclear},
      {8 * mib, 2.2, 1, analysis::Judgement::unclear},
      {8 * mib, 2.2, 3, analysis::Judgement::regressed}};
  for (const auto& [bytes, slowdown, samples, verdict] : cases) {
    NoisyLauncher launcher({.launch = 0.005, .point = 0.005});
    launcher.sizes = parse_sizes("1M:256M", "sizes");
    auto runs = launcher.nights(6);
    std::ranges::find(runs[5].points, bytes, &Point::bytes)->time.median *= slowdown;
    for (auto& run : runs) {
      for (Point& point : run.points) {
        if (samples > 0)
          point.time = {.median = point.time.median, .samples = samples, .best = point.time.median};
      }
    }
    EXPECT_EQ(name_of(analysis::compare_runs(runs[5], std::span(runs).first(5)).verdict), name_of(verdict))
        << bytes << ' ' << slowdown << ' ' << samples;
  }
}

TEST(Comparison, AFewOddBaselinesNeitherBlockNorFailARun) {
  NoisyLauncher launcher({});
  auto baselines = launcher.nights(3);
  const auto run = launcher.launch();
  launcher.collectives = {Collective::all_reduce, Collective::broadcast};
  baselines.push_back(launcher.launch());
  launcher.collectives = {Collective::all_gather};
  append(baselines, launcher.nights(5));
  launcher.hosts = 3;
  baselines.push_back(launcher.launch());
  const analysis::Comparison comparison = analysis::compare_runs(run, baselines);
  EXPECT_EQ(comparison.exit_status(true), ExitStatus::fine);
  EXPECT_EQ(comparison.baselines.size(), 4);
  EXPECT_EQ(comparison.findings.size(), 3);
  EXPECT_THROW(analysis::compare_runs(launcher.launch(), baselines), InputError);
}

TEST(Comparison, ListsWhatChangedAndNotWhatIsUnknown) {
  auto runs = NoisyLauncher({}).nights(3);
  for (auto& run : runs) {
    run.versions = {{"nccl", "2.27.3"}, {"driver", "570"}};
    run.topology.nodes = {{.host = "node0", .gpus = {{.pcie = {.generation = 5, .width = 16}}}}};
    for (Point& point : run.points)
      point.selection = {.algorithm = "RING", .transport = Transports::parse("roce")};
  }
  runs[0].settings["NCCL_ALGO"] = "Ring";
  auto& run = runs[2];
  run.versions = {{"nccl", "2.28.9"}, {"cuda", "13.0"}};
  run.topology.nodes[0].gpus[0].pcie = {.width = 8};
  run.ranks[1].host = "spare";
  for (Point& point : run.points)
    point.selection = {.algorithm = point.bytes < mib ? "RING" : "TREE",
                       .transport = Transports::parse("sockets")};

  const analysis::Comparison comparison = analysis::compare_runs(run, std::span(runs).first(2));
  std::vector<std::string> lines;
  for (const auto& row : report::differences_table(comparison.differences, 2).rows)
    lines.push_back(fmt::format("{}: {} -> {}", row[0], row[1], row[2]));
  EXPECT_THAT(lines, testing::UnorderedElementsAre(
                         "nccl: 2.27.3 -> 2.28.9", "NCCL_ALGO: Ring (in 1 of 2) -> unset",
                         "algorithm of world all_reduce, 2 MiB to 128 MiB: RING -> TREE",
                         "transport of world all_reduce, 8 B to 128 MiB: roce -> sockets",
                         "node0 gpu 0 PCIe width: 16 -> 8", "host of node 1: node1 -> spare"));
}

}  // namespace
}  // namespace busgauge
