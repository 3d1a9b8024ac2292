// Any permutation, through a tile in shared memory. Global memory is only touched in aligned 16-byte vectors,
// whatever the element size and alignment: source runs are loaded as they lie, and each destination vector is
// gathered from the tile. Shared strides equal the source's modulo 16, so an element's place in the tile
// stays linear in its indices even when the runs are differently aligned. A conversion happens as each unit
// leaves the tile. tile_launch.cpp has a worked example.

#define UNITS (16 / DST_WIDTH)
#define SWIZZLE_MASK (WIDTH < 4 ? 124 : 128 - WIDTH)

// Spreads over the banks the addresses that a warp gathers from. It permutes within 128 bytes.
FUNCTION u32 swizzled(u32 offset, u32 shift) { return offset ^ ((offset >> shift) & SWIZZLE_MASK); }

// Splits a slot number into its run's two offsets, and returns the slot's byte position within the run.
FUNCTION i32 locate(const TileSide side, u32 slot, i32* global_at, i32* shared_at) {
  u32 run = divide_small(slot, side.slots_magic);
  const i32 position = (slot - run * side.slots) * 16;
#pragma unroll
  for (int d = 0; d < kTileRank; ++d) {
    const bool last = d == kTileRank - 1 || d + 1 >= (int)side.rank;
    if (last) {
      *global_at += run * side.axes[d].global_stride;
      *shared_at += run * side.axes[d].shared_stride;
      break;
    }
    const u32 rest = divide_small(run, side.axes[d].magic);
    *global_at += (run - rest * side.axes[d].extent) * side.axes[d].global_stride;
    *shared_at += (run - rest * side.axes[d].extent) * side.axes[d].shared_stride;
    run = rest;
  }
  return position;
}

FUNCTION uint4 pack(const DstUnit* u) {
#if DST_WIDTH == 1
#define WORD(i) (u[4 * i] | (u32)u[4 * i + 1] << 8 | (u32)u[4 * i + 2] << 16 | (u32)u[4 * i + 3] << 24)
  return VECTOR(WORD(0), WORD(1), WORD(2), WORD(3));
#elif DST_WIDTH == 2
#define WORD(i) (u[2 * i] | (u32)u[2 * i + 1] << 16)
  return VECTOR(WORD(0), WORD(1), WORD(2), WORD(3));
#elif DST_WIDTH == 4
  return VECTOR(u[0], u[1], u[2], u[3]);
#elif DST_WIDTH == 8
  return VECTOR(u[0].x, u[0].y, u[1].x, u[1].y);
#else
  return u[0];
#endif
}

FUNCTION void store_shared(LOCAL uint4* vectors, u32 place, uint4 v) {
  if (place & 4) v = VECTOR(v.y, v.x, v.w, v.z);
  if (place & 8) v = VECTOR(v.z, v.w, v.x, v.y);
  vectors[place / 16] = v;
}

