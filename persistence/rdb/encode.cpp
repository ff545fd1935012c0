#include <algorithm>

#include "persistence/rdb/codec.h"
#include "persistence/rdb/packs.h"

namespace millrace::rdb {
namespace {

using Stream = neutral::Stream;
using Entries = std::span<const Stream::Entry>;

// Redis's defaults. It trims a stream a node at a time.
constexpr size_t max_node_entries = 100;
constexpr size_t max_node_bytes = 4 * kib;

Millis earliest_expiry(const neutral::Hash& hash) {
  Millis earliest = never;
  for (const auto& field : hash.fields) earliest = std::min(earliest, field.expires_at);
  return earliest;
}

Encoding encoding_of(const neutral::String& /*string*/) { return {ValueKind::string, 6}; }
Encoding encoding_of(const neutral::List& /*list*/) { return {ValueKind::list, 6}; }
Encoding encoding_of(const neutral::Set& /*set*/) { return {ValueKind::set, 6}; }
Encoding encoding_of(const neutral::BloomFilter& /*filter*/) { return {ValueKind::bloom_filter, 6}; }

Encoding encoding_of(const neutral::Hash& hash) {
  return earliest_expiry(hash) == never ? Encoding{ValueKind::hash, 6} : Encoding{ValueKind::hash_with_expiry, 12};
}

Encoding encoding_of(const neutral::SortedSet& set) {
  const bool is_inert = std::ranges::all_of(set.members, [](const auto& member) { return member.action.empty(); });
  return {is_inert ? ValueKind::zset : ValueKind::zset_with_actions, 8};
}

Encoding encoding_of(const Stream& stream) {
  if (std::ranges::any_of(stream.groups, [](const auto& group) { return group.supervision.has_value(); })) {
    return {ValueKind::stream_with_policies, 14};
  }
  if (std::ranges::any_of(stream.groups, [](const auto& group) { return !group.released.empty(); })) {
    return {ValueKind::stream_with_released, 14};
  }
  if (stream.idempotency) return {ValueKind::stream_with_producers, 13};
  for (const Stream::Group& group : stream.groups) {
    for (const Stream::Consumer& consumer : group.consumers) {
      if (consumer.active_at != consumer.seen_at) return {ValueKind::stream_with_active_times, 11};
    }
  }
  const bool has_lost_none = stream.entries_added == std::ssize(stream.entries) && stream.max_deleted == Stream::Id{};
  if (has_lost_none && stream.groups.empty()) return {ValueKind::stream, 9};
  return {ValueKind::stream_with_counters, 10};
}

Bytes raw_id(Stream::Id id) { return Bytes{bytes_of(big_endian(id.millis))}.append(bytes_of(big_endian(id.sequence))); }

bool have_same_fields(const Stream::Entry& one, const Stream::Entry& other) {
  if (one.words.size() != other.words.size()) return false;
  for (size_t i = 0; i < one.words.size(); i += 2) {
    if (one.words[i] != other.words[i]) return false;
  }
  return true;
}

std::vector<Entries> split_into_nodes(Entries entries) {
  std::vector<Entries> nodes;
  size_t node_bytes = 0;
  for (const Stream::Entry& entry : entries) {
    size_t bytes = 0;
    for (const View word : entry.words) bytes += word.size() + 1;
    if (nodes.empty() || nodes.back().size() == max_node_entries || node_bytes + bytes > max_node_bytes) {
      nodes.emplace_back(&entry, 0);
      node_bytes = 0;
    }
    nodes.back() = {nodes.back().data(), nodes.back().size() + 1};
    node_bytes += bytes;
  }
  return nodes;
}

// The layout is described with the decoder.
Bytes pack_node(Entries entries) {
  const Stream::Entry& first = entries.front();
  ListpackBuilder pack;
  pack.add_integer(std::ssize(entries));
  pack.add_integer(0);
  pack.add_integer(std::ssize(first.words) / 2);
  for (size_t i = 0; i < first.words.size(); i += 2) pack.add_string(first.words[i]);
  pack.add_integer(0);

  for (const Stream::Entry& entry : entries) {
    const bool shares = have_same_fields(entry, first);
    const int64_t fields = std::ssize(entry.words) / 2;
    pack.add_integer(shares ? entry_has_node_fields : 0);
    pack.add_integer(static_cast<int64_t>(entry.id.millis - first.id.millis));
    pack.add_integer(static_cast<int64_t>(entry.id.sequence - first.id.sequence));
    if (!shares) pack.add_integer(fields);
    for (size_t i = 0; i < entry.words.size(); ++i) {
      if (!shares || i % 2 == 1) pack.add_string(entry.words[i]);
    }
    pack.add_integer(shares ? 3 + fields : 4 + 2 * fields);
  }
  return pack.finish();
}

void put_big_endian(Bytes& output, uint64_t number, size_t width) {
  output += bytes_of(big_endian(number)).substr(8 - width);
}

struct Outliner {
  Outline& outline;

