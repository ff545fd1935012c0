#include "server/moving/replica.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <thread>

#include "broker/base/text.h"
#include "persistence/progress.h"
#include "persistence/rdb/file_reader.h"
#include "server/moving/dump_loader.h"
#include "server/moving/orders.h"

namespace millrace::moving {
namespace {

constexpr std::chrono::milliseconds idle_wait{50};
constexpr std::chrono::seconds heartbeat{1};
// More than a step runs, so that a backlog gathers here and not in Redis.
constexpr int reads_per_step = 64;
constexpr View snapshot_purpose = "snapshot";

}  // namespace

Replica::Replica(const Address& address, Destination& destination)
    : address_{address}, destination_{destination}, spool_{destination.staging().open_scratch("commands")} {
  connect();
}

void Replica::connect() {
  link_.emplace(address_);
  link_->ask({"REPLCONF", "capa", "eof", "capa", "psync2"});
  // Valkey sends an older format unless it is told this, and fails if a field has an expiry. Others refuse the option.
  link_->send({"REPLCONF", "version", "9.1.0"});
  link_->take_line();
  const Bytes reply = history_.empty() ? link_->ask({"PSYNC", "?", "-1"})
                                       : link_->ask({"PSYNC", history_, std::to_string(received_offset_ + 1)});
  const std::vector<Bytes> words = absl::StrSplit(reply, ' ');
  if (words[0] == "CONTINUE" && !history_.empty()) {
    if (words.size() > 1) history_ = words[1];
    spdlog::info("Connected again, and going on from offset {}", received_offset_);
    return;
  }
  const int64_t offset = words.size() == 3 && words[0] == "FULLRESYNC" ? parse_integer(words[2]).value_or(-1) : -1;
  if (offset < 0) throw LinkError{address_.name() + " does not answer PSYNC as Redis does"};
  if (!history_.empty() && history_ != words[1]) {
    link_.reset();
    is_orphan_ = true;
    spdlog::warn("{}", explain_orphan());
    return;
  }
  if (replayer_) spdlog::warn("Redis cannot go on from where it was, so its new snapshot replaces what was imported");

  spdlog::info("Waiting for {} to make a snapshot", address_.name());
  const auto file = destination_.staging().open_scratch(snapshot_purpose);
  receive_snapshot(*file);
  offset_ = 0;  // That is what Redis is told while the snapshot loads.
  received_offset_ = offset;
  load_snapshot();
  file->truncate(0);
  history_ = words[1];
  offset_ = offset;
}

Bytes Replica::explain_orphan() const {
  return fmt::format(
      "Redis has restarted or been replaced, and may have lost data, so it is no longer followed. `kill -USR2 {}` "
      "keeps "
      "the {} keys from before. To take what it has now, stop this import and begin again",
      ::getpid(), destination_.count_keys());
}

// A snapshot that Redis has on its disk comes after its size. One that it sends as it makes it ends with a mark.
void Replica::receive_snapshot(persistence::File& file) {
  constexpr View marked = "$EOF:";
  const Bytes head = link_->take_line();
  const Bytes mark = head.starts_with(marked) ? head.substr(marked.size()) : "";
  const int64_t size = head.starts_with('$') ? parse_integer(View{head}.substr(1)).value_or(-1) : -1;
  if (mark.empty() && size < 0) throw LinkError{address_.name() + " has sent no snapshot"};

  file.truncate(0);
  Buffer& received = link_->received();
  Instant shown_at = now();
  for (size_t done = 0;; link_->receive_more()) {
    const size_t end = mark.empty() ? size - done : received.view().find(mark);
    const bool is_last = end <= received.size();
    const size_t count = is_last ? end : received.size() - std::min(received.size(), mark.size());
    file.write(done, received.view().substr(0, count));
    received.drop_front(count + (is_last ? mark.size() : 0));
    done += count;
    if (is_last) return;
    stop_if_asked();
    if (now() - shown_at < heartbeat) continue;
    shown_at = now();
    spdlog::info("Receiving the snapshot: {} MiB", done / mib);
  }
}

void Replica::load_snapshot() {
  if (replayer_) earlier_changes_ = changes() + 1;
  destination_.run(0, std::array<View, 1>{"FLUSHALL"});
  destination_.run(0, std::array<View, 2>{"FUNCTION", "FLUSH"});
  spool_.clear();
  parser_ = {};

  MappedFile file{destination_.staging().path_of_scratch(snapshot_purpose)};
  persistence::Progress progress{"Importing the snapshot", file.bytes().size()};
  destination_.omissions().announce(false);
  try {
    const LoadedDump loaded = load_dump(destination_, file, [&](size_t bytes) {
      progress.advance(bytes);
      exchange({});
    });
    replayer_.emplace(destination_, loaded.selected_db);
  } catch (const rdb::BadFile& error) {
    throw std::runtime_error{fmt::format("the snapshot from {} {}", address_.name(), error.what())};
  }
  destination_.omissions().announce(true);
  acknowledge_at_ = {};
}

void Replica::step() {
  destination_.tend();
  if (!link_ && !is_orphan_ && now() >= connect_at_) {
    try {
      connect();
      last_error_.clear();
    } catch (const LinkError& error) {
      disconnect(error);
    }
  }
  const Duration wait = spool_.has_more() ? Duration{} : idle_wait;
  link_ ? exchange(wait) : std::this_thread::sleep_for(wait);
  run_commands();
}

void Replica::finish() {
  exchange({});
  link_.reset();
  do {
    destination_.tend();
    run_commands();
  } while (spool_.has_more());
}

void Replica::exchange(Duration wait) {
  if (!link_) return;
  try {
    if (now() >= acknowledge_at_) acknowledge();
    Buffer& received = link_->received();
    for (int left = reads_per_step; left > 0 && (received.size() > 0 || link_->receive(wait)); --left, wait = {}) {
      spool_.append(received.view());
      received_offset_ += received.size();
      received.truncate(0);
    }
  } catch (const LinkError& error) {
    disconnect(error);
  }
}

void Replica::acknowledge() {
  acknowledge_at_ = now() + heartbeat;
  link_->send({"REPLCONF", "ACK", std::to_string(offset_)});
}

void Replica::disconnect(const LinkError& error) {
  link_.reset();
  connect_at_ = last_error_.empty() ? now() : now() + heartbeat;
  if (std::exchange(last_error_, error.what()) != error.what()) spdlog::warn("Trying again: {}", error.what());
}

void Replica::run_commands() {
  const Import& plan = destination_.plan();
  const RequestLimits limits{INT32_MAX, plan.proto_max_bulk_len, plan.client_query_buffer_limit};
  const View commands = spool_.front();
  size_t done = 0;
  try {
    for (size_t size = 0; (size = parser_.parse(commands.substr(done), limits)) > 0; done += size) {
      const Words words = parser_.words();
      if (words.empty()) continue;
      if (is_keyword(words[0], "REPLCONF")) acknowledge_at_ = {};  // A client's WAIT has asked for it.
      replayer_->take(words);
    }
  } catch (const ProtocolError& error) {
    throw std::runtime_error{
        fmt::format("what {} has sent at offset {} is unsound: {}", address_.name(), offset_ + done, error.what())};
  }
  spool_.drop_front(done);
  offset_ += done;
}

}  // namespace millrace::moving
