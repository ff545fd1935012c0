#include "persistence/snapshot.h"

#include <cassert>
#include <cereal/types/map.hpp>

#include "broker/store/page_pool.h"
#include "persistence/framed_file.h"
#include "persistence/progress.h"

// An index is frames of keys, each its database, type, name, expiry and what the value saves; an empty frame ends
// them. The last frame is the checkpoint, from which a lost manifest can be made again.
namespace millrace::persistence {
namespace {

constexpr size_t index_frame_size = 256 * kib;

/// Counts what a snapshot uses of each extent, and copies pages out of the sparse ones.
class ExtentCensus final : public PageSink {
 public:
  ExtentCensus(Disk& disk, const SnapshotPlan& plan, ExtentWriter& copies, std::stop_token stop)
      : plan_{plan}, originals_{disk}, copies_{copies}, stop_{std::move(stop)} {}

  Address store(const Page& page) override {
    if (stop_.stop_requested()) throw Cancelled{};
    Address address = page.address();
    assert(address.extent != 0);
    if (plan_.sparse.contains(address.extent)) {
      const std::span image{image_.room(page.image_size()), page.image_size()};
      originals_.read(address, image);
      address = copies_.add({image.data(), image.size()});
      files_.moved.push_back({&page, address});
    }
    files_.checkpoint.extents[address.extent].live += FrameWriter::overhead + page.image_size();
    return address;
  }

  SnapshotFiles finish() {
    copies_.close();
    for (auto& [number, use] : files_.checkpoint.extents) {
      use.size = (plan_.extents.contains(number) ? plan_.extents : copies_.sizes()).at(number);
    }
    return std::move(files_);
  }

 private:
  const SnapshotPlan& plan_;
  ExtentReader originals_;
  ExtentWriter& copies_;
  std::stop_token stop_;
  Buffer image_;
  SnapshotFiles files_{plan_.checkpoint};
};

Millis take_expiry(Reader& reader) {
  const auto time_before_never = reader.take<Millis>();
  if (time_before_never < 0) throw CorruptData{"an expiry is out of range"};
  return never - time_before_never;
}

}  // namespace

SnapshotFiles write_snapshot(Disk& disk, const SnapshotPlan& plan, ExtentWriter& copies, const std::stop_token& stop) {
  ExtentCensus extents{disk, plan, copies, stop};
  FrameWriter index{disk, index_file.name(plan.checkpoint.snapshot), index_file};
  Buffer frame;
  Writer writer{frame, &extents};
  const auto end_frame = [&] {
    index.add(frame.view());
    frame.truncate(0);
  };
  for (int db = 0; db < stored_database_count; ++db) {
    plan.contents[db].for_each([&](uint64_t /*hash*/, const Value& value) {
      writer(db, value.type().id, value.key(), never - value.expires_at());  // One byte for none.
      value.save(writer);
      if (frame.size() >= index_frame_size) end_frame();
    });
  }
  if (frame.size() > 0) end_frame();
  end_frame();

  SnapshotFiles files = extents.finish();
  writer(files.checkpoint);
  end_frame();
  index.finish();
  files.checkpoint.index_size = index.size();
  return files;
}

IndexEntry IndexEntry::take(Reader& reader, const Catalog& catalog) {
  const int db = take_database(reader);
  Ref<Value> value = catalog.type(reader.take<uint8_t>()).create();
  const auto key = reader.take<View>();
  const Millis expiry = take_expiry(reader);
  value->load(reader);
  return {db, key, expiry, std::move(value)};
}

void IndexEntry::install_in(Keyspace& keyspace) {
  keyspace.install({db, key}, std::move(value));
  if (expiry != never) keyspace.set_expiry({db, key}, expiry);
  PagePool::of_thread().relieve_if_full();
}

void load_snapshot(Disk& disk, const Checkpoint& checkpoint, const Catalog& catalog, PageSource& pages,
                   Keyspace& keyspace, const std::function<void()>& on_progress) {
  if (checkpoint.snapshot == 0) return;
  FrameReader index{disk, index_file.name(checkpoint.snapshot), index_file};
  Progress progress{"Loading the snapshot", checkpoint.index_size};
  try {
    for (View frame = index.next(); !frame.empty(); frame = index.next()) {
      for (Reader reader{frame, &pages}; !reader.done();) IndexEntry::take(reader, catalog).install_in(keyspace);
      progress.advance(frame.size());
      on_progress();
    }
    if (Reader{index.next()}.take<Checkpoint>().position != checkpoint.position)
      index.reject("it is of another snapshot");
  } catch (const CorruptData& error) {
    index.reject(error.what());
  }
}

}  // namespace millrace::persistence
