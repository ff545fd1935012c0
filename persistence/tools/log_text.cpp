#include "persistence/tools/log_text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "broker/keyspace/transfer_effects.h"

namespace millrace::persistence {
namespace {

class FieldSpeller final : public Fields {
 public:
  FieldSpeller(LoggedEffect& effect, std::optional<size_t> most_bytes) : effect_{effect}, most_bytes_{most_bytes} {}

  void add_word(View name, View word) override {
    if (!most_bytes_) return;
    Bytes& text = effect_.fields;
    if (!text.ends_with('(')) text += ' ';
    if (!name.empty()) text.append(name).append("=");
    text += word;
  }
  void add_bytes(View name, View bytes) override {
    if (effect_.kind->type == nullptr) effect_.other_key = bytes;
    if (most_bytes_) add_word(name, spell_bytes(bytes, *most_bytes_));
  }
  void open(View name) override { add_word(name, "("); }
  void close() override {
    if (most_bytes_) effect_.fields += ')';
  }

 private:
  LoggedEffect& effect_;
  std::optional<size_t> most_bytes_;
};

}  // namespace

Bytes spell_bytes(View bytes, size_t most) {
  constexpr View special = "\"\\\n\r\t";
  constexpr View escapes = "\"\\nrt";
  Bytes text = "\"";
  for (const char byte : bytes.substr(0, most)) {
    if (const size_t index = special.find(byte); index != View::npos) {
      text += {'\\', escapes[index]};
    } else if (byte < ' ' || byte > '~') {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      text += byte;
    }
  }
  text += '"';
  return bytes.size() > most ? fmt::format("{}...[{} bytes]", text, bytes.size()) : text;
}

Bytes spell_time(Millis time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::chrono::milliseconds{time}).count();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(seconds), time - seconds * 1000);
}

Bytes spell_database(int db) {
  if (db == hidden_database) return "functions";
  if (db == log_database) return "replication";
  return db < database_count ? fmt::format("db{}", db) : fmt::format("limits{}", db - shadow_database(0));
}

Bytes spell_point(uint64_t position, Millis time) {
  return fmt::format("position {} ({})", position, spell_time(time));
}

Bytes spell_restorable(const std::vector<Era>& eras, View last) {
  Bytes text;
  for (auto era = eras.begin(); era != eras.end(); ++era) {
    text += "\n  from " + spell_point(era->position, era->time);
    while (era + 1 != eras.end() && era[1].first_segment == era->end_segment) ++era;
    text += " to " + (era->has_ended() ? spell_point(era->end_position, era->end_time) : Bytes{last});
  }
  return text;
}

bool LoggedEffect::is_on_whole_database() const { return is_flush() || id == SwapDatabases::id; }

void for_each_effect(const Catalog& catalog, View effects, std::optional<size_t> most_bytes,
                     absl::FunctionRef<void(const LoggedEffect&)> visit) {
  for (Reader reader{effects}; !reader.done();) {
    const auto offset = static_cast<size_t>(reader.take_bytes(0).data() - effects.data());
    const EffectHead head = EffectHead::take(reader);
    LoggedEffect effect{head, &catalog.effect(head.id), offset};
    FieldSpeller speller{effect, most_bytes};
    effect.kind->describe(reader, speller);
    visit(effect);
  }
}

}  // namespace millrace::persistence
