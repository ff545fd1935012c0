#include "server/moving/replayer.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "broker/commands/quote.h"
#include "broker/hashes/hash.h"
#include "broker/store/page_pool.h"
#include "persistence/rdb/file_reader.h"
#include "server/moving/stream_replay.h"

namespace millrace::moving {
namespace {

// How far Redis's clock may be ahead of ours for its expiries to be known as such.
constexpr Millis clock_tolerance = 1000;

Bytes name_command(View word) { return quote(absl::AsciiStrToUpper({word.data(), word.size()})); }

// Before 7.0, replicas get expiries as they were given. The commands of groups stamp their consumers.
Moment moment_for(Words words) {
  if (is_any_of(words[0], {"SET", "GETEX"})) {
    const Words options = words.subspan(std::min<size_t>(words.size(), is_keyword(words[0], "SET") ? 3 : 2));
    const bool is_relative = std::ranges::any_of(options, [](View word) { return is_any_of(word, {"EX", "PX"}); });
    return is_relative ? Moment::present : Moment::outset;
  }
  const bool needs_time = is_any_of(
      words[0], {"SETEX", "PSETEX", "EXPIRE", "PEXPIRE", "EVAL", "EVALSHA", "XGROUP", "XREADGROUP", "XAUTOCLAIM"});
  return needs_time ? Moment::present : Moment::outset;
}

// These change a string or a sorted set in a way that Millrace has no code for.
std::optional<View> key_of_absent_command(Words words) {
  if (is_any_of(words[0], {"PFADD", "PFMERGE", "GEOADD", "GEOSEARCHSTORE"})) return words[1];
  if (is_keyword(words[0], "PFDEBUG")) return words.back();
  if (is_any_of(words[0], {"GEORADIUS", "GEORADIUSBYMEMBER"})) {
    for (size_t i = words.size() - 2; i > 4; --i) {
      if (is_any_of(words[i], {"STORE", "STOREDIST"})) return words[i + 1];
    }
  }
  return std::nullopt;
}

}  // namespace

void Replayer::take(Words words) {
  if (is_keyword(words[0], "MULTI")) {
    if (!transaction_) transaction_.emplace();
  } else if (is_keyword(words[0], "EXEC")) {
    if (!transaction_) return;
    for (const StoredRequest& request : *transaction_) run(request.words());
    transaction_.reset();
  } else if (transaction_) {
    transaction_->emplace_back(words);
  } else {
    run(words);
  }
}

Bytes Replayer::last_write() const { return name_command(last_command_) + " on " + quote(last_key_); }

void Replayer::run(Words words) {
  // PFCOUNT changes only a cached sum.
  if (is_any_of(words[0], {"PING", "REPLCONF", "PUBLISH", "SPUBLISH", "PFCOUNT"})) return;
  if (const auto db = is_keyword(words[0], "SELECT") ? parse_integer(words.back()) : std::nullopt; db && *db >= 0) {
    db_ = *db;
    return;
  }
  const bool has_database = db_ >= 0 && db_ < database_count;
  const int db = has_database ? static_cast<int>(db_) : 0;
  const View key = words.size() > 1 ? words[1] : View{};
  if (!has_database || !is_expiry(db, words)) {
    ++writes_;
    last_command_ = words[0];
    last_key_ = key;
  }
  if (!has_database && !is_any_of(words[0], {"FLUSHALL", "SWAPDB", "FUNCTION", "SCRIPT"})) {
    if (!is_keyword(words[0], "FLUSHDB")) omissions_.add_beyond_databases(db_, key);
    return;
  }
  PagePool::of_thread().relieve_if_full();
  try {
    apply(db, words);
  } catch (const CommandError& error) {
    note_failure(db, words, error.what());
  }
}

bool Replayer::is_expiry(int db, Words words) {
  const bool removes_key = words.size() == 2 && is_any_of(words[0], {"DEL", "UNLINK"});
  if (!removes_key && !(words.size() > 2 && is_keyword(words[0], "HDEL"))) return false;
  const Value* value = destination_.keyspace().find({db, words[1]});
  if (value == nullptr) return true;
  if (removes_key ? value->expires_at() == never : &value->type() != &type_of<hashes::Hash>) return false;
  const Millis now = destination_.real_clock().unix_millis() + clock_tolerance;
  if (removes_key) return value->expires_at() < now;
  const auto& hash = content_of<hashes::Hash>(*value);
  return std::ranges::all_of(words.subspan(2), [&](View field) { return hash.expiry_of(field) < now; });
}

void Replayer::apply(int db, Words words) {
  if (replay_stream_command(destination_, db, words)) return;
  if (words.size() > 3 && is_any_of(words[0], {"RESTORE", "RESTORE-ASKING"})) return restore_key(db, words);
  if (words.size() > 2 && is_keyword(words[0], "FUNCTION") && is_keyword(words[1], "RESTORE")) {
    return restore_libraries(words);
  }
  if (words.size() > 1 && destination_.engine().registry().find(words[0]) == nullptr) return apply_unknown(db, words);
  destination_.run(db, words, moment_for(words));
}

// The commands of modules and of arrays have their key first, nearly all.
void Replayer::apply_unknown(int db, Words words) {
  const std::optional<View> known_key = key_of_absent_command(words);
  const View key = known_key.value_or(words[1]);
  if (omissions_.has_stand_in(db, key)) return;
  if (!known_key && destination_.keyspace().find({db, key}) != nullptr) refuse("ERR unknown command");
  omissions_.stand_in(db, key, fmt::format("was written by {}, which Millrace lacks", name_command(words[0])));
}

void Replayer::restore_key(int db, Words words) {
  if (const auto what = rdb::describe_foreign_payload(words[3]))
    return omissions_.stand_in(db, words[1], "is " + *what);
  // Redis may have replaced a key that had expired.
  std::vector<View> replacing{words.begin(), words.end()};
  replacing.front() = "RESTORE";
  replacing.emplace_back("REPLACE");
  const bool is_absolute = std::ranges::any_of(words.subspan(4), [](View word) { return is_keyword(word, "ABSTTL"); });
  destination_.run(db, replacing, is_absolute ? Moment::outset : Moment::present);
}

void Replayer::restore_libraries(Words words) {
  const Import& plan = destination_.plan();
  const auto sources = rdb::libraries_in(words[2], {plan.proto_max_bulk_len, plan.client_query_buffer_limit});
  if (is_keyword(words.back(), "FLUSH")) destination_.run(0, std::array<View, 2>{"FUNCTION", "FLUSH"});
  for (const Bytes& source : sources) destination_.run(0, std::array<View, 4>{"FUNCTION", "LOAD", "REPLACE", source});
}

// Redis logs only what has worked. So either the command has met a stand-in, or Millrace differs.
void Replayer::note_failure(int db, Words words, View error) {
  std::vector<KeyUse> keys;
  try {
    keys = destination_.engine().inspect(db, words);
  } catch (const CommandError&) {
    if (words.size() > 1) keys.push_back({words[1]});
  }
  const auto lacking =
      std::ranges::find_if(keys, [&](const KeyUse& key) { return omissions_.has_stand_in(db, key.name); });
  if (lacking == keys.end() || is_any_of(words[0], {"EVAL", "EVALSHA"})) {
    const Bytes key = keys.empty() ? "" : " on " + name_key(db, keys.front().name);
    omissions_.add(fmt::format("the command {}{} fails here: {}", name_command(words[0]), key, quote(error)));
    return;
  }
  for (const KeyUse& key : keys) {
    if (key.written) omissions_.stand_in(db, key.name, "was made from " + name_key(db, lacking->name));
  }
}

}  // namespace millrace::moving
