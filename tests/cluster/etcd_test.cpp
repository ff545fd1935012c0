// The client and the coordinator, against a real etcd.

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "cluster/etcd/announcer.h"
#include "tests/cluster/etcd_server.h"

namespace millrace::test::with_etcd {
namespace {

using namespace std::chrono_literals;
using namespace cluster::etcd;
using cluster::Change;
using cluster::Entries;
using cluster::EtcdOptions;
using nlohmann::json;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Values = std::map<Bytes, Bytes>;

const Bytes prefix = "/test/";

Values values_of(const Entries& entries) {
  Values values;
  for (const auto& [key, entry] : entries) values[key] = entry.value;
  return values;
}

Change put(const Bytes& key, const Bytes& value) { return {.writes = {{key, value}}}; }

/// Works on etcd behind the coordinator's back.
struct Outsider {
  explicit Outsider(EtcdOptions options, const Bytes& its_prefix = prefix)
      : endpoints{std::move(options)}, client{endpoints, its_prefix, 10s} {}

  Values values() { return values_of(client.on_any_member(&Client::read).entries); }
  json call(View path, const json& request = json::object()) {
    json answer;
    client.gateway().call(path, request, [&](const json& message) { answer = message; });
    return answer;
  }
  void revoke_all_leases() {
    for (const json& lease : call("/v3/lease/leases").value("leases", json::array())) call("/v3/lease/revoke", lease);
  }

  Endpoints endpoints;
  Client client;
};

class Etcd : public testing::Test {
 protected:
  Etcd() { spdlog::set_default_logger(std::make_shared<spdlog::logger>("", log_)); }
  ~Etcd() override {
    coordinator.reset();
    spdlog::set_default_logger(usual_logger_);
  }

  void connect(EtcdOptions options) {
    coordinator = cluster::connect_to_etcd(std::move(options), prefix, [this] { is_woken_ = true; });
  }
  void start_and_connect() {
    server.start();
    connect({{server.url}});
    ASSERT_TRUE(becomes_reachable(true));
  }

  // It polls only when woken, as an idle engine does.
  testing::AssertionResult until(const std::function<bool()>& condition) {
    const bool holds = comes_true([&] {
      coordinator->keep_alive();
      if (is_woken_.exchange(false)) coordinator->poll();
      return condition();
    });
    return testing::AssertionResult{holds} << testing::PrintToString(log_->last_formatted());
  }
  testing::AssertionResult becomes_reachable(bool wanted) {
    return until([&] { return coordinator->is_reachable() == wanted; });
  }
  testing::AssertionResult comes_to_hold(const Values& wanted) {
    return until([&] { return coordinator->entries() && values_of(*coordinator->entries()) == wanted; });
  }
  testing::AssertionResult settles(Change change) {
    coordinator->propose(std::move(change));
    EXPECT_TRUE(coordinator->is_proposing());
    return until([&] { return !coordinator->is_proposing(); });
  }
  testing::AssertionResult comes_to_log(View words) {
    return until([&] { return times_logged(words) > 0; });
  }
  ptrdiff_t times_logged(View words) const {
    return std::ranges::count_if(log_->last_formatted(), [&](View line) { return line.find(words) != View::npos; });
  }

  EtcdServer server;
  Outsider outsider{{{server.url}}};
  std::unique_ptr<cluster::Coordinator> coordinator;

