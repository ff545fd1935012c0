#include "server/web/queue_index.h"

#include "broker/store/page_pool.h"

namespace millrace::web {
namespace {

constexpr auto any_entry = [](const Node& /*entry*/) { return true; };

uint64_t take_first(std::deque<uint64_t>& hashes) {
  const uint64_t first = hashes.front();
  hashes.pop_front();
  return first;
}

}  // namespace

QueueIndex::Entry* QueueIndex::Shelf::edit(uint64_t hash) { return entries.edit(hash, any_entry); }

void QueueIndex::Shelf::note_change(uint64_t hash, Entry* entry) {
  if (stage == Stage::unseen || (entry && std::exchange(entry->is_changed, true))) return;
  changed.push_back(hash);
  // Names come and go while nobody looks, and by now a new listing would be less work.
  if (changed.size() > 2 * entries.size() + max_drained) start_over();
}

void QueueIndex::Shelf::forget(uint64_t hash, Entry& entry) {
  if (!entry.was_read) unseen_messages += entry.earlier_arrivals;
  note_change(hash, &entry);
  entries.take(hash, any_entry);
}

void QueueIndex::Shelf::forget_longest_drained() {
  while (true) {
    const uint64_t hash = take_first(drained);
    Entry* entry = edit(hash);
    if (entry == nullptr) return;
    if (entry->exists) {
      entry->is_in_drained = false;
      return;
    }
    if (!std::exchange(entry->was_refilled, false)) {
      forget(hash, *entry);
      return;
    }
    drained.push_back(hash);
  }
}

void QueueIndex::Shelf::start_over() {
  stage = Stage::unseen;
  changed = {};
  estimated = {};
}

QueueIndex::QueueIndex(Keyspace& keyspace, const Registry& registry) : keyspace_{keyspace}, registry_{registry} {
  keyspace.report_queues_to(this);
}

void QueueIndex::on_install(const KeyName& key, const Value& queue) {
  *queue.meter() = {};
  Shelf& shelf = shelves_[key.db];
  Entry* entry = shelf.edit(key.hash);
  if (entry == nullptr) {
    if (shelf.entries.size() >= max_queues || key.name.size() > max_name_size) {
      ++shelf.unlisted;
      return;
    }
    auto added = make_node<Entry>();
    entry = added.get();
    entry->serial = next_serial_++;
    shelf.entries.insert(key.hash, std::move(added));
  }
  entry->exists = true;
  entry->was_refilled = entry->is_in_drained;
  const uint32_t now = keyspace_.last_use(queue);
  entry->comes_back = entry->was_deleted && (Millis{now} - entry->since) * 1000 < drained_lifetime;
  entry->since = now;
  entry->type = &queue.type();
  shelf.note_change(key.hash, entry);
}

void QueueIndex::on_remove(const KeyName& key, const Value& queue) {
  Shelf& shelf = shelves_[key.db];
  Entry* entry = shelf.edit(key.hash);
  if (entry == nullptr) {
    shelf.unlisted -= shelf.unlisted > 0 ? 1 : 0;
    return;
  }
  entry->earlier_arrivals += queue.meter()->arrivals;
  if (key.name.size() > max_drained_name_size) {
    shelf.forget(key.hash, *entry);
    return;
  }
  entry->exists = false;
  entry->was_deleted = !queue.meter()->is_drained;
  entry->since = keyspace_.last_use(queue);
  shelf.note_change(key.hash, entry);
  if (std::exchange(entry->is_in_drained, true)) return;
  entry->name = CompactBytes{key.name};
  shelf.drained.push_back(key.hash);
  if (shelf.drained.size() > max_drained) shelf.forget_longest_drained();
}

void QueueIndex::on_change(const KeyName& key) {
  Shelf& shelf = shelves_[key.db];
  shelf.note_change(key.hash, shelf.edit(key.hash));
}

void QueueIndex::on_clear(int db) {
  if (db < database_count) shelves_[db] = {};
  if (db > hidden_database && db < log_database) shelves_[db - shadow_database(0)].start_over();
}

void QueueIndex::on_swap(int db, int other) {
  if (db == other) return;
  std::swap(shelves_[db], shelves_[other]);
  shelves_[db].start_over();
  shelves_[other].start_over();
}

void QueueIndex::reset_counts() {
  for (int db = 0; db < database_count; ++db) {
    shelves_[db].unseen_messages = 0;
    std::vector<uint64_t> hashes;
    shelves_[db].entries.for_each([&](uint64_t hash, const Entry& /*entry*/) { hashes.push_back(hash); });
    for (const uint64_t hash : hashes) {
      shelves_[db].edit(hash)->earlier_arrivals = 0;
      if (Meter* meter = meter_of(db, hash)) meter->arrivals = 0;
    }
  }
}

Meter* QueueIndex::meter_of(int db, uint64_t hash) const {
  const Value* value = keyspace_.find_by_hash(db, hash);
  return value ? value->meter() : nullptr;
}

void QueueIndex::advance(Sweep& sweep) {
  if (sweep.next_serial == 0) sweep.next_serial = next_serial_;
  Shelf& shelf = shelves_[sweep.db];
  if (!sweep.changes_left) {
    if (shelf.stage == Stage::unseen) {
      shelf.stage = Stage::entries;
      shelf.cursor = 0;
      shelf.listing = ++last_listing_;
    }
    // Later changes are left to the next sweep, or else this one might never end.
    sweep.changes_left = shelf.changed.size();
  }

  if (*sweep.changes_left > 0 && !shelf.changed.empty()) {
    --*sweep.changes_left;
    take_reading(sweep, take_first(shelf.changed));
  } else if (shelf.stage == Stage::entries || shelf.stage == Stage::limits) {
    list_some(sweep, shelf);
  } else if (sweep.fetches < max_fetches && !shelf.estimated.empty()) {
    take_reading(sweep, take_first(shelf.estimated));
  } else {
    if (shelf.stage == Stage::followed) sweep.listings[sweep.db] = shelf.listing;
    sweep.unlisted += shelf.unlisted;
    sweep.unseen_messages += std::exchange(shelf.unseen_messages, 0);
    sweep.changes_left.reset();
    ++sweep.db;
  }
}

void QueueIndex::list_some(Sweep& sweep, Shelf& shelf) {
  std::vector<uint64_t> hashes;
  if (shelf.stage == Stage::entries) {
    shelf.entries.for_each_between(shelf.cursor, UINT64_MAX,
                                   [&](uint64_t hash, const Entry& /*entry*/) { hashes.push_back(hash); });
    shelf.cursor = shelf.entries.next_range(shelf.cursor);
    for (const uint64_t hash : hashes) shelf.edit(hash)->is_estimated = false;
  } else {
    shelf.cursor = keyspace_.scan(shadow_database(sweep.db), shelf.cursor, [&](const Value& limit) {
      if (const KeyName key{sweep.db, limit.key()}; shelf.edit(key.hash) == nullptr) hashes.push_back(key.hash);
    });
  }
  shelf.changed.insert(shelf.changed.begin(), hashes.begin(), hashes.end());
  *sweep.changes_left += hashes.size();
  if (shelf.cursor == 0) shelf.stage = shelf.stage == Stage::entries ? Stage::limits : Stage::followed;
}

void QueueIndex::take_reading(Sweep& sweep, uint64_t hash) {
  const PagePool& pages = PagePool::of_thread();
  const uint64_t fetches = pages.fetches();
  const Effort effort = sweep.fetches < max_fetches ? Effort::pages : Effort::counters;
  const bool is_estimate = sweep.readings.emplace_back(read(sweep.db, hash, effort)).vitals.is_estimate;
  sweep.fetches += pages.fetches() - fetches;

  Shelf& shelf = shelves_[sweep.db];
  Entry* entry = shelf.edit(hash);
  if (entry == nullptr) return;
  entry->was_read = true;
  entry->is_changed = false;
  if (!std::exchange(entry->is_estimated, is_estimate) && is_estimate) shelf.estimated.push_back(hash);
  if (Meter* meter = meter_of(sweep.db, hash)) meter->is_followed = true;
}

Reading QueueIndex::read(int db, uint64_t hash, Effort effort) const {
  Reading reading{.db = db, .hash = hash, .listing = shelves_[db].listing};
  const Entry* entry = shelves_[db].entries.find(hash, any_entry);
  const Value* limit = keyspace_.find_by_hash(shadow_database(db), hash);
  reading.is_gone = entry == nullptr && (limit == nullptr || limit->key().size() > max_name_size);
  if (reading.is_gone) return reading;

  if (limit) {
    reading.name = limit->key();
    reading.limit = content_of<limits::StoredLimit>(*limit).limit;
  }
  if (entry == nullptr) return reading;
  reading.serial = entry->serial;
  reading.is_deleted = !entry->exists && entry->was_deleted && !entry->comes_back;
  reading.type = reading.is_deleted ? nullptr : entry->type;
  reading.arrivals = reading.earlier_arrivals = entry->earlier_arrivals;
  reading.since = (Millis{entry->since} + 1) * 1000;
  const Value* value = entry->exists ? keyspace_.find_by_hash(db, hash) : nullptr;
  reading.is_drained = value == nullptr || value->meter() == nullptr;
  reading.name = reading.is_drained ? entry->name.view() : value->key();
  if (reading.is_drained) return reading;

  const Queueing& queueing = *registry_.facet<Queueing>(value->type());
  reading.vitals = queueing.vitals ? queueing.vitals(*value, effort) : Vitals{.backlog = queueing.backlog(*value)};
  reading.arrivals += value->meter()->arrivals;
  return reading;
}

}  // namespace millrace::web
