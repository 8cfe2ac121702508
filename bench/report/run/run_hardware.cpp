// What a run says about its machines: link probes, counters, versions and settings.

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "core/units.hpp"
#include "report/run/sections.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_counters_listed = 24;
constexpr std::size_t most_names_in_a_fact = 4;

std::string probe_place(const Run& run, const LinkProbe& probe) {
  if (run.ranks.empty()) return fmt::format("rank {}", probe.rank);
  const Rank& rank = run.ranks[probe.rank];
  const std::string peer = probe.peer ? fmt::format(" to {}", run.ranks[*probe.peer].local) : "";
  return fmt::format("{} gpu {}{}", rank.host, rank.local, peer);
}

std::string some_names(const std::set<std::string_view>& names) {
  return list_some({names.begin(), names.end()}, most_names_in_a_fact);
}

std::set<std::string_view> host_names_in(const Run& run) {
  std::set<std::string_view> hosts;
  for (const Rank& rank : run.ranks) hosts.insert(rank.host);
  return hosts;
}

std::string data_check_summary(const Run& run) {
  const auto count = [&](DataCheck check) { return std::ranges::count(run.points, check, &Point::check); };
  std::vector<std::string> parts;
  for (const DataCheck check : all_values<DataCheck>()) {
    if (count(check) > 0) parts.push_back(fmt::format("{} {}", counted(count(check), "point"), check));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::string ranks_summary(const Run& run) {
  const std::size_t ranks = run.rank_count();
  if (ranks == 0) return "no ranks recorded";
  std::string summary = counted(ranks, "rank");
  if (!run.ranks.empty()) summary += " on " + counted(host_names_in(run).size(), "host");
  std::set<std::string_view> gpus;
  for (const Node& node : run.topology.nodes) {
    for (const Gpu& gpu : node.gpus) gpus.insert(gpu.name);
  }
  gpus.erase("");
  return gpus.empty() || run.backend != Backend::nccl ? summary : summary + ", " + some_names(gpus);
}

void add_link_probes(Document& document, const Run& run) {
  std::map<std::tuple<CopyDirection, CopyEngine, Bytes>, std::vector<const LinkProbe*>> peers;
  for (const LinkProbe& probe : run.probes)
    peers[{probe.direction, probe.engine, probe.bytes}].push_back(&probe);
  if (peers.empty()) return;

  Table table{.columns = {{"Copy", Align::left},
                          {"By", Align::left},
                          {"Size"},
                          {"Links"},
                          {"GB/s"},
                          {"Fastest"},
                          {"Slowest link", Align::left}}};
  for (auto& [kind, probes] : peers) {
    std::ranges::stable_sort(probes, {}, [](const LinkProbe* probe) {
      return std::pair(probe->check != DataCheck::failed, probe->rate().gbs());
    });
    const auto rate = [](const LinkProbe* probe) {
      return probe->check == DataCheck::failed ? "wrong data" : gbs_cell(probe->rate());
    };
    const LinkProbe& slowest = *probes.front();
    table.rows.push_back({std::string(name_of(slowest.direction)), std::string(name_of(slowest.engine)),
                          format_bytes(slowest.bytes), std::to_string(probes.size()), rate(&slowest),
                          probes.size() > 1 ? rate(probes.back()) : "", probe_place(run, slowest)});
  }
  document.add(Heading{"Link probes, measured"});
  add_trimmed_table(document, std::move(table), most_counters_listed);
}

// One line for each counter, not for each device: there may be 8,192 of those.
void add_risen_counters(Document& document, const Run& run) {
  struct Rises {
    std::size_t devices = 0;
    const Counter* largest = nullptr;
  };

  std::map<std::string_view, Rises> by_name;
  for (const Counter& counter : run.counters) {
    if (counter.rise() == 0) continue;
    Rises& rises = by_name[counter.name];
    ++rises.devices;
    if (rises.largest == nullptr || counter.rise() > rises.largest->rise()) rises.largest = &counter;
  }
  if (by_name.empty()) return;

  Table table{.columns = {{"Counter", Align::left}, {"Devices"}, {"Largest rise"}, {"On", Align::left}}};
  for (const auto& [name, rises] : by_name) {
    table.rows.push_back({std::string(name), std::to_string(rises.devices),
                          std::to_string(rises.largest->rise()),
                          rises.largest->host + ' ' + rises.largest->device});
  }
  document.add(Heading{"Counters that rose"});
  add_trimmed_table(document, std::move(table), most_counters_listed);
}

void add_run_setup(Document& document, const Run& run) {
  Facts facts;
  const auto add = [&](std::string name, std::string value) {
    if (!value.empty()) facts.rows.emplace_back(std::move(name), std::move(value));
  };
  add("File", run.label);
  add("Source", fmt::format("{}, {} backend", run.origin, run.backend));
  add("Hosts", some_names(host_names_in(run)));
  if (run.started) add("Started", format_utc(*run.started));
  if (run.duration) add("Took", format_seconds(*run.duration));
  add("Data check", data_check_summary(run));
  if (!run.topology.given_in.empty())
    add("Topology", "given in " + run.topology.given_in + ", not discovered");
  if (run.overlap) {
    add("Overlap", fmt::format("side by side, compute takes {:.2f} and communication {:.2f} times as long",
                               run.overlap->compute, run.overlap->communication));
  }
  for (const auto& [name, version] : run.versions) add(name, version);
  for (const auto& [name, value] : run.settings) add(name, value);
  document.add(Heading{"Setup"});
  document.add(std::move(facts));
}

}  // namespace busgauge::report
