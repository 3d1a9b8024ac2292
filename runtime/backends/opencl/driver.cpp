#include "backends/opencl/api.hpp"
#include "core/context.hpp"

namespace futhark_rt::core::opencl {
namespace {

ForkGuard fork_guard;

cl_mem buffer_of(Handle memory) { return reinterpret_cast<cl_mem>(memory); }
size_t size(int64_t bytes) { return static_cast<size_t>(bytes); }

struct MappedBuffer final : Driver::Pinned {
  ~MappedBuffer() override {
    if (data == nullptr) return;
    api().clEnqueueUnmapMemObject(queue, buffer.get(), data, 0, nullptr, nullptr);
    api().clFinish(queue);
  }
  cl_command_queue queue = nullptr;
  OwnedBuffer buffer;
};

class MarkerFence final : public Driver::Fence {
 public:
  explicit MarkerFence(cl_command_queue queue) : queue_(queue) {}

  void mark() override {
    cl_event event = nullptr;
    CL_CALL(clEnqueueMarkerWithWaitList, queue_, 0, nullptr, &event);
    event_.reset(event);
    CL_CALL(clFlush, queue_);
  }

  void wait() override {
    if (cl_event event = event_.get()) CL_CALL(clWaitForEvents, 1, &event);
  }

 private:
  cl_command_queue queue_;
  OwnedEvent event_;
};

struct EventTimer final : Driver::Timer {
  int64_t queued = now_ns();
  int64_t returned = 0;
  OwnedEvent first;
  OwnedEvent last;  // if there was more than one command
};

class OpenclDriver final : public Driver {
 public:
  explicit OpenclDriver(Context& context) {
    if (void* lent = context.config().lent_opencl_queue) {
      borrow(static_cast<cl_command_queue>(lent));
    } else {
      open(context.settings(), context.events().may_record());
    }
    info_ = describe(device_, context.settings());
    info_.native_context = context_.get();
    info_.native_queue = queue();
  }

  const DeviceInfo& info() const override { return info_; }
  lmad::Dialect dialect() const override { return lmad::Dialect::opencl; }

  Handle allocate(int64_t bytes) override {
    OwnedBuffer buffer(
        CL_CREATE(clCreateBuffer, context_.get(), cl_mem_flags{CL_MEM_READ_WRITE}, size(bytes), nullptr));
    // Drivers allocate on first use, which would report a lack of memory too late to empty the pool.
    const int32_t zero = 0;
    CL_CALL(clEnqueueWriteBuffer, queue(), buffer.get(), CL_TRUE, 0, sizeof zero, &zero, 0, nullptr, nullptr);
    return reinterpret_cast<Handle>(buffer.release());
  }

  void release(Handle memory) noexcept override { api().clReleaseMemObject(buffer_of(memory)); }

  std::unique_ptr<Pinned> pin(int64_t bytes) override {
    auto pinned = std::make_unique<MappedBuffer>();
    pinned->queue = queue();
    pinned->buffer.reset(
        CL_CREATE(clCreateBuffer, context_.get(), cl_mem_flags{CL_MEM_ALLOC_HOST_PTR}, size(bytes), nullptr));
    pinned->data = static_cast<std::byte*>(
        CL_CREATE(clEnqueueMapBuffer, queue(), pinned->buffer.get(), cl_bool{CL_TRUE},
                  cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}, size_t{0}, size(bytes), 0U, nullptr, nullptr));
    return pinned;
  }

  void write(Handle dst, int64_t offset, const std::byte* src, int64_t bytes, HostMemory kind) override {
    submit([&](cl_event* event) {
      CL_CALL(clEnqueueWriteBuffer, queue(), buffer_of(dst), kind == HostMemory::ordinary, size(offset),
              size(bytes), src, 0, nullptr, event);
    });
  }

  void read(std::byte* dst, Handle src, int64_t offset, int64_t bytes, HostMemory kind) override {
    submit([&](cl_event* event) {
      CL_CALL(clEnqueueReadBuffer, queue(), buffer_of(src), kind == HostMemory::ordinary, size(offset),
              size(bytes), dst, 0, nullptr, event);
    });
  }

  std::unique_ptr<Fence> fence() override { return std::make_unique<MarkerFence>(queue()); }

  void copy(Handle dst, int64_t dst_offset, Handle src, int64_t src_offset, int64_t bytes) override {
    submit([&](cl_event* event) {
      CL_CALL(clEnqueueCopyBuffer, queue(), buffer_of(src), buffer_of(dst), size(src_offset),
              size(dst_offset), size(bytes), 0, nullptr, event);
    });
  }

  void launch(Kernel& kernel, const futhark_rt_launch_desc& d) override {
    cl_kernel handle = static_cast<OpenclKernel&>(kernel).kernel.get();
    try {
      cl_uint index = 0;
      if (d.shared_bytes > 0) CL_CALL(clSetKernelArg, handle, index++, size(d.shared_bytes), nullptr);
      for (size_t i = 0; i < d.arg_count; ++i)
        CL_CALL(clSetKernelArg, handle, index++, d.arg_sizes[i], d.args[i]);
      const std::array local{size(d.block[0]), size(d.block[1]), size(d.block[2])};
      const std::array global{local[0] * size(d.grid[0]), local[1] * size(d.grid[1]),
                              local[2] * size(d.grid[2])};
      submit([&](cl_event* event) {
        CL_CALL(clEnqueueNDRangeKernel, queue(), handle, 3, nullptr, global.data(), local.data(), 0, nullptr,
                event);
      });
    } catch (const Error& error) {
      throw Error(error.status(), "kernel {}: {}", d.name, error.what());
    }
  }

