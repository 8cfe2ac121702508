// How a device set finds its backend and gives each rank a device.

#include <algorithm>
#include <cstdlib>

#include "core/settings.hpp"
#include "core/worker_protocol.hpp"
#include "measure/backends/host_device.hpp"
#include "measure/backends/worker.hpp"
#include "measure/device_set.hpp"
#include "runtime/mpi_world.hpp"

namespace busgauge::measure {
namespace {

// NCCL allocates its own buffers late, about 9 MiB for each channel of each communicators.
constexpr Bytes gpu_memory_kept_free = 2 * gib;
// Of host memory each buffer takes this share at most: MPI needs room too, and a GB10 that runs out freezes.
constexpr Bytes host_memory_parts = 6;
constexpr Bytes largest_host_buffer = 1 * gib;  // MPI counts are ints
// Under MPS the kernels of all ranks on a GPU wait for each other, so together they must fit on it.
constexpr int shared_gpu_ctas = 64;

// What a process tells the others before any device is opened.
struct ProcessOffer {
  std::string host;
  Backend backend = Backend::nccl;
  int devices = 1;
  std::string error;
};
BUSGAUGE_JSON(ProcessOffer, host, backend, devices, error)

Backend choose_backend(const DeviceOptions& options, const runtime::Launch& launch) {
  const auto host = [&] {
    return launch.launcher != runtime::Launcher::environment && runtime::has_mpi() ? Backend::mpi
                                                                                   : Backend::tcp;
  };
  if (options.backend == Backend::mpi) return host();
  if (options.backend) return *options.backend;
  const bool asks_for_gpu =
      options.share_gpu || !options.nccl_library.empty() || options.gpus_per_process > 1;
  return asks_for_gpu || machine_has_gpu() ? Backend::nccl : host();
}

void require_usable_offers(std::span<const ProcessOffer> offers) {
  for (const ProcessOffer& offer : offers) {
    if (!offer.error.empty()) throw HostRefusal(offer.host, InputError("{}: {}", offer.host, offer.error));
    if (offer.backend != offers[0].backend) {
      throw HostRefusal(offer.backend == Backend::nccl ? offers[0].host : offer.host,
                        InputError("{} would measure with {} and {} with {}: has one of them no GPU, or no "
                                   "Open MPI? Choose with --backend",
                                   offers[0].host, offers[0].backend, offer.host, offer.backend));
    }
  }
}

// Defaults give way to what the user has set.
void add_defaults(Environment& environment, const Environment& defaults) {
  for (const auto& [name, value] : defaults) {
    if (!environment_variable(name)) environment[name] = value;
  }
}

SharingSettings sharing_settings(int rank, std::span<const RankDevice> ranks) {
  std::map<std::string_view, int> users;  // of each GPU of this rank's host
  int most_users = 0;
  for (const RankDevice& other : ranks) {
    if (other.host == ranks[rank].host) most_users = std::max(most_users, ++users[other.device.uuid]);
  }
  if (most_users == 1) return {};

  SharingSettings settings{
      .over_tcp = {{"NCCL_HOSTID", fmt::format("busgauge-rank-{}", rank)}, {"NCCL_MNNVL_ENABLE", "0"}}};
  add_defaults(settings.over_p2p,
               {{"NCCL_MULTI_RANK_GPU_ENABLE", "1"},
                {"NCCL_MAX_CTAS", std::to_string(divide_up(shared_gpu_ctas, most_users))}});
  if (std::ranges::all_of(ranks, [&](const RankDevice& other) { return other.host == ranks[0].host; }))
    add_defaults(settings.over_tcp, {{"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_IB_DISABLE", "1"}});
  return settings;
}

}  // namespace

DeviceSet::DeviceSet(DeviceOptions options, runtime::Launch launch, std::optional<Seconds> deadline)
    : options_(std::move(options)),
      launch_(std::move(launch)),
      deadline_(deadline),
      backend_(choose_backend(options_, launch_)) {
  if (backend_ != Backend::nccl) {
    devices_.push_back(
        make_host_device(backend_ == Backend::mpi ? make_mpi_transport() : make_tcp_transport()));
    return;
  }
  try {
    while (std::ssize(workers_) < std::max(options_.gpus_per_process, 1)) add_worker();
  } catch (const InputError& error) {
    start_error_ = error.what();  // open() tells every process
  }
}

DeviceSet::~DeviceSet() { dismiss(); }

void DeviceSet::add_worker() {
  auto worker = std::make_unique<Worker>(options_.nccl_library, options_.environment, deadline_);
  workers_.push_back(worker.get());
  devices_.push_back(std::move(worker));
}

void DeviceSet::dismiss() {
  for (Worker* worker : workers_) worker->dismiss();
}

void DeviceSet::set_deadline(std::optional<Seconds> deadline) {
  deadline_ = deadline;
  for (Worker* worker : workers_) worker->set_deadline(deadline);
}

void DeviceSet::report_progress(runtime::Session& session, bool defers_deadline) {
  WorkerProgress progress{.note = [&session] { session.note_worker_progress(); }};
  if (defers_deadline) progress.since_any = [&session] { return session.since_worker_progress(); };
  for (Worker* worker : workers_) worker->set_progress(progress);
}

void DeviceSet::open(runtime::ControlGroup& control) {
  control_ = &control;
  try {
    const bool drives_all = launch_.launcher == runtime::Launcher::none && options_.gpus_per_process == 0;
    if (!workers_.empty()) {
      const std::size_t visible = workers_[0]->visible_gpus().size();
      while (drives_all && workers_.size() < visible) add_worker();
    }
  } catch (const std::runtime_error& error) {
    start_error_ = error.what();
  }
  const auto offers = runtime::exchange(
      control, ProcessOffer{launch_.host, backend_, static_cast<int>(devices_.size()), start_error_});
  require_usable_offers(offers);

  int position = 0;
  for (int process = 0; process < control.size(); ++process) {
    if (process == control.process()) first_rank_ = static_cast<int>(ranks_.size());
    if (process < control.process() && offers[process].host == launch_.host) ++position;
    ranks_.insert(ranks_.end(), offers[process].devices, {offers[process].host, process});
  }
  if (backend_ == Backend::nccl) open_gpus(position);
  const auto described = ask([](Device& device, int) { return Json(device.describe()); });
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) described[rank].get_to(ranks_[rank].device);
}

