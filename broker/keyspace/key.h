#pragma once

#include <type_traits>

#include "broker/base/errors.h"
#include "broker/keyspace/effects.h"

// Keys as handlers see them: a name that is looked up when first needed, and is never stale. A key whose time is up is
// removed at that first look, by an effect like any other.
//
// An effect is a small struct with a `static constexpr uint8_t id` (part of the data format), a cereal `serialize`,
// and an `apply` that cannot fail and depends on nothing but its own fields and the value. Recovery runs the same
// `apply`, so an effect holds absolute times and chosen ids. Its views must not point into the value that it changes.
// It may have a `View event() const`: the literal name of its keyspace event, unless its command declares one.
// With `static constexpr bool is_bookkeeping = true`, it wakes no blocked command.
//
// Effect ids: 1 to 19 the core, 20 to 39 lists, 40 to 69 streams, 70 to 99 sorted sets, 100 to 109 strings,
// 110 to 119 hashes, 120 to 124 sets, 125 to 129 Bloom filters, 130 to 139 scripting, 140 to 144 limits,
// 150 to 159 replication and shards.
namespace millrace {

View event_of(const auto& effect) {
  if constexpr (requires { effect.event(); }) return effect.event();
  return {};
}

/// A key of any type, to be read.
class ReadAny {
 public:
  ReadAny(Keyspace& keyspace, int db, View name, Intent intent = Intent::read)
      : keyspace_{&keyspace}, key_{db, name}, intent_{intent} {}

  View name() const { return key_.name; }
  int db() const { return key_.db; }
  /// Null if the key does not exist.
  const Value* value() const { return resolve(); }
  bool exists() const { return resolve() != nullptr; }
  /// `never` if the key has no expiry, or does not exist.
  Millis expires_at() const { return exists() ? value()->expires_at() : never; }
  /// Marks the key as used. Reading it as a type does so too.
  void touch() const { use(resolve()); }

  /// For a keyspace event that no effect stands for.
  void announce(EventClass event_class, View event) const {
    keyspace_->events().announce(event_class, event, db(), name());
  }

 protected:
  Value* resolve() const {
    if (generation_ != keyspace_->generation()) {
      value_ = generation_ == 0 ? keyspace_->open(key_, intent_) : keyspace_->edit(key_);
      generation_ = keyspace_->generation();
    }
    return value_;
  }

  template <ValueType T>
  Stored<T>* resolve_as() const {
    Value* found = resolve();
    if (found != nullptr && &found->type() != &type_of<T>) [[unlikely]]
      refuse_wrong_type();
    use(found);
    return static_cast<Stored<T>*>(found);
  }

  Keyspace* keyspace_;
  KeyName key_;

 private:
  // A command counts as one use, however often it looks, and as none of a key that it creates.
  void use(Value* found) const {
    if (!std::exchange(used_, true) && found != nullptr) keyspace_->touch(*found);
  }

  Intent intent_;
  mutable bool used_ = false;
  mutable Value* value_ = nullptr;
  mutable uint64_t generation_ = 0;
};

/// A key of any type, to be changed as a whole by effects with an `apply(Keyspace&, const KeyName&)`.
class WriteAny : public ReadAny {
 public:
  WriteAny(Keyspace& keyspace, int db, View name, Intent intent = Intent::write)
      : ReadAny{keyspace, db, name, intent} {}

  void emit(const auto& effect) const {
    emit_quietly(effect);
    announce(EventClass::generic, event_of(effect));
  }
  /// With no keyspace event.
  void emit_quietly(const auto& effect) const {
    keyspace_->log(key_, effect);
    apply(effect);
  }
  /// For replay, which must not log again.
  void apply(const auto& effect) const { effect.apply(*keyspace_, key_); }
};

/// A key that must hold a T or nothing. `exists`, `check_type`, `get` and `emit` refuse any other type.
template <ValueType T>
class Read : public ReadAny {
 public:
  using ReadAny::ReadAny;

  bool exists() const { return resolve_as<T>() != nullptr; }
  /// For a handler that must refuse a wrong type before its first effect.
  void check_type() const { resolve_as<T>(); }

