// Three threads, each with one connection. One watches. One keeps the lease. One makes the proposals, and between them
// lists the keys: that proves a quorum, checks the watch, and keeps the proposals' connection on a member that works.

#include "cluster/etcd/etcd.h"

#include <spdlog/spdlog.h>

#include "cluster/etcd/announcer.h"

namespace millrace::cluster {
namespace etcd {
namespace {

constexpr std::chrono::milliseconds time_between_checks{400};
constexpr std::chrono::milliseconds wait_for_watch{50};
constexpr std::chrono::milliseconds pause_after_failed_proposal{100};
constexpr std::chrono::seconds longest_etcd_silence{2};
constexpr std::chrono::seconds longest_engine_silence{10};
constexpr size_t most_causes_logged = 16;

class EtcdCoordinator final : public Coordinator {
 public:
  EtcdCoordinator(EtcdOptions options, Bytes prefix, std::function<void()> wake)
      : wake_{std::move(wake)},
        endpoints_{std::move(options)},
        announcer_{endpoints_, prefix, mirror_, longest_engine_silence},
        watcher_{endpoints_, prefix},
        proposer_{endpoints_, std::move(prefix)} {}

  ~EtcdCoordinator() override {
    watcher_.ask_to_stop();
    proposer_.ask_to_stop();
    announcer_.stop();
    watcher_.join();
    proposer_.join();
  }

  void start() {
    announcer_.start();
    watcher_.start([this] { watch(); }, [](const Error& error) { spdlog::debug("Watching again: {}", error.what()); });
    proposer_.start([this] { propose_or_check(); }, [this](const Error& error) { note_failure(error); });
  }

  bool poll() override {
    keep_alive();
    if (!has_news_.load(std::memory_order_acquire)) [[likely]] {
      return false;
    }
    const std::scoped_lock lock{mutex_};
    has_news_.store(false, std::memory_order_relaxed);
    shown_ = latest_;
    return true;
  }
  void keep_alive() override { announcer_.note_life(); }

  const Entries* entries() const override { return shown_.entries.get(); }
  bool is_reachable() const override { return shown_.is_reachable; }
  bool is_proposing() const override { return shown_.is_proposing; }

  void announce(Bytes key, Bytes value) override { announcer_.announce(std::move(key), std::move(value)); }

  void propose(Change change) override {
    {
      const std::scoped_lock lock{mutex_};
      proposal_ = std::move(change);
      shown_.is_proposing = latest_.is_proposing = true;
    }
    proposer_.rouse();
  }

 private:
  struct State {
    std::shared_ptr<const Entries> entries;
    bool is_reachable = false;
    bool is_proposing = false;

    bool operator==(const State&) const = default;
  };

  void update(const std::function<void()>& edit) {
    std::unique_lock lock{mutex_};
    const State before = latest_;
    edit();
    Reflection seen = mirror_.look();
    if (answer_ && seen.version >= *answer_) {
      answer_.reset();
      latest_.is_proposing = false;
    }
    latest_.entries = std::move(seen.entries);
    if (latest_ == before) return;
    has_news_.store(true, std::memory_order_release);
    lock.unlock();
    wake_();
  }

  void note_mirror_change() {
    update([] {});
    announcer_.note_mirror_change();
  }

  Version read_with(Client& client) {
    const Version before = mirror_.look().version;
    return mirror_.take(client.read(), before);
  }

  void watch() {
    const Version start = read_with(watcher_.client());
    watched_revision_ = start.revision;
    watcher_.client().watch(start.revision, [&](const std::vector<Event>& events) {
      watched_revision_ = events.back().revision;
      mirror_.apply(events, start.life);
    });
  }

  void propose_or_check() {
    std::unique_lock lock{mutex_};
    const std::optional<Change> change = std::exchange(proposal_, {});
    const bool awaits_mirror = answer_.has_value();
    lock.unlock();
    if (change) return try_once(*change);
    if (now() >= check_at_ || (awaits_mirror && now() >= mirror_due_at_)) return check();
    proposer_.rest_until(awaits_mirror ? mirror_due_at_ : check_at_);
  }

