#include "formats/training/profiler_trace.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "formats/file_blocks.hpp"
#include "formats/job/flight_recorder.hpp"
#include "formats/parallel.hpp"
#include "formats/training/trace_events.hpp"
#include "formats/unreadable_file.hpp"

namespace busgauge::formats {
namespace {

constexpr Bytes largest_trace = 16 * gib;
constexpr std::size_t most_trace_records = 4'000'000;
constexpr std::size_t most_traced_streams = 256;  // and groups
constexpr int most_traced_ranks = 1 << 20;
constexpr std::string_view how_to_record =
    "Record it with PyTorch 2.2 or later, as torch.profiler.profile(activities=[ProfilerActivity.CPU, "
    "ProfilerActivity.CUDA], schedule=torch.profiler.schedule(wait=1, warmup=1, active=3)), and call its "
    "step() after "
    "each optimizer step";

using TraceField = simdjson::simdjson_result<simdjson::dom::element>;

std::string_view text_in(const TraceField& field) {
  std::string_view text;
  return field.get_string().get(text) == simdjson::SUCCESS ? text : "";
}

// Within a range in which sums and products stay exact enough.
double number_in(const TraceField& field) {
  double number = 0;
  return field.get_double().get(number) == simdjson::SUCCESS && std::abs(number) < 1e17 ? number : 0;
}

int rank_count_in(const TraceField& field) {
  return static_cast<int>(std::clamp<double>(number_in(field), 0, most_traced_ranks));
}

Bytes torch_element_size(std::string_view type) {
  if (type == "Double" || type == "Long" || type == "ComplexFloat") return 8;
  if (type == "Half" || type == "BFloat16" || type == "Short") return 2;
  return type == "Byte" || type == "Char" || type == "Bool" || type.starts_with("Float8") ? 1 : 4;
}

bool runs_on_tensor_cores(std::string_view kernel) {
  constexpr auto marks =
      name_list("gemm", "nvjet", "cutlass", "xmma", "flash", "fmha", "sdpa", "cudnn", "attn", "_mm");
  return std::ranges::any_of(marks,
                             [&](std::string_view mark) { return contains(kernel.substr(0, 120), mark); });
}

struct TracedSpan {
  Seconds start{};
  Seconds end{};
  std::int64_t thread = 0;
  std::optional<model::TracedCollective> collective;
};

class TraceReader {
 public:
  explicit TraceReader(const std::string& path)
      : splitter_([this](std::string_view event) { read_event(event); }) {
    trace_.path = path;
  }

  void read(std::string_view block) { splitter_.read(block); }

  model::Trace finish() && {
    read_header(splitter_.finish());
    place_operations();
    if (std::ranges::none_of(operations_, [](const auto& each) { return each.collective.has_value(); }))
      throw InputError("it has no NCCL kernel with its collective and size. {}", how_to_record);
    cut_into_steps();
    if (trace_.steps.empty()) throw InputError("it holds no whole step. {}", how_to_record);
    for (model::TracedGroup& group : trace_.groups) {
      trace_.world_size = std::max(trace_.world_size, group.ranks.size);
      if (trace_.world_size % (std::int64_t{group.ranks.size} * group.ranks.stride) != 0)
        group.ranks.stride = 1;
    }
    return std::move(trace_);
  }

 private:
  simdjson::dom::element parse(std::string_view text) {
    simdjson::dom::element root;
    if (parser_.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS)
      throw InputError("its JSON is damaged near: {:.80}", trim(text));
    return root;
  }

  void read_header(const std::string& text) {
    if (!contains(text, "\"traceEvents\""))
      throw InputError("it is not a profiler's trace. {}", how_to_record);
    const simdjson::dom::element header = parse(text);
    trace_.rank = rank_count_in(header["distributedInfo"]["rank"]);
    trace_.world_size = std::max(1, rank_count_in(header["distributedInfo"]["world_size"]));
    trace_.gpu = text_in(header["deviceProperties"].at(0)["name"]);
  }

