#include <functional>

#include "core/lists.hpp"
#include "triage/staged.hpp"

namespace busgauge::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Groups "tp" of neighbouring ranks and "dp" across them, after five steps. `hang` adds each rank's last
// calls.
JobFiles staged_mesh(
    int ranks, int tp,
    const std::function<void(int, StagedDump&, const std::string&, const std::string&)>& hang,
    bool timed = false) {
  JobFiles files;
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<int> row;
    std::vector<int> column;
    for (int other = 0; other < ranks; ++other) {
      if (other / tp == rank / tp) row.push_back(other);
      if (other % tp == rank % tp) column.push_back(other);
    }
    const std::string tensor = fmt::format("1{}", rank / tp);
    const std::string data = fmt::format("2{}", rank % tp);
    StagedDump dump;
    dump.timed = timed;
    dump.group("0", "default_pg", first_numbers(ranks)).group(tensor, "tp", row).group(data, "dp", column);
    for (int step = 0; step < 5; ++step) dump.call(tensor, "all_reduce", 64).call(data, "all_reduce", 512);
    hang(rank, dump, tensor, data);
    files[fmt::format("trace_{}", rank)] = dump.pickle();
  }
  return files;
}

JobFiles mesh_without(int ranks, int tp, const std::vector<int>& absent) {
  return staged_mesh(
      ranks, tp, [&](int rank, StagedDump& dump, const std::string& tensor, const std::string& data) {
        if (std::ranges::count(absent, rank) > 0) return;
        const bool held = std::ranges::any_of(absent, [&](int other) { return other / tp == rank / tp; });
        dump.call(tensor, "all_reduce", 64, held ? "scheduled" : "completed");
        if (!held) dump.call(data, "all_reduce", 512, "scheduled");
      });
}

TEST(Dumps, WaitsAreFollowedFromGroupToGroup) {
  for (int culprit = 0; culprit < 8; ++culprit)
    EXPECT_THAT(triaged(mesh_without(8, 2, {culprit})).culprit_ranks, ElementsAre(culprit));
  const Triaged two = triaged(mesh_without(16, 4, {1, 14}));
  EXPECT_THAT(two.culprit_ranks, ElementsAre(1, 14));
  EXPECT_THAT(two.text, HasSubstr("train_step (/srv/train.py:70)"));
}

TEST(Dumps, AMissingOrDamagedDumpNeverBlamesAVictim) {
  for (int lost = 0; lost < 8; ++lost) {
    JobFiles files = mesh_without(8, 2, {5});
    std::string& dump = files.at(fmt::format("trace_{}", lost));
    dump.resize(dump.size() / 2);
    const Triaged damaged = triaged(files);
    EXPECT_THAT(damaged.text, HasSubstr(fmt::format("trace_{}: the pickle is cut off", lost)));
    EXPECT_THAT(damaged.culprit_ranks, testing::IsSubsetOf({5})) << lost;
    files.erase(fmt::format("trace_{}", lost));
    EXPECT_THAT(triaged(files).culprit_ranks, ElementsAre(5)) << lost;
  }
}

TEST(Dumps, ARewrittenDumpIsReadOrNamedAsDamaged) {
  const auto with_entry = [](const Json& number, const std::string& before) {
    JobFiles files;
    for (int rank = 0; rank < 4; ++rank) {
      StagedDump staged;
      staged.group("0", "default_pg", first_numbers(4)).call("0", "all_reduce", 8, "scheduled");
      Json dump = staged.document();
      if (rank == 2) dump["entries"][0]["collective_seq_id"] = number;
      files[fmt::format("trace_{}.json", rank)] = (rank == 2 ? before : "") + dump.dump();
    }
    const Triaged result = triaged(files);
    EXPECT_THAT(result.culprit_ranks, IsEmpty()) << result.text;
    return result.dumps;
  };
  EXPECT_EQ(with_entry(1.0, ""), 4U);
  EXPECT_EQ(with_entry("1", ""), 3U);
  EXPECT_EQ(with_entry(1, "// rank 2\n"), 3U);
}

TEST(Dumps, AHostWithoutDumpsIsNotBlamedRankByRank) {
  JobFiles files = mesh_without(8, 2, {5});
  files.erase("trace_4");
  files.erase("trace_5");
  const Triaged result = triaged(files);
  EXPECT_TRUE(result.failed());
  EXPECT_THAT(result.culprit_ranks, IsEmpty());
}

TEST(Dumps, FinishedCallsAreNoFailure) {
  EXPECT_FALSE(triaged(staged_mesh(4, 2, [](int, StagedDump&, const auto&, const auto&) {})).failed());
}

