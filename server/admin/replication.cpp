// Redis's commands about roles. In its words a leader is a master, and any other node a slave or replica.

#include "broker/builtin/hello.h"
#include "broker/engine/transaction.h"
#include "server/admin/commands.h"
#include "server/admin/report.h"
#include "server/admin/standing.h"
#include "server/broker.h"

namespace millrace::server {
namespace {

using cluster::PeerStatus;
using cluster::Phase;

int64_t whole_seconds(Duration duration) { return std::chrono::floor<std::chrono::seconds>(duration).count(); }

void hello(Broker& broker, Call& call, const builtin::Greeting& greeting) {
  builtin::answer_hello(call, greeting, broker.node().is_leader() ? "master" : "replica");
}

void role(Broker& broker, Reply& reply) {
  cluster::Status status = broker.node().status();
  if (!leads(status.phase)) {
    const auto [host, port] = split_address(status.leader);
    if (status.phase == Phase::following) return reply.tuple("slave", host, port, "connected", status.position);
    return reply.tuple("slave", host, port, status.phase == Phase::copying ? "sync" : "connect", -1);
  }
  std::erase_if(status.peers, [](const PeerStatus& peer) { return !peer.is_linked || peer.phase != Phase::following; });
  reply.array(3);
  reply.bulk("master");
  reply.send(status.position);
  reply.array(status.peers.size());
  for (const PeerStatus& peer : status.peers) {
    const auto [host, port] = split_address(peer.address);
    reply.tuple(host, std::to_string(port), std::to_string(peer.position));
  }
}

Bytes join_address(View host, View port) {
  const int64_t number = parse_integer(port).value_or(0);
  if (number < 1 || number > UINT16_MAX) refuse("ERR Invalid master port");
  Bytes address = HostPort{Bytes{host}, static_cast<uint16_t>(number)}.spell();
  if (!HostPort::parse(address)) refuse("ERR the host is neither a name nor an IP address");
  return address;
}

Status replicaof(Broker& broker, Session& session, View host, View port) {
  refuse_in_transaction(session);
  const Bytes original = is_keyword(host, "NO") && is_keyword(port, "ONE") ? "" : join_address(host, port);
  // One that has halted takes the same address as leave to give up its data.
  if (original == broker.settings().replicaof && !original.empty() && has_leader(broker.node().status())) {
    return {"OK Already connected to specified master"};
  }
  if (!original.empty() && broker.environment().dialer == nullptr) refuse("ERR this broker has no network");
  broker.node().copy_from(original);
  Settings settings = broker.settings();
  settings.replicaof = original;
  broker.reconfigure(std::move(settings));
  return {"OK"};
}

struct Successor {
  static constexpr Shape shape = options_shape;
  Bytes address;  // Empty for any.

  static Successor parse(Arguments& arguments) {
    Successor successor;
    if (arguments.accept("TO")) {
      const Words words = arguments.take_words(2);
      successor.address = join_address(words[0], words[1]);
    }
    if (arguments.accept("FORCE") || arguments.accept("TIMEOUT") || arguments.accept("ABORT")) {
      refuse("ERR FAILOVER takes only TO: a handover is never forced, and is called off by itself if it takes long");
    }
    if (!arguments.empty()) refuse_syntax();
    return successor;
  }
};

Ok failover(Broker& broker, Session& session, const Successor& successor) {
  refuse_in_transaction(session);
  broker.node().hand_over(successor.address);
  return {};
}

void describe_link(const cluster::Status& status, Report& report) {
  const auto [host, port] = split_address(status.leader);
  const bool is_up = status.phase == Phase::following;
  report.add("master_host", host);
  report.add("master_port", port);
  report.add("master_link_status", is_up ? "up" : "down");
  report.add("master_last_io_seconds_ago", is_up ? whole_seconds(status.silence) : -1);
  report.add_flag("master_sync_in_progress", status.phase == Phase::copying);
  if (!has_leader(status)) report.add("master_link_down_since_seconds", whole_seconds(status.silence));
  report.add("slave_repl_offset", status.position);
  report.add_flag("slave_read_only", true);
  report.add("leader_position", status.leader_position);
}

void describe_followers(const cluster::Status& status, Report& report) {
  report.add("connected_slaves", std::ranges::count_if(status.peers, &PeerStatus::is_linked));
  size_t number = 0;
  for (const PeerStatus& peer : status.peers) {
    if (!peer.is_linked) continue;
    const auto [host, port] = split_address(peer.address);
    report.add(fmt::format("slave{}", number++),
               fmt::format("ip={},port={},state={},offset={},lag={},in_sync={:d}", host, port,
                           peer.phase == Phase::following ? "online" : "send_bulk", peer.position,
                           whole_seconds(peer.lag), peer.is_in_sync));
  }
}

void describe_membership(const cluster::Status& status, Report& report) {
  report.add_text("group", status.group);
  report.add("epoch", status.epoch);
  report.add_text("leader", status.leader);
  report.add("leader_changes", status.leader_changes);
  report.add_flag("in_sync", status.is_in_sync);
  report.add("in_sync_nodes", count_in_sync(status));
  report.add_flag("etcd_reachable", status.reaches_etcd);
}

}  // namespace

void describe_replication(Broker& broker, Report& report) {
  const cluster::Status status = broker.node().status();
  report.add("role", leads(status.phase) ? "master" : "slave");
  if (!leads(status.phase)) describe_link(status, report);
  describe_followers(status, report);
  report.add("master_repl_offset", status.position);
  report.add("committed_position", status.committed);
  report.add("phase", name_of(status.phase));
  if (!status.trouble.empty()) report.add_text("trouble", status.trouble);
  if (!status.group.empty()) describe_membership(status, report);
  report.add("snapshots_taken", status.snapshots_taken);
  report.add("snapshots_sent", status.snapshots_sent);
}

void declare_replication(Registry& registry, Broker& broker) {
  registry.group("connection").add<hello>(builtin::hello_declaration(), &broker);
  const Registry::Group group = registry.group("replication").in_categories("");
  // Sentinel's clients check it on every new connection, so it is not for admins alone.
  group.in_categories("connection")
      .add<role>({"ROLE", "", "Tells whether this node leads or follows, and who is at the other end.",
                  Flags::fast | Flags::no_script},
                 &broker);
  constexpr Flags flags = Flags::admin | Flags::no_script | Flags::unqueued;
  group.add<replicaof>(
      {"REPLICAOF", "host port",
       "Replaces all data with a read-only copy of another broker's. With NO ONE, takes writes again.", flags},
      &broker);
  group.add<replicaof>({"SLAVEOF", "host port", "The old name of REPLICAOF.", flags}, &broker);
  group.add<failover>(
      {"FAILOVER", "[TO host port]", "Has the leader of a group start to hand over to a node that is in sync.", flags},
      &broker);
}

}  // namespace millrace::server
