#include "cluster/replication/wire.h"

namespace millrace::cluster::wire {

std::optional<Frame> Channel::next(size_t limit) {
  consumed_ += taken_;
  link_->consume(std::exchange(taken_, 0));
  const View bytes = link_->received();
  const size_t size = bytes.size() < prefix_size ? 0 : read_as<uint64_t>(&bytes[1]);
  if (size > limit) throw CorruptData{"a message is too large"};
  if (bytes.size() < prefix_size + size) {
    link_->set_window(std::max(prefix_size + size, Link::usual_window));
    return std::nullopt;
  }
  taken_ = prefix_size + size;
  return Frame{static_cast<uint8_t>(bytes.front()), bytes.substr(prefix_size, size)};
}

bool Channel::has_heard() {
  const uint64_t arrived = consumed_ + link_->received().size();
  return std::exchange(heard_, arrived) != arrived;
}

}  // namespace millrace::cluster::wire
