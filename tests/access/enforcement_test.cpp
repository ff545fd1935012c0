#include "tests/access/access_test.h"

namespace millrace::test {
namespace {

using Acl = AccessTest;

TEST_F(Acl, CommandsSubcommandsAndFirstArguments) {
  TestClient& client = user("~* +@all -@dangerous +config|get -select +select|1");
  EXPECT_EQ(client.run("RPUSH q a\r\nSELECT 1\r\nCONFIG GET databases"), "1 | +OK | ['databases', '16']");
  EXPECT_EQ(client.run("FLUSHALL"), no_command("flushall"));
  EXPECT_EQ(client.run("CONFIG SET maxmemory 1"), no_command("config|set"));
  EXPECT_EQ(client.run("SELECT 0"), no_command("select"));
  EXPECT_THAT(run("INFO commandstats"),
              HasSubstr("cmdstat_flushall:calls=0,usec=0,usec_per_call=0.00,rejected_calls=1"));
  EXPECT_EQ(user("").run("RESET"), "+RESET");
}

TEST_F(Acl, ReadingAndWritingAreSeparateRights) {
  TestClient& client = user("+@all %R~r* %W~w* ~both*");
  for (const View request :
       {"GET r", "SET w 1", "LLEN wq", "RPUSH wq a", "DEL w", "COPY r w", "LMOVE both wq LEFT LEFT", "MGET r both",
        "XADD ws * f v", "ZUNIONSTORE wz 1 r", "SORT r STORE wl", "BITFIELD r GET u4 0"}) {
    EXPECT_THAT(client.run(request), Not(StartsWith("-"))) << request;
  }
  for (const View request : {"GET w",
                             "SET r 1",
                             "SET w 1 GET",
                             "SET w 1 IFEQ 1",
                             "LPOP wq",
                             "LPOP r",
                             "INCR w",
                             "BITFIELD r GET u4 0 SET u4 0 1",
                             "LLEN x",
                             "COPY w both",
                             "RENAME wq both",
                             "LMOVE wq both LEFT LEFT",
                             "MGET r x",
                             "MSET w 1 x 1",
                             "XREAD STREAMS r ws 0 0",
                             "XAUTOCLAIM ws g c 0 0",
                             "ZUNIONSTORE both 1 wz",
                             "SORT r STORE x",
                             "WATCH x",
                             "DUMP w",
                             "QINFO x",
                             "QLIMIT x OFF",
                             "EVAL 'return 1' 1 r",
                             "LMPOP 2 both x LEFT",
                             "LPOP x bad-count"}) {
    EXPECT_EQ(client.run(request), no_key) << request;
  }
}

// A new command cannot forget to have its keys checked.
TEST_F(Acl, EveryCommandWithAKeyIsRefusedOnAForeignOne) {
  TestClient& client = user("+@all ~mine &*");
  for (const Command& command : broker.broker().registry().commands()) {
    if (command.keys.first == 0 || command.group == "pubsub") continue;
    Bytes request{command.declaration.name};
    for (int word = command.parent ? 2 : 1; word < std::abs(command.arity); ++word)
      request += word < command.keys.first ? " AND" : " 1";
    EXPECT_EQ(client.run(request), no_key) << request;
  }
}

TEST_F(Acl, ARequestMustPassOneSelectorAsAWhole) {
  TestClient& client = user("+mget ~a (+mget +set ~b)");
  EXPECT_EQ(client.run("MGET a\r\nMGET b\r\nSET b 1"), "[nil] | [nil] | +OK");
  EXPECT_EQ(client.run("MGET a b"), no_key);
  EXPECT_EQ(client.run("SET a 1"), no_key);
  EXPECT_EQ(run("ACL DRYRUN u SET a 1"), "'User u has no permissions to access the 'a' key'");
}

TEST_F(Acl, SortByPatternNeedsEveryKey) {
  run("RPUSH q 1\r\nSET secret1 x");
  TestClient& client = user("+@all ~q");
  EXPECT_EQ(client.run("SORT q GET secret*"), "-ERR GET option of SORT denied due to insufficient ACL permissions.");
  EXPECT_EQ(client.run("SORT_RO q BY secret*"), "-ERR BY option of SORT denied due to insufficient ACL permissions.");
  EXPECT_EQ(client.run("SORT q BY nosort GET #"), "['1']");
  EXPECT_EQ(user("+@all %R~*").run("SORT q GET secret*"), "['x']");
}

TEST_F(Acl, TransactionsAreCheckedWhenQueuedAndWhenRun) {
  TestClient& client = user("+@all ~a ~b");
  EXPECT_THAT(client.run("MULTI\r\nSET a 1\r\nSET c 1\r\nEXEC"), HasSubstr(Bytes{no_key} + " | -EXECABORT"));
  client.run("MULTI\r\nSET a 2\r\nSET b 2");
  run("ACL SETUSER u resetkeys ~a");
  EXPECT_EQ(client.run("EXEC"), "[+OK, " + Bytes{no_key} + "]");
  EXPECT_EQ(run("MGET a b c"), "['2', nil, nil]");
}

TEST_F(Acl, AWaitingCommandIsCheckedWhenItWakes) {
  TestClient& client = user("+@all ~q");
  client.run("BLPOP q 0");
  run("ACL SETUSER u resetkeys\r\nRPUSH q job");
  EXPECT_EQ(client.receive(), no_key);
  EXPECT_EQ(run("LLEN q"), "1");
}

TEST_F(Acl, ScriptsAndFunctionsRunAsTheirCaller) {
  run({"FUNCTION", "LOAD",
       "#!lua name=l\nredis.register_function('f', function() return redis.call('SET', 'x', 1) end)"});
  TestClient& client = user("+@all -del ~a");
  constexpr View failure = "-ERR ACL failure in script: No permissions to access a key";
  EXPECT_THAT(client.run({"EVAL", "return redis.call('GET', 'x')", "0"}), StartsWith(failure));
  EXPECT_THAT(client.run("FCALL f 0"), StartsWith(failure));
  EXPECT_THAT(client.run({"EVAL", "return redis.pcall('DEL', 'a')", "0"}), HasSubstr("to run the 'del' command"));
  EXPECT_THAT(client.run({"EVAL", "return redis.call('PUBLISH', 'c', 1)", "0"}), HasSubstr("to access a channel"));
  EXPECT_EQ(client.run({"EVAL",
                        "local ok = redis.acl_check_cmd return {ok('GET', 'a'), ok('GET', 'x'), ok('DEL', 'a')}", "0"}),
            "[1, nil, nil]");
  EXPECT_EQ(run("EXISTS x\r\nFCALL f 0"), "0 | +OK");
}

TEST_F(Acl, ARefusedWriteLeavesAScriptKillable) {
  run("CONFIG SET busy-reply-threshold 1");
  TestClient& client = user("+@all %R~*");
  broker.engine().poll_clients_with([&] {
    broker.client().write("SCRIPT KILL\r\n");
    return true;
  });
  EXPECT_THAT(client.run({"EVAL", "redis.pcall('SET', 'a', 1) for i = 1, 1e9 do end", "0"}),
              HasSubstr("Script killed"));
}

TEST_F(Acl, ChannelsMatchButPatternsMustBeTheSame) {
  TestClient& client = user("+@all &news.*");
  EXPECT_EQ(client.run("PUBLISH news.a x\r\nUNSUBSCRIBE other"), "0 | ['unsubscribe', 'other', 0]");
  for (const View request :
       {"PUBLISH other x", "SPUBLISH other x", "SUBSCRIBE news.a other", "SSUBSCRIBE other", "PSUBSCRIBE news.a*"}) {
    EXPECT_EQ(client.run(request), no_channel) << request;
  }
  EXPECT_EQ(client.run("PSUBSCRIBE news.*"), "['psubscribe', 'news.*', 1]");
}

TEST_F(Acl, AListenerThatLosesItsPermissionIsClosed) {
  for (const Bytes request : {"SUBSCRIBE a", "PSUBSCRIBE a", "SSUBSCRIBE a", "MONITOR"}) {
    TestClient& client = user("+@all &a &b");
    client.run(request);
    run("ACL SETUSER u resetchannels &a");
    EXPECT_FALSE(client.closed()) << request;
    client.receive();
    run("ACL SETUSER u resetchannels &b -monitor\r\nPUBLISH a x\r\nSPUBLISH a x");
    EXPECT_TRUE(client.closed()) << request;
    EXPECT_EQ(client.receive(), "");
  }
}

TEST_F(Acl, ADeletedUsersConnectionsEndAndTakeNoJob) {
  TestClient& client = user("+@all ~*");
  client.run("BLPOP q 0");
  EXPECT_THAT(run("CLIENT LIST"), HasSubstr("cmd=blpop user=u "));
  EXPECT_EQ(run("ACL DELUSER u nobody\r\nRPUSH q job\r\nLLEN q"), "1 | 1 | 1");
  EXPECT_TRUE(client.closed());
  EXPECT_THAT(user("+@all ~*").run("MULTI\r\nACL DELUSER u\r\nDEL q\r\nEXEC"), HasSubstr("[1, -NOPERM"));
  TestClient& victim = user("");
  EXPECT_EQ(run("CLIENT KILL USER u\r\nCLIENT KILL USER x"), "1 | -ERR No such user 'x'");
  EXPECT_TRUE(victim.closed());
}

TEST_F(Acl, AScheduledActionNeedsWhatSendingItWould) {
  TestClient& client = user("+qdelay +rpush +publish %W~later %W~q &c");
  EXPECT_EQ(client.run("QDELAY later a IN 10 RPUSH other x"), no_key);
  EXPECT_EQ(client.run("QDELAY later a IN 10 LPUSH q x"), no_command("lpush"));
  EXPECT_EQ(client.run("QDELAY later a IN 10 PUBLISH other x"), no_channel);
  EXPECT_EQ(client.run("QDELAY later a IN 10 RPUSH q x\r\nQDELAY later b IN 10 PUBLISH c x"), "'a' | 'b'");
  run("ACL DELUSER u");
  broker.advance(10ms);
  EXPECT_EQ(run("LLEN q"), "1");
}

TEST_F(Acl, ADeadKeyNeedsWhatAddingToItWould) {
  run("XGROUP CREATE s g 0 MKSTREAM");
  EXPECT_EQ(user("+@all ~s").run("QPOLICY s g MAXDELIVERIES 1 DEAD dead"), no_key);
  EXPECT_EQ(user("+@all -xadd ~*").run("QPOLICY s g MAXDELIVERIES 1 DEAD dead"), no_command("xadd"));
  EXPECT_EQ(user("+@all ~s %W~dead").run("QPOLICY s g MAXDELIVERIES 1 DEAD dead"), "+OK");
  EXPECT_EQ(user("+@all ~dead %R~s").run("QREDRIVE s g dead"), no_key);
  EXPECT_EQ(user("+@all %W~dead ~s").run("QREDRIVE s g dead"), no_key);
  EXPECT_EQ(user("+@all ~dead ~s").run("QREDRIVE s g dead"), "[0, 0, 0]");
}

TEST_F(Acl, AValueCannotCarryAnActionPastTheCheck) {
  run("XGROUP CREATE my:s g 0 MKSTREAM\r\nQPOLICY my:s g MAXDELIVERIES 1 DEAD theirs\r\nQDELAY my:z a EVERY 1000 RPUSH "
      "theirs x");
  for (const View key : {"my:s", "my:z"}) {
    const Bytes payload = broker.client().ask({"DUMP", key}).text;
    TestClient& client = user("+@all ~my:*");
    EXPECT_EQ(client.run({"RESTORE", "my:new", "0", payload}), no_key);
    EXPECT_EQ(client.run({"RENAME", key, "my:new"}), no_key);
    EXPECT_EQ(client.run({"RENAMENX", key, "my:new"}), no_key);
    // A copy of a sorted set has no actions.
    EXPECT_EQ(client.run({"COPY", key, "my:copy"}), key == "my:s" ? no_key : "1");
    run("ACL SETUSER u %W~theirs");
    EXPECT_EQ(client.run({"RESTORE", "my:new", "0", payload}), "+OK");
    EXPECT_EQ(client.run({"RENAME", key, "my:new"}), "+OK");
    run("DEL my:new");
  }
}

TEST_F(Acl, TheLogGroupsRefusalsAndIsBounded) {
  TestClient& client = user("+@all -lpop ~a");
  client.run("GET b\r\nLPOP a\r\nGET b\r\nAUTH u wrong\r\nEVAL \"redis.call('GET', 'c')\" 0");
  const Bytes log = run("ACL LOG");
  EXPECT_THAT(log, StartsWith("[['count', 1, 'reason', 'key', 'context', 'lua', 'object', 'c', 'username', 'u',"));
  EXPECT_THAT(log, HasSubstr("'count', 1, 'reason', 'auth', 'context', 'toplevel', 'object', 'AUTH', 'username', 'u'"));
  EXPECT_THAT(log, HasSubstr("'count', 2, 'reason', 'key', 'context', 'toplevel', 'object', 'b'"));
  EXPECT_THAT(log, HasSubstr("cmd=eval user=u"));
  EXPECT_THAT(run("INFO stats"), HasSubstr("auth:1\r\nacl_access_denied_cmd:1\r\nacl_access_denied_key:3"));
  run("CONFIG SET acllog-max-len 2");
  EXPECT_EQ(broker.client().ask({"ACL", "LOG"}).elements.size(), 2);
  EXPECT_EQ(run("ACL LOG RESET\r\nACL LOG"), "+OK | []");
}

TEST_F(Acl, AStrangerHoldsAFewKilobytes) {
  run("CONFIG SET requirepass pw");
  const auto repeated = [](View piece) {
    Bytes text;
    while (text.size() < 64 * kib) text += piece;
    return text;
  };
  for (const Bytes& input : {repeated("x"), repeated("PING\r\n"), repeated("MULTI\r\nSET a b\r\n"),
                             "*9\r\n" + repeated("$4000\r\n" + Bytes(4000, 'x') + "\r\n"),
                             "*2\r\n$4\r\nAUTH\r\n$60000\r\n" + repeated("x")}) {
    TestClient& stranger = broker.connect();
    const Session& session = *broker.engine().sessions().rbegin()->second;
    stranger.set_reading(false);
    for (size_t sent = 0; sent < input.size(); sent += 3000) {
      stranger.write(View{input}.substr(sent, 3000));
      broker.settle();
      ASSERT_LE(session.input_capacity() + session.unsent_output(), 15 * kib) << input.substr(0, 20);
    }
    stranger.set_reading(true);
    EXPECT_TRUE(stranger.closed());
  }
  const Bytes longest(4 * kib, 'p');
  run({"CONFIG", "SET", "requirepass", longest});
  EXPECT_EQ(broker.connect().run("AUTH " + longest + "\r\nSET a " + Bytes(60 * kib, 'x')), "+OK | +OK");
}

TEST_F(Acl, HttpRunsNoCommand) {
  for (const Bytes line : {"POST / HTTP/1.1", "GET / HTTP/1.1", "PUT /a HTTP/1.0", "OPTIONS * HTTP/1.1",
                           "SET /a HTTP/1.1", "PRI * HTTP/2.0", "GET /", "GET http://a/", "\r\nCONNECT a:1 HTTP/1.1"}) {
    TestClient& browser = broker.connect();
    EXPECT_EQ(browser.run(line + "\r\nSET header 1\r\nHost: a\r\n\r\n*3\r\n$3\r\nSET\r\n$1\r\nb\r\n$1\r\n1"),
              "-ERR Protocol error: this is not an HTTP port")
        << line;
    EXPECT_TRUE(browser.closed());
  }
  EXPECT_EQ(run("DBSIZE"), "0");
  EXPECT_THAT(run("INFO stats"), HasSubstr("http_refusals:9"));
  EXPECT_EQ(broker.connect().run({"SET", "/a", "HTTP/1.1"}), "+OK");
  EXPECT_EQ(run("GET /a"), "'HTTP/1.1'");
}

}  // namespace
}  // namespace millrace::test
