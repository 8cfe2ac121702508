// What a container or pip changes: no folder to write in, no MPI, and an NCCL among Python's packages.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <tuple>
#include <vector>

#include "core/text.hpp"
#include "support/doctor.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

const std::string one_size = " run --collectives all_reduce --sizes 1K --budget 0.02 --no-probes ";

TEST(ResultOnStandardOutput, IsAWholeResultFileAndTheReportGoesToStandardError) {
  const Outcome outcome = Scratch().shell(
      fmt::format("{}FAKE_GPUS=2 ./busgauge{}--backend nccl --out - | busgauge show - --format json; "
                  "test ! -e - -a ! -e results",
                  with_fake_gpus, one_size));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.json().at("complete"), true);
  EXPECT_THAT(outcome.err, testing::HasSubstr("world: 2 ranks"));
  EXPECT_EQ(Scratch().shell("busgauge run --backend nccl --out - --try NCCL_ALGO=Ring,Tree").status, 2);
}

// Rank 1 reports, into the stream that rank 0 began.
TEST(ResultOnStandardOutput, StaysOneRunWhenRankZeroDies) {
  const Outcome outcome = Scratch().shell(R"sh(
mpirun -np 2 sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec busgauge run --backend tcp --duration 60s --sizes 1K --budget 0.02 --out -' >run.jsonl &
for _ in {1..400}; do grep -q '"points"' run.jsonl && break; sleep 0.05; done
kill -KILL "$(<pid0)"; wait
busgauge show run.jsonl --format json)sh");
  ASSERT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("rank_exited|job_interrupted"));
}

TEST(ReadOnlyFolder, GetsItsReportUnlessAFileWasAskedFor) {
  const std::string run = fmt::format("{}cd /proc && FAKE_GPUS=2 ~-/busgauge{}--backend nccl --format json",
                                      with_fake_gpus, one_size);
  const Outcome outcome = Scratch().shell(run);
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.json().at("complete"), true);
  EXPECT_THAT(outcome.err, testing::HasSubstr("no result file is kept"));
  EXPECT_EQ(Scratch().shell(run + " --out run.jsonl").status, 2);
}

// The ranks see empty files in place of both libraries, as if they ran in a container.
TEST(WithoutMpi, RanksMeetAtTheMasterOrSayHowTo) {
  const Scratch scratch;
  if (scratch.shell("unshare -rm true").status != 0) GTEST_SKIP() << "no user namespaces";
  scratch.write("hide", R"sh(
for file in $(PATH=$PATH:/sbin ldconfig -p | grep -oE '/.*/lib(mpi|pmix)\.so.*'); do mount --bind /dev/null "$file"; done
exec "$@")sh");
  const std::string run =
      "CUDA_VISIBLE_DEVICES= mpirun -np 2 unshare -rm sh hide busgauge" + one_size + "--format json";
  const Outcome asked_for_mpi = scratch.shell(run + " --backend mpi");
  EXPECT_EQ(asked_for_mpi.status, 2) << asked_for_mpi;
  EXPECT_THAT(asked_for_mpi.err, testing::HasSubstr("libmpi.so.40 was not found"));
  const Outcome refused = scratch.shell(run);
  EXPECT_EQ(refused.status, 2) << refused;
  EXPECT_THAT(refused.err, testing::HasSubstr("neither libpmix.so.2 nor Open MPI was found"));
  const Outcome outcome = scratch.shell(
      "MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + $$ % 10000)) BUSGAUGE_TOKEN=one-job-only " + run);
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.json().at("backend"), "tcp");
}

TEST(InstalledByPip, MeasuresTheNcclThatPyTorchWouldLoad) {
  const std::string site = "lib/python3.9/site-packages/";
  const std::string nccl = "nvidia/nccl/lib/libnccl.so.2";
  const std::string torch = "torch/version.py";
  const std::string record = "busgauge-" BUSGAUGE_VERSION ".dist-info/RECORD";
  // The files under the prefix, further options, the library that the worker is given, and whose it is.
  const std::vector<std::tuple<std::vector<std::string>, std::string, std::string, std::string>> cases{
      {{site + record, site + torch, site + nccl}, "", site + nccl, "PyTorch"},
      {{record, torch, nccl}, "", nccl, "PyTorch"},
      {{site + record, site + nccl}, "", site + nccl, "pip"},
      {{site + record, site + nccl, "system/" + torch, "system/" + nccl}, "", "system/" + nccl, "PyTorch"},
      {{site + record, site + nccl, "system/" + torch}, "", "", ""},
      {{site + record, site + torch, site + nccl}, "--nccl $PWD/own.so", "own.so", ""},
      {{site + torch, site + nccl}, "", "", ""}};
  for (const auto& [files, options, library, owner] : cases) {
    const Scratch scratch;
    for (const std::string& file : files) scratch.write(file, "");
    scratch.write("bin/python3.9", "#!/bin/sh\necho $PWD/system\n");
    scratch.write("bin/busgauge-gpu",
                  "#!/bin/sh\nprintf %s \"${2#$PWD/}\" >given\nFAKE_GPUS=1 exec busgauge-fake-gpu\n");
    const Outcome outcome = scratch.shell(fmt::format(
        "cp \"$(command -v busgauge)\" bin; chmod +x bin/*; bin/busgauge{}--backend nccl --format json {}",
        one_size, options));
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(scratch.read("given"), library);
    EXPECT_EQ(outcome.json().at("versions").value("nccl_from", ""), owner);
    EXPECT_EQ(contains(outcome.err, "measuring " + owner + "'s NCCL"), !owner.empty()) << outcome;
  }
}

}  // namespace
}  // namespace busgauge::test
