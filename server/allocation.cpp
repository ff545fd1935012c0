// The program's `new` and `delete`, which count what is in use. The size of the process would not do for maxmemory: it
// does not fall when memory is freed. The allocator replaces every form, so each must be replaced here too.

#include <malloc.h>

#include <cstdlib>
#include <new>

#include "broker/base/bytes.h"
#include "server/memory.h"

namespace {

using millrace::server::allocated_bytes;
using std::align_val_t;
using std::nothrow_t;

void* counted(void* block) {
  allocated_bytes.fetch_add(malloc_usable_size(block), std::memory_order_relaxed);
  return block;
}

void* try_allocate(size_t size) { return counted(std::malloc(size)); }

void* try_allocate(size_t size, align_val_t alignment) {
  const auto unit = static_cast<size_t>(alignment);
  return counted(std::aligned_alloc(unit, millrace::round_up(size, unit)));
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc{}; }

void deallocate(void* block) {
  allocated_bytes.fetch_sub(malloc_usable_size(block), std::memory_order_relaxed);
  std::free(block);
}

}  // namespace

void* operator new(size_t size) { return or_throw(try_allocate(size)); }
void* operator new[](size_t size) { return or_throw(try_allocate(size)); }
void* operator new(size_t size, align_val_t alignment) { return or_throw(try_allocate(size, alignment)); }
void* operator new[](size_t size, align_val_t alignment) { return or_throw(try_allocate(size, alignment)); }
void* operator new(size_t size, const nothrow_t& /*tag*/) noexcept { return try_allocate(size); }
void* operator new[](size_t size, const nothrow_t& /*tag*/) noexcept { return try_allocate(size); }
void* operator new(size_t size, align_val_t alignment, const nothrow_t& /*tag*/) noexcept {
  return try_allocate(size, alignment);
}
void* operator new[](size_t size, align_val_t alignment, const nothrow_t& /*tag*/) noexcept {
  return try_allocate(size, alignment);
}

void operator delete(void* block) noexcept { deallocate(block); }
void operator delete[](void* block) noexcept { deallocate(block); }
void operator delete(void* block, size_t /*size*/) noexcept { deallocate(block); }
void operator delete[](void* block, size_t /*size*/) noexcept { deallocate(block); }
void operator delete(void* block, align_val_t /*alignment*/) noexcept { deallocate(block); }
void operator delete[](void* block, align_val_t /*alignment*/) noexcept { deallocate(block); }
void operator delete(void* block, size_t /*size*/, align_val_t /*alignment*/) noexcept { deallocate(block); }
void operator delete[](void* block, size_t /*size*/, align_val_t /*alignment*/) noexcept { deallocate(block); }
void operator delete(void* block, const nothrow_t& /*tag*/) noexcept { deallocate(block); }
void operator delete[](void* block, const nothrow_t& /*tag*/) noexcept { deallocate(block); }
void operator delete(void* block, align_val_t /*alignment*/, const nothrow_t& /*tag*/) noexcept { deallocate(block); }
void operator delete[](void* block, align_val_t /*alignment*/, const nothrow_t& /*tag*/) noexcept { deallocate(block); }
