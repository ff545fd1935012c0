#include "cluster/etcd/gateway.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cluster/etcd/http.h"

namespace millrace::cluster::etcd {
namespace {

using nlohmann::json;

// Checking a password is slow by design, and etcd pays for each attempt.
constexpr int login_slowness = 3;
constexpr std::chrono::seconds time_between_refused_logins{2};
constexpr size_t longest_quotation = 200;

enum class GrpcCode : int {
  invalid_argument = 3,
  not_found = 5,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  unauthenticated = 16,
};

bool mentions(const Error& error, View words) { return View{error.what()}.find(words) != View::npos; }

// Their codes differ between versions, and their words do not.
bool asks_for_login(const Error& error) {
  return mentions(error, "invalid auth token") || mentions(error, "user name is empty") ||
         (mentions(error, "revision") && mentions(error, "is old"));
}

// A stream's error is wrapped, and before 3.6 its code has another name.
void throw_if_error(const json& message) {
  const json& error = message.contains("error") && message["error"].is_object() ? message["error"] : message;
  if (!error.contains("message")) return;
  const auto text = error["message"].get<Bytes>().substr(0, longest_quotation);
  switch (GrpcCode{error.value("grpc_code", error.value("code", 0))}) {
    using enum GrpcCode;
    case invalid_argument:
    case not_found:
    case permission_denied:
    case resource_exhausted:
    case failed_precondition:
    case unauthenticated:
      throw Error{Error::Kind::refused, text};
    default:
      throw Error{Error::Kind::failed, text};
  }
}

}  // namespace

void Gateway::call(View path, const json& request, const Reader& read, bool endless) {
  if (const uint64_t turn = endpoints_.turn(); turn_.exchange(turn) != turn) channel_.close();
  const auto fail = [&](Error::Kind kind, View cause) {
    channel_.close();
    if (kind == Error::Kind::failed) endpoints_.end_turn(turn_);
    return Error{kind, fmt::format("{}: {}", endpoints_.of_turn(turn_).url, cause)};
  };
  try {
    send_logged_in(path, request, read, endless);
  } catch (const Error& error) {
    throw fail(error.kind, error.what());
  } catch (const json::exception&) {
    throw fail(Error::Kind::failed, "it does not answer as etcd does");
  } catch (const std::system_error& error) {
    throw fail(Error::Kind::failed, error.what());
  }
}

void Gateway::send_logged_in(View path, const json& request, const Reader& read, bool endless) {
  const bool has_user = !endpoints_.options().user.empty();
  if (has_user && !token_) log_in();
  try {
    return send(path, request, read, patience_, endless);
  } catch (const Error& error) {
    if (!asks_for_login(error)) throw;
    if (!has_user) throw Error{Error::Kind::refused, "it asks for a user and password, and etcd-user is not set"};
  }
  channel_.close();
  log_in();
  send(path, request, read, patience_, endless);
}

void Gateway::log_in() {
  token_.reset();
  if (refused_login_ && std::chrono::steady_clock::now() < next_login_at_) throw Error{*refused_login_};
  const EtcdOptions& options = endpoints_.options();
  const auto take_token = [&](const json& answer) { token_ = answer.at("token").get<Bytes>(); };
  try {
    send("/v3/auth/authenticate", {{"name", options.user}, {"password", options.password}}, take_token,
         login_slowness * patience_, false);
  } catch (const Error& error) {
    if (error.kind != Error::Kind::refused) throw;
    if (!mentions(error, "authentication is not enabled")) {
      refused_login_ = error;
      next_login_at_ = std::chrono::steady_clock::now() + time_between_refused_logins;
      throw;
    }
    channel_.close();
    token_.emplace();
  }
}

void Gateway::send(View path, const json& request, const Reader& read, Duration patience, bool endless) {
  const Endpoint& endpoint = endpoints_.of_turn(turn_);
  channel_.set_deadline(std::chrono::steady_clock::now() + patience);
  if (!channel_.is_idle()) channel_.open(endpoint, endpoints_);
  bool has_answer = false;
  const Post post{path, request.dump(-1, ' ', false, json::error_handler_t::replace), token_.value_or("")};
  exchange(channel_, endpoint.address, post, [&](View line) {
    const json message = json::parse(line, nullptr, false);
    if (!message.is_object()) {
      throw Error{Error::Kind::failed, fmt::format("it answers \"{}\"", line.substr(0, longest_quotation))};
    }
    throw_if_error(message);
    if (endless) channel_.set_deadline(Instant::max());
    has_answer = true;
    read(message);
  });
  if (!has_answer || endless) throw Error{Error::Kind::failed, "its answer ends too soon"};
}

}  // namespace millrace::cluster::etcd
