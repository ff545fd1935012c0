#pragma once

#include <vector>

#include "broker/store/archive.h"
#include "broker/store/page.h"

namespace millrace::test {

/// Stands in for the extents: it keeps page images in memory, and trusts the addresses that pages hold.
class PageImages final : public PageSink, public PageSource {
 public:
  Address store(const Page& page) override {
    if (page.address().extent == 0) {
      const auto [front, back] = page.image();
      const_cast<Page&>(page).set_address(extent_, static_cast<uint32_t>(images_.size()));
      images_.push_back(Bytes{front}.append(back));
    }
    return page.address();
  }
  Ref<Extent> extent(uint32_t /*number*/) override { return extent_; }
  bool loads_pages() const override { return true; }
  void fetch(Address address, std::span<char> image) override {
    if (images_.at(address.offset).size() != image.size()) throw CorruptData{"wrong size"};
    put(image.data(), images_[address.offset]);
  }
  size_t pages_written() const { return images_.size(); }

  /// Saves a container and loads it back.
  template <class Container>
  Container round_trip(const Container& container) {
    Buffer index;
    Writer writer{index, this};
    container.save(writer);
    Reader reader{index.view(), this};
    Container copy;
    copy.load(reader);
    if (!reader.done()) throw CorruptData{"bytes left over"};
    return copy;
  }

 private:
  Ref<Extent> extent_{new Extent{*this, 1}};
  std::vector<Bytes> images_;
};

}  // namespace millrace::test
