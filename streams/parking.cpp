#include "streams/parking.h"

namespace millrace::streams {
namespace {

class LineRecord {
 public:
  LineRecord(OrderKey key, Id id) { id.pack(put(bytes_.data(), bytes_of(key))); }
  View view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, sizeof(OrderKey) + Id::packed_size> bytes_;
};

Parked unpack_parked(View record) {
  const Parked entry{Id::unpack(record.data()), read_as<OrderKey>(record.data() + Id::packed_size)};
  record.remove_prefix(Id::packed_size + sizeof(OrderKey));
  return {entry.id, entry.order_key, *take_varint(record)};
}

}  // namespace

void Parking::for_each(absl::FunctionRef<void(const Parked&)> visit) const {
  for (auto at = rows_.seek(0); at.valid(); at.next()) visit(unpack_parked(*at));
}

std::optional<Id> Parking::first_in_line(OrderKey key) const {
  const auto at = lines_.lower_bound(bytes_of(key));
  if (!at.valid() || !(*at).starts_with(bytes_of(key))) return std::nullopt;
  return Id::unpack((*at).data() + sizeof key);
}

std::optional<Parked> Parking::first_free() const {
  if (free_.empty()) return std::nullopt;
  return unpack_parked(*rows_.lower_bound(free_.front()));
}

// Keeps `free_` in step with any change to a value's line, or to whether it is taken.
void Parking::change_line(OrderKey key, absl::FunctionRef<void()> change) {
  const auto free_head = [&] {
    const auto head = first_in_line(key);
    return head && !is_taken(key) ? head : std::nullopt;
  };
  const auto before = free_head();
  change();
  const auto after = free_head();
  if (before == after) return;
  if (before) free_.erase(seek(free_, *before));
  if (after) free_.insert_sorted(PackedId{*after}.view());
}

void Parking::park(const Parked& entry) {
  if (contains(entry.id)) return;
  std::array<char, Id::packed_size + sizeof(OrderKey) + max_varint_size> record;
  char* const end = put_varint(put(entry.id.pack(record.data()), bytes_of(entry.order_key)), entry.size);
  rows_.insert_sorted({record.data(), end});
  bytes_ += entry.size;
  change_line(entry.order_key, [&] { lines_.insert_sorted(LineRecord{entry.order_key, entry.id}.view()); });
}

void Parking::unpark(Id id) {
  const auto at = seek(rows_, id);
  if (!is_at(at, id)) return;
  const Parked entry = unpack_parked(*at);
  rows_.erase(at);
  bytes_ -= entry.size;
  change_line(entry.order_key, [&] { lines_.erase(lines_.lower_bound(LineRecord{entry.order_key, id}.view())); });
}

void Parking::take(OrderKey key) {
  change_line(key, [&] { taken_.set(bytes_of(key), {}); });
}

void Parking::give_back(OrderKey key) {
  change_line(key, [&] { taken_.erase(bytes_of(key)); });
}

void Parking::clear() {
  rows_ = lines_ = free_ = {};
  bytes_ = 0;
}

}  // namespace millrace::streams
