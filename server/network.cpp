#include "server/network.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <algorithm>

#include "server/config/sources.h"
#include "server/config/values.h"
#include "server/own_address.h"

namespace millrace::server {
namespace {

// Clients must never take the descriptors that the data folder needs.
constexpr size_t descriptors_for_own_use = 128;

size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur <= descriptors_for_own_use) {
    throw std::runtime_error{
        fmt::format("the limit of {} open files is too low; raise it with ulimit -n", limit.rlim_cur)};
  }
  return limit.rlim_cur;
}

size_t descriptors_for_http(const Settings& settings, size_t limit) {
  constexpr size_t wanted = 128;
  return settings.http_port == Settings::off ? 0 : std::min(wanted, (limit - descriptors_for_own_use) / 4);
}

Endpoints endpoints_of(const Settings& settings) {
  return {settings.bind, settings.port, settings.tls_port, settings.unixsocket, settings.unixsocketperm};
}

ClientRules rules_of(const Settings& settings) {
  return {settings.maxclients, std::chrono::seconds{settings.timeout}, std::chrono::seconds{settings.tcp_keepalive},
          settings.tls_auth_clients_user};
}

}  // namespace

Network::Network(Settings& settings)
    : descriptor_limit_{raise_descriptor_limit()},
      http_descriptors_{descriptors_for_http(settings, descriptor_limit_)},
      affordable_clients_{descriptor_limit_ - descriptors_for_own_use - http_descriptors_},
      loop_{endpoints_of(settings), certificates_} {
  if (affordable_clients_ < settings.maxclients) {
    spdlog::warn("maxclients is lowered from {} to {}, for the limit of {} open files", settings.maxclients,
                 affordable_clients_, descriptor_limit_);
    settings.maxclients = affordable_clients_;
  }
  settings.bind = loop_.endpoints().addresses;
  settings.port = loop_.endpoints().port;
  settings.tls_port = loop_.endpoints().tls_port;
  if (settings.tls_port && settings.port && !std::ranges::all_of(settings.bind, is_loopback)) {
    spdlog::warn("Other machines can also connect without TLS, on port {}; to stop that, set port to off",
                 *settings.port);
  }
  settings.announce_address = own_address(settings);
  const bool is_alone = settings.group.empty() && settings.replicaof.empty();
  spdlog::log(is_alone ? spdlog::level::debug : spdlog::level::info, "This node's address is {}",
              settings.announce_address);
  reconfigure(settings, true);
}

void Network::reconfigure(const Settings& settings, bool reloads_certificates) {
  if (settings.maxclients > affordable_clients_) {
    throw ConfigError{fmt::format("the limit on open files allows a maxclients of {}", affordable_clients_)};
  }
  if (reloads_certificates) load_certificates(settings);
  loop_.set_rules(rules_of(settings));
}

void Network::load_certificates(const Settings& settings) {
  if (!settings.tls_port) return;
  TlsOptions options = settings.tls_options();
  // A new key may have come with a new password.
  if (const std::string& file = settings.tls_key_file_pass_file; !file.empty()) {
    options.key_password = read_secret_file(file, "tls-key-file-pass-file");
  }
  try {
    certificates_.load(options);
  } catch (const TlsError& error) {
    throw ConfigError{error.what()};
  }
  spdlog::info("Loaded the certificate in {}", options.cert_file);
}

}  // namespace millrace::server
