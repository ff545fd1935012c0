#pragma once

#include "server/web/api/pauses.h"
#include "server/web/api/tails.h"
#include "server/web/queue_watch.h"

namespace millrace::web {

struct Services {
  Bridge& bridge;
  QueueWatch& queues;
  Logins& logins;
  Tails& tails;
  Pauses& pauses;
};

/// Answers the dashboard's requests, whose paths start with /api/. Throws HttpError.
Response answer_api(const Request& request, const Services& services);

}  // namespace millrace::web
