#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "broker/engine/engine.h"
#include "persistence/rdb/crc64.h"
#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

constexpr View bad_format = "-ERR Bad data format";
constexpr View bad_footer = "-ERR DUMP payload version or checksum are wrong";

// What DUMP gave on Redis 7.0, Redis 8.8 and Valkey 9.1.
namespace captured {
constexpr View integer_string = "00c00c0e004e71202e0f37a8a4";
constexpr View packed_list =
    "120102c33440741f7400000009008161020101f178ec03dff902cbb802f270110104f3c0ab76ff0505f4001a711802402402e04662e03c00"
    "0148ff0e00cd5d8cbff20a6890";
constexpr View intset = "0b1404000000030000000100000002000000701101000a0085d5c1065b1dd055";
constexpr View packed_set = "140d0d0000000200816102816202ff5000ac197e562a6e5829";
constexpr View packed_zset = "111717000000040081610283312e350481620283696e6604ff0a00cbfa382510d6d632";
constexpr View packed_hash = "100c0c00000002008161020101ff0e00f6fd4b97f924f0aa";
constexpr View packed_hash_with_expiry =
    "1900409452a30300002c2c00000009008161020101f400409452a3030000098163020301f405409452a30300000981620202010001ff0e00"
    "b082c140a8d30c41";
constexpr View hash_with_expiry =
    "1800409452a30300000300c3094046016363e03900016363c003010161c001060162c0020e000b7ab4c0077bcaf0";
constexpr View valkey_hash_with_expiry =
    "16030161c00100409452a30300000162c002ffffffffffffffff0163c00305409452a3030000500067a2f159fba3d848";
constexpr View stream_of_redis_7 =
    "13011000000000000000050000000000000001c3373c073c0000001800020140000781610200010201002001040101040103200503dfff02"
    "02200a4016600a018162200f0781630203010801ff02070005010600030101670700030200000000000000050000000000000001a6df1cd6"
    "a20100000100000000000000070000000000000000a6df1cd6a201000001020163a6df1cd6a2010000020000000000000005000000000000"
    "0001000000000000000700000000000000000164a6df1cd6a2010000000a00782b5a18f4a7e072";
constexpr View stream_of_redis_8 =
    "1b011000000000000000050000000000000001c3373c073c0000001800020140000781610200010201002001040101040103200503dfff02"
    "02200a4016600a018162200f0781630203010801ff02070005010600030101670700030200000000000000050000000000000001b8df1cd6"
    "a20100000100000000000000070000000000000000b8df1cd6a201000001020163b8df1cd6a2010000b8df1cd6a201000002000000000000"
    "00050000000000000001000000000000000700000000000000000164b8df1cd6a2010000ffffffffffffffff0000406440640000000e00f7"
    "705322b6839e8f";
constexpr View stream_of_valkey =
    "15011000000000000000050000000000000001c3373c073c0000001800020140000781610200010201002001040101040103200503dfff02"
    "02200a4016600a018162200f0781630203010801ff02070005010600030101670700030200000000000000050000000000000001c5df1cd6"
    "a20100000100000000000000070000000000000000c5df1cd6a201000001020163c5df1cd6a2010000c5df1cd6a201000002000000000000"
    "00050000000000000001000000000000000700000000000000000164c5df1cd6a2010000ffffffffffffffff005000af6b2fd2d949d91e";
constexpr View stream_with_released =
    "1b01100000000000000001000000000000000128280000000f00020100010101816102000102010001000181620204010201000101018162"
    "020401ff02010201010000020101670102020200000000000000010000000000000001000000000000000001000000000000000100000000"
    "000000020000000000000000817fffffffffffffff010163b9df1cd6a2010000b9df1cd6a201000000020000000000000001000000000000"
    "000100000000000000010000000000000002406440640000000e00f0f4ca1ca1f58ce7";
constexpr View stream_with_producers =
    "1b0110000001a2d61cdfb900000000000000001d1d0000000a0001010001010181610200010201000100018162020401ff0181000001a2d6"
    "1cdfb90081000001a2d61cdfb90000000100406440640001000e00c1053924c1da1850";
}  // namespace captured

// Values in encodings that only older servers write. Redis 8.8 reads them as the tests expect.
constexpr View ziplist_list = "0a 22 22000000 1b000000 0600 000161 03f3 02fefb 03c0e803 04f0a08601 05d000e1f505 ff";
constexpr View ziplist_hash = "0d 10 10000000 0d000000 0200 000161 03f2 ff";
constexpr View ziplist_zset = "0c 13 13000000 0d000000 0200 000161 0303312e35 ff";
constexpr View list_of_ziplists = "0e 01 10 10000000 0d000000 0200 000161 03f2 ff";
constexpr View text_scores = "03 02 0161 03312e35 0162 ff";

