#pragma once

#include <absl/functional/function_ref.h>

#include <set>

#include "persistence/rdb/codec.h"
#include "persistence/rdb/dialect.h"

// Writing a dump.rdb.
namespace millrace::rdb {

/// What a dialect has no way to say, each as a phrase.
using Losses = std::set<Bytes>;

/// Gives each piece of a value in turn to its argument, which may change it. It is called twice, and must give the
/// same both times. Only a stream's last piece has more than entries.
using Pieces = absl::FunctionRef<void(absl::FunctionRef<void(neutral::Form&)>)>;

class DumpWriter {
 public:
  /// `write` takes the file's bytes in order. Fields that expire before `now` are left out.
  DumpWriter(const Dialect& dialect, Millis now, std::function<void(View)> write);

  Losses add_library(View source);
  /// A key of which nothing is left is not written. Actions are dropped without a word: the type knows of them.
  Losses add_key(int db, View name, Millis expires_at, Pieces pieces);
  void finish();

  size_t keys() const { return keys_; }

 private:
  void put(Marker marker) { output_ += bytes_of(marker); }
  void fit(neutral::Form& piece, Losses& losses) const;
  ValueKind kind_of(const neutral::Form& piece, const Outline& outline) const;
  void flush();

  Dialect dialect_;
  Millis now_;
  std::function<void(View)> write_;
  Bytes output_;
  uint64_t checksum_ = 0;
  int db_ = -1;
  size_t keys_ = 0;
};

}  // namespace millrace::rdb
