#include <gmock/gmock.h>

#include <cmath>

#include "core/error.hpp"
#include "report/render/renderers.hpp"
#include "report/render/svg.hpp"
#include "support/every_block.hpp"
#include "support/report_text.hpp"

namespace busgauge {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string every_block_as(report::Format format, const std::string& text) {
  return test::report_text(test::report_of_every_block(text), {.format = format, .command = "show"});
}

std::string blocks_as(report::Format format, const std::vector<report::Block>& blocks) {
  return test::report_text({.document =
                                [&] {
                                  return report::Document{"Title", {}, blocks};
                                }},
                           {.format = format});
}

TEST(Render, TextFromFilesStaysText) {
  struct Case {
    report::Format format;
    std::string text;
    std::string shown;
    std::string never;
  };
  const Case cases[] = {
      {report::Format::table, "a\x1b[2Jb", "a\uFFFD[2Jb", "\x1b"},
      {report::Format::html, "<script>\"&", "&lt;script&gt;&quot;&amp;", "<script"},
      {report::Format::junit, "<b>\x01", "&lt;b&gt;\uFFFD", "<b>"},
      {report::Format::markdown, "a|b [c](http://d) *e* all_reduce _f_",
       R"(| a\|b \[c\](http\://d) \*e\* all_reduce \_f\_ |)", "| a|b"},
      {report::Format::markdown, "<img src=x>", "# &lt;img src=x&gt;\n", "# <img"},
      {report::Format::markdown, "- a\n# b", "\n\\- a \\# b\n", "## - a\n"},
      {report::Format::markdown, "```", "````text\n```\n````\n", "\n```text"},
      {report::Format::csv, "=cmd|'/c calc'!A1", "\n'=cmd|'/c calc'!A1,8,2.5,,-3\n", "\n="},
      {report::Format::csv, "\t@a,\"b\"\n+1", "\n\"' @a,\"\"b\"\" +1\",8", "\n+"},
      {report::Format::prometheus, "a\"} 1\nb\\", R"({group="a\"} 1 b\\",bytes="8"})", "1\nb\\"},
  };
  for (const Case& given : cases) {
    EXPECT_THAT(every_block_as(given.format, given.text),
                testing::AllOf(HasSubstr(given.shown), Not(HasSubstr(given.never))));
  }
}

TEST(Render, KeepsRealCharactersAndReplacesHarmfulOnes) {
  EXPECT_EQ(report::printable("größe ─ 😀"), "größe ─ 😀");
  for (const char* harmful :
       {"\x7f", "\xc2\x9b", "\xff", "\xe2\x80", "\xc0\xaf", "\xed\xa0\x80", "\xe2\x80\xa8"}) {
    EXPECT_EQ(report::printable(fmt::format("<{}>", harmful)), "<\uFFFD>");
  }
}

TEST(Render, AlignsColumnsByCharacters) {
  const report::Table table{{{"name", report::Align::left}, {"us"}},
                            {{"größe", "1"}, {"a", "100"}, {"short"}}};
  EXPECT_EQ(blocks_as(report::Format::table, {table}),
            "Title\n=====\n\nname    us\ngröße    1\na      100\nshort\n");
  EXPECT_THAT(blocks_as(report::Format::markdown, {table}),
              HasSubstr("| name  |  us |\n| :---- | --: |\n| größe |   1 |\n"));
}

TEST(Render, MetricsAreInBaseUnitsAndNeverRepeatTheirLabels) {
  const std::string metrics = every_block_as(report::Format::prometheus, "g");
  for (const char* line :
       {R"(busgauge_show_time_seconds{group="g",bytes="8"} 2.5e-06)",
        R"(busgauge_show_tokens_per_second{group="g",bytes="8",repeat="2"} -3)",
        R"(busgauge_show_findings{severity="warning"} 0)", R"(busgauge_show_info{verdict="g"} 1)"}) {
    EXPECT_THAT(metrics, HasSubstr(fmt::format("\n{}\n", line)));
  }
  EXPECT_THAT(metrics, Not(HasSubstr("busbw")));
}

