// RAII and exceptions over futhark_rt.h, whose rules of ownership, blocking and threads hold here too.
// Buffers, plans and modules keep their context alive; a view or a plan does not keep its buffers alive.
#pragma once

#include <futhark_rt/futhark_rt.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace futhark_rt {

class Exception : public std::runtime_error {
 public:
  Exception(futhark_rt_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  futhark_rt_status status() const { return status_; }

 private:
  futhark_rt_status status_;
};

namespace detail {

using Owner = std::shared_ptr<futhark_rt_context>;

inline std::string adopt(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owned(text, std::free);
  return text != nullptr ? text : "";
}

inline void check(futhark_rt_context* context, futhark_rt_status status) {
  if (status == FUTHARK_RT_OK) return;
  const std::string message = adopt(futhark_rt_take_error(context));
  throw Exception(status, message.empty() ? "futhark-rt: status " + std::to_string(status) : message);
}

// Calls make(&object), and frees the object before the context.
template <class Object, class Make>
std::shared_ptr<Object> own(const Owner& context, void (*release)(Object*), const Make& make) {
  Object* object = nullptr;
  check(context.get(), make(&object));
  return {object, [context, release](Object* done) { release(done); }};
}

}  // namespace detail

// A bad key or value is reported when a context is made.
class Config {
 public:
  Config() : config_(futhark_rt_config_new(), futhark_rt_config_free) {
    if (!config_) throw std::bad_alloc();
  }

  Config& set(const std::string& key, const std::string& value) {
    futhark_rt_config_set(get(), key.c_str(), value.c_str());
    return *this;
  }
  Config& set_param(const std::string& name, int64_t value) {
    futhark_rt_config_set_param(get(), name.c_str(), value);
    return *this;
  }
  futhark_rt_config* get() const { return config_.get(); }

 private:
  std::unique_ptr<futhark_rt_config, void (*)(futhark_rt_config*)> config_;
};

class View {
 public:
  View(futhark_rt_context* context, const futhark_rt_view& view) : context_(context), view_(view) {}

  View slice(int dim, int64_t start, int64_t count, int64_t step = 1) const {
    return changed(futhark_rt_view_slice, dim, start, count, step);
  }
  View reverse(int dim) const { return changed(futhark_rt_view_reverse, dim); }
  View broadcast(int dim, int64_t extent) const { return changed(futhark_rt_view_broadcast, dim, extent); }
  View permute(const std::vector<int>& order) const {
    if (order.size() != static_cast<size_t>(view_.rank))
      throw Exception(FUTHARK_RT_INVALID_ARGUMENT, "order: its length is not the view's rank");
    return changed(futhark_rt_view_permute, order.data());
  }
  const futhark_rt_view* get() const { return &view_; }

 private:
  template <class Change, class... Args>
  View changed(Change change, Args... args) const {
    View result = *this;
    detail::check(context_, change(&result.view_, args...));
    return result;
  }

  futhark_rt_context* context_;
  futhark_rt_view view_;
};

class Buffer {
 public:
  Buffer(futhark_rt_context* context, std::shared_ptr<futhark_rt_buffer> buffer)
      : context_(context), buffer_(std::move(buffer)) {}

  // A row-major array at the start of the buffer.
  View view(int64_t element_bytes, const std::vector<int64_t>& shape) const {
    futhark_rt_view view{};
    view.struct_size = sizeof view;
    detail::check(context_, futhark_rt_view_dense(&view, get(), element_bytes, static_cast<int>(shape.size()),
                                                  shape.data()));
    return {context_, view};
  }
  template <class Element>
  View view(const std::vector<int64_t>& shape) const {
    return view(sizeof(Element), shape);
  }
  futhark_rt_handle handle() const { return futhark_rt_buffer_handle(get()); }
  futhark_rt_buffer* get() const { return buffer_.get(); }

 private:
  futhark_rt_context* context_;
  std::shared_ptr<futhark_rt_buffer> buffer_;
};

class CopyPlan {
 public:
  CopyPlan(futhark_rt_context* context, std::shared_ptr<futhark_rt_plan> plan)
      : context_(context), plan_(std::move(plan)) {}

  void run() const { detail::check(context_, futhark_rt_plan_run(get())); }
  std::string describe() const { return futhark_rt_plan_describe(get()); }
  futhark_rt_plan* get() const { return plan_.get(); }

 private:
  futhark_rt_context* context_;
  std::shared_ptr<futhark_rt_plan> plan_;
};

struct Launch {
  std::array<int64_t, 3> grid{1, 1, 1};
  std::array<int64_t, 3> block{1, 1, 1};
  int64_t shared_bytes = 0;
};

class Module {
 public:
  Module(futhark_rt_context* context, std::shared_ptr<futhark_rt_module> module)
      : context_(context), module_(std::move(module)) {}

  // Each argument is a Buffer, or a value of exactly the type that the kernel declares.
  template <class... Args>
  void launch(const char* kernel, const Launch& shape, const Args&... args) const {
    launch_values(kernel, shape, as_value(args)...);
  }
  futhark_rt_module* get() const { return module_.get(); }

