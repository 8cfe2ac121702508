// The manual's commands work, and the source keeps to its architecture.

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <regex>
#include <set>

#include "core/text.hpp"
#include "formats/text_file.hpp"
#include "report/wording/templates.hpp"
#include "support/process.hpp"

namespace busgauge {
namespace {

namespace fs = std::filesystem;

const std::string check_manual = fmt::format(
    "'{}/tools/check_manual.py' \"$(dirname \"$(command -v busgauge)\")\" ", test::source_folder().string());

std::vector<fs::path> manual_pages() {
  std::vector<fs::path> pages{test::source_folder() / "README.md"};
  for (const auto& entry : fs::directory_iterator(test::source_folder() / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  return pages;
}

// As GitHub makes them from the headings.
std::vector<std::string> anchors_in(const fs::path& page) {
  std::vector<std::string> anchors;
  std::ifstream text(page);
  for (std::string line; std::getline(text, line);) {
    if (!line.starts_with('#')) continue;
    std::string& anchor = anchors.emplace_back(lower_case(rest_after(line, " ")));
    std::ranges::replace(anchor, ' ', '-');
    std::erase_if(anchor, [](char c) { return !is_ascii_alphanumeric(c) && c != '-' && c != '_'; });
  }
  return anchors;
}

TEST(Manual, ItsCommandsPrintWhatItShows) {
  const auto outcome = test::Scratch().shell(check_manual);
  EXPECT_EQ(outcome.status, 0) << outcome
                               << "If the new output is right: tools/check_manual.py BUILD --update";
  EXPECT_THAT(outcome.out, testing::ContainsRegex("outputs shown: [1-9]"));
}

TEST(Manual, AStaleOutputIsFoundAndRewritten) {
  const std::string commands = "```sh\nprintf '%s\\n' title 'slow 12' 'fast 30' note end\n```\n\n```text\n";
  const test::Scratch scratch;
  for (const auto& [stale, current] : std::map<std::string, std::string>{
           {"", "title\nslow 12\nfast 30\nnote\nend\n"},
           {"title\n", "title\nslow 12\nfast 30\nnote\nend\n"},
           {"...\nslow 11\nfast 29\n...\nend\n", "...\nslow 12\nfast 30\n...\nend\n"}}) {
    scratch.write("page.md", commands + stale + "```\n");
    EXPECT_EQ(scratch.shell(check_manual + "page.md").status, 1) << stale;
    EXPECT_EQ(scratch.shell(check_manual + "--update page.md").status, 0);
    EXPECT_EQ(scratch.read("page.md"), commands + current + "```\n");
  }
  scratch.write("page.md", "```sh\nbusgauge show no-such-file\ntrue\n```\n");
  EXPECT_EQ(scratch.shell(check_manual + "page.md").status, 1);
}

TEST(Manual, ItsLinksLeadSomewhere) {
  for (const fs::path& page : manual_pages()) {
    std::ifstream text(page);
    for (std::string line; std::getline(text, line);) {
      for (auto at = line.find("]("); at != std::string::npos; at = line.find("](", at + 2)) {
        const std::string_view link = text_until(std::string_view(line).substr(at + 2), ")");
        if (link.starts_with("http")) continue;
        const fs::path target = link.starts_with('#') ? page : page.parent_path() / text_until(link, "#");
        EXPECT_TRUE(fs::exists(target)) << page << " links to " << link;
        if (!contains(link, "#")) continue;
        EXPECT_THAT(anchors_in(target), testing::Contains(rest_after(link, "#"))) << page;
      }
    }
  }
}

TEST(Architecture, IncludesPointOneWay) {
  const std::map<std::string, std::set<std::string>> may_include{
      {"core", {}},
      {"cluster", {"core"}},
      {"runtime", {"core"}},
      {"model", {"core", "cluster"}},
      {"analysis", {"core", "cluster", "model"}},
      {"formats", {"core", "cluster", "model"}},
      {"report", {"core", "cluster", "model", "analysis", "formats"}},
      {"measure", {"core", "cluster", "model", "analysis", "formats", "runtime"}},
      {"cli", {"core", "cluster", "model", "analysis", "formats", "report", "runtime", "measure"}},
      {"gpu", {"core", "kernels"}}};
  for (const auto& [layer, allowed] : may_include) {
    for (const auto& entry : fs::recursive_directory_iterator(test::source_folder() / "bench" / layer)) {
      std::ifstream source(entry.path());
      for (std::string line; entry.is_regular_file() && std::getline(source, line);) {
        if (line.starts_with("#include \"") && line.find('/') != std::string::npos) {
          const std::string included = line.substr(10, line.find('/') - 10);
          EXPECT_TRUE(included == layer || allowed.contains(included)) << entry.path() << ": " << line;
        }
        EXPECT_FALSE(line == "#include <mpi.h>" || line == "#include <pmix.h>") << entry.path();
        EXPECT_FALSE(line.starts_with("#include <cuda") && layer != "gpu") << entry.path();
        EXPECT_FALSE(line == "#include <fstream>" && (layer == "model" || layer == "analysis"))
            << entry.path();
      }
    }
  }
}

// A finding that is rarely made must not be the first to show that its words and its evidence disagree.
TEST(Architecture, EveryCodeIsUsedAndItsTemplateHasItsEvidence) {
  std::map<fs::path, std::string> folders;  // the text of each folder's sources
  for (const auto& entry : fs::recursive_directory_iterator(test::source_folder() / "bench")) {
    if (!entry.path().extension().string().ends_with("pp") ||
        entry.path().parent_path().filename() == "wording")
      continue;
    folders[entry.path().parent_path()] += formats::read_text_file(entry.path(), mib);
  }
  for (const Code code : all_values<Code>()) {
    if (code == Code::recorded) continue;
    const report::Template* const words = report::template_of(code);
    ASSERT_NE(words, nullptr) << name_of(code);
    std::string users;
    for (const auto& [folder, text] : folders) {
      if (contains(text, fmt::format("Code::{}", code))) users += text;
    }
    EXPECT_FALSE(users.empty()) << name_of(code) << " is never made";
    const std::string text = fmt::format("{} {}", words->message, words->fix);
    static const std::regex placeholder(R"((?:^|[^\\])\{(\w+)[:}])");
    for (std::sregex_iterator match(text.begin(), text.end(), placeholder), end; match != end; ++match) {
      const std::string name = match->str(1);
      EXPECT_TRUE(name == "subject" || name == "host" || contains(users, '"' + name + '"'))
          << name_of(code) << " lacks " << name;
    }
  }
}

}  // namespace
}  // namespace busgauge
