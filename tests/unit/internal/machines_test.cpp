// Choices that depend on what a machine has, tried on machines that exist only as descriptions.
#include "backends/cuda/toolkit.hpp"
#include "backends/gpu/device_choice.hpp"
#include "backends/gpu/nvrtc_choice.hpp"
#include "backends/opencl/workarounds.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;

TEST_CASE("the best kind of device is the default, and a name or number overrides it", "[core]") {
  using Kind = DeviceEntry::Kind;
  const std::vector<DeviceEntry> devices{{"PoCL", "Xeon", Kind::cpu},
                                         {"Intel", "Iris", Kind::integrated_gpu},
                                         {"NVIDIA", "H100", Kind::gpu, true},
                                         {"NVIDIA", "H100", Kind::gpu},
                                         {"NVIDIA", "A100", Kind::gpu}};
  const auto chosen = [&](const char* name) {
    const support::ScopedEnv variable("FUTHARK_RT_DEVICE", name);
    return choose_device(devices, Config().resolve());
  };
  CHECK(chosen("") == 3);
  CHECK(chosen("Xeon") == 0);
  CHECK(chosen(" A100\r") == 4);
  CHECK(chosen("#1") == 1);
  CHECK(chosen("#1 H100") == 3);
  CHECK_FAILS_WITH(chosen("#2"), "#2: H100 (platform NVIDIA), on which computing is prohibited");
  CHECK_FAILS_WITH(chosen("Radeon"), "FUTHARK_RT_DEVICE");

  const support::ScopedEnv rank("OMPI_COMM_WORLD_LOCAL_RANK", "1"), ranks("OMPI_COMM_WORLD_LOCAL_SIZE", "2");
  CHECK(chosen("") == 4);
  CHECK(chosen("H100") == 3);
}

TEST_CASE("the NVRTC suits the driver and the card, in any installer's layout", "[core]") {
  const support::TempDir dir;
  const std::string toolkit = dir / "toolkit", conda = dir / "conda/targets/x86_64-linux";
  const std::string pip = dir / "venv/lib/python3.12/site-packages/nvidia";
  support::write(toolkit + "/lib64/libnvrtc.so.13", "");
  support::write(conda + "/lib/libnvrtc.so.12", "");
  support::write(pip + "/cuda_nvrtc/lib/libnvrtc.so.12", "");
  support::write(pip + "/cuda_runtime/include/cuda_fp16.h", "");
  const support::ScopedEnv home("CUDA_HOME", toolkit), path("CUDA_PATH", ""), root("CUDA_ROOT", "");
  const support::ScopedEnv prefix("CONDA_PREFIX", dir / "conda"), no_venv("VIRTUAL_ENV", "");
  const auto chosen = [](int driver, int card) { return choose_nvrtc(cuda::toolkit_roots(), driver, card); };

  CHECK(chosen(13000, 90).names[0] == toolkit + "/lib64/libnvrtc.so.13");
  CHECK(chosen(12040, 90).names == std::vector<std::string>{conda + "/lib/libnvrtc.so.12", "libnvrtc.so.12"});
  CHECK(chosen(13000, 70).includes[0] == conda + "/include");
  CHECK(chosen(12040, 90).advice == support::Has{"driver for CUDA 12.4: install the CUDA toolkit (12)"});
  CHECK(chosen(11080, 90).names.empty());

  const support::ScopedEnv venv("VIRTUAL_ENV", dir / "venv");
  CHECK(chosen(12040, 90).names[0] == pip + "/cuda_nvrtc/lib/libnvrtc.so.12");
  CHECK(chosen(12040, 90).includes[1] == pip + "/cuda_runtime/include");
}

TEST_CASE("Apple's GPUs under Rusticl get OpenCL C 2.0, unless the user chose a dialect", "[core]") {
  const DeviceEntry apple{"rusticl", "Apple M2 (G14G B0)", DeviceEntry::Kind::gpu};
  CHECK(opencl::extra_options(apple, "-DN=1 ") == "-cl-std=CL2.0");
  CHECK(opencl::extra_options(apple, "-cl-std=CL3.0 ").empty());
  CHECK(opencl::extra_options({"rusticl", "Radeon", DeviceEntry::Kind::gpu}, "").empty());
}

TEST_CASE("PoCL 3 is spared the atomics that it rejects", "[core]") {
  const std::string pocl(opencl::kPocl);
  const char* source = "#define FUTHARK_OPENCL_DEVICE_ATOMICS";
  CHECK(opencl::extra_options({pocl, "pthread-haswell"}, "", source) == "-cl-std=CL1.2");
  CHECK(opencl::extra_options({pocl, "pthread-haswell"}, "-cl-std=CL3.0 ", source).empty());
  CHECK(opencl::extra_options({pocl, "cpu-haswell"}, "", source).empty());
}

TEST_CASE("PoCL optimises only the kernels that have no barrier", "[core]") {
  const std::string head = "#define FUTHARK_KERNEL __kernel\nvoid barrier_local() {}\n";
  const std::string map = "FUTHARK_KERNEL_SIZED(n, 1, 1)\nvoid map() {}\n";
  const std::string sum = "FUTHARK_KERNEL\nvoid sum() { barrier_local(); }\n";
  const std::string plain_sum =
      "__attribute__((optnone)) FUTHARK_KERNEL\nvoid sum() { if (0) goto *&&futhark_rt_start; "
      "futhark_rt_start:; barrier_local(); }\n";
  const DeviceEntry pocl{std::string(opencl::kPocl), "pthread"};
  Settings settings;
  CHECK(opencl::edited_source(pocl, head + sum + map + sum, settings) == head + plain_sum + map + plain_sum);
  CHECK_FALSE(opencl::edited_source({"Intel(R) OpenCL", "Xeon"}, head + sum, settings));
  settings.pocl_optimise = true;
  CHECK_FALSE(opencl::edited_source(pocl, head + sum, settings));
}
