#include "server/config/dropped_directives.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "broker/base/glob.h"

namespace millrace::server {

const Omission& omission_of(View directive) {
  // The first that matches holds.
  static const std::vector<Omission> omissions{
      {"replicaof slaveof",
       "it names a Redis, which only `millrace import` can follow, so Millrace will be a node of its own that takes "
       "writes. For copies of a Millrace, see group and replicaof",
       true},
      {"min-replicas-to-write min-slaves-to-write",
       "a lone node's writes wait for no replica; in a group, each is on two nodes before its reply", true},
      {"cluster-enabled", "shards are set up with cluster, group and etcd", true},
      {"sentinel", "failover needs no Sentinel, but group and etcd", true},
      {"loadmodule", "there are no modules, so their commands and data types are missing", true},
      {"tls-ca-cert-dir", "join the folder's certificates in one file, and name it with tls-ca-cert-file", true},
      {"tls-ciphers tls-ciphersuites", "the ciphers are fixed: ECDHE with AES-GCM or ChaCha20-Poly1305", true},
      {"tls-alt-*", "the server has one certificate", true},
      {"acl-pubsub-default", "a new user may use no channel; add &* to the rules of those that relied on it", true},
      {"unixsocketgroup", "the socket has the group of the server's user", true},

      {"repl-* replica-* slave-* master* primary* min-replicas-* min-slaves-* cluster-* tls-replication tls-cluster "
       "tls-client-* dual-channel-* propagation-* bind-source-addr availability-zone",
       "Millrace has replication of its own, which group or replicaof sets up"},
      {"tls-*", "TLS sessions are not resumed, key exchange is ECDHE, and SIGHUP reloads certificates"},
      {"save rdb* aof-* append* dbfilename stop-writes-on-bgsave-error no-appendfsync-on-rewrite "
       "auto-aof-rewrite-percentage shutdown-*",
       "Millrace has files of its own, and compacts its log when that pays"},
      {"daemonize supervised pidfile oom-score-adj* *cpulist set-proc-title proc-title-template",
       "Millrace stays in the foreground, and leaves this to systemd or the container"},
      {"logfile syslog-* log-* always-show-logo crash-* hide-user-data-from-log ignore-warnings",
       "messages go to standard error, and so to the journal; set logfile for a file that Millrace may write"},
      {"enable-*-command enable-protected-configs", "there is no DEBUG or MODULE, and no client can change dir"},
      {"client-output-buffer-limit maxmemory-clients",
       "clients share a quarter of maxmemory; only the hard limit for pubsub carries over"},
      {"hash-* list-* set-* zset-* hll-* stream-* array-* lazyfree-* active* *hz jemalloc-* disable-thp io-threads* "
       "lfu-* maxmemory-* tcp-* locale-collate sanitize-* latency-tracking* tracking-* max-new-* key-memory-* "
       "commandlog-* slowlog-* prefetch-* socket-mark-id",
       "it tunes a part of Redis that Millrace does not have"},
      {"*", "Millrace does not know it", true},
  };
  return *std::ranges::find_if(omissions, [&](const Omission& omission) {
    const std::vector<std::string> globs = absl::StrSplit(std::string{omission.directives}, ' ');
    return std::ranges::any_of(globs, [&](View glob) { return glob_matches(glob, directive); });
  });
}

}  // namespace millrace::server