TEST(Dumps, AHungGpuIsNamedOnlyWhereStartsWereRecorded) {
  for (const bool timed : {false, true}) {
    const auto hang = [&](int rank, StagedDump& dump, const std::string& tensor, const std::string& data) {
      const char* const running = timed ? "started" : "scheduled";
      dump.call(tensor, "all_reduce", 64, rank == 3 ? "scheduled" : rank == 2 ? running : "completed");
      dump.call(data, "all_reduce", 512, rank / 2 == 1 ? "scheduled" : running);
    };
    const Triaged result = triaged(staged_mesh(8, 2, hang, timed));
    EXPECT_EQ(result.culprit_ranks, timed ? std::vector{3} : std::vector<int>());
    EXPECT_EQ(contains(result.text, "TORCH_NCCL_ENABLE_TIMING=1"), !timed) << result.text;
  }
}

TEST(Dumps, AStallThatClearedBeforeTheDumpsBlamesNoVictim) {
  const auto hang = [](int rank, StagedDump& dump, const std::string& tensor, const std::string& data) {
    dump.call(tensor, "all_reduce", 64);
    if (rank < 2) dump.overdue();
    dump.call(data, "all_reduce", 512).overdue();
    if (rank >= 2) dump.call(tensor, "all_reduce", 64).call(data, "all_reduce", 512, "scheduled");
  };
  const Triaged result = triaged(staged_mesh(4, 2, hang));
  EXPECT_THAT(result.culprit_ranks, IsEmpty());
  EXPECT_EQ(result.findings.front().communicator, "tp (10)") << result.text;
}

TEST(Dumps, ARecordThatItsPeersHaveOvertakenIsACudaError) {
  const auto hang = [](int rank, StagedDump& dump, const std::string&, const std::string& data) {
    for (int call = 0; call < 2; ++call)
      dump.call(data, "all_reduce", 512, rank == 2 ? "scheduled" : "completed");
    dump.call(data, "all_reduce", 512, "scheduled");
  };
  const Triaged result = triaged(staged_mesh(4, 1, hang));
  EXPECT_EQ(result.cause(), Code::rank_made_no_progress);
  EXPECT_THAT(result.culprit_ranks, ElementsAre(2));
}

TEST(Dumps, TheOddCallIsFoundByMajorityOrByPattern) {
  const auto odd_type = [](int rank, StagedDump& dump, const std::string&, const std::string& data) {
    dump.call(data, "all_reduce", 512, "scheduled", rank == 2 ? "Half" : "Float");
  };
  JobFiles typed = staged_mesh(4, 1, odd_type);
  EXPECT_THAT(triaged(typed).culprit_ranks, ElementsAre(2));
  typed.erase("trace_0");
  typed["job.log"] =
      "[rank0]:[E102 16:44:58.1 ProcessGroupNCCL.cpp:2303] [PG ID 1 PG GUID 20(dp) Rank 0]  failure detected "
      "by "
      "watchdog at work sequence id: 6 PG status: last enqueued work: 6, last completed work: 5\n";
  EXPECT_THAT(triaged(typed).culprit_ranks, ElementsAre(2));
  for (const int ranks : {2, 4}) {
    const auto odd_size = [](int rank, StagedDump& dump, const std::string& tensor, const std::string&) {
      dump.call(tensor, "all_reduce", rank == 1 ? 65 : 64, "scheduled");
    };
    const Triaged result = triaged(staged_mesh(ranks, 2, odd_size));
    EXPECT_EQ(result.cause(), Code::collective_mismatch);
    EXPECT_THAT(result.culprit_ranks, ElementsAre(1));
  }
}

TEST(Dumps, UnevenCollectivesAreNoMismatch) {
  const auto hang = [](int rank, StagedDump& dump, const std::string&, const std::string& data) {
    if (rank != 0) dump.call(data, "all_to_all", rank == 3 ? 7 : 9, "scheduled");
  };
  EXPECT_THAT(triaged(staged_mesh(4, 1, hang)).culprit_ranks, ElementsAre(0));
}

TEST(Dumps, OneRankThatSwapsTwoGroupsIsNamed) {
  for (const bool asynchronous : {false, true}) {
    const auto hang = [&](int rank, StagedDump& dump, const std::string&, const std::string& data) {
      dump.call(rank == 1 ? "0" : data, "all_reduce", 8, "scheduled");
      if (asynchronous) dump.call(rank == 1 ? data : "0", "all_reduce", 8, "scheduled");
    };
    const Triaged result = triaged(staged_mesh(4, 1, hang));
    EXPECT_EQ(result.cause(), Code::ranks_deadlocked);
    EXPECT_THAT(result.culprit_ranks, ElementsAre(1));
  }
}

