#pragma once

#include <absl/functional/function_ref.h>

#include <set>

#include "broker/keyspace/keyspace.h"

namespace millrace::moving {

/// As in `db0 "jobs"`, whole and printable.
Bytes name_key(uint64_t db, View key);

/// Visits those that have not expired.
void for_each_value(const Keyspace& keyspace, int db, absl::FunctionRef<void(const Value&)> visit);

/// What an import cannot take over.
///
/// A key that cannot be held gets a stand-in of a type of its own. So Redis's later commands delete, rename and
/// overwrite it like any key, and those that are left at the end are just the ones that would be missed.
class Omissions {
 public:
  explicit Omissions(Keyspace& keyspace) : keyspace_{keyspace} {}

  /// Replaces what the key holds, unless that is a stand-in. `what` ends a sentence, as "is an array" does.
  void stand_in(int db, View key, View what);
  bool has_stand_in(int db, View key) const;
  /// For what no later command can make good.
  void add(Bytes line) { lasting_.insert(std::move(line)); }
  void add_beyond_databases(uint64_t db, View key) { add(name_key(db, key) + " is in a database past the last, db15"); }
  bool has_lasting() const { return !lasting_.empty(); }
  /// Has each new stand-in logged.
  void announce(bool announces) { announces_ = announces; }

  /// A line for each.
  std::vector<Bytes> list() const;
  /// Logs each, and returns a sentence on them. It is empty if there are none.
  Bytes complain() const;
  /// Stand-ins cannot be saved.
  void without_stand_ins(absl::FunctionRef<void()> work);

 private:
  void for_each_stand_in(absl::FunctionRef<void(int db, const Value&)> visit) const;

  Keyspace& keyspace_;
  std::set<Bytes> lasting_;
  bool has_had_stand_in_ = false;
  bool announces_ = false;
};

}  // namespace millrace::moving
