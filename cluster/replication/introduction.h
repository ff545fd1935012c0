#pragma once

#include "broker/engine/link.h"
#include "cluster/host.h"

namespace millrace::cluster {

/// The first part of a link to another node's data port: it logs in, and has the connection taken out of RESP.
class Introduction {
 public:
  enum class Outcome : uint8_t { waiting, done, refused };

  Introduction(Link& link, const Login& login);

  Outcome advance(Link& link);
  /// The other node's error.
  const Bytes& refusal() const { return refusal_; }

 private:
  bool is_logging_in_;
  Bytes refusal_;
};

}  // namespace millrace::cluster
