#include "formats/csv/measurement_csv.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "formats/csv/columns.hpp"
#include "formats/csv/sheet.hpp"
#include "formats/csv/sheet_numbers.hpp"
#include "formats/rank_roster.hpp"
#include "formats/read_points.hpp"

namespace busgauge {
namespace {

constexpr std::size_t most_titles_noted = 8;

Operation csv_operation(const CsvRow& row, const ReaderOptions& options) {
  const std::string_view name = row[CsvColumn::collective];
  if (name.empty() && !options.collective) throw InputError("collective: the cell is empty");
  const std::optional<Collective> known = name.empty() ? options.collective : find_collective(name);
  Operation operation = default_operation(known ? *known : parse_name<Collective>(name, "collective"));
  if (const std::string_view type = row[CsvColumn::type]; !type.empty()) {
    const auto found = find_data_type(type);
    operation.type = found ? *found : parse_name<DataType>(type, "type");
  }
  const CollectiveTraits& traits = traits_of(operation.collective);
  if (traits.reduces) operation.reduction = row.name(CsvColumn::reduction, operation.reduction);
  if (traits.rooted) operation.root = row.integer(CsvColumn::root, 0, 0);
  operation.in_place = row.flag(CsvColumn::in_place, false);
  operation.graph = row.flag(CsvColumn::graph, false);
  operation.registration = row.name(CsvColumn::registration, Registration::none);
  return operation;
}

// "1.5M" is a size; "1.5" alone is one in some other unit.
Bytes csv_size(std::string_view cell) {
  const std::string text = plain_whole_number(cell);
  const bool bare = text.find_first_not_of("0123456789.") == std::string::npos;
  return bare ? parse_integer(text, "bytes", 1, largest_point) : parse_bytes(text, "bytes");
}

class CsvRunReader {
 public:
  CsvRunReader(const SheetStart& sheet, const std::string& label, const ReaderOptions& options)
      : sheet_(sheet), options_(options), run_{.label = label, .origin = Origin::csv, .complete = true} {}

  Run read() && {
    read_sheet_rows(sheet_, run_.label, [&](std::span<const std::string> cells) {
      if (!header_) return read_header(cells);
      // Tables that were joined repeat their header.
      if (column_key(header_->cell(cells, CsvColumn::bytes)) != "bytes") add_point({*header_, cells});
    });
    if (run_.points.empty())
      throw InputError("{}:{}: there are no rows below the header", run_.label, sheet_.line);
    std::move(roster_).move_into(run_);
    order_points(run_.points, Repeats::are_samples);
    if (const auto failed = std::ranges::count(run_.points, DataCheck::failed, &Point::check); failed > 0) {
      run_.findings.push_back(
          {Severity::fault, run_.label, fmt::format("{} of the points delivered wrong data.", failed)});
    }
    return std::move(run_);
  }

 private:
  void read_header(std::span<const std::string> titles) {
    const CsvHeader& header = header_.emplace(titles);
    header.require(CsvColumn::bytes);
    header.require(CsvColumn::time_us);
    if (!options_.collective) header.require(CsvColumn::collective, "; add it, or give --log-collective");
    if (!options_.ranks) header.require(CsvColumn::ranks, "; add it, or give --log-ranks");
    for (const std::string& title :
         std::span(header.unknown()).first(std::min(header.unknown().size(), most_titles_noted))) {
      run_.findings.push_back({Severity::note, run_.label,
                               fmt::format("The column '{}' is not read; the nearest that is, is '{}'.",
                                           title, nearest_name(title, enum_names<CsvColumn>))});
    }
  }

  // "1,234" is settled by the column's other cells. Failing that, a file with commas between cells has
  // points.
  std::optional<char> decimal_mark_for(std::string_view cell) {
    if (decimal_mark_shown(cell) || cell.find_first_of(".,") == std::string_view::npos) return std::nullopt;
    if (!std::exchange(searched_for_mark_, true)) {
      read_sheet_rows(sheet_, run_.label, [&](std::span<const std::string> cells) {
        if (!decimal_mark_) decimal_mark_ = decimal_mark_shown(header_->cell(cells, CsvColumn::time_us));
      });
    }
    const bool plain = sheet_.separator != ';' && cell.find('.') != std::string_view::npos;
    return !decimal_mark_ && plain ? '.' : decimal_mark_;
  }