  void try_once(const Change& change) {
    try {
      const uint64_t life = mirror_.look().version.life;
      const Outcome outcome = proposer_.client().commit(change);
      // The watch has nothing to say of a revision that changed none of these keys.
      mirror_due_at_ = outcome.is_made ? now() + wait_for_watch : now();
      last_refusal_.clear();
      update([&] { answer_ = {life, outcome.revision}; });
    } catch (const Error& error) {
      if (error.kind == Error::Kind::refused && std::exchange(last_refusal_, error.what()) != error.what()) {
        spdlog::warn("etcd refuses a change: {}", error.what());
      }
      proposer_.pause(pause_after_failed_proposal);
      update([&] { latest_.is_proposing = false; });
      check();
    }
  }

  void check() {
    check_at_ = now();
    const uint64_t turn = endpoints_.turn();
    const Reflection before = mirror_.look();
    const bool lacks_nothing = before.entries && mirror_.confirm(proposer_.client().list(), before.version);
    if (!lacks_nothing) read_with(proposer_.client());
    note_quorum();
    check_at_ = now() + time_between_checks;

    // The listing may just have been quicker than the watch, which has until a later check to catch up.
    if (missed_after_ && now() - missed_at_ >= time_between_checks) {
      if (watched_revision_ <= *std::exchange(missed_after_, {})) endpoints_.end_turn(turn);
    }
    if (!lacks_nothing && before.entries && !missed_after_) {
      missed_after_ = before.version.revision;
      missed_at_ = now();
    }
    const uint64_t life = mirror_.look().version.life;
    if (std::exchange(checked_life_, life) != life || watcher_.client().gateway().is_out_of_turn()) {
      missed_after_.reset();
      watcher_.client().interrupt();
    }
  }

  // Only a read counts. A keepalive can succeed without a quorum.
  void note_quorum() {
    answered_at_ = now();
    causes_.clear();
    bool was_reachable = false;
    update([&] {
      was_reachable = std::exchange(latest_.is_reachable, true);
      // That read began after the answer, whatever has become of etcd's revisions.
      if (std::exchange(answer_, {})) latest_.is_proposing = false;
    });
    if (!was_reachable) spdlog::info("Reached etcd at {}", endpoints_.of_turn(endpoints_.turn()).url);
  }

  void note_failure(const Error& error) {
    if (now() - answered_at_ < longest_etcd_silence) return;
    update([&] { latest_.is_reachable = false; });
    if (causes_.size() < most_causes_logged && causes_.insert(error.what()).second) {
      spdlog::warn("Cannot use etcd at {}", error.what());
    }
  }

  std::function<void()> wake_;
  Endpoints endpoints_;
  Mirror mirror_{[this] { note_mirror_change(); }};

  // The engine's thread.
  State shown_;

  std::atomic<bool> has_news_ = false;
  std::atomic<int64_t> watched_revision_ = 0;
  std::mutex mutex_;
  State latest_;
  std::optional<Change> proposal_;
  std::optional<Version> answer_;  // To the proposal, until the mirror is as new.

  // The proposer's thread.
  Instant check_at_;
  uint64_t checked_life_ = 0;
  Instant mirror_due_at_;
  Instant answered_at_ = now();
  std::optional<int64_t> missed_after_;  // A later change was found by a check, and not by the watch.
  Instant missed_at_;
  std::set<Bytes> causes_;
  Bytes last_refusal_;

  Announcer announcer_;
  Worker watcher_;
  Worker proposer_;
};

}  // namespace
}  // namespace etcd

std::unique_ptr<Coordinator> connect_to_etcd(EtcdOptions options, Bytes prefix, std::function<void()> wake) {
  auto coordinator = std::make_unique<etcd::EtcdCoordinator>(std::move(options), std::move(prefix), std::move(wake));
  coordinator->start();
  return coordinator;
}

}  // namespace millrace::cluster
