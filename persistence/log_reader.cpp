#include "persistence/log_reader.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "broker/base/errors.h"
#include "broker/base/hash.h"
#include "broker/store/archive.h"
#include "persistence/progress.h"

namespace millrace::persistence {
namespace {

struct SegmentScan {
  uint64_t number = 0;
  size_t replayed_end = block_size;
  size_t written_end = block_size;  // Further on if there are batches, or their remains, that could not be replayed.

  size_t headers_in_tail = 0;

  bool has_tail() const { return written_end > replayed_end; }
};

class LogRecovery {
 public:
  LogRecovery(Disk& disk, const Manifest& manifest, absl::FunctionRef<void(View)> replay)
      : disk_{disk}, replay_{replay}, end_{.position = manifest.position} {}

  /// Returns the size of the segment.
  size_t scan(uint64_t number) {
    load(number);
    SegmentScan scan{number};
    if (!broken_) replay_batches(scan);
    inspect_rest(scan);
    broken_ = broken_ || scan.has_tail();
    scans_.push_back(scan);
    return contents_.size();
  }

  LogEnd finish() {
    if (called_durable_ > end_.position) report_break();
    if (scans_.back().replayed_end > block_size || scans_.back().headers_in_tail > 0)
      report_missing(disk_, segment_file.name(scans_.back().number + 1));
    // Writing goes on in a new segment, which replaces the first of the empty ones at the end.
    end_.next_segment = scans_.front().number;
    for (const SegmentScan& scan : scans_) {
      if (scan.has_tail()) set_aside(scan);
      if (scan.replayed_end == block_size) continue;
      end_.next_segment = scan.number + 1;
      // What was read may have been only in the page cache, and later batches will call it durable.
      const auto file = disk_.open(segment_file.name(scan.number), OpenMode::write);
      if (file->size() > 2 * scan.replayed_end) file->truncate(scan.replayed_end);
      file->sync();
    }
    return end_;
  }

 private:
  void load(uint64_t number) {
    name_ = segment_file.name(number);
    const auto file = disk_.open(name_, OpenMode::read);
    const size_t size = file->size();
    contents_.truncate(0);
    contents_.advance(file->read(0, {contents_.room(size), size}));
    salt_ = SegmentHeader::salt_of(disk_, number, contents_.view());
  }

  View from(size_t offset) const { return contents_.view().substr(std::min(offset, contents_.size())); }

  void replay_batches(SegmentScan& scan) {
    while (const auto header = BatchHeader::read(from(scan.replayed_end), salt_)) {
      const View effects = from(scan.replayed_end + sizeof(BatchHeader)).substr(0, header->size);
      if (effects.size() < header->size) break;
      if (header->position != end_.position + 1 || hash_bytes(effects, salt_) != header->effects_checksum) break;
      try {
        replay_(effects);
      } catch (const CorruptData& error) {
        report_damage(disk_, name_, scan.replayed_end, error.what());
      } catch (const CommandError& error) {
        report_damage(disk_, name_, scan.replayed_end, error.what());
      }
      end_.position = header->position;
      end_.bytes += header->span();
      end_.is_sealed = effects.empty() && header->durable >= last_with_effects_;
      if (!effects.empty()) last_with_effects_ = header->position;
      scan.replayed_end += header->span();
    }
  }

  // Every batch starts with the salt, so later ones can be found however much is damaged in between.
  void inspect_rest(SegmentScan& scan) {
    const View rest = from(scan.replayed_end);
    size_t extent = 0;
    if (rest.size() >= sizeof(BatchHeader) && read_as<BatchHeader>(rest.data()).position == end_.position + 1) {
      extent = block_size;  // A batch whose very salt may be damaged.
    }
    for (size_t at = rest.find(bytes_of(salt_)); at != View::npos; at = rest.find(bytes_of(salt_), at + 1)) {
      const auto header = BatchHeader::read(rest.substr(at), salt_);
      scan.headers_in_tail += header ? 1 : 0;
      if (header) called_durable_ = std::max(called_durable_, header->durable);
      // A damaged header does not say how long its batch was.
      extent = std::max(extent, header ? at + header->span() : rest.size());
    }
    scan.written_end = scan.replayed_end + std::min(extent, rest.size());
  }

  [[noreturn]] void report_break() const {
    auto scan = std::ranges::find_if(scans_, &SegmentScan::has_tail);
    if (scan != scans_.begin() && scan->replayed_end == block_size && starts_after_gap(scan->number)) --scan;
    report_damage(
        disk_, segment_file.name(scan->number), scan->replayed_end,
        fmt::format("batch {} is not there whole, though a later one says that it was synced", end_.position + 1));
  }

  bool starts_after_gap(uint64_t number) const {
    BatchHeader first;
    disk_.open(segment_file.name(number), OpenMode::read)
        ->read(block_size, {reinterpret_cast<char*>(&first), sizeof first});
    return first.checksum == first.compute_checksum() && first.position > end_.position + 1;
  }

  void set_aside(const SegmentScan& scan) {
    load(scan.number);
    const View tail = from(scan.replayed_end).substr(0, scan.written_end - scan.replayed_end);
    // The salt tells apart the tails of segments that have had the same number.
    const Bytes aside = fmt::format("{}{}-{:016x}", torn_prefix, name_, salt_);
    const auto copy = disk_.open(aside, OpenMode::write);
    copy->write(0, tail);
    copy->sync();
    disk_.sync_names();
    const auto segment = disk_.open(name_, OpenMode::write);
    segment->truncate(scan.replayed_end);
    segment->sync();
    spdlog::warn(
        "{} breaks off at offset {}, where it was not known to be synced. The rest, {} bytes with {} batch headers, is "
        "set aside in {}",
        disk_.path_of(name_), scan.replayed_end, tail.size(), scan.headers_in_tail, aside);
  }

  Disk& disk_;
  absl::FunctionRef<void(View)> replay_;
  LogEnd end_;
  uint64_t last_with_effects_ = 0;
  uint64_t called_durable_ = 0;
  bool broken_ = false;
  std::vector<SegmentScan> scans_;

  // The segment that is loaded.
  Bytes name_;
  Buffer contents_;
  uint64_t salt_ = 0;
};

}  // namespace

size_t size_of_segments(Disk& disk, uint64_t first, uint64_t end) {
  size_t size = 0;
  for (const uint64_t number : segment_file.list(disk)) {
    if (number >= first && number < end) size += disk.open(segment_file.name(number), OpenMode::read)->size();
  }
  return size;
}

LogEnd recover_log(Disk& disk, const Manifest& manifest, absl::FunctionRef<void(View effects)> replay) {
  if (manifest.first_segment == 0) return {};
  LogRecovery recovery{disk, manifest, replay};
  uint64_t expected = manifest.first_segment;
  std::vector<uint64_t> numbers = segment_file.list(disk);
  std::erase_if(numbers, [&](uint64_t number) { return number < manifest.first_segment; });
  Progress progress{"Replaying the log", size_of_segments(disk, manifest.first_segment, Era::open_end)};
  for (const uint64_t number : numbers) {
    if (number != expected++) report_missing(disk, segment_file.name(expected - 1));
    progress.advance(recovery.scan(number));
  }
  return recovery.finish();
}

}  // namespace millrace::persistence
