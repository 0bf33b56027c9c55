// quantised.c: keeps the products of a quantised model in integers.
#include "passes/quantised.h"

#include "machine/gpu.h"
#include "passes/products.h"
#include "passes/quantised_weights.h"

#include <math.h>

// Any more products of two differences of bytes could overflow an i32.
enum { LONGEST_EXACT_SUM = INT32_MAX / (255 * 255) };

static bool is_byte(fr_dtype dtype) { return dtype == FR_I8 || dtype == FR_U8; }

// Whether every element of `x` is a whole number that `dtype` holds.
static bool fits(fr_builder *b, fr_value x, fr_dtype dtype) {
  if (x->op == FR_VIEW) return fits(b, x->in[0], dtype);
  if (x->op == FR_CAST && (x->dtype == FR_F32 || x->dtype == FR_I32))
    return x->in[0]->dtype == dtype || fits(b, x->in[0], dtype);
  int count;
  const double *numbers = x->op == FR_CONSTANT ? fr_known_numbers(b, x, &count) : NULL;
  for (int i = 0; numbers && i < count; i++)
    if (numbers[i] != floor(numbers[i]) || numbers[i] < (double)fr_dtype_min(dtype) ||
        numbers[i] > (double)fr_dtype_max(dtype))
      return false;
  return numbers != NULL;
}

static fr_value through(fr_builder *b, fr_value view, fr_value x) {
  return fr_emit(b, &(fr_node){FR_VIEW, x->dtype, view->shape, 1, &x, .is = view->is});
}

static bool read_parts(fr_rewriter *r, fr_value old, int steps_left, fr_quantised *parts) {
  fr_builder *b = r->b;
  if (old->dtype != FR_F32 && old->dtype != FR_I32) return false;
  if (old->op == FR_CAST && is_byte(old->in[0]->dtype)) {
    *parts = (fr_quantised){fr_new(r, old->in[0]),
                            .zero = fr_broadcast(b, fr_integer(b, FR_I32, 0), &old->shape)};
    return true;
  }
  bool may_be = old->op == FR_VIEW || old->op == FR_SUB ||
                (old->op == FR_MUL && old->dtype == FR_F32) ||
                (old->op == FR_CAST && old->dtype == FR_F32);
  if (!may_be || steps_left == 0 || !read_parts(r, old->in[0], steps_left - 1, parts)) return false;
  double zero;
  switch (old->op) {
  case FR_VIEW:
    *parts = (fr_quantised){through(b, old, parts->steps), through(b, old, parts->zero),
                            parts->scale ? through(b, old, parts->scale) : NULL};
    return true;
  case FR_SUB:
    if (parts->scale || !fr_is_splat(parts->zero, &zero) || zero != 0 ||
        !fits(b, old->in[1], parts->steps->dtype))
      return false;
    parts->zero = fr_cast(b, fr_new(r, old->in[1]), FR_I32);
    return true;
  case FR_MUL:
    parts->scale =
        parts->scale ? fr_mul(b, parts->scale, fr_new(r, old->in[1])) : fr_new(r, old->in[1]);
    return true;
  default: return true;
  }
}

bool fr_read_quantised(fr_rewriter *r, fr_value old, fr_quantised *parts) {
  enum { LONGEST_CHAIN = 8 };
  return read_parts(r, old, LONGEST_CHAIN, parts);
}

static fr_value centred(fr_builder *b, fr_quantised parts) {
  return fr_sub(b, fr_cast(b, parts.steps, FR_I32), parts.zero);
}

// The axes of an operand that a product sums over. A convolution's windows slide over its input,
// so there every axis but the batch counts.
static fr_axes summed_axes(fr_value product, int operand) {
  int rank = product->shape.rank;
  if (product->op == FR_MATMUL) return fr_only_axis(rank - 1 - operand);
  return (fr_only_axis(rank - 1) - 1) << (operand == 0);
}

// `x` with size 1 on `axes`, or NULL if it varies along one.
static fr_value outside_sum(fr_builder *b, fr_value x, fr_axes axes) {
  fr_shape shape = x->shape;
  for (int k = 0; k < shape.rank; k++)
    if (fr_has_axis(axes, k)) shape.dim[k] = fr_size(b, 1);
  return (fr_varying_axes(x) & axes) || !fr_can_narrow(x, &shape) ? NULL : fr_narrow(b, x, &shape);
}

