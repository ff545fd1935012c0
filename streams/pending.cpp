#include "streams/pending.h"

#include "broker/base/varint.h"

namespace millrace::streams {
namespace {

/// A row as it is stored. Zeros at its end are left out, so the fields that few rows use cost the others nothing.
struct StoredRow {
  static constexpr size_t field_count = 11;

  Pending row;
  uint64_t turn = 0;  // Orders the rows of equal time in the index.

  static StoredRow unpack(View record) {
    StoredRow stored{{Id::unpack(record.data())}};
    record.remove_prefix(Id::packed_size);
    const auto take = [&]<class T>(T& field) { field = static_cast<T>(take_varint(record).value_or(0)); };
    for_each_field(stored, take);
    stored.row.time ^= stored.row.delivered_at;
    return stored;
  }

  void insert_into(Tree& rows) const {
    std::array<char, Id::packed_size + field_count * max_varint_size> record;
    char* const fields = row.id.pack(record.data());
    char* end = fields;
    StoredRow stored = *this;
    stored.row.time ^= row.delivered_at;  // They are mostly equal.
    for_each_field(stored, [&](auto field) { end = put_varint(end, static_cast<uint64_t>(field)); });
    while (end > fields && end[-1] == 0) --end;
    rows.insert_sorted({record.data(), end});
  }

  static void for_each_field(StoredRow& stored, auto visit) {
    auto& [id, owner, delivered_at, deliveries, size, time, order_key, standing, term, last_owner, fatal] = stored.row;
    [&](auto&... fields) { (visit(fields), ...); }(owner, delivered_at, deliveries, size, time, order_key, stored.turn,
                                                   standing, term, last_owner, fatal);
  }
};

class TimeRecord {
 public:
  explicit TimeRecord(const StoredRow& stored) {
    bytes_[0] = static_cast<char>(stored.row.standing);
    char* const turn = put(&bytes_[1], bytes_of(big_endian(stored.row.time)));
    stored.row.id.pack(put(turn, bytes_of(big_endian(stored.turn))));
  }
  /// Before all that have this standing and time.
  TimeRecord(Standing standing, Millis time) : TimeRecord{{{.time = time, .standing = standing}}} {}

  View view() const { return {bytes_.data(), bytes_.size()}; }
  static Standing standing_of(View record) { return static_cast<Standing>(record.front()); }
  static View packed_id_of(View record) { return record.substr(id_offset); }

 private:
  static constexpr size_t id_offset = 1 + sizeof(Millis) + sizeof(uint64_t);

