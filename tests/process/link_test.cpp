#include <gtest/gtest.h>

#include <asio/ip/tcp.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>

#include "broker/net/byte_queue.h"
#include "broker/net/socket_dialer.h"
#include "broker/net/tls.h"

namespace millrace::test {
namespace {

Bytes counted_bytes(size_t size) {
  Bytes bytes;
  for (uint32_t i = 0; bytes.size() < size; ++i) bytes += bytes_of(i);
  return bytes;
}

class SocketLinkTest : public testing::Test {
 protected:
  std::unique_ptr<Link> dial() { return dialer.dial("127.0.0.1:" + std::to_string(port)); }

  void run_until(const std::function<bool()>& condition) {
    while (!condition()) {
      io.restart();
      if (io.run_one_for(std::chrono::seconds{60}) == 0) throw std::runtime_error{"nothing more happens"};
    }
  }

  /// Returns once the link can send.
  std::unique_ptr<Link> connect() {
    auto link = dial();
    link->send("a", "b");
    run_until([&] { return link->backlog() == 0; });
    acceptor.accept(peer);
    return link;
  }

  asio::io_context io;
  TlsCertificates no_certificates;
  SocketDialer dialer{io, no_certificates};
  asio::ip::tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), 0}};
  uint16_t port = acceptor.local_endpoint().port();
  asio::ip::tcp::socket peer{io};
};

TEST_F(SocketLinkTest, AllThatWasSentArrivesThoughItIsDestroyedWithInputUnread) {
  auto link = connect();
  asio::write(peer, asio::buffer(View{"unread"}));
  const Bytes large = counted_bytes(8 * mib);
  link->send("head", large);
  link->send("last", " words");
  link.reset();
  Bytes received;
  std::error_code end;
  asio::async_read(peer, asio::dynamic_buffer(received), [&](std::error_code error, size_t /*size*/) { end = error; });
  run_until([&] { return bool{end}; });
  EXPECT_EQ(end, asio::error::eof);
  EXPECT_TRUE(received == "abhead" + large + "last words");
}

TEST_F(SocketLinkTest, ReadingStopsAtTheWindowAndGoesOnWhenThereIsRoom) {
  const auto link = connect();
  link->set_window(4);
  asio::write(peer, asio::buffer(View{"0123456789"}));
  run_until([&] { return !link->received().empty(); });
  io.poll();
  EXPECT_EQ(link->received(), "0123");
  link->consume(3);
  run_until([&] { return link->received().size() > 1; });
  EXPECT_EQ(link->received(), "3456");
  link->set_window(100);
  run_until([&] { return link->received().size() > 4; });
  EXPECT_EQ(link->received(), "3456789");
}

TEST_F(SocketLinkTest, APeersLastWordsOutlastAFailureToSendToIt) {
  const auto link = connect();
  asio::write(peer, asio::buffer(View{"goodbye"}));
  peer.close();
  link->send("too", "late");
  run_until([&] { return link->state() != Link::State::open; });
  EXPECT_EQ(link->state(), Link::State::closed);
  EXPECT_EQ(link->received(), "goodbye");
  EXPECT_EQ(link->backlog(), 0);
}

TEST_F(SocketLinkTest, OnlyAPortWithNoListenerCountsAsRefused) {
  acceptor.close();
  const auto refused = dial();
  const auto misspelt = dialer.dial("no port");
  dial().reset();
  io.run();
  EXPECT_EQ(refused->state(), Link::State::refused);
  EXPECT_EQ(misspelt->state(), Link::State::closed);
}

TEST(ByteQueue, GivesBackTheMemoryOfALargeMessage) {
  ByteQueue queue;
  queue.append(Bytes(20 * mib, 'x'), "next");
  queue.consume(20 * mib);
  queue.append(" one");
  EXPECT_EQ(queue.view(), "next one");
  EXPECT_LT(queue.capacity(), mib);
}

}  // namespace
}  // namespace millrace::test