  // Most of a trace is PyTorch's operators and the arrows between events, which need no parsing.
  void read_event(std::string_view text) {
    const std::string_view category = text_until(rest_after(rest_after(text, "\"cat\""), "\""), "\"");
    const bool on_gpu = category == "kernel" || category == "gpu_memcpy" || category == "gpu_memset";
    const bool cuda_call = category == "cuda_runtime" || category == "cuda_driver";
    const bool launches_collective =
        category == "cpu_op" && contains(text.substr(0, 256), "record_param_comms");
    if (!on_gpu && !cuda_call && !launches_collective && category != "user_annotation") return;
    if (operations_.size() + launches_.size() + calls_.size() + collective_launches_.size() >
        most_trace_records)
      throw InputError("it has more than the limit of {} kernels and CUDA calls; record fewer steps",
                       most_trace_records);

    const simdjson::dom::element event = parse(text);
    const std::string_view name = text_in(event["name"]);
    const double start = number_in(event["ts"]);
    if (!origin_) origin_ = start;
    TracedSpan span{from_us(start - *origin_),
                    from_us(start - *origin_ + std::max(0.0, number_in(event["dur"]))),
                    static_cast<std::int64_t>(number_in(event["tid"]))};
    const TraceField arguments = event["args"];
    if (on_gpu) {
      read_operation(name, span, arguments);
    } else if (cuda_call) {
      read_cuda_call(name, span, arguments);
    } else if (launches_collective && text_in(arguments["Collective name"]) != "wait") {
      span.collective = collective_in(arguments);
      collective_launches_.push_back(span);
    } else if (name.starts_with("ProfilerStep#")) {
      steps_.push_back(span);
    } else if (name.starts_with("Optimizer.step#")) {
      updates_.push_back(span);
    }
  }

  std::optional<model::TracedCollective> collective_in(const TraceField& arguments) {
    const std::string called = text_in(arguments["Collective name"]) == "coalesced"
                                   ? "send"
                                   : lower_case(text_in(arguments["Collective name"]));
    // "allgather_into_tensor_coalesced" is one all_gather of the tensors together.
    const std::string family =
        collective_call_of(std::string_view(called).substr(0, called.find("_coalesced")), 0, 0).name;
    const auto known = find_name(family == "barrier"                    ? "all_reduce"
                                 : family == "send" || family == "recv" ? "sendrecv"
                                                                        : family,
                                 enum_names<Collective>);
    const int size = rank_count_in(arguments["Group size"]);
    if (!known || !is_modelled(static_cast<Collective>(*known)) || size < 2) return std::nullopt;
    const double elements = std::clamp(
        std::max(number_in(arguments["In msg nelems"]), number_in(arguments["Out msg nelems"])), 1.0, 1e12);

    const std::string name(text_in(arguments["Process Group Name"]));
    const auto [group, added] = groups_.try_emplace({name, size}, groups_.size());
    if (groups_.size() > most_traced_streams)
      throw InputError("it has more than the limit of {} process groups", most_traced_streams);
    if (added) {
      const std::string_view members = text_in(arguments["Process Group Ranks"]);  // "[0, 8, 16, ...]"
      const auto first = number_after<std::uint16_t>(members, "[");
      const auto second = leading_number<std::uint16_t>(trim(rest_after(members, ",")));
      trace_.groups.push_back({name,
                               std::string(text_in(arguments["Process Group Description"])),
                               {size, first && second ? std::max(1, *second - *first) : 1}});
    }
    return model::TracedCollective{
        static_cast<Collective>(*known),
        static_cast<Bytes>(elements) * torch_element_size(text_in(arguments["dtype"])), group->second};
  }

