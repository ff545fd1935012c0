#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace::web {

namespace status {
constexpr int ok = 200;
constexpr int bad_request = 400;
constexpr int unauthorized = 401;
constexpr int forbidden = 403;
constexpr int not_found = 404;
constexpr int method_not_allowed = 405;
constexpr int conflict = 409;
constexpr int payload_too_large = 413;
constexpr int too_many_requests = 429;
constexpr int internal_error = 500;
constexpr int unavailable = 503;
}  // namespace status

/// Refuses a request. The message is one sentence for a person to read.
class HttpError : public std::runtime_error {
 public:
  HttpError(int status, const std::string& message) : std::runtime_error{message}, status_{status} {}
  int status() const { return status_; }

 private:
  int status_;
};

/// A request has no body: all that it says is in its query.
struct Request {
  using Fields = std::map<Bytes, Bytes, std::less<>>;

  Bytes method;  // HEAD comes as GET.
  Bytes path;
  Fields query;
  Fields headers;  // By names in lower case. Repeats are joined with commas.
  Bytes peer;

  std::optional<View> header(View name) const { return find(headers, name); }
  std::optional<View> option(View name) const { return find(query, name); }
  /// These throw HttpError for a parameter that is missing or malformed.
  View parameter(View name) const;
  size_t number(View name, size_t fallback, size_t max = INT64_MAX) const;

 private:
  static std::optional<View> find(const Fields& fields, View name);
};

struct Response {
  int status = status::ok;
  View content_type = "text/plain; charset=utf-8";
  Bytes body;
  std::vector<std::pair<View, View>> headers;  // Literals.
};

}  // namespace millrace::web
