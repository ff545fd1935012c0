// Backup and restore: both copy a snapshot and some of the log after it.

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <ranges>

#include "persistence/history.h"
#include "persistence/progress.h"
#include "persistence/tools/log_copy.h"
#include "persistence/tools/log_text.h"
#include "persistence/tools/rebuild.h"

namespace millrace::persistence {
namespace {

constexpr int copy_attempts = 20;

/// Where a copy of the log ends.
struct Stop {
  LogPoint limit = LogPoint::end();
  /// How much to keep of the batch after that.
  size_t bytes_of_next = 0;
};

/// One attempt, on the files that the manifest named when it began.
class FolderCopy {
 public:
  FolderCopy(const Workbench& bench, Disk& folder, Disk& copy)
      : bench_{bench}, folder_{folder}, copy_{copy}, eras_{Manifest::read(folder).eras()}, source_{&eras_.back()} {
    if (source_->first_segment == 0) throw DiskError{folder.path_of("") + " holds no data yet"};
    view_.pin(eras_);
  }

  bool is_outdated() { return is_given_up(folder_, *source_); }

  void back_up() {
    const LogPoint end = copy_present(Stop{});
    Manifest manifest{*source_};
    for (Era era : eras_ | std::views::take(eras_.size() - 1)) {
      if (copy_history(era)) manifest.history.push_back(std::move(era));
    }
    manifest.write(copy_);
    bench_.print(fmt::format("{} is a backup. Restorable:{}", copy_.path_of(""),
                             spell_restorable(manifest.eras(), spell_point(end.position, end.time))));
  }

  void restore(const RestorePoint& point) {
    const Stop stop = point.before_flush ? find_flush(point.limit) : choose_era(point.limit);
    const LogPoint end = copy_present(stop);
    Manifest{*source_}.write(copy_);
    bench_.print(fmt::format("{} has the data as of {}", copy_.path_of(""), spell_point(end.position, end.time)));
  }

 private:
  static bool is_within(const BatchHeader& header, LogPoint limit) {
    return header.position <= limit.position && header.time <= limit.time;
  }

  Stop choose_era(LogPoint limit) {
    for (const Era& era : eras_ | std::views::reverse) {
      if (era.position > limit.position || era.time > limit.time) continue;
      if (limit.position > era.end_position && limit.time > era.end_time) break;
      source_ = &era;
      return {limit};
    }
    refuse_point(limit.time == never ? fmt::format("position {} is no longer kept", limit.position)
                                     : spell_time(limit.time) + " is earlier than what is kept, or in a gap");
  }

  std::optional<size_t> flush_in(const LoggedBatch& batch) const {
    std::optional<size_t> offset;
    for_each_effect(bench_.catalog, batch.effects, std::nullopt, [&](const LoggedEffect& effect) {
      if (effect.is_flush() && !offset) offset = effect.offset;
    });
    return offset;
  }

  Stop find_flush(LogPoint limit) {
    for (const Era& era : eras_ | std::views::reverse) {
      source_ = &era;
      std::optional<Stop> stop;
      const LogSurvey survey = walk_log(view_, era, [&](const LoggedBatch& batch) {
        if (!is_within(batch.header, limit)) return false;
        if (const auto offset = flush_in(batch)) stop = {{batch.header.position - 1, never}, *offset};
        return true;
      });
      if (stop) return *stop;
      require_whole(survey);  // Or else an earlier flush might be taken for the last.
    }
    refuse_point("no FLUSHALL or FLUSHDB is in the log that is kept");
  }

  [[noreturn]] void refuse_point(View reason) {
    const LogSurvey end = walk_log(view_, eras_.back(), [](const LoggedBatch& /*batch*/) { return true; });
    throw std::runtime_error{
        fmt::format("{}. Restorable:{}", reason, spell_restorable(eras_, spell_point(end.position, end.time)))};
  }

  static void require_whole(const LogSurvey& survey) {
    if (!survey.is_cut_short) return;
    throw DamagedFolder{survey.faults.front(), fmt::format(". The log is whole up to position {}: restore to that, or "
                                                           "see `millrace check`",
                                                           survey.position)};
  }

  // The log comes first, since a segment can be recycled even while it is open.
  LogPoint copy_present(const Stop& stop) {
    LogCopy log{copy_, *source_, random_()};
    copy_log(*source_, stop, log);
    if (stop.limit.position != UINT64_MAX && log.position() < stop.limit.position) {
      refuse_point(fmt::format("the log does not reach position {}", stop.limit.position));
    }
    const LogPoint end{log.position(), log.time()};
    log.seal();
    copy_snapshot(*source_);
    return end;
  }

