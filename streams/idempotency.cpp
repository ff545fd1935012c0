#include "streams/idempotency.h"

#include "broker/keyspace/inspection.h"
#include "broker/store/archive.h"
#include "streams/id_tree.h"

namespace millrace::streams {
namespace {

constexpr size_t number_size = sizeof(uint64_t);

Bytes sortable(uint64_t number) { return Bytes{bytes_of(big_endian(number))}; }

Bytes producer_key(View producer) {
  Bytes key(varint_size(producer.size()) + producer.size(), '\0');
  put(put_varint(key.data(), producer.size()), producer);
  return key;
}

/// A record of the producers' queues.
struct QueuedToken {
  explicit QueuedToken(View record) {
    const size_t size = *take_varint(record);
    token = {record.substr(0, size), record.substr(size + number_size + Id::packed_size)};
    id = Id::unpack(&record[size + number_size]);
  }

  Token token;
  Id id;
};

Bytes expiry_record(Id id, View key) { return sortable(id.millis).append(key); }

void count_up(int64_t& count) { count += count < INT64_MAX ? 1 : 0; }

}  // namespace

size_t Idempotency::memory() const {
  return state_ ? sizeof(State) + memory_of(state_->ids) + memory_of(state_->queues) + memory_of(state_->oldest) : 0;
}

std::optional<Id> Idempotency::find(Token token) const {
  if (!state_) return std::nullopt;
  const std::optional<View> packed = state_->ids.find(producer_key(token.producer).append(token.message));
  return packed ? std::optional{Id::unpack(packed->data())} : std::nullopt;
}

void Idempotency::for_each(absl::FunctionRef<void(Token, Id)> visit) const {
  if (tokens() == 0) return;
  for (auto at = state_->queues.seek(0); at.valid(); at.next()) {
    const QueuedToken queued{*at};
    visit(queued.token, queued.id);
  }
}

Millis Idempotency::first_expiry() const {
  const uint64_t added_at = big_endian(read_as<uint64_t>(state_->oldest.front().data()));
  if (added_at > never / 2) return never;  // An id need not be a time.
  return static_cast<Millis>(round_up(added_at, 1000)) + state_->window.seconds * 1000;
}

void Idempotency::remember(Token token, Id id) {
  State& state = edit();
  const Bytes key = producer_key(token.producer);
  Bytes record = key + sortable(++state.last_serial);
  const size_t earlier = state.queues.lower_bound(record).position() - state.queues.lower_bound(key).position();
  state.queues.insert_sorted(record.append(PackedId{id}.view()).append(token.message));
  state.ids.set(Bytes{key}.append(token.message), PackedId{id}.view());
  if (earlier == 0) state.oldest.insert_sorted(expiry_record(id, key));
  if (std::cmp_greater_equal(earlier, state.window.size)) forget_first_of(key);
  count_up(state.counts.added);
}

void Idempotency::count_duplicate() { count_up(edit().counts.duplicates); }

void Idempotency::forget_oldest() { forget_first_of(Bytes{state_->oldest.front().substr(number_size)}); }

void Idempotency::forget_first_of(View key) {
  State& state = edit();
  const Tree::Cursor at = state.queues.lower_bound(key);
  const QueuedToken first{*at};
  state.ids.erase(Bytes{key}.append(first.token.message));
  state.oldest.erase(state.oldest.lower_bound(expiry_record(first.id, key)));
  state.queues.erase(at);

  const Tree::Cursor next = state.queues.lower_bound(key);
  if (next.valid() && (*next).starts_with(key)) state.oldest.insert_sorted(expiry_record(QueuedToken{*next}.id, key));
}

void Idempotency::set_window(Window window) {
  const Counts kept = counts();
  state_ = make_node<State>();
  state_->window = window;
  state_->counts = kept;
}

Idempotency::State& Idempotency::edit() {
  if (!state_) state_ = make_node<State>();
  return state_.edit();
}

void Idempotency::save(Writer& writer) const {
  writer(static_cast<bool>(state_));
  if (state_) writer(*state_);
}

void Idempotency::load(Reader& reader) {
  if (reader.take<bool>()) reader(edit());
}

}  // namespace millrace::streams
