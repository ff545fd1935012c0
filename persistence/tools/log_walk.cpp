#include "persistence/tools/log_walk.h"

#include <fmt/format.h>

#include "broker/base/buffer.h"
#include "broker/base/hash.h"
#include "persistence/log_reader.h"
#include "persistence/progress.h"
#include "persistence/tools/mender.h"

namespace millrace::persistence {
namespace {

class LogWalk {
 public:
  LogWalk(Disk& disk, const Era& era, absl::FunctionRef<bool(const LoggedBatch&)> visit)
      : disk_{disk}, era_{era}, visit_{visit} {}

  LogSurvey run() {
    const std::vector<uint64_t> numbers = segment_file.list(disk_);
    const uint64_t last =
        era_.has_ended() ? era_.end_segment - 1 : std::max(era_.first_segment, numbers.empty() ? 0 : numbers.back());
    Progress progress{"Reading the log", total_size(last)};
    while (at_.segment <= last) {
      if (load()) {
        const Step step = read_batches();
        if (step == Step::stop) return finish(/*is_at_end=*/false);
        if (step == Step::look_again) continue;
      }
      progress.advance(contents_.size());
      at_ = {at_.segment + 1};
    }
    const Bytes successor = segment_file.name(last + 1);
    if (!era_.has_ended() && end_.segment == last && end_.offset > block_size && !FolderListing{disk_}.has(successor)) {
      note_unreadable(disk_.path_of(successor) + " is missing");
    }
    return finish(/*is_at_end=*/true);
  }

 private:
  enum class Step : uint8_t { go_on, look_again, stop };

  struct Place {
    uint64_t segment;
    size_t offset = block_size;
  };

  struct Gap {
    Place place;
    uint64_t position;
    bool is_explained;  // By a fault of a whole segment.
  };

  size_t total_size(uint64_t last) {
    try {
      return size_of_segments(disk_, era_.first_segment, last + 1);
    } catch (const DiskError&) {
      return 0;  // One has just been compacted away.
    }
  }

  bool load() {
    const Bytes name = segment_file.name(at_.segment);
    contents_.truncate(0);
    try {
      const auto file = disk_.open(name, OpenMode::read);
      const size_t size = file->size();
      contents_.advance(file->read(0, {contents_.room(size), size}));
      // A segment that is recycled gets its new header first. Read last, the header vouches for all the rest.
      file->read(0, {contents_.data(), std::min(contents_.size(), sizeof(SegmentHeader))});
      salt_ = SegmentHeader::salt_of(disk_, at_.segment, contents_.view());
      return true;
    } catch (const DiskError& error) {
      note_unreadable(FolderListing{disk_}.has(name) ? error.what() : disk_.path_of(name) + " is missing");
    } catch (const DamagedFolder& error) {
      if (find_salt()) {
        survey_.faults.emplace_back(error.fault());
        return true;
      }
      note_unreadable(Bytes{error.fault()});
    }
    return false;
  }

  bool find_salt() {
    if (contents_.size() < block_size) return false;
    const auto own = [&] { return read_as<SegmentHeader>(contents_.data()); };
    const auto is_whole = [&] { return own().checksum == own().compute_checksum(); };
    if (is_whole() || mender_.mend({contents_.data(), sizeof(SegmentHeader)}, is_whole)) {
      salt_ = own().salt;
      return own().number == at_.segment;
    }
    if (contents_.size() < block_size + sizeof(BatchHeader)) return false;
    salt_ = read_as<BatchHeader>(contents_.data() + block_size).salt;
    const auto first = BatchHeader::read(from(block_size), salt_);
    return first && first->position > last_;
  }

  void note_unreadable(Bytes fault) {
    survey_.faults.push_back(std::move(fault));
    lacks_segment_ = true;
  }

  View from(size_t offset) const { return contents_.view().substr(std::min(offset, contents_.size())); }

  Step read_batches() {
    while (at_.offset < contents_.size()) {
      const auto header = take_header();
      if (header && header->position > last_ + 1 && std::exchange(looked_again_at_, last_) != last_) {
        // A running broker may have written what is lacking just after its place was read.
        at_ = end_;
        remains_.reset();
        return Step::look_again;
      }
      if (header) called_durable_ = std::max(called_durable_, header->durable);
      if (header && header->position > last_ && has_effects(*header)) {
        if (!deliver(*header)) return Step::stop;
      } else {
        skip_remains();
      }
    }
    return Step::go_on;
  }

