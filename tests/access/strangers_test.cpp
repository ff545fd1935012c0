#include "broker/net/strangers.h"

#include "broker/engine/engine.h"
#include "tests/access/access_test.h"

namespace millrace::test {
namespace {

class NotLoggedIn : public AccessTest {
 protected:
  NotLoggedIn() { run("CONFIG SET requirepass pw"); }

  TestClient& arrive() {
    TestClient& client = broker.connect();
    strangers.add(*broker.engine().sessions().rbegin()->second);
    return client;
  }

  Strangers strangers{broker.engine()};
};

TEST_F(NotLoggedIn, AClientHasAMinuteWhateverItSends) {
  TestClient& member = arrive();
  TestClient& stranger = arrive();
  member.run("AUTH pw");
  broker.advance(std::chrono::seconds{59});
  stranger.run("AUTH wrong\r\nRESET");
  EXPECT_EQ(strangers.drop_overdue(), Instant{std::chrono::seconds{60}});
  broker.advance(std::chrono::seconds{1});
  EXPECT_FALSE(stranger.closed());
  EXPECT_EQ(strangers.drop_overdue(), std::nullopt);
  broker.settle();
  EXPECT_TRUE(stranger.closed());
  EXPECT_FALSE(member.closed());
}

TEST_F(NotLoggedIn, TheOldestGivesUpItsPlaceAfterAFairTime) {
  const TestClient& oldest = arrive();
  const TestClient& next = arrive();
  for (int i = 0; i < 20; ++i) arrive().hang_up();
  EXPECT_FALSE(strangers.make_room());
  broker.advance(std::chrono::seconds{2});
  EXPECT_TRUE(strangers.make_room());
  broker.settle();
  EXPECT_TRUE(oldest.closed());
  EXPECT_FALSE(next.closed());
  EXPECT_TRUE(strangers.make_room());
  EXPECT_FALSE(strangers.make_room());
}

}  // namespace
}  // namespace millrace::test
