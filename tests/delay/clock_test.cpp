#include <cctz/time_zone.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/delay/scheduling.h"

namespace millrace::test {
namespace {

class ClockSteps : public SchedulingTest {
 protected:
  ClockSteps() { spdlog::default_logger()->sinks().swap(sinks_); }
  ~ClockSteps() override { spdlog::default_logger()->sinks().swap(sinks_); }

  /// The warnings of the clock that are logged while `act` runs.
  Bytes warnings_of(auto act) {
    const auto level = spdlog::get_level();
    spdlog::set_level(spdlog::level::warn);
    act();
    spdlog::set_level(level);
    Bytes text;
    for (const auto& line : log_->last_raw()) {
      if (View{line.payload.data(), line.payload.size()}.starts_with("The clock")) {
        text.append(line.payload.data(), line.payload.size());
      }
    }
    return text;
  }

 private:
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> log_ = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(99);
  std::vector<spdlog::sink_ptr> sinks_{log_};
};

TEST_F(ClockSteps, AStepForwardMissesTicks) {
  schedule("CRON @hourly");
  step_clock(4h);
  EXPECT_EQ(fired(), Times{4 * hour});
  EXPECT_EQ(fact("missed"), "3");
}

TEST_F(ClockSteps, NoTickRepeatsAfterAStepBackOfThreeHours) {
  schedule("CRON @hourly");
  pass(4h, 1h);
  fired();
  EXPECT_EQ(warnings_of([&] { step_clock(-3h); }), "");
  broker.restart();
  schedule("CRON @hourly");
  run("ZADD later XX 0 job");
  pass(4h, 1h);
  EXPECT_EQ(fired(), (Times{hour, 5 * hour}));
}

TEST_F(ClockSteps, ALargerStepIsACorrectionAndIsLogged) {
  schedule("CRON '0 9 * * *'");
  run("QDELAY other job EVERY 86400000 RPUSH q x");
  pass(3h, 1h);
  EXPECT_EQ(fired(), Times{hour});
  EXPECT_EQ(warnings_of([&] { step_clock(-3h - 1min); }),
            "The clock has been set back by 181 minutes or more, so recurring schedules are recomputed");
  EXPECT_EQ(score(), hour);
  EXPECT_EQ(run("ZSCORE other job"), "'1800000000000'");

  broker.advance(1h + 1min);
  EXPECT_EQ(fired(), Times{hour});
  step_clock(-1min);
  EXPECT_EQ(score(), 25 * hour);
}

TEST_F(ClockSteps, ACorrectionLeavesTimesThatWereGivenOutright) {
  schedule("EVERY 1000 AT 1800000005000");
  run("QDELAY later once IN 7000 RPUSH q x");
  run("QDELAY later moved EVERY 1000 RPUSH q x");
  run("ZADD later XX 1800000009000 moved");
  step_clock(-24h);
  EXPECT_EQ(score(), 5000);
  EXPECT_EQ(score("once"), 7000);
  EXPECT_EQ(score("moved"), 9000);
  run("ZADD later XX 0 moved");
  EXPECT_EQ(score("moved"), 1000 - 24 * hour);
}

TEST_F(ClockSteps, APausedSetTakesInACorrectionWhenItResumes) {
  schedule("CRON @hourly");
  run("ZADD later XX +inf job");
  step_clock(-24h);
  broker.advance(22h);
  run("ZADD later XX 0 job");
  EXPECT_EQ(score(), -hour);
}

TEST_F(ClockSteps, ACorrectionIsNoticedAcrossARestart) {
  for (int i = 0; i < 500; ++i) run(fmt::format("QDELAY later {} CRON @hourly RPUSH q x", i));
  for (const Millis day : {1, 2}) {
    if (day == 2) broker.compact();
    broker.stop();
    broker.clock.wall_step -= 24h;
    broker.start();
    broker.settle();
    EXPECT_EQ(run(fmt::format("ZCOUNT later {0} {0}", start + hour - day * 24 * hour)), "500");
  }
  EXPECT_EQ(run("LLEN q"), "0");
}

TEST_F(ClockSteps, AStepBackDoesNotProlongTheWaitForSubscribers) {
  run("QDELAY later job IN 1 PUBLISH news x");
  run("ZADD later XX 0 job");
  EXPECT_EQ(fact("hold-reason"), "'the broker has just started, and subscribers may still be connecting'");
  step_clock(-1h);
  broker.advance(5s);
  EXPECT_EQ(run("EXISTS later"), "0");
}

class Calendar : public SchedulingTest {
 protected:
  /// The first firings after midnight UTC on `day`, in UTC. It checks that none comes early.
  Bytes firings(View cron, View zone, cctz::civil_day day, int count) {
    run("DEL later");
    const std::chrono::seconds midnight{cctz::civil_second{day} - cctz::civil_second{}};
    broker.clock.wall_step += midnight - broker.clock.wall();
    EXPECT_EQ(schedule(fmt::format("CRON '{}' TZ {}", cron, zone)), "'job'");
    std::vector<Bytes> times;
    for (int i = 0; i < count; ++i) {
      const Millis due = score();
      broker.advance(std::chrono::milliseconds{start + due - 1} - broker.clock.wall());
      EXPECT_EQ(fired(), Times{});
      broker.advance(1ms);
      EXPECT_EQ(fired(), Times{due});
      const cctz::time_point<cctz::seconds> time{cctz::seconds{(start + due) / 1000}};
      times.push_back(cctz::format("%d %H:%M", time, cctz::utc_time_zone()));
    }
    return fmt::format("{}", fmt::join(times, ", "));
  }
};

// Governments change the rules for days to come, so the exact times here are of days gone by.
using Day = cctz::civil_day;

TEST_F(Calendar, TheDefaultZoneIsUtc) {
  schedule("CRON '15 30 9 * * *'");
  EXPECT_EQ(score(), hour + 1'815'000);
}

TEST_F(Calendar, EitherDayFieldMayMatchWhenBothAreSet) {
  EXPECT_EQ(firings("0 9 13 * fri", "UTC", Day{2021, 2, 1}, 4), "05 09:00, 12 09:00, 13 09:00, 19 09:00");
  EXPECT_EQ(firings("0 9 */10 * fri", "UTC", Day{2021, 2, 1}, 4), "01 09:00, 05 09:00, 11 09:00, 12 09:00");
  EXPECT_EQ(firings("0 9 * * mon-fri", "Asia/Kathmandu", Day{2021, 2, 5}, 2), "05 03:15, 08 03:15");
}

TEST_F(Calendar, ASkippedTimeFiresOnceAtTheEndOfTheGap) {
  EXPECT_EQ(firings("30 2 * * *", "Europe/Paris", Day{2021, 3, 27}, 3), "27 01:30, 28 01:00, 29 00:30");
  EXPECT_EQ(firings("0,30 2,3 * * *", "America/New_York", Day{2021, 3, 14}, 3), "14 07:00, 14 07:30, 15 06:00");
  EXPECT_EQ(firings("30 2 * * *", "Australia/Sydney", Day{2021, 10, 1}, 3), "01 16:30, 02 16:00, 03 15:30");
  EXPECT_EQ(firings("15 2 * * *", "Australia/Lord_Howe", Day{2021, 10, 1}, 3), "01 15:45, 02 15:30, 03 15:15");
}

TEST_F(Calendar, AMissingMidnightStillHasItsDailyTick) {
  EXPECT_EQ(firings("@daily", "America/Santiago", Day{2021, 9, 4}, 3), "04 04:00, 05 04:00, 06 03:00");
  EXPECT_EQ(firings("30 0 * * sun", "America/Havana", Day{2021, 3, 7}, 3), "07 05:30, 14 05:00, 21 04:30");
}

TEST_F(Calendar, ARepeatedTimeFiresOnlyTheFirstTime) {
  EXPECT_EQ(firings("30 2 * * *", "Europe/Paris", Day{2021, 10, 30}, 3), "30 00:30, 31 00:30, 01 01:30");
  EXPECT_EQ(firings("0 1,2 * * *", "America/New_York", Day{2021, 11, 7}, 3), "07 05:00, 07 07:00, 08 06:00");
  EXPECT_EQ(firings("45 1 * * *", "Australia/Lord_Howe", Day{2021, 4, 3}, 2), "03 14:45, 04 15:15");
  EXPECT_EQ(firings("30 23 * * *", "America/Santiago", Day{2021, 4, 4}, 2), "04 02:30, 05 03:30");
}

TEST_F(Calendar, AWildcardHourFollowsRealTime) {
  EXPECT_EQ(firings("30 * * * *", "Europe/Paris", Day{2021, 3, 28}, 3), "28 00:30, 28 01:30, 28 02:30");
  EXPECT_EQ(firings("30 * * * *", "Europe/Paris", Day{2021, 10, 31}, 3), "31 00:30, 31 01:30, 31 02:30");
  EXPECT_EQ(firings("45 * 4 * *", "Australia/Lord_Howe", Day{2021, 4, 3}, 4), "03 13:45, 03 14:45, 03 15:15, 03 16:15");
}

TEST_F(Calendar, ZonesGoOnPast2037) {
  EXPECT_EQ(firings("30 2 * * *", "Europe/Paris", Day{2038, 3, 27}, 3), "27 01:30, 28 01:00, 29 00:30");
  EXPECT_EQ(firings("15 2 * * *", "Australia/Lord_Howe", Day{2040, 10, 5}, 3), "05 15:45, 06 15:30, 07 15:15");
  EXPECT_EQ(firings("0 12 1 1,7 *", "America/Santiago", Day{2200, 1, 1}, 2), "01 15:00, 01 16:00");
}

TEST_F(Calendar, DowntimeOverAChangeCountsEachTickOnce) {
  firings("30 2 * * *", "Europe/Paris", Day{2021, 10, 29}, 1);
  const Millis next = score();
  broker.restart(49h + 30min);
  EXPECT_EQ(fired(), Times{next + 24 * hour});
  EXPECT_EQ(fact("missed"), "1");
}

/// Gives the broker a database of zones of its own, with one zone inside it and one beside it.
class ZoneFiles : public SchedulingTest {
 protected:
  ZoneFiles() {
    std::filesystem::create_directories(root / "zones/Folder");
    install("zones/Here");
    install("Outside");
    setenv("TZDIR", (root / "zones").c_str(), 1);
  }
  ~ZoneFiles() override {
    unsetenv("TZDIR");
    std::filesystem::remove_all(root);
  }

