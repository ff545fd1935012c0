#pragma once

#include <functional>

#include "broker/engine/engine.h"
#include "broker/scripting/scripting.h"
#include "cluster/node.h"
#include "delay/delay.h"
#include "persistence/storage.h"
#include "pubsub/pubsub.h"
#include "server/admin/user_store.h"
#include "server/config/settings.h"

namespace millrace::server {

/// The seams: all that a broker takes from the world, but for its clients.
struct Environment {
  const Clock& clock;
  std::function<uint64_t()> entropy;
  /// What the machine or container gives the process, and what it has allocated besides the memory of scripts.
  size_t memory_size = 0;
  std::function<size_t()> heap_in_use = [] { return 0; };
  /// Those that no setting decides.
  persistence::StorageOptions storage;
  /// Has the sockets follow settings that a client has changed. Throws ConfigError, with nothing changed, to refuse.
  std::function<void(const Settings&, bool reloads_certificates)> reconfigure = [](const Settings&, bool) {};
  /// A broker needs the first to follow another, and both to be in a group. They must outlive it.
  Dialer* dialer = nullptr;
  cluster::Coordinator* coordinator = nullptr;
};

/// Sets which messages the whole process prints.
void set_log_level(LogLevel level);

/// The core with every feature registered.
class Broker final : private cluster::Host {
 public:
  Broker(Settings settings, Environment environment);

  /// Recovers the data in `disk`, and keeps all changes there from now on. Call it once, before serving. A broker
  /// that follows another puts the recovery off until its first batch.
  void open(persistence::Disk& disk);
  /// Leaves all data synced.
  void shut_down();

  /// Takes new values for the settings that are declared live. On ConfigError, nothing has changed.
  void reconfigure(Settings settings);
  void reset_stats();

  /// The reference holds, and follows `reconfigure`.
  const Settings& settings() const { return settings_; }
  const Environment& environment() const { return environment_; }
  const Registry& registry() const { return registry_; }
  const pubsub::PubSub& pubsub() const { return pubsub_; }
  size_t memory_in_use() const;
  Duration uptime() const { return environment_.clock.monotonic() - started_; }
  Engine& engine() { return engine_; }
  scripting::Scripting& scripting() { return scripting_; }
  UserStore& user_store() { return user_store_; }
  cluster::Node& node() { return node_; }
  /// A follower has none while it loads or replaces its data. `storage` then refuses with a CommandError.
  bool has_storage() const { return storage_.has_value(); }
  persistence::Storage& storage();

 private:
  persistence::Storage* data() override { return storage_ ? &*storage_ : nullptr; }
  void open_data() override;
  void close_data() override;
  void on_library_change() override { scripting_.start(); }
  void on_promotion() override { delay_.start(); }
  void on_demotion() override;
  void forward_messages_to(Forward forward) override { pubsub_.forward_to(std::move(forward)); }
  void broadcast_with(pubsub::PubSub::Broadcast broadcast) override { pubsub_.broadcast_with(std::move(broadcast)); }
  void on_slots_lost(const SlotSet& slots) override { pubsub_.close_shard_channels(slots); }
  void publish_here(bool is_sharded, View channel, View payload) override {
    pubsub_.publish_here(is_sharded, channel, payload);
  }
  cluster::Login login() const override;

  void apply_live_settings();
  void resolve_automatic_settings();

  Settings settings_;
  Environment environment_;
  Instant started_ = environment_.clock.monotonic();
  Random random_;
  Registry registry_;
  Engine engine_;
  UserStore user_store_{engine_};
  pubsub::PubSub pubsub_{engine_};
  delay::Delay delay_{registry_, engine_};
  scripting::Scripting scripting_;
  cluster::Node node_{registry_, engine_, *this};
  persistence::Disk* disk_ = nullptr;
  std::optional<persistence::Storage> storage_;
};

}  // namespace millrace::server
