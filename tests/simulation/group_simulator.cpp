#include "tests/simulation/group_simulator.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "tests/simulation/group_client.h"
#include "tests/simulation/shuffler.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using cluster::Phase;
using sim::Etcd;
using sim::Machine;

constexpr int faults_per_group = 30;

enum class Layout : uint8_t { group, shards };

class GroupSimulation {
 public:
  GroupSimulation(Layout layout, uint64_t seed, Tally& tally) : world_{seed}, tally_{tally} {
    using enum GroupClient::Job;
    if (layout == Layout::group) {
      add_group("g", std::array{3, 3, 3, 3, 2, 4}[random_.below(6)], {});
      add_clients({}, {producer, producer, producer, worker, reader, subscriber});
    } else {
      const size_t shards = std::array{2, 2, 3}[random_.below(3)];
      while (groups_.size() < shards) {
        add_group(Bytes(1, static_cast<char>('g' + groups_.size())), std::array{3, 3, 2}[random_.below(3)],
                  Shuffler::cluster_name);
      }
      for (const char* tag : {"{x}", "{y}"}) add_clients(tag, {producer, producer, worker, reader, subscriber});
      shuffler_.emplace(world_, ledgers_, tally_);
    }
    world_.network.most_delay = std::array<Duration, 3>{300us, 3ms, 30ms}[random_.below(3)];
    world_.network.socket_buffer = random_.below(2) == 0 ? 8 * kib : 256 * kib;
    world_.etcd.most_delay = std::array<Duration, 3>{3ms, 30ms, 400ms}[random_.below(3)];
    world_.etcd.lease_time = world_.between(2s, 8s);
    // A seed with few kinds of fault repeats them, and so gets deeper than one with all.
    for (Fault& fault : faults_) fault.weight *= std::array{0, 1, 1, 5}[random_.below(4)];
    ++faults_.front().weight;
    const uint64_t odds = std::array{4, 10, 1000}[random_.below(3)];
    world_.etcd.choose_fate = [this, odds](const sim::Host& /*host*/) {
      // The moments around a change in etcd are the ones that matter most.
      if (random_.below(4) == 0) world_.after(world_.between(0s, 50ms), [this] { inject_fault(); });
      const auto fate = random_.below(odds) < 3 ? static_cast<Etcd::Fate>(1 + random_.below(3)) : Etcd::Fate::answered;
      if (fate == Etcd::Fate::held) {
        later([this] { tally_["late proposals that were made"] += world_.etcd.land_held_proposals(); });
      }
      return fate;
    };
  }

  void run() {
    step();
    watch_for_spinning();
    if (shuffler_) shuffle();
    while (faults_left_ > 0 && failure_.empty()) await_next_fault();
    world_.run_for(world_.between(0s, 3s));
    is_calm_ = true;
    if (failure_.empty()) recover();
    if (!failure_.empty()) throw SimulationFailure{failure_};
    check();
  }

 private:
  struct Fault {
    View name;
    uint64_t weight;
    std::function<void(Machine& one, Machine& other)> inject;
  };

  struct Group {
    Bytes name;
    const Machine* damaged = nullptr;
    uint64_t mended_at = 0;  // Once it has committed this batch.
    uint64_t committed = 0;
    bool was_forced = false;
  };

  void add_group(const Bytes& name, size_t size, View cluster) {
    groups_.push_back({name});
    faults_left_ += faults_per_group;
    for (size_t i = 0; i < size; ++i) {
      Machine& machine = world_.add_machine(fmt::format("{:c}:1", 'a' + world_.machines.size()), name);
      machine.settings.cluster = cluster;
      start(machine);
    }
  }

  void add_clients(const Bytes& tag, std::initializer_list<GroupClient::Job> jobs) {
    Ledger& ledger = ledgers_.emplace_back(tag);
    for (const auto job : jobs) clients_.emplace_back(world_, ledger, tally_, job);
  }

  Group& group_of(const Machine& machine) { return *std::ranges::find(groups_, machine.settings.group, &Group::name); }

  bool is_settled() {
    return std::ranges::all_of(groups_, [&](const Group& group) { return world_.is_settled(group.name); }) &&
           (!shuffler_ || shuffler_->is_at_rest());
  }

  // A move is over within a few round trips, so faults must be aimed at it.
  void shuffle() {
    if (is_calm_) return;
    world_.after(world_.between(0s, 1s), [this] { shuffle(); });
    if (!shuffler_->begin_move() || random_.below(3) > 0) return;
    world_.after(world_.between(0s, world_.etcd.most_delay + 10 * world_.network.most_delay),
                 [this] { inject_fault(); });
  }

