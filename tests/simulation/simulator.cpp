#include "tests/simulation/simulator.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "broker/store/page_pool.h"
#include "persistence/format.h"
#include "server/broker.h"
#include "tests/simulation/model.h"
#include "tests/support/folder_copy.h"
#include "tests/support/test_broker.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using server::AppendFsync;

struct Crash : std::exception {};

struct BrokenPromise : std::logic_error {
  using std::logic_error::logic_error;
};

bool is_set_aside(const Bytes& name) { return name.starts_with("torn-"); }

// The name without its number.
Bytes kind_of_file(const Bytes& name) { return name.empty() ? "the folder" : name.substr(0, name.find('-')); }

// A rendered error starts with a dash and a capital, which no payload or id has.
bool holds_error(View reply) {
  return std::ranges::adjacent_find(reply, [](char a, char b) { return a == '-' && b >= 'A' && b <= 'Z'; }) !=
         reply.end();
}

class Simulation {
 public:
  Simulation(uint64_t seed, const SimulationPlan& plan, Tally& tally) : random_{seed}, tally_{tally} {
    spdlog::set_level(spdlog::level::off);
    broker_.stop();
    restore_folder(disk_, {});
    disk_.ignores_sync = plan.ignores_sync;
  }
  Simulation(const Simulation&) = delete;
  ~Simulation() { spdlog::set_level(spdlog::level::err); }

  void crash_once() {
    live();
    ++tally_["crashes"];
    broker_.clock.elapsed += Model::tick * random_.below(100);
    const uint64_t ending = random_.below(6);
    if (ending < 2) {
      ++tally_["ending: only the process dies"];
      return;
    }
    ++tally_[ending == 2 ? "ending: unsynced writes dropped" : "ending: unsynced writes torn and reordered"];
    ending == 2 ? disk_.lose_power() : disk_.lose_power(random_);
    answered_ = synced_;
    discard_files_set_aside();
    if (random_.below(6) == 0) try_a_flipped_bit();
  }

 private:
  enum class Trouble : uint8_t { none, failure, full_disk };

  // From a start to a crash.
  void live() {
    choose_fate();
    disk_.before_change = [this](View operation, const Bytes& name) { before_change(operation, name); };
    try {
      broker_.start();
      is_recovering_ = false;
      broker_.settle();
      adopt_recovered_data();
      // A broker that refuses all writes may never touch the disk again.
      for (int round = 0; round < 100; ++round) work();
      ++tally_["crash between two steps of the disk"];
    } catch (const Crash&) {
      if (is_recovering_) ++tally_["crashes in recovery"];
    } catch (const persistence::DamagedFolder& refusal) {
      throw BrokenPromise{fmt::format("it refuses though no bit was flipped: {}", refusal.what())};
    } catch (const std::runtime_error&) {
      if (!trouble_has_come_) throw;
      ++tally_["stops for a failing or full disk"];
    }
    if (awaited_ > 0) take_replies();
    awaited_ = 0;
    disk_.before_change = nullptr;
    disk_.capacity = gib;
    broker_.other_memory = 0;
    broker_.stop();
  }

  void choose_fate() {
    constexpr std::array<View, 3> modes{"always", "everysec", "no"};
    const size_t mode = random_.below(4) % modes.size();
    ++tally_[fmt::format("starts with appendfsync {}", modes[mode])];
    broker_.settings.appendfsync = static_cast<AppendFsync>(mode);
    broker_.settings.maxmemory = (random_.below(8) == 0 ? 4096 : 64 + random_.below(128)) * kib;
    broker_.settings.auto_aof_rewrite_min_size = (32 + random_.below(128)) * kib;
    broker_.settings.history_seconds = random_.below(3) == 0 ? 0 : 1 + random_.below(60);
    broker_.settings.history_size = random_.below(400) * kib;
    changes_to_crash_ = random_.below(random_.below(4) == 0 ? 30 : 130);
    changes_to_trouble_ = random_.below(changes_to_crash_ + 1);
    trouble_ = random_.below(4) == 0 ? static_cast<Trouble>(1 + random_.below(2)) : Trouble::none;
    trouble_has_come_ = is_writing_index_ = false;
    is_recovering_ = true;
  }

