#pragma once

#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "report/nccl_tests_table.hpp"

namespace busgauge::cli {

// A stand-in's table on standard output, and its JSON file, both written row by row. It writes only on the
// process that has called begin(). The watchdog's thread may call end() at any moment.
class StandInOutput {
 public:
  explicit StandInOutput(const report::NcclTestsJob& job) : job_(job) {}

  void begin(const Run& run, std::span<const report::NcclTestsRank> ranks,
             const std::optional<std::string>& json_path);
  void add(const report::NcclTestsRow& row);
  // A run that failed has no totals, and gets no footer.
  void end(const std::optional<report::NcclTestsTotals>& totals);

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::string create_json(const std::string& path);
  void write_json(const std::string& text);

  const report::NcclTestsJob& job_;
  std::timed_mutex mutex_;
  bool open_ = false;
  bool has_rows_ = false;
  std::unique_ptr<std::FILE, CloseFile> json_;
};

}  // namespace busgauge::cli
