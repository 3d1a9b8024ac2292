#include "core/memory/block_pool.hpp"

#include <bit>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/memory/spill.hpp"
#include "core/profile/events.hpp"
#include "core/profile/report.hpp"
#include "lmad/invariant.hpp"

namespace futhark_rt::core {
namespace {

constexpr int64_t kGranule = 256;
constexpr int64_t kAlwaysCloseBytes = 16 << 10;
constexpr int64_t kAlwaysKeptBytes = 64 << 20;
constexpr size_t kMaxIdleBlocks = 4096;
constexpr size_t kMaxRequest = size_t{1} << 60;

// Eight sizes to each doubling, so that a slowly growing array keeps finding its old blocks large enough.
int64_t size_class(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return lmad::round_up(std::max<int64_t>(bytes, 1), std::max(step, kGranule));
}

}  // namespace

BlockPool::BlockPool(MemorySource& source, const char* space, int64_t limit, int64_t unpooled_bytes,
                     EventLog& events)
    : source_(source),
      space_(space),
      is_on_device_(std::string_view(space) == kDeviceSpace),
      limit_(limit),
      unpooled_bytes_(unpooled_bytes),
      events_(events),
      counts_unpooled_(limit != 0 || events.may_record()) {}

BlockPool::~BlockPool() {
  clear();
  for (const auto& [memory, block] : live_) give_back(block);
}

Handle BlockPool::allocate_or_explain(size_t request, int owner) {
  if (request > kMaxRequest)
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "out of memory in {}: cannot allocate {} bytes{}", space_, request,
                request >= INT64_MAX ? " or more: the size overflows" : "");
  const auto bytes = static_cast<int64_t>(request);
  if (is_inherited())
    throw Error(FUTHARK_RT_UNAVAILABLE,
                "this context was made before the process forked, and its driver does not survive a fork: "
                "fork first, or exec in the child");
  try {
    return allocate_counted(bytes, owner, Attempt::roomy);
  } catch (const Error& error) {
    if (error.status() != FUTHARK_RT_OUT_OF_MEMORY) throw;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the second attempt reports it
  }
  drop_idle_blocks();
  if (other_ != nullptr) other_->clear();
  try {
    return allocate_counted(bytes, owner, spill_ != nullptr ? Attempt::spilling : Attempt::exact);
  } catch (const Error& error) {
    if (error.status() != FUTHARK_RT_OUT_OF_MEMORY) throw;
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "out of memory in {}: cannot allocate {} bytes: {}", space_, bytes,
                error.what());
  } catch (const std::bad_alloc&) {
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "out of host memory while allocating {} bytes in {}", bytes,
                space_);
  }
}

Handle BlockPool::allocate_counted(int64_t bytes, int owner, Attempt attempt) {
  if (bytes < unpooled_bytes_) return allocate_unpooled(bytes);
  const std::lock_guard lock(mutex_);
  Block block = take(bytes, owner, attempt);
  block.owner = owner;
  FUTHARK_RT_INVARIANT(block.capacity >= bytes && !live_.contains(block.memory));
  try {
    if (spare_node_) {
      std::tie(spare_node_.key(), spare_node_.mapped()) = std::pair(block.memory, block);
      live_.insert(std::exchange(spare_node_, {}));
    } else {
      live_.emplace(block.memory, block);
    }
  } catch (...) {
    give_back(block);
    throw;
  }
  live_bytes_ += block.capacity;
  peak_live_bytes_ = std::max(peak_live_bytes_, live_bytes_);
  count_use(block.memory, bytes);
  FUTHARK_RT_INVARIANT(books_balance());
  return block.memory;
}

Handle BlockPool::allocate_unpooled(int64_t bytes) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (limit_ != 0) {
    lock.lock();
    make_room(bytes);
  }
  void* memory = malloc_apart(static_cast<size_t>(bytes));
  if (memory == nullptr) throw Error(FUTHARK_RT_OUT_OF_MEMORY, "malloc failed");
  if (limit_ != 0) held_ += bytes;
  if (counts_unpooled_) count_use(reinterpret_cast<Handle>(memory), bytes);
  return reinterpret_cast<Handle>(memory);
}

template <typename Test>
void BlockPool::release_idle_if(const Test& test) noexcept {
  std::erase_if(idle_, [&](const Block& block) {
    if (!test(block)) return false;
    give_back(block);
    return true;
  });
}

BlockPool::Block BlockPool::take(int64_t bytes, int owner, Attempt attempt) {
  // Under a limit, a roomy block in use would take from what the program may still ask for.
  const bool exactly = attempt != Attempt::roomy || limit_ != 0;
  const int64_t least = lmad::round_up(std::max<int64_t>(bytes, 1), kGranule);
  const int64_t wanted = exactly ? least : size_class(bytes);
  const auto is_own = [&](const Block& block) { return owner != 0 && block.owner == owner && !exactly; };
  const int64_t most = exactly ? wanted : std::max(2 * bytes, kAlwaysCloseBytes);
  auto best = idle_.rend();
  for (auto block = idle_.rbegin(); block != idle_.rend(); ++block) {
    if (block->capacity < bytes || (block->capacity > most && !is_own(*block))) continue;
    if (best == idle_.rend() || block->capacity < best->capacity) best = block;
    if (block->capacity <= wanted) break;
  }
  if (best != idle_.rend()) {
    hits_.store(hits_ + 1, std::memory_order_relaxed);
    const Block block = *best;
    idle_.erase(std::next(best).base());
    return block;
  }

  ++misses_;
  evict_down_to(std::max(2 * std::max(peak_live_bytes_, live_bytes_ + wanted), kAlwaysKeptBytes) - wanted);
  if (limit_ != 0) make_room(wanted);
  if (const Handle grown = grow_an_idle_block(wanted, owner)) return {grown, wanted};
  release_idle_if(is_own);
  // Room to spare would make the last huge page resident as a whole.
  return fetch(source_.can_grow(least) ? least : wanted, attempt);
}

