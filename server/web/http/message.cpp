#include "server/web/http/message.h"

#include <fmt/core.h>

#include "broker/base/text.h"

namespace millrace::web {

std::optional<View> Request::find(const Fields& fields, View name) {
  const auto found = fields.find(name);
  return found == fields.end() ? std::nullopt : std::optional<View>{found->second};
}

View Request::parameter(View name) const {
  if (const auto value = option(name)) return *value;
  throw HttpError{status::bad_request, fmt::format("The parameter '{}' is missing.", name)};
}

size_t Request::number(View name, size_t fallback, size_t max) const {
  const auto text = option(name);
  if (!text) return fallback;
  if (const auto value = parse_integer(*text); value && *value >= 0 && static_cast<size_t>(*value) <= max) {
    return *value;
  }
  throw HttpError{status::bad_request, fmt::format("The parameter '{}' must be a number from 0 to {}.", name, max)};
}

}  // namespace millrace::web
