#include <gmock/gmock.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstdlib>

#include "core/error.hpp"
#include "report/wording/wording.hpp"
#include "runtime/connection_manager.hpp"
#include "runtime/endpoint.hpp"
#include "runtime/hang_analysis.hpp"
#include "runtime/launch.hpp"
#include "runtime/peer_connection.hpp"
#include "runtime/sockets.hpp"

namespace busgauge {
namespace {

// "mpi 1/4", or the error.
std::string launch_seen_in(std::string_view variables) {
  std::vector<std::string> names;
  for (const std::string_view entry : words(variables)) {
    const auto parts = split(entry, '=');
    ::setenv(names.emplace_back(parts[0]).c_str(), std::string(parts[1]).c_str(), 1);
  }
  std::string seen;
  try {
    const runtime::Launch launch = runtime::detect_launch();
    seen = fmt::format("{} {}/{}", launch.launcher, launch.process, launch.processes);
  } catch (const InputError& error) {
    seen = error.what();
  }
  for (const std::string& name : names) ::unsetenv(name.c_str());
  return seen;
}

TEST(LaunchDetection, KnowsEachLauncher) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "none 0/1"},
      {"OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0", "mpi 1/4"},
      {"SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=3 PMIX_RANK=3", "mpi 3/8"},
      {"SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=3", "environment 3/8"},
      {"SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", "none 0/1"},
      {"SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0", "none 0/1"},
      {"SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0 SLURM_PTY_PORT=4000", "none 0/1"},
      {"RANK=2 WORLD_SIZE=3", "environment 2/3"},
      {"TORCHELASTIC_RUN_ID=none RANK=9 WORLD_SIZE=16 SLURM_STEP_NUM_TASKS=2 PMIX_RANK=1",
       "environment 9/16"},
      {"PMI_RANK=1 PMI_SIZE=2", "environment 1/2"},
      {"JOB_COMPLETION_INDEX=2 WORLD_SIZE=4", "environment 2/4"},
      {"JOB_COMPLETION_INDEX=2 RANK=1 WORLD_SIZE=4", "environment 1/4"},
      {"JOB_COMPLETION_INDEX=2", "none 0/1"},
      {"JOB_COMPLETION_INDEX=4 WORLD_SIZE=4", "JOB_COMPLETION_INDEX"},
      {"JOB_COMPLETION_INDEX=0 MASTER_ADDR=head", "WORLD_SIZE is not set"},
      {"RANK=3 WORLD_SIZE=3", "RANK"},
      {"RANK=0 WORLD_SIZE=two", "WORLD_SIZE"},
      {"RANK=0 MASTER_ADDR=head", "WORLD_SIZE is not set"}};
  for (const auto& [variables, expected] : cases) {
    EXPECT_THAT(launch_seen_in(variables), testing::StartsWith(expected)) << variables;
  }
}

TEST(EndpointRoutes, PreferASharedSubnetAndAvoidOurOwnAddresses) {
  const runtime::Endpoint own{"a", {"172.17.0.1", "10.0.0.1"}, {"172.17.0.0/16", "10.0.0.0/24"}};
  const runtime::Endpoint other{
      "b", {"172.17.0.1", "192.0.2.9", "10.0.0.2"}, {"172.17.0.0/16", "192.0.2.0/24", "10.0.0.0/24"}};
  EXPECT_THAT(runtime::routes_between(own, other), testing::ElementsAre("10.0.0.2", "192.0.2.9"));
  EXPECT_THAT(runtime::direct_routes_between(own, other), testing::ElementsAre("10.0.0.2"));
  EXPECT_THAT(runtime::routes_between(own, own), testing::ElementsAre("127.0.0.1"));
}