TEST(Render, JunitFailsOnFaultsAndOnABadVerdictOnly) {
  EXPECT_THAT(every_block_as(report::Format::junit, "g"),
              HasSubstr(R"(name="busgauge.show" tests="3" failures="2")"));
}

TEST(Render, RowsHandedOverInTurnReadLikeRowsInTheAnswer) {
  const Json some{{{"group", "falcon7"}, {"time_us", 2}}, {{"group", "b"}, {"link", {{"lanes", {1, 2}}}}}};
  for (const Json& rows : {some, Json::array()}) {
    const report::Report whole{[] { return report::Document{}; },
                               [&] {
                                 return Json{{"findings", Json::array()}, {"points", rows}};
                               },
                               "points",
                               {"falcon7"}};
    report::Report in_turn = whole;
    in_turn.json = [] { return Json{{"findings", Json::array()}}; };
    in_turn.each_row = [&](const report::RowSink& take) { std::for_each(rows.begin(), rows.end(), take); };
    for (const report::Format format : all_values<report::Format>()) {
      if (format == report::Format::hostlist) continue;
      EXPECT_EQ(test::report_text(in_turn, {format}), test::report_text(whole, {format})) << name_of(format);
    }
  }
}

TEST(Render, RefusesAFormatThatTheAnswerCannotFill) {
  const report::Report report{[] { return report::Document{}; }, [] { return Json{{"names", {"a"}}}; }};
  for (const report::Format format :
       {report::Format::csv, report::Format::junit, report::Format::prometheus}) {
    EXPECT_THAT([&] { test::report_text(report, {.format = format}); },
                testing::ThrowsMessage<InputError>(HasSubstr(fmt::format("--format {}", format))));
  }
}

TEST(Render, ChartsSurviveValuesThatCannotBeDrawn) {
  const report::Series odd{"s", {0, 8, 16, 32}, {1, NAN, HUGE_VAL, 2}};
  const std::string page = blocks_as(
      report::Format::html,
      {report::LineChart{"one point", {"", report::Scale::bytes}, {"", report::Scale::logarithmic}, {odd}},
       report::LineChart{}, report::BarChart{"zero", "", {{"a", 0}, {"b", NAN}}},
       report::HeatMap{"", "", {"a"}, {{0, 7, 1}}}, report::Timeline{}});
  EXPECT_THAT(page,
              testing::AllOf(HasSubstr("s: 2.00 at 32 B"), Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

TEST(Render, AHeatMapIsDrawnInText) {
  report::HeatMap map{"Pairs", "GB/s", {"a", "b", "c"}, {{0, 1, 40}, {1, 0, 40}, {0, 2, 10}, {2, 0, 10}}};
  EXPECT_THAT(blocks_as(report::Format::table, {map}), HasSubstr("Pairs: GB/s\n"
                                                                 "       0     1     2\n"
                                                                 "0 a    .  40.0  10.0*\n"
                                                                 "1 b 40.0     .     .\n"
                                                                 "2 c 10.0*    .     .\n"));
  map.labels.resize(12, "d");
  EXPECT_THAT(blocks_as(report::Format::markdown, {map}),
              HasSubstr("     0         10\n 0 a .#2.........\n"));
}

TEST(Render, AxesAreLabelledAtRoundValues) {
  const auto labels = [](report::Scale scale, double low, double high) {
    std::string text;
    for (const report::Ruler::Tick& tick : report::Ruler(scale, {low, high}, {0, 100}).ticks(4))
      text += tick.label + ';';
    return text;
  };
  EXPECT_EQ(labels(report::Scale::linear, -0.3, 1.3), "0;0.5;1;");
  EXPECT_EQ(labels(report::Scale::logarithmic, 7, 2000), "10;100;1000;");
  EXPECT_EQ(labels(report::Scale::logarithmic, 1, 16), "1;2;5;10;");
  EXPECT_EQ(labels(report::Scale::logarithmic, 21, 48), "30;40;");
  EXPECT_EQ(labels(report::Scale::bytes, 8, 1 << 30), "128 B;16 KiB;2 MiB;256 MiB;");
  EXPECT_EQ(labels(report::Scale::date, 1, 8 * 86400), "1970-01-03;1970-01-05;1970-01-07;1970-01-09;");
}

}  // namespace
}  // namespace busgauge
