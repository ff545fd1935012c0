#pragma once

#include <future>

#include "persistence/tools/tools.h"
#include "server/broker.h"
#include "server/moving/moving.h"
#include "tests/support/memory_disk.h"
#include "tests/support/test_broker.h"

namespace millrace::test {

/// Runs the data-folder tools on disks in memory. Each gives what it printed, or its error.
class FolderTools {
 public:
  static Bytes check(MemoryDisk& folder) {
    return run([&](const auto& bench, MemoryDisk& scratch) { check_folder(bench, folder, scratch); });
  }
  static Bytes repair(MemoryDisk& folder) {
    return run([&](const auto& bench, MemoryDisk& scratch) { repair_folder(bench, folder, scratch, [] {}); });
  }
  static Bytes log(MemoryDisk& folder, const persistence::LogFilter& filter = {}) {
    return run([&](const auto& bench, MemoryDisk& /*scratch*/) { print_log(bench, folder, filter); });
  }
  static Bytes backup(persistence::Disk& folder, MemoryDisk& copy) {
    return run([&](const auto& bench, MemoryDisk& /*scratch*/) { back_up(bench, folder, copy); });
  }
  static Bytes restore(MemoryDisk& folder, MemoryDisk& copy, const persistence::RestorePoint& point) {
    return run([&](const auto& bench, MemoryDisk& /*scratch*/) { restore_folder(bench, folder, copy, point); });
  }
  static Bytes export_to(MemoryDisk& folder, const Bytes& path) {
    return run([&](const auto& bench, MemoryDisk& scratch) {
      moving::export_data(bench, static_cast<const Registry&>(bench.catalog), folder, scratch, {path});
    });
  }

  /// What a broker that starts on the folder holds. The folder is not changed.
  static Bytes dump_of(MemoryDisk& folder, const FakeClock& clock) {
    return apart([&] {
      TestBroker other;
      other.clock = clock;
      start_on_copy(other, folder);
      return other.dump();
    });
  }

  static void start_on_copy(TestBroker& broker, persistence::Disk& folder) {
    broker.stop();
    for (const Bytes& name : broker.disk().list()) broker.disk().remove(name);
    copy_files(folder, broker.disk());
    broker.start();
  }

  static void copy_files(persistence::Disk& from, persistence::Disk& to) {
    for (const Bytes& name : from.list()) {
      const auto file = from.open(name, persistence::OpenMode::read);
      Bytes contents(file->size(), '\0');
      file->read(0, contents);
      to.open(name, persistence::OpenMode::write)->write_synced(0, contents);
    }
    to.sync_names();
  }

 private:
  // A thread has room for the pages of one keyspace, and this one's are the test's broker's.
  static Bytes apart(const std::function<Bytes()>& work) { return std::async(std::launch::async, work).get(); }

  static Bytes run(const std::function<void(const persistence::Workbench&, MemoryDisk&)>& tool) {
    return apart([&] {
      const FakeClock clock;
      const server::Broker features{{}, {.clock = clock, .entropy = [] { return 0; }}};
      MemoryDisk scratch;
      Bytes printed;
      try {
        tool({features.registry(), clock, 7, [&](View line) { printed.append(line) += '\n'; }}, scratch);
      } catch (const std::runtime_error& error) {
        printed.append("error: ").append(error.what());
      }
      return printed;
    });
  }
};

}  // namespace millrace::test
