#pragma once

#include <span>

#include "server/web/http/message.h"

namespace millrace::web {

/// Throws HttpError for a request that a page of another site may have made a browser send.
///
/// `hosts` are the names, in lower case, by which the server may be called besides its addresses and `localhost`.
void check_provenance(const Request& request, std::span<const std::string> hosts);

/// Keeps browsers from running, framing, embedding or storing anything but what the dashboard means them to.
void add_protective_headers(Response& response);

}  // namespace millrace::web
