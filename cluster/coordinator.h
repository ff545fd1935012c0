#pragma once

#include <map>
#include <optional>

#include "broker/base/bytes.h"

namespace millrace::cluster {

struct Entry {
  Bytes value;
  int64_t revision = 0;  // Of its last change. Never zero.

  bool operator==(const Entry&) const = default;
};

/// By their keys, less the prefix that all of a group's keys have.
using Entries = std::map<Bytes, Entry, std::less<>>;

/// One transaction: if each key is at its expected revision, or is missing where that is zero, all the writes are made.
struct Change {
  std::map<Bytes, int64_t> expected;
  std::map<Bytes, std::optional<Bytes>> writes;  // Nothing deletes the key.
};

/// The seam for etcd, as the engine's thread sees it. Nothing here waits, and what it tells changes only in `poll`.
/// Whenever `poll` would return true, the engine finishes a batch soon after.
class Coordinator {
 public:
  virtual ~Coordinator() = default;

  /// Takes in what has happened, and returns whether anything has. It is cheap, since it is called for each batch.
  virtual bool poll() = 0;
  /// The lease is renewed only while this or `poll` has been called in the last few seconds, so that a node whose
  /// engine hangs is seen to be gone.
  virtual void keep_alive() = 0;

  /// All keys as they were at one revision, which never goes back unless etcd's data is replaced. Null until the first
  /// read. It stays as it was while etcd cannot be reached.
  virtual const Entries* entries() const = 0;
  /// Whether etcd has answered, with a quorum, in the last two seconds or so.
  virtual bool is_reachable() const = 0;

  /// Keeps this one key under the node's lease, in place of the last one, and puts it back whenever it has lapsed.
  virtual void announce(Bytes key, Bytes value) = 0;

  /// Tries a change once. No outcome is given, since after a timeout there is none: the change may still be made at any
  /// later time. What has happened shows in `entries`.
  virtual void propose(Change change) = 0;
  /// No other may be proposed meanwhile. It ends when `entries` is as new as etcd's answer, or a moment after a
  /// failure.
  virtual bool is_proposing() const = 0;
};

}  // namespace millrace::cluster
