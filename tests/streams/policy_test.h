#pragma once

#include "tests/streams/stream_test.h"

namespace millrace::test {

/// The stream is s, its group is g, and dead letters go to d.
class PolicyTest : public StreamTest {
 protected:
  static constexpr View nothing = "*nil";

  void SetUp() override { ASSERT_EQ(run("XGROUP CREATE s g 0 MKSTREAM"), "+OK"); }

  void policy(View options) { ASSERT_EQ(run(fmt::format("QPOLICY s g {}", options)), "+OK"); }
  Bytes read(View consumer = "a", View options = "") {
    return run(fmt::format("XREADGROUP GROUP g {} {} STREAMS s >", consumer, options));
  }
  TestClient& blocked_reader(View consumer, View options = "") {
    TestClient& reader = broker.connect();
    EXPECT_EQ(reader.run(fmt::format("XREADGROUP GROUP g {} BLOCK 0 {} STREAMS s >", consumer, options)), "");
    return reader;
  }
  Bytes rows() { return run("XPENDING s g - + 100"); }

  /// The values of some of QINFO's facts about the group, with spaces between.
  Bytes facts(std::initializer_list<View> names) {
    const Resp info = broker.client().ask({"QINFO", "s", "GROUP", "g"});
    std::vector<Bytes> values;
    for (const View name : names)
      values.push_back(std::next(std::ranges::find(info.elements, name, &Resp::text))->render());
    return fmt::format("{}", fmt::join(values, " "));
  }

  /// The fields of each entry of a stream.
  Bytes fields_in(View key) {
    Resp all = broker.client().ask({"XRANGE", key, "-", "+"});
    for (Resp& entry : all.elements) entry = Resp{entry.elements.at(1)};
    return all.render();
  }
  static Bytes letter(int n, int deliveries, View reason, View consumer) {
    return fmt::format(
        "['n', '{0}', '_q.stream', 's', '_q.group', 'g', '_q.id', '{0}-0', '_q.deliveries', '{1}', '_q.reason', '{2}', "
        "'_q.consumer', '{3}']",
        n, deliveries, reason, consumer);
  }
};

}  // namespace millrace::test
