#include "broker/limits/setting.h"

#include "broker/commands/options.h"

namespace millrace::limits {

Setting Setting::parse(Arguments& arguments) {
  if (arguments.size() == 1 && arguments.accept("OFF")) return {};
  Limit limit;
  GivenOptions given;
  const auto accept_number = [&]<class Number>(View option, Number& number) {
    if (!given.accept(arguments, option)) return false;
    number = static_cast<Number>(take_option_integer(arguments, option, 0));
    return true;
  };
  while (accept_number("MAXLEN", limit.max_depth) || accept_number("MAXBYTES", limit.max_bytes) ||
         accept_number("WAIT", limit.wait) || given.accept(arguments, "STRICT") ||
         given.accept(arguments, "DELACKED")) {
  }
  if (!arguments.empty()) refuse_unknown_option_or_off(arguments, "QLIMIT");
  limit.strict = given.has("STRICT");
  limit.delete_acknowledged = given.has("DELACKED");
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
