#pragma once

#include <span>
#include <stdexcept>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace {

/// The input is not RESP, or is past a limit. Nothing after it can be framed, so the connection must end.
struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct RequestLimits {
  size_t max_words = size_t{1} << 24;
  size_t max_word_size = 512 * mib;
  size_t max_request_size = gib;
};

/// Splits a client's input into requests, in array or inline form. It allocates only for bytes that have arrived,
/// and its time is linear however the input is cut up.
class RequestParser {
 public:
  static constexpr size_t max_inline_size = 64 * kib;

  /// Returns the length of the request at the front of `input`, or 0 if it is incomplete. In that case the next call
  /// must be given the same bytes and more, at any address.
  size_t parse(View input, const RequestLimits& limits);

  /// The request last parsed, valid as long as its input and until the next call. A blank one has no words.
  std::span<const View> words() const { return words_; }

 private:
  size_t parse_array(View input, const RequestLimits& limits);
  size_t parse_inline(View input, size_t max_size);

  std::vector<View> words_;
  Bytes unquoted_;
  // How far an incomplete request has been checked, and how many words remain from there.
  size_t checked_ = 0;
  int64_t words_left_ = 0;
};

}  // namespace millrace
