#include "server/web/queue_board.h"

namespace millrace::web {

std::optional<Millis> QueueRow::oldest_age(Millis now) const {
  if (depth() == 0) return std::nullopt;
  return age_at(vitals.oldest_at ? vitals.oldest_at : marks.oldest_by(), now);
}

Viewer::Viewer(const Registry& registry, const access::User& user) : is_unrestricted_{user.is_unrestricted()} {
  const Command& qinfo = *registry.find("qinfo");
  const Command& select = *registry.find("select");
  databases_.set(0);
  for (const access::Selector& selector : user.selectors()) {
    if (selector.allows(qinfo, {})) selectors_.push_back(selector);
    for (int db = 1; db < database_count; ++db) {
      const Bytes number = std::to_string(db);
      if (selector.allows(select, std::array<View, 2>{"SELECT", number})) databases_.set(db);
    }
  }
}

bool Viewer::sees(int db, View key) const {
  const auto may_read = [&](const access::Selector& each) { return each.allows({key, nullptr, false, Need::read}); };
  return is_unrestricted_ || (databases_[db] && std::ranges::any_of(selectors_, may_read));
}

bool Viewer::is_shown(const Reading& queue) const {
  const bool is_here = !slots_ || (queue.db == 0 && (*slots_)[queue.hash >> (64 - slot_bits)]);
  return is_here && queue.is_shown() && sees(queue.db, queue.name);
}

void QueueBoard::begin(Instant now) {
  if (began_at_) seconds_ = std::chrono::duration<double>{now - *began_at_}.count();
  began_at_ = now;
  for (const Id& id : std::exchange(moving_, {})) {
    if (const auto place = places_.find(id); place != places_.end()) {
      rows_[place->second].rate_in = rows_[place->second].rate_out = 0;
    }
  }
}

void QueueBoard::take(std::vector<Reading>& readings, Millis now) {
  for (Reading& reading : readings) {
    if (reading.is_gone) {
      erase({reading.db, reading.hash});
      continue;
    }
    const auto [place, is_new] = places_.try_emplace({reading.db, reading.hash}, rows_.size());
    QueueRow& row = is_new ? rows_.emplace_back() : rows_[place->second];
    // The name may have been forgotten in between, or have come with another database.
    const bool is_another = is_new || reading.serial != row.serial;
    if (is_another) row = {};
    // What an older name has carried did not all arrive just now.
    const bool counts = has_rates() && (!is_another || reading.serial >= first_new_serial_);
    update(row, std::move(reading), counts, now);
  }
  readings.clear();
}

void QueueBoard::update(QueueRow& row, Reading reading, bool counts, Millis now) {
  const size_t depth = reading.vitals.backlog.depth;
  const uint64_t arrived = reading.arrivals - row.arrivals;
  // The depth also grows when a group is added or moved back.
  const uint64_t departed = std::max(row.depth() + arrived, depth) - depth;
  row.departures += departed;
  if (counts && arrived + departed > 0) {
    moving_.emplace_back(reading.db, reading.hash);
    row.rate_in += static_cast<double>(arrived) / seconds_;
    row.rate_out += static_cast<double>(departed) / seconds_;
  }

  // What a rename has put in its place may be deeper than the queue was, and yet newer.
  if (reading.since != row.since || reading.earlier_arrivals != row.earlier_arrivals) row.marks = {};
  // A value comes to exist with its first message, unless it was loaded or renamed, or was made for a group.
  const bool began_with_message =
      depth > 0 && depth <= reading.arrivals - reading.earlier_arrivals && reading.vitals.groups.empty();
  row.marks.add(std::min(reading.since, now), reading.earlier_arrivals + (began_with_message ? 1 : 0));
  row.marks.add(now, reading.arrivals);
  row.marks.trim(reading.arrivals, depth);
  static_cast<Reading&>(row) = std::move(reading);
}

void QueueBoard::erase(Id id) {
  const auto place = places_.extract(id);
  if (place.empty()) return;
  if (place.mapped() + 1 < rows_.size()) {
    const QueueRow& moved = rows_[place.mapped()] = std::move(rows_.back());
    places_[{moved.db, moved.hash}] = place.mapped();
  }
  rows_.pop_back();
}

void QueueBoard::end(const QueueIndex::Sweep& sweep, Millis now) {
  time_ = now;
  unlisted_ = sweep.unlisted;
  unseen_rate_ = has_rates() ? static_cast<double>(sweep.unseen_messages) / seconds_ : 0;
  first_new_serial_ = sweep.next_serial;
  if (sweep.listings == listings_) return;
  for (size_t place = rows_.size(); place-- > 0;) {
    const QueueRow& row = rows_[place];
    if (const uint32_t listing = sweep.listings[row.db]; listing != 0 && row.listing != listing) {
      erase({row.db, row.hash});
    }
  }
  listings_ = sweep.listings;
}

void QueueBoard::for_each(const Viewer& viewer, absl::FunctionRef<void(const QueueRow&)> visit) const {
  for (const QueueRow& row : rows_) {
    const bool is_forgotten = row.is_drained && !row.limit && time_ - row.since > QueueIndex::drained_lifetime;
    if (!is_forgotten && viewer.is_shown(row)) visit(row);
  }
}

const QueueRow* QueueBoard::find(const Viewer& viewer, int db, View key) const {
  const auto place = places_.find({db, KeyName{db, key}.hash});
  const QueueRow* row = place != places_.end() ? &rows_[place->second] : nullptr;
  return row && viewer.is_shown(*row) ? row : nullptr;
}

std::optional<size_t> QueueBoard::dead_letters(const Viewer& viewer, int db, const GroupVitals& group) const {
  if (!group.dead_key || !viewer.sees(db, *group.dead_key)) return std::nullopt;
  const QueueRow* dead = find(viewer, db, *group.dead_key);
  return dead && dead->type_name() == "stream" ? dead->depth() : 0;
}

}  // namespace millrace::web
