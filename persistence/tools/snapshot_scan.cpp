#include "persistence/tools/snapshot_scan.h"

#include <cereal/types/map.hpp>

#include "persistence/progress.h"
#include "persistence/tools/mender.h"

namespace millrace::persistence {
namespace {

constexpr size_t frame_overhead = FrameWriter::overhead;
constexpr size_t most_pages_remembered = 3'000'000;

/// Reads frames wherever they are asked for, and takes damage as an answer.
class FrameProbe {
 public:
  FrameProbe(Disk& disk, const Bytes& name) : file_{disk.open(name, OpenMode::read)}, size_{file_->size()} {}

  size_t size() const { return size_; }

  std::optional<View> frame_at(size_t offset) {
    const View header = load(offset, frame_overhead);
    if (header.size() < frame_overhead || !fits(offset, read_as<uint64_t>(header.data()))) return std::nullopt;
    load(offset, frame_overhead + read_as<uint64_t>(header.data()));
    return is_whole(offset) ? std::optional{bytes_.view().substr(frame_overhead)} : std::nullopt;
  }

  /// The offset of the first whole frame after `offset`, or the size of the file.
  size_t next_after(size_t offset) {
    for (size_t start = offset + 1; start + frame_overhead <= size_; start += mib) {
      const Bytes window{load(start, mib + frame_overhead)};
      for (size_t i = 0; i + frame_overhead <= window.size(); ++i) {
        if (fits(start + i, read_as<uint64_t>(&window[i])) && frame_at(start + i)) return start + i;
      }
    }
    return size_;
  }

  /// The frame that should take these bytes, its header included.
  std::optional<View> mend(Mender& mender, size_t offset, size_t size) {
    if (size < frame_overhead || size > Mender::max_size || load(offset, size).size() < size) return std::nullopt;
    if (!mender.mend({bytes_.data(), size}, [&] { return is_whole(offset); })) return std::nullopt;
    return bytes_.view();
  }

 private:
  bool fits(size_t offset, size_t size) const { return size <= size_ && offset + frame_overhead + size <= size_; }

  View load(size_t offset, size_t size) {
    bytes_.truncate(0);
    bytes_.advance(file_->read(offset, {bytes_.room(size), size}));
    return bytes_.view();
  }

  bool is_whole(size_t offset) const { return is_whole_frame(bytes_.view(), offset); }

  std::unique_ptr<File> file_;
  size_t size_;
  Buffer bytes_;
};

class SnapshotScan final : private PageSink {
 public:
  SnapshotScan(FolderView& folder, const Checkpoint& checkpoint, CheckedPages& checked)
      : folder_{folder}, checkpoint_{checkpoint}, checked_{checked} {}

  SnapshotSurvey run(const Catalog& catalog, PageSource& pages, absl::FunctionRef<void(IndexEntry&, bool)> visit) {
    for (const auto& [number, use] : checkpoint_.extents) {
      const size_t faults = survey_.faults.size();
      if (!open(extent_file, number)) missing_.insert(number);
      if (survey_.faults.size() > faults) survey_.damaged_extents.insert(number);
    }
    if (!open(index_file, checkpoint_.snapshot)) {
      survey_.incomplete.set();
      return std::move(survey_);
    }
    read_index([&](View frame) {
      for (Reader reader{frame, &pages}; !reader.done();) {
        IndexEntry entry = IndexEntry::take(reader, catalog);
        note_database(entry.db);
        ++survey_.keys;
        is_whole_ = true;
        saved_.truncate(0);
        entry.value->save(saver_);  // Which brings each of its pages to `store`.
        visit(entry, is_whole_);
        entry.value = {};
        Node::collect_garbage(SIZE_MAX);
      }
    });
    note_database(stored_database_count - 1);
    return std::move(survey_);
  }

 private:
  // Every frame has a checksum of its own, so a wrong header costs nothing.
  bool open(const FileKind& kind, uint64_t number) {
    const Bytes name = kind.name(number);
    if (!folder_.has(name)) {
      survey_.faults.insert(folder_.path_of(name) + " is missing");
      return false;
    }
    try {
      const FrameReader file{folder_, name, kind};
    } catch (const DamagedFolder& error) {
      survey_.faults.emplace(error.fault());
      folder_.patch(name, 0, bytes_of(FileHeader{.tag = kind.tag}));
    }
    return true;
  }

