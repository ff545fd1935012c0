#include "streams/dead_letters.h"

#include "broker/limits/admission.h"

namespace millrace::streams {
namespace {

constexpr std::array<View, 6> trailer_names{"_q.stream",     "_q.group",  "_q.id",
                                            "_q.deliveries", "_q.reason", "_q.consumer"};

// A group is two parts of its holder, each named by one of these and the group's name.
constexpr char in_line = 'L';
constexpr char too_large = 'T';

Bytes part_name(char kind, View group) { return Bytes(1, kind).append(group); }

const limits::Summons* summons_in(const Stream& stream) {
  return stream.wakeups.held_letters ? stream.wakeups.held_letters->lock().get() : nullptr;
}

// A stream that has come to this key with held letters has lost its places, so every group must look at its own.
void recover_places(const Write<Stream>& stream) {
  if (!stream->wakeups.held_letters || !stream->wakeups.held_letters->expired()) return;
  Stream& state = stream.volatile_state();
  state.wakeups.held_letters.reset();
  state.wakeups.attend_to_policies(state.groups);
}

/// The places of one stream's groups in the lines for their dead-letter streams.
class Places {
 public:
  Places(Engine& engine, const Write<Stream>& stream) : lines_{engine.admission().held_lines()}, stream_{stream} {}

  /// Null if it has none.
  limits::Holder* holder() const {
    return stream_->wakeups.held_letters ? lines_.find(stream_.db(), stream_.name()) : nullptr;
  }

  limits::Holder& enrolled() const {
    if (limits::Holder* known = holder()) return *known;
    recover_places(stream_);
    const auto summons = std::make_shared<limits::Summons>();
    stream_.volatile_state().wakeups.held_letters = summons;
    return lines_.enrol(stream_.db(), stream_.name(), summons, [](const Value& value) {
      return &value.type() == &type_of<Stream> ? summons_in(content_of<Stream>(value)) : nullptr;
    });
  }

  bool is_behind(View group, const limits::Claim& claim) const {
    return !lines_.empty() && lines_.is_behind(stream_.db(), stream_.name(), part_name(in_line, group), claim);
  }

  void leave(char kind, View group) const {
    limits::Holder* known = holder();
    if (known == nullptr) return;
    known->leave(part_name(kind, group));
    if (!known->is_idle()) return;
    lines_.dismiss(*known);
    stream_.volatile_state().wakeups.held_letters.reset();
  }

