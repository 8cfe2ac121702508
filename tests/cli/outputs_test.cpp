// The outputs, as the programs that read them see them.

#include <gmock/gmock.h>

#include "support/every_block.hpp"
#include "support/process.hpp"
#include "support/report_text.hpp"

namespace busgauge::test {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 7> offline_answers{{
    {"show", "show $examples/launches/launch1.log"},
    {"compare", "compare $examples/launches/launch1.log --baseline $examples/launches"},
    {"history", "history $examples/launches"},
    {"topo", "topo $examples/two-bridged-domains.txt"},
    {"expect", "expect --system hgx-h100"},
    {"predict", "predict --model llama-3.1-8b --system hgx-h100"},
    {"catalog", "catalog"},
}};

const std::string markup_in_a_name = "<img src=x><script>\"'</svg></title>\\\n=1";

// Writes NAME.FORMAT for each command, and for a report that has markup wherever text can stand.
void write_answers(const Scratch& scratch, report::Format format) {
  scratch.write(fmt::format("markup.{}", format),
                test::report_text(report_of_every_block(markup_in_a_name), {.format = format}));
  for (const auto& [name, command] : offline_answers) {
    const Outcome outcome =
        scratch.shell(fmt::format("examples='{0}/docs/examples'; busgauge {1} --format {2} >{3}.{2}",
                                  source_folder().string(), command, format, name));
    if (format != report::Format::html &&
        outcome.err.find(fmt::format("--format {}:", format)) != std::string::npos) {
      std::filesystem::remove(scratch.path() / fmt::format("{}.{}", name, format));
    } else {
      EXPECT_LE(outcome.status, 1) << command << outcome;
    }
  }
}

// Loads each page in a frame and lists what is wrong with it.
constexpr const char* page_inspector = R"(<body><script>
function problems(page, view, dark) {
  const found = [];
  const brightness = colour => colour.match(/[\d.]+/g).slice(0, 3).reduce((a, b) => a + +b, 0) / 765;
  const style = view.getComputedStyle(page.body);
  const contrast = brightness(style.color) - brightness(style.backgroundColor);
  if ((dark ? contrast : -contrast) < 0.7) found.push("colours");
  if (!page.querySelector("h1")) found.push("no title");
  if (page.querySelector("script, img, link, a, [src], [href]")) found.push("active content");
  if (page.documentElement.scrollWidth > view.innerWidth) found.push("wider than the window");
  const verdict = page.querySelector(".verdict");
  if (verdict && verdict.previousElementSibling.tagName != "H1") found.push("verdict not first");
  for (const text of page.querySelectorAll("svg text")) {
    const inner = text.getBoundingClientRect(), outer = text.closest("figure").getBoundingClientRect();
    if (inner.left < outer.left || inner.right > outer.right) found.push("label cut off: " + text.textContent);
  }
  return found;
}
for (const name of location.hash.slice(1).split(",")) {
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), {src: name, width: 1100}));
  frame.onload = () => document.body.append(
      `[${name}: ${problems(frame.contentDocument, frame.contentWindow, location.search == "?dark").join() || "fine"}]`);
}
</script>)";

TEST(Outputs, PagesAreSoundInABrowserInLightDarkAndPrint) {
  const Scratch scratch;
  if (scratch.shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not installed";
  write_answers(scratch, report::Format::html);
  scratch.write("inspector.htm", page_inspector);
  const std::string browser =
      "timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--user-data-dir=profile --allow-file-access-from-files";
  for (const bool dark : {false, true}) {
    const Outcome outcome = scratch.shell(fmt::format(
        R"sh({} --blink-settings=preferredColorScheme={} --dump-dom "file://$PWD/inspector.htm?{}#$(echo *.html | tr ' ' ,)")sh",
        browser, dark ? 0 : 1, dark ? "dark" : "light"));
    EXPECT_THAT(outcome.out, testing::HasSubstr("[markup.html: fine]"));
    for (const auto& [name, command] : offline_answers) {
      EXPECT_THAT(outcome.out, testing::HasSubstr(fmt::format("[{}.html: fine]", name)));
    }
  }
  scratch.shell(browser + " --print-to-pdf=compare.pdf compare.html");
  EXPECT_THAT(scratch.read("compare.pdf"), testing::HasSubstr("busgauge compare"));
}

TEST(Outputs, PromtoolAcceptsTheMetrics) {
  const Scratch scratch;
  if (scratch.shell("command -v promtool").status != 0) GTEST_SKIP() << "promtool is not installed";
  write_answers(scratch, report::Format::prometheus);
  EXPECT_THAT(scratch.read("compare.prometheus"), testing::HasSubstr("\nbusgauge_compare_regressed 0\n"));
  const Outcome outcome = scratch.shell("cat *.prometheus | promtool check metrics");
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Outputs, JunitIsWellFormed) {
  const Scratch scratch;
  if (scratch.shell("command -v xmllint").status != 0) GTEST_SKIP() << "xmllint is not installed";
  write_answers(scratch, report::Format::junit);
  const Outcome outcome =
      scratch.shell("xmllint --noout *.junit && xmllint --xpath 'count(//failure)' {markup,compare}.junit");
  EXPECT_EQ(outcome.out, "2\n0\n") << outcome;
}

}  // namespace
}  // namespace busgauge::test
