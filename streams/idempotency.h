#pragma once

#include <absl/functional/function_ref.h>

#include "broker/base/clock.h"
#include "broker/store/table.h"
#include "broker/store/tree.h"
#include "streams/id.h"

namespace millrace::streams {

/// How a producer names a message, so that sending it again adds nothing. Neither part is empty.
struct Token {
  View producer;
  View message;

  void serialize(auto& archive) { archive(producer, message); }
};

/// The tokens of a stream's recent additions, each with the id that its entry got. The entry may be gone.
/// It is one null pointer until it is first changed, and copying it takes constant time.
class Idempotency {
 public:
  /// How long a token is kept, from the time in its entry's id, and how many are kept for each producer.
  struct Window {
    int64_t seconds = 100;
    int64_t size = 100;

    friend bool operator==(const Window&, const Window&) = default;
    void serialize(auto& archive) { archive(seconds, size); }
  };

  struct Counts {
    int64_t added = 0;
    int64_t duplicates = 0;

    friend bool operator==(const Counts&, const Counts&) = default;
    void serialize(auto& archive) { archive(added, duplicates); }
  };

  Window window() const { return state_ ? state_->window : Window{}; }
  Counts counts() const { return state_ ? state_->counts : Counts{}; }
  size_t producers() const { return state_ ? state_->oldest.size() : 0; }
  size_t tokens() const { return state_ ? state_->queues.size() : 0; }
  size_t memory() const;

  std::optional<Id> find(Token token) const;
  /// Visits one producer's tokens after another's, oldest first.
  void for_each(absl::FunctionRef<void(Token, Id)> visit) const;
  /// When the next token expires. It is a whole second, so that a busy stream forgets many at a time.
  Millis next_alarm() const { return tokens() == 0 ? never : first_expiry(); }

  /// The token must be new. Its producer's oldest makes way if the window is full.
  void remember(Token token, Id id);
  void count_duplicate();
  /// Forgets the token that expires first. There must be one.
  void forget_oldest();
  /// Forgets every token.
  void set_window(Window window);
  void set_counts(Counts counts) { edit().counts = counts; }

  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  // A producer's key is its name after the name's length, so that no key starts with another.
  struct State final : Node {
    State* clone() const override { return new State{*this}; }
    void serialize(auto& archive) { archive(window, counts, last_serial, ids, queues, oldest); }

    Window window;
    Counts counts;
    uint64_t last_serial = 0;
    Table ids;    // From a producer's key and a message to a packed id.
    Tree queues;  // A producer's key, a serial number, a packed id and a message.
    Tree oldest;  // For each producer, the time in the id of its first token, and its key.
  };

  State& edit();
  Millis first_expiry() const;
  void forget_first_of(View key);

  Ref<State> state_;
};

}  // namespace millrace::streams
