#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "broker/keyspace/value.h"

namespace millrace {

class Arguments;
class Reply;

/// How long to block. Zero is for ever. As an argument, it is in seconds and may have a fraction.
struct Timeout {
  std::chrono::milliseconds duration{0};

  static Timeout parse(Arguments& arguments);
};

/// A blocking handler's answer when it has nothing to give. The engine runs the handler again when one of the keys
/// has changed and holds a `type`, and replies with a null array if the first timeout passes before it has a reply.
struct Wait {
  /// On one key or on a range of keys, of the type that the handler reads.
  template <class Keys>
  Wait(const Keys& awaited, Timeout limit) : timeout{limit} {
    if constexpr (requires { awaited.name(); }) {
      add(awaited);
    } else {
      for (const auto& key : awaited) add(key);
    }
  }

  /// A producer's wait. It is run again after any effect on the key, whatever that holds, and times out with QFULL.
  static Wait for_room_in(View key, Timeout limit) {
    Wait wait{limit};
    wait.keys.push_back(key);
    return wait;
  }

  /// A wait that only its timeout ends. `answer` gives the reply then, and at once in a transaction or script.
  static Wait for_nothing(Timeout limit, std::function<void(Reply&)> answer) {
    Wait wait{limit};
    wait.answer = std::move(answer);
    return wait;
  }

  std::function<void(Reply&)> answer;
  std::vector<View> keys;
  const Type* type = nullptr;  // Null for a producer.
  Timeout timeout;

  /// Transactions and scripts cannot wait, and get a null at once: a null array unless this is set.
  bool gives_null_bulk = false;

  /// Waiters in one lane of a key are run oldest first. If they `compete`, the first that gets nothing ends the round,
  /// so that one message does not cost a run of every idle worker.
  View lane;
  bool compete = true;
  /// Whether to run the handler again also when a key goes away or changes its type.
  bool wake_if_gone = false;
  /// Arguments that must mean the same on a later run, such as "the newest id": each is a word of the request (the
  /// very view, not an equal one) and what stands for it from now on.
  std::vector<std::pair<View, Bytes>> pinned;

 private:
  explicit Wait(Timeout limit) : timeout{limit} {}

  template <template <class> class Key, class T>
  void add(const Key<T>& key) {
    keys.push_back(key.name());
    type = &type_of<T>;
  }
};

template <class T>
using OrWait = std::variant<T, Wait>;

}  // namespace millrace
