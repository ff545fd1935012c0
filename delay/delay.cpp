#include "delay/delay.h"

#include "broker/engine/engine.h"
#include "broker/keyspace/elements.h"
#include "delay/commands.h"
#include "delay/courier.h"
#include "delay/effects.h"
#include "delay/supplies.h"

namespace millrace::delay {
namespace {

constexpr Elements elements{
    .size = [](const Value& value) { return content_of<SortedSet>(value).size(); },
    .walk =
        [](const Value& value, Elements::Start start, Elements::Visitor visit) {
          const auto& set = content_of<SortedSet>(value);
          const End from = start.from_end ? End::max : End::min;
          set.walk(set.all().part(from, start.skipped, SIZE_MAX), from,
                   [&](Entry entry) { return visit(entry.member, entry.score); });
        },
    .score_of = [](const Value& value, View member) { return content_of<SortedSet>(value).score_of(member); }};

}  // namespace

Delay::Delay(Registry& registry, Engine& engine)
    : supplies_{std::make_unique<Supplies>(Supplies{IdSource{static_cast<uint32_t>(engine.random()())}})},
      courier_{std::make_unique<Courier>(engine, supplies_->zones)} {
  registry.add_type<SortedSet, Add, Rescore, Remove, RemoveRanks, Schedule, Hold, DropActions, Reschedule, NoteTime,
                    RemoveDelivered>();
  registry.add_facet(type_of<SortedSet>, elements);
  add_facets(registry);
  registry.alarm<SortedSet>([this](const Write<SortedSet>& set) { courier_->serve(set); });
  const Registry::Group sorted_sets = registry.group("sortedset");
  declare_member_commands(sorted_sets);
  declare_pop_commands(sorted_sets);
  declare_range_commands(sorted_sets);
  declare_combine_commands(sorted_sets);
  declare_delay_command(registry.group("delay"), *supplies_);
}

Delay::~Delay() = default;

void Delay::start() { courier_->close_channels(); }

}  // namespace millrace::delay
