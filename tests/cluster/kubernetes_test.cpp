// The commands and variables of the manifests in deploy/, on tests/testbed/vkube with scripted GPU workers.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>

#include "support/cluster.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

Outcome apply_manifest(const Scratch& scratch, const std::string& manifest, const std::string& afterwards) {
  scratch.write("prefix/bin/busgauge-gpu", "#!/bin/sh\nFAKE_GPUS=8 exec busgauge-fake-gpu\n");
  return scratch.shell(fmt::format(R"sh(
chmod +x prefix/bin/*; cp "$(command -v busgauge)" "$(command -v busgauge-fake-gpu)" prefix/bin
install -Dt prefix/libexec/busgauge '{0}/scripts/nightly'
vkube '{0}/deploy/{1}' prefix --backend nccl --scopes world --collectives all_reduce --sizes 1M --no-probes ||
  {{ cat ./*.log; exit 1; }}
{2})sh",
                                   source_folder().string(), manifest, afterwards));
}

TEST(Kubernetes, TheJobLeavesAResultInItsLogAndTheCronJobInItsStore) {
  BUSGAUGE_NEED_VCLUSTER();
  if (Scratch().shell("python3 -c 'import yaml'").status != 0) GTEST_SKIP() << "PyYAML is not installed";
  for (const auto& [manifest, show] :
       {std::pair("job.yaml", "grep '^{' busgauge-0.log | busgauge show - --format json"),
        std::pair("nightly.yaml",
                  "test -s busgauge-nightly/latest/junit.xml && busgauge show busgauge-nightly/runs/* "
                  "--format json")}) {
    const Outcome outcome = apply_manifest(Scratch(), manifest, show);
    ASSERT_EQ(outcome.status, 0) << outcome;
    const Json answer = outcome.json();
    EXPECT_EQ(answer.at("complete"), true);
    EXPECT_EQ(answer.at("groups").at(0).at("members").size(), 16U);
    EXPECT_EQ(answer.at("hosts").at(1).at("name"), "node1");
  }
}

}  // namespace
}  // namespace busgauge::test
