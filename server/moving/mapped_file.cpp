#include "server/moving/mapped_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace millrace::moving {

MappedFile::MappedFile(std::filesystem::path path) : path_{std::move(path)} {
  const auto fail = [&] { throw std::system_error{errno, std::generic_category(), "cannot read " + path_.native()}; };
  const int fd = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) fail();
  const absl::Cleanup close = [&] { ::close(fd); };
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail();
  if (!S_ISREG(status.st_mode)) throw std::runtime_error{path_.native() + " is not a regular file"};
  if (status.st_size == 0) return;
  void* const data = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (data == MAP_FAILED) fail();
  data_ = static_cast<char*>(data);
  size_ = status.st_size;
  ::madvise(data_, size_, MADV_SEQUENTIAL);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

void MappedFile::release_before(size_t offset) {
  const size_t end = offset / mib * mib;
  if (end <= released_) return;
  ::madvise(data_ + released_, end - released_, MADV_DONTNEED);
  released_ = end;
}

}  // namespace millrace::moving
