#include "broker/access/users.h"
#include "streams/commands.h"
#include "streams/custody.h"
#include "streams/dead_letters.h"
#include "streams/id_list.h"
#include "streams/refusals.h"

namespace millrace::streams {
namespace {

/// All of QPOLICY after its group.
struct PolicyOrOff {
  static constexpr Shape shape{.variable = true, .access = Access::write, .movable = true};
  std::optional<Policy> policy;

  static PolicyOrOff parse(Arguments& arguments) {
    if (arguments.size() == 1 && arguments.accept("OFF")) return {};
    return {Policy::parse(arguments)};
  }
};

/// All of QLEASE after its consumer.
struct LeaseChange {
  static constexpr Shape shape{.words = 5, .variable = true};
  bool extends = false;
  Millis time = 0;
  IdList list;

  static LeaseChange parse(Arguments& arguments) {
    const bool extends = arguments.accept("EXTEND");
    if (!extends && !arguments.accept("RETRY")) refuse("ERR expected EXTEND or RETRY after the consumer");
    const Millis time =
        take_option_integer(arguments, extends ? "EXTEND" : "RETRY", extends ? 1 : 0, Policy::longest_time);
    LeaseChange change{extends, time, arguments.take<IdList>()};
    if (!arguments.empty()) refuse("ERR there are more ids than the IDS count says");
    return change;
  }
};

enum LeaseAnswer : int8_t { not_pending = -1, not_yours = 0, done = 1 };

std::optional<Bytes> order_field_of(const std::optional<Policy>& policy) {
  return policy ? policy->order_by : std::nullopt;
}

Ok qpolicy(Call& call, Engine& engine, const Write<Stream>& stream, View group_name, const PolicyOrOff& wanted) {
  if (wanted.policy && wanted.policy->dead) engine.check_delegated(call, sample_letter_to(*wanted.policy->dead));
  const OpenGroup group = OpenGroup::require(engine, stream, group_name);
  const auto present = group->policy() ? std::optional{*group->policy()} : std::nullopt;
  if (wanted.policy && wanted.policy->dead == stream.name()) refuse("ERR DEAD must not be the stream itself");
  if (wanted.policy == present) return {};
  if (order_field_of(wanted.policy) != order_field_of(present) &&
      !(group->pending().empty() && group->parking().empty())) {
    refuse("ERR ORDERBY can be set, changed or removed only while the group has nothing pending or parked");
  }
  stream.emit(SetPolicy{group_name, wanted.policy});
  return {};
}

std::vector<int> qlease(Engine& engine, const Write<Stream>& stream, View group_name, View consumer_name,
                        const LeaseChange& change) {
  const OpenGroup group = OpenGroup::require(engine, stream, group_name);
  if (group->policy() == nullptr) refuse_missing_policy(group_name);
  const Consumer* consumer = group.volatile_state().see(consumer_name, engine.now());
  Custody custody{group};
  std::vector<int> answers;
  for (const Id id : change.list.ids) {
    const auto row = group->pending().find(id);
    const bool is_owner = row && consumer != nullptr && row->owner == consumer->number;
    if (is_owner) change.extends ? custody.extend(*row, change.time) : custody.release(*row, change.time);
    answers.push_back(is_owner ? done : (row ? not_yours : not_pending));
  }
  custody.finish();
  return answers;
}

}  // namespace

void declare_policy_commands(const Registry::Group& group) {
  group.add<qpolicy>({"QPOLICY",
                      "key group OFF|[LEASE ms] [BACKOFF min max] [MAXDELIVERIES count] [DEAD key|DISCARD] "
                      "[ORDERBY field] [MAXPENDING count] [RATE count ms]",
                      "Gives a group leases, retries, dead letters, ordering and limits.", Flags::fast | Flags::blind});
  group.add<qlease>({"QLEASE", "key group consumer EXTEND|RETRY ms IDS numids id [id ...]",
                     "Extends a consumer's leases, or gives its entries back for a retry after a delay.",
                     Flags::fast | Flags::blind});
}

}  // namespace millrace::streams
