#pragma once

#include <unistd.h>

#include <string>
#include <system_error>
#include <utility>

namespace millrace::group {

[[noreturn]] inline void throw_errno(const std::string& what) {
  throw std::system_error{errno, std::generic_category(), what};
}

class Descriptor {
 public:
  /// Takes what a system call has returned, and throws with `failure` if that is no descriptor.
  Descriptor(int number, const std::string& failure) : number_{number} {
    if (number < 0) throw_errno(failure);
  }
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace millrace::group
