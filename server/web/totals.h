#pragma once

#include <algorithm>

#include "server/web/queue_board.h"

namespace millrace::web {

/// The sum of some queues.
struct Totals {
  size_t queues = 0;
  size_t depth = 0;
  double rate_in = 0;
  double rate_out = 0;
  Millis oldest_age = 0;
  size_t groups = 0;
  size_t lag = 0;
  size_t pending = 0;
  uint64_t dead = 0;
  size_t scheduled = 0;
  size_t held = 0;
  Millis lateness = 0;

  void add(const QueueRow& row, Millis now) {
    ++queues;
    depth += row.depth();
    rate_in += row.rate_in;
    rate_out += row.rate_out;
    oldest_age = std::max(oldest_age, row.oldest_age(now).value_or(0));
    groups += row.vitals.groups.size();
    for (const GroupVitals& group : row.vitals.groups) {
      lag += group.lag;
      pending += group.pending;
      dead += group.dead;
    }
    scheduled += row.vitals.scheduled;
    held += row.vitals.held;
    lateness = std::max(lateness, row.lateness(now));
  }
};

struct GroupRow {
  const QueueRow* stream;
  const GroupVitals* group;

  std::optional<Millis> oldest_age(Millis now) const { return age_at(group->oldest_at, now); }
};

/// Gathers items, and gives one page of them by falling weight. It takes linear time, however far in the page is.
template <class T>
class Ranking {
 public:
  /// Equal weights go in order of their names.
  struct Name {
    View key;
    int db;
    View part;

    auto operator<=>(const Name&) const = default;
  };

  void add(T item, double weight, Name name) { places_.push_back({weight, name, item}); }
  size_t size() const { return places_.size(); }

  std::vector<T> page(size_t offset, size_t count, bool is_reversed = false) {
    const auto precedes = [&](const Place& one, const Place& other) {
      const auto& [left, right] = is_reversed ? std::tie(other, one) : std::tie(one, other);
      return left.weight != right.weight ? left.weight > right.weight : left.name < right.name;
    };
    const auto first = places_.begin() + std::min(offset, size());
    const auto last = first + std::min<size_t>(count, places_.end() - first);
    if (first != places_.begin()) std::nth_element(places_.begin(), first, places_.end(), precedes);
    std::partial_sort(first, last, places_.end(), precedes);
    std::vector<T> items;
    std::for_each(first, last, [&](const Place& place) { items.push_back(place.item); });
    return items;
  }

 private:
  struct Place {
    double weight;
    Name name;
    T item;
  };

  std::vector<Place> places_;
};

}  // namespace millrace::web
