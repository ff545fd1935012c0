#include "cluster/node.h"

#include <spdlog/spdlog.h>

#include "broker/engine/transaction.h"
#include "cluster/follower_waits.h"
#include "cluster/group/member.h"
#include "cluster/replication/plain_roles.h"
#include "cluster/shards/shard.h"

namespace millrace::cluster {
namespace {

constexpr std::chrono::milliseconds time_between_answers{10};

void replicate(Node& node, Call& call, int64_t version, Purpose purpose) {
  refuse_in_transaction(call.session);
  if (version != wire::version) refuse(fmt::format("ERR this node speaks version {} of replication", wire::version));
  node.accept(call.session, purpose);
}

}  // namespace

class Node::Parts final : public Replication {
 public:
  Parts(Engine& engine, Host& host, persistence::Disk& disk, NodeOptions given)
      : options{std::move(given)}, local{engine, host, disk}, source{local, options.group}, waits{engine, source} {}

  void before_commit() override {
    local.read_clock();
    if (wanted_original) change_plain_role();
    is_in_turn = true;
    try {
      // A lone broker begins its epoch first, so that it does not turn away the copy that has made it do so.
      if (is_original) role->before_commit();
      source.receive();
      if (!is_original) role->before_commit();
    } catch (const persistence::DiskFull& error) {
      if (!local.is_open()) throw;
      if (!std::exchange(lacks_space, true)) spdlog::warn("Replication waits for space: {}", error.what());
    }
    is_in_turn = false;
    waits.wake();
  }

  void after_commit() override { role->after_commit(); }

  std::optional<Instant> next_deadline() const override {
    if (wanted_original) return Instant::min();
    const Instant now = local.engine().clock().monotonic();
    const auto after = [&](std::optional<Duration> time) { return time ? std::optional{now + *time} : std::nullopt; };
    return earliest(after(role->time_to_next_work()), after(source.time_to_next_work()));
  }

  uint64_t horizon() const override { return local.horizon(); }
  uint64_t committed() const override { return is_original ? UINT64_MAX : local.committed(); }

  void play(std::unique_ptr<Role> next) {
    role = std::move(next);
    shard = dynamic_cast<Shard*>(role.get());
    member = shard ? &shard->member() : dynamic_cast<Member*>(role.get());
    is_original = dynamic_cast<Original*>(role.get()) != nullptr;
    local.engine().replicate_with(*this);
  }
  void play_original() { play(std::make_unique<Original>(local, source)); }
  void play_copy(const Bytes& original, bool may_replace_data) {
    play(std::make_unique<PlainCopy>(local, *options.dialer, options.address, original, may_replace_data));
  }

  NodeOptions options;
  LocalCopy local;
  Source source;
  FollowerWaits waits;
  std::unique_ptr<Role> role;  // Null for a lone broker that has never had a copy.
  Member* member = nullptr;
  Shard* shard = nullptr;
  bool is_original = true;
  std::optional<Bytes> wanted_original;  // By REPLICAOF. Empty for NO ONE.
  bool is_in_turn = false;
  bool lacks_space = false;
  Instant answered_at;

