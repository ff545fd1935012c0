// Secrets, the environment, `millrace config`, and the conversion of a redis.conf.

#include <gmock/gmock.h>

#include <fstream>

#include "server/broker.h"
#include "server/config/command_line.h"
#include "server/config/documents.h"
#include "server/config/messages.h"
#include "tests/support/command_test.h"
#include "tests/support/server_process.h"

namespace millrace::server {
namespace {

using namespace std::literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Configuration : public testing::Test {
 protected:
  using Texts = std::vector<std::string>;

  std::string file(View text, const std::string& name = "é.toml") const {
    const std::string path = folder_.path() / name;
    std::ofstream{path, std::ios::binary} << text;
    return path;
  }

  static Invocation run(const Texts& arguments, const Texts& variables = {}) {
    std::vector<const char*> argv{"millrace"};
    for (const std::string& argument : arguments) argv.push_back(argument.c_str());
    std::vector<const char*> environment(variables.size() + 1);
    std::ranges::transform(variables, environment.begin(), [](const std::string& each) { return each.c_str(); });
    return parse_command_line(static_cast<int>(argv.size()), argv.data(), environment.data());
  }

  static Settings settings(const Texts& arguments, const Texts& variables = {}) {
    return std::get<Settings>(run(arguments, variables));
  }

  static std::string refusal(const Texts& arguments, const Texts& variables = {}) {
    try {
      run(arguments, variables);
    } catch (const ConfigError& error) {
      return error.what();
    }
    return "accepted";
  }

  PrintText convert(View conf) const { return std::get<PrintText>(run({"config", file(conf, "redis.conf")})); }

  Settings converted(View conf, const Texts& variables = {}) const {
    return settings({"--config", file(convert(conf).text)}, variables);
  }

  test::TempFolder folder_;
};

TEST_F(Configuration, FlagsWinOverVariablesAndThoseOverTheFile) {
  const Settings got = settings({"--port", "3"}, {"MILLRACE_CONFIG=" + file("port = 1\ntimeout = 1\nmaxclients = 1"),
                                                  "MILLRACE_PORT=2", "MILLRACE_TIMEOUT=2\r", "MILLRACE_MAXCLIENTS="});
  EXPECT_EQ(got, (Settings{.port = 3, .maxclients = 1, .timeout = 2}));
  EXPECT_THAT(refusal({}, {"MILLRACE_TCP_KEEPALIVE=soon"}), StartsWith("MILLRACE_TCP_KEEPALIVE: tcp-keepalive must"));
}

TEST_F(Configuration, TheVariablesOfAKubernetesServiceAreNoSettings) {
  EXPECT_EQ(settings({}, {"MILLRACE_PORT=tcp://10.0.0.1:6379", "MILLRACE_SERVICE_PORT=6379", "MILLRACE=x"}),
            Settings{});
  EXPECT_EQ(settings({}, {"MILLRACE_REQUIREPASS=tcp://x"}).requirepass, "tcp://x");
}

TEST_F(Configuration, ASecretFileReadsTheSameHoweverItWasSaved) {
  for (const View text : {" sé cret ", " sé cret \n", " sé cret \r\n\r\n", "\xEF\xBB\xBF sé cret \r\n"}) {
    EXPECT_EQ(settings({"--requirepass-file", file(text)}).requirepass, " sé cret ");
    EXPECT_EQ(settings({}, {"MILLRACE_TLS_KEY_FILE_PASS_FILE=" + file(text)}).tls_key_file_pass, " sé cret ");
  }
}

TEST_F(Configuration, ABadSecretFileNeverMeansNoPassword) {
  EXPECT_THAT(refusal({"--requirepass-file", file("\n")}), HasSubstr("is empty"));
  EXPECT_THAT(refusal({"--requirepass-file", folder_.path() / "none"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({"--requirepass-file", file("\xFF\xFEp\0w\0"sv)}), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal({"--requirepass-file", file("hunter2\nmore")}),
              AllOf(HasSubstr("one line"), Not(HasSubstr("hunter"))));
}

TEST_F(Configuration, ASecretAndItsFileOverrideEachOtherButNotInOnePlace) {
  const std::string secret = file("filed", "secret");
  EXPECT_EQ(settings({"--requirepass", "flag"}, {"MILLRACE_REQUIREPASS_FILE=" + secret}).requirepass, "flag");
  EXPECT_EQ(settings({"--requirepass-file", secret}, {"MILLRACE_REQUIREPASS=variable"}).requirepass, "filed");
  EXPECT_EQ(settings({"--requirepass-file", ""}, {"MILLRACE_REQUIREPASS=variable"}).requirepass, "variable");
  EXPECT_THAT(refusal({"--requirepass", "x", "--requirepass-file", secret}), HasSubstr("not both"));
}

TEST_F(Configuration, RedisWayToTurnThePlainPortOffOpensNone) {
  EXPECT_THAT(refusal({"--port", "0", "--tls-port", "6379"}), HasSubstr("set port to off"));
  EXPECT_THAT(refusal({"--port", "0", "--unixsocket", "s"}), HasSubstr("set port to off"));
  EXPECT_THAT(refusal({"--port", "off"}), HasSubstr("no client could connect"));
  EXPECT_EQ(converted("port 0\ntls-port 0\nunixsocket /run/s").port, std::nullopt);
}

TEST_F(Configuration, TlsNeedsItsFiles) {
  EXPECT_THAT(refusal({"--tls-port", "1"}), HasSubstr("needs tls-cert-file and tls-key-file"));
  EXPECT_THAT(refusal({"--tls-port=1", "--tls-cert-file=c", "--tls-key-file=k"}), HasSubstr("set tls-ca-cert-file"));
  EXPECT_THAT(refusal({"--tls-protocols", "TLSv1.1 TLSv1.2"}), HasSubstr("TLSv1.2, TLSv1.3 or both"));
}

TEST_F(Configuration, WhatIsPrintedReadsBackTheSame) {
  const Texts unusual{"--port=off",
                      "--unixsocket=/a \"b\"\\\n'c' é",
                      "--unixsocketperm=0660",
                      "--bind=localhost -::1",
                      "--appendonly=no",
                      "--maxmemory=1500k",
                      "--tls-protocols=tlsv1.3",
                      "--list-max-ziplist-size=-5",
                      "--notify-keyspace-events=KEA",
                      "--dir=123",
                      "--requirepass-file=" + file("x", "secret")};
  for (Texts flags : {Texts{}, unusual}) {
    const Settings wanted = settings(flags);
    flags.insert(flags.begin(), "config");
    const std::string printed = std::get<PrintText>(run(flags)).text;
    EXPECT_EQ(settings({"--config", file(printed)}), wanted) << printed;
    EXPECT_EQ(std::get<PrintText>(run({"config", file(printed)})).text, printed);
  }
  EXPECT_THAT(refusal({"config", "--dir", "caf\xE9"}), HasSubstr("dir is not UTF-8"));
}

TEST_F(Configuration, APrintedFileHasNoSecretAndDoesNotRunWithoutIt) {
  const std::string printed =
      std::get<PrintText>(run({"config", "--tls-key-file-pass=hunter2"}, {"MILLRACE_REQUIREPASS=hunter2"})).text;
  EXPECT_THAT(printed,
              AllOf(Not(HasSubstr("hunter2")), HasSubstr("\nrequirepass-file = \"/etc/millrace/requirepass\"")));
}

TEST_F(Configuration, ARedisConfInPlaceOfTomlIsToldHowToConvert) {
  const std::string path = file("port 6379\n", "redis.conf");
  EXPECT_THAT(refusal({"--config", path}), HasSubstr("millrace config " + quote(path)));
  EXPECT_THAT(refusal({path}), HasSubstr("millrace config " + quote(path)));
  EXPECT_THAT(refusal({"config", file("# port 1", "x.conf")}), HasSubstr("no directive"));
  EXPECT_THAT(refusal({"config", file("port = 1", "settings")}), HasSubstr("this is TOML"));
}

TEST_F(Configuration, ARedisConfConvertsTheSameHoweverItWasSaved) {
  const Settings wanted{.port = 7000, .bind = {"127.0.0.1", "-::1"}, .maxmemory = gib, .unixsocket = "/run/mé s"};
  for (const View conf : {"port 7000\nmaxmemory 1gb\nunixsocket \"/run/mé s\"\n",
                          "\xEF\xBB\xBFPORT\t7000 \r\n\r\n  # Mémoire\r\nmaxmemory 1GB\r\nunixsocket '/run/mé s'",
                          "# Redis\rport 1\rport 7000\rmaxmemory 1Gb\runixsocket \"/run/m\\xc3\\xa9 s\"\r"}) {
    EXPECT_EQ(converted(conf), wanted) << conf;
  }
}

TEST_F(Configuration, IncludesAreReadInPlace) {
  file("port 2\ntimeout 2\nlua-time-limit 2", "a.inc");
  file("timeout 3", "b.inc");
  const Settings got = converted("port 1\ninclude *.inc\ninclude none/*.conf\nbusy-reply-threshold 4");
  EXPECT_EQ(got.port, 2);
  EXPECT_EQ(got.timeout, 3);
  EXPECT_EQ(got.busy_reply_threshold, 4);
  EXPECT_THAT(refusal({"config", file("include loop.conf", "loop.conf")}), HasSubstr("include itself"));
  EXPECT_THAT(refusal({"config", file("include gone.conf", "x.conf")}), HasSubstr("gone.conf"));
}

TEST_F(Configuration, AConversionIsNeverLessSafeInSilence) {
  const auto attention = [](const char* words) { return Contains(AllOf(StartsWith("ATTENTION"), HasSubstr(words))); };
  const Settings stock = converted("appendonly no\nappendfsync everysec\nsave 60 1");
  EXPECT_TRUE(stock.appendonly);
  EXPECT_EQ(stock.appendfsync, AppendFsync::always);
  EXPECT_EQ(converted("appendonly yes\nappendfsync no").appendfsync, AppendFsync::no);
  EXPECT_THAT(convert("appendonly yes\nappendfsync no").notes, attention("power cut"));
  EXPECT_THAT(converted("bind 0.0.0.0\nprotected-mode no").bind, ElementsAre("127.0.0.1", "-::1"));
  EXPECT_THAT(convert("protected-mode no").notes, attention("loopback only"));
  EXPECT_THAT(convert("rename-command FLUSHALL \"\"\nrename-command CONFIG x").notes, attention("-flushall -config"));
  EXPECT_THAT(convert("user default off").notes, attention("`user` lines"));
  EXPECT_THAT(convert("replicaof 10.0.0.1 6379").notes, attention("takes writes"));
  EXPECT_EQ(converted("replicaof 10.0.0.1 6379\nmasteruser a\nmasterauth b"), converted("hz 10"));
  EXPECT_THAT(convert("requirepas x").notes, attention("requirepas was dropped"));
  EXPECT_THAT(convert("acl-pubsub-default allchannels").notes, attention("add &*"));
  EXPECT_THAT(convert("acl-pubsub-default resetchannels").notes, Not(attention("")));
  EXPECT_TRUE(converted("tls-auth-clients-user CN").tls_auth_clients_user);
  EXPECT_THAT(convert("databases 64").notes, attention("databases must be 16"));
  EXPECT_THAT(convert("cluster-enabled no\nhz 10").notes, Not(attention("")));
}

TEST_F(Configuration, AConversionCarriesTlsAndLimitsOver) {
  const Settings got = converted(
      "port 0\ntls-port 6379\ntls-cert-file c\ntls-key-file k\ntls-auth-clients no\ntls-protocols \"TLSv1.1 TLSv1.2\"\n"
      "requirepass x\nclient-output-buffer-limit normal 0 0 0 pubsub 8mb 1mb 60\ndir /var/lib/redis",
      {"MILLRACE_REQUIREPASS=x"});
  EXPECT_EQ(got.port, std::nullopt);
  EXPECT_EQ(got.tls_port, 6379);
  EXPECT_EQ(got.tls_protocols, TlsVersions::only_1_2);
  EXPECT_EQ(got.pubsub_output_limit, 8 * mib);
  EXPECT_EQ(got.dir, "/var/lib/millrace");
  EXPECT_THAT(got.bind, ElementsAre("0.0.0.0", "-::"));
}

TEST_F(Configuration, AConversionShowsNoSecretAndForgesNoSetting) {
  const PrintText result = convert(
      "requirepass hunter2\nmasterauth hunter2\nuser a on >hunter2\nrename-command CONFIG hunter2\n"
      "tls-key-file-pass hunter2\nrename-command \"a\\nappendonly = false\" x");
  EXPECT_THAT(result.text, AllOf(Not(HasSubstr("hunter2")), Not(HasSubstr("\nappendonly"))));
  EXPECT_THAT(result.notes, Not(Contains(HasSubstr("hunter2"))));
  for (const View conf : {"requirepass \"hunter2", "requirepass\nhunter2", "hunter2"}) {
    EXPECT_THAT(refusal({"config", file(conf, "x.conf")}), AllOf(HasSubstr("x.conf:1: "), Not(HasSubstr("hunter2"))));
  }
}

TEST_F(Configuration, ThePackagedFileIsValidWithEveryExampleOn) {
  std::ifstream sample{MILLRACE_SOURCE_DIR "/packaging/millrace.toml"};
  std::string text;
  for (std::string line; std::getline(sample, line);) {
    text += line.substr(line.size() > 1 && line[0] == '#' && line[1] != ' ' ? 1 : 0) + '\n';
  }
  const Settings got = settings({"--config", file(text), "--requirepass", "x", "--appendfsync", "always"});
  EXPECT_EQ(got.dir, "/var/lib/millrace");
  EXPECT_EQ(got.unixsocketperm, 0660);
}

TEST_F(Configuration, HelpIsShort) {
  const std::string help = std::get<PrintText>(run({"--help"})).text;
  EXPECT_LT(std::ranges::count(help, '\n'), 50);
  EXPECT_THAT(help, AllOf(HasSubstr("  backup "), HasSubstr("tls-cert-file"), Not(HasSubstr("listpack"))));
}

using LiveStorageSettings = test::CommandTest;

TEST_F(LiveStorageSettings, AClientCanLengthenHistoryButNotShortenIt) {
  broker.settings.history_seconds = 0;
  broker.restart();
  const auto history_after_compaction = [&] {
    run("RPUSH q job");
    broker.compact();
    return broker.broker().storage().status().history_size;
  };
  EXPECT_EQ(history_after_compaction(), 0);
  EXPECT_EQ(run("CONFIG SET history-seconds 60 history-size 1gb"), "+OK");
  EXPECT_GT(history_after_compaction(), 0);
  EXPECT_THAT(run("CONFIG SET history-seconds 59"), HasSubstr("can only be raised"));
  EXPECT_THAT(run("CONFIG SET history-size 1g"), HasSubstr("can only be raised"));
}

TEST_F(LiveStorageSettings, ALowerFloorStartsACompaction) {
  broker.settings.auto_aof_rewrite_min_size = gib;
  broker.restart();
  const auto compactions = [&] {
    for (int i = 0; i < 10; ++i) broker.advance(1s);
    return broker.broker().storage().status().compactions;
  };
  run({"RPUSH", "q", Bytes(20 * kib, 'x')});
  EXPECT_EQ(compactions(), 0);
  run("CONFIG SET auto-aof-rewrite-min-size 16kb");
  EXPECT_EQ(compactions(), 1);
}

TEST(Printable, OnlyWhatCouldForgeALineIsEscaped) {
  EXPECT_EQ(printable(R"(a "é" \ 字)"), R"(a "é" \ 字)");
  EXPECT_EQ(printable("a\r\n\x1b[2J\xE2\x80\xA8\xC2\x85"), R"(a\r\n\x1b[2J\u2028\x85)");
  EXPECT_EQ(printable("\xFF\n\xE2\n\xF0"), R"(\xff\n\xe2\n\xf0)");
}

}  // namespace
}  // namespace millrace::server
