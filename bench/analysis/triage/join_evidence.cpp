#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/triage/logged_job.hpp"

namespace busgauge::analysis {
namespace {

// The lines of one file that carry one label of the launcher.
struct JobOutput {
  const JobLog* log = nullptr;
  std::string task;
  std::set<std::string> hosts;
  std::set<int> ranks;
  std::set<int> first_ranks;  // rank minus local rank, which differs between hosts
  std::set<std::int64_t> pids;
  int local_ranks = 0;  // at least
  bool torchrun = false;
  std::string host;  // of all its lines, if it has only one

  bool of_one_host() const { return hosts.size() <= 1 && first_ranks.size() <= 1; }
};

struct JoinedWriter {
  const ProcessLog* log = nullptr;
  int output = 0;
  std::string host;
  int rank = -1;
};

// NCCL cuts a host's name at the first dot, and torchrun does not.
std::string short_host_name(std::string_view name) {
  const bool address = name.find_first_not_of("0123456789.") == std::string_view::npos;
  return std::string(address ? name : text_until(name, "."));
}

// Gives nothing for a key that was added with two ranks.
template <class Key>
class RankIndex {
 public:
  void add(const Key& key, int rank) {
    const auto [found, added] = ranks_.emplace(key, rank);
    if (found->second != rank) found->second = -1;
  }
  int operator[](const Key& key) const {
    const auto found = ranks_.find(key);
    return found == ranks_.end() ? -1 : found->second;
  }

 private:
  std::map<Key, int> ranks_;
};

class EvidenceJoiner {
 public:
  explicit EvidenceJoiner(const JobEvidence& evidence) : job_{evidence} {}

  LoggedJob join() && {
    list_writers();
    rank_by_pid();
    rank_by_world_communicator();
    rank_by_pid();
    rank_by_local_rank();
    rank_by_task();
    name_outputs();
    find_size();
    gather_processes();
    adopt_unprefixed_watchdog_lines();
    place_silent_ranks();
    for (const JobOutput& output : outputs_) job_.under_torchrun.push_back(output.torchrun);
    return std::move(job_);
  }

 private:
  void list_writers() {
    for (const JobLog& log : job_.evidence.logs) {
      std::map<std::string, int> by_task;
      for (const ProcessLog& process : log.processes) {
        const LogWriter& writer = process.writer;
        const auto [found, added] = by_task.emplace(writer.task, outputs_.size());
        if (added) outputs_.push_back({&log, writer.task});
        writers_.push_back({&process, found->second, short_host_name(writer.host)});
        JobOutput& output = outputs_[found->second];
        if (!writer.host.empty()) output.hosts.insert(writers_.back().host);
        if (writer.pid >= 0) output.pids.insert(writer.pid);
        output.torchrun = output.torchrun || process.torchrun;
        const int stopped = process.stopped_by_torchrun;
        output.local_ranks =
            std::max({output.local_ranks, writer.local_rank + 1, stopped == 0 ? 0 : stopped + 1});
        set_rank(writers_.back(), writer.rank);
      }
    }
  }

  void set_rank(JoinedWriter& writer, int rank) {
    if (writer.rank >= 0 || rank < 0 || rank >= most_ranks_in_a_job) return;
    writer.rank = rank;
    JobOutput& output = outputs_[writer.output];
    output.ranks.insert(rank);
    if (const int local = writer.log->writer.local_rank; local >= 0 && local <= rank)
      output.first_ranks.insert(rank - local);
    job_.size = std::max(job_.size, rank + 1);
  }

  // Containers give the same pids on every host, so a pid counts only with its host or its output.
  void rank_by_pid() {
    RankIndex<std::pair<std::string, std::int64_t>> on_host;
    RankIndex<std::pair<int, std::int64_t>> in_output;
    for (const JoinedWriter& writer : writers_) {
      const std::int64_t pid = writer.log->writer.pid;
      if (writer.rank < 0 || pid < 0) continue;
      if (!writer.host.empty()) on_host.add({writer.host, pid}, writer.rank);
      in_output.add({writer.output, pid}, writer.rank);
    }
    for (JoinedWriter& writer : writers_) {
      const std::int64_t pid = writer.log->writer.pid;
      set_rank(writer, on_host[{writer.host, pid}]);
      if (writer.host.empty() || outputs_[writer.output].hosts.size() == 1)
        set_rank(writer, in_output[{writer.output, pid}]);
    }
  }

