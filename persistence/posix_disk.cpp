#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <optional>

#include "persistence/disk.h"

namespace millrace::persistence {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(View action, const fs::path& path, int error) {
  const Bytes message = fmt::format("cannot {} {}: {}", action, path.native(), std::generic_category().message(error));
  if (error == EMFILE || error == ENFILE) throw OutOfDescriptors{message};
  // After a failed sync, for whatever cause, the kernel may have dropped what it could not write.
  if ((error == ENOSPC || error == EDQUOT) && action != "sync") throw DiskFull{message};
  throw DiskError{message};
}

class Descriptor {
 public:
  Descriptor(int fd, fs::path path) : fd_{fd}, path_{std::move(path)} {
    if (fd < 0) fail("open", path_, errno);
  }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { ::close(fd_); }

  int fd() const { return fd_; }
  const fs::path& path() const { return path_; }

  size_t check(View action, auto system_call) const {
    const auto result = TEMP_FAILURE_RETRY(system_call());
    if (result < 0) fail(action, path_, errno);
    return result;
  }

 private:
  int fd_;
  fs::path path_;
};

// Filling the kernel's cache costs the caller more than the reads that follow, so it has a thread of its own.
class Prefetcher {
 public:
  void request(std::shared_ptr<Descriptor> file, size_t offset, size_t size) {
    if (waiting_ >= most_waiting) return;
    ++waiting_;
    std::call_once(started_, [&] { thread_.emplace(1); });
    asio::post(*thread_, [this, file = std::move(file), offset, size] {
      for (size_t done = 0; done < size; done += step) {
        const auto length = static_cast<off_t>(std::min(step, size - done));
        ::posix_fadvise(file->fd(), static_cast<off_t>(offset + done), length, POSIX_FADV_WILLNEED);
      }
      --waiting_;
    });
  }

 private:
  static constexpr size_t most_waiting = 32;  // Each keeps a file open.
  static constexpr size_t step = 128 * kib;   // The kernel takes no more at once than it would read ahead by itself.

  std::atomic<size_t> waiting_ = 0;
  std::once_flag started_;
  std::optional<asio::thread_pool> thread_;
};

class PosixFile final : public File {
 public:
  PosixFile(int fd, fs::path path, Prefetcher& prefetcher)
      : shared_file_{std::make_shared<Descriptor>(fd, std::move(path))}, prefetcher_{prefetcher} {}

  size_t size() override {
    return file_.check("measure", [&] { return ::lseek(file_.fd(), 0, SEEK_END); });
  }

