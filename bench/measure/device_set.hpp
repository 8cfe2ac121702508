#pragma once

// The job's devices, one per rank, as one process sees and drives them. Unless noted, every process makes
// each call, in the same order, and gets the same answer or the same exception.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/device.hpp"
#include "core/measurements.hpp"
#include "runtime/control_group.hpp"
#include "runtime/launch.hpp"
#include "runtime/session.hpp"

namespace busgauge::measure {

struct DeviceOptions {
  std::optional<Backend> backend;  // empty: NCCL where there is a GPU, else host memory
  std::string nccl_library;        // empty: that of pip's environment, else the dynamic linker's
  bool share_gpu = false;
  int gpus_per_process = 0;             // 0: one under a launcher, all that are visible without
  std::optional<int> first_gpu;         // empty: by the process's position on its host
  Environment environment;              // for the workers; an empty value unsets a variable
  std::vector<std::string> may_differ;  // settings on which the ranks need not agree
};

// The visible GPU that each of a process's devices takes. `position` counts the processes of its host.
std::vector<int> choose_gpus(const DeviceOptions& options, int position, int devices, int visible);

class Worker;

struct RankDevice {
  std::string host;
  int process = 0;
  DeviceInfo device;
  Transports transports;  // that it has been seen to use, on any communicator
};

struct RankFailure {
  int rank = 0;
  std::string host;
  std::string message;
  bool refused = false;    // the request was at fault, not the machine
  bool victim = false;     // it only saw another rank fail
  bool timed_out = false;  // it was still waiting at its deadline, perhaps for another rank

  Finding finding() const;
};

// One host cannot do what was asked of it.
class HostRefusal : public InputError {
 public:
  HostRefusal(std::string host, const InputError& error) : InputError(error), host_(std::move(host)) {}
  const std::string& host() const { return host_; }

 private:
  std::string host_;
};

// Some devices failed or passed their deadline; the device set is of no further use.
class DeviceError : public RunError {
 public:
  explicit DeviceError(std::vector<RankFailure> failures);
  const std::vector<RankFailure>& failures() const { return failures_; }  // victims last

 private:
  std::vector<RankFailure> failures_;
};

// A communicator for each of some disjoint groups.
struct CommunicatorSet {
  CommunicatorId id{};
  std::vector<Group> groups;
  std::map<int, std::size_t> group_of_own_rank;  // for this process's ranks that are in a group

  const Group* group_of(int own_rank) const {
    const auto found = group_of_own_rank.find(own_rank);
    return found == group_of_own_rank.end() ? nullptr : &groups[found->second];
  }
};

struct GroupSample {
  Seconds time{};  // of one operation on its slowest rank; 0 where the size is too small for the group
  NcclSelection selection;
  std::optional<Finding> wrong_data;
};

struct RoundSample {
  std::vector<GroupSample> groups;
  Seconds elapsed{};                     // what the sample cost in all
  std::vector<Seconds> own_waits;        // local: how long each of this process's ranks was in the batch
  std::vector<BatchResult> own_results;  // local: what each of them reported
};

class DeviceSet {
 public:
  // Local. Starts a GPU worker without waiting for it, so make the device set before the session. A worker
  // that keeps a call waiting past `deadline` is killed, and the call throws DeviceError.
  DeviceSet(DeviceOptions options, runtime::Launch launch, std::optional<Seconds> deadline = {});
  ~DeviceSet();

  // Local. The handler hears of this process's failures at once, possibly on another thread. Without a
  // deadline it must end the job, since the other ranks may wait for the failed one for ever.
  void on_failure(std::function<void(const RankFailure&)> handler) { failure_handler_ = std::move(handler); }
  void set_deadline(std::optional<Seconds> deadline);

  // Local, after open(). Tells the session when a worker gets further inside a call. With `defers_deadline`,
  // the progress of any rank's worker also restarts the deadline.
  void report_progress(runtime::Session& session, bool defers_deadline = false);

  // Gives each rank its device and learns of all the others. It makes no MPI call of its own.
  void open(runtime::ControlGroup& control);

  // Local; all but backend() need open().
  Backend backend() const { return backend_; }
  runtime::ControlGroup& control() const { return *control_; }
  const std::vector<RankDevice>& ranks() const { return ranks_; }
  std::vector<std::vector<int>> ranks_by_host() const;       // in the order of their first ranks
  std::vector<std::vector<int>> ranks_sharing_gpus() const;  // one list for each GPU with several ranks
  Bytes largest_buffer() const;  // that the rank with least free memory can reserve
  const DeviceOptions& options() const { return options_; }
  int first_rank() const { return first_rank_; }

  void reserve(Bytes bytes);
  CommunicatorSet connect(std::vector<Group> groups);
  void disconnect(const CommunicatorSet& communicators);

  // All groups at once. The connection sets Batch::communicator.
  RoundSample time(const CommunicatorSet& communicators, Batch batch);

  // Calls `work` for this process's ranks, all at once, and returns every rank's answer.
  std::vector<Json> ask(const std::function<Json(Device&, int rank)>& work);

  // Local. Lets the workers end in the background.
  void dismiss();

 private:
  void add_worker();
  void open_gpus(int position);
  std::vector<RankFailure> on_own_devices(const std::function<void(Device&, int rank)>& work);
  std::vector<Json> share(std::vector<Json> own_answers, const std::vector<RankFailure>& own_failures);

  DeviceOptions options_;
  runtime::Launch launch_;
  std::optional<Seconds> deadline_;
  Backend backend_;
  std::function<void(const RankFailure&)> failure_handler_;
  runtime::ControlGroup* control_ = nullptr;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<Worker*> workers_;  // the same devices, on the NCCL backend
  std::string start_error_;
  std::vector<RankDevice> ranks_;
  int first_rank_ = 0;
  int next_communicator_ = 0;
};

// How many elements are wrong, and the offset, expected and actual value of the first.
Statement describe_wrong_data(const WrongData& wrong, DataType type);

}  // namespace busgauge::measure