static fr_expr terms_in_sum(fr_builder *b, fr_value product) {
  fr_expr terms = fr_size(b, 1);
  for (int k = 0; k < product->shape.rank; k++)
    if (fr_has_axis(summed_axes(product, 1), k))
      terms = fr_times(terms, product->in[1]->shape.dim[k]);
  return terms;
}

// ((p - y) s) x ((q - z) t) = ((p - y) x (q - z)) s t, where s and t do not vary along the sum. The
// integer sum is exact, so only the last multiplications round.
fr_value fr_keep_integers(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  if ((old->op != FR_MATMUL && old->op != FR_CONV) || old->dtype != FR_F32 || old->is.panel ||
      terms_in_sum(b, old)->high > LONGEST_EXACT_SUM)
    return NULL;
  fr_value operands[2], scale = fr_number(b, FR_F32, 1);
  for (int i = 0; i < 2; i++) {
    fr_quantised parts;
    if (!fr_read_quantised(r, old->in[i], &parts)) return NULL;
    fr_value factor = parts.scale ? outside_sum(b, parts.scale, summed_axes(old, i)) : NULL;
    if (parts.scale && !factor) return NULL;
    if (factor) scale = fr_mul(b, scale, factor);
    operands[i] = centred(b, parts);
  }
  fr_value sums = fr_emit(b, &(fr_node){old->op, FR_I32, old->shape, 2, operands, .is = old->is});
  return fr_mul(b, fr_cast(b, sums, FR_F32), scale);
}

// ---- Words

// Every `count`th element along an axis from `first` on, with zeros past its end.
static fr_value every(fr_builder *b, fr_value x, int axis, int count, int first) {
  fr_expr words = fr_over_up(x->shape.dim[axis], count);
  return fr_slice(b, fr_padded_to(b, x, axis, fr_times(words, count)), axis, fr_size(b, first),
                  words, fr_size(b, count));
}

// Packs steps - zero, `count` to a word, the first in the lowest bits.
static fr_value pack(fr_builder *b, fr_quantised parts, int axis, int count) {
  int bits = 32 / count;
  fr_value word = fr_integer(b, FR_I32, 0);
  for (int i = 0; i < count; i++) {
    fr_value steps = every(b, parts.steps, axis, count, i);
    fr_value field =
        centred(b, (fr_quantised){steps, .zero = every(b, parts.zero, axis, count, i)});
    field = fr_and(b, field, fr_integer(b, FR_I32, (1 << bits) - 1));
    word = fr_or(b, word, fr_binary(b, FR_SHL, field, fr_integer(b, FR_I32, (int64_t)i * bits)));
  }
  return word;
}

static fr_value pack_bf16(fr_builder *b, fr_value x, int axis) {
  fr_value halves[2];
  for (int i = 0; i < 2; i++)
    halves[i] =
        fr_cast(b, fr_bitcast(b, fr_cast(b, every(b, x, axis, 2, i), FR_BF16), FR_U16), FR_U32);
  fr_value high = fr_binary(b, FR_SHL, halves[1], fr_integer(b, FR_U32, 16));
  return fr_bitcast(b, fr_or(b, halves[0], high), FR_F32);
}

static bool straddles_groups(fr_builder *b, fr_value product, int count) {
  return product->op == FR_CONV && product->is.conv->groups > 1 &&
         !fr_is(fr_modulo(fr_dim(b, product->in[1], -2), count), 0);
}

bool fr_pack_bf16(fr_rewriter *r, fr_value old, fr_words *words) {
  enum { SHORTEST_DEPTH = 8 }; // below which packing costs more than it saves
  fr_builder *b = r->b;
  int last = old->shape.rank - 1;
  if (!r->machine->multiplies_bf16 || (old->dtype != FR_F32 && old->dtype != FR_BF16) ||
      old->is.dot || old->is_fixed ||
      !(old->in[1]->op == FR_VIEW ? old->in[1]->in[0] : old->in[1])->is_fixed ||
      old->in[1]->shape.dim[last - 1]->high < SHORTEST_DEPTH || straddles_groups(b, old, 2))
    return false;
  fr_value right = fr_new(r, old->in[1]);
  if (old->op == FR_MATMUL && fr_is_quantised(b, fr_without_batch(b, right))) return false;
  fr_value once =
      fr_without_repeats(b, right, old->op == FR_MATMUL ? fr_only_axis(last - 1) - 1 : 0);
  *words = (fr_words){FR_DOT_PAIRS, pack_bf16(b, fr_new(r, old->in[0]), last),
                      pack_bf16(b, once, last - 1), .left_zero = fr_number(b, FR_F32, 0)};
  return true;
}

