#include "tests/support/test_broker.h"

#include <spdlog/spdlog.h>

#include "broker/store/page_pool.h"
#include "server/broker.h"
#include "tests/support/dump.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {

struct TestClient::Link final : Transport {
  explicit Link(Engine& engine) : session{engine, *this} {}

  void send(Output& output, size_t size) override {
    while (reading && size > 0) {
      View piece;
      output.gather({&piece, 1}, size);
      size -= piece.size();
      received += piece;
      output.consume(piece.size());
    }
  }
  bool has_hung_up() override { return hung_up; }
  void close() override { closed = true; }

  Session session;
  Bytes received;
  bool reading = true;
  bool hung_up = false;
  bool closed = false;
};

TestClient::TestClient(TestBroker& broker) : broker_{broker}, link_{std::make_unique<Link>(broker.engine())} {
  broker.engine().open(link_->session);
  link_->session.address = "127.0.0.1:" + std::to_string(50000 + link_->session.id);
  link_->session.local_address = "127.0.0.1:6379";
}

TestClient::~TestClient() = default;

void TestClient::write(View bytes) {
  while (!bytes.empty() && !link_->closed) {
    const std::span<char> room = link_->session.input_room();
    const size_t size = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(size);
    broker_.engine().receive(link_->session, size);
  }
}

Bytes TestClient::run(View inline_request) {
  write(Bytes{inline_request} + "\r\n");
  broker_.settle();
  return receive();
}

Bytes TestClient::run(std::initializer_list<View> words) {
  write(encode_request(words));
  broker_.settle();
  return receive();
}

Resp TestClient::ask(std::initializer_list<View> words) {
  write(encode_request(words));
  broker_.settle();
  const Bytes received = std::exchange(link_->received, {});
  View rest = received;
  Resp reply = Resp::take(rest).value();
  if (!rest.empty()) throw std::runtime_error{"more than one reply: " + received};
  return reply;
}

Bytes TestClient::receive() {
  const Bytes received = std::exchange(link_->received, {});
  Bytes rendered;
  for (View rest = received; !rest.empty();) {
    if (!rendered.empty()) rendered += " | ";
    rendered += Resp::take(rest).value().render();
  }
  return rendered;
}

void TestClient::hang_up(bool noticed) {
  link_->hung_up = true;
  if (!noticed || link_->closed) return;
  broker_.engine().end_input(link_->session);
  broker_.settle();
}

void TestClient::set_reading(bool reading) {
  link_->reading = reading;
  if (!reading || link_->closed) return;
  link_->session.request_send();
  broker_.settle();
}

bool TestClient::closed() const { return link_->closed; }

TestBroker::TestBroker() : disk_{std::make_unique<MemoryDisk>()} {
  spdlog::set_level(spdlog::level::err);
  settings.history_seconds = 0;  // Its default size would dwarf a test's folder.
  start();
}

TestBroker::~TestBroker() { stop(); }

Engine& TestBroker::engine() { return broker_->engine(); }

void TestBroker::start() {
  Node::collect_garbage(SIZE_MAX);
  // Background work runs when it is next looked in on, so that every run is the same.
  const persistence::StorageOptions storage{.segment_size = segment_size, .background = std::launch::deferred};
  broker_ = std::make_unique<server::Broker>(
      settings,
      server::Environment{.clock = clock,
                          .entropy = std::ref(entropy_),
                          .heap_in_use = [this] { return PagePool::of_thread().resident_bytes() + other_memory; },
                          .storage = storage});
  broker_->open(*disk_);
  connect();
}

void TestBroker::stop() {
  broker_.reset();
  clients_.clear();
  Node::collect_garbage(SIZE_MAX);
}

void TestBroker::settle() {
  for (int batches = 0; batches < 1'000'000; ++batches) {
    engine().finish_batch();
    if (engine().next_deadline().value_or(Instant::max()) > clock.monotonic()) return;
  }
  throw std::runtime_error{"the broker never goes idle"};
}

void TestBroker::advance(Duration duration) {
  clock.elapsed += duration;
  settle();
}

void TestBroker::restart(Duration downtime) {
  stop();
  disk_->lose_power();
  clock.elapsed += downtime;
  start();
  settle();
}

void TestBroker::restart_cleanly() {
  broker_->storage().shut_down();
  restart();
}

void TestBroker::compact() {
  while (broker_->storage().status().compacting) settle();
  broker_->storage().request_compaction();
  while (broker_->storage().status().compacting) settle();
}

Bytes TestBroker::dump() {
  TestClient& reader = connect();
  if (!settings.requirepass.empty()) reader.ask({"AUTH", settings.requirepass});
  const Ask ask = [&](std::initializer_list<View> words) { return reader.ask(words); };
  Bytes dumped = dump_data(ask);
  dumped += dump_limits(ask, engine().keyspace());
  reader.hang_up();
  return dumped;
}

}  // namespace millrace::test
