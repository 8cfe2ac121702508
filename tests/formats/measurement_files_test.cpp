#include "formats/measurement_files.hpp"

#include <gmock/gmock.h>

#include "formats/text_file.hpp"
#include "report/wording/wording.hpp"
#include "support/process.hpp"
#include "support/refusal.hpp"

namespace busgauge {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

std::string sample_file(const char* name) {
  return formats::read_text_file(test::source_folder() / name, mib);
}

TEST(MeasurementFiles, EveryFormatIsReadOutOfATicketOrATerminal) {
  for (const char* name : {"tests/data/results/version-1.jsonl", "tests/data/nccl-tests/plain.json",
                           "tests/data/nccl-tests/with-json.log", "docs/examples/own-benchmark.csv"}) {
    const std::string clean = sample_file(name);
    const busgauge::Run expected = formats::parse_measurements(clean, "a");
    for (const std::string& text :
         {"Hello,\n```text\n" + clean + "\n```\nThanks, A\n", fmt::format("```{}```", trim(clean)),
          "\x1b]0;title\a\x1b[1;32m" + clean + "\x1b(B\x1b[m\x1b[K", std::string(9, '\0') + clean}) {
      const busgauge::Run run = formats::parse_measurements(formats::plain_text(text), "a");
      ASSERT_EQ(run.points.size(), expected.points.size()) << text;
      EXPECT_EQ(run.points.back().time, expected.points.back().time);
      EXPECT_TRUE(run.complete);
    }
  }
}

TEST(MeasurementFiles, OtherFilesAreRefusedWithWhatToDo) {
  const test::Scratch scratch;
  for (const auto& each : std::vector<std::pair<std::string, std::string>>{
           {"PK\x03\x04", "save it as CSV"},
           {sample_file("docs/examples/two-bridged-domains.txt"), "busgauge topo"},
           {R"({"complete": true, "points": []})", "run --out"},
           {"{\n  \"format_version\": 1\n}\n", "jq -c"},
           {"$ cat a\n" + sample_file("tests/data/results/version-1.jsonl"), "around its JSON"},
           {R"({"format_version": "1"})", "'format_version' is \"1\", not a whole number"},
           {"{\"format_version\":1}\n{\"record\":\"end\",\"duration_s\":-1}", ":2: 'duration_s' is negative"},
           {"Hi\n```\ncollective,ranks,bytes,time_us\nall_reduce,2,8,-1\n```", ":4: time_us"}}) {
    EXPECT_THAT(test::refusal_of([&] { formats::read_measurements(scratch.write("a", each.first)); }),
                HasSubstr(each.second));
  }
}

TEST(MeasurementFolders, StrayFilesArePassedOverUnlessNamed) {
  const test::Scratch scratch;
  for (const char* name : {"c.md", "a.jsonl", ".hidden"})
    scratch.write(name, sample_file("tests/data/results/version-1.jsonl"));
  scratch.write("notes.md", "The second host was replaced.");
  const std::array stray{scratch.write("hostfile", "a slots=8").string()};
  scratch.write("config.json", R"({"hidden_size": 8})");
  const std::array folder{scratch.path().string()};
  const std::vector<busgauge::Run> runs = formats::read_files_and_folders(folder);
  ASSERT_EQ(runs.size(), 2);
  EXPECT_THAT(report::worded(runs[0].findings).back().message, EndsWith("hostfile."));
  EXPECT_THAT(test::refusal_of([&] { formats::read_files_and_folders(stray); }),
              HasSubstr("hostfile holds no measurements"));

  scratch.write("slurm-1.out", "srun: error: a: task 0: Killed");
  EXPECT_THAT(test::refusal_of([&] { formats::read_files_and_folders(folder); }),
              HasSubstr("the log says \"srun: error"));
}

TEST(MeasurementFolders, AFailedLaunchCountsOnStandardErrorAndInASubfolder) {
  const test::Scratch scratch;
  const std::array folder{scratch.path().string()};
  const std::string dead = "# nThread 1 nGpus 8\n# Using devices\n";
  scratch.write("a.jsonl", sample_file("tests/data/results/version-1.jsonl"));
  scratch.write("a.err", "");
  std::filesystem::create_directory(scratch.path() / "more");
  scratch.write("more/b.log", dead);
  EXPECT_EQ(formats::read_files_and_folders(folder).at(0).findings.back().code, Code::folder_not_read);
  scratch.write("b.err", dead);
  EXPECT_EQ(formats::expand_folders(folder).size(), 2);
}

TEST(MeasurementFolders, ADeadLaunchIsARunAndADamagedFileIsNot) {
  const test::Scratch scratch;
  scratch.write("1", "");
  scratch.write("2", R"({"format_version":1,"rec)");
  scratch.write("3", "# nThread 1 nGpus 8\n# Using devices\n");
  scratch.write("4", sample_file("tests/data/nccl-tests/plain.json").substr(0, 500));
  scratch.write("5", "collective,ranks,bytes,time_us\nall_reduce,2,8,0\n");
  const formats::ReadRuns read =
      formats::read_undamaged(formats::expand_folders(std::array{scratch.path().string()}));
  ASSERT_EQ(read.runs.size(), 4);
  for (const busgauge::Run& run : read.runs)
    EXPECT_TRUE(!run.complete && has_fault(run.findings)) << run.label;
  EXPECT_THAT(report::worded(read.unreadable).at(0).subject, EndsWith("5"));
}

}  // namespace
}  // namespace busgauge
