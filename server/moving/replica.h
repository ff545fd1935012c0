#pragma once

#include "server/moving/link.h"
#include "server/moving/replayer.h"
#include "server/moving/spool.h"

namespace millrace::moving {

/// Keeps a destination equal to a running Redis, by the protocol of its replicas.
class Replica {
 public:
  /// Returns once it has Redis's snapshot. Throws LinkError.
  Replica(const Address& address, Destination& destination);

  /// Runs what has come, or waits a little for more. If the link breaks, it tries again each second. Redis then goes on
  /// from where it was, or if it cannot, sends a new snapshot, which replaces all that the destination has.
  void step();
  /// Runs all that has come, and takes no more.
  void finish();

  bool is_connected() const { return link_.has_value(); }
  /// Redis's name for the history of its data, and how many bytes of that have been run here.
  const Bytes& history() const { return history_; }
  uint64_t offset() const { return offset_; }
  /// It grows with each write of Redis's clients, and with each snapshot.
  uint64_t changes() const { return earlier_changes_ + replayer_->writes(); }
  Bytes last_write() const { return replayer_->writes() > 0 ? replayer_->last_write() : "a new snapshot"; }
  /// Whether Redis has come back with another history. The destination may then be the only copy, and is kept as it is.
  bool is_orphan() const { return is_orphan_; }
  Bytes explain_orphan() const;

 private:
  void connect();
  void receive_snapshot(persistence::File& file);
  void load_snapshot();
  void exchange(Duration wait);
  void acknowledge();
  void disconnect(const LinkError& error);
  void run_commands();
  Instant now() const { return destination_.real_clock().monotonic(); }

  const Address& address_;
  Destination& destination_;
  std::optional<Link> link_;
  Spool spool_;
  RequestParser parser_;
  std::optional<Replayer> replayer_;

  Bytes history_;
  uint64_t offset_ = 0;
  uint64_t received_offset_ = 0;
  uint64_t earlier_changes_ = 0;
  Instant acknowledge_at_;
  Instant connect_at_;
  Bytes last_error_;
  bool is_orphan_ = false;
};

}  // namespace millrace::moving
