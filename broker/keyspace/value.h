#pragma once

#include <concepts>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"
#include "broker/base/compact_bytes.h"
#include "broker/keyspace/events.h"
#include "broker/store/node.h"

namespace millrace {

class Reader;
class Value;
class Writer;

/// What a feature provides to keep a class of its own under a key. The class is copied when a snapshot shares it, so
/// its bulk belongs in Trees and Tables. `save` runs on the snapshot's thread: it must not copy a container.
///
/// It may also have `Millis next_alarm() const`, the time at which the handler given to `Registry::alarm` should run.
/// With `static constexpr bool is_queue = true` and a `size()` that counts its messages, it gets a Meter.
template <class T>
concept ValueType = std::copyable<T> && requires(T value, const T constant, Writer& writer, Reader& reader) {
  { T::type_id } -> std::convertible_to<uint8_t>;  // Part of the data format.
  { T::type_name } -> std::convertible_to<View>;
  { T::event_class } -> std::convertible_to<EventClass>;
  { constant.vanishes() } -> std::same_as<bool>;  // Whether the key should cease to exist.
  constant.save(writer);
  value.load(reader);
};

struct Type {
  uint8_t id;
  View name;
  Ref<Value> (*create)();
};

/// What a queue's effects leave behind for the QueueCensus. It is volatile.
struct Meter {
  static constexpr uint64_t max_arrivals = UINT64_MAX >> 2;

  uint64_t arrivals : 62 = 0;
  /// The next effect clears this and tells the census, so a busy queue pays once for each time that it is looked at.
  uint64_t is_followed : 1 = 0;
  /// It goes because its last message was taken, and not because it was deleted.
  uint64_t is_drained : 1 = 0;
};

/// A key and what it holds.
class Value : public Node {
 public:
  explicit Value(const Type& type) : type_{&type} {}

  const Type& type() const { return *type_; }
  View key() const { return key_.view(); }
  /// The last millisecond in which the key exists.
  Millis expires_at() const { return expires_at_; }

  /// Null unless it is a queue.
  virtual Meter* meter() const = 0;
  virtual Millis next_alarm() const = 0;
  virtual void save(Writer& writer) const = 0;
  virtual void load(Reader& reader) = 0;

 private:
  friend class Keyspace;

  static constexpr uint32_t clock_mask = (1U << 24) - 1;

  // These are volatile.
  uint32_t touched_at_ : 24 = 0;  // The low bits of Unix seconds, which wrap after 194 days.
  uint32_t frequency_ : 8 = 0;
  const Type* type_;
  CompactBytes key_;
  Millis expires_at_ = never;
  Millis armed_for_ = never;
};

template <ValueType T>
Ref<Value> create_value();

template <ValueType T>
inline constexpr Type type_of{T::type_id, T::type_name, &create_value<T>};

template <ValueType T>
class Stored final : public Value {
 public:
  static constexpr bool has_alarm = requires(const T& value) { value.next_alarm(); };
  static constexpr bool is_queue = requires { requires T::is_queue; };

  Stored() : Value{type_of<T>} {}
  Stored* clone() const override { return new Stored{*this}; }

  Meter* meter() const override {
    if constexpr (is_queue) return &meter_;
    return nullptr;
  }
  Millis next_alarm() const override {
    if constexpr (has_alarm) return content.next_alarm();
    return never;
  }
  void save(Writer& writer) const override { content.save(writer); }
  void load(Reader& reader) override { content.load(reader); }

  T content;

 private:
  struct NoMeter {};
  [[no_unique_address]] mutable std::conditional_t<is_queue, Meter, NoMeter> meter_;
};

/// The value must hold a T.
template <ValueType T>
const T& content_of(const Value& value) {
  return static_cast<const Stored<T>&>(value).content;
}

template <ValueType T>
Ref<Value> create_value() {
  return make_node<Stored<T>>();
}

}  // namespace millrace
