#include "backends/gpu/gpu_backend.hpp"

#include <cstring>
#include <thread>

#include "backends/gpu/adapt/adapter.hpp"
#include "backends/gpu/adapt/held_copies.hpp"
#include "backends/gpu/adapt/patience.hpp"
#include "backends/gpu/adapt/shared_run.hpp"
#include "backends/gpu/adapt/step_chain.hpp"
#include "backends/gpu/build_inputs.hpp"
#include "backends/gpu/copies.hpp"
#include "backends/gpu/fork_guard.hpp"
#include "backends/gpu/modules.hpp"
#include "backends/gpu/queue/privacy.hpp"
#include "backends/gpu/queue/recorder.hpp"

namespace futhark_rt::core {
namespace {

constexpr int64_t kReadBufferBytes = 4096;

struct GpuKernel final : Kernel {
  RecordedKernel builds;
  adapt::Adapter* adapter = nullptr;
  adapt::WatchedKernel* watched = nullptr;
  adapt::Patience patience;
};

struct GpuModule final : Module {
  GpuModule(Queue& its_queue, std::mutex& its_mutex) : queue(its_queue), queue_mutex(its_mutex) {}
  GpuModule(const GpuModule&) = delete;
  ~GpuModule() override {
    const std::lock_guard lock(queue_mutex);
    queue.forget_kernels();
  }

  std::unique_ptr<Kernel> kernel(const std::string& name) override {
    auto result = std::make_unique<GpuKernel>();
    result->builds = {plain->kernel(name), stamped != nullptr ? stamped->kernel(name) : nullptr};
    if (adapter) {
      const std::lock_guard lock(queue_mutex);
      result->watched = &adapter->watch(name);
      result->adapter = adapter.get();
    }
    return result;
  }

  Queue& queue;
  std::mutex& queue_mutex;
  std::unique_ptr<Module> plain;
  StampedProgram* stamped = nullptr;
  std::unique_ptr<adapt::Adapter> adapter;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(Services& services, std::unique_ptr<GpuDevice> device)
      : services_(services),
        device_(std::move(device)),
        queue_(device_->queue()),
        privacy_(device_->has_lent_queue(), device_->can_replay(),
                 services.settings().adapt && !services.settings().debug),
        allocations_(device_->info().has_flat_addresses),
        recorder_(services, *device_, queue_),
        copies_(services, *device_, queue_, recorder_) {
    fork_guard_.check(info().backend);
  }
  GpuBackend(const GpuBackend&) = delete;
  ~GpuBackend() override { queue_.forget_kernels(); }

  const DeviceInfo& info() const override { return device_->info(); }

  bool is_inherited() const override { return fork_guard_.in_child(); }

  // The pool calls these under its own lock, which copies take while holding ours.
  Handle allocate(int64_t bytes) override { return allocate_by(&GpuDevice::allocate, bytes); }
  Handle allocate_mapped(int64_t bytes) override { return allocate_by(&GpuDevice::allocate_mapped, bytes); }
  bool can_map_host_memory() const override { return device_->dialect() == lmad::Dialect::cuda; }
  void release(Handle memory, int64_t /*bytes*/) noexcept override {
    if (is_inherited()) return;
    submit_held();
    allocations_.remove(memory);
    device_->release(memory);
    queue_.submit();  // a new buffer may get the same handle
  }

  std::shared_ptr<std::byte> pin(int64_t bytes) override {
    std::shared_ptr<GpuDevice::Pinned> pinned;
    unless_lost([&] { pinned = services_.with_spare_memory([&] { return device_->pin(bytes); }); });
    return {pinned, pinned->data};
  }

  void copy(const Copy& copy) override {
    const std::unique_lock lock = take_turn();
    unless_lost([&] {
      if (run_.is_open() && privacy_.is_within_program() && run_.extend(copy)) return;
      const bool may_wait = may_fold_ && privacy_.is_within_program() && held_copies_.suits(copy);
      if (may_wait && held_copies_.is_open() && held_copies_.add(copy)) return;
      catch_up();
      if (!may_wait || !held_copies_.add(copy)) copies_.route(copy);
    });
  }

  void read_later(const Copy& flat) override {
    locked([&] {
      const lmad::Layout& layout = flat.plan.layout();
      if (read_buffer_used_ + layout.element > kReadBufferBytes) return copies_.route(flat);
      if (!read_buffer_)
        read_buffer_ = services_.with_spare_memory([&] { return device_->pin(kReadBufferBytes); });
      std::byte* slot = read_buffer_->data + read_buffer_used_;
      read_buffer_used_ += lmad::round_up(layout.element, 16);
      recorder_.scalar_read("copy_scalar_from_dev", flat, [&] {
        queue_.read(slot, flat.src.memory, layout.src, layout.element, Queue::HostMemory::until_finish);
      });
      pending_reads_.push_back({flat.dst.pointer() + layout.dst, slot, static_cast<size_t>(layout.element)});
    });
  }

