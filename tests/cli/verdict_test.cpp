// Inputs that must not pass, and the verdict in every format.

#include <gmock/gmock.h>

#include <string>
#include <tuple>
#include <vector>

#include "core/text.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// In a copy of the inputs, to which it adds good.log: two healthy nodes of quote.yaml.
Outcome among_verdict_inputs(const std::string& command) {
  return Scratch().shell(
      fmt::format("cp -r '{}'/. . && sed '/Avg bus/q' failed-launch-ignored/two-launches.log >good.log && {}",
                  (source_folder() / "tests/data/verdicts").string(), command));
}

std::string last_line_of(const Outcome& outcome) {
  return std::string(split(trim(outcome.out), '\n').back());
}

struct VerdictCase {
  std::string arguments;
  int status = 0;
  std::string last_line;  // a regular expression
  std::string elsewhere{};
  std::string nowhere = "No fault";
};

void expect_verdicts(const std::vector<VerdictCase>& cases) {
  for (const VerdictCase& each : cases) {
    SCOPED_TRACE(each.arguments);
    const Outcome shown = among_verdict_inputs("busgauge show " + each.arguments);
    EXPECT_EQ(shown.status, each.status) << shown;
    EXPECT_THAT(last_line_of(shown), ContainsRegex(each.last_line));
    EXPECT_THAT(shown.out, AllOf(HasSubstr(each.elsewhere), Not(HasSubstr(each.nowhere))));
  }
}

TEST(Verdicts, AQuotePassesOnlyWhatItPromised) {
  expect_verdicts({
      {"good.log --system quote.yaml --strict", 0, "^PASS: "},
      {"a100.log --system quote.yaml", 1, "^FAIL: Not as described.*A100"},
      {"network-range-too-low/healthy.log --system network-range-too-low/system.yaml", 0, "^PASS: "},
      {"network-range-too-low/half.log --system network-range-too-low/system.yaml", 1, "^FAIL: .*47.9 GB/s"},
      {"short-sweep-passes-strict/to-8G.log --system quote.yaml", 1,
       "^FAIL: ", "only one of the node's NICs"},
      {"short-sweep-passes-strict/to-128M.log --system quote.yaml", 1, "^FAIL: "},
      {"some-rank-lines/run.log --system hgx-h100", 1, "^FAIL: Not as described",
       "16 ranks on 2 hosts, NVIDIA A100"},
      {"collapse-wrong-cause/run.log --system collapse-wrong-cause/system.yaml", 1,
       "^FAIL: ", "Likely cause: packet loss or congestion", "NCCL_PROTO"},
  });
}

TEST(Verdicts, MissingEvidenceIsNoPass) {
  expect_verdicts({
      {"a100.log --strict", 1, "^NOT JUDGED: "},
      {"data-check-not-required/c0.log --system quote.yaml", 1, "^NOT JUDGED: The data was not checked"},
      {"data-check-not-required/wrong.csv --system quote.yaml", 1, "^FAIL: .*wrong data"},
      {"failed-launch-ignored/two-launches.log --system quote.yaml", 3, "^NOT JUDGED: .*did not finish",
       "no CUDA-capable device"},
      {"folder-drops-failed-log/pasted --system quote.yaml", 1, "^FAIL: .*all_gather.md"},
      {"folder-drops-failed-log/nested --system quote.yaml", 1, "^NOT JUDGED: .*nested/rerun"},
      {"folder-drops-failed-log/nested{,/rerun} --system quote.yaml", 1, "^FAIL: .*wrong data", "",
       "subfolder"},
      {"<(grep -v '^ *[0-9]\\{8,\\} ' short-sweep-passes-strict/to-128M.log) --system quote.yaml", 1,
       "^NOT JUDGED: .*ends at 8 MiB.*sizes up to [0-9]+ .iB are needed"},
      {"<(sed 's/,512$/,0/' data-check-not-required/wrong.csv) --system quote.yaml", 0,
       "^PASS: ", "The measurements do not show this"},
  });
}

