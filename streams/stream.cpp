#include "streams/stream.h"

namespace millrace::streams {
namespace {

// The default size of a node in Redis, which is the slack that its users allow for.
constexpr size_t max_chunk_bytes = 4 * kib;

}  // namespace

std::optional<Entry> Stream::find(Id id) const {
  const auto at = seek(entries_, id);
  return is_at(at, id) ? std::optional{Entry{*at}} : std::nullopt;
}

size_t Stream::chunk_size() const {
  if (empty()) return max_chunk_entries;
  const size_t content = entries_.bytes() - size() * Id::packed_size;
  return std::clamp<size_t>(max_chunk_bytes * size() / content, 1, max_chunk_entries);
}

// Whether an entry at or after `id` may have been deleted.
bool Stream::has_gap_from(Id id) const { return history.max_deleted != Id{} && id <= history.max_deleted; }

// How many of the entries ever added lie at or before `id`, where the counters tell: at the two ends of the stream.
int64_t Stream::count_added_through(Id id) const {
  if (id != Id{} && id < history.max_deleted) return Progress::unknown;
  if (id == history.last_id) return history.entries_added;
  if (id > first_id_ || has_gap_from(first_id_)) return Progress::unknown;
  return history.entries_added - std::ssize(entries_) + (id == first_id_ ? 1 : 0);
}

Progress Stream::advance(Progress progress, Id next) const {
  const auto [last, read] = progress;
  const bool skips_none = last >= first_id_ && !has_gap_from(last);
  // XSETID can put the counters anywhere.
  const bool is_countable = read != Progress::unknown && read < INT64_MAX;
  return {next, skips_none && is_countable ? read + 1 : count_added_through(next)};
}

std::optional<int64_t> Stream::lag(Progress progress) const {
  auto [last, read] = progress;
  if (empty() || (last < first_id_ && !has_gap_from(first_id_))) return std::ssize(entries_);
  if (read == Progress::unknown || has_gap_from(last)) read = count_added_through(last);
  if (read == Progress::unknown) return std::nullopt;
  return history.entries_added - read;
}

void Stream::append(Entry entry) {
  history.last_id = entry.id();
  if (history.entries_added < INT64_MAX) ++history.entries_added;
  if (empty()) first_id_ = entry.id();
  entries_.insert_sorted(entry.record);
}

void Stream::erase_oldest(size_t count) {
  entries_.erase(0, count);
  refresh_first_id();
}

void Stream::erase(Id id) {
  erase_consumed(id);
  history.max_deleted = std::max(history.max_deleted, id);
}

void Stream::erase_consumed(Id id) {
  entries_.erase(seek(entries_, id));
  if (id == first_id_) refresh_first_id();
}

}  // namespace millrace::streams
