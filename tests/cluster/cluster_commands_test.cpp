#include "cluster/shards/slot_map.h"
#include "server/admin/standing.h"
#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

/// `a` leads `b` in the shard "low", which has the tag {b}. `c` leads `d` in "high", which has {a}.
class ClusterCommands : public WorldTest {
 protected:
  void SetUp() override {
    start_shard("low", a, b);
    start_shard("high", c, d);
    const cluster::SlotMap map{
        .token = 1,
        .version = 1,
        .groups = {{"low", *cluster::parse_slots("0-8191,16383")}, {"high", *cluster::parse_slots("8192-16382")}}};
    ASSERT_TRUE(world.etcd.apply(cluster::ClusterRecords::prefix, cluster::ClusterRecords{"main"}.swap_map(map)));
    world.run_for(500ms);
  }

  void start_shard(View name, Machine& leader, Machine& follower) {
    for (Machine* machine : {&leader, &follower}) {
      machine->settings.group = name;
      machine->settings.cluster = "main";
      machine->start();
    }
    await([&] { return world.is_settled(name); });
    if (world.leader_of(name) == &leader) return;
    ASSERT_THAT(run(follower, "FAILOVER"), StartsWith("+OK"));
    await([&] { return world.leader_of(name) == &leader && world.is_settled(name); });
  }

  /// With each node's id as its letter in angle brackets.
  Bytes without_ids(Bytes text) {
    for (const Machine& machine : world.machines) {
      const Bytes id = server::node_id(machine.address());
      for (size_t at = text.find(id); at != Bytes::npos; at = text.find(id)) {
        text.replace(at, id.size(), fmt::format("<{}>", machine.address().front()));
      }
    }
    return text;
  }
  Bytes slots_on(const Machine& machine) { return without_ids(run(machine, "CLUSTER SLOTS")); }
  Bytes text_on(const Machine& machine, View subcommand) {
    return without_ids(world.connect(machine).ask({"CLUSTER", subcommand}).text);
  }

  static constexpr View all_slots =
      "[[0, 8191, ['a', 1, '<a>', []], ['b', 1, '<b>', []]], [8192, 16382, ['c', 1, '<c>', []], ['d', 1, '<d>', []]], "
      "[16383, 16383, ['a', 1, '<a>', []], ['b', 1, '<b>', []]]]";
  Machine& d = world.add_machine("d:1");
};

TEST_F(ClusterCommands, EveryNodeDescribesTheSameCluster) {
  for (const Machine& machine : world.machines) {
    EXPECT_EQ(slots_on(machine), all_slots);
    EXPECT_EQ(text_on(machine, "MYID"), fmt::format("<{}>", machine.address().front()));
    EXPECT_THAT(text_on(machine, "INFO"),
                StartsWith("cluster_state:ok\r\ncluster_slots_assigned:16384\r\ncluster_slots_ok:16384\r\n"
                           "cluster_slots_pfail:0\r\ncluster_slots_fail:0\r\ncluster_known_nodes:4\r\ncluster_size:2"));
  }
  const uint32_t low = a.status().epoch;
  const uint32_t high = c.status().epoch;
  const Bytes follower = fmt::format("<d> d:1@1 slave <c> 0 0 {} connected", high);
  EXPECT_EQ(text_on(b, "NODES"), fmt::format("<c> c:1@1 master - 0 0 {1} connected 8192-16382\n{2}\n"
                                             "<a> a:1@1 master - 0 0 {0} connected 0-8191 16383\n"
                                             "<b> b:1@1 myself,slave <a> 0 0 {0} connected\n",
                                             low, high, follower));
  EXPECT_EQ(without_ids(run(a, "CLUSTER REPLICAS " + server::node_id("c:1"))), "['" + follower + "']");
  EXPECT_EQ(run(a, "CLUSTER REPLICAS " + server::node_id("d:1")), "-ERR The specified node is not a master");
  EXPECT_EQ(run(a, "CLUSTER REPLICAS x"), "-ERR Unknown node x");
  EXPECT_THAT(run(a, "CLUSTER MYSHARDID"), testing::MatchesRegex("'[0-9a-f]{40}'"));
  EXPECT_EQ(run(a, "CLUSTER MYSHARDID"), run(b, "CLUSTER MYSHARDID"));
  EXPECT_NE(run(a, "CLUSTER MYSHARDID"), run(c, "CLUSTER MYSHARDID"));
  EXPECT_THAT(run(a, "INFO"), AllOf(HasSubstr("redis_mode:cluster"), HasSubstr("cluster_enabled:1")));

  Client client = world.connect(a);
  EXPECT_THAT(client.run("HELLO 3"), HasSubstr("'mode': 'cluster'"));
  EXPECT_THAT(without_ids(client.run("CLUSTER SHARDS")),
              StartsWith("[{'slots': [8192, 16382], 'nodes': [{'id': '<c>', 'port': 1, 'ip': 'c', 'endpoint': 'c', "
                         "'role': 'master', 'replication-offset': 0, 'health': 'online'}, {'id': '<d>', "));
  EXPECT_THAT(without_ids(client.run("CLUSTER SLOTS")), StartsWith("[[0, 8191, ['a', 1, '<a>', {}]"));
  EXPECT_THAT(client.run("CLUSTER NODES"), StartsWith("="));
}

