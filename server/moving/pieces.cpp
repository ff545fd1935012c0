#include "server/moving/pieces.h"

#include "broker/hashes/hash.h"
#include "broker/keyspace/inspection.h"
#include "broker/sets/set.h"
#include "broker/store/page_pool.h"
#include "delay/sorted_set.h"
#include "queues/list.h"
#include "streams/group_form.h"

namespace millrace::moving {
namespace {

using VisitPiece = absl::FunctionRef<void(neutral::Form&)>;

constexpr size_t largest_whole_value = mib;

/// Gathers items into a piece until it is large enough to give.
template <class Collection>
class Gatherer {
 public:
  explicit Gatherer(VisitPiece visit) : visit_{visit} {}

  /// The piece, to which an item of this size is about to be added.
  Collection& making_room(size_t size) {
    size_ += size + item_overhead;
    return std::get<Collection>(piece_);
  }

  /// No view of a page may be held but the piece's own.
  void give_if_full() {
    if (size_ >= largest_whole_value) give();
  }

  void give() {
    visit_(piece_);
    piece_ = Collection{};
    size_ = 0;
    PagePool::of_thread().relieve_if_full();
  }

 private:
  static constexpr size_t item_overhead = 64;

  VisitPiece visit_;
  neutral::Form piece_{Collection{}};
  size_t size_ = 0;
};

template <class Collection>
void split_tree(const Tree& tree, VisitPiece visit, auto add) {
  Gatherer<Collection> gatherer{visit};
  for (auto at = tree.seek(0); at.valid(); at.next()) {
    add(gatherer.making_room((*at).size()), *at);
    gatherer.give_if_full();
  }
  gatherer.give();
}

template <class Collection>
void split_table(const SequencedTable& table, VisitPiece visit, auto add) {
  Gatherer<Collection> gatherer{visit};
  uint64_t cursor = 0;
  do {
    cursor = table.scan_in_steps(
        cursor, [&](View key, View value) { add(gatherer.making_room(key.size() + value.size()), key, value); });
    gatherer.give_if_full();
  } while (cursor != 0);
  gatherer.give();
}

void split_sorted_set(const delay::SortedSet& set, VisitPiece visit) {
  Gatherer<neutral::SortedSet> gatherer{visit};
  set.walk(set.all(), delay::End::min, [&](delay::Entry entry) {
    gatherer.making_room(entry.member.size()).members.push_back({entry.member, entry.score});
    gatherer.give_if_full();
  });
  gatherer.give();
}

void split_entries(const streams::Stream& stream, VisitPiece visit) {
  split_tree<neutral::Stream>(stream.records(), visit, [](neutral::Stream& piece, View record) {
    const streams::Entry entry{record};
    const auto words = entry.words();
    piece.entries.push_back({streams::convert(entry.id()), {words.begin(), words.end()}});
  });
}

template <ValueType T>
const T* content_if(const Value& value) {
  return &value.type() == &type_of<T> ? &content_of<T>(value) : nullptr;
}

}  // namespace

void describe_in_pieces(const Registry& registry, const Value& value, VisitPiece visit) {
  const auto give_whole = [&](const Value& whole) {
    neutral::Arena arena;
    neutral::Form form = registry.facet<neutral::Conversion>(whole.type())->describe(whole, arena);
    visit(form);
  };
  if (registry.facet<Inspection>(value.type())->memory(value) <= largest_whole_value) return give_whole(value);

  if (const auto* list = content_if<queues::List>(value)) {
    split_tree<neutral::List>(list->elements, visit,
                              [](auto& piece, View element) { piece.elements.push_back(element); });
  } else if (const auto* set = content_if<sets::Set>(value)) {
    split_table<neutral::Set>(set->members(), visit,
                              [](auto& piece, View member, View /*nothing*/) { piece.members.push_back(member); });
  } else if (const auto* hash = content_if<hashes::Hash>(value)) {
    split_table<neutral::Hash>(hash->fields(), visit, [&](auto& piece, View field, View content) {
      piece.fields.push_back({field, content, hash->expiry_of(field)});
    });
  } else if (const auto* sorted_set = content_if<delay::SortedSet>(value)) {
    split_sorted_set(*sorted_set, visit);
  } else if (const auto* stream = content_if<streams::Stream>(value)) {
    split_entries(*stream, visit);
    // A copy shares the pages, and drops them unread.
    const auto rest = make_node<Stored<streams::Stream>>();
    rest->content = *stream;
    if (!stream->empty()) rest->content.erase_oldest(stream->size());
    give_whole(*rest);
  } else {
    give_whole(value);
  }
}

}  // namespace millrace::moving
