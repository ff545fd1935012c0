#include "persistence/rdb/file_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "broker/commands/quote.h"
#include "persistence/rdb/codec.h"
#include "persistence/rdb/crc64.h"

namespace millrace::rdb {
namespace {

// The types that can be stepped over but not held.
constexpr ValueKind module_kind{7};
constexpr ValueKind array_kind{28};
constexpr uint16_t first_version_with_checksum = 5;

// An id is nine letters of six bits each, and ten bits of version.
Bytes take_module_name(Input& input) {
  constexpr View letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  const uint64_t id = input.take_length();
  Bytes name;
  for (int shift = 58; shift >= 10; shift -= 6) name += letters[id >> shift & 63];
  return name;
}

// Takes as much as tells what a value is, if it is foreign.
std::optional<Bytes> take_foreign_type(Input& input, ValueKind kind) {
  if (kind == module_kind) return "of the module type " + take_module_name(input);
  if (kind == array_kind) return "an array";
  return std::nullopt;
}

class DumpReader {
 public:
  DumpReader(View file, const Limits& limits, size_t piece_size, FileVisitor& visitor)
      : file_{file}, piece_size_{piece_size}, visitor_{visitor}, input_{file, arena_, limits} {
    input_.split_values(piece_size, [this](const neutral::Form& piece) { give(piece); });
  }

  size_t read() {
    try {
      take_header();
      while (take_record()) start_afresh();
      take_checksum();
      return offset();
    } catch (const CorruptData& error) {
      throw BadFile{fmt::format("is damaged or cut short {}: {}", place(), error.what())};
    } catch (const TooLarge& error) {
      throw BadFile{fmt::format("has a value that is too large {}: {}", place(), error.what())};
    }
  }

 private:
  size_t offset() const { return file_.size() - input_.size(); }

  Bytes place() const {
    const Bytes key = is_in_value_ ? fmt::format(", in the key {} of db{}", quote(key_.name), key_.db) : "";
    return fmt::format("at offset {} of {}{}", offset(), file_.size(), key);
  }

  void take_header() {
    require(is_dump(file_), "it does not start as a dump does");
    const bool is_valkey = file_.starts_with(valkey_magic);
    const View digits = input_.take_bytes(file_header_size).substr((is_valkey ? valkey_magic : redis_magic).size());
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), version_);
    require(end == digits.data() + digits.size() && version_ > 0, "its version is not a number");
    if (is_valkey ? version_ == valkey_version : version_ <= newest_redis_version) return;
    throw BadFile{
        fmt::format("has version {} of the format; those that can be read are Redis's up to {}, and Valkey's {}",
                    version_, newest_redis_version, valkey_version)};
  }

  void sum_up() {
    checksum_ = crc64(file_.substr(summed_, offset() - summed_), checksum_);
    summed_ = offset();
  }

  void take_checksum() {
    if (version_ < first_version_with_checksum) return;
    sum_up();
    // With `rdbchecksum no` it is zero.
    const auto stated = input_.take<uint64_t>();
    require(stated == 0 || stated == checksum_, "the checksum is wrong, so the damage may be anywhere before");
  }

  void note_progress() {
    if (offset() - summed_ < piece_size_) return;
    sum_up();
    visitor_.on_progress(summed_);
  }

  void start_afresh() {
    input_.start_piece();
    note_progress();
  }

  void skip_lengths(size_t count) {
    for (; count > 0; --count) input_.take_length();
  }

  // Returns false at the end.
  bool take_record() {
    using enum Marker;
    switch (const auto marker = input_.take<Marker>()) {
      case end:
        return false;
      case database:
        key_.db = input_.take_length();
        break;
      case expiry_in_seconds:
        key_.expires_at = Millis{input_.take<uint32_t>()} * 1000;
        break;
      case expiry_in_millis:
        key_.expires_at = std::clamp<Millis>(input_.take<Millis>(), 0, never - 1);
        break;
      case field: {
        const View name = input_.take_string();
        visitor_.on_field(name, input_.take_string());
        break;
      }
      case library:
        visitor_.on_library(input_.take_string());
        break;
      case module_data:
        visitor_.on_module_data(take_module_name(input_));
        skip_module_fields();
        break;
      case key_metadata:
        version_ == valkey_version ? skip_slot_import() : skip_key_metadata();
        break;
      // These are hints, or start afresh with each start of a broker.
      case table_sizes:
        skip_lengths(2);
        break;
      case slot_sizes:
        skip_lengths(3);
        break;
      case idle_time:
        skip_lengths(1);
        break;
      case frequency:
        input_.take();
        break;
      default:
        take_key(static_cast<ValueKind>(marker));
    }
    return true;
  }

