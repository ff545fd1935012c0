#pragma once

#include "broker/store/page_pool.h"
#include "streams/stream.h"

// The groups, consumers and entries that an effect names exist, unless it says otherwise.
namespace millrace::streams {

inline RepeatedName repeated(View& group) { return {RepeatedName::group, group}; }

struct Append {
  static constexpr uint8_t id = 40;
  View record;

  void apply(Stream& stream) const { stream.append(Entry{record}); }
  static View event() { return "xadd"; }
  void describe(auto& fields) const {
    fields.add("entry", Entry{record}.id());
    fields.add("pairs", Entry{record}.words());
  }
  void serialize(auto& archive) { archive(record); }
};

/// Removes the oldest entries.
struct Trim {
  static constexpr uint8_t id = 41;
  static constexpr bool is_bookkeeping = true;
  size_t count;

  void apply(Stream& stream) const { stream.erase_oldest(count); }
  static View event() { return "xtrim"; }
  void serialize(auto& archive) { archive(count); }
};

struct Delete {
  static constexpr uint8_t id = 42;
  static constexpr bool is_bookkeeping = true;
  Id entry;

  void apply(Stream& stream) const { stream.erase(entry); }
  static View event() { return "xdel"; }
  void serialize(auto& archive) { archive(entry); }
};

struct SetHistory {
  static constexpr uint8_t id = 43;
  static constexpr bool is_bookkeeping = true;
  History history;

  void apply(Stream& stream) const {
    stream.history = history;
    stream.spared.forget();
  }
  static View event() { return "xsetid"; }
  void serialize(auto& archive) { archive(history); }
};

/// Creates the group if it is new. It forgets what the group has parked.
struct PlaceGroup {
  static constexpr uint8_t id = 44;
  View group;
  Progress progress;

  void apply(Stream& stream) const {
    Group& placed = stream.groups.edit_or_add(group);
    placed.progress = progress;
    if (Supervision* supervision = placed.edit_supervision()) supervision->parking.clear();
    stream.spared.forget();
  }
  void serialize(auto& archive) { archive(repeated(group), progress); }
};

struct DropGroup {
  static constexpr uint8_t id = 45;
  View group;

  void apply(Stream& stream) const {
    stream.wakeups.set(group, *stream.groups.edit(group), never);
    stream.groups.erase(group);
    stream.spared.forget();
  }
  static View event() { return "xgroup-destroy"; }
  void serialize(auto& archive) { archive(repeated(group)); }
};

struct AddConsumer {
  static constexpr uint8_t id = 46;
  static constexpr bool is_bookkeeping = true;
  View group;
  View consumer;
  Millis time;

  ConsumerNumber apply(Stream& stream) const { return stream.groups.edit(group)->see_or_add(consumer, time).number; }
  static View event() { return "xgroup-createconsumer"; }
  void serialize(auto& archive) { archive(repeated(group), consumer, time); }
};

struct DropConsumer {
  static constexpr uint8_t id = 47;
  static constexpr bool is_bookkeeping = true;
  View group;
  View consumer;

  void apply(Stream& stream) const {
    stream.groups.edit(group)->drop(consumer);
    stream.spared.forget();
  }
  static View event() { return "xgroup-delconsumer"; }
  void serialize(auto& archive) { archive(repeated(group), consumer); }
};

struct MarkActive {
  static constexpr uint8_t id = 48;
  static constexpr bool is_bookkeeping = true;
  View group;
  View consumer;
  Millis time;

  void apply(Stream& stream) const { stream.groups.edit(group)->see(consumer, time)->active_at = time; }
  void serialize(auto& archive) { archive(repeated(group), consumer, time); }
};

/// Hands a group's next `count` entries to a consumer, which it creates if it is new.
struct Deliver {
  static constexpr uint8_t id = 49;
  static constexpr bool is_bookkeeping = true;
  View group;
  View consumer;
  Millis time;
  size_t count;
  Progress reached;
  bool await_ack;
  size_t last_size;
  Millis lease_lead;  // How far the start of the leases is ahead of `time`.

  void apply(Stream& stream) const {
    Group& readers = *stream.groups.edit(group);
    Consumer& reader = readers.see_or_add(consumer, time);
    const Id previous = std::exchange(readers.progress, reached).last_delivered;
    if (!await_ack) return;

    reader.active_at = time;
    const auto lease = [&](Id entry, size_t size) {
      readers.assign({entry, reader.number, time, 1, size, time + lease_lead});
    };
    // The last is known, so a delivery of one entry does not look at the entries at all.
    if (count > 1)
      stream.slice(IdRange::after(previous), count - 1).for_each([&](Entry entry) {
        lease(entry.id(), entry.content_size());
        PagePool::of_thread().relieve_if_full();  // One delivery may be larger than memory.
      });
    lease(reached.last_delivered, last_size);
  }
  void serialize(auto& archive) {
    archive(repeated(group), consumer, time, count, reached, await_ack, last_size, lease_lead);
  }
};

/// Makes an entry pending as the row says, whether or not it was before.
struct Assign {
  static constexpr uint8_t id = 50;
  static constexpr bool is_bookkeeping = true;
  View group;
  Pending row;

  void apply(Stream& stream) const { stream.groups.edit(group)->assign(row); }
  void serialize(auto& archive) { archive(repeated(group), row); }
};

/// Takes an id off the pending list. Its entry may be gone.
struct Acknowledge {
  static constexpr uint8_t id = 51;
  static constexpr bool is_bookkeeping = true;
  View group;
  Id entry;

  void apply(Stream& stream) const {
    stream.groups.edit(group)->forget(entry);
    stream.spared.release(entry);
  }
  void serialize(auto& archive) { archive(repeated(group), entry); }
};

}  // namespace millrace::streams
