// round_weights.c: rounds the float weights of matmuls to a few bits, on request.
// It writes what a quantised model would have held, and later passes treat it as one.
//
// Trained models have channels whose inputs are huge and whose weights are nearly alike, and an
// error that is small beside the other weights of a block is ruinous there. So each input channel's
// weights first lose their mean and their spread: w = mean + spread * v, and
// x w = x mean + (x spread) v. That also levels the inputs, should they be quantised too.
#include "passes/products.h"
#include "passes/quantised_weights.h"

#include <math.h>

enum { BLOCK = 32, FEWEST_WEIGHTS = 1 << 14, FEWEST_OUTPUTS = 32 };

// mean + spread * rounded
typedef struct {
  fr_value mean, spread; // with size 1 on the axis of the outputs
  fr_value rounded;
} quantised;

static fr_value number(fr_builder *b, double value) { return fr_number(b, FR_F32, value); }

static fr_value mean_along(fr_builder *b, fr_value x, int axis) {
  fr_value sum = fr_reduce(b, x, fr_only_axis(axis), FR_COMBINE_ADD);
  return fr_div(b, sum, number(b, (double)x->shape.dim[axis]->constant));
}

static fr_value nearest_code(fr_builder *b, fr_value steps, fr_dtype code) {
  fr_value whole = fr_max(b, fr_unary(b, FR_ROUND, steps), number(b, (double)fr_dtype_min(code)));
  return fr_min(b, whole, number(b, (double)fr_dtype_max(code)));
}

// The element of greatest magnitude along the axis, but never 0.
static fr_value extreme_along(fr_builder *b, fr_value x, int axis) {
  fr_value high = fr_reduce(b, x, fr_only_axis(axis), FR_COMBINE_MAX);
  fr_value low = fr_reduce(b, x, fr_only_axis(axis), FR_COMBINE_MIN);
  high = fr_max(b, high, number(b, 0x1p-60));
  return fr_select(b, fr_lt(b, high, fr_neg(b, low)), low, high);
}

// `blocks` has size 1 on `axis`, and the elements of a block on the next. A scale is a bf16, whose
// sign gives the extreme element the one code that has no opposite. With few codes it pays to try
// several scales, and to keep the one with the least squared error.
static fr_value choose_scales(fr_builder *b, fr_value blocks, int axis, fr_dtype code) {
  static const float extreme_codes[] = {-7, -7.3F, -7.55F, -7.8F, -8, -8.25F, -8.5F, -8.8F};
  fr_value extreme = extreme_along(b, blocks, axis + 1);
  if (code == FR_I8) return fr_cast(b, fr_div(b, extreme, number(b, INT8_MIN)), FR_BF16);
  fr_shape line = blocks->shape;
  for (int k = 0; k < line.rank; k++)
    line.dim[k] = fr_size(b, k == axis ? FR_COUNT(extreme_codes) : 1);
  fr_value scales = fr_div(b, extreme, fr_constant(b, FR_F32, &line, extreme_codes));
  scales = fr_cast(b, fr_cast(b, scales, FR_BF16), FR_F32);
  fr_value steps = fr_mul(b, blocks, fr_div(b, number(b, 1), scales));
  fr_value miss = fr_sub(b, steps, nearest_code(b, steps, code));
  fr_value error = fr_reduce(b, fr_mul(b, miss, miss), fr_only_axis(axis + 1), FR_COMBINE_ADD);
  error = fr_copy(b, fr_mul(b, error, fr_mul(b, scales, scales)));
  fr_value is_best = fr_le(b, error, fr_reduce(b, error, fr_only_axis(axis), FR_COMBINE_MIN));
  scales = fr_select(b, is_best, scales, number(b, -INFINITY));
  return fr_cast(b, fr_reduce(b, scales, fr_only_axis(axis), FR_COMBINE_MAX), FR_BF16);
}

static fr_value round_in_blocks(fr_builder *b, fr_value x, int axis, fr_dtype code) {
  fr_expr count = fr_over_up(x->shape.dim[axis], BLOCK), map[FR_MAX_RANK], index[FR_MAX_RANK];
  fr_shape blocks = {0};
  fr_identity_index(&x->shape, index);
  for (int k = 0; k < x->shape.rank; k++) {
    map[blocks.rank] = k == axis ? fr_over(index[k], BLOCK) : index[k];
    fr_add_dim(b, &blocks, k == axis ? count : x->shape.dim[k]);
    for (int i = 0; i < 2 && k == axis; i++) {
      map[blocks.rank] = fr_size(b, 0);
      fr_add_dim(b, &blocks, fr_size(b, i ? BLOCK : 1));
    }
  }
  fr_value padded = fr_padded_to(b, x, axis, fr_times(count, BLOCK));
  fr_value scales = choose_scales(b, fr_reshape(b, padded, &blocks), axis + 1, code);
  scales = fr_view(b, fr_cast(b, scales, FR_F32), &x->shape, map);
  fr_value codes = fr_copy(b, fr_cast(b, fr_unary(b, FR_ROUND, fr_div(b, x, scales)), code));
  return fr_mul(b, fr_cast(b, codes, FR_F32), scales);
}