  bool copy_history(Era& era) {
    try {
      LogCopy log{copy_, era, random_()};
      copy_log(era, {}, log);
      log.finish_before(era.end_segment);
      era.log_size = log.size();
      copy_snapshot(era);
      return true;
    } catch (const DamagedFolder& error) {
      spdlog::warn("The history from position {} is left out: {}", era.position,
                   is_given_up(folder_, era) ? "the broker has just given it up" : error.fault());
      remove_eras(copy_, {era});
      return false;
    }
  }

  void copy_log(const Era& era, const Stop& stop, LogCopy& log) {
    const auto is_finished = [&] { return log.position() == stop.limit.position && stop.bytes_of_next == 0; };
    bool has_stopped = false;
    const LogSurvey survey = walk_log(view_, era, [&](const LoggedBatch& batch) {
      // What follows a gap is read only to tell damage from a tear.
      if (!batch.is_reachable) return !is_finished();
      has_stopped = !is_within(batch.header, stop.limit);
      if (has_stopped && flush_in(batch).value_or(0) > stop.bytes_of_next) {
        spdlog::warn("Batch {} has writes ahead of its flush. Only --before-flush keeps them", batch.header.position);
      }
      const View effects = has_stopped ? batch.effects.substr(0, stop.bytes_of_next) : batch.effects;
      if (!has_stopped || !effects.empty()) log.add(batch.segment, batch.header.time, effects);
      return !has_stopped;
    });
    if (!has_stopped && !is_finished()) require_whole(survey);
    for (const Bytes& fault : survey.faults) spdlog::warn("{}. The copy does not suffer from it", fault);
  }

  void copy_snapshot(const Checkpoint& checkpoint) {
    Progress progress{"Copying a snapshot", checkpoint.snapshot_size()};
    Buffer piece;
    for (const Bytes& name : checkpoint.snapshot_files()) {
      if (!copied_.insert(name).second) continue;
      if (!view_.has(name)) report_missing(folder_, name);
      const auto from = view_.open(name, OpenMode::read);
      const auto to = copy_.open(name, OpenMode::write);
      for (size_t offset = 0; const size_t size = from->read(offset, {piece.room(mib), mib}); offset += size) {
        to->write(offset, {piece.data(), size});
        progress.advance(size);
      }
      to->sync();
    }
    const SnapshotSurvey survey = verify_snapshot(bench_, copy_, checkpoint, checked_);
    if (survey.faults.empty()) return;
    throw DamagedFolder{"the copy of " + survey.faults.begin()->substr(copy_.path_of("").size()),
                        fmt::format(". Run `millrace check {}`", folder_.path_of(""))};
  }

  const Workbench& bench_;
  Disk& folder_;
  Disk& copy_;
  FolderView view_{folder_};
  std::vector<Era> eras_;
  const Era* source_;  // The era that becomes the copy's present.
  Random random_{bench_.seed};
  std::set<Bytes> copied_;
  CheckedPages checked_;
};

// The manifest is written last, so a copy that is cut short never opens.
void make_copy(const Workbench& bench, Disk& folder, Disk& copy, absl::FunctionRef<void(FolderCopy&)> work) {
  require_data_folder(folder);
  // The root of a filesystem is as empty as it can be.
  const auto is_content = [](const Bytes& name) { return name != "lost+found"; };
  if (std::ranges::any_of(copy.list(), is_content)) {
    throw DiskError{copy.path_of("") + " is not empty; name a new folder for the copy"};
  }
  for (int attempt = 1;; ++attempt) {
    FolderCopy under_way{bench, folder, copy};
    try {
      return work(under_way);
    } catch (const std::runtime_error&) {
      for (const Bytes& name : copy.list()) {
        if (is_content(name)) copy.remove(name);
      }
      if (!under_way.is_outdated()) throw;
    }
    if (attempt == copy_attempts) throw DiskError{"the broker recycles its log faster than it can be copied"};
    spdlog::info("The broker has compacted what was being copied, so the copy starts again");
  }
}

}  // namespace

void back_up(const Workbench& bench, Disk& folder, Disk& copy) {
  make_copy(bench, folder, copy, [](FolderCopy& under_way) { under_way.back_up(); });
}

void restore_folder(const Workbench& bench, Disk& folder, Disk& copy, const RestorePoint& point) {
  make_copy(bench, folder, copy, [&](FolderCopy& under_way) { under_way.restore(point); });
}

}  // namespace millrace::persistence