  void sync() override {
    const std::unique_lock lock = take_turn();
    try {
      unless_lost([&] {
        catch_up();
        queue_.finish();
      });
    } catch (...) {
      pending_reads_.clear();  // their destinations may be gone by the next sync
      throw;
    }
    for (const PendingRead& read : pending_reads_) std::memcpy(read.dst, read.src, read.bytes);
    pending_reads_.clear();
    read_buffer_used_ = 0;
    unless_lost([&] { recorder_.note_wait(); });
  }

  void flush_events() override {
    sync();
    locked([&] { recorder_.resolve(); });
  }

  void clear_caches() override {
    locked([&] { copies_.clear_caches(); });
  }

  std::unique_ptr<Marker> mark() override {
    std::unique_ptr<Marker> marker;
    locked([&] { marker = queue_.mark(); });
    return marker;
  }

  void order_with(void* stream, StreamOrder order) override {
    locked([&] { queue_.order_with(stream, order); });
  }

  void submit() override {
    if (is_inherited()) return;
    submit_held();
    queue_.submit();
  }

  void share_queue() override {
    if (is_inherited()) return;
    submit_held();
    const std::lock_guard lock(mutex_);
    privacy_.note_shared();
    queue_.submit();
  }

  std::unique_ptr<Module> build(const ModuleSpec& spec) override {
    // A program's kernels are spared one by one, by edited_source(). A user's may hide a barrier anywhere.
    if (!spec.is_program && info().miscompiles_barriers &&
        (spec.source.find("barrier") != std::string_view::npos || !is_self_contained(spec))) {
      ModuleSpec unoptimised = spec;
      unoptimised.options.emplace_back("-cl-opt-disable");
      return build_as_given(unoptimised);
    }
    try {
      return build_as_given(spec);
    } catch (const Error& error) {
      if (!spec.is_program || device_->dialect() != lmad::Dialect::opencl ||
          error.status() != FUTHARK_RT_FAILED)
        throw;
      // Some compilers reject the C11 atomics of Futhark's newer releases. Those are safer, so they came
      // first.
      ModuleSpec older = spec;
      older.options.emplace_back("-cl-std=CL1.2");
      std::unique_ptr<Module> module;
      best_effort([&] { module = build_as_given(older); });
      if (!module) throw;
      return module;
    }
  }

  void launch(Kernel& kernel, const futhark_rt_launch_desc& d) override {
    launch_any(static_cast<GpuKernel&>(kernel), d, false, true);
  }

  void launch_for_program(Kernel& kernel, const futhark_rt_launch_desc& d, bool may_have_failed) override {
    launch_any(static_cast<GpuKernel&>(kernel), d, true, may_have_failed);
  }

  void push_range(const char* name) noexcept override {
    privacy_.begin_span();
    device_->push_range(name);
  }

  void note_entry() noexcept override { privacy_.note_entry(); }

  void note_free(Handle block) noexcept override {
    if (!held_copies_.awaits_frees() || is_inherited()) return;
    const std::lock_guard lock(mutex_);
    try {
      held_copies_.note_free(block);
    } catch (...) {
      held_failure_ = std::current_exception();
    }
  }

  void pop_range() noexcept override {
    privacy_.end_span();
    submit();
    device_->pop_range();
  }

 private:
  Handle allocate_by(Handle (GpuDevice::*way)(int64_t), int64_t bytes) {
    Handle memory = 0;
    unless_lost([&] { memory = (*device_.*way)(bytes); });
    best_effort([&] { allocations_.add({memory, bytes}); });  // otherwise it counts as the caller's own
    return memory;
  }

  struct PendingRead {
    std::byte* dst;
    const std::byte* src;
    size_t bytes;
  };

  std::unique_ptr<Module> build_as_given(const ModuleSpec& spec) {
    fork_guard_.check(info().backend);
    submit();
    auto module = std::make_unique<GpuModule>(queue_, mutex_);
    std::unique_ptr<StampedProgram> stamped;
    unless_lost([&] {
      module->plain = services_.with_spare_memory([&] { return build_module(services_, *device_, spec); });
      if (!spec.is_program) return;
      stamped = StampedProgram::build(services_, *device_, queue_, spec);
      module->adapter = adapt::Adapter::open(services_, *device_, allocations_, spec);
    });
    locked([&] {
      module->stamped = recorder_.adopt(std::move(stamped));
      may_fold_ |= module->adapter && module->adapter->may_fold();
    });
    return module;
  }

  template <class Action>
  void unless_lost(const Action& action) {
    fork_guard_.check(info().backend);
    if (lost_.load(std::memory_order_acquire))
      throw Error(FUTHARK_RT_DEVICE_LOST, "the device was lost earlier, and this context cannot recover: {}",
                  loss_);
    try {
      action();
    } catch (const Error& error) {
      if (error.status() == FUTHARK_RT_DEVICE_LOST) {
        const std::lock_guard lock(loss_mutex_);
        if (!lost_) best_effort([&] { loss_ = error.what(); });
        lost_ = true;
      }
      throw;
    }
  }

