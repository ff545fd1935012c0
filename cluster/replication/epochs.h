#pragma once

#include <cereal/types/vector.hpp>

#include "broker/keyspace/catalog.h"

namespace millrace::cluster {

/// A run of batches that one leader wrote without a restart.
struct Epoch {
  uint32_t number = 0;  // In its group. A lone broker's are all 0.
  uint64_t token = 0;   // Random, so that two logs that both have it are the same until it ends in either.
  uint64_t first_position = 0;
  bool is_forced = false;  // Its leader was named by the operator, and so may lack what was committed.

  void serialize(auto& archive) { archive(number, token, first_position, is_forced); }
};

/// Oldest first.
using Epochs = std::vector<Epoch>;
constexpr size_t most_epochs_kept = 1024;

/// The log's history is a value like any other, so every snapshot, backup and cut keeps it true.
struct EpochHistory {
  static constexpr uint8_t type_id = 10;
  static constexpr View type_name = "epochs";
  static constexpr EventClass event_class = EventClass::generic;

  Epochs epochs;

  static bool vanishes() { return false; }
  void save(Writer& writer) const { writer(epochs); }
  void load(Reader& reader) { reader(epochs); }
};

/// The start record of an epoch, alone in its batch.
struct BeginEpoch {
  static constexpr uint8_t id = 150;
  Epoch epoch;
  /// The data was restored or repaired, so it may differ from that of others who share the earlier epochs.
  bool forgets_earlier = false;

  void apply(EpochHistory& history) const;
  void serialize(auto& archive) { archive(epoch, forgets_earlier); }
};

const Epochs& epochs_in(const Keyspace& keyspace);
void begin_epoch(Keyspace& keyspace, const BeginEpoch& start);

/// A log, as far as it can be compared with another.
struct LogSummary {
  Epochs epochs;
  uint64_t position = 0;

  void serialize(auto& archive) { archive(epochs, position); }
};

struct Agreement {
  uint64_t position;          // The last at which two logs are the same.
  bool is_followed_by_force;  // In the leader's.
};

/// Nothing if they share no epoch.
std::optional<Agreement> compare_logs(const LogSummary& own, const LogSummary& leaders);

}  // namespace millrace::cluster
