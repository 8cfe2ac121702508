#include <gmock/gmock.h>

#include "support/launch_faults.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

const std::string three_mpi_ranks = "mpirun -np 3 --mca mpi_yield_when_idle 1 $RUN --backend mpi";
const std::string three_containers = "containers 3 $RUN --backend tcp";
const std::string in_a_collective =
    "phase 'measuring', communicator 'world', collective '[a-z_]+ of [0-9.]+ [KM]iB'";

std::string with_rank_asleep(int rank) {
  return fmt::format(
      R"(mpirun -np 3 sh -c '[ $OMPI_COMM_WORLD_RANK != {} ] || exec sleep 60; exec "$@"' sh $RUN --backend mpi)",
      rank);
}

class RunFault : public testing::TestWithParam<LaunchFault> {};

TEST_P(RunFault, NamesTheCulpritAndEnds) { expect_orderly_end(GetParam()); }

INSTANTIATE_TEST_SUITE_P(
    Mpirun, RunFault,
    testing::Values(LaunchFault{"rank_0_killed", three_mpi_ranks, "kill -9 $(pid_of 0)", "HOST",
                                "^Rank 0 on .* ended in " + in_a_collective, "137"},
                    LaunchFault{"rank_2_stopped", three_mpi_ranks, "kill -STOP $(pid_of 2)", "HOST",
                                "^Rank 2 on .* stopped answering in " + in_a_collective},
                    LaunchFault{"rank_0_never_starts", with_rank_asleep(0), "", "HOST",
                                "^Rank 0 on .* never joined"},
                    LaunchFault{"ctrl_c", three_mpi_ranks, "kill -INT $launcher", "SIGTERM", "interrupted",
                                "[1-9][0-9]*"}),
    testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(
    Containers, RunFault,
    testing::Values(
        LaunchFault{"rank_1_killed", three_containers, "kill -9 $(pid_of 1)", "HOST",
                    "^Rank 1 on .* ended in"},
        LaunchFault{"rank_0_stopped", three_containers, "kill -STOP $(pid_of 0)", "HOST",
                    "^Rank 0 on .* stopped answering in " + in_a_collective},
        LaunchFault{"ctrl_c", three_containers, "kill -INT $(pid_of 1)", "SIGINT",
                    "^Rank 1 on .* interrupted"},
        LaunchFault{"deep_in_the_tree", "containers 20 $RUN --backend tcp", "kill -9 $(pid_of 18)", "HOST",
                    "^Rank 18 on .* ended in"},
        LaunchFault{
            "wrong_token",
            R"(containers 2 sh -c '[ $RANK = 0 ] || exec >&2 env BUSGAUGE_TOKEN=another-job "$@"; exec "$@"' sh $RUN)",
            "", "BUSGAUGE_TOKEN", "^Rank 1 .* another token"},
        LaunchFault{"other_world_size", R"(containers 2 sh -c 'WORLD_SIZE=$((2 + RANK)) exec "$@"' sh $RUN)",
                    "", "WORLD_SIZE", "^Rank 1 .* has WORLD_SIZE=3"},
        LaunchFault{"no_master", R"(containers 2 sh -c '[ $RANK = 0 ] || exec "$@"' sh $RUN)", "",
                    "localhost", "^Rank 0 did not answer rank 1"}),
    testing::PrintToStringParamName());

// Every scripted worker hangs, as in a collective that one of them has not joined.
const std::string hanging_workers = R"sh(
cp "$(command -v busgauge)" .
printf '#!/bin/sh\nexec setpriv --pdeathsig KILL busgauge-fake-gpu\n' >busgauge-gpu && chmod +x busgauge-gpu
export PATH=$PWD:$PATH FAKE_GPUS=2 FAKE_FAULT=p2p_hang
within 20 '[[ -s run.jsonl ]]' && kill -STOP $(pid_of 1 'busgauge-fake*') &
containers 2 $RUN --backend nccl)sh";

INSTANTIATE_TEST_SUITE_P(Workers, RunFault,
                         testing::Values(LaunchFault{"one_stopped", hanging_workers, "", "HOST",
                                                     "^Rank 1 on .* has a stopped worker .busgauge-fake"}),
                         testing::PrintToStringParamName());

// Wrong data would make the status 1.
TEST(ContainerLaunch, ChecksEveryCollectiveOverTcp) {
  for (const auto& [options, points] :
       {std::pair{"--collectives all --dtype fp32,bf16", 7 * 2 * 2},
        std::pair{"--collectives all_reduce,all_gather,reduce_scatter,broadcast,reduce --in-place --op max",
                  5 * 2}}) {
    const Outcome outcome =
        Scratch().shell(fmt::format("{}containers 3 busgauge run --backend tcp {} --sizes 100,1000K --scopes "
                                    "world --budget 0.2 --format json",
                                    containers_function, options));
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.json().at("complete"), true);
    EXPECT_EQ(outcome.json().at("points").size(), points);
  }
}

TEST(ContainerLaunch, KeepsWhatWasMeasuredWhenAllAreKilled) {
  const Outcome outcome = Scratch().shell(std::string(containers_function) + R"sh(
    containers 2 sh -c 'echo $$ >>ranks; exec busgauge run --backend tcp --sizes 1M:8M --op all --budget 60 --out run.jsonl' &
    for try in {1..300}; do grep -qsw rows run.jsonl && break; sleep 0.1; done
    kill -STOP $(<ranks); kill -9 $(<ranks); wait
    busgauge show run.jsonl --format json)sh");
  EXPECT_EQ(outcome.json().at("complete"), false) << outcome;
  EXPECT_FALSE(outcome.json().at("points").empty());
}

}  // namespace
}  // namespace busgauge::test