  void before_change(View operation, const Bytes& name) {
    if (changes_to_crash_ == 0) {
      ++tally_[fmt::format("crash before {} of {}", operation, kind_of_file(name))];
      throw Crash{};
    }
    --changes_to_crash_;
    note_progress(operation, name);
    if (trouble_ == Trouble::none || changes_to_trouble_-- != 0) return;
    trouble_has_come_ = true;
    if (trouble_ == Trouble::full_disk) {
      ++tally_["full disks"];
      disk_.capacity = disk_.total_size() + random_.below(2 * TestBroker::segment_size);
      return;
    }
    ++tally_[fmt::format("failures of {}", operation)];
    throw persistence::DiskError{fmt::format("cannot {} {}: Input/output error", operation, disk_.path_of(name))};
  }

  void note_progress(View operation, const Bytes& name) {
    // The pages of sparse extents are copied while the index is being written, and no others are written then.
    if (name.starts_with("index-"))
      is_writing_index_ = std::exchange(last_index_, name) != name && operation == "write";
    if (name.starts_with("extent-") && std::exchange(is_writing_index_, false)) ++tally_["rewritings of extents"];
    if (name != "manifest.new") return;
    is_writing_index_ = false;
    if (operation == "rename" && !is_recovering_) ++tally_["compactions"];
  }

  void adopt_recovered_data() {
    const size_t kept = check_data(answered_);
    states_.resize(kept + 1);
    if (broker_.broker().storage().status().history_size > 0) ++tally_["recoveries with history"];
    // Recovery syncs what it has read, since clients are about to see it.
    answered_ = synced_ = kept;
  }

  // Returns how many steps the broker has.
  size_t check_data(size_t least) {
    const uint64_t fetches = PagePool::of_thread().fetches();
    const Ask ask = [&](std::initializer_list<View> words) { return broker_.client().ask(words); };
    const size_t kept = Model::steps_kept(ask);
    if (kept < least || kept >= states_.size()) {
      throw BrokenPromise{fmt::format("it has {} steps, and should have {} to {}", kept, least, states_.size() - 1)};
    }
    const auto key = states_[kept].find_difference(ask, broker_.clock.unix_millis());
    // A broker that is short of room may hold scheduled messages back.
    if (key && !(trouble_has_come_ && (key == "due" || key == "later"))) {
      throw BrokenPromise{fmt::format("the key '{}' is not as {} steps left it", *key, kept)};
    }
    ++tally_["recoveries checked"];
    tally_["pages read back in checks"] += PagePool::of_thread().fetches() - fetches;
    return kept;
  }

  void work() {
    // Each step builds on the last, so they are pipelined only if none can be refused.
    Bytes requests;
    for (size_t count = trouble_ == Trouble::none ? 1 + random_.below(5) : 1; count > 0; --count, ++awaited_) {
      states_.push_back(states_.back());
      requests += states_.back().step(random_, broker_.clock.unix_millis());
    }
    broker_.client().write(requests);
    // Lua alone would fill so small a maxmemory, so what it takes is subtracted.
    broker_.other_memory = 0 - broker_.broker().scripting().usage().script_memory;
    broker_.settle();
    take_replies();
    if (awaited_ > 0) {
      if (!trouble_has_come_) throw BrokenPromise{"a step gets no reply"};
      ++tally_["crash while a reply waits for the disk"];
      throw Crash{};
    }
    if (random_.below(30) == 0) broker_.broker().storage().request_compaction();
    if (random_.below(8) != 0) {
      broker_.advance(Model::tick * random_.below(15));
      return;
    }
    for (int i = 0; i < 3; ++i) broker_.advance(1s);
    if (broker_.settings.appendfsync == AppendFsync::everysec && !trouble_has_come_) note_synced();
  }

