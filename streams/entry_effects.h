#pragma once

#include "streams/stream.h"

// The effects of ACKED trimming and of idempotent adds.
namespace millrace::streams {

/// Trims one entry that need not be the oldest.
struct Prune {
  static constexpr uint8_t id = 52;
  static constexpr bool is_bookkeeping = true;
  Id entry;

  void apply(Stream& stream) const { stream.erase_consumed(entry); }
  static View event() { return "xtrim"; }
  void serialize(auto& archive) { archive(entry); }
};

struct RememberToken {
  static constexpr uint8_t id = 53;
  static constexpr bool is_bookkeeping = true;
  Token token;
  Id entry;

  void apply(Stream& stream) const { stream.idempotency.remember(token, entry); }
  void serialize(auto& archive) { archive(token, entry); }
};

struct CountDuplicate {
  static constexpr uint8_t id = 54;
  static constexpr bool is_bookkeeping = true;

  static void apply(Stream& stream) { stream.idempotency.count_duplicate(); }
  void serialize(auto& /*archive*/) {}
};

struct ForgetOldestToken {
  static constexpr uint8_t id = 55;
  static constexpr bool is_bookkeeping = true;

  static void apply(Stream& stream) { stream.idempotency.forget_oldest(); }
  void serialize(auto& /*archive*/) {}
};

struct SetTokenWindow {
  static constexpr uint8_t id = 56;
  static constexpr bool is_bookkeeping = true;
  Idempotency::Window window;

  void apply(Stream& stream) const { stream.idempotency.set_window(window); }
  void serialize(auto& archive) { archive(window); }
};

struct SetTokenCounts {
  static constexpr uint8_t id = 57;
  static constexpr bool is_bookkeeping = true;
  Idempotency::Counts counts;

  void apply(Stream& stream) const { stream.idempotency.set_counts(counts); }
  void serialize(auto& archive) { archive(counts); }
};

}  // namespace millrace::streams
