#include "tests/shards/shard_test.h"

namespace millrace::test {
namespace {

using MovingSlots = ShardTest;

TEST_F(MovingSlots, GoThereAndBack) {
  run_all(a, {"RPUSH {foo}jobs 1"});
  EXPECT_EQ(move(), "");
  EXPECT_EQ(run(a, "RPUSH {foo}jobs lost"), moved_to_d);
  EXPECT_EQ(run(d, "RPUSH {foo}jobs 2"), "2");
  expect_jobs_only_in(other_group, "['1', '2']");
  EXPECT_EQ(move(), "");
  EXPECT_EQ(run(d, "RPUSH {foo}jobs lost"), moved_to_a);
  expect_jobs_only_in(group, "['1', '2']");
  EXPECT_EQ(run(a, "LRANGE q 0 -1"), "['0']");
  EXPECT_EQ(run(d, "LRANGE bar 0 -1"), "['0']");
}

TEST_F(MovingSlots, TakeAllTheirKeysAndNoOthers) {
  Client client = world.connect(a);
  for (int i = 0; i < 3000; ++i) client.send(fmt::format("SET {}{} v", i % 2 == 0 ? "{foo}" : "key", i));
  world.run_for(100ms);
  const auto total = [&] { return std::stoi(run(a, "DBSIZE")) + std::stoi(run(d, "DBSIZE")); };
  const int before = total();
  EXPECT_EQ(move("12000-12999,16383"), "");
  EXPECT_EQ(total(), before);
  for (Machine* machine : {&a, &d}) {
    EXPECT_EQ(std::to_string(world.connect(*machine).ask({"KEYS", "*"}).elements.size()), run(*machine, "DBSIZE"));
  }
  EXPECT_GE(stored_in_slot(d), 1500);
}

TEST_F(MovingSlots, HoldOnlyTheirOwnRequestsAndThenRedirectThem) {
  hold_move_at(Stage::change);
  Client at_source = begin(a, "RPUSH {foo}jobs lost");
  Client at_target = begin(d, "RPUSH {foo}jobs 1");
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_EQ(at_source.receive() + at_target.receive(), "");
  world.etcd.land_held_proposals();
  EXPECT_EQ(at_source.await(), moved_to_d);
  EXPECT_EQ(at_target.await(), "1");
}

TEST_F(MovingSlots, RedirectBlockedWorkersParkedProducersAndSubscribers) {
  run_all(a, {"QLIMIT {foo}jobs MAXLEN 1 WAIT 60000", "RPUSH {foo}jobs 1", "XGROUP CREATE {foo}s g 0 MKSTREAM"});
  std::list<Client> blocked;
  for (const View request : {"BLPOP foo 0", "XREADGROUP GROUP g w BLOCK 0 STREAMS {foo}s >", "RPUSH {foo}jobs 2"}) {
    blocked.push_back(begin(a, request));
  }
  blocked.push_back(read_from(b));
  blocked.back().send("XREAD BLOCK 0 STREAMS {foo}s $");
  Client unmoved = begin(a, "BLPOP {q}empty 0");
  std::list<Client> subscribers;
  for (const Machine* machine : {&a, &b}) {
    subscribers.push_back(world.connect(*machine));
    subscribers.back().run("SSUBSCRIBE foo");
  }
  EXPECT_EQ(move(), "");
  for (Client& client : blocked) EXPECT_THAT(client.receive(), StartsWith("-MOVED 12182"));
  for (Client& client : subscribers) EXPECT_EQ(client.receive(), "['sunsubscribe', 'foo', 0]");
  EXPECT_EQ(unmoved.receive(), "");
  expect_jobs_only_in(other_group, "['1']");
}

TEST_F(MovingSlots, LeaveClientsBlockedIfTheyStay) {
  run_all(a, {"QLIMIT {foo}jobs MAXLEN 1 WAIT 60000", "RPUSH {foo}jobs 1"});
  Client worker = begin(a, "BLPOP {foo}done 0");
  Client producer = begin(a, "RPUSH {foo}jobs 2");
  hold_move_at(Stage::change);
  write(map().with_move_undone("called off"));
  finish_move();
  EXPECT_EQ(run(a, "LMOVE {foo}jobs {foo}done LEFT LEFT"), "'1'");
  EXPECT_EQ(worker.await(), "['{foo}done', '1']");
  EXPECT_EQ(producer.await(), "1");
}

TEST_F(MovingSlots, AreHiddenFromKeysAndScanWhileTheyPass) {
  run(a, "SET foo v");
  hold_move_at(Stage::change);
  for (const auto& [machine, key] : {std::pair{&a, "'q'"}, {&b, "'q'"}, {&d, "'bar'"}, {&e, "'bar'"}}) {
    EXPECT_EQ(stored_in_slot(*machine), 1);
    EXPECT_EQ(run(*machine, "KEYS *"), fmt::format("[{}]", key));
    EXPECT_EQ(run(*machine, "SCAN 0 COUNT 100"), fmt::format("['0', [{}]]", key));
    for (int i = 0; i < 8; ++i) EXPECT_EQ(run(*machine, "RANDOMKEY"), key);
  }
}

TEST_F(MovingSlots, RingNoAlarmWhileTheyPassAndEachOnceAfterwards) {
  for (const bool moves : {false, true}) {
    run_all(a,
            {"SET foo v PX 500", "HSETEX {foo}h PX 500 FIELDS 1 f v", "QDELAY {foo}later m IN 500 RPUSH {foo}jobs 1"});
    hold_move_at(Stage::change);
    const auto positions = [&] { return std::pair{a.status().position, d.status().position}; };
    world.run_for(200ms);  // For the seals.
    const auto before = positions();
    world.run_for(600ms);
    EXPECT_EQ(positions(), before);
    if (!moves) write(map().with_move_undone("called off"));
    finish_move();
    EXPECT_EQ(stored_in_slot(moves ? d : a), 1);
    expect_jobs_only_in(moves ? other_group : group, moves ? "['1', '1']" : "['1']");
  }
}

TEST_F(MovingSlots, FireAtTheSourceAloneUntilThePause) {
  run(a, "QDELAY {foo}later m EVERY 200 TIMES 5 RPUSH {foo}jobs 1");
  hold_move_at(Stage::log);
  world.run_for(400ms);
  EXPECT_EQ(run(a, "LLEN {foo}jobs"), "2");
  EXPECT_EQ(finish_move(), "");
  world.run_for(2s);
  expect_jobs_only_in(other_group, "['1', '1', '1', '1', '1']");
}

TEST_F(MovingSlots, AreNotEvictedWhileTheyPass) {
  const Bytes large(100 * kib, 'x');
  world.connect(a).ask({"SET", "foo", large});
  hold_move_at(Stage::change);
  for (const auto& [machine, key] : {std::pair{&a, "{q}cache"}, {&d, "{bar}cache"}}) {
    world.connect(*machine).ask({"SET", key, large});
    limit_memory(*machine, 100 * kib, EvictionPolicy::allkeys_lru);
    world.run_for(100ms);
    EXPECT_EQ(run(*machine, fmt::format("EXISTS {}", key)), "0");
    EXPECT_EQ(stored_in_slot(*machine), 1);
    limit_memory(*machine, 0);
  }
  EXPECT_EQ(finish_move(), "");
  EXPECT_EQ(run(d, "STRLEN foo"), "102400");
}

TEST_F(MovingSlots, StartLeasesAgainInFull) {
  constexpr View read = "XREADGROUP GROUP g worker COUNT 9 STREAMS foo >";
  run_all(a, {"XGROUP CREATE foo g 0 MKSTREAM", "QPOLICY foo g LEASE 1000", "XADD foo 1-0 f v", read});
  hold_move_at(Stage::log);
  run_all(a, {"XADD foo 2-0 f v", read});
  world.run_for(600ms);
  EXPECT_EQ(finish_move(), "");
  world.run_for(900ms);
  EXPECT_EQ(run(d, read), "*nil");
  world.run_for(200ms);
  EXPECT_EQ(run(d, read), "[['foo', [['1-0', ['f', 'v']], ['2-0', ['f', 'v']]]]]");
}

TEST_F(MovingSlots, KeepLimitsAndLineHeldMessagesUpAgain) {
  run_all(a, {"QLIMIT {foo}none MAXLEN 1", "QLIMIT {foo}jobs MAXLEN 1", "RPUSH {foo}jobs 0",
              "QDELAY {foo}later 1 IN 1 RPUSH {foo}jobs 1", "QDELAY {foo}later 2 IN 2 RPUSH {foo}jobs 2"});
  world.run_for(10ms);
  EXPECT_EQ(move(), "");
  EXPECT_THAT(run(d, "RPUSH {foo}none 1 2"), StartsWith("-QFULL"));
  for (const View job : {"0", "1", "2"})
    EXPECT_EQ(run(d, "BLPOP {foo}jobs 1"), fmt::format("['{{foo}}jobs', '{}']", job));
  expect_jobs_only_in(other_group, "[]");
}

}  // namespace
}  // namespace millrace::test
