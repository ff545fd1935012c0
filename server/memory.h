#pragma once

#include <atomic>
#include <cstddef>

namespace millrace::server {

/// The machine's memory, or the least that a control group of this process is limited to.
size_t memory_size();

/// Kept by the program's own `new` and `delete`, which are in allocation.cpp.
inline std::atomic<size_t> allocated_bytes;
inline size_t heap_in_use() { return allocated_bytes.load(std::memory_order_relaxed); }

}  // namespace millrace::server
