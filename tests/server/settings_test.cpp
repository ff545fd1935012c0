#include "server/config/settings.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "server/config/command_line.h"
#include "server/config/declaration.h"
#include "server/config/documents.h"
#include "server/own_address.h"

namespace millrace::server {
namespace {

using namespace std::literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;

using Arguments = std::vector<std::string>;

Invocation invoke_with(const Arguments& arguments) {
  std::vector<const char*> argv{"millrace"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  return parse_command_line(static_cast<int>(argv.size()), argv.data());
}

Settings parse(const Arguments& arguments) { return std::get<Settings>(invoke_with(arguments)); }

std::string error_of(const Arguments& arguments) {
  try {
    invoke_with(arguments);
  } catch (const ConfigError& error) {
    return error.what();
  }
  ADD_FAILURE() << "accepted " << testing::PrintToString(arguments);
  return {};
}

TEST(Settings, DefaultsAreLocalAndDurable) {
  const std::string dir = std::filesystem::current_path() / "millrace-data";
  EXPECT_THAT(list_settings(parse({})),
              IsSupersetOf(decltype(list_settings({})){{"port", "6379"},
                                                       {"bind", "127.0.0.1"},
                                                       {"dir", dir},
                                                       {"appendonly", "yes"},
                                                       {"appendfsync", "always"},
                                                       {"maxclients", "10000"},
                                                       {"proto-max-bulk-len", "536870912"},
                                                       {"client-query-buffer-limit", "1073741824"},
                                                       {"pubsub-output-limit", "33554432"},
                                                       {"auto-aof-rewrite-min-size", "134217728"},
                                                       {"loglevel", "notice"}}));
}

TEST(Settings, EachFlagSetsItsMember) {
  const Settings expected{.port = 7000,
                          .bind = {"10.0.0.1"},
                          .dir = "/my data",
                          .appendonly = false,
                          .appendfsync = AppendFsync::everysec,
                          .requirepass = "[a, b]",
                          .maxclients = 5,
                          .proto_max_bulk_len = 2 * mib,
                          .client_query_buffer_limit = 3 * mib,
                          .pubsub_output_limit = 4 * mib,
                          .auto_aof_rewrite_min_size = 0,
                          .loglevel = LogLevel::warning};
  EXPECT_EQ(
      parse({"--port=7000", "--bind=10.0.0.1", "--dir=/my data", "--appendonly=NO", "--appendfsync=EverySec",
             "--requirepass=[a, b]", "--maxclients=5", "--proto-max-bulk-len=2mb", "--client-query-buffer-limit=3mb",
             "--pubsub-output-limit=4mb", "--auto-aof-rewrite-min-size=0", "--loglevel=warning"}),
      expected);

  Settings copy{.requirepass = expected.requirepass};
  for (const auto& [name, value] : list_settings(expected)) set_setting(copy, name, value);
  EXPECT_EQ(copy, expected) << "what is listed can be set again";
}

TEST(Settings, TheLastOfARepeatedFlagWins) {
  EXPECT_EQ(parse({"--port", "1", "--port", "2"}).port, 2);
  EXPECT_EQ(parse({"--requirepass", "a", "--requirepass", ""}).requirepass, "");
}

TEST(Settings, SizesTakeRedisUnits) {
  const std::vector<std::pair<std::string, size_t>> sizes{
      {"17", 17},        {"17b", 17},        {"1k", 1000},          {"1Kb", 1024},
      {"2M", 2'000'000}, {"64mb", 64 * mib}, {"3g", 3'000'000'000}, {"1GB", gib}};
  for (const auto& [text, bytes] : sizes) {
    EXPECT_EQ(parse({"--auto-aof-rewrite-min-size", text}).auto_aof_rewrite_min_size, bytes) << text;
  }
  for (const char* text : {"", "mb", "-1", "1.5gb", "1 mb", "1tb", "1mbb", "0x10", "8589934592gb", "17179869185gb",
                           "9223372036854775808", "99999999999999999999"}) {
    EXPECT_THAT(error_of({"--auto-aof-rewrite-min-size", text}), HasSubstr("must be a size of 0 or more")) << text;
  }
}

TEST(Settings, AWrongValueIsToldWhatIsAllowed) {
  EXPECT_EQ(error_of({"--port", "65536"}), R"(port must be a whole number from 0 to 65535, or off, not "65536")");
  EXPECT_EQ(error_of({"--appendfsync", "often"}), R"(appendfsync must be always, everysec or no, not "often")");
  EXPECT_EQ(error_of({"--maxclients", "0"}), R"(maxclients must be a whole number of 1 or more, not "0")");
  EXPECT_EQ(error_of({"--dir", ""}), R"(dir must be a path, not "")");
  EXPECT_EQ(parse({"--proto-max-bulk-len", "1gb"}).proto_max_bulk_len, gib);
  EXPECT_THAT(error_of({"--proto-max-bulk-len", "1073741825"}), HasSubstr("from 1mb to 1gb"));
  EXPECT_THAT(error_of({"--proto-max-bulk-len", "1m"}), HasSubstr("from 1mb to 1gb"));
}

TEST(Settings, AMessageIsOneShortLine) {
  EXPECT_THAT(error_of({"--port", "1\r\n2"}), HasSubstr(R"("1\r\n2")"));
  EXPECT_LT(error_of({"--port", std::string(10'000, '9')}).size(), 200U);
}

TEST(Settings, ARefusedValueChangesNothing) {
  Settings settings;
  EXPECT_THROW(set_setting(settings, "bind", "::1 nowhere"), ConfigError);
  EXPECT_THROW(set_setting(settings, "bind", "::1\0x"sv), ConfigError);
  EXPECT_THROW(set_setting(settings, "dir", "a\0b"sv), ConfigError);
  EXPECT_THROW(set_setting(settings, "prot", "1"), ConfigError);
  EXPECT_EQ(settings, Settings{});
}

TEST(Settings, BindTakesSeveralAddresses) {
  const auto both = ElementsAre("127.0.0.1", "::1");
  EXPECT_THAT(parse({"--bind", "127.0.0.1 ::1"}).bind, both);
  EXPECT_THAT(parse({"--bind", "127.0.0.1", "::1", "--port", "1"}).bind, both);
  EXPECT_THAT(parse({"--bind", "LocalHost", "--bind", "0:0::1", "--bind", "127.0.0.1"}).bind, both);
  EXPECT_THAT(parse({"--bind", "* ::*", "--requirepass", "x"}).bind, ElementsAre("0.0.0.0", "::"));
  for (const char* text : {"", " ", "example.com", "127.0.0.1:6379", "127.1", "127.0.0.256"}) {
    EXPECT_THAT(error_of({"--bind", text}), StartsWith("bind must be one or more IP addresses")) << text;
  }
}

TEST(Settings, OnlyLoopbackIsServedWithoutAPassword) {
  EXPECT_EQ(parse({"--bind", "127.8.9.1 ::1 ::ffff:7f00:1"}).bind.size(), 3U);
  for (const char* text : {"*", "::", "0.0.0.0", "127.0.0.1 10.0.0.1", "::ffff:10.0.0.1", "127::1", "::127.0.0.1"}) {
    EXPECT_THAT(error_of({"--bind", text}), HasSubstr("set requirepass")) << text;
    EXPECT_THAT(error_of({"--bind", text, "--requirepass", ""}), HasSubstr("set requirepass")) << text;
    EXPECT_EQ(parse({"--bind", text, "--requirepass", "x"}).requirepass, "x");
  }
}

TEST(Settings, EtcdUrlsAreCompleted) {
  EXPECT_THAT(parse({"--group", "jobs", "--etcd", "a,HTTPS://b/,http://c:1", "::1", "--etcd", "[::1]:2379"}).etcd,
              ElementsAre("http://a:2379", "https://b:2379", "http://c:1", "http://[::1]:2379"));
  for (const char* text : {"grpc://a", "http://", "a:0", "a:65536", "http://a/v3", "a?b", "a:b:c", "a\r\nb"}) {
    EXPECT_THAT(error_of({"--group", "jobs", "--etcd", text}), StartsWith("etcd must be URLs")) << text;
  }
  for (const char* flag : {"--etcd", "--replicaof", "--announce-address"}) {
    EXPECT_THAT(error_of({flag, "http://root:hunter2@a:2379"}), Not(HasSubstr("hunter2")));
  }
}

TEST(Settings, AGroupsNameIsOneWord) {
  EXPECT_EQ(parse({"--etcd", "a", "--group", "Jobs-eu_1.a"}).group, "Jobs-eu_1.a");
  for (const std::string& text : Arguments{"a/b", "a b", "a,b", "a\n", "é", std::string(65, 'a')}) {
    EXPECT_THAT(error_of({"--etcd", "a", "--group", text}), StartsWith("group must be a name")) << text;
  }
}

TEST(Settings, ReplicaofIsWrittenAsInRedisOrAsAnAddress) {
  EXPECT_EQ(parse({"--replicaof", "a", "1"}).replicaof, "a:1");
  EXPECT_EQ(parse({"--replicaof", "a:1"}).replicaof, "a:1");
  EXPECT_EQ(parse({"--replicaof", "::1 1"}).replicaof, "[::1]:1");
  EXPECT_EQ(parse({"--replicaof", "no", "one"}).replicaof, "");
  EXPECT_THAT(list_settings({.replicaof = "[::1]:1"}), testing::Contains(testing::Pair("replicaof", "::1 1")));
  for (const char* text : {"a", "::1", "a 0", "a 65536", "a:1 2", "a 1 2", " 1", "a/b 1"}) {
    EXPECT_THAT(error_of({"--replicaof", text}), StartsWith("replicaof must be HOST:PORT")) << text;
  }
}

TEST(Settings, AnAnnouncedAddressNamesOneHost) {
  for (const char* text : {"node-1.example", "10.0.0.1:7000", "fd00::1", "[fd00::1]", "[fd00::1]:7000"}) {
    EXPECT_EQ(parse({"--announce-address", text}).announce_address, text);
  }
  for (const char* text : {"0.0.0.0", "[::]:1", "*", "a:", ":1", "a b"}) {
    EXPECT_THAT(error_of({"--announce-address", text}), StartsWith("announce-address must be")) << text;
  }
}

TEST(Settings, WhatIsNotAnnouncedIsWorkedOut) {
  EXPECT_EQ(own_address({}), "127.0.0.1:6379");
  EXPECT_EQ(own_address({.bind = {"::"}}), "[::1]:6379");
  EXPECT_EQ(own_address({.bind = {"127.0.0.1", "::", "10.0.0.1"}, .tls_port = 7}), "10.0.0.1:7");
  EXPECT_EQ(own_address({.announce_address = "fd00::1"}), "[fd00::1]:6379");
  EXPECT_EQ(own_address({.tls_port = 7, .announce_address = "a:8"}), "a:8");
  EXPECT_EQ(own_address({.port = std::nullopt}), "unixsocket.invalid:1");
}

TEST(Settings, WhatAGroupOrACopyNeedsIsNamed) {
  EXPECT_THAT(error_of({"--group=g"}), StartsWith("group needs etcd"));
  EXPECT_THAT(error_of({"--etcd=a"}), StartsWith("etcd needs group"));
  EXPECT_THAT(error_of({"--replicaof=a:1", "--appendonly=no"}), StartsWith("replicaof needs appendonly"));
  const std::vector<std::pair<Arguments, std::string>> mistakes{
      {{"--appendonly=no"}, "group needs appendonly yes"},
      {{"--appendfsync=everysec"}, "group needs appendonly yes and appendfsync always"},
      {{"--port=off", "--unixsocket=s"}, "group needs port or tls-port"},
      {{"--replicaof=a:1"}, "set replicaof or group"},
      {{"--etcd-password=p"}, "etcd-user and etcd-password"},
      {{"--etcd-cert-file=c"}, "etcd-cert-file and etcd-key-file"},
      {{"--etcd-ca-cert-file=c"}, "there are certificates for etcd"}};
  for (auto [arguments, message] : mistakes) {
    arguments.insert(arguments.end(), {"--group=g", "--etcd=a"});
    EXPECT_THAT(error_of(arguments), StartsWith(message));
  }
}

TEST(Settings, AnUnknownFlagGetsTheNearestName) {
  EXPECT_EQ(error_of({"--prot", "1"}), R"(unknown flag "--prot"; the nearest valid name is --port)");
  const std::vector<std::pair<std::string, std::string>> mistakes{{"--append-only=no", "--appendonly"},
                                                                  {"--MAXCLIENTS", "--maxclients"},
                                                                  {"--conf", "--config"},
                                                                  {"--pubsub", "--pubsub-output-limit"},
                                                                  {"-port", "--port"},
                                                                  {"--verison", "--version"}};
  for (const auto& [typed, meant] : mistakes) EXPECT_THAT(error_of({typed}), HasSubstr("valid name is " + meant));
}

TEST(Settings, AFlagIsNeverTakenForAValue) {
  EXPECT_THAT(error_of({"--requirepass", "--port=7000"}), StartsWith("--requirepass: needs a value"));
  EXPECT_THAT(error_of({"--dir=", "--appendonly=no"}), StartsWith("--dir: needs a value"));
  EXPECT_THAT(error_of({"--port"}), AllOf(StartsWith("--port"), HasSubstr("missing")));
}

TEST(Settings, AStrayArgumentIsRefused) {
  EXPECT_THAT(error_of({"millrace.toml"}), AllOf(HasSubstr("millrace.toml"), HasSubstr("--config FILE")));
  EXPECT_THAT(error_of({"--dir", "my", "data"}), HasSubstr("put quotes around"));
  EXPECT_THAT(error_of({"--", "x"}), HasSubstr("belongs to no flag"));
  EXPECT_THAT(error_of({"--bind", "127.0.0.1", "-::1"}), HasSubstr("looks like a flag"));
  EXPECT_THAT(error_of({"--port 7000"}), StartsWith("--port and its value must be two arguments"));
}

TEST(Settings, APasswordAmongTheFlagsIsNeverShown) {
  const std::vector<Arguments> mistakes{{"--requirepas", "hunter2"},
                                        {"--requirepas=hunter2"},
                                        {"--requirepass hunter2"},
                                        {"--requirepass", "my", "hunter2"},
                                        {"--port", "--requirepass=hunter2"},
                                        {"--config", "--requirepass=hunter2"},
                                        {"--dir", "--requirepass", "hunter2"},
                                        {"-ahunter2"}};
  for (const Arguments& arguments : mistakes) EXPECT_THAT(error_of(arguments), Not(HasSubstr("hunter2")));
  for (const auto& [name, value] : list_settings(parse({"--requirepass", "hunter2"}))) {
    EXPECT_NE(name, "requirepass");
    EXPECT_THAT(value, Not(HasSubstr("hunter2")));
  }
}

TEST(Settings, HelpAndTheReferenceNameEverySetting) {
  const std::string help = std::get<PrintText>(invoke_with({"--help-all"})).text;
  for (const auto& [name, value] : list_settings({})) {
    EXPECT_THAT(help, testing::ContainsRegex("--" + name + "[ ,]"));
    EXPECT_THAT(settings_reference(), HasSubstr(" `" + name + "` "));
  }
  EXPECT_THAT(help, HasSubstr("Default: 512mb"));
  EXPECT_THAT(settings_reference(), HasSubstr("| `requirepass` | none |"));
  EXPECT_THAT(settings_reference(), HasSubstr("| `dir` | `./millrace-data` |"));
}

TEST(Settings, VersionAndReferenceDoNotServe) {
  EXPECT_EQ(std::get<PrintText>(invoke_with({"--version"})).text, "millrace " MILLRACE_VERSION "\n");
  EXPECT_EQ(std::get<Reference>(invoke_with({"reference", "commands"})), Reference::commands);
  EXPECT_EQ(std::get<Reference>(invoke_with({"reference", "settings"})), Reference::settings);
  EXPECT_THAT(error_of({"reference", "other"}), HasSubstr("commands,settings"));
  EXPECT_THAT(error_of({"reference"}), HasSubstr("page is required"));
}

class ConfigFile : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  Arguments file(View text) const {
    std::ofstream{path_, std::ios::binary} << text;
    return {"--config", path_};
  }

  const std::string path_ = testing::TempDir() + "réglages " + std::to_string(getpid()) + ".toml";
};

TEST_F(ConfigFile, TakesTomlTypesAndText) {
  const Settings expected{.port = 7000, .bind = {"127.0.0.1", "::1"}, .appendonly = false, .pubsub_output_limit = 2048};
  EXPECT_EQ(parse(file("port = 7000\nbind = ['localhost', '::1']\nappendonly = false\npubsub-output-limit = 2_048")),
            expected);
  EXPECT_EQ(parse(file("port = '7000'\nbind = 'localhost ::1'\nappendonly = 'no'\npubsub-output-limit = '2KB'")),
            expected);
  EXPECT_EQ(parse(file("")), Settings{});
}

TEST_F(ConfigFile, FlagsWinWhereverTheyStand) {
  file("port = 1\nmaxclients = 2\nbind = '*'");
  EXPECT_EQ(parse({"--port", "3", "--config", path_, "--bind", "::1"}),
            (Settings{.port = 3, .bind = {"::1"}, .maxclients = 2}));
  EXPECT_THAT(parse({"--config", path_, "--requirepass", "x"}).bind, ElementsAre("0.0.0.0"));
  EXPECT_THAT(error_of({"--config", path_}), HasSubstr("set requirepass"));
}

TEST_F(ConfigFile, ReadsAsWindowsSavesIt) {
  EXPECT_EQ(parse(file("\xEF\xBB\xBFport = 7000\r\n\r\n# Données\r\ndir = \"/srv/données\"  \r\n")),
            (Settings{.port = 7000, .dir = "/srv/données"}));
}

TEST_F(ConfigFile, AMistakeIsGivenItsLine) {
  EXPECT_EQ(error_of(file("port = 1\r\n\r\napendfsync = 'no'")),
            path_ + R"(:3: unknown setting "apendfsync"; the nearest valid name is appendfsync)");
  EXPECT_EQ(error_of(file("\nport = -1")),
            path_ + R"(:2: port must be a whole number from 0 to 65535, or off, not "-1")");
}

TEST_F(ConfigFile, TheCauseOfAMistakeIsNamed) {
  const std::vector<std::pair<View, std::string>> mistakes{
      {"# Redis\nbind 127.0.0.1 -::1\n", ":2: expected name = value; the file must be TOML, not redis.conf"},
      {"\xFF\xFEp\0o\0r\0t\0"sv, ": this is UTF-16"},
      {"port = 1\ndir = 'caf\xE9'\n", ":2: this is not UTF-8"},
      {"port\u00A0= 1\n", ":1: this line has a special space"},
      {"port = 1\rdir = 'a'\r", ":1: this line has a control character"},
      {"# Millrace\rport = 1\r", ":1: this line has a control character"},
      {"dir = 'a\nport = 1\n", ":1: this line has a control character or an unclosed quote"},
      {"port = 1\nport = 2\n", ":2: this name is already set"},
      {R"(dir = "C:\data")", ":1: a backslash"},
      {R"(dir = "C:\Users")", ":1: a backslash"},
      {"appendonly = yes\nport = 1\n", ":1: this is not valid TOML"},
      {"[server]\nport = 1\n", R"(:1: "server" is a section)"},
      {"requirepass = false", ":1: requirepass must be text, in quotes"},
      {"requirepass = 1_000", ":1: requirepass must be text, in quotes"},
      {"appendfsync = false", ":1: appendfsync must be always, everysec or no, in quotes"},
      {"port = 1.5", ":1: port must be a whole number"},
      {"port = [1]", ":1: port must be a whole number"},
      {"bind = []", ":1: bind must be one or more"},
      {"bind = ['::1', 2]", ":1: bind must be one or more"}};
  for (const auto& [text, message] : mistakes) EXPECT_THAT(error_of(file(text)), StartsWith(path_ + message));
}

TEST_F(ConfigFile, WhatCannotBeReadIsNamed) {
  EXPECT_THAT(error_of({"--config", path_}), AllOf(HasSubstr(path_), HasSubstr("No such file")));
  EXPECT_THAT(error_of({"--config", testing::TempDir()}), HasSubstr("Is a directory"));
  EXPECT_EQ(parse(file(std::string(mib, ' '))), Settings{});
  EXPECT_THAT(error_of(file(std::string(mib + 1, ' '))), HasSubstr("at most 1mb"));
}

TEST_F(ConfigFile, APasswordIsNeverShown) {
  for (const View text : {"requirepass 9876", "requirepas = '9876'", "requirepass = 9876", "requirepass = '9876",
                          "requirepass = t9876", "requirepass = 98769876987698769876987", "requirepass = ['9876']",
                          "requirepass = 9.876e9876", "requirepass = 'a'\nrequirepass = '9876'"}) {
    EXPECT_THAT(error_of(file(text)).substr(path_.size()), Not(HasSubstr("987"))) << text;
  }
}

}  // namespace
}  // namespace millrace::server
