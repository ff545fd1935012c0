#pragma once

#include "broker/base/bytes.h"

namespace millrace {

/// The classes of keyspace events, by their letters in `notify-keyspace-events`.
enum class EventClass : char {
  generic = 'g',
  string = '$',
  list = 'l',
  set = 's',
  hash = 'h',
  zset = 'z',
  stream = 't',
  module = 'd',
  expired = 'x',
  evicted = 'e',
  miss = 'm',
  created = 'n',
  overwritten = 'o',
  type_changed = 'c',
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  /// It is called in the middle of a command, and must not touch the keyspace.
  virtual void on_event(EventClass event_class, View event, int db, View key) = 0;
};

/// Turns a command's effects into the events that Redis would publish for it.
class Events {
 public:
  /// Null turns events off, and then they cost nothing.
  void send_to(EventSink* sink) { sink_ = sink; }
  void mute(bool is_muted) { is_muted_ = is_muted; }
  bool enabled() const { return sink_ != nullptr; }

  /// `name`, unless it is empty, stands for every effect that the command has inside a value.
  void begin_command(View name) {
    command_event_ = name;
    last_event_ = {};
  }

  void announce(EventClass event_class, View event, int db, View key) const {
    if (sink_ && !is_muted_ && !event.empty()) sink_->on_event(event_class, event, db, key);
  }

  /// A run of equal events counts once, so that pushing three elements is one "lpush".
  void announce_effect(EventClass event_class, View event, int db, View key) {
    if (!command_event_.empty()) event = command_event_;
    if (event.empty() || (event == last_event_ && key == last_key_)) return;
    last_event_ = event;
    last_key_ = key;
    announce(event_class, event, db, key);
  }

 private:
  EventSink* sink_ = nullptr;
  bool is_muted_ = false;
  View command_event_;
  View last_event_;
  Bytes last_key_;
};

}  // namespace millrace