TEST(Dumps, APipelineIsFollowedToTheStageThatStopped) {
  JobFiles files;
  for (int rank = 0; rank < 4; ++rank) {
    StagedDump dump;
    dump.group("0", "default_pg", first_numbers(4)).call("0", "all_reduce", 1);
    if (rank == 0) dump.call("0", "send 0->1", 8, "scheduled");
    if (rank > 1) dump.call("0", fmt::format("recv {}<-{}", rank, rank - 1), 8, "scheduled");
    files[fmt::format("trace_{}.json", rank)] = dump.document().dump();
  }
  EXPECT_THAT(triaged(files).culprit_ranks, ElementsAre(1));
}

TEST(Dumps, BesideAProvenCulpritAMissingDumpIsNoCause) {
  for (int lost = 0; lost < 4; ++lost) {
    JobFiles files = staged_mesh(4, 2, [](int rank, StagedDump& dump, const auto& tensor, const auto& data) {
      if (rank == 2) return;
      dump.call(tensor, "all_reduce", 64, rank == 3 ? "scheduled" : "completed");
      dump.call(data, "all_reduce", 512, "scheduled");
    });
    files.erase(fmt::format("trace_{}", lost));
    EXPECT_THAT(triaged(files).culprit_ranks, testing::IsSubsetOf({2})) << lost;
  }
}

TEST(Logs, ATracebackThatTheRanksOutlivedIsNoFailure) {
  const std::string traceback =
      "Traceback (most recent call last):\n  File \"a.py\", line 3\nValueError: x\n";
  EXPECT_TRUE(triaged_log("rank 0: ready\n" + traceback).failed());
  EXPECT_FALSE(triaged_log("rank 0: ready\n" + traceback + "rank 0: done\n").failed());
}

TEST(StartUp, ARankThatPrintedNothingIsOnTheHostOfItsNeighbours) {
  JobFiles files{{"a.log", init_line("n0", 0, 4, 1, "START") + init_line("n0", 1, 4, 1, "START")}};
  EXPECT_THAT(triaged(files).culprit_hosts, IsEmpty());
  files["b.log"] = init_line("n1", 2, 4, 1, "START");
  EXPECT_THAT(triaged(files).culprit_ranks, ElementsAre(3));
  EXPECT_THAT(triaged(files).culprit_hosts, ElementsAre("n1"));
}

TEST(Logs, OfTwoIdleRanksNeitherIsNamed) {
  const std::string waiting = timeout_lines(0, 21) + timeout_lines(1, 21);
  EXPECT_THAT(triaged_log(waiting + idle_line(2, 20) + timeout_lines(3, 21)).culprit_ranks, ElementsAre(2));
  const Triaged result = triaged_log(waiting + idle_line(2, 20) + idle_line(3, 20));
  EXPECT_THAT(result.culprit_ranks, IsEmpty());
  EXPECT_THAT(result.text, HasSubstr("TORCH_FR_BUFFER_SIZE"));
}

TEST(Logs, ALateRankIsStillTheCulpritWhenItTimesOutToo) {
  EXPECT_THAT(
      triaged_log(timeout_lines(0, 21) + timeout_lines(1, 21) + idle_line(2, 20) + timeout_lines(2, 21))
          .culprit_ranks,
      ElementsAre(2));
}

TEST(Logs, OneLineOrATieNamesNobody) {
  EXPECT_THAT(triaged_log(timeout_lines(1, 21)).culprit_ranks, IsEmpty());
  const Triaged tie = triaged_log(timeout_lines(0, 21) + timeout_lines(1, 21, "BROADCAST"));
  EXPECT_EQ(tie.cause(), Code::collective_mismatch);
  EXPECT_THAT(tie.culprit_ranks, IsEmpty());
}

TEST(Logs, OldWatchdogLinesHaveNoPrefix) {
  std::string log;
  for (const int rank : {0, 1, 3}) {
    log += fmt::format(
        "[E ProcessGroupNCCL.cpp:475] [Rank {}] Watchdog caught collective operation timeout: "
        "WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)=1800000) ran for 1800400 milliseconds\n",
        rank);
  }
  EXPECT_THAT(triaged_log(log).culprit_ranks, ElementsAre(2));
}

TEST(Logs, TheNewBackendsTimeoutsCount) {
  std::string log;
  for (const int rank : {0, 2, 3})
    log += fmt::format(
        "[rank{0}]:[E102 16:44:58.1 WorkNCCL.cpp:310] [TC][rank={0}][name=0] Operation timed out after "
        "600001 ms\n",
        rank);
  EXPECT_THAT(triaged_log(log).culprit_ranks, ElementsAre(1));
}

