#include "tests/world/machine.h"

#include <spdlog/spdlog.h>

#include <ranges>

#include "broker/store/page_pool.h"
#include "cluster/shards/slot_map.h"
#include "persistence/log_format.h"
#include "persistence/manifest.h"
#include "server/broker.h"
#include "server/serve.h"
#include "tests/support/folder_copy.h"

namespace millrace::test::sim {
namespace {

constexpr Duration time_for_turn = 50us;

struct ProcessEnd : std::exception {};

// A thread has one PagePool, and each broker needs its own. Pages point into the pool, so it cannot be moved; but its
// bytes can be put aside while none of its pages is touched. That spares a thread, and a switch, for each broker.
class ThreadState {
 public:
  ThreadState() {
    exchange();
    std::construct_at(&PagePool::of_thread());
    exchange();
  }

  void exchange() {
    Node::collect_garbage(SIZE_MAX);
    std::ranges::swap_ranges(std::as_writable_bytes(std::span{&PagePool::of_thread(), 1}), aside_);
    std::swap(keys_have_slots, keys_have_slots_);
  }

 private:
  std::array<std::byte, sizeof(PagePool)> aside_{};
  bool keys_have_slots_ = false;
};

}  // namespace

class Machine::Accepted final : public Transport {
 public:
  Accepted(Engine& engine, std::unique_ptr<Link> link) : engine_{engine}, link_{std::move(link)} {
    engine.open(session_);
  }

  void read() {
    while (!is_closed_ && link_ && !link_->received().empty() && !session_.is_running()) {
      const std::span<char> room = session_.input_room();
      const size_t size = link_->received().copy(room.data(), room.size());
      link_->consume(size);
      engine_.receive(session_, size);
    }
    if (!is_closed_ && has_hung_up() && !std::exchange(has_ended_, true)) engine_.end_input(session_);
  }
  bool is_over() const { return is_closed_ && (!link_ || link_->backlog() == 0); }

  void send(Output& output, size_t size) override {
    for (View piece; size > 0; size -= piece.size()) {
      output.gather({&piece, 1}, size);
      link_->send(piece, {});
      output.consume(piece.size());
    }
  }
  bool has_hung_up() override { return link_ && link_->state() != Link::State::open; }
  std::unique_ptr<Link> hand_over() override { return std::move(link_); }
  void close() override { is_closed_ = true; }

