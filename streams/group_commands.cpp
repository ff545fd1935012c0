#include "broker/engine/engine.h"
#include "streams/commands.h"
#include "streams/custody.h"
#include "streams/refusals.h"
#include "streams/retention.h"

namespace millrace::streams {
namespace {

/// Where XGROUP CREATE or SETID puts a group.
template <bool Creating>
struct Placement {
  static constexpr Shape shape{.variable = true};
  static constexpr size_t max_option_words = Creating ? 3 : 2;

  View id;  // Redis looks for the stream and the group before it parses this.
  int64_t entries_read = Progress::unknown;
  bool make_stream = false;

  static Placement parse(Arguments& arguments) {
    Placement placement{.id = arguments.take()};
    const size_t option_words = arguments.size();
    while (!arguments.empty()) {
      if (Creating && arguments.accept("MKSTREAM")) {
        placement.make_stream = true;
      } else if (arguments.size() > 1 && arguments.accept("ENTRIESREAD")) {
        placement.entries_read = arguments.take<int64_t>();
        if (placement.entries_read < Progress::unknown) refuse("ERR value for ENTRIESREAD must be positive or -1");
      } else {
        refuse_subcommand_syntax(arguments.call());
      }
    }
    if (option_words > max_option_words) refuse_subcommand_syntax(arguments.call());
    return placement;
  }

  Progress in(const Stream& stream) const {
    const int64_t read = std::min(entries_read, stream.history.entries_added);
    if (id == "$") return {stream.history.last_id, read};
    return {Creating ? to_id(id) : to_id_or_extreme(id), read};
  }
};

void require_stream(const Write<Stream>& stream) {
  if (stream.exists()) return;
  refuse(
      "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM "
      "option to create an empty stream automatically.");
}

const Group& require_group(const Write<Stream>& stream, View name) {
  require_stream(stream);
  const Group* group = stream->groups.find(name);
  if (group == nullptr) refuse_missing_group(stream.name(), name);
  return *group;
}

Ok create(const Write<Stream>& stream, View group, const Placement<true>& placement) {
  if (!placement.make_stream) require_stream(stream);
  const Progress progress = placement.in(stream.get());
  if (stream->groups.find(group)) refuse("BUSYGROUP Consumer Group name already exists");
  stream.emit(PlaceGroup{group, progress});
  return {};
}

Ok set_id(Call& call, const Write<Stream>& stream, View group, const Placement<false>& placement) {
  require_group(stream, group);
  stream.emit(PlaceGroup{group, placement.in(stream.get())});
  delete_all_consumed(call.keyspace, stream);
  return {};
}

bool destroy(Call& call, const Write<Stream>& stream, View group) {
  require_stream(stream);
  if (stream->groups.find(group) == nullptr) return false;
  stream.emit(DropGroup{group});
  delete_all_consumed(call.keyspace, stream);
  return true;
}

bool create_consumer(Engine& engine, const Write<Stream>& stream, View group, View consumer) {
  if (require_group(stream, group).consumers().find(consumer)) return false;
  stream.emit(AddConsumer{group, consumer, engine.now()});
  return true;
}

size_t delete_consumer(Call& call, const Write<Stream>& stream, View group_name, View consumer_name) {
  const Consumer* consumer = require_group(stream, group_name).consumers().find(consumer_name);
  if (consumer == nullptr) return 0;
  const ConsumerNumber number = consumer->number;
  const OpenGroup group{call.engine, stream, group_name};
  const size_t count = group->pending().count_of(number);
  if (group->policy()) {
    Custody custody{group};
    for (const Pending& row : group->pending().list({}, number, count)) custody.release(row);
    custody.finish();
  }
  stream.emit(DropConsumer{group_name, consumer_name});
  return count;
}

}  // namespace

void declare_group_commands(const Registry::Group& group) {
  using enum Flags;
  group.add_container("XGROUP", "Manages consumer groups and their consumers.");
  group.add<create>({"XGROUP CREATE", "key group id|$ [MKSTREAM] [ENTRIESREAD count]",
                     "Creates a group that reads the entries after an id.", grows | bookkeeping | blind,
                     "xgroup-create"});
  group.add<set_id>({"XGROUP SETID", "key group id|$ [ENTRIESREAD count]", "Makes a group read on from another id.",
                     blind, "xgroup-setid"});
  group.add<destroy>(
      {"XGROUP DESTROY", "key group", "Removes a group, with its consumers and its pending list.", blind});
  group.add<create_consumer>(
      {"XGROUP CREATECONSUMER", "key group consumer", "Adds a consumer to a group.", grows | bookkeeping | blind});
  group.add<delete_consumer>({"XGROUP DELCONSUMER", "key group consumer",
                              "Removes a consumer. What it has pending is forgotten, or under a policy released.",
                              blind});
}

}  // namespace millrace::streams
