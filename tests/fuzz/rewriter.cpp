#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "cc/rewrite.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data,
                                      size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  try {
    // Line for line, but for the #line in front and a final newline.
    const std::string result = futhark_rt::cc::rewrite(source, "in.c");
    const auto added =
        std::count(result.begin(), result.end(), '\n') - std::count(source.begin(), source.end(), '\n');
    if (added < 1 || added > 2 || futhark_rt::cc::is_generated(result)) __builtin_trap();
  } catch (const std::runtime_error&) {
    return 0;  // a refusal
  }
  return 0;
}
