#pragma once

#include <string>

namespace millrace {
class Registry;
}

namespace millrace::server {

class Broker;

/// Registers the commands that are about the server itself: INFO, CONFIG, COMMAND, SAVE and the like.
void register_admin(Registry& registry, Broker& broker);

/// The whole of docs/commands.md.
std::string command_reference(const Registry& registry);

}  // namespace millrace::server
