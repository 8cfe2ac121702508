// Ring collectives over TCP, for launches that have neither MPI nor a GPU.

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/device.hpp"
#include "core/lists.hpp"
#include "measure/backends/host_device.hpp"
#include "runtime/clock.hpp"
#include "runtime/endpoint.hpp"
#include "runtime/launch.hpp"
#include "runtime/peer_connection.hpp"
#include "runtime/sockets.hpp"

namespace busgauge::measure {
namespace {

// The sockets of one member of a communicator: one for each direction to each member, made when first used.
class TcpGroup {
 public:
  TcpGroup(Descriptor listener, std::vector<runtime::Endpoint> members, int rank);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(members_.size()); }

  // The member that is so many places on around the ring; back, if negative.
  int at(int places) const { return ((rank_ + places) % size() + size()) % size(); }

  // Returns once the sockets to one member and from another exist. Each of the two must make the matching
  // call. Here and below, a negative number is no member.
  void link(int to, int from);

  // Sends to one member while it receives from another. Throws PeerError if either has gone.
  void exchange(int to, std::span<const std::byte> out, int from, std::span<std::byte> in);

  // The same with the members that are so many places on and back.
  void shift(int distance, std::span<const std::byte> out, std::span<std::byte> in) {
    exchange(at(distance), out, at(-distance), in);
  }

 private:
  void accept_clients();

  Descriptor listener_;
  std::vector<runtime::Endpoint> members_;
  int rank_;
  std::vector<Descriptor> outgoing_;  // by member
  std::vector<Descriptor> incoming_;
  std::vector<runtime::PeerConnection> handshaking_;
};

constexpr Seconds wait_per_route{1};

// Moves on to the server's next address when one fails or stays silent.
class OutgoingConnection {
 public:
  OutgoingConnection(const runtime::Endpoint& own, int client, const runtime::Endpoint& other, int server)
      : routes_(runtime::routes_between(own, other)), other_(other), client_(client), server_(server) {}

  // The socket, once the server has said that it is ready for data.
  Descriptor advance() {
    if (connection_ && !connection_->progress().empty()) return std::move(*connection_).release_socket();
    const bool more_routes = tried_ < routes_.size();
    if (connection_ && connection_->alive() &&
        (connection_->delivered() || !more_routes || runtime::instant_now() < give_up_))
      return {};
    if (!more_routes) throw PeerError("cannot connect to {} on TCP port {}", other_.host, other_.port);
    connection_ = runtime::PeerConnection::client(runtime::start_connecting(routes_[tried_++], other_.port),
                                                  client_, server_, other_.token);
    give_up_ = runtime::instant_now() + wait_per_route;
    return {};
  }

  int descriptor() const { return connection_ ? connection_->socket().get() : -1; }

