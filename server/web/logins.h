#pragma once

#include <deque>
#include <mutex>

#include "broker/base/clock.h"
#include "server/web/http/message.h"

namespace millrace::web {

struct Credentials {
  Bytes user;
  Bytes password;
};

/// Who a request says that it is from. Nothing here has been checked.
struct Caller {
  std::optional<Credentials> credentials;
  Bytes address;
};

/// Gives a browser a token in place of its password. The password is checked again at each request, so a token stops
/// working when the user is changed. Any thread may use it.
class Logins {
 public:
  static constexpr size_t max_logins = 256;
  static constexpr std::chrono::hours lifetime{12};

  explicit Logins(const Clock& clock) : clock_{clock} {}

  /// Reads Basic credentials or a token. Throws HttpError if they are malformed, or the token is unknown.
  Caller caller_of(const Request& request);
  Bytes add(Credentials credentials);
  void remove(const Request& request);

 private:
  struct Login {
    Bytes token;
    Credentials credentials;
    Instant ends_at;
  };

  const Clock& clock_;
  std::mutex mutex_;
  std::deque<Login> logins_;  // Oldest first.
};

}  // namespace millrace::web