  void operator()(const neutral::String& /*string*/) const {}
  void operator()(const neutral::BloomFilter& /*filter*/) const {}
  void operator()(const neutral::List& list) const { outline.items += list.elements.size(); }
  void operator()(const neutral::Set& set) const { outline.items += set.members.size(); }
  void operator()(const neutral::SortedSet& set) const { outline.items += set.members.size(); }

  void operator()(const neutral::Hash& hash) const {
    outline.items += hash.fields.size();
    outline.earliest_expiry = std::min(outline.earliest_expiry, earliest_expiry(hash));
  }

  void operator()(const Stream& stream) const {
    if (outline.entries == 0 && !stream.entries.empty()) outline.first_id = stream.entries.front().id;
    outline.items += split_into_nodes(stream.entries).size();
    outline.entries += stream.entries.size();
  }
};

class Encoder {
 public:
  Encoder(Bytes& output, ValueKind kind, const Outline& outline) : output_{output}, kind_{kind}, outline_{outline} {}

  void operator()(const neutral::String& string) { put_string(string.bytes); }
  void operator()(const neutral::List& list) { put_strings(list.elements); }
  void operator()(const neutral::Set& set) { put_strings(set.members); }
  void operator()(const neutral::BloomFilter& filter) { put_string(filter.image); }

  void operator()(const neutral::Hash& hash) {
    for (const auto& [name, value, expires_at] : hash.fields) {
      if (kind_ == ValueKind::hash_with_expiry) {
        put_length(expires_at == never ? 0 : expires_at - outline_.earliest_expiry + 1);
      }
      put_string(name);
      put_string(value);
      if (kind_ == ValueKind::valkey_hash_with_expiry) output_ += bytes_of(expires_at == never ? -1 : expires_at);
    }
  }

  void operator()(const neutral::SortedSet& set) {
    for (const auto& [name, score, action] : set.members) {
      put_string(name);
      output_ += bytes_of(score);
      if (kind_ != ValueKind::zset_with_actions) continue;
      put_length(action.size());
      put_strings(action);
    }
  }

  void operator()(const Stream& stream) {
    for (const Entries node : split_into_nodes(stream.entries)) {
      put_string(raw_id(node.front().id));
      put_string(pack_node(node));
    }
  }

  void put_all_but_entries(const Stream& stream) {
    put_length(outline_.entries);
    put_id(stream.last_id);
    if (kind_ >= ValueKind::stream_with_counters) {
      put_id(outline_.first_id);
      put_id(stream.max_deleted);
      put_length(stream.entries_added);
    }
    put_length(stream.groups.size());
    for (const Stream::Group& group : stream.groups) put_group(group);
    if (kind_ >= ValueKind::stream_with_producers) put_idempotency(stream.idempotency.value_or(Stream::Idempotency{}));
  }

 private:
  void put_idempotency(const Stream::Idempotency& state) {
    put_length(state.seconds);
    put_length(state.size);
    put_length(state.producers.size());
    for (const auto& [producer, messages] : state.producers) {
      put_string(producer);
      put_length(messages.size());
      for (const auto& [name, id] : messages) {
        put_string(name);
        put_id(id);
      }
    }
    put_length(state.added);
    put_length(state.duplicates);
  }