  void finish() override { CL_CALL(clFinish, queue()); }

  std::unique_ptr<Timer> timed(FunctionRef<void()> enqueue) override {
    auto timer = std::make_unique<EventTimer>();
    timer_ = profiles_ ? timer.get() : nullptr;
    try {
      enqueue();
    } catch (...) {
      timer_ = nullptr;
      throw;
    }
    timer_ = nullptr;
    // A lent queue may lack profiling. Then the host's clock has to do.
    if (!profiles_) finish();
    timer->returned = now_ns();
    return timer;
  }

  std::vector<Interval> intervals(std::span<std::unique_ptr<Timer>> timers) override {
    const auto stamp = [](const OwnedEvent& event, cl_profiling_info which) {
      return static_cast<int64_t>(CL_QUERY(cl_ulong, clGetEventProfilingInfo, event.get(), which));
    };
    std::vector<Interval> result;
    for (const auto& any : timers) {
      const auto& timer = static_cast<const EventTimer&>(*any);
      if (!timer.first) {
        result.push_back({timer.queued, timer.returned - timer.queued});
        continue;
      }
      // The moment of queueing is the one that both clocks saw.
      const int64_t start = stamp(timer.first, CL_PROFILING_COMMAND_START);
      result.push_back({timer.queued + start - stamp(timer.first, CL_PROFILING_COMMAND_QUEUED),
                        stamp(timer.last ? timer.last : timer.first, CL_PROFILING_COMMAND_END) - start});
    }
    return result;
  }

  std::unique_ptr<Program> compile(const ModuleSpec& spec) override {
    return build_program(context_.get(), device_, spec, nullptr);
  }
  std::unique_ptr<Program> load(const std::string& binary, const ModuleSpec& spec) override {
    return build_program(context_.get(), device_, spec, &binary);
  }

 private:
  cl_command_queue queue() const { return queue_.get(); }

  void open(const Settings& settings, bool profiles) {
    const std::vector<Device> devices = all_devices();
    std::vector<DeviceEntry> entries;
    std::transform(devices.begin(), devices.end(), std::back_inserter(entries), entry_of);
    device_ = devices[choose_device(entries, settings)];
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device_.platform), 0};
    context_.reset(CL_CREATE(clCreateContext, properties.data(), 1U, &device_.id, nullptr, nullptr));
    profiles_ = profiles;
    queue_.reset(
        CL_CREATE(clCreateCommandQueue, context_.get(), device_.id,
                  static_cast<cl_command_queue_properties>(profiles ? CL_QUEUE_PROFILING_ENABLE : 0)));
  }

  void borrow(cl_command_queue lent) {
    const auto properties =
        CL_QUERY(cl_command_queue_properties, clGetCommandQueueInfo, lent, CL_QUEUE_PROPERTIES);
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
      throw Error(FUTHARK_RT_INVALID_ARGUMENT, "the lent OpenCL queue is out-of-order, and must be in-order");
    profiles_ = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
    device_.id = CL_QUERY(cl_device_id, clGetCommandQueueInfo, lent, CL_QUEUE_DEVICE);
    device_.platform = CL_QUERY(cl_platform_id, clGetDeviceInfo, device_.id, CL_DEVICE_PLATFORM);
    cl_context context = CL_QUERY(cl_context, clGetCommandQueueInfo, lent, CL_QUEUE_CONTEXT);
    CL_CALL(clRetainContext, context);
    context_.reset(context);
    CL_CALL(clRetainCommandQueue, lent);
    queue_.reset(lent);
  }

  template <class Command>
  void submit(const Command& command) {
    if (timer_ == nullptr) return command(nullptr);
    if (!timer_->first) timer_->queued = now_ns();
    cl_event event = nullptr;
    command(&event);
    (timer_->first ? timer_->last : timer_->first).reset(event);
  }

  Device device_{};
  OwnedContext context_;
  OwnedQueue queue_;
  bool profiles_ = false;
  DeviceInfo info_;
  EventTimer* timer_ = nullptr;
};

}  // namespace
}  // namespace futhark_rt::core::opencl

namespace futhark_rt::core {

std::unique_ptr<Driver> open_opencl(Context& context) {
  opencl::api();
  opencl::fork_guard.check("OpenCL");
  return std::make_unique<opencl::OpenclDriver>(context);
}

std::vector<DeviceEntry> list_opencl_devices() {
  opencl::api();
  opencl::fork_guard.check("OpenCL");
  std::vector<DeviceEntry> entries;
  for (const opencl::Device& device : opencl::all_devices()) entries.push_back(opencl::entry_of(device));
  return entries;
}

}  // namespace futhark_rt::core
