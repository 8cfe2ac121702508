#include "model/profile/task_graph.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "core/lists.hpp"

namespace busgauge::model {
namespace {

constexpr int no_operation = -1;
// The GPU's and the CPU's clocks are matched to about this.
constexpr Seconds clock_tolerance{20e-6};

bool names_model_axis(const std::string& description) {
  std::string spaced = lower_case(description);
  std::ranges::replace_if(
      spaced, [](char c) { return !is_ascii_alphanumeric(c); }, ' ');
  const auto has = [parts = words(spaced)](std::string_view word) {
    return std::ranges::count(parts, word) > 0;
  };
  constexpr auto axes =
      name_list("tp", "cp", "ep", "pp", "sp", "tensor", "context", "pipeline", "model", "embedding");
  return !has("data") && !has("dp") && std::ranges::any_of(axes, has);
}

class GraphBuilder {
 public:
  GraphBuilder(const Trace& trace, const TracedStep& step)
      : step_(step),
        operations_(step.operations),
        model_parallel_(model_parallel_groups(trace, step)),
        cpu_time_(step.start) {
    lay_out_streams(trace);
    by_end_ = first_numbers(operations_.size());
    std::ranges::stable_sort(by_end_, {}, [&](int index) { return operations_[index].end; });
    usual_gap_ = longest_usual_gap();
  }

  TracedGraph build() && {
    auto call = step_.calls.begin();
    for (int index = 0; index < std::ssize(operations_); ++index) {
      for (; call != step_.calls.end() && call->start < operations_[index].launch; ++call) add_call(*call);
      add_operation(index);
    }
    for (; call != step_.calls.end(); ++call) add_call(*call);
    run_cpu_until(step_.end);
    return std::move(graph_);
  }

 private:
  void lay_out_streams(const Trace& trace) {
    std::map<int, Seconds> busy;
    for (const GpuOperation& operation : operations_) {
      if (!operation.collective)
        busy[operation.stream] += operation.of_nccl ? Seconds{} : operation.end - operation.start;
    }
    graph_.streams = {{StreamKind::compute}, {StreamKind::host}};
    if (!busy.empty())
      main_stream_ = std::ranges::max_element(busy, {}, [](const auto& each) { return each.second; })->first;
    for (const auto& [stream, time] : busy) {
      streams_[stream] = stream == main_stream_ ? compute_stream : static_cast<int>(graph_.streams.size());
      if (stream != main_stream_) graph_.streams.push_back({StreamKind::compute});
    }
    first_group_stream_ = static_cast<int>(graph_.streams.size());
    for (const TracedGroup& group : trace.groups)
      graph_.streams.push_back({.kind = StreamKind::collectives, .ranks = group.ranks});
    last_of_stream_.assign(graph_.streams.size(), no_operation);
  }

  // NCCL runs a communicator's calls in order, whichever CUDA streams they are given.
  int stream_of(const GpuOperation& operation) const {
    return operation.collective ? first_group_stream_ + operation.collective->group
                                : streams_.at(operation.stream);
  }

  // Kernels that are queued one behind the other have gaps too, and long ones where another process has the
  // GPU.
  Seconds longest_usual_gap() const {
    std::vector<Seconds> gaps{clock_tolerance};
    auto call = step_.calls.begin();
    for (std::size_t index = 1; index < operations_.size(); ++index) {
      const GpuOperation& before = operations_[index - 1];
      const GpuOperation& operation = operations_[index];
      const auto first = call;
      while (call != step_.calls.end() && call->start < operation.launch) ++call;
      if (call == first && stream_of(before) == compute_stream && stream_of(operation) == compute_stream)
        gaps.push_back(operation.start - std::max(before.end, operation.launch));
    }
    std::ranges::sort(gaps, std::greater());
    return std::max(clock_tolerance, 1.5 * gaps[std::min(gaps.size() - 1, 1 + gaps.size() / 1000)]);
  }

  // The latest to end by that time, of those that are launched.
  int latest_ended_by(Seconds time) const {
    static constexpr int most_passed_over = 256;
    auto place = std::ranges::upper_bound(by_end_, time + clock_tolerance, {},
                                          [&](int index) { return operations_[index].end; });
    for (int passed = 0; place != by_end_.begin() && passed < most_passed_over; ++passed) {
      if (*--place < std::ssize(graph_.operation_tasks)) return *place;
    }
    return no_operation;
  }

  bool ended_by(int operation, Seconds time) const {
    return operation != no_operation && operations_[operation].end <= time + clock_tolerance;
  }

  int add_task(const Task& task) {
    graph_.stage.tasks.push_back(task);
    return static_cast<int>(graph_.stage.tasks.size()) - 1;
  }

  int run_cpu_until(Seconds time) {
    const Seconds passed = std::max(Seconds{}, time - cpu_time_);
    cpu_time_ += passed;
    return add_task({.stream = traced_cpu_stream, .duration = passed});
  }

  void add_call(const HostCall& call) {
    // A wait right after a record makes one stream follow another. A lone one is for a collective.
    if (call.kind == HostCall::Kind::stream_wait && !after_record_) ++lone_waits_;
    after_record_ = call.kind == HostCall::Kind::event_record;
    if (call.kind < HostCall::Kind::stream_synchronize) return;

    const int released_by = latest_ended_by(call.end);
    const bool blocked = released_by != no_operation && operations_[released_by].end > call.start;
    const int drained =
        call.kind == HostCall::Kind::stream_synchronize ? last_of_stream_[compute_stream] : no_operation;
    run_cpu_until(call.start);
    for (const int awaited : {blocked ? released_by : no_operation, drained}) {
      if (!ended_by(awaited, call.end)) continue;
      add_task({.stream = traced_cpu_stream, .after = graph_.operation_tasks[awaited]});
      cpu_time_ = std::max(cpu_time_, operations_[awaited].end);
    }
  }

