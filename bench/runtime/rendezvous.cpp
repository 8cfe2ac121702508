#include "runtime/rendezvous.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include "core/error.hpp"
#include "runtime/clock.hpp"
#include "runtime/launcher_libraries.hpp"
#include "runtime/launcher_store.hpp"
#include "runtime/sockets.hpp"

namespace busgauge::runtime {
namespace {

constexpr Seconds first_retry{0.002};
constexpr Seconds slowest_retry{0.25};

struct JoinRequest {
  int processes = 0;
  Endpoint endpoint;
};
BUSGAUGE_JSON(JoinRequest, processes, endpoint)

Finding missing_rank_unknown() {
  return {Code::launcher_hides_missing_rank, Severity::fault, Subject::of_part("launcher"), {}};
}

class MasterRendezvous : public Rendezvous {
 public:
  explicit MasterRendezvous(ConnectionManager& channel)
      : channel_(channel), master_(master_from_environment()) {
    if (launch().process != 0) return;
    Endpoints awaited;
    for (int process = 1; process < launch().processes; ++process) awaited[process] = {};
    channel_.add_endpoints(awaited);
  }

  std::optional<Finding> exchange_endpoints() override {
    if (auto failure = ask_store()) return failure;
    std::string table;
    if (auto failure = launch().process == 0 ? collect_endpoints(table) : send_endpoint(table))
      return failure;
    for (const int child : channel_.children()) channel_.send(child, {Topic::endpoints, table});
    return std::nullopt;
  }

  std::optional<Finding> find_started() override {
    // PMI answers nobody until all have asked.
    if (master_.store == LauncherStore::pmi && !resolved_) return missing_rank_unknown();
    if (launch().process == 0 || joined_) return std::nullopt;
    const bool wrong_token = channel_.state_of(0) == PeerState::wrong_token;
    channel_.remove_endpoint(0);
    const Endpoint master = resolved_ && stored_master_
                                ? *stored_master_
                                : Endpoint{.host = master_.address, .port = master_.port};
    const std::vector<Field> evidence{{"rank", launch().process},
                                      {"client", HostName{launch().host}},
                                      {"master", HostName{master.host}},
                                      {"port", master.port}};
    if (wrong_token)
      return Finding{Code::master_refused_token, Severity::fault, Subject::of_setting("BUSGAUGE_TOKEN"),
                     evidence};
    const bool found = resolved_ || master_.store != LauncherStore::none;
    return Finding{found ? Code::master_silent : Code::master_unresolved, Severity::fault,
                   Subject::of_host(master.host), evidence};
  }

 private:
  const Launch& launch() const { return channel_.launch(); }

  std::optional<Finding> ask_store() {
    if (master_.store == LauncherStore::none) return std::nullopt;
    try {
      const std::string own = json_text(Json(channel_.endpoints().at(launch().process)));
      stored_master_ = Json::parse(broadcast_through_store(master_, launch().process, own)).get<Endpoint>();
    } catch (const std::exception& error) {
      return Finding{Code::launcher_store_failed,
                     Severity::fault,
                     Subject::of_part("launcher"),
                     {{"rank", launch().process}, {"error", ForeignText{error.what()}}}};
    }
    resolved_ = true;
    return std::nullopt;
  }

  std::optional<Finding> collect_endpoints(std::string& table) {
    Endpoints endpoints{{0, channel_.endpoints().at(0)}};
    while (std::ssize(endpoints) < launch().processes) {
      const Message message = channel_.receive(Topic::join);
      const auto request = Json::parse(message.body).get<JoinRequest>();
      if (request.processes != launch().processes) {
        return Finding{Code::world_size_differs,
                       Severity::fault,
                       Subject::of_setting("WORLD_SIZE"),
                       {{"rank", message.from},
                        {"client", HostName{request.endpoint.host}},
                        {"size", request.processes},
                        {"expected", launch().processes}}};
      }
      const auto [earlier, is_new] = endpoints.emplace(message.from, request.endpoint);
      if (!is_new) {
        const std::array hosts{HostName{earlier->second.host}, HostName{request.endpoint.host}};
        return Finding{Code::rank_duplicated,
                       Severity::fault,
                       Subject::of_setting("RANK"),
                       {{"rank", message.from}, {"hosts", hosts}}};
      }
      channel_.add_endpoints({{message.from, request.endpoint}});
    }
    table = json_text(Json(endpoints));
    return std::nullopt;
  }

