#pragma once

#include <array>

#include "broker/commands/arguments.h"
#include "broker/scripting/interpreter.h"

// What EVAL's scripts and FCALL's functions have in common.
namespace millrace::scripting {

/// What a script declares about itself. Only "no-writes", "allow-oom" and "no-cluster" have an effect.
class ScriptFlags {
 public:
  static constexpr std::array<View, 5> names{"no-writes", "allow-oom", "allow-stale", "no-cluster",
                                             "allow-cross-slot-keys"};

  /// Returns false if there is no such flag.
  bool add(View name) {
    const auto* found = std::ranges::find(names, name);
    if (found != names.end()) set_[found - names.begin()] = true;
    return found != names.end();
  }
  bool no_writes() const { return set_[0]; }
  bool allows_oom() const { return set_[1]; }
  bool no_cluster() const { return set_[3]; }

  void send(Reply& reply) const {
    reply.set(std::ranges::count(set_, true));
    for (size_t i = 0; i < names.size(); ++i) {
      if (set_[i]) reply.status(names[i]);
    }
  }

 private:
  std::array<bool, names.size()> set_{};
};

struct Script {
  Bytes name;  // A function's, or else the SHA-1 of the source.
  Anchor code;
  std::optional<ScriptFlags> flags;  // An EVAL script has none unless it starts with "#!".
};

enum class ScriptKind : uint8_t { eval, function };

/// `numkeys [key ...] [arg ...]`
struct Inputs {
  static constexpr Shape shape{.variable = true};
  Words keys;
  Words arguments;

  static Inputs parse(Arguments& arguments);
};

/// The words of a first line such as "#!lua name=jobs". Refuses with `error` if the line does not end.
std::vector<View> shebang_words(View source, View error);

/// Forty hexadecimal digits, in lower case.
using Sha1 = std::array<char, 40>;
Sha1 sha1_of(View bytes);

/// Takes the `[ASYNC | SYNC]` of a FLUSH, and refuses anything else with `error`.
void check_flush_mode(std::optional<View> mode, View error);

}  // namespace millrace::scripting
