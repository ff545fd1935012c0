#pragma once

#include <asio/io_context.hpp>

#include "broker/engine/link.h"

namespace millrace {

class TlsCertificates;

/// Makes links over TCP. Once certificates are loaded, they are all over TLS.
class SocketDialer final : public Dialer {
 public:
  SocketDialer(asio::io_context& io, const TlsCertificates& certificates) : io_{io}, certificates_{certificates} {}

  std::unique_ptr<Link> dial(View address) override;

 private:
  asio::io_context& io_;
  const TlsCertificates& certificates_;
};

}  // namespace millrace
