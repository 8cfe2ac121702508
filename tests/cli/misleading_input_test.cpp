// Input that is valid, but whose answer would mislead without a word about it.

#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge {
namespace {

using testing::HasSubstr;

TEST(MisleadingInput, RankCountsMayStartAtOne) {
  const auto outcome = test::Scratch().shell(
      "busgauge expect --system hgx-h100 --group-sizes 1,2,4 --collectives all_reduce --sizes 1M --format "
      "json");
  const Json points = outcome.json()["points"];
  ASSERT_EQ(points.size(), 2) << outcome;
  EXPECT_EQ(points[0]["ranks"], 2);
  EXPECT_EQ(points[1]["ranks"], 4);
}

TEST(MisleadingInput, AQuoteThatCannotRunTheJobGetsAWarning) {
  const test::Scratch scratch;
  scratch.write("small.yaml", "name: Small\ngpu: l40s\ngpus_per_node: 4\n");
  const auto outcome =
      scratch.shell("busgauge predict --system hgx-h100 small.yaml --model 7B --strategy fsdp2 --gpus 8");
  EXPECT_THAT(outcome.out, testing::ContainsRegex("warning +Small: This system is not ranked")) << outcome;
}

TEST(MisleadingInput, AMeasurementThatTheSystemCannotGiveIsDoubted) {
  const test::Scratch scratch;
  scratch.write("fast.csv", "collective,ranks,bytes,time_us\nall_reduce,4,1073741824,4000\n");
  EXPECT_THAT(scratch.shell("busgauge show fast.csv --system l40s-x4").out, HasSubstr("far above"));
}

TEST(MisleadingInput, WrongDataInTheLatestRunIsAFaultOfTheHistory) {
  const test::Scratch scratch;
  const auto history_with_wrong_data_in = [&](const std::string& night) {
    return scratch.shell(
        fmt::format("rm -rf nights; cp -r '{}' nights; sed -i -E '/^ +1048576 /s/ 0( +[0-9.]+ +[0-9.]+ "
                    "+[0-9.]+ +)0$/ 7\\17/' nights/{}\n"
                    "busgauge history nights",
                    (test::source_folder() / "docs/examples/launches").string(), night));
  };
  EXPECT_EQ(history_with_wrong_data_in("launch2.log").status, 0);
  const auto latest = history_with_wrong_data_in("launch5.log");
  EXPECT_EQ(latest.status, 1);
  EXPECT_THAT(latest.out, HasSubstr("launch5.log: The latest run has wrong data"));
}

}  // namespace
}  // namespace busgauge
