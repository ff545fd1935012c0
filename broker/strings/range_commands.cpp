#include "broker/engine/engine.h"
#include "broker/strings/commands.h"
#include "broker/strings/effects.h"
#include "broker/strings/lcs.h"
#include "broker/strings/ranges.h"

namespace millrace::strings {
namespace {

size_t patch(Engine& engine, const Write<String>& key, size_t offset, View bytes) {
  const size_t size = std::max(key->size(), offset + bytes.size());
  if (offset + bytes.size() > engine.options().limits.max_word_size) {
    refuse("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
  }
  key.emit(Patch{offset, bytes});
  return size;
}

size_t append(Engine& engine, const Write<String>& key, View bytes) { return patch(engine, key, key->size(), bytes); }

size_t setrange(Engine& engine, const Write<String>& key, int64_t offset, View bytes) {
  if (offset < 0) refuse("ERR offset is out of range");
  return bytes.empty() ? key->size() : patch(engine, key, offset, bytes);
}

size_t length(const Read<String>& key) { return key->size(); }

void getrange(Reply& reply, const Read<String>& key, IndexRange range) {
  const auto [first, count] = clamped(range, key->size());
  Bytes spare;
  reply.bulk(key->view(first, is_backwards(range) ? 0 : count, spare));
}

struct LcsOptions {
  static constexpr Shape shape = options_shape;
  bool gives_length = false;
  bool gives_runs = false;
  bool gives_run_sizes = false;
  int64_t min_run_size = 0;

  static LcsOptions parse(Arguments& arguments) {
    LcsOptions options;
    while (!arguments.empty()) {
      if (arguments.accept("LEN")) {
        options.gives_length = true;
      } else if (arguments.accept("IDX")) {
        options.gives_runs = true;
      } else if (arguments.accept("WITHMATCHLEN")) {
        options.gives_run_sizes = true;
      } else if (arguments.accept("MINMATCHLEN")) {
        options.min_run_size = arguments.take<int64_t>();
      } else {
        refuse_syntax();
      }
    }
    return options;
  }
};

void send_runs(Reply& reply, std::vector<CommonRun> runs, size_t total_size, const LcsOptions& options) {
  std::erase_if(runs, [&](const CommonRun& run) { return std::cmp_less(run.size, options.min_run_size); });
  reply.map(2);
  reply.bulk("matches");
  reply.array(runs.size());
  for (const CommonRun& run : runs) {
    reply.array(options.gives_run_sizes ? 3 : 2);
    reply.tuple(run.in_first, run.in_first + run.size - 1);
    reply.tuple(run.in_second, run.in_second + run.size - 1);
    if (options.gives_run_sizes) reply.send(run.size);
  }
  reply.bulk("len");
  reply.send(total_size);
}

void lcs(Call& call, const Read<String>& first, const Read<String>& second, const LcsOptions& options) {
  for (const Value* value : {first.value(), second.value()}) {
    if (value && &value->type() != &type_of<String>) refuse("ERR The specified keys must contain string values");
  }
  if (options.gives_length && options.gives_runs) {
    refuse("ERR If you want both the length and indexes, please just use IDX.");
  }
  // This is Redis's limit, which counts four bytes for each pair of prefixes. Here it serves to bound the time.
  if (first->size() + 1 > call.engine.options().limits.max_word_size / 4 / (second->size() + 1)) {
    refuse("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
  }

  std::array<Bytes, 2> spares;
  const View text = first->view(spares[0]);
  std::vector<CommonRun> runs = longest_common_subsequence(text, second->view(spares[1]));
  Bytes common;
  std::for_each(runs.rbegin(), runs.rend(), [&](CommonRun run) { common += text.substr(run.in_first, run.size); });
  if (options.gives_runs) {
    send_runs(call.reply, std::move(runs), common.size(), options);
  } else {
    options.gives_length ? call.reply.send(common.size()) : call.reply.bulk(common);
  }
}

}  // namespace

void declare_range_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<length>({"STRLEN", "key", "Gives the length of a string.", fast | measures});
  group.add<append>({"APPEND", "key value", "Adds bytes at the end of a string.", fast | grows | blind, "append"});
  group.add<setrange>({"SETRANGE", "key offset value", "Overwrites part of a string.", grows | blind, "setrange"});
  group.add<getrange>({"GETRANGE", "key start end", "Gives part of a string."});
  group.add<getrange>({"SUBSTR", "key start end", "Gives part of a string, as GETRANGE does."});
  group.add<lcs>({"LCS", "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
                  "Finds the longest common subsequence of two strings."});
}

}  // namespace millrace::strings
