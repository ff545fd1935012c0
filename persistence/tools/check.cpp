#include <fmt/format.h>

#include <ranges>

#include "persistence/history.h"
#include "persistence/tools/log_copy.h"
#include "persistence/tools/log_text.h"
#include "persistence/tools/rebuild.h"

namespace millrace::persistence {
namespace {

constexpr int check_attempts = 3;

// A flipped bit in the version is damage. A folder of another format says so in every file.
bool has_log_of_other_format(Disk& folder) {
  const std::vector<uint64_t> numbers = segment_file.list(folder);
  try {
    if (!numbers.empty()) FrameReader{folder, segment_file.name(numbers.back()), segment_file};
    return numbers.empty();
  } catch (const OtherFormat&) {
    return true;
  }
}

Checkpoint find_checkpoint(Disk& folder, View fault) {
  const std::vector<uint64_t> indexes = index_file.list(folder);
  for (const uint64_t number : indexes | std::views::reverse) {
    if (const auto checkpoint = checkpoint_in_index(folder, number)) return *checkpoint;
  }
  if (FolderListing{folder}.has(segment_file.name(1))) return {.first_segment = 1};
  throw DiskError{
      fmt::format("{}, and no index says what it held. Only `millrace restore` on a backup can help", fault)};
}

/// All that is wrong with a folder, and the best that can be made of it.
class Diagnosis {
 public:
  Diagnosis(const Workbench& bench, Disk& folder, Disk& scratch) : bench_{bench}, folder_{folder}, scratch_{scratch} {
    require_data_folder(folder);
    read_manifest();
    eras_ = manifest_.eras();
    best_ = examine_afresh(eras_.back());
    is_present_sound_ = best_.is_sound() && faults_.empty();
    summary_ = fmt::format("The snapshot has {} keys in {} pages, and the log has {} batches after it",
                           best_.snapshot.keys, best_.snapshot.pages, best_.log.position - manifest_.position);
    note_faults(best_);
    for (const Era& era : manifest_.history) {
      const Examination found = examine_afresh(era);
      if (!found.is_sound() && is_given_up(folder, era)) continue;
      note_faults(found);
      (found.is_sound() ? sound_history_ : damaged_history_).push_back(era);
    }
    look_for_better_start();
  }

  bool is_sound() const { return faults_.empty(); }
  bool is_outdated() const { return !is_present_sound_ && has_manifest_ && is_given_up(folder_, eras_.back()); }

  void print_findings() const {
    for (const Bytes& fault : faults_) bench_.print(fault);
    bench_.print(summary_);
    if (!best_.log.tear.empty()) {
      bench_.print(best_.log.tear + ". A crash leaves that, as does a write under way; a start sets it aside");
    }
    std::vector<Era> eras = sound_history_;
    if (has_manifest_ && is_present_snapshot_sound_) eras.push_back(eras_.back());
    if (eras.empty()) return;
    bench_.print("Restorable:" + spell_restorable(eras, spell_point(best_.log.position, best_.log.time)));
  }

  /// Each line starts with `verb`.
  void print_losses(View verb) const {
    const auto lose = [&](const Bytes& what) { bench_.print(fmt::format("{} {}", verb, what)); };
    for (const auto& [db, name] : best_.lost_keys)
      lose(fmt::format("key {} {}", spell_database(db), spell_bytes(name)));
    if (best_.incomplete.any()) {
      std::vector<Bytes> names;
      for (int db = 0; db < stored_database_count; ++db) {
        if (best_.incomplete[db]) names.push_back(spell_database(db));
      }
      lose(fmt::format("the keys in the damaged part of the index, whose names are lost with it. They can be in: {}",
                       fmt::join(names, " ")));
    }
    const bool loses_batches = best_.log.is_cut_short || (!is_present_sound_ && !best_.log.tear.empty());
    if (loses_batches) list_lost_batches(lose);
    if (!loses_batches && !best_.loses_keys()) lose("no data");
    for (const Era& era : damaged_history_) lose("the history from " + spell_point(era.position, era.time));
    if (!has_manifest_) lose("the history, which only the manifest listed");
  }

  void repair() {
    Manifest repaired{manifest_, sound_history_};
    std::vector<Era> replaced = damaged_history_;
    if (!is_present_sound_) {
      const auto after = [&](const FileKind& kind, uint64_t number) {
        const std::vector<uint64_t> numbers = kind.list(folder_);
        return std::max(number, numbers.empty() ? 0 : numbers.back()) + 1;
      };
      FolderView view{folder_, &folder_};
      const Checkpoint place{.snapshot = after(index_file, manifest_.snapshot),
                             .position = best_.log.position,
                             // With a number left out, the old log cannot pass for whole if this is cut short.
                             .first_segment = after(segment_file, manifest_.first_segment) + 1,
                             .time = bench_.clock.unix_millis()};
      repaired = {rebuild_snapshot(bench_, view, best_, place), sound_history_};
      LogCopy{folder_, repaired, bench_.seed}.seal();
      replaced.push_back(eras_.back());
      replaced.back().end_segment = place.first_segment;
    }
    repaired.write(folder_);
    remove_eras(folder_, replaced);
  }

