// blocks.c: one decoder for each format. The comment above each gives its block's layout.
#include "tensorio/blocks.h"

#include "base/arena.h"
#include "base/dtype.h"

#include <string.h>

static float half_at(const unsigned char *bytes) { return (float)fr_load_float(FR_F16, bytes, 0); }

// Value i of a run in which each of `length` bytes holds every `length`th value, from its low bits.
static int field(const unsigned char *run, int length, int bits, int i) {
  return run[i % length] >> i / length * bits & ((1 << bits) - 1);
}

// The same for several such runs, one after another.
static int field_of_runs(const unsigned char *runs, int length, int bits, int i) {
  int per_run = length * 8 / bits;
  return field(&runs[(size_t)(i / per_run * length)], length, bits, i % per_run);
}

static int fifth_bit(const unsigned char *bits, int i) { return (bits[i / 8] >> i % 8 & 1) << 4; }

// scale, 32 signed bytes
static void decode_q8_0(const unsigned char *block, float *values) {
  float scale = half_at(block);
  for (int i = 0; i < 32; i++) values[i] = scale * (float)(signed char)block[2 + i];
}

// scale, 32 nibbles
static void decode_q4_0(const unsigned char *block, float *values) {
  float scale = half_at(block);
  for (int i = 0; i < 32; i++) values[i] = scale * (float)(field(block + 2, 16, 4, i) - 8);
}

// scale, least value, 32 nibbles
static void decode_q4_1(const unsigned char *block, float *values) {
  float scale = half_at(block), least = half_at(block + 2);
  for (int i = 0; i < 32; i++) values[i] = scale * (float)field(block + 4, 16, 4, i) + least;
}

// scale, 32 fifth bits, 32 nibbles
static void decode_q5_0(const unsigned char *block, float *values) {
  float scale = half_at(block);
  for (int i = 0; i < 32; i++)
    values[i] = scale * (float)(field(block + 6, 16, 4, i) + fifth_bit(block + 2, i) - 16);
}

// scale, least value, 32 fifth bits, 32 nibbles
static void decode_q5_1(const unsigned char *block, float *values) {
  float scale = half_at(block), least = half_at(block + 2);
  for (int i = 0; i < 32; i++)
    values[i] = scale * (float)(field(block + 8, 16, 4, i) + fifth_bit(block + 4, i)) + least;
}

// ---- K formats: 256 values in groups, each with a small integer that multiplies the block's
// scale.

// 16 bytes of a factor and an offset for each group, 256 pairs of bits, scale, scale of offsets
static void decode_q2_k(const unsigned char *block, float *values) {
  float scale = half_at(block + 80), offset_scale = half_at(block + 82);
  for (int i = 0; i < 256; i++)
    values[i] = scale * (float)(block[i / 16] & 15) * (float)field_of_runs(block + 16, 32, 2, i) -
                offset_scale * (float)(block[i / 16] >> 4);
}

// 256 third bits, 256 pairs of bits, 16 factors of 6 bits as nibbles and then pairs, scale
static void decode_q3_k(const unsigned char *block, float *values) {
  float scale = half_at(block + 108);
  for (int i = 0; i < 256; i++) {
    int factor = field(block + 96, 8, 4, i / 16) + 16 * field(block + 104, 4, 2, i / 16) - 32;
    int value = field_of_runs(block + 32, 32, 2, i) + 4 * field(block, 32, 1, i) - 4;
    values[i] = scale * (float)factor * (float)value;
  }
}

// Of a group's factor (`which` is 0) or offset (1), in 12 bytes.
static float six_bits(const unsigned char *packed, int which, int group) {
  int shared = packed[4 * which + group % 4];
  return (float)(group < 4 ? shared & 63
                           : (packed[4 + group] >> 4 * which & 15) | shared >> 6 << 4);
}

// scale, scale of offsets, 8 factors and offsets, perhaps 256 fifth bits, 256 nibbles
static void decode_groups_of_32(const unsigned char *block, bool has_fifth_bits, float *values) {
  float scale = half_at(block), offset_scale = half_at(block + 2);
  for (int i = 0; i < 256; i++) {
    int value = has_fifth_bits
                    ? field_of_runs(block + 48, 32, 4, i) + 16 * field(block + 16, 32, 1, i)
                    : field_of_runs(block + 16, 32, 4, i);
    values[i] = scale * six_bits(block + 4, 0, i / 32) * (float)value -
                offset_scale * six_bits(block + 4, 1, i / 32);
  }
}

static void decode_q4_k(const unsigned char *block, float *values) {
  decode_groups_of_32(block, false, values);
}

static void decode_q5_k(const unsigned char *block, float *values) {
  decode_groups_of_32(block, true, values);
}

// 256 nibbles, 256 high pairs of bits, 16 signed factors, scale
static void decode_q6_k(const unsigned char *block, float *values) {
  float scale = half_at(block + 208);
  for (int i = 0; i < 256; i++) {
    int value = field_of_runs(block, 64, 4, i) + 16 * field_of_runs(block + 128, 32, 2, i) - 32;
    values[i] = scale * (float)(signed char)block[192 + i / 16] * (float)value;
  }
}

const fr_block_format *fr_block_format_called(const char *name) {
  static const fr_block_format formats[] = {
      {"Q8_0", 32, 34, decode_q8_0, 8},   {"Q4_0", 32, 18, decode_q4_0, 4},
      {"Q4_1", 32, 20, decode_q4_1, 0},   {"Q5_0", 32, 22, decode_q5_0, 0},
      {"Q5_1", 32, 24, decode_q5_1, 0},   {"Q2_K", 256, 84, decode_q2_k, 0},
      {"Q3_K", 256, 110, decode_q3_k, 0}, {"Q4_K", 256, 144, decode_q4_k, 0},
      {"Q5_K", 256, 176, decode_q5_k, 0}, {"Q6_K", 256, 210, decode_q6_k, 0},
  };
  for (size_t i = 0; i < FR_COUNT(formats); i++)
    if (strcmp(formats[i].name, name) == 0) return &formats[i];
  return NULL;
}
