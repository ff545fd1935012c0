#pragma once

#include <deque>

#include "server/moving/destination.h"
#include "server/moving/mapped_file.h"

namespace millrace::moving {

/// A dump, or the files of an append-only log. They are all opened at once, so a Redis that rewrites its log meanwhile
/// does no harm.
class RedisFiles {
 public:
  /// `path` is a file, a manifest, a manifest's folder, or Redis's data folder.
  explicit RedisFiles(const std::filesystem::path& path);

  void load_into(Destination& destination);

 private:
  void open_manifest(const std::filesystem::path& path);

  std::deque<MappedFile> files_;
};

}  // namespace millrace::moving
