#include "broker/access/categories.h"

#include "broker/access/words.h"
#include "broker/commands/registry.h"

namespace millrace::access {
namespace {

constexpr View categories_of_redis =
    "keyspace read write set sortedset list hash string array bitmap hyperloglog geo stream pubsub admin fast slow "
    "blocking dangerous connection transaction scripting json search timeseries bloom cuckoo cms topk tdigest";

// CLUSTER and SENTINEL are here for those of their subcommands that are absent.
constexpr View absent_commands =
    "cluster debug hotkeys lolwut migrate module psync replconf restore-asking sentinel "
    "sync pfadd pfcount pfdebug pfmerge pfselftest geoadd geodist geohash geopos "
    "georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore client|caching "
    "client|getredir client|tracking client|trackinginfo command|getkeysandflags config|rewrite memory|doctor "
    "memory|malloc-stats memory|purge memory|stats script|debug trimslots xidmprecord vadd vcard vdim vemb vgetattr "
    "vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim arcount ardel ardelrange arget argetrange argrep "
    "arinfo arinsert arlastitems arlen armget armset arnext arop arring arscan arseek arset commandlog delifeq "
    "client|capa client|import-source script|show bf.card bf.debug bf.info bf.insert bf.loadchunk bf.scandump";

// Their commands are named like json.set.
constexpr View absent_modules = "json ft ts cf cms topk tdigest";

bool is_listed(const std::vector<View>& names, View name) { return std::ranges::find(names, name) != names.end(); }

}  // namespace

std::vector<View> categories_of(const Command& command) {
  std::vector<View> categories;
  const auto add_if = [&](bool condition, View category) {
    if (condition) categories.push_back(category);
  };
  add_if(command.has(Flags::write), "write");
  // WATCH and EVAL_RO read nothing themselves.
  add_if(command.has(Flags::readonly) && !command.has(Flags::no_script), "read");
  for (const View category : split_words(command.categories)) categories.push_back(category);
  add_if(command.has(Flags::admin), "admin");
  categories.emplace_back(command.has(Flags::fast) ? "fast" : "slow");
  add_if(command.has(Flags::blocking), "blocking");
  add_if(command.has(Flags::admin) || command.has(Flags::dangerous), "dangerous");
  return categories;
}

bool is_in_category(const Command& command, View category) { return is_listed(categories_of(command), category); }

std::vector<View> all_categories(const Registry& registry) {
  std::vector<View> categories = split_words(categories_of_redis);
  for (const Command& command : registry.commands()) {
    for (const View category : split_words(command.categories)) {
      if (!is_listed(categories, category)) categories.push_back(category);
    }
  }
  return categories;
}

bool is_absent_command(View id) {
  const size_t dot = id.find('.');
  if (dot != View::npos && is_listed(split_words(absent_modules), id.substr(0, dot))) return true;
  const std::vector<View> absent = split_words(absent_commands);
  return is_listed(absent, id) || is_listed(absent, id.substr(0, id.find('|')));
}

}  // namespace millrace::access
