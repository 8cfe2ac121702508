#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "core/error.hpp"
#include "core/topology_json.hpp"
#include "core/units.hpp"
#include "formats/burn_in_records.hpp"
#include "formats/result_file.hpp"

namespace busgauge::formats {
namespace {

constexpr mode_t result_file_mode = 0666;  // less the umask

std::string record_line(const Json& record) { return json_text(record) + '\n'; }

std::string setup_line(const Run& run) {
  return record_line({{"record", "setup"},
                      {"backend", run.backend},
                      {"shared_gpu", run.shared_gpu},
                      {"started", run.started ? Json(format_utc(*run.started)) : Json()},
                      {"versions", run.versions},
                      {"settings", run.settings},
                      {"topology", run.topology},
                      {"ranks", run.ranks}});
}

// Seven digits are far finer than any clock, and a third of a double's text.
void append_timing_columns(std::string& row, const Timing& time) {
  const auto out = std::back_inserter(row);
  fmt::format_to(out, "{:.7g}", to_us(time.median));
  if (time.samples == 0) return;
  fmt::format_to(out, ",{},{:.7g},{:.7g},{:.7g}", time.samples, to_us(time.mean), to_us(time.best),
                 to_us(time.tail));
  if (time.interval)
    fmt::format_to(out, ",{:.7g},{:.7g}", to_us(time.interval->low), to_us(time.interval->high));
}

// One record for each set of items that agree in `shared`: the members that `describe` gives, then "rows".
template <class Item, class Shared, class Describe, class AppendRow>
std::string row_records(std::span<const Item> items, Shared shared, Describe describe, AppendRow append_row) {
  std::vector<const Item*> ordered;
  ordered.reserve(items.size());
  for (const Item& item : items) ordered.push_back(&item);
  std::ranges::stable_sort(ordered, {}, [&](const Item* item) { return shared(*item); });

  std::string lines;
  for (auto next = ordered.begin(); next != ordered.end();) {
    const Item& first = **next;
    lines += json_text(describe(first));
    lines.back() = ',';
    lines += R"("rows":[)";
    // Beside the rows, whose length tells what they hold.
    std::string worst;
    for (; next != ordered.end() && shared(**next) == shared(first); ++next) {
      lines += '[';
      append_row(lines, **next);
      lines += "],";
      if constexpr (requires { first.time; }) {
        const std::optional<Seconds>& time = (*next)->time.worst;
        worst += time ? fmt::format(",{:.7g}", to_us(*time)) : ",null";
      }
    }
    lines.back() = ']';
    if (std::ranges::any_of(worst, is_ascii_digit)) lines += fmt::format(R"(,"worst":[{}])", worst.substr(1));
    lines += "}\n";
  }
  return lines;
}

// What has its usual value is left out.
Json describe_points(const Point& point) {
  const Operation& operation = point.operation;
  Json record{{"record", "points"},
              {"group", point.group},
              {"collective", operation.collective},
              {"type", operation.type},
              {"reduction", operation.reduction},
              {"check", point.check}};
  if (operation.in_place) record["in_place"] = true;
  if (operation.graph) record["graph"] = true;
  if (operation.registration != Registration::none) record["registration"] = operation.registration;
  if (operation.root != 0) record["root"] = operation.root;
  const NcclSelection& selection = point.selection;
  if (selection != NcclSelection{})
    record["route"] = {selection.algorithm, selection.protocol, selection.channels,
                       selection.transport.format()};
  return record;
}

Descriptor create_new_file(const std::filesystem::path& path) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, result_file_mode));
  if (file) return file;
  const int cause = errno;
  if (cause == EEXIST) throw InputError("{} exists, and a result is never overwritten", path.string());
  const std::string message = fmt::format("cannot create {}: {}", path.string(), std::strerror(cause));
  if (cause == ENOSPC || cause == EDQUOT) throw RunError("{}", message);
  throw InputError("{}", message);
}

}  // namespace

ResultWriter::ResultWriter(std::filesystem::path path, Descriptor file, WordFinding word)
    : path_(std::move(path)), word_(word), file_(std::move(file)) {}

ResultWriter::ResultWriter(const std::filesystem::path& path, const Run& run, WordFinding word)
    : ResultWriter(path, create_new_file(path), run, word) {}

ResultWriter::ResultWriter(std::filesystem::path name, Descriptor stream, const Run& run, WordFinding word)
    : ResultWriter(std::move(name), std::move(stream), word) {
  append(record_line(
             {{"format_version", result_format_version}, {"record", "header"}, {"program", "busgauge"}}) +
         setup_line(run));
  add_groups(run.groups);
  add_points(run.points);
  add_probes(run.probes);
  add_counters(run.counters);
  add_findings(run.findings);
  if (run.overlap) add_overlap(*run.overlap);
}

