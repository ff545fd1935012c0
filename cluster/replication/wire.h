#pragma once

#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>

#include "broker/engine/link.h"
#include "cluster/replication/epochs.h"
#include "persistence/log_format.h"
#include "persistence/manifest.h"

// What two nodes say to each other, once the follower has logged in and sent REPLICATE. Each message is its kind, the
// 64-bit size of the rest, its fields, and perhaps bytes as they stand. docs/replication-protocol.md has the order.
namespace millrace::cluster::wire {

constexpr int64_t version = 1;

struct Hello {
  static constexpr uint8_t kind = 1;
  Bytes group;  // Empty for a plain copy.
  Bytes address;
  Bytes folder_id;
  uint32_t epoch = 0;  // The highest that it has seen.

  void serialize(auto& archive) { archive(group, address, folder_id, epoch); }
};

/// Either side's last word.
struct Refusal {
  static constexpr uint8_t kind = 2;
  Bytes reason;
  /// The highest epoch that the sender has seen in the receiver's group, and the address of the leader if it knows one.
  uint32_t epoch = 0;
  Bytes leader;

  void serialize(auto& archive) { archive(reason, epoch, leader); }
};

struct Welcome {
  static constexpr uint8_t kind = 3;
  uint32_t epoch = 0;
  LogSummary log;

  void serialize(auto& archive) { archive(epoch, log); }
};

struct Start {
  static constexpr uint8_t kind = 4;
  std::optional<uint64_t> position;  // Up to which the follower has the leader's log. Nothing asks for a snapshot.

  void serialize(auto& archive) { archive(position); }
};

/// Pieces follow. When it has them all, the follower connects again.
struct Snapshot {
  static constexpr uint8_t kind = 5;
  persistence::Checkpoint checkpoint;

  void serialize(auto& archive) { archive(checkpoint); }
};

/// Followed by its bytes.
struct Piece {
  static constexpr uint8_t kind = 6;
  uint64_t checksum = 0;

  void serialize(auto& archive) { archive(checksum); }
};

/// Followed by its effects.
struct Batch {
  static constexpr uint8_t kind = 7;
  persistence::BatchHeader header;
  uint64_t committed = 0;

  void serialize(auto& archive) {
    archive(header.position, header.epoch, header.time, header.salt, header.effects_checksum, committed);
  }
};

struct Heartbeat {
  static constexpr uint8_t kind = 8;
  uint64_t position = 0;
  uint64_t committed = 0;
  bool is_stalled = false;

  void serialize(auto& archive) { archive(position, committed, is_stalled); }
};

/// Followed by published messages: for each, whether it is sharded, its channel and its payload.
struct Messages {
  static constexpr uint8_t kind = 9;

  void serialize(auto& /*archive*/) {}
};

struct Ack {
  static constexpr uint8_t kind = 10;
  uint64_t written = 0;
  uint64_t synced = 0;

  void serialize(auto& archive) { archive(written, synced); }
};

/// The leader has stopped, and the node at this address has all of its log.
struct Resignation {
  static constexpr uint8_t kind = 11;
  Bytes successor;

  void serialize(auto& archive) { archive(successor); }
};

/// A message that has arrived. Reading it may throw CorruptData.
struct Frame {
  uint8_t kind;
  View body;

  template <class Message>
  Message take() {
    Reader reader{body};
    auto message = reader.take<Message>();
    body = reader.rest();
    return message;
  }
};

/// Messages on a link.
class Channel {
 public:
  explicit Channel(std::unique_ptr<Link> link) : link_{std::move(link)} {}

  Link& link() const { return *link_; }
  bool is_open() const { return link_->state() == Link::State::open; }

  template <class Message>
  void send(const Message& message, View bytes = {}) {
    head_.truncate(0);
    head_.append(bytes_of(Message::kind));
    head_.append_zeros(sizeof(uint64_t));
    Writer{head_}(message);
    put(head_.data() + 1, bytes_of(uint64_t{head_.size() - prefix_size + bytes.size()}));
    link_->send(head_.view(), bytes);
  }

  /// The next message, if all of it has come. It is valid until the next call. Throws CorruptData if it says that it is
  /// larger than `limit`.
  std::optional<Frame> next(size_t limit = SIZE_MAX / 2);
  /// Whether more has arrived since the last call. A large message takes a while.
  bool has_heard();

 private:
  static constexpr size_t prefix_size = 1 + sizeof(uint64_t);

  std::unique_ptr<Link> link_;
  Buffer head_;
  size_t taken_ = 0;  // The size of the last message, which is not consumed yet.
  uint64_t consumed_ = 0;
  uint64_t heard_ = 0;
};

}  // namespace millrace::cluster::wire
