// An input is a file of Redis's: a dump, the commands of an append-only file, both in turn, or a manifest.

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "persistence/rdb/aof.h"
#include "persistence/rdb/file_writer.h"
#include "tests/fuzz/fuzz.h"

namespace millrace::fuzz {
namespace {

constexpr rdb::Limits dump_limits{.max_string = mib, .max_expansion = 16 * mib};

/// Keeps the elements of each key as bytes that do not depend on how they were split, and can write the keys again.
class DumpDigest final : public rdb::FileVisitor {
 public:
  explicit DumpDigest(rdb::DumpWriter* copy = nullptr) : copy_{copy} {}

  const Bytes& elements() const { return elements_; }

 private:
  void on_field(View /*name*/, View /*value*/) override {}
  void on_library(View /*source*/) override {}
  void on_foreign_key(const rdb::FileKey& /*key*/, View /*what*/) override {}
  void on_key_metadata(const rdb::FileKey& /*key*/) override {}
  void on_module_data(View /*module*/) override {}
  void on_progress(size_t offset) override { require(std::exchange(offset_, offset) < offset, "progress is forward"); }

  void on_piece(const rdb::FileKey& key, const neutral::Form& piece, bool is_first) override {
    require(key.expires_at >= 0 && !rdb::is_void(piece), "a piece is sound");
    if (is_first) elements_ += fmt::format("\n{} {} {} ", key.name, key.expires_at, piece.index());
    if (const auto* stream = std::get_if<neutral::Stream>(&piece)) {
      add_entries(*stream);
    } else {
      rdb::put_body(elements_, piece, rdb::ValueKind::valkey_hash_with_expiry, {});
    }
    if (copy_ == nullptr) return;
    copy_->add_key(0, key.name, key.expires_at, [&](auto visit) {
      neutral::Form form = piece;
      visit(form);
    });
  }

  void add_entries(const neutral::Stream& stream) {
    for (const auto& [id, words] : stream.entries) {
      require(id <= stream.last_id && !words.empty() && words.size() % 2 == 0, "an entry is sound");
      elements_ += fmt::format("{}-{} {} ", id.millis, id.sequence, fmt::join(words, " "));
    }
  }

  rdb::DumpWriter* copy_;
  Bytes elements_;
  size_t offset_ = 0;
};

// Returns the size of the dump.
size_t check_dump(View file) {
  Bytes copy;
  rdb::DumpWriter writer{rdb::dialects.back(), 0, [&](View bytes) { copy += bytes; }};
  DumpDigest whole{&writer};
  const size_t size = rdb::read_dump(file, dump_limits, SIZE_MAX, whole);
  require(size <= file.size(), "a dump lies within its file");
  writer.finish();
  try {
    DumpDigest split;
    require(rdb::read_dump(file, dump_limits, 8, split) == size && split.elements() == whole.elements(),
            "a dump reads the same in pieces");
    DumpDigest copied;
    rdb::read_dump(copy, {SIZE_MAX, SIZE_MAX}, SIZE_MAX, copied);
    require(copied.elements() == whole.elements(), "a dump reads the same once it is written again");
  } catch (const rdb::BadFile& error) {
    require(false, fmt::format("what has been read can be read again, but it {}", error.what()));
  }
  return size;
}

void check_redis_file(View file) {
  try {
    if (file.starts_with("file")) {
      for (const Bytes& name : rdb::read_aof_manifest(file))
        require(name.find('/') == Bytes::npos, "a name has no path");
      return;
    }
    size_t reached = rdb::is_dump(file) ? check_dump(file) : 0;
    const size_t whole = rdb::read_commands(file, reached, {}, [&](std::span<const View> words, size_t end) {
      require(!words.empty() && std::exchange(reached, end) < end, "each command has words and follows the last");
    });
    require(std::max(whole, reached) <= file.size(), "the commands lie within their file");
  } catch (const rdb::BadFile& error) {
    const View message = error.what();
    require(message.find('\n') == View::npos, "an error is one line");
    require(message.starts_with("has version") || message.find("at offset") != View::npos, "an error says where");
  }
}

// What real servers wrote. A dump's checksum is taken away, so that a change to it is read on.
std::vector<Bytes> redis_files() {
  std::vector<Bytes> seeds;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{MILLRACE_SOURCE_DIR "/tests/redis-files"}) {
    const auto extension = entry.path().extension();
    if (extension != ".rdb" && extension != ".aof" && extension != ".manifest") continue;
    std::ifstream file{entry.path(), std::ios::binary};
    Bytes& seed = seeds.emplace_back(entry.file_size(), '\0');
    file.read(seed.data(), std::ssize(seed));
    if (extension == ".rdb") seed.replace(seed.size() - sizeof(uint64_t), sizeof(uint64_t), sizeof(uint64_t), '\0');
  }
  return seeds;
}

}  // namespace

const Target rdb_target{check_redis_file, redis_files};

}  // namespace millrace::fuzz