  Seconds time_of(const CsvRow& row) {
    const std::string_view cell = row[CsvColumn::time_us];
    const double microseconds =
        parse_positive(plain_decimal(cell, decimal_mark_for(cell), "time_us"), "time_us");
    if (!is_plausible_time(microseconds))
      throw InputError("time_us: {} is not a possible time", microseconds);
    return from_us(microseconds);
  }

  // The table tells how many nodes a group spans, not which.
  std::vector<int> enrol(int ranks, int nodes) {
    if (nodes == 0) return roster_.enrol_unknown(ranks);
    if (nodes > ranks) throw InputError("{} ranks cannot span {} nodes", ranks, nodes);
    std::vector<RosterSeat> seats;
    for (int node = 0; node < nodes; ++node) {
      const int here = ranks / nodes + (node < ranks % nodes ? 1 : 0);
      for (int gpu = 0; gpu < here; ++gpu) seats.push_back({fmt::format("(node {})", node), gpu});
    }
    return roster_.enrol(seats);
  }

  std::size_t group_of(const CsvRow& row) {
    const int ranks = row.integer(CsvColumn::ranks, 1, options_.ranks.value_or(0));
    if (ranks < 2)
      throw InputError("ranks: {}", ranks == 0 ? "the cell is empty" : "a single rank measures no link");
    const int nodes = row.integer(CsvColumn::nodes, 1, 0);
    Group group{.scope = row.name(CsvColumn::scope, Scope::world),
                .name = row.text(CsvColumn::group),
                .tier = row.text(CsvColumn::tier),
                .concurrent = row.flag(CsvColumn::concurrent, false),
                .retest = row.flag(CsvColumn::retest, false)};
    if (group.name.empty()) {
      group.name = fmt::format("{} ranks{}", ranks, nodes > 1 ? fmt::format(" on {} nodes", nodes) : "");
    }
    for (const CsvColumn source : {CsvColumn::system_id, CsvColumn::file}) {
      if (!row[source].empty()) group.name = row.text(source) + ": " + group.name;
    }
    const auto [entry, is_new] = groups_.try_emplace(
        {group.name, group.tier, group.scope, ranks, nodes, group.concurrent, group.retest},
        run_.groups.size());
    if (is_new) {
      group.members = enrol(ranks, nodes);
      run_.groups.push_back(std::move(group));
    }
    return entry->second;
  }

  void add_point(const CsvRow& row) {
    run_.points.push_back(
        {.operation = csv_operation(row, options_),
         .group = group_of(row),
         .bytes = csv_size(row[CsvColumn::bytes]),
         .time = {.median = time_of(row)},
         .check = row.name(CsvColumn::check, DataCheck::unchecked),
         .route = {row.text(CsvColumn::algorithm), row.text(CsvColumn::protocol),
                   row.integer(CsvColumn::channels, 0, 0), row.text(CsvColumn::transport)}});
    // One row is enough to put a caveat on the whole table.
    if (run_.backend == Backend::nccl) run_.backend = row.name(CsvColumn::backend, Backend::nccl);
    if (row.flag(CsvColumn::shared_gpu, false)) run_.shared_gpu = true;
    if (!row.flag(CsvColumn::complete, true)) run_.complete = false;
  }

  const SheetStart& sheet_;
  const ReaderOptions& options_;
  Run run_;
  std::optional<CsvHeader> header_;
  RankRoster roster_;
  std::map<std::tuple<std::string, std::string, Scope, int, int, bool, bool>, std::size_t> groups_;
  std::optional<char> decimal_mark_;
  bool searched_for_mark_ = false;
};

}  // namespace

std::optional<Run> parse_measurement_csv(std::string_view text, const std::string& label,
                                         const ReaderOptions& options) {
  const auto sheet = find_sheet_header(text, required_csv_titles);
  if (!sheet) return std::nullopt;
  return CsvRunReader(*sheet, label, options).read();
}

}  // namespace busgauge