bool fr_is_symmetric(fr_quantised parts) {
  double zero;
  return fr_is_splat(parts.zero, &zero) && zero == (double)fr_dtype_min(parts.steps->dtype) + 128;
}

// Quads take an unsigned byte on the left, so there (p - y) w = (p - low) w - (y - low) w, where
// low is the least value of p's type. The last term is summed once, beforehand.
bool fr_pack_words(fr_rewriter *r, fr_value old, fr_words *words) {
  fr_builder *b = r->b;
  fr_quantised left, right;
  if (old->dtype != FR_I32 || old->is.panel || old->is.dot ||
      !fr_read_quantised(r, old->in[0], &left) || !fr_read_quantised(r, old->in[1], &right))
    return false;
  int last = old->shape.rank - 1;
  fr_value zero = outside_sum(b, left.zero, ~(fr_axes)0);
  bool takes_quads = r->machine->multiplies_bytes && zero && fr_is_symmetric(right);
  int count = takes_quads ? 4 : 2;
  if (straddles_groups(b, old, count)) return false;
  *words =
      (fr_words){takes_quads ? FR_DOT_QUADS : FR_DOT_PAIRS, .left_zero = fr_integer(b, FR_I32, 0)};
  if (takes_quads) {
    fr_value low = fr_integer(b, FR_I32, fr_dtype_min(left.steps->dtype));
    zero = fr_sub(b, fr_reshape(b, zero, &(fr_shape){0}), low);
    left.zero = fr_broadcast(b, low, &left.steps->shape);
    words->left_zero = fr_mul(b, zero, fr_integer(b, FR_I32, 0x01010101));
    words->correction =
        fr_mul(b, fr_reduce(b, centred(b, right), summed_axes(old, 1), FR_COMBINE_ADD), zero);
  }
  words->left = pack(b, left, last, count);
  words->right = pack(b, right, last - 1, count);
  return true;
}

// Unsigned bytes become signed ones by taking 128 from them and from their zero point.
static fr_quantised as_signed(fr_builder *b, fr_quantised parts) {
  if (parts.steps->dtype == FR_I8) return parts;
  fr_value flipped = fr_binary(b, FR_XOR, parts.steps, fr_integer(b, FR_U8, 128));
  return (fr_quantised){fr_bitcast(b, flipped, FR_I8),
                        .zero = fr_sub(b, parts.zero, fr_integer(b, FR_I32, 128))};
}

// The sum of (p - y) (w - z) is that of p w, less y times that of w - z, less z times that of p.
bool fr_sign_bytes(fr_rewriter *r, fr_value old, fr_words *words) {
  fr_builder *b = r->b;
  fr_quantised left, right;
  if (old->dtype != FR_I32 || old->is.dot || !fr_matrix_unit_for(r->machine->gpu, FR_I8) ||
      !fr_read_quantised(r, old->in[0], &left) || !fr_read_quantised(r, old->in[1], &right) ||
      !outside_sum(b, left.zero, ~(fr_axes)0) || !outside_sum(b, right.zero, summed_axes(old, 1)))
    return false;
  bool is_symmetric = fr_is_symmetric(right);
  if (!is_symmetric && old->op == FR_CONV && old->is.conv->groups > 1) return false;
  left.zero = fr_reshape(b, outside_sum(b, left.zero, ~(fr_axes)0), &(fr_shape){0});
  right.zero = outside_sum(b, right.zero, summed_axes(old, 1));
  fr_value sums = fr_reduce(b, centred(b, right), summed_axes(old, 1), FR_COMBINE_ADD);
  bool is_centred = fr_is_symmetric(left);
  left = as_signed(b, left);
  right = as_signed(b, right);
  *words = (fr_words){FR_DOT_NONE,
                      left.steps,
                      right.steps,
                      fr_cast(b, left.zero, FR_I8),
                      is_centred ? NULL : fr_mul(b, sums, left.zero),
                      is_symmetric ? NULL : right.zero};
  return true;
}
