#include "library.hpp"

#include <dlfcn.h>

#include <set>

namespace futhark_rt::python {
namespace {

constexpr int kFutharkOutOfMemory = 3;

struct LiveLibraries {
  std::mutex mutex;
  std::set<Library*> members;
};

LiveLibraries* live_libraries = new LiveLibraries;

}  // namespace

Library::Library(const std::string& path, const Settings& settings, const Params& params,
                 const std::optional<Queue>& queue)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Failure(error_type, dlerror());
  binding_ = static_cast<const futhark_rt_binding*>(dlsym(handle_, "futhark_rt_binding_2"));
  if (binding_ == nullptr)
    throw Failure(error_type, path + " is not a Futhark library built with this release's futhark-rt-cc");
  sync_ = symbol<decltype(sync_)>("futhark_context_sync");

  using Config = futhark_context_config;
  const std::shared_ptr<Config> config(symbol<Config* (*)()>("futhark_context_config_new")(),
                                       symbol<void (*)(Config*)>("futhark_context_config_free"));
  if (!config) throw std::bad_alloc();
  for (const auto& [key, value] : settings)
    binding_->calls.config_set(binding_->config_of(config.get()), key.c_str(), value.c_str());
  if (queue)
    binding_->calls.config_lend_cuda(binding_->config_of(config.get()), driver::primary_context(queue->first),
                                     reinterpret_cast<void*>(std::max(queue->second, kDefaultStream)));
  const auto set_param =
      symbol<int (*)(Config*, const char*, size_t)>("futhark_context_config_set_tuning_param");
  for (const auto& [name, value] : params)
    if (set_param(config.get(), name.c_str(), static_cast<size_t>(value)) != 0)
      throw Failure(PyExc_ValueError, "the program has no tuning parameter '" + name + "'");

  context_.reset(symbol<futhark_context* (*)(Config*)>("futhark_context_new")(config.get()),
                 symbol<void (*)(futhark_context*)>("futhark_context_free"));
  if (!context_) throw std::bad_alloc();
  futhark_rt_context* started = symbol<decltype(&futhark_rt_context_of)>("futhark_rt_context_of")(context());
  if (started == nullptr) throw_error(1);
  engine_.emplace(binding_->calls, started);
  engine_->turns = turns_.get();
  const std::lock_guard guard(live_libraries->mutex);
  live_libraries->members.insert(this);
}

Library::~Library() {
  if (turns_->is_abandoned())  // NOLINTNEXTLINE(bugprone-unused-return-value): leaked on purpose
    new (std::nothrow) std::pair(context_, std::move(turns_));
  const std::lock_guard guard(live_libraries->mutex);
  live_libraries->members.erase(this);
}

void Library::after_fork() {
  auto* fresh = new LiveLibraries;
  // Held only for an insertion or a removal, either of which would have left the set unfit to read.
  if (live_libraries->mutex.try_lock()) fresh->members.swap(live_libraries->members);
  live_libraries = fresh;
  for (Library* library : fresh->members) library->turns().after_fork();
}

void* Library::find(const std::string& name) const {
  void* found = dlsym(handle_, name.c_str());
  if (found == nullptr)
    throw Failure(error_type, "the library has no " + name + ": is the manifest its own?");
  return found;
}

void Library::finish(int status) {
  const int waited = engine_->device.kind != Device::host ? sync_(context()) : 0;
  if (status != 0 || waited != 0) throw_error(status != 0 ? status : waited);
}

void Library::throw_error(int status) {
  const std::unique_ptr<char, void (*)(void*)> taken(
      symbol<char* (*)(futhark_context*)>("futhark_context_get_error")(context()), std::free);
  std::string message = taken ? taken.get() : "the program failed, and gave no reason";
  message.erase(message.find_last_not_of('\n') + 1);
  if (message.starts_with("Error: ")) message.erase(0, 7);
  PyObject* type = status == kFutharkOutOfMemory ? PyExc_MemoryError : error_type;
  if (message.starts_with("entry point arguments have invalid sizes") || message.starts_with("Cannot zip"))
    type = PyExc_ValueError;
  throw Failure(type, message);
}

Value::~Value() {
  if (pointer == nullptr) return;
  const bool waits = needs_reclaiming(*this, library->engine());
  // The loans hold the counts that freeing the value lowers.
  library->turns().soon(
      [owner = library.get(), waits, release = free, value = pointer, kept = std::move(loans)] {
        if (waits) owner->engine().sync_device();
        release(owner->context(), value);
      },
      waits);
}

Signature::Signature(ffi_type* result, std::vector<ffi_type*> parameters)
    : parameters_(std::move(parameters)) {
  const auto count = static_cast<unsigned>(parameters_.size());
  if (ffi_prep_cif(&interface_, FFI_DEFAULT_ABI, count, result, parameters_.data()) != FFI_OK)
    throw Failure(error_type, "libffi cannot call a function of " + std::to_string(count) + " parameters");
}

ffi_arg Signature::call(void (*function)(), void** arguments) const {
  ffi_arg result = 0;
  ffi_call(&interface_, function, &result, arguments);
  return result;
}

}  // namespace futhark_rt::python
