#include "streams/group_form.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include "broker/access/users.h"
#include "streams/dead_letters.h"

#include "broker/commands/arguments.h"
#include "streams/policy_effects.h"

namespace millrace::streams {
namespace {

using Fate = Form::Released::Fate;

// No real time comes near it, and a lease or a delay can be added to it.
constexpr Millis latest_restored_time = never / 2;

View keep_image(const Policy& policy, neutral::Arena& arena) {
  Buffer image;
  Writer{image}(policy);
  return arena.keep(Bytes{image.view()});
}

Policy policy_of(const Form::Supervision& form) {
  Reader reader{form.policy};
  auto policy = reader.take<Policy>();
  if (!reader.done()) throw CorruptData{"there are bytes after a policy"};
  return policy;
}

Form::Supervision describe_supervision(const Supervision& supervision, neutral::Arena& arena) {
  const auto count = [](uint64_t number) { return static_cast<int64_t>(std::min<uint64_t>(number, INT64_MAX)); };
  Form::Supervision form{keep_image(supervision.policy, arena), count(supervision.dead), count(supervision.lost)};
  supervision.parking.for_each(
      [&](const Parked& entry) { form.parked.push_back({convert(entry.id), entry.order_key}); });
  return form;
}

Fate fate_of(const Pending& row) {
  if (row.standing != Standing::doomed) return Fate::retry;
  return row.fatal ? Fate::fatal : Fate::used_up;
}

void check_order_keys(const Form::Group& form, const Form::Supervision& supervision, bool is_ordered) {
  absl::flat_hash_set<OrderKey> taken;
  const auto take = [&](OrderKey key) {
    if (key != unordered && !(is_ordered && taken.insert(key).second)) throw CorruptData{"an entry is out of turn"};
  };
  for (const Form::Consumer& consumer : form.consumers) {
    for (const Form::Pending& row : consumer.pending) take(row.order_key);
  }
  for (const Form::Released& row : form.released) take(row.order_key);
  for (const Form::Parked& entry : supervision.parked) {
    if (!is_ordered || entry.order_key == unordered) throw CorruptData{"an entry is parked for nothing"};
  }
}

size_t size_of_entry(const Stream& stream, Form::Id id) {
  const auto entry = stream.find(convert(id));
  return entry ? entry->content_size() : 0;
}

ConsumerNumber build_consumer(const Form::Consumer& consumer, View group, const Write<Stream>& stream) {
  const ConsumerNumber number = stream.emit(AddConsumer{group, consumer.name, consumer.seen_at});
  if (consumer.active_at != Consumer::not_yet) {
    // Marking it active marks it as seen at that time too, so the time at which it was seen comes last.
    stream.emit(MarkActive{group, consumer.name, consumer.active_at});
    stream.emit(AddConsumer{group, consumer.name, consumer.seen_at});
  }
  return number;
}

Pending leased_row(const Form::Pending& form, ConsumerNumber owner, const Stream& stream) {
  return {.id = convert(form.id),
          .owner = owner,
          .delivered_at = form.delivered_at,
          .deliveries = form.deliveries,
          .size = size_of_entry(stream, form.id),
          .time = std::min(form.delivered_at, latest_restored_time) + form.term,
          .order_key = form.order_key,
          .standing = form.term > 0 ? Standing::extended : Standing::leased,
          .term = form.term};
}

Pending released_row(const Form::Released& form, ConsumerNumber last_owner, const Stream& stream) {
  return {.id = convert(form.id),
          .deliveries = form.deliveries,
          .size = size_of_entry(stream, form.id),
          .time = form.fate == Fate::retry ? std::min(form.ready_at, latest_restored_time) : 0,
          .order_key = form.order_key,
          .standing = form.fate == Fate::retry ? Standing::released : Standing::doomed,
          .last_owner = last_owner,
          .fatal = form.fate == Fate::fatal};
}

}  // namespace

Form::Group describe_group(View name, const Group& group, neutral::Arena& arena) {
  Form::Group form{name, convert(group.progress.last_delivered), group.progress.entries_read};
  const Supervision* supervision = group.supervision();
  if (supervision) form.supervision = describe_supervision(*supervision, arena);

  absl::flat_hash_map<ConsumerNumber, size_t> places;
  group.consumers().for_each([&](View consumer_name, const Consumer& consumer) {
    form.consumers.push_back({consumer_name, consumer.seen_at, consumer.active_at});
    places[consumer.number] = form.consumers.size();
    group.pending().walk({}, consumer.number, [&](const Pending& row) {
      form.consumers.back().pending.push_back(
          {convert(row.id), row.delivered_at, row.deliveries, supervision ? row.term : 0, row.order_key});
      return true;
    });
  });
  for (const Standing standing : {Standing::released, Standing::doomed}) {
    group.pending().walk_by_time(standing, [&](const Pending& row) {
      const Millis ready_at = standing == Standing::released ? row.time : 0;
      form.released.push_back(supervision ? Form::Released{convert(row.id), row.deliveries, fate_of(row), ready_at,
                                                           places[row.last_owner], row.order_key}
                                          : Form::Released{convert(row.id), row.deliveries});
      return true;
    });
  }
  return form;
}

void check_group(const Form::Group& form, Call& call, View key) {
  if (!form.supervision) return;
  const Policy policy = policy_of(*form.supervision);
  const std::vector<Bytes> spelt = policy.words();
  const std::vector<View> words{spelt.begin(), spelt.end()};
  if (Arguments{call, words}.take<Policy>() != policy) throw CorruptData{"no QPOLICY gives this policy"};
  if (policy.dead == key) refuse("ERR DEAD must not be the stream itself");
  if (policy.dead) call.engine.check_delegated(call, sample_letter_to(*policy.dead));

  check_order_keys(form, *form.supervision, policy.order_by.has_value());
  for (const Form::Consumer& consumer : form.consumers) {
    for (const Form::Pending& row : consumer.pending) {
      if (row.term > Policy::longest_time) throw CorruptData{"a lease is too long"};
    }
  }
}

void build_group(const Form::Group& form, const Write<Stream>& stream) {
  stream.emit(PlaceGroup{form.name, {convert(form.last_delivered), form.entries_read}});
  if (form.supervision) stream.emit(SetPolicy{form.name, policy_of(*form.supervision)});

  std::vector<ConsumerNumber> numbers{nobody};
  std::vector<Pending> rows;
  for (const Form::Consumer& consumer : form.consumers) {
    numbers.push_back(build_consumer(consumer, form.name, stream));
    for (const Form::Pending& row : consumer.pending) rows.push_back(leased_row(row, numbers.back(), stream.get()));
  }
  // The order in which rows are set breaks ties of time, for CLAIM.
  std::ranges::sort(rows, {}, [](const Pending& row) { return std::pair{row.delivered_at, row.id}; });
  for (const Form::Released& row : form.released)
    rows.push_back(released_row(row, numbers[row.last_owner], stream.get()));
  for (const Pending& row : rows) stream.emit(Assign{form.name, row});

  if (!form.supervision) return;
  for (const auto& [id, order_key] : form.supervision->parked) {
    stream.emit(Park{form.name, {convert(id), order_key, size_of_entry(stream.get(), id)}});
  }
  stream.emit(
      Tally{form.name, static_cast<uint64_t>(form.supervision->dead), static_cast<uint64_t>(form.supervision->lost)});
}

}  // namespace millrace::streams
