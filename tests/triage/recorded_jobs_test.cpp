// Real jobs, and the command as users run it.

#include <fstream>

#include "formats/text_file.hpp"
#include "support/process.hpp"
#include "triage/staged.hpp"

namespace busgauge::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string source_path(const std::string& relative) {
  return shell_quote((source_folder() / relative).string());
}

TEST(Command, NamesTheRankHostAndLines) {
  const Outcome outcome =
      Scratch().shell("busgauge triage --format json " + source_path("docs/examples/hung-job"));
  ASSERT_EQ(outcome.status, 1) << outcome;
  const Json answer = outcome.json();
  EXPECT_EQ(answer["culprit_ranks"], Json::array({3}));
  EXPECT_EQ(answer["culprit_hosts"], Json::array({"node-b"}));
  EXPECT_EQ(answer["findings"][0]["communicator"], "tp (2)");
  EXPECT_EQ(answer["findings"][0]["collective"], "all_reduce");
  EXPECT_THAT(answer["findings"][0]["quotes"].dump(), HasSubstr("train_main.py"));
}

TEST(Command, HidesHostsInEveryFormat) {
  for (const char* format : {"table", "json", "csv", "html", "markdown", "junit"}) {
    const Outcome outcome = Scratch().shell(fmt::format(
        "busgauge triage --hide-hosts --format {} {} {}", format, source_path("docs/examples/hung-job"),
        source_path("tests/data/failed-jobs/nccl-issue-1698.log")));
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, testing::Not(testing::ContainsRegex("node-[ab]|srv2|198\\.51"))) << format;
  }
}

TEST(Command, ReadsPublicReports) {
  const Scratch scratch;
  const std::string hang = source_path("tests/data/failed-jobs/open-r1-issue-620.log");
  const Outcome absent = scratch.shell("busgauge triage - < " + hang);
  EXPECT_THAT(absent.out, HasSubstr("because of rank 0."));
  EXPECT_THAT(absent.out, HasSubstr("collective 4 of group 0 (broadcast of 112 elements)"));
  EXPECT_THAT(absent.out, HasSubstr("Ranks 1-6"));
  EXPECT_THAT(scratch.shell("busgauge show " + hang).err, HasSubstr("busgauge triage"));

  const Outcome lossy =
      scratch.shell("busgauge triage " + source_path("tests/data/failed-jobs/nccl-issue-1698.log"));
  EXPECT_EQ(lossy.status, 1);
  const Outcome shown =
      scratch.shell("busgauge show " + source_path("tests/data/failed-jobs/nccl-issue-1698.log"));
  EXPECT_EQ(shown.status, 3);
  EXPECT_THAT(shown.err, testing::ContainsRegex("NCCL WARN .*status=12.*mlx5_10.*busgauge triage"));
  EXPECT_THAT(lossy.out, HasSubstr("On srv2, mlx5_10 ran out of retries (status 12) towards 198.51.100.5"));
  EXPECT_THAT(lossy.out, HasSubstr("nccl-issue-1698.log:24: "));
}

TEST(Command, BadInputIsNamed) {
  const Scratch scratch;
  EXPECT_THAT(scratch.shell("busgauge triage nowhere").err, HasSubstr("nowhere: no such file"));
  EXPECT_EQ(scratch.shell("mkdir empty && busgauge triage empty").status, 2);
  EXPECT_THAT(scratch.shell("truncate -s 65G huge.log && busgauge triage huge.log").err,
              HasSubstr("larger than the limit"));
  scratch.write("fine.log", "step 1 loss 0.3\nstep 2 lo");
  const Outcome outcome = scratch.shell("busgauge triage .");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("fine.log: This log is cut off"));
  EXPECT_THAT(outcome.out, HasSubstr("huge.log"));
}

TEST(Command, OtherJobsFilesAreNotMixedIn) {
  const Scratch scratch;
  for (int rank = 0; rank < 4; ++rank) {
    StagedDump staged;
    staged.group("0", "default_pg", {0, 1, 2, 3}).call("0", "all_reduce", rank == 1 ? 9 : 8, "scheduled");
    Json dump = staged.document();
    if (rank == 1) dump["entries"][0]["time_created_ns"] = std::int64_t{1798000000000000000};
    scratch.write(fmt::format("trace_{}.json", rank), dump.dump());
  }
  const Outcome outcome = scratch.shell("busgauge triage .");
  EXPECT_THAT(outcome.out, HasSubstr("trace_1.json: it is left out as an earlier job's"));
  EXPECT_THAT(outcome.out, testing::Not(HasSubstr("different calls")));
  scratch.write("slurm-7.out", timeout_lines(0, 5));
  scratch.write("slurm-8.out", timeout_lines(1, 9));
  EXPECT_THAT(scratch.shell("busgauge triage .").err, HasSubstr("slurm-8.out are of different jobs"));
}

struct RecordedJob {
  Json expected;
  JobFiles logs;
  JobFiles all;
};

std::vector<RecordedJob> recorded_jobs(const fs::path& folder) {
  std::vector<RecordedJob> jobs;
  std::ifstream list(folder / "expected.jsonl");
  for (std::string line; std::getline(list, line);) {
    RecordedJob& job = jobs.emplace_back(RecordedJob{Json::parse(line)});
    for (const auto& entry :
         fs::recursive_directory_iterator(folder / job.expected["case"].get<std::string>())) {
      if (!entry.is_regular_file()) continue;
      std::string& bytes = job.all[entry.path()];
      formats::read_file_blocks(entry.path(), gib,
                                [&](std::string_view block) { return !(bytes += block).empty(); });
      if (entry.path().extension() == ".log") job.logs[entry.path()] = bytes;
    }
  }
  return jobs;
}

TEST(RecordedJobs, EachGetsExactlyItsCulprits) {
  if (!corpus_folder()) GTEST_SKIP() << "BUSGAUGE_CORPUS is not set";
  const std::vector<RecordedJob> jobs = recorded_jobs(*corpus_folder() / "failed-jobs");
  EXPECT_GE(jobs.size(), 15U);
  for (const RecordedJob& job : jobs) {
    const Triaged result = triaged(job.all);
    EXPECT_EQ(Json(result.culprit_ranks), job.expected["culprit_ranks"]) << result.text;
    EXPECT_EQ(Json(result.culprit_hosts), job.expected["culprit_hosts"]) << result.text;
    EXPECT_EQ(result.failed(), !job.expected["culprit_ranks"].empty()) << result.text;
  }
}

TEST(RecordedJobs, NoPartOfTheFilesNamesAnInnocentRank) {
  if (!corpus_folder()) GTEST_SKIP() << "BUSGAUGE_CORPUS is not set";
  for (const RecordedJob& job : recorded_jobs(*corpus_folder() / "failed-jobs")) {
    std::vector<JobFiles> parts{
        job.logs, {{"all.log", job.logs.begin()->second + job.logs.rbegin()->second}}, job.all};
    std::erase_if(parts.back(), [&](const auto& file) { return job.logs.contains(file.first); });
    for (const auto& [path, bytes] : job.all) {
      parts.push_back({{path, bytes}});
      parts.emplace_back(job.all).erase(path);
    }
    for (const JobFiles& part : parts) {
      const Triaged result = triaged(part);
      EXPECT_THAT(result.culprit_ranks,
                  testing::IsSubsetOf(job.expected["culprit_ranks"].get<std::vector<int>>()))
          << job.expected << result.text;
    }
  }
}

}  // namespace
}  // namespace busgauge::test
