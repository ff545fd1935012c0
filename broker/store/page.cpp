#include "broker/store/page.h"

#include <cassert>

#include "broker/store/archive.h"
#include "broker/store/page_pool.h"

namespace millrace {
namespace {

// Allocators round up to about a quarter of a power of two. Asking for that much makes the excess usable.
size_t size_class(size_t size) { return round_up(size, std::max<size_t>(16, std::bit_floor(size) / 4)); }

}  // namespace

Page::Page(size_t capacity) {
  move_before(PagePool::of_thread().changed_);
  allocate(capacity);
}

Page::~Page() {
  if (extent_) leave_extent();
  delete[] data_;
  allocate(0);
  unlink();
}

// The caller frees the old bytes.
void Page::allocate(size_t capacity) {
  data_ = capacity > 0 ? new char[capacity] : nullptr;
  const size_t growth = capacity - std::exchange(capacity_, static_cast<uint32_t>(capacity));
  PagePool& pool = PagePool::of_thread();
  pool.resident_bytes_ += growth;
  if (!extent_) pool.changed_bytes_ += growth;
}

// The image is a page with no gap in the middle, so it is read straight into place.
void Page::bring_into_use() {
  if (state_ == State::spilled) {
    if (data_ == nullptr) allocate(image_size());  // Unless an earlier attempt has failed.
    if (std::exchange(foresight_, 0) == 0) extent_->source_.note_unforeseen(address());
    extent_->source_.fetch(address(), {data_, capacity_});
    PagePool& pool = PagePool::of_thread();
    move_before(pool.stored_);
    pool.spilled_bytes_ -= capacity_;
    ++pool.fetches_;
  }
  state_ = State::used;
}

void Page::spill() {
  delete[] data_;
  allocate(0);
  unlink();
  state_ = State::spilled;
  PagePool::of_thread().spilled_bytes_ += image_size();
}

void Page::set_address(Ref<Extent> extent, uint32_t offset) {
  if (extent_) leave_extent();
  extent_ = std::move(extent);
  offset_ = offset;
  foresight_ = 0;
  extent_->live_bytes_ += image_size();
  PagePool& pool = PagePool::of_thread();
  pool.stored_bytes_ += image_size();
  pool.changed_bytes_ -= capacity_;
  if (state_ == State::spilled) {
    pool.spilled_bytes_ += image_size();
  } else {
    move_before(pool.stored_);
  }
}

void Page::leave_extent() {
  extent_->live_bytes_ -= image_size();
  extent_ = {};
  PagePool& pool = PagePool::of_thread();
  pool.stored_bytes_ -= image_size();
  pool.changed_bytes_ += capacity_;
  if (state_ == State::spilled) pool.spilled_bytes_ -= image_size();
}

void Page::become_changed() {
  leave_extent();
  move_before(PagePool::of_thread().changed_);
}

Page* Page::clone() const {
  use();
  auto* copy = new Page{capacity_};
  if (is_blob()) {
    put(copy->insert(0, bytes_), at(0));
  } else {
    copy->append(*this, 0, count_);
  }
  return copy;
}

char* Page::insert(size_t index, size_t size, uint8_t tag) {
  assert(index <= count_ && (count_ == 0 || fits(size)));
  begin_change();
  if (needs_blob(size)) {
    if (capacity_ != size) repack(size);
    count_ = 1;
    heap_ = blob_heap;
    bytes_ = static_cast<uint32_t>(size);
    return data_;
  }
  if (footprint(count_ + 1, heap_ + size) > capacity_) {
    const size_t needed = footprint(count_ + 1, bytes_ + size);
    repack(std::min(max_size, size_class(count_ == 0 ? needed : needed + needed / 4)));
  }
  if (index < count_) std::memmove(slots() + index + 1, slots() + index, (count_ - index) * slot_size);
  ++count_;
  heap_ = static_cast<uint16_t>(heap_ + size);
  bytes_ += static_cast<uint32_t>(size);
  slots()[index] = Slot::of(heap_, size, tag);
  return data_ + capacity_ - heap_;
}

char* Page::overwrite(size_t index) {
  begin_change();
  return is_blob() ? data_ : data_ + capacity_ - slots()[index].distance();
}

size_t Page::erase(size_t index, size_t count) {
  assert(!is_blob() && index + count <= count_);
  begin_change();
  size_t removed = 0;
  for (size_t i = index + count; i-- > index;) {
    const Slot slot = slots()[i];
    removed += slot.size();
    if (slot.distance() == heap_) heap_ = static_cast<uint16_t>(heap_ - slot.size());
  }
  std::memmove(slots() + index, slots() + index + count, (count_ - index - count) * slot_size);
  count_ = static_cast<uint16_t>(count_ - count);
  bytes_ -= static_cast<uint32_t>(removed);
  return removed;
}

void Page::append(const Page& source, size_t first, size_t last) {
  begin_change();
  source.use();
  size_t added = 0;
  for (size_t i = first; i < last; ++i) added += source.slots()[i].size();
  const size_t count = count_ + last - first;
  if (footprint(count, heap_ + added) > capacity_) repack(size_class(footprint(count, bytes_ + added)));
  assert(capacity_ <= max_size);

  size_t heap = heap_;
  Slot* slot = slots() + count_;
  for (size_t i = first; i < last; ++i) {
    const View record = source.at(i);
    heap += record.size();
    put(data_ + capacity_ - heap, record);
    *slot++ = Slot::of(heap, record.size(), source.tag(i));
  }
  count_ = static_cast<uint16_t>(count);
  heap_ = static_cast<uint16_t>(heap);
  bytes_ += static_cast<uint32_t>(added);
}

void Page::repack(size_t capacity) {
  Page packed{capacity};
  if (count_ > 0) packed.append(*this, 0, count_);
  std::swap(capacity_, packed.capacity_);
  std::swap(data_, packed.data_);
  heap_ = packed.heap_;
}

std::array<View, 2> Page::image() const {
  if (state_ == State::spilled) use();  // Or else it is no use of the page, since it is only to be written.
  if (is_blob()) return {View{data_, bytes_}, View{}};
  return {View{data_, count_ * slot_size}, View{data_ + capacity_ - heap_, heap_}};
}

void Page::save(Writer& writer) const {
  const Address address = writer.pages().store(*this);
  writer(address.extent, address.offset, count_, heap_, bytes_);
}

bool Page::has_sound_size() const {
  return is_blob() ? count_ == 1 && needs_blob(bytes_) : bytes_ <= heap_ && image_size() <= max_size;
}

void Page::save_whole(Writer& writer) const {
  writer(count_, heap_, bytes_);
  for (const View piece : image()) writer.put_bytes(piece);
}

Ref<Page> Page::restore_whole(Reader& reader) {
  auto page = make_node<Page>();
  reader(page->count_, page->heap_, page->bytes_);
  if (!page->has_sound_size()) throw CorruptData{"a page has an impossible size"};
  const View image = reader.take_bytes(page->image_size());
  page->allocate(image.size());
  put(page->data_, image);
  return page;
}

Ref<Page> PageSource::take_whole(Address /*address*/) { return {}; }

Ref<Page> Page::restore(Reader& reader) {
  auto page = make_node<Page>();
  Address address;
  reader(address.extent, address.offset, page->count_, page->heap_, page->bytes_);
  if (Ref<Page> whole = reader.pages().take_whole(address)) return whole;
  Ref<Extent> extent = reader.pages().extent(address.extent);
  if (!page->has_sound_size() || !reader.pages().has_room_at(address, page->image_size())) {
    throw CorruptData{"a page has an impossible size"};
  }
  page->set_address(std::move(extent), address.offset);
  page->spill();
  if (reader.pages().loads_pages()) page->use();
  return page;
}

}  // namespace millrace