  void take_replies() {
    const Bytes received = broker_.client().receive();
    const std::vector<Bytes> replies = absl::StrSplit(received, " | ");
    if (holds_error(received)) {
      if (!trouble_has_come_ || replies.back().starts_with('[')) {
        throw BrokenPromise{"a step gets " + std::ranges::find_if(replies, holds_error)->substr(0, 300)};
      }
      ++tally_["steps refused for want of room"];
      states_.pop_back();
      awaited_ = 0;
      return;
    }
    const size_t count = std::ranges::count_if(replies, [](const Bytes& reply) { return reply.starts_with('['); });
    tally_["steps acknowledged"] += count;
    awaited_ -= count;
    answered_ += count;
    if (broker_.settings.appendfsync == AppendFsync::always) note_synced();
  }

  // The batches that have now been synced say that those before them were.
  void note_synced() {
    if (answered_ > synced_) vouched_for_ = std::exchange(synced_, answered_);
  }

  void discard_files_set_aside() {
    for (const Bytes& name : disk_.list()) {
      if (!is_set_aside(name)) continue;
      ++tally_["torn tails set aside"];
      disk_.remove(name);
    }
    disk_.sync_names();
  }

  // The way out of a refusal is a copy of the folder, so the simulation goes on from one.
  void try_a_flipped_bit() {
    const FolderCopy copy = copy_folder(disk_);
    if (copy.empty()) return;
    const Bytes& name = std::next(copy.begin(), static_cast<ptrdiff_t>(random_.below(copy.size())))->first;
    const View contents = copy.at(name);
    if (contents.empty()) return;
    size_t offset = random_.below(contents.size());
    for (int tries = 0; tries < 20 && contents[offset] == '\0'; ++tries) offset = random_.below(contents.size());
    const auto bit = static_cast<char>(1 << random_.below(8));
    disk_.tamper(name, [&](Bytes& bytes) { bytes[offset] = static_cast<char>(bytes[offset] ^ bit); });
    trouble_has_come_ = false;
    try {
      ++tally_["flipped bit: " + open_with_damage_in(name)];
    } catch (const BrokenPromise& broken) {
      throw BrokenPromise{fmt::format("with a bit flipped at offset {} of {}, {}", offset, name, broken.what())};
    }
    broker_.stop();
    restore_folder(disk_, copy);
  }

  // Returns what came of it.
  Bytes open_with_damage_in(const Bytes& name) {
    bool has_started = false;
    try {
      broker_.start();
      has_started = true;
      const bool has_set_aside =
          std::ranges::any_of(disk_.list(), [&](const Bytes& file) { return file.starts_with("torn-" + name); });
      broker_.settle();
      return check_data(has_set_aside ? vouched_for_ : synced_) < synced_ ? "last batch set aside" : "nothing lost";
    } catch (const persistence::DamagedFolder& refusal) {
      if (!is_helpful_refusal(refusal.what(), name)) throw BrokenPromise{fmt::format("it says: {}", refusal.what())};
      return has_started ? "refused when the page was read" : "refused at the start";
    }
  }

  Random random_;
  Tally& tally_;
  TestBroker broker_;
  MemoryDisk& disk_ = broker_.disk();

  std::vector<Model> states_{1};  // After each number of steps, up to all that were sent.
  // How many steps must survive the process, a loss of power, and a flipped bit besides.
  size_t answered_ = 0;
  size_t synced_ = 0;
  size_t vouched_for_ = 0;
  size_t awaited_ = 0;

  // Of this life of the broker.
  uint64_t changes_to_crash_ = 0;
  uint64_t changes_to_trouble_ = 0;
  Trouble trouble_ = Trouble::none;
  bool trouble_has_come_ = false;
  bool is_recovering_ = false;
  bool is_writing_index_ = false;
  Bytes last_index_;
};

}  // namespace

void simulate(const SimulationPlan& plan, Tally& tally) {
  uint64_t seed = plan.first_seed;
  for (size_t left = plan.crashes; left > 0; ++seed) {
    Simulation simulation{seed, plan, tally};
    for (size_t crash = 1; crash <= SimulationPlan::crashes_per_seed && left > 0; ++crash, --left) {
      try {
        simulation.crash_once();
      } catch (const std::exception& error) {
        throw SimulationFailure{fmt::format("seed {}, crash {}: {}", seed, crash, error.what())};
      }
    }
  }
}

}  // namespace millrace::test
