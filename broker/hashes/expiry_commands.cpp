#include <fmt/core.h>

#include "broker/commands/expiry.h"
#include "broker/engine/engine.h"
#include "broker/hashes/commands.h"

namespace millrace::hashes {
namespace {

// Redis's limit. With the same one, any hash can be handed back to it.
constexpr Millis latest_expiry = (Millis{1} << 46) - 1;

// What a reply says of one field.
constexpr int64_t no_field = -2;
constexpr int64_t no_expiry = -1;
constexpr int64_t declined = 0;
constexpr int64_t changed = 1;
constexpr int64_t removed = 2;

/// All after the key. Redis checks the key's type first, so the handler parses it.
template <int Fewest>
struct Rest {
  static constexpr Shape shape{.words = Fewest, .variable = true};
  Words words;

  static Rest parse(Arguments& arguments) { return {arguments.take<Words>()}; }
  Arguments after_type_of(Call& call, const Read<Hash>& hash) const {
    hash.check_type();
    return {call, words};
  }
};

// `FIELDS numfields field [field ...]` and nothing else.
Words take_fields(Arguments arguments) {
  if (!arguments.accept("FIELDS")) refuse("ERR Mandatory argument FIELDS is missing or not at the right position");
  const size_t count = arguments.take_integer(1, INT64_MAX, "ERR Number of fields must be a positive integer");
  if (count != arguments.size()) refuse("ERR The `numfields` parameter must match the number of arguments");
  return arguments.take<Words>();
}

struct FieldList {
  size_t words_each = 1;
  View no_field;  // If it is empty, a missing count is a wrong number of arguments.
  View bad_count = "ERR invalid number of fields";

  /// Takes the list and the options on either side of it. `take_option` says whether it has taken one.
  Words take_among_options(Arguments& arguments, absl::FunctionRef<bool()> take_option) const {
    Words words;
    while (!arguments.empty()) {
      if (arguments.accept("FIELDS")) {
        if (!words.empty()) refuse("ERR FIELDS keyword specified multiple times");
        if (arguments.size() < 2 && !no_field.empty()) refuse(no_field);
        if (arguments.empty()) refuse_arity(arguments.call().command.id);
        const size_t count = arguments.take_integer(1, INT32_MAX, bad_count);
        if (count > arguments.size() / words_each) refuse("ERR wrong number of arguments");
        words = arguments.take_words(count * words_each);
      } else if (!take_option()) {
        refuse(fmt::format("ERR unknown argument: {}", arguments.peek()));
      }
    }
    if (words.empty()) refuse("ERR missing FIELDS argument");
    return words;
  }
};

Millis take_time(Arguments& arguments, TimeForm form) {
  if (arguments.empty()) refuse("ERR missing expire time");
  const auto amount = arguments.take<int64_t>();
  if (amount < 0) refuse("ERR invalid expire time, must be >= 0");
  const Millis time = to_expiry(arguments.call(), form, amount);
  if (time > latest_expiry) refuse_expiry(arguments.call());
  return time;
}

/// One of EX, PX, EXAT, PXAT and a keyword that takes no time.
struct TimeOption {
  View keyword;
  std::optional<Millis> time;  // `never` for the keyword.

  bool take(Arguments& arguments) {
    constexpr auto forms = keywords(TimeForm{});
    const View word = arguments.peek();
    const bool is_timed = std::ranges::any_of(forms, [&](View form) { return is_keyword(word, form); });
    if (!is_timed && !arguments.accept(keyword)) return false;
    if (time) refuse(fmt::format("ERR Only one of EX, PX, EXAT, PXAT or {} arguments can be specified", keyword));
    time = is_timed ? take_time(arguments, arguments.take<TimeForm>()) : never;
    return true;
  }
};

// The field must exist.
int64_t change_expiry(Call& call, const Write<Hash>& hash, View field, Millis time) {
  if (time <= call.engine.now()) {
    hash.emit(RemoveField{field});
    return removed;
  }
  if (time == never && hash->expiry_of(field) == never) return no_expiry;
  hash.emit(SetFieldExpiry{field, time});
  return changed;
}

// Replies with what `outcome` gives for each field that exists.
void report_each(Call& call, const Read<Hash>& hash, Words fields, absl::FunctionRef<int64_t(View)> outcome) {
  expire_named(call, hash, fields);
  call.reply.array(fields.size());
  for (const View field : fields) call.reply.integer(hash->find(field) ? outcome(field) : no_field);
}

// Replies with the values, and gives each field that exists the expiry, if there is one.
void get_each(Call& call, const Write<Hash>& hash, Words fields, std::optional<Millis> expiry) {
  expire_named(call, hash, fields);
  call.reply.array(fields.size());
  for (const View field : fields) {
    const auto value = hash->find(field);
    call.reply.send(value);
    if (value && expiry) change_expiry(call, hash, field, *expiry);
  }
}

template <TimeForm Form>
void hexpire(Call& call, const Write<Hash>& hash, Rest<4> rest) {
  constexpr FieldList list{.no_field = "ERR FIELDS requires at least numfields and one field argument",
                           .bad_count = "ERR Parameter `numFields` should be greater than 0"};
  Arguments arguments = rest.after_type_of(call, hash);
  const Millis time = take_time(arguments, Form);
  ExpiryCondition condition;
  const Words fields = list.take_among_options(arguments, [&] { return condition.take_option(arguments); });
  if (int{condition.if_none} + int{condition.if_any} + int{condition.if_later} + int{condition.if_sooner} > 1) {
    refuse("ERR Multiple condition flags specified");
  }
  report_each(call, hash, fields, [&](View field) {
    return condition.allows(hash->expiry_of(field), time) ? change_expiry(call, hash, field, time) : declined;
  });
}

template <TimeForm Form>
void httl(Call& call, const Read<Hash>& hash, Rest<3> rest) {
  report_each(call, hash, take_fields(rest.after_type_of(call, hash)), [&](View field) {
    const Millis expiry = hash->expiry_of(field);
    if (expiry == never) return no_expiry;
    const Millis millis = expiry - (is_relative(Form) ? call.engine.now() : 0);
    return is_in_seconds(Form) ? (millis + 999) / 1000 : millis;
  });
}

void hpersist(Call& call, const Write<Hash>& hash, Rest<3> rest) {
  report_each(call, hash, take_fields(rest.after_type_of(call, hash)),
              [&](View field) { return change_expiry(call, hash, field, never); });
}

void hgetdel(Call& call, const Write<Hash>& hash, Rest<3> rest) {
  get_each(call, hash, take_fields(rest.after_type_of(call, hash)), call.engine.now());
}

void hgetex(Call& call, const Write<Hash>& hash, Rest<3> rest) {
  Arguments arguments = rest.after_type_of(call, hash);
  TimeOption option{"PERSIST"};
  const Words fields = FieldList{}.take_among_options(arguments, [&] { return option.take(arguments); });
  get_each(call, hash, fields, option.time);
}

struct Assignment {
  static constexpr Shape shape{.words = 4, .variable = true};
  Words pairs;
  TimeOption expiry{"KEEPTTL"};
  std::optional<bool> must_exist;

