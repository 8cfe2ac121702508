#pragma once

// One type holds measurements, whatever they came from.

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "core/burn_in.hpp"
#include "core/collectives.hpp"
#include "core/findings.hpp"
#include "core/names.hpp"
#include "core/settings.hpp"
#include "core/statistics.hpp"
#include "core/topology.hpp"

namespace busgauge {

// `mpi` and `tcp` move host memory: their numbers are never a GPU interconnect's.
BUSGAUGE_ENUM(Backend, nccl, mpi, tcp)

enum class Origin { busgauge, nccl_tests, csv };
constexpr auto names_of(Origin) { return name_list("busgauge", "nccl-tests", "csv"); }

enum class Scope { nvlink, pcie, node, leaf_switch, rail, world, pairs };
constexpr auto names_of(Scope) {
  return name_list("nvlink", "pcie", "node", "switch", "rail", "world", "pairs");
}

// Whose numbers a run's are. Only the first kind is graded, and the others carry a caveat.
enum class RunKind { gpu_interconnect, shared_gpu, host_memory };

// What joins the ranks of a group, where its scope leaves that open.
struct Tier {
  std::optional<Path> path;     // the farthest between its GPUs, inside one host
  bool between_hosts = false;   // a pair of ranks on two hosts
  bool across_domains = false;  // each GPU is in another NVLink domain
  bool alone = false;           // measured without the groups that otherwise run beside it
  std::string other;            // a tier that a user's table names in its own words

  // Why a pair between hosts was measured, if not to judge the links of its two ends.
  int uplink_level = 0;  // to load uplinks: 1 for those of leaf switches, 2 for the next level up
  bool survey = false;   // to find the groups of hosts that are fast among themselves
  bool one_way = false;  // to time each direction apart

  auto operator<=>(const Tier&) const = default;
};

// As files spell a tier: "across domains, one socket". Empty for none.
std::string format_tier(const Tier& tier);
Tier parse_tier(std::string_view text);

// The ranks of one communicator.
struct Group {
  Scope scope = Scope::world;
  std::string name;          // for people, and stable between runs on the same hosts: "node0 gpu 0-3"
  Tier tier;                 // groups of one scope and tier are peers
  std::vector<int> members;  // indices into Run::ranks, ascending
  bool concurrent = false;   // other groups ran at the same time
  bool retest = false;       // measured again, to confirm a suspicion

  // How many groups were at work on one of its nodes, itself included. Not every file says.
  std::optional<int> groups_per_node;

  int size() const { return static_cast<int>(members.size()); }
  std::string tier_name() const;  // "pcie, across sockets"
  bool operator==(const Group&) const = default;
};

// `rdma` is of a link layer that is not known, and `plugin` may be anything. `mnnvl` is P2P over NVLink that
// reaches across hosts. `staged` stands beside `gpudirect` where some connections lack GPUDirect.
enum class Transport { gpudirect, host_memory, infiniband, mnnvl, p2p, plugin, rdma, roce, sockets, staged };
constexpr auto names_of(Transport) {
  return name_list("gpudirect", "host-memory", "infiniband", "mnnvl", "p2p", "plugin", "rdma", "roce",
                   "sockets", "staged");
}

// The transports that a communicator's connections use. None is unknown.
class Transports {
 public:
  Transports() = default;
  Transports(std::initializer_list<Transport> used);
  // As files spell them: "gpudirect+roce". Words that name no Transport are kept as they are.
  static Transports parse(std::string_view text);
  std::string format() const;

  bool has(Transport transport) const { return (bits_ >> static_cast<unsigned>(transport) & 1U) != 0; }
  bool empty() const { return *this == Transports(); }
  bool has_rdma() const { return has(Transport::infiniband) || has(Transport::roce) || has(Transport::rdma); }
  bool has_network() const { return has_rdma() || has(Transport::plugin) || has(Transport::sockets); }
  // No connection over RDMA or a plugin has GPUDirect, and there are some.
  bool wholly_staged() const { return (has_rdma() || has(Transport::plugin)) && !has(Transport::gpudirect); }

  // Those of further connections.
  void add(const Transports& more);
  auto operator<=>(const Transports&) const = default;

 private:
  unsigned bits_ = 0;
  std::string other_;
};

// What the library really used. Empty or 0 is unknown.
struct NcclSelection {
  std::string algorithm;  // "RING"
  std::string protocol;   // "LL128"
  int channels = 0;
  Transports transport;

