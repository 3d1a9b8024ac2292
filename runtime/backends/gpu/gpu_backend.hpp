#pragma once

#include "backends/gpu/driver.hpp"

namespace futhark_rt::core {

std::unique_ptr<Backend> make_gpu_backend(Context& context, std::unique_ptr<Driver> driver);

}  // namespace futhark_rt::core
