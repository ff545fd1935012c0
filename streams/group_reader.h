#pragma once

#include "streams/custody.h"

namespace millrace::streams {

/// What XREADGROUP asks of each of its streams.
struct ReadTerms {
  View consumer;
  size_t count = SIZE_MAX;
  bool await_ack = true;
  std::optional<Millis> claim_after;  // The idle time of CLAIM.
};

/// One stream of an XREADGROUP. As a reply, it is the entries that it took.
class GroupReader {
 public:
  /// Refuses terms that the group's policy rules out.
  GroupReader(const OpenGroup& group, const ReadTerms& terms);

  const OpenGroup& group() const { return custody_.group(); }
  bool empty() const { return size() == 0; }

  /// Takes the consumer's own pending entries again.
  void read_history(Id after);
  /// Takes what CLAIM can get, then retries, then parked entries whose turn has come, then new ones.
  void read_new();
  void send(Reply& reply) const;

  /// Does what could not be done while the reply still pointed at entries.
  void finish();
  /// Sees to it that a read that blocks is run again when time alone would let it take something.
  void arrange_wakeup() const;

 private:
  /// An entry that is looked up when it is sent, with its idle time and count from before it was taken.
  struct Taken {
    Id id;
    Millis idle = 0;
    uint64_t deliveries = 0;
  };

  size_t size() const { return taken_.size() + (fresh_ ? fresh_->size() : 0); }
  bool wants_more() const { return size() < terms_.count; }
  bool may_take_more() { return wants_more() && custody_.allowance(terms_.await_ack) > 0; }
  void take(const Pending& row);
  void take_unseen(Pending row);
  void write_off(Id id);
  void take_retries();
  void take_idle(Millis min_idle);
  void take_unparked();
  void take_in_turns();
  void take_fresh();
  void settle_unacknowledged();

  Custody custody_;
  const ReadTerms& terms_;
  ConsumerNumber consumer_ = nobody;  // Until it has taken an entry by name.
  bool is_history_ = false;
  bool has_more_to_try_ = false;
  size_t write_offs_ = 0;
  std::vector<Taken> taken_;
  std::optional<Slice> fresh_;  // They follow the others.
  std::vector<Id> unawaited_;   // The ids of the same, if DELACKED may delete them now.
};

}  // namespace millrace::streams
