#include "broker/limits/admission.h"

#include <fmt/format.h>

#include "broker/commands/quote.h"
#include "broker/limits/commands.h"
#include "broker/limits/demand.h"
#include "broker/limits/setting.h"

namespace millrace::limits {
namespace {

enum class Verdict : uint8_t { fits, behind_others, full, too_large };

Bytes error_for(Verdict verdict, View key) {
  if (verdict == Verdict::too_large) return fmt::format("QFULL the write is larger than the limit of {}", quote(key));
  return fmt::format("QFULL the queue {} is full", quote(key));
}

Backlog backlog_of(Engine& engine, int db, View key) {
  const Value* value = engine.keyspace().open({db, key}, Intent::write);
  const Queueing* queueing = queueing_of(engine, value);
  return queueing ? queueing->backlog(*value) : Backlog{};
}

Verdict judge(const Limit& limit, Backlog held, Backlog added, bool others_wait) {
  if (added.depth > limit.max_depth || added.bytes > limit.max_bytes) return Verdict::too_large;
  if (added.depth > 0 && held.depth > limit.max_depth - added.depth) return Verdict::full;
  if (held.bytes > limit.max_bytes - added.bytes) return Verdict::full;
  return others_wait ? Verdict::behind_others : Verdict::fits;
}

// A closed queue is only full: what is held for it keeps its order.
bool is_oversized(const Limit& limit, Backlog added) {
  return limit.max_depth > 0 && judge(limit, {}, added, false) == Verdict::too_large;
}

Demand demand_of(const Call& call, const Command& command, Words words) {
  Demand demand;
  Call survey{call.engine, call.keyspace, call.session, call.reply, command, words, call.db, call.origin};
  survey.demand = &demand;
  command.state_demand(survey);
  return demand;
}

bool is_awaited(Engine& engine, int db, View key) {
  return engine.parked_producers(db, key) > 0 || engine.admission().held_lines().has_line(db, key);
}

/// Follows a transaction without running it. Of what its commands take out, it sees only whole keys go.
class Forecast {
 public:
  explicit Forecast(Call& exec) : exec_{exec}, db_{exec.db} {}

  int db() const { return db_; }

  /// The verdict on this request and the earlier ones on its key.
  Verdict follow(const Command& command, Words words) {
    Call call{exec_.engine, exec_.keyspace, exec_.session, exec_.reply, command, words, db_, Origin::transaction};
    try {
      if (command.state_demand) return add(call);
      follow_other(call);
    } catch (const CommandError&) {  // NOLINT(bugprone-empty-catch): it will fail in its turn, and change nothing.
    }
    return Verdict::fits;
  }

 private:
  struct Queue {
    std::optional<Limit> limit;
    bool deleted = false;
    Demand demand;
  };

  Queue& queue_named(View key) {
    const auto [entry, is_new] = queues_.try_emplace({db_, key});
    Queue& queue = entry->second;
    if (is_new && flushed_[db_]) {
      queue.deleted = true;
    } else if (const Limit* limit = is_new ? limit_of(exec_.keyspace, db_, key) : nullptr) {
      queue.limit = *limit;
    }
    return queue;
  }

  Verdict add(Call& call) {
    const View key = call.words[1];
    Queue& queue = queue_named(key);
    const Backlog before = queue.demand.total();
    call.demand = &queue.demand;
    call.command.state_demand(call);
    const Backlog added = queue.demand.total();
    if (!queue.limit || (added.depth == before.depth && added.bytes == before.bytes)) return Verdict::fits;
    return judge(*queue.limit, queue.deleted ? Backlog{} : backlog_of(call.engine, db_, key), added,
                 !flushed_[db_] && is_awaited(call.engine, db_, key));
  }

  void follow_other(Call& call) {
    const View id = call.command.id;
    Arguments arguments{call, call.words.subspan(1)};
    if (id == "select") {
      db_ = static_cast<int>(arguments.take_integer(0, database_count - 1, "ERR"));
    } else if (id == "qlimit") {
      Queue& queue = queue_named(arguments.take());
      queue.limit = arguments.take<Setting>().limit;
    } else if (id == "del" || id == "unlink") {
      for (const View key : arguments.take<Words>()) {
        Queue& queue = queue_named(key);
        queue = {.limit = queue.limit, .deleted = true};
      }
    } else if (id == "flushdb" || id == "flushall") {
      call.engine.inspect(db_, call.words);
      const auto is_cleared = [&](int db) { return db == db_ || id == "flushall"; };
      for (int db = 0; db < database_count; ++db) flushed_[db] |= is_cleared(db);
      std::erase_if(queues_, [&](const auto& entry) { return is_cleared(entry.first.first); });
    }
  }

