#include "server/moving/omissions.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

namespace millrace::moving {
namespace {

struct StandIn {
  static constexpr uint8_t type_id = UINT8_MAX;
  static constexpr View type_name = "unsupported";
  static constexpr EventClass event_class = EventClass::module;

  Bytes what;

  static bool vanishes() { return false; }
  static void save(Writer& /*writer*/) { throw std::logic_error{"a stand-in cannot be saved"}; }
  static void load(Reader& /*reader*/) { throw std::logic_error{"a stand-in cannot be loaded"}; }
};

bool is_stand_in(const Value* value) { return value != nullptr && &value->type() == &type_of<StandIn>; }

}  // namespace

Bytes name_key(uint64_t db, View key) {
  return fmt::format("db{} \"{}\"", db, absl::CHexEscape({key.data(), key.size()}));
}

void for_each_value(const Keyspace& keyspace, int db, absl::FunctionRef<void(const Value&)> visit) {
  for (uint64_t cursor = 0; (cursor = keyspace.scan(db, cursor, visit)) != 0;) continue;
}

void Omissions::stand_in(int db, View key, View what) {
  if (has_stand_in(db, key)) return;
  auto value = make_node<Stored<StandIn>>();
  value->content.what = what;
  keyspace_.install({db, key}, std::move(value));
  has_had_stand_in_ = true;
  if (announces_) spdlog::warn("Cannot be imported: {} {}", name_key(db, key), what);
}

bool Omissions::has_stand_in(int db, View key) const { return is_stand_in(keyspace_.find({db, key})); }

void Omissions::for_each_stand_in(absl::FunctionRef<void(int, const Value&)> visit) const {
  for (int db = 0; has_had_stand_in_ && db < database_count; ++db) {
    for_each_value(keyspace_, db, [&](const Value& value) {
      if (is_stand_in(&value)) visit(db, value);
    });
  }
}

std::vector<Bytes> Omissions::list() const {
  std::vector<Bytes> lines{lasting_.begin(), lasting_.end()};
  for_each_stand_in([&](int db, const Value& value) {
    lines.push_back(name_key(db, value.key()) + " " + content_of<StandIn>(value).what);
  });
  std::ranges::sort(lines);
  return lines;
}

Bytes Omissions::complain() const {
  const std::vector<Bytes> lines = list();
  for (const Bytes& line : lines) spdlog::error("Cannot be imported: {}", line);
  if (lines.empty()) return {};
  return fmt::format(
      "Millrace cannot hold what is named above ({} in all). Remove it from Redis, or go on without it "
      "by --skip-unsupported",
      lines.size());
}

void Omissions::without_stand_ins(absl::FunctionRef<void()> work) {
  std::vector<std::tuple<int, Bytes, Ref<Value>>> removed;
  for_each_stand_in([&](int db, const Value& value) { removed.emplace_back(db, value.key(), Ref<Value>{}); });
  for (auto& [db, key, value] : removed) value = keyspace_.remove({db, key});
  work();
  for (auto& [db, key, value] : removed) keyspace_.install({db, key}, std::move(value));
}

}  // namespace millrace::moving
