#include "broker/net/entrance.h"

#include <spdlog/spdlog.h>

#include <asio/error.hpp>

#include "broker/access/users.h"
#include "broker/engine/engine.h"
#include "broker/net/tls.h"
#include "broker/net/tls_connection.h"

namespace millrace {
namespace {

constexpr View too_many_clients = "-ERR max number of clients reached\r\n";
// A TLS client can be told that only after its handshake, and a client that gives up its place is closed only with the
// batch. For these, a few more descriptors are allowed.
constexpr size_t descriptors_past_limit = 16;

bool is_absent_address(std::error_code error) {
  return error.value() == EADDRNOTAVAIL || error.value() == EAFNOSUPPORT;
}

}  // namespace

Entrance::Entrance(asio::io_context& io, const Endpoints& wanted, const TlsCertificates& certificates,
                   const ClientRules& rules)
    : io_{io},
      endpoints_{wanted},
      certificates_{certificates},
      rules_{rules},
      handshakes_{io, [this](Socket socket, auto stream) { admit(std::move(socket), std::move(stream)); }} {
  endpoints_.addresses.clear();
  for (const std::string& address : wanted.addresses) {
    if (bind(address)) endpoints_.addresses.push_back(address.substr(address.starts_with('-') ? 1 : 0));
  }
  if (endpoints_.addresses.empty()) throw std::runtime_error{"this machine has none of the addresses of --bind"};
  if (wanted.unix_socket.empty()) return;
  try {
    plain_.emplace_back(io, wanted.unix_socket, static_cast<std::filesystem::perms>(wanted.unix_permissions));
  } catch (const std::system_error& error) {
    const bool is_other_file = error.code().value() == EEXIST;
    throw std::runtime_error{fmt::format("cannot listen on {}: {}; see --unixsocket", wanted.unix_socket,
                                         is_other_file ? "a file that is no socket is there" : error.code().message())};
  }
}

// Returns false if the address is optional, and this machine does not have it.
bool Entrance::bind(View address) {
  const bool is_optional = address.starts_with('-');
  if (is_optional) address.remove_prefix(1);
  const auto take = [&](std::optional<uint16_t>& port, std::list<Listener>& listeners, View flag) {
    try {
      if (port) port = port_of(listeners.emplace_back(io_, std::string{address}, *port).endpoint());
      return true;
    } catch (const std::system_error& error) {
      if (is_optional && is_absent_address(error.code())) return false;
      throw std::runtime_error{fmt::format("cannot listen on {}, port {}: {}; see {} and --bind", address, *port,
                                           error.code().message(), flag)};
    }
  };
  return take(endpoints_.port, plain_, "--port") && take(endpoints_.tls_port, encrypted_, "--tls-port");
}

void Entrance::open(Engine& engine, Connection::Served& served) {
  engine_ = &engine;
  served_ = &served;
  strangers_ = std::make_unique<Strangers>(engine);
  for (Listener& listener : encrypted_) {
    listener.start([this](Socket socket) { start_handshake(std::move(socket)); },
                   [this] { return handshakes_.make_room(); });
  }
  for (Listener& listener : plain_) listener.start([this](Socket socket) { admit(std::move(socket)); });
  for (const Listener& listener : encrypted_) {
    spdlog::info("Ready to accept TLS connections on {}", to_string(listener.endpoint()));
  }
  for (const Listener& listener : plain_) {
    spdlog::info("Ready to accept connections on {}", to_string(listener.endpoint()));
  }
}

void Entrance::close() {
  for (Listener& listener : plain_) listener.close();
  for (Listener& listener : encrypted_) listener.close();
  handshakes_.give_up_all();
}

bool Entrance::turns_away(size_t sessions_past_limit) {
  const size_t sessions = engine_->sessions().size();
  const bool has_room = sessions + handshakes_.size() < rules_.max_clients + descriptors_past_limit &&
                        (sessions < rules_.max_clients + sessions_past_limit || strangers_->make_room());
  if (!has_room) ++engine_->stats().rejected_connections;
  return !has_room;
}

void Entrance::admit(Socket socket) {
  prepare(socket, rules_.keep_alive);
  if (turns_away(0)) {
    std::error_code ignored;
    socket.write_some(asio::buffer(too_many_clients), ignored);
    return;
  }
  await_login(std::make_shared<Connection>(std::move(socket), *engine_, *served_)->start());
}

void Entrance::start_handshake(Socket socket) {
  if (turns_away(descriptors_past_limit)) return;
  prepare(socket, rules_.keep_alive);
  handshakes_.start(std::move(socket), *certificates_.context());
}

void Entrance::admit(Socket socket, std::unique_ptr<TlsStream> stream) {
  if (turns_away(0)) {
    stream->encrypt(too_many_clients);
    stream->flush();
    return;
  }
  const Bytes name = rules_.certificates_name_users ? stream->client_name() : Bytes{};
  Session& session = std::make_shared<TlsConnection>(std::move(socket), std::move(stream), *engine_, *served_)->start();
  if (!name.empty()) engine_->users().log_in_by_certificate(session, name);
  await_login(session);
}

void Entrance::await_login(const Session& session) {
  strangers_->add(session);
  if (!is_watching_strangers_) watch_strangers();
}

void Entrance::watch_strangers() {
  const auto deadline = strangers_->drop_overdue();
  is_watching_strangers_ = deadline.has_value();
  if (!deadline) return;
  login_timer_.expires_at(*deadline);
  login_timer_.async_wait([this](std::error_code error) {
    if (!error) watch_strangers();
  });
}

}  // namespace millrace
