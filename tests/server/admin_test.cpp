#include "server/admin/admin.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <sstream>

#include "server/admin/syntax.h"
#include "server/broker.h"
#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

using server::Syntax;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::MatchesRegex;
using testing::Not;
using testing::StartsWith;

class Admin : public CommandTest {
 protected:
  using Fields = std::map<Bytes, Bytes>;

  Bytes text_of(std::initializer_list<View> request) { return broker.client().ask(request).text; }

  Fields info() {
    Fields fields;
    std::istringstream lines{text_of({"INFO", "all"})};
    for (Bytes line; std::getline(lines, line, '\r').ignore();) {
      if (const size_t colon = line.find(':'); colon != Bytes::npos)
        fields[line.substr(0, colon)] = line.substr(colon + 1);
    }
    return fields;
  }
  void expect_info(const Fields& expected) { EXPECT_THAT(info(), IsSupersetOf(expected)); }
};

TEST_F(Admin, InfoGivesTheChosenSectionsOnceAndInOrder) {
  run("RPUSH a x\r\nSELECT 9\r\nRPUSH a x\r\nRPUSH b x");
  EXPECT_EQ(text_of({"INFO", "KEYSPACE", "unheard-of", "cluster", "keyspace"}),
            "# Cluster\r\ncluster_enabled:0\r\n\r\n# "
            "Keyspace\r\ndb0:keys=1,expires=0,avg_ttl=0\r\ndb9:keys=2,expires=0,avg_ttl=0\r\n");
  for (const View all : {"all", "default", "everything"}) {
    EXPECT_THAT(
        text_of({"INFO", all}),
        MatchesRegex(
            "# Server.*# Clients.*# Memory.*# Persistence.*# Stats.*# Replication.*# CPU.*# Cluster.*# Keyspace.*"));
  }
  EXPECT_EQ(run("INFO unheard-of"), "''");
  run("HELLO 3");
  EXPECT_THAT(run("INFO cluster"), StartsWith("='"));
}

TEST_F(Admin, InfoHasWhatClientsCheckBeforeTheyStart) {
  broker.advance(49h);
  expect_info({{"redis_version", "7.2.4"},
               {"millrace_version", MILLRACE_VERSION},
               {"redis_mode", "standalone"},
               {"loading", "0"},
               {"role", "master"},
               {"maxmemory_policy", "noeviction"},
               {"maxmemory_human", "0B"},
               {"tcp_port", "6379"},
               {"uptime_in_seconds", "176400"},
               {"uptime_in_days", "2"}});
  broker.restart();
  expect_info({{"uptime_in_seconds", "0"}});
}

TEST_F(Admin, InfoCountsClientsAndTheirWork) {
  broker.connect().run("BLPOP q 0");
  broker.connect().run("SUBSCRIBE a b c\r\nPSUBSCRIBE a b\r\nSSUBSCRIBE a");
  broker.connect().run("LLEN\r\nQUIT");
  expect_info({{"connected_clients", "3"},
               {"blocked_clients", "1"},
               {"pubsub_clients", "1"},
               {"pubsub_channels", "3"},
               {"pubsub_patterns", "2"},
               {"pubsubshard_channels", "1"},
               {"total_connections_received", "4"},
               {"total_commands_processed", "6"},
               {"total_error_replies", "1"}});
}

TEST_F(Admin, InfoCountsKeysAndTheirUse) {
  run("RPUSH a x y\r\nRPUSH b x\r\nRPUSH c x\r\nEXPIRE b 1\r\nEXPIRE c 9\r\nLLEN a\r\nLLEN b\r\nLLEN none");
  broker.advance(2s);
  run("XGROUP CREATE s g $ MKSTREAM");
  broker.connect().run("BLPOP p q 0");
  broker.connect().run("WATCH a\r\nXREADGROUP GROUP g c BLOCK 0 STREAMS s >");
  expect_info({{"db0", "keys=3,expires=1,avg_ttl=0"},
               {"expired_keys", "1"},
               {"keyspace_hits", "2"},
               {"keyspace_misses", "1"},
               {"rdb_changes_since_last_save", "9"},
               {"watching_clients", "1"},
               {"total_blocking_keys", "3"},
               {"total_blocking_keys_on_nokey", "1"}});
}

