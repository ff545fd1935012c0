#pragma once

#include "broker/base/buffer.h"
#include "persistence/disk.h"

namespace millrace::moving {

/// The commands that have come from Redis and are yet to be run. What is not at the front waits in a file, since Redis
/// drops a replica that leaves too much with it.
class Spool {
 public:
  explicit Spool(std::unique_ptr<persistence::File> file) : file_{std::move(file)} {}

  void append(View bytes) {
    if (!has_more() && front_.size() < front_size) return front_.append(bytes);
    file_->write(written_, bytes);
    written_ += bytes.size();
  }

  /// Whether there are bytes that `front` has not shown yet.
  bool has_more() const { return read_ < written_; }

  /// It starts where the last one did, but for what has been dropped.
  View front() {
    if (!has_more()) return front_.view();
    const size_t wanted = std::min(front_size, written_ - read_);
    if (file_->read(read_, {front_.room(wanted), wanted}) != wanted) throw persistence::DiskError{"a file has shrunk"};
    front_.advance(wanted);
    read_ += wanted;
    if (!has_more()) empty_file();
    return front_.view();
  }

  void drop_front(size_t count) {
    front_.drop_front(count);
    if (front_.capacity() > 8 * (front_.size() + front_size)) front_.set_capacity(front_.size() + front_size);
  }

  void clear() {
    front_.truncate(0);
    empty_file();
  }

 private:
  static constexpr size_t front_size = mib;

  void empty_file() { file_->truncate(read_ = written_ = 0); }

  Buffer front_;
  std::unique_ptr<persistence::File> file_;
  size_t read_ = 0;
  size_t written_ = 0;
};

}  // namespace millrace::moving