 private:
  std::vector<std::string> routes_;
  const runtime::Endpoint& other_;
  int client_;
  int server_;
  std::size_t tried_ = 0;
  std::optional<runtime::PeerConnection> connection_;
  runtime::Instant give_up_;
};

// The bytes that a non-blocking send or recv moved.
std::size_t bytes_moved(ssize_t result, const runtime::Endpoint& peer) {
  if (result > 0) return static_cast<std::size_t>(result);
  if (result < 0 && errno == EAGAIN) return 0;
  throw PeerError("lost the TCP connection with {}", peer.host);
}

TcpGroup::TcpGroup(Descriptor listener, std::vector<runtime::Endpoint> members, int rank)
    : listener_(std::move(listener)),
      members_(std::move(members)),
      rank_(rank),
      outgoing_(members_.size()),
      incoming_(members_.size()) {}

void TcpGroup::link(int to, int from) {
  constexpr int tick_milliseconds = 100;
  const auto linked = [&] { return (to < 0 || outgoing_[to]) && (from < 0 || incoming_[from]); };
  if (linked()) return;
  std::optional<OutgoingConnection> connection;
  if (to >= 0) connection.emplace(members_[rank_], rank_, members_[to], to);
  while (true) {
    if (connection && !outgoing_[to]) outgoing_[to] = connection->advance();
    accept_clients();
    if (linked()) return;
    std::vector<pollfd> sources{{listener_.get(), POLLIN},
                                {connection ? connection->descriptor() : -1, POLLIN}};
    for (const runtime::PeerConnection& client : handshaking_)
      sources.push_back({client.socket().get(), POLLIN});
    ::poll(sources.data(), sources.size(), tick_milliseconds);
  }
}

void TcpGroup::accept_clients() {
  while (Descriptor socket = runtime::accept_from(listener_)) {
    handshaking_.push_back(runtime::PeerConnection::server(std::move(socket), rank_, members_[rank_].token));
  }
  for (runtime::PeerConnection& client : handshaking_) {
    client.progress();
    if (client.state() != runtime::PeerConnection::State::open) continue;
    client.send(runtime::Topic::echo, "");  // until now, data would have been read as messages
    Descriptor& in = incoming_.at(client.peer());
    in = std::move(client).release_socket();
  }
  std::erase_if(handshaking_, [](const runtime::PeerConnection& client) {
    return client.state() != runtime::PeerConnection::State::opening;
  });
}

void TcpGroup::exchange(int to, std::span<const std::byte> out, int from, std::span<std::byte> in) {
  const int sender = out.empty() ? -1 : outgoing_[to].get();
  const int receiver = in.empty() ? -1 : incoming_[from].get();
  while (true) {
    if (!out.empty())
      out = out.subspan(bytes_moved(::send(sender, out.data(), out.size(), MSG_NOSIGNAL), members_[to]));
    if (!in.empty()) in = in.subspan(bytes_moved(::recv(receiver, in.data(), in.size(), 0), members_[from]));
    if (out.empty() && in.empty()) return;
    std::array sources{pollfd{out.empty() ? -1 : sender, POLLOUT},
                       pollfd{in.empty() ? -1 : receiver, POLLIN}};
    ::poll(sources.data(), sources.size(), -1);
  }
}

// Sockets carry the next piece while this one is reduced or passed on. A multiple of every element's size.
constexpr std::size_t ring_piece_bytes = 256 * kib;

template <class Byte>
std::span<Byte> ring_piece(std::span<Byte> whole, std::size_t offset) {
  const std::span<Byte> rest = whole.subspan(std::min(offset, whole.size()));
  return rest.first(std::min(ring_piece_bytes, rest.size()));
}

void copy_unless_in_place(std::span<const std::byte> from, std::span<std::byte> to) {
  if (from.data() != to.data()) std::ranges::copy(from, to.begin());
}

// One operation on one rank.
class RingOperation {
 public:
  RingOperation(TcpGroup& group, const HostTransfer& transfer, std::vector<std::byte>& scratch)
      : group_(group),
        operation_(transfer.operation),
        element_(element_bytes(operation_.type)),
        send_(transfer.send, transfer.shape.send_bytes),
        receive_(transfer.receive, transfer.shape.receive_bytes),
        scratch_(scratch) {}

  void run() {
    if (group_.size() == 1) return copy_unless_in_place(send_, receive_);
    switch (operation_.collective) {
      case Collective::all_reduce:
        reduce_scatter(chunk(receive_, 0));
        return pass_chunks_round();
      case Collective::all_gather:
        copy_unless_in_place(send_, chunk(receive_, 0));
        return pass_chunks_round();
      case Collective::reduce_scatter:
        return reduce_scatter(receive_);
      case Collective::all_to_all:
        return all_to_all();
      case Collective::broadcast:
        return broadcast();
      case Collective::reduce:
        return reduce();
      default:
        throw RunError("there is no ring for {}", operation_.collective);
    }
  }

 private:
  // The share of the rank so many places on. Shares differ by an element where the count does not divide.
  template <class Byte>
  std::span<Byte> chunk(std::span<Byte> whole, int places) const {
    const auto start = [&](std::size_t rank) {
      return whole.size() / element_ * rank / group_.size() * element_;
    };
    const std::size_t rank = group_.at(places);
    return whole.subspan(start(rank), start(rank + 1) - start(rank));
  }

  std::span<std::byte> scratch(std::size_t bytes) {
    if (scratch_.size() < bytes) scratch_.resize(bytes);
    return {scratch_.data(), bytes};
  }

  void add(std::span<std::byte> total, std::span<const std::byte> part) const {
    reduce_into(total.data(), part.data(), part.size() / element_, operation_.type, operation_.reduction);
  }

