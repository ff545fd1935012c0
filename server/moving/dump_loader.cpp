#include "server/moving/dump_loader.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "broker/base/text.h"
#include "broker/commands/quote.h"
#include "delay/sorted_set.h"
#include "persistence/rdb/codec.h"
#include "persistence/rdb/file_reader.h"

namespace millrace::moving {
namespace {

// The reader cannot see a member that an earlier piece had. Other types would take it for an update.
void require_new_members(const Value& value, const neutral::Form& piece) {
  const auto* set = std::get_if<neutral::SortedSet>(&piece);
  if (set == nullptr) return;
  for (const auto& member : set->members) {
    rdb::require(!content_of<delay::SortedSet>(value).score_of(member.name), "a member is there twice");
  }
}

class DumpLoader final : public rdb::FileVisitor {
 public:
  DumpLoader(Destination& destination, MappedFile& file, absl::FunctionRef<void(size_t)> advance)
      : destination_{destination}, file_{file}, advance_{advance} {}

  LoadedDump load() {
    const Import& plan = destination_.plan();
    const rdb::Limits limits{plan.proto_max_bulk_len, plan.client_query_buffer_limit};
    loaded_.size = rdb::read_dump(file_.bytes(), limits, Destination::piece_size, *this);
    on_progress(loaded_.size);
    return loaded_;
  }

 private:
  void on_field(View name, View value) override {
    if (name == "repl-stream-db") loaded_.selected_db = parse_integer(value).value_or(0);
    if (name != "lua") return;
    try {
      destination_.run(0, std::array<View, 3>{"SCRIPT", "LOAD", value});
    } catch (const CommandError& error) {
      spdlog::warn("A cached script does not compile, which matters only if it is run: {}", quote(error.what()));
    }
  }

  void on_library(View source) override {
    try {
      destination_.run(0, std::array<View, 3>{"FUNCTION", "LOAD", source});
    } catch (const CommandError& error) {
      const View first_line = source.substr(0, source.find('\n'));
      omissions_.add(fmt::format("the library {} does not load: {}", quote(first_line), quote(error.what())));
    }
  }

  void on_piece(const rdb::FileKey& key, const neutral::Form& piece, bool is_first) override {
    if (!has_database_for(key)) return;
    const KeyName name{static_cast<int>(key.db), key.name};
    const Value* value = keyspace_.find(name);
    rdb::require(is_first == (value == nullptr), "the key is there twice");
    if (value != nullptr) require_new_members(*value, piece);
    const neutral::Conversion*& conversion = conversions_[piece.index()];
    if (conversion == nullptr) conversion = &rdb::conversion_for(destination_.engine().registry(), piece);
    conversion->build(piece, keyspace_, name);
    if (is_first && key.expires_at != never) keyspace_.set_expiry(name, key.expires_at);
  }

  void on_foreign_key(const rdb::FileKey& key, View what) override {
    if (!has_database_for(key)) return;
    const KeyName name{static_cast<int>(key.db), key.name};
    omissions_.stand_in(name.db, name.name, fmt::format("is {}", what));
    keyspace_.set_expiry(name, key.expires_at);
  }

  void on_key_metadata(const rdb::FileKey& key) override {
    omissions_.add("what a module keeps beside the value of " + name_key(key.db, key.name));
  }

  // Some modules save this much even if they have never been used.
  void on_module_data(View module) override {
    spdlog::warn("The module {} has saved state of its own, such as settings or indexes, which is left out", module);
  }

  void on_progress(size_t offset) override {
    file_.release_before(offset);
    destination_.tend();
    advance_(offset - offset_);
    offset_ = offset;
  }

  bool has_database_for(const rdb::FileKey& key) {
    if (key.db >= database_count) omissions_.add_beyond_databases(key.db, key.name);
    return key.db < database_count;
  }

  Destination& destination_;
  Keyspace& keyspace_ = destination_.keyspace();
  Omissions& omissions_ = destination_.omissions();
  MappedFile& file_;
  absl::FunctionRef<void(size_t)> advance_;
  std::array<const neutral::Conversion*, std::variant_size_v<neutral::Form>> conversions_{};
  size_t offset_ = 0;
  LoadedDump loaded_;
};

}  // namespace

LoadedDump load_dump(Destination& destination, MappedFile& file, absl::FunctionRef<void(size_t)> advance) {
  return DumpLoader{destination, file, advance}.load();
}

}  // namespace millrace::moving
