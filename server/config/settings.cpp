#include "server/config/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "server/config/declaration.h"
#include "server/config/http_values.h"
#include "server/config/messages.h"
#include "server/config/node_values.h"
#include "server/config/values.h"

namespace millrace::server {
namespace {

template <class Kind, class Value>
std::string spell(const Kind& kind, const Value& value) {
  if constexpr (requires { kind.spell(value); }) {
    return kind.spell(value);
  } else {
    return kind.print(value);
  }
}

template <class Kind>
std::string complain(const Kind& kind, View text) {
  if constexpr (requires { kind.complain(text); }) {
    return kind.complain(text);
  } else {
    return "argument must be " + kind.allowed();
  }
}

/// Joins a name to an alias.
struct Names {
  Names(const char* usual, View other = {}) : name{usual}, alias{other} {}

  View name;
  View alias;
};

template <class Kind>
Declaration describe(Names names, Change change, const Kind& kind, View help) {
  return {.name = names.name,
          .alias = names.alias,
          .change = change,
          .help = help,
          .form = Kind::form,
          .allowed = kind.allowed(),
          .complain = [=](View text) { return complain(kind, text); }};
}

template <class Value, class Kind>
Declaration declare(Names names, Change change, Value Settings::* member, const Kind& kind, View help) {
  Declaration setting = describe(names, change, kind, help);
  const Settings defaults;
  setting.default_value = spell(kind, defaults.*member);
  setting.parse = [=](Settings& settings, View text) {
    const auto value = kind.parse(text);
    if (value) settings.*member = static_cast<Value>(*value);
    return value.has_value();
  };
  setting.print = [=](const Settings& settings) { return kind.print(settings.*member); };
  setting.spell = [=](const Settings& settings) { return spell(kind, settings.*member); };
  if constexpr (Kind::form == Form::secret) {
    setting.is_hidden = [=](const Settings& settings) { return !(settings.*member).empty(); };
  }
  return setting;
}

/// A setting of Redis that nothing here reads. Clients and their tests set it, and expect to get the value back.
template <class Kind>
Declaration remember(Names names, const Kind& kind, View initial, View help = "Has no effect.") {
  Declaration setting = describe(names, Change::live, kind, help);
  const std::string name{names.name};
  setting.default_value = initial;
  setting.parse = [=](Settings& settings, View text) {
    const auto value = kind.parse(text);
    if (!value) return false;
    settings.remembered[name] = kind.print(*value);
    if (settings.remembered[name] == initial) settings.remembered.erase(name);
    return true;
  };
  setting.print = [=](const Settings& settings) {
    const auto given = settings.remembered.find(name);
    return given == settings.remembered.end() ? std::string{initial} : given->second;
  };
  setting.spell = setting.print;
  return setting;
}

/// A setting of Redis whose other values would promise what Millrace does not do.
Declaration fact(Names names, View value, View help) { return remember(names, Only{value}, value, help); }

/// Clients ask for it. It follows from `cluster`, and can be given only the value that it has.
Declaration cluster_enabled() {
  Declaration setting = fact("cluster-enabled", "no", "Whether this node is part of a cluster.");
  setting.allowed = "no, or yes where cluster is set";
  setting.spell = setting.print = [](const Settings& settings) { return YesNo{}.print(!settings.cluster.empty()); };
  setting.parse = [](Settings& settings, View text) { return YesNo{}.parse(text) == !settings.cluster.empty(); };
  setting.complain = [allowed = setting.allowed](View /*text*/) { return "argument must be " + allowed; };
  return setting;
}

/// A row that is no setting, but gives its name to the group of those that follow.
Declaration heading(View group) { return {.group = group}; }

std::vector<Declaration> grouped(std::vector<Declaration> rows) {
  View group;
  for (Declaration& row : rows) group = row.group = row.group.empty() ? group : row.group;
  std::erase_if(rows, [](const Declaration& row) { return row.name.empty(); });
  return rows;
}

void check_endpoints(const Settings& settings) {
  const bool has_other_way_in = settings.tls_port.value_or(0) != 0 || !settings.unixsocket.empty();
  if (settings.port == 0 && has_other_way_in) {
    throw ConfigError{"port 0 would take any free port, unlike in Redis; for no plain TCP port, set port to off"};
  }
  if (!settings.port && !settings.tls_port && settings.unixsocket.empty()) {
    throw ConfigError{"port is off, so no client could connect; set tls-port or unixsocket"};
  }
  if (!settings.tls_port) return;
  if (settings.port == settings.tls_port && settings.port != 0) {
    throw ConfigError{"port and tls-port are the same; for TLS only, set port to off"};
  }
  if (settings.tls_cert_file.empty() || settings.tls_key_file.empty()) {
    throw ConfigError{"tls-port needs tls-cert-file and tls-key-file; for no TLS, set tls-port to off"};
  }
  if (settings.tls_auth_clients != ClientCertificates::no && settings.tls_ca_cert_file.empty()) {
    throw ConfigError{"set tls-ca-cert-file to check clients' certificates, or tls-auth-clients to no"};
  }
}

void check_etcd(const Settings& settings) {
  if (settings.etcd_user.empty() != settings.etcd_password.empty()) {
    throw ConfigError{"etcd-user and etcd-password (or etcd-password-file) go together"};
  }
  if (settings.etcd_cert_file.empty() != settings.etcd_key_file.empty()) {
    throw ConfigError{"etcd-cert-file and etcd-key-file go together"};
  }
  const bool expects_tls = !settings.etcd_ca_cert_file.empty() || !settings.etcd_cert_file.empty();
  if (expects_tls && std::ranges::any_of(settings.etcd, [](View url) { return url.starts_with("http:"); })) {
    throw ConfigError{"there are certificates for etcd, so each of its URLs must start with https://"};
  }
}

void check_role(const Settings& settings) {
  if (!settings.replicaof.empty() && !settings.group.empty()) {
    throw ConfigError{"set replicaof or group, but not both: the nodes of a group find their leader by themselves"};
  }
  if (!settings.replicaof.empty() && !settings.appendonly) throw ConfigError{"replicaof needs appendonly yes"};
  if (settings.group.empty()) {
    if (!settings.cluster.empty()) throw ConfigError{"cluster needs group and etcd, since each shard is a group"};
    if (!settings.etcd.empty()) throw ConfigError{"etcd needs group: a name that all of the group's nodes share"};
    return;
  }
  if (settings.etcd.empty()) throw ConfigError{"group needs etcd: the URLs of the etcd that chooses its leader"};
  if (!settings.appendonly || settings.appendfsync != AppendFsync::always) {
    throw ConfigError{"group needs appendonly yes and appendfsync always, or a failover could lose messages"};
  }
  if (!settings.port && !settings.tls_port) throw ConfigError{"group needs port or tls-port, for the other nodes"};
  check_etcd(settings);
}

}  // namespace

const std::vector<Declaration>& declarations() {
  using enum Change;
  constexpr size_t longest_socket_path = 107;
  static const std::vector<Declaration> table = grouped({
      heading("Network"),
      declare("port", at_start, &Settings::port, PortOrOff{},
              "The plain TCP port. 0 takes any free port, and `off` none."),
      declare("bind", at_start, &Settings::bind, Addresses{},
              "Where to listen. Any address beyond loopback needs requirepass, or an aclfile in which every user has a "
              "password."),
      declare("unixsocket", at_start, &Settings::unixsocket, PathOrNone{.longest = longest_socket_path},
              "A Unix socket to listen on."),
      declare("unixsocketperm", at_start, &Settings::unixsocketperm, FileMode{},
              "The Unix socket's mode. Whoever may write to it may connect."),

      heading("Access"),
      declare("requirepass", live, &Settings::requirepass, Password{},
              "The password that clients must give with AUTH or HELLO."),
      declare("requirepass-file", at_start, &Settings::requirepass_file, PathOrNone{},
              "A file that holds the password that clients must give."),
      declare("aclfile", at_start, &Settings::aclfile, PathOrNone{},
              "The file of users, in Redis's format. ACL LOAD reads it again, and ACL SAVE writes it."),
      declare("acllog-max-len", live, &Settings::acllog_max_len, Count{}, "How many refusals ACL LOG keeps."),

      heading("TLS"),
      declare("tls-port", at_start, &Settings::tls_port, PortOrOff{},
              "The port for TLS. For TLS only, also set port to `off`."),
      declare("tls-cert-file", live, &Settings::tls_cert_file, PathOrNone{},
              "The server's certificate in PEM, and after it any intermediate ones."),
      declare("tls-key-file", live, &Settings::tls_key_file, PathOrNone{}, "The certificate's private key, in PEM."),
      declare("tls-key-file-pass", live, &Settings::tls_key_file_pass, Password{},
              "The password of an encrypted private key."),
      declare("tls-key-file-pass-file", at_start, &Settings::tls_key_file_pass_file, PathOrNone{},
              "A file that holds the password of the private key."),
      declare("tls-ca-cert-file", live, &Settings::tls_ca_cert_file, PathOrNone{},
              "The authorities that sign the certificates of clients and of other nodes, in PEM."),
      declare("tls-auth-clients", at_start, &Settings::tls_auth_clients, Keyword{"no", "yes", "optional"},
              "Whether a client must show a certificate."),
      declare("tls-auth-clients-user", live, &Settings::tls_auth_clients_user, Keyword{"off", "CN"},
              "With `CN`, a client is logged in as the user whose name is its certificate's common name."),
      declare("tls-protocols", live, &Settings::tls_protocols, TlsProtocols{}, "The versions that clients may use."),

      heading("Storage"),
      declare("dir", at_start, &Settings::dir, Path{},
              "The data folder. A relative path starts at the working directory."),
      declare("appendonly", at_start, &Settings::appendonly, YesNo{},
              "Whether to log every change, so that it survives a restart."),
      declare("appendfsync", at_start, &Settings::appendfsync, Keyword{"always", "everysec", "no"},
              "When the log is synced to disk: before each reply, once a second, or when the system chooses."),
      declare("auto-aof-rewrite-min-size", live, &Settings::auto_aof_rewrite_min_size, Size{},
              "The log size below which automatic compaction does not start."),
      declare("history-seconds", upward, &Settings::history_seconds, Count{0, 1'000'000'000},
              "How far back `millrace restore` can go, as far as history-size allows. 0 keeps no history."),
      declare("history-size", upward, &Settings::history_size, Size{},
              "The most disk space for history. The state before a flush is kept whatever its size."),

      heading("Failover"),
      declare("group", at_start, &Settings::group, GroupName{},
              "The group of nodes that this one is in. Sentinel clients ask for it by this name."),
      declare("cluster", at_start, &Settings::cluster, GroupName{},
              "The cluster of which this node's group is one shard. Clients must then speak Redis Cluster."),
      declare("etcd", at_start, &Settings::etcd, EtcdUrls{},
              "The members of the etcd that chooses the group's leader. `http://` and port 2379 may be left out."),
      declare("announce-address", at_start, &Settings::announce_address, OwnAddress{},
              "Where nodes and clients reach this node, if that is not where it listens, as behind NAT."),
      declare("replicaof", at_start, &Settings::replicaof, OtherAddress{},
              "The Millrace of which this one is a read-only copy. A copy needs no etcd, and never takes over."),
      declare("masteruser", live, &Settings::masteruser, Text{},
              "The user as which this node logs in to another, if not `default`."),
      declare("masterauth", live, &Settings::masterauth, Password{},
              "The password with which this node logs in to another, if not its own requirepass."),
      declare("masterauth-file", at_start, &Settings::masterauth_file, PathOrNone{},
              "A file that holds the password for other nodes."),
      declare("etcd-user", at_start, &Settings::etcd_user, Text{}, "The user as which this node logs in to etcd."),
      declare("etcd-password", at_start, &Settings::etcd_password, Password{}, "The password of etcd-user."),
      declare("etcd-password-file", at_start, &Settings::etcd_password_file, PathOrNone{},
              "A file that holds the password of etcd-user."),
      declare("etcd-ca-cert-file", at_start, &Settings::etcd_ca_cert_file, PathOrNone{},
              "The authorities that sign etcd's certificates, in PEM, in place of the system's."),
      declare("etcd-cert-file", at_start, &Settings::etcd_cert_file, PathOrNone{},
              "The certificate that this node shows to etcd, in PEM."),
      declare("etcd-key-file", at_start, &Settings::etcd_key_file, PathOrNone{},
              "The private key of etcd-cert-file, in PEM."),

      heading("Memory"),
      declare(
          "maxmemory", live, &Settings::maxmemory, SizeOrAuto{},
          "The memory past which data moves to disk. `auto` is half of the machine's or container's; 0 is no limit."),
      declare("maxmemory-policy", live, &Settings::maxmemory_policy, eviction_policies(),
              "Which keys are dropped instead of moving to disk. Lists, streams and sorted sets never are."),

      heading("Clients"),
      declare("maxclients", live, &Settings::maxclients, Count{1}, "The most clients that may be connected at once."),
      declare("timeout", live, &Settings::timeout, Count{0, INT32_MAX},
              "The seconds after which an idle client is closed, unless it is blocked or subscribed. 0 is never."),
      declare("tcp-keepalive", live, &Settings::tcp_keepalive, Count{0, INT16_MAX},
              "The seconds of silence after which a client is probed. A dead one goes after twice that. 0 is never."),
      declare("proto-max-bulk-len", live, &Settings::proto_max_bulk_len, Size{{mib, gib}},
              "The longest argument that a command may have."),
      declare("client-query-buffer-limit", live, &Settings::client_query_buffer_limit, Size{{mib, 2 * gib}},
              "The unprocessed input at which a client is dropped."),
      declare("pubsub-output-limit", live, &Settings::pubsub_output_limit, Size{{kib}},
              "The unsent output at which a subscriber or monitor is dropped."),
      declare({"busy-reply-threshold", "lua-time-limit"}, live, &Settings::busy_reply_threshold, Count{},
              "The milliseconds that a script may run before other clients are told BUSY."),

      heading("Watching"),
      declare(
          "http-port", at_start, &Settings::http_port, HttpPort{},
          "The port of the dashboard, metrics and health checks. `auto` is 8379 if that is free; 0 is any free port."),
      declare("http-hosts", at_start, &Settings::http_hosts, HostNames{},
              "The names by which the HTTP port may be called, besides IP addresses and localhost."),
      declare("metrics-max-queues", live, &Settings::metrics_max_queues, Count{0, 100'000},
              "How many queues, and how many groups, have series of their own in the metrics."),
      declare("loglevel", live, &Settings::loglevel, Keyword{"debug", "verbose", "notice", "warning"},
              "The least important messages that the server prints."),
      declare("logfile", at_start, &Settings::logfile, PathOrNone{},
              "A file for messages, in place of standard error. SIGHUP opens it again."),
      declare("notify-keyspace-events", live, &Settings::notify_keyspace_events, EventLetters{},
              "Which changes to keys are published, by the same letters as in Redis."),
      declare("slowlog-log-slower-than", live, &Settings::slowlog_log_slower_than, Integer{},
              "The microseconds from which a command goes into SLOWLOG; -1 is never. Under 4000, short commands slow "
              "down."),
      declare("slowlog-max-len", live, &Settings::slowlog_max_len, Count{}, "How many commands SLOWLOG keeps."),
      declare("latency-monitor-threshold", live, &Settings::latency_monitor_threshold, Count{},
              "The milliseconds from which LATENCY records a spike; 0 is never. Under 4, short commands slow down."),

      heading(compatibility_group),
      fact("databases", "16", "The number of databases."),
      fact("acl-pubsub-default", "resetchannels", "A new user may use no channel."),
      fact("save", "", "Snapshots follow the size of the log, and have no schedule."),
      fact("protected-mode", "yes", "Other machines can never connect without a password."),
      fact("daemonize", "no", "The server stays in the foreground."),
      cluster_enabled(),
      fact("io-threads", "1", "One thread serves all clients."),

      remember({"hash-max-listpack-entries", "hash-max-ziplist-entries"}, Count{}, "512"),
      remember({"hash-max-listpack-value", "hash-max-ziplist-value"}, Size{}, "64"),
      remember({"list-max-listpack-size", "list-max-ziplist-size"}, Integer{}, "-2"),
      remember("list-compress-depth", Count{}, "0"),
      remember("set-max-intset-entries", Count{}, "512"),
      remember("set-max-listpack-entries", Count{}, "128"),
      remember("set-max-listpack-value", Count{}, "64"),
      remember({"zset-max-listpack-entries", "zset-max-ziplist-entries"}, Count{}, "128"),
      remember({"zset-max-listpack-value", "zset-max-ziplist-value"}, Size{}, "64"),
      remember("stream-node-max-bytes", Size{}, "4096"),
      remember("stream-node-max-entries", Count{}, "100"),
      remember("lazyfree-lazy-expire", YesNo{}, "no"),
      remember("lazyfree-lazy-server-del", YesNo{}, "no"),
      remember("lazyfree-lazy-user-del", YesNo{}, "no"),
      remember("lazyfree-lazy-user-flush", YesNo{}, "no"),
      remember("sanitize-dump-payload", Keyword{"no", "yes", "clients"}, "no"),
  });
  return table;
}

const Declaration* find_declaration(View name) {
  for (const Declaration& setting : declarations()) {
    if (name == setting.name || (name == setting.alias && !name.empty())) return &setting;
  }
  return nullptr;
}

const Declaration* file_for(const Declaration& secret) {
  return secret.form == Form::secret ? find_declaration(fmt::format("{}-file", secret.name)) : nullptr;
}

const Declaration& declaration_of(View name) {
  if (const Declaration* setting = find_declaration(name)) return *setting;
  std::vector<std::string> names;
  for (const Declaration& setting : declarations()) names.emplace_back(setting.name);
  throw ConfigError{unknown_name("setting", name, names)};
}

void set_setting(Settings& settings, View name, View value) {
  const Declaration& setting = declaration_of(name);
  if (setting.parse(settings, value)) return;
  // An address may have come as USER:PASSWORD@HOST.
  const bool may_hold_password = setting.form == Form::secret || value.find('@') != View::npos;
  const std::string given = may_hold_password ? "" : ", not " + quote(value);
  throw ConfigError{fmt::format("{} must be {}{}", name, setting.allowed, given)};
}

void check_settings(const Settings& settings) {
  check_endpoints(settings);
  check_role(settings);
  // The users of a file are checked as they are loaded.
  if (!settings.requirepass.empty() || !settings.aclfile.empty()) return;
  for (const std::string& address : settings.bind) {
    if (is_loopback(address)) continue;
    throw ConfigError{
        fmt::format("bind {} would let other machines in without a password; set requirepass (as MILLRACE_REQUIREPASS, "
                    "say) or requirepass-file, or bind to a loopback address",
                    address)};
  }
}

std::vector<std::pair<std::string, std::string>> list_settings(const Settings& settings) {
  std::vector<std::pair<std::string, std::string>> list;
  for (const Declaration& setting : declarations()) {
    if (setting.form == Form::secret) continue;
    list.emplace_back(setting.name, setting.print(settings));
    if (!setting.alias.empty()) list.emplace_back(setting.alias, setting.print(settings));
  }
  return list;
}

}  // namespace millrace::server
