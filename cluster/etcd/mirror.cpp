#include "cluster/etcd/mirror.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace millrace::cluster::etcd {

Reflection Mirror::look() const {
  const std::scoped_lock lock{mutex_};
  return now_;
}

// A quorum's answer is never older than what was known before the question.
bool Mirror::is_of_new_life(const Snapshot& snapshot, Version before) const {
  return now_.entries && (snapshot.revision < before.revision || snapshot.cluster_id != cluster_id_);
}

Version Mirror::take(Snapshot snapshot, Version before) {
  std::unique_lock lock{mutex_};
  Version version{before.life, snapshot.revision};
  if (before.life != now_.version.life) return version;
  const bool differs_at_same_revision = version == now_.version && snapshot.entries != *now_.entries;
  if (is_of_new_life(snapshot, before) || differs_at_same_revision) {
    spdlog::warn("etcd's data has been replaced: it is at revision {}, and was at {}", snapshot.revision,
                 now_.version.revision);
    ++version.life;
  }
  if (version > now_.version) {
    cluster_id_ = snapshot.cluster_id;
    publish(lock, {version, std::make_shared<const Entries>(std::move(snapshot.entries))});
  }
  return version;
}

bool Mirror::confirm(const Snapshot& listing, Version before) {
  std::unique_lock lock{mutex_};
  if (!now_.entries || before.life != now_.version.life || is_of_new_life(listing, before)) return false;
  if (listing.revision < now_.version.revision) return true;
  const auto is_same = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.revision == other.second.revision;
  };
  if (!std::ranges::equal(listing.entries, *now_.entries, is_same)) return false;
  if (listing.revision > now_.version.revision) publish(lock, {{before.life, listing.revision}, now_.entries});
  return true;
}

void Mirror::apply(const std::vector<Event>& events, uint64_t life) {
  std::unique_lock lock{mutex_};
  if (life != now_.version.life || events.back().revision <= now_.version.revision) return;
  auto entries = std::make_shared<Entries>(*now_.entries);
  for (const Event& event : events) {
    if (event.revision <= now_.version.revision) continue;
    if (event.value) {
      (*entries)[event.key] = {*event.value, event.revision};
    } else {
      entries->erase(event.key);
    }
  }
  publish(lock, {{life, events.back().revision}, std::move(entries)});
}

void Mirror::publish(std::unique_lock<std::mutex>& lock, Reflection next) {
  now_ = std::move(next);
  lock.unlock();
  on_change_();
}

}  // namespace millrace::cluster::etcd
