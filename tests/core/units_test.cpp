#include "core/units.hpp"

#include <gmock/gmock.h>

#include "core/collectives.hpp"
#include "core/error.hpp"
#include "core/findings.hpp"
#include "core/json.hpp"

namespace busgauge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Sizes, ReadRangesListsAndSuffixes) {
  EXPECT_THAT(parse_sizes("8:64", "--sizes"), ElementsAre(8, 16, 32, 64));
  EXPECT_THAT(parse_sizes("25M, 1m,1MiB", "--sizes"), ElementsAre(mib, 25 * mib));
  EXPECT_THAT(parse_sizes("1K:16K:4,1.5G", "--sizes"), ElementsAre(kib, 4 * kib, 16 * kib, 1536 * mib));
}

TEST(Sizes, RefuseWhatIsNotASize) {
  for (const char* text : {"", "0", "-8", "nan", "1e99", "8Q", "1G:8", "8:", "1,,2", "8:64:1", "1:2:3:4"}) {
    EXPECT_THROW(parse_sizes(text, "--sizes"), InputError) << text;
  }
}

TEST(Numbers, RefuseTrailingTextAndNonFiniteValues) {
  for (const char* text : {"", "0", "-1", "inf", "nan", "1e999", "3x"}) {
    EXPECT_THROW(parse_positive(text, "x"), InputError) << text;
    EXPECT_THROW(parse_count(text, "x"), InputError) << text;
  }
}

TEST(Units, FormatWithThreeDigits) {
  EXPECT_EQ(format_bytes(512 * mib), "512 MiB");
  EXPECT_EQ(format_bytes(1536), "1.50 KiB");
  EXPECT_EQ(format_seconds(from_us(27.34)), "27.3 us");
  EXPECT_EQ(format_bandwidth(Bandwidth::from_gbps(0.8)), "100 MB/s");
  EXPECT_EQ(format_bandwidth(Bandwidth::from_gbs(8.02e-6)), "8.02 kB/s");
  EXPECT_EQ(format_bandwidth(Bandwidth::from_gbs(48.84)), "48.8 GB/s");
}

TEST(Names, IgnoreCaseAndSuggestTheNearest) {
  EXPECT_EQ(parse_name<Collective>("All-Reduce", "collective"), Collective::all_reduce);
  EXPECT_THAT([] { parse_name<Collective>("all_gahter", "collective"); },
              ThrowsMessage<InputError>(HasSubstr("did you mean 'all_gather'")));
  EXPECT_EQ(fmt::format("{}", DataType::bf16), "bf16");
  EXPECT_EQ(Json(Severity::fault), "fault");
  EXPECT_EQ(Json("warning").get<Severity>(), Severity::warning);
}

TEST(Durations, AreReadAndWritten) {
  EXPECT_EQ(parse_duration("600", "x"), Seconds(600));
  EXPECT_EQ(parse_duration("30m", "x"), Seconds(1800));
  EXPECT_EQ(parse_duration("1.5h", "x"), Seconds(5400));
  EXPECT_EQ(parse_duration("2d", "x"), Seconds(172800));
  for (const char* bad : {"", "m", "-5s", "nan", "inf", "5ms", "1h30m", "400d"})
    EXPECT_THROW(parse_duration(bad, "x"), InputError) << bad;
  EXPECT_EQ(format_duration(Seconds(59.6)), "1 min");
  EXPECT_EQ(format_duration(Seconds(750)), "12 min 30 s");
  EXPECT_EQ(format_duration(Seconds(29100)), "8 h 5 min");
}

}  // namespace
}  // namespace busgauge
