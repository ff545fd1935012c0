#pragma once

#include <atomic>

#include "server/web/bridge.h"
#include "server/web/queue_board.h"

namespace millrace::web {

Viewer viewer_of(const Visit& visit);

/// Keeps a board up to date with the index, when somebody looks and as often as is cheap.
class QueueWatch {
 public:
  QueueWatch(Bridge& bridge, const Clock& clock) : bridge_{bridge}, clock_{clock} {}

  /// Call it before the broker has any data.
  void follow(Engine& engine) { index_.emplace(engine.keyspace(), engine.registry()); }
  /// Call it once the broker has recovered its data.
  void start_counting() { index_->reset_counts(); }
  /// For the engine's thread.
  const QueueIndex& index() const { return *index_; }

  /// Sweeps if that is due, and gives `use` the board. Throws HttpError.
  void read(absl::FunctionRef<void(const QueueBoard&)> use);
  /// The same, but it returns false instead of refusing while only a part of the data is there.
  bool read_if_loaded(absl::FunctionRef<void(const QueueBoard&)> use);
  /// Has the next look sweep, so that it shows what an action has done.
  void hurry() { is_hurried_ = true; }

 private:
  bool sweep();

  Bridge& bridge_;
  const Clock& clock_;
  std::optional<QueueIndex> index_;
  std::atomic<bool> is_hurried_ = false;
  std::mutex mutex_;
  QueueBoard board_;
  std::optional<QueueIndex::Sweep> sweep_;
  Instant next_sweep_;
};

}  // namespace millrace::web
