#pragma once

#include "broker/commands/registry.h"

namespace millrace::builtin {

constexpr Flags session_setup = Flags::fast | Flags::before_auth | Flags::no_script | Flags::while_busy;

/// Those on keys of any type, and on whole databases.
void declare_key_commands(const Registry::Group& group);
/// RANDOMKEY, TOUCH, OBJECT and MEMORY.
void declare_object_commands(const Registry::Group& group);
/// MOVE, COPY and SWAPDB, with their effects.
void register_transfers(Registry& registry);
/// EXPIRE, TTL and their kin.
void declare_expiry_commands(const Registry::Group& group);
/// SORT and SORT_RO.
void declare_sort_commands(const Registry::Group& group);
/// MULTI, EXEC and WATCH.
void declare_transaction_commands(const Registry::Group& group);
/// Those with which a client sets up and tests its own connection.
void declare_connection_commands(const Registry::Group& group);
/// CLIENT and its subcommands.
void declare_client_commands(const Registry::Group& group);

/// Refuses a number that no database has.
int to_database(int64_t number);
/// For the commands that reach another database, since a cluster serves only the first.
void refuse_in_cluster(const Engine& engine, View command);

std::optional<View> random_key(Call& call);

/// Refuses a name that could pass for further fields or lines of CLIENT LIST.
void check_client_name(View name);

}  // namespace millrace::builtin
