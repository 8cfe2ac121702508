#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

// A folder with five recorded launches of an unchanged, noisy system, and `slowed FACTOR FILE`, which
// multiplies a log's times from 1 MiB up.
class RecordedLaunches : public testing::Test {
 protected:
  RecordedLaunches() { std::filesystem::copy(source_folder() / "docs/examples/launches", scratch.path()); }

  Outcome shell(const std::string& command) const {
    return scratch.shell(
        R"(slowed() { awk -v f="$1" '$1 + 0 >= 1048576 { for (i = 6; i <= 10; i += 4) {
             $i = sprintf("%.2f", $i * f); $(i+1) = sprintf("%.2f", $(i+1) / f); $(i+2) = sprintf("%.2f", $(i+2) / f) } } 1' "$2"; }
        )" +
        command);
  }

  Scratch scratch;
};

TEST_F(RecordedLaunches, EachPassesAgainstTheOthersAndFailsWhenSlowed) {
  for (int launch = 1; launch <= 5; ++launch) {
    const std::string others = fmt::format("--baseline launch[!{}].log --format json", launch);
    const Outcome unchanged = shell(fmt::format("busgauge compare launch{}.log {}", launch, others));
    EXPECT_EQ(unchanged.status, 0) << unchanged;
    const Outcome slowed =
        shell(fmt::format("slowed 1.5 launch{}.log >slow.log; busgauge compare slow.log {}", launch, others));
    EXPECT_EQ(slowed.status, 1) << slowed;
    EXPECT_EQ(slowed.json()["verdict"], "regressed");
    EXPECT_EQ(slowed.json()["findings"][0]["severity"], "fault");
  }
}

TEST_F(RecordedLaunches, CompareExitsAsDocumented) {
  struct Case {
    const char* command;
    int status;
    const char* said;
  };
  const Case cases[] = {
      {"busgauge compare launch1.log --baseline launch1.log", 0, "Verdict: unclear"},
      {"busgauge compare launch1.log --baseline ./launch1.log --strict", 1, "against no earlier run"},
      {"busgauge compare launch1.log --baseline launch2.log --format csv", 0,
       "same,Measured with ranks on a shared GPU"},
      {"slowed 1.5 launch1.log >slow.log; busgauge compare slow.log --baseline .", 1, "against 5 baselines"},
      {"busgauge compare slow.log --baseline launch?.log --threshold 100%", 0, "Threshold  100%"},
      {"slowed 1.05 launch1.log >a.txt; busgauge compare a.txt --baseline launch1.log", 0,
       "Verdict: unclear"},
      {"busgauge compare a.txt --baseline launch1.log --strict", 1, "Verdict: unclear"},
      {"head -30 launch1.log >cut.log; busgauge compare cut.log --baseline launch[2-5].log", 3, "incomplete"},
      {"busgauge compare launch1.log --baseline cut.log", 2, "did not finish"},
      {"head -8 launch1.log >dead.log; busgauge compare dead.log --baseline launch2.log --format junit", 3,
       "no result rows"},
      {": >empty.log; busgauge compare empty.log --baseline launch2.log", 3, "is empty"},
      {"echo hello >notes; busgauge compare launch1.log --baseline .", 0, "notes holds no measurements"},
      {"busgauge compare launch1.log --baseline launch2.log notes", 2, "notes holds no measurements"},
      {"busgauge compare . --baseline launch2.log", 2, "is a folder"},
      {"sed '20s/0$/7/' launch1.log >wrong.log; busgauge compare wrong.log --baseline launch2.log", 1,
       "wrong"},
      {"printf 'collective,ranks,bytes,time_us\\nall_reduce,4,8,20\\n' >four.csv\n"
       "busgauge compare four.csv --baseline launch1.log",
       2, "four.csv has 4 ranks, but launch1.log has 2 ranks"},
      {"busgauge compare launch1.log --baseline absent.log", 2, "absent.log"},
      {"busgauge compare launch1.log --baseline launch2.log --threshold -3", 2, "--threshold"},
      {"busgauge compare launch1.log --baseline launch2.log --strategy ddp", 2, "needs --model"},
  };
  for (const Case& given : cases) {
    const Outcome outcome = shell(given.command);
    EXPECT_EQ(outcome.status, given.status) << given.command << outcome;
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr(given.said)) << given.command;
  }
}

