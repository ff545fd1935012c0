#include "delay/sorted_set.h"

#include <absl/container/inlined_vector.h>

#include "broker/store/archive.h"
#include "broker/store/page_pool.h"
#include "delay/rule.h"

namespace millrace::delay {
namespace {

// A score followed by some bytes. It takes no allocation unless it is too long for a page.
class Scored {
 public:
  Scored(double score, View rest) {
    const size_t size = ScoreKey::size + rest.size();
    if (size > local_.size()) allocated_.resize(size);
    char* const start = size > local_.size() ? allocated_.data() : local_.data();
    put(put(start, ScoreKey{score}.view()), rest);
    bytes_ = {start, size};
  }
  Scored(const Scored&) = delete;

  View view() const { return bytes_; }

 private:
  std::array<char, Page::max_packed_record> local_;
  Bytes allocated_;
  View bytes_;
};

}  // namespace

Tree::Cursor SortedSet::find(Entry entry) const { return order_.lower_bound(Scored{entry.score, entry.member}.view()); }

size_t SortedSet::rank_of(Entry entry) const { return find(entry).position(); }

uint64_t SortedSet::scan(uint64_t cursor, absl::FunctionRef<void(Entry)> visit) const {
  return members_.scan(cursor, [&](View member, View state) { visit({ScoreKey::read(state), member}); });
}

// The lane is empty for a member with no action, and otherwise points into the table.
Agenda::Place SortedSet::place_of(View member) const {
  const View state = *members_.find(member);
  return {state.substr(ScoreKey::size), ScoreKey::read(state), member};
}

std::optional<View> SortedSet::action_of(View member) const {
  if (agenda_.empty()) return std::nullopt;
  const Agenda::Place place = place_of(member);
  return place.lane.empty() ? std::nullopt : agenda_.action_at(place);
}

void SortedSet::prefetch_due(Millis now, size_t limit) const {
  // A smaller table stays in the cache.
  constexpr size_t min_size = 16'384;
  if (size() < min_size) return;
  absl::InlinedVector<View, 64> due;
  agenda_.preview_due(now, limit, [&](View member) { due.push_back(member); });
  members_.prefetch(due);
}

void SortedSet::insert(Entry entry, View lane) {
  members_.set(entry.member, Scored{entry.score, lane}.view());
  order_.insert_sorted(Scored{entry.score, entry.member}.view());
}

void SortedSet::cancel(const Agenda::Place& place) {
  if (!place.lane.empty()) agenda_.erase(place);
}

void SortedSet::schedule(Entry entry, View action, uint64_t serial) {
  if (members_.find(entry.member)) erase(entry.member);
  insert(entry, lanes::main);
  agenda_.insert({lanes::main, entry.score, entry.member}, action);
  last_serial_ = std::max(last_serial_, serial);
}

void SortedSet::rescore(Entry entry) {
  Bytes marked;
  move(entry, [&](View rule) -> View { return marked = Plan::set_by_hand(rule); });
}

void SortedSet::reschedule(Entry entry, View rule) {
  move(entry, [&](View /*old_rule*/) { return rule; });
}

void SortedSet::move(Entry entry, absl::FunctionRef<View(View)> change) {
  const Agenda::Place old = place_of(entry.member);
  const bool has_action = !old.lane.empty() && agenda_.move(old, {lanes::main, entry.score, entry.member}, change);
  order_.erase(find({old.score, entry.member}));
  insert(entry, has_action ? lanes::main : View{});
}

void SortedSet::hold(View member, View lane) {
  const Agenda::Place old = place_of(member);
  agenda_.move(old, {lane, old.score, member}, [](View rule) { return rule; });
  members_.set(member, Scored{old.score, lane}.view());
}

void SortedSet::erase(View member) {
  const Agenda::Place place = place_of(member);
  cancel(place);
  members_.erase(member);
  order_.erase(find({place.score, member}));
}

void SortedSet::erase(Ranks ranks) {
  if (ranks.count == size()) {
    *this = {};
    return;
  }
  walk(ranks, End::min, [&](Entry entry) {
    if (!agenda_.empty()) cancel(place_of(entry.member));
    members_.erase(entry.member);
    PagePool::of_thread().relieve_if_full();  // The range may be larger than memory.
  });
  order_.erase(ranks.first, ranks.count);
}

void SortedSet::erase_first_scheduled(size_t count) {
  // They are neighbours in the order too, unless inert or held members lie between.
  Ranks run;
  auto next = order_.seek(0);
  agenda_.erase_first(count, [&](const Agenda::Item& item) {
    members_.erase(item.member);
    if (const Entry entry{item.score, item.member}; !next.valid() || entry_of(*next) != entry) {
      order_.erase(run.first, run.count);
      next = find(entry);
      run = {next.position(), 0};
    }
    ++run.count;
    next.next();
  });
  order_.erase(run.first, run.count);
}

void SortedSet::save(Writer& writer) const {
  members_.save(writer);
  order_.save(writer);
  agenda_.save(writer);
  writer(last_serial_);
}

void SortedSet::load(Reader& reader) {
  members_.load(reader);
  order_.load(reader);
  agenda_.load(reader);
  reader(last_serial_);
}

}  // namespace millrace::delay
