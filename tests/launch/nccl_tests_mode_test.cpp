#include <gmock/gmock.h>

#include "formats/measurement_files.hpp"
#include "support/doctor.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

const std::string with_stand_ins = "PATH=$(dirname \"$(command -v busgauge)\")/nccl-tests:$PATH; ";

Outcome launch_as_nccl_tests(const std::string& command) {
  return Scratch().shell(with_stand_ins + command + " --backend mpi");
}

// The scripted GPUs take 1 GiB at 20 GB/s, times 1, 2, 3 and so on if they are `uneven`.
Outcome on_scripted_gpus(const std::string& variables, const std::string& flags) {
  return Scratch().shell(fmt::format("{}ln -s busgauge all_reduce_perf && {} ./all_reduce_perf {}",
                                     with_fake_gpus, variables, flags));
}

TEST(NcclTestsMode, PrintsALogThatReadsBackWithItsCaveat) {
  const Outcome run =
      launch_as_nccl_tests("mpirun -np 2 all_gather_perf -b 8 -e 512 -f 8 -g 1 -n 50 -w 5 -d half -c 1");
  ASSERT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, testing::ContainsRegex("\n +0 +0 +half +none +-1 +0.00 "));
  EXPECT_THAT(run.out, HasSubstr("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : "));
  const busgauge::Run log = formats::parse_measurements(run.out, "log");
  EXPECT_EQ(log.backend, Backend::mpi);
  EXPECT_TRUE(log.complete);
  ASSERT_EQ(log.points.size(), 2);
  EXPECT_EQ(log.points[1].operation, (Operation{Collective::all_gather, DataType::fp16, Reduction::none}));
  EXPECT_EQ(log.points[1].bytes, 512);
  EXPECT_EQ(log.points[1].check, DataCheck::passed);
}

TEST(NcclTestsMode, SplitsRanksAndFailsBelowTheMinimum) {
  const Outcome run = launch_as_nccl_tests(
      "NCCL_TESTS_SPLIT='DIV 0x2' NCCL_TESTS_MIN_BW=1000 mpirun -np 4 all_reduce_perf -b 1K -e 1K -c 0");
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, testing::ContainsRegex(
                           "Rank  1 Group  0 .*Rank  2 Group  1 .* N/A\n.*Avg bus bandwidth .* FAILED"));
}

TEST(NcclTestsMode, RepeatsTheSweepUnderOneFooter) {
  const Outcome run = launch_as_nccl_tests("mpirun -np 2 all_reduce_perf -b 1K -e 2K -f 2 -N 2");
  ASSERT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, testing::ContainsRegex("(\n +1024 [^\n]*\n +2048 [^\n]*){2}\n# Out of bounds"));
  EXPECT_EQ(formats::parse_measurements(run.out, "log").points.at(0).time.samples, 2);
}

TEST(NcclTestsMode, TheTimeIsTheMeanOverThreadsUnlessAskedOtherwise) {
  const Seconds unit = Bandwidth::from_gbs(20).time_for(gib);
  const std::vector<std::tuple<std::string, std::string, Seconds>> cases{
      {"uneven", "-t 4", 2.5 * unit},
      {"uneven", "-t 4 -a 0", unit},
      {"uneven", "-t 4 -a 2", unit},
      {"uneven", "-t 4 -a 3", 4 * unit},
      {"uneven", "-g 4", 4 * unit},
      {"uneven", "-t 2 -g 2", 3 * unit},
      {"none", "-t 4 -z 1", unit + from_us(100)}};  // some rank is late in every iteration
  for (const auto& [fault, flags, time] : cases) {
    const Outcome run = on_scripted_gpus("FAKE_GPUS=4 FAKE_FAULT=" + fault, "-b 1G -e 1G " + flags);
    ASSERT_EQ(run.status, 0) << run;
    const busgauge::Run log = formats::parse_measurements(run.out, "log");
    EXPECT_NEAR(log.points.at(0).time.median / time, 1, 1e-4) << flags;
  }
}

TEST(NcclTestsMode, WrongDataInTheTimedLoopFailsEvenWithoutChecks) {
  const Outcome run = on_scripted_gpus("FAKE_GPUS=3 FAKE_FAULT=corrupt_loop", "-g 3 -c 0");
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, testing::ContainsRegex(" 10 .* 10\n# Out of bounds values : 4 FAILED"));
  EXPECT_THAT(run.err, HasSubstr("Wrong data on rank 1"));
}

