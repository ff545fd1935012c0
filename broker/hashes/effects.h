#pragma once

#include <span>
#include <vector>

#include "broker/hashes/hash.h"
#include "broker/store/archive.h"

// These name their own keyspace events, because any command may have to remove an expired field on its way.
namespace millrace::hashes {

/// One effect for all the fields of a command, so that a new hash is allocated once, at its size.
struct SetFields {
  static constexpr uint8_t id = 110;
  std::span<const View> pairs;  // Each field is followed by its value.
  bool keep_expiries = false;
  View cause = "hset";
  std::vector<View> loaded;  // Where `pairs` points in a replay.

  /// Returns how many are new.
  size_t apply(Hash& hash) const {
    if (hash.size() == 0) {
      size_t bytes = 0;
      for (const View word : pairs) bytes += word.size();
      hash.reserve(pairs.size() / 2, bytes);
    }
    const size_t before = hash.size();
    for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
      hash.set(pairs[i], pairs[i + 1]);
      if (hash.has_expiries() && !keep_expiries) hash.set_expiry(pairs[i], never);
    }
    return hash.size() - before;
  }
  View event() const { return cause; }

  void describe(auto& fields) const {
    fields.add("pairs", pairs);
    fields.add("keep_expiries", keep_expiries);
  }
  void save(auto& writer) const {
    writer(keep_expiries, pairs.size());
    for (const View word : pairs) writer(word);
  }
  void load(auto& reader) {
    reader(keep_expiries);
    loaded.resize(reader.take_count());
    for (View& word : loaded) reader(word);
    pairs = loaded;
  }
};

struct RemoveField {
  static constexpr uint8_t id = 111;
  View field;
  bool expired = false;

  void apply(Hash& hash) const { hash.erase(field); }
  View event() const { return expired ? "hexpired" : "hdel"; }
  void describe(auto& fields) const { fields.add("field", field); }
  void serialize(auto& archive) { archive(field); }
};

/// The field must exist. `never` takes its expiry away.
struct SetFieldExpiry {
  static constexpr uint8_t id = 112;
  View field;
  Millis time;

  void apply(Hash& hash) const { hash.set_expiry(field, time); }
  View event() const { return time == never ? "hpersist" : "hexpire"; }
  void serialize(auto& archive) { archive(field, time); }
};

}  // namespace millrace::hashes