TEST_F(Admin, InfoCountsCallsAndErrorsUntilResetstat) {
  run("RPUSH q a\r\nLLEN q\r\nLLEN\r\nZCARD q\r\nMULTI\r\nZCARD q\r\nEXEC");
  expect_info({{"cmdstat_llen", "calls=1,usec=0,usec_per_call=0.00,rejected_calls=1,failed_calls=0"},
               {"cmdstat_zcard", "calls=2,usec=0,usec_per_call=0.00,rejected_calls=0,failed_calls=2"},
               {"errorstat_ERR", "count=1"},
               {"errorstat_WRONGTYPE", "count=2"},
               {"total_error_replies", "3"}});
  EXPECT_THAT(run("INFO\r\nINFO default"), Not(HasSubstr("cmdstat_")));

  EXPECT_EQ(run("CONFIG RESETSTAT"), "+OK");
  expect_info({{"total_error_replies", "0"}, {"keyspace_hits", "0"}, {"total_connections_received", "0"}});
  EXPECT_FALSE(info().contains("cmdstat_llen") || info().contains("errorstat_ERR"));
  EXPECT_EQ(broker.connect().run("CLIENT ID"), "2");
}

TEST_F(Admin, InfoScalesTheTimedCallsUpToAll) {
  CommandStats& stats = broker.broker().registry().find("llen")->stats;
  stats = {.calls = 100};
  stats.times.add(2500ns, 2);
  EXPECT_THAT(info().at("cmdstat_llen"), StartsWith("calls=100,usec=250,usec_per_call=2.50,"));
}

TEST_F(Admin, InfoMeasuresTheProcessMemory) {
  const size_t before = std::stoull(info().at("used_memory"));
  const Bytes ballast(128 * mib, 'x');
  const Fields after = info();
  run({"ECHO", View{ballast}.substr(0, 1)});  // Keeps the compiler from leaving the ballast out.
  EXPECT_GT(std::stoull(after.at("used_memory")), before + ballast.size() / 2);
  EXPECT_GE(std::stoull(after.at("used_memory_peak")), std::stoull(after.at("used_memory")));
  EXPECT_THAT(after.at("used_memory_human"), MatchesRegex("[0-9]+[.][0-9][0-9][MG]"));
}

// tests/clients/sentinel_test.py has these commands on a group.
TEST_F(Admin, ALoneBrokerIsAMasterThatNoSentinelKnows) {
  run("RPUSH a x");
  const Bytes position = info().at("log_position");
  EXPECT_EQ(run("ROLE"), fmt::format("['master', {}, []]", position));
  expect_info({{"master_repl_offset", position}, {"committed_position", position}, {"phase", "leading"}});
  EXPECT_FALSE(info().contains("group"));
  EXPECT_EQ(run("SENTINEL MASTERS"), "[]");
  for (const View name : {"", "jobs"}) {
    EXPECT_EQ(run({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name}), "*nil");
    for (const View subcommand : {"MASTER", "REPLICAS", "SLAVES", "SENTINELS", "CKQUORUM", "FAILOVER"}) {
      EXPECT_EQ(run({"SENTINEL", subcommand, name}), "-ERR No such master with that name") << subcommand;
    }
  }
  EXPECT_EQ(run("REPLICAOF no one\r\nSLAVEOF NO ONE\r\nRPUSH a y"), "+OK | +OK | 2");
}

