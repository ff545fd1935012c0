#include "tests/simulation/ledger.h"

#include <fmt/core.h>

namespace millrace::test {
namespace {

size_t number_of(View message) { return std::stoul(Bytes{message.substr(0, message.find('.'))}); }

[[noreturn]] void report(size_t number, View fault) {
  throw SimulationFailure{fmt::format("message {} {}", number, fault)};
}

}  // namespace

Bytes Ledger::issue(size_t padding) {
  records_.emplace_back();
  return std::to_string(records_.size() - 1) + Bytes(padding, '.');
}

void Ledger::confirm(View message, View how) { records_.at(number_of(message)).confirmed_by = how; }

void Ledger::confirm_place(View message, size_t place, View how) {
  confirm(message, how);
  has_log_ = true;
  const auto earlier = std::exchange(records_.at(number_of(message)).place, place);
  if (earlier && earlier != place) report(number_of(message), fmt::format("was at {} and then at {}", *earlier, place));
}

void Ledger::refuse(View message) { records_.at(number_of(message)).is_refused = true; }

void Ledger::take(View message) {
  confirm(message, "given to a worker");
  if (std::exchange(records_.at(number_of(message)).is_taken, true)) report(number_of(message), "was taken twice");
}

void Ledger::check(const Ask& ask) const {
  std::vector<bool> is_there(records_.size());
  for (const View list : {"log", "todo", "done", "due"}) {
    size_t place = 0;
    for (const Resp& message : ask({"LRANGE", key(list), "0", "-1"}).elements) {
      const size_t number = number_of(message.text);
      const Record& record = records_.at(number);
      ++place;
      if (is_there[number]) report(number, "is there twice");
      is_there[number] = true;
      if (record.is_refused) report(number, "was refused, and yet is there");
      if (record.is_taken && list != "done") report(number, "was taken, and yet is still to do");
      if (record.place.value_or(place) != place) {
        report(number, fmt::format("was {} at {}, and is at {}", record.confirmed_by, *record.place, place));
      }
    }
  }
  for (size_t number = 0; number < records_.size(); ++number) {
    const Bytes& how = records_[number].confirmed_by;
    if (!is_there[number] && !how.empty()) report(number, fmt::format("was {}, and is lost", how));
  }
}

}  // namespace millrace::test
