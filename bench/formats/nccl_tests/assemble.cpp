#include "formats/nccl_tests/launch.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "formats/measurement_files.hpp"
#include "formats/rank_table.hpp"
#include "formats/read_points.hpp"

namespace busgauge::formats {
namespace {

constexpr int most_findings_of_a_severity = 20;  // a log of thousands of launches would repeat itself

bool counts_wrong_elements(const LoggedLaunch& launch) {
  return !launch.columns || launch.columns->counts_wrong;
}

bool row_has_wrong_data(const LoggedLaunch& launch, const LoggedRow& row) {
  return counts_wrong_elements(launch) &&
         (row.check == LoggedCheck::nonzero || row.in_place_check == LoggedCheck::nonzero);
}

// A table that was pasted alone cannot show that it ended early, unless it stops inside a row.
bool launch_finished(const LoggedLaunch& launch) {
  const bool table_alone = launch.is_bare() && !launch.rows.empty();
  return launch.has_footer || (table_alone && !launch.cut_in_a_row && launch.stopped_by.empty());
}

DataCheck check_of_row(const LoggedLaunch& launch, const LoggedRow& row, bool rows_show_which) {
  if (rows_show_which ? row_has_wrong_data(launch, row) : launch.wrong_data) return DataCheck::failed;
  const bool passed =
      row.check == LoggedCheck::zero || (row.check >= LoggedCheck::fraction && launch.has_footer);
  return passed ? DataCheck::passed : DataCheck::unchecked;
}

class RunAssembler {
 public:
  RunAssembler(const NcclTestsLog& log, const std::string& label, const ReaderOptions& options)
      : options_(options),
        file_name_(std::filesystem::path(label).filename()),
        run_{.label = label,
             .origin = Origin::nccl_tests,
             .backend = log.backend,
             .shared_gpu = log.shared_gpu,
             .complete = true,
             .started = log.started,
             .versions = log.versions,
             .settings = log.settings} {
    std::size_t rows = 0;
    for (const LoggedLaunch& launch : log.launches) rows += launch.rows.size();
    run_.points.reserve(rows);
  }

  void add(const LoggedLaunch& logged, std::size_t ordinal) {
    const std::optional<LoggedLaunch> uneven = without_uneven_counts(logged, file_name_, options_);
    const LoggedLaunch& launch = uneven ? *uneven : logged;
    all_died_ = all_died_ && launch.died_at_its_start();
    only_titles_ = only_titles_ && launch.is_bare() && launch.rows.empty() && launch.damage.empty() &&
                   launch.unknown_type.empty() && !launch.has_footer;
    LaunchIdentity identity;
    note_outcome(launch);
    try {
      identity = identify_launch(launch, file_name_, options_);
    } catch (const InputError& cause) {
      const bool damage_is_cause =
          !launch.damage.empty() && std::ranges::none_of(launch.rows, &LoggedRow::moved_data);
      if (!damage_is_cause) return leave_out(launch, cause.what());
    }
    if (!launch.damage.empty()) throw InputError("{}", launch.damage);
    note_doubts(launch, identity);
    add_points(launch, identity, group_for(launch, identity, ordinal));
  }

  Run finish() && {
    if (all_died_) throw DeadLaunch("{}", refusal_);
    if (only_titles_) throw UnknownFormat("{}", refusal_);
    if (run_.points.empty()) throw InputError("{}", refusal_);
    std::move(rank_table_).move_into(run_);
    order_points(run_.points);
    return std::move(run_);
  }

 private:
  void report(const LoggedLaunch& launch, Code code, Severity severity, std::vector<Field> evidence = {}) {
    const int earlier = findings_by_severity_[severity]++;
    const Subject where = Subject::of_file(launch.where);
    if (earlier < most_findings_of_a_severity) {
      run_.findings.push_back({code, severity, where, std::move(evidence)});
    } else if (earlier == most_findings_of_a_severity) {
      run_.findings.push_back({Code::log_findings_omitted, severity, where});
    }
  }

  void leave_out(const LoggedLaunch& launch, const std::string& cause) {
    // The cause of a launch that printed rows says more than that of one that never began.
    if (refusal_.empty() || (!launch.rows.empty() && !std::exchange(refused_rows_, true))) {
      refused_rows_ = !launch.rows.empty();
      refusal_ = fmt::format("{}: {}", launch.where, cause);
      if (!launch.stopped_by.empty()) refusal_ += fmt::format("; the log says \"{}\"", launch.stopped_by);
      if (launch.wrong_data || launch_has_wrong_rows(launch)) refusal_ += "; its data check failed";
    }
    if (!launch.died_at_its_start())
      report(launch, Code::log_launch_left_out, Severity::warning, {{"cause", ForeignText{cause}}});
  }

