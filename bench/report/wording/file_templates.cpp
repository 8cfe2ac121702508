#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> file_templates() {
  static const std::vector<Template> templates{
      {Code::unreadable_file, "{cause}"},
      {Code::launch_without_results, "{cause}"},
      {Code::not_measurements,
       "This file holds no measurements, so it was skipped[, as were {others:some}]."},
      {Code::unknown_record,
       "Records of the unknown kind '{kind}' were skipped. A newer busgauge may have written them."},

      {Code::log_wrong_data, "[{program}|This launch] failed its data check: it delivered wrong data.",
       "busgauge doctor"},
      {Code::log_below_min_bw, "[{program}|This launch] fell short of NCCL_TESTS_MIN_BW."},
      {Code::log_truncated,
       "[{program}|This launch] did not finish: the log is truncated "
       "[after the row of {last_size}|before its first result][; the log says \"{failure}\"]."},
      {Code::log_launch_left_out, "This launch is left out: {cause}."},
      {Code::log_time_mismatch,
       "At {size}, the log's time and bandwidth columns disagree. The times are used."},
      {Code::log_unknown_type, "Rows of the unknown data type '{type}' are left out."},
      {Code::log_collective_from_file_name,
       "The log does not name its collective, so it is taken to be {collective}, from the file's name.",
       "--log-collective NAME"},
      {Code::log_table_only,
       "The file holds only nccl-tests' table, without its header and last lines, so it cannot show whether "
       "the run finished."},
      {Code::log_split_averaged,
       "NCCL_TESTS_SPLIT ran {groups} groups at once and averaged their times, which hides a slow one.",
       "busgauge run --scopes rail"},
      {Code::log_findings_omitted,
       "Later launches in this file have more findings of the same kind, which are not listed."},

      {Code::csv_wrong_data, "The file reports wrong data in {points:#measurement}."},
      {Code::csv_unknown_column, "The column '{title}' is not read[; did you mean '{meant}'?|.]"},
      {Code::csv_rows_merged,
       "Some rows ({rows}) repeat the collective, ranks and size of another, and were merged as its samples. "
       "A column that is not read may tell them apart.",
       "Give that column the title 'group'."},
      {Code::csv_rounded_sizes, "Sizes with an exponent may have been rounded by a spreadsheet.",
       "Save the column with all its digits."},
  };
  return templates;
}

}  // namespace busgauge::report
