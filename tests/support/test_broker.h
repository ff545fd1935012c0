#pragma once

#include <chrono>
#include <list>
#include <memory>

#include "broker/base/clock.h"
#include "broker/base/random.h"
#include "server/config/settings.h"
#include "tests/support/resp_text.h"

namespace millrace {
class Engine;
}
namespace millrace::server {
class Broker;
}

namespace millrace::test {

class MemoryDisk;
class TestBroker;

class FakeClock final : public Clock {
 public:
  static constexpr Millis start = 1'800'000'000'000;

  Duration wall() const override { return std::chrono::milliseconds{start} + elapsed + wall_step; }
  Instant monotonic() const override { return Instant{elapsed}; }

  Duration elapsed{};
  Duration wall_step{};
};

/// A connection to a TestBroker. Several replies are rendered with " | " between them, and none as "".
class TestClient {
 public:
  explicit TestClient(TestBroker& broker);
  ~TestClient();

  /// Sends a request, lets the broker work until it is idle, and returns what `receive` does.
  Bytes run(View inline_request);
  Bytes run(std::initializer_list<View> words);
  /// The same for a request with one reply, which is returned parsed.
  Resp ask(std::initializer_list<View> words);
  /// The broker runs these bytes, but does not finish its batch.
  void write(View bytes);
  /// Takes all that has arrived.
  Bytes receive();

  /// Closes the client's end. With `noticed` false, the broker has yet to read that.
  void hang_up(bool noticed = true);
  /// While false, the client takes no output, as if its socket were full.
  void set_reading(bool reading);
  /// Whether the broker has ended the connection.
  bool closed() const;

 private:
  struct Link;
  TestBroker& broker_;
  std::unique_ptr<Link> link_;
};

/// The whole broker but for its sockets, with every seam in the test's hands.
class TestBroker {
 public:
  static constexpr size_t segment_size = 64 * kib;

  TestBroker();
  ~TestBroker();

  /// The main connection. It is opened again after a restart; all others end there and must not be used after it.
  TestClient& client() { return clients_.front(); }
  TestClient& connect() { return clients_.emplace_back(*this); }

  /// Finishes batches until the broker has nothing left to do at this instant.
  void settle();
  /// Moves the clock, and settles.
  void advance(Duration duration);
  /// Loses power, stays down for `downtime`, and starts again with the present `settings`.
  void restart(Duration downtime = {});
  /// The halves of a restart, for tests that tamper with the disk in between. Stopping is like kill -9.
  void stop();
  void start();
  /// Shuts down cleanly and starts again.
  void restart_cleanly();
  /// Runs a compaction to its end.
  void compact();
  /// All that clients can see of the data, but for idle times.
  Bytes dump();

  server::Broker& broker() { return *broker_; }
  Engine& engine();
  MemoryDisk& disk() { return *disk_; }

  FakeClock clock;
  server::Settings settings{.maxmemory = 0};
  /// What the broker takes to be in use besides its pages.
  size_t other_memory = 0;

 private:
  Random entropy_{1};
  std::unique_ptr<MemoryDisk> disk_;
  std::unique_ptr<server::Broker> broker_;
  std::list<TestClient> clients_;
};

}  // namespace millrace::test
