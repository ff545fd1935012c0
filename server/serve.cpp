#include "server/serve.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "broker/net/event_loop.h"
#include "server/broker.h"
#include "server/memory.h"
#include "server/moving/moving.h"

namespace millrace::server {
namespace {

// Clients must never take the descriptors that the data folder needs.
constexpr size_t descriptors_for_own_use = 128;

void start_logging(LogLevel level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("millrace"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  set_log_level(level);
}

size_t affordable_clients(size_t wanted) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur <= descriptors_for_own_use) {
    throw std::runtime_error{
        fmt::format("the limit of {} open files is too low; raise it with ulimit -n", limit.rlim_cur)};
  }
  const size_t affordable = limit.rlim_cur - descriptors_for_own_use;
  if (affordable < wanted) {
    spdlog::warn("maxclients is lowered from {} to {}, for the limit of {} open files", wanted, affordable,
                 limit.rlim_cur);
  }
  return std::min(wanted, affordable);
}

uint64_t system_entropy() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>{}(device);
}

void run(Settings settings) {
  spdlog::info("Millrace {} is starting", MILLRACE_VERSION);
  // Both would end the process where a failed write is enough.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  table_seed = system_entropy();
  settings.maxclients = affordable_clients(settings.maxclients);

  EventLoop loop{settings.bind, settings.port, settings.maxclients};
  settings.port = loop.port();
  const auto disk = persistence::open_folder(settings.dir);
  moving::refuse_unimported(*disk);
  const SystemClock clock;
  const Instant started = clock.monotonic();
  Broker broker{std::move(settings),
                {.clock = clock, .entropy = system_entropy, .memory_size = memory_size(), .heap_in_use = heap_in_use}};
  broker.open(*disk);
  spdlog::info("Opened {} in {:.3f} s", disk->path_of(""),
               std::chrono::duration<double>{clock.monotonic() - started}.count());

  loop.run(broker.engine());
  broker.storage().shut_down();
  spdlog::info("All data is saved");
#ifndef __SANITIZE_ADDRESS__
  std::_Exit(EXIT_SUCCESS);  // Freeing a large keyspace would only delay a restart.
#endif
}

}  // namespace

int serve(Settings settings) {
  start_logging(settings.loglevel);
  try {
    run(std::move(settings));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    spdlog::critical("Stopping: {}", error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace millrace::server
