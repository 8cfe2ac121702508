#pragma once

// What a failed or stuck job left behind, as data. `formats/job` reads it, and `analysis/triage` judges it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/failure_signatures.hpp"
#include "core/findings.hpp"
#include "core/measurements.hpp"
#include "core/xid.hpp"

namespace busgauge {

// A larger number in a log is no rank.
inline constexpr int most_ranks_in_a_job = 1 << 18;

struct Quote {
  std::string file;
  std::int64_t line = 0;  // 0 in a file that has no lines
  std::string text;

  bool operator==(const Quote&) const = default;
};
BUSGAUGE_JSON(Quote, file, line, text)

// Who printed a line, as far as the line says. A number is -1 where it does not.
struct LogWriter {
  std::string task;  // the launcher's label, which stands for a rank or for a host's torchrun
  std::string host;
  int rank = -1;
  int local_rank = -1;
  std::int64_t pid = -1;

  bool anonymous() const { return rank < 0 && local_rank < 0 && pid < 0; }
  auto operator<=>(const LogWriter&) const = default;
};

// A line that tells of a failure.
struct Symptom {
  Code code = Code::rank_threw;
  FailureRole role = FailureRole::own;
  Quote quote;
  std::map<std::string, std::string> details;
  // An uncaught exception, or a warning of NCCL's. Any other line may tell of an error that was handled.
  bool fatal = false;
  bool from_nccl = false;
  bool outlived = false;  // the program went on printing
};

// One call of a collective, or of send or recv, as PyTorch records it.
struct CollectiveCall {
  std::string name;            // "all_reduce"; empty for several calls in one
  std::int64_t elements = -1;  // -1 where it is unknown or may differ between ranks
  std::string type;
  int peer = -1;  // of send or recv, as a rank of the group

  auto operator<=>(const CollectiveCall&) const = default;
};

// What PyTorch's watchdog said of one process group.
struct WatchdogReport {
  std::optional<std::string> group;  // the name that all ranks share; older versions print none
  std::string description;           // "default_pg", "tp"
  int group_rank = -1;
  std::int64_t last_enqueued = -1;
  std::int64_t last_completed = -1;
  std::int64_t failed = -1;  // the number of the call that timed out or failed
  CollectiveCall call;
  Quote quote;
};

// NCCL's "Init START" and "Init COMPLETE" of one communicator in one process.
struct CommunicatorStart {
  std::string id;  // the same in all of its members; empty before NCCL 2.18
  int rank = 0;
  int size = 0;
  std::string bus_id;
  bool complete = false;
  bool destroyed = false;
  std::int64_t collectives = 0;  // counted only under NCCL_DEBUG_SUBSYS=COLL
  Quote quote;
};

// A launcher's word that a process has ended.
struct ProcessExit {
  int status = 0;            // negative for a signal
  bool by_launcher = false;  // it was stopped because another had failed
  Quote quote;
};

// All that one writer said in one file. Of what repeats, the first is kept.
struct ProcessLog {
  LogWriter writer;
  std::vector<Symptom> symptoms;
  std::vector<WatchdogReport> watchdog;
  std::vector<CommunicatorStart> communicators;
  std::optional<ProcessExit> exit;
  Environment settings;
  std::string nccl_version;
  std::string interface;  // and address: where NCCL starts up
  std::string address;
  std::vector<std::string> rdma_ports;  // that NCCL uses: "mlx5_0"
  Transports transports;
  std::optional<Quote> last_connection;  // unless NCCL went on to something else
  bool connected = false;                // NCCL said so after that line
  bool went_on = false;                  // the program printed more after it
  bool torchrun = false;
  int stopped_by_torchrun = 0;  // how many processes it sent its closing signal at the first failure
};

struct XidLine {
  XidEvent event;
  std::string host;
  Quote quote;
};

// A process as one answer of `ncclras` has it.
struct RasProcess {
  std::string host;  // an address
  std::int64_t pid = -1;
  int rank = -1;  // in the communicator
  std::int64_t operations = 0;
  bool lost = false;
  Quote quote;
};

struct RasCommunicator {
  std::string hash;
  int size = 0;
  std::int64_t most_operations = 0;
  std::vector<RasProcess> ranks;  // the text form lists only those that stand out
  bool counts_differ = false;
};

struct RasReport {
  int gpus = 0;  // of the whole job
  std::vector<RasCommunicator> communicators;
  std::vector<RasProcess> lost;
};

struct JobLog {
  std::string path;
  std::vector<ProcessLog> processes;
  std::map<std::string, std::vector<int>> ranks_mentioned;  // by task: "rank 3: loss 0.1"
  std::vector<XidLine> xids;
  std::vector<RasReport> ras;
};

enum class CallState { scheduled, started, completed, retired };  // retired: the watchdog saw it complete

struct RecordedCall {
  std::int64_t record = 0;  // its place among all the calls of the rank
  std::int64_t number = 0;  // among the group's collectives, or among its sends and receives
  CollectiveCall call;
  CallState state = CallState::scheduled;
  std::string caller;  // the innermost frame outside PyTorch; only for the latest and the unfinished
};

struct RecordedGroup {
  std::string name;
  std::string description;
  int size = 0;              // 0 if the dump does not say
  std::vector<int> members;  // empty if they are the first `size` ranks
  std::int64_t last_collective = 0;
  std::vector<RecordedCall> calls;  // the last that finished and the first that did not, in order
};

// One rank's Flight Recorder.
struct RecorderDump {
  std::string path;
  int rank = 0;
  bool readable = true;
  bool records_starts = false;  // TORCH_NCCL_ENABLE_TIMING: `scheduled` then means not started
  std::vector<RecordedGroup> groups;
  // Since the epoch, or 0: when its oldest call was made, and when its latest would have timed out.
  Seconds began{};
  Seconds over_by{};
};

struct JobEvidence {
  std::vector<JobLog> logs;
  std::vector<RecorderDump> dumps;
  std::vector<Finding> problems;  // with files
};

}  // namespace busgauge
