// What particular OpenCL compilers need in order to build a Futhark program correctly.
#pragma once

#include <optional>

#include "core/backend.hpp"

namespace futhark_rt::core::opencl {

inline constexpr std::string_view kPocl = "Portable Computing Language";

// To put after `options`.
std::string extra_options(const DeviceEntry& device, std::string_view options, std::string_view source = {});

// Empty if the source is right as it is.
std::optional<std::string> edited_source(const DeviceEntry& device, std::string_view source,
                                         const Settings& settings);

}  // namespace futhark_rt::core::opencl
