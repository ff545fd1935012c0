#include "streams/streams.h"

#include "streams/commands.h"
#include "streams/entry_effects.h"
#include "streams/policy_effects.h"

namespace millrace::streams {

void register_streams(Registry& registry, Engine& engine) {
  registry.add_type<Stream, Append, Trim, Delete, SetHistory, PlaceGroup, DropGroup, AddConsumer, DropConsumer,
                    MarkActive, Deliver, Assign, Acknowledge, SetPolicy, Advance, Park, Tally, DeleteConsumed, Prune,
                    RememberToken, CountDuplicate, ForgetOldestToken, SetTokenWindow, SetTokenCounts>();
  add_facets(registry);
  add_queueing(registry);
  registry.alarm<Stream>([&engine](const Write<Stream>& stream) { attend(engine, stream); });
  const Registry::Group group = registry.group("stream");
  declare_entry_commands(group);
  declare_removal_commands(group);
  declare_idempotency_commands(group);
  declare_read_commands(group);
  declare_group_commands(group);
  declare_pending_commands(group);
  declare_nack_command(group);
  declare_info_commands(group);
  declare_policy_commands(group);
  declare_redrive_command(group);
}

void forget_leases(Keyspace& keyspace) {
  for (int db = 0; db < database_count; ++db) {
    std::vector<Bytes> keys;
    keyspace.values(db).for_each([&](uint64_t /*hash*/, const Value& value) {
      if (&value.type() == &type_of<Stream>) keys.emplace_back(value.key());
    });
    for (const View key : keys) {
      Stream& stream = Write<Stream>{keyspace, db, key, Intent::replay}.volatile_state();
      stream.groups.for_each([&](View name, const Group& group) {
        if (group.policy()) stream.groups.edit(name)->edit_supervision()->lease_clock.reset();
      });
      stream.wakeups.attend_to_policies(stream.groups);
      keyspace.arm(db, *keyspace.edit({db, key}));
    }
  }
}

}  // namespace millrace::streams