TEST_F(ClusterCommands, AFollowerThatHasGoneIsNotOffered) {
  d.crash();
  await([&] { return slots_on(a).find("<d>") == Bytes::npos; });
  EXPECT_THAT(slots_on(a), HasSubstr("[8192, 16382, ['c', 1, '<c>', []]]"));
  EXPECT_THAT(text_on(a, "NODES"), HasSubstr("<d> d:1@1 slave,fail <c>"));
  d.start();
  await([&] { return slots_on(a) == all_slots; });
}

TEST_F(ClusterCommands, AShardThatEtcdHasLostSightOfKeepsItsSlots) {
  world.etcd.set_up(false);
  world.run_for(20s);
  EXPECT_EQ(slots_on(a), all_slots);
  world.etcd.set_up(true);

  c.pause();
  d.pause();
  await([&] { return text_on(a, "INFO").find("cluster_slots_pfail:8191") != Bytes::npos; });
  EXPECT_THAT(slots_on(a), HasSubstr("[8192, 16382, ['c', 1, '<c>', []]]"));
  EXPECT_THAT(text_on(a, "INFO"), StartsWith("cluster_state:ok"));
}

TEST_F(ClusterCommands, TheTopologyWaitsForNoCommit) {
  b.pause();
  Client writer = begin(a, "RPUSH {b}q 1");
  EXPECT_THAT(begin(a, "CLUSTER SLOTS").receive(), StartsWith("[[0, 8191"));
  EXPECT_EQ(begin(a, "CLUSTER COUNTKEYSINSLOT 3300").receive(), "");
  EXPECT_EQ(writer.receive(), "");
}

TEST_F(ClusterCommands, ReadonlyLastsUntilReadwriteOrReset) {
  run(a, "SET b 1");
  world.run_for(500ms);
  Client client = world.connect(b);
  for (const View ending : {"READWRITE", "RESET"}) {
    EXPECT_EQ(client.run("READONLY"), "+OK");
    EXPECT_EQ(client.run("GET b"), "'1'");
    EXPECT_EQ(client.run("SET b 2"), "-MOVED 3300 a:1");
    EXPECT_THAT(client.run(ending), StartsWith("+"));
    EXPECT_EQ(client.run("GET b"), "-MOVED 3300 a:1");
  }
  EXPECT_EQ(client.run("ASKING"), "+OK");
}

TEST_F(ClusterCommands, FindsTheKeysOfASlot) {
  Client client = world.connect(a);
  client.run("EVAL \"for i = 1, 500 do redis.call('SET', '{b}' .. i, i) end\" 1 b");
  client.run("SET c 1");
  EXPECT_EQ(client.run("CLUSTER KEYSLOT x{b}y"), "3300");
  EXPECT_EQ(client.run("CLUSTER COUNTKEYSINSLOT 3300"), "500");
  EXPECT_EQ(client.ask({"CLUSTER", "GETKEYSINSLOT", "3300", "70"}).elements.size(), 70);
  EXPECT_EQ(client.run("CLUSTER GETKEYSINSLOT 7365 9"), "['c']");
  EXPECT_EQ(client.run("CLUSTER COUNTKEYSINSLOT 16383"), "0");
  EXPECT_EQ(client.run("CLUSTER COUNTKEYSINSLOT 16384"), "-ERR Invalid slot");
  EXPECT_EQ(client.run("CLUSTER GETKEYSINSLOT 1 -1"), "-ERR Invalid slot or number of keys");
}