  std::array<char, id_offset + Id::packed_size> bytes_;
};

Pending row_at(const Tree::Cursor& at) { return StoredRow::unpack(*at).row; }

}  // namespace

Id PendingList::last_id() const {
  const auto last_of = [](const Tree& rows) { return rows.empty() ? Id{} : Id::unpack(rows.back().data()); };
  return std::max(last_of(in_order_), last_of(others_));
}

std::optional<Pending> PendingList::first_in(IdRange range) const {
  std::optional<Pending> first;
  walk(range, std::nullopt, [&](const Pending& row) {
    first = row;
    return false;
  });
  return first;
}

size_t PendingList::count_of(ConsumerNumber owner) const {
  if (owner == nobody) return unowned_;
  const Tree* held = holdings_.find(bytes_of(owner));
  return held ? held->size() : 0;
}

void PendingList::for_each_owner(absl::FunctionRef<void(ConsumerNumber, size_t)> visit) const {
  holdings_.for_each([&](View owner, const Tree& held) { visit(read_as<ConsumerNumber>(owner.data()), held.size()); });
}

void PendingList::walk(IdRange range, std::optional<ConsumerNumber> owner, Visitor visit) const {
  if (owner) {
    const Tree* held = holdings_.find(bytes_of(*owner));
    if (held == nullptr) return;
    for (auto at = seek(*held, range.first); is_within(at, range) && visit(*find(Id::unpack((*at).data())));) at.next();
    return;
  }
  auto in_order = seek(in_order_, range.first);
  auto other = seek(others_, range.first);
  while (true) {
    auto& next = !other.valid() || (in_order.valid() && *in_order < *other) ? in_order : other;
    if (!is_within(next, range) || !visit(row_at(next))) return;
    next.next();
  }
}

std::vector<Pending> PendingList::list(IdRange range, std::optional<ConsumerNumber> owner, size_t limit) const {
  std::vector<Pending> rows;
  walk(range, owner, [&](const Pending& row) {
    if (rows.size() < limit) rows.push_back(row);
    return rows.size() < limit;
  });
  return rows;
}

void PendingList::walk_by_time(Standing standing, Visitor visit) const {
  auto in_order = in_order_.seek(standing == Standing::leased ? 0 : in_order_.size());
  const auto visit_in_order_through = [&](Millis time) {
    for (; in_order.valid(); in_order.next()) {
      const Pending row = row_at(in_order);
      if (row.time > time) break;
      if (!visit(row)) return false;
    }
    return true;
  };
  auto at = by_time_.lower_bound(TimeRecord{standing, 0}.view());
  for (; at.valid() && TimeRecord::standing_of(*at) == standing; at.next()) {
    const Pending row = row_at(others_.lower_bound(TimeRecord::packed_id_of(*at)));
    if (!visit_in_order_through(row.time) || !visit(row)) return;
  }
  visit_in_order_through(never);
}

std::optional<Pending> PendingList::earliest(Standing standing) const {
  std::optional<Pending> first;
  if (standing != Standing::leased && others_.empty()) return first;
  walk_by_time(standing, [&](const Pending& row) {
    first = row;
    return false;
  });
  return first;
}

std::optional<Pending> PendingList::first_set_aside() const {
  const auto at = by_time_.lower_bound(TimeRecord{Standing::doomed, Pending::set_aside}.view());
  return at.valid() ? find(Id::unpack(TimeRecord::packed_id_of(*at).data())) : std::nullopt;
}

// The rows with no owner are the last of the index.
size_t PendingList::count_ready(Millis now) const {
  return by_time_.lower_bound(TimeRecord{Standing::released, now + 1}.view()).position() - (by_time_.size() - unowned_);
}

size_t PendingList::count_doomed() const {
  return by_time_.size() - by_time_.lower_bound(TimeRecord{Standing::doomed, 0}.view()).position();
}

bool PendingList::follows_in_order(const Pending& row) const {
  return row.standing == Standing::leased && row.time >= in_order_from_ &&
         (row.id > highest_in_order_ || in_order_.empty());
}

void PendingList::set(const Pending& row) {
  if (row.id <= highest_in_order_ || !others_.empty()) erase(row.id);
  if (follows_in_order(row)) {
    StoredRow{row}.insert_into(in_order_);
    highest_in_order_ = row.id;
    in_order_from_ = row.time;
  } else {
    const StoredRow stored{row, ++last_turn_};
    stored.insert_into(others_);
    by_time_.insert_sorted(TimeRecord{stored}.view());
    if (row.owner != nobody) in_order_from_ = std::max(in_order_from_, row.time - row.term + 1);
  }
  bytes_ += row.size;
  if (row.owner == nobody) {
    ++unowned_;
  } else {
    holdings_.edit_or_add(bytes_of(row.owner)).insert_sorted(PackedId{row.id}.view());
  }
}

std::optional<Pending> PendingList::erase(Id id) {
  for (Tree* rows : {&in_order_, &others_}) {
    const auto at = seek(*rows, id);
    if (!is_at(at, id)) continue;
    const StoredRow stored = StoredRow::unpack(*at);
    rows->erase(at);
    if (rows == &others_) by_time_.erase(by_time_.lower_bound(TimeRecord{stored}.view()));
    bytes_ -= stored.row.size;
    if (stored.row.owner == nobody) {
      --unowned_;
    } else {
      Tree& held = *holdings_.edit(bytes_of(stored.row.owner));
      held.erase(seek(held, id));
      if (held.empty()) holdings_.erase(bytes_of(stored.row.owner));
    }
    if (empty()) in_order_from_ = 0;
    return stored.row;
  }
  return std::nullopt;
}

}  // namespace millrace::streams