  std::optional<Finding> send_endpoint(std::string& table) {
    if (!wait_for_master()) return find_started();
    joined_ = true;
    const JoinRequest request{launch().processes, channel_.endpoints().at(launch().process)};
    channel_.send(0, {Topic::join, json_text(Json(request))});
    table = channel_.receive(Topic::endpoints).body;
    channel_.add_endpoints(Json::parse(table).get<Endpoints>());
    return std::nullopt;
  }

  // Containers start in any order, and rank 0's name may not resolve until it has.
  bool wait_for_master() {
    for (Seconds pause = first_retry;; pause = std::min(pause * 2, slowest_retry)) {
      const PeerState state = channel_.state_of(0);
      if (state == PeerState::wrong_token) return false;
      if (has_connected(state)) return true;
      if (state == PeerState::none || state == PeerState::refused) connect_to_master();
      std::this_thread::sleep_for(pause);
    }
  }

  void connect_to_master() {
    const Endpoint endpoint = stored_master_ ? *stored_master_
                                             : Endpoint{.host = master_.address,
                                                        .addresses = resolve_name(master_.address),
                                                        .port = master_.port};
    resolved_ = stored_master_ || !endpoint.addresses.empty();
    if (!resolved_) return;
    channel_.add_endpoints({{0, endpoint}});
    channel_.send(0, {Topic::heartbeat});
  }

  ConnectionManager& channel_;
  Master master_;
  std::optional<Endpoint> stored_master_;  // the watchdog may read it once resolved_ is set
  std::atomic<bool> resolved_ = false;
  std::atomic<bool> joined_ = false;
};

constexpr const char* pmix_endpoint_key = "busgauge.endpoint";
constexpr Seconds prompt_fence{0.25};
constexpr Seconds lookup_limit{2};

template <class Type>
using Malloced = std::unique_ptr<Type, decltype(&std::free)>;

const pmix::Library& pmix_library() {
  if (!find_pmix()) {
    throw InputError(
        "the launcher connects its ranks through PMIx, but neither libpmix.so.2 nor Open MPI was found here. "
        "Add "
        "the folder of one to LD_LIBRARY_PATH, or use srun --mpi=pmi2, or give every rank MASTER_ADDR, "
        "MASTER_PORT and the same BUSGAUGE_TOKEN");
  }
  return *find_pmix();
}

void require_pmix(pmix::Status status, const char* call) {
  if (status != pmix::success)
    throw RunError("the launcher failed in {}: {}", call, pmix_library().error_string(status));
}

void set_pmix_key(pmix::Key& key, const std::string& name) { name.copy(key.data(), key.size() - 1); }

pmix::Value pmix_text(std::string& text) {
  return {.type = pmix::string_type, .data = {.string = text.data()}};
}

pmix::Info pmix_flag(const char* name) {
  pmix::Info flag{.value = {.type = pmix::bool_type, .data = {.flag = true}}};
  set_pmix_key(flag.key, name);
  return flag;
}

std::string take_pmix_text(pmix::Value* value) {
  const Malloced<pmix::Value> owner(value, std::free);
  return Malloced<char>(value->data.string, std::free).get();
}

class PmixRendezvous : public Rendezvous {
 public:
  explicit PmixRendezvous(ConnectionManager& channel) : channel_(channel) {}
  ~PmixRendezvous() override {
    if (connected_) pmix_.finalize(nullptr, 0);
  }

  // A fence is quick and every launcher has it, but it cannot say who is missing. So a process that is kept
  // waiting also publishes its endpoint.
  std::optional<Finding> exchange_endpoints() override {
    require_pmix(pmix_.init(&self_, nullptr, 0), "PMIx_Init");
    connected_ = true;
    std::string endpoint = json_text(Json(channel_.endpoints().at(channel_.launch().process)));
    pmix::Value value = pmix_text(endpoint);
    require_pmix(pmix_.put(pmix::global_scope, pmix_endpoint_key, &value), "PMIx_Put");
    require_pmix(pmix_.commit(), "PMIx_Commit");
    std::future<pmix::Status> fence = start_fence();
    if (fence.wait_for(prompt_fence) != std::future_status::ready) {
      pmix::Info published{.value = value};
      set_pmix_key(published.key, published_key(channel_.launch().process));
      published_ = pmix_.publish(&published, 1) == pmix::success;
    }
    // A launcher fails the fence when a process dies, or at a time limit of its own.
    if (const pmix::Status status = fence.get(); status != pmix::success) {
      return Finding{Code::pmix_fence_failed,
                     Severity::warning,
                     Subject::of_part("launcher"),
                     {{"error", ForeignText{pmix_.error_string(status)}}}};
    }
    channel_.add_endpoints(fenced_endpoints());
    return std::nullopt;
  }

