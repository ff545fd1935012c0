#include "delay/zone.h"

#include <absl/strings/ascii.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "broker/base/errors.h"
#include "broker/commands/quote.h"

namespace millrace::delay {
namespace {

// Every part of a zone's name starts with a capital. So none can leave the database's folder, or name the files there
// that are no zones or differ between machines: "localtime", "posixrules", "right/...".
bool is_zone_name(View name) {
  constexpr size_t max_size = 64;
  if (name.size() > max_size) return false;
  char previous = '/';
  for (const char letter : name) {
    const bool is_allowed = absl::ascii_isalnum(letter) || View{"/_+-"}.find(letter) != View::npos;
    if (previous == '/' ? !absl::ascii_isupper(letter) : !is_allowed) return false;
    previous = letter;
  }
  return previous != '/';
}

bool is_zone_file(const std::filesystem::path& path) {
  constexpr View magic = "TZif";
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return false;
  Bytes start(magic.size(), '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), magic.size());
  return start == magic;
}

cctz::time_point<cctz::seconds> to_point(int64_t time) { return cctz::time_point<cctz::seconds>{cctz::seconds{time}}; }
int64_t to_seconds(cctz::civil_second time) { return time - cctz::civil_second{}; }

}  // namespace

std::optional<Zone> Zone::load(View name) {
  if (!is_zone_name(name)) return std::nullopt;
  const char* folder = std::getenv("TZDIR");
  std::error_code error;
  const auto path = std::filesystem::absolute(folder && *folder ? folder : "/usr/share/zoneinfo", error) / name;
  // cctz remembers each failure for ever, so it is asked only for what is there.
  Zone zone;
  if (error || !is_zone_file(path) || !cctz::load_time_zone(path, &zone.zone_)) return std::nullopt;
  return zone;
}

Zone::Period Zone::period_at(int64_t time) const {
  constexpr int64_t far = int64_t{1} << 60;
  const int offset = zone_.lookup(to_point(time)).offset;
  Period period{-far, far, offset, offset};
  cctz::time_zone::civil_transition change;
  if (zone_.prev_transition(to_point(time + 1), &change)) {
    period.start = to_seconds(change.to) - offset;
    period.offset_before = static_cast<int>(to_seconds(change.from) - period.start);
  }
  if (zone_.next_transition(to_point(time), &change)) period.end = to_seconds(change.from) - offset;
  return period;
}

const Zone* Zones::find(View name) {
  if (const auto known = known_.find(name); known != known_.end()) return &known->second;
  const auto zone = Zone::load(name);
  return zone ? &known_.emplace(name, *zone).first->second : nullptr;
}

const Zone& Zones::require(View name) {
  const Zone* zone = find(name);
  if (zone == nullptr) refuse("ERR unknown time zone " + quote(name));
  return *zone;
}

}  // namespace millrace::delay
