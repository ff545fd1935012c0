#pragma once

#include <list>
#include <set>

#include "broker/engine/link.h"
#include "tests/world/timeline.h"

namespace millrace::test::sim {

/// A machine as the network sees it.
struct Host {
  enum class State : uint8_t {
    running,
    busy,    // Its engine waits for the disk, while its other threads go on.
    paused,  // As by SIGSTOP.
    dead,    // The kernel refuses connections.
    off,
  };

  Bytes address;
  State state = State::dead;
  std::function<void(std::unique_ptr<Link>)> accept;
  std::function<void()> wake = [] {};
  /// For all of its links together, and the most that one of them has had waiting.
  size_t bytes_received = 0;
  size_t largest_backlog = 0;
};

/// Connections as TCP makes them: bytes arrive late or never, but in order.
class Network {
 public:
  explicit Network(Timeline& timeline) : timeline_{timeline} {}

  Host& host(View address);
  std::unique_ptr<Link> dial(Host& from, View address);
  void set_state(Host& host, Host::State state);

  /// What is sent meanwhile arrives after `heal`, unless the link has been given up.
  void block(View from, View to) { blocked_.emplace(from, to); }
  void partition(View one, View other);
  void heal();
  bool connects(View one, View other) const { return carries(one, other) && carries(other, one); }
  /// Breaks the connections between the two, and loses what is on its way.
  void reset(View one, View other);

  Duration least_delay = 100us;
  Duration most_delay = 300us;
  /// What may be on its way in one direction. With the delay, it sets the bandwidth.
  size_t socket_buffer = 256 * kib;

 private:
  struct End;
  struct Connection;
  class Socket;

  bool carries(View from, View to) const { return !blocked_.contains({Bytes{from}, Bytes{to}}); }
  void look_at(const std::shared_ptr<Connection>& connection, Instant time);
  void look_at_all();
  void connect(const std::shared_ptr<Connection>& connection);
  void launch(const std::shared_ptr<Connection>& connection, End& from, Bytes bytes);
  void flush(const std::shared_ptr<Connection>& connection, End& from);
  void deliver(const std::shared_ptr<Connection>& connection, End& from, End& to);

  Timeline& timeline_;
  std::map<Bytes, Host, std::less<>> hosts_;
  std::set<std::pair<Bytes, Bytes>> blocked_;
  std::list<std::weak_ptr<Connection>> connections_;
};

}  // namespace millrace::test::sim
