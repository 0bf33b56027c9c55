// blocks.c: each layout is a formula of a block's fields, whose offsets are those of ggml.
#include "ops/blocks.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

#include <string.h>

fr_value fr_unpack_fields(fr_builder *b, fr_value bytes, int bits, int run, fr_expr count) {
  if (!fr_need_rank(b, bytes, 1, FR_MAX_RANK, "packed data")) return b->poison;
  if (bytes->dtype != FR_U8)
    return fr_reject(b, FR_INVALID, "packed data must be u8, not %s", fr_type_of(b, bytes));
  int last = bytes->shape.rank - 1, per_byte = 8 / bits;
  fr_shape shape = bytes->shape;
  shape.dim[last] = count;
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&shape, map);
  fr_expr field = map[last], shift = fr_times(fr_modulo(fr_over(field, run), per_byte), bits);
  map[last] =
      fr_plus(fr_times(fr_over(field, (int64_t)run * per_byte), run), fr_modulo(field, run));
  fr_value x = fr_view(b, bytes, &shape, map);
  if (bits == 8) return x;
  x = fr_binary(b, FR_SHR, x, fr_cast(b, fr_iota(b, &shape, shift), FR_U8));
  return fr_with_number(b, FR_AND, x, (1 << bits) - 1);
}

// ---- The parts of a block. Each is a matrix with a row for each block.

static fr_value fields(fr_builder *b, fr_value blocks, int at, int count, int bits, int run) {
  fr_value bytes = fr_span(b, blocks, 1, fr_size(b, at), fr_size(b, count * bits / 8));
  return fr_cast(b, fr_unpack_fields(b, bytes, bits, run, fr_size(b, count)), FR_I32);
}

static fr_value bytes_at(fr_builder *b, fr_value blocks, int at, int count) {
  return fields(b, blocks, at, count, 8, 1);
}

static fr_value signed_bytes(fr_builder *b, fr_value blocks, int at, int count) {
  return fr_cast(b, bytes_at(b, blocks, at, count), FR_I8);
}

// low | high << bits
static fr_value join(fr_builder *b, fr_value low, fr_value high, int bits) {
  return fr_or(b, low, fr_with_number(b, FR_SHL, high, bits));
}

static fr_value word_at(fr_builder *b, fr_value blocks, int at, int bytes) {
  fr_value low = bytes_at(b, blocks, at, 1);
  return bytes == 1 ? low : join(b, low, word_at(b, blocks, at + 1, bytes - 1), 8);
}

static fr_value half_at(fr_builder *b, fr_value blocks, int at) {
  return fr_cast(b, fr_bitcast(b, fr_cast(b, word_at(b, blocks, at, 2), FR_U16), FR_F16), FR_F32);
}

// x op y in f32, where each element of y serves a run of those of x.
static fr_value by_runs(fr_builder *b, fr_op op, fr_value x, fr_value y) {
  fr_expr run = fr_over(fr_dim(b, x, 1), fr_dim(b, y, 1));
  x = fr_cast(b, x, FR_F32);
  return fr_binary(b, op, x, fr_repeat_each(b, fr_cast(b, y, FR_F32), 1, run));
}

// x times the f16 at `at`.
static fr_value scaled(fr_builder *b, fr_value x, fr_value blocks, int at) {
  return by_runs(b, FR_MUL, x, half_at(b, blocks, at));
}

// ---- One scale for a block

static fr_value q1_0(fr_builder *b, fr_value blocks) {
  return scaled(b, fr_shift(b, fr_scale(b, fields(b, blocks, 2, 128, 1, 1), 2), -1), blocks, 0);
}

static fr_value q2_0(fr_builder *b, fr_value blocks) {
  return scaled(b, fr_shift(b, fields(b, blocks, 2, 64, 2, 1), -1), blocks, 0);
}

static fr_value q4_0(fr_builder *b, fr_value blocks) {
  return scaled(b, fr_shift(b, fields(b, blocks, 2, 32, 4, 16), -8), blocks, 0);
}

static fr_value with_minimum(fr_builder *b, fr_value codes, fr_value blocks) {
  fr_value x = scaled(b, codes, blocks, 0);
  return by_runs(b, FR_ADD, x, half_at(b, blocks, 2));
}

static fr_value q4_1(fr_builder *b, fr_value blocks) {
  return with_minimum(b, fields(b, blocks, 4, 32, 4, 16), blocks);
}

