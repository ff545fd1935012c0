#include "server/web/queue_watch.h"

#include "cluster/shards/slot_map.h"
#include "server/admin/standing.h"
#include "server/web/health.h"

namespace millrace::web {
namespace {

using namespace std::chrono_literals;

constexpr Duration sweep_slice = 500us;
constexpr size_t readings_per_slice = 2048;
// Sweeps are spaced to take this share of the engine's time, within bounds.
constexpr int rest_per_work = 200;
constexpr Duration shortest_rest = 800ms;
constexpr Duration longest_rest = 15s;

}  // namespace

Viewer viewer_of(const Visit& visit) {
  Viewer viewer{visit.engine().registry(), visit.user()};
  if (const cluster::ClusterRecords* records = visit.broker().node().cluster()) {
    viewer.keep_to(records->map ? records->map->slots_of(visit.broker().settings().group) : SlotSet{});
  }
  return viewer;
}

void QueueWatch::read(absl::FunctionRef<void(const QueueBoard&)> use) {
  if (!read_if_loaded(use)) throw HttpError{status::unavailable, Bytes{recovering}};
}

bool QueueWatch::read_if_loaded(absl::FunctionRef<void(const QueueBoard&)> use) {
  const std::lock_guard lock{mutex_};
  const bool is_due = is_hurried_.exchange(false) || sweep_ || clock_.monotonic() >= next_sweep_;
  if (is_due && !sweep()) return false;
  use(board_);
  return true;
}

bool QueueWatch::sweep() {
  const Instant start = clock_.monotonic();
  if (!sweep_) {
    sweep_.emplace();
    board_.begin(start);
  }
  std::vector<Reading>& readings = sweep_->readings;
  readings.reserve(readings_per_slice);
  Duration work{};
  while (!sweep_->is_done()) {
    bool is_loading = false;
    bridge_.look([&](server::Broker& broker) {
      is_loading = server::is_loading(broker);
      if (is_loading) return;
      const Instant slice_start = clock_.monotonic();
      Duration spent{};
      while (!sweep_->is_done() && spent < sweep_slice && readings.size() < readings_per_slice) {
        index_->advance(*sweep_);
        spent = clock_.monotonic() - slice_start;
      }
      work += spent;
    });
    if (is_loading) return false;
    board_.take(readings, clock_.unix_millis());
  }
  board_.take(readings, clock_.unix_millis());  // Those of a last slice whose commit was not waited for.
  board_.end(*sweep_, clock_.unix_millis());
  sweep_.reset();
  // The first sweep reads every queue, and says nothing about how many change.
  next_sweep_ = start + std::clamp(board_.has_rates() ? work * rest_per_work : 0s, shortest_rest, longest_rest);
  return true;
}

}  // namespace millrace::web
