#pragma once

#include <memory>
#include <vector>

#include "broker/engine/session.h"
#include "broker/net/socket.h"

namespace millrace {

class Conduit;
class TlsStream;

/// A client's socket, and its turns. It keeps itself alive until the engine ends its session.
class Connection : public Transport, public std::enable_shared_from_this<Connection> {
 public:
  /// After each read a connection joins this list, whose owner calls `read` again once the batch is over. So a client
  /// gets one turn in a batch, and a batch always ends.
  using Served = std::vector<std::shared_ptr<Connection>>;

  Connection(Socket socket, Engine& engine, Served& served);

  /// Gives the new session, which has run nothing yet.
  Session& start();
  void read();

  void send(Output& output, size_t size) final;
  bool has_hung_up() override;
  bool is_flushed() override;
  std::unique_ptr<Link> hand_over() override;
  void close() override;

 protected:
  /// Has `on_read` called later, once there is something to tell. `self` is for the handler to hold.
  virtual void start_read(std::shared_ptr<Connection> self);
  /// Consumes as much of the first `size` bytes as can go in a turn. Gives `would_block` if that is not all.
  virtual std::error_code write(Output& output, size_t size);

  /// Ends a turn, in which `size` bytes were put in the session's input.
  void on_read(std::shared_ptr<Connection> self, std::error_code error, size_t size);
  Socket& socket() { return socket_; }
  Session& session() { return session_; }
  /// Not once it is closed or handed over.
  bool is_open() const { return socket_.is_open(); }
  std::unique_ptr<Link> become_link(std::unique_ptr<TlsStream> stream);

 private:
  void await_room();

  Socket socket_;
  Engine& engine_;
  Served& served_;
  Session session_;
  std::shared_ptr<Connection> while_open_;
  std::shared_ptr<Conduit> heir_;  // It was handed the socket during a read, and waits for what that brings.
  bool awaiting_room_ = false;
  bool is_reading_ = false;
};

}  // namespace millrace