  /// A missing key reads as an empty T. The reference holds until the key is created or removed.
  const T& get() const {
    static const T empty;
    const Stored<T>* stored = resolve_as<T>();
    return stored ? stored->content : empty;
  }
  const T* operator->() const { return &get(); }
};

/// A key to be changed by effects with an `apply(T&)`.
template <ValueType T>
class Write : public Read<T> {
 public:
  Write(Keyspace& keyspace, int db, View name, Intent intent = Intent::write) : Read<T>{keyspace, db, name, intent} {}

  /// Logs the effect, applies it and tells the key's watchers. It creates a missing key and removes one that vanishes.
  /// Returns what the effect's `apply` returns.
  auto emit(const auto& effect) const {
    const bool existed = this->exists();
    this->keyspace_->log(this->key_, effect);
    if constexpr (std::is_void_v<decltype(apply(effect))>) {
      apply(effect);
      announce_effect(existed, effect);
    } else {
      auto result = apply(effect);
      announce_effect(existed, effect);
      return result;
    }
  }

  /// With no keyspace event.
  void emit_quietly(const auto& effect) const {
    this->keyspace_->log(this->key_, effect);
    apply(effect);
  }

  /// For replay, which must not log again.
  auto apply(const auto& effect) const {
    Stored<T>* stored = this->template resolve_as<T>();
    if (stored == nullptr) stored = static_cast<Stored<T>*>(&this->keyspace_->install(this->key_, create_value<T>()));
    const size_t messages = messages_in(*stored);
    Page::current_flow = static_cast<uint16_t>(this->key_.hash);
    if constexpr (std::is_void_v<decltype(effect.apply(stored->content))>) {
      effect.apply(stored->content);
      settle(*stored, messages, effect);
    } else {
      auto result = effect.apply(stored->content);
      settle(*stored, messages, effect);
      return result;
    }
  }

  /// Drops whatever the key holds, with its expiry, for the effects that follow to replace it. They must follow: to
  /// store nothing, emit a DropKey.
  void overwrite() const {
    const Value* old = this->value();
    if (old == nullptr) return;
    this->announce(EventClass::overwritten, "overwritten");
    if (&old->type() != &type_of<T>) this->announce(EventClass::type_changed, "type_changed");
    whole().emit_quietly(DropKey{});
    overwritten_ = true;
  }

  /// The same key, for an effect on it as a whole.
  WriteAny whole() const { return {*this->keyspace_, this->db(), this->name()}; }

  /// Only for state that is not worth a log write and that no effect depends on. The key must exist.
  T& volatile_state() const { return this->template resolve_as<T>()->content; }

 private:
  static size_t messages_in(const Stored<T>& stored) {
    if constexpr (Stored<T>::is_queue) return stored.content.size();
    return 0;
  }

  void update_meter(Stored<T>& stored, size_t messages_before) const {
    Meter& meter = *stored.meter();
    if (const size_t messages = messages_in(stored); messages > messages_before) {
      meter.arrivals = (meter.arrivals + (messages - messages_before)) & Meter::max_arrivals;
    }
    meter.is_drained = stored.content.vanishes();
    if (meter.is_followed) [[unlikely]] {
      meter.is_followed = false;
      this->keyspace_->note_queue_change(this->key_);
    }
  }

  template <class Effect>
  void settle(Stored<T>& stored, [[maybe_unused]] size_t messages_before, const Effect& /*effect*/) const {
    if constexpr (Stored<T>::is_queue) update_meter(stored, messages_before);
    if (stored.content.vanishes()) {
      this->keyspace_->remove(this->key_);
      return;
    }
    if constexpr (Stored<T>::has_alarm) this->keyspace_->arm(this->db(), stored, stored.content.next_alarm());
    this->keyspace_->notify(this->key_, requires { requires Effect::is_bookkeeping; });
  }

  void announce_effect(bool existed, const auto& effect) const {
    Events& events = this->keyspace_->events();
    if (!events.enabled()) [[likely]]
      return;
    if (!existed && !overwritten_) this->announce(EventClass::created, "new");
    events.announce_effect(T::event_class, event_of(effect), this->db(), this->name());
    if (!this->exists()) this->announce(EventClass::generic, "del");
  }

  mutable bool overwritten_ = false;
};

}  // namespace millrace