static fr_value five_bit_codes(fr_builder *b, fr_value blocks, int at) {
  fr_value high = fields(b, blocks, at, 32, 1, 1);
  return join(b, fields(b, blocks, at + 4, 32, 4, 16), high, 4);
}

static fr_value q5_0(fr_builder *b, fr_value blocks) {
  return scaled(b, fr_shift(b, five_bit_codes(b, blocks, 2), -16), blocks, 0);
}

static fr_value q5_1(fr_builder *b, fr_value blocks) {
  return with_minimum(b, five_bit_codes(b, blocks, 4), blocks);
}

static fr_value q8_0(fr_builder *b, fr_value blocks) {
  return scaled(b, signed_bytes(b, blocks, 2, 32), blocks, 0);
}

static fr_value q8_1(fr_builder *b, fr_value blocks) {
  return scaled(b, signed_bytes(b, blocks, 4, 32), blocks, 0);
}

static fr_value q8_k(fr_builder *b, fr_value blocks) {
  fr_value scale = fr_bitcast(b, word_at(b, blocks, 0, 4), FR_F32);
  return by_runs(b, FR_MUL, signed_bytes(b, blocks, 4, 256), scale);
}

// A byte is a fraction of 256 whose ternary digits are read from the top.
static fr_value ternary_digits(fr_builder *b, fr_value blocks, int at, int bytes, int digits) {
  fr_value x = bytes_at(b, blocks, at, bytes), pieces[5];
  for (int i = 0; i < digits; i++) {
    x = fr_scale(b, fr_with_number(b, FR_AND, x, 255), 3);
    pieces[i] = fr_with_number(b, FR_SHR, x, 8);
  }
  return fr_concat(b, pieces, digits, 1);
}

static fr_value tq1_0(fr_builder *b, fr_value blocks) {
  fr_value pieces[3];
  pieces[0] = ternary_digits(b, blocks, 0, 32, 5);
  pieces[1] = ternary_digits(b, blocks, 32, 16, 5);
  pieces[2] = ternary_digits(b, blocks, 48, 4, 4);
  return scaled(b, fr_shift(b, fr_concat(b, pieces, 3, 1), -1), blocks, 52);
}

static fr_value tq2_0(fr_builder *b, fr_value blocks) {
  return scaled(b, fr_shift(b, fields(b, blocks, 0, 256, 2, 32), -1), blocks, 64);
}

// ---- A small scale for each part of a block, and one scale for those

// codes * scales - minima, where f16s at `at` scale the last two.
static fr_value less_minima(fr_builder *b, fr_value codes, fr_value scales, fr_value minima,
                            fr_value blocks, int at) {
  fr_value x = by_runs(b, FR_MUL, codes, scaled(b, scales, blocks, at));
  return by_runs(b, FR_SUB, x, scaled(b, minima, blocks, at + 2));
}

static fr_value q2_k(fr_builder *b, fr_value blocks) {
  fr_value pairs = bytes_at(b, blocks, 0, 16), scales = fr_with_number(b, FR_AND, pairs, 15);
  fr_value minima = fr_with_number(b, FR_SHR, pairs, 4);
  return less_minima(b, fields(b, blocks, 16, 256, 2, 32), scales, minima, blocks, 80);
}

static fr_value q3_k(fr_builder *b, fr_value blocks) {
  fr_value codes = fields(b, blocks, 32, 256, 2, 32), scales = fields(b, blocks, 96, 16, 4, 8);
  codes = fr_shift(b, join(b, codes, fields(b, blocks, 0, 256, 1, 32), 2), -4);
  scales = fr_shift(b, join(b, scales, fields(b, blocks, 104, 16, 2, 4), 4), -32);
  return by_runs(b, FR_MUL, codes, scaled(b, scales, blocks, 108));
}

// Eight scales (0) or minima (1) of 6 bits. The last four have their top bits above the first four.
static fr_value six_bit_factors(fr_builder *b, fr_value blocks, int which) {
  fr_value first = bytes_at(b, blocks, 4 + 4 * which, 4), halves[2];
  fr_value low =
      fr_span(b, fields(b, blocks, 12, 8, 4, 4), 1, fr_size(b, which ? 4 : 0), fr_size(b, 4));
  halves[0] = fr_with_number(b, FR_AND, first, 63);
  halves[1] = join(b, low, fr_with_number(b, FR_SHR, first, 6), 4);
  return fr_concat(b, halves, 2, 1);
}