TEST_F(RecordedLaunches, CompareSaysWhatChangedAndWhatItCostsAStep) {
  const Outcome outcome = shell(
      "slowed 2 launch1.log | sed 's/22809/22902/g' >slow.log\n"
      "busgauge compare slow.log --baseline launch1.log --model gpt2 --strategy ddp --format json");
  ASSERT_EQ(outcome.status, 1) << outcome;
  const Json answer = outcome.json();
  EXPECT_EQ(answer["differences"][0]["after"], "2.29.2");
  const Json& cost = answer["step_cost"];
  EXPECT_NEAR(cost["communication_s"].get<double>() / cost["baseline_communication_s"].get<double>(), 2,
              0.01);
  EXPECT_GT(cost["added_s"], 0);
  EXPECT_LE(cost["added_s"], cost["baseline_communication_s"].get<double>() * 1.01);
}

TEST_F(RecordedLaunches, HistoryNamesTheFirstBadRunAndTheDamagedFile) {
  const Outcome outcome = shell(R"(mkdir nights
    for night in {1..20}; do slowed $((night > 12 ? 2 : 1)) launch$((night % 5 + 1)).log >nights/night$night.log; done
    echo garbage >nights/night7.log
    busgauge history nights --format json)");
  ASSERT_EQ(outcome.status, 1) << outcome;
  const Json answer = outcome.json();
  ASSERT_EQ(answer["changes"].size(), 1) << outcome;
  EXPECT_EQ(answer["changes"][0]["first_run"], "nights/night13.log");
  EXPECT_EQ(answer["changes"][0]["direction"], "slower");
  EXPECT_EQ(answer["runs"], 19);
  EXPECT_THAT(answer["findings"][1]["subject"].get<std::string>(), HasSubstr("night7.log"));
  EXPECT_THAT(shell("cat nights/night{8..20}.log >all.log; busgauge history all.log").out,
              HasSubstr("since launch 6 of all.log"));
  // A link to the latest of two bad nights is not a third.
  const Outcome two_bad =
      shell("rm nights/night{13..18}.log; ln -s night20.log nights/tonight.log; busgauge history nights");
  EXPECT_EQ(two_bad.status, 1);
  EXPECT_THAT(two_bad.out, HasSubstr("No lasting change in 13 runs. The latest run is slow."));
  EXPECT_THAT(shell(": >nights/night21.log; busgauge history nights").out,
              HasSubstr("The latest run did not finish."));
  EXPECT_EQ(shell("mkdir empty; busgauge history empty").status, 2);
}

TEST_F(RecordedLaunches, ALastingSlowdownFailsBothGatesUntilItIsAccepted) {
  shell(R"(mkdir nights
    for night in {1..20}; do slowed $((night > 8 ? 3 : 1)) launch$((night % 5 + 1)).log >nights/night$night.log; done
    slowed 3 launch2.log >tonight.log)");
  const char* gates[] = {"busgauge compare tonight.log --baseline nights",
                         "busgauge compare tonight.log --baseline nights/*", "busgauge history nights"};
  for (const char* gate : gates) {
    const Outcome outcome = shell(gate);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("busgauge accept"));
  }
  EXPECT_THAT(shell(std::string(gates[0]) + " --format prometheus").out,
              HasSubstr("\nbusgauge_compare_regressed 1\n"));

  ASSERT_EQ(shell("busgauge accept nights/night12.log --reason 'one NIC lent out'").status, 0);
  EXPECT_THAT(scratch.read("nights/night12.log.accepted"), HasSubstr("one NIC lent out"));
  for (const char* gate : gates) EXPECT_EQ(shell(gate).status, 0) << gate;
  EXPECT_EQ(shell("slowed 6 launch2.log >worse.log; busgauge compare worse.log --baseline nights").status, 1);

  // The mark is for one run, and not for whatever later takes its name.
  shell("slowed 3 launch1.log >nights/night12.log");
  for (const char* gate : gates) EXPECT_EQ(shell(gate).status, 1) << gate;
}

TEST_F(RecordedLaunches, OnlyASoundRunCanBeAccepted) {
  const std::pair<const char*, const char*> cases[] = {
      {"head -30 launch1.log >cut.log; busgauge accept cut.log", "did not finish"},
      {"sed '20s/0$/7/' launch1.log >wrong.log; busgauge accept wrong.log", "wrong data"},
      {"busgauge accept .", "not a file"},
      {"busgauge accept launch1.log; busgauge accept launch1.log.accepted", "name the run itself"}};
  for (const auto& [command, said] : cases) {
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(said));
  }
}

}  // namespace
}  // namespace busgauge::test
