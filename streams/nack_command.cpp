#include <fmt/core.h>

#include "streams/commands.h"
#include "streams/custody.h"

namespace millrace::streams {
namespace {

/// All of XNACK after its group.
struct Nack {
  enum class Mode : uint8_t { silent, fail, fatal };
  Mode mode = Mode::fail;
  absl::InlinedVector<Id, 8> ids;
  std::optional<uint64_t> deliveries;
  bool force = false;

  static Nack parse(Arguments& arguments) {
    Nack nack;
    if (arguments.accept("SILENT")) {
      nack.mode = Mode::silent;
    } else if (arguments.accept("FATAL")) {
      nack.mode = Mode::fatal;
    } else if (!arguments.accept("FAIL")) {
      refuse("ERR mode must be SILENT, FAIL, or FATAL");
    }
    Words id_words;
    while (!arguments.empty()) nack.take_option(arguments, id_words);
    if (id_words.empty()) refuse("ERR syntax error, expected IDS keyword");
    nack.ids = to_ids(id_words);
    return nack;
  }

  void take_option(Arguments& arguments, Words& id_words) {
    const bool has_value = arguments.size() > 1;
    if (has_value && arguments.accept("IDS")) {
      const size_t count = arguments.take_integer(1, INT32_MAX, "ERR numids must be a positive integer");
      if (count > arguments.size()) refuse("ERR number of IDs doesn't match numids");
      id_words = arguments.take_words(count);
    } else if (has_value && arguments.accept("RETRYCOUNT")) {
      const auto count = arguments.take<int64_t>();
      if (count < 0) refuse("ERR Invalid RETRYCOUNT value, must be >= 0");
      deliveries = count;
    } else if (arguments.accept("FORCE")) {
      force = true;
    } else {
      refuse(fmt::format("ERR Unrecognized XNACK option '{}'", arguments.peek()));
    }
  }

  void run(Custody& custody, Pending row) const {
    if (mode == Mode::silent && row.deliveries > 0) --row.deliveries;
    // A dead letter tells how often the entry was really delivered.
    if (mode == Mode::fatal && custody.group()->policy() == nullptr) row.deliveries = Pending::most_deliveries;
    row.deliveries = deliveries.value_or(row.deliveries);
    if (mode == Mode::silent) custody.release(row);
    if (mode == Mode::fail) custody.fail(row);
    if (mode == Mode::fatal) custody.fail_for_good(row);
  }
};

/// The words are parsed only once the group is known to exist, as Redis does it.
struct NackWords {
  static constexpr Shape shape{.words = 4, .variable = true};
  Words words;

  static NackWords parse(Arguments& arguments) { return {arguments.take<Words>()}; }
};

size_t xnack(Call& call, const Write<Stream>& stream, View group_name, NackWords rest) {
  const OpenGroup group = OpenGroup::require(call.engine, stream, group_name);
  const auto nack = Arguments{call, rest.words}.take<Nack>();
  Custody custody{group};
  size_t count = 0;
  for (const Id id : nack.ids) {
    auto row = group->pending().find(id);
    if (const auto entry = !row && nack.force ? stream->find(id) : std::nullopt) {
      if (const Pending forced = custody.unseen(*entry); !custody.is_out_of_turn(forced)) row = forced;
    }
    if (!row) continue;
    nack.run(custody, *row);
    ++count;
  }
  custody.finish();
  return count;
}

}  // namespace

void declare_nack_command(const Registry::Group& group) {
  group.add<xnack>({"XNACK", "key group SILENT|FAIL|FATAL IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
                    "Gives pending entries back to their group, unacknowledged.",
                    Flags::fast | Flags::takes | Flags::blind});
}

}  // namespace millrace::streams
