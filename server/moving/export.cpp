#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <filesystem>

#include "broker/commands/quote.h"
#include "delay/sorted_set.h"
#include "persistence/rdb/file_writer.h"
#include "persistence/snapshot.h"
#include "persistence/spiller.h"
#include "persistence/tools/folder_view.h"
#include "persistence/tools/log_walk.h"
#include "server/moving/moving.h"
#include "server/moving/omissions.h"
#include "server/moving/orders.h"
#include "server/moving/pieces.h"

namespace millrace::moving {
namespace {

using persistence::Disk;
using persistence::Workbench;

constexpr int read_attempts = 20;

/// A data folder's keys as of now, read beside its broker if one is running. Their pages are read when needed.
class Recovered {
 public:
  Recovered(const Workbench& bench, Disk& folder, Disk& scratch, persistence::Era era)
      : bench_{bench}, view_{folder, &scratch}, era_{std::move(era)} {
    view_.pin({era_});
  }

  const Keyspace& recover() {
    load_snapshot(view_, era_, bench_.catalog, extents_, keyspace_);
    const auto survey = walk_log(view_, era_, [&](const persistence::LoggedBatch& batch) {
      if (batch.is_reachable) bench_.catalog.replay(batch.effects, keyspace_);
      stop_if_asked();
      Node::collect_garbage(SIZE_MAX);
      spiller_.maintain();
      return true;
    });
    if (survey.is_cut_short) throw persistence::DamagedFolder{survey.faults.front(), ". See `millrace check`"};
    time_.thaw();
    return keyspace_;
  }

  Millis time() { return time_.now(); }

 private:
  struct GarbageCollection {
    ~GarbageCollection() { Node::collect_garbage(SIZE_MAX); }
  };

  const Workbench& bench_;
  persistence::FolderView view_;
  persistence::Era era_;
  GarbageCollection at_end_;
  persistence::StorageOptions options_{.max_memory = 128 * mib,
                                       .memory_in_use = [] { return PagePool::of_thread().resident_bytes(); },
                                       .background = std::launch::deferred};
  persistence::ExtentStore extents_{view_, bench_.clock, options_, persistence::Manifest{era_}};
  persistence::Spiller spiller_{view_, extents_, bench_.clock, options_};
  FrozenTime time_{bench_.clock};
  Keyspace keyspace_{time_};
};

class Exporter {
 public:
  Exporter(const Workbench& bench, const Registry& registry, rdb::DumpWriter& writer)
      : bench_{bench}, registry_{registry}, writer_{writer} {}

  /// Returns how many things it could not carry.
  size_t write(const Keyspace& keyspace) {
    for_each_value(keyspace, hidden_database, [&](const Value& library) { add_library(library); });
    for (int db = 0; db < database_count; ++db) {
      for_each_value(keyspace, db, [&](const Value& value) { add_key(db, value); });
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
    Recovered recovered{bench, folder, scratch, era};
    const Keyspace* keyspace = nullptr;
    try {
      keyspace = &recovered.recover();
    } catch (const std::runtime_error&) {
      if (attempt == read_attempts || !is_given_up(folder, era)) throw;
      spdlog::info("The broker has compacted what was being read, so the export starts again");
      continue;
    }
    return write_dump(bench, registry, *keyspace, recovered.time(), plan);
  }
}

}  // namespace millrace::moving
