#include "broker/limits/setting.h"

#include <fmt/format.h>

namespace millrace::limits {
namespace {

/// Takes each of QLIMIT's options at most once.
class OptionReader {
 public:
  explicit OptionReader(Arguments& arguments) : arguments_{arguments} {}

  bool flag(View option, bool& value) { return accept(option) && (value = true); }

  template <class Number>
  bool number(View option, Number& value) {
    if (!accept(option)) return false;
    const auto given = arguments_.empty() ? std::nullopt : parse_integer(arguments_.take());
    if (!given || *given < 0) refuse(fmt::format("ERR {} takes an integer of 0 or more", option));
    value = static_cast<Number>(*given);
    return true;
  }

 private:
  bool accept(View option) {
    if (!arguments_.accept(option)) return false;
    if (std::ranges::find(seen_, option) != seen_.end()) refuse(fmt::format("ERR {} is given twice", option));
    seen_.push_back(option);
    return true;
  }

  Arguments& arguments_;
  std::vector<View> seen_;
};

}  // namespace

Setting Setting::parse(Arguments& arguments) {
  if (arguments.size() == 1 && arguments.accept("OFF")) return {};
  Limit limit;
  OptionReader options{arguments};
  while (options.number("MAXLEN", limit.max_depth) || options.number("MAXBYTES", limit.max_bytes) ||
         options.number("WAIT", limit.wait) || options.flag("STRICT", limit.strict) ||
         options.flag("DELACKED", limit.delete_acknowledged)) {
  }
  if (arguments.accept("OFF")) refuse("ERR OFF goes with no other option");
  if (!arguments.empty()) refuse(fmt::format("ERR unknown QLIMIT option '{}'", arguments.peek().substr(0, max_quoted)));
  // A lone WAIT 0 sets nothing, and so takes the place of the old limit as OFF does.
  return limit == Limit{} ? Setting{} : Setting{limit};
}

std::vector<Bytes> words_of(const Limit& limit) {
  std::vector<Bytes> words;
  const auto add = [&](View option, auto value, auto unset) {
    if (value != unset) words.insert(words.end(), {Bytes{option}, std::to_string(value)});
  };
  add("MAXLEN", limit.max_depth, Limit{}.max_depth);
  add("MAXBYTES", limit.max_bytes, Limit{}.max_bytes);
  add("WAIT", limit.wait, Limit{}.wait);
  if (limit.strict) words.emplace_back("STRICT");
  if (limit.delete_acknowledged) words.emplace_back("DELACKED");
  return words;
}

}  // namespace millrace::limits
