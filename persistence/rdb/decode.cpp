#include <cmath>

#include "broker/base/text.h"
#include "persistence/rdb/codec.h"
#include "persistence/rdb/distinct.h"
#include "persistence/rdb/packs.h"

namespace millrace::rdb {
namespace {

using Field = neutral::Hash::Field;
using Member = neutral::SortedSet::Member;

// Room is not reserved, since an item may take far more of it than the one byte by which its count is bounded.
std::vector<View> take_strings(Input& input) {
  std::vector<View> strings;
  for (size_t left = input.take_count(); left > 0; --left) strings.push_back(input.take_string());
  return strings;
}

// Takes a count, and has `add` take that many items or runs of them. Returns the last piece.
template <class Collection, class Item>
Collection take_collection(Input& input, Collection (*make)(std::vector<Item>), auto add) {
  std::vector<Item> items;
  for (size_t left = input.take_count(); left > 0; --left) {
    if (input.is_piece_full()) input.hand_over(make(std::exchange(items, {})));
    add(items);
  }
  return make(std::move(items));
}

// Makes an item of each run of `width` elements.
auto gather(const std::vector<View>& elements, size_t width, auto make) {
  require(elements.size() % width == 0, "a pack ends in the middle of an item");
  std::vector<decltype(make(elements.data()))> items;
  for (size_t i = 0; i < elements.size(); i += width) items.push_back(make(&elements[i]));
  return items;
}

neutral::List list_of(std::vector<View> elements) { return {std::move(elements)}; }

neutral::Set set_of(std::vector<View> members) {
  require_distinct(members);
  return {std::move(members)};
}

neutral::Hash hash_of(std::vector<Field> fields) {
  require_distinct(fields, &Field::name);
  return {std::move(fields)};
}

neutral::SortedSet zset_of(std::vector<Member> members) {
  require_distinct(members, &Member::name);
  return {std::move(members)};
}

std::vector<View> take_list_node(Input& input, ValueKind kind) {
  constexpr uint64_t one_element = 1;
  constexpr uint64_t packed = 2;
  if (kind == ValueKind::list_of_ziplists) return take_ziplist(input);
  const uint64_t container = input.take_length();
  require(container == one_element || container == packed, "unknown kind of list node");
  return container == packed ? take_listpack(input) : std::vector{input.take_string()};
}

neutral::List take_list_of_nodes(Input& input, ValueKind kind) {
  return take_collection(input, list_of, [&](std::vector<View>& elements) {
    const std::vector<View> node = take_list_node(input, kind);
    elements.insert(elements.end(), node.begin(), node.end());
  });
}

double to_score(View text) {
  const std::optional<double> score = parse_double(text);
  if (!score) throw CorruptData{"a score is not a number"};
  return *score;
}

double take_score(Input& input, ValueKind kind) {
  if (kind != ValueKind::zset_with_text_scores) {
    const auto score = input.take<double>();
    require(!std::isnan(score), "a score is not a number");
    return score;
  }
  // These stand in place of the text's length.
  constexpr uint8_t not_a_number = 253;
  constexpr uint8_t infinity = 254;
  const uint8_t length = input.take();
  require(length != not_a_number, "a score is not a number");
  if (length < not_a_number) return to_score(input.take_bytes(length));
  return length == infinity ? HUGE_VAL : -HUGE_VAL;
}

neutral::SortedSet take_zset(Input& input, ValueKind kind) {
  return take_collection(input, zset_of, [&](std::vector<Member>& members) {
    Member member{input.take_string(), take_score(input, kind)};
    if (kind == ValueKind::zset_with_actions) member.action = take_strings(input);
    members.push_back(std::move(member));
  });
}

neutral::SortedSet unpack_zset(const std::vector<View>& elements) {
  return zset_of(gather(elements, 2, [](const View* pair) { return Member{pair[0], to_score(pair[1])}; }));
}

neutral::Hash unpack_hash(const std::vector<View>& elements) {
  return hash_of(gather(elements, 2, [](const View* pair) { return Field{pair[0], pair[1]}; }));
}

// `none` is the number by which the encoding says that there is no expiry.
Millis to_expiry(std::optional<int64_t> time, int64_t none) {
  if (time == none) return never;
  if (!time || *time < 0) throw CorruptData{"a field's expiry is not a time"};
  return *time;
}

neutral::Hash take_hash(Input& input, ValueKind kind) {
  const bool has_offsets = kind == ValueKind::hash_with_expiry;
  const uint64_t earliest = has_offsets ? input.take<uint64_t>() : 0;
  return take_collection(input, hash_of, [&](std::vector<Field>& fields) {
    const uint64_t offset = has_offsets ? input.take_length() : 0;
    Field field{input.take_string(), input.take_string()};
    if (offset > 0) {
      require(earliest <= never && offset - 1 <= never - earliest, "a field's expiry is not a time");
      field.expires_at = static_cast<Millis>(earliest + offset - 1);
    }
    if (kind == ValueKind::valkey_hash_with_expiry) field.expires_at = to_expiry(input.take<int64_t>(), -1);
    fields.push_back(field);
  });
}

neutral::Hash take_packed_hash_with_expiry(Input& input) {
  input.take<Millis>();  // The earliest of the expiries that follow.
  return hash_of(gather(take_listpack(input), 3, [](const View* triple) {
    return Field{triple[0], triple[1], to_expiry(parse_integer(triple[2]), 0)};
  }));
}

bool is_known(ValueKind kind, uint16_t version) {
  using enum ValueKind;
  if (kind < valkey_hash_with_expiry) return true;
  return (kind == valkey_hash_with_expiry) == (version == valkey_version);
}

neutral::Form take_last_piece(Input& input, ValueKind kind) {
  using enum ValueKind;
  const auto add_string = [&](std::vector<View>& strings) { strings.push_back(input.take_string()); };
  switch (kind) {
    case string:
      return neutral::String{input.take_string()};
    case list:
      return take_collection(input, list_of, add_string);
    case list_ziplist:
      return list_of(take_ziplist(input));
    case list_of_ziplists:
    case list_of_listpacks:
      return take_list_of_nodes(input, kind);
    case set:
      return take_collection(input, set_of, add_string);
    case set_intset:
      return set_of(take_intset(input));
    case set_listpack:
      return set_of(take_listpack(input));
    case zset:
    case zset_with_text_scores:
    case zset_with_actions:
      return take_zset(input, kind);
    case zset_ziplist:
      return unpack_zset(take_ziplist(input));
    case zset_listpack:
      return unpack_zset(take_listpack(input));
    case hash:
    case hash_with_expiry:
    case valkey_hash_with_expiry:
      return take_hash(input, kind);
    case hash_ziplist:
      return unpack_hash(take_ziplist(input));
    case hash_listpack:
      return unpack_hash(take_listpack(input));
    case hash_listpack_with_expiry:
      return take_packed_hash_with_expiry(input);
    case stream:
    case stream_with_counters:
    case stream_with_active_times:
    case stream_with_producers:
    case stream_with_released:
    case stream_with_policies:
      return take_stream(input, kind);
    case bloom_filter:
      return neutral::BloomFilter{input.take_string()};
  }
  throw CorruptData{"unknown type of value"};
}

}  // namespace

neutral::Form take_value(Input& input, ValueKind kind, uint16_t version) {
  require(is_known(kind, version), "the type of value is not in this version");
  neutral::Form form = take_last_piece(input, kind);
  require(input.splits_values() || !is_void(form), "a collection is empty");
  return form;
}

bool is_void(const neutral::Form& form) {
  if (const auto* list = std::get_if<neutral::List>(&form)) return list->elements.empty();
  if (const auto* set = std::get_if<neutral::Set>(&form)) return set->members.empty();
  if (const auto* hash = std::get_if<neutral::Hash>(&form)) return hash->fields.empty();
  const auto* sorted_set = std::get_if<neutral::SortedSet>(&form);
  return sorted_set != nullptr && sorted_set->members.empty();
}

}  // namespace millrace::rdb