 private:
  std::atomic<bool> is_woken_ = false;
  std::shared_ptr<spdlog::logger> usual_logger_ = spdlog::default_logger();
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> log_ = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(100);
};

TEST_F(Etcd, AChangeIsMadeWholeAndOnlyAtTheExpectedRevisions) {
  server.start();
  Client& client = outsider.client;
  const Bytes binary{"\0\xff\n", 3};
  const Bytes large(600 * kib, 'x');
  const Outcome first = client.commit({{{"a", 0}}, {{"a", large}, {binary, binary}, {"empty", ""}}});
  ASSERT_TRUE(first.is_made);
  Outsider{{{server.url}}, "/test0"}.client.commit(put("", "just past the prefix"));
  const int64_t at = first.revision;
  EXPECT_EQ(client.read().entries, (Entries{{"a", {large, at}}, {binary, {binary, at}}, {"empty", {"", at}}}));

  using Expected = std::map<Bytes, int64_t>;
  for (const Expected& wrong :
       {Expected{{"a", 0}}, {{"a", at - 1}}, {{"a", at + 1}}, {{"missing", at}}, {{"a", at}, {"empty", 0}}}) {
    EXPECT_FALSE(client.commit({wrong, {{"a", "wrong"}}}).is_made);
  }
  EXPECT_EQ(client.read().entries.at("a").revision, at);

  EXPECT_TRUE(client.commit({{{"a", at}, {"missing", 0}}, {{"a", "2"}, {binary, std::nullopt}}}).is_made);
  EXPECT_FALSE(client.commit({{{"a", at}}, {{"a", "what it was created at"}}}).is_made);
  EXPECT_EQ(outsider.values(), (Values{{"a", "2"}, {"empty", ""}}));
}

TEST_F(Etcd, AProposalEndsWithItsOutcomeInTheEntries) {
  start_and_connect();
  Outsider stranger{{{server.url}}, "/other/"};
  for (int round = 0; round < 10; ++round) {
    const Bytes number = std::to_string(round);
    const int64_t revision = outsider.client.commit(put("state", "theirs " + number)).revision;
    stranger.client.commit(put("key", number));
    ASSERT_TRUE(settles({{{"state", revision - 1}}, {{"state", "stale"}}}));
    EXPECT_EQ(coordinator->entries()->at("state").value, "theirs " + number);
    ASSERT_TRUE(settles({{{"state", revision}}, {{"state", "ours " + number}}}));
    EXPECT_EQ(coordinator->entries()->at("state").value, "ours " + number);
  }
  EXPECT_TRUE(settles({.writes = {{"missing", std::nullopt}}}));
  EXPECT_TRUE(settles(put("too large", Bytes(1600 * kib, 'x'))));
  EXPECT_EQ(times_logged("etcd refuses a change"), 1);
}

TEST_F(Etcd, TheEntriesShowWholeRevisionsInOrder) {
  start_and_connect();
  constexpr int last = 150;
  const std::jthread writer{[&] {
    for (int number = 1; number <= last; ++number) {
      outsider.client.commit({.writes = {{"a", std::to_string(number)}, {"b", std::to_string(number)}}});
    }
  }};
  int latest = 0;
  EXPECT_TRUE(until([&] {
    Values values = values_of(*coordinator->entries());
    EXPECT_EQ(values["a"], values["b"]);
    const int before = std::exchange(latest, static_cast<int>(parse_integer(values["a"]).value_or(0)));
    EXPECT_GE(latest, before);
    return latest == last;
  }));
}

TEST_F(Etcd, AWatchGivesChangesUntilItsHistoryIsCompacted) {
  server.start();
  Client& client = outsider.client;
  const int64_t first = client.commit(put("a", "1")).revision;
  client.commit({.writes = {{"a", std::nullopt}, {"b", "2"}}});
  std::vector<std::tuple<Bytes, int64_t, std::optional<Bytes>>> seen;
  const auto take = [&](const std::vector<Event>& events) {
    for (const Event& event : events) seen.emplace_back(event.key, event.revision, event.value);
    client.interrupt();
  };
  EXPECT_THAT([&] { client.watch(first, take); }, ThrowsMessage<Error>(HasSubstr("interrupted")));
  EXPECT_EQ(seen, (decltype(seen){{"a", first + 1, std::nullopt}, {"b", first + 1, "2"}}));

  outsider.call("/v3/kv/compaction", {{"revision", client.commit(put("c", "3")).revision}, {"physical", true}});
  EXPECT_THAT([&] { client.watch(first, take); }, ThrowsMessage<Error>(HasSubstr("cancelled")));
}

TEST_F(Etcd, TheEntriesSurviveCompaction) {
  start_and_connect();
  for (const Bytes value : {"1", "2", "3"}) {
    outsider.call("/v3/kv/compaction", {{"revision", outsider.client.commit(put("a", value)).revision}});
    EXPECT_TRUE(comes_to_hold({{"a", value}}));
  }
}

TEST_F(Etcd, TheAnnouncedKeyIsKeptAsItWasLastGiven) {
  start_and_connect();
  for (int number = 0; number <= 50; ++number) coordinator->announce("old", std::to_string(number));
  EXPECT_TRUE(comes_to_hold({{"old", "50"}}));
  coordinator->announce("new", "1");
  EXPECT_TRUE(comes_to_hold({{"new", "1"}}));

  const auto is_mended = [&] { return outsider.values() == Values{{"new", "1"}}; };
  outsider.revoke_all_leases();
  EXPECT_TRUE(until(is_mended));
  // As puts that had timed out would, if they landed late.
  outsider.client.commit(put("new", "stale"));
  EXPECT_TRUE(until(is_mended));
  outsider.client.commit(put("old", "stale"));
  EXPECT_TRUE(until(is_mended));

  coordinator.reset();
  EXPECT_EQ(outsider.values(), Values{});
}

TEST_F(Etcd, TheLeaseLapsesWhileItsOwnerHangsAndAnIdleOneWritesNothing) {
  start_and_connect();
  coordinator->announce("idle", "1");
  ASSERT_TRUE(comes_to_hold({{"idle", "1"}}));
  const cluster::Entry idle = coordinator->entries()->at("idle");

  const Mirror unread{[] {}};
  Announcer hung{outsider.endpoints, prefix, unread, 500ms};
  hung.announce("hung", "1");
  hung.start();
  ASSERT_TRUE(comes_to_hold({{"hung", "1"}, {"idle", "1"}}));
  ASSERT_TRUE(comes_to_hold({{"idle", "1"}}));
  EXPECT_EQ(coordinator->entries()->at("idle"), idle);
  EXPECT_EQ(outsider.client.read().revision, idle.revision + 2);
  EXPECT_TRUE(until([&] {
    hung.note_life();
    return coordinator->entries()->contains("hung");
  }));
}

TEST_F(Etcd, ItOutlastsARestartAndAWipe) {
  start_and_connect();
  coordinator->announce("node", "1");
  for (int number = 0; number < 5; ++number) outsider.client.commit(put("state", std::to_string(number)));
  const Values before{{"node", "1"}, {"state", "4"}};
  ASSERT_TRUE(comes_to_hold(before));

  server.kill();
  EXPECT_TRUE(settles(put("state", "never sent again")));
  ASSERT_TRUE(becomes_reachable(false));
  EXPECT_EQ(values_of(*coordinator->entries()), before);
  server.start();
  ASSERT_TRUE(becomes_reachable(true));
  outsider.client.commit(put("later", "1"));
  EXPECT_TRUE(comes_to_hold({{"later", "1"}, {"node", "1"}, {"state", "4"}}));
  EXPECT_EQ(times_logged("Connection refused"), 1);
  EXPECT_EQ(times_logged("replaced"), 0);

  server.kill();
  server.wipe();
  server.start();
  EXPECT_TRUE(comes_to_hold({{"node", "1"}}));
  ASSERT_TRUE(settles({{{"state", 0}}, {{"state", "anew"}}}));
  EXPECT_EQ(values_of(*coordinator->entries()), (Values{{"node", "1"}, {"state", "anew"}}));
  EXPECT_EQ(times_logged("replaced"), 1);
}

TEST_F(Etcd, ItLeavesAMemberThatIsDeadOrFrozenAndNeedsAQuorum) {
  std::array<EtcdServer, 3> members;
  const Bytes all = members[0].as_member() + "," + members[1].as_member() + "," + members[2].as_member();
  for (EtcdServer& member : members) member.launch({"--initial-cluster=" + all});
  for (EtcdServer& member : members) member.await();
  connect({{server.url, members[0].url, members[1].url, members[2].url}});
  coordinator->announce("node", "1");
  ASSERT_TRUE(comes_to_hold({{"node", "1"}}));

  members[0].send_signal(SIGSTOP);
  coordinator->announce("node", "2");
  EXPECT_TRUE(comes_to_hold({{"node", "2"}}));
  EXPECT_TRUE(becomes_reachable(true));
  members[1].kill();
  EXPECT_TRUE(becomes_reachable(false));
  members[0].send_signal(SIGCONT);
  EXPECT_TRUE(becomes_reachable(true));
  EXPECT_EQ(times_logged("replaced"), 0);

  for (const size_t index : {0, 2}) members[index].send_signal(SIGSTOP);
  coordinator.reset();  // It returns all the same.
}

TEST_F(Etcd, ItLogsInWheneverItMust) {
  server.start();
  connect({{server.url}, "node", "hunter2"});
  coordinator->announce("node", "1");
  ASSERT_TRUE(comes_to_hold({{"node", "1"}}));

  outsider.call("/v3/auth/role/add", {{"name", "root"}});
  outsider.call("/v3/auth/role/add", {{"name", "node"}});
  const json permission{
      {"permType", "READWRITE"}, {"key", absl::Base64Escape(prefix)}, {"range_end", absl::Base64Escape("/test0")}};
  outsider.call("/v3/auth/role/grant", {{"name", "node"}, {"perm", permission}});
  for (const char* name : {"root", "node"}) {
    outsider.call("/v3/auth/user/add", {{"name", name}, {"password", "hunter2"}});
    outsider.call("/v3/auth/user/grant", {{"user", name}, {"role", name}});
  }
  outsider.call("/v3/auth/enable");
  EXPECT_THAT([&] { outsider.values(); }, ThrowsMessage<Error>(HasSubstr("etcd-user is not set")));
  coordinator->announce("node", "2");
  EXPECT_TRUE(comes_to_hold({{"node", "2"}}));

  // A change of password, even to the same, makes etcd forget the user's tokens.
  Outsider root{{{server.url}, "root", "hunter2"}};
  root.call("/v3/auth/user/changepw", {{"name", "node"}, {"password", "hunter2"}});
  ASSERT_TRUE(settles(put("state", "1")));
  EXPECT_TRUE(comes_to_hold({{"node", "2"}, {"state", "1"}}));
  coordinator.reset();
  EXPECT_EQ(root.values(), (Values{{"state", "1"}}));

  connect({{server.url}, "node", "hunter3"});
  EXPECT_TRUE(comes_to_log("invalid user ID or password"));
  EXPECT_FALSE(coordinator->is_reachable());
  EXPECT_EQ(times_logged("hunter"), 0);
}

TEST_F(Etcd, TlsChecksBothEnds) {
  const TempFolder folder;
  const Bytes script = MILLRACE_SOURCE_DIR "/tests/clients/certificates.sh";
  Process certify{{"env", "-C", folder.path(), "sh", script}};
  ASSERT_EQ(certify.wait(), 0) << certify.output();
  const auto file = [&](View name) { return (folder.path() / name).native(); };
  EtcdServer secure{"https"};
  secure.start({"--cert-file=" + file("server.crt"), "--key-file=" + file("server.key"), "--client-cert-auth",
                "--trusted-ca-file=" + file("ca.crt")});
  const EtcdOptions right{{secure.url}, "", "", file("ca.crt"), file("client.crt"), file("client.key")};
  connect(right);
  coordinator->announce("node", Bytes(100 * kib, 'x'));
  EXPECT_TRUE(comes_to_hold({{"node", Bytes(100 * kib, 'x')}}));
  coordinator.reset();

  const auto failure_with = [&](const std::function<void(EtcdOptions&)>& edit) -> Bytes {
    EtcdOptions options = right;
    edit(options);
    try {
      Outsider{options}.values();
      return "none";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  const Bytes port = secure.url.substr(secure.url.rfind(':'));
  using Options = EtcdOptions&;
  EXPECT_THAT(failure_with([&](Options its) { its.ca_cert_file = file("other-ca.crt"); }), HasSubstr("verify failed"));
  EXPECT_THAT(failure_with([&](Options its) { its.ca_cert_file = ""; }), HasSubstr("verify failed"));
  EXPECT_THAT(failure_with([&](Options its) { its.urls = {"https://localhost" + port}; }), HasSubstr("mismatch"));
  EXPECT_THAT(failure_with([&](Options its) { its.urls = {"http://127.0.0.1" + port}; }), HasSubstr(port));
  EXPECT_THAT(failure_with([&](Options its) { its.cert_file = ""; }), HasSubstr(port));
  EXPECT_THAT(failure_with([&](Options its) { its.key_file = file("stranger.key"); }), HasSubstr("stranger.key"));
  EXPECT_THAT(failure_with([&](Options its) { its.key_file = file("locked.key"); }), HasSubstr("locked.key"));
  EXPECT_THAT(failure_with([&](Options its) { its.ca_cert_file = file("missing"); }), HasSubstr("No such file"));
}

TEST_F(Etcd, TheMirrorTakesAnswersInAnyOrder) {
  Mirror mirror{[] {}};
  const auto values = [&] { return values_of(*mirror.look().entries); };
  const Version start = mirror.take({{{"a", {"1", 5}}}, 5, "one"}, {});
  mirror.apply({{"a", 6, "2"}, {"a", 7, "3"}}, start.life);
  mirror.take({{{"a", {"2", 6}}}, 6, "one"}, start);
  EXPECT_EQ(values(), (Values{{"a", "3"}}));

  EXPECT_TRUE(mirror.confirm({{{"a", {"", 7}}}, 8, "one"}, start));
  EXPECT_FALSE(mirror.confirm({{}, 9, "one"}, start));
  mirror.take({{}, 9, "one"}, start);
  mirror.apply({{"a", 7, "3"}, {"a", 9, std::nullopt}, {"b", 10, "1"}}, start.life);
  EXPECT_EQ(values(), (Values{{"b", "1"}}));

  const Version last = mirror.look().version;
  EXPECT_FALSE(mirror.confirm({{}, 2, "one"}, last));
  EXPECT_GT(mirror.take({{{"c", {"1", 2}}}, 2, "one"}, last), last);
  mirror.apply({{"b", 11, "from the old watch"}}, last.life);
  mirror.take({{{"b", {"from an old read", 12}}}, 12, "one"}, last);
  EXPECT_EQ(values(), (Values{{"c", "1"}}));
}

}  // namespace
}  // namespace millrace::test::with_etcd
