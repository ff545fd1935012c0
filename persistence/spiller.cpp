#include "persistence/spiller.h"

#include <absl/container/flat_hash_map.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "persistence/task.h"

namespace millrace::persistence {
namespace {

using namespace std::chrono_literals;

// Shares of the limit, in hundredths. The allocator's own waste, and the program, come on top.
constexpr size_t spill_from = 75;
constexpr size_t slack_before_waiting = 10;
constexpr size_t least_for_pages = 3;  // Or else the pages that are in use would be written again for each batch.

constexpr size_t chunk_pages = 2048;
constexpr size_t chunk_bytes = 4 * mib;
constexpr size_t drop_steps_per_batch = 2048;
constexpr Duration chunk_poll_interval = 1ms;
constexpr Duration shortest_rest = 50us;
constexpr Duration longest_rest = 5ms;
constexpr Duration delay_after_failure = 1s;

size_t share_of(size_t limit, size_t hundredths) { return limit / 100 * hundredths; }

// Flows stay in the order of their first pages, so that keys of one page each lie as they were made.
void group_by_flow(std::vector<Ref<Page>>& pages) {
  absl::flat_hash_map<uint16_t, size_t> ranks;
  std::vector<std::vector<Ref<Page>>> flows;
  for (Ref<Page>& page : pages) {
    const size_t rank = ranks.try_emplace(page->flow(), flows.size()).first->second;
    (rank == flows.size() ? flows.emplace_back() : flows[rank]).push_back(std::move(page));
  }
  auto next = pages.begin();
  for (auto& flow : flows) next = std::ranges::move(flow, next).out;
}

}  // namespace

Spiller::Spiller(Disk& disk, ExtentStore& extents, const Clock& clock, const StorageOptions& options)
    : extents_{extents}, clock_{clock}, options_{options}, writer_{disk, extents.numbers(), options.segment_size} {
  maintain();
}

Spiller::~Spiller() {
  pool_.set_limit(SIZE_MAX, nullptr);
  pool_.forgive_owed();
}

size_t Spiller::memory_besides_pages() const {
  const size_t all = options_.memory_in_use();
  return all - std::min(all, pool_.resident_bytes());
}

size_t Spiller::page_budget() const {
  const size_t limit = options_.max_memory;
  if (limit == 0) return SIZE_MAX / 2;
  const size_t total = share_of(limit, spill_from);
  return std::max(total - std::min(total, memory_besides_pages()), share_of(limit, least_for_pages));
}

bool Spiller::is_exhausted() const {
  if (options_.max_memory == 0) return false;
  const size_t stuck = memory_besides_pages() + (retry_at_ ? pool_.changed_bytes() : 0);
  return stuck >= options_.max_memory;
}

void Spiller::maintain() {
  if (is_done(task_)) finish_chunk();
  const size_t budget = page_budget();
  const bool is_over = pool_.resident_bytes() > budget;
  is_dropping_ = pool_.drop_down_to(budget, drop_steps_per_batch) && pool_.resident_bytes() > budget;
  // With half the pages on disk already, there is time to tell which of those are in use, and no wait for room.
  const bool wants_room = is_over && pool_.changed_bytes() > budget / 2;
  if (const bool rests = writing_all_ && has_leisure_ && !wants_room; rests != rests_) rests_ = rests;
  if (!task_.valid() && (writing_all_ || (wants_room && may_try_writing()))) start_chunk();
  pool_.set_limit(budget + share_of(options_.max_memory, slack_before_waiting), this);
  pool_.relieve_if_full();
}

void Spiller::relieve() {
  const size_t budget = page_budget();
  const size_t slack = share_of(options_.max_memory, slack_before_waiting);
  // Each wait is a pause for every client, so it is for no more room than is needed to go on for a while.
  const size_t target = budget + slack - std::min(slack / 2, chunk_bytes);
  while (pool_.drop_down_to(target, SIZE_MAX), pool_.resident_bytes() > target) {
    if (!task_.valid() && may_try_writing()) start_chunk();
    if (!task_.valid()) break;
    finish_chunk();
  }
  // If pages cannot be written, this must not be tried again for each command.
  pool_.set_limit(std::max(budget + slack, pool_.resident_bytes() + slack / 4), this);
}

std::optional<Instant> Spiller::next_maintenance() const {
  if (is_dropping_) return Instant::min();
  if (task_.valid()) return clock_.monotonic() + chunk_poll_interval;
  return pool_.resident_bytes() > page_budget() ? retry_at_ : std::nullopt;
}

void Spiller::start_chunk() {
  if (!writing_all_ || pool_.owes_any())
    chunk_ = pool_.take_changed({chunk_pages, std::min(chunk_bytes, options_.segment_size)});
  is_last_of_all_ = writing_all_ && !pool_.owes_any();
  if (chunk_.empty() && !is_last_of_all_) return;
  group_by_flow(chunk_);
  std::vector<Image> images;
  images.reserve(chunk_.size());
  for (const Ref<Page>& page : chunk_) images.push_back(page->image());

  task_ = std::async(options_.background, &Spiller::write, this, std::move(images), is_last_of_all_);
}

// Runs in the background.
std::vector<Address> Spiller::write(const std::vector<Image>& images, bool closes) {
  std::vector<Address> addresses;
  addresses.reserve(images.size());
  for (const auto& [front, back] : images) {
    const auto start = rests_ ? std::optional{clock_.monotonic()} : std::nullopt;
    addresses.push_back(writer_.add(front, back));
    // Most pages are only gathered. After one that went to the disk, the log gets the disk to itself for as long.
    if (const Duration took = start ? clock_.monotonic() - *start : Duration{}; took >= shortest_rest) {
      std::this_thread::sleep_for(std::min(took, longest_rest));
    }
  }
  // The extents of a snapshot never change.
  closes ? writer_.close() : writer_.sync();
  return addresses;
}

void Spiller::finish_chunk() {
  rests_ = false;
  task_.wait();
  extents_.note(writer_.sizes());
  writer_.forget_sizes();
  try {
    const std::vector<Address> addresses = task_.get();
    for (size_t i = 0; i < chunk_.size(); ++i) {
      chunk_[i]->set_address(extents_.extent(addresses[i].extent), addresses[i].offset);
      progress_ += chunk_[i]->image_size();
    }
    retry_at_.reset();
    if (is_last_of_all_) writing_all_ = false;
  } catch (const DiskError& error) {
    if (!retry_at_ && !writing_all_)
      spdlog::warn("Pages stay in memory, since they cannot be written: {}", error.what());
    if (std::exchange(writing_all_, false)) all_failure_ = std::current_exception();
    writer_.abandon();
    pool_.forgive_owed();
    pool_.give_back(chunk_);
    retry_at_ = clock_.monotonic() + delay_after_failure;
  }
  chunk_.clear();
  extents_.set_open(writer_.open_extent());
}

void Spiller::start_writing_all() {
  pool_.owe_changed();
  writing_all_ = true;
  progress_ = 0;
  is_last_of_all_ = false;
  all_failure_ = nullptr;
  if (!task_.valid()) start_chunk();
}

bool Spiller::has_written_all() {
  if (all_failure_) std::rethrow_exception(std::exchange(all_failure_, nullptr));
  return !writing_all_;
}

void Spiller::finish_writing_all() {
  while (!has_written_all()) {
    if (!task_.valid()) start_chunk();
    finish_chunk();
  }
}

}  // namespace millrace::persistence
