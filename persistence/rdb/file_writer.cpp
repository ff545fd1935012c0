#include "persistence/rdb/file_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/commands/quote.h"
#include "persistence/rdb/crc64.h"

namespace millrace::rdb {
namespace {

constexpr size_t write_size = mib;
constexpr View keeper_of_released = "released";

// Redis never reads a group's earlier entries again, so one that waits for its turn must be pending to be delivered.
void drop_policy(neutral::Stream::Group& group, Losses& losses) {
  if (!group.supervision) return;
  losses.insert(fmt::format("the policy of the group {}", quote(group.name)));
  for (const auto& parked : group.supervision->parked) group.released.push_back({parked.id});
  group.supervision.reset();
}

void give_released_an_owner(neutral::Stream::Group& group, Millis now, Losses& losses) {
  if (group.released.empty()) return;
  losses.insert(fmt::format("that entries of the group {} have no owner: they are pending for the consumer {}",
                            quote(group.name), quote(keeper_of_released)));
  auto keeper = std::ranges::find(group.consumers, keeper_of_released, &neutral::Stream::Consumer::name);
  if (keeper == group.consumers.end()) keeper = group.consumers.insert(keeper, {keeper_of_released, now});
  for (const auto& row : std::exchange(group.released, {})) {
    keeper->pending.push_back({.id = row.id, .deliveries = row.deliveries});
  }
}

}  // namespace

DumpWriter::DumpWriter(const Dialect& dialect, Millis now, std::function<void(View)> write)
    : dialect_{dialect}, now_{now}, write_{std::move(write)} {
  const View magic = dialect.version == valkey_version ? valkey_magic : redis_magic;
  output_ = fmt::format("{}{:0{}}", magic, dialect.version, file_header_size - magic.size());
  put(Marker::field);
  put_string(output_, "ctime");
  put_string(output_, std::to_string(now / 1000));
}

Losses DumpWriter::add_library(View source) {
  if (!dialect_.has_libraries()) return {"all of it"};
  put(Marker::library);
  put_string(output_, source);
  return {};
}

void DumpWriter::fit(neutral::Form& piece, Losses& losses) const {
  if (auto* hash = std::get_if<neutral::Hash>(&piece)) {
    std::erase_if(hash->fields, [&](const auto& field) { return field.expires_at < now_; });
    if (dialect_.has_field_expiry()) return;
    for (auto& field : hash->fields) {
      if (std::exchange(field.expires_at, never) != never) losses.emplace("the expiry of fields, which now stay");
    }
  } else if (auto* stream = std::get_if<neutral::Stream>(&piece)) {
    for (auto& group : stream->groups) {
      drop_policy(group, losses);
      if (dialect_.stream < ValueKind::stream_with_released) give_released_an_owner(group, now_, losses);
    }
    if (stream->idempotency && dialect_.stream < ValueKind::stream_with_producers) {
      losses.emplace("what it remembers of IDMP adds");
    }
  }
}

ValueKind DumpWriter::kind_of(const neutral::Form& piece, const Outline& outline) const {
  if (std::holds_alternative<neutral::Stream>(piece)) return dialect_.stream;
  if (std::holds_alternative<neutral::SortedSet>(piece)) return ValueKind::zset;
  return outline.earliest_expiry != never ? dialect_.hash_with_expiry : choose_encoding(piece).kind;
}

Losses DumpWriter::add_key(int db, View name, Millis expires_at, Pieces pieces) {
  Losses losses;
  Outline outline;
  size_t pieces_left = 0;
  std::optional<ValueKind> kind;  // None while every piece is void.
  pieces([&](neutral::Form& piece) {
    fit(piece, losses);
    outline.add(piece);
    ++pieces_left;
    if (!is_void(piece)) kind = kind_of(piece, outline);
  });
  if (!kind) return losses;
  if (kind == ValueKind::bloom_filter) return {"all of it, since it is a Bloom filter"};

  if (std::exchange(db_, db) != db) {
    put(Marker::database);
    put_length(output_, db);
  }
  if (expires_at != never) {
    put(Marker::expiry_in_millis);
    output_ += bytes_of(expires_at);
  }
  output_ += bytes_of(*kind);
  put_string(output_, name);
  put_head(output_, *kind, outline);
  pieces([&](neutral::Form& piece) {
    fit(piece, losses);
    put_body(output_, piece, *kind, outline);
    if (--pieces_left == 0) put_tail(output_, piece, *kind, outline);
    if (output_.size() >= write_size) flush();
  });
  ++keys_;
  return losses;
}

void DumpWriter::flush() {
  checksum_ = crc64(output_, checksum_);
  write_(output_);
  output_.clear();
}

void DumpWriter::finish() {
  put(Marker::end);
  flush();
  write_(bytes_of(checksum_));
}

}  // namespace millrace::rdb