ResultWriter ResultWriter::reopen(const std::filesystem::path& path, WordFinding word) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file) throw RunError("cannot add to {}: {}", path.string(), std::strerror(errno));
  return reopen(path, std::move(file), word);
}

ResultWriter ResultWriter::reopen(std::filesystem::path name, Descriptor stream, WordFinding word) {
  ResultWriter writer(std::move(name), std::move(stream), word);
  // The first writer may have died inside a line. This ends that line, and tells the reader to pass over it.
  writer.append('\n' + record_line({{"record", "reopened"}}));
  return writer;
}

void ResultWriter::update_setup(const Run& run) { append(setup_line(run)); }

void ResultWriter::add_groups(std::span<const Group> all_groups) {
  std::string lines;
  for (; groups_written_ < all_groups.size(); ++groups_written_) {
    const Group& group = all_groups[groups_written_];
    lines += record_line({{"record", "group"},
                          {"group", groups_written_},
                          {"scope", group.scope},
                          {"name", group.name},
                          {"tier", format_tier(group.tier)},
                          {"concurrent", group.concurrent},
                          {"retest", group.retest},
                          {"groups_per_node", group.groups_per_node},
                          {"members", group.members}});
  }
  append(lines);
}

void ResultWriter::add_points(std::span<const Point> points) {
  const auto shared = [](const Point& point) {
    const NcclSelection& selection = point.selection;
    return std::tie(point.group, point.operation, point.check, selection.algorithm, selection.protocol,
                    selection.channels, selection.transport);
  };
  append(row_records(points, shared, describe_points, [](std::string& row, const Point& point) {
    fmt::format_to(std::back_inserter(row), "{},", point.bytes);
    append_timing_columns(row, point.time);
  }));
}

void ResultWriter::add_probes(std::span<const LinkProbe> probes) {
  const auto shared = [](const LinkProbe& probe) {
    return std::tie(probe.direction, probe.engine, probe.bytes, probe.check);
  };
  const auto describe = [](const LinkProbe& probe) {
    return Json{{"record", "probes"},
                {"direction", probe.direction},
                {"engine", probe.engine},
                {"bytes", probe.bytes},
                {"check", probe.check}};
  };
  append(row_records(probes, shared, describe, [](std::string& row, const LinkProbe& probe) {
    fmt::format_to(std::back_inserter(row), "{},{},", probe.rank,
                   probe.peer ? std::to_string(*probe.peer) : "null");
    append_timing_columns(row, probe.time);
  }));
}

void ResultWriter::add_counters(std::span<const Counter> counters) {
  const auto shared = [](const Counter& counter) { return std::tie(counter.host, counter.device); };
  const auto describe = [](const Counter& counter) {
    return Json{{"record", "counters"}, {"host", counter.host}, {"device", counter.device}};
  };
  append(row_records(counters, shared, describe, [](std::string& row, const Counter& counter) {
    fmt::format_to(std::back_inserter(row), "{},{},{}", json_text(counter.name), counter.before,
                   counter.after);
  }));
}

void ResultWriter::add_findings(std::span<const Finding> findings) {
  std::string lines;
  for (Finding finding : findings) {
    finding.recorded = word_(finding);
    Json record{{"record", "finding"}};
    record.update(Json(finding));
    lines += record_line(record);
  }
  append(lines);
}

void ResultWriter::add_overlap(const OverlapSlowdown& overlap) {
  append(record_line(
      {{"record", "overlap"}, {"compute", overlap.compute}, {"communication", overlap.communication}}));
}

void ResultWriter::begin_burn_in(const BurnIn& burn_in) { append(burn_in_line(burn_in)); }

void ResultWriter::add_readings(std::span<const Readings> readings) {
  std::string lines;
  for (const Readings& each : readings) lines += readings_line(each);
  append(lines);
}

void ResultWriter::add_stall(const Stall& stall) { append(stall_line(stall)); }

void ResultWriter::finish(Seconds duration) {
  append(record_line({{"record", "end"}, {"duration_s", duration}}));
  // A network file system reports a full disk only now. A pipe or a terminal has nothing to wait for.
  if (::fdatasync(file_.get()) != 0 && errno != EINVAL)
    throw RunError("cannot write {}: {}", path_.string(), std::strerror(errno));
}

void ResultWriter::append(std::string_view lines) {
  // A write is short only when the disk has filled up, and the next one then says so.
  while (!lines.empty()) {
    const ssize_t written = ::write(file_.get(), lines.data(), lines.size());
    if (written < 0) throw RunError("cannot write {}: {}", path_.string(), std::strerror(errno));
    lines.remove_prefix(written);
  }
}

}  // namespace busgauge::formats
