#include "backends/gpu/queue/stamped_source.hpp"

#include <fmt/format.h>

#include "embedded/stamps.cl.hpp"
#include "ir/print.hpp"
#include "passes/gpu/program.hpp"
#include "passes/gpu/stamp_times.hpp"

namespace futhark_rt::core {

StampedSource with_stamps(std::string_view source) {
  StampedSource result;
  result.text = fmt::format("#define STAMP_ROWS {}\n#define STAMP_COLUMNS {}\n#define STAMP_CELLS {}\n{}",
                            kStampRows, kStampColumns, (kStampRows + 1) * kStampColumns, embedded::stamps_cl);
  size_t done = 0;
  for (ir::Function& kernel : passes::gpu::kernels_in(source)) {
    if (!passes::gpu::stamp_times(kernel)) continue;
    result.text.append(source, done, kernel.begin - done).append(ir::print(kernel));
    result.kernels.insert(kernel.name);
    done = kernel.end;
  }
  result.text.append(source, done);
  return result;
}

}  // namespace futhark_rt::core
