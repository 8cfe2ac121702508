#include "support/hidden_hosts.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// secret02.log is of a launch that died, and h100.log is from a host called h100. secret-a.jsonl has a record
// of each kind, and a finding in words only.
class HiddenHosts : public testing::Test {
 protected:
  HiddenHosts() {
    std::filesystem::copy(source_folder() / "tests/data/hide-hosts", scratch.path());
    scratch.shell(
        fmt::format("sed 's/made-up/secret/g; s/Rank 2 got/SECRET-B.lab.example.org (10.1.2.3) got/; "
                    "s/matrix.txt/secret-b.txt/' "
                    "'{}/tests/data/results/version-1.jsonl' >secret-a.jsonl\n"
                    "sed 's/\"failed\"/\"passed\"/' secret-a.jsonl >secret-b.jsonl\n"
                    "sed 's/secret02/secret03/' secret01_allreduce.log >secret03.log",
                    source_folder().string()));
  }

  Scratch scratch;
};

TEST_F(HiddenHosts, NoNameSurvivesInAnyFormat) {
  scratch.write("secret02.yaml",
                "{gpu: h100-sxm, gpus_per_node: 8, nodes: 4, measurements: [secret01_allreduce.log]}");
  for (const char* command :
       {"show secret01_allreduce.log", "show secret-a.jsonl",
        "show secret-a.jsonl secret01_allreduce.log secret03.log",
        "show secret01_allreduce.log --system secret02.yaml", "topo secret-a.jsonl",
        "compare secret03.log --baseline secret01_allreduce.log secret02.log",
        "compare secret02.log --baseline h100.log", "compare secret-a.jsonl --baseline secret-b.jsonl",
        "history .", "expect --system secret01_allreduce.log",
        "predict --system secret01_allreduce.log,secret02.yaml --model 7B"}) {
    expect_hidden_in_every_format(scratch, std::string("busgauge ") + command, "secret");
  }
  EXPECT_THAT(scratch.shell("busgauge show secret-a.jsonl --hide-hosts").out,
              HasSubstr("host-2 (address-2) got"));
  EXPECT_THAT(scratch.shell("busgauge topo secret-a.jsonl --as-system --hide-hosts").out,
              AllOf(HasSubstr("gpu:"), Not(HasSubstr("secret"))));
}

TEST_F(HiddenHosts, ASystemOfMeasurementsIsNamedByItsAlias) {
  for (const std::string command : {"expect", "predict --model 7B"}) {
    EXPECT_THAT(scratch.shell("busgauge " + command + " --system secret01_allreduce.log --hide-hosts").out,
                HasSubstr("host-1_allreduce.log"));
  }
}

TEST_F(HiddenHosts, AHostNamedAfterItsGpuLeavesTheGpuAlone) {
  const Outcome outcome = scratch.shell("busgauge show h100.log --system hgx-h100 --hide-hosts");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("NVIDIA H100 80GB HBM3"), HasSubstr("host-1.log"),
                                 Not(HasSubstr("gpu02")), Not(HasSubstr("hgx-host"))));
}

TEST_F(HiddenHosts, AHostHasOneAliasInAllFiles) {
  const Json answer =
      scratch
          .shell("busgauge compare secret03.log --baseline secret01_allreduce.log --hide-hosts --format json")
          .json();
  EXPECT_EQ(answer["run"], "host-2.log");
  EXPECT_EQ(answer["baselines"][0], "host-1_allreduce.log");
  EXPECT_EQ(answer["differences"],
            Json::parse(R"([{"what": "host of node 1", "before": "host-3", "after": "host-2"}])"));
}

TEST_F(HiddenHosts, RunsKeepTheOrderOfTheirRealNames) {
  const Outcome outcome = scratch.shell(
      "cp secret01_allreduce.log secret02_a.log; cp secret01_allreduce.log secret03_a.log\n"
      "busgauge compare secret03.log --baseline secret0?_a.log --hide-hosts --format json");
  EXPECT_EQ(outcome.json()["baselines"], Json::parse(R"(["host-3_a.log", "host-2_a.log"])"));
}

TEST_F(HiddenHosts, ErrorsAreHiddenToo) {
  const std::pair<const char*, const char*> cases[] = {
      {"show secret02.log", "host-2.log:1: the log has no result rows"},
      {"show secret01_allreduce.log secret02.absent", "host-2.absent"},
      {"expect --system secret02.log", "host-2.log:1"},
      {"expect --system secret-a.jsonl", "host-1.jsonl: its data check failed"},
      {"history secret02.log", "host-2.log did not finish"},
      {"compare secret03.log --baseline secret01.absent", "host-1.absent"},
      {"compare secret03.log --baseline secret-b.jsonl", "host-2.log has 16 ranks, but host-4.jsonl has 3"}};
  for (const auto& [command, said] : cases) {
    const Outcome outcome = scratch.shell(fmt::format("busgauge {} --hide-hosts", command));
    EXPECT_EQ(outcome.status, std::string_view(command) == "show secret02.log" ? 3 : 2) << command;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(said), Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace busgauge::test
