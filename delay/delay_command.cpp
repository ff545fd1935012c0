#include "broker/access/users.h"
#include "broker/engine/engine.h"
#include "broker/limits/admission.h"
#include "broker/limits/demand.h"
#include "delay/action.h"
#include "delay/commands.h"
#include "delay/corrector.h"
#include "delay/effects.h"
#include "delay/recurrence.h"
#include "delay/supplies.h"

namespace millrace::delay {
namespace {

// A scheduled XADD must add an entry whenever it fires, so nothing may make it depend on what the stream holds then.
void check_xadd(Arguments arguments) {
  while (!arguments.accept("*")) {
    if (arguments.accept("MAXLEN") || arguments.accept("MINID")) {
      if (!arguments.accept("~")) arguments.accept("=");
      arguments.take();
    } else if (arguments.accept("LIMIT")) {
      arguments.take();
    } else if (arguments.accept("NOMKSTREAM") || arguments.accept("IDMP") || arguments.accept("IDMPAUTO")) {
      refuse("ERR a delayed XADD cannot use NOMKSTREAM, IDMP or IDMPAUTO");
    } else if (!arguments.accept("KEEPREF") && !arguments.accept("DELREF") && !arguments.accept("ACKED")) {
      refuse("ERR a delayed XADD must use * as its id");
    }
  }
}

struct Attached {
  static constexpr int min_words = 3;
  Words command;
  std::vector<KeyUse> keys;

  /// The first word must be a verb.
  static Attached of(Call& call, Words command) {
    if (command.size() < min_words) refuse(fmt::format("ERR {} needs a target and a message", command.front()));
    if (named<Verb>(command.front()) == Verb::xadd) check_xadd({call, command.subspan(2)});
    auto keys = call.engine.inspect(call.db, command);
    if (call.inspected) call.inspected->insert(call.inspected->end(), keys.begin(), keys.end());
    return {command, std::move(keys)};
  }
};

struct Order {
  // A request that lacks a time or a value gets as far as the parser, which can say so.
  static constexpr Shape shape{
      .words = Attached::min_words, .variable = true, .access = Access::write, .movable = true};
  Options options;
  Attached attached;

