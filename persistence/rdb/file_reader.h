#pragma once

#include "persistence/rdb/input.h"

// Reading a dump.rdb.
namespace millrace::rdb {

/// A file of Redis's cannot be read. The message follows the file's name, and says where and why.
struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FileKey {
  uint64_t db = 0;
  Bytes name;
  Millis expires_at = never;  // Not negative.
};

/// It is told of a file's contents before the checksum is known to be right. It may throw CorruptData.
class FileVisitor {
 public:
  virtual ~FileVisitor() = default;

  /// What the file says of itself, such as `redis-ver`.
  virtual void on_field(View name, View value) = 0;
  virtual void on_library(View source) = 0;
  /// A piece of a value, as `Input::split_values` describes it.
  virtual void on_piece(const FileKey& key, const neutral::Form& piece, bool is_first) = 0;
  /// A key whose type has no neutral form. `what` is a phrase such as "an array".
  virtual void on_foreign_key(const FileKey& key, View what) = 0;
  /// What a module keeps beside a key's value, and what it keeps under no key.
  virtual void on_key_metadata(const FileKey& key) = 0;
  virtual void on_module_data(View module) = 0;
  /// The bytes before `offset` will not be read again. It comes about once for each piece's size.
  virtual void on_progress(size_t offset) = 0;
};

/// Whether the bytes start as a dump does.
bool is_dump(View file);

/// Reads the dump at the start of `file`, and returns its size. Throws BadFile.
size_t read_dump(View file, const Limits& limits, size_t piece_size, FileVisitor& visitor);

/// What `on_foreign_key` would say of a DUMP payload, if it is one of those.
std::optional<Bytes> describe_foreign_payload(View payload);

/// The sources in a payload of Redis's FUNCTION DUMP. Refuses one that is unsound.
std::vector<Bytes> libraries_in(View payload, const Limits& limits);

}  // namespace millrace::rdb
