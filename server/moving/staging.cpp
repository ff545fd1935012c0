#include "server/moving/staging.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "persistence/format.h"
#include "persistence/tools/log_walk.h"
#include "persistence/transfer.h"
#include "server/moving/moving.h"

namespace millrace::moving {
namespace {

using persistence::Disk;

constexpr const char* marker_name = "import-unfinished";
constexpr View scratch_prefix = "import-unfinished.";

bool is_of_node(Disk& folder) { return persistence::FolderListing{folder}.has(Bytes{persistence::node_file.prefix}); }

bool is_marked(Disk& folder) { return persistence::FolderListing{folder}.has(marker_name); }

std::vector<Bytes> data_files(Disk& folder) {
  using namespace persistence;
  std::vector<Bytes> names = folder.list();
  std::erase_if(names,
                [](const Bytes& name) { return name != "manifest" && name != "manifest.new" && name != "log.new"; });
  for (const FileKind& kind : {segment_file, index_file, extent_file}) {
    for (const uint64_t number : kind.list(folder)) names.push_back(kind.name(number));
  }
  return names;
}

// A broker that has been started there, and has never been written to, has left nothing worth keeping.
bool has_data(Disk& folder) {
  using namespace persistence;
  if (data_files(folder).empty()) return false;
  try {
    const Manifest manifest = Manifest::read(folder);
    if (manifest.snapshot != 0 || !manifest.history.empty()) return true;
    if (manifest.first_segment == 0) return false;
    bool has_effects = false;
    const LogSurvey survey = walk_log(folder, manifest.eras().back(), [&](const LoggedBatch& batch) {
      has_effects = !batch.effects.empty();
      return !has_effects;
    });
    return has_effects || !survey.faults.empty() || !survey.tear.empty();
  } catch (const DamagedFolder&) {
    return true;
  }
}

bool is_of_redis(View name) {
  return name == "appendonlydir" || name.ends_with(".rdb") || name.ends_with(".aof") || name.ends_with(".aof.manifest");
}

Bytes as_shell_word(const Bytes& path) {
  const auto is_plain = [](char byte) { return absl::ascii_isalnum(byte) || View{"/._-"}.find(byte) != View::npos; };
  return std::ranges::all_of(path, is_plain) ? path : "'" + absl::StrReplaceAll(path, {{"'", R"('"'"')"}}) + "'";
}

}  // namespace

Staging::Staging(Disk& folder) : folder_{folder} {
  if (!is_marked(folder) && has_data(folder)) {
    throw std::runtime_error{folder.path_of("") + " has data already; name a new folder with --dir"};
  }
  folder.open(marker_name, persistence::OpenMode::write)->sync();
  folder.sync_names();
  remove_files(true);
}

Staging::~Staging() {
  if (is_committed_) return;
  try {
    // A commit that failed half way may have removed it.
    folder_.open(marker_name, persistence::OpenMode::write);
    remove_files(true);
    remove_marker();
  } catch (const std::exception& error) {
    spdlog::warn("The next import will clear what is left: {}", error.what());
  }
}

std::unique_ptr<persistence::File> Staging::open_scratch(View purpose) {
  return folder_.open(Bytes{scratch_prefix}.append(purpose), persistence::OpenMode::write);
}

Bytes Staging::path_of_scratch(View purpose) const { return folder_.path_of(Bytes{scratch_prefix}.append(purpose)); }

void Staging::commit() {
  remove_files(false);
  remove_marker();
  is_committed_ = true;
}

void Staging::remove_files(bool data_too) {
  for (const Bytes& name : folder_.list()) {
    if (name.starts_with(scratch_prefix)) folder_.remove(name);
  }
  if (!data_too) return;
  for (const Bytes& name : data_files(folder_)) folder_.remove(name);
  // A copy that was stopped while its data was replaced would throw the imported data away.
  if (is_of_node(folder_)) folder_.remove(Bytes{persistence::node_file.prefix});
  persistence::IncomingSnapshot::remove_remains(folder_);
}

void Staging::remove_marker() {
  folder_.sync_names();
  folder_.remove(marker_name);
  folder_.sync_names();
}

void refuse_unfinished_import(Disk& folder) {
  if (!is_marked(folder)) return;
  throw std::runtime_error{
      fmt::format("an import into {} has not finished. If it was cut short, run `millrace import` again, which starts "
                  "afresh",
                  folder.path_of(""))};
}

void refuse_unimported(Disk& folder) {
  refuse_unfinished_import(folder);
  const std::vector<Bytes> names = folder.list();
  const auto found = std::ranges::find_if(names, is_of_redis);
  // A node has no data for a moment when it takes its leader's.
  if (found == names.end() || is_of_node(folder) || has_data(folder)) return;
  throw std::runtime_error{
      fmt::format("{0} holds Redis's {1} and no data of Millrace's. To take that data over, run `millrace import {2} "
                  "--dir {2}`, which leaves Redis's files as they are. To start empty, choose another --dir",
                  folder.path_of(""), *found, as_shell_word(folder.path_of("")))};
}

}  // namespace millrace::moving
