#include "broker/store/table.h"

#include <absl/container/inlined_vector.h>

#include "broker/base/hash.h"
#include "broker/base/random.h"
#include "broker/store/archive.h"

namespace millrace {
namespace {

// Few enough that two entries of a bucket seldom share a tag.
constexpr size_t max_bucket_entries = 96;

// A record is the length of the key, the key and the value.
struct Entry {
  View key;
  View value;

  static Entry of(View record) {
    const size_t key_size = *take_varint(record);
    return {{record.data(), key_size}, {record.data() + key_size, record.size() - key_size}};
  }
};

struct NewEntry {
  View key;
  View prefix;
  View rest;

  size_t size() const { return varint_size(key.size()) + key.size() + prefix.size() + rest.size(); }
  void write(char* record) const { put(put(put(put_varint(record, key.size()), key), prefix), rest); }
};

auto blob_with(View key) {
  return [key](const Page& blob) { return Entry::of(blob.at(0)).key == key; };
}

size_t first_for(const Page& bucket, uint64_t hash) {
  return first_with_tag(bucket.count(), tag_of(hash), [&](size_t i) { return bucket.tag(i); });
}

struct BucketShape {
  int bits;
  size_t count;
};

// Picks one of `total` entries, as a hash in its bucket and its index there.
std::pair<uint64_t, size_t> pick(size_t total, Random& random, absl::FunctionRef<BucketShape(uint64_t)> shape_at) {
  // A random hash favours wide buckets, and a random index favours sparse ones. Drawing the index from twice what a
  // bucket of that width holds on average, and starting again if there is no such entry, cancels both.
  constexpr int fair_attempts = 64;
  for (int attempt = 0; attempt < fair_attempts; ++attempt) {
    const uint64_t hash = random();
    const auto [bits, count] = shape_at(hash);
    const size_t index = random.below(bits == 0 ? count : std::max(2 * total, count << bits)) >> bits;
    if (index < count) return {hash, index};
  }
  // Nearly all ranges are empty. The other half of an empty one never is, or the two would have merged.
  for (uint64_t hash = random();;) {
    const auto [bits, count] = shape_at(hash);
    if (count > 0) return {hash, random.below(count)};
    hash ^= uint64_t{1} << (64 - bits);
  }
}

const Page& pick_blob(const NodeTable<Page>& blobs, Random& random) {
  std::vector<const Page*> bucket;
  const auto list_bucket = [&](uint64_t hash) {
    const uint64_t end = blobs.next_range(hash);
    uint64_t first = 0;
    for (int bits = 1; blobs.next_range(first) != end; ++bits) first = hash & ~(UINT64_MAX >> bits);
    bucket.clear();
    blobs.for_each_between(first, UINT64_MAX, [&](uint64_t /*hash*/, const Page& blob) { bucket.push_back(&blob); });
    return BucketShape{std::countl_zero(end - first - 1), bucket.size()};
  };
  const size_t index = pick(blobs.size(), random, list_bucket).second;
  return *bucket[index];
}

}  // namespace

uint64_t Table::hash_of(View key) const { return hash_bytes(key, seed_); }

std::optional<size_t> Table::index_of(uint64_t hash, View key) const {
  const Page* page = bucket(hash);
  if (page == nullptr) return std::nullopt;
  for (size_t i = first_for(*page, hash); i < page->count() && page->tag(i) == tag_of(hash); ++i) {
    if (Entry::of(page->at(i)).key == key) return i;
  }
  return std::nullopt;
}

std::optional<View> Table::find(View key) const {
  const uint64_t hash = hash_of(key);
  return value_of(hash, key, index_of(hash, key));
}

std::optional<View> Table::value_of(uint64_t hash, View key, std::optional<size_t> packed_index) const {
  if (packed_index) return Entry::of(bucket(hash)->at(*packed_index)).value;
  if (const Page* blob = blobs_.find(hash, blob_with(key))) return Entry::of(blob->at(0)).value;
  return std::nullopt;
}

// Each pass reads what the one before asked for: a bucket's handle, then its slots, then the record.
void Table::prefetch(std::span<const View> keys) const {
  constexpr size_t cache_line = 64;
  if (packed_count_ == 0) return;
  absl::InlinedVector<std::pair<uint64_t, const Page*>, 64> places;
  for (const View key : keys) places.emplace_back(hash_of(key), nullptr);
  for (auto& [hash, page] : places) {
    page = bucket(hash);
    __builtin_prefetch(page);
    __builtin_prefetch(reinterpret_cast<const char*>(page) + sizeof(Page) - 1);
  }
  for (const auto& [hash, page] : places) {
    const View slots = page->image().front();
    for (size_t offset = 0; offset < slots.size(); offset += cache_line) __builtin_prefetch(&slots[offset]);
  }
  for (const auto& [hash, page] : places) {
    const size_t index = first_for(*page, hash);
    if (index == page->count()) continue;
    const View record = page->at(index);
    __builtin_prefetch(&record.front());
    __builtin_prefetch(&record.back());
  }
}

bool Table::set(View key, View value) {
  return set(key, [](std::optional<View> /*old_value*/) { return View{}; }, value);
}

bool Table::set(View key, Prefixer prefix, View rest) {
  const uint64_t hash = hash_of(key);
  const auto index = index_of(hash, key);
  const NewEntry entry{key, prefix(value_of(hash, key, index)), rest};
  if (index && bucket(hash)->at(*index).size() == entry.size()) {
    entry.write(edit_bucket(hash).overwrite(*index));
    return false;
  }
  const bool existed = erase(hash, key, index);
  if (Page::needs_blob(entry.size())) {
    auto blob = make_node<Page>();
    entry.write(blob->insert(0, entry.size()));
    blobs_.insert(hash, std::move(blob));
  } else {
    entry.write(insert_packed(hash, entry.size()));
  }
  return !existed;
}

void Table::reserve(size_t entries, size_t bytes) {
  const size_t footprint = Page::footprint(entries, entries + bytes);
  if (bucket(0) == nullptr && !Page::needs_blob(footprint))
    buckets_.assign(0, make_node<Page>(round_up(footprint, 16)));
}

std::pair<View, View> Table::sample(Random& random) const {
  View record;
  if (random.below(size()) < blobs_.size()) {
    record = pick_blob(blobs_, random).at(0);
  } else {
    const auto [hash, index] =
        pick(packed_count_, random, [&](uint64_t at) { return BucketShape{buckets_.bits(at), bucket(at)->count()}; });
    record = bucket(hash)->at(index);
  }
  const auto [key, value] = Entry::of(record);
  return {key, value};
}

char* Table::insert_packed(uint64_t hash, size_t size) {
  if (bucket(hash) == nullptr) buckets_.assign(hash, make_node<Page>());
  while (bucket(hash)->count() >= max_bucket_entries || !bucket(hash)->fits(size)) split(hash);
  ++packed_count_;
  Page& page = edit_bucket(hash);
  return page.insert(first_for(page, hash), size, tag_of(hash));
}

void Table::split(uint64_t hash) {
  const Page& page = *bucket(hash);
  const uint64_t bit = buckets_.split_bit(hash);
  const size_t capacity = round_up(page.footprint() / 8 * 5, 64);
  auto lower = make_node<Page>(capacity);
  auto upper = make_node<Page>(capacity);
  for (size_t i = 0; i < page.count(); ++i) {
    (hash_of(Entry::of(page.at(i)).key) & bit ? upper : lower)->append(page, i, i + 1);
  }
  buckets_.split(hash, std::move(lower), std::move(upper));
}

bool Table::erase(View key) {
  const uint64_t hash = hash_of(key);
  return erase(hash, key, index_of(hash, key));
}

bool Table::erase(uint64_t hash, View key, std::optional<size_t> packed_index) {
  if (!packed_index) return blobs_.size() > 0 && blobs_.take(hash, blob_with(key));
  edit_bucket(hash).erase(*packed_index);
  --packed_count_;
  merge_while_sparse(hash);
  return true;
}

void Table::merge_while_sparse(uint64_t hash) {
  while (bucket(hash)->count() <= max_bucket_entries / 8) {
    const Page& own = *bucket(hash);
    const auto* buddy = static_cast<const Page*>(buckets_.buddy(hash));
    if (buddy == nullptr) return;
    const size_t footprint = own.footprint() + buddy->footprint();
    if (own.count() + buddy->count() > max_bucket_entries / 2 || footprint > Page::max_size / 2) return;

    auto merged = make_node<Page>(footprint);
    size_t taken = 0;
    for (size_t i = 0; i < own.count(); ++i) {
      const size_t first = taken;
      while (taken < buddy->count() && buddy->tag(taken) < own.tag(i)) ++taken;
      merged->append(*buddy, first, taken);
      merged->append(own, i, i + 1);
    }
    merged->append(*buddy, taken, buddy->count());
    buckets_.merge(hash, std::move(merged));
  }
}

uint64_t Table::scan(uint64_t cursor, Visitor visit, int slice_bits) const {
  const uint64_t first = hash_of_cursor(cursor);
  const uint64_t last = std::min(first | UINT64_MAX >> std::min(buckets_.bits(first) + slice_bits, Directory::max_bits),
                                 blobs_.next_range(first) - 1);
  if (const Page* page = bucket(first)) {
    for (size_t i = 0; i < page->count(); ++i) {
      const auto [key, value] = Entry::of(page->at(i));
      if (const uint64_t hash = hash_of(key); hash >= first && hash <= last) visit(key, value);
    }
  }
  blobs_.for_each_between(first, last, [&](uint64_t /*hash*/, const Page& blob) {
    const auto [key, value] = Entry::of(blob.at(0));
    visit(key, value);
  });
  return cursor_of_hash(last + 1);
}

void Table::for_each(Visitor visit) const {
  const auto visit_page = [&](uint64_t /*hash*/, const Page& page) {
    for (size_t i = 0; i < page.count(); ++i) {
      const auto [key, value] = Entry::of(page.at(i));
      visit(key, value);
    }
  };
  buckets_.for_each_range([&](uint64_t hash) { visit_page(hash, *bucket(hash)); });
  blobs_.for_each(visit_page);
}

void Table::save(Writer& writer) const {
  writer(seed_, packed_count_, blobs_.size());
  if (packed_count_ > 0) {
    buckets_.for_each_range([&](uint64_t hash) {
      writer(buckets_.bits(hash));
      bucket(hash)->save(writer);
    });
  }
  blobs_.for_each([&](uint64_t hash, const Page& blob) {
    writer(hash);
    blob.save(writer);
  });
}

void Table::load(Reader& reader) {
  *this = {};
  size_t blob_count = 0;
  reader(seed_, packed_count_, blob_count);
  if (packed_count_ > 0) {
    uint64_t hash = 0;
    do {
      const int bits = reader.take<int>();
      if (bits < buckets_.bits(hash) || bits > Directory::max_bits) throw CorruptData{"a bucket has a wrong range"};
      while (buckets_.bits(hash) < bits) buckets_.split(hash, {}, {});
      buckets_.assign(hash, Page::restore(reader));
      hash = buckets_.next_range(hash);
    } while (hash != 0);
  }
  while (blobs_.size() < blob_count) {
    const auto hash = reader.take<uint64_t>();
    blobs_.insert(hash, Page::restore(reader));
  }
}

}  // namespace millrace
