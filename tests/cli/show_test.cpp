#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

// With $D as the folder of recorded logs, and nccl-tests' names on PATH.
Outcome shell_with_logs(const std::string& command) {
  return Scratch().shell("D='" + (source_folder() / "tests/data/nccl-tests").string() +
                         "'; PATH=$(dirname \"$(command -v busgauge)\")/nccl-tests:$PATH; " + command);
}

TEST(Show, JsonHasTheKeysThatScriptsRelyOnAndNoCredential) {
  const Outcome shown = shell_with_logs("busgauge show $D/plain.json --format json");
  ASSERT_EQ(shown.status, 0) << shown;
  const Json answer = shown.json();
  EXPECT_EQ(answer["complete"], true);
  EXPECT_TRUE(answer["findings"].is_array());
  const Json& point = answer["points"].back();
  EXPECT_EQ(point["collective"], "all_gather");
  EXPECT_EQ(point["scope"], "world");
  EXPECT_EQ(point["group"], "world");
  EXPECT_EQ(point["ranks"], 2);
  EXPECT_EQ(point["bytes"], 16777216);
  EXPECT_EQ(point["time_us"], 3690.551);
  EXPECT_NEAR(point["busbw_gbs"].get<double>(), 2.272996, 1e-5);
  EXPECT_THAT(shown.out, testing::Not(HasSubstr("not-a-real-token")));
}

TEST(Show, TheExitStatusTellsFaultFromBadInputFromUnfinished) {
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"busgauge show $D/plain.json $D/tagged-3-ranks.log", 0, "side by side"},
      {"sed 's/0 OK/3 FAILED/' $D/with-json.log >a && busgauge show a", 1, "wrong data"},
      {"busgauge show $D/cputime.log", 2, "cputime.log:1: the cputime column"},
      {"busgauge show absent.log", 2, "cannot read absent.log"},
      {"busgauge show $D/plain.json --log-collective allgahter", 2, "did you mean 'all_gather'"},
      {"head -n 16 $D/with-json.log | busgauge show /dev/stdin", 3, "did not finish"}};
  for (const auto& [command, status, text] : cases) {
    const Outcome shown = shell_with_logs(command);
    EXPECT_EQ(shown.status, status) << command << shown;
    EXPECT_THAT(shown.out + shown.err, HasSubstr(text));
  }
}

TEST(Show, GradesAgainstASystem) {
  const Outcome shown = shell_with_logs(
      "printf 'gpu: h100-sxm\\ngpus_per_node: 8\\n' >s.yaml; "
      "printf 'collective,ranks,bytes,time_us\\nall_reduce,8,1G,100000\\n' >a.csv; busgauge show a.csv "
      "--system s.yaml --format json");
  ASSERT_EQ(shown.status, 1) << shown;
  EXPECT_EQ(shown.json()["grades"][0]["grade"], "below");
  EXPECT_EQ(shown.json()["findings"][0]["severity"], "fault");
}

TEST(Show, ASystemRejectsWhatIsSlowOrUntested) {
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"8,1G,4200", 0, "PASS"},
      {"8,1G,42000", 1, "FAIL: all_reduce on 8 ranks reaches 44.7 GB/s"},
      {"2,1G,3200", 1, "has 8 GPUs, but no collective that could be judged used more than 2"},
      {"8,1M,30", 1, "too early to tell"}};
  for (const auto& [row, status, text] : cases) {
    const Outcome shown = shell_with_logs(
        fmt::format("printf 'collective,ranks,bytes,time_us,check\\nall_reduce,{},passed\\n' >a.csv; "
                    "busgauge show a.csv a.csv --system hgx-h100",
                    row));
    EXPECT_EQ(shown.status, status) << shown;
    EXPECT_THAT(shown.out, testing::AllOf(HasSubstr(text), HasSubstr("Against the model")));
  }
}

TEST(Show, ACollectiveThatTheModelLacksIsShownButNotJudged) {
  const Outcome shown = shell_with_logs(
      "printf 'collective,ranks,bytes,time_us,check\\ngather,8,1G,4000,passed\\n' >a.csv; "
      "busgauge show a.csv --system hgx-h100");
  EXPECT_EQ(shown.status, 1) << shown;
  EXPECT_THAT(shown.out,
              testing::AllOf(testing::ContainsRegex("gather +1 GiB +235"), HasSubstr("NOT JUDGED")));
}

TEST(NcclTestsFlags, WhatIsNotSupportedIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"all_reduce_perf -u 1", "-u 1 (--unalign) is not supported"},
      {"all_reduce_perf -z 1 -G 1", "which a CUDA graph (-G) cannot do"},
      {"all_gather_perf_mpi --output_file=a.csv", "'a.csv' does not end in .json"},
      {"echo 1 2 >m; NCCL_TESTS_ALLTOALLV_MATRIX_FILE=m alltoallv_perf", "must be square"},
      {"echo -16 >m; NCCL_TESTS_ALLTOALLV_MATRIX_FILE=m alltoallv_perf", "m:1: '-16'"},
      {"echo 1e9 >m; NCCL_TESTS_ALLTOALLV_MATRIX_FILE=m alltoallv_perf --backend tcp", "needs buffers of"},
      {"bisection_perf --backend tcp", "an even number of ranks"},
      {"gather_perf -r 1 --backend tcp", "the root is rank 1, but the group has 1 rank"},
      {"cp \"$(command -v reduce_perf)\" . && ./reduce_perf", "make a link to it"},
      {"all_reduce_perf -q 1", "unknown flag -q"},
      {"all_reduce_perf --minbyets 8", "did you mean --minbytes"},
      {"all_reduce_perf -b", "-b needs a value"},
      {"all_reduce_perf 8", "unexpected argument '8'"},
      {"all_reduce_perf -f 1.5", "-f: '1.5'"},
      {"all_reduce_perf -b 0", "-b: '0'"},
      {"all_reduce_perf -b 1G", "is above -e"},
      {"reduce_scatter_perf -d flaot", "did you mean 'float'"},
      {"broadcast_perf -r -2", "-r: '-2'"},
      {"NCCL_TESTS_SPLIT='MOD 0' all_reduce_perf", "divides by zero"},
      {"NCCL_TESTS_SPLIT='XOR 1' all_reduce_perf", "is not AND, OR, MOD or DIV"}};
  for (const auto& [command, message] : cases) {
    const Outcome refused = shell_with_logs(command);
    EXPECT_EQ(refused.status, 2) << command;
    EXPECT_THAT(refused.err, HasSubstr(message));
  }
  EXPECT_THAT(shell_with_logs("all_reduce_perf -h").out, HasSubstr("-b, --minbytes SIZE"));
}

}  // namespace
}  // namespace busgauge::test
