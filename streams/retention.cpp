#include "streams/retention.h"

#include "broker/limits/limit.h"
#include "streams/policy_effects.h"
#include "streams/references.h"

namespace millrace::streams {
namespace {

bool is_consumed(const Stream& stream, Id id) { return stream.groups.size() > 0 && !is_needed(stream, id); }

}  // namespace

bool deletes_acknowledged(const Keyspace& keyspace, const ReadAny& stream) {
  const limits::Limit* limit = limits::limit_of(keyspace, stream.db(), stream.name());
  return limit != nullptr && limit->delete_acknowledged;
}

void delete_if_consumed(const Keyspace& keyspace, const Write<Stream>& stream, Id id) {
  if (deletes_acknowledged(keyspace, stream) && is_consumed(stream.get(), id) && stream->find(id)) {
    stream.emit(DeleteConsumed{id});
  }
}

void delete_all_consumed(const Keyspace& keyspace, const Write<Stream>& stream) {
  if (!deletes_acknowledged(keyspace, stream) || stream->groups.size() == 0) return;
  IdRange in_flight{Id::max(), Id::max()};
  stream->groups.for_each_unordered([&](const Group& group) {
    in_flight = {std::min(in_flight.first, group.first_needed()),
                 std::min(in_flight.last, group.progress.last_delivered)};
  });
  if (const size_t count = stream->count_before(in_flight.first); count > 0) stream.emit(Trim{count});

  std::vector<Id> consumed;
  stream->slice(in_flight, SIZE_MAX).for_each([&](Entry entry) {
    if (is_consumed(stream.get(), entry.id())) consumed.push_back(entry.id());
  });
  for (const Id id : consumed) stream.emit(DeleteConsumed{id});
}

}  // namespace millrace::streams
