#include "persistence/tools/folder_view.h"

#include <algorithm>

namespace millrace::persistence {

class FolderView::ViewedFile final : public File {
 public:
  ViewedFile(std::shared_ptr<File> file, const Patches& patches) : file_{std::move(file)}, patches_{patches} {}

  size_t size() override { return file_->size(); }
  size_t read(size_t offset, std::span<char> bytes) override {
    const size_t count = file_->read(offset, bytes);
    for (const auto& [start, patch] : patches_) {
      const size_t end = std::min(start + patch.size(), offset + count);
      for (size_t at = std::max(start, offset); at < end; ++at) bytes[at - offset] = patch[at - start];
    }
    return count;
  }
  void read_ahead(size_t offset, size_t size) override { file_->read_ahead(offset, size); }
  void write(size_t /*offset*/, View /*bytes*/) override { refuse_change(); }
  void write_synced(size_t /*offset*/, View /*bytes*/) override { refuse_change(); }
  void truncate(size_t /*size*/) override { refuse_change(); }
  void sync() override {}

 private:
  [[noreturn]] static void refuse_change() { throw std::logic_error{"the file is open only for reading"}; }

  std::shared_ptr<File> file_;
  const Patches& patches_;
};

void FolderView::pin(const std::vector<Era>& eras) {
  std::set<Bytes> names;
  const std::vector<uint64_t> segments = segment_file.list(folder_);
  for (const Era& era : eras) {
    std::ranges::move(era.snapshot_files(), std::inserter(names, names.end()));
    for (const uint64_t number : segments) {
      if (number >= era.first_segment && number < era.end_segment) names.insert(segment_file.name(number));
    }
  }
  for (const Bytes& name : names) {
    try {
      pinned_[name] = folder_.open(name, OpenMode::read);
    } catch (const DiskError&) {
      pinned_.erase(name);  // Whoever needs the file will say what is wrong with it.
    }
  }
}

std::unique_ptr<File> FolderView::open(const Bytes& name, OpenMode mode) {
  if (mode != OpenMode::read) written_.insert(name);
  if (written_.contains(name)) return scratch_->open(name, mode);
  const auto pinned = pinned_.find(name);
  return std::make_unique<ViewedFile>(pinned != pinned_.end() ? pinned->second : folder_.open(name, mode),
                                      patches_[name]);
}

void require_data_folder(Disk& folder) {
  if (FolderListing{folder}.has(Bytes{manifest_file.prefix})) return;
  if (!segment_file.list(folder).empty() || !index_file.list(folder).empty()) return;
  throw DiskError{folder.path_of("") + " is not a data folder: it has no manifest and no log"};
}

bool is_given_up(Disk& folder, const Era& era) {
  try {
    const std::vector<Era> eras = Manifest::read(folder).eras();
    return std::ranges::find(eras, era.snapshot, &Era::snapshot) == eras.end();
  } catch (const DamagedFolder&) {
    return false;
  }
}

}  // namespace millrace::persistence