  void note_outcome(const LoggedLaunch& launch) {
    const Field program{"program", ForeignText{launch.program.empty() ? launch.mentioned : launch.program}};
    if (launch.wrong_data || launch_has_wrong_rows(launch))
      report(launch, Code::log_wrong_data, Severity::fault, {program});
    if (launch.below_minimum) report(launch, Code::log_below_min_bw, Severity::fault, {program});
    if (launch_finished(launch)) return;
    run_.complete = false;
    const Value last_size = launch.rows.empty() ? Value() : ByteCount{launch.rows.back().size};
    report(launch, Code::log_truncated, Severity::warning,
           {program, {"last_size", last_size}, {"failure", ForeignText{launch.stopped_by}}});
  }

  void note_doubts(const LoggedLaunch& launch, const LaunchIdentity& identity) {
    if (identity.odd_row)
      report(launch, Code::log_time_mismatch, Severity::warning, {{"size", ByteCount{*identity.odd_row}}});
    if (!launch.unknown_type.empty())
      report(launch, Code::log_unknown_type, Severity::warning, {{"type", excerpt(launch.unknown_type)}});
    if (identity.named_by_file)
      report(launch, Code::log_collective_from_file_name, Severity::note,
             {{"collective", identity.collective}});
    if (!launch.has_footer && launch_finished(launch)) report(launch, Code::log_table_only, Severity::note);
  }

  std::vector<int> members_of(const LoggedLaunch& launch, int ranks) {
    std::vector<LoggedDevice> devices = launch.devices;
    std::erase_if(devices,
                  [&](const LoggedDevice& device) { return device.group != launch.devices[0].group; });
    const bool hosts_blanked = std::ranges::count(devices, "", &LoggedDevice::host) > 0;
    return located(launch.where, [&] {
      if (hosts_blanked) return rank_table_.add_unplaced(ranks);
      if (std::ssize(devices) == ranks) return rank_table_.add_listed(devices);
      return devices.size() == launch.devices.size() ? rank_table_.add_partly_listed(devices, ranks)
                                                     : rank_table_.add_unplaced(ranks);
    });
  }

  std::size_t group_for(const LoggedLaunch& launch, const LaunchIdentity& identity, std::size_t ordinal) {
    std::set<int> splits;
    for (const LoggedDevice& device : launch.devices) splits.insert(device.group);
    Group group{
        .name = "world", .members = members_of(launch, identity.ranks), .concurrent = splits.size() > 1};
    if (group.concurrent) {
      group.name += fmt::format(", mean of {} split groups", splits.size());
      report(launch, Code::log_split_averaged, Severity::note, {{"groups", splits.size()}});
    }
    Series& series = series_[{splits.size(), group.members}];
    const std::size_t repeat = series.launches_of[identity.collective]++;
    if (repeat == series.groups.size()) {
      if (!run_.groups.empty()) group.name += fmt::format(", launch {}", ordinal);
      series.groups.push_back(run_.groups.size());
      run_.groups.push_back(std::move(group));
    }
    return series.groups[repeat];
  }

  void add_points(const LoggedLaunch& launch, const LaunchIdentity& identity, std::size_t group) {
    const bool rows_show_which = launch_has_wrong_rows(launch);
    Operation operation = default_operation(identity.collective);
    operation.graph = launch.graph;
    SampledPoints points(run_.points);  // -N repeats the sweep inside one launch
    for (const LoggedRow& row : launch.rows) {
      if (!row.moved_data()) continue;
      operation.type = row.type;
      operation.root = std::max(row.root, 0);
      if (traits_of(identity.collective).reduces)
        operation.reduction = row.reduction.value_or(Reduction::sum);
      points.add({.operation = operation,
                  .group = group,
                  .bytes = row.size,
                  .time = {.median = from_us(row.time * identity.microseconds_per_unit)},
                  .check = check_of_row(launch, row, rows_show_which),
                  .selection = {.transport = launch.transport}});
    }
    points.summarize_samples();
  }

  // The launches on one set of ranks: the n-th of each collective goes to the n-th group.
  struct Series {
    std::vector<std::size_t> groups;
    std::map<Collective, std::size_t> launches_of;
  };

  const ReaderOptions& options_;
  std::string file_name_;
  Run run_;
  RankTable rank_table_;
  std::map<std::pair<std::size_t, std::vector<int>>, Series> series_;  // by split count and members
  std::map<Severity, int> findings_by_severity_;
  std::string refusal_;
  bool refused_rows_ = false;
  bool all_died_ = true;
  bool only_titles_ = true;  // such as someone's summary of logs
};

}  // namespace

// Without its column titles, an old table's rounding error looks like a count; its footer tells them apart.
bool launch_has_wrong_rows(const LoggedLaunch& launch) {
  if (!launch.columns && launch.has_footer && !launch.wrong_data) return false;
  return std::ranges::any_of(launch.rows,
                             [&](const LoggedRow& row) { return row_has_wrong_data(launch, row); });
}

Run assemble_run(const NcclTestsLog& log, const std::string& label, const ReaderOptions& options) {
  RunAssembler assembler(log, label, options);
  std::size_t ordinal = 0;
  for (const LoggedLaunch& launch : log.launches) assembler.add(launch, ++ordinal);
  return std::move(assembler).finish();
}

}  // namespace busgauge::formats