 private:
  static futhark_rt_handle as_value(const Buffer& buffer) { return buffer.handle(); }
  template <class Value>
  static Value as_value(const Value& value) {
    static_assert(std::is_trivially_copyable_v<Value>);
    return value;
  }

  template <class... Values>
  void launch_values(const char* name, const Launch& shape, Values... values) const {
    futhark_rt_kernel* kernel = nullptr;
    detail::check(context_, futhark_rt_module_kernel(get(), name, &kernel));
    const std::array<void*, sizeof...(Values)> args{&values...};
    const std::array<size_t, sizeof...(Values)> sizes{sizeof(Values)...};
    const futhark_rt_launch_desc desc{sizeof desc,
                                      {shape.grid[0], shape.grid[1], shape.grid[2]},
                                      {shape.block[0], shape.block[1], shape.block[2]},
                                      shape.shared_bytes,
                                      args.size(),
                                      args.data(),
                                      sizes.data(),
                                      nullptr,
                                      nullptr};
    detail::check(context_, futhark_rt_launch(kernel, &desc));
  }

  futhark_rt_context* context_;
  std::shared_ptr<futhark_rt_module> module_;
};

class Context {
 public:
  explicit Context(const Config& config = {}) {
    futhark_rt_context* context = nullptr;
    const futhark_rt_status status = futhark_rt_context_new(config.get(), &context);
    context_.reset(context, futhark_rt_context_free);
    check(status);
  }

  Buffer allocate(futhark_rt_space space, size_t bytes) const {
    return {get(), detail::own(context_, futhark_rt_buffer_free,
                               [&](auto out) { return futhark_rt_buffer_new(get(), space, bytes, out); })};
  }
  Buffer wrap(futhark_rt_space space, futhark_rt_handle memory, size_t bytes) const {
    return {get(), detail::own(context_, futhark_rt_buffer_free, [&](auto out) {
              return futhark_rt_buffer_wrap(get(), space, memory, bytes, out);
            })};
  }
  // Around the elements of a vector or an array on the host.
  template <class Container>
  Buffer wrap(Container& elements) const {
    return wrap(FUTHARK_RT_HOST, reinterpret_cast<futhark_rt_handle>(std::data(elements)),
                std::size(elements) * sizeof *std::data(elements));
  }

  void copy(const View& dst, const View& src) const { check(futhark_rt_copy(get(), dst.get(), src.get())); }
  CopyPlan plan(const View& dst, const View& src) const {
    return {get(), detail::own(context_, futhark_rt_plan_free, [&](auto out) {
              return futhark_rt_plan_new(get(), dst.get(), src.get(), out);
            })};
  }

  Module build(const std::string& source, const std::vector<futhark_rt_param>& params = {}) const {
    const futhark_rt_module_desc desc{sizeof desc, source.c_str(), params.data(), params.size(), nullptr};
    return {get(), detail::own(context_, futhark_rt_module_free,
                               [&](auto out) { return futhark_rt_module_new(get(), &desc, out); })};
  }

  // Calls body(begin, end). Rethrows an exception of the body.
  template <class Body>
  void parallel_for(int64_t iterations, const Body& body) const {
    struct Loop {
      const Body& body;
      std::mutex mutex{};
      std::exception_ptr failure{};
    } loop{body};
    const auto call = [](void* user, int64_t begin, int64_t end) noexcept {
      Loop& self = *static_cast<Loop*>(user);
      try {
        self.body(begin, end);
        return 0;
      } catch (...) {
        const std::lock_guard<std::mutex> lock(self.mutex);
        self.failure = std::current_exception();
        return 1;
      }
    };
    const futhark_rt_status status = futhark_rt_parallel_for(get(), iterations, call, &loop);
    if (!loop.failure) return check(status);
    detail::adopt(futhark_rt_take_error(get()));
    std::rethrow_exception(loop.failure);
  }

  void sync() const { check(futhark_rt_sync(get())); }
  void clear_caches() const { check(futhark_rt_clear_caches(get())); }

  futhark_rt_device_info info() const {
    futhark_rt_device_info info{};
    info.struct_size = sizeof info;
    check(futhark_rt_get_device_info(get(), &info));
    return info;
  }

  std::string report() const {
    char* json = nullptr;
    check(futhark_rt_report(get(), &json));
    return detail::adopt(json);
  }

  // For the C functions that have no counterpart here.
  void check(futhark_rt_status status) const { detail::check(get(), status); }
  futhark_rt_context* get() const { return context_.get(); }

 private:
  detail::Owner context_;
};

// A span in the profile, from here to the end of the scope.
class Span {
 public:
  Span(const Context& context, std::string name)
      : context_(context),
        name_(std::move(name)),
        begin_(futhark_rt_span_begin(context.get(), name_.c_str())) {}
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() { futhark_rt_span_end(context_.get(), name_.c_str(), begin_); }

 private:
  Context context_;
  std::string name_;
  int64_t begin_;
};

}  // namespace futhark_rt