  // A failure is noted and not thrown, since a machine that waits for its disk may be further up the stack.
  void step() {
    world_.after(world_.between(1ms, 40ms), [this] { step(); });
    try {
      for (GroupClient& client : clients_) client.step();
      for (Group& group : groups_) check_members(group);
    } catch (const SimulationFailure& failure) {
      fail(failure.what());
    }
    for (Machine& machine : world_.machines) {
      const Bytes words = std::exchange(machine.last_words, {});
      const bool is_for_disk = words.ends_with("Input/output error") || words.ends_with("No space left on device");
      if (is_for_disk) ++tally_["stops for a failing or full disk"];
      if (!words.empty() && !is_for_disk) fail(fmt::format("{} stopped: {}", machine.address(), words));
      if (machine.is_up() || is_calm_ || !awaiting_start_.insert(&machine).second) continue;
      later([this, &machine] {
        awaiting_start_.erase(&machine);
        start(machine);
      });
    }
  }

  // A broken rule loses a write only if further faults come in time. This sees it without them.
  void check_members(Group& group) {
    std::vector<std::pair<Machine*, cluster::Status>> intact;
    const uint64_t before = group.committed;
    for (Machine& machine : world_.machines) {
      if (machine.settings.group != group.name) continue;
      const cluster::Status status = machine.status();
      group.committed = std::max(group.committed, status.committed);
      const bool has_data_open = status.phase != Phase::loading && status.position > 0;
      if (has_data_open && &machine != group.damaged) intact.emplace_back(&machine, status);
    }
    const auto& state = world_.state_of(group.name);
    if (!state || group.was_forced) return;
    if (group.committed > before && state->in_sync.size() < 2) fail("a set of one has committed a batch");
    for (const auto& [machine, status] : intact) {
      const cluster::MemberId member = cluster::member_id(status.address, status.folder_id);
      if (!state->in_sync.contains(member) && member != state->leader) continue;
      if (status.position < group.committed) {
        fail(fmt::format("{} is in sync at batch {}, though {} is committed", status.address, status.position,
                         group.committed));
      }
      if (shuffler_) shuffler_->check_member(*machine);
    }
  }

  void watch_for_spinning() {
    world_.after(500ms, [this] { watch_for_spinning(); });
    for (Machine& machine : world_.machines) {
      if (std::exchange(machine.turns, 0) > 8000) fail(machine.address() + " does not sleep:" + world_.describe());
    }
  }

  void fail(const Bytes& failure) {
    if (failure_.empty()) failure_ = failure;
  }

  void later(std::function<void()> repair) {
    world_.after(world_.between(0s, random_.below(2) == 0 ? 1s : 7s), std::move(repair));
  }

  void start(Machine& machine) {
    if (machine.is_up()) return;
    machine.settings.maxmemory = random_.below(2) == 0 ? 0 : 512 * kib;
    machine.settings.auto_aof_rewrite_min_size = (64 + random_.below(1024)) * kib;
    machine.settings.history_seconds = random_.below(2) * 60;
    if (!is_calm_ && random_.below(8) == 0) machine.crash_after(random_.below(60), any_ending());
    machine.start();
  }

  Machine::Ending any_ending() { return static_cast<Machine::Ending>(random_.below(3)); }

  Machine& any_machine() {
    return *std::next(world_.machines.begin(), static_cast<ptrdiff_t>(random_.below(world_.machines.size())));
  }

  Machine& likely_leader() {
    const Bytes& group = groups_[groups_.size() > 1 ? random_.below(groups_.size()) : 0].name;
    const auto leader = std::ranges::find_if(world_.machines, [&](const Machine& machine) {
      return machine.settings.group == group && cluster::leads(machine.status().phase);
    });
    return leader == world_.machines.end() || random_.below(2) == 0 ? any_machine() : *leader;
  }

  void command(const Machine& machine, View request) {
    operators_.push_back(world_.connect(machine));
    operators_.back().send(request);
  }

  void block(View from, View to, bool is_mutual) {
    is_mutual ? world_.network.partition(from, to) : world_.network.block(from, to);
    later([this] { world_.network.heal(); });
  }

  // Faults often wait for the group to get over the last, or it would spend most of its time with no leader.
  void await_next_fault() {
    const Instant patience_ends = world_.now() + (random_.below(2) == 0 ? 0s : 8s);
    const auto is_led = [&](const Group& group) { return world_.leader_of(group.name) != nullptr; };
    world_.run_until([&] { return world_.now() >= patience_ends || std::ranges::all_of(groups_, is_led); }, 10s, 100ms);
    // As an event, it can come while a machine waits for its disk.
    const Duration delay = world_.between(0s, std::array<Duration, 3>{50ms, 1s, 3s}[random_.below(3)]);
    world_.after(delay, [this] { inject_fault(); });
    world_.run_for(delay);
  }

