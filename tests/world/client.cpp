#include "tests/world/client.h"

namespace millrace::test::sim {

Client::Client(Timeline& timeline, Network& network, View address) : timeline_{timeline} {
  Host& host = network.host("clients");
  host.state = Host::State::running;
  link_ = network.dial(host, address);
}

std::optional<Resp> Client::take_reply() {
  View rest = link_->received();
  std::optional<Resp> reply = Resp::take(rest);
  link_->consume(link_->received().size() - rest.size());
  return reply;
}

Bytes Client::receive() {
  Bytes rendered;
  const auto add = [&](View text) { rendered.append(rendered.empty() ? "" : " | ").append(text); };
  while (const auto reply = take_reply()) add(reply->render());
  if (is_closed()) add(closed);
  return rendered;
}

void Client::wait() {
  const auto has_news = [&] {
    View rest = link_->received();
    return Resp::take(rest) || is_closed();
  };
  link_->set_window(SIZE_MAX);
  timeline_.run_until(has_news, 10s, 1ms);
}

Bytes Client::await() {
  wait();
  return receive();
}

Bytes Client::run(View inline_request) {
  send(inline_request);
  return await();
}

Resp Client::await_reply_to(View request) {
  wait();
  if (auto reply = take_reply()) return *std::move(reply);
  throw std::runtime_error{"no reply to " + Bytes{request}};
}

Resp Client::ask(std::initializer_list<View> words) {
  send(words);
  return await_reply_to(*words.begin());
}

Resp Client::ask(View inline_request) {
  send(inline_request);
  return await_reply_to(inline_request);
}

}  // namespace millrace::test::sim
