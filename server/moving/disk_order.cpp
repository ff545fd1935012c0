#include "server/moving/disk_order.h"

#include <algorithm>

#include "broker/store/page.h"
#include "server/moving/omissions.h"
#include "server/moving/orders.h"

namespace millrace::moving {
namespace {

/// Saving a value names its pages, and reads none of them.
class PageLocator final : private PageSink {
 public:
  /// Zero if no page of it is on disk.
  uint64_t place_of(const Value& value) {
    first_ = {};
    unused_.truncate(0);
    value.save(writer_);
    return uint64_t{first_.extent} << 32 | first_.offset;
  }

 private:
  millrace::Address store(const Page& page) override {
    if (first_.extent == 0) first_ = page.address();
    return {};
  }

  Buffer unused_;
  Writer writer_{unused_, this};
  millrace::Address first_;
};

}  // namespace

std::vector<const Value*> values_in_disk_order(const Keyspace& keyspace, int db) {
  using Placed = std::pair<uint64_t, const Value*>;
  std::vector<Placed> placed;
  placed.reserve(keyspace.size(db));
  PageLocator locator;
  for_each_value(keyspace, db, [&](const Value& value) {
    stop_if_asked();
    placed.emplace_back(locator.place_of(value), &value);
  });
  std::ranges::sort(placed, {}, &Placed::first);
  std::vector<const Value*> values(placed.size());
  std::ranges::transform(placed, values.begin(), &Placed::second);
  return values;
}

}  // namespace millrace::moving
