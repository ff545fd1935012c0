#pragma once

#include "cluster/status.h"
#include "tests/support/memory_disk.h"
#include "tests/world/etcd.h"

namespace millrace::test::sim {

/// A disk, and a process that runs a whole broker on it as the real loop would.
class Machine : private Dialer {
 public:
  /// What an end of the process leaves of the writes that were not synced.
  enum class Ending : uint8_t { kill, power_loss, torn_writes };

  Machine(Timeline& timeline, Network& network, Etcd& etcd, View address);
  ~Machine() override;

  const Bytes& address() const { return host_.address; }
  const Host& host() const { return host_; }
  bool is_up() const { return process_ != nullptr; }
  /// As while it waits for its disk.
  bool is_in_turn() const { return is_in_turn_; }
  /// A machine that is down is loading, and knows nothing.
  cluster::Status status() const;
  /// For what no command does. The process must be up, and not in the middle of a turn.
  void with_broker(const std::function<void(server::Broker&)>& work);

  /// With the present `settings`.
  void start();
  /// As SIGTERM does, so it takes a while.
  void stop();
  void crash(Ending ending = Ending::kill);
  /// Crashes in place of a change to the disk, after so many more.
  void crash_after(size_t changes, Ending ending);
  void call_off_crash() { changes_to_crash_.reset(); }
  void pause();
  void resume();
  /// The next sync takes this long, and the world goes on meanwhile.
  void delay_next_sync(Duration time) { sync_delay_ = time; }
  /// The next of the log, that is.
  void fail_next_sync() { fails_sync_ = true; }
  /// These are for a machine that is down. The second flips a bit, if the log has a batch since its snapshot.
  void wipe();
  void damage_last_batch();

  server::Settings settings{.maxmemory = 0, .history_seconds = 0};
  MemoryDisk disk;
  /// The error with which the process last ended by itself.
  Bytes last_words;
  uint64_t turns = 0;

 private:
  class Accepted;
  struct Process;

  std::unique_ptr<Link> dial(View address) override { return network_.dial(host_, address); }
  void wake_at(Instant time);
  void take_turn();
  void read_clients();
  void run(const std::function<void()>& work);
  void open_broker();
  void end_process();
  void before_change(View operation, const Bytes& name);
  void doom(Ending ending);

  Timeline& timeline_;
  Network& network_;
  Etcd& etcd_;
  Host& host_;
  std::unique_ptr<Process> process_;
  std::optional<Instant> turn_at_;
  bool is_in_turn_ = false;
  std::optional<size_t> changes_to_crash_;
  Ending ending_ = Ending::kill;
  Duration sync_delay_{};
  bool fails_sync_ = false;
};

}  // namespace millrace::test::sim
