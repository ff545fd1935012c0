#include "cluster/replication/introduction.h"

#include <fmt/core.h>

#include "cluster/replication/wire.h"

namespace millrace::cluster {
namespace {

constexpr size_t longest_answer = kib;

void send_request(Link& link, const std::vector<View>& words) {
  Bytes request = fmt::format("*{}\r\n", words.size());
  for (const View word : words) request += fmt::format("${}\r\n{}\r\n", word.size(), word);
  link.send(request, {});
}

void ask_for_link(Link& link, Purpose purpose) {
  send_request(link, {"REPLICATE", std::to_string(wire::version), keywords(purpose).at(static_cast<size_t>(purpose))});
}

}  // namespace

Introduction::Introduction(Link& link, const Login& login, Purpose purpose)
    : purpose_{purpose}, is_logging_in_{!login.password.empty()} {
  if (!is_logging_in_) {
    ask_for_link(link, purpose_);
  } else {
    send_request(link, {"AUTH", login.user.empty() ? "default" : View{login.user}, login.password});
  }
}

Introduction::Outcome Introduction::advance(Link& link) {
  const View answer = link.received().substr(0, longest_answer);
  const size_t end = answer.find("\r\n");
  if (end == View::npos && answer.size() < longest_answer) return Outcome::waiting;
  if (!answer.starts_with("+OK\r\n")) {
    const bool is_plain_error = answer.starts_with('-') && std::ranges::all_of(answer.substr(0, end), [](char letter) {
                                  return letter >= ' ' && letter <= '~';
                                });
    refusal_ = is_plain_error ? answer.substr(1, end - 1) : "it does not speak RESP";
    if (refusal_.starts_with("ERR unknown command"))
      refusal_ = "it is not a Millrace; `millrace import` follows a Redis";
    if (refusal_.starts_with("NOAUTH") || refusal_.starts_with("WRONGPASS") || refusal_.starts_with("NOPERM")) {
      refusal_ += " (see masteruser and masterauth)";
    }
    return Outcome::refused;
  }
  link.consume(end + 2);
  if (!std::exchange(is_logging_in_, false)) return Outcome::done;
  ask_for_link(link, purpose_);
  return Outcome::waiting;
}

}  // namespace millrace::cluster
