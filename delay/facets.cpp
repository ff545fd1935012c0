#include "broker/engine/engine.h"
#include "broker/keyspace/inspection.h"
#include "broker/keyspace/neutral.h"
#include "broker/keyspace/queueing.h"
#include "delay/action.h"
#include "delay/commands.h"
#include "delay/corrector.h"
#include "delay/effects.h"
#include "delay/rule.h"
#include "delay/zone.h"

namespace millrace::delay {
namespace {

View encoding(const Value& value) {
  constexpr size_t max_listpack_members = 128;
  const auto& set = content_of<SortedSet>(value);
  bool is_small = set.size() <= max_listpack_members;
  set.walk(set.all(), End::min, [&](Entry entry) { return is_small &= entry.member.size() <= max_listpack_string; });
  return is_small ? "listpack" : "skiplist";
}

// The table of members holds what their order does.
size_t memory(const Value& value) {
  const auto& set = content_of<SortedSet>(value);
  return sizeof(SortedSet) + 2 * memory_of(set.order()) + memory_of(set.agenda().records());
}

void strip(Keyspace& keyspace, const KeyName& copy) {
  Write<SortedSet>{keyspace, copy.db, copy.name}.emit(DropActions{});
}

neutral::SortedSet describe(const SortedSet& set, neutral::Arena& arena) {
  neutral::SortedSet form;
  form.members.reserve(set.size());
  set.walk(set.all(), End::min, [&](Entry entry) {
    auto& member = form.members.emplace_back(neutral::SortedSet::Member{entry.member, entry.score});
    if (const auto stored = set.action_of(entry.member)) {
      const Action action{*stored};
      for (Bytes& word : Plan::decode(action.rule()).words()) member.action.push_back(arena.keep(std::move(word)));
      member.action.insert(member.action.end(), action.words().begin(), action.words().end());
    }
  });
  return form;
}

void check(const neutral::SortedSet& form, Call& call, View key) {
  Zones zones;
  for (const auto& member : form.members) {
    Words words = member.action;
    if (words.empty()) continue;
    const auto [rule, progress] = Plan::take(words);
    if (rule.recurs() && !progress.is_set_by_hand && member.score != static_cast<double>(progress.tick)) {
      throw CorruptData{"a recurring member's score is not its tick"};
    }
    zones.require(rule.zone);
    check_action(call, key, words);
  }
}

void build(const neutral::SortedSet& form, const Write<SortedSet>& set) {
  for (const auto& [name, score, action] : form.members) {
    if (action.empty()) {
      set.emit(Add{{score, name}});
      continue;
    }
    Words words = action;
    const Plan plan = Plan::take(words);
    set.emit(Schedule{{score, name}, Action::encode(plan.encode(), words), 0});
    if (plan.rule.recurs()) note_time(set, std::max<Millis>(plan.progress.last_firing, 1));
  }
}

void for_each_action(const Value& value, const Delegations::Visitor& visit) {
  const auto& set = content_of<SortedSet>(value);
  if (set.agenda().size() == 0) return;
  set.walk(set.all(), End::min, [&](Entry entry) {
    if (const auto stored = set.action_of(entry.member)) visit(Action{*stored}.words());
  });
}

Backlog backlog(const Value& value) {
  const auto& set = content_of<SortedSet>(value);
  return {set.size(), set.bytes()};
}

Vitals set_vitals(const Value& value, Effort effort) {
  const Agenda& agenda = content_of<SortedSet>(value).agenda();
  Vitals vitals{.backlog = backlog(value), .scheduled = agenda.size()};
  vitals.is_estimate = !agenda.empty() && effort == Effort::counters;
  if (agenda.empty() || vitals.is_estimate) return vitals;
  vitals.held = agenda.count_held();
  if (const Millis due = agenda.first_due_time(); due != never) vitals.next_due = due;
  return vitals;
}

void report_set(const Value& value, Engine& engine, Report& report) {
  const Agenda& agenda = content_of<SortedSet>(value).agenda();
  const Millis now = engine.now();
  report.add("armed", agenda.size());
  report.add("due", agenda.count_due(now));
  report.add("held", agenda.count_held());
  report.add("lateness", agenda.lateness(now));
}

Report::Fact fact_if(bool is_known, Report::Fact fact) { return is_known ? std::move(fact) : Report::Fact{}; }

bool report_member(const Value& value, View member, Engine& /*engine*/, Report& report) {
  const auto& set = content_of<SortedSet>(value);
  if (!set.score_of(member)) return false;
  const auto stored = set.action_of(member);
  const auto action = stored ? std::optional{Action{*stored}} : std::nullopt;
  const Words command = action ? action->words() : Words{};
  const auto [rule, progress] = Plan::decode(action ? action->rule() : View{});
  const View lane = action ? set.lane_of(member) : lanes::main;
  report.add("command", fact_if(action.has_value(), std::vector<Bytes>(command.begin(), command.end())));
  report.add("rule", fact_if(action && !action->rule().empty(), rule.words()));
  report.add("last-firing", fact_if(progress.last_firing != 0, progress.last_firing));
  report.add("fired", fact_if(rule.recurs(), progress.fired));
  report.add("remaining", fact_if(rule.times != 0, rule.times - progress.fired));
  report.add("missed", fact_if(rule.recurs(), progress.missed));
  report.add("hold-reason", fact_if(lane != lanes::main, set.agenda().hold_reason(lane)));
  return true;
}

}  // namespace

void add_facets(Registry& registry) {
  registry.add_facet(type_of<SortedSet>, Queueing{.backlog = backlog,
                                                  .report = report_set,
                                                  .part_keyword = "MEMBER",
                                                  .report_part = report_member,
                                                  .vitals = set_vitals});
  registry.add_facet(type_of<SortedSet>, Inspection{encoding, memory});
  registry.add_facet(type_of<SortedSet>, AfterCopy{strip});
  registry.add_facet(type_of<SortedSet>, Delegations{.for_each = for_each_action, .are_copied = false});
  registry.add_facet(type_of<SortedSet>, neutral::conversion<SortedSet, neutral::SortedSet, describe, build, check>());
}

}  // namespace millrace::delay
