#pragma once

#include "tests/simulation/simulator.h"
#include "tests/support/dump.h"
#include "tests/support/resp_text.h"

namespace millrace::test {

/// What clients were told about their messages, to be held against the data in the end. A message is a number and some
/// padding, and no two have the same number. It goes to the list `log`, or to `todo` and from there to `done`, or is
/// scheduled in `later` for `due`.
class Ledger {
 public:
  /// The names of its keys start with `tag`.
  explicit Ledger(Bytes tag) : tag_{std::move(tag)} {}

  Bytes key(View name) const { return tag_ + Bytes{name}; }
  /// Whether a client has been told of anything in `log`.
  bool has_log() const { return has_log_; }

  /// A new message, which may or may not arrive until more is known.
  Bytes issue(size_t padding);
  /// A client was told that it is there: by the reply to its write, a read, or a published message.
  void confirm(View message, View how);
  /// It was also told its place in `log`, counted from 1.
  void confirm_place(View message, size_t place, View how);
  /// Its write got an error.
  void refuse(View message);
  /// A worker has moved it from `todo` to `done`.
  void take(View message);

  /// `later` must be empty. Throws SimulationFailure.
  void check(const Ask& ask) const;

 private:
  struct Record {
    Bytes confirmed_by;
    std::optional<size_t> place;
    bool is_refused = false;
    bool is_taken = false;
  };

  Bytes tag_;
  std::vector<Record> records_;  // By number.
  bool has_log_ = false;
};

}  // namespace millrace::test