  void read_index(absl::FunctionRef<void(View)> take_keys) {
    const Bytes name = index_file.name(checkpoint_.snapshot);
    FrameProbe index{folder_, name};
    bool has_all_keys = false;
    size_t offset = sizeof(FileHeader);
    while (offset < checkpoint_.index_size) {
      const auto lose = [&](View fault) {
        survey_.faults.insert(describe_damage(folder_, name, offset, fault));
        follows_loss_ = follows_loss_ || !has_all_keys;
      };
      if (offset >= index.size()) return lose("it is cut short");
      const auto frame = index.frame_at(offset);
      const size_t end = frame ? offset + frame_overhead + frame->size() : index.next_after(offset);
      if (!frame && mend(index, name, offset, end - offset)) continue;
      has_all_keys = has_all_keys || end - offset == frame_overhead;
      try {
        if (!frame) lose("the checksum does not match");
        if (frame && end < checkpoint_.index_size) take_keys(*frame);
      } catch (const CorruptData& error) {
        lose(error.what());
      }
      progress_.advance(end - offset);
      offset = end;
    }
  }

  // Keys are in order of their databases, so those on either side of a loss bound it.
  void note_database(int db) {
    for (int lost = last_db_; follows_loss_ && lost <= db; ++lost) survey_.incomplete.set(lost);
    follows_loss_ = false;
    last_db_ = db;
  }

  bool mend(FrameProbe& file, const Bytes& name, size_t offset, size_t size) {
    const auto mended = file.mend(mender_, offset, size);
    if (!mended) return false;
    folder_.patch(name, offset, *mended);
    survey_.faults.insert(describe_damage(folder_, name, offset, one_byte_is_wrong));
    return true;
  }

  Address store(const Page& page) override {
    ++survey_.pages;
    is_whole_ = !missing_.contains(page.address().extent) && check(page.address(), page.image_size()) && is_whole_;
    progress_.advance(frame_overhead + page.image_size());
    return page.address();
  }

  bool check(Address address, size_t size) {
    const auto packed = std::bit_cast<uint64_t>(address);
    if (checked_.contains(packed)) return true;
    try {
      extents_.read(address, {image_.room(size), size});
      if (checked_.size() < most_pages_remembered) checked_.insert(packed);
      return true;
    } catch (const DamagedFolder& error) {
      const Bytes name = extent_file.name(address.extent);
      survey_.damaged_extents.insert(address.extent);
      if (FrameProbe file{folder_, name}; mend(file, name, address.offset, frame_overhead + size)) return true;
      survey_.faults.emplace(error.fault());
    } catch (const DiskError& error) {
      survey_.damaged_extents.insert(address.extent);
      survey_.faults.insert(describe_damage(folder_, extent_file.name(address.extent), address.offset, error.what()));
    }
    return false;
  }

  FolderView& folder_;
  const Checkpoint& checkpoint_;
  CheckedPages& checked_;
  SnapshotSurvey survey_;
  Progress progress_{"Checking a snapshot", checkpoint_.index_size + checkpoint_.live_size()};
  Mender mender_;
  ExtentReader extents_{folder_};
  std::set<uint32_t> missing_;
  Buffer image_;
  Buffer saved_;
  Writer saver_{saved_, this};
  bool is_whole_ = true;
  int last_db_ = 0;
  bool follows_loss_ = false;
};

}  // namespace

SnapshotSurvey scan_snapshot(FolderView& folder, const Checkpoint& checkpoint, const Catalog& catalog,
                             PageSource& pages, CheckedPages& checked,
                             absl::FunctionRef<void(IndexEntry&, bool is_whole)> visit) {
  if (checkpoint.snapshot == 0) return {};
  return SnapshotScan{folder, checkpoint, checked}.run(catalog, pages, visit);
}

std::optional<Checkpoint> checkpoint_in_index(Disk& folder, uint64_t number) {
  FrameProbe index{folder, index_file.name(number)};
  bool follows_keys = false;
  for (size_t offset = sizeof(FileHeader); offset < index.size();) {
    const auto frame = index.frame_at(offset);
    if (frame && follows_keys) {
      auto checkpoint = Reader{*frame}.take<Checkpoint>();
      checkpoint.index_size = offset + frame_overhead + frame->size();
      return checkpoint;
    }
    follows_keys = frame && frame->empty();
    offset = frame ? offset + frame_overhead + frame->size() : index.next_after(offset);
  }
  return std::nullopt;
}

}  // namespace millrace::persistence