TEST_F(ClusterCommands, RandomkeySpreadsOverSlotsAndWithinThem) {
  Client client = world.connect(a);
  EXPECT_EQ(client.run("RANDOMKEY"), "nil");
  for (const View tag : {"b", "c"}) {
    client.run(fmt::format("EVAL \"for i = 1, 200 do redis.call('SET', '{{{0}}}' .. i, i) end\" 1 {0}", tag));
  }
  std::map<Bytes, int> draws;
  int in_first = 0;
  for (int i = 0; i < 600; ++i) {
    const Bytes key = client.ask({"RANDOMKEY"}).text;
    in_first += key.starts_with("{b}") ? 1 : 0;
    EXPECT_LT(++draws[key], 15) << key;
  }
  EXPECT_NEAR(in_first, 300, 60);
  EXPECT_GT(draws.size(), 260);  // A perfect draw gives about 310.
}

TEST_F(ClusterCommands, RefusesWhatWouldReachKeysThatRoutingDoesNotSee) {
  EXPECT_EQ(run(a, "SELECT 0"), "+OK");
  EXPECT_EQ(run(a, "SELECT 1"), "-ERR SELECT is not allowed in cluster mode");
  EXPECT_EQ(run(a, "MOVE b 1"), "-ERR MOVE is not allowed in cluster mode");
  EXPECT_EQ(run(a, "SWAPDB 0 1"), "-ERR SWAPDB is not allowed in cluster mode");
  EXPECT_EQ(run(a, "COPY {b}1 {b}2 DB 1"), "-ERR DB index is out of range");
  EXPECT_EQ(run(a, "EVAL \"#!lua flags=no-cluster\\nreturn 1\" 0"),
            "-ERR Can not run script on cluster, 'no-cluster' flag is set.");
  EXPECT_THAT(run(a, "CLUSTER SETSLOT 1 STABLE"), HasSubstr("millrace cluster"));

  run(a, "RPUSH b 1 2");
  run(a, "MSET {b}1 9 {b}2 8");
  EXPECT_EQ(run(a, "SORT b BY {b}* GET # GET {b}*"), "['2', '8', '1', '9']");
  for (const View pattern : {"*", "{c}*", "*{b}", "{b*}", "{}{b}*"}) {
    EXPECT_THAT(run(a, fmt::format("SORT b BY {}", pattern)), StartsWith("-ERR BY option of SORT denied")) << pattern;
    EXPECT_THAT(run(a, fmt::format("SORT_RO b GET {}", pattern)), StartsWith("-ERR GET option of SORT denied"));
  }
}

TEST_F(ClusterCommands, EveryKeyOfACommandMustBeInOneSlot) {
  run(a, "XGROUP CREATE b g $ MKSTREAM");
  for (const View request : {"QDELAY b id IN 9 RPUSH c x", "QPOLICY b g MAXDELIVERIES 1 DEAD c", "QREDRIVE b g c",
                             "SORT b STORE c", "ZUNIONSTORE b 1 c", "XREAD STREAMS b c 0 0", "BITOP NOT b c",
                             "MSETEX 2 b 1 c 1", "LMPOP 2 b c LEFT", "WATCH b c", "SSUBSCRIBE b c"}) {
    EXPECT_THAT(run(a, request), StartsWith("-CROSSSLOT")) << request;
  }
}

using OutsideACluster = WorldTest;

TEST_F(OutsideACluster, ItsCommandsAreRefusedAsInRedis) {
  a.start();
  for (const View request : {"CLUSTER SLOTS", "CLUSTER KEYSLOT a", "CLUSTER MEET b 1", "READONLY", "ASKING"}) {
    EXPECT_EQ(run(a, request), "-ERR This instance has cluster support disabled");
  }
}

}  // namespace
}  // namespace millrace::test
