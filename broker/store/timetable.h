#pragma once

#include "broker/base/clock.h"
#include "broker/store/tree.h"

namespace millrace {

/// Names in order of their times, which must not be negative. Copying one takes constant time.
class Timetable {
 public:
  bool empty() const { return records_.empty(); }
  /// `never` if it is empty.
  Millis first_time() const {
    return empty() ? never : static_cast<Millis>(big_endian(read_as<uint64_t>(records_.front().data())));
  }
  /// Valid until the next change. It must not be empty.
  View first_name() const { return records_.front().substr(sizeof(Millis)); }
  size_t count_before(Millis time) const { return records_.lower_bound(record_of(time, {})).position(); }

  /// A name whose time is `never` is not listed, so this also adds and removes.
  void move(View name, Millis from, Millis to) {
    if (from != never) records_.erase(records_.lower_bound(record_of(from, name)));
    if (to != never) records_.insert_sorted(record_of(to, name));
  }

  void save(Writer& writer) const { records_.save(writer); }
  void load(Reader& reader) { records_.load(reader); }

 private:
  static Bytes record_of(Millis time, View name) {
    Bytes record{bytes_of(big_endian(time))};
    return record += name;
  }

  Tree records_;
};

}  // namespace millrace
