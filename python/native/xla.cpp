// The handlers that code compiled by JAX calls, on its own threads and without the GIL.
#include "xla.hpp"

#include <cfenv>
#include <numeric>

#include "operation.hpp"

namespace futhark_rt::python {
namespace {

// XLA has its threads flush subnormal numbers to zero. That would change results, and differently for the
// part of a loop that our own threads take.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  ~DefaultArithmetic() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

std::vector<Operation::Buffer> buffers_of(const xla::Buffers& given) {
  std::vector<Operation::Buffer> buffers;
  buffers.reserve(static_cast<size_t>(given.count));
  for (const xla::Buffer* buffer : std::span(given.items, static_cast<size_t>(given.count)))
    buffers.push_back(
        {reinterpret_cast<futhark_rt_handle>(buffer->data),
         std::accumulate(buffer->extents, buffer->extents + buffer->rank, int64_t{1}, std::multiplies<>())});
  return buffers;
}

// The attributes are "key" and "sizes".
void run_call(const xla::CallFrame& frame, const std::optional<Library::Queue>& queue) {
  const xla::Attributes& attributes = frame.attributes;
  if (attributes.count != 2 || attributes.kinds[0] != xla::kStringAttribute ||
      attributes.kinds[1] != xla::kArrayAttribute ||
      static_cast<const xla::Numbers*>(attributes.items[1])->dtype != xla::kInt64)
    throw Failure(PyExc_ValueError, "this call was not made by futhark_rt.jax");
  const auto& key = *static_cast<const xla::Text*>(attributes.items[0]);
  const auto& sizes = *static_cast<const xla::Numbers*>(attributes.items[1]);
  const DefaultArithmetic arithmetic;
  Operation::find({key.data, key.size})
      .run(queue, {static_cast<const int64_t*>(sizes.data), sizes.size}, buffers_of(frame.arguments),
           buffers_of(frame.results));
}

xla::Error* error_for(const xla::CallFrame& frame, xla::Code code, const char* message) {
  xla::NewError error{{sizeof error, nullptr}, message, code};
  return frame.api->new_error(&error);
}

template <bool kOnCuda>
xla::Error* handle_call(xla::CallFrame* frame) noexcept {
  if (xla::Extension* first = frame->head.extensions;
      first != nullptr && first->type == xla::kMetadataExtension) {
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataExtension*>(first)->metadata;
    metadata.version = {{sizeof metadata.version, nullptr}, xla::kMajorVersion, xla::kMinorVersion};
    metadata.traits = 0;  // not for command buffers: a call allocates, and may read from the device
    return nullptr;
  }
  std::optional<Library::Queue> queue;
  if constexpr (kOnCuda) {
    xla::Query<void*> stream{{sizeof stream, nullptr}, frame->context, nullptr};
    xla::Query<int32_t> ordinal{{sizeof ordinal, nullptr}, frame->context, 0};
    if (xla::Error* error = frame->api->stream(&stream)) return error;
    if (xla::Error* error = frame->api->device_ordinal(&ordinal)) return error;
    queue = {ordinal.answer, reinterpret_cast<Stream>(stream.answer)};
  }
  try {
    run_call(*frame, queue);
    return nullptr;
  } catch (const Failure& failure) {
    const bool is_memory = failure.type() == PyExc_MemoryError;
    return error_for(*frame, is_memory ? xla::Code::resource_exhausted : xla::Code::invalid_argument,
                     failure.what());
  } catch (const std::exception& error) {
    return error_for(*frame, xla::Code::internal, error.what());
  }
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("xla_handler", [](bool on_cuda) {
    return nb::capsule(reinterpret_cast<void*>(on_cuda ? handle_call<true> : handle_call<false>));
  });
}

}  // namespace futhark_rt::python
