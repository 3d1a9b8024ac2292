// Decides how finely to cut a parallel loop, from what its iterations cost when it last ran.
#include <bit>
#include <exception>

#include "backends/cpu/cpu_count.hpp"
#include "backends/cpu/pieces.hpp"
#include "backends/cpu/run_sampler.hpp"
#include "backends/cpu/thread_limit.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "core/backend.hpp"
#include "core/profile/events.hpp"
#include "lmad/invariant.hpp"

namespace futhark_rt::core {
namespace {

// Several times what a fork and join costs. A nested loop competes with its siblings, so it needs more.
constexpr double kMinSubtaskNs = 4'000;
constexpr double kMinNestedSubtaskNs = 20'000;
// Long loops are cut finer than one subtask a thread, to even out uneven work.
constexpr double kBalancingSubtaskNs = 40'000;
constexpr int kMaxSubtasksPerThread = 16;
// Loops that may be cut anywhere go in chunks this long, as each call of a body may allocate its scratch
// arrays.
constexpr int64_t kChunkNs = 16'000;
constexpr double kCostUnitsPerNs = 1024;
constexpr int64_t kLongShareNs = 200'000;
// Shorter loops are too noisy to try fewer threads on.
constexpr double kMinLimitedLoopNs = 400'000;

// Flags that split() leaves for run(), beside the caller's.
constexpr int kHasLimit = 1 << 8;
constexpr int kProbes = 1 << 9;
constexpr int kThreadsShift = 16;

// Work that other threads did for loops started on this one, less the time it waited for them.
thread_local int64_t delegated_ns = 0;
thread_local RunSampler sampler;

struct Timing {
  int64_t began;
  int64_t ended;
  int64_t work_ns;  // of all threads
};

template <class Work>
Timing timed(const Work& work) {
  const int64_t delegated_before = delegated_ns;
  const int64_t began = now_ns();
  work();
  const int64_t ended = now_ns();
  return {began, ended, ended - began + delegated_ns - delegated_before};
}

template <class Work>
int64_t work_ns(const Work& work) {
  return timed(work).work_ns;
}

// A loop's slot holds the cost of an iteration, and above that a number of runs for which it is to be shared
// however cheap it looks.
constexpr int kCreditShift = 48;
constexpr int64_t kCostMask = (int64_t{1} << kCreditShift) - 1;
constexpr int64_t kMostCredit = (1 << 15) - 1;

int64_t slot_of(int64_t* cost) { return std::atomic_ref(*cost).load(std::memory_order_relaxed); }
double cost_ns(int64_t* cost) { return static_cast<double>(slot_of(cost) & kCostMask) / kCostUnitsPerNs; }
int64_t credit_of(int64_t* cost) { return slot_of(cost) >> kCreditShift; }

// Rises at once and falls slowly, as running a long loop serially is the dearer mistake. A loop that is far
// dearer than expected may be so again, so sharing its cheap runs may cost up to a part of that run's time.
// Small changes are not stored, because nested loops share the slot between threads.
void update_cost(int64_t* cost, int64_t ns, int64_t iterations, bool is_nested) {
  constexpr double kSurprise = 16;
  if (iterations <= 0) return;
  const double before = cost_ns(cost);
  const double measured = static_cast<double>(ns) / static_cast<double>(iterations);
  const int64_t had_credit = credit_of(cost);
  if (measured > before * 0.8 && measured < before * 1.25 && had_credit == 0) return;
  const bool surprises = !is_nested && before > 0 && measured > kSurprise * before;
  const auto earned = static_cast<int64_t>(surprises ? static_cast<double>(ns) / (4 * kMinSubtaskNs) : 0);
  const int64_t credit = std::min(std::max(had_credit - 1, earned), kMostCredit);
  const auto after = static_cast<int64_t>(std::max(measured, (3 * before + measured) / 4) * kCostUnitsPerNs);
  std::atomic_ref(*cost).store(credit << kCreditShift | std::min(after + 1, kCostMask),
                               std::memory_order_relaxed);
}

class PoolScheduler final : public Scheduler {
 public:
  PoolScheduler(int threads, const Settings& settings)
      : threads_(std::min(threads, ThreadPool::kMaxThreads)),
        spin_ns_(settings.spin_us * 1000),
        adapts_(settings.adapt),
        pool_(new ThreadPool(threads_, spin_ns_)) {}
  PoolScheduler(const PoolScheduler&) = delete;
  ~PoolScheduler() override {
    if (!pool_.load()->is_inherited()) delete pool_.load();
  }

  int count() const override { return threads_; }
  void expect_loops(bool expected) noexcept override {
    sampler.begin_call();
    pool_.load()->expect_jobs(expected);
  }
  bool runs_alone() const noexcept override { return adapts_ && !nested(); }

