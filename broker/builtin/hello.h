#pragma once

#include "broker/commands/arguments.h"

// The parts of HELLO. The server declares it, since the core does not know the node's role.
namespace millrace::builtin {

struct Greeting {
  struct Credentials {
    View user;
    View password;
  };

  static constexpr Shape shape = options_shape;
  std::optional<Protocol> protocol;
  std::optional<Credentials> credentials;
  std::optional<View> name;

  static Greeting parse(Arguments& arguments);
};

Declaration hello_declaration();
void answer_hello(Call& call, const Greeting& greeting, View role);

}  // namespace millrace::builtin
