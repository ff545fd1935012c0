#include <gtest/gtest.h>

#include "broker/base/random.h"
#include "broker/resp/request_parser.h"
#include "broker/resp/resp_reply.h"
#include "tests/support/resp_text.h"

namespace millrace::test {
namespace {

using Request = std::vector<Bytes>;
using namespace std::string_literals;

// Gives the parser `input` in pieces of up to `max_piece`, at a new address each time.
std::vector<Request> parse_all(View input, size_t max_piece = SIZE_MAX, const RequestLimits& limits = {}) {
  Random random{max_piece};
  RequestParser parser;
  std::vector<Request> requests;
  for (size_t parsed = 0, arrived = 0; arrived < input.size();) {
    arrived += 1 + std::min(random.below(max_piece), input.size() - arrived - 1);
    while (true) {
      const std::vector<char> waiting(input.begin() + parsed, input.begin() + arrived);
      const size_t size = parser.parse({waiting.data(), waiting.size()}, limits);
      if (size == 0) break;
      requests.emplace_back(parser.words().begin(), parser.words().end());
      parsed += size;
    }
  }
  return requests;
}

Bytes fault_in(View input, size_t max_piece = SIZE_MAX, const RequestLimits& limits = {}) {
  try {
    parse_all(input, max_piece, limits);
    return "none";
  } catch (const ProtocolError& error) {
    return error.what();
  }
}

TEST(RequestParser, FindsTheSameRequestsHoweverTheInputIsCut) {
  Random random{1};
  std::vector<Request> requests(200);
  Bytes input;
  for (Request& request : requests) {
    request.resize(1 + random.below(12));
    for (Bytes& word : request) {
      for (size_t i = random.below(30); i > 0; --i) word += View{"\r\n$*\0a", 6}[random.below(6)];
    }
    input += encode_request(std::vector<View>(request.begin(), request.end()));
  }
  for (const size_t max_piece : {1, 2, 7, 100, 10'000}) EXPECT_EQ(parse_all(input, max_piece), requests);
}

TEST(RequestParser, ReadsInlineRequestsWithQuotes) {
  const View input =
      "PING\n  a\tb  \r\n\r\n"
      R"(say "x y\x00\n\"\q" 'it\'s\n' "" k"l m")"
      "\r\n";
  const std::vector<Request> expected{{"PING"}, {"a", "b"}, {}, {"say", "x y\0\n\"q"s, "it's\\n", "", "kl m"}};
  EXPECT_EQ(parse_all(input), expected);
  EXPECT_EQ(parse_all(input, 1), expected);
}

TEST(RequestParser, SkipsEmptyArrays) { EXPECT_EQ(parse_all("*0\r\n*-1\r\n"), (std::vector<Request>{{}, {}})); }

TEST(RequestParser, NamesWhatIsMalformed) {
  const std::vector<std::pair<Bytes, View>> cases{
      {"*x\r\n", "invalid multibulk length"},
      {"*\r\n", "invalid multibulk length"},
      {"*1\n", "invalid multibulk length"},
      {"*16777217\r\n", "invalid multibulk length"},
      {"*" + Bytes(30, '9'), "invalid multibulk length"},
      {"*1\r\n:1\r\n", "expected '$', got ':'"},
      {"*1\r\n\r\n", "expected '$', got '\\r'"},
      {"*1\r\n$-1\r\n", "invalid bulk length"},
      {"*1\r\n$01\r\n", "invalid bulk length"},
      {"*1\r\n$536870913\r\n", "invalid bulk length"},
      {"*1\r\n$1\r\nabc\r\n", "expected CRLF after a bulk string"},
      {"say \"open\r\n", "unbalanced quotes in request"},
      {"say 'a'b\r\n", "unbalanced quotes in request"},
  };
  for (const auto& [input, fault] : cases) {
    EXPECT_EQ(fault_in(input), fault) << input;
    EXPECT_EQ(fault_in(input, 1), fault) << input;
  }
  EXPECT_EQ(fault_in(Bytes(RequestParser::max_inline_size, 'a')), "too big inline request");
}

TEST(RequestParser, RefusesARequestAsSoonAsItsLengthsPassTheLimit) {
  EXPECT_EQ(fault_in("*2\r\n$5\r\nhello\r\n$95\r\n", 1, {.max_request_size = 100}),
            "request is larger than client-query-buffer-limit");
}

Bytes drain(Output& output, size_t most = SIZE_MAX) {
  Bytes taken;
  for (View piece; taken.size() < most && output.gather({&piece, 1}) > 0;) {
    piece = piece.substr(0, most - taken.size());
    taken += piece;
    output.consume(piece.size());
  }
  return taken;
}

TEST(Output, MatchesAStringUnderAppendsSharesAndPartialWrites) {
  Random random{1};
  Output output;
  Output shared;
  Bytes model;
  for (int step = 0; step < 5000; ++step) {
    const Bytes bytes(random.below(random.below(100) == 0 ? 100'000 : 300), static_cast<char>(step));
    if (const uint64_t action = random.below(4); action == 0) {
      const Bytes taken = drain(output, bytes.size() * 4);
      ASSERT_TRUE(model.starts_with(taken));
      model.erase(0, taken.size());
    } else {
      (action == 1 ? output : shared).append(bytes);
      action == 2 ? output.share(shared) : output.copy(shared);
      shared.clear();
      model += bytes;
    }
    ASSERT_EQ(output.size(), model.size());
  }
  EXPECT_TRUE(drain(output) == model);
}

TEST(Output, SharesABurstAsOnePieceWithoutCopying) {
  Output frames;
  std::array<Output, 2> subscribers;
  for (const View frame : {"one", "two", "three"}) {
    frames.append(frame);
    for (Output& subscriber : subscribers) subscriber.share(frames);
    frames.clear();
  }
  std::array<View, 4> first;
  std::array<View, 4> second;
  ASSERT_EQ(subscribers[0].gather(first), 1);
  ASSERT_EQ(subscribers[1].gather(second), 1);
  EXPECT_EQ(first[0], "onetwothree");
  EXPECT_TRUE(first[0].data() == second[0].data());
}

TEST(RespReply, EncodesEachKindInBothVersions) {
  const auto encode = [](Protocol protocol) {
    Output output;
    RespReply reply{output, protocol};
    reply.fields("a", 1.5, "b", std::optional<int>{});
    reply.null_array();
    reply.verbatim("hi");
    reply.push(0);
    reply.integer(INT64_MIN);
    return drain(output);
  };
  EXPECT_EQ(encode(Protocol::resp2),
            "*4\r\n$1\r\na\r\n$3\r\n1.5\r\n$1\r\nb\r\n$-1\r\n*-1\r\n$2\r\nhi\r\n*0\r\n:-9223372036854775808\r\n");
  EXPECT_EQ(encode(Protocol::resp3),
            "%2\r\n$1\r\na\r\n,1.5\r\n$1\r\nb\r\n_\r\n_\r\n=6\r\ntxt:hi\r\n>0\r\n:-9223372036854775808\r\n");
}

}  // namespace
}  // namespace millrace::test
