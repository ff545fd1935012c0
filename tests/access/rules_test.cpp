#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/access/access_test.h"

namespace millrace::test {
namespace {

constexpr View hash_of_pw = "30c952fab122c3f9759f02a6d95c3758b246b4fee239957b2d4fee46e26170c4";
constexpr View login_refused = "-WRONGPASS invalid username-password pair or user is disabled.";

class AclRules : public AccessTest {
 protected:
  Bytes line_of_u() { return broker.client().ask({"ACL", "LIST"}).elements.back().text; }
  std::vector<Bytes> category(View name) {
    std::vector<Bytes> ids;
    for (const Resp& id : broker.client().ask({"ACL", "CAT", name}).elements) ids.push_back(id.text);
    return ids;
  }
};

TEST_F(AclRules, AreDescribedAsRedisDoes) {
  EXPECT_EQ(run("ACL LIST"), "['user default on nopass sanitize-payload ~* &* +@all']");
  run("ACL SETUSER u on >pw ~k* %R~r* %W~w* &c* +@read -get +config|get +select|0 (+set ~s*) '(+get ~g*)'");
  EXPECT_EQ(line_of_u(), "user u on sanitize-payload #" + Bytes{hash_of_pw} +
                             " ~k* %R~r* %W~w* resetchannels &c* -@all +@read -get +config|get +select|0 "
                             "(~s* resetchannels -@all +set) (~g* resetchannels -@all +get)");
  run("ACL SETUSER u resetpass clearselectors +get -@read +@read +config -config|set %W~r*");
  EXPECT_EQ(run("ACL GETUSER u"),
            "['flags', ['on', 'sanitize-payload'], 'passwords', [], 'commands', '-@all +select|0 +get +@read +config "
            "-config|set', 'keys', '~k* ~r* %W~w*', 'channels', '&c*', 'selectors', []]");
  run("ACL SETUSER u reset");
  EXPECT_EQ(line_of_u(), "user u off sanitize-payload resetchannels -@all");
  EXPECT_EQ(run("ACL USERS\r\nACL WHOAMI\r\nACL GETUSER x"), "['default', 'u'] | 'default' | nil");
}

TEST_F(AclRules, MayNameWhatOnlyRedisHasButNotATypo) {
  EXPECT_EQ(run("ACL SETUSER u -vadd -arset -xidmprecord -JSON.SET +ft.search -bf.info -commandlog|get"), "+OK");
  for (const Bytes rule : {"-flushal", "-json", "-jsn.set", "-bf.ad"}) {
    EXPECT_THAT(run("ACL SETUSER u " + rule), HasSubstr("Unknown command"));
  }
}

TEST_F(AclRules, ADescriptionMakesTheSameUserAgain) {
  constexpr std::array rules{"+@all",       "-@all",   "+@read",      "-@write", "-@slow",    "+get",
                             "-get",        "+config", "-config|set", "-config", "+select|1", "-select",
                             "+config|get", "%R~*",    "%W~*",        "~a*",     "&a",        "resetkeys",
                             "(+set ~b)",   "-debug",  "+@connection"};
  constexpr std::array requests{"GET a",    "GET b",        "SET a 1",        "SET b 1",    "SELECT 1",
                                "SELECT 2", "CONFIG GET x", "CONFIG SET x y", "PUBLISH a b"};
  Random random{6};
  for (int round = 0; round < 60; ++round) {
    run("ACL DELUSER u copy");
    run("ACL SETUSER u");
    for (int i = 0; i < 7; ++i) run(Bytes{"ACL SETUSER u "} + rules.at(random.below(rules.size())));
    const Bytes line = line_of_u();
    ASSERT_EQ(run("ACL SETUSER copy " + line.substr(View{"user u "}.size())), "+OK") << line;
    for (const Bytes request : requests) {
      EXPECT_EQ(run("ACL DRYRUN u " + request) == "+OK", run("ACL DRYRUN copy " + request) == "+OK") << line << request;
    }
  }
}

TEST_F(AclRules, AMistakeChangesNothing) {
  for (const View rule :
       {"+nosuch", "+@nosuch", "+config|nosuch", "+config|get|x", "-select|0", "+select|", "%~x", "%X~x", "'~a b'",
        "(+get", "(on)", "'(~a) +get)'", "#abc", "<unknown", "allkeys ~x", "allchannels &x", "nonsense"}) {
    EXPECT_THAT(run("ACL SETUSER u on " + Bytes{rule}), StartsWith("-ERR Error in ACL SETUSER modifier ")) << rule;
  }
  EXPECT_EQ(run("ACL SETUSER u +nosuch"),
            "-ERR Error in ACL SETUSER modifier '+nosuch': Unknown command or category name in ACL");
  EXPECT_EQ(run("ACL SETUSER 'a b'"), "-ERR Usernames can't contain spaces or null characters");
  EXPECT_EQ(run("ACL SETUSER >pw on"), "-ERR A username must come before the rules");
  EXPECT_EQ(run("ACL DELUSER default"), "-ERR The 'default' user cannot be removed");
  EXPECT_EQ(run("ACL USERS"), "['default']");
}

TEST_F(AclRules, CategoriesMeanWhatTheyDoInRedis) {
  using testing::Contains;
  EXPECT_THAT(category("dangerous"),
              testing::IsSupersetOf({"flushall", "flushdb", "keys", "info", "sort", "restore", "swapdb", "monitor",
                                     "config|set", "acl|setuser", "shutdown", "client|kill"}));
  EXPECT_THAT(category("read"), testing::IsSupersetOf({"get", "lrange", "xread", "scan", "qinfo"}));
  for (const Bytes id : {"eval_ro", "watch", "lpop", "xreadgroup"}) EXPECT_THAT(category("read"), Not(Contains(id)));
  EXPECT_THAT(category("connection"), testing::IsSupersetOf({"ping", "command|docs", "wait", "client|setname"}));
  EXPECT_THAT(category("list"), Contains("sort"));
  EXPECT_THAT(category("geo"), testing::IsEmpty());
  EXPECT_EQ(run("ACL CAT x"), "-ERR Unknown category 'x'");
}

TEST_F(AclRules, PasswordsCanBeRotated) {
  TestClient& client = user("+@all >second");
  EXPECT_EQ(client.run("AUTH u second\r\nAUTH u pw\r\nAUTH u p\r\nAUTH v pw"),
            fmt::format("+OK | +OK | {0} | {0}", login_refused));
  run("ACL SETUSER u !" + Bytes{hash_of_pw});
  EXPECT_EQ(client.run("AUTH u pw"), login_refused);
  run("ACL SETUSER u off");
  EXPECT_EQ(client.run("AUTH u second"), login_refused);
  EXPECT_EQ(client.run("ACL WHOAMI\r\nRESET\r\nACL WHOAMI"), "'u' | +RESET | 'default'");
}

TEST_F(AclRules, RequirepassIsTheDefaultUsersPassword) {
  run("CONFIG SET requirepass pw");
  EXPECT_THAT(run("ACL LIST"), HasSubstr(hash_of_pw));
  run("ACL SETUSER default resetpass >other");
  EXPECT_EQ(broker.connect().run("AUTH pw"), login_refused);
  run("CONFIG SET requirepass pw");
  EXPECT_EQ(broker.connect().run("AUTH other\r\nAUTH pw"), Bytes{login_refused} + " | +OK");
  EXPECT_THAT(run({"CONFIG", "SET", "requirepass", Bytes(5000, 'x')}), HasSubstr("4096 bytes at most"));
  run("ACL SETUSER default nopass off");
  EXPECT_THAT(broker.connect().run("PING"), StartsWith("-NOAUTH"));
}

TEST_F(AclRules, GenpassGivesFreshDigits) {
  EXPECT_THAT(run("ACL GENPASS"), testing::MatchesRegex("'[0-9a-f]{64}'"));
  EXPECT_NE(run("ACL GENPASS"), run("ACL GENPASS"));
  EXPECT_THAT(run("ACL GENPASS 5"), testing::MatchesRegex("'[0-9a-f]{2}'"));
  EXPECT_THAT(run("ACL GENPASS 4097"), StartsWith("-ERR"));
}

class AclFile : public AclRules {
 protected:
  AclFile() { EXPECT_NE(mkdtemp(folder.data()), nullptr); }
  ~AclFile() override { std::filesystem::remove_all(folder); }

