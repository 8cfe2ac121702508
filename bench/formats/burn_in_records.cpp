#include "formats/burn_in_records.hpp"

#include <algorithm>
#include <functional>

#include "core/json.hpp"
#include "formats/json_record.hpp"
#include "formats/read_points.hpp"

namespace busgauge::formats {
namespace {

Seconds stored_seconds(const JsonRecord& record, std::string_view key) {
  constexpr double longest = 1e9;
  const auto seconds = record.get<double>(key);
  if (seconds < 0 || seconds > longest) throw InputError("'{}' is {}, not a possible time", key, seconds);
  return Seconds(seconds);
}

Quantity stored_quantity(Metric metric, std::string name) {
  if (metric == Metric::xid) {
    if (const auto number = whole_number<int>(name)) return {metric, *number};
    throw InputError("'{:.40}' is not the number of an Xid", name);
  }
  if (metric == Metric::throttled_s) {
    if (const auto reason = find_name(name, enum_names<ThrottleReason>))
      return {metric, static_cast<ThrottleReason>(*reason)};
  }
  return {metric, std::move(name)};
}

}  // namespace

std::string burn_in_line(const BurnIn& burn_in) {
  return json_text({{"record", "burn_in"},
                    {"start_s", burn_in.start},
                    {"planned_s", burn_in.planned},
                    {"gemm", burn_in.gemm}}) +
         '\n';
}

// A day on a large cluster has millions of values, so they are written without JSON's ".0".
std::string readings_line(const Readings& readings) {
  Json head{{"record", "readings"}, {"time_s", readings.time}, {"metric", readings.quantity.metric}};
  if (const std::string name = readings.quantity.name(); !name.empty()) head["name"] = name;
  if (readings.first > 0) head["first"] = readings.first;
  std::string line = json_text(head);
  line.back() = ',';
  line += R"("values":[)";
  for (const std::optional<double>& value : readings.values) {
    if (line.back() != '[') line += ',';
    line += value ? fmt::to_string(*value) : "null";
  }
  return line + "]}\n";
}

std::string stall_line(const Stall& stall) {
  return json_text({{"record", "stall"},
                    {"start_s", stall.start},
                    {"duration_s", stall.duration},
                    {"cause", stall.cause},
                    {"collective", stall.collective},
                    {"group", stall.group},
                    {"hosts", stall.hosts}}) +
         '\n';
}

void read_burn_in_record(const JsonRecord& record, Run& run) {
  if (run.burn_in) throw InputError("a run has one burn-in at most");
  run.burn_in = {.start = stored_seconds(record, "start_s"),
                 .planned = stored_seconds(record, "planned_s"),
                 .gemm = record.get<bool>("gemm")};
}

void read_readings_record(const JsonRecord& record, Run& run) {
  constexpr double largest_value = 1e20;  // above any counter
  if (!run.burn_in) throw InputError("readings need a burn_in record above them");
  // A later version may record more.
  const auto metric = find_name(record.get<std::string_view>("metric"), enum_names<Metric>);
  if (!metric) return;
  Readings readings{.time = stored_seconds(record, "time_s"),
                    .quantity = stored_quantity(static_cast<Metric>(*metric),
                                                record.find("name") ? record.text("name") : "")};
  if (record.find("first")) readings.first = record.integer("first", most_ranks_in_a_file);
  for (const JsonValue stored : record.get<JsonArray>("values")) {
    std::optional<double>& value = readings.values.emplace_back();
    if (stored.is_null()) continue;
    value = json_as<double>(stored, "values");
    if (*value < 0 || *value > largest_value) throw InputError("{} is not a possible reading", *value);
  }
  run.burn_in->add(readings);
}

void read_stall_record(const JsonRecord& record, Run& run) {
  Stall stall{.start = stored_seconds(record, "start_s"),
              .duration = stored_seconds(record, "duration_s"),
              .cause = record.get<StallCause>("cause"),
              .collective = record.get<Collective>("collective")};
  if (record.find("group")) stall.group = record.get<std::uint64_t>("group");
  if (stall.group >= run.groups.size()) throw InputError("group {} is not defined above", *stall.group);
  for (const JsonValue host : record.get<JsonArray>("hosts"))
    stall.hosts.push_back(json_integer(host, "hosts", most_ranks_in_a_file));
  if (std::ranges::adjacent_find(stall.hosts, std::greater_equal()) != stall.hosts.end())
    throw InputError("a stall's hosts must be in ascending order");
  add_stall(run.stalls, stall);
}

void check_burn_in_references(const Run& run) {
  if (!run.burn_in && run.stalls.empty()) return;
  if (run.ranks.empty()) throw InputError("a burn-in needs the ranks");
  const auto hosts = static_cast<std::size_t>(std::ranges::max(run.ranks, {}, &Rank::node).node) + 1;
  const auto check = [](std::size_t number, std::size_t count, std::string_view what) {
    if (number >= count) throw InputError("the burn-in uses {} {}, which is not listed", what, number);
  };
  for (const Stall& stall : run.stalls) {
    if (!stall.hosts.empty()) check(stall.hosts.back(), hosts, "host");
  }
  if (!run.burn_in) return;
  for (const auto& [quantity, by_subject] : run.burn_in->trends) {
    const std::size_t last = by_subject.rbegin()->first;
    if (is_of_groups(quantity.metric)) {
      check(last, run.groups.size(), "group");
    } else if (quantity.metric == Metric::counter) {
      check(last, hosts, "host");
    } else {
      check(last, run.ranks.size(), "rank");
    }
  }
}

}  // namespace busgauge::formats
