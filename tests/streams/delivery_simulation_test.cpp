#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

#include "server/broker.h"
#include "streams/id.h"
#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

// Producers, a scheduler and unreliable workers share a queue, on a broker that loses power at random steps of its
// disk. The test knows only what clients were told. A request that met a crash may or may not have been carried out.
class DeliverySimulation : public testing::TestWithParam<uint64_t> {
 protected:
  static constexpr std::chrono::milliseconds lease{200};
  static constexpr int max_deliveries = 4;
  static constexpr int order_keys = 12;
  static constexpr int steps = 4000;

  struct Crash : std::exception {};

  struct Message {
    uint64_t key;
    bool is_poison;
    bool accepted = false;
    bool maybe_acknowledged = false;
    bool acknowledged = false;
    bool dead = false;
    Bytes id;
    int deliveries = 0;
    Duration leased_until{};  // As its worker believes.
    size_t holder = 0;

    bool has_ended() const { return maybe_acknowledged || dead; }
  };

  struct Job {
    size_t number;
    Duration leased_until;
  };

  Resp ask(std::initializer_list<View> words) { return broker.client().ask(words); }
  bool one_in(uint64_t chances) { return random.below(chances) == 0; }
  std::chrono::milliseconds up_to(std::chrono::milliseconds most) {
    return std::chrono::milliseconds{random.below(most.count())};
  }
  Duration now() const { return broker.clock.elapsed; }
  static Bytes name_of(size_t worker) { return fmt::format("worker-{}", worker); }

  void produce() {
    const Bytes number = std::to_string(messages.size());
    Message& message = messages.emplace_back(Message{random.below(order_keys), one_in(15)});
    const Bytes key = std::to_string(message.key);
    const Resp reply = one_in(4) ? ask({"QDELAY", "later", "*", "IN", std::to_string(random.below(300)), "XADD", "s",
                                        "*", "n", number, "k", key})
                                 : ask({"XADD", "s", "*", "n", number, "k", key});
    if (reply.marker != '-') {
      message.accepted = true;
      return;
    }
    ASSERT_TRUE(reply.text.starts_with("QFULL")) << reply.text;
    messages.pop_back();
    ++refusals;
  }

  void fetch(size_t worker) {
    const Bytes count = std::to_string(1 + random.below(3));
    const Resp reply = ask({"XREADGROUP", "GROUP", "g", name_of(worker), "COUNT", count, "STREAMS", "s", ">"});
    if (reply.null) return;
    collect_dead_letters();
    for (const Resp& entry : reply.elements.at(0).elements.at(1).elements) {
      const size_t number = std::stoul(entry.elements[1].elements[1].text);
      check_delivery(number, entry.elements[0].text);
      messages[number].holder = worker;
      workers[worker].push_back({number, messages[number].leased_until = now() + lease});
    }
  }

  void check_delivery(size_t number, const Bytes& id) {
    Message& message = messages.at(number);
    if (message.id.empty()) message.id = id;
    EXPECT_EQ(message.id, id) << "message " << number << " was added twice";
    EXPECT_LE(message.leased_until, now()) << "message " << number << " is leased to two workers";
    EXPECT_FALSE(message.acknowledged || message.dead) << "message " << number << " had ended";
    EXPECT_LE(++message.deliveries, max_deliveries);
    retries += message.deliveries > 1 ? 1 : 0;

    const auto [latest, is_first] = latest_of_key.try_emplace(message.key, number);
    if (latest->second == number) return;
    const Message& previous = messages[std::exchange(latest->second, number)];
    EXPECT_LT(*streams::parse_id(previous.id), *streams::parse_id(id)) << "key " << message.key << " is out of order";
    EXPECT_TRUE(previous.has_ended()) << "message " << number << " overtook the one before it";
  }

  void work(size_t worker) {
    const Job job = workers[worker].back();
    workers[worker].pop_back();
    Message& message = messages[job.number];
    const bool is_mine = now() < job.leased_until;
    if (is_mine && one_in(3)) {
      extend(worker, job);
      return;
    }
    // Its name alone cannot tell a lease that has run out from a later one of the same worker.
    if (!is_mine && message.holder == worker && message.leased_until > now()) return;
    if (is_mine) message.leased_until = {};
    if (!message.is_poison && !one_in(4)) {
      message.maybe_acknowledged = true;
      if (ask({"XACK", "s", "g", message.id}).text == "1") message.acknowledged = true;
    } else if (is_mine && one_in(2)) {
      ask({"XNACK", "s", "g", message.is_poison && one_in(3) ? "FATAL" : "FAIL", "IDS", "1", message.id});
    } else {
      ask({"QLEASE", "s", "g", name_of(worker), "RETRY", "30", "IDS", "1", message.id});
    }
  }

