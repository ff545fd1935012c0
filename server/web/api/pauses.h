#pragma once

#include <deque>

#include "broker/keyspace/keyspace.h"

namespace millrace::web {

/// A pause is MAXPENDING 0, which takes the place of what the policy had. This remembers that for the latest pauses,
/// until the broker stops. It belongs to the engine's thread.
class Pauses {
 public:
  struct Before {
    bool had_policy = false;
    std::optional<size_t> max_pending;
  };

  void remember(const KeyName& key, View group, Before before) {
    forget(key, group);
    if (pauses_.size() == max_pauses) pauses_.pop_front();
    pauses_.push_back({name_of(key, group), before});
  }
  std::optional<Before> before(const KeyName& key, View group) const {
    const auto pause = std::ranges::find(pauses_, name_of(key, group), &Pause::name);
    return pause == pauses_.end() ? std::nullopt : std::optional{pause->before};
  }
  void forget(const KeyName& key, View group) {
    std::erase_if(pauses_, [name = name_of(key, group)](const Pause& pause) { return pause.name == name; });
  }

 private:
  static constexpr size_t max_pauses = 1000;

  struct Pause {
    uint64_t name;
    Before before;
  };

  static uint64_t name_of(const KeyName& key, View group) { return hash_bytes(group, key.hash + key.db); }

  std::deque<Pause> pauses_;
};

}  // namespace millrace::web