  // Each chunk goes round once, gaining each rank's part, and ends at its owner.
  void reduce_scatter(std::span<std::byte> result) {
    const std::size_t largest = (send_.size() / element_ / group_.size() + 1) * element_;
    const std::span<std::byte> room = scratch(2 * largest);
    std::span<const std::byte> out = chunk(send_, -1);
    for (int step = 2; step <= group_.size(); ++step) {
      const std::span<const std::byte> own = chunk(send_, -step);
      const std::span<std::byte> in = room.subspan(step % 2 * largest, own.size());
      for (std::size_t offset = 0; offset < largest; offset += ring_piece_bytes) {
        group_.shift(1, ring_piece(out, offset), ring_piece(in, offset));
        add(ring_piece(in, offset), ring_piece(own, offset));
      }
      out = in;
    }
    std::ranges::copy(out, result.begin());
  }

  void pass_chunks_round() {
    for (int step = 1; step < group_.size(); ++step)
      group_.shift(1, chunk(receive_, 1 - step), chunk(receive_, -step));
  }

  void all_to_all() {
    copy_unless_in_place(chunk(send_, 0), chunk(receive_, 0));
    for (int distance = 1; distance < group_.size(); ++distance) {
      group_.link(group_.at(distance), group_.at(-distance));
      group_.shift(distance, chunk(send_, distance), chunk(receive_, -distance));
    }
  }

  // Down a chain that starts at the root.
  void broadcast() {
    const bool first = group_.rank() == operation_.root;
    const bool last = group_.at(1) == operation_.root;
    if (first) copy_unless_in_place(send_, receive_);
    for (std::size_t offset = 0; offset < receive_.size(); offset += ring_piece_bytes) {
      if (!first) group_.shift(1, {}, ring_piece(receive_, offset));
      if (!last) group_.shift(1, ring_piece(receive_, offset), {});
    }
  }

  // Down a chain that ends at the root.
  void reduce() {
    if (group_.at(-1) == operation_.root) return group_.shift(1, send_, {});
    for (std::size_t offset = 0; offset < send_.size(); offset += ring_piece_bytes) {
      const std::span<const std::byte> own = ring_piece(send_, offset);
      const std::span<std::byte> total = scratch(own.size());
      group_.shift(1, {}, total);
      add(total, own);
      if (group_.rank() == operation_.root) {
        std::ranges::copy(total, ring_piece(receive_, offset).begin());
      } else {
        group_.shift(1, total, {});
      }
    }
  }

  TcpGroup& group_;
  const Operation& operation_;
  std::size_t element_;
  std::span<const std::byte> send_;
  std::span<std::byte> receive_;
  std::vector<std::byte>& scratch_;
};

class TcpTransport final : public HostTransport {
 public:
  std::map<std::string, std::string> versions() const override { return {}; }

  std::string unique_id(bool /*leader*/) override {
    listener_ = runtime::listen_on(0);
    runtime::Endpoint endpoint =
        runtime::local_endpoint(runtime::detect_launch().host, runtime::local_port(listener_));
    endpoint.token = runtime::random_secret();
    return json_text(Json(endpoint));
  }

  void connect(const Membership& membership) override {
    std::vector<runtime::Endpoint> endpoints =
        mapped(membership.unique_ids,
               [](const std::string& unique_id) { return Json::parse(unique_id).get<runtime::Endpoint>(); });
    TcpGroup group(std::move(listener_), std::move(endpoints), membership.rank);
    if (group.size() > 1) group.link(group.at(1), group.at(-1));
    groups_.emplace(membership.communicator, std::move(group));
  }

  void disconnect(CommunicatorId communicator) override { groups_.erase(communicator); }

  void move(const HostTransfer& transfer) override {
    RingOperation(groups_.at(transfer.communicator), transfer, scratch_).run();
  }

  void exchange(CommunicatorId communicator, const PeerExchange& step, const std::byte* send,
                std::byte* receive) override {
    TcpGroup& group = groups_.at(communicator);
    group.link(step.send.peer, step.receive.peer);
    group.exchange(step.send.peer, {send + step.send.offset, step.send.bytes}, step.receive.peer,
                   {receive + step.receive.offset, step.receive.bytes});
  }

 private:
  Descriptor listener_;  // from unique_id() until connect()
  std::map<CommunicatorId, TcpGroup> groups_;
  std::vector<std::byte> scratch_;
};

}  // namespace

std::unique_ptr<HostTransport> make_tcp_transport() { return std::make_unique<TcpTransport>(); }

}  // namespace busgauge::measure