TEST_F(Admin, ABadChangeOfRoleIsRefusedAndChangesNothing) {
  for (const View port : {"0", "65536", "one", ""}) {
    EXPECT_EQ(run({"REPLICAOF", "localhost", port}), "-ERR Invalid master port");
  }
  for (const View host : {"", "a b", "a\r\nrole:master", "[::1]"}) {
    EXPECT_EQ(run({"REPLICAOF", host, "6380"}), "-ERR the host is neither a name nor an IP address");
  }
  EXPECT_THAT(run("FAILOVER"), HasSubstr("needs a group"));
  EXPECT_THAT(run("FAILOVER TO ::1 6380 FORCE"), HasSubstr("takes only TO"));
  EXPECT_EQ(run("FAILOVER TO localhost\r\nFAILOVER NOW"), "-ERR syntax error | -ERR syntax error");
  for (const View request : {"REPLICAOF localhost 6380", "FAILOVER", "SENTINEL FAILOVER jobs"}) {
    EXPECT_THAT(run(fmt::format("MULTI\r\n{}\r\nDISCARD", request)), HasSubstr("not allowed inside a transaction"));
  }
  EXPECT_THAT(run({"EVAL", "return redis.call('REPLICAOF', 'no', 'one')", "0"}), HasSubstr("not allowed from script"));
  EXPECT_EQ(run("CONFIG GET replicaof\r\nRPUSH a x"), "['replicaof', ''] | 1");
}

TEST_F(Admin, AnOrdinaryUserMayFindTheLeaderButNotChangeIt) {
  run("ACL SETUSER app on nopass +@all -@dangerous");
  for (const View request : {"ROLE", "SENTINEL MASTERS", "SENTINEL MASTER g", "SENTINEL GET-MASTER-ADDR-BY-NAME g",
                             "SENTINEL REPLICAS g", "SENTINEL SLAVES g", "SENTINEL SENTINELS g"}) {
    EXPECT_EQ(run(fmt::format("ACL DRYRUN app {}", request)), "+OK") << request;
  }
  for (const View request : {"SENTINEL FAILOVER g", "FAILOVER", "REPLICAOF no one", "SLAVEOF no one"}) {
    EXPECT_THAT(run(fmt::format("ACL DRYRUN app {}", request)), HasSubstr("no permissions")) << request;
  }
}

TEST_F(Admin, DiscoveryAnswersWhileDataIsRefusedOrHeld) {
  for (const Service& service : {Service{Service::Level::held}, Service{Service::Level::none, "LOADING for now"}}) {
    broker.engine().set_service(service);
    EXPECT_THAT(run("SENTINEL MASTERS\r\nROLE"), StartsWith("[] | ['master'"));
    expect_info({{"loading", service.refusal.empty() ? "0" : "1"}});
  }
  broker.engine().set_service({});
}

TEST_F(Admin, BgrewriteaofRunsOneCompactionAtATime) {
  run("RPUSH q a");
  expect_info({{"aof_enabled", "1"}, {"aof_rewrites", "0"}, {"aof_base_size", "0"}});
  const Bytes replies = run("BGREWRITEAOF\r\nBGREWRITEAOF\r\nINFO persistence");
  EXPECT_THAT(replies, StartsWith("+Background append only file rewriting started | -ERR Background append only file "
                                  "rewriting already in progress"));
  EXPECT_THAT(replies, HasSubstr("aof_rewrite_in_progress:1"));
  for (int i = 0; i < 10; ++i) broker.advance(1s);
  expect_info({{"aof_rewrite_in_progress", "0"}, {"aof_rewrites", "1"}, {"aof_last_bgrewrite_status", "ok"}});
  EXPECT_NE(info().at("aof_base_size"), "0");
}

TEST_F(Admin, ConfigGetGivesEachMatchOnce) {
  EXPECT_EQ(run("CONFIG GET APPEND* appendonly"), "['appendonly', 'yes', 'appendfsync', 'always']");
  EXPECT_EQ(run("CONFIG GET PORT save databases"), "['PORT', '6379', 'save', '', 'databases', '16']");
  EXPECT_EQ(run("CONFIG GET unheard-of"), "[]");
  run("HELLO 3");
  EXPECT_EQ(run("CONFIG GET maxmemory*"), "{'maxmemory': '0', 'maxmemory-policy': 'noeviction'}");
}

