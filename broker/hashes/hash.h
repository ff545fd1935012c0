#pragma once

#include "broker/base/clock.h"
#include "broker/keyspace/events.h"
#include "broker/store/sequenced_table.h"
#include "broker/store/timetable.h"

namespace millrace::hashes {

/// Fields and their values. A field may have an expiry, and is here until it is erased, even if its time is up.
class Hash {
 public:
  static constexpr uint8_t type_id = 5;
  static constexpr View type_name = "hash";
  static constexpr EventClass event_class = EventClass::hash;

  size_t size() const { return fields_.size(); }
  std::optional<View> find(View field) const { return fields_.find(field); }
  const SequencedTable& fields() const { return fields_; }

  bool has_expiries() const { return static_cast<bool>(expiries_); }
  /// The last millisecond in which the field exists. `never` if it has no expiry, or does not exist.
  Millis expiry_of(View field) const;
  size_t count_expired(Millis now) const { return expiries_ ? expiries_->by_time.count_before(now) : 0; }
  /// The field that expires first. There must be one.
  View first_to_expire() const { return expiries_->by_time.first_name(); }

  /// Returns whether the field is new. One that is not keeps its expiry.
  bool set(View field, View value) { return fields_.set(field, value); }
  void reserve(size_t fields, size_t bytes) { fields_.reserve(fields, bytes); }
  /// The field must exist, and the time must not be negative. `never` takes its expiry away.
  void set_expiry(View field, Millis time);
  void erase(View field);

  Millis next_alarm() const { return expiries_ ? expiries_->by_time.first_time() + 1 : never; }
  bool vanishes() const { return size() == 0; }
  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  struct Expiries final : Node {
    Expiries* clone() const override { return new Expiries{*this}; }

    Table by_field;
    Timetable by_time;
  };

  SequencedTable fields_;
  Ref<Expiries> expiries_;  // Null while no field has one.
};

}  // namespace millrace::hashes
