#pragma once

#include <span>

#include "broker/store/node.h"

namespace millrace {

class Extent;
class Page;

/// Where a page's image lies on disk, as it is stored. Extent 0 is nowhere.
struct Address {
  uint32_t extent = 0;
  uint32_t offset = 0;
};

/// Gives back the pages that are on disk.
class PageSource {
 public:
  virtual ~PageSource() = default;
  /// For a source that has the pages themselves, and no extents. Otherwise null.
  virtual Ref<Page> take_whole(Address address);
  /// Throws CorruptData if there is no such one.
  virtual Ref<Extent> extent(uint32_t number) = 0;
  /// Whether an image of this size can lie there.
  virtual bool has_room_at(Address /*address*/, size_t /*size*/) const { return true; }
  /// Fills `image`. Throws if it is not what was stored.
  virtual void fetch(Address address, std::span<char> image) = 0;
  /// A hint that the images that start in these bytes will soon be fetched.
  virtual void read_ahead(Address /*address*/, size_t /*size*/) {}
  /// Comes before the fetch of a page for which no such hint was given.
  virtual void note_unforeseen(Address /*address*/) {}
  /// Whether a container that is being loaded should read its pages now, and not when they are first needed.
  virtual bool loads_pages() const = 0;
};

/// A file of page images. Each page whose image is there owns a share of it, so it knows how much of it is alive.
class Extent {
 public:
  Extent(PageSource& source, uint32_t number) : source_{source}, number_{number} {}
  Extent(const Extent&) = delete;

  PageSource& source() const { return source_; }
  uint32_t number() const { return number_; }
  /// The pages that lie in it, if it has just one other owner.
  size_t live_pages() const { return owners_ - 1; }
  size_t live_bytes() const { return live_bytes_; }

  void retain() { ++owners_; }
  void release() {
    if (--owners_ == 0) delete this;
  }

 private:
  friend class Page;

  PageSource& source_;
  uint32_t number_;
  size_t owners_ = 1;
  size_t live_bytes_ = 0;
};

}  // namespace millrace