TEST(Verdicts, ABareLogSaysWhatItsFigureAmountsTo) {
  expect_verdicts({
      {"slow-network-no-system/run.log", 0,
       "^NOT JUDGED: ", "112 Gb/s of NICs per node. Nodes of 8 H100 SXM usually have 8 x 400"},
      {"slow-network-no-system/run.log --strict", 1, "^NOT JUDGED: "},
      {"plugin-off/run.log", 0, "^NOT JUDGED: ", "NCCL is not using the fast fabric", "NCCL_PROTO"},
      {"collapse-wrong-cause/run.log", 0, "^NOT JUDGED: ", "packet loss or congestion", "fast fabric"},
      {"<(grep -v 'wk-1' some-rank-lines/run.log)", 0, "^NOT JUDGED: ", "16 ranks, NVIDIA A100"},
      {"<(grep -v 'wk-1' some-rank-lines/run.log) --system quote.yaml", 1, "^FAIL: Not as described"},
  });
}

TEST(Verdicts, AMinimumComesFromAFlagAFileOrTheEnvironment) {
  expect_verdicts({
      {"good.log --min-busbw 430", 0, "^PASS: .*the minimum"},
      {"good.log --min-busbw 450", 1,
       "^FAIL: all_reduce on world reaches 440 GB/s at 8 GiB, below the minimum of 450"},
      {"good.log --min-busbw 430,all_gather=1", 1, "^NOT JUDGED: No all_gather"},
      {"good.log --min-busbw rail=1", 1, "^NOT JUDGED: .*rail"},
      {"good.log --system <(cat quote.yaml; echo 'min_busbw: 450 GB/s')", 1, "^FAIL: "},
      {"good.log --system <(cat quote.yaml; echo 'min_busbw: {world: 450}') --min-busbw 430", 0, "^PASS: "},
      {"short-sweep-passes-strict/to-8G.log --system quote.yaml --min-busbw 1", 1,
       "^FAIL: .*healthy hardware"},
  });
  EXPECT_EQ(among_verdict_inputs("NCCL_TESTS_MIN_BW=450 busgauge show good.log").status, 1);
  EXPECT_EQ(among_verdict_inputs("NCCL_TESTS_MIN_BW=0 busgauge show good.log").status, 0);
  for (const char* wrong : {"0", "nan", "400Gb/s", "rial=4", "1,000", "4,world=5", "rail:node=4", "rail="}) {
    const Outcome refused =
        among_verdict_inputs(fmt::format("busgauge show good.log --min-busbw '{}'", wrong));
    EXPECT_EQ(refused.status, 2) << wrong;
    EXPECT_THAT(refused.err, HasSubstr("--min-busbw: "));
  }
}

TEST(Verdicts, LogsOfPairsNameTheSlowHost) {
  expect_verdicts({{"pair-logs-slow-host", 1, "^FAIL: n1 reaches 56% of the other hosts",
                    "No other log shows that n5 and n6"},
                   {"pair-logs-slow-host/{n1-n2,n3-n4}.log", 0, "^NOT JUDGED: "}});
  EXPECT_EQ(among_verdict_inputs("busgauge show pair-logs-slow-host --format hostlist").out, "n1\n");
  EXPECT_EQ(
      among_verdict_inputs("cat pair-logs-slow-host/* | busgauge show - --format hostlist --hide-hosts").out,
      "host-1\n");
}

TEST(Verdicts, EveryFormatAgreesWithTheExitStatus) {
  const std::vector<std::tuple<std::string, std::string, int, std::string>> cases{
      {"good.log --system quote.yaml", "pass", 0, "<system-out>PASS"},
      {"a100.log --system quote.yaml", "fail", 1, "<failure message=\"FAIL"},
      {"good.log", "not_judged", 0, "<skipped message=\"NOT JUDGED"},
      {"good.log --strict", "not_judged", 1, "<failure message=\"NOT JUDGED"}};
  for (const auto& [arguments, verdict, status, junit] : cases) {
    SCOPED_TRACE(arguments);
    const auto shown_as = [command = "busgauge show " + arguments, expected = status](const char* format) {
      Outcome shown = among_verdict_inputs(fmt::format("{} --format {}", command, format));
      EXPECT_EQ(shown.status, expected) << format;
      return shown;
    };
    const Json answer = shown_as("json").json();
    EXPECT_EQ(answer["verdict"], verdict);
    EXPECT_EQ(answer["hosts"][1], Json({{"name", "gpu02"}, {"verdict", verdict}}));
    EXPECT_THAT(shown_as("junit").out, ContainsRegex("name=\"verdict\">[ \n]*" + junit));
    EXPECT_THAT(shown_as("prometheus").out,
                AllOf(HasSubstr(fmt::format("verdict=\"{}\"", verdict)),
                      HasSubstr(fmt::format("busgauge_show_exit_status {}\n", status))));
    EXPECT_THAT(shown_as("csv").out,
                AllOf(HasSubstr(",verdict\n"), testing::EndsWith(fmt::format(",{}\n", verdict))));
    EXPECT_THAT(shown_as("html").out,
                AllOf(ContainsRegex("</h1>\n<p class=\"verdict"), HasSubstr("was not checked")));
    EXPECT_EQ(shown_as("hostlist").out, verdict == "fail" ? "gpu01\ngpu02\n" : "");
  }
}

