#pragma once

#include <functional>

#include "broker/base/clock.h"

namespace millrace {

enum class Resource : uint8_t { none, memory, disk };
/// How much the data has grown since a shortage began: little, half of what it may, or all of it.
enum class Depth : uint8_t { first, second, last };

constexpr Depth depth_of(size_t growth, size_t allowed) {
  if (growth < allowed / 2) return Depth::first;
  return growth < allowed ? Depth::second : Depth::last;
}

struct Shortage {
  Resource of = Resource::none;
  Depth depth = Depth::first;

  explicit operator bool() const { return of != Resource::none; }
};

/// Makes effects last. It takes them through the Writer that it gives to `Keyspace::log_to`, and commits them in
/// atomic batches. If any call throws, memory is ahead of the disk and cannot roll back: the process must end without
/// sending another reply.
class Journal {
 public:
  virtual ~Journal() = default;

  /// Returns once all effects so far are committed, or else false: the disk is full, and the commit goes on waiting
  /// for space as if `start_commit` had begun it.
  virtual bool commit() = 0;

  /// How much of the open batch a commit would have to sync.
  virtual size_t bytes_to_sync() const = 0;
  /// Starts to commit the open batch. `wake` is called on another thread when that has ended.
  virtual void start_commit(const std::function<void()>& wake) = 0;
  /// Whether that is still under way. It waits for the end instead, if the open batch has grown too large.
  virtual bool is_committing() = 0;

  virtual bool is_waiting_for_space() const = 0;

  /// What there is too little of to take this many more bytes from a producer. It is cheap while that is nothing.
  virtual Shortage shortage_for(size_t bytes) = 0;
  /// Whether a snapshot is being written, and so keeps the memory of what is deleted.
  virtual bool holds_snapshot() const = 0;

  /// Does the work that no reply waits for. It is called between batches.
  virtual void maintain() = 0;
  /// When `maintain` next has work even if no batch comes.
  virtual std::optional<Instant> next_maintenance() const = 0;
};

}  // namespace millrace
