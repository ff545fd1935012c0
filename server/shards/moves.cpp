#include "server/shards/moves.h"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "server/group/output.h"
#include "server/group/survey.h"

namespace millrace::shards {
namespace {

using cluster::Move;
using group::say;

constexpr std::chrono::seconds time_between_reports{2};
constexpr std::chrono::milliseconds first_retry_delay{500};
constexpr std::chrono::milliseconds longest_retry_delay{8000};

void leave_on_signal(int signal) {
  constexpr View words = "\nStopped. A move that is under way finishes by itself; run this again for the rest.\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, words.data(), words.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

Bytes spell_move(const Move& move) {
  return fmt::format("slots {} from {} to {}", abridge(move.slots), move.from, move.to);
}

// Tells how far a long move has got. A source that is slow to answer, or refuses the login, holds nothing up.
class ByteMeter {
 public:
  explicit ByteMeter(const server::Settings& settings) : settings_{settings} {}

  void report(const Bytes& source) {
    if (answer_.valid() && answer_.wait_for(Duration{}) == std::future_status::ready) {
      say("  still moving{}", amount());
    }
    const Instant now = std::chrono::steady_clock::now();
    if (now < asked_at_ + time_between_reports || answer_.valid() || source.empty()) return;
    asked_at_ = now;
    answer_ = group::ask_for_info(source, settings_, "default");
  }

 private:
  Bytes amount() try {
    const auto bytes = parse_integer(answer_.get()["cluster_bytes_moved"]);
    return bytes > 0 ? fmt::format(": {:.1f} MiB so far", static_cast<double>(*bytes) / mib) : "";
  } catch (const std::runtime_error&) {
    return {};
  }

  const server::Settings& settings_;
  Instant asked_at_ = std::chrono::steady_clock::now();
  std::future<group::InfoFields> answer_;
};

// Gives the first records that are without it. A move may take any time, so long as its source has a leader.
ClusterRecords await_end(Directory& directory, const server::Settings& settings, const Move& move) {
  const auto is_over = [&](const ClusterRecords& records) {
    return !records.map || !records.map->move || records.map->move->id != move.id;
  };
  for (ByteMeter meter{settings};;) {
    bool had_leader = false;
    ClusterRecords records = directory.await([&](const ClusterRecords& now) {
      if (is_over(now)) return true;
      had_leader = had_leader || is_ready(now, move.from);
      meter.report(now.leader_of(move.from));
      return false;
    });
    if (is_over(records)) return records;
    if (had_leader) continue;
    throw std::runtime_error{
        fmt::format("the move of {} stays open until {} has a leader. If that group is gone for good, `millrace "
                    "cluster cancel` rolls it back",
                    spell_move(move), move.from)};
  }
}

void await_leader(Directory& directory, const Bytes& group) {
  say("Waiting for {} to have a leader", group);
  if (is_ready(directory.await([&](const ClusterRecords& now) { return is_ready(now, group); }), group)) return;
  throw std::runtime_error{fmt::format("the group {} has no leader that serves; see `millrace cluster status`", group)};
}

void rest_after_failure(const Move& move, const Bytes& failure, size_t failures, size_t attempts) {
  const Bytes account = fmt::format("move of {} was rolled back: {}", spell_move(move),
                                    failure.empty() ? "the source's log says why" : failure);
  if (failures >= attempts || failure == cancelled) throw std::runtime_error{"the " + server::printable(account)};
  say("The {}. Trying again", account);
  std::this_thread::sleep_for(
      std::min(first_retry_delay * (1 << std::min<size_t>(failures - 1, 8)), longest_retry_delay));
}

}  // namespace

size_t make_moves(Directory& directory, const server::ClusterTool& tool,
                  const std::function<Remainder(const ClusterRecords&)>& plan) {
  if (!tool.is_dry_run) {
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, leave_on_signal);
  }
  size_t moved = 0;
  for (size_t failures = 0;;) {
    const ClusterRecords records = directory.read();
    if (const auto& move = map_in(records).move) {
      say("Waiting for the move of {}", spell_move(*move));
      if (map_in(await_end(directory, tool.settings, *move)).failure == cancelled) {
        rest_after_failure(*move, Bytes{cancelled}, failures, tool.attempts);
      }
      continue;
    }
    const auto [next, left] = plan(records);
    if (!next) return moved;
    if (!is_ready(records, next->from) || !is_ready(records, next->to)) {
      await_leader(directory, is_ready(records, next->from) ? next->to : next->from);
      continue;
    }
    const SlotMap begun = records.map->with_move(next->from, next->to, next->slots);
    if (!directory.write(records.swap_map(begun))) continue;
    say("[{}/{}] {} {}", moved, moved + left, tool.is_dry_run ? "Would move" : "Moving", spell_move(*next));
    const SlotMap after = map_in(await_end(directory, tool.settings, *begun.move));
    if ((after.slots_of(next->from) & next->slots) == next->slots) {
      rest_after_failure(*next, after.failure, ++failures, tool.attempts);
    } else {
      failures = 0;
      moved += next->slots.count();
    }
  }
}

}  // namespace millrace::shards
