#include "broker/store/archive.h"

#include <gtest/gtest.h>

#include <cereal/types/vector.hpp>

#include "broker/hashes/hash.h"

namespace millrace::test {
namespace {

TEST(Archive, HasAFixedEncoding) {
  Buffer buffer;
  Writer{buffer}(uint8_t{200}, int64_t{-2}, true, View{"ab"}, Bytes{"c"}, 2.0, std::vector<uint64_t>{1, 300});
  using namespace std::string_view_literals;
  EXPECT_EQ(buffer.view(),
            "\310\1"
            "\3"
            "\1"
            "\2ab"
            "\1c"
            "\0\0\0\0\0\0\0\100"
            "\2\1\254\2"sv);
}

TEST(Archive, KeepsExtremeNumbers) {
  Buffer buffer;
  Writer{buffer}(INT64_MIN, INT64_MAX, UINT64_MAX);
  Reader reader{buffer.view()};
  EXPECT_EQ(reader.take<int64_t>(), INT64_MIN);
  EXPECT_EQ(reader.take<int64_t>(), INT64_MAX);
  EXPECT_EQ(reader.take<uint64_t>(), UINT64_MAX);
  EXPECT_TRUE(reader.done());
}

TEST(Archive, RefusesLengthsThatRunPastTheEndBeforeAllocating) {
  Buffer buffer;
  Writer{buffer}(uint64_t{1} << 50);
  EXPECT_THROW(Reader{buffer.view()}.take<Bytes>(), CorruptData);
  EXPECT_THROW(Reader{buffer.view()}.take<View>(), CorruptData);
  EXPECT_THROW(Reader{buffer.view()}.take<std::vector<int>>(), CorruptData);
  EXPECT_THROW(Reader{buffer.view().substr(0, 3)}.take<uint64_t>(), CorruptData);
}

TEST(Archive, RefusesAHashWhoseListOfExpiriesIsEmpty) {
  Buffer buffer;
  Writer{buffer}(SequencedTable{}, true, Table{}, Timetable{});
  EXPECT_THROW(Reader{buffer.view()}.take<hashes::Hash>(), CorruptData);
}

}  // namespace
}  // namespace millrace::test
