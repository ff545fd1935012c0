#include "streams/group_reader.h"

#include "streams/retention.h"

namespace millrace::streams {
namespace {

// A trim can leave millions of pending ids with no entry. One read goes on to new entries after this many.
constexpr size_t max_write_offs = 4096;

}  // namespace

GroupReader::GroupReader(const OpenGroup& group, const ReadTerms& terms) : custody_{group}, terms_{terms} {
  if (!terms.await_ack && group->policy() && group->policy()->order_by) {
    refuse("ERR NOACK cannot be used on a group with ORDERBY, which needs acknowledgements to keep order");
  }
}

void GroupReader::read_history(Id after) {
  is_history_ = true;
  const ConsumerNumber consumer = group().check_in(terms_.consumer, custody_.now());
  while (wants_more()) {
    const auto rows = group()->pending().list(IdRange::after(after), consumer, terms_.count - size());
    if (rows.empty()) return;
    for (const Pending& row : rows) {
      if (!group().stream()->find(row.id) || custody_.deliver(row, consumer)) taken_.push_back({row.id});
    }
    after = rows.back().id;
  }
}

void GroupReader::read_new() {
  const Policy* policy = group()->policy();
  // It goes first, or CLAIM 0 would find the retries that this very read has taken.
  if (terms_.claim_after) take_idle(*terms_.claim_after);
  if (policy != nullptr) take_retries();
  const PendingList& pending = group()->pending();
  const auto is_rewound = [&] { return !pending.empty() && pending.last_id() > group()->progress.last_delivered; };
  if (policy != nullptr && (policy->order_by || is_rewound())) {
    take_unparked();
    take_in_turns();
  } else {
    take_fresh();
  }
}

void GroupReader::take(const Pending& row) {
  if (custody_.doom_if_used_up(row)) return;
  if (consumer_ == nobody) {
    consumer_ = group().check_in(terms_.consumer, custody_.now());
    group().stream().emit(MarkActive{group().name(), terms_.consumer, custody_.now()});
  }
  custody_.lease(row, consumer_, row.next_count(), custody_.now());
  taken_.push_back({row.id, row.idle(custody_.now()), row.deliveries});
}

void GroupReader::take_unseen(Pending row) {
  row.delivered_at = custody_.now();  // It has not been idle.
  take(row);
}

void GroupReader::write_off(Id id) {
  group().write_off(id);
  ++write_offs_;
}

void GroupReader::take_retries() {
  while (group()->pending().count_of(nobody) > 0 && write_offs_ < max_write_offs && may_take_more()) {
    const auto row = group()->pending().earliest(Standing::released);
    if (!row || row->time > custody_.now()) return;
    group().stream()->find(row->id) ? take(*row) : write_off(row->id);
  }
}

void GroupReader::take_idle(Millis min_idle) {
  std::vector<Pending> rows;
  for (const Standing standing : {Standing::released, Standing::doomed, Standing::leased, Standing::extended}) {
    // A policy has its own rules for entries with no owner.
    if (standing >= Standing::released && group()->policy()) continue;
    group()->pending().walk_by_time(standing, [&](const Pending& row) {
      if (rows.size() == terms_.count) return false;
      if (row.idle(custody_.now()) < min_idle) return standing == Standing::extended;  // Those are by deadline.
      if (group().stream()->find(row.id)) rows.push_back(row);
      return true;
    });
  }
  for (const Pending& row : rows) take(row);
}

void GroupReader::take_unparked() {
  while (write_offs_ < max_write_offs && may_take_more()) {
    const auto parked = group()->parking().first_free();
    if (!parked) return;
    if (const auto entry = group().stream()->find(parked->id)) {
      take_unseen(custody_.unseen(*entry));
    } else {
      write_off(parked->id);
    }
  }
}

void GroupReader::take_in_turns() {
  const Stream& stream = group().stream().get();
  Progress reached = group()->progress;
  const IdRange unread = IdRange::after(reached.last_delivered);
  for (auto at = seek(stream.records(), unread.first); is_within(at, unread) && may_take_more(); at.next()) {
    const Pending row = custody_.unseen(Entry{*at});
    if (group()->pending().contains(row.id)) {
      // The group has been rewound. This entry comes again by its lease, and never to two workers at once.
    } else if (!group()->parking().blocks(row.order_key)) {
      take_unseen(row);
    } else if (group()->parking().is_full()) {
      break;
    } else {
      group().stream().emit(Park{group().name(), {row.id, row.order_key, row.size}});
    }
    reached = stream.advance(reached, row.id);
  }
  if (reached.last_delivered != group()->progress.last_delivered)
    group().stream().emit(Advance{group().name(), reached});
}

void GroupReader::take_fresh() {
  const Stream& stream = group().stream().get();
  const size_t limit = std::min(terms_.count - size(), custody_.allowance(terms_.await_ack));
  const Slice& entries =
      fresh_.emplace(stream.records(), IdRange::after(group()->progress.last_delivered), limit, Direction::forward);
  if (entries.empty()) return;

  Deliver effect{group().name(), terms_.consumer, custody_.now(), entries.size(), group()->progress, terms_.await_ack};
  entries.for_each([&](Entry entry) {
    effect.reached = stream.advance(effect.reached, entry.id());
    effect.last_size = entry.content_size();
  });
  if (!terms_.await_ack && deletes_acknowledged(group().engine().keyspace(), group().stream())) {
    entries.for_each([&](Entry entry) { unawaited_.push_back(entry.id()); });
  }
  effect.lease_lead = custody_.begin_leases(entries.size()) - effect.time;
  const size_t consumers = group()->consumers().size();
  group().stream().emit(effect);
  if (group()->consumers().size() > consumers) group().stream().announce(Stream::event_class, AddConsumer::event());
}

void GroupReader::send(Reply& reply) const {
  const auto send_entry = [&](Entry entry, Taken taken) {
    const bool is_detailed = terms_.claim_after && !is_history_;
    entry.send(reply, is_detailed ? 2 : 0);
    if (!is_detailed) return;
    reply.send(taken.idle);
    reply.send(taken.deliveries);
  };
  reply.array(size());
  for (const Taken& taken : taken_) {
    if (const auto entry = group().stream()->find(taken.id)) {
      send_entry(*entry, taken);
    } else {
      reply.array(2);
      taken.id.send(reply);
      reply.null_array();
    }
  }
  if (fresh_) fresh_->for_each([&](Entry entry) { send_entry(entry, {}); });
}

void GroupReader::finish() {
  if (!terms_.await_ack && !is_history_) settle_unacknowledged();
  // A dead letter frees its ORDERBY value, and may land in another stream of the same read.
  has_more_to_try_ = custody_.finish() || write_offs_ == max_write_offs;
}

// With NOACK, to be read is to be acknowledged.
void GroupReader::settle_unacknowledged() {
  if (group()->policy()) {
    for (const Taken& taken : taken_) group().acknowledge(taken.id);
  }
  for (const Id id : unawaited_) delete_if_consumed(group().engine().keyspace(), group().stream(), id);
}

void GroupReader::arrange_wakeup() const {
  Millis delay = has_more_to_try_ ? 0 : custody_.time_to_next_delivery();
  if (terms_.claim_after) {
    for (const Standing standing : {Standing::leased, Standing::extended}) {
      group()->pending().walk_by_time(standing, [&](const Pending& row) {
        // One that is idle already has lost its entry. Extended leases are not in order of idle time.
        const Millis left = *terms_.claim_after - row.idle(custody_.now());
        if (left > 0) delay = std::min(delay, left);
        return left <= 0 || standing == Standing::extended;
      });
    }
  }
  if (delay != never) group().wake_readers_in(delay);
}

}  // namespace millrace::streams
