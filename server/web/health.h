#pragma once

#include "server/web/bridge.h"

namespace millrace::web {

constexpr View recovering = "The broker is recovering its data.";

/// These give the line of a health check that passes, and otherwise throw HttpError.
View check_readiness(server::Broker& broker);
View check_leadership(server::Broker& broker);

/// What keeps the node from doing its part, in sentences. Empty if nothing does.
Bytes explain_trouble(server::Broker& broker, const cluster::Status& node);
/// Why it would refuse an action of the dashboard's. Empty if it would not.
Bytes explain_refusal(const cluster::Status& node);

}  // namespace millrace::web
