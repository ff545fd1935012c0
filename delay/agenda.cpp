#include "delay/agenda.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

#include "broker/base/varint.h"
#include "broker/store/archive.h"
#include "delay/action.h"
#include "delay/rule.h"
#include "delay/score.h"

namespace millrace::delay {
namespace {

// A record is a lane, a score, a member and an action. The member ends with two zeros and escapes its own, so that
// members sort as their bytes do whatever follows them.
constexpr View member_end{"\0\0", 2};
constexpr absl::string_view zero{"\0", 1};
constexpr absl::string_view escaped_zero{"\0\1", 2};

Bytes record_of(const Agenda::Place& place, View action = {}) {
  Bytes record;
  record.reserve(place.lane.size() + ScoreKey::size + place.member.size() + member_end.size() + action.size());
  record.append(place.lane).append(ScoreKey{place.score}.view());
  if (place.member.find('\0') == View::npos) {
    record += place.member;
  } else {
    record += absl::StrReplaceAll(Bytes{place.member}, {{zero, escaped_zero}});
  }
  record.append(member_end).append(action);
  return record;
}

// It fills an item that the caller has, so that a walk allocates once.
void read_item(View lane, View record, Agenda::Item& item) {
  record.remove_prefix(lane.size());
  item.score = ScoreKey::read(record);
  record.remove_prefix(ScoreKey::size);
  const size_t first_zero = record.find('\0');
  const size_t size = record.find(member_end, first_zero);
  item.member = record.substr(0, size);
  if (first_zero < size) absl::StrReplaceAll({{escaped_zero, zero}}, &item.member);
  item.action = record.substr(size + member_end.size());
}

bool is_at(const Tree::Cursor& at, View key) { return at.valid() && (*at).starts_with(key); }

// Rounding up keeps a score with a fraction from firing early.
Millis due_time(double score) { return score >= 0x1p63 ? never : static_cast<Millis>(std::ceil(std::max(score, 0.0))); }

constexpr char limit_lane = 'E';
constexpr char key_lane = 'K';
constexpr char zone_lane = 'Z';
// Sorts after the main lane and before every other.
constexpr View before_held_lanes = "B";

Bytes in_main_lane(ScoreKey score) { return Bytes{lanes::main}.append(score.view()); }

Bytes named_lane(char kind, View name) {
  Bytes lane(1 + varint_size(name.size()) + name.size(), kind);
  put(put_varint(lane.data() + 1, name.size()), name);
  return lane;
}

}  // namespace

Bytes lanes::of_key(View target) { return named_lane(key_lane, target); }
Bytes lanes::of_limit(View target) { return named_lane(limit_lane, target); }
Bytes lanes::of_zone(View zone) { return named_lane(zone_lane, zone); }
bool lanes::is_of_key(View lane) { return lane.front() == key_lane; }
bool lanes::is_of_limit(View lane) { return lane.front() == limit_lane; }

View lanes::name_of(View lane) {
  lane.remove_prefix(1);
  const size_t size = *take_varint(lane);
  return lane.substr(0, size);
}

size_t Agenda::count_held() const { return size() - records_.lower_bound(before_held_lanes).position(); }

size_t Agenda::count_due(Millis now) const {
  return records_.lower_bound(in_main_lane(ScoreKey{static_cast<double>(now)}.next())).position();
}

Millis Agenda::first_due_time() const {
  const auto first = records_.lower_bound(in_main_lane(ScoreKey{static_cast<double>(earliest_time)}));
  return is_at(first, lanes::main) ? due_time(ScoreKey::read((*first).substr(lanes::main.size()))) : never;
}

Millis Agenda::lateness(Millis now) const { return now - std::min(now, first_due_time()); }

void Agenda::preview_due(Millis now, size_t limit, absl::FunctionRef<void(View)> visit) const {
  for (auto at = records_.seek(0); limit > 0 && is_at(at, lanes::main); at.next(), --limit) {
    const View record = (*at).substr(lanes::main.size());
    if (due_time(ScoreKey::read(record)) > now) return;
    const View rest = record.substr(ScoreKey::size);
    visit(rest.substr(0, rest.find('\0')));
  }
}

Bytes Agenda::hold_reason(View lane) const { return limits::reason_for(retries(), lane); }

std::vector<Bytes> Agenda::held_lanes() const {
  constexpr View above_any_score = "\xff\xff";
  std::vector<Bytes> held;
  for (Bytes lane{lanes::main};;) {
    const auto next = records_.lower_bound(lane.append(above_any_score));
    if (!next.valid()) return held;
    const View record = *next;
    const bool is_named = !record.starts_with(lanes::channels) && !record.starts_with(lanes::shortage);
    lane = is_named ? named_lane(record.front(), lanes::name_of(record)) : Bytes{record.front()};
    held.push_back(lane);
  }
}

std::optional<Agenda::Item> Agenda::first_in(View lane) const {
  const auto first = lane == lanes::main ? records_.seek(0) : records_.lower_bound(lane);
  if (!first.valid() || !(*first).starts_with(lane)) return std::nullopt;
  Item item;
  read_item(lane, *first, item);
  return item;
}

size_t Agenda::walk_main_lane(size_t limit, absl::FunctionRef<bool(const Item&)> visit) const {
  Item item;
  size_t count = 0;
  for (auto at = records_.seek(0); count < limit && is_at(at, lanes::main); at.next(), ++count) {
    read_item(lanes::main, *at, item);
    if (!visit(item)) break;
  }
  return count;
}

std::optional<View> Agenda::action_at(const Place& place) const {
  const Bytes key = record_of(place);
  const auto at = records_.lower_bound(key);
  return is_at(at, key) ? std::optional{(*at).substr(key.size())} : std::nullopt;
}

Millis Agenda::next_alarm() const {
  if (computed_at_ != 0 && (clock_check_.era == 0 || clock_check_.cursor)) return 0;
  const auto retries = retries_.lock();
  if (retries ? !retries->parts.empty() : holds_any()) return 0;
  const Millis retry = retries ? retries->timed_at : never;
  const View first = empty() ? View{} : records_.front();
  if (!first.starts_with(lanes::main)) return retry;
  return std::min(retry, due_time(ScoreKey::read(first.substr(lanes::main.size()))));
}

void Agenda::insert(const Place& place, View action) {
  records_.insert_sorted(record_of(place, action));
  command_bytes_ += Action::split(action).command.size();
}

void Agenda::erase(const Place& place) {
  const Bytes key = record_of(place);
  const auto at = records_.lower_bound(key);
  if (!is_at(at, key)) return;
  command_bytes_ -= Action::split((*at).substr(key.size())).command.size();
  records_.erase(at);
  if (place.lane == lanes::main) return;
  // What is too large is so whatever stands before it, but the end of the last hold must be noticed.
  if (lanes::is_of_limit(place.lane) && holds_any()) return;
  if (const auto retries = retries_.lock()) retries->parts.emplace(place.lane);
}

void Agenda::erase_first(size_t count, absl::FunctionRef<void(const Item&)> visit) {
  walk_main_lane(count, [&](const Item& item) {
    command_bytes_ -= Action::split(item.action).command.size();
    visit(item);
    return true;
  });
  records_.erase(0, count);
}

bool Agenda::move(const Place& from, const Place& to, absl::FunctionRef<View(View)> change) {
  const auto action = action_at(from);
  if (!action) return false;
  const auto [rule, command] = Action::split(*action);
  const Bytes moved = Action::join(change(rule), command);
  erase(from);
  insert(to, moved);
  return true;
}

void Agenda::save(Writer& writer) const {
  records_.save(writer);
  writer(command_bytes_, computed_at_);
}

void Agenda::load(Reader& reader) {
  records_.load(reader);
  reader(command_bytes_, computed_at_);
}

}  // namespace millrace::delay
