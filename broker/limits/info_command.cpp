#include <fmt/format.h>

#include "broker/commands/options.h"
#include "broker/commands/quote.h"
#include "broker/engine/engine.h"
#include "broker/limits/commands.h"
#include "broker/limits/limits.h"
#include "broker/limits/setting.h"

namespace millrace::limits {
namespace {

/// The `MEMBER id` or `GROUP group` of QINFO.
struct Part {
  static constexpr Shape shape{.words = 2};
  View keyword;
  View name;

  static Part parse(Arguments& arguments) {
    for (const View keyword : {"MEMBER", "GROUP"}) {
      if (arguments.accept(keyword)) return {keyword, take_option_word(arguments, keyword)};
    }
    refuse_unknown_option(arguments, "QINFO");
  }
};

void send_report(Reply& reply, const Report& report) {
  reply.map(report.facts().size());
  for (const auto& [name, fact] : report.facts()) {
    reply.bulk(name);
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::same_as<T, std::monostate>) {
            reply.null();
          } else {
            reply.send(value);
          }
        },
        fact);
  }
}

void qinfo(Engine& engine, Reply& reply, const ReadAny& key, std::optional<Part> part) {
  if (!part) {
    send_report(reply, report_on(engine, key.db(), key.name()));
    return;
  }
  const Queueing* queueing = queueing_of(engine, key.value());
  if (key.exists() && (queueing == nullptr || queueing->part_keyword != part->keyword)) refuse_wrong_type();
  if (Report report; queueing && queueing->report_part(*key.value(), part->name, engine, report)) {
    send_report(reply, report);
  } else if (part->keyword == "GROUP") {
    refuse(fmt::format("NOGROUP No such key {} or consumer group {}", quote(key.name()), quote(part->name)));
  } else {
    reply.null();
  }
}

}  // namespace

Report report_on(Engine& engine, int db, View key) {
  const Value* value = engine.keyspace().open({db, key}, Intent::write);
  const Queueing* queueing = queueing_of(engine, value);
  const Backlog backlog = queueing ? queueing->backlog(*value) : Backlog{};
  const auto oldest_at = queueing && queueing->oldest_at ? queueing->oldest_at(*value) : std::nullopt;
  const StoredLimit* stored = stored_limit_of(engine.keyspace(), db, key);

  Report report;
  report.add("type", Bytes{value ? value->type().name : "none"});
  report.add("depth", backlog.depth);
  report.add("bytes", backlog.bytes);
  report.add("limit", stored ? Report::Fact{words_of(stored->limit)} : Report::Fact{});
  report.add("oldest-age",
             oldest_at ? Report::Fact{engine.now() - std::clamp<Millis>(*oldest_at, 0, engine.now())} : Report::Fact{});
  report.add("parked-producers", engine.parked_producers(db, key));
  report.add("refusals", stored ? stored->refusals : 0);
  report.add("overshoot", stored ? stored->overshoot : 0);
  if (queueing && queueing->report) queueing->report(*value, engine, report);
  return report;
}

void declare_info_command(const Registry::Group& group) {
  group.add<qinfo>({"QINFO", "key [MEMBER id|GROUP group]",
                    "Reports on a queue, on one of its scheduled messages or on one of its groups."});
}

}  // namespace millrace::limits
