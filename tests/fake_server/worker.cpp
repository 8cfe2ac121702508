// Answers as the driver and NCCL would. It moves no data.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/settings.hpp"
#include "core/worker_protocol.hpp"
#include "fake_gpu/scripted_device.hpp"
#include "fake_server/servers.hpp"

namespace busgauge::test {
namespace {

// What owners measured on faulty machines.
constexpr PublishedSpeed without_nvlink{22.2, 22.2,
                                        40};  // local-inference-lab/rtx6kpro: eight GPUs without P2P
constexpr PublishedSpeed over_sockets{2.31, 2.31, 200};     // namanadep/multi-node-nccl-p2p-benchmarks
constexpr PublishedSpeed one_rail_staged{15.1, 15.1, 20};   // CCI-MOC/roce-testing
constexpr PublishedSpeed all_rails_staged{72.1, 72.1, 40};  // https://github.com/NVIDIA/nccl/issues/2409
constexpr double host_copy_gbs = 50;                        // of PCIe Gen5 x16

struct FakeMember {
  int host = 0;
  int gpu = 0;
};
BUSGAUGE_JSON(FakeMember, host, gpu)

struct FakeRoute {
  PublishedSpeed speed;
  Transports transports;

  void limit_to(const PublishedSpeed& other) {
    if (speed.all_reduce_gbs == 0 || other.all_reduce_gbs < speed.all_reduce_gbs) speed = other;
  }
};

PublishedSpeed scaled(PublishedSpeed speed, double share) {
  return {speed.all_reduce_gbs * share, speed.gather_gbs * share, speed.fixed_us};
}

const PublishedSpeed& speed_among(const std::map<int, PublishedSpeed>& speeds, std::size_t gpus) {
  return std::prev(speeds.upper_bound(static_cast<int>(gpus)))->second;
}

class ScriptedWorker final : public ScriptedDevice {
 public:
  explicit ScriptedWorker(const FakeHost& host) : host_(host), server_(host.server) {}

  std::string uuid_of(int gpu) const { return fmt::format("GPU-{}-{}", host_.number, gpu); }

  void open(int ordinal) override { gpu_ = ordinal; }

  std::string unique_id(bool /*leader*/) override { return json_text(Json(FakeMember{host_.number, gpu_})); }

  std::vector<Seconds> play(const std::vector<StreamTask>& tasks, CommunicatorId /*world*/) override {
    return std::vector<Seconds>(tasks.size(), from_us(100));
  }

 private:
  Bytes memory() const { return server_.memory_gib * gib; }

  DeviceInfo describe() override {
    return {.name = server_.gpu_name,
            .uuid = uuid_of(gpu_),
            .bus_id = server_.gpus[gpu_].bus_id,
            .free_memory = memory() - gib / 2,
            .total_memory = memory(),
            .compute_capability = server_.compute_capability,
            .host_memory = server_.integrated,
            .dma_buf = true,
            .versions = {{"nccl", "2.28.9"}}};
  }

  bool over_nvlink(int host, int gpu, int other) const {
    return !host_.lacks_nvlink(host, gpu) && !host_.lacks_nvlink(host, other) &&
           (server_.bridge == 0 || gpu / server_.bridge == other / server_.bridge);
  }

  std::vector<NvlinkEnd> nvlink_ends(int gpu) const {
    if (host_.lacks_nvlink(host_.number, gpu)) return {};
    if (server_.bridge == 0) return std::vector<NvlinkEnd>(server_.nvlinks, {.nvswitch = true});
    std::vector<NvlinkEnd> ends;
    for (int peer = 0; peer < std::ssize(server_.gpus); ++peer) {
      if (peer != gpu && over_nvlink(host_.number, gpu, peer))
        ends.insert(ends.end(), server_.nvlinks / (server_.bridge - 1),
                    {.bus_id = server_.gpus[peer].bus_id});
    }
    return ends;
  }

