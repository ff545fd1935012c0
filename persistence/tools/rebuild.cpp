#include "persistence/tools/rebuild.h"

#include <fmt/format.h>

#include "persistence/tools/log_text.h"
#include "persistence/tools/offline_keyspace.h"

namespace millrace::persistence {
namespace {

/// Recovers as much of an era as is sound, and notes what is lost.
class Rebuild {
 public:
  Rebuild(const Workbench& bench, FolderView& folder, const Era& era) : bench_{bench}, folder_{folder}, found_{era} {}

  const Examination& recover(absl::FunctionRef<bool(View key)> is_wanted, uint64_t last, CheckedPages& checked) {
    found_.snapshot = scan_snapshot(folder_, found_.era, bench_.catalog, offline_.extents, checked,
                                    [&](IndexEntry& entry, bool is_whole) {
                                      if (!is_whole) lost_.add(entry.db, entry.key);
                                      if (is_whole && is_wanted(entry.key)) entry.install_in(offline_.keyspace);
                                    });
    lost_.mark_incomplete(found_.snapshot.incomplete);
    replay(last);
    found_.lost_keys = lost_.names();
    found_.incomplete = lost_.incomplete();
    return found_;
  }

  Checkpoint write(const Checkpoint& place, const std::set<uint32_t>& damaged_extents) {
    const Keyspace::Snapshot contents = offline_.keyspace.snapshot();
    offline_.spiller.start_writing_all();
    offline_.spiller.finish_writing_all();
    ExtentWriter copies{folder_, offline_.extents.numbers(), offline_.options.segment_size};
    return write_snapshot(folder_, {contents, place, offline_.extents.sizes(), damaged_extents}, copies, {}).checkpoint;
  }

 private:
  void replay(uint64_t last) {
    LogPoint reached{found_.era.position, found_.era.time};
    Bytes refusal;
    found_.log = walk_log(folder_, found_.era, [&](const LoggedBatch& batch) {
      if (!batch.is_reachable || !refusal.empty() || batch.header.position > last) return true;
      refusal = apply(batch);
      if (refusal.empty()) reached = {batch.header.position, batch.header.time};
      return true;
    });
    found_.log.position = reached.position;
    found_.log.time = reached.time;
    if (refusal.empty()) return;
    found_.log.faults.push_back(refusal);
    found_.log.is_cut_short = true;
  }

  /// Returns the fault, if there is one.
  Bytes apply(const LoggedBatch& batch) {
    const auto fault = [&](const std::exception& error) {
      return describe_damage(folder_, segment_file.name(batch.segment), batch.offset,
                             fmt::format("batch {} cannot be replayed: {}", batch.header.position, error.what()));
    };
    try {
      lost_.replay(batch.effects);
    } catch (const CorruptData& error) {
      return fault(error);
    } catch (const CommandError& error) {
      return fault(error);
    }
    offline_.tend();
    return {};
  }

  const Workbench& bench_;
  FolderView& folder_;
  Examination found_;
  OfflineKeyspace offline_{folder_, bench_.clock, found_.era, 256 * mib};
  LostKeys lost_{bench_.catalog, offline_.keyspace};
};

}  // namespace

Examination examine(const Workbench& bench, FolderView& folder, const Era& era, CheckedPages& checked) {
  absl::flat_hash_set<uint64_t> named;
  const LogSurvey first_look = walk_log(folder, era, [&](const LoggedBatch& batch) {
    try {
      for_each_effect(bench.catalog, batch.effects, std::nullopt, [&](const LoggedEffect& effect) {
        named.insert(hash_bytes(effect.key, 0));
        if (effect.other_key) named.insert(hash_bytes(*effect.other_key, 0));
      });
      return true;
    } catch (const CorruptData&) {
      return false;  // The replay will stop here too, and say why.
    }
  });
  // What a running broker has added since may name other keys.
  return Rebuild{bench, folder, era}.recover([&](View key) { return named.contains(hash_bytes(key, 0)); },
                                             first_look.position, checked);
}

Checkpoint rebuild_snapshot(const Workbench& bench, FolderView& folder, const Examination& found,
                            const Checkpoint& place) {
  CheckedPages checked;
  Rebuild rebuild{bench, folder, found.era};
  const Examination& again = rebuild.recover([](View /*key*/) { return true; }, found.log.position, checked);
  if (again.lost_keys != found.lost_keys || again.log.position != found.log.position) {
    throw DiskError{"the folder reads differently each time; copy it to a sound disk and repair the copy"};
  }
  return rebuild.write(place, again.snapshot.damaged_extents);
}

SnapshotSurvey verify_snapshot(const Workbench& bench, Disk& folder, const Checkpoint& checkpoint,
                               CheckedPages& checked) {
  FolderView view{folder};
  const StorageOptions options;
  ExtentStore extents{view, bench.clock, options, Manifest{checkpoint}};
  return scan_snapshot(view, checkpoint, bench.catalog, extents, checked, [](IndexEntry& /*entry*/, bool /*whole*/) {});
}

}  // namespace millrace::persistence