TEST_F(Admin, ConfigSetChangesSeveralSettingsUnderAnyOfTheirNames) {
  EXPECT_EQ(run("CONFIG SET LUA-TIME-LIMIT 10 list-max-ziplist-size -1 zset-max-listpack-value 1kb"), "+OK");
  EXPECT_EQ(broker.broker().settings().busy_reply_threshold, 10);
  EXPECT_EQ(run("CONFIG GET busy* list-max-listpack-size zset-max-ziplist-value"),
            "['busy-reply-threshold', '10', 'list-max-listpack-size', '-1', 'zset-max-ziplist-value', '1024']");
  EXPECT_EQ(run("CONFIG SET notify-keyspace-events EKzg\r\nCONFIG GET notify*"),
            "+OK | ['notify-keyspace-events', 'gzKE']");
  EXPECT_EQ(run("CONFIG SET notify-keyspace-events KEA\r\nCONFIG GET notify*"),
            "+OK | ['notify-keyspace-events', 'AKE']");
}

TEST_F(Admin, ConfigSetTakesBackAllThatConfigGetGives) {
  const Resp all = broker.client().ask({"CONFIG", "GET", "*"});
  ASSERT_GT(all.elements.size(), 40);
  for (size_t i = 0; i < all.elements.size(); i += 2) {
    EXPECT_EQ(run({"CONFIG", "SET", all.elements[i].text, all.elements[i + 1].text}), "+OK") << all.elements[i].text;
  }
  EXPECT_EQ(run("CONFIG GET *"), all.render());
}

TEST_F(Admin, ConfigSetChangesNothingIfOnePairIsRefused) {
  const auto expect_refusal = [&](View name, View value, View reason) {
    EXPECT_EQ(run({"CONFIG", "SET", "lua-time-limit", "1", name, value}),
              fmt::format("-ERR CONFIG SET failed (possibly related to argument '{}') - {}", name, reason));
  };
  expect_refusal("appendonly", "no", "can't set immutable config");
  expect_refusal("appendfsync", "everysec", "can't set immutable config");
  expect_refusal("port", "x", "can't set immutable config");
  expect_refusal("databases", "4", "argument must be 16");
  expect_refusal("save", "60 1", "argument must be empty");
  expect_refusal("lua-time-limit", "2", "duplicate parameter");
  expect_refusal("list-compress-depth", "x", "argument couldn't be parsed into an integer");
  expect_refusal("proto-max-bulk-len", "1", "argument must be between 1048576 and 1073741824 inclusive");
  expect_refusal("pubsub-output-limit", "much", "argument must be a memory value");
  expect_refusal("lazyfree-lazy-expire", "x", "argument must be 'yes' or 'no'");
  expect_refusal("loglevel", "x", "argument(s) must be one of the following: debug, verbose, notice, warning");
  expect_refusal("notify-keyspace-events", "KQ", "Invalid event class character. Use 'Ag$lshzxeKEtmdnoca'.");
  EXPECT_EQ(run("CONFIG SET lua-time-limit 1 a b"), "-ERR Unknown option or number of arguments for CONFIG SET - 'a'");
  EXPECT_EQ(run("CONFIG SET lua-time-limit 1 a"), "-ERR syntax error");
  EXPECT_EQ(broker.broker().settings(), broker.settings);
}

TEST_F(Admin, ANewPasswordHoldsForNewClientsAndCannotLeaveAPublicPortOpen) {
  broker.settings.bind = {"0.0.0.0"};
  broker.settings.requirepass = "old";
  broker.restart();
  EXPECT_EQ(run("AUTH old\r\nCONFIG SET requirepass new\r\nPING"), "+OK | +OK | +PONG");
  EXPECT_THAT(run({"CONFIG", "SET", "requirepass", ""}), HasSubstr("would let other machines in"));
  EXPECT_THAT(broker.connect().run("AUTH old"), StartsWith("-WRONGPASS"));
  EXPECT_EQ(broker.connect().run("AUTH new"), "+OK");
  broker.restart();
  EXPECT_EQ(run("AUTH old"), "+OK");
}