  bool operator==(const NcclSelection&) const = default;
};

BUSGAUGE_ENUM(DataCheck, passed, failed, unchecked)

struct Point {
  Operation operation;
  std::size_t group = 0;  // index into Run::groups
  Bytes bytes = 0;
  Timing time;
  DataCheck check = DataCheck::unchecked;
  NcclSelection selection;

  // Tells the points of one run apart, and orders them.
  auto identity() const { return std::tie(group, operation, bytes); }
};

BUSGAUGE_ENUM(CopyDirection, host_to_gpu, gpu_to_host, gpu_to_gpu)

BUSGAUGE_ENUM(CopyEngine, copy_engine, kernel)

// A plain copy over one link: the ceiling for collectives that cross it.
struct LinkProbe {
  CopyDirection direction = CopyDirection::host_to_gpu;
  CopyEngine engine = CopyEngine::copy_engine;
  int rank = 0;
  std::optional<int> peer;  // the receiving rank of gpu_to_gpu
  Bytes bytes = 0;
  Timing time;
  DataCheck check = DataCheck::unchecked;

  Bandwidth rate() const { return {static_cast<double>(bytes), time.median}; }
};

// A hardware counter that was read before and after the run.
struct Counter {
  std::string host;
  std::string device;
  std::string name;
  std::uint64_t before = 0;
  std::uint64_t after = 0;

  // A counter that fell was reset.
  std::uint64_t rise() const { return after - std::min(before, after); }
};

// How many times longer each takes while the other runs beside it on the same GPU.
struct OverlapSlowdown {
  double compute = 1;
  double communication = 1;
};

// One launch.
struct Run {
  std::string label;  // the file that it was read from
  Origin origin = Origin::busgauge;
  Backend backend = Backend::nccl;
  bool shared_gpu = false;  // several ranks on one GPU: not an interconnect's numbers
  bool complete = false;
  bool accepted = false;  // by `busgauge accept`, as the level that later runs are held to
  std::optional<std::chrono::sys_seconds> started;
  std::optional<Seconds> duration;
  std::map<std::string, std::string> versions;  // "busgauge", "nccl", "nccl_library", "cuda", "driver", "mpi"
  Environment settings;                         // only those that affect speed: "NCCL_P2P_LEVEL"
  ClusterTopology topology;                     // no nodes: unknown
  std::vector<Rank> ranks;                      // empty: unknown
  std::vector<Group> groups;
  std::vector<Point> points;
  std::vector<LinkProbe> probes;
  std::vector<Counter> counters;
  std::optional<OverlapSlowdown> overlap;
  std::optional<BurnIn> burn_in;
  std::vector<Stall> stalls;  // in order of time; only a run with a burn-in looks for them
  std::vector<Finding> findings;

  RunKind kind() const {
    if (backend != Backend::nccl) return RunKind::host_memory;
    return shared_gpu ? RunKind::shared_gpu : RunKind::gpu_interconnect;
  }
  bool on_interconnect() const { return kind() == RunKind::gpu_interconnect; }
  // In a collective or a probe.
  bool has_wrong_data() const;
  // Also where the ranks' places are unknown.
  std::size_t rank_count() const;
  // Empty where the ranks' places are unknown.
  std::set<std::string> hosts_of(const Group& group) const;

  const Group& group_of(const Point& point) const { return groups[point.group]; }
  Bandwidth bus_bandwidth_of(const Point& point) const {
    return bus_bandwidth(point.operation.collective, point.bytes, group_of(point).size(), point.time.median);
  }
};

// One operation on one group. It refers to the run's points.
struct Curve {
  std::size_t group = 0;
  std::vector<const Point*> points;  // by ascending size; never empty

  const Point& largest() const { return *points.back(); }
  Collective collective() const { return largest().operation.collective; }
};

// By group, then by operation.
std::vector<Curve> curves_of(const Run& run);

// What a figure rests on, from firmest to weakest: a sum of figures takes the greatest.
BUSGAUGE_ENUM(Basis, measured, extrapolated, modelled)

// Which of its ranks' times stands for a group, in the order of nccl-tests' -a.
BUSGAUGE_ENUM(RankTime, first, mean, fastest, slowest)

}  // namespace busgauge