  static Assignment parse(Arguments& arguments) {
    Assignment parsed;
    parsed.pairs = FieldList{.words_each = 2}.take_among_options(
        arguments, [&] { return parsed.expiry.take(arguments) || parsed.take_condition(arguments); });
    return parsed;
  }

  bool take_condition(Arguments& arguments) {
    const bool only_existing = arguments.accept("FXX");
    if (!only_existing && !arguments.accept("FNX")) return false;
    if (must_exist) refuse("ERR Only one of FXX or FNX arguments can be specified");
    must_exist = only_existing;
    return true;
  }
};

bool hsetex(Call& call, const Write<Hash>& hash, const Assignment& assignment) {
  const Words pairs = assignment.pairs;
  expire_named(call, hash, pairs, 2);
  for (size_t i = 0; assignment.must_exist && i < pairs.size(); i += 2) {
    if (hash->find(pairs[i]).has_value() != *assignment.must_exist) return false;
  }
  const auto time = assignment.expiry.time;
  hash.emit(SetFields{.pairs = pairs, .keep_expiries = time.has_value()});
  for (size_t i = 0; time && *time != never && i < pairs.size(); i += 2) {
    if (hash->find(pairs[i])) change_expiry(call, hash, pairs[i], *time);
  }
  return true;
}

}  // namespace

void declare_expiry_commands(const Registry::Group& group) {
  using enum Flags;
  using enum TimeForm;
  constexpr View fields = "key FIELDS numfields field [field ...]";
  group.add<hexpire<seconds>>({"HEXPIRE", "key seconds [NX|XX|GT|LT] FIELDS numfields field [field ...]",
                               "Has fields removed after some seconds.", fast | blind});
  group.add<hexpire<millis>>({"HPEXPIRE", "key milliseconds [NX|XX|GT|LT] FIELDS numfields field [field ...]",
                              "Has fields removed after some milliseconds.", fast | blind});
  group.add<hexpire<unix_seconds>>({"HEXPIREAT", "key unix-seconds [NX|XX|GT|LT] FIELDS numfields field [field ...]",
                                    "Has fields removed at a time.", fast | blind});
  group.add<hexpire<unix_millis>>({"HPEXPIREAT",
                                   "key unix-milliseconds [NX|XX|GT|LT] FIELDS numfields field [field ...]",
                                   "Has fields removed at a time.", fast | blind});
  group.add<httl<seconds>>({"HTTL", fields, "Gives the seconds until fields expire.", fast});
  group.add<httl<millis>>({"HPTTL", fields, "Gives the milliseconds until fields expire.", fast});
  group.add<httl<unix_seconds>>({"HEXPIRETIME", fields, "Gives when fields expire, in Unix seconds.", fast});
  group.add<httl<unix_millis>>({"HPEXPIRETIME", fields, "Gives when fields expire, in Unix milliseconds.", fast});
  group.add<hpersist>({"HPERSIST", fields, "Takes away the expiries of fields.", fast | blind});
  group.add<hgetdel>({"HGETDEL", fields, "Removes fields, and gives their values.", fast});
  group.add<hgetex>({"HGETEX",
                     "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST] FIELDS "
                     "numfields field [field ...]",
                     "Gives the values of fields, and changes their expiries.", fast});
  group.add<hsetex>({"HSETEX",
                     "key [FNX|FXX] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL] "
                     "FIELDS numfields field value [field value ...]",
                     "Sets fields with an expiry.", fast | grows | bookkeeping | blind});
}

}  // namespace millrace::hashes
