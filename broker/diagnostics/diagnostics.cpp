#include "broker/diagnostics/diagnostics.h"

#include <spdlog/spdlog.h>

#include "broker/access/users.h"
#include "broker/diagnostics/shown_words.h"
#include "broker/engine/engine.h"

namespace millrace::diagnostics {
namespace {

constexpr size_t max_slow_words = 32;
constexpr size_t max_slow_word_size = 128;
constexpr size_t max_monitored_words = 256;
constexpr size_t max_monitored_word_size = 4 * kib;

// As redis-cli reads it back.
void append_quoted(Bytes& line, View word) {
  line += " \"";
  for (const char letter : word) {
    if (const size_t known = View{"\\\"\n\r\t\a\b"}.find(letter); known != View::npos) {
      (line += '\\') += View{"\\\"nrtab"}[known];
    } else if (letter >= ' ' && letter <= '~') {
      line += letter;
    } else {
      line += fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
    }
  }
  line += '"';
}

Bytes monitor_line(const Call& call) {
  constexpr int64_t micros_per_second = 1'000'000;
  const int64_t micros = std::chrono::floor<std::chrono::microseconds>(call.engine.clock().wall()).count();
  View source = call.session.address;
  if (call.origin == Origin::script) source = "lua";
  if (call.origin == Origin::broker) source = "broker";
  Bytes line =
      fmt::format("+{}.{:06} [{} {}]", micros / micros_per_second, micros % micros_per_second, call.db, source);
  for (const View word : shown_words(call.command, call.words, max_monitored_words, max_monitored_word_size)) {
    append_quoted(line, word);
  }
  return line += "\r\n";
}

}  // namespace

Diagnostics::Diagnostics(Engine& engine) : stopwatch{engine.clock()}, latency{engine.clock()} {
  engine.on_forget([this](Session& session) {
    if (std::exchange(session.is_monitor, false)) std::erase(monitors_, &session);
  });
  engine.users().on_change([&engine](const Session& session) {
    return !session.is_monitor || session.user->may_run(*engine.registry().find("monitor"));
  });
}

void Diagnostics::configure(const Options& options) {
  options_ = options;
  latency.threshold = options.latency_threshold;
  stopwatch.catch_all_from(std::min(options.slow_threshold, options.latency_threshold));
  trim_slow_log();
}

void Diagnostics::note(const Call& call, Duration time, bool has_fetched) {
  if (time >= latency.threshold) {
    latency.note(call.command.has(Flags::fast) ? "fast-command" : "command", time);
    if (has_fetched) latency.note("spill-read", time);
  }
  // The commands of a transaction have entries of their own.
  if (time < options_.slow_threshold || call.command.id == "exec") return;
  slow_calls.push_front({next_slow_id_++, call.engine.clock().unix_millis(), time,
                         shown_words(call.command, call.words, max_slow_words, max_slow_word_size),
                         call.session.address, call.session.name.substr(0, max_slow_word_size)});
  trim_slow_log();
}

void Diagnostics::trim_slow_log() {
  while (slow_calls.size() > options_.slow_log_size) slow_calls.pop_back();
}

void Diagnostics::add_monitor(Session& session) {
  if (!std::exchange(session.is_monitor, true)) monitors_.push_back(&session);
}

void Diagnostics::show_to_monitors(const Call& call) {
  if (call.command.has(Flags::admin)) return;
  line_.append(monitor_line(call));
  for (Session* monitor : monitors_) {
    // Nothing would bound what a monitor's own script piles up for it.
    if (monitor->is_closing() || (monitor->is_running() && call.origin == Origin::script)) continue;
    // One script can make any number of lines before the first may leave, so those that wait count too.
    if (monitor->unsent_output() <= options_.monitor_output_limit) {
      monitor->push(line_);
      continue;
    }
    spdlog::warn("Dropping monitor id={} addr={} name={}: {} unsent bytes are past the pubsub-output-limit of {}",
                 monitor->id, monitor->address, monitor->name, monitor->unsent_output(), options_.monitor_output_limit);
    monitor->kill();
  }
  line_.clear();
}

}  // namespace millrace::diagnostics
