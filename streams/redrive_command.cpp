#include <fmt/core.h>

#include "streams/commands.h"
#include "streams/custody.h"
#include "streams/dead_letters.h"
#include "streams/id_list.h"
#include "streams/refusals.h"

namespace millrace::streams {
namespace {

/// All of QREDRIVE after its keys.
struct RedriveRequest {
  static constexpr Shape shape = options_shape;
  static constexpr size_t default_count = 100;
  std::optional<size_t> count;
  std::optional<IdList> list;
  bool append = false;

  static RedriveRequest parse(Arguments& arguments) {
    RedriveRequest request;
    while (!arguments.empty()) {
      const bool chooses = is_keyword(arguments.peek(), "COUNT") || is_keyword(arguments.peek(), "IDS");
      if (chooses && (request.count || request.list)) refuse("ERR give only one COUNT or IDS");
      if (arguments.accept("COUNT")) {
        request.count = take_option_integer(arguments, "COUNT", 1);
      } else if (chooses) {
        request.list = arguments.take<IdList>();
      } else if (arguments.accept("APPEND")) {
        request.append = true;
      } else {
        refuse_unknown_option(arguments, "QREDRIVE");
      }
    }
    return request;
  }
};

/// Brings one group's dead letters back. As a reply, it is how they fared.
class Redrive {
 public:
  Redrive(const OpenGroup& group, const Write<Stream>& dead, bool may_append)
      : custody_{group}, dead_{dead}, told_to_append_{may_append} {}

  void take_oldest(size_t count) {
    for (IdRange left; requeued_ + appended_ + skipped_ < count;) {
      const auto at = seek(dead_->records(), left.first);
      if (!is_within(at, left)) return;
      const Entry letter{*at};
      left = IdRange::after(letter.id());
      take_if_ours(letter);
    }
  }

  void take_named(Id id) {
    const auto letter = dead_->find(id);
    if (!letter || !take_if_ours(*letter)) ++skipped_;
  }

  void send(Reply& reply) const { reply.tuple(requeued_, appended_, skipped_); }

 private:
  bool take_if_ours(Entry entry) {
    const OpenGroup& group = custody_.group();
    const auto words = entry.words();
    const auto letter = DeadLetter::parse(words);
    if (!letter || letter->group != group.name()) return false;

    // The stream may have been deleted and made again, so the id alone proves nothing.
    auto original = group.stream()->find(letter->id);
    if (original && !std::ranges::equal(original->words(), letter->fields)) original.reset();
    const auto was_renamed = [&] {
      return (original || told_to_append_) && !WriteAny{group.engine().keyspace(), dead_.db(), letter->stream}.exists();
    };
    if (letter->stream != group.stream().name() && !was_renamed()) return false;

    if (original) {
      requeue(*original);
      ++requeued_;
    } else if (append(letter->fields)) {
      ++appended_;
    } else {
      ++skipped_;
      return true;
    }
    dead_.emit(Delete{entry.id()});
    return true;
  }

  void requeue(Entry entry) {
    const OpenGroup& group = custody_.group();
    if (group->pending().contains(entry.id())) return;
    if (const Pending row = custody_.unseen(entry); custody_.is_out_of_turn(row)) {
      group.stream().emit(Park{group.name(), {row.id, row.order_key, row.size}});
    } else {
      custody_.release(row);
    }
  }

  bool append(Words fields) const {
    if (!told_to_append_ && custody_.group().stream()->groups.size() > 1) return false;
    try {
      append_entry(custody_.group().engine(), dead_.db(), custody_.group().stream().name(), fields);
      return true;
    } catch (const CommandError&) {
      return false;  // The stream is full, so the letter stays.
    }
  }

  Custody custody_;
  const Write<Stream>& dead_;
  bool told_to_append_;
  size_t requeued_ = 0;
  size_t appended_ = 0;
  size_t skipped_ = 0;
};

void qredrive(Call& call, const Write<Stream>& stream, View group_name, const Write<Stream>& dead,
              const RedriveRequest& request) {
  const OpenGroup group = OpenGroup::require(call.engine, stream, group_name);
  if (group->policy() == nullptr) refuse_missing_policy(group_name);
  if (dead.name() == stream.name()) refuse("ERR the dead-letter stream must not be the stream itself");
  dead.check_type();
  Redrive redrive{group, dead, request.append};
  if (request.list) {
    for (const Id id : request.list->ids) redrive.take_named(id);
  } else {
    redrive.take_oldest(request.count.value_or(RedriveRequest::default_count));
  }
  redrive.send(call.reply);
}

}  // namespace

void declare_redrive_command(const Registry::Group& group) {
  group.add<qredrive>({"QREDRIVE", "key group dead [COUNT count|IDS numids id [id ...]] [APPEND]",
                       "Gives a group's dead letters back to it, for another round of deliveries."});
}

}  // namespace millrace::streams
