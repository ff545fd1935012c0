#include "broker/store/tree.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

#include "broker/base/random.h"
#include "broker/store/page_pool.h"
#include "tests/support/page_images.h"

namespace millrace::test {
namespace {

using Records = std::deque<Bytes>;

// The largest sizes make small leaves and blobs, and so several levels of branches from few records.
Bytes random_record(Random& random, size_t max_size) {
  constexpr std::array edges{size_t{0}, Page::max_packed_record, Page::max_packed_record + 1, Page::max_size + 1};
  const size_t size = random.below(200) == 0 ? edges[random.below(edges.size())] : random.below(max_size);
  Bytes record(size, 'x');
  for (size_t i = 0; i < std::min<size_t>(size, 20); ++i) record[i] = View{"\0a\xff", 3}[random.below(3)];
  return record;
}

void expect_equal(const Tree& tree, const Records& model) {
  ASSERT_EQ(tree.size(), model.size());
  size_t bytes = 0;
  auto at = tree.seek(0);
  for (const Bytes& record : model) {
    ASSERT_TRUE(at.valid() && *at == record) << "at " << at.position();
    bytes += record.size();
    at.next();
  }
  EXPECT_FALSE(at.valid());
  EXPECT_EQ(tree.bytes(), bytes);
  for (size_t i = model.size(); i-- > 0;) {
    at.previous();
    ASSERT_TRUE(at.valid() && *at == model[i] && at.position() == i) << "at " << i;
  }
  at.previous();
  EXPECT_FALSE(at.valid());
}

class TreeProperty : public testing::TestWithParam<size_t> {
 protected:
  // Grows and then shrinks the tree, under snapshots that must not change and through stored copies.
  void exercise(const std::function<void()>& insert) {
    constexpr int steps = 16'000;
    for (int step = 0; step < steps && !HasFailure(); ++step) {
      if (random.below(100) < (step < steps / 2 ? 90 : 30)) {
        insert();
      } else if (!model.empty()) {
        erase(step >= steps / 2 && random.below(100) == 0 ? 600 : 2);
      }
      if (step % 2000 != 0) continue;
      expect_equal(snapshot, snapshot_model);
      expect_equal(tree, model);
      snapshot = tree;
      snapshot_model = model;
      Tree loaded = images.round_trip(tree);
      expect_equal(loaded, model);
      if (random.below(2) == 0) tree = loaded;
    }
    expect_equal(tree, model);
  }

  size_t random_position(size_t last) {
    const uint64_t where = random.below(4);
    return where == 0 ? 0 : where == 1 ? last : random.below(last + 1);
  }

  void erase(size_t most) {
    const size_t position = random_position(model.size() - 1);
    const size_t count = 1 + random.below(std::min(most, model.size() - position));
    count == 1 ? tree.erase(tree.seek(position)) : tree.erase(position, count);
    model.erase(in_model(position), in_model(position + count));
  }

  Records::iterator in_model(size_t position) { return model.begin() + static_cast<ptrdiff_t>(position); }

  Random random{GetParam()};
  Tree tree, snapshot;
  Records model, snapshot_model;
  PageImages images;
};

TEST_P(TreeProperty, ByPositionMatchesADeque) {
  exercise([&] {
    const Bytes record = random_record(random, GetParam());
    const size_t position = random_position(model.size());
    if (position < model.size() && random.below(8) == 0) {
      tree.replace(position, record);
      model[position] = record;
    } else {
      tree.insert(position, record);
      model.insert(in_model(position), record);
    }
  });
}

TEST_P(TreeProperty, SortedMatchesASortedDeque) {
  exercise([&] {
    const Bytes record = random_record(random, GetParam());
    const auto place = std::ranges::lower_bound(model, record);
    const auto found = tree.lower_bound(record);
    ASSERT_EQ(found.position(), place - model.begin());
    ASSERT_EQ(found.valid(), place != model.end());
    if (place != model.end() && *place == record) return;
    tree.insert_sorted(record);
    model.insert(place, record);
  });
}

INSTANTIATE_TEST_SUITE_P(RecordSizes, TreeProperty, testing::Values(12, 300, 2600, 5000));

Tree queue_of(size_t count, size_t record_size) {
  Tree tree;
  const Bytes record(record_size, 'x');
  while (tree.size() < count) tree.insert(tree.size(), record);
  return tree;
}

TEST(Tree, AQueueFillsItsPages) {
  Node::collect_garbage(SIZE_MAX);
  const size_t before = PagePool::of_thread().resident_bytes();
  const Tree tree = queue_of(20'000, 256);
  EXPECT_LT(PagePool::of_thread().resident_bytes() - before, tree.bytes() / 100 * 105);
}

TEST(Tree, SmallRecordsBesideABlobSharePages) {
  Tree tree = queue_of(2, 3000);
  for (int i = 0; i < 1000; ++i) tree.insert(tree.size() - 1, "small");
  PageImages images;
  images.round_trip(tree);
  EXPECT_LT(images.pages_written(), 20);
}

TEST(Tree, OnlyChangedPagesAreStoredAgain) {
  Tree tree = queue_of(20'000, 256);
  PageImages images;
  images.round_trip(tree);
  const size_t first_time = images.pages_written();
  tree.erase(0, 100);
  tree.insert(tree.size(), "new");
  images.round_trip(tree);
  EXPECT_EQ(images.pages_written() - first_time, 2);
}

TEST(Tree, ALargeTreeIsFreedInSlices) {
  Node::collect_garbage(SIZE_MAX);
  const size_t before = PagePool::of_thread().resident_bytes();
  const size_t bytes = queue_of(20'000, 256).bytes();
  EXPECT_GT(PagePool::of_thread().resident_bytes() - before, bytes / 2);
  while (Node::has_garbage()) Node::collect_garbage(10);
  EXPECT_EQ(PagePool::of_thread().resident_bytes(), before);
}

}  // namespace
}  // namespace millrace::test
