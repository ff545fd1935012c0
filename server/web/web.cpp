#include "server/web/web.h"

#include <spdlog/spdlog.h>

#include "broker/net/event_loop.h"
#include "server/web/api/api.h"
#include "server/web/assets.h"
#include "server/web/guard.h"
#include "server/web/health.h"
#include "server/web/http/server.h"
#include "server/web/metrics.h"

namespace millrace::web {
namespace {

Response plain(int code, View line) { return {.status = code, .body = Bytes{line} + '\n'}; }

View content_type_of(View path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

Response asset_at(View path) {
  if (path == "/") path = "/index.html";
  const auto asset = std::ranges::find(assets(), path, &Asset::path);
  if (asset == assets().end()) throw HttpError{status::not_found, "There is no such page."};
  return {.content_type = content_type_of(path), .body = Bytes{asset->content}};
}

class WebSite final : public Web, private Site {
 public:
  WebSite(const HttpServer::Options& options, const server::Settings& settings, EventLoop& loop)
      : hosts_{settings.http_hosts},
        is_in_cluster_{!settings.cluster.empty()},
        bridge_{[&loop](std::function<void()> work) { loop.post(std::move(work)); }},
        server_{options, *this} {
    for (const std::string& url : server_.urls()) spdlog::info("The dashboard is at {}", url);
  }
  ~WebSite() override { bridge_.close(); }

  uint16_t port() const { return server_.port(); }
  void follow(server::Broker& broker) override { queues_.follow(broker.engine()); }
  void open(server::Broker& broker) override {
    queues_.start_counting();
    bridge_.open(broker);
  }
  void close() override { bridge_.close(); }

 private:
  // A target can spell its path in many ways, so only those that surely need nothing of the engine are quick.
  bool may_wait(View target) const override {
    const View path = target.substr(0, target.find_first_of(" ?"));
    return path != "/healthz" && path != "/" && std::ranges::find(assets(), path, &Asset::path) == assets().end();
  }

  Response respond(const Request& request) override {
    keys_have_slots = is_in_cluster_;  // This thread must hash names as the engine's does.
    Response response;
    try {
      check_provenance(request, hosts_);
      response = route(request);
    } catch (const HttpError& error) {
      response = plain(error.status(), error.what());
      // For the dashboard's own requests, this would bring up the browser's prompt over its form.
      if (error.status() == status::unauthorized && !request.header("x-requested-with")) {
        response.headers.emplace_back("WWW-Authenticate", R"(Basic realm="Millrace", charset="UTF-8")");
      }
    }
    add_protective_headers(response);
    return response;
  }

  Response route(const Request& request) {
    if (request.path.starts_with("/api/")) return answer_api(request, {bridge_, queues_, logins_, tails_, pauses_});
    if (request.method != "GET") throw HttpError{status::method_not_allowed, "This page takes only GET."};
    if (request.path == "/healthz") return plain(status::ok, "ok");
    if (request.path == "/readyz") return check(check_readiness);
    if (request.path == "/leaderz") return check(check_leadership);
    if (request.path == "/metrics") return metrics(logins_.caller_of(request), bridge_, queues_);
    return asset_at(request.path);
  }

  Response check(View (*judge)(server::Broker&)) {
    View state;
    bridge_.look([&](server::Broker& broker) { state = judge(broker); });
    return plain(status::ok, state);
  }

  std::vector<std::string> hosts_;
  bool is_in_cluster_;
  SystemClock clock_;
  Bridge bridge_;
  QueueWatch queues_{bridge_, clock_};
  Logins logins_{clock_};
  Tails tails_{clock_, [this](Duration delay, std::function<void()> work) {
                 server_.after(delay, [this, work = std::move(work)] { bridge_.post(work); });
               }};
  Pauses pauses_;
  HttpServer server_;  // Last, so that its threads end first.
};

}  // namespace

std::unique_ptr<Web> Web::start(server::Settings& settings, EventLoop& loop, size_t descriptors,
                                const TlsCertificates& certificates) {
  using server::Settings;
  const size_t wanted = std::exchange(settings.http_port, Settings::off);
  const bool is_default = wanted == Settings::automatic;
  // The mode of a Unix socket would protect nothing if any user of the machine could open the dashboard.
  if (wanted == Settings::off || (is_default && !settings.port && !settings.tls_port)) return nullptr;

  const auto port = static_cast<uint16_t>(is_default ? Settings::default_http_port : wanted);
  try {
    // The data ports do not listen yet, so the system would not notice.
    if (port == settings.port || port == settings.tls_port)
      throw CannotListen{fmt::format("{} is the data port", port)};
    const HttpServer::Options options{settings.bind, port, descriptors, settings.tls_port ? &certificates : nullptr};
    auto site = std::make_unique<WebSite>(options, settings, loop);
    settings.http_port = site->port();
    return site;
  } catch (const CannotListen& error) {
    if (!is_default) throw std::runtime_error{fmt::format("{}; see --http-port", error.what())};
    spdlog::warn("Running without the dashboard and metrics: {}; --http-port chooses another port", error.what());
    return nullptr;
  }
}

}  // namespace millrace::web