  void install(View path) const { std::filesystem::copy_file("/usr/share/zoneinfo/Asia/Tokyo", root / path); }
  Bytes schedule_in(View zone) {
    return run({"QDELAY", "later", "a", "CRON", "@daily", "TZ", zone, "RPUSH", "q", "x"});
  }

  std::filesystem::path root = std::filesystem::temp_directory_path() / fmt::format("millrace-zones-{}", getpid());
};

TEST_F(ZoneFiles, ANameReachesOnlyZonesInTheDatabase) {
  install("zones/localtime");
  std::ofstream{root / "zones/Text"} << "not a zone";
  const Bytes outside = root / "Outside";
  for (const Bytes& name : std::vector<Bytes>{outside, "file:" + outside, "../Outside", "Folder/../../Outside",
                                              "libc:UTC", "Fixed/UTC+01:00:00", "localtime", "Folder", "Text", "Here/",
                                              Bytes{"Here\0", 5}, "Here\r\n", Bytes(5000, 'A')}) {
    EXPECT_TRUE(schedule_in(name).starts_with("-ERR unknown time zone '")) << name;
  }
  EXPECT_EQ(schedule_in("Here"), "'a'");
  EXPECT_EQ(schedule_in("UTC"), "'a'");
}

TEST_F(ZoneFiles, AZoneCanBeInstalledAfterItWasAskedFor) {
  EXPECT_EQ(schedule_in("Late"), "-ERR unknown time zone 'Late'");
  install("zones/Late");
  EXPECT_EQ(schedule_in("Late"), "'a'");
}

TEST_F(ZoneFiles, AMemberIsHeldWhileItsZoneIsGone) {
  schedule("CRON @daily TZ Here");
  run("QDELAY later once IN 30000000 STAMP due XADD s * f v");
  std::filesystem::remove(root / "zones/Here");
  broker.restart(9h);
  EXPECT_EQ(fired(), Times{30'000'000});
  broker.restart(1min);
  EXPECT_EQ(fact("hold-reason"), "'the time zone 'Here' is gone'");
  EXPECT_EQ(score(), 7 * hour);
  install("zones/Here");
  broker.advance(10s);
  EXPECT_EQ(fired(), Times{7 * hour});
  EXPECT_EQ(score(), 31 * hour);
}

}  // namespace
}  // namespace millrace::test