  // A rank of the largest communicator is a rank of the job, unless several of that size exist side by side.
  void rank_by_world_communicator() {
    int largest = 0;
    for (const JoinedWriter& writer : writers_) {
      for (const CommunicatorStart& start : writer.log->communicators)
        largest = std::max(largest, start.size);
    }
    if (largest < job_.size) return;
    std::vector<std::pair<JoinedWriter*, int>> claims;
    std::map<int, std::pair<std::string, std::int64_t>> owners;
    for (JoinedWriter& writer : writers_) {
      const auto world = std::ranges::find(writer.log->communicators, largest, &CommunicatorStart::size);
      if (world == writer.log->communicators.end()) continue;
      const std::pair process(writer.host, writer.log->writer.pid);
      if (owners.emplace(world->rank, process).first->second != process) return;
      if (writer.rank >= 0 && writer.rank != world->rank) return;
      claims.emplace_back(&writer, world->rank);
    }
    for (const auto& [writer, rank] : claims) set_rank(*writer, rank);
    job_.size = largest;
  }

  void rank_by_local_rank() {
    for (JoinedWriter& writer : writers_) {
      const JobOutput& output = outputs_[writer.output];
      const int local = writer.log->writer.local_rank;
      if (local >= 0 && output.first_ranks.size() == 1 && output.of_one_host())
        set_rank(writer, *output.first_ranks.begin() + local);
    }
  }

  static int number_of_task(const JobOutput& output) {
    if (!output.task.empty()) return whole_number<int>(output.task).value_or(-1);
    std::string_view digits = output.log->path;
    digits = rest_after(digits.substr(digits.rfind('/') + 1), "rank");
    if (digits.starts_with('_') || digits.starts_with('-') || digits.starts_with('.'))
      digits.remove_prefix(1);
    return leading_number<int>(digits).value_or(-1);
  }

  // The launcher's number is a rank unless some task turns out to be several processes.
  void rank_by_task() {
    const auto contradicts = [](const JobOutput& output) {
      const int number = number_of_task(output);
      return number >= 0 && (output.torchrun || output.local_ranks > 0 || output.pids.size() > 1 ||
                             output.ranks.size() > output.ranks.count(number));
    };
    if (std::ranges::any_of(outputs_, contradicts)) return;
    for (JoinedWriter& writer : writers_) set_rank(writer, number_of_task(outputs_[writer.output]));
  }

  // Where the logs' paths first differ: "node-b" of "logs/node-b.log" and of "logs/node-b/stderr.log".
  static std::string name_in_path(const std::filesystem::path& path,
                                  const std::set<std::filesystem::path>& all) {
    const std::filesystem::path& first = *all.begin();
    const auto differing =
        std::mismatch(first.begin(), first.end(), all.rbegin()->begin(), all.rbegin()->end()).first;
    const auto common =
        std::min(std::distance(first.begin(), differing), std::distance(path.begin(), path.end()) - 1);
    const std::string name = short_host_name(std::next(path.begin(), common)->string());
    // A job's only log is more often called "run2.log" than after a host.
    constexpr auto words_for_jobs =
        name_list("job", "run", "out", "output", "err", "error", "train", "training", "nccl", "debug");
    const std::string word = lower_case(text_until(name, "0123456789-_"));
    const bool of_job = all.size() == 1 && (name.find_first_of("0123456789-") == std::string::npos ||
                                            find_name(word, words_for_jobs));
    const bool no_host = name.find_first_not_of("0123456789-") == std::string::npos || word == "log" ||
                         word == "logs" || contains(name, "rank") || name.starts_with("std") ||
                         name.starts_with("slurm");
    return of_job || no_host ? "" : name;
  }

