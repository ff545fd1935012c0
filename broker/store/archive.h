#pragma once

#include <array>
#include <cereal/cereal.hpp>
#include <cereal/types/string.hpp>
#include <concepts>
#include <stdexcept>

#include "broker/base/buffer.h"
#include "broker/base/varint.h"

// cereal archives over plain memory. Integers are varints (zigzag if signed), doubles are their eight bytes, and
// bytes follow their length.
namespace millrace {

class PageSink;
class PageSource;

/// Stored bytes are not what was written.
struct CorruptData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A name that tends to be the same from one effect to the next. It takes one byte if it is, so a command's log grows
/// with its arguments and not with their number times the length of its key.
struct RepeatedName {
  enum Kind : uint8_t { key, group, kinds };
  Kind kind;
  View& name;
};

class Writer : public cereal::OutputArchive<Writer, cereal::AllowEmptyClassElision> {
 public:
  /// Containers can be saved only if there are `pages` to take their contents.
  explicit Writer(Buffer& buffer, PageSink* pages = nullptr) : OutputArchive{this}, buffer_{buffer}, pages_{pages} {}

  void put_number(uint64_t value) {
    char* const start = buffer_.room(max_varint_size);
    buffer_.advance(put_varint(start, value) - start);
  }
  void put_bytes(View bytes) { buffer_.append(bytes); }
  void put_repeated(RepeatedName::Kind kind, View name) {
    auto& [offset, size] = last_names_[kind];
    if (size == name.size() && View{buffer_.data() + offset, size} == name) {
      put_number(0);
      return;
    }
    put_number(name.size() + 1);
    last_names_[kind] = {buffer_.size(), name.size()};
    put_bytes(name);
  }
  /// Call it when the buffer is emptied.
  void forget_names() { last_names_ = {}; }
  PageSink& pages() const { return *pages_; }

 private:
  std::array<std::pair<size_t, size_t>, RepeatedName::kinds> last_names_{};  // Their offsets and sizes.
  Buffer& buffer_;
  PageSink* pages_;
};

/// Never reads past its bytes, and throws CorruptData instead. A View that it loads points into them.
class Reader : public cereal::InputArchive<Reader, cereal::AllowEmptyClassElision> {
 public:
  explicit Reader(View bytes, PageSource* pages = nullptr) : InputArchive{this}, rest_{bytes}, pages_{pages} {}

  bool done() const { return rest_.empty(); }
  View rest() const { return rest_; }

  template <class T>
  T take() {
    T value{};
    (*this)(value);
    return value;
  }
  uint64_t take_number() {
    const auto value = take_varint(rest_);
    if (!value) throw CorruptData{"a number is cut short"};
    return *value;
  }
  /// A count of things that each take at least a byte, so that it is safe to allocate for.
  size_t take_count() { return within_bounds(take_number()); }
  View take_bytes(size_t size) {
    const View bytes{rest_.data(), within_bounds(size)};
    rest_.remove_prefix(size);
    return bytes;
  }
  View take_repeated(RepeatedName::Kind kind) {
    if (const size_t size = take_number(); size > 0) last_names_[kind] = take_bytes(size - 1);
    return last_names_[kind];
  }
  PageSource& pages() const { return *pages_; }

 private:
  size_t within_bounds(size_t size) const {
    if (size > rest_.size()) throw CorruptData{"a length runs past the end of its record"};
    return size;
  }

  std::array<View, RepeatedName::kinds> last_names_{};
  View rest_;
  PageSource* pages_;
};

template <std::integral T>
void save(Writer& writer, const T& value) {
  if constexpr (std::is_signed_v<T>) {
    writer.put_number((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(int64_t{value} >> 63));
  } else {
    writer.put_number(value);
  }
}
template <std::integral T>
void load(Reader& reader, T& value) {
  const uint64_t number = reader.take_number();
  value = static_cast<T>(std::is_signed_v<T> ? (number >> 1) ^ (0 - (number & 1)) : number);
}

template <std::same_as<double> T>
void save(Writer& writer, const T& value) {
  writer.put_bytes(bytes_of(value));
}
template <std::same_as<double> T>
void load(Reader& reader, T& value) {
  value = read_as<T>(reader.take_bytes(sizeof value).data());
}

template <std::same_as<View> T>
void save(Writer& writer, const T& bytes) {
  writer.put_number(bytes.size());
  writer.put_bytes(bytes);
}
template <std::same_as<View> T>
void load(Reader& reader, T& bytes) {
  bytes = reader.take_bytes(reader.take_number());
}

template <std::same_as<RepeatedName> T>
void save(Writer& writer, const T& repeated) {
  writer.put_repeated(repeated.kind, repeated.name);
}
template <std::same_as<RepeatedName> T>
void load(Reader& reader, T& repeated) {
  repeated.name = reader.take_repeated(repeated.kind);
}

template <class T>
void save(Writer& writer, const cereal::SizeTag<T>& tag) {
  writer.put_number(tag.size);
}
template <class T>
void load(Reader& reader, cereal::SizeTag<T>& tag) {
  tag.size = reader.take_count();
}

// Only text is copied as a block. Containers of numbers go element by element, as varints.
template <class T>
concept CharPointer = std::same_as<std::remove_const_t<std::remove_pointer_t<std::remove_cvref_t<T>>>, char>;

template <CharPointer T>
void save(Writer& writer, const cereal::BinaryData<T>& block) {
  writer.put_bytes({static_cast<const char*>(block.data), block.size});
}
template <CharPointer T>
void load(Reader& reader, cereal::BinaryData<T>& block) {
  put(static_cast<char*>(block.data), reader.take_bytes(block.size));
}

template <class Archive, class T>
  requires std::same_as<Archive, Writer> || std::same_as<Archive, Reader>
void serialize(Archive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}

}  // namespace millrace

CEREAL_SETUP_ARCHIVE_TRAITS(millrace::Reader, millrace::Writer)
