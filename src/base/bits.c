// bits.c: a value may straddle two bytes.
#include "base/bits.h"

void *fr_spread_bits(fr_arena *arena, const void *packed, size_t count, int bits) {
  const unsigned char *next = packed;
  unsigned char *bytes = FR_NEW(arena, unsigned char, count + 1);
  unsigned held = 0, mask = (1U << bits) - 1;
  int held_bits = 0;
  for (size_t i = 0; i < count; i++) {
    if (held_bits < bits) {
      held |= (unsigned)*next++ << held_bits;
      held_bits += 8;
    }
    bytes[i] = (unsigned char)(held & mask);
    held >>= bits;
    held_bits -= bits;
  }
  return bytes;
}

void *fr_pack_bits(fr_arena *arena, const void *bytes, size_t count, int bits) {
  unsigned char *packed = FR_NEW(arena, unsigned char, fr_packed_size(count, bits) + 1);
  for (size_t i = 0, at = 0; i < count; i++, at += (size_t)bits) {
    unsigned value = (((const unsigned char *)bytes)[i] & ((1U << bits) - 1)) << at % 8;
    packed[at / 8] |= (unsigned char)value;
    packed[at / 8 + 1] |= (unsigned char)(value >> 8);
  }
  return packed;
}

const void *fr_plain_bools(fr_arena *arena, const void *bytes, size_t count) {
  unsigned char *copy = NULL;
  for (size_t i = 0; i < count; i++) {
    if (((const unsigned char *)bytes)[i] <= 1) continue;
    if (!copy) copy = FR_COPY(arena, unsigned char, bytes, count);
    copy[i] = 1;
  }
  return copy ? copy : bytes;
}