TEST(NcclTestsMode, SizesStopWhereNcclTestsWouldRunOutOfMemory) {
  const Outcome run = on_scripted_gpus("FAKE_GPUS=2", "-g 2 -b 32G -e 32G");
  EXPECT_THAT(run.out, testing::ContainsRegex("Reducing maxBytes to 26843545600 .*\n +26843545600 "));
}

TEST(NcclTestsMode, TheOtherProgramsCheckTheirDataAndReadBack) {
  const Scratch scratch;
  scratch.write("matrix", "0 0 0 1000\n64 64 0 0\n0 0 0 0\n4000 0 160 0\n");
  const std::vector<std::tuple<std::string, Collective, Bytes, std::size_t>> cases{
      {"gather_perf_mpi -r -1 -z 1", Collective::gather, 4992, 4},
      {"scatter_perf -r 3 -z 2 --backend tcp", Collective::scatter, 4992, 1},
      {"hypercube_perf -z 3 --backend tcp", Collective::hypercube, 4992, 1},
      {"bisection_perf -m 3", Collective::bisection, 5000, 1},
      {"env NCCL_TESTS_ALLTOALLV_MATRIX_FILE=matrix alltoallv_perf --backend tcp", Collective::all_to_all_v,
       4160, 1}};
  for (const auto& [command, collective, bytes, points] : cases) {
    const Outcome run = scratch.shell(
        fmt::format("{}rm -f r.json; BUSGAUGE_BACKEND=mpi mpirun -np 4 {} -b 5000 -e 5000 -n 3 -J r.json",
                    with_stand_ins, command));
    ASSERT_EQ(run.status, 0) << run;
    for (const std::string& text : {run.out, scratch.read("r.json")}) {
      const busgauge::Run log = formats::parse_measurements(text, "log");
      EXPECT_EQ(log.kind(), RunKind::host_memory);
      EXPECT_EQ(log.rank_count(), 4);
      ASSERT_EQ(log.points.size(), points) << text;
      EXPECT_EQ(log.points[0].operation.collective, collective);
      EXPECT_EQ(log.points[0].bytes, bytes);
      EXPECT_EQ(log.points[0].check, DataCheck::passed);
    }
  }
}

// DCGM starts one rank, by the path that a link resolves to.
TEST(NcclTestsMode, ASingleRankPrintsBothFootersUnderAResolvedName) {
  const Outcome run = launch_as_nccl_tests(
      "ln -s \"$(command -v all_reduce_perf)\" link && \"$(realpath link)\" -b 1K -e 1K -d all -o all");
  ASSERT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, HasSubstr("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0 \n"));
}

TEST(NcclTestsMode, WithoutAGpuItFails) {
  const Outcome run = Scratch().shell(with_stand_ins + "CUDA_VISIBLE_DEVICES=-1 all_reduce_perf");
  EXPECT_EQ(run.status, 2) << run;
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, HasSubstr("--backend mpi"));
}

TEST(NcclTestsMode, EndlessCyclesPrintAsTheyGoAndLeaveWholeJson) {
  const Scratch scratch;
  scratch.write("r.json", "kept");
  const Outcome run = scratch.shell(with_stand_ins + R"(
    A_TOKEN=secret all_reduce_perf -b 1 -e 1 -N 0 -J r.json --backend tcp >log & pid=$!
    for _ in $(seq 600); do (( $(grep -c float log) > 3 )) && break; sleep 0.05; done
    cat /proc/$pid/comm; kill $pid; wait $pid)");
  EXPECT_EQ(run.status, 3) << run;
  EXPECT_EQ(run.out, "all_reduce_perf\n");
  EXPECT_THAT(scratch.read("log"), testing::Not(HasSubstr("Out of bounds")));
  EXPECT_EQ(scratch.read("r.json"), "kept");
  EXPECT_THAT(scratch.read("r.json.0"), testing::Not(HasSubstr("secret")));
  EXPECT_GT(Json::parse(scratch.read("r.json.0")).at("results").size(), 3);
}

}  // namespace
}  // namespace busgauge::test