// A block that is nearly large enough still serves its old requests afterwards, so nothing is lost.
Handle BlockPool::grow_an_idle_block(int64_t wanted, int owner) {
  const auto block = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Block& b) {
    return b.capacity < wanted && (3 * b.capacity >= 2 * wanted || (owner != 0 && b.owner == owner));
  });
  const Handle grown = block == idle_.rend() ? 0 : source_.grow(block->memory, block->capacity, wanted);
  if (grown == 0) return 0;
  held_ += wanted - block->capacity;
  idle_.erase(std::next(block).base());
  return grown;
}

BlockPool::Block BlockPool::fetch(int64_t bytes, Attempt attempt) {
  Block block{0, bytes};
  try {
    block.memory = source_.allocate(bytes);
  } catch (const Error& error) {
    if (attempt != Attempt::spilling || error.status() != FUTHARK_RT_OUT_OF_MEMORY) throw;
    block.memory = spill_->allocate(bytes);
  }
  held_ += bytes;
  return block;
}

void BlockPool::give_back(const Block& block) noexcept {
  if (spill_ == nullptr || !spill_->take_back(block.memory)) source_.release(block.memory, block.capacity);
  held_ -= block.capacity;
}

void BlockPool::make_room(int64_t bytes) {
  evict_down_to(limit_ - bytes);
  if (held_ + bytes > limit_)
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "{} are in use, and the limit (FUTHARK_RT_MEMORY_LIMIT) is {}",
                held_, limit_);
}

void BlockPool::evict_down_to(int64_t held) noexcept {
  auto kept = idle_.begin();
  for (; kept != idle_.end() && held_ > held; ++kept) {
    source_.release(kept->memory, kept->capacity);
    held_ -= kept->capacity;
  }
  idle_.erase(idle_.begin(), kept);
}

void BlockPool::free_counted(Handle memory, size_t request) noexcept {
  const auto bytes = static_cast<int64_t>(request);
  if (is_inherited()) return;
  if (bytes < unpooled_bytes_) {
    count_use(memory, -bytes);
    free_apart(memory);
    if (limit_ == 0) return;
    const std::lock_guard lock(mutex_);
    held_ -= bytes;
    return;
  }
  const std::lock_guard lock(mutex_);
  const auto found = live_.find(memory);
  if (found == live_.end()) return;
  const Block block = found->second;
  spare_node_ = live_.extract(found);
  live_bytes_ -= block.capacity;
  count_use(memory, -bytes);
  if (spill_ != nullptr && spill_->take_back(memory)) {
    held_ -= block.capacity;
    return;
  }
  if (idle_.size() == kMaxIdleBlocks) evict_down_to(held_ - 1);
  try {
    idle_.push_back(block);
  } catch (const std::bad_alloc&) {
    give_back(block);
  }
  FUTHARK_RT_INVARIANT(books_balance());
}

PoolStats BlockPool::stats() const {
  return {peak_requested_, hits_, misses_, spill_ != nullptr ? spill_->peak_bytes() : 0};
}

int64_t BlockPool::capacity_of(Handle memory) {
  if (is_inherited()) return 0;
  const std::lock_guard lock(mutex_);
  const auto found = live_.find(memory);
  return found != live_.end() ? found->second.capacity : 0;
}

void BlockPool::clear() noexcept {
  if (is_inherited()) return;
  drop_idle_blocks();
  const std::lock_guard lock(mutex_);
  if (spill_ != nullptr) spill_->release_idle();
}

void BlockPool::release_scratch(int64_t bytes) noexcept {
  if (is_inherited()) return;
  const std::lock_guard lock(mutex_);
  const int64_t kept = held_ - bytes;
  release_idle_if([&](const Block& block) { return block.owner != 0 && held_ > kept; });
  FUTHARK_RT_INVARIANT(books_balance());
}

void BlockPool::drop_idle_blocks() noexcept {
  const std::lock_guard lock(mutex_);
  evict_down_to(0);
  peak_live_bytes_ = live_bytes_;
  FUTHARK_RT_INVARIANT(idle_.empty() && books_balance());
}

// In a forked child, a thread that no longer exists may hold the lock.
bool BlockPool::is_inherited() const {
  return source_.is_inherited() || (other_ != nullptr && other_->source_.is_inherited());
}

bool BlockPool::books_balance() const {
  int64_t pooled = live_bytes_;
  for (const Block& block : idle_) {
    if (live_.contains(block.memory)) return false;
    pooled += block.capacity;
  }
  const bool within_limit = limit_ == 0 ? held_ == pooled : pooled <= held_ && held_ <= limit_;
  return within_limit && live_.empty() == (live_bytes_ == 0) && live_bytes_ <= peak_live_bytes_ &&
         idle_.size() <= kMaxIdleBlocks;
}

void BlockPool::count_use(Handle memory, int64_t change) noexcept {
  const int64_t now = requested_.fetch_add(change, std::memory_order_relaxed) + change;
  int64_t peak = peak_requested_.load(std::memory_order_relaxed);
  while (now > peak && !peak_requested_.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
  }
  events_.sample_memory(space_, is_on_device_, now, change, memory);
}

}  // namespace futhark_rt::core