  // An idle GPU drops to generation 1.
  GpuStatus status_of(int gpu, bool loaded) const {
    const FakePciDevice& device = server_.gpus[gpu];
    const auto up = static_cast<int>(nvlink_ends(gpu).size());
    GpuStatus status{.bus_id = device.bus_id,
                     .pcie = {loaded ? 5 : 1, host_.narrow_gpu(host_.number, gpu) ? 4 : device.lanes, 5, 16},
                     .pcie_replays = 0,
                     .nvlinks_up = up,
                     .nvlinks_down = server_.nvlinks - up};
    if (up > 0) status.nvlink_errors = status.nvlink_recoveries = 0;
    if (up > 0 && server_.bridge == 0 && !server_.virtual_machine) status.fabric = FabricState::ready;
    return status;
  }

  HostGpus survey_host() override {
    HostGpus found;
    for (int gpu = 0; gpu < std::ssize(server_.gpus); ++gpu) {
      const bool in_clique = server_.hosts_per_rack > 0 && !host_.lacks_nvlink(host_.number, gpu);
      found.gpus.push_back(
          {.name = server_.gpu_name,
           .uuid = uuid_of(gpu),
           .bus_id = server_.gpus[gpu].bus_id,
           .memory = memory(),
           .pcie = {.max_generation = 5, .max_width = 16},
           .nvlink_clique = in_clique ? fmt::format("{:032x}.32766", host_.rack_of(host_.number) + 1) : ""});
      found.statuses.push_back(status_of(gpu, false));
      found.nvlink_ends.emplace_back(nvlink_ends(gpu));
    }
    wire_over_nvlink(found.gpus, found.nvlink_ends);
    return found;
  }

  void route_inside(int host, const std::vector<int>& gpus, bool alone, FakeRoute& route) const {
    if (gpus.size() < 2) return;
    const bool linked = std::ranges::all_of(gpus, [&](int gpu) { return over_nvlink(host, gpus[0], gpu); });
    const bool cut_off = server_.nvlinks > 0 &&
                         std::ranges::any_of(gpus, [&](int gpu) { return host_.lacks_nvlink(host, gpu); });
    const bool narrow = std::ranges::any_of(gpus, [&](int gpu) { return host_.narrow_gpu(host, gpu); });
    if (linked && alone) route.limit_to(speed_among(server_.over_nvlink, gpus.size()));
    if (!linked)
      route.limit_to(
          scaled(cut_off ? without_nvlink : speed_among(server_.over_pcie, gpus.size()), narrow ? 0.25 : 1));
    const bool through_cpu = environment_variable("NCCL_P2P_LEVEL") == "SYS";
    if (host == host_.number)
      route.transports.add({linked || through_cpu ? Transport::p2p : Transport::host_memory});
  }

  // A ring has a channel on each rail and waits for the slowest. A GPU whose NIC is dead shares another's, or
  // keeps three of its four on EFA, or one of its two on a DGX Spark.
  double share_left(int host, const std::vector<int>& gpus) const {
    const bool efa = server_.ports[0].layer == LinkLayer::efa;
    if (!server_.integrated && std::ranges::count(gpus, faulty_gpu) == 0) return 1;
    if (host_.has(ServerFault::dead_nic, host)) return efa ? 0.75 : 0.55;
    return host_.has(ServerFault::narrow_slot, host) ? 0.25 : 1;
  }

  void route_over_network(const std::map<int, std::vector<int>>& by_host, FakeRoute& route) const {
    if (host_.staged == ServerFault::sockets || environment_variable("NCCL_NET") == "Socket") {
      route.limit_to(over_sockets);
      return route.transports.add({Transport::sockets});
    }
    for (const auto& [host, gpus] : by_host) {
      const bool one = gpus.size() == 1;
      const PublishedSpeed rails = scaled(server_.one_rail, 1.5 * static_cast<double>(gpus.size()));
      // Between two domains NCCL's tree sends the buffer once, however many trays each has.
      PublishedSpeed one_rail = server_.one_rail;
      if (joins_hosts())
        one_rail.all_reduce_gbs *= bus_factor(Collective::all_reduce, static_cast<int>(by_host.size()));
      route.limit_to(scaled(one ? one_rail : server_.all_rails, share_left(host, gpus)));
      if (!one && !joins_hosts()) route.limit_to(rails);
      if (host_.has(ServerFault::no_gpudirect, host))
        route.limit_to(one ? one_rail_staged : all_rails_staged);
    }
    const LinkLayer layer = server_.ports[0].layer;
    const bool direct = !server_.integrated && !host_.has(ServerFault::no_gpudirect);
    const Transport kind = layer == LinkLayer::roce         ? Transport::roce
                           : layer == LinkLayer::infiniband ? Transport::infiniband
                           : direct                         ? Transport::rdma
                                                            : Transport::plugin;
    route.transports.add(direct ? Transports{kind, Transport::gpudirect} : Transports{kind});
  }

