#include "broker/diagnostics/diagnostics.h"

#include "tests/access/access_test.h"

namespace millrace::test {
namespace {

/// Its coarse time moves every 4 ms, and it counts the exact readings.
struct SteppingClock final : Clock {
  Duration wall() const override { return elapsed; }
  Instant monotonic() const override {
    ++exact_readings;
    return Instant{elapsed};
  }
  Instant coarse() const override { return Instant{elapsed - elapsed % coarse_step()}; }
  Duration coarse_step() const override { return 4ms; }

  Duration elapsed{};
  mutable int exact_readings = 0;
};

class Stopwatch : public testing::Test {
 protected:
  std::optional<Duration> call(Duration time) {
    ++stats.calls;
    const auto lap = stopwatch.begin(stats);
    clock.elapsed += time;
    return stopwatch.end(lap, stats, true);
  }

  SteppingClock clock;
  diagnostics::Stopwatch stopwatch{clock};
  CommandStats stats;
};

TEST_F(Stopwatch, CatchesEverySlowCallAndSeldomReadsTheExactClock) {
  constexpr int calls = 100'000;
  Random random{6};
  Duration total{};
  for (int i = 0; i < calls; ++i) {
    const Duration time = random.below(1000) == 0 ? Duration{4ms} + Duration{random.below(9'000'000)} : 300ns;
    total += time;
    const auto measured = call(time);
    ASSERT_TRUE(measured || time < 4ms);
    ASSERT_GE(measured.value_or(time), time);
    ASSERT_LE(measured.value_or(time), time + 20us);
  }
  EXPECT_LT(clock.exact_readings, calls / 25);
  EXPECT_EQ(stats.times.count() + stats.untimed, calls);
  EXPECT_LT(std::chrono::abs(stats.times.sum() - total), total / 100);
}

TEST_F(Stopwatch, DoesNotBlameACommandForOtherWork) {
  for (int i = 0; i < 1000; ++i) {
    clock.elapsed += 1s;
    stopwatch.interrupt();
    ASSERT_EQ(call(300ns).value_or(300ns), 300ns);
  }
}

TEST_F(Stopwatch, TimesEveryCallForAThresholdUnderAStep) {
  stopwatch.catch_all_from(1ms);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(call(300ns), 300ns);
}

TEST(Histograms, BucketsEndAtPowersOfTwoAndAreNarrow) {
  for (Duration time = 1us; time < 1h; time *= 2) {
    Histogram histogram;
    histogram.add(time, 9);
    histogram.add(time + 1ns);
    EXPECT_EQ(histogram.count_up_to(time), 9);
    EXPECT_EQ(histogram.quantile(0.9), time);
    EXPECT_EQ(histogram.quantile(0.91), time * 5 / 4);
  }
}

using Diagnostics = AccessTest;

TEST_F(Diagnostics, TheSlowLogKeepsTheLatestCallsInShort) {
  EXPECT_EQ(run("PING\r\nSLOWLOG LEN"), "+PONG | 0");
  run("CLIENT SETNAME me\r\nCONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2");
  run("MULTI\r\nSET k " + Bytes(130, 'x') + "\r\nEXEC");
  EXPECT_EQ(run("SLOWLOG GET 1"),
            "[[2, 1800000000, 0, ['SET', 'k', '" + Bytes(128, 'x') + "... (2 more bytes)'], '127.0.0.1:50001', 'me']]");
  Bytes request = "DEL";
  for (int i = 0; i < 40; ++i) request += " k";
  run(request);
  EXPECT_THAT(run("SLOWLOG GET -1"), HasSubstr("'k', '... (10 more arguments)']"));
  run("BLPOP q 1");
  broker.connect().run("RPUSH q a");
  broker.client().receive();
  EXPECT_THAT(run("SLOWLOG GET"), testing::ContainsRegex("BLPOP.*RPUSH"));
  EXPECT_EQ(run("SLOWLOG LEN\r\nCONFIG SET slowlog-log-slower-than -1\r\nSLOWLOG RESET\r\nSLOWLOG LEN"),
            "2 | +OK | +OK | 0");
  EXPECT_EQ(run("SLOWLOG GET -2"), "-ERR count should be greater than or equal to -1");
}

TEST_F(Diagnostics, LatencyKeepsTheWorstOfEachSecond) {
  diagnostics::LatencyMonitor& latency = broker.engine().diagnostics().latency;
  latency.note("commit", 1s);
  EXPECT_THAT(run("LATENCY DOCTOR"), HasSubstr("is off"));
  run("CONFIG SET latency-monitor-threshold 10");
  for (const auto time : {30ms, 20ms, 9ms}) latency.note("commit", time);
  broker.advance(1s);
  latency.measure("commit", [&] { broker.clock.elapsed += 10ms; });
  EXPECT_EQ(run("LATENCY LATEST"), "[['commit', 1800000001, 10, 30]]");
  EXPECT_EQ(run("LATENCY HISTORY commit"), "[[1800000000, 30], [1800000001, 10]]");
  EXPECT_THAT(run("LATENCY GRAPH commit"), HasSubstr("commit - high 30 ms, low 10 ms (all time high 30 ms)"));
  EXPECT_THAT(run("LATENCY DOCTOR"), HasSubstr("commit: 2 latency spikes (average 20 ms, worst 30 ms)"));
  EXPECT_EQ(run("LATENCY RESET other\r\nLATENCY RESET\r\nLATENCY HISTORY commit"), "0 | 1 | []");
}

TEST_F(Diagnostics, TimesAreShownForEachCommandAndCommit) {
  Histogram& times = broker.broker().registry().find("client|id")->stats.times;
  times.add(1us, 98);
  times.add(100us, 2);
  EXPECT_EQ(run("LATENCY HISTOGRAM client nosuch get"),
            "['client|id', ['calls', 100, 'histogram_usec', [1, 98, 128, 100]]]");
  EXPECT_THAT(run("INFO latencystats"),
              HasSubstr("latency_percentiles_usec_client|id:p50=1.000,p99=112.000,p99.9=112.000"));
  const uint64_t commits = broker.engine().stats().commit_times.count();
  run("SET a 1");
  run("GET a");
  EXPECT_EQ(broker.engine().stats().commit_times.count(), commits + 1);
}

TEST_F(Diagnostics, AMonitorSeesEachCommandOnceItIsCommitted) {
  TestClient& monitor = broker.connect();
  EXPECT_EQ(monitor.run("MONITOR"), "+OK");
  broker.client().write(encode_request(std::array<View, 3>{"SET", "k", "\"\r\n\xff"}));
  EXPECT_EQ(monitor.receive(), "");
  broker.settle();
  EXPECT_EQ(monitor.receive(), R"(+1800000000.000000 [0 127.0.0.1:50001] "SET" "k" "\"\r\n\xff")");

  run("MULTI\r\nEVAL \"redis.call('GET', 'k')\" 0\r\nEXEC\r\nCONFIG GET port\r\nQDELAY z a IN 1 RPUSH q x");
  broker.advance(1ms);
  const Bytes seen = monitor.receive();
  EXPECT_THAT(seen, testing::ContainsRegex(R"("MULTI".*"EVAL".*\[0 lua\] "GET" "k".*"EXEC".*\[0 broker\] "RPUSH")"));
  EXPECT_THAT(seen, Not(HasSubstr("CONFIG")));
  monitor.run("RESET");
  run("PING");
  EXPECT_EQ(monitor.receive(), "");
  EXPECT_THAT(run("MULTI\r\nMONITOR"), HasSubstr("not allowed inside a transaction"));
}

TEST_F(Diagnostics, AMonitorThatDoesNotReadIsDropped) {
  run("CONFIG SET pubsub-output-limit 10kb");
  TestClient& monitor = broker.connect();
  monitor.run("MONITOR");
  monitor.set_reading(false);
  for (int i = 0; i < 5; ++i) run({"SET", "k", Bytes(100 * kib, 'x')});
  EXPECT_TRUE(monitor.closed());
}

TEST_F(Diagnostics, PasswordsAppearNowhere) {
  run("CONFIG SET slowlog-log-slower-than 0");
  TestClient& monitor = broker.connect();
  monitor.run("MONITOR");
  Bytes seen;
  for (const Bytes request : {"AUTH hunter2",
                              "AUTH u hunter2",
                              "AUTH hunter2 u",
                              "AUTH a b hunter2",
                              "HELLO 2 AUTH u hunter2",
                              "HELLO 2 AUTH hunter2",
                              "HELLO 2 AUTH u my hunter2",
                              "HELLO 2 u hunter2",
                              "HELLO AUTH u hunter2",
                              "HELLO hunter2",
                              "AUHT hunter2",
                              "AUT u hunter2",
                              "'AUTH hunter2'",
                              "HELO 3 AUTH u hunter2",
                              "MIGRATE h 1 k 0 1 AUTH2 u hunter2",
                              "ACL SETUSER u >hunter2",
                              "ACL SETUSER u hunter2",
                              "ACL SETUSER u <hunter22",
                              "ACL SETUSER u #hunter2",
                              "ACL SETUSER u (>hunter2",
                              "ACL SETUSER >hunter2",
                              "ACL 'SETUSER u >hunter2'",
                              "ACL DRYRUN u AUTH hunter2",
                              "COMMAND GETKEYS AUTH u hunter2",
                              "CONFG SET requirepass hunter2",
                              "CONFIG SET requirepas hunter2",
                              "CONFIG SET masterauth hunter2",
                              "CONFIG SET requirepass my hunter2 word",
                              "CONFIG SET maxmemory 0 REQUIREPASS hunter2"}) {
    seen += run(request) + run("MULTI\r\n" + request + "\r\nEXEC");
  }
  seen += run("SLOWLOG GET -1\r\nACL LOG\r\nACL LIST\r\nCONFIG GET *\r\nINFO everything\r\nCLIENT LIST") +
          monitor.receive();
  EXPECT_THAT(seen, Not(HasSubstr("hunter2")));
  EXPECT_THAT(seen, HasSubstr("\"AUTH\" \"(redacted)\""));
  EXPECT_THAT(seen, HasSubstr("['CONFIG', 'SET', 'maxmemory', '0', 'REQUIREPASS', '(redacted)']"));
}

TEST_F(Diagnostics, AClientCanLookWithoutTouching) {
  run("SET k v\r\nCLIENT NO-TOUCH ON");
  broker.advance(10s);
  EXPECT_EQ(run("GET k\r\nOBJECT IDLETIME k\r\nTOUCH k\r\nOBJECT IDLETIME k"), "'v' | 10 | 1 | 0");
}

}  // namespace
}  // namespace millrace::test
