// The C ABI: configs, contexts and devices.
#include "core/abi/boundary.hpp"
#include "core/files.hpp"
#include "core/tuning/params.hpp"

using namespace futhark_rt;
using namespace futhark_rt::core;

const char* futhark_rt_version() { return FUTHARK_RT_VERSION; }

futhark_rt_config* futhark_rt_config_new() { return new (std::nothrow) futhark_rt_config; }

void futhark_rt_config_free(futhark_rt_config* config) { delete config; }

futhark_rt_status futhark_rt_config_set(futhark_rt_config* config, const char* key, const char* value) {
  return with_config(config, [&](Config& c) { c.set(&required(key, "key"), value); });
}

futhark_rt_status futhark_rt_config_set_param(futhark_rt_config* config, const char* name, int64_t value) {
  return with_config(config, [&](Config& c) { c.params[&required(name, "name")] = value; });
}

void futhark_rt_config_set_log(futhark_rt_config* config, void (*write)(void*, const char*), void* user) {
  with_config(config, [&](Config& c) {
    c.write_log = write;
    c.log_user = user;
  });
}

void futhark_rt_config_lend_cuda(futhark_rt_config* config, void* cu_context, void* cu_stream) {
  with_config(config, [&](Config& c) {
    c.lent_cuda_context = &required(static_cast<char*>(cu_context), "cu_context");
    c.lent_cuda_stream = cu_stream;
  });
}

void futhark_rt_config_lend_opencl(futhark_rt_config* config, void* cl_queue) {
  with_config(config, [&](Config& c) { c.lent_opencl_queue = cl_queue; });
}

futhark_rt_status futhark_rt_config_set_backend(futhark_rt_config* config,
                                                const futhark_rt_backend* backend) {
  return with_config(config, [&](Config& c) {
    const futhark_rt_backend& table = required_struct(backend, "backend");
    if (table.name == nullptr || table.allocate == nullptr || table.release == nullptr ||
        table.write == nullptr || table.read == nullptr)
      throw Error(FUTHARK_RT_INVALID_ARGUMENT,
                  "backend: name, allocate, release, write and read are required");
    c.external = table;
  });
}

futhark_rt_status futhark_rt_declare_param(futhark_rt_config* config, const char* name,
                                           const char* param_class, int64_t* value) {
  return with_config(config, [&](Config& c) { c.declared.push_back({name, param_class, value, *value}); });
}

char* futhark_rt_read_params(const char* path, int (*set)(void*, const char*, size_t), void* user) {
  constexpr size_t kMaxBytes = 16 << 20;
  ErrorSlot errors;
  guarded(errors, [&] {
    read_params(read_file(path, kMaxBytes), [&](const std::string& name, int64_t value) {
      return set(user, name.c_str(), static_cast<size_t>(value)) == 0;
    });
  });
  return errors.take();
}

futhark_rt_status futhark_rt_context_new(const futhark_rt_config* config, futhark_rt_context** out) {
  if (out == nullptr) return FUTHARK_RT_INVALID_ARGUMENT;
  futhark_rt_context* owner = *out = new (std::nothrow) futhark_rt_context;
  if (owner == nullptr) return FUTHARK_RT_OUT_OF_MEMORY;
  return guarded(owner->errors, [&] {
    if (config != nullptr && config->status != FUTHARK_RT_OK)
      throw Error(config->status, "{}",
                  config->errors.peek() != nullptr ? config->errors.peek() : "bad config");
    owner->context.emplace(config != nullptr ? config->config : Config());
  });
}

void futhark_rt_context_free(futhark_rt_context* context) {
  Context* c = started(context);
  if (c != nullptr && c->backend().is_inherited()) return;
  if (c != nullptr) {
    c->tear_down_program();
    context->returns.finish();
  }
  delete context;
}

char* futhark_rt_take_error(futhark_rt_context* context) {
  return context != nullptr ? context->errors.take() : nullptr;
}

char* futhark_rt_take_call_error(futhark_rt_context* context) {
  return context != nullptr ? context->errors.take_own() : nullptr;
}

futhark_rt_status futhark_rt_sync(futhark_rt_context* context) {
  return with_context(context, [&](Context& c) {
    c.backend().sync();
    context->returns.make_due();
  });
}

futhark_rt_status futhark_rt_clear_caches(futhark_rt_context* context) {
  return with_context(context, [](Context& c) { c.clear_caches(); });
}

futhark_rt_status futhark_rt_once(futhark_rt_context* context, int (*init)(void*), void (*fini)(void*),
                                  void* user) {
  return with_context(context, [&](Context& c) {
    if (!c.once(&required(init, "init"), fini, user))
      throw Error(FUTHARK_RT_FAILED, "setting up constants failed");
  });
}

futhark_rt_status futhark_rt_get_device_info(futhark_rt_context* context, futhark_rt_device_info* info) {
  const futhark_rt_status status = futhark_rt_peek_device_info(context, info);
  if (status != FUTHARK_RT_OK) return status;
  return with_context(context, [](Context& c) { c.backend().share_queue(); });
}

futhark_rt_status futhark_rt_peek_device_info(futhark_rt_context* context, futhark_rt_device_info* info) {
  return with_context(context, [&](Context& c) {
    const DeviceInfo& d = c.backend().info();
    required_struct(info, "info") = {sizeof *info,          d.backend.c_str(),     d.name.c_str(),
                                     c.host_kernels().name, c.scheduler().count(), d.max_block_threads,
                                     d.max_shared_bytes,    d.max_registers,       d.lockstep_width,
                                     d.native_context,      d.native_queue,        d.cuda_ordinal};
  });
}

futhark_rt_status futhark_rt_list_devices(const char* backend, void (*visit)(void*, const char*, const char*),
                                          void* user, char** reason) {
  ErrorSlot errors;
  const futhark_rt_status status = guarded(errors, [&] {
    required(visit, "visit");
    for (const DeviceEntry& device : list_devices(&required(backend, "backend")))
      visit(user, device.platform.c_str(), device.name.c_str());
  });
  if (reason != nullptr) *reason = errors.take();
  return status;
}