 private:
  void read_manifest() {
    const auto replace = [&](const DamagedFolder& error) {
      faults_.emplace(error.fault());
      manifest_ = {find_checkpoint(folder_, error.fault())};
      has_manifest_ = false;
    };
    try {
      manifest_ = Manifest::read(folder_);
    } catch (const OtherFormat& error) {
      if (has_log_of_other_format(folder_)) throw;
      replace(error);
    } catch (const DamagedFolder& error) {
      replace(error);
    }
  }

  // A view remembers what has been mended in it, so each examination has its own, and finds all the faults.
  Examination examine_afresh(const Era& era) {
    FolderView view{folder_, &scratch_};
    view.pin({era});
    return examine(bench_, view, era, checked_);
  }

  void note_faults(const Examination& found) {
    faults_.insert(found.snapshot.faults.begin(), found.snapshot.faults.end());
    faults_.insert(found.log.faults.begin(), found.log.faults.end());
    if (found.snapshot.faults.empty()) return;
    if (!found.era.has_ended()) is_present_snapshot_sound_ = false;
    checked_.clear();
  }

  // An older snapshot and all the log since come to the same data, by other pages.
  void look_for_better_start() {
    const auto loss = [](const Examination& found) {
      return std::pair{found.incomplete.any(), found.lost_keys.size()};
    };
    for (size_t i = eras_.size() - 1; i > 0 && best_.loses_keys(); --i) {
      if (eras_[i - 1].end_segment != eras_[i].first_segment) return;
      checked_.clear();
      Examination found = examine_afresh({static_cast<const Checkpoint&>(eras_[i - 1])});
      if (found.log.position < best_.log.position) return;
      if (loss(found) < loss(best_)) best_ = std::move(found);
    }
  }

  void list_lost_batches(absl::FunctionRef<void(const Bytes&)> lose) const {
    uint64_t listed = best_.log.position;
    lose("all that came after " + spell_point(listed, best_.log.time));
    walk_log(folder_, eras_.back(), [&](const LoggedBatch& batch) {
      const uint64_t position = batch.header.position;
      if (position <= listed) return true;
      if (position == listed + 2) lose(fmt::format("batch {}, which cannot be read", listed + 1));
      if (position > listed + 2) lose(fmt::format("batches {} to {}, which cannot be read", listed + 1, position - 1));
      listed = position;
      if (batch.effects.empty()) return true;
      lose(fmt::format("batch {} of {}, which touched {}", position, spell_time(batch.header.time),
                       spell_keys_of(batch)));
      return true;
    });
  }

  Bytes spell_keys_of(const LoggedBatch& batch) const {
    std::set<Bytes> keys;
    try {
      for_each_effect(bench_.catalog, batch.effects, std::nullopt, [&](const LoggedEffect& effect) {
        const Bytes db = spell_database(effect.db);
        keys.insert(effect.is_on_whole_database() ? "all of " + db : db + " " + spell_bytes(effect.key));
        if (effect.other_key) keys.insert(db + " " + spell_bytes(*effect.other_key));
      });
    } catch (const CorruptData&) {
      keys.insert("keys that cannot be read");
    }
    return fmt::to_string(fmt::join(keys, ", "));
  }

  const Workbench& bench_;
  Disk& folder_;
  Disk& scratch_;
  Manifest manifest_;
  bool has_manifest_ = true;
  std::vector<Era> eras_;
  CheckedPages checked_;

  std::set<Bytes> faults_;
  Bytes summary_;
  bool is_present_sound_ = true;
  bool is_present_snapshot_sound_ = true;
  std::vector<Era> sound_history_;
  std::vector<Era> damaged_history_;
  Examination best_;
};

// Its group counts on a node for all that it has ever synced, so this comes before anything is given up.
void end_identity(const Workbench& bench, Disk& folder) {
  const Bytes name{node_file.prefix};
  if (!FolderListing{folder}.has(name)) return;
  folder.remove(name);
  folder.sync_names();
  bench.print(fmt::format("Removed {}: to other nodes this is now a new node, which must take all data from its leader",
                          folder.path_of(name)));
}

}  // namespace

bool check_folder(const Workbench& bench, Disk& folder, Disk& scratch) {
  for (int attempt = 0; attempt < check_attempts; ++attempt) {
    const Diagnosis diagnosis{bench, folder, scratch};
    if (diagnosis.is_outdated()) continue;
    diagnosis.print_findings();
    if (!diagnosis.is_sound()) diagnosis.print_losses("--repair would give up");
    bench.print(diagnosis.is_sound() ? "The folder is sound" : "The folder is damaged. Nothing was changed");
    return diagnosis.is_sound();
  }
  throw DiskError{"the broker compacts the folder faster than it can be checked; check a `millrace backup` of it"};
}

void repair_folder(const Workbench& bench, Disk& folder, Disk& scratch, const std::function<void()>& keep_originals) {
  Diagnosis diagnosis{bench, folder, scratch};
  diagnosis.print_findings();
  if (diagnosis.is_sound()) return bench.print("The folder is sound. Nothing was changed");
  keep_originals();
  diagnosis.print_losses("Giving up");
  end_identity(bench, folder);
  diagnosis.repair();
  bench.print("The folder is repaired");
}

}  // namespace millrace::persistence