  void take_key(ValueKind kind) {
    require(kind <= array_kind, "unknown type of value");
    key_.name = input_.take_string();
    is_in_value_ = is_first_piece_ = true;
    if (const auto what = take_foreign_type(input_, kind)) {
      kind == module_kind ? skip_module_fields() : skip_array();
      visitor_.on_foreign_key(key_, *what);
    } else {
      give(take_value(input_, kind, version_));
    }
    if (std::exchange(has_metadata_, false)) visitor_.on_key_metadata(key_);
    is_in_value_ = false;
    key_.expires_at = never;
  }

  // Old versions could save a collection with no element, which Redis too passes over.
  void give(const neutral::Form& piece) {
    if (!is_void(piece)) visitor_.on_piece(key_, piece, std::exchange(is_first_piece_, false));
    note_progress();
  }

  void skip_module_fields() {
    enum Tag : uint8_t { end, signed_number, unsigned_number, single_real, double_real, string };
    for (uint64_t tag = 0; (tag = input_.take_length()) != end; start_afresh()) {
      require(tag <= string, "unknown kind of field in a module's data");
      if (tag == string) {
        input_.take_string();
      } else if (tag >= single_real) {
        input_.take_bytes(tag == single_real ? sizeof(float) : sizeof(double));
      } else {
        input_.take_length();
      }
    }
  }

  // A count, whether there is a cursor, that cursor, and each element's index, tag and value.
  void skip_array() {
    enum Tag : uint8_t { string, integer, real, short_string };
    size_t left = input_.take_count();
    if (input_.take_length() != 0) input_.take_length();
    for (; left > 0; --left, start_afresh()) {
      input_.take_length();
      const uint64_t tag = input_.take_length();
      require(tag <= short_string, "unknown kind of element in an array");
      tag == integer || tag == real ? input_.take_bytes(8) : input_.take_string();
    }
  }

  void skip_key_metadata() {
    for (size_t left = input_.take_count(); left > 0; --left) {
      input_.take<uint32_t>();  // Its class.
      skip_module_fields();
    }
    has_metadata_ = true;
  }

  // The name of a job, and its ranges of slots.
  void skip_slot_import() {
    input_.take_string();
    skip_lengths(2 * input_.take_count());
  }

  View file_;
  size_t piece_size_;
  FileVisitor& visitor_;
  neutral::Arena arena_;
  Input input_;
  uint16_t version_ = 0;
  size_t summed_ = 0;
  uint64_t checksum_ = 0;

  FileKey key_;
  bool has_metadata_ = false;
  bool is_in_value_ = false;
  bool is_first_piece_ = false;
};

}  // namespace

bool is_dump(View file) { return file.starts_with(redis_magic) || file.starts_with(valkey_magic); }

size_t read_dump(View file, const Limits& limits, size_t piece_size, FileVisitor& visitor) {
  return DumpReader{file, limits, piece_size, visitor}.read();
}

std::optional<Bytes> describe_foreign_payload(View payload) {
  neutral::Arena arena;
  Input input{payload, arena, {}};
  try {
    return take_foreign_type(input, input.take<ValueKind>());
  } catch (const CorruptData&) {
    return std::nullopt;
  }
}

std::vector<Bytes> libraries_in(View payload, const Limits& limits) {
  take_footer(payload);
  neutral::Arena arena;
  std::vector<Bytes> sources;
  try {
    for (Input input{payload, arena, limits}; input.size() > 0;) {
      require(input.take<Marker>() == Marker::library, "it holds something else than libraries");
      sources.emplace_back(input.take_string());
    }
  } catch (const std::runtime_error& error) {
    refuse(fmt::format("ERR the payload cannot be read: {}", error.what()));
  }
  return sources;
}

}  // namespace millrace::rdb
