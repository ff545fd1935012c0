#pragma once

#include <array>

#include "broker/keyspace/events.h"
#include "broker/store/tree.h"

namespace millrace::queues {

enum class End : uint8_t { left, right };
constexpr std::array<View, 2> keywords(End /*unused*/) { return {"LEFT", "RIGHT"}; }

struct List {
  static constexpr uint8_t type_id = 1;
  static constexpr View type_name = "list";
  static constexpr EventClass event_class = EventClass::list;
  static constexpr bool is_queue = true;

  Tree elements;

  size_t size() const { return elements.size(); }
  bool empty() const { return elements.empty(); }
  /// The position of the element that is `distance` in from an end.
  size_t position_from(End end, size_t distance) const { return end == End::left ? distance : size() - 1 - distance; }
  View peek(End end) const { return elements.at(position_from(end, 0)); }

  /// Visits up to `count` elements, starting `distance` in from an end and moving inwards, while `visit` returns true.
  void walk(End end, size_t distance, size_t count, auto visit) const {
    if (count == 0 || distance >= size()) return;
    for (auto at = elements.seek(position_from(end, distance)); at.valid() && visit(*at) && --count > 0;) {
      end == End::left ? at.next() : at.previous();
    }
  }

  bool vanishes() const { return empty(); }
  void save(Writer& writer) const { elements.save(writer); }
  void load(Reader& reader) { elements.load(reader); }
};

}  // namespace millrace::queues