  Bytes path() const { return folder + "/usérs.acl"; }
  void write(View text) const { std::ofstream{path()} << text; }
  void start_with(View text) {
    write(text);
    broker.settings.aclfile = path();
    broker.restart();
  }

  Bytes folder = testing::TempDir() + "millrace-acl-XXXXXX";
};

TEST_F(AclFile, ReadsAsPeopleSaveIt) {
  start_with("user u on >pw ~a (+get ~b) -debug\n");
  const Bytes clean = run("ACL LIST");
  start_with("\xef\xbb\xbf# Workers\r\n\r\n  user\tu on  >pw ~a (+get ~b) -debug # the only one\r\n#user v");
  EXPECT_EQ(run("ACL LIST"), clean);
  EXPECT_THAT(clean, HasSubstr("user u on"));
}

TEST_F(AclFile, AMistakeNamesItsLineAndChangesNothing) {
  start_with("user u on >pw +@all");
  const Bytes before = run("ACL LIST");
  for (const View line : {"user v on hunter2", "hunter2", "user v #hunter2", "user v <hunter2", "user >hunter2",
                          "user v >my +hunter2", "user v (>hunter2)", "user a"}) {
    write("user a\n\n" + Bytes{line});
    EXPECT_THAT(run("ACL LOAD"), testing::AllOf(HasSubstr(path() + ":3: "), Not(HasSubstr("hunter2")))) << line;
  }
  EXPECT_EQ(run("ACL LIST"), before);
  EXPECT_THROW(broker.restart(), server::ConfigError);
  std::filesystem::remove(path());
  EXPECT_THROW(broker.start(), server::ConfigError);
}

TEST_F(AclFile, OnlyWhatIsSavedSurvivesARestart) {
  EXPECT_THAT(run("ACL SAVE"), HasSubstr("not configured to use an ACL file"));
  start_with("");
  std::filesystem::permissions(path(), std::filesystem::perms{0640});
  run("ACL SETUSER u on >hunter2 +@read %R~a* (+set ~b)");
  EXPECT_THAT(run("INFO persistence"), HasSubstr("acl_unsaved_changes:1"));
  EXPECT_EQ(run("ACL SAVE"), "+OK");
  EXPECT_THAT(run("INFO persistence"), HasSubstr("acl_unsaved_changes:0"));
  const Bytes saved = run("ACL LIST");
  run("ACL SETUSER later");
  broker.restart();
  EXPECT_EQ(run("ACL LIST"), saved);
  EXPECT_THAT((std::ostringstream{} << std::ifstream{path()}.rdbuf()).str(), Not(HasSubstr("hunter2")));
  EXPECT_EQ(std::filesystem::status(path()).permissions(), std::filesystem::perms{0640});
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{folder}, {}), 1);
  std::filesystem::remove_all(folder);
  EXPECT_THAT(run("ACL SAVE"), StartsWith("-ERR cannot write the aclfile"));
}