  std::optional<BatchHeader> take_header() {
    const auto read = [&] { return BatchHeader::read(from(at_.offset), salt_); };
    if (const auto header = read(); header || from(at_.offset).size() < sizeof(BatchHeader)) return header;
    mend({contents_.data() + at_.offset, sizeof(BatchHeader)}, [&] { return read().has_value(); });
    return read();
  }

  View effects_of(const BatchHeader& header) const {
    return from(at_.offset + sizeof(BatchHeader)).substr(0, header.size);
  }

  bool has_effects(const BatchHeader& header) {
    const View effects = effects_of(header);
    const auto is_whole = [&] { return hash_bytes(effects, salt_) == header.effects_checksum; };
    return is_whole() || mend({contents_.data() + at_.offset + sizeof(BatchHeader), effects.size()}, is_whole);
  }

  bool mend(std::span<char> bytes, absl::FunctionRef<bool()> is_whole) {
    if (!mender_.mend(bytes, is_whole)) return false;
    survey_.faults.push_back(describe(at_, one_byte_is_wrong));
    return true;
  }

  // Every batch starts with the salt, so later ones can be found however much is damaged in between.
  void skip_remains() {
    const View rest = from(at_.offset);
    const size_t next = rest.find(bytes_of(salt_), 1);
    const bool starts_as_batch =
        rest.starts_with(bytes_of(salt_)) ||
        (rest.size() >= sizeof(BatchHeader) && read_as<BatchHeader>(rest.data()).position == last_ + 1);
    if (!remains_ && (starts_as_batch || next != View::npos)) remains_ = at_;
    at_.offset += std::min(next, rest.size());
  }

  bool deliver(const BatchHeader& header) {
    if (header.position > last_ + 1) note_gap();
    remains_.reset();
    lacks_segment_ = false;
    const LoggedBatch batch{header, effects_of(header), at_.segment, at_.offset, gaps_.empty()};
    last_ = header.position;
    at_.offset += header.span();
    end_ = at_;
    if (batch.is_reachable) {
      survey_.position = header.position;
      survey_.time = header.time;
    }
    return visit_(batch);
  }

  void note_gap() { gaps_.push_back({remains_.value_or(end_), last_ + 1, lacks_segment_}); }

  LogSurvey finish(bool is_at_end) {
    if (era_.has_ended()) called_durable_ = era_.end_position;
    if (is_at_end && (era_.has_ended() ? last_ < era_.end_position : remains_ || lacks_segment_)) note_gap();
    for (const Gap& gap : gaps_) {
      if (gap.is_explained) {
        survey_.is_cut_short = true;
      } else if (gap.position <= called_durable_) {
        survey_.is_cut_short = true;
        survey_.faults.push_back(
            describe(gap.place, fmt::format("batch {} is not there whole, though it was synced", gap.position)));
      } else if (survey_.tear.empty()) {
        survey_.tear = fmt::format("{} breaks off at offset {}, in batch {}, which was not known to be synced",
                                   disk_.path_of(segment_file.name(gap.place.segment)), gap.place.offset, gap.position);
      }
    }
    return std::move(survey_);
  }

  Bytes describe(Place place, View fault) const {
    return describe_damage(disk_, segment_file.name(place.segment), place.offset, fault);
  }

  Disk& disk_;
  const Era& era_;
  absl::FunctionRef<bool(const LoggedBatch&)> visit_;
  LogSurvey survey_{era_.position, era_.time};
  Mender mender_;

  Place at_{era_.first_segment};
  Buffer contents_;
  uint64_t salt_ = 0;

  // The last batch that was read, and what has been met since.
  uint64_t last_ = era_.position;
  Place end_ = at_;
  std::optional<Place> remains_;
  bool lacks_segment_ = false;
  std::optional<uint64_t> looked_again_at_;

  std::vector<Gap> gaps_;
  uint64_t called_durable_ = 0;
};

}  // namespace

LogSurvey walk_log(Disk& disk, const Era& era, absl::FunctionRef<bool(const LoggedBatch&)> visit) {
  if (era.first_segment == 0) return {};
  LogSurvey survey = LogWalk{disk, era, visit}.run();
  // Looking again meets a fault twice.
  std::ranges::sort(survey.faults);
  survey.faults.erase(std::ranges::unique(survey.faults).begin(), survey.faults.end());
  return survey;
}

}  // namespace millrace::persistence