TEST(TokenProof, IsHmacSha256) {  // RFC 4231, test case 2
  EXPECT_EQ(runtime::token_proof("Jefe", "what do ya want for nothing?"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

struct HandshakeTrial {
  runtime::PeerConnection client;
  runtime::PeerConnection server;
  std::string overheard;
};

HandshakeTrial try_handshake(const std::string& clients_token, int wanted_process) {
  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  HandshakeTrial trial{runtime::PeerConnection::client(Descriptor(ends[0]), 5, wanted_process, clients_token),
                       runtime::PeerConnection::server(Descriptor(ends[1]), 2, "the-job-token")};
  for (runtime::PeerConnection* end : {&trial.client, &trial.server, &trial.client}) {
    std::array<char, 512> bytes{};
    const ssize_t count = ::recv(end->socket().get(), bytes.data(), bytes.size(), MSG_PEEK);
    trial.overheard.append(bytes.data(), std::max<ssize_t>(count, 0));
    end->progress();
  }
  return trial;
}

TEST(ChannelHandshake, AdmitsTheJobWithoutSendingItsToken) {
  HandshakeTrial trial = try_handshake("the-job-token", 2);
  ASSERT_EQ(trial.client.state(), runtime::PeerConnection::State::open);
  EXPECT_THAT(trial.overheard, testing::Not(testing::HasSubstr("the-job-token")));
  const std::string body(3 * mib, 'x');  // more than the socket takes at once
  trial.client.send(runtime::Topic::control, body);
  std::vector<runtime::Message> messages;
  while (messages.empty() && trial.server.alive()) {
    trial.client.progress();
    messages = trial.server.progress();
  }
  ASSERT_EQ(messages.size(), 1U);
  EXPECT_EQ(messages[0].from, 5);
  EXPECT_TRUE(messages[0].body == body);
}

TEST(ChannelHandshake, RefusesAnotherTokenOrServer) {
  const HandshakeTrial other_job = try_handshake("another-token", 2);
  EXPECT_EQ(other_job.client.state(), runtime::PeerConnection::State::wrong_token);
  EXPECT_FALSE(other_job.server.was_open());
  EXPECT_FALSE(try_handshake("the-job-token", 3).server.was_open());
}

TEST(ConnectionManager, DropsAClientThatStaysSilentForTenSeconds) {
  runtime::Instant now(Seconds(1000));
  runtime::ConnectionManager channel({runtime::Launcher::mpi, 0, 2, "host"}, [&] { return now; });
  const Descriptor silent = runtime::start_connecting("127.0.0.1", channel.endpoints().at(0).port);
  const auto polls = [&](short event, int milliseconds) {
    pollfd watched{silent.get(), event};
    return ::poll(&watched, 1, milliseconds) == 1;
  };
  channel.wait(now + Seconds(5));
  ASSERT_TRUE(polls(POLLIN, 5000)) << "the challenge";
  channel.wait(now += Seconds(9));
  EXPECT_FALSE(polls(POLLRDHUP, 0));
  channel.wait(now += Seconds(2));
  EXPECT_TRUE(polls(POLLRDHUP, 5000));
}

// One letter a process, each on a host of its own: fine, behind, ended, stopped, unreachable, link down,
// crashed worker, victim of another's error, interrupted (with the worker gone too), worker stopped.
std::vector<runtime::ProcessStatus> statuses_of_letters(std::string_view letters) {
  const std::map<char, runtime::Liveness> absences{{'e', runtime::Liveness::exited},
                                                   {'s', runtime::Liveness::stopped},
                                                   {'u', runtime::Liveness::unreachable}};
  std::vector<runtime::ProcessStatus> statuses;
  for (const char letter : letters) {
    const int process = static_cast<int>(statuses.size());
    runtime::ProcessStatus status{
        .process = process,
        .host = fmt::format("h{}", process),
        .liveness = absences.contains(letter) ? absences.at(letter) : runtime::Liveness::responding,
        .phase = {"measuring", "world", "all_reduce"},
        .sequence = {7, letter == 'b' ? 1 : 2}};
    if (letter == 'l') status.links_down = {"eth0"};
    if (letter == 'c' || letter == 'i')
      status.failure = Finding{Code::rank_threw, Severity::fault, Subject::of_host(status.host), {}};
    if (letter == 'v')
      status.failure = Finding{Code::mpi_aborted, Severity::warning, Subject::of_host(status.host), {}};
    if (letter == 'i') status.signal = "SIGINT";
    if (letter == 'w') status.workers = {{9, "busgauge-gpu", true}};
    statuses.push_back(status);
  }
  return statuses;
}

std::vector<Finding> causes_of(std::string_view letters) {
  const std::vector<runtime::ProcessStatus> statuses = statuses_of_letters(letters);
  const std::vector<Finding> findings = runtime::evident_causes(statuses);
  return findings.empty() ? runtime::hang_causes(statuses, {}, Seconds(5)) : findings;
}

std::string subjects_blamed(const std::vector<Finding>& findings) {
  std::string subjects;
  for (const report::WordedFinding& finding : report::worded(findings))
    subjects += (subjects.empty() ? "" : " ") + finding.subject;
  return subjects;
}

TEST(HangAnalysis, NamesTheCulpritAndNotItsVictims) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"bev", "h1"},     {"sbf", "h0"}, {"vcv", "h1"},        {"fbw", "h2"},   {"ffb", "h2"},
      {"fvb", "h1"},     {"fu", "h1"},  {"lu", "h0"},         {"ufu", "h1"},   {"efe", "h0 h2"},
      {"iii", "SIGINT"}, {"iei", "h1"}, {"isi", "SIGINT h1"}, {"fff", "world"}};
  for (const auto& [letters, subjects] : cases) {
    const std::vector<Finding> findings = causes_of(letters);
    EXPECT_EQ(subjects_blamed(findings), subjects) << letters;
    EXPECT_TRUE(has_fault(findings)) << letters;
  }
}

