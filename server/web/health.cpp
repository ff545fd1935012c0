#include "server/web/health.h"

#include <fmt/core.h>

#include "server/admin/standing.h"

namespace millrace::web {
namespace {

using cluster::Phase;

View hindrance_of(server::Broker& broker, const cluster::Status& node) {
  switch (node.phase) {
    case Phase::loading:
      return recovering;
    case Phase::seeking:
      return "This node has no leader.";
    case Phase::copying:
      return "This node is copying its leader's data.";
    case Phase::following:
      if (broker.engine().service().level == Service::Level::none) return "This node is catching up with its leader.";
      return node.group.empty() || node.is_in_sync ? "" : "This node is not in sync, so it could not take over.";
    case Phase::leading:
      return "";
    case Phase::stalled:
      return "This node leads, but must refuse writes.";
    case Phase::halted:
      return "This node has stopped following, and waits for an operator.";
  }
  return "";
}

}  // namespace

// A follower is ready only once it could take over, so that a rolling update waits for that before it stops the next
// node. Any user may ask, so the answer names no address.
View check_readiness(server::Broker& broker) {
  const cluster::Status node = broker.node().status();
  if (const View hindrance = hindrance_of(broker, node); !hindrance.empty()) {
    throw HttpError{status::unavailable, Bytes{hindrance}};
  }
  if (server::is_loading(broker)) throw HttpError{status::unavailable, Bytes{recovering}};
  if (node.phase == Phase::following) return "ready for reads: this node is a follower";
  // A shortage ends only if consumers can reach the broker, so it is no reason to take it out of service.
  if (broker.storage().is_out_of_disk()) return "ready for consumers only: disk space is short";
  return broker.storage().is_out_of_memory() ? "ready for consumers only: memory is short" : "ready";
}

View check_leadership(server::Broker& broker) {
  if (!leads(broker.node().status().phase)) throw HttpError{status::unavailable, "This node is not the leader."};
  return check_readiness(broker);
}

Bytes explain_trouble(server::Broker& broker, const cluster::Status& node) {
  Bytes text{hindrance_of(broker, node)};
  if (text.empty() || node.trouble.empty()) return text;
  return fmt::format("{} {}{}", text, node.trouble, node.trouble.ends_with('.') ? "" : ".");
}

Bytes explain_refusal(const cluster::Status& node) {
  if (node.phase == Phase::leading) return {};
  if (node.phase == Phase::stalled) return "Nothing can be changed until a follower is in sync again.";
  if (node.leader.empty()) return "Only the leader can change data, and this node knows of none.";
  return fmt::format("This node is a follower, and cannot change data. Use the dashboard of its leader, the node {}.",
                     node.leader);
}

}  // namespace millrace::web