  size_t read(size_t offset, std::span<char> bytes) override {
    size_t done = 0;
    while (done < bytes.size()) {
      const size_t count = file_.check("read", [&] {
        return ::pread(file_.fd(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
      });
      if (count == 0) break;
      done += count;
    }
    return done;
  }

  void read_ahead(size_t offset, size_t size) override { prefetcher_.request(shared_file_, offset, size); }

  void write(size_t offset, View bytes) override { write_all(offset, bytes, 0); }
  void write_synced(size_t offset, View bytes) override { write_all(offset, bytes, RWF_DSYNC); }

  void allocate(size_t offset, size_t size) override {
    file_.check("allocate", [&] {
      const int result =
          ::fallocate(file_.fd(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset), static_cast<off_t>(size));
      return result != 0 && errno == EOPNOTSUPP ? 0 : result;
    });
  }
  void truncate(size_t size) override {
    file_.check("truncate", [&] { return ::ftruncate(file_.fd(), static_cast<off_t>(size)); });
  }
  void sync() override {
    file_.check("sync", [&] { return ::fdatasync(file_.fd()); });
  }

 private:
  void write_all(size_t offset, View bytes, int flags) {
    for (size_t done = 0; done < bytes.size();) {
      const iovec rest{const_cast<char*>(&bytes[done]), bytes.size() - done};
      done += file_.check("write",
                          [&] { return ::pwritev2(file_.fd(), &rest, 1, static_cast<off_t>(offset + done), flags); });
    }
  }

  std::shared_ptr<Descriptor> shared_file_;
  const Descriptor& file_ = *shared_file_;
  Prefetcher& prefetcher_;
};

int open_directory(const fs::path& path) { return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

void sync_directory(const Descriptor& directory) {
  directory.check("sync", [&] { return ::fsync(directory.fd()); });
}

// A new folder's own name must be synced too, or a loss of power could take all that is in it.
void create_durably(const fs::path& folder) {
  if (::access(folder.c_str(), F_OK) == 0) return;
  const fs::path parent = folder.parent_path();
  create_durably(parent);
  if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail("create the folder", folder, errno);
  sync_directory({open_directory(parent), parent});
}

// A filesystem may have the device discard a file's blocks as it frees them. For a whole extent that takes tens of
// milliseconds, and the log's next write would wait behind it. A failure here only leaves the rest to be freed at once.
void free_in_steps(const Descriptor& removed) {
  constexpr off_t step = mib;
  struct stat status{};
  // A backup may have linked the file, or be reading it. The lease is granted only if nobody else has it open.
  if (::fstat(removed.fd(), &status) != 0 || status.st_nlink > 0) return;
  // An open that races with it raises a signal, which must be one that is ignored.
  if (::fcntl(removed.fd(), F_SETSIG, SIGURG) != 0) return;
  if (::fcntl(removed.fd(), F_SETLEASE, F_WRLCK) != 0 || ::fcntl(removed.fd(), F_SETLEASE, F_UNLCK) != 0) return;
  for (off_t size = status.st_size - step; size > 0 && ::ftruncate(removed.fd(), size) == 0;) size -= step;
}

class PosixDisk final : public Disk {
 public:
  explicit PosixDisk(const fs::path& path) : folder_{open_directory(path), path} {}

  void lock() {
    const fs::path& path = folder_.path();
    if (::access(path.c_str(), W_OK) != 0) fail("write in the data folder", path, errno);
    if (::flock(folder_.fd(), LOCK_EX | LOCK_NB) == 0) return;
    if (errno != EWOULDBLOCK) fail("lock", path, errno);
    throw DiskError{fmt::format(
        "the data folder {} is in use by another server; stop that one, or choose another --dir", path.native())};
  }

  std::unique_ptr<File> open(const Bytes& name, OpenMode mode) override {
    const int flags = O_CLOEXEC | (mode == OpenMode::read ? O_RDONLY : O_RDWR | O_CREAT);
    const fs::path path = path_of(name);
    const int fd = ::openat(folder_.fd(), name.c_str(), flags, S_IRUSR | S_IWUSR);
    auto file = std::make_unique<PosixFile>(fd, path, prefetcher_);
    // Some filesystems refuse direct I/O. Writes are as safe without it, only slower.
    if (mode == OpenMode::write_direct) ::fcntl(fd, F_SETFL, O_DIRECT);
    return file;
  }

  std::vector<Bytes> list() override {
    std::vector<Bytes> names;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator{folder_.path(), error}) names.push_back(entry.path().filename());
    if (error) fail("list", folder_.path(), error.value());
    return names;
  }

  void rename(const Bytes& from, const Bytes& to) override {
    if (::renameat(folder_.fd(), from.c_str(), folder_.fd(), to.c_str()) != 0) fail("rename", path_of(from), errno);
  }
  void remove(const Bytes& name) override {
    const int fd = ::openat(folder_.fd(), name.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    const auto file = fd < 0 ? nullptr : std::make_unique<Descriptor>(fd, path_of(name));
    if (::unlinkat(folder_.fd(), name.c_str(), 0) != 0) fail("remove", path_of(name), errno);
    if (file) free_in_steps(*file);
  }
  void sync_names() override { sync_directory(folder_); }
  size_t free_space() override {
    struct statvfs filesystem{};
    folder_.check("measure", [&] { return ::fstatvfs(folder_.fd(), &filesystem); });
    return filesystem.f_bavail * filesystem.f_frsize;
  }
  Bytes path_of(const Bytes& name) const override { return folder_.path() / name; }

 private:
  Descriptor folder_;
  Prefetcher prefetcher_;
};

}  // namespace

std::unique_ptr<Disk> open_folder(const Bytes& path) {
  const fs::path folder = fs::absolute(path);
  create_durably(folder);
  auto disk = std::make_unique<PosixDisk>(fs::canonical(folder));
  disk->lock();
  return disk;
}

std::unique_ptr<Disk> view_folder(const Bytes& path) { return std::make_unique<PosixDisk>(path); }

}  // namespace millrace::persistence
