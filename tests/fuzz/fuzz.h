#pragma once

#include <stdexcept>
#include <vector>

#include "broker/base/bytes.h"

// Each target is a check that throws when an input breaks a property, and the inputs to start from. The fuzz build
// gives them to libFuzzer, and the ordinary tests replay the seeds.
namespace millrace::fuzz {

struct Target {
  void (*check)(View input);
  std::vector<Bytes> (*seeds)();
};

extern const Target resp_target;
extern const Target cron_target;
extern const Target glob_target;
extern const Target rdb_target;
extern const Target log_target;
extern const Target snapshot_target;

inline void require(bool holds, View property) {
  if (!holds) throw std::logic_error{"it does not hold that " + Bytes{property}};
}

/// These take from the front of an input, and make do with what is left of it.
inline View take_up_to(View& input, size_t size) {
  const View taken = input.substr(0, size);
  input.remove_prefix(taken.size());
  return taken;
}

template <class T>
T take(View& input) {
  T value{};
  put(reinterpret_cast<char*>(&value), take_up_to(input, sizeof value));
  return value;
}

}  // namespace millrace::fuzz
