#include "broker/resp/output.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr size_t max_slab_size = 64 * kib;
// Leaves room for the shared pointer's counts inside the allocator's size class.
constexpr size_t slab_overhead = 64;

}  // namespace

template <class T>
struct Output::CountingAllocator {
  using value_type = T;

  CountingAllocator() = default;
  template <class Other>
  explicit CountingAllocator(const CountingAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    thread_usage.held += count * sizeof(T);
    thread_usage.allocated += count * sizeof(T);
    return std::allocator<T>{}.allocate(count);
  }
  void deallocate(T* block, size_t count) {
    thread_usage.held -= count * sizeof(T);
    std::allocator<T>{}.deallocate(block, count);
  }
  bool operator==(const CountingAllocator&) const = default;
};

void Output::start_slab(size_t needed) {
  if (guard_) guard_->before_growth(needed);
  seal();
  const size_t wanted = std::clamp(std::bit_ceil(size() * 4), min_slab_size_, max_slab_size) - slab_overhead;
  const size_t capacity = std::max(needed, wanted);
  slab_ = std::allocate_shared_for_overwrite<char[]>(CountingAllocator<char>{}, capacity);
  unsealed_ = cursor_ = slab_.get();
  limit_ = cursor_ + capacity;
}

void Output::seal() {
  if (cursor_ == unsealed_) return;
  add_slice(slab_, {unsealed_, cursor_});
  unsealed_ = cursor_;
}

void Output::add_slice(const Slab& slab, View bytes) {
  sealed_size_ += bytes.size();
  if (first_ < slices_.size()) {
    if (Slice& last = slices_.back(); last.slab == slab && last.bytes.end() == bytes.begin()) {
      last.bytes = {last.bytes.begin(), bytes.end()};
      return;
    }
  }
  slices_.push_back({slab, bytes});
}

void Output::share(Output& source) {
  seal();
  source.seal();
  for (const Slice& slice : std::span{source.slices_}.subspan(source.first_)) add_slice(slice.slab, slice.bytes);
}

void Output::copy(Output& source) {
  source.seal();
  for (const Slice& slice : std::span{source.slices_}.subspan(source.first_)) append(slice.bytes);
}

size_t Output::gather(std::span<View> pieces, size_t max_bytes) {
  seal();
  size_t count = 0;
  for (; count < pieces.size() && first_ + count < slices_.size() && max_bytes > 0; ++count) {
    pieces[count] = slices_[first_ + count].bytes.substr(0, max_bytes);
    max_bytes -= pieces[count].size();
  }
  return count;
}

void Output::consume(size_t count) {
  seal();
  sealed_size_ -= count;
  for (; first_ < slices_.size() && count >= slices_[first_].bytes.size(); ++first_) {
    count -= slices_[first_].bytes.size();
    slices_[first_].slab.reset();
  }
  if (count > 0) slices_[first_].bytes.remove_prefix(count);
  if (first_ * 2 >= slices_.size()) {
    slices_.erase(slices_.begin(), slices_.begin() + static_cast<ptrdiff_t>(first_));
    first_ = 0;
  }
  if (empty()) {
    // An idle connection holds no slab.
    slab_.reset();
    unsealed_ = cursor_ = limit_ = nullptr;
  }
}

void Output::truncate(size_t size) {
  seal();
  while (sealed_size_ > size) {
    View& last = slices_.back().bytes;
    const size_t cut = std::min(last.size(), sealed_size_ - size);
    last.remove_suffix(cut);
    sealed_size_ -= cut;
    if (last.empty()) slices_.pop_back();
  }
}

void Output::clear() {
  slices_.clear();
  first_ = 0;
  sealed_size_ = 0;
  unsealed_ = cursor_;
}

}  // namespace millrace
