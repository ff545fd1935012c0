#include "broker/strings/chunked_bytes.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "broker/store/page_pool.h"
#include "tests/support/page_images.h"

namespace millrace::test {
namespace {

using strings::ChunkedBytes;

constexpr size_t chunk_size = ChunkedBytes::chunk_size;

Bytes all_of(const ChunkedBytes& bytes) {
  Bytes spare;
  return Bytes{bytes.view(spare)};
}

TEST(ChunkedBytes, AgreesWithAPlainStringAndLeavesItsCopiesAlone) {
  std::mt19937_64 random{1};
  const auto any_size = [&] { return random() % std::array<size_t, 3>{8, 3000, 3 * chunk_size}[random() % 3]; };
  ChunkedBytes bytes;
  Bytes model;
  for (int step = 0; step < 2000; ++step) {
    const ChunkedBytes copy = step % 3 == 0 ? bytes : ChunkedBytes{};
    const Bytes copied = all_of(copy);
    Bytes piece(any_size(), 0);
    std::iota(piece.begin(), piece.end(), static_cast<uint8_t>(step));
    if (random() % 8 == 0) {
      bytes.assign(piece);
      model = piece;
    } else {
      const size_t offset = any_size() + (random() % 2 == 0 ? model.size() : 0);
      bytes.write(offset, piece);
      model.resize(std::max(model.size(), offset + piece.size()));
      model.replace(offset, piece.size(), piece);
    }
    if (step % 100 == 0) bytes = PageImages{}.round_trip(bytes);

    ASSERT_TRUE(all_of(bytes) == model && all_of(copy) == copied) << step;
    const size_t offset = any_size();
    const size_t count = any_size();
    Bytes padded = model;
    padded.resize(offset + count + 1);
    Bytes spare;
    ASSERT_TRUE(bytes.view(offset, count, spare) == padded.substr(offset, count)) << step;
    ASSERT_EQ(static_cast<char>(bytes.at(offset)), padded[offset]) << step;
  }
}

TEST(ChunkedBytes, AChangeAfterASnapshotCostsOnePage) {
  ChunkedBytes bytes;
  bytes.assign(Bytes(100 * chunk_size, 'a'));
  PageImages images;
  const ChunkedBytes snapshot = bytes;
  images.round_trip(snapshot);
  const size_t written = images.pages_written();
  bytes.write(50 * chunk_size, "b");
  images.round_trip(bytes);
  EXPECT_EQ(images.pages_written(), written + 1);
}

TEST(ChunkedBytes, AGapTakesAlmostNoMemory) {
  const size_t before = PagePool::of_thread().resident_bytes();
  ChunkedBytes bytes;
  bytes.write(512 * mib - 1, "a");
  EXPECT_LT(PagePool::of_thread().resident_bytes(), before + mib);
  EXPECT_EQ(bytes.at(512 * mib - 1), 'a');
}

TEST(ChunkedBytes, SmallAppendsSeldomMoveTheBytes) {
  ChunkedBytes bytes;
  Bytes spare;
  const char* start = nullptr;
  int moves = 0;
  while (bytes.size() < chunk_size) {
    bytes.write(bytes.size(), "a");
    if (const char* now = bytes.view(spare).data(); std::exchange(start, now) != now) ++moves;
  }
  EXPECT_LE(moves, 15);
}

}  // namespace
}  // namespace millrace::test
