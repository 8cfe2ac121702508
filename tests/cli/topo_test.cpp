#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

std::string example_matrix() { return source_folder() / "docs/examples/two-bridged-domains.txt"; }

TEST(Topo, AnswersWithCountsAndDomains) {
  const Outcome outcome = Scratch().shell("busgauge topo - --format json < " + example_matrix());
  ASSERT_EQ(outcome.status, 0) << outcome;
  const Json node = outcome.json()["nodes"].at(0);
  EXPECT_EQ(node["gpus"], 8);
  EXPECT_EQ(node["nics"], 2);
  EXPECT_EQ(node["nvlink_domains"], Json::parse("[[0,1,2,3],[4,5,6,7]]"));
}

TEST(Topo, AnswersNullForWhatAFileDoesNotSay) {
  const Scratch scratch;
  scratch.write("hint.xml",
                R"(<system><cpu numaid="0"><pci class="0x030200"/><pci class="0x030200"/></cpu></system>)");
  const Json node = scratch.shell("busgauge topo hint.xml --format json").json()["nodes"].at(0);
  EXPECT_EQ(node["gpus"], 2);
  EXPECT_EQ(node["nvlink_domains"], nullptr);
}

TEST(Topo, DrawsDomainsAndSwitches) {
  const Scratch scratch;
  scratch.write("mixed.txt",
                "GPU0 GPU1 GPU2 GPU5\nGPU0 X PIX SYS SYS\nGPU1 PIX X SYS SYS\nGPU2 SYS SYS X NV4\nGPU5 SYS "
                "SYS NV4 X\n");
  const std::string text = scratch.shell("busgauge topo mixed.txt").out;
  EXPECT_THAT(text, HasSubstr("┌─ PCIe switch ───────┐ ┌─ NVLink domain: NV4 ─┐\n"
                              "│ ┌───────┐ ┌───────┐ │ │ ┌───────┐ ┌───────┐  │\n"
                              "│ │ GPU 0 │ │ GPU 1 │ │ │ │ GPU 2 │ │ GPU 5 │  │\n"));
  EXPECT_THAT(text, HasSubstr("CUDA_VISIBLE_DEVICES=2,5\n"));
  const std::string page = scratch.shell("busgauge topo mixed.txt --format html").out;
  EXPECT_THAT(page, testing::AllOf(HasSubstr("<b>NVLink domain</b>"), testing::Not(HasSubstr("┌"))));
}

TEST(Topo, WritesASystemFileThatExpectReads) {
  const Scratch scratch;
  const Outcome nameless = scratch.shell("busgauge topo --as-system " + example_matrix());
  EXPECT_EQ(nameless.status, 2);
  EXPECT_THAT(nameless.err, HasSubstr("--gpu"));
  const Outcome outcome = scratch.shell(
      "busgauge topo --as-system --gpu h200-nvl " + example_matrix() +
      " > mine.yaml && busgauge expect --system mine.yaml --scopes nvlink --sizes 1G --format json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.json()["points"].at(0)["ranks"], 4);
}

}  // namespace
}  // namespace busgauge::test