  void name_outputs() {
    std::set<std::filesystem::path> stems;
    std::map<const JobLog*, JobOutput> files;
    for (const JobOutput& output : outputs_) {
      if (!output.ranks.empty() || !output.log->ranks_mentioned.empty()) files_with_ranks_.insert(output.log);
      JobOutput& file = files[output.log];
      file.hosts.insert(output.hosts.begin(), output.hosts.end());
      file.first_ranks.insert(output.first_ranks.begin(), output.first_ranks.end());
      stems.insert(std::filesystem::path(output.log->path).replace_extension());
    }

    std::map<std::string, std::string> host_of_name;  // a host's other file may say what it is called
    for (const bool named : {true, false}) {
      for (JobOutput& output : outputs_) {
        if (!output.of_one_host() || output.hosts.empty() == named) continue;
        const bool file_of_host =
            files[output.log].of_one_host() && (stems.size() > 1 || output.task.empty());
        const std::string name = file_of_host ? name_in_path(output.log->path, stems) : "";
        const std::string own = named ? *output.hosts.begin() : name;
        const std::string& agreed = host_of_name.emplace(name, own).first->second;
        output.host = named || name.empty() ? own : agreed;
      }
    }
  }

  void find_size() {
    for (const RecorderDump& dump : job_.evidence.dumps) {
      job_.size = std::max(job_.size, dump.readable ? dump.rank + 1 : 0);
      for (const RecordedGroup& group : dump.groups) {
        job_.size = std::max(job_.size, std::min(group.size, most_ranks_in_a_job));
        if (!group.members.empty()) job_.size = std::max(job_.size, std::ranges::max(group.members) + 1);
      }
    }
    for (const JoinedWriter& writer : writers_) {
      for (const WatchdogReport& report : writer.log->watchdog)
        job_.size = std::max(job_.size, report.group_rank + 1);
    }
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      const auto listed = outputs_[index].log->ranks_mentioned.find(outputs_[index].task);
      if (listed == outputs_[index].log->ranks_mentioned.end()) continue;
      for (const int rank : listed->second) mentions_.add(rank, static_cast<int>(index));
    }
    while (mentions_[job_.size] >= 0) ++job_.size;
    // torchrun gives each host a run of ranks, as long as the number of processes that it stopped shows.
    for (const JobOutput& output : outputs_) {
      if (!output.of_one_host() || output.ranks.empty() || output.local_ranks == 0) continue;
      const int first = output.first_ranks.empty()
                            ? *output.ranks.begin() / output.local_ranks * output.local_ranks
                            : *output.first_ranks.begin();
      if (*output.ranks.rbegin() >= first + output.local_ranks ||
          first + output.local_ranks > most_ranks_in_a_job)
        continue;
      runs_.push_back({static_cast<int>(&output - outputs_.data()), first, output.local_ranks});
      job_.size = std::max(job_.size, first + output.local_ranks);
    }
  }

  // One file may hold many hosts' lines, of which only one host's say so.
  std::string host_of_lines(const JobOutput& output) const {
    const bool alone = files_with_ranks_.size() > 1 || !output.task.empty() ||
                       std::cmp_less_equal(output.ranks.size(), std::max(1, output.local_ranks));
    return alone ? output.host : "";
  }

  void gather_processes() {
    job_.processes.resize(job_.size);
    for (int rank = 0; rank < job_.size; ++rank) job_.processes[rank].rank = rank;
    std::map<std::tuple<int, std::string, std::int64_t, int>, std::size_t> unranked;
    for (const JoinedWriter& writer : writers_) {
      const LogWriter& said = writer.log->writer;
      const std::tuple key(writer.output,
                           said.pid < 0 || outputs_[writer.output].hosts.size() > 1 ? writer.host : "",
                           said.pid, said.pid < 0 ? said.local_rank : -1);
      const std::size_t place =
          writer.rank >= 0 ? writer.rank : unranked.emplace(key, job_.processes.size()).first->second;
      if (place == job_.processes.size()) job_.processes.push_back({.anonymous = said.anonymous()});
      add_writer(writer, job_.processes[place]);
    }
    for (const RecorderDump& dump : job_.evidence.dumps) {
      const bool recorded = !dump.readable || !dump.groups.empty();
      if (dump.rank < job_.size && recorded && !job_.processes[dump.rank].has_dump())
        job_.processes[dump.rank].dump = &dump;
    }
  }