void DeviceSet::open_gpus(int position) {
  std::vector<int> gpus(workers_.size());
  const auto uuids = ask([&](Device&, int rank) {
    const int slot = rank - first_rank_;
    const auto& visible = workers_[slot]->visible_gpus();
    gpus[slot] = choose_gpus(options_, position, static_cast<int>(gpus.size()),
                             static_cast<int>(visible.size()))[slot];
    return Json(visible[gpus[slot]]);
  });
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) uuids[rank].get_to(ranks_[rank].device.uuid);
  ask([&](Device&, int rank) {
    const int slot = rank - first_rank_;
    workers_[slot]->open(gpus[slot], options_.share_gpu ? sharing_settings(rank, ranks_) : SharingSettings{});
    return Json();
  });
}

std::vector<std::vector<int>> DeviceSet::ranks_by_host() const {
  std::map<std::string_view, std::size_t> numbers;
  std::vector<std::vector<int>> hosts;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    const std::size_t host = numbers.try_emplace(ranks_[rank].host, numbers.size()).first->second;
    hosts.resize(numbers.size());
    hosts[host].push_back(rank);
  }
  return hosts;
}

std::vector<std::vector<int>> DeviceSet::ranks_sharing_gpus() const {
  std::map<std::string_view, std::vector<int>> users;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) users[ranks_[rank].device.uuid].push_back(rank);
  std::vector<std::vector<int>> sharing;
  for (auto& [uuid, ranks] : users) {
    if (!uuid.empty() && ranks.size() > 1) sharing.push_back(std::move(ranks));
  }
  return sharing;
}

Bytes DeviceSet::largest_buffer() const {
  const auto pool_of = [](const RankDevice& rank) -> const std::string& {
    return rank.device.host_memory ? rank.host : rank.device.uuid;
  };
  std::map<std::string_view, Bytes> users;
  for (const RankDevice& rank : ranks_) ++users[pool_of(rank)];

  Bytes largest = backend_ == Backend::nccl ? ~Bytes{0} : largest_host_buffer;
  for (const RankDevice& rank : ranks_) {
    const Bytes share = rank.device.free_memory / users[pool_of(rank)];
    largest =
        std::min(largest, rank.device.host_memory ? share / host_memory_parts
                                                  : (share - std::min(share / 2, gpu_memory_kept_free)) / 2);
  }
  return largest;
}

std::vector<int> choose_gpus(const DeviceOptions& options, int position, int devices, int visible) {
  if (options.first_gpu && *options.first_gpu >= visible) {
    throw InputError("GPU {} was asked for, but only {} are visible", *options.first_gpu, visible);
  }
  // Wrapping round also serves launchers that show each process only its own GPUs, as Slurm can.
  std::vector<int> gpus;
  gpus.reserve(devices);
  for (int i = 0; i < devices; ++i)
    gpus.push_back((options.first_gpu.value_or(position * devices) + i) % visible);
  return gpus;
}

}  // namespace busgauge::measure
