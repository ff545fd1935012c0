#pragma once

#include "server/web/queue_watch.h"

namespace millrace::web {

/// The answer to /metrics, with what the caller may see. Throws HttpError.
Response metrics(const Caller& caller, Bridge& bridge, QueueWatch& queues);

}  // namespace millrace::web
