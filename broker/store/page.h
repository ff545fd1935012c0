#pragma once

#include <array>
#include <span>

#include "broker/base/bytes.h"
#include "broker/store/extent.h"

namespace millrace {

class Reader;
class Writer;

/// A place in one of the PagePool's queues, or in none.
struct PageLink {
  PageLink() = default;
  PageLink(const PageLink&) = delete;

  bool is_linked() const { return next != this; }
  void unlink() {
    previous->next = next;
    next->previous = previous;
    previous = next = this;
  }
  void move_before(PageLink& other) {
    unlink();
    previous = std::exchange(other.previous, this);
    next = &other;
    previous->next = this;
  }

  PageLink* previous = this;
  PageLink* next = this;
};

/// What decides where a page's bytes are kept. As a base of its own, it fits in the padding of Node.
class Residence : public Node {
 public:
  /// New pages take this as their flow. Those of one flow are written side by side, so that they can be read back in
  /// long runs. It is only a hint: two keys may share one.
  static inline thread_local uint16_t current_flow = 0;

  uint16_t flow() const { return flow_; }
  bool is_spilled() const { return state_ == State::spilled; }
  bool was_used_lately() const { return state_ == State::used; }

 protected:
  enum class State : uint8_t { used, unused, spilled };
  State state_ = State::used;
  uint8_t foresight_ = 0;  // Set by ReadAhead on a spilled page.
  uint16_t flow_ = current_flow;
};

/// The stable handle of a packed sequence of records. It holds their bytes, their address on disk, or both. Reading a
/// page that has only an address fetches it, and changing one takes its address away.
///
/// Four-byte slots grow from the front of the bytes and records from the back. A record too long for a slot is a
/// blob: the only record of a page that never changes. Pages hold no pointers, so they go to disk as they are.
class Page final : public Residence, private PageLink {
 public:
  static constexpr size_t max_size = 8 * kib;
  static constexpr size_t max_packed_record = 2 * kib - 1;
  static constexpr size_t slot_size = 4;

  static constexpr bool needs_blob(size_t record_size) { return record_size > max_packed_record; }
  static constexpr size_t footprint(size_t records, size_t bytes) { return records * slot_size + bytes; }

  explicit Page(size_t capacity = 0);
  Page(const Page&) = delete;
  ~Page() override;
  Page* clone() const override;

  size_t count() const { return count_; }
  /// The total length of the records.
  size_t bytes() const { return bytes_; }
  size_t footprint() const { return footprint(count_, bytes_); }
  bool is_blob() const { return heap_ == blob_heap; }

  View at(size_t index) const {
    use();
    if (is_blob()) return {data_, bytes_};
    const Slot slot = slots()[index];
    return {data_ + capacity_ - slot.distance(), slot.size()};
  }
  /// A byte kept beside each packed record for the page's user.
  uint8_t tag(size_t index) const {
    use();
    return slots()[index].tag();
  }

  /// Whether a record of this size can be packed in. An empty page also takes one of any size.
  bool fits(size_t size) const {
    if (is_blob() || needs_blob(size)) return false;
    // Squeezing out the holes must win a fair amount of room, or a nearly full page would be repacked for each write.
    return footprint(count_ + 1, heap_ + size) <= max_size || footprint(count_ + 1, bytes_ + size) <= max_size / 8 * 7;
  }

  /// Makes room for a record and returns where to write it. Every change ends the life of views into the page.
  char* insert(size_t index, size_t size, uint8_t tag = 0);
  char* overwrite(size_t index);
  /// Returns the total length of the records removed.
  size_t erase(size_t index, size_t count = 1);
  /// Adds a copy of the packed records [first, last) of another page at the end.
  void append(const Page& source, size_t first, size_t last);

  /// What goes to disk, in two pieces.
  std::array<View, 2> image() const;
  size_t image_size() const { return is_blob() ? bytes_ : footprint(count_, heap_); }
  Address address() const { return {extent_ ? extent_->number() : 0, offset_}; }
  /// Notes where its image has been written, or copied to.
  void set_address(Ref<Extent> extent, uint32_t offset);

  /// It reads the handle and not the bytes, so another thread may call it on a page that a snapshot pins.
  void save(Writer& writer) const;
  static Ref<Page> restore(Reader& reader);
  /// The same with its bytes in place of its address, for a page that goes to another broker.
  void save_whole(Writer& writer) const;
  static Ref<Page> restore_whole(Reader& reader);

 private:
  friend class PagePool;
  friend class ReadAhead;

  // 13 bits for the distance from the record to the end of the page, 11 for its size and 8 for the tag.
  struct Slot {
    uint32_t bits;

    static Slot of(size_t distance, size_t size, uint8_t tag) {
      // An empty record lies at the very end, which is in bounds however the page is resized.
      return {static_cast<uint32_t>((size > 0 ? distance : 0) | size << 13 | size_t{tag} << 24)};
    }
    size_t distance() const { return bits & 0x1fff; }
    size_t size() const { return (bits >> 13) & 0x7ff; }
    uint8_t tag() const { return static_cast<uint8_t>(bits >> 24); }
  };
  static constexpr uint16_t blob_heap = UINT16_MAX;

  Slot* slots() const { return reinterpret_cast<Slot*>(data_); }
  bool has_sound_size() const;
  void repack(size_t capacity);
  void allocate(size_t capacity);

  void use() const {
    if (state_ != State::used) [[unlikely]]
      const_cast<Page*>(this)->bring_into_use();  // No page is const: sharing one only makes its records so.
  }
  void bring_into_use();
  /// Returns whether it had been used since the last call.
  bool forget_use() { return std::exchange(state_, State::unused) == State::used; }
  void spill();
  void begin_change() {
    use();
    if (extent_) [[unlikely]]
      become_changed();
  }
  void become_changed();
  void leave_extent();

  char* data_ = nullptr;
  Ref<Extent> extent_;
  uint32_t offset_ = 0;
  uint32_t capacity_ = 0;
  uint32_t bytes_ = 0;
  uint16_t heap_ = 0;  // The bytes taken at the back, holes included.
  uint16_t count_ = 0;
};

static_assert(sizeof(Page) == 64, "It is all that a spilled page keeps in memory");

/// Takes the pages of containers that are being saved.
class PageSink {
 public:
  virtual ~PageSink() = default;
  /// Returns the address to store for the page.
  virtual Address store(const Page& page) = 0;
};

}  // namespace millrace
