#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "broker/base/glob.h"
#include "persistence/tools/folder_view.h"
#include "persistence/tools/log_text.h"
#include "persistence/tools/log_walk.h"
#include "persistence/tools/tools.h"

namespace millrace::persistence {
namespace {

bool passes(const LoggedEffect& effect, const LogFilter& filter) {
  if (filter.only_flushes && !effect.is_flush()) return false;
  if (!filter.key || effect.is_on_whole_database()) return true;
  const auto matches = [&](View key) { return key == *filter.key || glob_matches(*filter.key, key); };
  return matches(effect.key) || (effect.other_key && matches(*effect.other_key));
}

void print_batch(const Workbench& bench, const LoggedBatch& batch, const LogFilter& filter) {
  const Bytes start = fmt::format("{} {}", batch.header.position, spell_time(batch.header.time));
  for_each_effect(bench.catalog, batch.effects, filter.most_bytes, [&](const LoggedEffect& effect) {
    if (!passes(effect, filter)) return;
    const Type* type = effect.kind->type;
    bench.print(fmt::format("{} {} {}{}{}{}{}{}", start, spell_database(effect.db), type ? type->name : "",
                            type ? "." : "", effect.kind->name,
                            effect.is_on_whole_database() ? "" : " " + spell_bytes(effect.key), effect.fields,
                            effect.is_flush() ? "  <== FLUSHALL or FLUSHDB" : ""));
  });
}

}  // namespace

bool print_log(const Workbench& bench, Disk& folder, const LogFilter& filter) {
  require_data_folder(folder);
  const std::vector<Era> eras = Manifest::read(folder).eras();
  FolderView view{folder};
  view.pin(eras);
  bool is_sound = true;
  uint64_t reached = 0;
  for (const Era& era : eras) {
    if (era.end_position < filter.from.position || era.position >= filter.to.position) continue;
    if (era.position > reached && era.position >= filter.from.position) {
      spdlog::info("Batches {} to {} are no longer kept", reached + 1, era.position);
    }
    const LogSurvey survey = walk_log(view, era, [&](const LoggedBatch& batch) {
      const BatchHeader& header = batch.header;
      // Times are not in order if the clock was set back, so only the position ends the walk.
      if (header.position >= filter.from.position && header.position <= filter.to.position &&
          header.time >= filter.from.time && header.time <= filter.to.time) {
        print_batch(bench, batch, filter);
      }
      return header.position < filter.to.position;
    });
    reached = era.end_position;
    if (!survey.faults.empty() && is_given_up(folder, era)) {
      spdlog::warn("Some batches after {} were compacted away before they were read", survey.position);
      continue;
    }
    for (const Bytes& fault : survey.faults) spdlog::error("{}", fault);
    if (!survey.tear.empty()) spdlog::info("{}", survey.tear);
    is_sound = is_sound && survey.faults.empty();
  }
  return is_sound;
}

}  // namespace millrace::persistence
