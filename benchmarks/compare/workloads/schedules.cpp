#include <algorithm>
#include <charconv>
#include <cmath>
#include <thread>
#include <utility>

#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/ledger.h"
#include "benchmarks/compare/run.h"
#include "benchmarks/compare/workloads.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::system_clock;
using DueTime = std::chrono::sys_time<std::chrono::milliseconds>;

constexpr auto interval = 1ms;

struct Keys {
  std::string schedule;
  std::string ready;
};

DueTime from_now(Seconds delay) { return std::chrono::ceil<DueTime::duration>(WallClock::now() + delay); }

/// Schedules the ledger's next `count` messages, one `step` apart.
void schedule(Connection& connection, const Keys& keys, Ledger& ledger, DueTime due, int count,
              std::chrono::milliseconds step = interval) {
  const auto blank_time = std::to_string(due.time_since_epoch().count());
  for (int left = count; left > 0; left -= chunk) {
    const int size = std::min(left, chunk);
    Batch delays({"QDELAY", keys.schedule, "*", "AT", blank_time, "RPUSH", keys.ready, ledger.blank()}, size);
    for (int i = 0; i < size; ++i, due += step) {
      const auto digits = delays.word(i, 4);
      std::to_chars(digits.data(), digits.data() + digits.size(), due.time_since_epoch().count());
      ledger.issue(delays.word(i, 7));
    }
    connection.send(delays);
    for (int i = 0; i < size; ++i) connection.wait_for_reply().bulk();
  }
}

Task work(Run& run, Connection& connection, const Keys& keys, Ledger& ledger, DueTime first_due, int count) {
  const Batch pop({"BLPOP", keys.ready, "0"}, 1);
  for (int i = 0; i < count; ++i) {
    connection.send(pop);
    Reply& reply = co_await connection.reply();
    const auto received = WallClock::now();
    const auto sequence = ledger.redeem(reply.expect_array(2).expect_bulk(keys.ready).bulk());
    run.record_delay(received - (first_due + static_cast<std::int64_t>(sequence) * interval));
    run.count(1);
  }
}

Task delay_and_pop(Run& run, Connection& connection, const Keys& keys, Ledger& ledger, int depth) {
  Batch delays({"QDELAY", keys.schedule, "*", "IN", "0", "RPUSH", keys.ready, ledger.blank()}, depth);
  const Batch pops({"BLPOP", keys.ready, "0"}, depth);
  while (run.has_time()) {
    for (int i = 0; i < depth; ++i) ledger.issue(delays.word(i, 7));
    auto sent = connection.send(delays);
    for (int i = 0; i < depth; ++i) (co_await connection.reply()).bulk();
    run.record_round_trip(sent);

    sent = connection.send(pops);
    for (int i = 0; i < depth; ++i)
      ledger.redeem((co_await connection.reply()).expect_array(2).expect_bulk(keys.ready).bulk());
    run.record_round_trip(sent);
    run.count(depth);
  }
}

Task bystand(Run& run, Connection& connection, const Keys& keys, std::string own_list) {
  const std::string request =
      encode({"RPUSH", own_list, "job"}) + encode({"LPOP", own_list}) + encode({"ZCARD", keys.schedule});
  for (std::int64_t left = 1; left > 0;) {
    const auto sent = connection.send(request);
    (co_await connection.reply()).expect_integer(1);
    (co_await connection.reply()).expect_bulk("job");
    left = (co_await connection.reply()).integer();
    run.record_round_trip(sent);
  }
}

void wait_until(Run& run, WallClock::time_point time) {
  if (time < WallClock::now()) fail("the server took so long to schedule the messages that the first was already due");
  run.loop().run_for(time - WallClock::now() - 100ms);
  std::this_thread::sleep_until(time);
}

}  // namespace

void delayed_queue(Run& run, Shape shape) {
  const Keys keys{run.name("schedule"), run.name("ready")};
  Ledger backlog_ledger(shape.size);
  schedule(run.control(), keys, backlog_ledger, from_now(run.duration() + 24h), shape.backlog);
  Ledger ledger(shape.size);
  for (int i = 0; i < shape.connections; ++i) run.spawn(delay_and_pop(run, run.connect(), keys, ledger, shape.depth));
  run.measure();
  run.call({"ZCARD", keys.schedule}).expect_integer(shape.backlog);
  ledger.expect_settled();
}

void burst(Run& run, Shape shape) {
  constexpr auto time_to_schedule_one = 8us;  // Generous.
  const Keys keys{run.name("schedule"), run.name("ready")};
  const auto due = from_now(1s + shape.backlog * time_to_schedule_one);
  Ledger ledger(shape.size);
  schedule(run.control(), keys, ledger, due, shape.backlog, 0ms);
  for (int i = 0; i < shape.connections; ++i) run.spawn(bystand(run, run.connect(), keys, run.name("bystander")));
  wait_until(run, due);
  run.count(shape.backlog);
  run.measure();

  for (int first = 0; first < shape.backlog; first += chunk) {
    const int count = std::min(chunk, shape.backlog - first);
    Reply& reply =
        run.call({"LRANGE", keys.ready, std::to_string(first), std::to_string(first + count - 1)}).expect_array(count);
    for (int i = 0; i < count; ++i) {
      if (std::cmp_not_equal(ledger.redeem(reply.bulk()), first + i)) fail("message {} is out of order", first + i);
    }
  }
  run.call({"LLEN", keys.ready}).expect_integer(shape.backlog);
}

void lateness(Run& run, Shape shape) {
  const int backlog = shape.backlog;
  const Keys keys{run.name("schedule"), run.name("ready")};
  const int count = static_cast<int>(std::ceil(run.duration() / interval));

  Ledger backlog_ledger(shape.size);
  const auto start = Clock::now();
  schedule(run.control(), keys, backlog_ledger, from_now(run.duration() + 24h), backlog);
  const Seconds time_to_schedule_one = Seconds(Clock::now() - start) / backlog;

  // Nothing may fall due before the worker waits, or our own setting up would count as lateness.
  constexpr auto worker_lead = 100ms;
  const auto first_due = from_now(1s + 3 * count * time_to_schedule_one);
  Ledger ledger(shape.size);
  schedule(run.control(), keys, ledger, first_due, count);
  run.spawn(work(run, run.connect(), keys, ledger, first_due, count));
  wait_until(run, first_due - worker_lead);

  run.measure();
  run.call({"ZCARD", keys.schedule}).expect_integer(backlog);
  run.call({"LLEN", keys.ready}).expect_integer(0);
}

}  // namespace millrace::bench