 private:
  limits::HeldLines& lines_;
  const Write<Stream>& stream_;
};

std::optional<Pending> next_letter(const PendingList& pending) {
  const auto row = pending.earliest(Standing::doomed);
  return row && row->time < Pending::set_aside ? row : std::nullopt;
}

void shift_time(const OpenGroup& group, Pending row, Millis shift) {
  row.time += shift;
  group.stream().emit(Assign{group.name(), row});
}

// Letters stay set aside only for as long as the group waits for the limit that they failed. Returns false if there
// are more than `limit` to bring back.
bool bring_back_set_aside(const OpenGroup& group, const Places& places, size_t limit) {
  const auto& dead = group->policy()->dead;
  const limits::Holder* holder = places.holder();
  const bool waits = holder && dead && holder->waits_for(part_name(too_large, group.name()), *dead);
  if (waits && group->pending().first_set_aside()) return true;
  places.leave(too_large, group.name());
  for (; const auto row = group->pending().first_set_aside(); --limit) {
    if (limit == 0) return false;
    shift_time(group, *row, -Pending::set_aside);
  }
  return true;
}

void write_letter(const OpenGroup& group, View destination, const Pending& row, Entry entry) {
  const Write<Stream>& stream = group.stream();
  const IdText id{row.id};
  const Bytes deliveries = std::to_string(row.deliveries);
  const std::array<View, trailer_names.size()> values{stream.name(),
                                                      group.name(),
                                                      id.view(),
                                                      deliveries,
                                                      row.fatal ? "fatal" : "maxdeliveries",
                                                      group->name_of(row.last_owner)};
  auto fields = entry.words();
  for (size_t i = 0; i < values.size(); ++i) fields.insert(fields.end(), {trailer_names[i], values[i]});
  append_entry(group.engine(), stream.db(), destination, fields);
}

void bury(const OpenGroup& group, Id id) {
  group.stream().emit(Tally{.group = group.name(), .dead = 1});
  group.acknowledge(id);
}

// Returns false if the group now stands in line. No commit comes between a letter and its acknowledgement, so a crash
// keeps both or neither.
bool post(const OpenGroup& group, const Places& places, const Pending& row, Entry entry) {
  const View dead = *group->policy()->dead;
  const limits::Claim claim{dead, Stream::type_name, static_cast<double>(row.time)};
  Bytes reason;
  try {
    if (!places.is_behind(group.name(), claim)) {
      write_letter(group, dead, row, entry);
      bury(group, row.id);
      return true;
    }
  } catch (const limits::TooLarge& error) {
    places.enrolled().wait_for_limit(part_name(too_large, group.name()), dead, error.what());
    shift_time(group, row, Pending::set_aside);
    return true;
  } catch (const CommandError& error) {
    reason = error.what();
  }
  places.enrolled().wait(part_name(in_line, group.name()), claim, reason);
  group.volatile_state().edit_supervision()->held_letter = row.id;
  return false;
}

// Only a new name frees such a stream, so it waits as for a limit, where it holds up nobody.
bool is_its_own_destination(const OpenGroup& group, const Places& places) {
  if (group->policy()->dead != group.stream().name() || !next_letter(group->pending())) return false;
  places.enrolled().wait_for_limit(part_name(in_line, group.name()), group.stream().name(),
                                   "ERR the stream has been given the name of its own dead-letter stream");
  return true;
}

}  // namespace

std::optional<DeadLetter> DeadLetter::parse(Words words) {
  if (words.size() <= 2 * trailer_names.size()) return std::nullopt;
  const Words trailer = words.last(2 * trailer_names.size());
  for (size_t i = 0; i < trailer_names.size(); ++i) {
    if (trailer[2 * i] != trailer_names[i]) return std::nullopt;
  }
  const auto id = parse_id(trailer[5]);
  if (!id) return std::nullopt;
  return DeadLetter{words.first(words.size() - trailer.size()), trailer[1], trailer[3], *id};
}

void append_entry(Engine& engine, int db, View stream, Words fields) {
  std::vector<View> command{"XADD", stream, "*"};
  command.insert(command.end(), fields.begin(), fields.end());
  engine.run_internal(db, command);
}

void send_dead_letters(const OpenGroup& group, size_t limit) {
  const Places places{group.engine(), group.stream()};
  const Policy& policy = group.volatile_state().edit_supervision()->policy;
  if (!policy.dead && !policy.discard) return places.leave(in_line, group.name());
  if (!bring_back_set_aside(group, places, limit)) return group.attend_by(0);
  if (is_its_own_destination(group, places)) return;

  for (; const auto row = next_letter(group->pending()); --limit) {
    if (limit == 0) return group.attend_by(monotonic_millis(group.engine().clock()));
    if (const auto entry = group.stream()->find(row->id); !entry) {
      group.write_off(row->id);
    } else if (!policy.dead) {
      bury(group, row->id);
    } else if (!post(group, places, *row, *entry)) {
      return;
    }
  }
  places.leave(in_line, group.name());
}

void answer_summons(Engine& engine, const Write<Stream>& stream) {
  recover_places(stream);
  const Places places{engine, stream};
  const limits::Holder* holder = places.holder();
  if (holder == nullptr) return;
  auto parts = std::exchange(holder->summons().parts, {});
  if (std::exchange(holder->summons().changed, false)) {
    // A letter that has been acknowledged, claimed or deleted must not hold up its line.
    for (Bytes& part : holder->parts_at_front()) {
      const Group* group = stream->groups.find(View{part}.substr(1));
      const auto row = group && group->policy() ? next_letter(group->pending()) : std::nullopt;
      if (!row || row->id != group->supervision()->held_letter || !stream->find(row->id)) parts.insert(std::move(part));
    }
  }
  for (const View part : parts) {
    const OpenGroup group{engine, stream, part.substr(1)};
    const bool has_policy = group.exists() && group->policy() != nullptr;
    if (!has_policy || part.front() == too_large) places.leave(part.front(), group.name());
    if (has_policy) group.attend_by(0);
  }
}

void line_up_copy(Keyspace& keyspace, const KeyName& copy) {
  auto& held_letters = Write<Stream>{keyspace, copy.db, copy.name}.volatile_state().wakeups.held_letters;
  if (!held_letters) return;
  held_letters->reset();
  keyspace.ring(copy.db, copy.name);
}

Bytes hold_reason_of(const Stream& stream, View group) {
  const Group& held = *stream.groups.find(group);
  const Policy* policy = held.policy();
  if (policy == nullptr || (!policy->dead && !policy->discard)) return "the policy has neither DEAD nor DISCARD";
  return limits::reason_for(summons_in(stream), part_name(next_letter(held.pending()) ? in_line : too_large, group));
}

}  // namespace millrace::streams
