#pragma once

#include <memory>
#include <stdexcept>

#include "broker/base/buffer.h"
#include "broker/base/clock.h"
#include "server/moving/address.h"

struct bio_st;

namespace millrace::moving {

/// The connection has failed, or the server has refused something. The message holds no password.
struct LinkError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A connection to a Redis, logged in. Every call may throw LinkError, after which the link is of no use.
class Link {
 public:
  explicit Link(const Address& address);

  void send(std::initializer_list<View> words);
  /// Sends a command, and returns its reply, which must be a status or a string.
  Bytes ask(std::initializer_list<View> words);
  /// The next line that is not blank. A server that is making a snapshot sends blank ones.
  Bytes take_line();

  /// Adds to `received`, and returns false if nothing has come within `wait`. A minute's silence is a failure.
  bool receive(Duration wait);
  void receive_more();
  Buffer& received() { return received_; }

 private:
  using Timer = std::chrono::steady_clock;
  struct Close {
    void operator()(bio_st* stream) const;
  };

  void start_tls(const Address& address);
  void connect();
  void log_in(const Address& address);
  bool wait_to_retry(View action, Instant deadline);
  [[noreturn]] void fail(View action) const;

  Bytes name_;
  std::unique_ptr<bio_st, Close> stream_;
  Buffer received_;
  Instant heard_at_ = Timer::now();
};

}  // namespace millrace::moving