  void put_group(const Stream::Group& group) {
    put_string(group.name);
    put_id(group.last_delivered);
    if (kind_ >= ValueKind::stream_with_counters) put_length(group.entries_read);

    size_t pending = group.released.size();
    for (const Stream::Consumer& consumer : group.consumers) pending += consumer.pending.size();
    put_length(pending);
    for (const Stream::Consumer& consumer : group.consumers) {
      for (const Stream::Pending& row : consumer.pending) put_pending(row);
    }
    for (const Stream::Released& row : group.released) put_pending({.id = row.id, .deliveries = row.deliveries});

    put_length(group.consumers.size());
    for (const Stream::Consumer& consumer : group.consumers) {
      put_string(consumer.name);
      output_ += bytes_of(consumer.seen_at);
      if (kind_ >= ValueKind::stream_with_active_times) output_ += bytes_of(consumer.active_at);
      put_length(consumer.pending.size());
      for (const Stream::Pending& row : consumer.pending) output_ += raw_id(row.id);
    }

    if (kind_ < ValueKind::stream_with_released) return;
    put_length(group.released.size());
    for (const Stream::Released& row : group.released) output_ += raw_id(row.id);
    if (kind_ == ValueKind::stream_with_policies) put_supervision(group);
  }

  void put_pending(const Stream::Pending& row) {
    output_.append(raw_id(row.id)).append(bytes_of(row.delivered_at));
    put_length(row.deliveries);
  }

  void put_supervision(const Stream::Group& group) {
    put_string(group.supervision ? group.supervision->policy : "");
    if (!group.supervision) return;
    put_length(group.supervision->dead);
    put_length(group.supervision->lost);
    for (const Stream::Consumer& consumer : group.consumers) {
      for (const Stream::Pending& row : consumer.pending) {
        put_length(row.term);
        put_length(row.order_key);
      }
    }
    for (const Stream::Released& row : group.released) {
      output_ += bytes_of(row.fate);
      put_length(row.ready_at);
      put_length(row.last_owner);
      put_length(row.order_key);
    }
    put_length(group.supervision->parked.size());
    for (const auto& [id, order_key] : group.supervision->parked) {
      put_id(id);
      put_length(order_key);
    }
  }

  void put_length(uint64_t length) { rdb::put_length(output_, length); }
  void put_string(View bytes) { rdb::put_string(output_, bytes); }

  void put_id(Stream::Id id) {
    put_length(id.millis);
    put_length(id.sequence);
  }

  void put_strings(const std::vector<View>& strings) {
    for (const View bytes : strings) put_string(bytes);
  }

  Bytes& output_;
  ValueKind kind_;
  const Outline& outline_;
};

}  // namespace

Encoding choose_encoding(const neutral::Form& form) {
  return std::visit([](const auto& value) { return encoding_of(value); }, form);
}

void put_value(Bytes& output, const neutral::Form& form, ValueKind kind) {
  Outline outline;
  outline.add(form);
  put_head(output, kind, outline);
  put_body(output, form, kind, outline);
  put_tail(output, form, kind, outline);
}

void Outline::add(const neutral::Form& piece) { std::visit(Outliner{*this}, piece); }

void put_head(Bytes& output, ValueKind kind, const Outline& outline) {
  if (kind == ValueKind::hash_with_expiry) output += bytes_of(outline.earliest_expiry);
  if (kind != ValueKind::string && kind != ValueKind::bloom_filter) put_length(output, outline.items);
}

void put_body(Bytes& output, const neutral::Form& piece, ValueKind kind, const Outline& outline) {
  std::visit(Encoder{output, kind, outline}, piece);
}

void put_tail(Bytes& output, const neutral::Form& last_piece, ValueKind kind, const Outline& outline) {
  if (const auto* stream = std::get_if<Stream>(&last_piece))
    Encoder{output, kind, outline}.put_all_but_entries(*stream);
}

void put_length(Bytes& output, uint64_t length) {
  if (length < length_14_bits) {
    put_big_endian(output, length, 1);
  } else if (length < length_14_bits << 8) {
    put_big_endian(output, length_14_bits << 8 | length, 2);
  } else {
    put_big_endian(output, length <= UINT32_MAX ? length_32_bits : length_64_bits, 1);
    put_big_endian(output, length, length <= UINT32_MAX ? 4 : 8);
  }
}

void put_string(Bytes& output, View bytes) {
  put_length(output, bytes.size());
  output += bytes;
}

}  // namespace millrace::rdb