  void add_writer(const JoinedWriter& writer, LoggedProcess& process) const {
    const ProcessLog& log = *writer.log;
    process.logs.push_back(&log);
    if (process.output < 0 || log.exit) process.output = writer.output;
    if (log.writer.pid >= 0) process.pid = log.writer.pid;
    if (!writer.host.empty()) process.host = writer.host;
    if (process.host.empty()) process.host = host_of_lines(outputs_[writer.output]);
    for (const Symptom& symptom : log.symptoms) process.symptoms.push_back(&symptom);
    for (const WatchdogReport& report : log.watchdog) process.watchdog.push_back(&report);
    for (const CommunicatorStart& start : log.communicators) process.communicators.push_back(&start);
    // A task that srun saw end may be a torchrun, whose workers say more.
    const bool of_launcher = process.anonymous && outputs_[writer.output].torchrun;
    if (log.exit && process.exit == nullptr && !of_launcher) process.exit = &*log.exit;
  }

  // Before PyTorch 2.2 the watchdog gave only "[Rank 3]". Later versions repeat their lines in that form.
  void adopt_unprefixed_watchdog_lines() {
    if (std::ranges::any_of(job_.ranks(), [](const LoggedProcess& rank) { return !rank.watchdog.empty(); }))
      return;
    for (const LoggedProcess& lines : std::span(job_.processes).subspan(job_.size)) {
      for (const WatchdogReport* const report : lines.watchdog) {
        if (report->group_rank < 0 || report->group.value_or("0") != "0") continue;
        LoggedProcess& rank = job_.processes[report->group_rank];
        rank.watchdog.push_back(report);
        place_rank(rank, lines.output);
      }
    }
  }

  void place_rank(LoggedProcess& rank, int output) const {
    if (output < 0) return;
    if (rank.output < 0) rank.output = output;
    if (rank.host.empty()) rank.host = host_of_lines(outputs_[output]);
  }

  void place_silent_ranks() {
    for (const auto& [output, first, count] : runs_) {
      for (int rank = first; rank < first + count; ++rank) place_rank(job_.processes[rank], output);
    }
    for (int rank = 0; rank < job_.size; ++rank) {
      job_.processes[rank].mentioned = mentions_[rank] >= 0;
      place_rank(job_.processes[rank], mentions_[rank]);
    }
    place_by_even_shares();
  }

  // Launchers give each host an equal run of ranks. Where the outputs fit that and one shows a whole run, a
  // rank that printed nothing belongs to the output of its run.
  void place_by_even_shares() {
    std::map<int, std::vector<int>> ranks_by_output;
    for (const LoggedProcess& rank : job_.ranks()) {
      if (rank.output >= 0) ranks_by_output[rank.output].push_back(rank.rank);
    }
    const int hosts = static_cast<int>(ranks_by_output.size());
    if (hosts < 2 || job_.size % hosts != 0) return;
    const int share = job_.size / hosts;
    std::map<int, int> output_of_run;
    bool one_is_whole = false;
    for (const auto& [output, ranks] : ranks_by_output) {
      const int run = ranks.front() / share;
      if (ranks.back() / share != run || !outputs_[output].of_one_host() ||
          !output_of_run.emplace(run, output).second)
        return;
      one_is_whole = one_is_whole || std::ssize(ranks) == share;
    }
    for (int rank = 0; one_is_whole && rank < job_.size; ++rank)
      place_rank(job_.processes[rank], output_of_run.at(rank / share));
  }

  struct RunOfRanks {
    int output;
    int first;
    int count;
  };

  LoggedJob job_;
  std::vector<JobOutput> outputs_;
  std::vector<JoinedWriter> writers_;
  std::vector<RunOfRanks> runs_;
  RankIndex<int> mentions_;  // the one output that mentions a rank
  std::set<const JobLog*> files_with_ranks_;
};

}  // namespace

LoggedJob join_evidence(const JobEvidence& evidence) { return EvidenceJoiner(evidence).join(); }

}  // namespace busgauge::analysis
