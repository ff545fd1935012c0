#include "server/moving/follower.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "broker/base/text.h"
#include "server/moving/orders.h"
#include "server/moving/replica.h"

namespace millrace::moving {
namespace {

constexpr std::chrono::seconds report_interval{5};
constexpr std::chrono::seconds longest_stall{10};

/// A reason not to cut over yet.
struct Objection : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What Redis says of itself, on a connection that is not the replica's.
struct Standing {
  Bytes history;
  uint64_t offset = 0;
  int64_t other_clients = 0;
  bool is_replica = false;
  bool is_shard = false;

  static Standing of(const Address& address) {
    const Bytes info = Link{address}.ask({"INFO"});
    const auto field = [&](View name) {
      const size_t line = info.find(fmt::format("\n{}:", name));
      const View rest = line == Bytes::npos ? View{} : View{info}.substr(line + name.size() + 2);
      return rest.substr(0, rest.find_first_of("\r\n"));
    };
    const int64_t offset = parse_integer(field("master_repl_offset")).value_or(-1);
    if (offset < 0) throw LinkError{address.name() + " gives no master_repl_offset in INFO, so it cannot be followed"};
    return {Bytes{field("master_replid")}, static_cast<uint64_t>(offset),
            parse_integer(field("connected_clients")).value_or(1) - 1, field("role") != "master",
            field("cluster_enabled") == "1"};
  }
};

void warn_of_role(const Standing& standing) {
  if (standing.is_replica)
    spdlog::warn("This Redis is a replica. A cut-over cannot tell what it lacks of its primary's");
  if (standing.is_shard) spdlog::warn("This Redis is a shard of a cluster, and has only the keys of its own slots");
}

class Follower {
 public:
  Follower(const Address& address, Destination& destination, const Print& print)
      : address_{address}, destination_{destination}, print_{print}, replica_{address, destination} {}

  void run() {
    destination_.require_complete();
    forget_typing();
    spdlog::info("Following {}. To cut over, stop its clients, and then {}run: kill -USR1 {}", address_.name(),
                 has_terminal() ? "press Enter or " : "", ::getpid());
    for (;;) {
      step();
      if (now() >= report_at_) report();
      const Order order = take_order();
      if (order == Order::cut_over_regardless) return cut_over_regardless();
      if (order == Order::cut_over && try_to_cut_over()) return;
    }
  }

 private:
  Instant now() const { return destination_.real_clock().monotonic(); }

  void step() {
    replica_.step();
    if (destination_.omissions().has_lasting()) destination_.require_complete();
  }

  void report() {
    report_at_ = now() + report_interval;
    if (!replica_.is_connected()) return;
    Bytes line;
    try {
      const uint64_t offset = Standing::of(address_).offset;
      line = fmt::format("{} bytes behind Redis; {} writes since the last look",
                         offset - std::min(offset, replica_.offset()), replica_.changes() - reported_changes_);
      reported_changes_ = replica_.changes();
    } catch (const LinkError& error) {
      line = fmt::format("The lag is not known: {}", error.what());
    }
    if (std::exchange(last_report_, line) != line) spdlog::info("{}", line);
  }

  // Returns once all that Redis had when this began has been run here.
  Standing catch_up() {
    const Standing source = Standing::of(address_);
    for (Instant moved_at = now(); replica_.history() != source.history || replica_.offset() < source.offset;) {
      if (replica_.is_orphan()) throw Objection{replica_.explain_orphan()};
      const uint64_t before = replica_.offset();
      step();
      if (replica_.offset() != before && replica_.history() == source.history) moved_at = now();
      if (now() - moved_at > longest_stall) {
        throw Objection{fmt::format("Redis is at offset {}, and sends nothing past {}", source.offset, before)};
      }
    }
    return source;
  }

  void require_unchanged(uint64_t changes) const {
    if (replica_.changes() == changes) return;
    throw Objection{fmt::format("Redis is still taking writes, such as {}. Stop its clients, and cut over again",
                                replica_.last_write())};
  }

  // A save can take long, so Redis is asked once more after it.
  Standing save_while_quiet() {
    catch_up();
    const uint64_t changes = replica_.changes();
    const auto quiet_time = destination_.plan().quiet_time;
    spdlog::info("Caught up. Watching for writes for {} s", quiet_time.count());
    for (const Instant end = now() + quiet_time; now() < end; require_unchanged(changes)) step();
    if (!destination_.plan().skips_unsupported) {
      if (const Bytes complaint = destination_.omissions().complain(); !complaint.empty()) throw Objection{complaint};
    }
    destination_.save();
    Standing source = catch_up();
    require_unchanged(changes);
    return source;
  }

  bool try_to_cut_over() {
    try {
      const Standing source = save_while_quiet();
      if (source.other_clients > 0) {
        spdlog::warn("Redis still has {} clients. What they write from now on is not imported", source.other_clients);
      }
      print_(fmt::format("Cut over at offset {}, which is all that {} has", source.offset, address_.name()));
      return true;
    } catch (const Objection& objection) {
      spdlog::warn("Not cutting over: {}", objection.what());
    } catch (const LinkError& error) {
      spdlog::warn("Not cutting over: {}. If Redis has gone for good, `kill -USR2 {}` keeps what has come",
                   error.what(), ::getpid());
    }
    return false;
  }

  void cut_over_regardless() {
    replica_.finish();
    destination_.require_complete();
    destination_.save();
    print_(fmt::format("Cut over at offset {}, with no proof that it is all that {} has", replica_.offset(),
                       address_.name()));
  }

  const Address& address_;
  Destination& destination_;
  const Print& print_;
  Replica replica_;
  Instant report_at_;
  uint64_t reported_changes_ = 0;
  Bytes last_report_;
};

}  // namespace

void follow_until_cut_over(const Address& address, Destination& destination, const Print& print) {
  // The cut-over depends on INFO, so a user who may not run it is refused now.
  warn_of_role(Standing::of(address));
  Follower{address, destination, print}.run();
}

}  // namespace millrace::moving
