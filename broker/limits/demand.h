#pragma once

#include <set>

#include "broker/keyspace/queueing.h"

namespace millrace {

/// What a request, or all those of a transaction, would add to one queue.
///
/// A command that a limit applies to is declared with a second function beside its handler. That takes a `Demand&` and
/// the handler's arguments, and states what the request would add to its first key. It runs only if the key has a
/// limit, before the handler, and must change nothing. It may refuse a request as the handler would.
class Demand {
 public:
  /// One message, of a size that is counted as in the type's `Backlog`.
  void add(size_t bytes) {
    ++total_.depth;
    total_.bytes += bytes;
  }
  /// The same, unless a message of this name has been added already. `name` is a word of the request.
  void add_once(View name, size_t bytes) {
    if (names_.insert(name).second) add(bytes);
  }
  /// The same for a message that is named within its producer.
  void add_once(View producer, View name, size_t bytes) {
    if (tokens_.emplace(producer, name).second) add(bytes);
  }
  /// One message in the place of another.
  void replace(size_t old_bytes, size_t bytes) { total_.bytes += bytes - std::min(bytes, old_bytes); }
  /// The request is refused at once, whatever the limit's WAIT.
  void forbid_waiting() { may_wait_ = false; }

  Backlog total() const { return total_; }
  bool empty() const { return total_.depth == 0 && total_.bytes == 0; }
  bool may_wait() const { return may_wait_; }

 private:
  Backlog total_;
  std::set<View> names_;
  std::set<std::pair<Bytes, Bytes>> tokens_;
  bool may_wait_ = true;
};

}  // namespace millrace