// The inputs run along `axis`, which is one of the last two, and the outputs along the other.
static quantised quantise(fr_builder *b, fr_value weights, int axis, fr_dtype code) {
  int outputs = 2 * weights->shape.rank - 3 - axis;
  fr_value w = fr_cast(b, weights, FR_F32);
  quantised q = {.mean = mean_along(b, w, outputs)};
  q.spread = mean_along(b, fr_abs(b, fr_sub(b, w, q.mean)), outputs);
  fr_value divisor = fr_max(b, q.spread, number(b, 0x1p-120));
  // The copy keeps this difference apart from the last, which then need not be stored.
  fr_value v = fr_div(b, fr_sub(b, w, fr_copy(b, q.mean)), divisor);
  q.rounded = round_in_blocks(b, v, axis, code);
  return q;
}

static bool is_worth_it(fr_builder *b, fr_value weights, int axis) {
  int rank = weights->shape.rank;
  return weights->is_fixed && fr_compute_dtype(weights->dtype) == FR_F32 &&
         rank + 3 <= FR_MAX_RANK && fr_static_count(&weights->shape) >= FEWEST_WEIGHTS &&
         weights->shape.dim[axis]->constant >= BLOCK &&
         weights->shape.dim[2 * rank - 3 - axis]->constant >= FEWEST_OUTPUTS &&
         !fr_is_quantised(b, weights);
}

static fr_value transposed(fr_builder *b, fr_value x) { return fr_move_axis(b, x, -1, -2); }

static fr_value quantise_matmul(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  int last = old->shape.rank - 1;
  fr_value w = fr_without_batch(b, fr_new(r, old->in[1]));
  int axis = w->shape.rank - 2;
  if (old->is.panel || old->is.dot || !is_worth_it(b, w, axis)) return NULL;
  // The work goes in the order of memory, which is also that of a table that is tied to these.
  bool is_transposed = w->op == FR_VIEW && fr_has_whole_rows(transposed(b, w));
  quantised q = quantise(b, is_transposed ? transposed(b, w) : w, axis + is_transposed,
                         r->machine->weight_type);
  if (is_transposed) {
    q.rounded = transposed(b, q.rounded);
  } else {
    q.mean = transposed(b, q.mean);
    q.spread = transposed(b, q.spread);
  }
  fr_value x = fr_cast(b, fr_new(r, old->in[0]), FR_F32);
  fr_value common = fr_reduce(b, fr_mul(b, x, q.mean), fr_only_axis(last), FR_COMBINE_ADD);
  fr_value rest = fr_matmul(b, fr_mul(b, x, q.spread), q.rounded);
  return fr_cast(b, fr_add(b, rest, common), old->dtype);
}

// A table that a matmul shares is weights. One that is only looked up costs no time, and may hold
// what rounding would ruin, such as a mask.
static fr_value quantise_gather(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_value table = fr_new(r, old->in[0]);
  if (table->shape.rank != 2 || old->is.map[0] || !old->is.map[1] ||
      !fr_tied_matmul(r, old->in[0]) || !is_worth_it(b, table, 1))
    return NULL;
  quantised q = quantise(b, table, 1, r->machine->weight_type);
  fr_value operands[] = {q.rounded, fr_new(r, old->in[1])};
  fr_value rows = fr_emit(b, &(fr_node){FR_GATHER, FR_F32, old->shape, 2, operands, .is = old->is});
  fr_expr map[] = {fr_size(b, 0), old->is.map[1]};
  rows = fr_mul(b, rows, fr_view(b, q.spread, &old->shape, map));
  return fr_cast(b, fr_add(b, rows, fr_view(b, q.mean, &old->shape, map)), old->dtype);
}

fr_value fr_round_weights(fr_rewriter *r, fr_value old) {
  if (!r->machine->weight_type || old->is_fixed) return NULL;
  if (old->op == FR_MATMUL) return quantise_matmul(r, old);
  return old->op == FR_GATHER ? quantise_gather(r, old) : NULL;
}
