#include "cluster/shards/slot_map.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "broker/base/text.h"

namespace millrace::cluster {
namespace {

using nlohmann::json;

struct MalformedMap : std::exception {};

SlotSet slots_in(const json& text) {
  const std::optional<SlotSet> slots = parse_slots(text.get<Bytes>());
  if (!slots) throw MalformedMap{};
  return *slots;
}

std::optional<SlotMap> decode_map(View text) try {
  const json stored = json::parse(text);
  SlotMap map{.token = stored.at("token"),
              .version = stored.at("version"),
              .drained = stored.at("drained"),
              .failure = stored.at("failure")};
  for (const auto& [group, ranges] : stored.at("groups").items()) {
    const SlotSet slots = slots_in(ranges);
    if ((map.assigned() & slots).any()) return std::nullopt;
    map.groups[group] = slots;
  }
  if (const json& move = stored.at("move"); !move.is_null()) {
    map.move = {move.at("id"), move.at("from"), move.at("to"), slots_in(move.at("slots"))};
    const auto& [id, from, to, slots] = *map.move;
    if (id == 0 || from == to || slots.none() || (slots & ~map.slots_of(from)).any()) return std::nullopt;
  }
  return map;
} catch (const json::exception&) {
  return std::nullopt;
} catch (const MalformedMap&) {
  return std::nullopt;
}

}  // namespace

std::vector<SlotRange> ranges_of(const SlotSet& slots) {
  std::vector<SlotRange> ranges;
  for (HashSlot slot = 0; slot < slot_count; ++slot) {
    if (!slots[slot]) continue;
    if (ranges.empty() || ranges.back().last + 1 != slot) ranges.push_back({slot, slot});
    ranges.back().last = slot;
  }
  return ranges;
}

Bytes spell_slots(const SlotSet& slots) {
  Bytes text;
  for (const auto [first, last] : ranges_of(slots)) {
    text += (text.empty() ? "" : ",") + (first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return text;
}

std::optional<SlotSet> parse_slots(View text) {
  SlotSet slots;
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view{text.data(), text.size()}, ',', absl::SkipEmpty{})) {
    const View range{part.data(), part.size()};
    const size_t dash = range.find('-');
    const int64_t first = parse_integer(range.substr(0, dash)).value_or(-1);
    const int64_t last = dash == View::npos ? first : parse_integer(range.substr(dash + 1)).value_or(-1);
    if (first < 0 || last < first || std::cmp_greater_equal(last, slot_count)) return std::nullopt;
    for (int64_t slot = first; slot <= last; ++slot) slots.set(slot);
  }
  return slots;
}

View SlotMap::owner_of(HashSlot slot) const {
  const auto owner = std::ranges::find_if(groups, [&](const auto& group) { return group.second[slot]; });
  return owner == groups.end() ? View{} : owner->first;
}

SlotSet SlotMap::slots_of(const Bytes& group) const { return groups.contains(group) ? groups.at(group) : SlotSet{}; }

SlotSet SlotMap::assigned() const {
  SlotSet all;
  for (const auto& [group, slots] : groups) all |= slots;
  return all;
}

SlotMap SlotMap::with_move(Bytes from, Bytes to, const SlotSet& slots) const {
  SlotMap next = with_move_undone({});
  next.move = {next.version, std::move(from), std::move(to), slots};
  return next;
}

SlotMap SlotMap::with_move_done() const {
  SlotMap next = with_move_undone({});
  next.groups[move->from] &= ~move->slots;
  next.groups[move->to] |= move->slots;
  return next;
}

SlotMap SlotMap::with_move_undone(Bytes reason) const {
  return {.token = token, .version = version + 1, .groups = groups, .drained = drained, .failure = std::move(reason)};
}

Bytes SlotMap::encode() const {
  json stored{{"token", token},     {"version", version}, {"groups", json::object()},
              {"drained", drained}, {"move", nullptr},    {"failure", failure}};
  for (const auto& [group, slots] : groups) stored["groups"][group] = spell_slots(slots);
  if (move)
    stored["move"] = {{"id", move->id}, {"from", move->from}, {"to", move->to}, {"slots", spell_slots(move->slots)}};
  return stored.dump(-1, ' ', false, json::error_handler_t::replace);
}

Bytes scope_of(View group) { return GroupRecords::prefix_of(group).substr(ClusterRecords::prefix.size()); }

Entries entries_in(const Entries& all, View scope) {
  Entries scoped;
  for (auto entry = all.lower_bound(scope); entry != all.end() && entry->first.starts_with(scope); ++entry) {
    scoped.emplace(entry->first.substr(scope.size()), entry->second);
  }
  return scoped;
}

Bytes ClusterRecords::map_key(View cluster) { return fmt::format("clusters/{}/slots", cluster); }

ClusterRecords ClusterRecords::read(const Entries& entries, Bytes cluster) {
  ClusterRecords records{.name = std::move(cluster)};
  if (const auto stored = entries.find(map_key(records.name)); stored != entries.end()) {
    records.map = decode_map(stored->second.value);
    records.map_revision = stored->second.revision;
  }
  std::set<Bytes> names;
  for (const auto& [key, entry] : entries) {
    const size_t start = key.find('/') + 1;
    const Bytes group = key.substr(start, key.find('/', start) - start);
    if (key.starts_with(scope_of(group))) names.insert(group);
  }
  if (records.map) {
    for (const auto& [group, slots] : records.map->groups) names.insert(group);
  }
  for (const Bytes& group : names) {
    GroupRecords keys = GroupRecords::read(entries_in(entries, scope_of(group)));
    const bool is_named =
        std::ranges::any_of(keys.nodes, [&](const auto& node) { return node.second.cluster == records.name; });
    const bool is_anothers = keys.state && !keys.state->cluster.empty() && keys.state->cluster != records.name;
    const bool has_led = keys.state && keys.state->cluster == records.name;
    if (has_led || (is_named && !is_anothers) || (records.map && records.map->groups.contains(group))) {
      records.groups.emplace(group, std::move(keys));
    }
  }
  return records;
}

Bytes ClusterRecords::leader_of(const Bytes& group) const {
  const auto found = groups.find(group);
  return found != groups.end() && found->second.state ? address_of(found->second.state->leader) : Bytes{};
}

Change ClusterRecords::swap_map(const SlotMap& next) const {
  return {{{map_key(name), map_revision}}, {{map_key(name), next.encode()}}};
}

}  // namespace millrace::cluster