TEST(HangAnalysis, BlamesABrokenPathBeforeAStraggler) {
  const std::vector<runtime::PathResult> paths{
      {"h0", "h2", "10.0.0.3", runtime::PathState::large_packets_lost, 9000},
      {"h2", "h1", "10.0.0.2", runtime::PathState::large_packets_lost, 9000},
      {"h1", "h0", "10.0.0.1", runtime::PathState::open, 9000}};
  const std::vector<Finding> findings = runtime::hang_causes(statuses_of_letters("bff"), paths, Seconds(5));
  ASSERT_EQ(subjects_blamed(findings), "h2");
  EXPECT_THAT(report::worded(findings)[0].fix, testing::StartsWith("ping -M do -s 8972 10.0.0.3"));
}

TEST(HangAnalysis, SaysWhoAndWhereInWords) {
  const std::string where = "phase 'measuring', communicator 'world', collective 'all_reduce'";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"lu", "Rank 0 on h0 lost contact with every other host in " + where + ": eth0 went down."},
      {"fw", "Rank 1 on h1 has a stopped worker (busgauge-gpu, process 9) in " + where + "."},
      {"iii", "Ranks 0-2 on 3 hosts got SIGINT in " + where + ", so the job was interrupted."},
      {"bfb", "Ranks 0,2 on h0 and h2 made no progress for 5.00 s in " + where +
                  "; the others are ahead, waiting."}};
  for (const auto& [letters, message] : cases)
    EXPECT_EQ(report::wording_of(causes_of(letters).at(0)).message, message);

  const std::vector<runtime::PathResult> paths{{"h0", "h1", "10.0.0.2", runtime::PathState::no_route}};
  const std::string broken =
      "There is no route to h1 from h0 (address 10.0.0.2). Either end may be at fault.";
  EXPECT_EQ(report::wording_of(runtime::path_findings(paths).at(0)).message, broken);
  EXPECT_EQ(
      report::wording_of(runtime::hang_causes(statuses_of_letters("ff"), paths, Seconds(5)).at(0)).message,
      broken + " Rank 1 on h1 stalled in " + where + ".");
}

TEST(PathBlame, FindsTheFewestHosts) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a>b", "b"}, {"a>c b>c", "c"}, {"a>b a>c", "a"}, {"a>c b>c d>e a>e", "c e"}};
  for (const auto& [broken, subjects] : cases) {
    std::vector<runtime::PathResult> paths;
    for (const std::string_view path : words(broken)) {
      paths.push_back(
          {std::string(1, path[0]), std::string(1, path[2]), "10.0.0.1", runtime::PathState::no_answer});
    }
    EXPECT_EQ(subjects_blamed(runtime::path_findings(paths)), subjects) << broken;
  }
}

}  // namespace
}  // namespace busgauge