Bytes from_hex(View hex) {
  Bytes digits{hex};
  std::erase(digits, ' ');
  return absl::HexStringToBytes(digits);
}

Bytes with_checksum(Bytes payload) { return payload += bytes_of(rdb::crc64(payload)); }
Bytes sealed(View hex, uint16_t version = 10) { return with_checksum(from_hex(hex).append(bytes_of(version))); }

class Dumps : public CommandTest {
 protected:
  Bytes dump(View key) { return broker.client().ask({"DUMP", key}).text; }
  Bytes restore(View payload) { return run({"RESTORE", "k", "0", payload, "REPLACE"}); }
  Bytes read_back(View payload, View request) {
    const Bytes reply = restore(payload);
    return reply == "+OK" ? run(request) : reply;
  }

  /// Returns the keys that it has filled, with values of every kind that DUMP writes.
  std::vector<View> fill() {
    for (const View request : {"SET string value",
                               "RPUSH list a 1 b",
                               "SADD set b a",
                               "HSET hash f v g w",
                               "HSET timed f v g w h x",
                               "HPEXPIRE timed 5000 FIELDS 1 f",
                               "HPEXPIRE timed 9000 FIELDS 1 h",
                               "ZADD zset 1.5 a -inf b",
                               "ZADD later 1 inert",
                               "QDELAY later a IN 100 RPUSH q x y",
                               "QDELAY later b IN 200 XADD s MAXLEN 5 * f v",
                               "BF.MADD filter a b",
                               "XADD plain 1-1 f v",
                               "XADD busy 1-5 f v",
                               "XADD busy 2-0 f w",
                               "XADD busy 3-0 a b c d",
                               "XADD busy 4-0 f x",
                               "XGROUP CREATE busy g 0",
                               "XGROUP CREATE busy h $",
                               "XGROUP CREATECONSUMER busy g idle",
                               "XREADGROUP GROUP g c COUNT 3 STREAMS busy >",
                               "XCLAIM busy g d 0 1-5",
                               "XDEL busy 2-0",
                               "XGROUP CREATE empty g $ MKSTREAM"}) {
      EXPECT_FALSE(run(request).starts_with('-')) << request;
    }
    return {"string", "list", "set", "hash", "timed", "zset", "later", "filter", "plain", "busy", "empty"};
  }
};

TEST_F(Dumps, WritesThePlainestEncodingInTheOldestVersion) {
  fill();
  EXPECT_EQ(run("DUMP missing"), "nil");
  EXPECT_EQ(dump("string"), sealed("00 05 76616c7565", 6));
  EXPECT_EQ(dump("list"), sealed("01 03 0161 0131 0162", 6));
  EXPECT_EQ(dump("set"), sealed("02 02 0162 0161", 6));
  EXPECT_EQ(dump("hash"), sealed("04 02 0166 0176 0167 0177", 6));
  EXPECT_EQ(dump("timed"), sealed("18 88635c18a3010000 03 01 0166 0176 00 0167 0177 4fa1 0168 0178", 12));
  EXPECT_EQ(dump("zset"), sealed("05 02 0162 000000000000f0ff 0161 000000000000f83f", 8));
  EXPECT_EQ(dump("plain"), sealed("0f 01 10 0000000000000001 0000000000000001"
                                  "1d 1d000000 0a00 0101 0001 0101 816602 0001 0201 0001 0001 817602 0401 ff"
                                  "01 0101 00",
                                  9));
  EXPECT_EQ(dump("empty"), sealed("13 00 00 0000 0000 0000 00 01 0167 0000 81ffffffffffffffff 00 00", 10));
}

TEST_F(Dumps, EveryTypeComesBackAsItWas) {
  std::vector<View> keys = fill();
  for (int i = 1; i <= 250; ++i) run({"XADD", "long", "*", "f", Bytes(i % 50 == 0 ? 20 * kib : i, 'x')});
  keys.emplace_back("long");
  const Bytes before = broker.dump();
  for (const View key : keys) {
    const Bytes payload = dump(key);
    EXPECT_EQ(run({"RESTORE", key, "0", payload, "REPLACE"}), "+OK") << key;
    EXPECT_EQ(dump(key), payload) << key;
  }
  EXPECT_TRUE(broker.dump() == before);
  EXPECT_EQ(run("BF.MEXISTS filter a b c"), "[1, 1, 0]");
  broker.advance(200ms);
  EXPECT_EQ(run("LRANGE q 0 -1"), "['x', 'y']");
  EXPECT_EQ(run("XLEN s"), "1");
  EXPECT_EQ(run("ZRANGE later 0 -1"), "['inert']");
}

