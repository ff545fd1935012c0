#include "benchmarks/compare/ledger.h"
#include "benchmarks/compare/run.h"
#include "benchmarks/compare/workloads.h"

namespace millrace::bench {
namespace {

constexpr std::string_view group = "workers";
constexpr std::string_view field = "job";

struct Stream {
  std::string key;
  Ledger ledger;
  int depth;
  int per_read = 1;      ///< Entries in each XREADGROUP and each XACK.
  bool retries = false;  ///< If so, DELACKED stands in for MAXLEN, which would trim the backlog.

  Command addition() const {
    if (retries) return {"XADD", key, "*", field, ledger.blank()};
    return {"XADD", key, "MAXLEN", "~", "100000", "*", field, ledger.blank()};
  }
};

// Appends the id of each entry of one read to `answers`.
void take_entries(Reply& reply, Stream& stream, bool is_last_delivery, std::string& answers) {
  for (int entry = 0; entry < stream.per_read; ++entry) {
    append_word(answers, reply.expect_array(2).bulk());
    const auto message = reply.expect_array(2).expect_bulk(field).bulk();
    if (is_last_delivery) stream.ledger.redeem(message);
  }
}

// A connection reads only as many entries as it has added or given back, so every read must come back full.
Task add_read_ack(Run& run, Connection& connection, Stream& stream, std::string consumer) {
  const int reads_per_batch = stream.depth / stream.per_read;
  const auto count = std::to_string(stream.per_read);
  const Command addition = stream.addition();
  const std::string ending = run.batch_ending();
  Batch adds(addition, stream.depth, ending);
  const Batch reads({"XREADGROUP", "GROUP", group, consumer, "COUNT", count, "STREAMS", stream.key, ">"},
                    reads_per_batch, ending);
  // By the number of retries that are left.
  const std::array prefixes{encode_prefix({"XACK", stream.key, group}, 3 + stream.per_read),
                            encode_prefix({"XNACK", stream.key, group, "SILENT", "IDS", count}, 6 + stream.per_read)};
  const int retries = stream.retries ? 1 : 0;
  std::string answers;

  while (run.has_time()) {
    for (int i = 0; i < stream.depth; ++i) stream.ledger.issue(adds.word(i, addition.size() - 1));
    auto sent = connection.send(adds);
    for (int i = 0; i < stream.depth; ++i) (co_await connection.reply()).bulk();
    if (!ending.empty()) expect_synced_everywhere(co_await connection.reply());
    run.record_round_trip(sent);

    for (int retries_left = retries; retries_left >= 0; --retries_left) {
      answers.clear();
      sent = connection.send(reads);
      for (int i = 0; i < reads_per_batch; ++i) {
        Reply& reply = co_await connection.reply();
        reply.expect_array(1).expect_array(2).expect_bulk(stream.key).expect_array(stream.per_read);
        answers += prefixes.at(retries_left);
        take_entries(reply, stream, retries_left == 0, answers);
      }
      if (!ending.empty()) expect_synced_everywhere(co_await connection.reply());
      run.record_round_trip(sent);

      answers += ending;
      sent = connection.send(answers);
      for (int i = 0; i < reads_per_batch; ++i) (co_await connection.reply()).expect_integer(stream.per_read);
      if (!ending.empty()) expect_synced_everywhere(co_await connection.reply());
      run.record_round_trip(sent);
    }
    run.count(stream.depth);
  }
}

Stream create(Run& run, Shape shape) {
  Stream stream{run.name("stream"), Ledger(shape.size), shape.depth};
  run.call({"XGROUP", "CREATE", stream.key, group, "$", "MKSTREAM"}).status();
  return stream;
}

void set_policy(Run& run, const Stream& stream, std::string_view lease) {
  run.call({"QPOLICY", stream.key, group, "LEASE", lease, "BACKOFF", "86400000", "86400000", "MAXDELIVERIES", "8",
            "DEAD", run.name("dead")})
      .status();
}

void add_pending(Run& run, const Stream& stream, int total) {
  const auto count = std::to_string(chunk);
  const auto half = std::to_string(chunk / 2);
  const Batch adds(stream.addition(), chunk);
  for (int added = 0; added < total; added += chunk) {
    std::string nack = encode_prefix({"XNACK", stream.key, group, "FAIL", "IDS", half}, 6 + chunk / 2);
    run.control().send(adds);
    for (int i = 0; i < chunk; ++i) {
      const auto id = run.control().wait_for_reply().bulk();
      if (i % 2 == 0) append_word(nack, id);
    }
    run.call({"XREADGROUP", "GROUP", group, "slow", "COUNT", count, "STREAMS", stream.key, ">"}).expect_array(1);
    run.control().send(nack);
    run.control().wait_for_reply().expect_integer(chunk / 2);
  }
}

void play(Run& run, Shape shape, Stream& stream) {
  for (int i = 0; i < shape.connections; ++i) {
    run.spawn(add_read_ack(run, run.connect(), stream, "worker-" + std::to_string(i)));
  }
  run.measure();
  if (shape.backlog == 0) {
    run.call({"XPENDING", stream.key, group, "-", "+", "1"}).expect_array(0);
  } else {
    run.call({"XPENDING", stream.key, group}).expect_array(4).expect_integer(shape.backlog);
  }
  run.call({"XREADGROUP", "GROUP", group, "check", "COUNT", "1", "STREAMS", stream.key, ">"}).expect_null_array();
  stream.ledger.expect_settled();
}

}  // namespace

void stream_group(Run& run, Shape shape) {
  Stream stream = create(run, shape);
  play(run, shape, stream);
}

void stream_group_batched(Run& run, Shape shape) {
  Stream stream = create(run, shape);
  stream.per_read = shape.depth;
  play(run, shape, stream);
}

void stream_policy(Run& run, Shape shape) {
  Stream stream = create(run, shape);
  set_policy(run, stream, "2000");  // Short enough for its timer to run during the measurement.
  play(run, shape, stream);
}

void stream_retries(Run& run, Shape shape) {
  Stream stream = create(run, shape);
  stream.retries = true;
  set_policy(run, stream, "86400000");
  run.call({"QLIMIT", stream.key, "DELACKED"}).status();
  add_pending(run, stream, shape.backlog);
  play(run, shape, stream);
  run.call({"QLIMIT", stream.key, "OFF"}).status();
}

}  // namespace millrace::bench
