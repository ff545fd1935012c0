#pragma once

#include <array>
#include <utility>

#include "broker/base/bytes.h"

namespace millrace {

/// Bytes that never change, in half the room of a std::string. It is for what stays in memory for each key and each
/// page however much is spilled.
class CompactBytes {
 public:
  CompactBytes() = default;
  explicit CompactBytes(View bytes) {
    if (bytes.size() <= max_inline) {
      put(raw_.data(), bytes);
      raw_.back() = static_cast<char>(bytes.size());
      return;
    }
    char* const held = new char[bytes.size()];
    put(held, bytes);
    put(put(raw_.data(), bytes_of(held)), bytes_of(static_cast<uint32_t>(bytes.size())));
    raw_.back() = on_heap;
  }
  CompactBytes(const CompactBytes& other) : CompactBytes{other.view()} {}
  CompactBytes(CompactBytes&& other) noexcept : raw_{std::exchange(other.raw_, {})} {}
  CompactBytes& operator=(CompactBytes other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~CompactBytes() {
    if (raw_.back() == on_heap) delete[] view().data();
  }

  View view() const {
    if (raw_.back() != on_heap) return {raw_.data(), static_cast<size_t>(raw_.back())};
    return {read_as<const char*>(raw_.data()), read_as<uint32_t>(raw_.data() + sizeof(char*))};
  }

 private:
  static constexpr size_t max_inline = 15;
  static constexpr char on_heap = max_inline + 1;

  // The bytes, or else their address and size. The last is the size of the first kind, or `on_heap`.
  alignas(char*) std::array<char, max_inline + 1> raw_{};
};

}  // namespace millrace
