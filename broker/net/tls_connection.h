#pragma once

#include "broker/net/connection.h"
#include "broker/net/tls_stream.h"

namespace millrace {

/// A connection whose handshake is complete.
class TlsConnection final : public Connection {
 public:
  TlsConnection(Socket socket, std::unique_ptr<TlsStream> stream, Engine& engine, Served& served);

  bool has_hung_up() override;
  std::unique_ptr<Link> hand_over() override { return become_link(std::move(stream_)); }
  void close() override;

 private:
  void start_read(std::shared_ptr<Connection> self) override;
  std::error_code write(Output& output, size_t size) override;

  void take_turn(std::shared_ptr<Connection> self, std::error_code error);
  size_t encrypt(Output& output, size_t size);

  std::unique_ptr<TlsStream> stream_;  // Null once it is handed over.
  /// The start of the output, whose records are still in the stream. It stays in the output until they have left, so
  /// that the engine sees a backlog, and closes nothing early.
  size_t encrypted_ = 0;
};

}  // namespace millrace