TEST(StartUp, TheRankThatNeverJoinedIsNamedOnlyWithItsLog) {
  const auto started = [](const char* host, int rank) {
    return init_line(host, rank, 2, 1, "START") + init_line(host, rank, 2, 1, "COMPLETE");
  };
  JobFiles files{{"a.log", started("spark-a", 0) + init_line("spark-a", 0, 2, 2, "START")}};
  EXPECT_EQ(triaged(files).cause(), Code::rank_never_joined);
  EXPECT_THAT(triaged(files).culprit_ranks, IsEmpty());
  files["b.log"] = started("spark-b", 1);
  EXPECT_THAT(triaged(files).culprit_hosts, ElementsAre("spark-b"));
  EXPECT_THAT(triaged(files).communicators.back().never_joined, ElementsAre(1));
  files["b.log"] += init_line("spark-b", 1, 2, 2, "START");
  EXPECT_EQ(triaged(files).cause(), Code::communicator_incomplete);
  EXPECT_THAT(triaged(files).culprit_ranks, IsEmpty());
  EXPECT_EQ(triaged({{"a.log", started("spark-a", 0)}, {"b.log", started("spark-b", 1)}}).cause(),
            Code::nccl_started_well);
}

TEST(StartUp, AContainerBridgeIsTheDoctorsFinding) {
  const Triaged result = triaged_log(nccl_info_line("n0", 100, "Bootstrap: Using eth0:10.0.0.1<0>") +
                                     init_line("n0", 0, 2, 1, "START") +
                                     nccl_info_line("n1", 101, "Bootstrap: Using docker0:172.17.0.1<0>") +
                                     init_line("n1", 1, 2, 1, "START"));
  EXPECT_EQ(result.cause(), Code::interface_unreachable);
  EXPECT_THAT(result.culprit_hosts, ElementsAre("n1"));
}

std::string ras_text(const std::string& details) {
  return "Job summary\n===========\n\n  Nodes  Processes         GPUs  Processes     GPUs\n"
         "(total)   per node  per process    (total)  (total)\n      2          4            1          8    "
         "    8\n\n"
         "Communicators... (0.00s)\n=============\n\n"
         "Group     Comms     Nodes     Ranks     Ranks     Ranks    Status  Errors\n"
         "    #  in group  per comm  per node  per comm  in group\n"
         "    0         1         2         4         8         8   RUNNING  MISMATCH\n\nErrors\n======\n\n" +
         details;
}

std::string ras_counts(int most) {
  return ras_text(fmt::format(
      "Warnings\n========\n\n#0-0 (27a079b828ff1a75) MISMATCH\n"
      "  Communicator ranks have different AllReduce operation counts\n"
      "  7 ranks have launched up to operation {}\n"
      "  Rank 5 has launched up to operation {} -- GPU 1 managed by process 77 on node 10.0.0.2\n\n",
      most, most - 1));
}

TEST(Ras, CountsAreAHangOnlyIfTheyStandStill) {
  EXPECT_FALSE(triaged_log(ras_counts(60)).failed());
  EXPECT_TRUE(triaged_log(ras_counts(60)).has(Code::calls_lag));
  EXPECT_FALSE(triaged_log(ras_counts(60) + ras_counts(90)).failed());
  const Triaged result = triaged_log(ras_counts(60) + ras_counts(60));
  EXPECT_THAT(result.culprit_ranks, ElementsAre(5));
  EXPECT_THAT(result.culprit_hosts, ElementsAre("10.0.0.2"));
}

TEST(Ras, ALostProcessIsNamedFromTextAndJson) {
  const std::string dead =
      "DEAD\n  1 job process is considered dead (unreachable via the RAS network)\n"
      "  Process 77 on node 10.0.0.2 managing GPU 1\n\n#0-0 (cf264af53edbe986) INCOMPLETE\n"
      "  Missing communicator data from 1 rank\n";
  for (const char* rank :
       {"  The missing rank: 5\n", "  Rank 5 -- GPU 1 managed by process 77 on node 10.0.0.2\n"})
    EXPECT_THAT(triaged_log(ras_text(dead + rank)).culprit_ranks, ElementsAre(5));

  const Json answer = Json::parse(R"({"communicators": [{"hash": "0xae94", "size": 2,
    "ranks": [{"rank": 0, "host": "10.0.0.1", "pid": 76, "cuda_dev": 0, "collective_counts": {"AllReduce": 3}}],
    "missing_ranks": [{"rank": 1, "host": "10.0.0.2", "pid": 77, "cuda_dev": 0, "status": {"unresponsive": true}}]}]})");
  const Triaged result =
      triaged({{"ras.json", answer.dump(2) + '\n' + answer.dump(2) + '\n'},
               {"job.log", nccl_info_line("node-b", 77, "Bootstrap: Using eth0:10.0.0.2<0>")}});
  EXPECT_THAT(result.culprit_ranks, ElementsAre(1));
  EXPECT_THAT(result.culprit_hosts, ElementsAre("node-b"));
}

}  // namespace
}  // namespace busgauge::test