TEST_F(AclFile, LoadingKeepsTheSessionsOfUsersWhoStay) {
  start_with("user u on >pw +@all ~*\nuser v on >pw +@all ~*");
  TestClient& stays = broker.connect();
  TestClient& goes = broker.connect();
  stays.run("AUTH u pw");
  goes.run("AUTH v pw");
  write("user u on >pw +@all ~a");
  EXPECT_EQ(run("ACL LOAD"), "+OK");
  EXPECT_TRUE(goes.closed());
  EXPECT_EQ(stays.run("GET a\r\nGET b"), "nil | " + Bytes{no_key});
}

TEST_F(AclFile, RequirepassHoldsWhateverTheFileSays) {
  broker.settings.requirepass = "pw";
  for (const View text : {"", "user default on nopass +@all", "user default on >old +@all"}) {
    start_with(text);
    EXPECT_EQ(run("AUTH old\r\nAUTH pw\r\nACL LOAD"), Bytes{login_refused} + " | +OK | +OK");
    EXPECT_THAT(broker.connect().run("PING"), StartsWith("-NOAUTH"));
  }
}

TEST_F(AclFile, NoUserIsOpenToOtherMachines) {
  const auto refusal = HasSubstr("would let other machines in without a password");
  broker.settings.bind = {"0.0.0.0"};
  EXPECT_THROW(start_with("user u on >pw"), server::ConfigError);
  EXPECT_THROW(start_with("user default off\nuser u on nopass"), server::ConfigError);
  start_with("user default on >pw +@all\nuser spare off nopass");
  run("AUTH pw");
  const Bytes before = run("ACL LIST");
  for (const View request :
       {"ACL SETUSER u on nopass", "ACL SETUSER spare on", "ACL SETUSER default nopass", "CONFIG SET requirepass ''"}) {
    EXPECT_THAT(run(request), refusal) << request;
  }
  write("");
  EXPECT_THAT(run("ACL LOAD"), refusal);
  EXPECT_EQ(run("ACL LIST"), before);
}

}  // namespace
}  // namespace millrace::test
