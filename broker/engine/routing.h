#pragma once

#include <functional>

#include "broker/base/hash_slot.h"

namespace millrace {

/// Which keys a node of a cluster serves. A broker outside a cluster has none of this.
struct Routing {
  /// The keys of other slots may be there, on their way in or out, but no command sees them and no alarm changes them.
  SlotSet served;
  /// Requests for these wait, since they are about to have another owner.
  SlotSet held;
  /// The error for a request that this node cannot run.
  std::function<Bytes(HashSlot)> redirection;
};

}  // namespace millrace
