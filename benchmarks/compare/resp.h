#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::bench {

using Command = std::vector<std::string_view>;

/// Encodes the start of a command whose words, `words` in all, are not all known yet.
std::string encode_prefix(const Command& known, std::size_t words);
inline std::string encode(const Command& command) { return encode_prefix(command, command.size()); }
void append_word(std::string& request, std::string_view word);

/// Copies of one command, encoded once, and an ending. Words are then overwritten in place, keeping their length.
class Batch {
 public:
  Batch(const Command& command, int copies, std::string_view ending = {});

  std::span<char> word(int copy, std::size_t index) {
    return {bytes_.data() + (copy * stride_) + words_[index].offset, words_[index].size};
  }
  std::string_view bytes() const { return bytes_; }

 private:
  struct Extent {
    std::size_t offset;
    std::size_t size;
  };

  std::string bytes_;
  std::size_t stride_;
  std::vector<Extent> words_;
};

/// One RESP2 reply, read value by value in wire order. It points into the scanned bytes.
/// Reading a value as what it is not fails the run.
class Reply {
 public:
  /// Takes the first reply in `input` and returns its length, or 0 if it is incomplete. An error reply fails the run,
  /// unless it is a redirection.
  std::size_t scan(std::string_view input);

  /// The port in a MOVED, or 0 for a TRYAGAIN. Nothing for any other reply.
  std::optional<std::uint16_t> redirection() const;

  std::int64_t integer() { return next(':').number; }
  std::string_view bulk() { return next('$').text; }
  std::string_view status() { return next('+').text; }

  Reply& expect_array(std::int64_t size) { return expect(next('*').number == size, size); }
  Reply& expect_null_array() { return expect_array(-1); }
  Reply& expect_integer(std::int64_t value) { return expect(integer() == value, value); }
  Reply& expect_bulk(std::string_view text) {
    if (bulk() != text) mismatch(text);
    return *this;
  }

 private:
  struct Value {
    char type;
    std::int64_t number;
    std::string_view text;
  };

  const Value& next(char type) {
    if (read_ == values_.size() || values_[read_].type != type) wrong_type(type);
    return values_[read_++];
  }
  Reply& expect(bool matches, std::int64_t wanted) {
    if (!matches) wrong_number(wanted);
    return *this;
  }
  [[noreturn]] void wrong_type(char wanted) const;
  [[noreturn]] void wrong_number(std::int64_t wanted) const;
  [[noreturn]] void mismatch(std::string_view wanted) const;

  std::string_view bytes_;
  std::vector<Value> values_;
  std::size_t read_ = 0;
};

}  // namespace millrace::bench
