#pragma once

#include <array>

#include "broker/engine/link.h"
#include "cluster/host.h"

namespace millrace::cluster {

/// What a link is for: a follower's log, slots that are moving, or a cluster's published messages.
enum class Purpose : uint8_t { log, slots, messages };
constexpr std::array<View, 3> keywords(Purpose /*purpose*/) { return {"LOG", "SLOTS", "MESSAGES"}; }

/// The first part of a link to another node's data port: it logs in, and has the connection taken out of RESP.
class Introduction {
 public:
  enum class Outcome : uint8_t { waiting, done, refused };

  Introduction(Link& link, const Login& login, Purpose purpose);

  Outcome advance(Link& link);
  /// The other node's error.
  const Bytes& refusal() const { return refusal_; }

 private:
  Purpose purpose_;
  bool is_logging_in_;
  Bytes refusal_;
};

}  // namespace millrace::cluster