  template <class Action>
  void locked(const Action& action) {
    const std::unique_lock lock = take_turn();
    unless_lost([&] {
      catch_up();
      action();
    });
  }

  // At most one of them holds any work.
  std::tuple<adapt::StepChain&, adapt::SharedRun&, adapt::HeldCopies&> holders() {
    return {steps_, run_, held_copies_};
  }

  // These two need the lock.
  void queue_held() {
    std::apply([](auto&... holder) { (holder.close(), ...); }, holders());
  }

  void catch_up() {
    queue_held();
    if (held_failure_) std::rethrow_exception(std::exchange(held_failure_, nullptr));
  }

  // The caller may hold the pool's lock, so it must not wait for ours. Whoever holds ours queues what is held
  // before asking for the pool's.
  void submit_held() noexcept {
    const auto is_holding = [](const auto&... holder) { return (holder.is_open() || ...); };
    for (; std::apply(is_holding, holders()); std::this_thread::yield()) {
      const std::unique_lock lock(mutex_, std::try_to_lock);
      try {
        if (lock) queue_held();
      } catch (...) {
        held_failure_ = std::current_exception();
      }
    }
  }

  std::unique_lock<std::mutex> take_lock() {
    fork_guard_.check(info().backend);  // first, since a parent's thread may have held the lock
    return std::unique_lock(mutex_);
  }

  std::unique_lock<std::mutex> take_turn() {
    std::unique_lock lock = take_lock();
    queue_.allow(privacy_.liberties());
    return lock;
  }

  void launch_any(GpuKernel& kernel, const futhark_rt_launch_desc& d, bool by_program, bool may_have_failed) {
    const std::unique_lock lock = take_lock();
    unless_lost([&] {
      privacy_.note_launch(by_program);
      queue_.allow(privacy_.liberties());
      adapt::Choice choice;
      // Without replay, the host's time for a launch is what a short kernel costs.
      if (kernel.adapter != nullptr && (device_->can_replay() || kernel.patience.is_worth_asking(d.grid[0])))
        choice = kernel.adapter->choose(*kernel.watched, *kernel.builds.plain, d, may_have_failed,
                                        [&] { catch_up(); });
      const auto queue = [this, &kernel](adapt::Variant* variant, const futhark_rt_launch_desc& launch) {
        recorder_.launch(kernel.builds, variant, launch);
      };
      const bool may_hold = choice.stepper != nullptr && privacy_.is_within_program();
      const bool is_joined = may_hold && steps_.extend(choice, d);
      if (is_joined || choice.variant != nullptr) kernel.patience.note_gain();
      if (is_joined) return;
      const bool may_share =
          choice.member != nullptr && privacy_.is_within_program() && recorder_.can_record_steps();
      if (may_share && run_.extend(*choice.member, d, kernel.adapter->footprint())) return;
      if (choice.may_fold && privacy_.is_within_program() && hold_to_fold(kernel, d, choice.variant, queue))
        return;
      catch_up();
      if (may_share) return run_.open(choice, d, kernel.adapter->footprint(), queue);
      queue(choice.variant, d);
      if (may_hold) steps_.open(choice, d, queue);
    });
  }

  bool hold_to_fold(GpuKernel& kernel, const futhark_rt_launch_desc& d, adapt::Variant* usual,
                    const auto& queue) {
    std::optional<adapt::Folding> folding = held_copies_.folding_for(*kernel.watched->traits, d);
    if (!folding) return false;
    folding->rival = usual;
    adapt::Variant* folded = kernel.adapter->choose_folded(*kernel.watched, *kernel.builds.plain, d, *folding,
                                                           [&] { catch_up(); });
    // A trial has the copies made.
    if (folded == nullptr || !held_copies_.is_open()) return false;
    held_copies_.hold(*kernel.builds.plain, d, std::move(*folding), *folded, usual, queue);
    return true;
  }

  Services& services_;
  std::unique_ptr<GpuDevice> device_;
  Queue& queue_;
  ForkGuard fork_guard_;
  std::mutex mutex_;
  Privacy privacy_;
  adapt::Allocations allocations_;
  adapt::StepChain steps_{allocations_};
  std::exception_ptr held_failure_;
  QueueRecorder recorder_;
  adapt::SharedRun run_{allocations_, queue_, recorder_};
  GpuCopies copies_;
  adapt::HeldCopies held_copies_{allocations_, [this](const Copy& copy) { copies_.route(copy); }};
  bool may_fold_ = false;

  // Small reads land in pinned memory, and are handed on by sync().
  std::unique_ptr<GpuDevice::Pinned> read_buffer_;
  int64_t read_buffer_used_ = 0;
  std::vector<PendingRead> pending_reads_;

  std::atomic<bool> lost_ = false;
  std::mutex loss_mutex_;
  std::string loss_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(Services& services, std::unique_ptr<GpuDevice> device) {
  return std::make_unique<GpuBackend>(services, std::move(device));
}

}  // namespace futhark_rt::core
