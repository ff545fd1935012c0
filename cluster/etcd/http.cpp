// cpp-httplib reads and writes HTTP here, but gets no socket. Its own has no deadline for a whole call, cannot be
// interrupted while it connects, and does not say why it failed.

#include "cluster/etcd/http.h"

#include <httplib.h>

namespace millrace::cluster::etcd {
namespace {

constexpr size_t longest_line = 64 * mib;

/// Sends the request in one piece, when the answer is first asked for.
class ChannelStream final : public httplib::Stream {
 public:
  explicit ChannelStream(Channel& channel) : channel_{channel} {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* to, size_t size) override {
    if (!output_.empty()) channel_.write(std::exchange(output_, {}));
    if (unread_.empty()) unread_ = input_ = channel_.read();
    size = unread_.copy(to, size);
    unread_.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }
  ssize_t write(const char* from, size_t size) override {
    output_.append(from, size);
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return 0; }

 private:
  Channel& channel_;
  Bytes output_;
  Bytes input_;
  View unread_;
};

class ClientCodec final : public httplib::ClientImpl {
 public:
  using ClientImpl::ClientImpl;
  using ClientImpl::process_request;
};

}  // namespace

void exchange(Channel& channel, const HostPort& server, const Post& post, const std::function<void(View)>& take_line) {
  // Without it, a member that has lost its quorum keeps a call waiting, and a watch silent.
  httplib::Request request{.method = "POST",
                           .path = Bytes{post.path},
                           .headers = {{"Content-Type", "application/json"}, {"Grpc-Metadata-hasleader", "true"}},
                           .body = post.body};
  if (!post.token.empty()) request.set_header("Authorization", post.token);
  Bytes line;
  request.content_receiver = [&](const char* data, size_t size, uint64_t /*offset*/, uint64_t /*total*/) {
    View piece{data, size};
    for (size_t end = 0; (end = piece.find('\n')) != View::npos; piece.remove_prefix(end + 1)) {
      if (!line.append(piece.substr(0, end)).empty()) take_line(std::exchange(line, {}));
    }
    return line.append(piece).size() <= longest_line;
  };
  ChannelStream stream{channel};
  httplib::Response response;
  httplib::Error error{};
  const bool is_whole = ClientCodec{server.host, server.port}.process_request(stream, request, response, false, error);
  if (response.status < 0) throw Error{Error::Kind::failed, "it does not answer in plain HTTP"};
  // The library balks at the trailers that follow etcd's errors. A body that is really cut short is no JSON.
  if (!is_whole || response.get_header_value("Connection") == "close") channel.close();
  if (!line.empty()) take_line(line);
}

}  // namespace millrace::cluster::etcd
