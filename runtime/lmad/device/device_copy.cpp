#include <fmt/format.h>

#include "embedded/arguments.h.hpp"
#include "embedded/convert.cl.hpp"
#include "embedded/direct.cl.hpp"
#include "embedded/prelude.cl.hpp"
#include "embedded/tile.cl.hpp"
#include "lmad/device/arguments.hpp"
#include "lmad/invariant.hpp"

namespace futhark_rt::lmad {
namespace {

using Family = DeviceKernel::Family;
using Launcher = FunctionRef<void(const DeviceLaunch&)>;

// Most copies fit this rank, and a launch costs more the more arguments it carries.
constexpr int kUsualRank = 6;

Units with_real_dst(const Layout& layout, Conversion conversion) {
  Units units{layout, conversion.scaled(layout.element), conversion};
  units.dst = conversion.scaled(layout.dst);
  for (Dim& dim : units.dims) dim.dst = conversion.scaled(dim.dst);
  return units;
}

// On neither side is a unit wider than `widest` bytes, unless one value is.
Units in_units(const Layout& layout, Conversion conversion, int64_t widest) {
  int64_t bits = std::max<int64_t>(widest / conversion.wider_size(), 1) * size_of(conversion.from);
  bits |= layout.element | layout.dst | layout.src;
  for (const Dim& dim : layout.dims) bits |= dim.dst | dim.src;
  Layout split{bits & -bits, layout.dst, layout.src, {}};
  FUTHARK_RT_INVARIANT(split.element >= size_of(conversion.from));
  if (split.element != layout.element)
    split.dims.push_back({layout.element / split.element, split.element, split.element});
  for (const Dim& dim : layout.dims) split.dims.push_back(dim);
  return with_real_dst(split, conversion);
}

void launch_direct(Family family, const Units& units, const DeviceOptions& options, Launcher launch) {
  if (const int last = units.dims.size() - 1; last >= kMaxLaunchRank) {
    Units part = units;
    part.dims.truncate(last);
    const Dim outer = units.dims[last];
    for (int64_t i = 0; i < outer.extent; ++i, part.dst += outer.dst, part.src += outer.src)
      launch_direct(family, part, options, launch);
    return;
  }
  const bool rows = family == Family::rows;
  // A row's first slot starts up to 31 bytes early, and the count is even so that warps keep to sectors.
  const int64_t slots = rows ? round_up(units.element + 31, 2 * kVector) / kVector : 1;
  const int64_t count = slots * units.dims.count();
  FUTHARK_RT_INVARIANT(count > 0 && count <= INT32_MAX);
  const int rank = units.dims.size() <= kUsualRank ? kUsualRank : kMaxLaunchRank;
  const Axis row = make_axis({slots, 0, 0});
  const Span readable = units.src_span();
  DirectArguments arguments{units.dst,
                            units.src,
                            readable.begin,
                            readable.end,
                            static_cast<u32>(count),
                            static_cast<u32>(units.dims.size()),
                            static_cast<u32>(units.element),
                            row.extent,
                            row.magic,
                            row.shift,
                            {}};
  std::transform(units.dims.begin(), units.dims.end(), arguments.axes, make_axis);

  // A widening conversion loads little per item, so it keeps more items in flight.
  const int items = units.dst_element > units.element ? 4 : 2;
  const DeviceKernel kernel{family, static_cast<int>(rows ? kVector : units.element),
                            rank,   static_cast<int>(std::min(options.tuning.threads, options.max_threads)),
                            items,  units.conversion};
  const size_t size = offsetof(DirectArguments, axes) + static_cast<size_t>(rank) * sizeof(Axis);
  launch({kernel, ceil_div(count, int64_t{kernel.threads} * kernel.items), 0,
          std::as_bytes(std::span(&arguments, 1)).first(size)});
}

void launch_piece(const Layout& layout, const Plan& plan, const DeviceOptions& options, Launcher launch) {
  const Conversion conversion = plan.conversion();
  const Units units = in_units(layout, conversion, std::min(options.alignment, kVector));
  // Tiles and rows touch memory in aligned vectors.
  if (options.alignment >= kVector && units.dims.count() >= options.tuning.min_tiled_units) {
    const bool long_rows =
        std::max(layout.element, conversion.scaled(layout.element)) >= options.tuning.min_row_bytes;
    const bool whole_vectors = std::max(units.element, units.dst_element) == kVector;
    if (long_rows && !whole_vectors && !conversion)
      return launch_direct(Family::rows, with_real_dst(layout, conversion), options, launch);
    const bool wants_tile = long_rows ? !whole_vectors : plan.kind() != Kind::strided;
    if (wants_tile && try_launch_tiled(units, options, launch)) return;
  }
  launch_direct(Family::gather, units, options, launch);
}

// What convert.cl needs to know of one side's type.
std::string type_macros(std::string_view side, Type type) {
  constexpr std::array<std::string_view, kTypes> kStored{
      "u8", "signed char", "short", "i32", "i64", "u8", "u16", "u32", "u64", "u16", "u16", "float", "double"};
  const bool is_signed = type >= Type::i8 && type <= Type::i64;
  return fmt::format(
      "#define {0}_STORED {1}\n#define {0}_BYTES {2}\n#define {0}_SIGNED {3:d}\n#define {0}_{4}\n", side,
      kStored[static_cast<size_t>(type)], size_of(type), is_signed,
      is_integer(type) ? "integer" : name_of(type));
}

}  // namespace

std::string DeviceKernel::name() const {
  constexpr std::array<std::string_view, 3> kFamilies{"gather", "rows", "tile"};
  std::string text =
      fmt::format("futhark_rt_{}_{}b_{}", kFamilies[static_cast<size_t>(family)], width, depth);
  if (conversion) text += fmt::format("_{}_to_{}", name_of(conversion.from), name_of(conversion.to));
  return text;
}

std::string DeviceKernel::source(Dialect dialect) const {
  std::string text = fmt::format(
      "#define {}\n#define {}\n#define NAME {}\n#define WIDTH {}\n#define DST_WIDTH {}\n#define LEVELS {}\n"
      "#define MAX_RANK {}\n#define THREADS {}\n#define ITEMS {}\n#define STARTS_EARLY {:d}\n{}{}",
      dialect == Dialect::cuda ? "DIALECT_CUDA" : "DIALECT_OPENCL",
      family == Family::gather ? "FAMILY_GATHER" : "FAMILY_OTHER", name(), width, conversion.scaled(width),
      depth, depth, threads, items, starts_early, embedded::prelude_cl, embedded::arguments_h);
  text += conversion
              ? type_macros("FROM", conversion.from) + type_macros("TO", conversion.to) + embedded::convert_cl
              : "#define converted(unit) (unit)\n";
  return text + (family == Family::tile ? embedded::tile_cl : embedded::direct_cl);
}

void for_each_launch(const Plan& plan, const DeviceOptions& options, Launcher launch) {
  if (plan.kind() == Kind::empty) return;
  const Conversion conversion = plan.conversion();
  const int64_t most = options.tuning.piece_bytes / conversion.wider_size() * size_of(conversion.from);
  if (plan.layout().bytes() <= most) return launch_piece(plan.layout(), plan, options, launch);
  const Pieces pieces(plan.layout(), most);
  for (int64_t i = 0; i < pieces.size(); ++i) launch_piece(pieces[i], plan, options, launch);
}

}  // namespace futhark_rt::lmad
