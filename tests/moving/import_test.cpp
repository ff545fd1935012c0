#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "broker/store/page_pool.h"
#include "persistence/rdb/crc64.h"
#include "server/broker.h"
#include "server/moving/moving.h"
#include "tests/support/memory_disk.h"
#include "tests/support/server_process.h"
#include "tests/support/test_broker.h"

namespace millrace::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// A log of the commands, whose words have spaces between.
Bytes log_of(std::initializer_list<Bytes> commands) {
  Bytes log;
  for (const Bytes& command : commands) {
    const std::vector<Bytes> words = absl::StrSplit(command, ' ');
    log += encode_request(std::vector<View>{words.begin(), words.end()});
  }
  return log;
}

Bytes dump_of(Bytes hex, View header = "REDIS0014") {
  std::erase(hex, ' ');
  Bytes dump = Bytes{header} + absl::HexStringToBytes(hex) + "\xff";
  return dump += bytes_of(rdb::crc64(dump));
}

class Import : public testing::Test {
 protected:
  Import() { empty_folder(); }

  void empty_folder() {
    broker.stop();
    for (const Bytes& name : disk.list()) disk.remove(name);
    disk.sync_names();
  }

  void write(const Bytes& name, View bytes) { std::ofstream{source.path() / name, std::ios::binary} << bytes; }

  /// Gives what was printed, or the error.
  Bytes import_path(const Bytes& path) {
    broker.stop();
    plan.source = path;
    const auto memory = [&] {
      most_memory = std::max(most_memory, PagePool::of_thread().resident_bytes());
      return PagePool::of_thread().resident_bytes();
    };
    const server::Environment environment{
        .clock = broker.clock,
        .entropy = [] { return 1; },
        .heap_in_use = memory,
        .storage = {.segment_size = TestBroker::segment_size, .background = std::launch::deferred}};
    Bytes printed;
    try {
      moving::import_data(plan, environment, disk, [&](View line) { printed.append(line) += '\n'; });
    } catch (const std::runtime_error& error) {
      return Bytes{"error: "} + error.what();
    }
    disk.before_change = nullptr;
    disk.lose_power();
    broker.start();
    return printed;
  }

  Bytes import_file(View bytes) {
    write("file", bytes);
    return import_path(source.path() / "file");
  }

  Bytes run(View request) { return broker.client().run(request); }

  TempFolder source;
  TestBroker broker;
  MemoryDisk& disk = broker.disk();
  moving::Import plan;
  size_t most_memory = 0;
};

TEST_F(Import, NothingExpiresInTheMiddleOfALog) {
  ASSERT_THAT(import_file(log_of({"SET kept 1 PXAT 5",
                                  "INCR kept",
                                  "PERSIST kept",
                                  "SET gone 1 PXAT 5",
                                  "INCR gone",
                                  "HSET h a 1 b 1",
                                  "HPEXPIREAT h 5 FIELDS 2 a b",
                                  "HINCRBY h a 1",
                                  "HPERSIST h FIELDS 1 a",
                                  "XADD s 1-1 a b",
                                  "PEXPIREAT s 5",
                                  "XGROUP CREATE s g 0",
                                  "XCLAIM s g c 0 1-1 TIME 1799999999000 RETRYCOUNT 2 FORCE JUSTID LASTID 1-1",
                                  "PERSIST s",
                                  "XADD t 1-1 a b",
                                  "PEXPIREAT t 5",
                                  "XGROUP CREATE t g 0",
                                  "RPUSH renewed a",
                                  "PEXPIREAT renewed 5",
                                  "EXPIRE renewed 10"})),
              StartsWith("Imported"));
  EXPECT_EQ(run("MGET kept gone"), "['2', nil]");
  EXPECT_EQ(run("HGETALL h"), "['a', '2']");
  EXPECT_EQ(run("XPENDING s g - + 9"), "[['1-1', 'c', 1000, 2]]");
  EXPECT_EQ(run("EXISTS t"), "0");
  EXPECT_EQ(run("TTL renewed"), "10");
}