  Call& exec_;
  int db_;
  std::array<bool, database_count> flushed_{};
  std::map<std::pair<int, View>, Queue> queues_;
};

bool may_meet_limit(const Call& exec, const Transaction& transaction) {
  int db = exec.db;
  bool any_limit = false;
  for (const auto& [command, request] : transaction.queue) {
    if (command->state_demand) {
      if (any_limit || limit_of(exec.keyspace, db, request.words()[1])) return true;
    } else if (const View id = command->id; id == "qlimit") {
      any_limit = true;
    } else if (id == "select") {
      const int64_t selected = parse_integer(request.words()[1]).value_or(-1);
      if (selected >= 0 && selected < database_count) db = static_cast<int>(selected);
    }
  }
  return false;
}

}  // namespace

bool Admission::admit(Call& call) {
  const View key = call.words[1];
  const StoredLimit* stored = stored_limit_of(call.keyspace, call.db, key);
  if (stored == nullptr) return true;
  const Demand demand = demand_of(call, call.command, call.words);
  if (demand.empty()) return true;

  const Limit& limit = stored->limit;
  const bool under_way = is_under_way(call.origin);
  // A parked producer that runs is the first of those. The broker's own messages have had their turn in the held lines.
  const bool is_parked = call.session.is_blocked();
  const bool others_wait = !under_way && call.origin != Origin::broker &&
                           (is_parked ? held_lines_.has_line(call.db, key) : is_awaited(engine_, call.db, key));
  const Verdict verdict = judge(limit, backlog_of(engine_, call.db, key), demand.total(), others_wait);
  if (verdict == Verdict::fits) return true;

  if (under_way && (call.origin == Origin::transaction || !limit.strict)) {
    ++stored->overshoot;
    ++engine_.stats().queue_overshoot;
    return true;
  }
  if (call.origin == Origin::broker) {
    if (is_oversized(limit, demand.total())) throw TooLarge{error_for(verdict, key)};
    refuse(error_for(Verdict::full, key));
  }
  const bool has_time = limit.wait > 0 || (is_parked && verdict == Verdict::behind_others);
  if (call.origin == Origin::client && has_time && demand.may_wait() && verdict != Verdict::too_large) {
    call.wait = std::make_unique<Wait>(Wait::for_room_in(key, {std::chrono::milliseconds{limit.wait}}));
    return false;
  }
  count_refusal(call.db, key);
  refuse(error_for(verdict, key));
}

void Admission::admit_for_later(Call& call, Words request) {
  const View key = request[1];
  const Limit* limit = limit_of(call.keyspace, call.db, key);
  if (limit == nullptr || is_under_way(call.origin)) return;
  const Command& command = engine_.registry().resolve(request);
  if (!command.state_demand || !is_oversized(*limit, demand_of(call, command, request).total())) return;
  count_refusal(call.db, key);
  refuse(error_for(Verdict::too_large, key));
}

bool Admission::is_under_way(Origin origin) const {
  if (origin == Origin::script) return writes() != writes_before_job_;
  return origin == Origin::transaction;
}

Bytes Admission::time_out(int db, View key) {
  count_refusal(db, key);
  return error_for(Verdict::full, key);
}

void Admission::count_refusal(int db, View key) {
  if (const StoredLimit* stored = stored_limit_of(engine_.keyspace(), db, key)) ++stored->refusals;
  ++engine_.stats().queue_refusals;
}

void Admission::begin_transaction(Call& call, const Transaction& transaction) {
  if (may_meet_limit(call, transaction)) {
    Forecast forecast{call};
    for (const auto& [command, request] : transaction.queue) {
      const Verdict verdict = forecast.follow(*command, request.words());
      if (verdict == Verdict::fits) continue;
      const View key = request.words()[1];
      count_refusal(forecast.db(), key);
      refuse("EXECABORT Transaction discarded because of: " + error_for(verdict, key));
    }
  }
  in_transaction_ = true;
  writes_before_job_ = writes();
}

}  // namespace millrace::limits