  void extend(size_t worker, Job job) {
    Message& message = messages[job.number];
    const auto term = one_in(2) ? lease : 2 * lease;
    message.leased_until = std::min(message.leased_until, now() + term);
    const Resp reply =
        ask({"QLEASE", "s", "g", name_of(worker), "EXTEND", std::to_string(term.count()), "IDS", "1", message.id});
    if (reply.render() != "[1]") {
      EXPECT_TRUE(message.maybe_acknowledged) << "message " << job.number << " was taken away before its time";
      return;
    }
    workers[worker].push_back({job.number, message.leased_until = now() + term});
  }

  void collect_dead_letters() {
    for (const Resp& letter : ask({"XRANGE", "d", "(" + last_letter, "+"}).elements) {
      last_letter = letter.elements[0].text;
      Message& message = messages.at(std::stoul(letter.elements[1].elements[1].text));
      EXPECT_FALSE(std::exchange(message.dead, true)) << "two dead letters for " << message.id;
    }
  }

  void step(bool producing) {
    const size_t worker = random.below(workers.size());
    if (producing && one_in(5)) {
      produce();
    } else if (producing && one_in(40)) {
      workers[worker].clear();  // It dies, and another takes its name.
    } else {
      workers[worker].empty() ? fetch(worker) : work(worker);
    }
    if (one_in(500)) broker.clock.wall_step += up_to(1000ms) - 500ms;
    if (one_in(200)) broker.broker().storage().request_compaction();
    broker.advance(one_in(100) ? 150ms : up_to(8ms));
  }

  void step_or_crash() {
    broker.disk().before_change = [&](View /*operation*/, const Bytes& /*name*/) {
      if (one_in(100)) throw Crash{};
    };
    try {
      step(true);
    } catch (const Crash&) {
      ++crashes;
      broker.disk().before_change = nullptr;
      broker.stop();
      broker.disk().lose_power(random);
      broker.clock.elapsed += up_to(300ms);
      broker.start();
    }
    broker.disk().before_change = nullptr;
  }

  bool is_drained() { return ask({"XLEN", "s"}).text == "0" && ask({"ZCARD", "later"}).text == "0"; }

  Random random{GetParam()};
  TestBroker broker;
  std::deque<Message> messages;
  std::array<std::vector<Job>, 5> workers;
  std::map<uint64_t, size_t> latest_of_key;
  Bytes last_letter = "0-0";
  int crashes = 0;
  int refusals = 0;
  int retries = 0;
};

TEST_P(DeliverySimulation, EveryMessageEndsAcknowledgedOrDead) {
  ASSERT_EQ(broker.client().run(fmt::format(
                "XGROUP CREATE s g 0 MKSTREAM\r\nQLIMIT s MAXLEN 16 DELACKED\r\n"
                "QPOLICY s g LEASE {} BACKOFF 10 100 MAXDELIVERIES {} DEAD d ORDERBY k MAXPENDING 8 RATE 20 100",
                lease.count(), max_deliveries)),
            "+OK | +OK | +OK");
  for (int i = 0; i < steps && !HasFailure(); ++i) step_or_crash();
  for (int i = 0; i < 10 * steps && !is_drained() && !HasFailure(); ++i) step(false);
  ASSERT_TRUE(is_drained());
  collect_dead_letters();

  for (const Message& message : messages) {
    if (!message.accepted && message.id.empty()) continue;
    EXPECT_TRUE(message.has_ended()) << message.id << " is lost";
    EXPECT_FALSE(message.acknowledged && message.dead) << message.id << " ended twice";
  }
  EXPECT_GT(std::ranges::count_if(messages, &Message::acknowledged), 200);
  EXPECT_GT(std::ranges::count_if(messages, &Message::dead), 10);
  EXPECT_GT(crashes, 20);
  EXPECT_GT(refusals, 0);
  EXPECT_GT(retries, 100);
}

INSTANTIATE_TEST_SUITE_P(Seeds, DeliverySimulation, testing::Range<uint64_t>(1, 7));

}  // namespace
}  // namespace millrace::test
