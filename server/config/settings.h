#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "broker/base/bytes.h"
#include "broker/net/tls.h"
#include "broker/shortage/eviction_policy.h"

namespace millrace::server {

enum class AppendFsync : uint8_t { always, everysec, no };
enum class LogLevel : uint8_t { debug, verbose, notice, warning };

/// What the server runs with, and the defaults. The table in settings.cpp names, describes and bounds each member.
struct Settings {
  static constexpr size_t automatic = SIZE_MAX;
  static constexpr size_t off = SIZE_MAX - 1;
  static constexpr size_t default_http_port = 8379;

  /// None when there is no plain TCP port.
  std::optional<uint16_t> port = 6379;
  /// Numeric IPv4 or IPv6 addresses: at least one, and none twice. A - in front of one says that the machine need not
  /// have it; a running broker has only those that it has, with no -.
  std::vector<std::string> bind{"127.0.0.1"};
  std::string dir = "./millrace-data";
  bool appendonly = true;
  AppendFsync appendfsync = AppendFsync::always;
  /// Empty when clients need no password.
  std::string requirepass;
  /// Empty for none.
  std::string aclfile;
  size_t acllog_max_len = 128;
  /// Zero is no limit. A running broker has replaced `automatic` with a share of what the process may use.
  size_t maxmemory = automatic;
  EvictionPolicy maxmemory_policy = EvictionPolicy::noeviction;
  size_t maxclients = 10'000;
  /// A port, `off`, or `automatic` for the default one if that is free. A running broker has one of the first two.
  size_t http_port = automatic;
  /// In lower case.
  std::vector<std::string> http_hosts;
  size_t metrics_max_queues = 500;
  size_t proto_max_bulk_len = 512 * mib;
  size_t client_query_buffer_limit = gib;
  size_t pubsub_output_limit = 32 * mib;
  size_t auto_aof_rewrite_min_size = 128 * mib;
  size_t history_seconds = 3600;
  size_t history_size = 256 * mib;
  LogLevel loglevel = LogLevel::notice;
  /// The letters of a pubsub::EventSelection.
  std::string notify_keyspace_events;
  /// In milliseconds.
  size_t busy_reply_threshold = 5000;
  /// None when TLS is off.
  std::optional<uint16_t> tls_port;
  std::string tls_cert_file;
  std::string tls_key_file;
  std::string tls_key_file_pass;
  std::string tls_ca_cert_file;
  ClientCertificates tls_auth_clients = ClientCertificates::yes;
  /// Whether a client's certificate logs it in, as the user that its common name names.
  bool tls_auth_clients_user = false;
  TlsVersions tls_protocols = TlsVersions::from_1_2;
  /// Empty for none.
  std::string unixsocket;
  uint32_t unixsocketperm = 0600;
  /// Each is empty, or is where the secret of the same name was read from.
  std::string requirepass_file;
  std::string tls_key_file_pass_file;
  /// In seconds. Zero is never.
  size_t timeout = 0;
  size_t tcp_keepalive = 60;
  /// Empty for standard error.
  std::string logfile;
  /// In microseconds. Negative is off.
  int64_t slowlog_log_slower_than = 10'000;
  size_t slowlog_max_len = 128;
  /// In milliseconds. Zero is off.
  size_t latency_monitor_threshold = 0;
  /// The URLs of etcd's members. Empty for a broker that is in no group.
  std::vector<std::string> etcd;
  std::string group;
  /// Empty unless the group is a shard.
  std::string cluster;
  /// HOST:PORT at which nodes and clients reach this one. A running broker has worked out one that was not given.
  std::string announce_address;
  /// HOST:PORT of the broker that this one is a copy of. Empty for none.
  std::string replicaof;
  /// How this node logs in to another. They default to the default user and `requirepass`.
  std::string masteruser;
  std::string masterauth;
  std::string masterauth_file;
  std::string etcd_user;
  std::string etcd_password;
  std::string etcd_password_file;
  std::string etcd_ca_cert_file;
  std::string etcd_cert_file;
  std::string etcd_key_file;
  /// What was given for the settings of Redis that have no effect here, by name.
  std::map<std::string, std::string> remembered;

  TlsOptions tls_options() const {
    return {tls_cert_file, tls_key_file, tls_key_file_pass, tls_ca_cert_file, tls_auth_clients, tls_protocols};
  }

  bool operator==(const Settings&) const = default;
};

/// A mistake in the configuration. The message is one line, ready to show, and never holds a password.
class ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// The same mistake, with the place where it was made in front.
  ConfigError(View place, View message) : std::runtime_error{std::string{place}.append(": ").append(message)} {}
};

/// Sets the setting called `name` (in lower case) from text. On ConfigError, `settings` is unchanged.
void set_setting(Settings& settings, View name, View value);

/// Throws ConfigError if settings that are each valid are unsafe together. Call it after the last set_setting.
void check_settings(const Settings& settings);

/// Names and values as CONFIG GET gives them, aliases included. Secrets are left out.
std::vector<std::pair<std::string, std::string>> list_settings(const Settings& settings);

}  // namespace millrace::server
