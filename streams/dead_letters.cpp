#include "streams/dead_letters.h"

namespace millrace::streams {
namespace {

constexpr std::array<View, 6> trailer_names{"_q.stream",     "_q.group",  "_q.id",
                                            "_q.deliveries", "_q.reason", "_q.consumer"};
// How soon a dead-letter stream that was full, or of another type, is tried again.
constexpr Millis held_letter_delay = 100;

void write_letter(const OpenGroup& group, View destination, const Pending& row, Entry entry) {
  const Write<Stream>& stream = group.stream();
  if (destination == stream.name()) refuse("ERR the stream has been given the name of its own dead-letter stream");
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

// No commit comes between a letter and its acknowledgement, so a crash keeps both or neither.
void send_dead_letters(const OpenGroup& group, size_t limit) {
  Supervision& supervision = *group.volatile_state().edit_supervision();
  const Policy& policy = supervision.policy;
  if (!policy.dead && !policy.discard) return;
  const auto come_back_in = [&](Millis delay) { group.attend_by(monotonic_millis(group.engine().clock()) + delay); };

  for (; const auto row = group->pending().earliest(Standing::doomed); --limit) {
    if (limit == 0) return come_back_in(0);
    const auto entry = group.stream()->find(row->id);
    if (!entry) {
      group.write_off(row->id);
      continue;
    }
    try {
      if (policy.dead) write_letter(group, *policy.dead, *row, *entry);
    } catch (const CommandError& error) {
      supervision.hold_reason = error.what();
      return come_back_in(held_letter_delay);
    }
    group.stream().emit(Tally{.group = group.name(), .dead = 1});
    group.acknowledge(row->id);
  }
}

}  // namespace millrace::streams
