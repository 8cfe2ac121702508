#include "report/run_report.hpp"

#include <gmock/gmock.h>

#include "formats/measurement_files.hpp"
#include "report/nccl_tests_table.hpp"
#include "report/wording/wording.hpp"
#include "support/made_up_runs.hpp"
#include "support/process.hpp"
#include "support/report_text.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string shown_as(report::Format format, std::span<const busgauge::Run> runs) {
  return test::report_text(report::run_report(runs), {format});
}
std::string shown_as(report::Format format, const busgauge::Run& run) {
  return shown_as(format, std::span(&run, 1));
}

busgauge::Run version_one_run() {
  return formats::read_measurements(test::source_folder() / "tests/data/results/version-1.jsonl");
}

busgauge::Run table_run(const std::string& label, const std::string& rows) {
  return formats::parse_measurements("collective,ranks,bytes,time_us,scope,group\n" + rows, label);
}

TEST(RunReport, TheCaveatComesFirstTheVerdictLastAndWrongDataGetsNoFigure) {
  const busgauge::Run run = version_one_run();
  const std::string text = shown_as(report::Format::table, run);
  const auto lines = split(text, '\n');
  EXPECT_EQ(lines.at(lines.size() - 2), "FAIL: made-up-b: Rank 2 got wrong data");
  EXPECT_EQ(lines.at(3), report::caveat_of(run.kind()));
  for (const char* part : {"wrong data", "RING", "host_to_gpu", "52.4", "port_xmit_data",
                           "given in matrix.txt", "NCCL_P2P_LEVEL"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, Not(HasSubstr("50.0 us")));
}

TEST(RunReport, AnIncompleteRunOutranksAFaultAndAFailedPointIsOne) {
  busgauge::Run run = version_one_run();
  run.findings.clear();
  EXPECT_EQ(report::exit_status_of({&run, 1}), ExitStatus::fault);
  EXPECT_EQ(Json::parse(shown_as(report::Format::json, run))["findings"][0]["severity"], "fault");
  run.points.pop_back();
  EXPECT_EQ(report::exit_status_of({&run, 1}), ExitStatus::fine);
  run = {.findings = {{Code::rank_failed, Severity::fault, Subject::of_host("node1")}}};
  EXPECT_EQ(report::exit_status_of({&run, 1}), ExitStatus::unfinished);
  EXPECT_THAT(shown_as(report::Format::table, run), HasSubstr("FAIL: the job did not finish; "));
}

TEST(RunReport, TheCsvReadsBackWithItsCaveats) {
  busgauge::Run run = version_one_run();
  run.backend = Backend::mpi;
  run.complete = false;
  run.groups[0].name = "=cmd(), \"quoted\"";
  const busgauge::Run back = formats::parse_measurements(shown_as(report::Format::csv, run), "back.csv");
  EXPECT_TRUE(back.backend == Backend::mpi && back.shared_gpu && !back.complete);
  EXPECT_EQ(back.groups, run.groups);
  ASSERT_EQ(back.points.size(), run.points.size());
  for (std::size_t i = 0; i < run.points.size(); ++i) {
    const auto essence = [&](const Point& point) {
      return std::tuple(point.operation, point.bytes, point.time.median, point.check, point.selection);
    };
    EXPECT_EQ(essence(back.points[i]), essence(run.points[i])) << i;
  }
  EXPECT_EQ(back.findings.size(), 1);  // the wrong data, and no column that was not read
}

TEST(RunReport, ATierShowsItsSlowestGroupNeverAMean) {
  const std::string text = shown_as(report::Format::table, table_run("a.csv",
                                                                     "all_reduce,2,1000000,100,rail,gpu0\n"
                                                                     "all_reduce,2,1000000,400,rail,gpu1\n"));
  EXPECT_THAT(text, testing::ContainsRegex("rail +2 +2 alone +all_reduce +977 KiB +2.50 +10.0\n"));
  EXPECT_THAT(text, testing::ContainsRegex("gpu1 +2.50\ngpu0 +10.0\n"));
}

TEST(RunReport, ATierShowsItsWorstGrade) {
  // The second group is the slower at the largest size only.
  const busgauge::Run run = table_run("a.csv",
                                      "all_reduce,8,256M,9000,node,a\nall_reduce,8,512M,9000,node,a\n"
                                      "all_reduce,8,1G,4100,node,a\nall_reduce,8,256M,1100,node,b\n"
                                      "all_reduce,8,512M,2150,node,b\nall_reduce,8,1G,4200,node,b\n");
  const ClusterTopology system = test::system_of("gpu: h100-sxm");
  EXPECT_THAT(test::report_text(report::judged_run_report({&run, 1}, {.system = system}).report, {}),
              testing::AllOf(testing::ContainsRegex("% +[0-9]+ to [0-9]+ +[0-9]+ +fail +below"),
                             HasSubstr("Assumed: gpus_per_node: 8")));
}

TEST(RunReport, RunsOfOtherShapesMeetAtTheLargestSizeThatBothReached) {
  const std::vector runs{
      table_run("a.csv", "all_reduce,2,1M,100\nall_reduce,2,1G,10000\nall_gather,2,1M,50,node\n"),
      table_run("b.csv", "all_reduce,4,1M,100\n")};
  const std::string text = shown_as(report::Format::table, runs);
  EXPECT_THAT(text, testing::ContainsRegex("world +all_reduce +1 MiB +10.5 .2 ranks. +15.7 .4 ranks.\n"));
  EXPECT_THAT(text, testing::ContainsRegex("node +all_gather +1 MiB +10.5 .2 ranks.\n"));
  EXPECT_EQ(Json::parse(shown_as(report::Format::json, runs))["points"].back()["file"], "b.csv");
}

TEST(RunReport, ALargeClusterFitsOnAFewScreensAndShowsItsSlowHost) {
  busgauge::Run run = test::run_on(test::hgx_server, 128);
  run.complete = true;
  test::ClusterSimulator({.nvlinks = {8 * 77}, .slowdown = 0.4}, 1).measure_all(run);
  const std::string text = shown_as(report::Format::table, run);
  EXPECT_LT(split(text, '\n').size(), 300);
  EXPECT_THAT(text, HasSubstr("\nnode77"));
  const report::Document page = report::run_report({&run, 1}).document();
  EXPECT_TRUE(std::ranges::any_of(page.blocks, [](const report::Block& block) {
    return std::holds_alternative<report::HeatMap>(block);
  }));
}

TEST(NcclTestsTable, HasTheColumnsOfARecordedLogAndFailsItsFooter) {
  const Operation gather{Collective::all_gather, DataType::fp16, Reduction::none};
  report::NcclTestsJob job{.program = "all_gather_perf"};
  report::NcclTestsRow row{.operation = gather,
                           .ranks = 3,
                           .shape = shape_of(gather.collective, gather.type, 4 * mib, 3),
                           .halves = {{{from_us(1227.05)}, {from_us(1305.99)}}}};

  const std::string recorded =
      test::Scratch().read(test::source_folder() / "tests/data/nccl-tests/tagged-3-ranks.log");
  const std::string printed = report::nccl_tests_header(job, {}, {}) + report::nccl_tests_row(job, row) +
                              report::nccl_tests_footer(job, {});
  for (const char* mark : {"out-of-place", "redop", "(elements)", "4194288", "Out of bounds", "concluded"}) {
    const std::size_t start =
        recorded.rfind("<stdout>:", recorded.find(mark)) + std::string("<stdout>:").size();
    EXPECT_THAT(printed, HasSubstr('\n' + recorded.substr(start, recorded.find('\n', start) + 1 - start)));
  }

  job.least_average_gbs = 1.3;  // the row of zeros halves the average, to 1.10
  row.halves[1].wrong_elements = 7;
  row.halves[1].wrong_ranks = 1;
  report::NcclTestsTotals totals;
  totals.add({.operation = gather, .ranks = 3});
  totals.add(row);
  EXPECT_THAT(report::nccl_tests_row(job, row), testing::EndsWith("  7\n"));
  EXPECT_THAT(report::nccl_tests_footer(job, totals),
              testing::ContainsRegex("values : 1 FAILED\n# Avg bus bandwidth +: 1.10[0-9]* FAILED"));
}

}  // namespace
}  // namespace busgauge
