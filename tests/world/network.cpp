#include "tests/world/network.h"

#include <deque>

namespace millrace::test::sim {

struct Network::End {
  struct Packet {
    Instant due;
    Bytes bytes;  // None for the end of the stream.
  };

  View unread() const { return View{received}.substr(consumed); }
  void close(Link::State how) {
    if (state != Link::State::open || is_given_up) return;
    state = how;
    backlog.clear();
    host->wake();
  }
  void lose_packets() {
    packets.clear();
    bytes_under_way = 0;
  }

  Host* host;
  Link::State state = Link::State::open;
  bool is_given_up = false;
  Bytes backlog;
  std::deque<Packet> packets;
  size_t bytes_under_way = 0;
  Bytes received;
  size_t consumed = 0;
  size_t window = Link::usual_window;
};

struct Network::Connection {
  End caller;
  End callee;
  bool is_made = false;
};

class Network::Socket final : public Link {
 public:
  Socket(Network& network, std::shared_ptr<Connection> connection, End& end)
      : network_{network}, connection_{std::move(connection)}, end_{end} {}
  Socket(const Socket&) = delete;
  ~Socket() override {
    end_.is_given_up = true;
    end_.backlog.clear();
    if (end_.host->state == Host::State::off) end_.lose_packets();
    network_.launch(connection_, end_, {});
  }

  void send(View first, View second) override {
    if (end_.state != State::open || end_.host->state != Host::State::running) return;
    end_.backlog.append(first).append(second);
    network_.flush(connection_, end_);
    end_.host->largest_backlog = std::max(end_.host->largest_backlog, backlog());
  }
  size_t backlog() const override { return end_.backlog.size(); }

  View received() const override { return end_.unread(); }
  void consume(size_t size) override {
    read_on_if_full();
    end_.consumed += size;
  }
  void set_window(size_t size) override {
    if (size > end_.window) read_on_if_full();
    end_.window = size;
  }

  State state() const override { return end_.state; }
  Bytes fault() const override { return end_.state == State::refused ? "Connection refused" : "End of file"; }

 private:
  void read_on_if_full() {
    if (received().size() >= end_.window) network_.look_at(connection_, network_.timeline_.now());
  }

  Network& network_;
  std::shared_ptr<Connection> connection_;
  End& end_;
};

Host& Network::host(View address) { return hosts_.emplace(address, Host{Bytes{address}}).first->second; }

std::unique_ptr<Link> Network::dial(Host& from, View address) {
  const auto connection = std::make_shared<Connection>(Connection{{&from}, {&host(address)}});
  connections_.remove_if(std::mem_fn(&std::weak_ptr<Connection>::expired));
  connections_.push_back(connection);
  look_at(connection, timeline_.now() + 2 * timeline_.between(least_delay, most_delay));
  return std::make_unique<Socket>(*this, connection, connection->caller);
}

void Network::set_state(Host& host, Host::State state) {
  host.state = state;
  look_at_all();
}

void Network::partition(View one, View other) {
  block(one, other);
  block(other, one);
}

void Network::heal() {
  blocked_.clear();
  look_at_all();
}

void Network::reset(View one, View other) {
  for (const auto& each : connections_) {
    const auto connection = each.lock();
    if (!connection) continue;
    const std::set<View> hosts{connection->caller.host->address, connection->callee.host->address};
    if (hosts != std::set{one, other}) continue;
    for (End* end : {&connection->caller, &connection->callee}) {
      end->lose_packets();
      end->close(Link::State::closed);
    }
  }
}

void Network::look_at_all() {
  for (const auto& each : connections_) {
    if (const auto connection = each.lock()) look_at(connection, timeline_.now());
  }
}

void Network::look_at(const std::shared_ptr<Connection>& connection, Instant time) {
  timeline_.at(time, [this, connection] {
    if (!connection->is_made) return connect(connection);
    deliver(connection, connection->caller, connection->callee);
    deliver(connection, connection->callee, connection->caller);
  });
}

void Network::connect(const std::shared_ptr<Connection>& connection) {
  End& caller = connection->caller;
  Host& callee = *connection->callee.host;
  if (caller.is_given_up || caller.state != Link::State::open || caller.host->state != Host::State::running) return;
  if (!connects(caller.host->address, callee.address)) return;
  if (callee.state == Host::State::dead) return caller.close(Link::State::refused);
  if (callee.state != Host::State::running) return;
  connection->is_made = true;
  callee.accept(std::make_unique<Socket>(*this, connection, connection->callee));
  flush(connection, caller);
}

void Network::launch(const std::shared_ptr<Connection>& connection, End& from, Bytes bytes) {
  const Instant due = timeline_.now() + timeline_.between(least_delay, most_delay);
  from.bytes_under_way += bytes.size();
  from.packets.push_back({due, std::move(bytes)});
  look_at(connection, due);
}

void Network::flush(const std::shared_ptr<Connection>& connection, End& from) {
  if (!connection->is_made || from.backlog.empty() || from.bytes_under_way >= socket_buffer) return;
  const size_t size = socket_buffer - from.bytes_under_way;
  launch(connection, from, from.backlog.substr(0, size));
  from.backlog.erase(0, size);
}

// Only a host that is between two turns is given anything, since that moves what it has received.
void Network::deliver(const std::shared_ptr<Connection>& connection, End& from, End& to) {
  if (from.host->state == Host::State::off || !carries(from.host->address, to.host->address)) return;
  while (!from.packets.empty() && from.packets.front().due <= timeline_.now() && !to.is_given_up &&
         to.host->state == Host::State::running && to.unread().size() < to.window) {
    const Bytes bytes = std::move(from.packets.front().bytes);
    from.packets.pop_front();
    from.bytes_under_way -= bytes.size();
    if (bytes.empty()) return to.close(Link::State::closed);
    to.received.erase(0, std::exchange(to.consumed, 0)).append(bytes);
    to.host->bytes_received += bytes.size();
    to.host->wake();
  }
  if (from.backlog.empty() || from.bytes_under_way >= socket_buffer || from.host->state != Host::State::running) return;
  flush(connection, from);
  from.host->wake();
}

}  // namespace millrace::test::sim
