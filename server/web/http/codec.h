#pragma once

#include <functional>

#include "server/web/http/message.h"

namespace millrace::web {

struct Answer {
  Bytes bytes;
  bool keeps_connection = false;
};

/// Parses the whole head of one request, has `respond` answer it if it is sound, and writes the response.
Answer answer_head(View head, View peer, const std::function<Response(const Request&)>& respond);

}  // namespace millrace::web