  void for_each(int64_t pieces, FunctionRef<void(int64_t)> body) override {
    const auto shares = static_cast<int>(std::min<int64_t>(pieces, count()));
    std::atomic<int64_t> next = shares;
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    // A transfer to a device calls this under the backend's lock.
    fork(shares, ThreadPool::Waiting::idles, [&](int share) {
      try {
        for (int64_t piece = share; piece < pieces && !failed; piece = next++) body(piece);
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
  }

  futhark_rt_split split(int64_t iterations, int flags, int64_t* cost) noexcept override {
    int threads = count();
    if (threads == 1 || iterations <= 0) return {1, flags, 0, cost};
    const double total_ns = cost_ns(cost) * static_cast<double>(iterations);
    const bool is_nested = nested();
    if (adapts_ && !is_nested && (flags & FUTHARK_RT_LOOP_MORE_SUBTASKS) != 0 &&
        total_ns > kMinLimitedLoopNs && iterations >= int64_t{threads} * kMaxSubtasksPerThread) {
      limits_.with(cost, threads, [&](const ThreadLimit& limit) {
        threads = limit.threads();
        flags |= kHasLimit | (limit.wants_probe() ? kProbes : 0) | threads << kThreadsShift;
      });
      if ((flags & kProbes) != 0) return {threads * kMaxSubtasksPerThread, flags, 0, cost};
      if (threads == 1) return {1, flags, 0, cost};
    }
    const double wanted = total_ns == 0 || credit_of(cost) > 0
                              ? threads
                              : total_ns / (is_nested ? kMinNestedSubtaskNs : kMinSubtaskNs);
    // Neighbouring loops over one array then mostly agree on which thread has which part.
    const int useful_threads =
        wanted >= 0.6 * threads
            ? threads
            : static_cast<int>(std::bit_floor(std::max(static_cast<unsigned>(wanted), 1U)));
    int64_t subtasks = useful_threads;
    if ((flags & FUTHARK_RT_LOOP_MORE_SUBTASKS) != 0)
      subtasks *= static_cast<int>(
          std::clamp<double>(total_ns / threads / kBalancingSubtaskNs, 1, kMaxSubtasksPerThread));
    subtasks = std::min(subtasks, iterations);
    return {static_cast<int>(subtasks), flags,
            static_cast<int>(std::max<int64_t>(useful_threads - subtasks, 0)), cost};
  }

  int run(const futhark_rt_split& split, int64_t iterations, Body body, void* user) noexcept override {
    FUTHARK_RT_INVARIANT(split.subtasks >= 1);
    const bool has_limit = (split.flags & kHasLimit) != 0;
    if (split.subtasks == 1 && !has_limit && (count() == 1 || (cost_ns(split.cost) != 0 && sampler.skips())))
      return body(user, 0, iterations, 0, 0);
    int result = 0;
    double slowdown = 0;
    const auto [began, ended, ns] = timed([&] {
      result = split.subtasks == 1 ? body(user, 0, iterations, 0, 0)
                                   : run_shared(split, iterations, body, user, slowdown);
    });
    sampler.note_timed(began, ended);
    if (has_limit && result == 0) {
      const double each_ns = static_cast<double>(ended - began) / static_cast<double>(iterations);
      limits_.with(split.cost, count(), [&](ThreadLimit& limit) { limit.record(each_ns, slowdown); });
    }
    update_cost(split.cost, ns, iterations, nested());
    return result;
  }

 private:
  bool nested() const { return pool_.load(std::memory_order_acquire)->nested(); }

  // A forked child gets workers of its own. Null if there is no memory for them.
  ThreadPool* live_pool() noexcept {
    ThreadPool* pool = pool_.load(std::memory_order_acquire);
    if (!pool->is_inherited()) return pool;
    std::unique_ptr<ThreadPool> fresh;
    best_effort([&] { fresh = std::make_unique<ThreadPool>(threads_, spin_ns_); });
    if (fresh == nullptr) return nullptr;
    return pool_.compare_exchange_strong(pool, fresh.get()) ? fresh.release() : pool;
  }

  template <class Share>
  void fork(int shares, ThreadPool::Waiting waiting, const Share& share) {
    ThreadPool* pool = live_pool();
    if (pool == nullptr) {
      for (int index = 0; index < shares; ++index) share(index);
      return;
    }
    // Short shares are taken to be like the first: adding up their times would cost more than it tells.
    alignas(64) std::atomic<int64_t> long_ns = 0;
    int64_t first_ns = 0;
    const int64_t own_ns = work_ns([&] {
      pool->run(
          shares,
          [&long_ns, &first_ns, share](int index) {
            const int64_t ns = work_ns([&] { share(index); });
            if (ns > kLongShareNs) long_ns.fetch_add(ns, std::memory_order_relaxed);
            if (index == 0) first_ns = std::min(ns, kLongShareNs);
          },
          waiting);
    });
    delegated_ns += std::max(long_ns.load(std::memory_order_relaxed), first_ns * shares) - own_ns;
  }

  static int64_t largest_chunk(const futhark_rt_split& split, int64_t iterations) {
    return std::max<int64_t>(iterations / split.subtasks / (cost_ns(split.cost) == 0 ? 64 : 16), 1);
  }

  static int64_t chunk_size(const futhark_rt_split& split, int64_t iterations) {
    const double each_ns = cost_ns(split.cost);
    const int64_t most = largest_chunk(split, iterations);
    if (each_ns == 0) return most;
    const double wanted = kChunkNs / each_ns;
    return wanted < static_cast<double>(most) ? static_cast<int64_t>(wanted) + 1 : most;
  }

  // The cost comes from earlier runs, whose iterations may have been far dearer. So a share takes several
  // chunks at a time for as long as they turn out short.
  template <class RunNext>
  static void run_in_batches(int64_t most, const RunNext& run_next) {
    int64_t batch = 1;
    for (int64_t began = now_ns(); run_next(batch);) {
      const int64_t ended = now_ns();
      if (ended - began < kChunkNs / 2) batch = std::min(2 * batch, most);
      if (ended - began > kChunkNs * 2) batch = std::max<int64_t>(batch / 2, 1);
      began = ended;
    }
  }

  // A probe runs pieces 0 and 3 before the fork, and sets `slowdown` to how much longer 1 and 2 take in
  // company. Work that grows or shrinks along the loop then does not look like contention.
  int run_shared(const futhark_rt_split& split, int64_t iterations, Body body, void* user, double& slowdown) {
    const int subtasks = split.subtasks;
    const int shares =
        std::min(subtasks, (split.flags & kHasLimit) != 0 ? split.flags >> kThreadsShift : count());
    const bool any_split = (split.flags & FUTHARK_RT_LOOP_ANY_SPLIT) != 0;
    const bool probes = (split.flags & kProbes) != 0;
    const int64_t size = any_split && !probes ? chunk_size(split, iterations) : iterations / subtasks;
    const int64_t longer = any_split ? 0 : iterations % subtasks;
    std::atomic<int> failure = 0;
    const auto run_piece = [=, &failure](int64_t piece, int share, int64_t batch = 1) {
      const int64_t begin = piece * size + std::min(piece, longer);
      const int64_t end = std::min(begin + batch * size + static_cast<int64_t>(piece < longer), iterations);
      FUTHARK_RT_INVARIANT(0 <= begin && begin <= end);
      const int result = body(user, begin, end, any_split ? share : static_cast<int>(piece), share);
      if (result != 0) failure = result;
    };
    const int64_t count = any_split ? lmad::ceil_div(iterations, size) : subtasks;
    if (count == shares) {
      fork(shares, ThreadPool::Waiting::helps, [run_piece](int share) { run_piece(share, share); });
      return failure;
    }

    Pieces pieces(count, shares);
    const int64_t largest_batch =
        adapts_ && any_split && !probes ? largest_chunk(split, iterations) / size : 1;
    const auto time_piece = [&](int64_t piece) {
      return failure != 0 ? 0 : work_ns([&] { run_piece(piece, 0); });
    };
    constexpr int kProbed = 4;
    for (int i = 0; probes && i < kProbed; ++i) pieces.take(0);
    const int64_t alone_ns = probes ? std::max({time_piece(0), time_piece(3)}) : 0;
    fork(shares, ThreadPool::Waiting::helps, [&, run_piece](int share) {
      const auto run_next = [&](int64_t batch = 1) {
        if (failure.load(std::memory_order_relaxed) != 0) return false;
        const Pieces::Range taken = pieces.take(share, batch);
        if (taken.count > 0) run_piece(taken.first, share, taken.count);
        return taken.count > 0;
      };
      if (largest_batch > 1) return run_in_batches(largest_batch, run_next);
      if (probes && share == 0) {
        run_next();  // while the other threads wake up
        slowdown =
            static_cast<double>(std::min({time_piece(1), time_piece(2)})) / static_cast<double>(alone_ns + 1);
      }
      while (run_next()) {
      }
    });
    return failure;
  }

  int threads_;
  int64_t spin_ns_;
  bool adapts_;
  std::atomic<ThreadPool*> pool_;  // owned
  ThreadLimits limits_;
};

}  // namespace

std::unique_ptr<Scheduler> make_scheduler(const Config& /*config*/, const Settings& settings) {
  return std::make_unique<PoolScheduler>(
      settings.threads != 0 ? static_cast<int>(settings.threads) : usable_cpus(), settings);
}

}  // namespace futhark_rt::core
