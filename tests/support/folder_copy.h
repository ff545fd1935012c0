#pragma once

#include <map>

#include "tests/support/memory_disk.h"

namespace millrace::test {

/// The contents of a data folder's files, by name.
using FolderCopy = std::map<Bytes, Bytes>;

inline FolderCopy copy_folder(MemoryDisk& disk) {
  FolderCopy copy;
  for (const Bytes& name : disk.list()) copy[name] = disk.contents(name);
  return copy;
}

/// Makes the disk hold just these files, durably.
inline void restore_folder(MemoryDisk& disk, const FolderCopy& copy) {
  for (const Bytes& name : disk.list()) disk.remove(name);
  for (const auto& file : copy) {
    disk.open(file.first, persistence::OpenMode::write);
    disk.tamper(file.first, [&](Bytes& contents) { contents = file.second; });
  }
  disk.sync_names();
}

/// Whether a refusal of a folder names a file, the place in it unless the whole is at fault, and the way out.
inline bool is_helpful_refusal(View message, View file = {}) {
  const auto says = [&](View words) { return message.find(words) != View::npos; };
  if (!message.starts_with("/data/" + Bytes{file})) return false;
  if (says(" has format ")) return says("run the version that wrote it");
  return (says(" is damaged at offset ") || says(" is missing")) && says("restore");
}

}  // namespace millrace::test
