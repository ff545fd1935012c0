#pragma once

#include <functional>

#include "broker/base/hash_slot.h"

namespace millrace::persistence {
class Storage;
}

namespace millrace::cluster {

/// How a node logs in to another. With no password it does not.
struct Login {
  Bytes user;
  Bytes password;
};

/// What a node needs of the broker around it.
class Host {
 public:
  using Forward = std::function<void(bool is_sharded, View channel, View payload)>;

  virtual ~Host() = default;

  /// Null while it is closed.
  virtual persistence::Storage* data() = 0;
  /// Recovers the folder into memory. Throws DamagedFolder or DiskError, and is then still closed.
  virtual void open_data() = 0;
  virtual void close_data() = 0;
  /// The leader has loaded or removed a library of functions.
  virtual void on_library_change() = 0;
  virtual void on_promotion() = 0;
  virtual void on_demotion() = 0;

  virtual void forward_messages_to(Forward forward) = 0;
  virtual void broadcast_with(std::function<void(View channel, View payload)> broadcast) = 0;
  virtual void on_slots_lost(const SlotSet& slots) = 0;
  virtual void publish_here(bool is_sharded, View channel, View payload) = 0;
  virtual Login login() const = 0;
};

}  // namespace millrace::cluster