KERNEL(TileArguments) {
  DECLARE_SHARED;
  LOCAL u8* tile = (LOCAL u8*)shared_vectors;
  i64 dst_base = p.dst, src_base = p.src;
  u32 along_run = 0, along_cut = 0, block = BLOCK;
  for (u32 d = 0; d < p.grid_rank; ++d) {
    const Axis axis = p.grid[d];
    const u32 rest = divide(block, axis.magic, axis.shift);
    const u32 along = block - rest * axis.extent;
    dst_base += along * axis.dst;
    src_base += along * axis.src;
    if (d == p.run_axis) along_run = along;
    if (d == p.cut_axis) along_cut = along;
    block = rest;
  }

  // Partial tiles load what happens to lie beyond their edge, as long as it is inside the source's span.
  const i32 src_skew = (i32)src_base & 15;
  src_base -= src_skew;
  const i32 lowest = (i32)max(p.src_begin - src_base, (i64)-0x7fffffff);
  const i32 highest = (i32)min(p.src_end - src_base, (i64)0x7fffffff);
  src += src_base;
  TAKE_TURN;
  // The vectors that hold the source's first and last bytes may be partial. Few tiles come near them, and the
  // main loop would need more registers if it knew of them.
  if (lowest > p.reach_begin || highest < p.reach_end) {
#pragma unroll 1
    for (u32 slot = THREAD; slot < p.load.total_slots; slot += THREADS) {
      i32 from = src_skew, to = src_skew;
      i32 position = locate(p.load, slot, &from, &to);
      position -= from & 15;
      from += position;
      const bool partial = (from < lowest && from + 16 > lowest) || (from < highest && from + 16 > highest);
      if (position >= (i32)p.load_span || !partial) continue;
#pragma unroll 1
      for (i32 at = max(from, lowest); at < min(from + 16, highest); ++at)
        tile[swizzled(to + position + at - from, p.swizzle)] = src[at];
    }
  }
  for (u32 first = THREAD; first < p.load.total_slots; first += THREADS * ITEMS) {
    uint4 vectors[ITEMS];
    i32 places[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      places[i] = -1;
      vectors[i] = VECTOR(0, 0, 0, 0);
      if (first + i * THREADS >= p.load.total_slots) continue;
      i32 from = src_skew, to = src_skew;
      i32 position = locate(p.load, first + i * THREADS, &from, &to);
      position -= from & 15;
      from += position;
      if (position < (i32)p.load_span && from >= lowest && from <= highest - 16) {
        vectors[i] = *(GLOBAL const uint4*)(src + from);
        places[i] = to + position;
      }
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i)
      if (places[i] >= 0) store_shared(shared_vectors, swizzled(places[i], p.swizzle), vectors[i]);
  }
  BARRIER;

  // With a halo, a tile owns the aligned slots that end inside its run, so no two tiles share a sector.
  const i32 dst_skew = (i32)dst_base & p.skew_mask;
  dst += dst_base - dst_skew;
  const i32 remaining = (i32)(p.total_bytes - along_run * p.run_bytes);
  const i32 begin = along_run == 0 ? 0 : -(i32)p.halo_bytes;
  const i32 end = min(remaining, (i32)p.run_bytes);
  const u32 slots = min(p.store.total_slots, p.cut_slots - along_cut * p.store.total_slots);
  for (u32 slot = THREAD; slot < slots; slot += THREADS) {
    i32 to = dst_skew, run_at = p.origin + src_skew;
    i32 position = locate(p.store, slot, &to, &run_at);
    position -= to & p.skew_mask;
    to += position;
    if (position >= begin && position + 16 <= end) {
      const u32 unit = (u32)(position + (i32)p.halo_bytes) / DST_WIDTH;
      i32 from = run_at + unit * p.step[0];
      u32 wraps[LEVELS];
#pragma unroll
      for (int level = 1; level < LEVELS; ++level) {
        const u32 periods = divide_small(unit, p.period_magic[level]);
        from += periods * p.carry[level];
        wraps[level] = p.wraps[level] << min((periods + 1) * p.period[level] - unit, 31u);
      }
      DstUnit units[UNITS];
#pragma unroll
      for (int i = 0; i < UNITS; ++i) {
#pragma unroll
        for (int level = 1; level < LEVELS; ++level)
          if (i > 0 && (wraps[level] >> i & 1)) from += p.carry[level];
        units[i] = converted(*(LOCAL const Unit*)(tile + swizzled(from, p.swizzle)));
        from += p.step[0];
      }
      *(GLOBAL uint4*)(dst + to) = pack(units);
    } else if (DST_WIDTH < 16) {
      const i32 stop = min(position + 16, end);
#pragma unroll 1
      for (i32 at = max(position, begin); at < stop; at += DST_WIDTH) {
        const u32 unit = (u32)(at + (i32)p.halo_bytes) / DST_WIDTH;
        i32 from = run_at + unit * p.step[0];
#pragma unroll
        for (int level = 1; level < LEVELS; ++level)
          from += divide_small(unit, p.period_magic[level]) * p.carry[level];
        *(GLOBAL DstUnit*)(dst + (to + at - position)) =
            converted(*(LOCAL const Unit*)(tile + swizzled(from, p.swizzle)));
      }
    }
  }
}
