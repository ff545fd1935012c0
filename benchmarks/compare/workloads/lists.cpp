#include "benchmarks/compare/ledger.h"
#include "benchmarks/compare/run.h"
#include "benchmarks/compare/workloads.h"

namespace millrace::bench {
namespace {

struct Queue {
  std::string key;
  Ledger ledger;

  void take(Reply& popped) { ledger.redeem(popped.expect_array(2).expect_bulk(key).bulk()); }

  void expect_drained(Run& run) const {
    run.call({"LLEN", key}).expect_integer(0);
    ledger.expect_settled();
  }
};

Task push_then_pop(Run& run, Connection& connection, Queue& queue, int depth) {
  const std::string ending = run.batch_ending();
  Batch pushes({"LPUSH", queue.key, queue.ledger.blank()}, depth, ending);
  const Batch pops({"BRPOP", queue.key, "0"}, depth, ending);
  while (run.has_time()) {
    for (int i = 0; i < depth; ++i) queue.ledger.issue(pushes.word(i, 2));
    auto sent = connection.send(pushes);
    for (int i = 0; i < depth; ++i) (co_await connection.reply()).integer();
    if (!ending.empty()) expect_synced_everywhere(co_await connection.reply());
    run.record_round_trip(sent);

    sent = connection.send(pops);
    for (int i = 0; i < depth; ++i) queue.take(co_await connection.reply());
    if (!ending.empty()) expect_synced_everywhere(co_await connection.reply());
    run.record_round_trip(sent);
    run.count(depth);
  }
}

Task work(Run& run, Connection& connection, Queue& queue, Semaphore& waiting_workers) {
  const Batch pop({"BRPOP", queue.key, "0"}, 1);
  while (true) {
    connection.send(pop);
    waiting_workers.release();
    queue.take(co_await connection.reply());
    run.count(1);
  }
}

// Producers that ran ahead would build a backlog, and then no BRPOP would ever block.
Task produce(Run& run, Connection& connection, Queue& queue, Semaphore& waiting_workers) {
  Batch push({"LPUSH", queue.key, queue.ledger.blank()}, 1);
  while (run.has_time()) {
    co_await waiting_workers;
    queue.ledger.issue(push.word(0, 2));
    const auto sent = connection.send(push);
    (co_await connection.reply()).integer();
    run.record_round_trip(sent);
  }
}

}  // namespace

void list_queue(Run& run, Shape shape) {
  Queue queue{run.name("list"), Ledger(shape.size)};
  for (int i = 0; i < shape.connections; ++i) run.spawn(push_then_pop(run, run.connect(), queue, shape.depth));
  run.measure();
  queue.expect_drained(run);
}

void list_handoff(Run& run, Shape shape) {
  Queue queue{run.name("list"), Ledger(shape.size)};
  Semaphore waiting_workers;
  for (int i = 0; i < shape.connections; ++i) {
    run.spawn_background(work(run, run.connect(), queue, waiting_workers));
    run.spawn(produce(run, run.connect(), queue, waiting_workers));
  }
  run.measure();
  run.loop().run_until([&] { return queue.ledger.outstanding() == 0; });
  queue.expect_drained(run);
}

}  // namespace millrace::bench