TEST_F(Dumps, ReadsWhatOtherServersWrite) {
  using namespace captured;
  EXPECT_EQ(read_back(from_hex(integer_string), "GET k"), "'12'");
  EXPECT_EQ(read_back(from_hex(packed_list), "LRANGE k 0 -1"),
            "['a', '1', '-5000', '-7', '3000', '70000', '-9000000', '9000000000', '" + Bytes(70, 'b') + "']");
  EXPECT_EQ(read_back(from_hex(intset), "SMEMBERS k"), "['1', '2', '70000']");
  EXPECT_EQ(read_back(from_hex(packed_set), "SMEMBERS k"), "['a', 'b']");
  EXPECT_EQ(read_back(from_hex(packed_zset), "ZRANGE k 0 -1 WITHSCORES"), "['a', '1.5', 'b', 'inf']");
  EXPECT_EQ(read_back(from_hex(packed_hash), "HGETALL k"), "['a', '1']");
  for (const View hash : {packed_hash_with_expiry, valkey_hash_with_expiry}) {
    EXPECT_EQ(read_back(from_hex(hash), "HPEXPIRETIME k FIELDS 3 a b c"), "[4000000000000, -1, 4000000000005]");
  }
  EXPECT_EQ(read_back(from_hex(hash_with_expiry), "HPEXPIRETIME k FIELDS 3 a b " + Bytes(70, 'c')),
            "[4000000000000, 4000000000005, -1]");

  for (const View stream : {stream_of_redis_7, stream_of_redis_8, stream_of_valkey}) {
    EXPECT_EQ(read_back(from_hex(stream), "XRANGE k - +"), "[['5-1', ['a', '1']], ['7-0', ['b', '2', 'c', '3']]]");
    EXPECT_EQ(run("XPENDING k g"), "[2, '5-1', '7-0', [['c', '2']]]");
    EXPECT_EQ(run("XINFO GROUPS k"),
              "[['name', 'g', 'consumers', 2, 'pending', 2, 'last-delivered-id', '7-0', 'entries-read', 3, 'lag', 0]]");
  }
  EXPECT_EQ(read_back(from_hex(stream_with_producers), "XLEN k"), "1");
  EXPECT_EQ(read_back(from_hex(stream_with_released), "XAUTOCLAIM k g c 86400000 0 JUSTID"),
            "['0-0', ['1-1', '1-2'], []]");
}

TEST_F(Dumps, ReadsOlderEncodings) {
  EXPECT_EQ(read_back(sealed(ziplist_list), "LRANGE k 0 -1"), "['a', '2', '-5', '1000', '100000', '100000000']");
  EXPECT_EQ(read_back(sealed(list_of_ziplists), "LRANGE k 0 -1"), "['a', '1']");
  EXPECT_EQ(read_back(sealed(ziplist_hash), "HGETALL k"), "['a', '1']");
  EXPECT_EQ(read_back(sealed(ziplist_zset), "ZSCORE k a"), "'1.5'");
  EXPECT_EQ(read_back(sealed(text_scores), "ZRANGE k 0 -1 WITHSCORES"), "['b', '-inf', 'a', '1.5']");
}

TEST_F(Dumps, RestoreTakesItsOptions) {
  const Bytes payload = sealed("00 0176");
  EXPECT_EQ(run({"RESTORE", "k", "100", payload, "IDLETIME", "1000"}), "+OK");
  EXPECT_EQ(run("OBJECT IDLETIME k"), "1000");
  EXPECT_EQ(run("PTTL k"), "100");
  EXPECT_EQ(run("RESTORE k -1 junk"), "-BUSYKEY Target key name already exists.");
  EXPECT_EQ(run({"RESTORE", "k", "0", payload, "REPLACE", "FREQ", "255"}), "+OK");
  EXPECT_EQ(run("PTTL k"), "-1");
  EXPECT_EQ(run({"RESTORE", "k", "1800000000050", payload, "ABSTTL", "REPLACE"}), "+OK");
  EXPECT_EQ(run("PTTL k"), "50");
  EXPECT_EQ(run({"RESTORE", "k", "1", payload, "ABSTTL", "REPLACE"}), "+OK");
  EXPECT_EQ(run("DBSIZE"), "0");

  EXPECT_EQ(run("RESTORE k -1 junk"), "-ERR Invalid TTL value, must be >= 0");
  EXPECT_EQ(run("RESTORE k 0 junk IDLETIME -1"), "-ERR Invalid IDLETIME value, must be >= 0");
  EXPECT_EQ(run("RESTORE k 0 junk FREQ 256"), "-ERR Invalid FREQ value, must be >= 0 and <= 255");
  EXPECT_EQ(run("RESTORE k 0 junk FREQ 1 IDLETIME 1"), "-ERR syntax error");
  EXPECT_EQ(restore("junk"), bad_footer);
  EXPECT_EQ(restore(sealed("00 0176", 15)), bad_footer);
  EXPECT_EQ(restore(from_hex("00 0176 0a00 0100000000000000")), bad_footer);
  EXPECT_EQ(restore(from_hex("00 0176 0a00 0000000000000000")), "+OK");
}

