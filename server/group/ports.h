#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/group/descriptor.h"

namespace millrace::group {

/// Holds ports of 127.0.0.1 without listening. A server can still listen on one, but the kernel hands it out to nobody
/// else, even while that server is down.
class ReservedPorts {
 public:
  /// Zero takes any that is free. Gives nothing if it is in use.
  std::optional<uint16_t> reserve(uint16_t port);
  uint16_t reserve_or_any(uint16_t preferred);

 private:
  std::vector<Descriptor> sockets_;
  std::vector<uint16_t> ports_;
};

}  // namespace millrace::group
