#pragma once

#include <memory>

#include "broker/base/bytes.h"

namespace millrace {

/// A stream of bytes to and from another node. Nothing here waits, and only the engine's thread may use it. Whenever
/// bytes arrive, the backlog shrinks or the state changes, the engine finishes a batch soon after.
///
/// Destroying it closes it. What has left the backlog by then still arrives.
class Link {
 public:
  /// One that is still connecting is open. `refused` means that the host said that nothing listens on the port.
  enum class State : uint8_t { open, refused, closed };

  static constexpr size_t usual_window = 4 * mib;

  virtual ~Link() = default;

  /// Sends the two pieces at once as far as it can, and copies the rest to the backlog.
  virtual void send(View first, View second) = 0;
  virtual size_t backlog() const = 0;

  /// What has arrived and is not consumed, even if the link has since closed. The view holds until the engine next
  /// polls its clients.
  virtual View received() const = 0;
  virtual void consume(size_t size) = 0;
  /// It stops reading while it holds this much, which at first is `usual_window`.
  virtual void set_window(size_t size) = 0;

  virtual State state() const = 0;
  /// Why it is not open, as a phrase for the log.
  virtual Bytes fault() const = 0;
};

/// The seam for the network between nodes.
class Dialer {
 public:
  virtual ~Dialer() = default;
  /// `address` is HOST:PORT, with an IPv6 host in brackets. Any failure shows in the link's state.
  virtual std::unique_ptr<Link> dial(View address) = 0;
};

}  // namespace millrace
