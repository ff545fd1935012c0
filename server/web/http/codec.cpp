// cpp-httplib reads and writes HTTP here, but gets no socket. Its own server takes a thread for each connection, reads
// headers of any number and length, and fails on descriptors above 1023, which a broker with many clients has.

#include "server/web/http/codec.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <httplib.h>

namespace millrace::web {
namespace {

class MemoryStream final : public httplib::Stream {
 public:
  explicit MemoryStream(View input) : input_{input} {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* to, size_t size) override {
    size = input_.copy(to, size);
    input_.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }
  ssize_t write(const char* from, size_t size) override {
    output.append(from, size);
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return 0; }

  Bytes output;

 private:
  View input_;
};

class Codec final : public httplib::Server {
 public:
  using Server::process_request;
};

// Ranges are of no use here, and the library parses them with a recursive regular expression. Its compression would
// take more time than all the rest.
Bytes without_unwanted_headers(View head) {
  Bytes kept;
  while (!head.empty()) {
    const View line = head.substr(0, head.find('\n') + 1);
    head.remove_prefix(line.size());
    const absl::string_view text{line.data(), line.size()};
    if (!absl::StartsWithIgnoreCase(text, "range") && !absl::StartsWithIgnoreCase(text, "accept-encoding")) {
      kept += line;
    }
  }
  return kept;
}

Request request_from(const httplib::Request& parsed, View peer) {
  Request request{.method = parsed.method == "HEAD" ? "GET" : parsed.method,
                  .path = parsed.path,
                  .query = {parsed.params.begin(), parsed.params.end()},
                  .peer = Bytes{peer}};
  for (const auto& [name, value] : parsed.headers) {
    const auto [field, is_new] = request.headers.emplace(absl::AsciiStrToLower(name), value);
    if (!is_new) field->second += "," + value;
  }
  return request;
}

}  // namespace

Answer answer_head(View head, View peer, const std::function<Response(const Request&)>& respond) {
  bool is_sound = false;
  Codec codec;
  codec.set_pre_routing_handler([&](const httplib::Request& parsed, httplib::Response& out) {
    const Request request = request_from(parsed, peer);
    is_sound = request.header("content-length").value_or("0") == "0" && !request.header("transfer-encoding");
    Response response = is_sound ? respond(request)
                                 : Response{.status = status::payload_too_large, .body = "A request takes no body.\n"};
    out.status = response.status;
    out.body = std::move(response.body);
    out.set_header("Content-Type", Bytes{response.content_type});
    for (const auto& [name, value] : response.headers) out.set_header(Bytes{name}, Bytes{value});
    return httplib::Server::HandlerResponse::Handled;
  });
  codec.set_post_routing_handler([&](const httplib::Request& /*parsed*/, httplib::Response& out) {
    out.headers.erase("Keep-Alive");
    if (!is_sound && !out.has_header("Connection")) out.set_header("Connection", "close");
  });

  const Bytes input = without_unwanted_headers(head);
  MemoryStream stream{input};
  bool is_last = false;
  codec.process_request(stream, false, is_last, nullptr);
  return {std::move(stream.output), is_sound && !is_last};
}

}  // namespace millrace::web