  void read_operation(std::string_view name, const TracedSpan& span, const TraceField& arguments) {
    const auto [stream, added] =
        streams_.try_emplace(static_cast<std::int64_t>(number_in(arguments["stream"])), streams_.size());
    if (streams_.size() > most_traced_streams)
      throw InputError("it has more than the limit of {} streams", most_traced_streams);
    const bool of_nccl = name.starts_with("nccl") || name.starts_with("void nccl");
    operations_.push_back({.start = span.start,
                           .end = span.end,
                           .stream = stream->second,
                           .on_tensor_cores = runs_on_tensor_cores(name),
                           .of_nccl = of_nccl,
                           .collective = of_nccl ? collective_in(arguments) : std::nullopt});
    correlations_.push_back(static_cast<std::int64_t>(number_in(arguments["correlation"])));
  }

  void read_cuda_call(std::string_view name, const TracedSpan& span, const TraceField& arguments) {
    using Kind = model::HostCall::Kind;
    static constexpr Seconds longest_launch{200e-6};  // longer, and it waited for the GPU or its queue
    const auto add = [&](Kind kind) { calls_.push_back({{kind, span.start, span.end}, span.thread}); };
    if (contains(name, "Launch") || contains(name, "Memcpy") || contains(name, "Memset")) {
      launches_[static_cast<std::int64_t>(number_in(arguments["correlation"]))] = {span.start, span.thread};
      if (span.end - span.start > longest_launch)
        calls_.push_back({{Kind::blocking, span.start + Seconds(1e-9), span.end}, span.thread});
    } else if (contains(name, "StreamWaitEvent")) {
      add(Kind::stream_wait);
    } else if (contains(name, "EventRecord")) {
      add(Kind::event_record);
    } else if (contains(name, "Synchronize")) {
      add(contains(name, "Event") ? Kind::blocking : Kind::stream_synchronize);
    }
  }

  const TracedSpan* collective_launch_at(Seconds time, std::int64_t thread) const {
    const auto next = std::ranges::upper_bound(collective_launches_, time, {}, &TracedSpan::start);
    if (next == collective_launches_.begin()) return nullptr;
    const TracedSpan& launch = *std::prev(next);
    return launch.end >= time && launch.thread == thread ? &launch : nullptr;
  }

  void place_operations() {
    std::ranges::sort(collective_launches_, {}, &TracedSpan::start);
    const std::int64_t main_thread = !steps_.empty()     ? steps_.front().thread
                                     : !updates_.empty() ? updates_.front().thread
                                                         : 0;
    std::vector<model::GpuOperation> launched;
    for (std::size_t index = 0; index < operations_.size(); ++index) {
      const auto launch = launches_.find(correlations_[index]);
      if (launch == launches_.end()) continue;  // before the profiler started
      const auto [time, thread] = launch->second;
      model::GpuOperation& operation = launched.emplace_back(operations_[index]);
      operation.launch = time;
      operation.from_main_thread = thread == main_thread;
      launching_threads_.insert(thread);
      const TracedSpan* const call =
          operation.of_nccl && !operation.collective ? collective_launch_at(time, thread) : nullptr;
      if (call != nullptr) operation.collective = call->collective;
    }
    operations_ = std::move(launched);
    std::ranges::sort(operations_, {},
                      [](const model::GpuOperation& each) { return std::pair(each.launch, each.start); });
    std::erase_if(calls_, [&](const auto& each) {
      return !launching_threads_.contains(each.second) ||
             collective_launch_at(each.first.start, each.second) != nullptr;
    });
    std::ranges::stable_sort(calls_, {}, [](const auto& each) { return each.first.start; });
  }

