#include "broker/builtin/builtins.h"

#include "broker/builtin/commands.h"

namespace millrace {

void register_builtins(Registry& registry) {
  builtin::declare_key_commands(registry.group("keyspace"));
  builtin::declare_object_commands(registry.group("keyspace"));
  builtin::register_transfers(registry);
  builtin::declare_expiry_commands(registry.group("keyspace"));
  builtin::declare_sort_commands(registry.group("keyspace").in_categories("set sortedset list"));
  builtin::declare_transaction_commands(registry.group("transaction"));
  builtin::declare_connection_commands(registry.group("connection"));
  builtin::declare_client_commands(registry.group("connection"));
}

}  // namespace millrace
