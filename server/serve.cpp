#include "server/serve.h"

#include <spdlog/spdlog.h>

#include <csignal>
#include <random>

#include "cluster/shards/slot_map.h"
#include "persistence/format.h"
#include "server/broker.h"
#include "server/config/etcd_options.h"
#include "server/logging.h"
#include "server/memory.h"
#include "server/moving/moving.h"
#include "server/network.h"
#include "server/service_manager.h"
#include "server/web/web.h"

namespace millrace::server {
namespace {

uint64_t system_entropy() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>{}(device);
}

// A failure changes nothing, since the server is better off with the old files than stopped.
void reload(const Settings& settings, Network& network) {
  try {
    open_log_file(settings.logfile);
    spdlog::info("Reloading on SIGHUP");
  } catch (const std::exception& error) {
    spdlog::error("The log stays in this file: {}", error.what());
  }
  try {
    network.load_certificates(settings);
  } catch (const ConfigError& error) {
    spdlog::error("The certificates from before stay in force: {}", error.what());
  }
}

std::unique_ptr<cluster::Coordinator> connect_coordinator(const Settings& settings, EventLoop& loop) {
  if (settings.group.empty()) return nullptr;
  const Bytes prefix = settings.cluster.empty() ? cluster::GroupRecords::prefix_of(settings.group)
                                                : Bytes{cluster::ClusterRecords::prefix};
  try {
    return cluster::connect_to_etcd(etcd_options(settings), prefix, [&loop] { loop.post([] {}); });
  } catch (const std::runtime_error& error) {
    throw ConfigError{error.what()};
  }
}

void run(Settings settings) {
  start_logging(settings);
  spdlog::info("Millrace {} is starting", MILLRACE_VERSION);
  // Both would end the process where a failed write is enough.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  table_seed = system_entropy();

  Network network{settings};
  EventLoop& loop = network.loop();
  const auto disk = persistence::open_folder(settings.dir);
  moving::refuse_unimported(*disk);
  const auto site = web::Web::start(settings, loop, network.http_descriptors(), network.certificates());
  auto coordinator = connect_coordinator(settings, loop);
  const SystemClock clock;
  const Instant started = clock.monotonic();
  Broker broker{std::move(settings),
                {.clock = clock,
                 .entropy = system_entropy,
                 .memory_size = memory_size(),
                 .heap_in_use = heap_in_use,
                 .reconfigure = std::bind_front(&Network::reconfigure, &network),
                 .dialer = &loop.dialer(),
                 .coordinator = coordinator.get()}};
  if (site) site->follow(broker);
  broker.open(*disk);
  if (broker.has_storage()) {
    spdlog::info("Opened {} in {:.3f} s", disk->path_of(""),
                 std::chrono::duration<double>{clock.monotonic() - started}.count());
  }

  if (site) site->open(broker);
  try {
    loop.run(broker.engine(), {.on_ready = [] { notify_service_manager("READY=1"); },
                               .on_reload = [&] { reload(broker.settings(), network); },
                               .may_stop = [&] { return broker.node().prepare_to_stop(); },
                               .on_stopping = [] { notify_service_manager("STOPPING=1"); }});
    if (site) site->close();
    broker.shut_down();
  } catch (const std::exception& error) {
    if (casts_doubt_on_data(error)) broker.node().distrust_data();
    coordinator.reset();
    throw;
  }
  coordinator.reset();  // This gives up the lease, so that the group need not wait for it to run out.
  spdlog::info("All data is saved");
#ifndef __SANITIZE_ADDRESS__
  std::_Exit(EXIT_SUCCESS);  // Freeing a large keyspace would only delay a restart.
#endif
}

}  // namespace

bool casts_doubt_on_data(const std::exception& error) {
  using namespace persistence;
  if (dynamic_cast<const DiskFull*>(&error) || dynamic_cast<const OtherFormat*>(&error)) return false;
  return dynamic_cast<const DiskError*>(&error) || dynamic_cast<const DamagedFolder*>(&error);
}

int serve(Settings settings) {
  try {
    run(std::move(settings));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    spdlog::critical("Stopping: {}", error.what());
    return dynamic_cast<const ConfigError*>(&error) == nullptr ? EXIT_FAILURE : usage_error;
  }
}

}  // namespace millrace::server