static fr_value with_six_bit_factors(fr_builder *b, fr_value codes, fr_value blocks) {
  fr_value scales = six_bit_factors(b, blocks, 0);
  return less_minima(b, codes, scales, six_bit_factors(b, blocks, 1), blocks, 0);
}

static fr_value q4_k(fr_builder *b, fr_value blocks) {
  return with_six_bit_factors(b, fields(b, blocks, 16, 256, 4, 32), blocks);
}

static fr_value q5_k(fr_builder *b, fr_value blocks) {
  fr_value low = fields(b, blocks, 48, 256, 4, 32);
  return with_six_bit_factors(b, join(b, low, fields(b, blocks, 16, 256, 1, 32), 4), blocks);
}

static fr_value q6_k(fr_builder *b, fr_value blocks) {
  fr_value codes = fields(b, blocks, 0, 256, 4, 64);
  codes = fr_shift(b, join(b, codes, fields(b, blocks, 128, 256, 2, 32), 4), -32);
  return by_runs(b, FR_MUL, codes, scaled(b, signed_bytes(b, blocks, 192, 16), blocks, 208));
}

// ---- Codes that are not evenly spaced

static fr_value uneven_levels(fr_builder *b, fr_value blocks, int at, int count) {
  static const int8_t levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};
  fr_value table = fr_constant(b, FR_I8, &(fr_shape){1, {fr_size(b, 16)}}, levels);
  return fr_take(b, table, 0, fields(b, blocks, at, count, 4, 16));
}

static fr_value iq4_nl(fr_builder *b, fr_value blocks) {
  return scaled(b, uneven_levels(b, blocks, 2, 32), blocks, 0);
}

static fr_value iq4_xs(fr_builder *b, fr_value blocks) {
  fr_value scales = fields(b, blocks, 4, 8, 4, 1);
  scales = fr_shift(b, join(b, scales, fields(b, blocks, 2, 8, 2, 1), 4), -32);
  scales = scaled(b, scales, blocks, 0);
  return by_runs(b, FR_MUL, uneven_levels(b, blocks, 8, 256), scales);
}

static fr_value four_bit_floats(fr_builder *b, fr_value blocks, int at, int count, int run) {
  return fr_bitcast(b, fr_cast(b, fields(b, blocks, at, count, 4, run), FR_U4), FR_F4E2M1FN);
}

static fr_value mxfp4(fr_builder *b, fr_value blocks) {
  fr_value scale = fr_bitcast(b, signed_bytes(b, blocks, 0, 1), FR_F8E8M0FNU);
  return by_runs(b, FR_MUL, four_bit_floats(b, blocks, 1, 32, 16), scale);
}

// A scale has no sign, and NaN stands for 0.
static fr_value nvfp4(fr_builder *b, fr_value blocks) {
  fr_value scales = fr_bitcast(b, signed_bytes(b, blocks, 0, 4), FR_F8E4M3FN);
  scales = fr_abs(b, fr_cast(b, scales, FR_F32));
  scales = fr_fill_where(b, fr_is_nan(b, scales), scales, 0);
  return by_runs(b, FR_MUL, four_bit_floats(b, blocks, 4, 64, 8), scales);
}

static const fr_block_format formats[] = {
    {"q1_0", 128, 18, q1_0},   {"q2_0", 64, 18, q2_0},     {"q4_0", 32, 18, q4_0},
    {"q4_1", 32, 20, q4_1},    {"q5_0", 32, 22, q5_0},     {"q5_1", 32, 24, q5_1},
    {"q8_0", 32, 34, q8_0},    {"q8_1", 32, 36, q8_1},     {"q2_k", 256, 84, q2_k},
    {"q3_k", 256, 110, q3_k},  {"q4_k", 256, 144, q4_k},   {"q5_k", 256, 176, q5_k},
    {"q6_k", 256, 210, q6_k},  {"q8_k", 256, 292, q8_k},   {"tq1_0", 256, 54, tq1_0},
    {"tq2_0", 256, 66, tq2_0}, {"iq4_nl", 32, 18, iq4_nl}, {"iq4_xs", 256, 136, iq4_xs},
    {"mxfp4", 32, 17, mxfp4},  {"nvfp4", 64, 36, nvfp4},
};

const fr_block_format *fr_find_block_format(const char *name) {
  for (size_t i = 0; i < FR_COUNT(formats); i++)
    if (strcmp(formats[i].name, name) == 0) return &formats[i];
  return NULL;
}
