#pragma once

namespace millrace {
class Engine;
class Registry;
}  // namespace millrace

namespace millrace::streams {

/// Registers the stream type, its effects and its commands.
void register_streams(Registry& registry, Engine& engine);

}  // namespace millrace::streams