 private:
  void change_plain_role() {
    Engine& engine = local.engine();
    if (!is_original) local.note_committed(UINT64_MAX);
    if (!engine.drop_uncommitted()) return;
    const Bytes original = *std::exchange(wanted_original, std::nullopt);
    if (original.empty() && is_original) return engine.set_service({});  // It was taken back before it took effect.
    if (original.empty()) {
      spdlog::info("No longer a copy: taking writes");
      if (!local.is_open()) local.open();
      play_original();
      local.host().on_promotion();
      return;
    }
    spdlog::info("Becoming a read-only copy of {}", original);
    if (is_original) {
      engine.stand_down("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)");
      source.stop();
      local.host().on_demotion();
    }
    play_copy(original, true);
  }
};

Node::Node(Registry& registry, Engine& engine, Host& host) : engine_{engine}, host_{host} {
  registry.add_type<EpochHistory, BeginEpoch>();
  register_shard_effects(registry);
  registry.group("replication")
      .in_categories("")
      .add<replicate>({"REPLICATE", "version LOG|SLOTS|MESSAGES",
                       "Turns the connection into a link between nodes. It is not for clients.",
                       Flags::admin | Flags::no_script | Flags::unqueued},
                      this);
}

Node::~Node() = default;

void Node::start(persistence::Disk& disk, NodeOptions options) {
  // Without a log the data changes while its position does not.
  if (!options.has_log && Identity::read(disk).value_or(Identity{}).group.empty()) Identity::remove(disk);
  parts_ = std::make_unique<Parts>(engine_, host_, disk, std::move(options));
  LocalCopy& local = parts_->local;
  const NodeOptions& wanted = parts_->options;
  if (const Bytes& group = local.identity().group; !group.empty() && group != wanted.group) {
    throw std::runtime_error{
        fmt::format("{} holds data of the group {}. Give --group {} and --etcd, or else delete {} to take it out",
                    disk.path_of(""), group, group, disk.path_of(Bytes{persistence::node_file.prefix}))};
  }

  if (wanted.group.empty() && wanted.replicaof.empty()) {
    local.open();
    if (!local.is_open()) throw std::runtime_error{"the data is damaged; see `millrace check`, or give --replicaof"};
    if (!wanted.has_log || epochs_in(engine_.keyspace()).empty()) {
      if (local.identity().is_copy) local.distrust();
      return;
    }
    parts_->play_original();
    parts_->role->before_commit();
    return;
  }
  engine_.set_service({Service::Level::none, "LOADING Millrace is loading the dataset in memory"});
  if (wanted.group.empty()) return parts_->play_copy(wanted.replicaof, false);
  if (!wanted.cluster.empty()) return parts_->play(std::make_unique<Shard>(local, parts_->source, wanted));
  parts_->play(std::make_unique<Member>(local, parts_->source, *wanted.coordinator, wanted));
}

void Node::note_loading() {
  if (!parts_->is_in_turn) return;
  const Instant now = engine_.clock().monotonic();
  if (now < parts_->answered_at + time_between_answers) return;
  parts_->answered_at = now;
  if (parts_->member) parts_->member->note_loading();
  engine_.serve_while_loading();
}

bool Node::prepare_to_stop() { return !parts_->member || parts_->member->prepare_to_stop(); }

// A seal that only this node had would have to be cut off again.
void Node::stop() {
  if (parts_->member && parts_->local.is_open() && parts_->local.storage().commit()) parts_->local.log().follow();
}

void Node::distrust_data() {
  if (parts_) parts_->local.distrust();
}

const ClusterRecords* Node::cluster() const { return parts_ && parts_->shard ? &parts_->shard->records() : nullptr; }

bool Node::is_leader() const { return parts_->is_original || parts_->source.is_leading(); }

bool Node::is_all_committed() const { return parts_->committed() >= parts_->horizon(); }

Status Node::status() const {
  const LocalCopy& local = parts_->local;
  Status status{.address = parts_->options.address,
                .folder_id = local.identity().folder_id,
                .position = local.horizon(),
                .committed = std::min(parts_->committed(), local.horizon())};
  if (parts_->role) parts_->role->describe(status);
  if (parts_->is_in_turn) status.phase = Phase::loading;
  parts_->source.describe(status);
  std::ranges::sort(status.peers, {}, &PeerStatus::address);
  return status;
}

void Node::copy_from(View address) {
  if (parts_->member) refuse("ERR REPLICAOF not allowed in a group, whose nodes find their leader by themselves");
  if (address.empty() && parts_->is_original && !parts_->wanted_original) return;
  if (!parts_->options.has_log) refuse("ERR a copy needs the log, but appendonly is no");
  if (address == parts_->options.address) refuse("ERR a broker cannot be a copy of itself");
  if (parts_->is_in_turn || (address.empty() && !parts_->local.is_open())) {
    refuse("LOADING Millrace is loading the dataset in memory");
  }
  if (!parts_->role) parts_->play_original();
  parts_->wanted_original = address;
  engine_.set_service({Service::Level::held});
}

void Node::hand_over(View successor) {
  if (!parts_->member) refuse("ERR FAILOVER needs a group; see --group");
  if (!is_leader()) refuse("ERR FAILOVER is not valid when server is a replica.");
  if (!parts_->member->hand_over(successor)) refuse("NOGOODSLAVE No such node is in sync, or etcd cannot be reached");
}

OrWait<int64_t> Node::await_followers(Session& session, int64_t wanted, bool synced, Timeout timeout,
                                      std::function<void(Reply&, int64_t)> answer) {
  return parts_->waits.await({session.id, parts_->horizon(), wanted, synced}, timeout, std::move(answer));
}

void Node::accept(Session& session, Purpose purpose) {
  if (purpose != Purpose::log && !parts_->shard) refuse("ERR it is in no cluster");
  if (!parts_->options.has_log) refuse("ERR it has no log to send, since appendonly is no");
  std::unique_ptr<Link> link = session.hand_over();
  if (!link) refuse("ERR REPLICATE cannot be pipelined");
  link->send("+OK\r\n", {});
  if (purpose != Purpose::log) return parts_->shard->accept(purpose, std::move(link));
  if (!parts_->role) parts_->play_original();
  parts_->source.accept(std::move(link));
}

}  // namespace millrace::cluster
