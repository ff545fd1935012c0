#include "tests/shards/shard_test.h"

#include "cluster/shards/slot_image.h"
#include "server/broker.h"

namespace millrace::test {

using cluster::parse_slots;

void ShardTest::SetUp() {
  start_shards();
  write(halves());
}

void ShardTest::start_shards() {
  give_data(a, "RPUSH q 0");
  give_data(d, "RPUSH bar 0");
  d.settings.group = other_group;
  for (Machine& machine : world.machines) {
    machine.settings.cluster = cluster_name;
    machine.start();
  }
  settle_shards();
  ASSERT_EQ(world.leader_of(group), &a);
  ASSERT_EQ(world.leader_of(other_group), &d);
}

cluster::SlotMap ShardTest::halves() {
  return {.token = 7, .version = 1, .groups = {{"g", *parse_slots("8192-16383")}, {"h", *parse_slots("0-8191")}}};
}

void ShardTest::write(const cluster::SlotMap& next) {
  world.write_map(cluster_name, next);
  world.run_for(10ms);
}

void ShardTest::begin_move(View slots) {
  const SlotSet moving = parse_slots(slots).value();
  const cluster::SlotMap now = map();
  const bool is_from_g = (now.slots_of("g") & moving).any();
  world.write_map(cluster_name, now.with_move(is_from_g ? "g" : "h", is_from_g ? "h" : "g", moving));
}

void ShardTest::hold_move_at(Stage stage, View slots) {
  if (stage == Stage::snapshot) world.network.block(a.address(), d.address());
  if (stage == Stage::log) add_ballast(5);
  if (stage == Stage::change) give_proposals(sim::Etcd::Fate::held);
  begin_move(slots);
  if (stage == Stage::log) {
    // With no receipts, too much is on its way for the source to pause.
    ASSERT_TRUE(world.run_until([&] { return a.status().bytes_moved > 0; }, 1s, 50us));
    world.network.block(d.address(), a.address());
  }
  world.run_for(100ms);
  ASSERT_EQ(bool{passages_of(a).leaving}, stage == Stage::change);
  ASSERT_EQ(bool{passages_of(d).arriving}, stage != Stage::snapshot);
  ASSERT_EQ(passages_of(d).arriving.is_whole, stage == Stage::change);
}

Bytes ShardTest::finish_move(Place place) {
  world.network.heal();
  give_proposals(sim::Etcd::Fate::answered);
  await([&] { return !map().move; }, 30s, place);
  const auto is_clean = [](Machine& machine) { return !machine.is_up() || passages_of(machine).vanishes(); };
  settle_shards(place);
  await([&] { return std::ranges::all_of(world.machines, is_clean); }, 30s, place);
  settle_shards(place);
  return map().failure;
}

Bytes ShardTest::move(View slots, Place place) {
  begin_move(slots);
  return finish_move(place);
}

void ShardTest::settle_shards(Place place) {
  await([&] { return world.is_settled(group) && world.is_settled(other_group); }, 30s, place);
}

void ShardTest::run_all(const Machine& machine, std::initializer_list<View> requests) {
  Client client = world.connect(machine);
  for (const View request : requests) EXPECT_THAT(client.run(request), testing::ContainsRegex("^[^-(]")) << request;
}

void ShardTest::add_ballast(int count) {
  Client client = world.connect(a);
  for (int i = 0; i < count; ++i) {
    ASSERT_EQ(client.ask({"RPUSH", "{foo}ballast", fmt::format("{:.<262144}", i)}).marker, ':');
  }
}

void ShardTest::limit_memory(Machine& machine, size_t bytes, EvictionPolicy policy) {
  machine.settings.maxmemory = bytes;
  machine.settings.maxmemory_policy = policy;
  machine.with_broker([&](server::Broker& broker) { broker.reconfigure(machine.settings); });
}

ShardTest::Client ShardTest::read_from(const Machine& follower) {
  Client client = world.connect(follower);
  EXPECT_EQ(client.run("READONLY"), "+OK");
  return client;
}

cluster::Passages ShardTest::passages_of(Machine& machine) {
  cluster::Passages passages;
  machine.with_broker([&](server::Broker& broker) { passages = cluster::passages_in(broker.engine().keyspace()); });
  return passages;
}

size_t ShardTest::stored_in_slot(Machine& machine) {
  size_t count = 0;
  machine.with_broker([&](server::Broker& broker) {
    for (const int db : cluster::slotted_databases) {
      broker.engine().keyspace().values(db).for_each(
          [&](uint64_t /*hash*/, const Value& value) { count += hash_slot_of(value.key()) == 12182 ? 1 : 0; });
    }
  });
  return count;
}

void ShardTest::expect_jobs_only_in(View owner, View jobs, Place place) {
  SCOPED_TRACE(fmt::format("at line {}", place.line()));
  settle_shards(place);
  EXPECT_EQ(map().owner_of(12182), owner);
  for (Machine& machine : world.machines) {
    if (machine.is_up() && machine.settings.group == owner) {
      EXPECT_EQ(read_from(machine).run("LRANGE {foo}jobs 0 -1"), jobs) << machine.address();
    } else if (machine.is_up()) {
      EXPECT_EQ(stored_in_slot(machine), 0) << machine.address();
    }
  }
}

}  // namespace millrace::test
