#pragma once

#include <map>
#include <set>

#include "persistence/format.h"
#include "persistence/manifest.h"

namespace millrace::persistence {

/// A data folder as a tool reads it, on one thread. The folder itself is never changed: new files go to `scratch`.
class FolderView final : public Disk {
 public:
  explicit FolderView(Disk& folder, Disk* scratch = nullptr) : folder_{folder}, scratch_{scratch} {}

  /// Opens the files of these eras, so that they stay readable if a running broker removes them.
  void pin(const std::vector<Era>& eras);
  /// Later reads find these bytes in place of the file's own.
  void patch(const Bytes& name, size_t offset, View bytes) { patches_[name][offset] = bytes; }
  bool has(const Bytes& name) { return pinned_.contains(name) || FolderListing{folder_}.has(name); }

  std::unique_ptr<File> open(const Bytes& name, OpenMode mode) override;
  std::vector<Bytes> list() override { return folder_.list(); }
  void rename(const Bytes& from, const Bytes& to) override { scratch_->rename(from, to); }
  void remove(const Bytes& name) override { scratch_->remove(name); }
  void sync_names() override { scratch_->sync_names(); }
  size_t free_space() override { return scratch_->free_space(); }
  Bytes path_of(const Bytes& name) const override { return folder_.path_of(name); }

 private:
  using Patches = std::map<size_t, Bytes>;
  class ViewedFile;

  Disk& folder_;
  Disk* scratch_;
  std::map<Bytes, std::shared_ptr<File>> pinned_;
  std::map<Bytes, Patches> patches_;
  std::set<Bytes> written_;
};

/// Throws DiskError unless the folder holds some file of a broker's.
void require_data_folder(Disk& folder);

/// Whether a running broker has given up the era since the manifest was read, so that faults in it mean nothing.
bool is_given_up(Disk& folder, const Era& era);

}  // namespace millrace::persistence