  std::optional<Finding> find_started() override {
    if (!published_) return missing_rank_unknown();
    Endpoints endpoints;
    std::vector<std::future<std::string>> lookups;
    for (int process = 0; process < channel_.launch().processes; ++process)
      lookups.push_back(look_up(process));
    Instant end = instant_now() + lookup_limit;
    bool asked_again = false;
    for (int process = 0; process < channel_.launch().processes; ++process) {
      while (lookups[process].wait_until(end) != std::future_status::ready) {
        // Open MPI's daemons now and then leave a lookup unanswered.
        if (std::exchange(asked_again, true)) return missing_rank_unknown();
        for (int rest = process; rest < channel_.launch().processes; ++rest) lookups[rest] = look_up(rest);
        end = instant_now() + lookup_limit;
      }
      const std::string endpoint = lookups[process].get();
      endpoints[process] =
          endpoint.empty() ? Endpoint{.host = launched_host(process)} : Json::parse(endpoint).get<Endpoint>();
    }
    channel_.add_endpoints(endpoints);
    return std::nullopt;
  }

 private:
  std::string published_key(int process) const {
    return fmt::format("{}.{}.{}", pmix_endpoint_key, self_.name_space.data(), process);
  }

  // The published endpoint, or nothing. One key per call: launchers differ in how they answer for some of
  // several.
  std::future<std::string> look_up(int process) const {
    using Promise = std::promise<std::string>;
    const auto finish = [](pmix::Status status, pmix::PublishedData* found, std::size_t count,
                           void* context) {
      const bool has_endpoint =
          status == pmix::success && count == 1 && found->value.type == pmix::string_type;
      std::unique_ptr<Promise>(static_cast<Promise*>(context))
          ->set_value(has_endpoint ? found->value.data.string : "");
    };
    auto promise = std::make_unique<Promise>();
    std::future<std::string> endpoint = promise->get_future();
    std::string key = published_key(process);
    std::array<char*, 2> keys{key.data(), nullptr};
    require_pmix(pmix_.lookup_nb(keys.data(), nullptr, 0, finish, promise.release()), "PMIx_Lookup_nb");
    return endpoint;
  }

  std::future<pmix::Status> start_fence() {
    const auto finish = [](pmix::Status status, void* promise) {
      static_cast<std::promise<pmix::Status>*>(promise)->set_value(status);
    };
    std::future<pmix::Status> fence = fenced_.get_future();
    require_pmix(pmix_.fence_nb(nullptr, 0, &collect_, 1, finish, &fenced_), "PMIx_Fence_nb");
    return fence;
  }

  Endpoints fenced_endpoints() const {
    Endpoints endpoints;
    pmix::Process other = self_;
    for (int process = 0; process < channel_.launch().processes; ++process) {
      other.rank = static_cast<std::uint32_t>(process);
      pmix::Value* value = nullptr;
      require_pmix(pmix_.get(&other, pmix_endpoint_key, nullptr, 0, &value), "PMIx_Get");
      endpoints[process] = Json::parse(take_pmix_text(value)).get<Endpoint>();
    }
    return endpoints;
  }

  // From the launcher's map of the job, or empty. PMIx 4.2 deadlocks if this has to ask its server about a
  // missing process, as PMIx_Resolve_peers does and a PMIx_Get that is not optional.
  std::string launched_host(int process) const {
    pmix::Process other = self_;
    other.rank = static_cast<std::uint32_t>(process);
    const pmix::Info optional = pmix_flag(pmix::optional_key);
    pmix::Value* value = nullptr;
    return pmix_.get(&other, pmix::hostname_key, &optional, 1, &value) == pmix::success
               ? take_pmix_text(value)
               : "";
  }

  ConnectionManager& channel_;
  const pmix::Library& pmix_ = pmix_library();
  pmix::Process self_;
  pmix::Info collect_ = pmix_flag(pmix::collect_data_key);
  std::promise<pmix::Status> fenced_;
  bool connected_ = false;
  std::atomic<bool> published_ = false;
};

}  // namespace

std::unique_ptr<Rendezvous> make_rendezvous(ConnectionManager& channel) {
  if (channel.launch().processes == 1) return nullptr;
  if (channel.launch().launcher == Launcher::mpi) return std::make_unique<PmixRendezvous>(channel);
  return std::make_unique<MasterRendezvous>(channel);
}

}  // namespace busgauge::runtime
