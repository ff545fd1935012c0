#include "cluster/shards/effects.h"

namespace millrace::cluster {
namespace {

constexpr View passages_key = "passages";

class StagedSource final : public PageSource {
 public:
  explicit StagedSource(std::vector<Ref<Page>> pages) : pages_{std::move(pages)} {}

  Ref<Page> take_whole(Address address) override {
    if (address.offset >= pages_.size() || !pages_[address.offset]) throw CorruptData{"a page has not been staged"};
    return std::move(pages_[address.offset]);
  }
  // No page has an address here.
  Ref<Extent> extent(uint32_t /*number*/) override { return {}; }
  void fetch(Address /*address*/, std::span<char> /*image*/) override {}
  bool loads_pages() const override { return false; }

 private:
  std::vector<Ref<Page>> pages_;
};

}  // namespace

void StagedPages::save(Writer& writer) const {
  writer(pages.size());
  for (const Ref<Page>& page : pages) page->save(writer);
}

void StagedPages::load(Reader& reader) {
  pages.resize(reader.take_count());
  for (Ref<Page>& page : pages) page = Page::restore(reader);
}

void StagePage::apply(StagedPages& staged) const {
  Reader reader{page};
  staged.pages.push_back(Page::restore_whole(reader));
}

void PlaceValue::apply(Keyspace& keyspace, const KeyName& key, const Catalog& catalog) const {
  const Write<StagedPages> staged{keyspace, log_database, staged_pages_key, Intent::replay};
  StagedSource source{staged.exists() ? std::exchange(staged.volatile_state().pages, {}) : std::vector<Ref<Page>>{}};
  Reader reader{index, &source};
  Ref<Value> value = catalog.type(type).create();
  value->load(reader);
  keyspace.install(key, std::move(value));
  if (expiry != never) keyspace.set_expiry(key, expiry);
  if (key.db != 0) keyspace.note_queue_change({0, key.name});
}

void register_shard_effects(Catalog& catalog) {
  catalog.add_type<Passages, NotePassages>();
  catalog.add_type<StagedPages, StagePage>();
  catalog.add_key_effects<PlaceValue>();
}

const Passages& passages_in(const Keyspace& keyspace) {
  static const Passages none;
  // There is nothing but the epochs, unless slots are moving.
  const Value* value = keyspace.size(log_database) > 1 ? keyspace.find({log_database, passages_key}) : nullptr;
  return value && &value->type() == &type_of<Passages> ? content_of<Passages>(*value) : none;
}

void note_passages(Keyspace& keyspace, const Passages& passages) {
  Write<Passages>{keyspace, log_database, passages_key}.emit_quietly(NotePassages{passages.leaving, passages.arriving});
}

void drop_staged_pages(Keyspace& keyspace) {
  if (const WriteAny staged{keyspace, log_database, staged_pages_key}; staged.exists()) staged.emit_quietly(DropKey{});
}

}  // namespace millrace::cluster
