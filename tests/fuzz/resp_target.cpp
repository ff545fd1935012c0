// An input is a byte that chooses the limits, a byte that seeds the cuts, and what a client sends.

#include <algorithm>

#include "broker/base/random.h"
#include "broker/resp/request_parser.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/resp_text.h"

namespace millrace::fuzz {
namespace {

struct Conversation {
  std::vector<std::vector<Bytes>> requests;
  size_t consumed = 0;
  Bytes error;

  bool operator==(const Conversation&) const = default;
};

void check_request(View request, std::span<const View> words, const RequestLimits& limits) {
  require(request.ends_with('\n'), "a request ends a line");
  if (request.front() != '*') {
    require(request.size() <= RequestParser::max_inline_size, "an inline request is within its limit");
    require(request.find('\n') + 1 == request.size(), "an inline request is one line");
    return;
  }
  require(words.size() <= limits.max_words, "the words are within their limit");
  require(std::ranges::all_of(words, [&](View word) { return word.size() <= limits.max_word_size; }),
          "each word is within its limit");
  // Only an empty request and a length of minus zero have other encodings.
  if (words.empty() || request.find("$-0\r\n") != View::npos) return;
  require(test::encode_request(words) == request, "a request is the encoding of its words");
}

Conversation converse(View input, const RequestLimits& limits, auto next_read_size) {
  Conversation result;
  RequestParser parser;
  try {
    for (size_t arrived = 0; arrived < input.size();) {
      arrived = std::min(input.size(), arrived + next_read_size());
      // At a new address and with nothing after it, so that a stale pointer or a read past the end shows.
      const std::vector<char> buffer{input.begin() + result.consumed, input.begin() + arrived};
      View rest{buffer.data(), buffer.size()};
      while (const size_t size = parser.parse(rest, limits)) {
        require(size <= rest.size(), "a request lies within the input");
        check_request(take_up_to(rest, size), parser.words(), limits);
        result.requests.emplace_back(parser.words().begin(), parser.words().end());
        result.consumed += size;
      }
    }
  } catch (const ProtocolError& error) {
    result.error = error.what();
    require(!result.error.empty() && result.error.find_first_of("\r\n") == Bytes::npos, "an error is one line");
  }
  return result;
}

void check_resp(View input) {
  constexpr RequestLimits tight{.max_words = 4, .max_word_size = 16, .max_request_size = 48};
  const RequestLimits limits = take<uint8_t>(input) % 2 == 0 ? RequestLimits{} : tight;
  Random random{take<uint8_t>(input)};
  const size_t longest_read = 1 + random.below(4) + input.size() / 32;
  require(converse(input, limits, [&] { return input.size(); }) ==
              converse(input, limits, [&] { return 1 + random.below(longest_read); }),
          "split input parses the same");
}

std::vector<Bytes> resp_seeds() {
  std::vector<Bytes> seeds;
  for (const Bytes sent :
       {"*3\r\n$5\r\nRPUSH\r\n$1\r\nq\r\n$0\r\n\r\n*1\r\n$4\r\nPING\r\n", "*0\r\n*-1\r\n\r\nPING\n",
        "SET \"a\\x41\\n\" 'it\\'s' b\r\nGET \"open\r\n", "*2\r\n$3\r\nGET\r\n$999999999999999999\r\n"}) {
    seeds.insert(seeds.end(), {"00" + sent, "11" + sent});
  }
  return seeds;
}

}  // namespace

const Target resp_target{check_resp, resp_seeds};

}  // namespace millrace::fuzz