TEST_F(Dumps, ListenersHearOfTheValueAsAWhole) {
  struct Recorder : EventSink {
    void on_event(EventClass /*event_class*/, View event, int db, View key) override {
      heard += fmt::format("{} {}:{}; ", event, db, key);
    }
    Bytes heard;
  } recorder;
  run("SET k v");
  broker.engine().keyspace().events().send_to(&recorder);
  run({"RESTORE", "k", "100", sealed("01 02 0161 0162"), "REPLACE"});
  run("COPY k c");
  run("MOVE c 1");
  broker.engine().keyspace().events().send_to(nullptr);
  EXPECT_EQ(recorder.heard,
            "new 0:k; restore 0:k; overwritten 0:k; type_changed 0:k; new 0:c; copy_to 0:c; "
            "new 1:c; move_from 0:c; move_to 1:c; ");
}

TEST_F(Dumps, AnUnsoundValueChangesNothing) {
  const auto stream = [](View counters, View groups) {
    return fmt::format(
        "13 01 10 0000000000000001 0000000000000001"
        "1d 1d000000 0a00 0101 0001 0101 816602 0001 0201 0001 0001 817602 0401 ff {} {}",
        counters, groups);
  };
  const View counters = "01 0101 0101 0000 01";
  const Bytes id = "0000000000000001 0000000000000001";
  const auto group = [&](View consumers) {
    return stream(counters, fmt::format("01 0167 0101 01 01 {} 0100000000000000 01 {}", id, consumers));
  };
  const Bytes holder = "0100000000000000 01" + id;
  ASSERT_EQ(restore(sealed(group("01 0163" + holder))), "+OK");

  run("SET k kept");
  const std::pair<View, Bytes> cases[] = {
      {"no type", ""},
      {"a module's type", "07 00"},
      {"a string cut short", "00 05 76"},
      {"bytes left over", "00 0176 00"},
      {"a count beyond the input", "01 81 7fffffffffffffff 0161"},
      {"impossible compression", "00 c3 02 80 1fffffff 0061"},
      {"an empty list", "01 00"},
      {"an empty listpack", "14 07 07000000 0000 ff"},
      {"a member twice", "02 02 0131 c001"},
      {"a field twice", "04 02 0166 0176 0166 0177"},
      {"a field with no value", "10 0a 0a000000 0100 816102 ff"},
      {"a scored member twice", "05 02 0161 000000000000f83f 0161 000000000000f03f"},
      {"NaN", "05 01 0161 000000000000f87f"},
      {"NaN as text", "03 01 0161 036e616e"},
      {"an expiry that overflows", "18 ffffffffffffff7f 01 05 0166 0176"},
      {"a filter with no capacity", "c9 05 00 07 02 00 00"},
      {"a filter with too many items", "c9 0d 01 07 01 ffffffffffffffff7f 00"},
      {"a wrong stream length", stream("02 0101 0101 0000 02", "00")},
      {"an entry after the last id", stream("01 0100 0101 0000 01", "00")},
      {"a deletion after the last id", stream("01 0101 0101 0200 01", "00")},
      {"fewer added than there are", stream("01 0101 0101 0000 00", "00")},
      {"a group twice", stream(counters, "02 0167 0000 00 00 00 0167 0000 00 00 00")},
      {"a pending id with no owner", group("00")},
      {"a pending id with two owners", group("02 0163" + holder + "0164" + holder)},
      {"a consumer twice", group("02 0163" + holder + "0163 0100000000000000 00")},
  };
  for (const auto& [fault, hex] : cases) EXPECT_EQ(restore(sealed(hex)), bad_format) << fault;
  EXPECT_EQ(run("GET k"), "'kept'");
}

