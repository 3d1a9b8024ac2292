#include <fmt/format.h>

#include "embedded/arguments.h.hpp"
#include "embedded/direct.cl.hpp"
#include "embedded/prelude.cl.hpp"
#include "embedded/tile.cl.hpp"
#include "lmad/device/arguments.hpp"

namespace futhark_rt::lmad {
namespace {

using Family = DeviceKernel::Family;
using Launcher = FunctionRef<void(const DeviceLaunch&)>;

// Most copies fit this rank, and a launch costs more the more arguments it carries.
constexpr int kUsualRank = 6;

void launch_direct(Family family, const Layout& layout, const DeviceOptions& options, Launcher launch) {
  const bool rows = family == Family::rows;
  // A row's first slot starts up to 31 bytes early, and the count is even so that warps keep to sectors.
  const int64_t slots = rows ? round_up(layout.element + 31, 2 * kVector) / kVector : 1;
  const int64_t count = slots * layout.dims.count();
  const int rank = layout.dims.size() <= kUsualRank ? kUsualRank : kMaxRank + 1;
  const Axis row = make_axis({slots, 0, 0});
  DirectArguments arguments{layout.dst,
                            layout.src,
                            static_cast<u32>(count),
                            static_cast<u32>(layout.dims.size()),
                            static_cast<u32>(layout.element),
                            row.extent,
                            row.magic,
                            row.shift,
                            {}};
  std::transform(layout.dims.begin(), layout.dims.end(), arguments.axes, make_axis);

  const DeviceKernel kernel{family, static_cast<int>(rows ? kVector : layout.element), rank,
                            static_cast<int>(std::min(options.tuning.threads, options.max_threads)), 2};
  const size_t size = offsetof(DirectArguments, axes) + static_cast<size_t>(rank) * sizeof(Axis);
  launch({kernel, ceil_div(count, int64_t{kernel.threads} * kernel.items), 0,
          std::as_bytes(std::span(&arguments, 1)).first(size)});
}

void launch_piece(const Layout& layout, Kind kind, const DeviceOptions& options, Launcher launch) {
  const Layout units = in_units(layout);
  const bool large = units.dims.count() >= options.tuning.min_tiled_units;
  const bool long_rows = layout.element >= options.tuning.min_row_bytes;
  if (large && long_rows && units.element < kVector)
    return launch_direct(Family::rows, layout, options, launch);
  if (large && !long_rows && kind != Kind::strided && try_launch_tiled(units, options, launch)) return;
  launch_direct(Family::gather, units, options, launch);
}

}  // namespace

Layout in_units(const Layout& layout) {
  int64_t bits = kVector | layout.element | layout.dst | layout.src;
  for (const Dim& dim : layout.dims) bits |= dim.dst | dim.src;
  Layout units = layout;
  units.element = bits & -bits;
  units.dims.truncate(0);
  if (units.element != layout.element)
    units.dims.push_back({layout.element / units.element, units.element, units.element});
  for (const Dim& dim : layout.dims) units.dims.push_back(dim);
  return units;
}

std::string DeviceKernel::name() const {
  constexpr std::array<std::string_view, 3> kFamilies{"gather", "rows", "tile"};
  return fmt::format("futhark_rt_{}_{}b_{}", kFamilies[static_cast<size_t>(family)], width, depth);
}

std::string DeviceKernel::source(Dialect dialect) const {
  const bool tile = family == Family::tile;
  return fmt::format(
      "#define {}\n#define {}\n#define NAME {}\n#define WIDTH {}\n#define LEVELS {}\n#define MAX_RANK {}\n"
      "#define THREADS {}\n#define ITEMS {}\n{}{}{}",
      dialect == Dialect::cuda ? "DIALECT_CUDA" : "DIALECT_OPENCL",
      family == Family::gather ? "FAMILY_GATHER" : "FAMILY_OTHER", name(), width, depth, depth, threads,
      items, embedded::prelude_cl, embedded::arguments_h, tile ? embedded::tile_cl : embedded::direct_cl);
}

void for_each_launch(const Plan& plan, const DeviceOptions& options, Launcher launch) {
  if (plan.kind() == Kind::empty) return;
  if (plan.layout().bytes() <= options.tuning.piece_bytes)
    return launch_piece(plan.layout(), plan.kind(), options, launch);
  const Pieces pieces(plan.layout(), options.tuning.piece_bytes);
  for (int64_t i = 0; i < pieces.size(); ++i) launch_piece(pieces[i], plan.kind(), options, launch);
}

}  // namespace futhark_rt::lmad
