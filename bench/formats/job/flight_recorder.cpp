#include "formats/job/flight_recorder.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/error.hpp"
#include "core/lists.hpp"

// The fields are those of PyTorch's torch/csrc/distributed/c10d/FlightRecorderDetail.hpp.

namespace busgauge::formats {
namespace {

constexpr std::size_t most_recorded_groups = 4096;
constexpr std::size_t longest_recorded_text = 256;
// Enough to see where ranks part, and what usually follows a call.
constexpr std::size_t finished_calls_kept = 96;
constexpr std::size_t unfinished_calls_kept = 64;
constexpr std::size_t most_calls_kept = 1024;  // of all groups, beyond the few that each must have

std::string_view recorded_text(PlainValue value) { return value.text().substr(0, longest_recorded_text); }

// Of all the tensors together; -1 if that is no plausible number.
std::int64_t element_count(PlainValue tensors) {
  static constexpr std::size_t most_tensors = 4096;
  static constexpr std::size_t most_dimensions = 16;
  if (!tensors.is_list() || tensors.size() > most_tensors) return -1;
  double total = 0;
  for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const PlainValue shape = tensors.at(tensor);
    double elements = 1;
    for (std::size_t axis = 0; axis < std::min(shape.size(), most_dimensions); ++axis)
      elements *= static_cast<double>(shape.at(axis).integer());
    total += elements;
  }
  return total >= 0 && total < 1e15 ? static_cast<std::int64_t>(total) : -1;
}

std::string caller_of(PlainValue frames) {
  static constexpr std::size_t most_frames = 128;
  for (std::size_t index = 0; index < std::min(frames.size(), most_frames); ++index) {
    const PlainValue frame = frames.at(index);
    const std::string_view file = recorded_text(frame["filename"]);
    if (file.ends_with(".py") && !contains(file, "/torch/"))
      return fmt::format("{} ({}:{})", recorded_text(frame["name"]), file, frame["line"].integer());
  }
  return "";
}

Seconds recorded_time(PlainValue nanoseconds) {
  return Seconds(static_cast<double>(nanoseconds.integer()) / 1e9);
}

// 0 if the entry does not say.
Seconds deadline_of(PlainValue entry) {
  const Seconds timeout(static_cast<double>(entry["timeout_ms"].integer()) / 1e3);
  return timeout > Seconds{} ? recorded_time(entry["time_created_ns"]) + timeout : Seconds{};
}

bool outlasted_timeout(PlainValue entry) {
  const Seconds deadline = deadline_of(entry);
  return deadline > Seconds{} && recorded_time(entry["time_discovered_completed_ns"]) >= deadline;
}

CallState state_of(PlainValue entry) {
  const std::string_view state = entry["state"].text();
  const bool retired = entry["retired"].integer(1) != 0;
  // Gloo has no CUDA events, so its calls never leave the first state.
  if (retired && entry["profiling_name"].text().starts_with("gloo:")) return CallState::retired;
  if (state != "completed") return state == "started" ? CallState::started : CallState::scheduled;
  if (retired) return CallState::retired;
  // A dump comes some time after the timeout. What has completed only since then was stuck when it mattered.
  if (!outlasted_timeout(entry)) return CallState::completed;
  return entry["time_discovered_started_ns"].integer() != 0 ? CallState::started : CallState::scheduled;
}

// "[0, 1, 2]". Some versions leave the default group's list empty.
void read_members(std::string_view list, RecordedGroup& group) {
  for (const std::string_view item : split(text_until(rest_after(list, "["), "]"), ',')) {
    const auto rank = whole_number<int>(item);
    if (rank && *rank >= 0 && *rank < most_ranks_in_a_job) group.members.push_back(*rank);
  }
  group.size = static_cast<int>(group.members.size());
  if (group.members == first_numbers(group.members.size())) group.members = std::vector<int>();
}

struct EntrySummary {
  std::size_t index = 0;
  std::int64_t number = 0;
  CallState state = CallState::scheduled;
  bool p2p = false;
  bool one_of_several = false;
};

// A batch of calls has an entry for each, without a state, and then one named "coalesced" that has it.
void add_entry(std::vector<EntrySummary>& entries, PlainValue entry, std::size_t index) {
  const std::string_view name = entry["profiling_name"].text();
  const bool closes_batch = name.ends_with(":coalesced") && !entries.empty();
  const bool p2p = name.starts_with("nccl:send") || name.starts_with("nccl:recv") ||
                   entry["is_p2p"].integer() != 0 || (closes_batch && entries.back().p2p);
  const PlainValue number = entry[p2p ? "p2p_seq_id" : "collective_seq_id"];
  const EntrySummary summary{index, number.integer(entry["seq_id"].integer(-1)), state_of(entry), p2p};
  if (summary.number < 0) throw InputError("its entry {} has no sequence number", index);
  if (closes_batch && p2p) {
    static constexpr std::size_t largest_batch = 4096;
    const std::int64_t batch = entries.back().number;
    for (std::size_t back = 1; back <= std::min(entries.size(), largest_batch); ++back) {
      EntrySummary& member = entries[entries.size() - back];
      if (!member.p2p || member.number != batch) break;
      member.state = summary.state;
    }
  } else if (!p2p && !entries.empty() && !entries.back().p2p && entries.back().number == summary.number) {
    entries.back().state = summary.state;
    entries.back().one_of_several = true;
  } else {
    entries.push_back(summary);
  }
}

// A group's collectives run in order, so one that finished vouches for those before it.
void settle_earlier_collectives(std::vector<EntrySummary>& entries) {
  bool later_finished = false;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->p2p) continue;
    if (later_finished) entry->state = CallState::retired;
    later_finished = entry->state == CallState::retired;
  }
}