TEST_F(Admin, ShardChannelsHaveKeyPositionsButAreNoKeys) {
  EXPECT_THAT(run("COMMAND INFO spublish"), StartsWith("[['spublish', 3, [+pubsub, +fast], 1, 1, 1,"));
  EXPECT_THAT(run("COMMAND INFO ssubscribe"), StartsWith("[['ssubscribe', -2, [+pubsub, +noscript], 1, -1, 1,"));
  EXPECT_THAT(run("COMMAND INFO sunsubscribe"), StartsWith("[['sunsubscribe', -1, [+pubsub, +noscript], 1, -1, 1,"));
  EXPECT_THAT(run("COMMAND INFO spublish"), HasSubstr("['flags', [+not_key],"));
  EXPECT_EQ(run("COMMAND GETKEYS SPUBLISH c m"), "-ERR The command has no key arguments");
}

TEST_F(Admin, NothingShowsThePassword) {
  broker.settings.requirepass = "hunter2";
  broker.restart();
  EXPECT_EQ(run("AUTH hunter2"), "+OK");
  EXPECT_THAT(run("CONFIG GET * requirepass\r\nINFO\r\nCLIENT LIST"), Not(HasSubstr("hunter2")));
}

TEST_F(Admin, CommandInfoDerivesFromTheDeclaration) {
  EXPECT_EQ(run("COMMAND INFO BLPOP unheard-of"),
            "[['blpop', -3, [+write, +blocking], 1, -2, 1, [+@write, +@list, +@slow, +@blocking], [], [['flags', "
            "[+RW], 'begin_search', ['type', 'index', 'spec', ['index', 1]], 'find_keys', ['type', 'range', 'spec', "
            "['lastkey', -2, 'keystep', 1, 'limit', 0]]]], []], nil]");
  EXPECT_THAT(run("COMMAND INFO lmpop"), StartsWith("[['lmpop', -4, [+write, +movablekeys], 0, 0, 0,"));
  EXPECT_THAT(run("COMMAND INFO llen"),
              StartsWith("[['llen', 2, [+readonly, +fast], 1, 1, 1, [+@read, +@list, +@fast]"));
  EXPECT_THAT(run("COMMAND INFO command"), StartsWith("[['command', -1,"));
  EXPECT_THAT(run("COMMAND INFO config"), HasSubstr("[['config|get', -3, [+admin, +noscript], 0, 0, 0,"));
  run("HELLO 3");
  EXPECT_EQ(run("COMMAND INFO client|id"),
            "[['client|id', 2, ~[+noscript], 0, 0, 0, ~[+@connection, +@slow], ~[], ~[], ~[]]]");
}

TEST_F(Admin, EveryCommandIsDescribedAndDocumented) {
  const size_t count = std::stoull(run("COMMAND COUNT"));
  const Resp described = broker.client().ask({"COMMAND"});
  const Resp documented = broker.client().ask({"COMMAND", "DOCS"});
  ASSERT_GT(count, 50);
  ASSERT_EQ(described.elements.size(), count);
  ASSERT_EQ(documented.elements.size(), 2 * count);
  for (size_t i = 0; i < count; ++i) {
    EXPECT_EQ(described.elements[i].elements.size(), 10);
    EXPECT_EQ(described.elements[i].elements.at(0).text, documented.elements[2 * i].text);
  }
}

TEST_F(Admin, CommandDocsGivesTheSyntaxAsATree) {
  run("HELLO 3");
  EXPECT_EQ(run("COMMAND DOCS unheard-of flushdb"),
            "{'flushdb': {'summary': 'Removes every key of the selected database.', 'group': 'keyspace', 'arguments': "
            "[{'name': 'ASYNC', 'type': 'oneof', 'flags': ~[+optional], 'arguments': [{'name': 'ASYNC', 'type': "
            "'pure-token', 'token': 'ASYNC'}, {'name': 'SYNC', 'type': 'pure-token', 'token': 'SYNC'}]}]}}");
  EXPECT_THAT(run("COMMAND DOCS config"), HasSubstr("'subcommands': {'config|get': {'summary':"));
}

Bytes spell(const std::vector<Syntax>& parts, View between = " ") {
  std::vector<Bytes> spelled;
  for (const Syntax& part : parts) {
    Bytes text =
        part.parts.empty() ? Bytes{part.word} : spell(part.parts, part.form == Syntax::Form::choice ? "|" : " ");
    if (part.multiple) text = fmt::format("{0} [{0} ...]", text);
    spelled.push_back(part.optional ? "[" + text + "]" : text);
  }
  return fmt::format("{}", fmt::join(spelled, between));
}

