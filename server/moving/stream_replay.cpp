#include "server/moving/stream_replay.h"

#include "streams/entry_effects.h"
#include "streams/idempotent_add.h"
#include "streams/policy_effects.h"

namespace millrace::moving {
namespace {

using streams::Stream;

/// An XADD or XTRIM. Redis has made its trimming exact but left the LIMIT, and has chosen its id but left the IDMP.
struct LoggedAddition {
  absl::InlinedVector<View, 32> accepted;
  Words token;
  Words entry;  // The id, fields and values.

  explicit LoggedAddition(Words words) : accepted{words[0], words[1]}, entry{words.subspan(2)} {
    bool is_approximate = false;
    Words limit;
    while (!entry.empty()) {
      const View option = entry.front();
      if (is_any_of(option, {"NOMKSTREAM", "KEEPREF", "DELREF", "ACKED"})) {
        keep(take(1));
      } else if (is_any_of(option, {"MAXLEN", "MINID"}) && entry.size() > 1) {
        is_approximate = entry[1] == "~";
        keep(take(is_approximate || entry[1] == "=" ? 3 : 2));
      } else if (is_keyword(option, "LIMIT")) {
        limit = take(2);
      } else if (is_any_of(option, {"IDMP", "IDMPAUTO"})) {
        token = take(is_keyword(option, "IDMP") ? 3 : 2);
      } else {
        break;
      }
    }
    if (is_approximate) keep(limit);
    keep(entry);
  }

 private:
  Words take(size_t count) {
    if (count > entry.size()) refuse_syntax();
    return std::exchange(entry, entry.subspan(count)).first(count);
  }
  void keep(Words words) { accepted.insert(accepted.end(), words.begin(), words.end()); }
};

void remember(const Write<Stream>& stream, streams::Token token, streams::Id id) {
  if (!stream.exists()) refuse("ERR no such key");
  if (stream->idempotency.find(token) == id) return;
  // Redis does not log that a token's time is up. If it has forgotten this one, it has forgotten the older ones too.
  while (stream->idempotency.find(token)) stream.emit(streams::ForgetOldestToken{});
  stream.emit(streams::RememberToken{token, id});
}

void replay_addition(Destination& destination, int db, Words words) {
  const LoggedAddition addition{words};
  const bool lacks_id = !addition.entry.empty() && addition.entry.front() == "*";
  if (addition.token.empty()) {
    return destination.run(db, addition.accepted, lacks_id ? Moment::present : Moment::outset);
  }
  const Write<Stream> stream{destination.keyspace(), db, words[1]};
  if (lacks_id) {
    // That is how a duplicate is logged.
    if (stream.exists()) stream.emit(streams::CountDuplicate{});
    return;
  }
  destination.run(db, addition.accepted);
  Call call = destination.call_for(db, words);
  Arguments arguments{call, addition.token};
  streams::TokenOption option;
  option.accept(arguments);
  option.complete(addition.entry.subspan(1));
  remember(stream, option.token(), stream->history.last_id);
}

// Before 7.2, a group's read is logged only as a claim of each entry, which leaves the group's count of reads behind.
void count_read(const Write<Stream>& stream, Words words) {
  const streams::Group* group = stream->groups.find(words[2]);
  if (group == nullptr || !is_keyword(words[words.size() - 2], "LASTID") || words.back() != words[5]) return;
  const streams::Id id = streams::to_id(words[5]);
  if (id <= group->progress.last_delivered) return;
  stream.emit(streams::Advance{words[2], stream->advance(group->progress, id)});
}

}  // namespace

bool replay_stream_command(Destination& destination, int db, Words words) {
  if (words.size() < 3) return false;
  if (is_any_of(words[0], {"XADD", "XTRIM"})) {
    replay_addition(destination, db, words);
  } else if (is_keyword(words[0], "XCLAIM") && words.size() > 5) {
    count_read({destination.keyspace(), db, words[1]}, words);
    destination.run(db, words, Moment::present);
  } else if (is_keyword(words[0], "XIDMPRECORD") && words.size() == 5 && !words[2].empty() && !words[3].empty()) {
    remember({destination.keyspace(), db, words[1]}, {words[2], words[3]}, streams::to_id(words[4]));
  } else {
    return false;
  }
  return true;
}

}  // namespace millrace::moving
