#pragma once

#include <span>

#include "broker/base/varint.h"
#include "broker/commands/reply.h"
#include "streams/id_tree.h"

namespace millrace::streams {

/// An entry as it is stored: its packed id, the number of its words (fields and values in turn), and each word after
/// its length.
struct Entry {
  View record;

  static size_t packed_size(std::span<const View> words) {
    size_t size = Id::packed_size + varint_size(words.size());
    for (const View word : words) size += varint_size(word.size()) + word.size();
    return size;
  }
  static void pack(char* to, Id id, std::span<const View> words) {
    to = put_varint(id.pack(to), words.size());
    for (const View word : words) to = put(put_varint(to, word.size()), word);
  }

  Id id() const { return Id::unpack(record.data()); }
  /// What counts towards a backlog's bytes.
  size_t content_size() const { return record.size() - Id::packed_size; }
  absl::InlinedVector<View, 16> words() const {
    absl::InlinedVector<View, 16> words;
    read([&](size_t count) { words.reserve(count); }, [&](View word) { words.push_back(word); });
    return words;
  }

  /// The reply has room for `extras` more values, which the caller sends.
  void send(Reply& reply, size_t extras = 0) const {
    reply.array(2 + extras);
    id().send(reply);
    read([&](size_t count) { reply.array(count); }, [&](View word) { reply.bulk(word); });
  }

 private:
  void read(auto take_count, auto take_word) const {
    View rest = record.substr(Id::packed_size);
    take_count(*take_varint(rest));
    while (!rest.empty()) {
      const size_t size = *take_varint(rest);
      take_word(View{rest.data(), size});
      rest.remove_prefix(size);
    }
  }
};

enum class Direction : uint8_t { forward, backward };

/// Neighbouring entries, read in place. It holds until an entry is added to its stream or removed.
class Slice {
 public:
  /// Up to `limit` entries of `range`, from its low end forward or from its high end backward.
  Slice(const Tree& entries, IdRange range, size_t limit, Direction direction)
      : start_{seek(entries, direction == Direction::forward ? range.first : range.last)}, direction_{direction} {
    if (direction == Direction::backward && !entries.empty() && !is_within(start_, range)) start_.previous();
    if (limit == 0 || !is_within(start_, range)) return;
    size_ = 1;
    if (limit == 1) return;
    // By positions, since the entries between may be on disk.
    const auto count_through = [&](Id id) {
      return id == Id::max() ? entries.size() : seek(entries, id.next()).position();
    };
    const size_t start = start_.position();
    size_ = std::min(limit, direction == Direction::forward ? count_through(range.last) - start
                                                            : start + 1 - seek(entries, range.first).position());
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void for_each(auto visit) const {
    if (empty()) return;
    visit(Entry{*start_});
    if (size_ == 1) return;  // The usual size for a worker, which is spared the copy of a cursor.
    Tree::Cursor at = start_;
    for (size_t i = 1; i < size_; ++i) {
      step(at);
      visit(Entry{*at});
    }
  }

  void send(Reply& reply) const {
    reply.array(size_);
    for_each([&](Entry entry) { entry.send(reply); });
  }

 private:
  void step(Tree::Cursor& at) const { direction_ == Direction::forward ? at.next() : at.previous(); }

  Tree::Cursor start_;
  size_t size_ = 0;
  Direction direction_;
};

}  // namespace millrace::streams