  std::vector<int> awaited_by(const GpuOperation& operation) {
    const int stream = stream_of(operation);
    std::vector<int> awaited{last_of_stream_[stream],
                             last_of_cuda_stream_.try_emplace(operation.stream, no_operation).first->second};
    // A collective's input comes from the kernel that was launched just before it.
    if (operation.of_nccl) awaited.push_back(last_producer_);
    // Frameworks wait for collectives in the order in which they issued them. That holds also for a wait that
    // cost nothing here, and would on slower links.
    for (; stream == compute_stream && lone_waits_ > 0 && !unawaited_.empty(); --lone_waits_) {
      const auto oldest =
          std::ranges::find_if(unawaited_, [&](int each) { return ended_by(each, operation.start); });
      if (oldest == unawaited_.end()) break;
      awaited.push_back(*oldest);
      unawaited_.erase(oldest);
    }
    lone_waits_ = 0;
    std::erase_if(awaited, [&](int each) { return !ended_by(each, operation.start); });

    // A start that none of this explains was held back by whatever ended just before it.
    const Seconds gap = stream == compute_stream || operation.of_nccl ? usual_gap_ : clock_tolerance;
    const int cause = latest_ended_by(operation.start);
    if (cause != no_operation && operations_[cause].end > ready_time(operation, awaited) + gap)
      awaited.push_back(cause);
    return sorted_distinct(awaited);
  }

  Seconds ready_time(const GpuOperation& operation, const std::vector<int>& awaited) const {
    Seconds ready = operation.launch;
    for (const int each : awaited) ready = std::max(ready, operations_[each].end);
    return ready;
  }

  Purpose purpose_of(const GpuOperation& operation) const {
    if (!operation.collective) return operation.from_main_thread ? Purpose::forward : Purpose::backward;
    if (model_parallel_[operation.collective->group]) return Purpose::activation_sync;
    const Collective collective = operation.collective->collective;
    return collective == Collective::all_gather || collective == Collective::broadcast
               ? Purpose::gather
               : Purpose::gradient_sync;
  }

  void add_operation(int index) {
    static constexpr std::size_t most_unawaited = 1024;
    const GpuOperation& operation = operations_[index];
    const std::vector<int> awaited = awaited_by(operation);
    const Task plain{.stream = stream_of(operation), .purpose = purpose_of(operation)};
    for (const int each : awaited) {
      Task wait = plain;
      wait.after = graph_.operation_tasks[each];
      if (stream_of(operations_[each]) != plain.stream) add_task(wait);
    }
    // What is left of the gap before it is the GPU's own, and stays on any links.
    Task delay = plain;
    delay.after = run_cpu_until(operation.launch);
    delay.duration = std::max(Seconds{}, operation.start - ready_time(operation, awaited));
    add_task(delay);

    Task work = plain;
    work.duration = operation.end - operation.start;
    if (operation.collective) {
      work.collective = operation.collective->collective;
      work.bytes = operation.collective->bytes;
      if (operation.stream != main_stream_) unawaited_.push_back(index);
      if (unawaited_.size() > most_unawaited) unawaited_.pop_front();
    }
    if (!operation.of_nccl) last_producer_ = index;
    graph_.operation_tasks.push_back(add_task(work));
    last_of_stream_[plain.stream] = last_of_cuda_stream_[operation.stream] = index;
    after_record_ = false;
  }

  const TracedStep& step_;
  const std::vector<GpuOperation>& operations_;
  const std::vector<bool> model_parallel_;
  TracedGraph graph_;
  std::map<int, int> streams_;  // the graph's, by CUDA's
  int main_stream_ = -1;
  int first_group_stream_ = 0;
  std::vector<int> by_end_;
  Seconds usual_gap_{};

  Seconds cpu_time_;  // how far the CPU's tasks have got
  std::vector<int> last_of_stream_;
  std::map<int, int> last_of_cuda_stream_;
  int last_producer_ = no_operation;
  std::deque<int> unawaited_;  // collectives that compute has not waited for
  int lone_waits_ = 0;         // since the last launch
  bool after_record_ = false;
};

}  // namespace

std::vector<bool> model_parallel_groups(const Trace& trace, const TracedStep& step) {
  static constexpr Bytes largest_metric = 16 * kib;  // losses and token counts are reduced anywhere
  std::vector<bool> model_parallel;
  for (const TracedGroup& group : trace.groups) model_parallel.push_back(names_model_axis(group.description));
  // Before the first backward pass there are no gradients to reduce.
  bool forward = true;
  for (const GpuOperation& operation : step.operations) {
    forward = forward && operation.from_main_thread;
    if (!operation.collective || operation.collective->bytes <= largest_metric) continue;
    const Collective collective = operation.collective->collective;
    const bool reduces = collective == Collective::all_reduce || collective == Collective::reduce_scatter;
    if ((forward && reduces) || collective == Collective::all_to_all || collective == Collective::sendrecv)
      model_parallel[operation.collective->group] = true;
  }
  return model_parallel;
}

TracedGraph rebuild_task_graph(const Trace& trace, const TracedStep& step) {
  return GraphBuilder(trace, step).build();
}

}  // namespace busgauge::model
