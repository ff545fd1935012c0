#include "cluster/etcd/announcer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace millrace::cluster::etcd {
namespace {

constexpr std::chrono::seconds lease_time{2};  // The least that etcd grants.
constexpr std::chrono::milliseconds time_between_renewals{330};
constexpr std::chrono::milliseconds pause_after_repair{100};
constexpr std::chrono::milliseconds time_to_revoke{500};

}  // namespace

Announcer::Announcer(Endpoints& endpoints, Bytes prefix, const Mirror& mirror, Duration longest_silence)
    : mirror_{mirror}, longest_silence_{longest_silence}, worker_{endpoints, std::move(prefix)} {}

void Announcer::start() {
  worker_.start([this] { work(); }, [this](const Error& error) { note_error(error); }, [this] { give_up_lease(); });
}

void Announcer::announce(Bytes key, Bytes value) {
  {
    const std::scoped_lock lock{mutex_};
    wanted_.emplace(std::move(key), std::move(value));
  }
  worker_.rouse();
}

void Announcer::work() {
  std::unique_lock lock{mutex_};
  const std::optional<Notice> wanted = wanted_;
  lock.unlock();
  if (!is_owner_alive() || !wanted) {
    worker_.rest_until(now() + time_between_renewals);
    return;
  }

  if (const Instant start = now(); lease_ == 0 || start >= renew_at_) {
    if (lease_ == 0 || !worker_.client().renew(lease_)) {
      lease_ = 0;
      last_put_.reset();
      lease_ = worker_.client().grant(lease_time);
    }
    renew_at_ = start + time_between_renewals;
  }
  const Reflection seen = mirror_.look();
  if (!last_put_ || last_put_->notice != *wanted) {
    put(*wanted, seen);
  } else if (is_spoilt(seen)) {
    put(*wanted, seen);
    worker_.pause(pause_after_repair);  // Two that claim one key must not flood etcd.
  }
  worker_.rest_until(renew_at_);
}

bool Announcer::is_owner_alive() {
  if (has_shown_life_.exchange(false, std::memory_order_relaxed)) alive_at_ = now();
  const bool is_alive = now() - alive_at_ < longest_silence_;
  if (std::exchange(was_alive_, is_alive) && !is_alive && lease_ != 0) {
    spdlog::warn("The engine does not respond, so this node's lease in etcd is left to lapse");
  }
  return is_alive;
}

// The lease may have lapsed, or a put that timed out may have landed after a later one.
bool Announcer::is_spoilt(const Reflection& seen) const {
  if (seen.version < last_put_->version) return false;
  const auto& [key, value] = last_put_->notice;
  const auto found = seen.entries->find(key);
  return found == seen.entries->end() || found->second.value != value ||
         std::ranges::any_of(former_keys_, [&](const Bytes& former) { return seen.entries->contains(former); });
}

void Announcer::put(const Notice& notice, const Reflection& seen) {
  Change change;
  for (const Bytes& former : former_keys_) {
    if (seen.entries && seen.entries->contains(former)) change.writes[former] = std::nullopt;
  }
  if (!last_key_.empty() && last_key_ != notice.first) {
    former_keys_.insert(last_key_);
    change.writes[last_key_] = std::nullopt;
  }
  last_key_ = notice.first;
  former_keys_.erase(notice.first);
  change.writes[notice.first] = notice.second;
  last_put_.reset();
  last_put_ = {notice, {seen.version.life, worker_.client().commit(change, lease_).revision}};
  last_refusal_.clear();
}

void Announcer::note_error(const Error& error) {
  renew_at_ = now();
  const View cause = error.what();
  // The next renewal finds a lapsed lease, and an etcd that cannot even be read is reported elsewhere.
  if (error.kind != Error::Kind::refused || cause.ends_with("lease not found") || !mirror_.look().entries) return;
  if (std::exchange(last_refusal_, cause) != cause) spdlog::warn("etcd refuses this node's key: {}", cause);
}

void Announcer::give_up_lease() {
  if (lease_ == 0) return;
  worker_.client().gateway().set_patience(time_to_revoke);
  try {
    worker_.client().revoke(lease_);
  } catch (const Error& error) {
    spdlog::debug("The lease in etcd is left to lapse: {}", error.what());
  }
}

}  // namespace millrace::cluster::etcd