size_t fewest_words(const std::vector<Syntax>& parts) {
  size_t words = 0;
  for (const Syntax& part : parts) {
    if (!part.optional) words += part.form == Syntax::Form::block ? fewest_words(part.parts) : 1;
  }
  return words;
}

TEST(Syntax, ParsesWithoutLoss) {
  for (const View args :
       {"", "key [count [WITHSCORES]]", "[channel [channel ...]]",
        "key [MAXLEN|MINID [=|~] threshold] *|id field value [field value ...]", "key [key ...] id|> [id|> ...]"}) {
    EXPECT_EQ(spell(Syntax::parse(args)), args);
  }
  EXPECT_EQ(Syntax::parse("key field value [field value ...]").size(), 2);
  EXPECT_EQ(spell(Syntax::parse("key [WEIGHTS weight ...]")), "key [WEIGHTS weight [weight ...]]");
}

TEST_F(Admin, EveryDeclaredSyntaxFitsItsArity) {
  for (const Command& command : broker.broker().registry().commands()) {
    const auto parts = Syntax::parse(command.declaration.args);
    EXPECT_TRUE(command.accepts(fewest_words(parts) + (command.parent ? 2 : 1))) << command.id;
  }
}

TEST_F(Admin, CommandListFilters) {
  EXPECT_EQ(run("COMMAND LIST FILTERBY PATTERN ?PUSH"), "['lpush', 'rpush']");
  EXPECT_EQ(run("COMMAND LIST FILTERBY PATTERN config*"),
            "['config', 'config|get', 'config|help', 'config|set', 'config|resetstat']");
  EXPECT_EQ(broker.client().ask({"COMMAND", "LIST", "FILTERBY", "ACLCAT", "List"}).elements.size(), 24);
  EXPECT_EQ(run("COMMAND LIST FILTERBY MODULE *"), "[]");
  EXPECT_EQ(run("COMMAND LIST FILTERBY COLOUR red"), "-ERR syntax error");
  EXPECT_EQ(broker.client().ask({"COMMAND", "LIST"}).elements.size(), broker.broker().registry().commands().size());
}

TEST_F(Admin, CommandGetkeysFindsKeysAndRunsNothing) {
  EXPECT_EQ(run("COMMAND GETKEYS RPUSH q a\r\nEXISTS q"), "['q'] | 0");
  EXPECT_EQ(run("COMMAND GETKEYS BLMPOP 0 2 a b LEFT"), "['a', 'b']");
  EXPECT_EQ(run("COMMAND GETKEYS XREAD COUNT 1 STREAMS a b 0 0"), "['a', 'b']");
  EXPECT_EQ(run("COMMAND GETKEYS XINFO GROUPS a"), "['a']");
  EXPECT_EQ(run("COMMAND GETKEYS unheard-of"), "-ERR Invalid command specified");
  EXPECT_EQ(run("COMMAND GETKEYS XINFO unheard-of a"), "-ERR Invalid command specified");
  EXPECT_EQ(run("COMMAND GETKEYS PING"), "-ERR The command has no key arguments");
  EXPECT_EQ(run("COMMAND GETKEYS RPUSH q"), "-ERR Invalid number of arguments specified for command");
  EXPECT_EQ(run("COMMAND GETKEYS LMPOP 5 a LEFT"), "-ERR Invalid arguments specified for command");
}

TEST_F(Admin, TheReferenceHasATableForEachGroup) {
  const Bytes page = server::command_reference(broker.broker().registry());
  EXPECT_THAT(page,
              HasSubstr("\n## list\n\n| Command | What it does |\n|---|---|\n| `LPUSH key element [element ...]` |"));
  EXPECT_THAT(page, HasSubstr("\n| `FLUSHDB [ASYNC\\|SYNC]` | Removes every key of the selected database. |\n"));
  EXPECT_THAT(page, HasSubstr("\n| `CLIENT ID` |"));
  EXPECT_THAT(page, Not(HasSubstr("CLIENT HELP")));
}

}  // namespace
}  // namespace millrace::test
