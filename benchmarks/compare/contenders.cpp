#include "benchmarks/compare/contenders.h"

#include <cstdlib>
#include <set>
#include <sstream>

#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/replicated.h"
#include "benchmarks/compare/server.h"

namespace millrace::bench {
namespace {

std::vector<std::string> peers_on_path() {
  const char* const path = std::getenv("PATH");
  std::vector<std::string> peers;
  std::set<std::filesystem::path> seen;
  for (const char* name : {"redis-server", "valkey-server"}) {
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      const auto program = std::filesystem::path(folder) / name;
      if (access(program.c_str(), X_OK) != 0) continue;
      // Valkey installs a redis-server of its own, which must not hide a real one further along.
      const auto target = std::filesystem::canonical(program);
      if (target.filename() == "valkey-server" && target.filename() != name) continue;
      if (seen.insert(target).second) peers.push_back(program);
      break;
    }
  }
  return peers;
}

/// Valkey and Millrace also report a redis_version, for the sake of clients, so that field is the last resort.
Identity identify(Port port) {
  Loop loop;
  Connection connection(loop, port);
  const auto version = [&](std::string_view field) { return info_field(connection, "server", field); };
  if (const auto number = version("millrace_version")) return {"Millrace " + *number, true};
  if (const auto number = version("valkey_version")) return {"Valkey " + *number};
  if (const auto number = version("redis_version")) return {"Redis " + *number};
  fail("INFO gives no version");
}

Endpoint running_server(Port port) {
  if (!is_listening(port)) fail("nothing listens on 127.0.0.1:{}", port);
  Loop loop;
  Connection connection(loop, port);
  const auto pid = info_field(connection, "server", "process_id");
  return {port, pid ? std::vector{std::stoi(*pid)} : std::vector<pid_t>{}};
}

void with_one_server(const Options& options, const Contender& contender,
                     const std::function<void(const Endpoint&)>& use) {
  if (contender.command.empty()) {
    use(running_server(options.port));
    return;
  }
  const ServerProcess server(contender.command, options.dir);
  try {
    server.wait_until_listening();
    use({server.port(), {server.pid()}});
  } catch (const std::exception& error) {
    fail("{}: {}{}", contender.command.front(), error.what(), server.output_tail());
  }
}

}  // namespace

void with_server(const Options& options, const Contender& contender, const std::function<void(const Endpoint&)>& use) {
  if (!options.replicated) return with_one_server(options, contender, use);
  Replicated servers(options, contender);
  try {
    use(servers.start());
    servers.expect_whole();
  } catch (const std::exception& error) {
    fail("{}: {}{}", contender.command.front(), error.what(), servers.output_tails());
  }
}

std::vector<Contender> find_contenders(const Options& options) {
  std::vector<Contender> contenders;
  if (options.port != 0) {
    contenders.emplace_back();
  } else {
    if (!options.millrace.empty())
      contenders.push_back({{options.millrace, "--http-port", "0", "--appendfsync", options.appendfsync}});
    for (const auto& peer : options.peers.empty() ? peers_on_path() : options.peers) {
      // Unlike Millrace, the peers would listen on every interface.
      contenders.push_back(
          {{peer, "--bind", "127.0.0.1", "--appendonly", "yes", "--appendfsync", options.appendfsync, "--save", ""}});
    }
  }
  if (contenders.empty()) fail("no server to measure: give --millrace, --peer or --port");
  for (auto& contender : contenders) {
    with_one_server(options, contender, [&](const Endpoint& server) { contender.identity = identify(server.port); });
  }
  if (options.port == 0 && !options.millrace.empty() && !contenders.front().identity.is_millrace) {
    fail("{} is not Millrace: its INFO has no millrace_version", options.millrace);
  }
  return contenders;
}

}  // namespace millrace::bench
