#include "cluster/shards/slot_image.h"

#include "broker/store/page_pool.h"
#include "cluster/shards/effects.h"

namespace millrace::cluster {

SlotSet slots_in_use(const Keyspace& keyspace, const SlotSet& among) {
  SlotSet used;
  for (const int db : slotted_databases) {
    for (SlotWalk walk{among}; keyspace.size(db) > 0 && !walk.is_done();) {
      const HashSlot slot = walk.slot();
      walk.step(keyspace.values(db), [&](const Value& /*value*/) { used.set(slot); });
      if (used[slot] && walk.slot() == slot) walk.skip_slot();
    }
  }
  return used;
}

SlotImage::SlotImage(Keyspace& keyspace, const SlotSet& slots) : slots_{slots} {
  const Keyspace::Snapshot contents = keyspace.snapshot();
  for (size_t i = 0; i < tables_.size(); ++i) tables_[i] = contents[slotted_databases[i]];
}

Address SlotImage::store(const Page& page) {
  pages_.push_back(&page);
  return {.offset = static_cast<uint32_t>(pages_.size() - 1)};
}

void SlotImage::find_values() {
  if (walk_.is_done()) {
    walk_ = SlotWalk{slots_};
    ++next_table_;
  }
  walk_.step(tables_[next_table_ - 1], [&](const Value& value) { values_.push_back(&value); });
}

void SlotImage::step(Writer& effects) {
  if (!pages_.empty()) {
    page_.truncate(0);
    Writer whole{page_};
    pages_.front()->save_whole(whole);
    pages_.pop_front();
    write_effect(effects, log_database, staged_pages_key, StagePage{page_.view()});
    PagePool::of_thread().relieve_if_full();
  } else if (current_) {
    const Value& value = *std::exchange(current_, nullptr);
    write_effect(effects, slotted_databases[next_table_ - 1], value.key(),
                 PlaceValue{value.type().id, value.expires_at(), index_.view()});
  } else if (!values_.empty()) {
    current_ = values_.back();
    values_.pop_back();
    index_.truncate(0);
    Writer index{index_, this};
    current_->save(index);
  } else {
    find_values();
  }
}

}  // namespace millrace::cluster
