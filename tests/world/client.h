#pragma once

#include "tests/support/resp_text.h"
#include "tests/world/network.h"

namespace millrace::test::sim {

/// A connection to a machine, from a host that no test cuts off. Replies are rendered as TestClient renders them.
class Client {
 public:
  static constexpr View closed = "(closed)";

  Client(Timeline& timeline, Network& network, View address);

  /// These take no time.
  void send(View inline_request) { link_->send(inline_request, "\r\n"); }
  void send(std::initializer_list<View> words) { link_->send(encode_request(words), {}); }
  std::optional<Resp> take_reply();
  bool is_closed() const { return link_->state() != Link::State::open; }
  /// All that has arrived, and then `closed` if it is.
  Bytes receive();

  /// These let the world run until a reply has come, the connection has closed, or ten seconds have passed.
  Bytes await();
  Bytes run(View inline_request);
  Resp ask(std::initializer_list<View> words);
  Resp ask(View inline_request);

 private:
  void wait();
  Resp await_reply_to(View request);

  Timeline& timeline_;
  std::unique_ptr<Link> link_;
};

}  // namespace millrace::test::sim