RecordedCall recorded_call_of(const EntrySummary& summary, PlainValue entry, bool with_caller) {
  RecordedCall recorded{.record = static_cast<std::int64_t>(summary.index),
                        .number = summary.number,
                        .state = summary.state,
                        .caller = with_caller ? caller_of(entry["frames"]) : ""};
  if (summary.one_of_several) return recorded;
  recorded.call =
      collective_call_of(recorded_text(entry["profiling_name"]), element_count(entry["input_sizes"]),
                         element_count(entry["output_sizes"]));
  if (recorded.call.elements >= 0) recorded.call.type = recorded_text(entry["input_dtypes"].at(0));
  if (summary.p2p && recorded.call.name.empty()) recorded.call.name = "recv";
  return recorded;
}

void keep_telling_calls(std::vector<EntrySummary>& summaries, PlainValue entries, std::size_t share,
                        RecordedGroup& group) {
  settle_earlier_collectives(summaries);
  auto finished = std::ranges::count(summaries, CallState::retired, &EntrySummary::state);
  std::size_t unfinished = 0;
  for (const EntrySummary& summary : summaries) {
    if (!summary.p2p) group.last_collective = std::max(group.last_collective, summary.number);
    const bool retired = summary.state == CallState::retired;
    const bool kept = retired ? std::cmp_less_equal(finished--, std::min(finished_calls_kept, share))
                              : ++unfinished <= std::min(unfinished_calls_kept, share);
    const bool with_caller = retired ? finished == 0 : unfinished <= 4;
    if (kept) group.calls.push_back(recorded_call_of(summary, entries.at(summary.index), with_caller));
  }
}

}  // namespace

CollectiveCall collective_call_of(std::string_view name, std::int64_t elements_in,
                                  std::int64_t elements_out) {
  struct Family {
    std::string_view part;
    std::string_view name;
    bool same_size = false;  // on every rank
  };
  static constexpr auto families = std::to_array<Family>({{"coalesced", ""},
                                                          {"barrier", "barrier"},
                                                          {"allreduce", "all_reduce", true},
                                                          {"allgather", "all_gather", true},
                                                          {"reducescatter", "reduce_scatter", true},
                                                          {"alltoall", "all_to_all"},
                                                          {"broadcast", "broadcast", true},
                                                          {"reduce", "reduce", true},
                                                          {"gather", "gather"},
                                                          {"scatter", "scatter"},
                                                          {"send", "send"},
                                                          {"recv", "recv"}});
  std::string letters = lower_case(name);
  std::erase(letters, '_');
  const auto* const family =
      std::ranges::find_if(families, [&](const Family& each) { return contains(letters, each.part); });
  if (family == families.end()) return {};
  // "nccl:send 1->2", "nccl:recv 2<-1"
  const auto peer = number_after<int>(name, family->name == "send" ? "->" : "<-");
  return {.name = std::string(family->name),
          .elements = family->same_size ? std::max(elements_in, elements_out) : -1,
          .peer = peer.value_or(-1)};
}

bool is_recorder_dump(PlainValue document) {
  return document["entries"].is_list() || !document["pg_config"].is_none();
}

RecorderDump read_recorder_dump(PlainValue document) {
  RecorderDump dump;
  std::map<std::string_view, std::size_t> places;
  std::vector<std::vector<EntrySummary>> summaries;
  const auto place_of = [&](PlainValue name, PlainValue description) {
    const auto [found, added] = places.try_emplace(recorded_text(name), places.size());
    if (!added) return found->second;
    if (places.size() > most_recorded_groups)
      throw InputError("it has more than the limit of {} process groups", most_recorded_groups);
    dump.groups.push_back({std::string(found->first), std::string(recorded_text(description))});
    summaries.emplace_back();
    return found->second;
  };

  const PlainValue configuration = document["pg_config"];
  std::size_t listed = 0;
  for (std::size_t index = 0; index < configuration.size(); ++index) {
    const PlainValue group = configuration.at(index);
    const std::size_t place = place_of(group["name"], group["desc"]);
    if ((listed += group["ranks"].text().size()) > most_plain_values)
      throw InputError("its lists of ranks are longer than the limit of {} characters", most_plain_values);
    if (dump.groups[place].size == 0) read_members(group["ranks"].text(), dump.groups[place]);
  }

  const PlainValue entries = document["entries"];
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const PlainValue entry = entries.at(index);
    const PlainValue group = entry["process_group"];
    if (group.is_none()) continue;
    const std::size_t place = place_of(group.is_list() ? group.at(0) : group, group.at(1));
    add_entry(summaries[place], entry, index);
    dump.records_starts = dump.records_starts || entry["time_discovered_started_ns"].integer() != 0;
  }
  if (entries.size() > 0) {
    dump.began = recorded_time(entries.at(0)["time_created_ns"]);
    dump.over_by = deadline_of(entries.at(entries.size() - 1));
  }
  const std::size_t share = std::max<std::size_t>(4, most_calls_kept / (2 * dump.groups.size() + 1));
  for (std::size_t place = 0; place < dump.groups.size(); ++place)
    keep_telling_calls(summaries[place], entries, share, dump.groups[place]);
  return dump;
}

}  // namespace busgauge::formats
