// bits.h: values of fewer than 8 bits as files hold them: end to end, the first in the lowest bits.
#ifndef FR_BASE_BITS_H
#define FR_BASE_BITS_H

#include "base/arena.h"

// The bytes that `count` values of this many bits fill.
static inline size_t fr_packed_size(size_t count, int bits) {
  return count / 8 * (size_t)bits + (count % 8 * (size_t)bits + 7) / 8;
}

// From packed values to one in each byte, and back.
void *fr_spread_bits(fr_arena *arena, const void *packed, size_t count, int bits);
void *fr_pack_bits(fr_arena *arena, const void *bytes, size_t count, int bits);

// Any byte but 0 means true in a file, and only 1 does in a tensor. This copies only if it must.
const void *fr_plain_bools(fr_arena *arena, const void *bytes, size_t count);

#endif
