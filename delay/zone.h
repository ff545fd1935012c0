#pragma once

#include <cctz/time_zone.h>

#include <map>
#include <optional>

#include "broker/base/bytes.h"

namespace millrace::delay {

/// A time zone. Times are Unix seconds, and offsets are seconds east of UTC. The default is UTC.
class Zone {
 public:
  /// A stretch of time in which the offset stays the same.
  struct Period {
    int64_t start;
    int64_t end;  // The start of the next.
    int offset;
    int offset_before;
  };

  Zone() = default;
  /// Reads the zone with a name such as "Europe/Paris" from the system's database, in $TZDIR or /usr/share/zoneinfo.
  /// Any text is safe to pass.
  static std::optional<Zone> load(View name);

  Period period_at(int64_t time) const;

 private:
  cctz::time_zone zone_;
};

/// The zones in use, each read once.
class Zones {
 public:
  /// Null if there is no such zone, which is not remembered. An empty name is UTC.
  const Zone* find(View name);
  /// The same, but it refuses the command instead.
  const Zone& require(View name);

 private:
  std::map<Bytes, Zone, std::less<>> known_{{"", Zone{}}, {"UTC", Zone{}}};
};

}  // namespace millrace::delay
