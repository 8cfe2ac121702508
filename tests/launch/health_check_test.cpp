// Which nodes scripts/slurm-health-check drains. Slurm and the job are scripted here; tools/check-packages
// has real ones.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <tuple>
#include <vector>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

TEST(SlurmHealthCheck, DrainsOnlyTheFewNodesOfItsJobThatFailed) {
  // The job's status, the hosts that failed, further variables, and the nodes that are drained.
  const std::vector<std::tuple<int, std::string, std::string, std::string>> cases{
      {0, "", "", ""},
      {1, "", "", ""},
      {1, "ip-1.example.org", "", "gpu1"},
      {3, "gpu10 ip-2", "", "gpu10,gpu2"},
      {1, "stranger", "", ""},
      {2, "ip-1", "", ""},
      {1, "ip-1 ip-2 ip-3", "", ""},
      {1, "ip-1 ip-2 ip-3", "DRAIN_AT_MOST=3", "gpu1,gpu2,gpu3"},
      {1, "ip-1", "DRAIN_AT_MOST=0", ""}};
  for (const auto& [status, failed, variables, drained] : cases) {
    const Scratch scratch;
    scratch.write("slurm-job",
                  fmt::format("#!/bin/sh\nprintf '%s\\n' {} >busgauge-7.failed; exit {}\n", failed, status));
    scratch.write("sinfo",
                  "#!/bin/sh\nprintf '%s %s\\n' gpu1 ip-1 gpu1 ip-1 gpu2 ip-2 gpu3 ip-3 gpu10 ip-10\n");
    scratch.write("scontrol", "#!/bin/sh\nprintf '%s' \"${2#NodeName=}\" >drained\n");
    const Outcome outcome =
        scratch.shell(fmt::format("cp '{}/scripts/slurm-health-check' .; chmod +x *; LC_ALL=C "
                                  "PATH=$PWD:$PATH SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=4 "
                                  "SLURM_JOB_NODELIST=gpu {} ./slurm-health-check",
                                  source_folder().string(), variables));
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_EQ(scratch.read("drained"), drained) << failed << '\n' << outcome;
  }
}

}  // namespace
}  // namespace busgauge::test
