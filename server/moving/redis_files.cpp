#include "server/moving/redis_files.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "persistence/progress.h"
#include "persistence/rdb/aof.h"
#include "server/moving/dump_loader.h"
#include "server/moving/replayer.h"

namespace millrace::moving {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

// Redis makes files of this name while it saves, and leaves them if it is killed.
bool is_unfinished(const fs::path& path) { return path.filename().native().starts_with("temp-"); }

Paths files_in(const fs::path& folder, View extension) {
  Paths found;
  for (const auto& entry : fs::directory_iterator{folder, fs::directory_options::skip_permission_denied}) {
    if (entry.path().extension() == extension && !is_unfinished(entry)) found.push_back(entry);
  }
  std::ranges::sort(found);
  return found;
}

Paths logs_in(const fs::path& folder) {
  Paths manifests;
  for (const auto& entry : fs::directory_iterator{folder}) {
    if (entry.is_directory()) std::ranges::move(files_in(entry, ".manifest"), std::back_inserter(manifests));
  }
  if (manifests.empty() && fs::exists(folder / "appendonlydir")) {
    throw std::runtime_error{fmt::format("{} has no manifest that can be read", (folder / "appendonlydir").native())};
  }
  return manifests.empty() ? files_in(folder, ".aof") : manifests;
}

fs::file_time_type last_write_to(const fs::path& log) {
  auto last = fs::last_write_time(log);
  for (const fs::path& part : files_in(log.parent_path(), ".aof")) last = std::max(last, fs::last_write_time(part));
  return last;
}

fs::path only_one_of(const Paths& paths, const fs::path& folder) {
  if (paths.size() == 1) return paths.front();
  if (paths.empty()) throw std::runtime_error{folder.native() + " holds no dump and no append-only file"};
  throw std::runtime_error{
      fmt::format("there are both {} and {}; name the one to import", paths[0].native(), paths[1].native())};
}

// Redis reads its log rather than its dump, unless the log is turned off. A log that is much older suggests that it is.
fs::path choose_in(const fs::path& folder) {
  if (const Paths manifests = files_in(folder, ".manifest"); !manifests.empty()) return only_one_of(manifests, folder);
  const Paths dumps = files_in(folder, ".rdb");
  const Paths logs = logs_in(folder);
  if (logs.empty()) return only_one_of(dumps, folder);
  fs::path log = only_one_of(logs, folder);
  for (const fs::path& dump : dumps) {
    if (fs::last_write_time(dump) <= last_write_to(log) + std::chrono::minutes{1}) continue;
    throw std::runtime_error{
        fmt::format("{} is newer than the log of {}. Name the log if Redis ran with `appendonly yes`, or else the dump",
                    dump.native(), log.native())};
  }
  // A copy of the folder has lost the times that could tell.
  for (const fs::path& dump : dumps) {
    spdlog::warn(
        "{} is not read, since there is a log. If Redis last ran with `appendonly no`, import the dump instead",
        dump.native());
  }
  return log;
}

void warn_if_part_of_log(const fs::path& path) {
  const fs::path inner = path.stem().extension();
  if (inner != ".base" && inner != ".incr") return;
  spdlog::warn("{} is only a part of a log. For all the data, name its folder", path.native());
}

void replay_commands(Destination& destination, MappedFile& file, size_t start, bool is_last,
                     persistence::Progress& progress) {
  const Import& plan = destination.plan();
  const RequestLimits limits{INT32_MAX, plan.proto_max_bulk_len, plan.client_query_buffer_limit};
  Replayer replayer{destination};
  size_t tended_at = start;
  const size_t whole = rdb::read_commands(file.bytes(), start, limits, [&](Words words, size_t end) {
    replayer.take(words);
    if (end - tended_at < Destination::piece_size) return;
    progress.advance(end - tended_at);
    file.release_before(tended_at = end);
    destination.tend();
  });

  const size_t size = file.bytes().size();
  if (whole == size) return;
  const Bytes fault =
      fmt::format("is cut short: the command or transaction at offset {} has no end in the {} bytes that are left",
                  whole, size - whole);
  if (!is_last) throw rdb::BadFile{fault};
  if (!plan.drops_torn_tail) {
    throw rdb::BadFile{fault + ". If a crash of Redis has left it so, --drop-torn-tail imports all that comes before"};
  }
  spdlog::warn("{} {}. They are left out", file.path().native(), fault);
}

auto naming(const MappedFile& file, auto read) {
  try {
    return read();
  } catch (const rdb::BadFile& error) {
    throw std::runtime_error{fmt::format("{} {}", file.path().native(), error.what())};
  }
}

}  // namespace

RedisFiles::RedisFiles(const fs::path& path) {
  const bool is_folder = fs::is_directory(path);
  const fs::path chosen = is_folder ? choose_in(path) : path;
  if (is_folder) spdlog::info("Reading {}", chosen.native());
  if (chosen.extension() == ".manifest") {
    open_manifest(chosen);
    return;
  }
  const View bytes = files_.emplace_back(chosen).bytes();
  if (!rdb::is_dump(bytes) && !bytes.starts_with('*') && !bytes.starts_with("#TS:")) {
    throw std::runtime_error{chosen.native() +
                             (bytes.empty() ? " is empty" : " is neither a dump nor an append-only file")};
  }
  warn_if_part_of_log(chosen);
}

void RedisFiles::open_manifest(const fs::path& path) {
  const MappedFile manifest{path};
  for (const Bytes& name : naming(manifest, [&] { return rdb::read_aof_manifest(manifest.bytes()); })) {
    const MappedFile& file = files_.emplace_back(path.parent_path() / name);
    if (file.path().extension() == ".rdb" && !rdb::is_dump(file.bytes())) {
      throw std::runtime_error{file.path().native() + " is damaged or cut short at offset 0: it is not a dump"};
    }
  }
}

void RedisFiles::load_into(Destination& destination) {
  size_t total = 0;
  for (const MappedFile& file : files_) total += file.bytes().size();
  persistence::Progress progress{"Importing", total};
  const auto advance = [&](size_t bytes) { progress.advance(bytes); };
  for (MappedFile& file : files_) {
    naming(file, [&] {
      const size_t start = rdb::is_dump(file.bytes()) ? load_dump(destination, file, advance).size : 0;
      replay_commands(destination, file, start, &file == &files_.back(), progress);
    });
  }
  const MappedFile& last = files_.back();
  if (std::error_code gone; fs::file_size(last.path(), gone) != last.bytes().size()) {
    spdlog::warn("{} has changed while it was read, so Redis seems to be running. Its later writes are not imported",
                 last.path().native());
  }
}

}  // namespace millrace::moving
