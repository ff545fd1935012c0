#pragma once

#include <nlohmann/json.hpp>

#include "broker/commands/reply.h"

namespace millrace::web {

using Json = nlohmann::json;

/// A longer name or value is shown cut, and so cannot be acted on.
constexpr size_t max_whole_size = kib;

/// JSON has no bytes, so each goes as the code point with its number. More than `max_size` of them go as
/// `{"start": the first few, "size": how many}`.
Json bytes_json(View bytes, size_t max_size = max_whole_size);
/// Nothing for bytes that were cut.
std::optional<Bytes> whole_bytes(const Json& json);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Turns a reply into JSON of a bounded size, and copies nothing that it leaves out. Doubles become text.
class JsonReply final : public Reply {
 public:
  struct Bounds {
    size_t string_size = max_whole_size;
    /// A longer array keeps this many from its start, and its last few: a dead letter's origin is there.
    size_t elements = SIZE_MAX;
    /// Once strings have taken this much, the rest get only `least_string_size` each.
    size_t total_size = 512 * kib;
  };
  static constexpr size_t last_elements = 12;
  static constexpr size_t least_string_size = 256;

  explicit JsonReply(Bounds bounds) : bounds_{bounds} {}

  Json take() { return std::move(result_); }

  Protocol protocol() const override { return Protocol::resp3; }
  void status(View text) override { bulk(text); }
  void error(View message) override { bulk(message); }
  void integer(int64_t value) override { add(value); }
  void real(double value) override;
  void bulk(View bytes) override;
  void verbatim(View text) override { bulk(text); }
  void null() override { add(nullptr); }
  void null_array() override { null(); }
  void array(size_t size) override { open(Json::array(), size); }
  void map(size_t pairs) override { open(Json::object(), 2 * pairs); }
  void set(size_t size) override { array(size); }
  void push(size_t size) override { array(size); }

 private:
  struct Aggregate {
    Json json;
    size_t left;
    Bytes name;  // Of a map's next value.
  };

  bool is_kept() const;
  void open(Json empty, size_t size);
  void add(Json value);

  Bounds bounds_;
  std::vector<Aggregate> open_;
  Json result_;
};

}  // namespace millrace::web
