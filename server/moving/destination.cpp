#include "server/moving/destination.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "persistence/compactor.h"
#include "server/moving/orders.h"

namespace millrace::moving {
namespace {

struct NoReply final : Reply {
  Protocol protocol() const override { return Protocol::resp2; }
  void status(View /*text*/) override {}
  void error(View /*message*/) override {}
  void integer(int64_t /*value*/) override {}
  void real(double /*value*/) override {}
  void bulk(View /*bytes*/) override {}
  void verbatim(View /*text*/) override {}
  void null() override {}
  void null_array() override {}
  void array(size_t /*size*/) override {}
  void map(size_t /*pairs*/) override {}
  void set(size_t /*size*/) override {}
  void push(size_t /*size*/) override {}
} no_reply;

server::Settings settings_for(const Import& plan) {
  server::Settings settings;
  settings.appendonly = false;
  settings.maxmemory = plan.maxmemory;
  settings.proto_max_bulk_len = plan.proto_max_bulk_len;
  settings.client_query_buffer_limit = plan.client_query_buffer_limit;
  settings.busy_reply_threshold = INT32_MAX;  // There is no client to tell that a script is taking long.
  return settings;
}

server::Environment with_clock(const server::Environment& environment, const Clock& clock) {
  return {clock, environment.entropy, environment.memory_size, environment.heap_in_use, environment.storage};
}

}  // namespace

Destination::Destination(const Import& plan, const server::Environment& environment, persistence::Disk& folder)
    : plan_{plan},
      staging_{folder},
      clock_{environment.clock},
      broker_{settings_for(plan), with_clock(environment, clock_)} {
  broker_.open(folder);
  go_to(Moment::outset);
}

size_t Destination::count_keys() {
  size_t count = 0;
  for (int db = 0; db < database_count; ++db) count += keyspace().size(db);
  return count;
}

void Destination::go_to(Moment moment) {
  clock_.moment = moment;
  engine().thaw_time();
}

void Destination::run(int db, Words words, Moment moment) {
  const Command& command = engine().registry().resolve(words);
  const bool keeps_scripts = command.id == "script|load" || command.id == "script|flush";
  if (!command.has(Flags::write) && !command.has(Flags::may_write) && !keeps_scripts) {
    if (command.has(Flags::readonly)) return;
    refuse("ERR it is no command on data");
  }
  session_.db = db;
  if (moment == Moment::present) return run_at_present(command, db, words);
  engine().run_nested(Origin::broker, session_, no_reply, command, words);
}

void Destination::run_at_present(const Command& command, int db, Words words) {
  constexpr Millis for_now = never - 1;
  std::vector<std::pair<KeyName, Millis>> overdue;
  const absl::Cleanup go_back = [&] {
    go_to(Moment::outset);
    for (const auto& [key, expiry] : overdue) {
      const Value* value = keyspace().find(key);
      if (value != nullptr && value->expires_at() == for_now) keyspace().set_expiry(key, expiry);
    }
  };
  go_to(Moment::present);
  if (keyspace().next_alarm() <= engine().now()) {
    for (const KeyUse& use : engine().inspect(db, words)) {
      const KeyName key{db, use.name};
      const Value* value = keyspace().find(key);
      if (value == nullptr || !keyspace().has_expired(*value)) continue;
      overdue.emplace_back(key, value->expires_at());
      keyspace().set_expiry(key, for_now);
    }
  }
  engine().run_nested(Origin::broker, session_, no_reply, command, words);
}

Call Destination::call_for(int db, Words words) {
  return {engine(), keyspace(), session_, no_reply, engine().registry().resolve(words), words, db, Origin::broker};
}

void Destination::tend() {
  stop_if_asked();
  Node::collect_garbage(SIZE_MAX);
  broker_.storage().maintain();
  if (!broker_.storage().is_out_of_memory()) return;
  save();  // If pages cannot be written, this says why.
  if (!broker_.storage().is_out_of_memory()) return;
  throw std::runtime_error{
      fmt::format("what cannot spill to disk, chiefly the keys, needs more than the {} MiB of maxmemory. Raise it with "
                  "--maxmemory, here and for the broker",
                  broker_.settings().maxmemory / mib)};
}

void Destination::require_complete() {
  if (plan_.skips_unsupported) return;
  if (const Bytes complaint = omissions_.complain(); !complaint.empty()) throw std::runtime_error{complaint};
}

void Destination::save() {
  omissions_.without_stand_ins([&] {
    saved_keys_ = count_keys();
    spdlog::info("Saving {} keys", saved_keys_);
    go_to(Moment::present);
    broker_.storage().compactor().run_now();
    go_to(Moment::outset);
  });
}

void Destination::commit(const Print& print) {
  const std::vector<Bytes> left_out = omissions_.list();
  go_to(Moment::present);
  broker_.storage().log().close();
  staging_.commit();
  for (const Bytes& line : left_out) print("Left out: " + line);
  print(fmt::format("Imported {} keys and {} function libraries{}", saved_keys_, keyspace().size(hidden_database),
                    left_out.empty() ? "" : fmt::format(", without the {} named above", left_out.size())));
}

}  // namespace millrace::moving
