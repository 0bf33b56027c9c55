// packing.c: ONNX's Pack and Unpack. A group of digits is one number of `width` bits, and the
// numbers of a row form one stream of bits, which is cut into words.
#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/reductions.h"
#include "ops/views.h"

typedef struct {
  int64_t radix;
  int digits, width;
  fr_value powers; // of the radix, one for each digit
} grouping;

static grouping grouping_of(fr_builder *b, const fr_call *call) {
  enum { MOST_DIGITS = 63 };
  bool has_bits = fr_has(call, "bits");
  if (has_bits == fr_has(call, "radix") || has_bits == fr_has(call, "group_size"))
    fr_reject(b, FR_INVALID, "it must have either bits, or radix and group_size");
  int64_t bits = has_bits ? fr_get_integer(call, "bits") : 0;
  int64_t digits = has_bits ? 1 : fr_get_integer(call, "group_size"), values = 1;
  grouping g = {.radix = bits < 1 || bits > 8 ? 0 : 1 << bits};
  if (!has_bits) g.radix = fr_get_integer(call, "radix");
  int64_t *powers = FR_NEW(b->arena, int64_t, MOST_DIGITS);
  for (; g.digits < digits && g.radix >= 2 && values <= INT64_MAX / g.radix; values *= g.radix)
    powers[g.digits++] = values;
  if (g.digits == 0 || g.digits < digits || g.radix > UINT8_MAX + 1)
    fr_reject(b, FR_INVALID, "its bits, radix or group_size is out of range");
  while ((values - 1) >> g.width) g.width++;
  g.powers = fr_constant(b, FR_I64, &(fr_shape){1, {fr_size(b, g.digits)}}, powers);
  return g;
}

// The last axis becomes two, [count, length]. It is cut, or padded with zeros, to fit.
static fr_value in_runs(fr_builder *b, fr_value x, fr_expr count, int length) {
  fr_shape shape = x->shape;
  if (b->status != FR_OK) return b->poison;
  int last = shape.rank - 1;
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k <= last; k++) before[k] = after[k] = fr_size(b, 0);
  after[last] = fr_minus(fr_times(count, length), shape.dim[last]);
  shape.dim[last] = count;
  fr_add_dim(b, &shape, fr_size(b, length));
  return fr_reshape(b, fr_pad(b, x, before, after, fr_integer(b, x->dtype, 0)), &shape);
}

static fr_value sum_runs(fr_builder *b, fr_value runs) {
  fr_axes last = fr_only_axis(runs->shape.rank - 1);
  return fr_drop_axes(b, fr_sum(b, runs, last), last);
}

// Reads i64 numbers of `from` bits along the last axis as `count` numbers of `to` bits.
static fr_value regroup_bits(fr_builder *b, fr_value x, int from, fr_expr count, int to) {
  int rank = x->shape.rank;
  fr_value apart = fr_insert_axis(b, x, rank);
  fr_value bits = fr_binary(b, FR_SHR, apart, fr_positions(b, 1, 0, fr_size(b, from)));
  bits = fr_merge_axes(b, fr_with_number(b, FR_AND, bits, 1), rank - 1, rank + 1);
  bits = in_runs(b, bits, count, to);
  return sum_runs(b, fr_binary(b, FR_SHL, bits, fr_positions(b, 1, 0, fr_size(b, to))));
}

static int word_bits(fr_builder *b, fr_dtype dtype) {
  if (dtype != FR_U8 && dtype != FR_U32)
    fr_reject(b, FR_INVALID, "words must be u8 or u32, not %s", fr_dtype_name(dtype));
  return fr_dtype_bits(dtype);
}

static fr_value pack(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "X");
  fr_dtype dtype = fr_get_onnx_dtype(call, "output_type", FR_U8);
  int axis = fr_get_axis(call, "axis", x->shape.rank), bits = word_bits(b, dtype);
  grouping g = grouping_of(b, call);
  if (b->status != FR_OK) return b->poison;
  fr_expr groups = fr_over_up(x->shape.dim[axis], g.digits);
  fr_value digits = in_runs(b, fr_cast(b, fr_move_axis(b, x, axis, -1), FR_I64), groups, g.digits);
  fr_value words = regroup_bits(b, sum_runs(b, fr_mul(b, digits, g.powers)), g.width,
                                fr_over_up(fr_times(groups, g.width), bits), bits);
  return fr_move_axis(b, fr_cast(b, words, dtype), -1, axis);
}

static fr_value unpack(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "X");
  int rank = x->shape.rank, axis = fr_get_axis(call, "axis", rank), bits = word_bits(b, x->dtype);
  fr_expr count = fr_checked_size(b, fr_get_size(call, "count"));
  grouping g = grouping_of(b, call);
  if (b->status != FR_OK) return b->poison;
  fr_expr groups = fr_over_up(count, g.digits), words = fr_over_up(fr_times(groups, g.width), bits);
  fr_require(b, fr_equal(x->shape.dim[axis], words), "there are {} words, but must be {}",
             x->shape.dim[axis], words);
  x = regroup_bits(b, fr_cast(b, fr_move_axis(b, x, axis, -1), FR_I64), bits, groups, g.width);
  x = fr_with_number(b, FR_REM, fr_div(b, fr_insert_axis(b, x, rank), g.powers), (double)g.radix);
  x = fr_span(b, fr_merge_axes(b, x, rank - 1, rank + 1), rank - 1, fr_size(b, 0), count);
  return fr_move_axis(b, fr_cast(b, x, FR_U8), -1, axis);
}

#define GROUPING "axis=-1, bits?, group_size?, radix?"

const fr_row fr_onnx_packing[] = {
    {"Pack", 29, "X; output_type?, " GROUPING, .lower = pack},
    {"Unpack", 29, "X, count; " GROUPING, .lower = unpack},
    {0},
};
