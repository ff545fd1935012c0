#include <gtest/gtest.h>

#include "server/broker.h"
#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

using server::AppendFsync;

// Step n moves the window of a queue on by one, so the queue tells how many steps have happened, and that each did
// once, whole and in order.
class CrashTest : public testing::TestWithParam<std::tuple<AppendFsync, uint64_t>> {
 protected:
  static constexpr size_t window = 30;

  static Bytes element(size_t step) { return std::to_string(step) + Bytes(step * 7919 % 5000, '.'); }

  void work() {
    while (true) {
      const size_t count = 1 + random.below(4);
      for (size_t i = 0; i < count; ++i) {
        const Bytes pushed = element(sent++);
        broker.client().write(encode_request(std::array<View, 3>{"RPUSH", "q", pushed}) + "LTRIM q -30 -1\r\n");
      }
      broker.settle();
      if (mode == AppendFsync::always) safe = sent;
      acknowledged = sent;
      if (random.below(20) == 0) broker.broker().storage().request_compaction();
      if (random.below(10) != 0) continue;
      for (int i = 0; i < 3; ++i) broker.advance(1s);
      if (mode == AppendFsync::everysec) safe = sent;
    }
  }

  void check_recovered() {
    const Resp queue = broker.client().ask({"LRANGE", "q", "0", "-1"});
    const size_t steps = queue.elements.empty() ? 0 : std::stoul(queue.elements.back().text) + 1;
    ASSERT_GE(steps, safe);
    ASSERT_LE(steps, sent);
    ASSERT_EQ(queue.elements.size(), std::min(steps, window));
    size_t step = steps - queue.elements.size();
    for (const Resp& found : queue.elements) ASSERT_TRUE(found.text == element(step++));
    safe = acknowledged = sent = steps;
  }

  AppendFsync mode = std::get<0>(GetParam());
  Random random{std::get<1>(GetParam())};
  TestBroker broker;
  size_t sent = 0;
  size_t acknowledged = 0;
  size_t safe = 0;  // From a loss of power too.
};

TEST_P(CrashTest, WhatWasPromisedSurvivesACrashAtAnyStepOfTheDisk) {
  struct Crash : std::exception {};
  broker.settings.appendfsync = mode;
  broker.settings.auto_aof_rewrite_min_size = 200 * kib;
  broker.settings.history_seconds = 20;
  broker.settings.history_size = mib;
  broker.stop();
  int crashes_in_recovery = 0;
  for (int crash = 0; crash < 150 && !HasFailure(); ++crash) {
    uint64_t steps_left = random.below(random.below(4) == 0 ? 15 : 150);
    broker.disk().before_change = [&](View /*operation*/, const Bytes& /*name*/) {
      if (steps_left == 0) throw Crash{};
      --steps_left;
    };
    bool recovered = false;
    try {
      broker.start();
      recovered = true;
      check_recovered();
      if (!HasFailure()) work();
    } catch (const Crash&) {
      crashes_in_recovery += recovered ? 0 : 1;
    }
    broker.stop();
    if (random.below(3) == 0) {
      safe = acknowledged;  // Only the process died. In every mode, the next recovery must find all that was answered.
      broker.disk().before_change = nullptr;
      broker.start();
      check_recovered();
      broker.stop();
    } else {
      broker.disk().lose_power(random);
      acknowledged = safe;
    }
  }
  EXPECT_GT(crashes_in_recovery, 0);
  EXPECT_GT(sent, 500);
}

INSTANTIATE_TEST_SUITE_P(Seeds, CrashTest,
                         testing::Combine(testing::Values(AppendFsync::always, AppendFsync::everysec, AppendFsync::no),
                                          testing::Values(1, 2)));

}  // namespace
}  // namespace millrace::test
