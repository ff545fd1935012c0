#pragma once

#include <array>
#include <deque>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace::access {

/// Why a request was refused: for its command, for a key or channel that it names, or for a wrong password.
struct Denial {
  enum class Reason : uint8_t { command, key, channel, auth };
  static constexpr std::array<View, 4> reason_names{"command", "key", "channel", "auth"};

  Reason reason;
  View object;
  /// The object is an option of SORT, which can read any key.
  bool is_option = false;
};

/// The latest refusals, for ACL LOG.
class DenialLog {
 public:
  struct Entry {
    Denial::Reason reason;
    View context;  // A literal.
    Bytes object;
    Bytes user;
    Bytes client;
    Millis created_at = 0;
    Millis updated_at = 0;
    uint64_t count = 1;
    uint64_t id = 0;
  };

  /// One that repeats a recent entry is counted there.
  void add(Entry entry);
  void set_max_size(size_t size);
  void clear() { entries_.clear(); }
  /// Newest first.
  const std::deque<Entry>& entries() const { return entries_; }

  /// All refusals, by reason.
  std::array<uint64_t, Denial::reason_names.size()> totals{};

 private:
  std::deque<Entry> entries_;
  size_t max_size_ = 128;
  uint64_t next_id_ = 0;
};

}  // namespace millrace::access
