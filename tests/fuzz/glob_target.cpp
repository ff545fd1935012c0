// An input is the length of a pattern, the pattern, and a text.

#include <algorithm>
#include <bitset>

#include "broker/base/glob.h"
#include "tests/fuzz/fuzz.h"

namespace millrace::fuzz {
namespace {

constexpr size_t longest_text = 255;
using ByteSet = std::bitset<256>;

ByteSet take_bracket(View& pattern) {
  const bool negated = pattern.starts_with('^');
  take_up_to(pattern, negated ? 1 : 0);
  ByteSet set;
  while (!pattern.empty()) {
    const auto first = take<uint8_t>(pattern);
    if (first == ']') break;
    if (first == '\\' && !pattern.empty()) {
      set.set(take<uint8_t>(pattern));
    } else if (pattern.size() >= 2 && pattern.front() == '-') {
      const auto last = static_cast<uint8_t>(take_up_to(pattern, 2).back());
      const size_t width = std::abs(first - last) + 1;
      set |= ~ByteSet{} >> (set.size() - width) << std::min(first, last);
    } else {
      set.set(first);
    }
  }
  return negated ? ~set : set;
}

ByteSet take_one_of(View& pattern) {
  const auto first = take<uint8_t>(pattern);
  if (first == '?') return ~ByteSet{};
  if (first == '[') return take_bracket(pattern);
  return ByteSet{}.set(first == '\\' && !pattern.empty() ? take<uint8_t>(pattern) : first);
}

// It keeps every length of the text that the pattern so far can match, so it never backtracks.
bool matches_slowly(View pattern, View text) {
  std::bitset<longest_text + 1> lengths{1};
  while (!pattern.empty()) {
    if (pattern.front() == '*') {
      pattern.remove_prefix(1);
      for (size_t shift = 1; shift <= text.size(); shift *= 2) lengths |= lengths << shift;
      continue;
    }
    const ByteSet allowed = take_one_of(pattern);
    for (size_t i = text.size(); i > 0; --i) lengths[i] = lengths[i - 1] && allowed[static_cast<uint8_t>(text[i - 1])];
    lengths[0] = false;
  }
  return lengths[text.size()];
}

void check_glob(View input) {
  const size_t pattern_size = take<uint8_t>(input);
  const View pattern = take_up_to(input, pattern_size);
  const View text = take_up_to(input, longest_text);
  const bool matches = glob_matches(pattern, text);
  require(matches == matches_slowly(pattern, text), "a second way of matching agrees");
  require(!matches || text.starts_with(glob_prefix(pattern)), "a match starts with the pattern's prefix");
  Bytes escaped;
  for (const char byte : text) escaped += {'\\', byte};
  require(glob_matches(escaped, text), "an escaped text matches itself");
}

std::vector<Bytes> glob_seeds() {
  const auto seed = [](const Bytes& pattern, const Bytes& text) {
    return static_cast<char>(pattern.size()) + pattern + text;
  };
  return {seed("room:*:?", "room:12:a"), seed("[^a-c][\\]x]*b", "d]abab"), seed("a*a*a*b", "aaaaaa"),
          seed("\\*[z-a", "*m"), seed("a\\", "a\\")};
}

}  // namespace

const Target glob_target{check_glob, glob_seeds};

}  // namespace millrace::fuzz
