#pragma once

// The files of made-up PyTorch jobs, in the forms that PyTorch and NCCL write.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/json.hpp"

namespace busgauge::test {

// As torch::jit::Pickler writes: protocol 2, with each string and container remembered.
class Pickler {
 public:
  std::string pickle(const Json& value) && {
    write(value);
    return "\x80\x02" + bytes_ + '.';
  }

 private:
  void write_number(std::uint64_t number, int width) {
    for (int byte = 0; byte < width; ++byte) bytes_ += static_cast<char>(number >> (8 * byte));
  }

  void write_place(char small, char large, std::size_t place) {
    bytes_ += place < 256 ? small : large;
    write_number(place, place < 256 ? 1 : 4);
  }

  void write_text(const std::string& text) {
    const auto [known, added] = texts_.try_emplace(text, remembered_);
    if (!added) return write_place('h', 'j', known->second);
    bytes_ += 'X';
    write_number(text.size(), 4);
    bytes_ += text;
    write_place('q', 'r', remembered_++);
  }

  void write(const Json& value) {
    if (value.is_string()) {
      write_text(value.get_ref<const std::string&>());
    } else if (value.is_boolean()) {
      bytes_ += value.get<bool>() ? '\x88' : '\x89';
    } else if (value.is_number()) {
      const auto number = value.get<std::int64_t>();
      const bool small = number >= 0 && number < 256;
      bytes_ += small ? "K" : "\x8a\x08";
      write_number(number, small ? 1 : 8);
    } else if (value.is_null()) {
      bytes_ += 'N';
    } else {
      bytes_ += value.is_object() ? '}' : ']';
      write_place('q', 'r', remembered_++);
      bytes_ += '(';
      for (const auto& item : value.items()) {
        if (value.is_object()) write_text(item.key());
        write(item.value());
      }
      bytes_ += value.is_object() ? 'u' : 'e';
    }
  }

  std::string bytes_;
  std::map<std::string, std::size_t> texts_;
  std::size_t remembered_ = 0;
};

// One rank's Flight Recorder.
class StagedDump {
 public:
  StagedDump& group(const std::string& name, const std::string& description, const std::vector<int>& ranks) {
    groups_[name] = {
        {"name", name}, {"desc", description}, {"ranks", fmt::format("[{}]", fmt::join(ranks, ", "))}};
    return *this;
  }

  // `name` is PyTorch's: "all_reduce", "send 0->1".
  StagedDump& call(const std::string& group, const std::string& name, std::int64_t elements,
                   const std::string& state = "completed", const std::string& type = "Float") {
    const bool p2p = name.starts_with("send") || name.starts_with("recv");
    ++(p2p ? transfers_ : collectives_)[group];
    const Json frame{{"name", "train_step"}, {"filename", "/srv/train.py"}, {"line", 70}};
    const Json sizes = Json::array({Json::array({elements})});
    const Json time = std::int64_t{1798908441342198462};
    entries_.push_back({{"frames", Json::array({frame})},
                        {"record_id", entries_.size()},
                        {"pg_id", 0},
                        {"process_group", Json::array({group, groups_[group]["desc"]})},
                        {"thread_name", "python3"},
                        {"collective_seq_id", collectives_[group]},
                        {"p2p_seq_id", transfers_[group]},
                        {"op_id", entries_.size()},
                        {"profiling_name", "nccl:" + name},
                        {"time_created_ns", time},
                        {"input_sizes", sizes},
                        {"input_dtypes", Json::array({type})},
                        {"output_sizes", sizes},
                        {"output_dtypes", Json::array({type})},
                        {"state", state},
                        {"time_discovered_started_ns", timed && state != "scheduled" ? time : Json()},
                        {"time_discovered_completed_ns", state == "completed" ? time : Json()},
                        {"retired", state == "completed"},
                        {"timeout_ms", 600000},
                        {"is_p2p", p2p}});
    return *this;
  }

  // The latest call completed only after its timeout, and before the dump.
  StagedDump& overdue() {
    Json& entry = entries_.back();
    entry["retired"] = false;
    entry["time_discovered_completed_ns"] = entry["time_created_ns"].get<std::int64_t>() + 610'000'000'000;
    return *this;
  }

  Json document() const { return {{"version", "2.10"}, {"pg_config", groups_}, {"entries", entries_}}; }
  std::string pickle() const { return Pickler().pickle(document()); }

  bool timed = false;  // TORCH_NCCL_ENABLE_TIMING

 private:
  Json groups_ = Json::object();
  Json entries_ = Json::array();
  std::map<std::string, int> collectives_;
  std::map<std::string, int> transfers_;
};

inline std::string timeout_lines(int rank, int number, const std::string& call = "ALLREDUCE",
                                 int elements = 4096) {
  return fmt::format(
      "[rank{0}]:[E102 16:44:58.196987710 ProcessGroupNCCL.cpp:689] [Rank {0}] Watchdog caught collective "
      "operation "
      "timeout: WorkNCCL(SeqNum={1}, OpType={2}, NumelIn={3}, NumelOut={3}, Timeout(ms)=600000) ran for "
      "600011 "
      "milliseconds before timing out.\n"
      "[rank{0}]:[E102 16:44:58.197159470 ProcessGroupNCCL.cpp:2303] [PG ID 0 PG GUID 0(default_pg) Rank "
      "{0}]  failure "
      "detected by watchdog at work sequence id: {1} PG status: last enqueued work: {1}, last completed "
      "work: {4}\n",
      rank, number, call, elements, number - 1);
}

// What a rank prints that is in no collective when another times out.
inline std::string idle_line(int rank, int last) {
  return fmt::format(
      "[rank{0}]:[E102 16:44:58.203695253 ProcessGroupNCCL.cpp:1914] [PG ID 0 PG GUID 0(default_pg) Rank "
      "{0}] Received "
      "a dump signal due to a collective timeout from  rank 0 and we will try our best to dump the debug "
      "info. Last "
      "enqueued NCCL work: {1}, last completed NCCL work: {1}.This is most likely caused by incorrect "
      "usages\n",
      rank, last);
}

inline std::string nccl_info_line(const std::string& host, int pid, const std::string& message) {
  return fmt::format("{0}:{1}:{1} [0] NCCL INFO {2}\n", host, pid, message);
}

// `stage` is START or COMPLETE.
inline std::string init_line(const std::string& host, int rank, int size, int communicator,
                             const char* stage) {
  return nccl_info_line(
      host, 100 + rank,
      fmt::format("ncclCommInitRankConfig comm 0x{0}a0 rank {1} nranks {2} cudaDev 0 nvmlDev 0 busId "
                  "{3}b000 commId 0x{0}f5 - Init {4}",
                  communicator, rank, size, 1 + rank % 8, stage));
}

}  // namespace busgauge::test
