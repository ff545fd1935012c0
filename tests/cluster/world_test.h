#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <source_location>

#include "tests/support/folder_copy.h"
#include "tests/world/world.h"

namespace millrace::test {

using namespace std::chrono_literals;
using cluster::Phase;
using testing::HasSubstr;
using testing::StartsWith;

/// Three machines, which are down and in no group. Replies are compared as text: see resp_text.h.
class WorldTest : public testing::Test {
 protected:
  using Client = sim::Client;
  using Ending = sim::Machine::Ending;
  using Machine = sim::Machine;
  using Place = std::source_location;

  void TearDown() override {
    for (const Machine& machine : world.machines) EXPECT_EQ(machine.last_words, "") << machine.address();
  }

  /// On a connection of its own.
  Bytes run(const Machine& machine, View request) { return world.connect(machine).run(request); }
  /// Leaves the request under way.
  Client begin(const Machine& machine, View request) {
    Client client = world.connect(machine);
    client.send(request);
    world.run_for(10ms);
    return client;
  }
  /// Pushes values of 4 KiB to the list `bulk`, one to a batch.
  void fill(const Machine& machine, size_t bytes) {
    Client client = world.connect(machine);
    for (size_t sent = 0; sent < bytes; sent += 4 * kib) {
      const Resp reply = client.ask({"RPUSH", "bulk", fmt::format("{:.<4096}", ++values_)});
      ASSERT_EQ(reply.marker, ':') << reply.render();
    }
  }
  void compact(const Machine& machine) {
    ASSERT_THAT(run(machine, "BGREWRITEAOF"), StartsWith("+"));
    await([&] { return !is_compacting(machine); });
  }
  bool is_compacting(const Machine& machine) {
    return run(machine, "INFO persistence").find("aof_rewrite_in_progress:1") != Bytes::npos;
  }
  static bool has_file(Machine& machine, View prefix) {
    return std::ranges::any_of(machine.disk.list(), [&](View name) { return name.starts_with(prefix); });
  }
  static void restart(Machine& machine, Ending ending = Ending::kill) {
    machine.crash(ending);
    machine.start();
  }

  /// These end the test if the wait is in vain.
  void await(const std::function<bool()>& condition, Duration limit = 30s, Place place = Place::current()) {
    if (world.run_until(condition, limit)) return;
    throw std::runtime_error{fmt::format("{}:{} waits in vain{}", place.file_name(), place.line(), world.describe())};
  }
  void await(const Machine& machine, Phase phase, Place place = Place::current()) {
    await([&] { return machine.status().phase == phase; }, 30s, place);
  }

  sim::World world;
  Machine& a = world.add_machine("a:1");
  Machine& b = world.add_machine("b:1");
  Machine& c = world.add_machine("c:1");

 private:
  size_t values_ = 0;
};

/// The three are in one group.
class GroupTest : public WorldTest {
 protected:
  static constexpr View group = "g";

  GroupTest() {
    for (Machine& machine : world.machines) machine.settings.group = group;
  }

  /// Runs the machine as a lone broker for one request.
  void give_data(Machine& machine, View request) {
    machine.settings.group.clear();
    machine.start();
    EXPECT_THAT(run(machine, request), testing::Not(StartsWith("-")));
    machine.crash();
    machine.settings.group = group;
  }
  /// Has `a` lead the other two. The list `q` holds '0'.
  void form() {
    give_data(a, "RPUSH q 0");
    for (Machine& machine : world.machines) machine.start();
    settle();
    world.run_for(200ms);  // For the seal.
    ASSERT_EQ(world.leader_of(group), &a);
  }

  void settle(Place place = Place::current()) {
    await([&] { return world.is_settled(group); }, 30s, place);
  }
  Machine& await_leader_other_than(const Machine& old, Place place = Place::current()) {
    await([&] { return world.leader_of(group) && world.leader_of(group) != &old; }, 30s, place);
    return *world.leader_of(group);
  }
  void hand_over(const Machine& from, const Machine& to, Place place = Place::current()) {
    ASSERT_THAT(run(from, fmt::format("FAILOVER TO {} 1", to.address().front())), StartsWith("+OK"));
    await([&] { return world.leader_of(group) == &to; }, 30s, place);
  }

  /// The first letters of the members' addresses, as etcd has them.
  Bytes in_sync() {
    Bytes letters;
    for (const Bytes& member : world.state_of(group).value().in_sync) letters += member.front();
    return letters;
  }
  void await_in_sync(View letters, Place place = Place::current()) {
    await([&] { return in_sync() == letters; }, 30s, place);
  }
  uint32_t epoch() { return world.state_of(group).value().epoch; }
  void give_proposals(sim::Etcd::Fate fate) {
    world.etcd.choose_fate = [fate](const sim::Host& /*host*/) { return fate; };
  }

  /// Waits for the group to settle, with the same data on all machines that are up, and gives the list `q`.
  Bytes agreed_list(Place place = Place::current()) {
    settle(place);
    const Machine& leader = *world.leader_of(group);
    const Bytes data = world.dump(leader);
    for (const Machine& machine : world.machines) {
      if (&machine != &leader && machine.is_up()) {
        EXPECT_TRUE(world.dump(machine) == data) << machine.address() << ", at line " << place.line();
      }
    }
    return run(leader, "LRANGE q 0 -1");
  }
};

/// The group is running, as `form` leaves it.
class FormedGroupTest : public GroupTest {
 protected:
  void SetUp() override { form(); }
};

}  // namespace millrace::test
