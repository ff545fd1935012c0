#include "server/web/logins.h"

#include <absl/strings/escaping.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <algorithm>

#include "broker/access/user.h"
#include "broker/base/text.h"

namespace millrace::web {
namespace {

/// What follows the scheme in the Authorization header, if it has this one.
std::optional<View> authorization(const Request& request, View scheme) {
  const View header = request.header("authorization").value_or("");
  if (!is_keyword(header.substr(0, scheme.size()), scheme)) return std::nullopt;
  return header.substr(scheme.size());
}

Credentials decode_basic(View encoded) {
  Bytes pair;
  const size_t colon = absl::Base64Unescape({encoded.data(), encoded.size()}, &pair) ? pair.find(':') : Bytes::npos;
  if (colon == Bytes::npos) throw HttpError{status::unauthorized, "The Authorization header is malformed."};
  return {colon == 0 ? Bytes{access::default_user} : pair.substr(0, colon), pair.substr(colon + 1)};
}

bool is_same_token(View one, View other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

}  // namespace

Caller Logins::caller_of(const Request& request) {
  if (!request.header("authorization")) return {std::nullopt, request.peer};
  if (const auto encoded = authorization(request, "BASIC ")) return {decode_basic(*encoded), request.peer};

  const View token = authorization(request, "BEARER ").value_or("");
  const std::lock_guard lock{mutex_};
  while (!logins_.empty() && logins_.front().ends_at <= clock_.monotonic()) logins_.pop_front();
  const auto login = std::ranges::find_if(logins_, [&](const Login& each) { return is_same_token(each.token, token); });
  if (login == logins_.end()) throw HttpError{status::unauthorized, "This login has ended."};
  return {login->credentials, request.peer};
}

Bytes Logins::add(Credentials credentials) {
  std::array<char, 24> random{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), static_cast<int>(random.size())) != 1) {
    throw HttpError{status::unavailable, "The system has no random numbers to give."};
  }
  const std::lock_guard lock{mutex_};
  if (logins_.size() == max_logins) {
    // One user's logins must not end everyone else's.
    const auto own =
        std::ranges::find(logins_, credentials.user, [](const Login& each) { return each.credentials.user; });
    logins_.erase(own == logins_.end() ? logins_.begin() : own);
  }
  logins_.push_back({absl::WebSafeBase64Escape({random.data(), random.size()}), std::move(credentials),
                     clock_.monotonic() + lifetime});
  return logins_.back().token;
}

void Logins::remove(const Request& request) {
  const View token = authorization(request, "BEARER ").value_or("");
  const std::lock_guard lock{mutex_};
  std::erase_if(logins_, [&](const Login& login) { return is_same_token(login.token, token); });
}

}  // namespace millrace::web
