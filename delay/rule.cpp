#include "delay/rule.h"

#include "broker/store/archive.h"
#include "delay/cron.h"

namespace millrace::delay {
namespace {

void archive_plan(auto& archive, auto& plan) {
  auto& [rule, progress] = plan;
  archive(rule.interval, rule.cron, rule.zone, rule.times, rule.until, rule.missed, rule.stamp);
  archive(progress.tick, progress.is_set_by_hand, progress.is_absolute, progress.fired, progress.missed,
          progress.last_firing);
}

}  // namespace

bool Rule::has_ticks_of(const Rule& other) const {
  if (cron.empty() || other.cron.empty()) return interval != 0 && interval == other.interval;
  const auto zone_or_utc = [](View name) { return name.empty() ? "UTC" : name; };
  return zone_or_utc(zone) == zone_or_utc(other.zone) && Cron::parse(cron) == Cron::parse(other.cron);
}

std::vector<Bytes> Rule::words() const {
  std::vector<Bytes> words;
  const auto add = [&](View option, View value) {
    if (!value.empty()) words.insert(words.end(), {Bytes{option}, Bytes{value}});
  };
  const auto number = [](int64_t value) { return value == 0 ? Bytes{} : std::to_string(value); };
  add("EVERY", number(interval));
  add("CRON", cron);
  add("TZ", zone);
  add("TIMES", number(times));
  add("UNTIL", number(until));
  add("MISSED", missed == Missed::once ? View{} : keywords(missed)[static_cast<size_t>(missed)]);
  add("STAMP", stamp);
  return words;
}

Bytes Plan::encode() const {
  if (!rule.recurs() && rule.stamp.empty()) return {};
  Buffer buffer;
  buffer.set_capacity(128);
  Writer writer{buffer};
  archive_plan(writer, *this);
  return Bytes{buffer.view()};
}

Plan Plan::decode(View stored) {
  Plan plan;
  if (stored.empty()) return plan;
  Reader reader{stored};
  archive_plan(reader, plan);
  return plan;
}

Bytes Plan::set_by_hand(View stored) {
  Plan plan = decode(stored);
  plan.progress.is_set_by_hand = true;
  return plan.encode();
}

}  // namespace millrace::delay