  bool joins_hosts() const {
    return server_.hosts_per_rack > 0 && host_.staged != ServerFault::no_nvlink &&
           environment_variable("NCCL_MNNVL_ENABLE") != "0";
  }

  void connect(const Membership& membership) override {
    std::map<int, std::vector<int>> by_host;
    std::set<int> domains;
    for (const std::string& id : membership.unique_ids) {
      const auto member = Json::parse(id).get<FakeMember>();
      by_host[member.host].push_back(member.gpu);
      domains.insert(joins_hosts() ? host_.rack_of(member.host) : member.host);
    }
    FakeRoute route;
    for (const auto& [host, gpus] : by_host) route_inside(host, gpus, by_host.size() == 1, route);
    // A pair first runs beside the others, and later alone.
    const bool first_time = connected_.insert(membership.members).second;
    if (const double gbs = server_.pairs_at_once_gbs; gbs > 0 && first_time &&
                                                      membership.members.size() == 2 &&
                                                      route.transports.has(Transport::host_memory))
      route.limit_to({gbs, gbs, route.speed.fixed_us});
    if (domains.size() < by_host.size()) {
      if (host_.has(ServerFault::no_imex))
        throw RunError("MNNVL is available but not working on this system");
      route.limit_to(server_.over_rack);
      route.transports.add({Transport::p2p, Transport::mnnvl});
    }
    if (domains.size() > 1) route_over_network(by_host, route);
    routes_[membership.communicator] = {route, static_cast<int>(membership.members.size())};
  }

  BatchResult time(const Batch& batch) override {
    const auto& [route, ranks] = routes_.at(batch.communicator);
    const Collective collective = batch.operation.collective;
    const Bandwidth rate = Bandwidth::from_gbs(
        collective == Collective::all_reduce ? route.speed.all_reduce_gbs : route.speed.gather_gbs);
    BatchResult result{.time =
                           from_us(route.speed.fixed_us) +
                           rate.time_for(static_cast<double>(batch.bytes) * bus_factor(collective, ranks))};
    if (batch.trace) result.selection = {"RING", "SIMPLE", 16, route.transports};
    return result;
  }

  CopyResult copy(const CopyRequest& request) override {
    const auto peer = static_cast<int>(
        std::ranges::find(server_.gpus, request.peer_bus_id, &FakePciDevice::bus_id) - server_.gpus.begin());
    const bool to_peer = request.direction == CopyDirection::gpu_to_gpu;
    double gbs = to_peer && server_.nvlinks == 0 ? server_.peer_copy_gbs : host_copy_gbs;
    if (host_.narrow_gpu(host_.number, gpu_) || host_.narrow_gpu(host_.number, peer)) gbs /= 4;
    if (to_peer && over_nvlink(host_.number, gpu_, peer)) gbs = server_.peer_copy_gbs;
    return {.times = std::vector(static_cast<std::size_t>(request.samples),
                                 Bandwidth::from_gbs(gbs).time_for(static_cast<double>(request.bytes))),
            .under_load = status_of(gpu_, true)};
  }

  const FakeHost& host_;
  const FakeServer& server_;
  int gpu_ = 0;
  std::set<std::vector<int>> connected_;
  std::map<CommunicatorId, std::pair<FakeRoute, int>> routes_;  // with the number of ranks
};

}  // namespace

void serve_as_worker(const FakeHost& host) {
  ScriptedWorker worker(host);
  std::vector<std::string> uuids(host.server.gpus.size());
  for (int gpu = 0; gpu < std::ssize(uuids); ++gpu) uuids[gpu] = worker.uuid_of(gpu);
  serve_as_worker(worker, uuids);
}

}  // namespace busgauge::test
