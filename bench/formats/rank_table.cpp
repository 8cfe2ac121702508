#include "formats/rank_table.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "formats/read_points.hpp"

namespace busgauge::formats {
namespace {

// The hosts on which two equal rank lines may be two GPUs. Older nccl-tests print only the bus byte of a
// GPU's address, and the GPUs of Grace systems and of some virtual machines differ only in their PCI domain.
// The index tells them apart, unless the launcher shows each process only its own.
std::set<std::string_view> hosts_with_ambiguous_gpus(const std::vector<LoggedDevice>& devices) {
  std::map<std::string_view, std::set<std::string_view>> buses;
  std::set<std::string_view> with_indices;
  for (const LoggedDevice& device : devices) {
    if (!contains(device.bus_id, ":")) buses[device.host].insert(device.bus_id);
    if (device.index > 0) with_indices.insert(device.host);
  }
  std::set<std::string_view> hosts;
  for (const auto& [host, seen] : buses) {
    if (seen.size() == 1 || !with_indices.contains(host)) hosts.insert(host);
  }
  return hosts;
}

// All ranks, if the listed ones fit hosts that each have `per_host` consecutive ranks on GPUs 0, 1, 2 and so
// on.
std::vector<LoggedDevice> devices_filled_in(const std::vector<LoggedDevice>& listed, int ranks,
                                            int per_host) {
  std::map<int, const LoggedDevice*> by_rank;
  std::map<int, const LoggedDevice*> by_block;
  std::map<std::string, int> block_of_host;
  for (const LoggedDevice& device : listed) {
    const int block = device.rank / per_host;
    if (device.rank >= ranks || device.index != device.rank % per_host ||
        by_block.try_emplace(block, &device).first->second->host != device.host ||
        block_of_host.try_emplace(device.host, block).first->second != block)
      return {};
    by_rank[device.rank] = &device;
  }
  // The first lines of a list say nothing of the hosts that follow.
  if (std::ssize(by_block) * per_host != ranks || (per_host == ranks && !by_rank.contains(ranks - 1)))
    return {};
  std::vector<LoggedDevice> all;
  all.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const LoggedDevice& neighbour = *by_block[rank / per_host];
    all.push_back(
        by_rank.contains(rank)
            ? *by_rank[rank]
            : LoggedDevice{
                  .rank = rank, .host = neighbour.host, .index = rank % per_host, .name = neighbour.name});
  }
  return all;
}

}  // namespace

std::vector<int> RankTable::add_listed(const std::vector<LoggedDevice>& devices) {
  count_members(devices.size());
  std::vector<int> members;
  std::map<std::pair<int, int>, int> turns;
  std::map<std::tuple<int, int, std::string_view>, int> equal_lines;
  const std::set<std::string_view> ambiguous = hosts_with_ambiguous_gpus(devices);
  for (const LoggedDevice& listed : devices) {
    const int node = nodes_by_host_.try_emplace(listed.host, nodes_.size()).first->second;
    if (node == std::ssize(nodes_))
      nodes_.push_back({.host = listed.host, .devices_known = false, .nvlinks_known = false});
    std::vector<Gpu>& gpus = nodes_[node].gpus;
    // NCCL refuses two ranks on one GPU unless it is told not to, so sharing needs proof.
    const bool unproven = ambiguous.contains(listed.host) && !contains(listed.bus_id, ":");
    const int repeat = unproven ? equal_lines[{node, listed.index, listed.bus_id}]++ : 0;
    // A whole bus id names one GPU, whose index may change with CUDA_VISIBLE_DEVICES from launch to launch.
    const int index = contains(listed.bus_id, ":") ? 0 : listed.index;
    const int gpu =
        gpus_by_device_.try_emplace({node, index, listed.bus_id, repeat}, gpus.size()).first->second;
    if (gpu == std::ssize(gpus)) gpus.push_back({.name = listed.name, .bus_id = listed.bus_id});

    const int turn = turns[{node, gpu}]++;
    if (turn > 0) shared_gpu_ = true;
    const int rank = ranks_by_place_.try_emplace({node, gpu, turn}, ranks_.size()).first->second;
    if (rank == std::ssize(ranks_)) ranks_.push_back({.host = listed.host, .node = node, .local = gpu});
    members.push_back(rank);
  }
  std::ranges::sort(members);
  return members;
}

std::vector<int> RankTable::add_partly_listed(const std::vector<LoggedDevice>& devices, int ranks) {
  std::set<std::string> hosts;
  for (const LoggedDevice& device : devices) hosts.insert(device.host);
  if (hosts.empty() || std::ssize(hosts) > ranks) return add_unplaced(ranks);
  const std::vector<LoggedDevice> all =
      devices_filled_in(devices, ranks, ranks / static_cast<int>(hosts.size()));
  if (!all.empty()) return add_listed(all);
  add_listed(devices);
  partly_listed_ = true;
  return add_unplaced(ranks);
}

std::vector<int> RankTable::add_spread(int ranks, int nodes) {
  if (nodes > ranks) throw InputError("{} ranks cannot span {} nodes", ranks, nodes);
  count_members(ranks);
  if (std::ssize(spread_ranks_) < nodes) spread_ranks_.resize(nodes);
  std::vector<int> members;
  for (int node = 0; node < nodes; ++node) {
    const int here = ranks / nodes + (node < ranks % nodes ? 1 : 0);
    std::vector<int>& known = spread_ranks_[node];
    for (auto gpu = static_cast<int>(known.size()); gpu < here; ++gpu) {
      known.push_back(static_cast<int>(ranks_.size()));
      ranks_.push_back({.host = fmt::format("(node {})", node), .node = node, .local = gpu});
    }
    members.insert(members.end(), known.begin(), known.begin() + here);
  }
  if (!std::ranges::is_sorted(members)) std::ranges::sort(members);
  return members;
}

std::vector<int> RankTable::add_unplaced(int ranks) {
  count_members(ranks);
  places_known_ = false;
  return first_numbers(ranks);
}

void RankTable::move_into(Run& run) && {
  run.shared_gpu = run.shared_gpu || shared_gpu_;
  if (!places_known_ && !partly_listed_) return;
  if (places_known_) run.ranks = std::move(ranks_);
  const bool gpus_named = !nodes_.empty() && !nodes_[0].gpus[0].name.empty();
  if (gpus_named) run.topology.nodes = std::move(nodes_);
}

void RankTable::count_members(std::size_t added) {
  members_ += added;
  if (members_ > most_members_in_a_file) {
    throw InputError("the groups of this file have more than {} ranks in all", most_members_in_a_file);
  }
}

}  // namespace busgauge::formats
