#include "backends/gpu/gpu_backend.hpp"

#include <cstring>

#include "backends/gpu/device_copier.hpp"
#include "backends/gpu/modules.hpp"
#include "backends/gpu/queue_recorder.hpp"
#include "backends/gpu/staging.hpp"

namespace futhark_rt::core {
namespace {

using HostMemory = Driver::HostMemory;
using lmad::Kind;
using lmad::Layout;
using lmad::Plan;

// Below these sizes the driver's own staging, or one packing buffer, is as good as the ring.
constexpr int64_t kMinStagedFlatBytes = 16 << 20;
constexpr int64_t kMinStagedStridedBytes = 2 << 20;
constexpr int64_t kMailboxBytes = 4096;

bool has_dense_dst(const Layout& layout) { return lmad::with_dense_src(layout).dims.empty(); }

class GpuBackend final : public Backend {
 public:
  GpuBackend(Context& context, std::unique_ptr<Driver> driver)
      : context_(context),
        driver_(std::move(driver)),
        copier_(context, *driver_),
        staging_(context, *driver_),
        recorder_(context, *driver_) {
    fork_guard_.check(info().backend);
  }

  const DeviceInfo& info() const override { return driver_->info(); }

  bool is_inherited() const override { return fork_guard_.in_child(); }

  // The pool calls these two under its own lock, which copies take while holding ours.
  Handle allocate(int64_t bytes) override {
    Handle memory = 0;
    unless_lost([&] { memory = driver_->allocate(bytes); });
    return memory;
  }
  void release(Handle memory, int64_t /*bytes*/) noexcept override {
    if (!is_inherited()) driver_->release(memory);
  }

  void copy(const Copy& copy) override {
    locked([&] { route(copy); });
  }

  void read_later(const Copy& flat) override {
    locked([&] {
      const Layout& layout = flat.plan.layout();
      if (mailbox_used_ + layout.element > kMailboxBytes) return route(flat);
      if (!mailbox_) mailbox_ = driver_->pin(kMailboxBytes);
      std::byte* slot = mailbox_->data + mailbox_used_;
      mailbox_used_ += lmad::round_up(layout.element, 16);
      recorder_.copy(Category::transfer, "copy_scalar_from_dev", flat, [&] {
        driver_->read(slot, flat.src.memory, layout.src, layout.element, HostMemory::mailbox);
      });
      letters_.push_back({flat.dst.pointer() + layout.dst, slot, static_cast<size_t>(layout.element)});
    });
  }

  void sync() override {
    const std::lock_guard lock(mutex_);
    try {
      unless_lost([&] { driver_->finish(); });
    } catch (...) {
      letters_.clear();  // their addressees may be gone by the next sync
      throw;
    }
    for (const Letter& letter : letters_) std::memcpy(letter.dst, letter.src, letter.bytes);
    letters_.clear();
    mailbox_used_ = 0;
    unless_lost([&] { recorder_.resolve_if_due(); });
  }

  void flush_events() override {
    sync();
    locked([&] { recorder_.resolve(); });
  }

  void clear_caches() override {
    locked([&] { staging_.clear(); });
  }

  std::unique_ptr<Module> build(const ModuleSpec& spec) override {
    std::unique_ptr<Module> module;
    std::unique_ptr<StampedProgram> stamped;
    unless_lost([&] {
      module = build_module(context_, *driver_, spec);
      if (spec.is_program) stamped = StampedProgram::build(context_, *driver_, spec);
    });
    locked([&] { module = recorder_.adopt(std::move(module), std::move(stamped)); });
    return module;
  }

  void launch(Kernel& kernel, const futhark_rt_launch_desc& d) override {
    locked([&] { recorder_.launch(kernel, d); });
  }

  void push_range(const char* name) noexcept override { driver_->push_range(name); }
  void pop_range() noexcept override { driver_->pop_range(); }

 private:
  struct Letter {
    std::byte* dst;
    const std::byte* src;
    size_t bytes;
  };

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
    const std::lock_guard lock(mutex_);
    unless_lost(action);
  }

  void route(const Copy& copy) {
    if (copy.dst.on_device && copy.src.on_device) return copy_on_device(copy);
    const bool up = copy.dst.on_device;
    const Layout& layout = copy.plan.layout();
    const Layout toward_device = up ? layout : lmad::reversed(layout);
    if (has_dense_dst(toward_device)) return transfer(copy, toward_device);

    // The link carries only dense ranges; a kernel spreads or collects the elements on the far side.
    const PooledBlock between(context_, true, layout.bytes());
    route({Plan(lmad::with_dense_dst(layout)), between.place(), copy.src, copy.provenance});
    route({Plan(lmad::with_dense_src(layout)), copy.dst, between.place(), copy.provenance});
  }

  void transfer(const Copy& copy, const Layout& layout) {
    const bool up = copy.dst.on_device;
    const Handle device = (up ? copy.dst : copy.src).memory;
    std::byte* host = (up ? copy.src : copy.dst).pointer();
    const int64_t bytes = layout.bytes();
    const bool flat = layout.dims.empty();
    const bool scalar = flat && bytes <= 8;
    const char* name = up ? (scalar ? "copy_scalar_to_dev" : "copy_host_to_dev")
                          : (scalar ? "copy_scalar_from_dev" : "copy_dev_to_host");

    if (flat ? bytes >= kMinStagedFlatBytes && !info().is_cpu : bytes >= kMinStagedStridedBytes)
      return recorder_.copy(Category::transfer, name, copy,
                            [&] { staging_.transfer(layout, device, host, up); });

    std::optional<PooledBlock> packed;
    if (!flat) packed.emplace(context_, false, bytes);
    std::byte* dense = flat ? host + layout.src : packed->place().pointer();
    if (!flat && up) context_.copy_on_host(Plan(lmad::with_dense_dst(layout)), dense, host);
    recorder_.copy(Category::transfer, name, copy, [&] {
      up ? driver_->write(device, layout.dst, dense, bytes, HostMemory::ordinary)
         : driver_->read(dense, device, layout.dst, bytes, HostMemory::ordinary);
    });
    if (!flat && !up) context_.copy_on_host(Plan(lmad::reversed(lmad::with_dense_dst(layout))), host, dense);
  }

  void copy_on_device(const Copy& copy) {
    const Layout& layout = copy.plan.layout();
    if (copy.plan.kind() == Kind::flat) {
      if (copy.dst.memory == copy.src.memory && layout.dst == layout.src) return;
      return recorder_.copy(Category::copy, "copy_dev_to_dev", copy, [&] {
        driver_->copy(copy.dst.memory, layout.dst, copy.src.memory, layout.src, layout.element);
      });
    }

    const DeviceCopier::Prepared prepared = copier_.prepare(copy);
    recorder_.copy(Category::copy,
                   copy.plan.kind() == Kind::transpose ? "transpose_dev" : "copy_lmad_dev_to_dev", copy,
                   [&] { copier_.run(prepared); });
  }

  Context& context_;
  std::unique_ptr<Driver> driver_;
  ForkGuard fork_guard_;
  std::mutex mutex_;
  DeviceCopier copier_;
  Staging staging_;
  QueueRecorder recorder_;

  // Small reads land in pinned memory, and are handed on by sync().
  std::unique_ptr<Driver::Pinned> mailbox_;
  int64_t mailbox_used_ = 0;
  std::vector<Letter> letters_;

  std::atomic<bool> lost_ = false;
  std::mutex loss_mutex_;
  std::string loss_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(Context& context, std::unique_ptr<Driver> driver) {
  return std::make_unique<GpuBackend>(context, std::move(driver));
}

}  // namespace futhark_rt::core
