#include "analysis/finder/twins.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/scopes/tiers.hpp"

namespace busgauge {
namespace {

std::vector<const Point*> telling_points(const Run& run) {
  const auto merit = [](const Point& point) {
    return std::tuple(point.operation.collective == Collective::all_reduce, point.bytes, point.operation);
  };
  std::vector<const Point*> chosen(run.groups.size());
  for (const Point& point : run.points) {
    // Sizes are rounded down to whole elements for each rank.
    if (point.bytes < least_judged_bytes - kib || point.check == DataCheck::failed) continue;
    const Point*& best = chosen[point.group];
    if (best == nullptr || merit(point) > merit(*best)) best = &point;
  }
  return chosen;
}

// How near a NIC the GPUs of each slot are by design: a host that has lost one must still face its twins.
std::vector<PathKind> nearest_nic_by_slot(const Seating& seating) {
  std::vector<PathKind> nearest(seating.most_slots(), PathKind::unknown);
  for (const SeatedHost& host : seating.hosts()) {
    for (int slot = 0; host.node != nullptr && slot < host.slots(); ++slot) {
      for (const Path path : host.node->gpus[host.gpus[slot]].to_nics)
        nearest[slot] = std::min(nearest[slot], path.kind);
    }
  }
  return nearest;
}

// Other GPU models and narrower slots are slower by design.
std::string kind_inside(const Seating& seating, const Group& group) {
  std::vector<std::string> members;
  for (const int rank : group.members) {
    const Node* const node = seating.host_of(rank).node;
    const Gpu unknown;
    const Gpu& gpu = node != nullptr ? node->gpus[seating.gpu_of(rank)] : unknown;
    members.push_back(fmt::format("|{} {} {}", gpu.name, gpu.pcie.max_generation.value_or(0),
                                  gpu.pcie.max_width.value_or(0)));
  }
  std::ranges::sort(members);
  std::string kind = fmt::format("{} {}", group.scope, group.tier);
  for (const std::string& member : members) kind += member;
  return kind;
}

// Near the top, since two slow hosts of four leave one healthy pair in six; not at it among many, since the
// best of many is noise. Retests are mostly suspects, with a few healthy groups as controls.
Bandwidth healthy_rate(std::vector<TwinReading*>& twins) {
  constexpr std::size_t top_share = 8;
  const auto top = twins.begin() + (twins.front()->retest() ? 0 : twins.size() / top_share);
  std::ranges::nth_element(twins, top, std::greater{}, &TwinReading::rate);
  return (*top)->rate;
}

}  // namespace

Bandwidth best_bus_bandwidth(const Run& run, const Point& point) {
  return bus_bandwidth(point.operation.collective, point.bytes, run.group_of(point).size(),
                       point.time.samples > 0 ? point.time.best : point.time.median);
}

TwinReadings::TwinReadings(const Run& run) : run_(&run), seating_(run.topology, run.ranks) {
  if (run.ranks.empty()) return;
  const std::vector<PathKind> nearest_nic = nearest_nic_by_slot(seating_);
  std::map<std::string, int> kinds;
  for (const Point* const point : telling_points(run)) {
    if (point == nullptr) continue;
    const Group& group = run.group_of(*point);
    const Reach reach = reach_of(group);
    if (reach == Reach::inside && !caveat_of(run).empty()) continue;
    // Pairs whose path is unknown are no twins: a bridge may join one and not the next.
    if (group.scope == Scope::pairs && group.tier == tier_of_path({})) continue;
    const std::string kind = reach == Reach::inside
                                 ? kind_inside(seating_, group)
                                 : std::string(name_of(nearest_nic[seating_.seat_of(group.members[0]).slot]));
    readings_.push_back({.group = &group,
                         .point = point,
                         .reach = reach,
                         .kind = kinds.try_emplace(kind, kinds.size()).first->second,
                         .rate = best_bus_bandwidth(run, *point)});
  }
  judge();
}

Reach TwinReadings::reach_of(const Group& group) const {
  if (!seating_.spans_hosts(group)) return Reach::inside;
  const int slot = seating_.seat_of(group.members[0]).slot;
  const auto has_port = [&](int rank) {
    return seating_.seat_of(rank).slot == slot &&
           std::ranges::binary_search(seating_.host_of(rank).ports, slot);
  };
  // Without GPUs of their own, ranks do not use the NICs that a topology file gives them.
  const bool own_nic = slot == 0 || caveat_of(*run_).empty();
  return group.size() == 2 && own_nic && std::ranges::all_of(group.members, has_port) ? Reach::network
                                                                                      : Reach::wide;
}

void TwinReadings::judge() {
  std::map<std::tuple<int, bool, Operation, Bytes>, std::vector<TwinReading*>> classes;
  for (TwinReading& reading : readings_) {
    if (reading.reach != Reach::wide)
      classes[{reading.kind, reading.retest(), reading.point->operation, reading.point->bytes}].push_back(
          &reading);
  }
  for (auto& [key, twins] : classes) {
    if (twins.size() < 2) continue;
    const Bandwidth healthy = healthy_rate(twins);
    for (TwinReading* const reading : twins) {
      reading->twins = healthy;
      reading->pace = reading->rate < healthy * slow_below ? Pace::slow : Pace::normal;
    }
  }
}

std::vector<const TwinReading*> TwinReadings::select(Reach reach, bool retest) const {
  std::vector<const TwinReading*> selected;
  for (const TwinReading& reading : readings_) {
    if (reading.reach == reach && reading.retest() == retest) selected.push_back(&reading);
  }
  return selected;
}

std::string describe_shortfall(const TwinReading& reading) {
  return fmt::format("{} where its twins reach {} ({:.0f}%)", format_bandwidth(reading.rate),
                     format_bandwidth(reading.twins), 100 * (reading.rate / reading.twins));
}

std::vector<Wave> pack_retests(std::vector<Group> groups, std::size_t rank_count) {
  constexpr std::size_t most_waves = 24;  // all pairs of 16 GPUs take 15
  std::vector<std::vector<Group>> packed(most_waves);
  std::vector<std::vector<bool>> busy(most_waves, std::vector<bool>(rank_count));
  for (Group& group : groups) {
    const auto free = std::ranges::find_if(busy, [&](const std::vector<bool>& wave) {
      return std::ranges::none_of(group.members, [&](int rank) { return wave[rank]; });
    });
    if (free == busy.end()) continue;
    for (const int rank : group.members) (*free)[rank] = true;
    group.retest = true;
    packed[free - busy.begin()].push_back(std::move(group));
  }
  std::vector<Wave> waves;
  for (std::vector<Group>& wave : packed) {
    if (!wave.empty()) waves.push_back(wave_of(std::move(wave), Depth::spot));
  }
  return waves;
}

}  // namespace busgauge