TEST_F(Dumps, ActionsAreCheckedAsQdelayChecksThem) {
  const auto restore_action = [&](std::initializer_list<View> words) {
    Bytes payload = from_hex("c8 01 0161 000000000000f07f") + static_cast<char>(words.size());
    for (const View word : words) payload.append(1, static_cast<char>(word.size())).append(word);
    return restore(with_checksum(payload + from_hex("0800")));
  };
  run("SET text v");
  EXPECT_EQ(restore_action({"SET", "q", "x"}),
            "-ERR syntax error: 'SET' is not an option, or LPUSH, RPUSH, XADD, PUBLISH or SPUBLISH");
  EXPECT_EQ(restore_action({"XADD"}), "-ERR XADD needs a target and a message");
  EXPECT_EQ(restore_action({"XADD", "s", "1-1", "f", "v"}), "-ERR a delayed XADD must use * as its id");
  EXPECT_EQ(restore_action({"RPUSH", "k", "x"}), "-ERR the target must not be the sorted set itself");
  EXPECT_EQ(run("EXISTS k"), "0");
  EXPECT_EQ(restore_action({"RPUSH", "text", "x"}), "+OK");
  run("DEL k");
  EXPECT_EQ(restore_action({"rpush", "q", "x"}), "+OK");
  run("ZADD k 0 a");
  EXPECT_EQ(run("LPOP q"), "'x'");
}

TEST_F(Dumps, APayloadMayNotUnpackPastTheLimits) {
  // One letter, and then matches that each repeat it 264 times.
  const auto letters = [](uint32_t matches) {
    Bytes hex = fmt::format("c3 80{:08x} 80{:08x} 0061", 2 + 3 * matches, 1 + 264 * matches);
    for (uint32_t i = 0; i < matches; ++i) hex += "e0ff00";
    return hex;
  };
  broker.settings.proto_max_bulk_len = broker.settings.client_query_buffer_limit = mib;
  broker.restart();
  EXPECT_EQ(read_back(sealed("00" + letters(3000)), "STRLEN k"), "792001");
  EXPECT_EQ(restore(sealed("00" + letters(4000))),
            "-ERR the payload is too large: a string in it is longer than proto-max-bulk-len");
  EXPECT_EQ(restore(sealed("01 02" + letters(3000) + letters(3000))),
            "-ERR the payload is too large: it unpacks to more than client-query-buffer-limit");
}

TEST_F(Dumps, AMutatedPayloadIsRefusedOrGivesASoundValue) {
  using namespace captured;
  std::vector<Bytes> originals{sealed(ziplist_list), sealed(ziplist_zset), sealed(list_of_ziplists),
                               sealed(text_scores)};
  for (const View hex : {packed_list, intset, packed_set, packed_zset, packed_hash_with_expiry, hash_with_expiry,
                         valkey_hash_with_expiry, stream_of_redis_7, stream_with_released, stream_with_producers}) {
    originals.push_back(from_hex(hex));
  }
  for (const View key : fill()) originals.push_back(dump(key));
  run("FLUSHALL");

  Random random{7};
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    Bytes payload = originals[random.below(originals.size())];
    payload.resize(payload.size() - sizeof(uint64_t));
    for (uint64_t edits = 1 + random.below(2); edits > 0; --edits) {
      const size_t at = random.below(payload.size() - sizeof(uint16_t));
      const auto nudged = static_cast<char>(payload[at] + random.below(3) - 1);
      const char byte = random.below(2) == 0 ? nudged : static_cast<char>(random());
      random.below(8) == 0 ? payload.replace(at, random.below(3), 1, byte) : payload.replace(at, 1, 1, byte);
    }
    const Bytes reply = restore(with_checksum(payload));
    if (reply.starts_with('-')) continue;
    SCOPED_TRACE(absl::BytesToHexString(payload));
    ASSERT_EQ(reply, "+OK");
    ++accepted;
    // A hash may have expired, and a sorted set may have fired.
    if (run("EXISTS k") == "0") continue;
    if (round % 16 == 0) broker.dump();
    for (const View use : {"XINFO STREAM k FULL", "XREADGROUP GROUP g c STREAMS k >", "XAUTOCLAIM k g d 0 0",
                           "XADD k * f v", "BF.ADD k z", "ZADD k +inf a", "HSET k f w"}) {
      run(use);
    }
    ASSERT_EQ(restore(dump("k")), "+OK");
  }
  EXPECT_GT(accepted, 500);
  EXPECT_LT(accepted, 4000);
}

}  // namespace
}  // namespace millrace::test
