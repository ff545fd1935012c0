#pragma once

#include <list>

#include "broker/net/connection.h"
#include "broker/net/handshakes.h"
#include "broker/net/listener.h"
#include "broker/net/options.h"
#include "broker/net/strangers.h"

namespace millrace {

class TlsCertificates;

/// Every way in: it listens, and makes connections of the clients for which there is room.
class Entrance {
 public:
  /// Throws std::runtime_error if it cannot have one of the sockets.
  Entrance(asio::io_context& io, const Endpoints& wanted, const TlsCertificates& certificates,
           const ClientRules& rules);

  const Endpoints& endpoints() const { return endpoints_; }
  void open(Engine& engine, Connection::Served& served);
  void close();

 private:
  bool bind(View address);
  bool turns_away(size_t sessions_past_limit);
  void admit(Socket socket);
  void start_handshake(Socket socket);
  void admit(Socket socket, std::unique_ptr<TlsStream> stream);
  void await_login(const Session& session);
  void watch_strangers();

  asio::io_context& io_;
  Endpoints endpoints_;
  const TlsCertificates& certificates_;
  const ClientRules& rules_;
  std::list<Listener> plain_;
  std::list<Listener> encrypted_;
  Handshakes handshakes_;
  std::unique_ptr<Strangers> strangers_;
  asio::steady_timer login_timer_{io_};
  bool is_watching_strangers_ = false;
  Engine* engine_ = nullptr;
  Connection::Served* served_ = nullptr;
};

}  // namespace millrace
