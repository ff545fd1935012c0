#include "server/tools/tool.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <filesystem>
#include <random>

#include "persistence/format.h"
#include "server/broker.h"
#include "server/memory.h"
#include "server/moving/orders.h"

namespace millrace::server {
namespace {

namespace fs = std::filesystem;
using namespace persistence;

fs::path make_unique_folder(const fs::path& prefix) {
  std::string path = prefix.native() + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::system_error{errno, std::generic_category(), "cannot create " + path};
  return path;
}

class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  Disk& disk() { return *disk_; }

 private:
  fs::path path_ = make_unique_folder(fs::temp_directory_path() / "millrace-scratch-");
  std::unique_ptr<Disk> disk_ = open_folder(path_);
};

// Extents and indexes never change, so a link keeps them at no cost. Segments are written over.
void keep_originals(const Workbench& bench, const fs::path& dir) {
  const fs::path kept = make_unique_folder(dir / "before-repair-");
  const auto disk = open_folder(kept);
  for (const auto& entry : fs::directory_iterator{dir}) {
    const std::string name = entry.path().filename();
    if (name.starts_with(extent_file.prefix) || name.starts_with(index_file.prefix)) {
      fs::create_hard_link(entry, kept / name);
    } else if (name.starts_with(segment_file.prefix) || name == manifest_file.prefix) {
      fs::copy_file(entry, kept / name);
      disk->open(name, OpenMode::read)->sync();
    }
  }
  disk->sync_names();
  bench.print(fmt::format("The original files are kept in {}", kept.native()));
}

// A folder that was made for the work goes again if that fails.
void fill_folder(const fs::path& path, const std::function<void(Disk&)>& fill) {
  const bool existed = fs::exists(path);
  try {
    fill(*open_folder(path));
  } catch (...) {
    std::error_code ignored;
    if (!existed) fs::remove(path, ignored);
    throw;
  }
}

void copy_to_destination(const Workbench& bench, const Tool& tool, Disk& folder) {
  if (fs::exists(tool.destination) && fs::equivalent(tool.dir, tool.destination)) {
    throw DiskError{"the copy needs a folder of its own"};
  }
  fill_folder(tool.destination, [&](Disk& copy) {
    tool.kind == Tool::Kind::backup ? back_up(bench, folder, copy) : restore_folder(bench, folder, copy, tool.point);
  });
}

void print_line(View line) { fmt::print("{}\n", line); }

bool import_into(const Tool& tool, const Environment& environment) {
  moving::listen_for_orders();
  fill_folder(tool.dir, [&](Disk& folder) { moving::import_data(tool.import_plan, environment, folder, print_line); });
  return true;
}

bool work(const Tool& tool, const Environment& environment) {
  if (tool.kind == Tool::Kind::import_data) return import_into(tool, environment);
  const Broker broker{{}, environment};
  const Workbench bench{broker.registry(), environment.clock, environment.entropy(), print_line};
  const auto folder = view_folder(tool.dir);
  moving::refuse_unfinished_import(*folder);
  switch (tool.kind) {
    case Tool::Kind::check:
      return check_folder(bench, *folder, ScratchFolder{}.disk());
    case Tool::Kind::log:
      return print_log(bench, *folder, tool.filter);
    case Tool::Kind::repair:
      repair_folder(bench, *open_folder(tool.dir), ScratchFolder{}.disk(), [&] { keep_originals(bench, tool.dir); });
      break;
    case Tool::Kind::export_data:
      moving::listen_for_orders();
      moving::export_data(bench, broker.registry(), *folder, ScratchFolder{}.disk(), tool.export_plan);
      break;
    default:
      copy_to_destination(bench, tool, *folder);
  }
  return true;
}

}  // namespace

int run_tool(const Tool& tool) {
  // Every file of a snapshot is held open, in case a running broker removes it.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  try {
    std::random_device device;
    const auto entropy = [&] { return std::uniform_int_distribution<uint64_t>{}(device); };
    table_seed = entropy();
    const SystemClock clock;
    const bool succeeded =
        work(tool, {.clock = clock, .entropy = entropy, .memory_size = memory_size(), .heap_in_use = heap_in_use});
    if (std::fflush(stdout) != 0) throw std::system_error{errno, std::generic_category(), "cannot write the output"};
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace millrace::server