  void inject_fault() {
    if (faults_left_ == 0) return;
    --faults_left_;
    for (const Machine& machine : world_.machines) {
      const cluster::Status status = machine.status();
      if (status.phase == Phase::halted) fail(fmt::format("{} halted: {}", machine.address(), status.trouble));
    }
    for (Group& group : groups_) {
      if (group.damaged && is_mended(group)) group.damaged = nullptr;
    }

    uint64_t total = 0;
    for (const Fault& fault : faults_) total += fault.weight;
    auto fault = faults_.begin();
    for (uint64_t choice = random_.below(total); choice >= fault->weight; ++fault) choice -= fault->weight;
    Machine& one = likely_leader();
    Machine& other = any_machine();
    spdlog::info("Fault: {} ({}, {})", fault->name, one.address(), other.address());
    ++tally_[fmt::format("fault: {}", fault->name)];
    fault->inject(one, other);
  }

  // No rule can save a write of which every copy is destroyed, so only one machine of a group is damaged at a time.
  bool may_damage(const Machine& machine) {
    Group& group = group_of(machine);
    const auto& state = world_.state_of(group.name);
    if (group.damaged || machine.host().state != sim::Host::State::running || !state || state->in_sync.size() < 2)
      return false;
    ++tally_["folders damaged"];
    group.damaged = &machine;
    for (const Machine& each : world_.machines) {
      if (each.settings.group == group.name) group.mended_at = std::max(group.mended_at, each.status().position + 50);
    }
    return true;
  }

  static bool is_mended(const Group& group) {
    const cluster::Status status = group.damaged->status();
    return status.is_in_sync && status.committed > group.mended_at;
  }

  std::vector<Fault> list_faults() {
    using One = Machine&;
    return {
        {"crash", 6, [this](One one, One) { one.crash(any_ending()); }},
        {"crash at a step of the disk", 8, [this](One one, One) { one.crash_after(random_.below(20), any_ending()); }},
        {"loss of power everywhere", 1,
         [this](One, One) {
           for (Machine& each : world_.machines) each.crash_after(random_.below(4), Machine::Ending::torn_writes);
         }},
        {"clean stop", 3, [](One one, One) { one.stop(); }},
        {"pause", 5,
         [this](One one, One) {
           one.pause();
           later([&one] { one.resume(); });
         }},
        {"slow sync", 3, [this](One one, One) { one.delay_next_sync(world_.between(0s, 5s)); }},
        {"full disk", 2,
         [this](One one, One) {
           one.disk.capacity = random_.below(2) * one.disk.total_size();
           later([&one] { one.disk.capacity = gib; });
         }},
        {"failed sync", 1,
         [this](One one, One) {
           if (may_damage(one)) one.fail_next_sync();
         }},
        {"wiped folder", 2,
         [this](One one, One) {
           if (!may_damage(one)) return;
           one.crash();
           one.wipe();
         }},
        {"damage to the last batch", 2,
         [this](One one, One) {
           if (!may_damage(one)) return;
           one.crash();
           one.damage_last_batch();
         }},
        {"partition", 6, [this](One one, One other) { block(one.address(), other.address(), true); }},
        {"one-way partition", 3, [this](One one, One other) { block(one.address(), other.address(), false); }},
        {"one-way partition", 3, [this](One one, One other) { block(other.address(), one.address(), false); }},
        {"isolation", 4,
         [this](One one, One) {
           world_.isolate(one);
           block(one.address(), Etcd::address, true);
         }},
        {"reset", 4, [this](One one, One other) { world_.network.reset(one.address(), other.address()); }},
        {"partition from etcd", 4, [this](One one, One) { block(one.address(), Etcd::address, true); }},
        {"stale view of etcd", 5,
         [this](One one, One) {
           world_.etcd.stale_hosts.insert(one.address());
           later([this, &one] { world_.etcd.stale_hosts.erase(one.address()); });
         }},
        {"outage of etcd", 2,
         [this](One, One) {
           world_.etcd.set_up(false);
           later([this] { world_.etcd.set_up(true); });
         }},
        {"leases lapse", 4, [this](One, One) { world_.etcd.end_leases(); }},
        {"handover", 4, [this](One one, One) { command(one, "FAILOVER"); }},
        {"compaction", 5, [this](One one, One) { command(one, "BGREWRITEAOF"); }},
    };
  }

