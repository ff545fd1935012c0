#include "broker/limits/held_lines.h"

#include "broker/engine/waiters.h"
#include "broker/limits/limit.h"

namespace millrace::limits {

struct Holder::Line final : Watcher {
  struct Member {
    Holder* holder;
    View part;  // It points into the holder's places.

    bool operator==(const Member&) const = default;
    void summon() const { holder->summon(part); }
  };

  Line(Keyspace& watched, int database, View key, View type)
      : keyspace{watched}, db{database}, target{key}, type_name{type} {
    keyspace.watch(db, target, *this);
  }
  Line(const Line&) = delete;
  ~Line() override { keyspace.unwatch(db, target, *this); }

  bool is_for_limit() const { return type_name == StoredLimit::type_name; }
  Member front() const { return members.empty() ? Member{} : members.begin()->second; }

  void on_change() override {
    for (const auto& [rank, member] : members) {
      member.summon();
      if (!is_for_limit()) return;
    }
  }

  Keyspace& keyspace;
  int db;
  Bytes target;
  Bytes type_name;
  std::map<Rank, Member> members;
  std::shared_ptr<Bytes> reason = std::make_shared<Bytes>();
};

Bytes reason_for(const Summons* summons, View part) {
  if (summons == nullptr || !summons->reasons.contains(part)) return "it is about to be tried again";
  return *summons->reasons.find(part)->second;
}

Holder::Holder(HeldLines& lines, int db, View key) : lines_{lines}, db_{db}, key_{key} {
  lines_.keyspace_.watch(db_, key_, *this);
}

Holder::~Holder() { lines_.keyspace_.unwatch(db_, key_, *this); }

bool Holder::waits_for(View part, View target) const {
  const auto place = places_.find(part);
  return place != places_.end() && place->second.line->target == target;
}

std::vector<Bytes> Holder::parts_at_front() const {
  std::vector<Bytes> parts;
  for (const auto& [part, place] : places_) {
    if (!place.line->is_for_limit() && place.line->members.begin()->first == place.rank) parts.push_back(part);
  }
  return parts;
}

void Holder::wait(View part, const Claim& claim, View reason) {
  stand_in(lines_.line_for(db_, claim.target, claim.type_name), part, claim.since, reason);
}

void Holder::wait_for_limit(View part, View target, View reason) {
  stand_in(lines_.line_for(shadow_database(db_), target, StoredLimit::type_name), part, 0, reason);
}

void Holder::stand_in(Line& line, View part, double since, View reason) {
  if (const auto old = places_.find(part); old != places_.end() && old->second.line != &line) leave(part);
  const Line::Member old_front = line.front();
  const auto [entry, is_new] = places_.try_emplace(Bytes{part}, Place{&line});
  Rank& rank = entry->second.rank;
  if (is_new || rank.first != since) {
    if (!is_new) line.members.erase(rank);
    rank = {since, ++lines_.last_arrival_};
    line.members.emplace(rank, Line::Member{this, entry->first});
  }
  if (!reason.empty()) *line.reason = reason;
  summons_->reasons.insert_or_assign(entry->first, line.reason);
  if (const auto front = line.front(); front != old_front && front != Line::Member{this, part}) front.summon();
}

void Holder::leave(View part) {
  summons_->reasons.erase(Bytes{part});
  const auto entry = places_.find(part);
  if (entry == places_.end()) return;
  Line& line = *entry->second.line;
  const bool was_at_front = line.members.begin()->first == entry->second.rank;
  line.members.erase(entry->second.rank);
  places_.erase(entry);
  if (line.members.empty()) {
    lines_.emptied_.insert(&line);
    lines_.waiters_.wake_producers(line.db, line.target);
  } else if (was_at_front && !line.is_for_limit()) {
    line.front().summon();
  }
}

void Holder::summon(View part) {
  summons_->parts.emplace(part);
  lines_.keyspace_.ring(db_, key_);
}

void Holder::on_change() {
  if (!summons_) return;
  Keyspace& keyspace = lines_.keyspace_;
  if (const Value* value = keyspace.find({db_, key_}); value != nullptr && identify_(*value) == summons_.get()) {
    if (!std::exchange(summons_->changed, true)) keyspace.ring(db_, key_);
    return;
  }
  lines_.dismiss(*this);
  // SWAPDB takes the value to another database without asking when its alarm should ring.
  for (int db = 0; db < database_count; ++db) keyspace.ring(db, key_);
}

HeldLines::HeldLines(Keyspace& keyspace, Waiters& waiters) : keyspace_{keyspace}, waiters_{waiters} {}
HeldLines::~HeldLines() = default;

bool HeldLines::has_line(int db, View target) const {
  for (auto entry = lines_.lower_bound({db, target, {}}); entry != lines_.end(); ++entry) {
    const Line& line = *entry->second;
    if (line.db != db || line.target != target) break;
    const Value* value = keyspace_.find({db, target});
    if (!line.members.empty() && (value == nullptr || value->type().name == line.type_name)) return true;
  }
  return false;
}

bool HeldLines::is_behind(int db, View key, View part, const Claim& claim) const {
  const auto entry = lines_.find({db, claim.target, claim.type_name});
  if (entry == lines_.end()) return false;
  for (const auto& [rank, member] : entry->second->members) {
    if (member.holder->key_ != key || member.part != part) return rank.first <= claim.since;
    if (rank.first >= claim.since) break;
  }
  return false;
}

Holder* HeldLines::find(int db, View key) {
  const auto entry = holders_.find({db, key});
  return entry != holders_.end() && entry->second->summons_ ? entry->second.get() : nullptr;
}

Holder& HeldLines::enrol(int db, View key, std::shared_ptr<Summons> summons, Holder::Identify identify) {
  auto entry = holders_.find({db, key});
  if (entry == holders_.end()) {
    auto created = std::make_unique<Holder>(*this, db, key);
    const std::pair<int, View> name{db, created->key_};
    entry = holders_.emplace(name, std::move(created)).first;
  }
  Holder& holder = *entry->second;
  holder.summons_ = std::move(summons);
  holder.identify_ = identify;
  return holder;
}

void HeldLines::dismiss(Holder& holder) {
  while (!holder.places_.empty()) holder.leave(Bytes{holder.places_.begin()->first});
  holder.summons_.reset();
  dismissed_.insert(&holder);
}

void HeldLines::dismiss_all() {
  for (const auto& [name, holder] : holders_) {
    dismiss(*holder);
    keyspace_.ring(holder->db_, holder->key_);
  }
}

void HeldLines::sweep() {
  for (const Holder* holder : dismissed_) {
    if (!holder->summons_) holders_.erase(holders_.find({holder->db_, holder->key_}));
  }
  dismissed_.clear();
  for (const Line* line : emptied_) {
    if (line->members.empty()) lines_.erase(lines_.find({line->db, line->target, line->type_name}));
  }
  emptied_.clear();
}

HeldLines::Line& HeldLines::line_for(int db, View target, View type_name) {
  if (const auto entry = lines_.find({db, target, type_name}); entry != lines_.end()) return *entry->second;
  auto created = std::make_unique<Line>(keyspace_, db, target, type_name);
  const LineName name{db, created->target, created->type_name};
  return *lines_.emplace(name, std::move(created)).first->second;
}

}  // namespace millrace::limits
