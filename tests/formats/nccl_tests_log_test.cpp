#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <regex>

#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/measurement_files.hpp"
#include "formats/text_file.hpp"
#include "report/wording/wording.hpp"
#include "support/process.hpp"
#include "support/refusal.hpp"

namespace busgauge {
namespace {

using testing::HasSubstr;

std::string recorded_log(const std::string& name) {
  return formats::read_text_file(test::source_folder() / "tests/data/nccl-tests" / name, mib);
}

std::string with_replaced(std::string text, const std::string& before, const std::string& after) {
  for (std::size_t at = 0; (at = text.find(before, at)) != std::string::npos; at += after.size()) {
    text.replace(at, before.size(), after);
  }
  return text;
}

// An unnamed launch on `ranks` GPUs of one host, or with no list for 0.
std::string unnamed_log(int ranks, const std::string& titles, const std::string& rows) {
  std::string text = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor)\n# Using devices\n";
  for (int rank = 0; rank < ranks; ++rank) {
    text += fmt::format("#  Rank {0} Pid 7 on box device {0} [0x1{0}] Tesla V100\n", rank);
  }
  return text + titles + '\n' + rows + "\n# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n";
}

constexpr const char* titles_2017 = "# bytes N type op time algbw busbw res time algbw busbw res";
constexpr const char* titles_2019 = "# size count type redop time algbw busbw error time algbw busbw error";
constexpr const char* titles_2019_plain = "# size count type time algbw busbw error time algbw busbw error";
constexpr const char* titles_2019_root =
    "# size count type root time algbw busbw error time algbw busbw error";
constexpr const char* titles_2022 =
    "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong";

TEST(NcclTestsLog, TheNumbersOfEveryVersionSettleCollectiveAndRanks) {
  struct Case {
    int listed;
    const char* titles;
    const char* row;  // 4,000,000 bytes in 100 us
    Collective collective;
    int ranks;
  };
  const std::vector<Case> cases{
      {4, titles_2017, "4000000 1000000 float sum 0.100 40.00 60.00 2e-07 0.1 40.00 60.00 2e-07",
       Collective::all_reduce, 4},
      {4, titles_2019, "4000000 1000000 float sum 100.0 40.00 60.00 2e-07 99.0 40.40 60.61 2e-07",
       Collective::all_reduce, 4},
      {4, titles_2019, "4000000 250000 float sum 100.0 30.00 30.00 2e-07 99.0 30.30 30.30 2e-07",
       Collective::reduce_scatter, 4},
      {4, titles_2019_plain, "4000000 250000 float 100.0 30.00 30.00 0e+00 99.0 30.30 30.30 0e+00",
       Collective::all_gather, 4},
      {0, titles_2019_plain, "4000000 250000 float 100.0 40.00 30.00 0e+00 99.0 40.40 30.30 0e+00",
       Collective::all_gather, 4},
      {2, titles_2019_plain, "4000000 1000000 float 100.0 40.00 40.00 0e+00 99.0 40.40 40.40 N/A",
       Collective::sendrecv, 2},
      {4, titles_2019_root, "4000000 1000000 float 0 100 40.00 40.00 N/A 99.0 40.40 40.40 N/A",
       Collective::broadcast, 4},
      {4, titles_2022, "4000000 250000 float -1 100.0 40.00 30.00 0 99.0 40.40 30.30 0",
       Collective::all_gather, 4},
      {4, titles_2022, "4000000 250000 float none -1 100.0 40.00 30.00 0 99.0 40.40 30.30 N/A",
       Collective::all_to_all, 4},
      {4, titles_2022, "4000000 1000000 float sum 0 100.0 40.00 40.00 0 99.0 40.40 40.40 0",
       Collective::reduce, 4},
      {2, titles_2022, "4000000 1000000 float sum -1 100.0 40.00 40.00 0 99.0 40.40 40.40 0",
       Collective::all_reduce, 2},
      {2, titles_2022, "4000000 1000000 float sum -1 100.0 40.00 40.00 0 99.0 40.40 40.40 N/A",
       Collective::sendrecv, 2},
      {0, titles_2022, "4000000 1000000 float sum -1 1.0e+02 40.00 75.00 0 99.0 40.40 75.76 0",
       Collective::all_reduce, 16},
      {2, titles_2022, "4000000 1000000 float sum -1 100.0 40.00 75.00 0", Collective::all_reduce, 16},
      {0, "", "4000000 2000000 half sum -1 100.0 40.00 70.00 0 99.0 40.40 70.71 0", Collective::all_reduce,
       8}};
  for (const Case& each : cases) {
    SCOPED_TRACE(each.row);
    const busgauge::Run run =
        formats::parse_measurements(unnamed_log(each.listed, each.titles, each.row), "old.log");
    ASSERT_EQ(run.points.size(), 1);
    EXPECT_EQ(run.points[0].operation.collective, each.collective);
    EXPECT_EQ(run.groups[0].size(), each.ranks);
    EXPECT_NEAR(to_us(run.points[0].time.median), 100, 1e-9);
    EXPECT_NE(run.points[0].check, DataCheck::failed);
    EXPECT_THAT(run.findings, testing::IsEmpty());
  }
}

TEST(NcclTestsLog, TheRarerProgramsAreReadByTheirNames) {
  const std::vector<std::tuple<std::string, std::string, Collective>> cases{
      {"gather", "4000000 250000 float none 0 100.0 40.00 30.00 0 99.0 40.40 30.30 0", Collective::gather},
      {"scatter", "4000000 250000 float none 0 100.0 40.00 30.00 0 99.0 40.40 30.30 0", Collective::scatter},
      {"hypercube", "4000000 250000 float -1 100.0 30.00 30.00 0 99.0 30.30 30.30 0", Collective::hypercube},
      {"bisection", "4000000 1000000 float sum -1 100.0 40.00 40.00 0 99.0 40.40 40.40 N/A",
       Collective::bisection},
      // Shares are rounded down one by one, and with a traffic matrix the count is 0.
      {"alltoallv", "3999984 250000 float none -1 100.0 40.00 30.00 0 99.0 40.40 30.30 N/A",
       Collective::all_to_all_v},
      {"alltoallv", "4000000 0 float none -1 100.0 40.00 30.00 0 99.0 40.40 30.30 N/A",
       Collective::all_to_all_v}};
  for (const auto& [program, row, collective] : cases) {
    const std::string table = unnamed_log(4, titles_2022, row);
    for (const auto& [before, file] :
         {std::pair(fmt::format("# Collective test starting: {}_perf_mpi\n", program), std::string()),
          {fmt::format("+ srun {}_perf -g 1\n", program), ""},
          {"", program}}) {
      const busgauge::Run run = formats::parse_measurements(before + table, file + "a.log");
      EXPECT_EQ(run.points.at(0).operation.collective, collective) << before << file;
      EXPECT_EQ(run.groups.at(0).size(), 4) << before << file;
    }
  }
}

TEST(NcclTestsLog, WhatTheNumbersLeaveOpenNeedsAnOptionOrAName) {
  const std::string unchecked =
      unnamed_log(4, titles_2022, "4000000 250000 float none -1 100.0 40.00 30.00 N/A 99.0 40.40 30.30 N/A");
  EXPECT_THAT(test::refusal_of([&] { formats::parse_measurements(unchecked, "a.log"); }),
              HasSubstr("fit all_gather or all_to_all; say which with --log-collective"));
  const auto collective_of = [](const busgauge::Run& run) { return run.points.at(0).operation.collective; };
  EXPECT_EQ(
      collective_of(formats::parse_measurements(unchecked, "a.log", {.collective = Collective::all_to_all})),
      Collective::all_to_all);
  EXPECT_EQ(collective_of(formats::parse_measurements("$ ./build/alltoall_perf -c 0\n" + unchecked, "a.log")),
            Collective::all_to_all);
  EXPECT_EQ(collective_of(formats::parse_measurements(unchecked, "allgather.log")), Collective::all_gather);

  const std::string slow =
      unnamed_log(0, titles_2022, "4000000 1000000 float sum -1 8000 0.50 0.98 0 8000 0.50 0.98 0");
  EXPECT_THAT(test::refusal_of([&] { formats::parse_measurements(slow, "a.log"); }),
              HasSubstr("--log-ranks"));
  EXPECT_EQ(formats::parse_measurements(slow, "a.log", {.ranks = 64}).groups.at(0).size(), 64);
  EXPECT_THAT(test::refusal_of([&] { formats::parse_measurements(slow, "a.log", {.ranks = 4}); }),
              HasSubstr("do not fit --log-ranks 4"));
}

TEST(NcclTestsLog, RecordedFormsGiveTheOutOfPlaceTimes) {
  struct Case {
    const char* file;
    std::size_t points;
    int ranks;
    Bytes last_bytes;
    double last_us;
  };
  for (const Case& each : {Case{"per-iteration.log", 5, 2, 4 * mib, 1890.11},
                           {"per-iteration.json", 5, 2, 4 * mib, 1890.11},
                           {"plain.json", 7, 2, 16 * mib, 3690.55},
                           {"with-json.log", 7, 2, 16 * mib, 3690.55},
                           {"rows-split-by-debug-lines.log", 3, 2, mib, 629.73},
                           {"split-two-groups.log", 5, 2, 4 * mib, 1956.29},
                           {"tagged-3-ranks.log", 5, 3, 4194288, 1227.05},
                           {"timestamps-bf16.log", 5, 2, 4 * mib, 1564.37}}) {
    SCOPED_TRACE(each.file);
    const busgauge::Run run = formats::parse_measurements(recorded_log(each.file), each.file);
    ASSERT_EQ(run.points.size(), each.points);
    EXPECT_EQ(run.groups.at(0).size(), each.ranks);
    EXPECT_EQ(run.points.back().bytes, each.last_bytes);
    EXPECT_NEAR(to_us(run.points.back().time.median), each.last_us, 0.01);
    EXPECT_EQ(std::ranges::count(run.points, DataCheck::passed, &Point::check), each.points);
    EXPECT_TRUE(run.complete && run.shared_gpu);
    EXPECT_EQ(run.versions.at("nccl"), "2.28.9");
    EXPECT_EQ(run.topology.nodes.at(0).gpus.at(0).name, "NVIDIA H200");
  }
  EXPECT_EQ(formats::parse_measurements(recorded_log("all-types-and-ops.log"), "a").points.size(),
            12 * 6 * 2);
  EXPECT_TRUE(formats::parse_measurements(recorded_log("split-two-groups.log"), "a").groups.at(0).concurrent);
  EXPECT_EQ(format_utc(formats::parse_measurements(recorded_log("timestamps-bf16.log"), "a").started.value()),
            "2027-01-01T03:07:31Z");
}

TEST(NcclTestsLog, DebugLinesFromAHostNamedByDigitsAreNotTakenForWrongData) {
  const std::string text = with_replaced(recorded_log("rows-split-by-debug-lines.log"), "vm:", "73f2a:");
  const busgauge::Run run = formats::parse_measurements(text, "a");
  EXPECT_EQ(std::ranges::count(run.points, DataCheck::passed, &Point::check), 3);
}

TEST(NcclTestsLog, PrefixesLostMarksAndLineEndsChangeNothing) {
  const std::string clean = recorded_log("with-json.log");
  for (const std::string& text :
       {with_replaced(clean, "\n", "\n 0: "), with_replaced(clean, "\n", "\r\n\r\n"),
        with_replaced(clean, "\n", "\n2026-01-02T03:04:05Z [pod/a] "), with_replaced(clean, "#", ""),
        with_replaced(clean, " ", "\u00a0"), with_replaced(clean, "\n", "\r"),
        with_replaced(clean, "float", "\x1b[31mfloat\x1b[m"), with_replaced(clean, "  ", " | "),
        with_replaced(clean, " -1 ", " -1Fri Jan 1 06:41:29 2027<stdout>: "), "{\"job\": 7}\n" + clean,
        with_replaced(clean, "\n", "\\n\"}\n{\"log\":\""),
        clean + "Using devices cuda:0\nallocated 16 1024 int values\n"}) {
    const busgauge::Run run = formats::parse_measurements(formats::plain_text(text), "a");
    ASSERT_EQ(run.points.size(), 7);
    EXPECT_EQ(run.points.back().time.median, from_us(3690.55));
    EXPECT_TRUE(run.complete);
  }
}

TEST(NcclTestsLog, ANumberBeforeTheRestOfARowIsNotItsTime) {
  const std::string text =
      with_replaced(recorded_log("rows-split-by-debug-lines.log"), "\n", "\n1798785689 ");
  EXPECT_EQ(formats::parse_measurements(text, "a").points.back().time.median, from_us(629.73));
}

TEST(NcclTestsLog, RowsGatheredFromSeveralLogsAreNotAveraged) {
  const std::string fast = "4000000 1000000 float sum -1 100.0 40.00 60.00 0 99.0 40.40 60.61 0\n";
  const std::string slow = "4000000 1000000 float sum -1 200.0 20.00 30.00 0 198.0 20.20 30.30 0\n";
  const busgauge::Run gathered = formats::parse_measurements(fast + slow, "a");
  ASSERT_EQ(gathered.groups.size(), 2);
  EXPECT_EQ(gathered.points.at(1).time.median, from_us(200));
  EXPECT_EQ(
      formats::parse_measurements(unnamed_log(4, titles_2022, fast + slow), "a").points.at(0).time.samples,
      2);
}

TEST(NcclTestsLog, NeitherARoundingErrorNorAnEllipsisIsWrongData) {
  for (const char* row : {"4000000 1000000 float sum 100.0 40.00 60.00 2e-07 99.0 40.40 60.61 2e-07",
                          "4000000 1000000 float sum -1 100.0 40.00 60.00 0 99.0 40.40 60.61 ..."}) {
    EXPECT_FALSE(has_fault(formats::parse_measurements(row, "a").findings)) << row;
  }
}

TEST(NcclTestsLog, AnyRowThatIsOddOrLeftOutGetsAWarning) {
  const auto warning_with = [](const std::string& before, const std::string& after) {
    return report::wording_of(
               formats::parse_measurements(with_replaced(recorded_log("with-json.log"), before, after), "a")
                   .findings.at(0))
        .message;
  };
  EXPECT_THAT(warning_with("555.57", "55.57"),
              HasSubstr("At 2 MiB, the log's time and bandwidth columns disagree"));
  EXPECT_THAT(warning_with("262144     float", "262144 f4e2m1"), HasSubstr("unknown data type 'f4e2m1'"));
}

TEST(NcclTestsLog, TheCaveatOfSharedGpusSurvivesTheLossOfTheRankLines) {
  const std::string row = "\n4000000 1000000 float sum -1 100.0 40.00 60.00 0";
  EXPECT_TRUE(
      formats::parse_measurements(std::string(report::caveat_of(RunKind::shared_gpu)) + row, "a").shared_gpu);
}

TEST(NcclTestsLog, SettingsAndTransportComeFromDebugLinesAndJsonWithoutCredentials) {
  const std::string lines =
      "h:1:1 [0] NCCL INFO NCCL_P2P_DISABLE set by environment to 1.\n"
      "h:1:1 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct\n# Out of bounds";
  const busgauge::Run run = formats::parse_measurements(
      with_replaced(recorded_log("with-json.log"), "# Out of bounds", lines), "a");
  EXPECT_THAT(run.settings, testing::ElementsAre(testing::Pair("NCCL_P2P_DISABLE", "1")));
  EXPECT_EQ(run.points.at(0).selection.transport.format(), "host-memory");
  EXPECT_THAT(formats::parse_measurements(recorded_log("plain.json"), "a").settings,
              testing::ElementsAre(testing::Pair("NCCL_SOCKET_IFNAME", "lo")));
}

TEST(NcclTestsLog, JsonListsOneGpuForEachProcess) {
  std::string text = with_replaced(recorded_log("per-iteration.json"), R"("ngpus": 1)", R"("ngpus": 4)");
  text = std::regex_replace(text, std::regex(R"("alg_bw": [0-9.]+, "bus_bw": [0-9.]+)"),
                            R"("alg_bw": 2.2, "bus_bw": 3.85)");
  EXPECT_EQ(formats::parse_measurements(text, "a").groups.at(0).size(), 8);
}

TEST(NcclTestsLog, LaunchesShareAGroupUnlessTheyRepeatACollective) {
  const std::string reduce = recorded_log("per-iteration.log");
  const busgauge::Run run = formats::parse_measurements(
      reduce + recorded_log("with-json.log") + reduce + recorded_log("cputime.log"), "a");
  ASSERT_EQ(run.groups.size(), 2);
  EXPECT_EQ(run.groups[1].name, "world, launch 3");
  EXPECT_EQ(run.points.size(), 5 + 7 + 5);
  EXPECT_THAT(report::worded(run.findings).at(0).message, HasSubstr("left out: the cputime column"));
}

TEST(NcclTestsLog, ALogCutAnywhereIsNeverCompleteAndKeepsOnlyTrueTimes) {
  const std::string text = recorded_log("with-json.log");
  const busgauge::Run whole = formats::parse_measurements(text, "a");
  for (std::size_t length = text.find("  512 "); length < text.find("of bounds"); ++length) {
    const busgauge::Run run = formats::parse_measurements(text.substr(0, length), "a");
    EXPECT_FALSE(run.complete);
    EXPECT_FALSE(has_fault(run.findings)) << length;
    EXPECT_EQ(run.points.back().time, whole.points[run.points.size() - 1].time);
  }
}

TEST(NcclTestsLog, WrongDataIsAFault) {
  const std::string good = "4000000 1000000 float sum -1 100.0 40.00 60.00 0 99.0 40.40 60.61 0\n";
  const busgauge::Run in_place = formats::parse_measurements(
      unnamed_log(4, titles_2022,
                  good + "8000000 2000000 float sum -1 200.0 40.00 60.00 0 198.0 40.40 60.61 2.9e+06"),
      "a");
  EXPECT_TRUE(has_fault(in_place.findings));
  EXPECT_EQ(in_place.points.at(0).check, DataCheck::passed);
  EXPECT_EQ(in_place.points.at(1).check, DataCheck::failed);

  const std::string old =
      unnamed_log(4, titles_2019, "4000000 1000000 float sum 100.0 40.00 60.00 1e+00 99.0 40.40 60.61 1e+00");
  const busgauge::Run by_footer = formats::parse_measurements(with_replaced(old, "0 OK", "2 FAILED"), "a");
  EXPECT_TRUE(has_fault(by_footer.findings));
  EXPECT_EQ(by_footer.points.at(0).check, DataCheck::failed);
}

// A launch of all_reduce on these devices, each given as "HOST device N [BUS]".
std::string log_on(const std::vector<std::string>& devices) {
  std::string text = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8\n# Using devices\n";
  for (std::size_t rank = 0; rank < devices.size(); ++rank)
    text += fmt::format("#  Rank {} Group 0 Pid 7 on {} NVIDIA GH200 120GB\n", rank, devices[rank]);
  const double busbw = 40 * bus_factor(Collective::all_reduce, static_cast<int>(devices.size()));
  return text + titles_2022 +
         fmt::format("\n4000000 1000000 float sum -1 100.0 40.00 {0:.2f} 0 100.0 40.00 {0:.2f} 0", busbw) +
         "\n8000000 2000000 float sum -1 200.0 40.00 " +
         fmt::format("{0:.2f} 0 200.0 40.00 {0:.2f} 0", busbw) +
         "\n# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n";
}

TEST(NcclTestsLog, OnlyProofMarksAGpuAsShared) {
  const auto gpus_of = [](const std::vector<std::string>& devices) {
    const busgauge::Run run = formats::parse_measurements(log_on(devices) + log_on(devices), "a");
    const std::size_t gpus = run.topology.nodes.at(0).gpus.size();
    EXPECT_EQ(run.shared_gpu, gpus < devices.size());
    return gpus;
  };
  EXPECT_EQ(gpus_of({"a device 0 [0x01]", "a device 0 [0x01]", "a device 0 [0x01]", "a device 0 [0x01]"}), 4);
  EXPECT_EQ(gpus_of({"a device 0 [0x01]", "a device 1 [0x01]", "a device 0 [0x01]", "a device 1 [0x01]"}), 4);
  EXPECT_EQ(gpus_of({"a device 0 [0x03]", "a device 0 [0x04]", "a device 0 [0x03]", "a device 0 [0x04]"}), 4);
  EXPECT_EQ(gpus_of({"a device 0 [0x00]", "a device 0 [0x00]"}), 2);
  EXPECT_EQ(gpus_of({"a device 0 [0009:01:00]", "a device 0 [0019:01:00]"}), 2);
  EXPECT_EQ(gpus_of({"a device 0 [0000:02:00]", "a device 0 [0000:02:00]"}), 1);
  EXPECT_EQ(gpus_of({"a device 0 [0x10]", "a device 1 [0x28]", "a device 0 [0x10]", "a device 1 [0x28]"}), 2);
}

TEST(NcclTestsLog, AHostIsAllThatStandsBetweenOnAndDevice) {
  for (const std::string name : {"SERVER ", "[host] ", "my device on rack "}) {
    const busgauge::Run run = formats::parse_measurements(
        log_on({name + "X device 0 [0000:02:00]", name + "Y device 0 [0000:02:00]"}), "a");
    ASSERT_EQ(run.topology.nodes.size(), 2);
    EXPECT_EQ(run.ranks.at(1).host, name + "Y");
    EXPECT_EQ(run.topology.nodes[1].gpus.at(0).name, "NVIDIA GH200 120GB");
    EXPECT_FALSE(run.shared_gpu);
  }
  const busgauge::Run blank =
      formats::parse_measurements(log_on({"device 0 [0000:02:00]", "device 0 [0000:02:00]"}), "a");
  EXPECT_EQ(blank.groups.at(0).size(), 2);
  EXPECT_TRUE(blank.ranks.empty() && !blank.shared_gpu);
}

TEST(NcclTestsLog, ACommandLineIsNoRow) {
  for (const std::string command :
       {"srun all_reduce_perf -d int8 -b 1 -e 128M -f 2 -g 1",
        "+ all_reduce_perf --datatype half -n 20 -w 5 -c 1", "./sweep.sh 2 8 float 1 128 2 1"}) {
    const busgauge::Run run =
        formats::parse_measurements(command + '\n' + recorded_log("per-iteration.log"), "a");
    EXPECT_EQ(run.points.size(), 5) << command;
    EXPECT_THAT(run.findings, testing::IsEmpty()) << command;
  }
}

TEST(NcclTestsLog, TwoJobsThatPrintAtOnceAreRefusedHoweverTheyInterleave) {
  const std::string one = log_on({"a device 0 [0x10]", "a device 1 [0x28]"});
  const std::string other = with_replaced(one, " on a ", " on b ");
  const std::array jobs{split(trim(one), '\n'), split(trim(other), '\n')};
  const std::size_t lines = jobs[0].size();
  const std::size_t first_row = 5;
  // The first job is ahead by this many lines.
  for (std::size_t lead = 0; lead <= first_row + 1; ++lead) {
    std::string text;
    for (std::size_t line = 0; line < lines + lead; ++line) {
      if (line < lines) text += fmt::format("{}\n", jobs[0][line]);
      if (line >= lead) text += fmt::format("{}\n", jobs[1][line - lead]);
    }
    EXPECT_THAT(test::refusal_of([&] { formats::parse_measurements(text, "a"); }), HasSubstr("without MPI=1"))
        << text;
  }
  const std::string heading = one.substr(0, one.find("# size"));
  EXPECT_THAT(test::refusal_of([&] {
                formats::parse_measurements(heading + other + one.substr(one.find("8000000")), "a");
              }),
              HasSubstr("2 separate jobs"));
  // A launch that hung and was started again is not that.
  EXPECT_EQ(formats::parse_measurements(heading + one, "a").points.size(), 2);
}

TEST(NcclTestsLog, ItsTableIsReadFromACsv) {
  const std::string plain =
      "size,count,type,redop,root,time,algbw,busbw,#wrong,time,algbw,busbw,#wrong\n"
      "33554432,8388608,float,sum,-1,837.9,40.04,70.08,0,830,40.4,70.75,0\n"
      "134217728,33554432,float,sum,-1,2309.5,58.12,101.7,0,2300,58,102,0\n";
  for (const std::string& text :
       {plain, with_replaced(with_replaced(plain, ",", ";"), ".", ","), with_replaced(plain, ",", "\t"),
        with_replaced(plain, "time,algbw,busbw,#wrong,time,algbw,busbw,#wrong",
                      "Time (us),algbw (GB/s),busbw (GB/s),wrong,ip_time,ip_algbw,ip_busbw,ip_wrong")}) {
    SCOPED_TRACE(text);
    const busgauge::Run run = formats::parse_measurements(text, "a.csv");
    ASSERT_EQ(run.points.size(), 2);
    EXPECT_EQ(run.groups.at(0).size(), 8);
    EXPECT_EQ(run.points[1].operation.collective, Collective::all_reduce);
    EXPECT_EQ(run.points[1].time.median, from_us(2309.5));
    EXPECT_EQ(run.points[1].check, DataCheck::passed);
    EXPECT_TRUE(run.complete);
  }
  EXPECT_TRUE(has_fault(formats::parse_measurements(with_replaced(plain, "102,0", "102,7"), "a").findings));
  EXPECT_EQ(formats::parse_measurements(plain + plain, "a").groups.size(), 2);
  EXPECT_THROW(formats::parse_measurements("nodes,type,algbw,busbw\n2,float,40,70\n", "a"),
               formats::UnknownFormat);
}

TEST(NcclTestsLog, ACsvThatDoesNotTellItsRanksStopsAFolderOnlyIfItHoldsWrongData) {
  const test::Scratch scratch;
  const std::string table =
      "size,count,type,redop,root,time,algbw,busbw,#wrong\n4000000,1000000,float,sum,-1,8000,0.50,0.98,";
  scratch.write("job.log", recorded_log("with-json.log"));
  const auto read = [&] { return formats::read_files_and_folders(std::array{scratch.path().string()}); };
  scratch.write("job.csv", table + "0");
  EXPECT_THAT(report::worded(read().at(0).findings).at(0).message, HasSubstr("--log-ranks"));
  scratch.write("job.csv", table + "5");
  EXPECT_THAT(test::refusal_of(read), HasSubstr("its data check failed"));
}

TEST(NcclTestsLog, WhatIsNoMeasurementIsRefusedWithItsCause) {
  const auto with_row = [](int ranks, const std::string& figures) {
    return unnamed_log(ranks, titles_2022, "4000000 1000000 float sum -1 " + figures);
  };
  const std::string two_ranks = with_row(2, "100.0 40.00 40.00 0 99.0 40.40 40.40 0");
  const std::vector<std::pair<std::string, std::string>> cases{
      {recorded_log("cputime.log"), "cputime"},
      {with_replaced(recorded_log("plain.json"), R"("time")", R"("cpu_time")"), "cputime"},
      {recorded_log("plain.json").substr(0, 900), "cut short"},
      {with_row(1, "100.0 40.00 0.00 0 99.0 40.40 0.00 0"), "a single rank"},
      {with_replaced(two_ranks, "Rank 1", "Rank 0"), "2 separate jobs of a single rank"},
      {"# Collective test starting: all_reduce_perf\n" + with_row(8, "100.0 40.00 60.00 0"),
       "do not fit all_reduce on 8 ranks"},
      {unnamed_log(4, titles_2022, "4000000 250000 float none 0 100.0 40.00 30.00 0 99.0 40.40 30.30 0"),
       "fit gather or scatter"},
      {unnamed_log(4, titles_2022, "4000000 250000 float -1 100.0 30.00 30.00 0 99.0 30.30 30.30 0"),
       "if it is hypercube or alltoallv, say so"},
      {unnamed_log(2, titles_2022, "h: Test NCCL failure common.cu:9 'unhandled'"),
       "at its start; the log says \"Test NCCL failure"},
      {with_row(2, "-5.0 40.00 40.00 0 99.0 40.40 40.40 0"), "a.log:6: '-5.0' is not a possible time"},
      {with_row(2, "nan 40.00 40.00 0 99.0 40.40 40.40 0"), "a.log:6: 'nan'"},
      {with_row(2, "1e999 40.00 40.00 0 99.0 40.40 40.40 0"),
       "a.log:6: the row's time, bandwidths and #wrong cannot be read"},
      {with_row(2, "100.0 40.00\n40.00 N/A 99.0 40.40 40.40 N/A"), "a.log:6: the row's time"},
      {with_row(2, "100.0 40.00 40.00 99.0 40.40 40.40"), "a.log:6: the row's time"},
      {with_row(2, "100.0 -40.00 nan 0"), "a.log:6: '-40.00 nan' are not possible bandwidths"},
      {with_replaced(recorded_log("plain.json"), "0.002013", "-1"), "results[1]: -1 and"},
      {with_replaced(recorded_log("with-json.log"), "32768          4096", "256 32"), "several jobs"},
      {with_replaced(recorded_log("with-json.log"), "32768          4096", "32768 8192"), "several jobs"},
      {"size,count,type,redop,root,time,algbw,busbw\n8,2,float,sum,-1,-9.0,0.00,0.00",
       "a.log:2: time: '-9.0' is not a possible value"},
      {"size,count,type,time (ms),algbw,busbw\n8,2,float,9.0,0.00,0.00", "no row of the table can be read"},
      {with_replaced(two_ranks, "4000000", "-4000000"), "a.log:6: '-4000000 1000000' is not a size"},
      {with_row(2, ""), "a.log:6: the row has no time"},
      {unnamed_log(2, "", "4000000 1000000 float sum -1 12.0 40.00 40.00 0 12.0 40.40 40.40 0"),
       "may be cputime"},
      {R"({"name": 1})", "neither a result file nor"},
      {" \n", "is empty"}};
  for (const auto& each : cases) {
    EXPECT_THAT(test::refusal_of([&] { formats::parse_measurements(each.first, "a.log"); }),
                HasSubstr(each.second));
  }
}

}  // namespace
}  // namespace busgauge
