#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <filesystem>

#include "broker/commands/quote.h"
#include "delay/sorted_set.h"
#include "persistence/rdb/file_writer.h"
#include "persistence/snapshot.h"
#include "persistence/tools/folder_view.h"
#include "persistence/tools/log_walk.h"
#include "persistence/tools/offline_keyspace.h"
#include "server/moving/disk_order.h"
#include "server/moving/moving.h"
#include "server/moving/omissions.h"
#include "server/moving/orders.h"
#include "server/moving/pieces.h"

namespace millrace::moving {
namespace {

using persistence::Disk;
using persistence::Workbench;

constexpr int read_attempts = 20;
constexpr size_t page_memory = 128 * mib;

// Unlike a repair, it gives up at any damage. Pages are read only when they are needed.
void recover_whole(const Workbench& bench, Disk& folder, const persistence::Era& era,
                   persistence::OfflineKeyspace& into) {
  load_snapshot(folder, era, bench.catalog, into.extents, into.keyspace);
  const auto survey = walk_log(folder, era, [&](const persistence::LoggedBatch& batch) {
    if (batch.is_reachable) bench.catalog.replay(batch.effects, into.keyspace);
    stop_if_asked();
    into.tend();
    return true;
  });
  if (survey.is_cut_short) throw persistence::DamagedFolder{survey.faults.front(), ". See `millrace check`"};
  into.time.thaw();
}

class Exporter {
 public:
  Exporter(const Workbench& bench, const Registry& registry, rdb::DumpWriter& writer)
      : bench_{bench}, registry_{registry}, writer_{writer} {}

  /// Returns how many things it could not carry.
  size_t write(const Keyspace& keyspace) {
    for_each_value(keyspace, hidden_database, [&](const Value& library) { add_library(library); });
    for (int db = 0; db < database_count; ++db) {
      for (const Value* value : values_in_disk_order(keyspace, db)) add_key(db, *value);
      for_each_value(keyspace, shadow_database(db),
                     [&](const Value& limit) { note(name_key(db, limit.key()), {"its QLIMIT"}); });
    }
    writer_.finish();
    return losses_;
  }

 private:
  void note(View subject, const rdb::Losses& losses) {
    for (const Bytes& loss : losses) bench_.print(fmt::format("Not carried, of {}: {}", subject, loss));
    losses_ += losses.size();
  }

  // A library is stored as its source alone.
  void add_library(const Value& library) {
    Buffer stored;
    Writer archive{stored};
    library.save(archive);
    note("the library " + quote(library.key()), writer_.add_library(Reader{stored.view()}.take<View>()));
  }

  void add_key(int db, const Value& value) {
    rdb::Losses losses = writer_.add_key(db, value.key(), value.expires_at(), [&](auto visit) {
      stop_if_asked();
      describe_in_pieces(registry_, value, visit);
    });
    if (&value.type() == &type_of<delay::SortedSet>) {
      const size_t actions = content_of<delay::SortedSet>(value).agenda().size();
      if (actions > 0) losses.insert(fmt::format("the commands of {} scheduled members, which will not fire", actions));
    }
    if (!losses.empty()) note(name_key(db, value.key()), losses);
    PagePool::of_thread().relieve_if_full();
  }

  const Workbench& bench_;
  const Registry& registry_;
  rdb::DumpWriter& writer_;
  size_t losses_ = 0;
};

// The file gets its name only once it is whole and synced.
void write_dump(const Workbench& bench, const Registry& registry, const Keyspace& keyspace, Millis now,
                const Export& plan) {
  const std::filesystem::path path = std::filesystem::absolute(plan.path);
  const auto folder = persistence::view_folder(path.parent_path());
  const Bytes draft = fmt::format("{}.unfinished-{:08x}", path.filename().native(), static_cast<uint32_t>(bench.seed));
  const auto file = folder->open(draft, persistence::OpenMode::write);
  const absl::Cleanup remove_draft = [&] {
    std::error_code ignored;
    std::filesystem::remove(folder->path_of(draft), ignored);
  };

  size_t size = 0;
  Instant shown_at = bench.clock.monotonic();
  rdb::DumpWriter writer{plan.dialect, now, [&](View bytes) {
                           stop_if_asked();
                           file->write(size, bytes);
                           size += bytes.size();
                           if (bench.clock.monotonic() - shown_at < std::chrono::seconds{1}) return;
                           shown_at = bench.clock.monotonic();
                           spdlog::info("Exporting: {} MiB so far", size / mib);
                         }};
  const size_t losses = Exporter{bench, registry, writer}.write(keyspace);
  file->sync();
  folder->rename(draft, path.filename());
  folder->sync_names();
  bench.print(fmt::format("Exported {} keys to {}, for {} and later{}", writer.keys(), plan.path, plan.dialect.server,
                          losses == 0 ? "" : fmt::format(", without the {} named above", losses)));
}

}  // namespace

void export_data(const Workbench& bench, const Registry& registry, Disk& folder, Disk& scratch, const Export& plan) {
  if (std::filesystem::exists(plan.path)) throw std::runtime_error{plan.path + " exists already; name a new file"};
  persistence::require_data_folder(folder);
  for (int attempt = 1;; ++attempt) {
    const persistence::Era era = persistence::Manifest::read(folder).eras().back();
    if (era.first_segment == 0) throw std::runtime_error{folder.path_of("") + " holds no data yet"};
    persistence::FolderView view{folder, &scratch};
    persistence::OfflineKeyspace offline{view, bench.clock, era, page_memory};
    try {
      view.pin({era});
      recover_whole(bench, view, era, offline);
    } catch (const std::runtime_error&) {
      if (attempt == read_attempts || !is_given_up(folder, era)) throw;
      spdlog::info("The broker has compacted what was being read, so the export starts again");
      continue;
    }
    return write_dump(bench, registry, offline.keyspace, offline.time.now(), plan);
  }
}

}  // namespace millrace::moving