  static Order parse(Arguments& arguments) {
    Words words = arguments.take<Words>();
    const Options options = Options::take(words);
    return {options, Attached::of(arguments.call(), words)};
  }
};

void check_target_names(View set, const Attached& attached) {
  for (const KeyUse& target : attached.keys) {
    if (target.written && target.name == set) refuse("ERR the target must not be the sorted set itself");
  }
}

void check_targets(Call& call, View set, const Attached& attached) {
  check_target_names(set, attached);
  for (const KeyUse& target : attached.keys) {
    const Value* value = target.written ? call.keyspace.open({call.db, target.name}, Intent::write) : nullptr;
    if (value != nullptr && &value->type() != target.type) refuse_wrong_type();
  }
}

void check_size(Call& call, const Order& order) {
  const View stamp = order.options.rule.stamp;
  if (stamp.empty()) return call.engine.admission().admit_for_later(call, order.attached.command);
  const Bytes time = std::to_string(call.engine.now());
  std::vector<View> stamped{order.attached.command.begin(), order.attached.command.end()};
  stamped.insert(stamped.end(), {stamp, time});
  call.engine.admission().admit_for_later(call, stamped);
}

bool meets_condition(const SortedSet& set, View id, Options::Condition condition) {
  using enum Options::Condition;
  return condition == always || set.score_of(id).has_value() == (condition == if_existing);
}

Millis time_after(const Clock& clock, Millis delay) {
  // The part of this millisecond that has passed must not count towards a delay.
  const Millis time = std::chrono::ceil<std::chrono::milliseconds>(clock.wall()).count() + delay;
  if (time > latest_time) refuse("ERR the due time is out of range");
  return time;
}

struct Start {
  double score;
  Progress progress;
};

// A member that is registered again at each boot must go on where it was, or frequent deploys would starve it.
std::optional<Start> resume(const SortedSet& set, View id, const Options& options) {
  if (options.delay || options.time) return std::nullopt;
  const auto score = set.score_of(id);
  const auto stored = score ? set.action_of(id) : std::nullopt;
  if (!stored) return std::nullopt;
  auto [rule, progress] = Plan::decode(Action::split(*stored).rule);
  if (!options.rule.has_ticks_of(rule)) return std::nullopt;
  if (options.rule.times != rule.times) progress.fired = 0;
  return Start{*score, progress};
}

Start start_afresh(Engine& engine, const Options& options, const Zone& zone) {
  const Rule& rule = options.rule;
  Progress progress;
  if (options.time) {
    progress.tick = *options.time;
  } else if (options.delay || rule.interval != 0) {
    progress.tick = time_after(engine.clock(), options.delay.value_or(rule.interval));
  } else {
    progress.tick = grid_of({rule}, zone).first_after(engine.now());
  }
  if (options.time && rule.recurs()) {
    // No tick before the member was registered counts as missed.
    progress.is_set_by_hand = progress.tick < engine.now();
    progress.is_absolute = !progress.is_set_by_hand;
  }
  return {static_cast<double>(progress.tick), rule.recurs() ? progress : Progress{}};
}

void qdelay(Call& call, Supplies& supplies, const Write<SortedSet>& set, View id, const Order& order) {
  const auto& [options, attached] = order;
  const Rule& rule = options.rule;
  call.engine.check_delegated(call, attached.command);
  set.check_type();
  check_targets(call, set.name(), attached);
  const Zone& zone = supplies.zones.require(rule.zone);

  IdSource::Id chosen{};
  if (id == "*") {
    do chosen = supplies.ids.next(call.engine.now(), set->last_serial());
    while (set->score_of(chosen.text));
    id = chosen.text;
  }
  if (!meets_condition(set.get(), id, options.condition)) {
    call.reply.null();
    return;
  }
  check_size(call, order);
  const auto resumed = resume(set.get(), id, options);
  const auto [score, progress] = resumed ? *resumed : start_afresh(call.engine, options, zone);
  if (progress.tick > rule.last_time()) refuse(fmt::format("ERR UNTIL is before the next tick, {}", progress.tick));

  set.emit(Schedule{{score, id}, Action::encode(Plan{rule, progress}.encode(), attached.command), chosen.serial});
  if (rule.recurs()) note_time(set, call.engine.now());
  call.reply.bulk(id);
}

void qdelay_demand(Demand& demand, Call& call, const Write<SortedSet>& set, View id, const Order& order) {
  set.check_type();
  check_targets(call, set.name(), order.attached);
  demand.forbid_waiting();
  if (order.options.condition == Options::Condition::if_existing) return;
  const size_t command_size = Action::split(Action::encode({}, order.attached.command)).command.size();
  if (id == "*") {
    demand.add(IdSource::id_size + command_size);
  } else if (!set->score_of(id)) {
    demand.add_once(id, id.size() + command_size);
  }
}

}  // namespace

void check_action(Call& call, View set, Words command) {
  check_target_names(set, Attached::of(call, command));
  call.engine.check_delegated(call, command);
}

void declare_delay_command(const Registry::Group& group, Supplies& supplies) {
  group.add<qdelay, qdelay_demand>(
      {"QDELAY",
       "key id|* [NX|XX] IN|AT|EVERY|CRON when [EVERY|CRON then] [TZ zone] [TIMES n] [UNTIL unix-ms] "
       "[MISSED ONCE|SKIP|ALL] [STAMP field] LPUSH|RPUSH|XADD|PUBLISH|SPUBLISH target arg [arg ...]",
       "Schedules a message for a list, a stream or a channel, once or again and again.",
       Flags::fast | Flags::grows | Flags::blind},
      &supplies);
}

}  // namespace millrace::delay