TEST_F(Import, ReplaysTheScriptsOfRedis6) {
  const Bytes script = "redis.call('incr',KEYS[1]);redis.call('expire',KEYS[1],10)";
  const Bytes cached = "return(redis.call('incr','n'))";
  const Bytes sha = [&] {
    broker.start();
    return broker.client().ask({"SCRIPT", "LOAD", cached}).text;
  }();
  const Bytes preamble =
      dump_of(fmt::format("fa 036c7561 {:02x} {}", cached.size(), absl::BytesToHexString(cached)), "REDIS0009");
  ASSERT_THAT(import_file(preamble + log_of({"SET k 4", "PEXPIREAT k 5", "EVAL " + script + " 1 k",
                                             "EVALSHA " + sha + " 0", "SETEX e 20 v", "SET f v PX 30000"})),
              StartsWith("Imported 4 keys"));
  EXPECT_EQ(run("MGET k n"), "['5', '1']");
  EXPECT_EQ(run("TTL k\r\nTTL e\r\nTTL f"), "10 | 20 | 30");
}

TEST_F(Import, ReplaysAScriptThatTakesAJob) {
  ASSERT_THAT(import_file(log_of({"RPUSH wait a b", "EVAL redis.call('rpoplpush','wait','active') 0"})),
              StartsWith("Imported 2 keys"));
  EXPECT_EQ(run("LRANGE active 0 -1"), "['b']");
}

TEST_F(Import, RemembersIdempotentAdds) {
  ASSERT_THAT(import_file(log_of({"XADD s IDMP p m 1-0 a 1", "XADD s IDMP p m 1800000000000-0 a 1",
                                  "XADD s IDMP p m * a 1", "XADD s IDMPAUTO q 1800000000000-1 b 2",
                                  "XADD s 1800000000000-2 c 3", "XIDMPRECORD s r n 1800000000000-2"})),
              StartsWith("Imported"));
  EXPECT_EQ(run("XADD s IDMP p m * a 1"), "'1800000000000-0'");
  EXPECT_EQ(run("XADD s IDMPAUTO q * b 2"), "'1800000000000-1'");
  EXPECT_EQ(run("XADD s IDMP r n * c 3"), "'1800000000000-2'");
  EXPECT_EQ(run("XLEN s"), "4");
}

TEST_F(Import, ReadsEveryMarkerOfADump) {
  // A field, a module's state, a database with its sizes and a slot's, and keys with an idle time, a frequency and
  // either form of expiry. The last is an empty list.
  ASSERT_THAT(
      import_file(dump_of("fa 0161 c001  f7 81bde72da2bb1eb400 0202 0101 0300000000 040000000000000000 050161 00"
                          "fe0f fb0201 f4010203  f805 f907 fd00000080 00 0161 0178"
                          "fc00409452a3030000 00 0162 0179  00 0163 017a  01 0164 00")),
      StartsWith("Imported 3 keys"));
  EXPECT_EQ(run("SELECT 15\r\nEXPIRETIME a\r\nEXPIRETIME b\r\nTTL c"), "+OK | 2147483648 | 4000000000 | -1");
  empty_folder();
  EXPECT_THAT(import_file(dump_of("f3 0161 01 0005  00 0161 0178", "VALKEY080")), StartsWith("Imported 1 keys"));
  empty_folder();
  EXPECT_THAT(import_file(dump_of("", "REDIS0015")), HasSubstr("has version 15 of the format"));
}