 private:
  Engine& engine_;
  std::unique_ptr<Link> link_;
  Session session_{engine_, *this};
  bool has_ended_ = false;
  bool is_closed_ = false;
};

struct Machine::Process {
  ThreadState thread;
  std::unique_ptr<cluster::Coordinator> coordinator;
  std::list<Accepted> clients;
  std::optional<server::Broker> broker;
  bool is_stopping = false;
  bool has_ended = false;
};

Machine::Machine(Timeline& timeline, Network& network, Etcd& etcd, View address)
    : timeline_{timeline}, network_{network}, etcd_{etcd}, host_{network.host(address)} {
  settings.announce_address = address;
  disk.before_change = std::bind_front(&Machine::before_change, this);
  host_.wake = [this] { wake_at(timeline_.now() + time_for_turn); };
  host_.accept = [this](std::unique_ptr<Link> link) {
    process_->clients.emplace_back(process_->broker->engine(), std::move(link));
  };
}

Machine::~Machine() {
  crash();
  host_.wake = [] {};
}

cluster::Status Machine::status() const {
  return is_up() ? process_->broker->node().status() : cluster::Status{.phase = cluster::Phase::loading};
}

void Machine::with_broker(const std::function<void(server::Broker&)>& work) {
  if (!is_up() || is_in_turn_) throw std::logic_error{address() + " is down or busy"};
  run([&] { work(*process_->broker); });
  host_.wake();
}

void Machine::start() {
  if (is_up()) return;
  process_ = std::make_unique<Process>();
  network_.set_state(host_, Host::State::running);
  if (!settings.cluster.empty()) {
    process_->coordinator = etcd_.connect(host_, Bytes{cluster::ClusterRecords::prefix});
  } else if (!settings.group.empty()) {
    process_->coordinator = etcd_.connect(host_, cluster::GroupRecords::prefix_of(settings.group));
  }
  with_broker([](server::Broker& /*broker*/) {});
}

void Machine::stop() {
  if (!is_up()) return;
  process_->is_stopping = true;
  host_.wake();
}

void Machine::crash(Ending ending) {
  if (!is_up()) return;
  doom(ending);
  if (!is_in_turn_) end_process();
}

void Machine::crash_after(size_t changes, Ending ending) {
  changes_to_crash_ = changes;
  ending_ = ending;
}

void Machine::pause() {
  if (host_.state == Host::State::running) network_.set_state(host_, Host::State::paused);
}

void Machine::resume() {
  if (host_.state != Host::State::paused) return;
  network_.set_state(host_, Host::State::running);
  host_.wake();
}

void Machine::wipe() {
  if (is_up()) throw std::logic_error{address() + " is up"};
  restore_folder(disk, {});
}

void Machine::damage_last_batch() {
  using namespace persistence;
  if (!FolderListing{disk}.has(Bytes{manifest_file.prefix})) return;
  const uint64_t first_segment = Manifest::read(disk).first_segment;
  for (const std::vector<uint64_t> segments = segment_file.list(disk);
       const uint64_t number : segments | std::views::reverse) {
    if (number < first_segment) return;
    const Bytes contents = disk.contents(segment_file.name(number));
    const size_t last = contents.rfind(bytes_of(SegmentHeader::salt_of(disk, number, contents)));
    if (last < block_size) continue;
    return disk.tamper(segment_file.name(number),
                       [&](Bytes& bytes) { bytes[last + offsetof(BatchHeader, time)] ^= 1; });
  }
}

void Machine::wake_at(Instant time) {
  if (turn_at_ && *turn_at_ <= time) return;
  turn_at_ = time;
  timeline_.at(time, [this, time] {
    if (turn_at_ != time) return;
    turn_at_.reset();
    if (host_.state == Host::State::running) run([this] { take_turn(); });
  });
}

void Machine::take_turn() {
  ++turns;
  server::Broker& broker = *process_->broker;
  read_clients();
  broker.engine().finish_batch();
  process_->clients.remove_if(std::mem_fn(&Accepted::is_over));
  if (process_->is_stopping && broker.node().prepare_to_stop()) {
    broker.shut_down();
    process_->has_ended = true;
  } else if (const auto deadline = broker.engine().next_deadline()) {
    wake_at(std::max(*deadline, timeline_.now() + time_for_turn));
  }
}

void Machine::read_clients() {
  for (Accepted& client : process_->clients) client.read();
}

void Machine::run(const std::function<void()>& work) {
  if (spdlog::should_log(spdlog::level::info)) {
    spdlog::set_pattern(
        fmt::format("{:9.4f} {} %v", std::chrono::duration<double>{timeline_.clock.elapsed}.count(), address()));
  }
  is_in_turn_ = true;
  process_->thread.exchange();
  try {
    try {
      if (!process_->broker) open_broker();
      work();
    } catch (const ProcessEnd&) {
      throw;
    } catch (const std::exception& error) {
      process_->has_ended = true;
      last_words = error.what();
      spdlog::critical("Stopping: {}", last_words);
      if (process_->broker && server::casts_doubt_on_data(error)) process_->broker->node().distrust_data();
      doom(Ending::kill);
    }
  } catch (const ProcessEnd&) {
    process_->has_ended = true;
  }
  process_->thread.exchange();
  is_in_turn_ = false;
  if (process_->has_ended) end_process();
}

// Background work runs when it is next looked in on, so that every run is the same.
void Machine::open_broker() {
  server::Broker& broker = process_->broker.emplace(
      settings,
      server::Environment{.clock = timeline_.clock,
                          .entropy = std::ref(timeline_.random),
                          .heap_in_use = [] { return PagePool::of_thread().resident_bytes(); },
                          .storage = {.segment_size = TestBroker::segment_size, .background = std::launch::deferred},
                          .dialer = this,
                          .coordinator = process_->coordinator.get()});
  broker.engine().poll_clients_with([this] {
    read_clients();
    return true;
  });
  broker.open(disk);
}

// From now on nothing leaves the process, whatever its destructors do.
void Machine::doom(Ending ending) {
  process_->has_ended = true;
  ending_ = ending;
  network_.set_state(host_, ending == Ending::kill ? Host::State::dead : Host::State::off);
}

void Machine::end_process() {
  process_->thread.exchange();
  process_->broker.reset();
  process_->clients.clear();
  process_->thread.exchange();
  process_.reset();
  if (host_.state != Host::State::off) {
    network_.set_state(host_, Host::State::dead);
  } else {
    ending_ == Ending::power_loss ? disk.lose_power() : disk.lose_power(timeline_.random);
  }
  changes_to_crash_.reset();
  sync_delay_ = {};
  fails_sync_ = false;
}

void Machine::before_change(View operation, const Bytes& name) {
  if (!is_up()) return;
  const bool is_sync = operation == "sync";
  if (is_sync && sync_delay_ > 0s && host_.state == Host::State::running) {
    host_.state = Host::State::busy;
    timeline_.run_for(std::exchange(sync_delay_, {}));
    if (host_.state == Host::State::busy) network_.set_state(host_, Host::State::running);
    host_.wake();
  }
  if (changes_to_crash_ && (*changes_to_crash_)-- == 0) doom(ending_);
  if (host_.state == Host::State::dead || host_.state == Host::State::off) throw ProcessEnd{};
  if (is_sync && name.starts_with(persistence::segment_file.prefix) && std::exchange(fails_sync_, false)) {
    throw persistence::DiskError{fmt::format("cannot sync {}: Input/output error", disk.path_of(name))};
  }
}

}  // namespace millrace::test::sim
