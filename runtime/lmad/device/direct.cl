// Copies that need no staging. Each thread takes ITEMS work items, and loads all before it stores any.

// Turns index[] into dst_at[] and src_at[].
#define LOCATE_ITEMS                                             \
  for (u32 d = 0; d < p.rank; ++d) {                             \
    const Axis axis = p.axes[d];                                 \
    _Pragma("unroll") for (int i = 0; i < ITEMS; ++i) {          \
      const u32 rest = divide(index[i], axis.magic, axis.shift); \
      const u32 along = index[i] - rest * axis.extent;           \
      dst_at[i] += along * axis.dst;                             \
      src_at[i] += along * axis.src;                             \
      index[i] = rest;                                           \
    }                                                            \
  }

#ifdef FAMILY_GATHER

// A work item is one unit.
KERNEL(DirectArguments) {
  const u32 first = BLOCK * (THREADS * ITEMS) + THREAD;
  u32 index[ITEMS];
  i64 dst_at[ITEMS], src_at[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    index[i] = first + i * THREADS;
    dst_at[i] = p.dst;
    src_at[i] = p.src;
  }
  LOCATE_ITEMS
  TAKE_TURN;
  // Items past the end have wrapped round, so their loads are harmless.
  Unit units[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) units[i] = *(GLOBAL const Unit*)(src + src_at[i]);
#pragma unroll
  for (int i = 0; i < ITEMS; ++i)
    if (first + i * THREADS < p.count) *(GLOBAL DstUnit*)(dst + dst_at[i]) = converted(units[i]);
}

#else

// The 16 bytes that start `skew` bytes into `a` and go on into `b`.
FUNCTION uint4 realign(uint4 a, uint4 b, u32 skew) {
  if (skew & 8) {
    a = VECTOR(a.z, a.w, b.x, b.y);
    b.x = b.z;
    b.y = b.w;
  }
  if (skew & 4) {
    a = VECTOR(a.y, a.z, a.w, b.x);
    b.x = b.y;
  }
  const u32 bits = (skew & 3) * 8;
  return VECTOR(FUNNEL(a.x, a.y, bits), FUNNEL(a.y, a.z, bits), FUNNEL(a.z, a.w, bits),
                FUNNEL(a.w, b.x, bits));
}

FUNCTION void store_word_part(GLOBAL u8* to, u32 word, i32 begin, i32 end) {
  if (begin <= 0 && end >= 4) {
    *(GLOBAL u32*)to = word;
  } else if (begin < 4 && end > 0) {
#pragma unroll
    for (int byte = 0; byte < 4; ++byte)
      if (byte >= begin && byte < end) to[byte] = (u8)(word >> (8 * byte));
  }
}

// Rows of any alignment. A work item is one aligned 16-byte slot of a destination row.
KERNEL(DirectArguments) {
  const u32 first = BLOCK * (THREADS * ITEMS) + THREAD;
  u32 index[ITEMS];
  i32 position[ITEMS];
  i64 dst_at[ITEMS], src_at[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    index[i] = divide(first + i * THREADS, p.slots_magic, p.slots_shift);
    position[i] = (first + i * THREADS - index[i] * p.row_slots) * 16;
    dst_at[i] = p.dst;
    src_at[i] = p.src;
  }
  LOCATE_ITEMS
  TAKE_TURN;
  const i32 length = p.row_bytes;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    position[i] -= (i32)dst_at[i] & 31;  // a warp then writes whole sectors
    const i64 at = (src_at[i] + position[i]) & -16;
    // Where a vector would reach outside the source, the slot goes byte by byte, and is then passed over.
    if (at >= p.src_begin && at + 32 <= p.src_end) continue;
#pragma unroll 1
    for (i32 byte = max(position[i], 0); byte < min(position[i] + 16, length); ++byte)
      if (first + i * THREADS < p.count) dst[dst_at[i] + byte] = src[src_at[i] + byte];
    position[i] = length + 16;
  }
  uint4 low[ITEMS], high[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    const i32 skew = ((i32)src_at[i] + position[i]) & 15;
    const i32 from = position[i] - skew;
    low[i] = high[i] = VECTOR(0, 0, 0, 0);
    if (from > -16 && from < length) low[i] = *(GLOBAL const uint4*)(src + src_at[i] + from);
    if (skew != 0 && from > -32 && from + 16 < length)
      high[i] = *(GLOBAL const uint4*)(src + src_at[i] + from + 16);
  }
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if (first + i * THREADS >= p.count) break;
    const uint4 value = realign(low[i], high[i], ((i32)src_at[i] + position[i]) & 15);
    GLOBAL u8* to = dst + dst_at[i] + position[i];
    const i32 begin = -position[i];
    const i32 end = length - position[i];
    if (begin <= 0 && end >= 16) {
      *(GLOBAL uint4*)to = value;
    } else if (begin < 16 && end > 0) {
      store_word_part(to, value.x, begin, end);
      store_word_part(to + 4, value.y, begin - 4, end - 4);
      store_word_part(to + 8, value.z, begin - 8, end - 8);
      store_word_part(to + 12, value.w, begin - 12, end - 12);
    }
  }
}

#endif
