#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace::web {

/// Is offered items, and gives one page of them by falling weight. It keeps little more than what lies up to the end of
/// that page, and takes linear time however far in that is.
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

  Ranking(size_t offset, size_t count, bool is_reversed = false)
      : offset_{offset}, wanted_{offset + count}, precedes_{is_reversed} {}

  void add(T item, double weight, Name name) {
    ++size_;
    const Place place{weight, name, item};
    if (first_dropped_ && !precedes_(place, *first_dropped_)) return;
    places_.push_back(place);
    if (places_.size() / 2 > wanted_) drop_surplus();
  }
  /// How many it was offered.
  size_t size() const { return size_; }

  std::vector<T> page() {
    if (places_.size() > wanted_) drop_surplus();
    const auto first = places_.begin() + std::min(offset_, places_.size());
    std::nth_element(places_.begin(), first, places_.end(), precedes_);
    std::sort(first, places_.end(), precedes_);
    std::vector<T> items;
    std::for_each(first, places_.end(), [&](const Place& place) { items.push_back(place.item); });
    return items;
  }

 private:
  struct Place {
    double weight;
    Name name;
    T item;
  };

  struct Precedes {
    bool is_reversed;

    bool operator()(const Place& one, const Place& other) const {
      const Place& left = is_reversed ? other : one;
      const Place& right = is_reversed ? one : other;
      return left.weight != right.weight ? left.weight > right.weight : left.name < right.name;
    }
  };

  void drop_surplus() {
    const auto end = places_.begin() + wanted_;
    std::nth_element(places_.begin(), end, places_.end(), precedes_);
    first_dropped_ = *end;
    places_.erase(end, places_.end());
  }

  size_t offset_;
  size_t wanted_;
  Precedes precedes_;
  size_t size_ = 0;
  std::vector<Place> places_;
  std::optional<Place> first_dropped_;
};

}  // namespace millrace::web