TEST_F(Import, NamesWhatItCannotHold) {
  const Bytes file =
      dump_of(
          "07 0176 81bde72da2bb1eb400 0202 050165 00  07 0177 81bde72da2bb1eb400 00"
          "1c 0161 04 0104 00 010500000000000000 01 02000000000000f83f 02 030161 03 000162"
          "f3 01 00000000 0201 00  00 016d 0178  fe10 00 0166 0178") +
      log_of({"DEL w", "RENAME a moved", "ARSET moved 0 x", "PFADD visits x", "PFCOUNT visits", "PFADD reset x",
              "SET reset 1", "ZADD geo 1 a", "GEORADIUS geo 0 0 1 km STORE near", "ZUNIONSTORE both 2 geo near",
              "JSON.SET doc $ 1", "RPUSH list a", "INCR list", "SHUTDOWN", "SELECT 17", "SET far 1"});
  EXPECT_THAT(import_file(file),
              HasSubstr("(11 in all). Remove it from Redis, or go on without it by --skip-unsupported"));
  EXPECT_THAT(disk.list(), testing::IsEmpty());
  plan.skips_unsupported = true;
  EXPECT_EQ(import_file(file), R"(Left out: db0 "both" was made from db0 "near"
Left out: db0 "doc" was written by 'JSON.SET', which Millrace lacks
Left out: db0 "moved" is an array
Left out: db0 "near" was written by 'GEORADIUS', which Millrace lacks
Left out: db0 "v" is of the module type vectorset
Left out: db0 "visits" was written by 'PFADD', which Millrace lacks
Left out: db16 "f" is in a database past the last, db15
Left out: db17 "far" is in a database past the last, db15
Left out: the command 'INCR' on db0 "list" fails here: 'WRONGTYPE Operation against a key holding the wrong kind of valu...'
Left out: the command 'SHUTDOWN' fails here: 'ERR it is no command on data'
Left out: what a module keeps beside the value of db0 "m"
Imported 4 keys and 0 function libraries, without the 11 named above
)");
  EXPECT_EQ(run("EXISTS m reset geo list"), "4");
}

TEST_F(Import, ADumpThatIsCutOrChangedAnywhereIsRefused) {
  const Bytes dump = dump_of("fe00 fc00409452a3030000 01 0161 02 0178 0179  05 0162 01 0178 000000000000f83f");
  for (size_t offset = rdb::file_header_size; offset < dump.size(); ++offset) {
    Bytes changed = dump;
    changed[offset] ^= 0x10;
    for (const Bytes& file : {dump.substr(0, offset), changed}) {
      EXPECT_THAT(import_file(file), HasSubstr("/file is damaged or cut short at offset ")) << offset;
      ASSERT_THAT(disk.list(), testing::IsEmpty());
    }
  }
  EXPECT_THAT(import_file(dump.substr(0, 27)), HasSubstr("at offset 27 of 27, in the key 'a' of db0"));
  EXPECT_THAT(import_file(dump_of("00 0161 0178 00 0161 0179")), HasSubstr("the key is there twice"));
  EXPECT_THAT(import_file(""), HasSubstr("is empty"));
  EXPECT_THAT(import_file("port 6379\n"), HasSubstr("is neither a dump nor an append-only file"));
}

TEST_F(Import, ATornTailIsDroppedOnlyOnRequest) {
  const Bytes whole = "#TS:1\r\n" + log_of({"RPUSH l a"});
  const Bytes torn = whole + log_of({"MULTI", "LPOP l", "EXEC"});
  EXPECT_THAT(import_file(torn.substr(0, torn.size() - 1)),
              HasSubstr(fmt::format("at offset {} has no end", whole.size())));
  plan.drops_torn_tail = true;
  for (size_t size = whole.size() + 1; size < torn.size(); size += 7) {
    ASSERT_THAT(import_file(torn.substr(0, size)), StartsWith("Imported 1 keys"));
    empty_folder();
  }
  EXPECT_THAT(import_file(whole + "junk" + whole), HasSubstr(fmt::format("is damaged at offset {}", whole.size())));
}

TEST_F(Import, FollowsAManifest) {
  write("a b.aof", log_of({"RPUSH l 1", "SELECT 1"}));
  write("next.aof", log_of({"RPUSH l 2"}));
  write("torn.aof", "*1\r\n");
  plan.drops_torn_tail = true;
  for (const auto& [manifest, error] : std::initializer_list<std::pair<View, View>>{
           {"file torn.aof seq 1 type i\nfile next.aof seq 2 type i\n", "torn.aof is cut short"},
           {"file lost.aof seq 1 type i\n", "lost.aof: No such file"},
           {"file ../a seq 1 type i\n", "in another folder"},
           {"file next.aof seq 1 type i\nfile ne", "at offset 27"}}) {
    write("log.manifest", manifest);
    EXPECT_THAT(import_path(source.path()), HasSubstr(error));
  }
  write("log.manifest",
        "# note\nfile old.aof seq 1 type h\nfile next.aof seq 3 type i\nfile \"a b.aof\" seq 2 type b\n");
  ASSERT_THAT(import_path(source.path()), StartsWith("Imported"));
  EXPECT_EQ(run("LRANGE l 0 -1"), "['1', '2']");
}

