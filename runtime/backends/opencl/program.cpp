#include <sys/mman.h>

#include <tuple>

#include "backends/opencl/api.hpp"
#include "backends/opencl/workarounds.hpp"

namespace futhark_rt::core::opencl {
namespace {

// The platform whose compiler threw an exception through the driver's C code, which left its locks held.
std::atomic<cl_platform_id> broken_compiler = nullptr;

// `call` reaches the compiler. If that throws, `program` is abandoned, since releasing it would never return.
template <class Call>
cl_int with_compiler(const Device& device, OwnedProgram& program, const Call& call) {
  if (broken_compiler != device.platform) {
    try {
      return call();
    } catch (const std::bad_alloc&) {
      broken_compiler = device.platform;
      std::ignore = program.release();
    }
  }
  throw Error(FUTHARK_RT_OUT_OF_MEMORY,
              "the OpenCL compiler ran out of host memory, and cannot be used again in this process");
}

// PoCL aborts if it cannot load its library of built-in functions. This is less than its first build needs.
void check_room_to_compile() {
  constexpr size_t kLeastBytes = 64 << 20;
  void* room = mmap(nullptr, kLeastBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED)
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "out of memory on the host: the OpenCL compiler needs over {} MiB",
                kLeastBytes >> 20);
  munmap(room, kLeastBytes);
}

class OpenclProgram final : public GpuDevice::Program {
 public:
  OpenclProgram(const Device& device, OwnedProgram program) : device_(device), program_(std::move(program)) {}

  std::unique_ptr<Kernel> kernel(const std::string& name) override {
    auto result = std::make_unique<OpenclKernel>();
    const cl_int code = with_compiler(device_, program_, [&] {
      cl_int made = CL_SUCCESS;
      result->kernel.reset(api().clCreateKernel(program_.get(), name.c_str(), &made));
      return made;
    });
    if (code == CL_INVALID_KERNEL_NAME)
      throw Error(FUTHARK_RT_INVALID_ARGUMENT, "the module has no kernel '{}'", name);
    check(code, "clCreateKernel");
    return result;
  }

  std::string binary() override {
    // A lent context may have other devices, for which nothing was built.
    const auto devices = CL_QUERY(cl_uint, clGetProgramInfo, program_.get(), CL_PROGRAM_NUM_DEVICES);
    std::vector<size_t> sizes(devices);
    const cl_int code = with_compiler(device_, program_, [&] {
      return api().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, devices * sizeof(size_t),
                                    sizes.data(), nullptr);
    });
    check(code, "clGetProgramInfo");
    const auto built = std::max_element(sizes.begin(), sizes.end());
    std::string bytes(*built, '\0');
    std::vector<char*> targets(devices);
    targets[static_cast<size_t>(built - sizes.begin())] = bytes.data();
    CL_CALL(clGetProgramInfo, program_.get(), CL_PROGRAM_BINARIES, devices * sizeof(char*), targets.data(),
            nullptr);
    return bytes;
  }

 private:
  Device device_;
  OwnedProgram program_;
};

std::string options_for(const Device& device, const ModuleSpec& spec) {
  std::string options;
  for (const std::string& option : spec.options) options += option + ' ';
  if (!spec.is_program) return options;
  // A program should divide as it does on the other backends.
  if ((CL_QUERY(cl_device_fp_config, clGetDeviceInfo, device.id, CL_DEVICE_SINGLE_FP_CONFIG) &
       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
    options += "-cl-fp32-correctly-rounded-divide-sqrt ";
  return options + extra_options(entry_of(device), options, spec.source);
}

}  // namespace

std::unique_ptr<GpuDevice::Program> build_program(cl_context context, const Device& device,
                                                  const ModuleSpec& spec, const std::string* binary,
                                                  const Settings& settings) {
  if (binary == nullptr && entry_of(device).platform == kPocl) check_room_to_compile();
  const std::optional<std::string> edited = binary == nullptr && spec.is_program
                                                ? edited_source(entry_of(device), spec.source, settings)
                                                : std::nullopt;
  const std::string_view text = binary != nullptr ? *binary : (edited ? *edited : spec.source);
  const size_t size = text.size();
  const char* source = text.data();
  const auto* bytes = reinterpret_cast<const unsigned char*>(source);
  OwnedProgram program(binary != nullptr ? CL_CREATE(clCreateProgramWithBinary, context, 1U, &device.id,
                                                     &size, &bytes, nullptr)
                                         : CL_CREATE(clCreateProgramWithSource, context, 1U, &source, &size));
  const std::string options = options_for(device, spec);
  const cl_int code = with_compiler(device, program, [&] {
    return api().clBuildProgram(program.get(), 1, &device.id, options.c_str(), nullptr, nullptr);
  });
  if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS)
    throw Error(FUTHARK_RT_FAILED, "the OpenCL kernels did not build{}. Build log:\n{}",
                code == CL_INVALID_BUILD_OPTIONS ? " (bad build options)" : "",
                CL_QUERY(std::string, clGetProgramBuildInfo, program.get(), device.id, CL_PROGRAM_BUILD_LOG));
  check(code, "clBuildProgram");
  return std::make_unique<OpenclProgram>(device, std::move(program));
}

}  // namespace futhark_rt::core::opencl
