#pragma once

#include <functional>
#include <memory>

#include "broker/base/clock.h"
#include "server/web/http/message.h"

namespace millrace {
class TlsCertificates;
}

namespace millrace::web {

/// What an HttpServer serves. It is called on several threads at once.
class Site {
 public:
  virtual ~Site() = default;
  /// Whether the answer to a request for this target may have to wait. Those that cannot never queue behind others.
  virtual bool may_wait(View target) const = 0;
  virtual Response respond(const Request& request) = 0;
};

struct CannotListen : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Serves HTTP on threads of its own. A connection takes no thread while it is slow or idle, and has a bound on its
/// memory and its time. When there are too many, the one that has waited longest to send a request makes room.
class HttpServer {
 public:
  struct Options {
    std::vector<std::string> addresses;
    uint16_t port = 0;
    size_t max_connections = 0;
    const TlsCertificates* certificates = nullptr;  // Null for plain HTTP.
  };

  /// Serves at once. Throws CannotListen.
  HttpServer(const Options& options, Site& site);
  ~HttpServer();

  /// The one that the system chose, if 0 was asked for.
  uint16_t port() const;
  /// Such as "http://127.0.0.1:8379", for each address.
  std::vector<std::string> urls() const;
  /// Any thread may call it. `work` runs on one of the server's, and must not wait.
  void after(Duration delay, std::function<void()> work);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace::web
