#pragma once

namespace millrace {
class Engine;
class Keyspace;
class Registry;
}  // namespace millrace

namespace millrace::streams {

/// Registers the stream type, its effects and its commands.
void register_streams(Registry& registry, Engine& engine);

/// For a node that stops leading: if it leads again, leases start again in full, as they do after a restart.
void forget_leases(Keyspace& keyspace);

}  // namespace millrace::streams
