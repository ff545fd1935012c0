#pragma once

#include <gmock/gmock.h>

#include "server/broker.h"
#include "tests/support/command_test.h"

namespace millrace::test {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr View no_key = "-NOPERM No permissions to access a key";
constexpr View no_channel = "-NOPERM No permissions to access a channel";

inline Bytes no_command(View id) { return "-NOPERM User u has no permissions to run the '" + Bytes{id} + "' command"; }

/// The main connection is the default user's.
class AccessTest : public testing::Test {
 protected:
  Bytes run(View request) { return broker.client().run(request); }
  Bytes run(std::initializer_list<View> words) { return broker.client().run(words); }

  /// Makes the user `u` anew with these rules, and gives a connection of theirs.
  TestClient& user(View rules) {
    EXPECT_EQ(run("ACL SETUSER u reset on >pw " + Bytes{rules}), "+OK");
    TestClient& client = broker.connect();
    EXPECT_EQ(client.run("AUTH u pw"), "+OK");
    return client;
  }

  TestBroker broker;
};

}  // namespace millrace::test
