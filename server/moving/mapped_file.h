#pragma once

#include <filesystem>

#include "broker/base/bytes.h"

namespace millrace::moving {

/// A file's bytes as they were when it was opened, read by the kernel as they are touched.
class MappedFile {
 public:
  /// Throws std::runtime_error.
  explicit MappedFile(std::filesystem::path path);
  MappedFile(const MappedFile&) = delete;
  ~MappedFile();

  const std::filesystem::path& path() const { return path_; }
  View bytes() const { return {data_, size_}; }
  /// Takes those before `offset` out of this process's memory. They can still be read.
  void release_before(size_t offset);

 private:
  std::filesystem::path path_;
  char* data_ = nullptr;
  size_t size_ = 0;
  size_t released_ = 0;
};

}  // namespace millrace::moving