  // The profiler may stop before its last step has done anything, or before the GPU has run it.
  void cut_into_steps() {
    std::ranges::sort(updates_, {}, &TracedSpan::end);
    std::vector<TracedSpan> spans = steps_;
    for (std::size_t next = 1; steps_.empty() && next < updates_.size(); ++next)
      spans.push_back({updates_[next - 1].end, updates_[next].end});
    std::ranges::sort(spans, {}, &TracedSpan::start);
    auto operation = operations_.begin();
    auto call = calls_.begin();
    for (const TracedSpan& span : spans) {
      model::TracedStep& step = trace_.steps.emplace_back(model::TracedStep{span.start, span.end});
      for (; operation != operations_.end() && operation->launch < span.end; ++operation) {
        if (operation->launch >= span.start) step.operations.push_back(*operation);
      }
      for (; call != calls_.end() && call->first.start < span.end; ++call) {
        if (call->first.start >= span.start) step.calls.push_back(call->first);
      }
    }
    const auto collectives = [](const model::TracedStep& step) {
      return std::ranges::count_if(step.operations,
                                   [](const auto& each) { return each.collective.has_value(); });
    };
    std::ptrdiff_t most = 1;
    for (const model::TracedStep& step : trace_.steps) most = std::max(most, collectives(step));
    // A step that logs its loss has a few more collectives than the others.
    std::erase_if(trace_.steps,
                  [&](const model::TracedStep& step) { return 4 * collectives(step) < 3 * most; });
  }

  TraceEventSplitter splitter_;
  simdjson::dom::parser parser_;
  model::Trace trace_;
  std::optional<double> origin_;
  std::vector<model::GpuOperation> operations_;
  std::vector<std::int64_t> correlations_;
  std::unordered_map<std::int64_t, std::pair<Seconds, std::int64_t>>
      launches_;  // time and thread, by correlation
  std::set<std::int64_t> launching_threads_;
  std::vector<std::pair<model::HostCall, std::int64_t>> calls_;  // with the thread
  std::vector<TracedSpan> collective_launches_;
  std::vector<TracedSpan> steps_;
  std::vector<TracedSpan> updates_;
  std::map<std::pair<std::string, int>, int> groups_;
  std::map<std::int64_t, int> streams_;
};

model::Trace read_trace_file(const std::string& path) {
  TraceReader reader(path);
  read_file_blocks(path, largest_trace, [&](std::string_view block) {
    located(path, [&] { reader.read(block); });
    return true;
  });
  return located(path, [&] { return std::move(reader).finish(); });
}

std::vector<std::string> trace_files_in(std::span<const std::string> paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code not_a_folder;
    if (path != "-" && !std::filesystem::exists(path, not_a_folder))
      throw InputError("{}: no such file or folder", path);
    std::vector<std::string> inside;
    for (const auto& entry : std::filesystem::directory_iterator(path, not_a_folder)) {
      const std::string name = entry.path();
      if (name.ends_with(".json") || contains(entry.path().filename().native(), ".json."))
        inside.push_back(name);
    }
    if (!not_a_folder && inside.empty()) throw InputError("{} holds no .json or .json.gz file", path);
    append(files, not_a_folder ? std::vector{path} : sorted_distinct(inside));
  }
  return files;
}

}  // namespace

ReadTraces read_profiler_traces(std::span<const std::string> paths) {
  const std::vector<std::string> files = trace_files_in(paths);
  std::vector<model::Trace> traces(files.size());
  std::vector<std::string> errors(files.size());
  for_each_in_parallel(files.size(), [&](std::size_t index) {
    try {
      traces[index] = read_trace_file(files[index]);
    } catch (const InputError& error) {
      errors[index] = error.what();
    }
  });
  ReadTraces read;
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (errors[index].empty()) {
      read.traces.push_back(std::move(traces[index]));
    } else {
      read.unreadable.push_back(unreadable_file(files[index], errors[index]));
    }
  }
  if (read.traces.empty()) throw InputError("{}", errors.empty() ? "no trace was given" : errors.front());
  return read;
}

model::Trace parse_profiler_trace(std::string_view text, const std::string& label) {
  return located(label, [&] {
    TraceReader reader(label);
    reader.read(text);
    return std::move(reader).finish();
  });
}

}  // namespace busgauge::formats
