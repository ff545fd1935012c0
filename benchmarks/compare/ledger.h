#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::bench {

/// Writes messages of one size, and checks that each comes back intact and exactly once.
/// A message is its sequence number in hexadecimal, then random letters that the number selects.
class Ledger {
 public:
  explicit Ledger(std::size_t message_size);

  /// A stand-in of the right size, for building a Batch.
  std::string_view blank() const { return std::string_view(letters_).substr(0, message_size_); }

  /// Writes the next message. Sequence numbers count from 0.
  void issue(std::span<char> message);

  /// Returns the message's sequence number. Fails if it is damaged, was never issued or has been redeemed before.
  std::size_t redeem(std::string_view message);

  std::size_t redeemed() const { return redeemed_count_; }
  std::size_t outstanding() const { return redeemed_.size() - redeemed_count_; }

  /// Fails unless every message has come back.
  void expect_settled() const;

 private:
  std::string_view body(std::size_t sequence) const;

  std::size_t message_size_;
  std::string letters_;
  std::vector<bool> redeemed_;
  std::size_t redeemed_count_ = 0;
};

}  // namespace millrace::bench
