// An input is a byte that says what the rest is: damage to a folder that has a snapshot of every type, or the contents
// of its manifest or index, which get a checksum that matches.

#include "broker/base/hash.h"
#include "broker/store/page.h"
#include "persistence/framed_file.h"
#include "server/broker.h"
#include "tests/fuzz/folder.h"

namespace millrace::fuzz {
namespace {

using persistence::FileKind;

enum Part : uint8_t { any_file, manifest, index, parts };

const test::FolderCopy& snapshot_folder() {
  static const test::FolderCopy copy = [] {
    test::TestBroker broker;
    broker.settings.appendfsync = server::AppendFsync::no;  // Its files are the smallest.
    broker.settings.history_seconds = 3600;
    broker.restart();
    test::TestClient& client = broker.client();
    for (int n = 0; n < 12; ++n) {
      const Bytes body = std::to_string(n) + Bytes(n == 0 ? 3000 : 800, 'x');
      client.run("RPUSH list " + body + "\r\nHSET hash " + std::to_string(n) + " " + body + "\r\nXADD stream * f v");
    }
    const Bytes replies = client.run(
        "SET text value PX 99999\r\nSADD set a b\r\nHPEXPIRE hash 99999 FIELDS 1 3\r\nBF.ADD filter a\r\n"
        "ZADD ranks 1 a\r\nQDELAY ranks once IN 5000 RPUSH list a\r\nQDELAY ranks often CRON @daily RPUSH list b\r\n"
        "XGROUP CREATE stream g 0\r\nQPOLICY stream g LEASE 99999 ORDERBY f MAXDELIVERIES 2 DEAD dead\r\n"
        "XREADGROUP GROUP g c COUNT 3 STREAMS stream >\r\nXADD stream IDMP p 1 * f w\r\nQLIMIT list MAXLEN 99");
    require(replies.find("-ERR") == Bytes::npos, "the seed's commands run: " + replies);
    broker.compact();
    broker.stop();
    return test::copy_folder(broker.disk());
  }();
  return copy;
}

const Catalog& every_type() {
  static const test::FakeClock clock;
  static const server::Broker unopened{{}, {.clock = clock, .entropy = [] { return 0; }}};
  return unopened.registry();
}

std::pair<Bytes, FileKind> file_of(Part part) {
  if (part == manifest) return {"manifest", persistence::manifest_file};
  return {persistence::index_file.name(1), persistence::index_file};
}

// It reads every page, but not the records in it: that those are well formed is trusted once the checksum matches.
uint64_t digest_of(Keyspace& keyspace) {
  struct Digest final : PageSink {
    Address store(const Page& page) override {
      for (const View piece : page.image()) sum += hash_bytes(piece, 0);
      return {};
    }
    uint64_t sum = 0;
  } digest;
  for (const auto& database : keyspace.snapshot()) {
    database.for_each([&](uint64_t /*hash*/, const Value& value) {
      Buffer saved;
      Writer writer{saved, &digest};
      writer(value.key(), value.expires_at());
      value.save(writer);
      digest.sum += hash_bytes(saved.view(), 0);
    });
  }
  return digest.sum;
}

std::optional<uint64_t> digest_of(test::MemoryDisk& disk) {
  std::optional<uint64_t> digest;
  opens(disk, every_type(), [&](Keyspace& keyspace) { digest = digest_of(keyspace); });
  Node::collect_garbage(SIZE_MAX);
  return digest;
}

void check_snapshot(View input) {
  static const uint64_t true_digest = [] {
    test::MemoryDisk disk;
    test::restore_folder(disk, snapshot_folder());
    return digest_of(disk).value();
  }();
  const auto part = static_cast<Part>(take<uint8_t>(input) % parts);
  test::FolderCopy folder = snapshot_folder();
  if (part == any_file) damage(folder, input);
  // With every file that holds data removed, it is a new folder.
  if (folder.size() == folder.count("reserve")) return;
  test::MemoryDisk disk;
  test::restore_folder(disk, folder);
  if (part != any_file) {
    const auto [name, kind] = file_of(part);
    persistence::FrameWriter file{disk, name, kind};
    file.add(input);
    file.add({});
    file.finish();
  }
  const auto digest = digest_of(disk);
  require(part != any_file || !digest || digest == true_digest, "damage is refused, or changes no data");
}

std::vector<Bytes> snapshot_seeds() {
  std::vector<Bytes> seeds = damage_seeds(snapshot_folder(), any_file);
  test::MemoryDisk disk;
  test::restore_folder(disk, snapshot_folder());
  for (const Part part : {manifest, index}) {
    const auto [name, kind] = file_of(part);
    const Bytes whole = static_cast<char>(part) + Bytes{persistence::FrameReader{disk, name, kind}.next()};
    seeds.insert(seeds.end(), {whole, whole.substr(0, whole.size() / 2), whole.substr(0, 1)});
  }
  return seeds;
}

}  // namespace

const Target snapshot_target{check_snapshot, snapshot_seeds};

}  // namespace millrace::fuzz
