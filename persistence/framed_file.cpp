#include "persistence/framed_file.h"

#include "broker/base/hash.h"

namespace millrace::persistence {
namespace {

// Small enough that a commit of the log does not queue long behind one write.
constexpr size_t write_size = 128 * kib;
constexpr size_t small_frame = 8 * kib;

struct FrameHeader {
  uint64_t size;
  uint64_t checksum;  // Of the contents, seeded with the frame's offset so that a misplaced write shows.
};
static_assert(sizeof(FrameHeader) == FrameWriter::overhead);

}  // namespace

bool is_whole_frame(View bytes, size_t offset) {
  const auto header = read_as<FrameHeader>(bytes.data());
  bytes.remove_prefix(sizeof header);
  return header.size == bytes.size() && hash_bytes(bytes, offset) == header.checksum;
}

FrameWriter::FrameWriter(Disk& disk, const Bytes& name, const FileKind& kind)
    : file_{disk.open(name, OpenMode::write_direct)} {
  pending_.append(bytes_of(FileHeader{.tag = kind.tag}));
}

size_t FrameWriter::add(View first, View second) {
  const size_t offset = size();
  const size_t frame_size = first.size() + second.size();
  char* const header = pending_.room(sizeof(FrameHeader) + frame_size);
  char* const contents = header + sizeof(FrameHeader);
  put(put(contents, first), second);
  put(header, bytes_of(FrameHeader{frame_size, hash_bytes({contents, frame_size}, offset)}));
  pending_.advance(sizeof(FrameHeader) + frame_size);
  if (pending_.size() >= write_size) flush_blocks();
  return offset;
}

void FrameWriter::flush_blocks() {
  const size_t whole_blocks = pending_.size() / block_size * block_size;
  file_->write(flushed_, pending_.view().substr(0, whole_blocks));
  pending_.drop_front(whole_blocks);
  flushed_ += whole_blocks;
}

void FrameWriter::finish() {
  const size_t true_size = size();
  flush_all();
  file_->truncate(flushed_ = true_size);
  file_->sync();
}

void FrameWriter::sync() {
  flush_all();
  file_->sync();
}

void FrameWriter::flush_all() {
  pending_.append_zeros(round_up(size(), block_size) - size());
  flush_blocks();
}

FrameReader::FrameReader(Disk& disk, Bytes name, const FileKind& kind)
    : disk_{disk}, name_{std::move(name)}, file_{disk.open(name_, OpenMode::read)} {
  std::array<char, sizeof(FileHeader)> header;
  FileHeader::check(disk, name_, {header.data(), file_->read(0, header)}, kind);
}

void FrameReader::fill(size_t offset, std::span<char> bytes) {
  if (file_->read(offset, bytes) < bytes.size()) reject("it is cut short");
}

View FrameReader::next() {
  std::array<char, sizeof(FrameHeader)> header;
  fill(last_ = next_, header);
  const size_t size = read_as<FrameHeader>(header.data()).size;
  if (size > file_->size()) reject("it is cut short");
  const std::span contents{frame_.room(size), size};
  read(next_, contents);
  next_ += header.size() + size;
  return {contents.data(), size};
}

void FrameReader::read(size_t offset, std::span<char> contents) {
  last_ = offset;
  // For a small frame, a copy costs less than a second call to the system.
  std::array<char, sizeof(FrameHeader) + small_frame> start;
  const size_t copied = contents.size() <= small_frame ? contents.size() : 0;
  fill(offset, std::span{start}.first(sizeof(FrameHeader) + copied));
  put(contents.data(), {&start[sizeof(FrameHeader)], copied});
  fill(offset + sizeof(FrameHeader) + copied, contents.subspan(copied));

  const auto header = read_as<FrameHeader>(start.data());
  if (header.size != contents.size() || hash_bytes({contents.data(), contents.size()}, offset) != header.checksum) {
    reject("the checksum does not match");
  }
}

}  // namespace millrace::persistence