  // Each fault is repaired by an event of its own, within seven seconds.
  void recover() {
    world_.etcd.choose_fate = [](const sim::Host& /*host*/) { return Etcd::Fate::answered; };
    for (Machine& machine : world_.machines) machine.call_off_crash();
    world_.run_for(7s);
    clients_.clear();
    const auto has_recovered = [this] {
      for (Machine& machine : world_.machines) {
        if (group_of(machine).was_forced && machine.status().phase == Phase::halted) {
          machine.crash();
          machine.wipe();
        }
        start(machine);
      }
      return is_settled();
    };
    if (world_.run_until(has_recovered, 40s, 50ms)) return;
    for (Group& group : groups_) force_if_needed(group);
    if (!world_.run_until(has_recovered, 40s, 50ms)) fail("there is no recovery:" + world_.describe());
  }

  // With one member's folder gone and a torn tail on each of the others, the group must wait for the operator.
  void force_if_needed(Group& group) {
    const cluster::GroupRecords records = world_.records_of(group.name);
    std::map<std::pair<uint32_t, uint64_t>, const Machine*> by_log;
    size_t members = 0;
    for (const Machine& machine : world_.machines) {
      const auto presence = records.nodes.find(sim::member_id_of(machine));
      if (!records.state || presence == records.nodes.end() || !records.state->in_sync.contains(presence->first))
        continue;
      if (!presence->second.is_torn) return;
      by_log[{presence->second.log_epoch, presence->second.position}] = &machine;
      ++members;
    }
    if (members == 0 || members == records.state->in_sync.size()) return;
    ++tally_["groups that had to be forced"];
    world_.force(*by_log.rbegin()->second);
    group.was_forced = true;
  }

  Machine* leader_for(const Ledger& ledger) {
    return world_.leader_of(shuffler_ ? shuffler_->owner_of(ledger) : groups_.front().name);
  }

  void check() {
    const auto is_delivered = [this](const Ledger& ledger) {
      const Machine* leader = leader_for(ledger);
      return leader && world_.connect(*leader).run("EXISTS " + ledger.key("later ") + ledger.key("last")) == "0";
    };
    if (!world_.run_until([&] { return std::ranges::all_of(ledgers_, is_delivered) && is_settled(); }, 40s, 500ms))
      throw SimulationFailure{"scheduled messages stay undelivered"};
    if (!failure_.empty()) throw SimulationFailure{failure_};
    // No more can go wrong, so the data may as well come quickly.
    world_.network.most_delay = world_.network.least_delay;
    world_.network.socket_buffer = mib;
    for (const Ledger& ledger : ledgers_) {
      sim::Client reader = world_.connect(*leader_for(ledger));
      ledger.check([&](std::initializer_list<View> words) { return reader.ask(words); });
    }
    for (const Group& group : groups_) check_copies(*world_.leader_of(group.name));
    tally_["simulated seconds"] += world_.clock.elapsed / 1s;
  }

  void check_copies(const Machine& leader) {
    const Bytes data = world_.dump(leader);
    for (Machine& machine : world_.machines) {
      if (machine.settings.group != leader.settings.group) continue;
      if (&machine != &leader && world_.dump(machine) != data)
        throw SimulationFailure{machine.address() + " has other data"};
      if (shuffler_) shuffler_->check_slots(machine);
      tally_["snapshots taken, since the last start"] += machine.status().snapshots_taken;
    }
    tally_["epochs"] += leader.status().epoch;
  }

  sim::World world_;
  Random& random_ = world_.random;
  Tally& tally_;
  std::vector<Group> groups_;
  std::list<Ledger> ledgers_;
  std::optional<Shuffler> shuffler_;
  std::list<GroupClient> clients_;
  std::list<sim::Client> operators_;
  std::vector<Fault> faults_ = list_faults();
  std::set<const Machine*> awaiting_start_;
  int faults_left_ = 0;
  bool is_calm_ = false;
  Bytes failure_;
};

void simulate_seeds(Layout layout, uint64_t first_seed, size_t seeds, Tally& tally) {
  for (uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
    try {
      GroupSimulation{layout, seed, tally}.run();
    } catch (const std::exception& error) {
      throw SimulationFailure{fmt::format("seed {}: {}", seed, error.what())};
    }
  }
}

}  // namespace

void simulate_groups(uint64_t first_seed, size_t seeds, Tally& tally) {
  simulate_seeds(Layout::group, first_seed, seeds, tally);
}

void simulate_shards(uint64_t first_seed, size_t seeds, Tally& tally) {
  simulate_seeds(Layout::shards, first_seed, seeds, tally);
}

}  // namespace millrace::test
