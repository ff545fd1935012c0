#include "server/admin/admin.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <csignal>

#include "broker/access/commands.h"
#include "broker/diagnostics/commands.h"
#include "broker/engine/transaction.h"
#include "server/admin/commands.h"
#include "server/broker.h"

namespace millrace::server {
namespace {

constexpr View reference_introduction = R"(# Commands

This page is written by `./dev docs` from the declarations of the commands.

Words in capitals are typed as they stand, in any letter case. Square brackets mark what may be left out, `|` a choice,
and `...` what may be repeated. A command that has subcommands lists them with `HELP`.
)";

// The event loop takes the signal between batches, so this is the one way of shutting down.
void shut_down(Call& call, std::optional<Words> options) {
  for (Arguments rest{call, options.value_or(Words{})}; !rest.empty();) {
    if (!rest.accept("NOSAVE") && !rest.accept("SAVE") && !rest.accept("NOW") && !rest.accept("FORCE")) refuse_syntax();
  }
  refuse_in_transaction(call.session);
  call.session.close();
  std::raise(SIGTERM);
}

// Even in code, a bar would end the table's cell.
Bytes table_cell(View text) {
  Bytes cell;
  for (const char letter : text) cell += letter == '|' ? View{"\\|"} : View{&letter, 1};
  return cell;
}

}  // namespace

Bytes lower_case(View word) { return absl::AsciiStrToLower({word.data(), word.size()}); }

void register_admin(Registry& registry, Broker& broker) {
  const Registry::Group group = registry.group("server").in_categories("");
  declare_info(group, broker);
  declare_config(group, broker);
  declare_introspection(group.in_categories("connection"));
  access::declare_acl_commands(group);
  declare_acl_file(group, broker);
  diagnostics::declare_commands(group);
  declare_persistence(group, broker);
  group.add<shut_down>({"SHUTDOWN", "[NOSAVE|SAVE] [NOW] [FORCE]",
                        "Stops the server as SIGTERM does. The options change nothing.",
                        Flags::admin | Flags::no_script | Flags::while_busy | Flags::unqueued});
  declare_replication(registry, broker);
  declare_sentinel(registry.group("replication"), broker);
  declare_cluster(registry.group("cluster"), broker);
}

std::string command_reference(const Registry& registry) {
  std::vector<View> groups;
  for (const Command& command : registry.commands()) {
    if (std::ranges::find(groups, command.group) == groups.end()) groups.push_back(command.group);
  }
  std::string page{reference_introduction};
  for (const View group : groups) {
    page += fmt::format("\n## {}\n\n| Command | What it does |\n|---|---|\n", group);
    for (const Command& command : registry.commands()) {
      if (command.group != group || command.run == nullptr || command.id.ends_with("|help")) continue;
      const Declaration& declared = command.declaration;
      page += fmt::format("| `{}{}{}` | {} |\n", declared.name, declared.args.empty() ? "" : " ",
                          table_cell(declared.args), table_cell(declared.summary));
    }
  }
  return page;
}

}  // namespace millrace::server
