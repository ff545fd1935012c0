#pragma once

#include <list>

#include "server/web/bridge.h"

namespace millrace::web {

/// The subscriptions behind live tails. Each is an ordinary subscriber that a page polls. It belongs to the engine's
/// thread.
class Tails {
 public:
  static constexpr size_t max_tails = 16;
  /// A tail that gets more than this between two polls stops listening until the next, so a busy channel costs little.
  static constexpr size_t max_unread = 64 * kib;
  /// One that is not polled for this long ends.
  static constexpr std::chrono::seconds lifetime{10};

  /// RESP2 messages, of which the last may be cut.
  struct Batch {
    Bytes frames;
    bool has_gap = false;
  };

  /// Has the engine's thread run a function after a delay.
  using Timer = std::function<void(Duration, std::function<void()>)>;

  Tails(const Clock& clock, Timer timer) : clock_{clock}, timer_{std::move(timer)} {}

  /// Takes what has come since the last poll with this id, and subscribes if need be. `request` is the command for it.
  Batch poll(const Visit& visit, View id, std::array<View, 2> request);
  void stop(const Visit& visit, View id);

 private:
  struct Tail final : Transport {
    Tail(Tails& all, View user_name, View tail_id) : owner{all}, user{user_name}, id{tail_id} {}

    void send(Output& output, size_t size) override;
    bool has_hung_up() override { return false; }
    void close() override;

    Tails& owner;
    Bytes user;
    Bytes id;
    Instant polled_at;
    Batch unread;
    std::optional<Session> session;
    bool has_ended = false;
  };

  Tail* find(const Visit& visit, View id);
  static void subscribe(Tail& tail, const Visit& visit, Words request);
  static void end(Tail& tail);
  void remove_ended();
  void review_later();

  const Clock& clock_;
  Timer timer_;
  std::list<Tail> tails_;
  bool is_review_due_ = false;
};

}  // namespace millrace::web