TEST_F(Import, AsksWhichToReadIfTheLogLooksStale) {
  write("dump.rdb", dump_of("00 0161 0178"));
  write("appendonly.aof", log_of({"SET a log"}));
  ASSERT_THAT(import_path(source.path()), StartsWith("Imported"));
  EXPECT_EQ(run("GET a"), "'log'");
  empty_folder();
  last_write_time(source.path() / "dump.rdb", last_write_time(source.path() / "dump.rdb") + std::chrono::hours{1});
  EXPECT_THAT(import_path(source.path()), HasSubstr("dump.rdb is newer than the log"));
}

TEST_F(Import, TakesOnlyAFolderThatWasNeverWrittenTo) {
  broker.start();
  run("GET a");
  broker.restart_cleanly();
  ASSERT_THAT(import_file(log_of({"SET a 1"})), StartsWith("Imported"));
  EXPECT_THAT(import_file(log_of({"SET a 2"})), HasSubstr("has data already"));
  empty_folder();
  broker.start();
  run("SET a 3");
  EXPECT_THAT(import_file(log_of({"SET a 2"})), HasSubstr("has data already"));
  broker.start();
  EXPECT_EQ(run("GET a"), "'3'");
}

Bytes long_list(size_t kibibytes) {
  Bytes hex = fmt::format("01 016c 80{:08x}", kibibytes);
  for (size_t i = 0; i < kibibytes; ++i) hex += fmt::format("4400{:02048x}", i);
  return dump_of(hex);
}

TEST_F(Import, AValueMayBeLargerThanMemory) {
  plan.maxmemory = mib;
  ASSERT_THAT(import_file(long_list(4096)), StartsWith("Imported"));
  EXPECT_LT(most_memory, mib * 3 / 2);
  EXPECT_EQ(run("LLEN l"), "4096");
  EXPECT_TRUE(broker.client().ask({"LINDEX", "l", "-1"}).text.ends_with("\x0f\xff"));
}

TEST_F(Import, AMemberMayNotComeAgainInALaterPiece) {
  const Bytes member = "0161 000000000000f03f";
  EXPECT_THAT(import_file(dump_of("05 017a 03" + member + "8000040000" + Bytes(2 * (256 * kib + 8), '0') + member)),
              HasSubstr("a member is there twice"));
}

TEST_F(Import, AFullDiskLeavesNothing) {
  plan.maxmemory = mib;
  const Bytes file = long_list(2048);
  for (const size_t capacity : {size_t{0}, 100 * kib, 2 * mib}) {
    disk.capacity = capacity;
    EXPECT_THAT(import_file(file), StartsWith("error: ")) << capacity;
    EXPECT_THAT(disk.list(), testing::IsEmpty()) << capacity;
  }
}

TEST_F(Import, ACrashAtAnyPointLeavesAllOrNothing) {
  const Bytes file = log_of({"SET a 1", "RPUSH b 2"});
  Random random{1};
  for (int changes = 0;; ++changes) {
    empty_folder();
    disk.before_change = [left = changes](View /*operation*/, const Bytes& /*name*/) mutable {
      if (--left < 0) throw persistence::DiskError{"crashed"};
    };
    if (import_file(file).starts_with("Imported")) break;
    disk.before_change = nullptr;
    disk.lose_power(random);
    if (!disk.list().empty()) {
      try {
        moving::refuse_unimported(disk);
        broker.start();
      } catch (const std::runtime_error& error) {
        ASSERT_THAT(error.what(), HasSubstr("has not finished"));
        ASSERT_THAT(import_file(file), StartsWith("Imported"));
      }
      ASSERT_EQ(run("EXISTS a b"), "2") << changes;
    }
  }
  EXPECT_EQ(run("EXISTS a b"), "2");
}

}  // namespace
}  // namespace millrace::test