TEST(Verdicts, AFailedRunStillFailsAsACsv) {
  const Outcome shown =
      among_verdict_inputs("busgauge show a100.log --system quote.yaml --format csv | busgauge show -");
  EXPECT_EQ(shown.status, 1);
  EXPECT_THAT(last_line_of(shown), StartsWith("FAIL: "));
}

TEST(Verdicts, OnlyATerminalGetsColour) {
  const std::string on_a_terminal = "script -qec 'busgauge show a100.log --system quote.yaml' /dev/null";
  EXPECT_THAT(last_line_of(among_verdict_inputs("NO_COLOR= TERM=xterm " + on_a_terminal)),
              StartsWith("\x1b[1;31mFAIL"));
  EXPECT_THAT(last_line_of(among_verdict_inputs("NO_COLOR=1 TERM=xterm " + on_a_terminal)),
              StartsWith("FAIL"));
}

TEST(Verdicts, AHostListRunsNoCommand) {
  const Outcome shown = among_verdict_inputs(
      "sed 's/gpu02/a;id/' a100.log | busgauge show - --system quote.yaml --format hostlist");
  EXPECT_EQ(shown.out, "gpu01\n'a;id'\n");
  EXPECT_EQ(among_verdict_inputs("busgauge topo gpu-off-nvlink/topo.txt --format hostlist").status, 2);
}

TEST(Verdicts, AFaultIsNotTakenForTheDesign) {
  const Json topology = among_verdict_inputs("busgauge topo gpu-off-nvlink/topo.txt --format json").json();
  EXPECT_THAT(topology["findings"].at(0)["message"], HasSubstr("GPU 2"));
  const Outcome shown = among_verdict_inputs(
      "cd gpu-off-nvlink; busgauge topo topo.txt --as-system --gpu b200 | tee s.yaml; busgauge show run.log "
      "--system s.yaml");
  EXPECT_EQ(shown.status, 1);
  EXPECT_THAT(shown.out,
              AllOf(HasSubstr("kind: switch, domain: 8"), HasSubstr("sockets: 2"), HasSubstr("\nFAIL: ")));
  EXPECT_THAT(shown.err, HasSubstr("GPU 2"));
}

TEST(Verdicts, AMatrixOfPciePathsSaysNothingOfNvlink) {
  const Outcome shown = among_verdict_inputs(
      "cd topo-pcie-only-matrix; busgauge topo topo.txt; busgauge topo topo.txt --as-system --gpu h100-sxm");
  EXPECT_THAT(shown.out, AllOf(HasSubstr("NVLink unknown"), ContainsRegex("Assumed.*nvlink.kind: switch")));
  const Outcome without_command = among_verdict_inputs(
      "sed 1d topo-pcie-only-matrix/topo.txt | busgauge topo - --as-system --gpu h100-sxm");
  EXPECT_THAT(without_command.out, HasSubstr("kind: switch"));
  EXPECT_THAT(without_command.err, HasSubstr("no two of the GPUs"));
}

TEST(Verdicts, AProcessWithoutItsRankDoesNotCheckItselfAlone) {
  const Outcome refused = Scratch().shell(
      "WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 BUSGAUGE_TOKEN=0123456789abcdef busgauge doctor");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("RANK is not set"));
}

}  // namespace
}  // namespace busgauge::test
